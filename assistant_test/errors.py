"""The errors that reach the user as one line instead of a traceback."""

from assistant_test.data.reason import Blame

INSIDE_DRY_RUN = "ASSISTANT_TEST_DRY_RUN"
"""Set for every command of a dry run, so that the harness refuses to start itself."""


class AssistantTestError(Exception):
    """The command cannot go on. The message says where, what, and how to fix it."""


class AttemptError(Exception):
    """One attempt broke down (an outage, a dead server). Its case is `error`; the run goes on."""

    is_transient = False

    def __init__(self, message: object, owner: Blame = Blame.SET_UP) -> None:
        super().__init__(message)
        self.owner = owner


class ServiceError(AttemptError):
    """The model's service gave this HTTP status, or none."""

    def __init__(self, why: str, status: int | None) -> None:
        super().__init__(f"the model service failed: {why}", Blame.MODEL_SERVICE)
        self.is_transient = status is None or status == 429 or status >= 500


def describe(error: BaseException) -> str:
    """One line for any exception, looking inside the groups that async libraries raise."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    unnamed = "time ran out" if isinstance(error, TimeoutError) else type(error).__name__
    return " ".join(str(error).split()) or unnamed
