"""A case for a route or a job that is in real use, and has none. The guard offers it."""

from collections.abc import Collection

from assistant_test.authoring.drafting.demand import Demand, Purpose
from assistant_test.authoring.drafting.proposal import Chooser
from assistant_test.authoring.drafting.trial import try_drafts
from assistant_test.data.base import Record
from assistant_test.data.case import Case
from assistant_test.data.usage import Usage
from assistant_test.errors import AssistantTestError
from assistant_test.text.strings import excerpt, plural
from assistant_test.transcripts.turns import TranscriptReader
from assistant_test.workspace.workspace import Workspace

_KEPT = 10


class OfferedCase(Record):
    """One draft that was tried. `add --from ID` adds it."""

    id: str
    """It stays the same for a route or a job."""
    text: str
    """For the owner. Empty if the draft does not pass today."""
    spent: Usage = Usage()


async def offer_a_case(workspace: Workspace, *, skip: Collection[str] = ()) -> OfferedCase | None:
    """For the most used one whose ID is not in `skip`. It adds nothing to the suite."""
    real, chooser = _real_use(workspace), Chooser(workspace)
    for use in real.uses():
        if use.id in skip or chooser.cases_for(use):
            continue
        if case := _best_for(use, real, chooser):
            trial = await try_drafts(workspace, [case])
            what = "A scheduled job" if use.is_job else f"The route {use.name}"
            text = (
                f"{what} was used {plural(use.times, 'time')}, and has no case. To add "
                f"'{excerpt(case.input, 60)}', which passes today: "
                f"assistant-test add --from {use.id}"
            )
            return OfferedCase(id=use.id, text=text if trial.cases else "", spent=trial.spent)
    return None


def draft_for(offer_id: str, workspace: Workspace) -> Case:
    real, chooser = _real_use(workspace), Chooser(workspace)
    use = next((each for each in real.uses() if each.id == offer_id), None)
    if use and chooser.cases_for(use):
        raise AssistantTestError(f"{offer_id} has a case by now. `assistant-test list` shows it.")
    if case := use and _best_for(use, real, chooser):
        return case
    raise AssistantTestError(
        f"No transcript holds a message for '{offer_id}'. `assistant-test import --history` "
        "drafts cases from those that are left."
    )


def _real_use(workspace: Workspace) -> Demand:
    real = Demand(workspace.assistant, TranscriptReader(workspace.assistant), _KEPT)
    real.read_history()
    return real


def _best_for(use: Purpose, real: Demand, chooser: Chooser) -> Case | None:
    chooser.choose(real, [use], 1, room=1)
    return next(iter(chooser.cases), None)
