"""What `explain` shows of two attempts, and what `fix` and `accept` report."""

from typing import Literal

from assistant_test.data.base import Record
from assistant_test.data.experiments import Proof
from assistant_test.data.status import ExitCode, Status


class Course(Record):
    """What one attempt did from the step at which it parted from the other."""

    route: str | None
    steps: list[str]
    answer: str | None


class ThenAndNow(Record):
    """The last passing attempt beside the failing one."""

    shared_steps: list[str]
    """Those that both took first, with the same outcome."""
    then: Course
    now: Course
    output_diff: str | None = None
    """If they part at the same call, how its result differs."""


class FileFix(Record):
    """What `fix` does to one file."""

    file: str
    action: Literal["edit", "restore", "remove", "move"]
    diff: str = ""
    """From today's text. Secrets are masked here, and never in the file."""
    moved_from: str | None = None


class Fix(Record):
    """What `fix` returns."""

    id: int
    input: str
    status: Status
    """Of the case, before anything was done."""
    summary: str
    then_and_now: ThenAndNow | None = None
    proof: Proof | None = None
    files: list[FileFix] = []
    new_values: list[str] = []
    """What `accept` would expect instead, if the change was meant."""
    advice: list[str] = []
    """What the owner can do, where there is no edit to undo."""
    applied: bool = False
    """The files are changed, and stay so."""
    copies: str | None = None
    """The folder with the files as they were before."""
    rerun: Status | None = None
    next_step: str | None = None
    """The arguments of the command to give next."""

    @property
    def exit_code(self) -> ExitCode:
        if self.rerun is Status.SKIPPED or (self.proof and self.proof.stopped_because):
            is_interrupted = self.proof and self.proof.interrupted
            return ExitCode.INTERRUPTED if is_interrupted else ExitCode.INCOMPLETE
        is_offered = self.files and self.rerun is None
        status = self.rerun or self.status
        if is_offered or status is Status.PASS:
            return ExitCode.OK
        return ExitCode.FAILED if status is Status.FAIL else ExitCode.INCOMPLETE


class Rewording(Record):
    """One expectation of a row, and what takes its place."""

    what: Literal["route", "value", "check"]
    old: str
    new: str


class AcceptedRow(Record):
    """One row of cases.md, before and after."""

    id: int
    input: str
    before: str
    after: str
    replacements: list[Rewording]
    rules_out: bool = False
    """Its Skill cell starts with `not`."""
    answer: str | None = None
    """What the assistant said, if the new expectations come from that attempt."""


class LeftRow(Record):
    """A row that was asked for, and stays as it is."""

    id: int
    status: Status
    reason: str


class Acceptance(Record):
    """What `accept` returns."""

    rows: list[AcceptedRow] = []
    usual: dict[int, list[str]] = {}
    """By case, the new kinds of thing that it does, which the guard will no longer tell of."""
    left: list[LeftRow] = []
    moves: list[str] = []
    """The renamed skills and moved notes that rows follow, in words."""
    still_in_settings: list[str] = []
    """The old names of those skills that settings.md has too."""
    applied: bool = False
    next_step: str | None = None

    @property
    def is_offered(self) -> bool:
        return bool(self.rows or self.usual) and not self.applied

    @property
    def exit_code(self) -> ExitCode:
        is_open = any(each.status is not Status.PASS for each in self.left)
        return ExitCode.FAILED if is_open else ExitCode.OK
