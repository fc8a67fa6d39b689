from collections.abc import Iterable
from enum import IntEnum, StrEnum


class Status(StrEnum):
    """What became of a check or a case, worst first."""

    FAIL = "fail"
    ERROR = "error"
    UNVERIFIED = "unverified"
    SKIPPED = "skipped"
    FLAKY = "flaky"
    PASS = "pass"

    @property
    def observed(self) -> bool:
        """Whether this says anything about the assistant, rather than about the harness."""
        return self in (Status.PASS, Status.FAIL, Status.FLAKY)

    @property
    def good(self) -> bool:
        """Whether this counts as passed, unless the run is strict."""
        return self in (Status.PASS, Status.FLAKY)

    @property
    def rank(self) -> int:
        """For sorting, worst first."""
        return list(Status).index(self)

    @classmethod
    def worst(cls, statuses: Iterable["Status"]) -> "Status":
        return min(statuses, key=lambda each: each.rank, default=cls.UNVERIFIED)


class ExitCode(IntEnum):
    """How the command ends. Only a run that proved all its cases is `OK`."""

    OK = 0
    FAILED = 1
    USAGE = 2
    INCOMPLETE = 3
    INTERRUPTED = 130
