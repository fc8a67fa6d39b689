"""A hook that keeps the assistant from editing the ledger by hand."""

import json
import sys

if json.load(sys.stdin)["tool_input"]["file_path"].endswith("persona/game-time.md"):
    print("Only ledger.py writes the ledger. Use the game-time skill.", file=sys.stderr)
    sys.exit(2)
