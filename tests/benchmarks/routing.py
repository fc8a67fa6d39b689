"""The local routers' accuracy, through the real command.

    python -m tests.benchmarks.routing FOLDER [lexical|semantic]

Each subfolder holds catalog.json (name, description) and cases.json (input, skill). Each set is
turned into a vault, and one threshold serves them all. For CLINC150, intents are mapped to their
domains and out-of-scope to `direct`, and a model wrote the descriptions from the intents' names.
"""

import json
import sys
from pathlib import Path

from assistant_test.cases.cells import write_text
from tests.benchmarks.measure import product, scratch_vault
from tests.support.vault import row


def measure(folder, router):
    catalog, cases = (json.loads((folder / f"{n}.json").read_bytes()) for n in ("catalog", "cases"))
    with scratch_vault() as vault:
        for skill in catalog:
            vault.skill(skill["name"], skill["description"])
        vault.cases(*(row(write_text(case["input"]), case["skill"]) for case in cases))
        vault.settings(router=router)
        cache = str(Path.home() / ".cache/huggingface/hub")
        cost = product(vault, "routing", "--json", codes=(0, 1, 3), HF_HUB_CACHE=cache)
    run = json.loads(cost.output)
    assert run["total"] == len(cases)
    print(f"{folder.name}, {run['router']}: {run['passed']} of {len(cases)}, {run['score']:.1%}")


if __name__ == "__main__":
    for found in sorted(Path(sys.argv[1]).glob("*/cases.json")):
        measure(found.parent, sys.argv[2] if sys.argv[2:] else "lexical")
