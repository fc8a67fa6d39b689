"""Adds what follows the colon of a message to today's note."""

import re
import sys
from datetime import datetime
from pathlib import Path

day, time = f"{datetime.now():%Y-%m-%d %H:%M}".split()
text = re.split("[:：]", sys.argv[1], maxsplit=1)[-1].strip()
note = Path("journal", f"{day}.md")
note.parent.mkdir(exist_ok=True)
earlier = note.read_text(encoding="utf-8") if note.exists() else f"# {day}\n\n"
note.write_text(f"{earlier}- {time} {text}\n", encoding="utf-8")
print(f"Added to [[journal/{day}]]: {text}")
