"""How the example fares on `local` when its messages are put in other words.

    python -m tests.benchmarks.paraphrases [lexical|semantic]

The messages are model-written and model-labelled, to avoid the words of the descriptions.
"""

import json
import sys
from pathlib import Path

from tests.benchmarks.measure import product, scratch_vault
from tests.support.vault import Vault, row

PARAPHRASES = {
    "game-time": [
        "How long can Leo still be on the Switch today?",
        "Xiaoyu just did her scales for half an hour",
        "Has the little one got any screen allowance left?",
        "小乐今天还能打多久Switch？",
    ],
    "kb": [
        "Is Mei's travel document still good for next summer?",
        "How do guests get online at our place?",
        "There's no hot water again, what do I press?",
        "小雨有什么药不能吃？",
    ],
    "calendar": ["Are we free on Thursday afternoon?", "What time do we have to be at school?"],
    "gmail": ["Has the landlord written back?", "Did anything come from Grandma?"],
    "websearch": ["Do I need an umbrella today?", "How many yuan is a dollar now?"],
    "memory": ["Don't forget that Daniel can't stand coriander", "From now on, call me M"],
    "task": ["What have I still got to get done?", "I must descale the kettle at some point"],
    "daily-note": ["For the record, it snowed for the first time", "Log that we went skating"],
}

if __name__ == "__main__":
    with scratch_vault() as scratch:
        vault = Vault.example(scratch.path, capsys=None)
        vault.cases(*(row(each, skill) for skill, said in PARAPHRASES.items() for each in said))
        vault.settings(router=sys.argv[1] if sys.argv[1:] else "lexical")
        cache = str(Path.home() / ".cache/huggingface/hub")
        cost = product(vault, "routing", "--json", codes=(0, 1, 3), HF_HUB_CACHE=cache)
    run = json.loads(cost.output)
    print(f"{run['router']}: {run['passed']} of {run['total']}")
