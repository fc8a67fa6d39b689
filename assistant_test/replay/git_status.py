"""Claude Code tells the model git's status. It counts only where the model made use of it.

Otherwise every commit, and every note that is saved, would invalidate every recording.
"""

import json
import re

from assistant_test.data.base import Json
from assistant_test.replay.recording import Exchange
from assistant_test.replay.request_texts import OUTPUT, texts_of

_STATUS = re.compile(r"gitStatus.*?^Status:\n(.*?^Recent commits:\n.*?)(?:\n\n|\Z)", re.S | re.M)
_ITS_OWN_WORDS = re.compile(r"^[0-9a-f]{7,} |^Recent commits:$", re.MULTILINE)
_DISTINCTIVE_WORD = re.compile(r"[^\W\d_\u3400-\u9fff]{5,}|(?=([\u3400-\u9fff]{3}))")


def status_in(request: Json) -> str:
    """The changed files and the last commits' subjects."""
    for place, text in texts_of(request):
        if not place.startswith(OUTPUT) and (found := _STATUS.search(text)):
            return _ITS_OWN_WORDS.sub("", found[1])
    return ""


def is_quoted(status: str, exchanges: list[Exchange]) -> bool:
    """Whether a reply has a word of it that the model was shown nowhere else."""
    if not status:
        return False
    blocks = (block for each in exchanges for block in each.reply.get("content", []))
    said = " ".join(block.get("text") or _sent_in(block) for block in blocks)
    shown = " ".join({part.text for each in exchanges for part in each.shown})
    return bool(_words(status) & _words(said) - _words(shown))


def _sent_in(call: Json) -> str:
    """A note's path may well be in the status, so the arguments of file tools do not count."""
    if call.get("name") in ("Read", "Write", "Edit", "Grep", "Glob", "Skill"):
        return ""
    return re.sub(r"\S*/\S*", "", json.dumps(call.get("input", ""), ensure_ascii=False))


def _words(text: str) -> set[str]:
    return {found[1] or found[0] for found in _DISTINCTIVE_WORD.finditer(text.casefold())}
