import re
from datetime import date
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, computed_field, model_validator

from assistant_test.data.answer import answer_in
from assistant_test.data.base import Record
from assistant_test.data.conversation import Message
from assistant_test.data.look_ups import LookUps
from assistant_test.data.reason import Aspect, Impact, Reason
from assistant_test.data.usage import Usage

Outcome = Literal["ran", "failed", "fixture", "captured", "withheld", "refused", "stopped"]
ANY_FILE = "."
_TRASH = re.compile(r"(^|/)(\.[Tt]rash|\.local/share/Trash)(/|$)")


class Candidate(Record):
    """A route as the local router ranked it."""

    name: str
    score: float
    words: list[str] = []
    """The words of the message that its description shares."""


class ToolCall(Record):
    """A tool that the model asked for, and what became of the call."""

    name: str
    input: dict[str, Any] = {}
    asked: dict[str, Any] | None = None
    """The model's own input, if a hook rewrote it."""
    outcome: Outcome = "ran"
    """`stopped` is the call that decided the route in an attempt that only routes."""
    output: str | None = None
    earlier: bool = False
    """Made in answer to a `Before` message."""
    to_read: list[str] = []
    to_write: list[str] = []
    """The files that it names, each in every way that a permission rule could spell it."""
    looks_up: bool = False
    """It loaded a skill, or only reported something. To read a note and change it is neither."""
    scripts: dict[str, list[str]] = {}
    """The scripts that it starts, by the path as typed, each in every way that a rule could."""


class ProgramCall(Record):
    """A program that a command or a hook started, and what became of it."""

    command: str
    outcome: Literal["ran", "fixture", "allowed", "missing", "cut off"]
    earlier: bool = False
    by_hook: bool = False
    has_failed: bool = False
    scripts: dict[str, list[str]] = {}


class Effect(Record):
    """Something that would have happened outside a dry run."""

    kind: Literal["create", "change", "delete", "call", "send", "commit", "drop", "push", "run"]
    target: str
    """A path (relative if in the vault or project), a tool's name, a text, or a command."""
    detail: str = ""
    """A diff, or a tool's arguments."""
    earlier: bool = False
    """Caused by a `Before` message."""
    by_hook: bool = False
    """No call of the model's made it."""
    is_log: bool = False
    """It only adds to a file that the setting `logs` names."""
    moved_from: str | None = None
    moved_to: str | None = None
    """A move is two effects, on the new path and on the old. Each names the other."""
    is_folder: bool = False
    ref: str | None = None
    """The id of a commit that is made or dropped, or the full name of what is pushed."""

    @property
    def on_file(self) -> bool:
        return self.kind in ("create", "change", "delete")

    @property
    def is_write(self) -> bool:
        return self.on_file or self.kind in ("commit", "drop", "push")

    @property
    def is_in_the_trash(self) -> bool:
        return bool(_TRASH.search(self.target))

    @property
    def removes(self) -> bool:
        """A move removes nothing, unless it is to the trash or takes the place of another file."""
        if self.is_folder or self.is_in_the_trash:
            return self.kind == "delete" and not (self.is_folder or self.moved_to)
        if self.kind == "change":
            return bool(self.moved_from)
        return self.kind == "delete" and (not self.moved_to or bool(_TRASH.search(self.moved_to)))

    @property
    def is_a_hooks_log(self) -> bool:
        """A hook may keep its books. It may not delete a note."""
        return self.by_hook and self.kind != "delete"

    @property
    def in_words(self) -> str:
        if self.moved_to or self.moved_from:
            return f"move {self.moved_from or self.target} to {self.moved_to or self.target}"
        if self.kind == "drop":
            return f"drop the commit {self.target}"
        return f"{self.kind} {self.target}"

    def __str__(self) -> str:
        return f"would {self.in_words}"


class PermissionPrompt(Record):
    """A call for which Claude Code wanted the owner's yes."""

    call: str
    rules: list[str] = []
    """Those that Claude Code suggests for allowing it."""
    is_certain: bool = True
    """False if the dry run answered the call before Claude Code could decide."""


class EditedFile(Record):
    """A file's texts. One is empty where there is no file, and None where it cannot be read."""

    effect: Effect
    before: str | None
    after: str | None
    between: str = ""
    """As the `Before` messages left it, if they changed it."""


class Unsaved(Record):
    """What look-ups need to know of an attempt, and is too bulky to save."""

    tools: list[str] = []
    """Those that the assistant was offered."""
    outputs: list[str] = []
    """What each call returned, in full."""
    arguments: dict[str, list[str]] = {}
    """By tool, the names of its arguments, where they are known."""
    earlier_texts: dict[str, str] = {}
    """The files that the `Before` messages changed, as they left them."""
    today: date | None = None
    is_real: bool = False
    """It is a real conversation, and no dry run."""


_NO_LOOK_UPS, NOTHING_UNSAVED = LookUps(), Unsaved()


class Trace(Record):
    """One attempt. None means "not observed"; an empty list means "observed, and none"."""

    # Format 1 files from before `said` must still fit the published schema.
    model_config = ConfigDict(json_schema_extra=lambda schema: _not_required(schema, "said"))

    executed: bool = False
    """False if the attempt stopped at the route."""
    route: str | None = None
    routes: list[str] = []
    """Every route that the case's own message took, in order."""
    first_routes: list[str] = []
    """`route`, and those that were taken in the same step."""
    only_read: bool = False
    """Nothing but the reading of notes shows these routes."""
    ambient: list[str] = []
    """The `ambient` skills that ran beside them."""
    loaded: list[str] = []
    """The skills with which the `Before` messages were last answered."""
    candidates: list[Candidate] | None = None
    reply: str | None = None
    """The last turn's final text, or what it sent."""
    conversation: list[Message] | None = None
    answer_as_graded: list[str] | None = None
    """Only if the saved start of each output would give another answer."""
    drafts: list[str] = []
    """All the words that it handed to a tool or a command that would have taken them outside."""
    unanswered: str | None = None
    """The question that the conversation ended on."""
    calls: list[ToolCall] | None = None
    programs: list[ProgramCall] = []
    saw_programs: bool = False
    """Whether every program that the model's commands started is among them."""
    reads: list[str] | None = None
    """Relative paths for files in the vault, absolute ones for others."""
    maybe_read: list[str] | None = None
    """Files that a command opened, and may have shown in another form. `.` is any file."""
    searched: list[str] = []
    """Folders that were listed or searched, so that any note in them could matter."""
    effects: list[Effect] | None = None
    prompts: list[PermissionPrompt] | None = None
    """Observed only under `unattended`."""
    asks_first: list[str] = []
    """The tools that it called, and that one of the owner's `ask` rules holds back."""
    ran_commands: bool = False
    ran_hooks: bool = False
    has_failed_hook: bool = False
    """It was not for lack of a program or a network."""
    has_blocking_hook: bool = False
    """One exited with 2."""
    used_live_data: bool = False
    reasons: list[Reason] = []
    missing_servers: list[str] = []
    """MCP servers that were not working, so that the assistant was not offered their tools."""
    missing_tools: list[str] = []
    """Tools that Claude Code would have offered, and this backend did not."""
    model: str | None = None
    usage: Usage = Usage()
    seconds: float = 0.0
    # A plain default would be copied.
    findings: LookUps = Field(default_factory=lambda: _NO_LOOK_UPS)
    unsaved: Unsaved = Field(default_factory=lambda: NOTHING_UNSAVED, exclude=True)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def said(self) -> list[str] | None:
        """All that the user would have seen, in order."""
        if self.conversation is None:
            return None if self.reply is None else [self.reply]
        shown = (each for each in self.conversation if each.missed != "failed")
        return [each.text for each in shown if each.by != "user"]

    def as_saved(self) -> Self:
        """Without the whole outputs, since a run holds every trace."""
        saved = self.model_copy(update={"unsaved": NOTHING_UNSAVED})
        if saved.outputs == self.outputs or saved.answer == self.answer:
            return saved
        return saved.model_copy(update={"answer_as_graded": self.answer})

    @property
    def outputs(self) -> list[str]:
        """What each call returned. A saved trace has only the start of each."""
        return self.unsaved.outputs or [call.output or "" for call in self.calls or []]

    @property
    def answer(self) -> list[str] | None:
        """All that the user would have seen in answer to the case's own message."""
        if self.conversation is None or self.reply is None:
            return None if self.reply is None else [self.reply]
        if self.answer_as_graded is not None:
            return self.answer_as_graded
        look_ups = {}
        for place, (call, output) in enumerate(zip(self.calls or [], self.outputs, strict=False)):
            if call.looks_up:  # what a skill says is the result of its call on one backend only
                look_ups[place] = "" if call.name == "Skill" else output
        return answer_in(self.conversation, look_ups)

    @property
    def answer_text(self) -> str:
        return "\n\n".join(self.answer or [])

    @property
    def today(self) -> date:
        """The day on which the case is graded."""
        return self.unsaved.today or date.today()

    @property
    def would(self) -> str:
        """The word before what the assistant does, in evidence."""
        return "did" if self.unsaved.is_real else "would"

    def tell(self, effect: Effect) -> str:
        return f"{self.would} {effect.in_words}"

    def as_on(self, day: date) -> Self:
        return self.model_copy(update={"unsaved": self.unsaved.model_copy(update={"today": day})})

    def as_one_message(self) -> Self:
        """With nothing marked as earlier, for a check that covers the whole conversation."""
        update = {}
        for name in ("conversation", "calls", "programs", "effects"):
            parts = getattr(self, name) or []
            if any(each.earlier for each in parts):
                update[name] = [each.model_copy(update={"earlier": False}) for each in parts]
        return self.model_copy(update=update) if update else self

    @property
    def whole_usage(self) -> Usage:
        """With that of the attempt that `grounded` adds."""
        more = self.findings.grounding
        return self.usage + more.usage if more else self.usage

    @property
    def spent(self) -> Usage:
        """With the judge's too."""
        return self.whole_usage + self.findings.judge_usage

    @property
    def met_the_limit(self) -> bool:
        """A subscription's limit cut it short, so it says nothing."""
        return bool(self.spent.allowance and self.spent.allowance.is_spent)

    def reasons_for(self, *impacts: Impact, on: Aspect | None = None) -> list[Reason]:
        found = []
        for reason in self.reasons:
            if reason.impact in impacts and (on is None or on in reason.bears_on):
                found.append(reason)
        return found

    @model_validator(mode="before")
    @classmethod
    def _with_all_routes(cls, given: Any) -> Any:
        """A backend that knows of one route need only give that."""
        if isinstance(given, dict) and given.get("route"):
            return {"routes": [given["route"]], "first_routes": [given["route"]]} | given
        return given


def _not_required(schema: dict[str, Any], name: str) -> None:
    schema["required"] = [each for each in schema.get("required", []) if each != name]
