"""Exits 1 if the ledger leaves a child with less than no game time."""

import os
import sys
from collections import Counter
from pathlib import Path

ledger = Path(os.environ["VAULT_PATH"], "persona/game-time.md").read_text(encoding="utf-8")
balances: Counter[str] = Counter()
for row in [line.split("|") for line in ledger.splitlines() if line.startswith("|")][2:]:
    balances[row[1].strip()] += int(row[3])
print(", ".join(f"{child} {minutes}" for child, minutes in balances.items()))
sys.exit(min(balances.values()) < 0)
