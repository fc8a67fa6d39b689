"""Whether a turn ran assistant-test itself, whose reports may quote anything."""

import os
import re

from assistant_test.actions import shell
from assistant_test.actions.send_words import LAUNCHER
from assistant_test.transcripts.calls import RealCall
from assistant_test.transcripts.turns import Turn

OUR_NAME = re.compile(r"assistant[-_]test")
_OUR_SKILL = re.compile(r"(?:[\w-]+:)?assistant-test(?:-add)?")
_OUR_TOOL = re.compile(r"mcp__(?:plugin_[\w-]+_)?assistant[-_]test__")
_NOT_FOUND = "Exit code 127"


def runs_the_tests(turn: Turn) -> bool:
    """To name it, as a commit message or a search may, is not to run it."""
    return any(map(_is_ours, turn.calls))


def _is_ours(call: RealCall) -> bool:
    if call.outcome == "refused":
        return False
    if call.name == "Skill":
        return call.outcome == "ran" and bool(_OUR_SKILL.fullmatch(str(call.input.get("skill"))))
    if call.name != "Bash":
        return bool(_OUR_TOOL.match(call.name))
    if not OUR_NAME.search(call.command) or call.output.startswith(_NOT_FOUND):
        return False
    return any(map(starts_the_tests, shell.invocations(call.command)))


def starts_the_tests(words: tuple[str, ...]) -> bool:
    """For one command, such as `python3 -m assistant_test stats`."""
    started = (word for word in words if not (LAUNCHER.fullmatch(word) or word == "pipx"))
    is_a_look = words[:2] == ("command", "-v")
    return bool(OUR_NAME.fullmatch(os.path.basename(next(started, "")))) and not is_a_look
