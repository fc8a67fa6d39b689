"""`try`: one message in a dry run, with nothing graded and nothing saved."""

from pydantic import Field

from assistant_test.assistant.assistant import Assistant
from assistant_test.authoring.drafting.answer_checks import suggest_facts
from assistant_test.authoring.drafting.effect_checks import checks_for_effects
from assistant_test.authoring.drafting.fact_finder import FactFinder, notes_read_in
from assistant_test.authoring.frozen_answers import (
    LiveAnswers,
    answers_among,
    as_fixtures,
    require_new,
)
from assistant_test.backends.registry import identity_of
from assistant_test.checks.case_spec import CaseSpec
from assistant_test.data.case import Case
from assistant_test.data.reason import Impact
from assistant_test.data.trace import Trace
from assistant_test.disk import files
from assistant_test.dryrun.tools.fixtures import FOLDER
from assistant_test.errors import AssistantTestError
from assistant_test.runner.stage import open_stage
from assistant_test.workspace.workspace import Workspace


class TriedMessage(Trace):
    """The trace of one message that is not a case yet."""

    input: str
    backend: str
    isolation: str
    suggested_facts: list[str]
    suggested_checks: list[str] = []
    """A `fact` for the key fact, if it is in a note that was read; and checks for its effects."""
    fixtures: dict[str, str] = Field(default={}, exclude=True)
    """The files that would freeze what tools really answered."""
    frozen: list[str] = []
    """Those that were saved, by their paths in the vault."""

    @property
    def caveats(self) -> list[str]:
        return list(dict.fromkeys(reason.text for reason in self.reasons))


async def try_once(workspace: Workspace, case: Case, *, routing_only: bool) -> TriedMessage:
    assistant, live = workspace.assistant, LiveAnswers()
    if not case.input:
        raise AssistantTestError("The message is empty. Give one to try.")
    spec = CaseSpec(case, executes=not routing_only, read_on=assistant.settings.today)
    async with open_stage(assistant) as stage:
        trace = await stage.observe(spec, live)
    answers = [*live.found, *answers_among(trace.calls or [], trace.unsaved.outputs)]
    moment = assistant.settings.now or live.timeline.started
    trace, reply = workspace.redactor.record(trace), workspace.redactor.text(trace.reply or "")
    fact = FactFinder(assistant).given_in(reply, case.input, spec.today, notes_read_in(trace))
    return TriedMessage(
        **dict(trace) | {"model": trace.model or identity_of(assistant).model},
        input=workspace.redactor.text(case.input),
        backend=assistant.settings.backend,
        isolation=str(stage.sandbox.isolation),
        suggested_facts=suggest_facts(reply, case.input, spec.today),
        suggested_checks=[
            *([fact.check] if fact and fact.has_a_key else []),
            *checks_for_effects(trace, spec.today),
        ],
        fixtures=as_fixtures(answers, moment, workspace),
    )


def frozen_as(name: str, tried: TriedMessage, assistant: Assistant) -> TriedMessage:
    """Saves its fixtures, unless the attempt broke down."""
    if errors := tried.reasons_for(Impact.ERROR, Impact.GAP):
        raise AssistantTestError(f"Nothing was frozen: {errors[0].text}")
    require_new(assistant, name)
    frozen = []
    for file, text in tried.fixtures.items():
        files.write_atomically(assistant.tests / FOLDER / name / file, text)
        frozen.append((files.TESTS / FOLDER / name / file).as_posix())
    return tried.model_copy(update={"frozen": frozen})
