from assistant_test.data.base import Record
from assistant_test.data.problem import Problem
from assistant_test.data.usage import Usage


class Spending(Record):
    """What an experiment took, and whether it came to its end."""

    tested: str = ""
    """The backend, the model and the isolation of today's assistant."""
    attempts: int = 0
    replays: int = 0
    """Recordings that held. They cost nothing."""
    spent: Usage = Usage()
    stopped_because: str | None = None
    interrupted: bool = False
    problems: list[Problem] = []
