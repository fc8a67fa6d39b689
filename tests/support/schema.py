"""Writes the published JSON Schema of a result file: python -m tests.support.schema"""

import json
from pathlib import Path

from assistant_test.api import Run

SCHEMA = Path(__file__).parents[2] / "references/result.schema.json"


def generate():
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | Run.model_json_schema(mode="serialization"), indent=1) + "\n"


if __name__ == "__main__":
    SCHEMA.write_text(generate())
