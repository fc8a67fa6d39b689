"""Writes the published JSON Schema of a result file: python -m tests.support.schema"""

import json
import subprocess
import sys
from pathlib import Path

SCHEMA = Path(__file__).parents[2] / "references/result.schema.json"
# Reading the fields' docstrings would slow every start, so it is asked for only here.
_DESCRIBED = """
import json
from assistant_test.data.base import Record
Record.model_config["use_attribute_docstrings"] = True
from assistant_test.data.run import Run
print(json.dumps(Run.model_json_schema(mode="serialization")))
"""


def generate():
    printed = subprocess.check_output([sys.executable, "-c", _DESCRIBED], cwd=SCHEMA.parents[1])
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | json.loads(printed), indent=1) + "\n"


if __name__ == "__main__":
    SCHEMA.write_text(generate())
