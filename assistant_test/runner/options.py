from assistant_test.data.base import Record
from assistant_test.data.run import Mode


class RunOptions(Record, extra="forbid"):
    """What to run. How to run it (backend, jobs, timeout) is in the workspace's settings."""

    mode: Mode = "all"
    ids: list[int] = []
    tags: list[str] = []
    sections: list[str] = []
    skills: list[str] = []
    suite: str | None = None
    failed: bool = False
    """Only the cases whose latest result is not a pass."""
    changed: bool = False
    """Reuse a pass while all that it depended on is the same."""
    affected: bool = False
    """As `changed`, but keep failures and results of commands too, unless something changed."""
    at: str | None = None
    """A git revision of the project."""
    resume: bool = False
    fail_fast: bool = False
