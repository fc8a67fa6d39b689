"""The line that a quiet guard sends once a week, since a dead one cannot report itself."""

from contextlib import suppress
from datetime import date

from assistant_test.authoring.drafting.history import offer_a_case
from assistant_test.data.run import Run
from assistant_test.errors import AssistantTestError
from assistant_test.report.wording import defused
from assistant_test.results.guard_state import GuardState, Watch, in_short
from assistant_test.runner.preparation import Preparation
from assistant_test.text.strings import plural

_DAYS = 7


def is_due(state: GuardState) -> bool:
    since = state.quiet_since
    return since is not None and (date.today() - since.astimezone().date()).days >= _DAYS


async def prepare_an_offer(state: GuardState, prepared: Preparation) -> None:
    """It is kept until a line has carried it."""
    if state.offer or prepared.budget.why_spent:
        return
    with suppress(AssistantTestError, OSError):  # the audit tells of unreadable transcripts
        if offer := await offer_a_case(prepared.workspace, skip=state.offered):
            state.offer = defused(offer.text)
            state.offered.append(offer.id)


def line(run: Run | None, watch: Watch, state: GuardState) -> str:
    first = "The guard still starts every night, but cannot check."
    if run:
        first = (
            f"Still watching: {run.passed} of {plural(run.total, 'case')} passed, and "
            f"{plural(state.messages, 'message')} of real conversations checked this week."
        )
    return f"{first}{in_short(watch.due)} {state.offer}".strip()
