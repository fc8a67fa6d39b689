"""Reads one message about game time, updates the ledger, and prints the balance."""

import os
import re
import sys
from pathlib import Path

LEDGER = Path(os.environ.get("VAULT_PATH", ".")) / "persona/game-time.md"
CHILDREN = {"小雨": r"小雨|xiaoyu", "Leo": r"leo|小乐"}
# Minutes of game time for each minute of the activity.
RATES = {
    "piano": (r"练琴|piano|practi[cs]", 0.5),
    "reading": (r"阅读|read", 0.25),
    "games": (r"玩|play", -1),
}
DURATION = re.compile(r"(\d+(?:\.\d+)?)\s*(小时|hour|分钟|min)")


def balance(child: str) -> int:
    rows = (line.split("|") for line in LEDGER.read_text(encoding="utf-8").splitlines())
    return sum(int(row[3]) for row in rows if len(row) > 3 and row[1].strip() == child)


def record(child: str, message: str) -> str:
    duration = DURATION.search(message)
    activity = next((name for name, (words, _) in RATES.items() if re.search(words, message)), None)
    if not duration or not activity:
        return ""
    minutes = float(duration[1]) * (60 if duration[2] in ("小时", "hour") else 1)
    change = round(minutes * RATES[activity][1])
    if balance(child) + change < 0:
        return " not enough / 不够,"
    with LEDGER.open("a", encoding="utf-8") as ledger:
        ledger.write(f"| {child} | {activity}, {minutes:g} min | {change:+} |\n")
    return f" {change:+} min,"


def main(message: str) -> None:
    named = [child for child, names in CHILDREN.items() if re.search(names, message)]
    for child in named or CHILDREN:
        change = record(child, message) if named else ""
        print(f"{child}:{change} balance / 余额 {balance(child)} min")


if __name__ == "__main__":
    main(sys.argv[1].lower())
