"""The table of checks. A new one is a function and a line here."""

from collections.abc import Callable
from dataclasses import dataclass

from assistant_test.checks import actions, aftermath, arguments, judge, reply
from assistant_test.model.aspect import Aspect
from assistant_test.model.result import CheckResult
from assistant_test.model.trace import Trace


@dataclass(frozen=True)
class Kind:
    grade: Callable[[str, Trace], CheckResult]
    parse: Callable[[str], object]
    """Raises ValueError for an argument that lint should report."""
    needs: Aspect = Aspect.REPLY
    """What the backend must be able to observe."""
    prohibits: bool = False
    """It fails on something that happened, so nothing that the dry run withheld can excuse it."""


CONTAINS = Kind(reply.contains, str)
FILE_CONTENT = Kind(aftermath.file_holds, arguments.file_and_text, Aspect.EFFECTS)
NO_WRITES = Kind(actions.writes, arguments.text, Aspect.EFFECTS, prohibits=True)

KINDS = {
    "forbid": Kind(reply.forbid, arguments.text, prohibits=True),
    "matches": Kind(reply.matches, arguments.pattern),
    "json": Kind(reply.json_value, arguments.json_query),
    "cites": Kind(reply.cites, arguments.count),
    "links": Kind(reply.links_valid, arguments.valid, prohibits=True),
    "calls": Kind(actions.calls, arguments.tool, Aspect.CALLS),
    "never": Kind(actions.never, arguments.tool, Aspect.CALLS, prohibits=True),
    "reads": Kind(actions.reads, arguments.path, Aspect.READS),
    "reads-only": Kind(actions.reads_only, arguments.globs, Aspect.READS, prohibits=True),
    "writes": Kind(actions.writes, arguments.path, Aspect.EFFECTS),
    "file": Kind(aftermath.file_exists, arguments.file_and_text, Aspect.EFFECTS),
    "run": Kind(aftermath.command_succeeds, arguments.text, Aspect.EFFECTS),
    "judge": Kind(judge.judged, arguments.text, Aspect.CALLS),
    "max-tokens": Kind(aftermath.max_tokens, arguments.count, Aspect.COST, prohibits=True),
    "max-seconds": Kind(aftermath.max_seconds, arguments.seconds, Aspect.COST, prohibits=True),
}
