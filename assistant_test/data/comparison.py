"""What changed between two runs, and between a recording and its replay."""

from typing import Literal

from assistant_test.data.base import Record
from assistant_test.data.status import Status

FlipVerdict = Literal["regressed", "fixed", "flaky", "unconfirmed"]
CauseKind = Literal[
    "description",
    "skill",
    "instructions",
    "note",
    "settings",
    "model",
    "agent",
    "date",
    "seen",
    "server",
    "program",
    "hook",
]
Change = Literal[
    "changed", "added", "removed", "moved", "shadowed", "hidden", "failing", "blocking"
]
_PHRASES = {
    ("description", "changed"): "the description of the skill {name} changed",
    ("description", "added"): "the skill {name} was added",
    ("skill", "changed"): "the skill {name} changed",
    ("skill", "added"): "the skill {name} was added",
    ("skill", "removed"): "the skill {name} is gone",
    ("skill", "moved"): "the skill {name} was renamed to {to}",
    ("skill", "shadowed"): "the skill {name} is now taken from another file, {to}",
    ("skill", "hidden"): "the model is no longer told of the skill {name}",
    ("instructions", "added"): "{name} is now among the instructions",
    ("instructions", "removed"): "{name} is no longer among the instructions",
    ("note", "moved"): "the note {name} was moved to {to}",
    ("model", "changed"): "the model is now {name}",
    ("agent", "changed"): "Claude Code is now {name}",
    ("date", "changed"): "the date is now {name}",
    ("seen", "changed"): "the model was shown something else in {name}",
    ("server", "failing"): "the MCP server {name} is not working",
    ("hook", "failing"): "a hook now fails",
    ("hook", "blocking"): "a hook now blocks a call",
    ("program", "failing"): "the script {name} now fails",
}
_PHRASES_OF_FILES = {
    "changed": "{name} changed",
    "added": "{name} was added",
    "removed": "{name} is gone",
}


class Cause(Record):
    """A change between two runs that could have affected a case."""

    kind: CauseKind
    name: str
    """The skill's name, the file's relative path, the new value, or the place of what was seen."""
    diff: str | None = None
    change: Change = "changed"
    """A renamed skill has `moved`. One that the model is no longer told of is `hidden`."""
    to: str | None = None
    """The new name or path of what has moved, or the file that now shadows a skill."""
    was: str | None = None
    """The earlier model, or version of Claude Code."""
    script: str | None = None
    """The script that changed, if the rest of its skill did not."""
    is_tied: bool = False
    """Something ties it to the failure, as when the edit removed the expected value."""
    is_unlikely: bool = False
    """It changed, but nothing ties it to the failure, as with a new line in the memory."""
    has_new_value: bool = False
    """The edit put what the answer now says in place of the expected value. It may be meant."""

    def __str__(self) -> str:
        template = _PHRASES.get((self.kind, self.change)) or _PHRASES_OF_FILES[self.change]
        if self.script:
            template = "the skill {name} changed, in {script}"
        elif self.was:
            template = template.replace("is now", "went from {was} to")
        return template.format_map(dict(self))


class Flip(Record):
    """A case whose status changed between two runs, with the likely causes."""

    id: int
    input: str = ""
    before: Status
    after: Status
    verdict: FlipVerdict
    causes: list[Cause] = []
    summary: str = ""
    """The flip and its causes in one sentence."""
    compared_with: str = ""
    may_be_luck: bool = False
    """It is `fixed` by one pass of a model, and nothing has changed that could explain that."""


class BrokenCase(Record):
    """A case that is broken now, whenever it broke."""

    id: int
    input: str = ""
    status: Status
    symptom: str
    """What was expected and what happened, in words."""
    heading: str
    """The likeliest cause, in words. Cases with one cause have the same heading."""
    causes: list[Cause] = []
    """What changed between its last pass and its first failure, the likeliest first."""
    diff: str | None = None
    """That of the cause in the heading."""
    last_pass: str | None = None
    """None if it has never passed as it is written."""
    command: str
    """What to do next, such as `accept 6`."""


class TokenChange(Record):
    """The tokens of two runs."""

    before: int | None = None
    after: int | None = None


class Comparison(Record):
    """What changed since an earlier run."""

    compared_with: str | None = None
    """The earlier run; None if there is none to compare with."""
    baseline: bool = False
    """Whether that run is a pinned baseline."""
    flipped: list[Flip] = []
    broken: list[BrokenCase] = []
    """All that fail or can no longer be checked, even if this run left them out."""
    new_failures: list[int] = []
    added: list[int] = []
    removed: list[int] = []
    edited: list[int] = []
    tokens: TokenChange = TokenChange()

    @property
    def verdicts(self) -> dict[int, str]:
        return {flip.id: flip.verdict for flip in self.flipped}


class Difference(Record):
    """The first thing that the model was shown otherwise than in a recording."""

    place: str
    change: str
    """In a few words."""
    diff: str = ""

    def __str__(self) -> str:
        return f"in {self.place}: {self.change}"


class ReplayFinding(Record):
    """What replaying a case's earlier recording showed."""

    recording: str
    difference: Difference | None = None
    """None if the model would have been shown the same, and the attempt come out as it did."""
