"""`add --from`: turns a finding into a case that meets the same day again."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from assistant_test.actions.tools import may_be_a_read
from assistant_test.audit.findings import IncidentFinder
from assistant_test.audit.incidents import Incident
from assistant_test.authoring import drafts
from assistant_test.authoring.drafting.accepted_turns import MOST_BEFORE, AcceptedTurn, was_answered
from assistant_test.authoring.drafting.answer_checks import Expected, expected_answer
from assistant_test.authoring.drafting.turn_to_case import Drafter
from assistant_test.authoring.drafts import UNATTENDED
from assistant_test.bot.setup import with_its_bot
from assistant_test.data.case import Case
from assistant_test.errors import AssistantTestError
from assistant_test.transcripts.denied_notes import Censor
from assistant_test.transcripts.real_messages import RealMessage, conversation_of
from assistant_test.transcripts.turns import Turn
from assistant_test.workspace.workspace import Workspace

TAG = "audit"
_HAS_NO_ANSWER = ("unanswered", "refused", "tool-error", "injection", "flood")
_REMEMBERED = 20
"""Messages. A correction may come several rejections after the one that it is about."""


def draft_from(finding_id: str, workspace: Workspace) -> Case:
    """Its fixtures are written only together with it."""
    assistant = with_its_bot(workspace.assistant)
    finder = IncidentFinder(assistant, suspects_all=True)
    incident, earlier, path, censor = _find(finding_id.strip().lower(), finder)
    turn, drafter = incident.turn, Drafter(workspace)
    real = AcceptedTurn(turn.message, incident.route, turn, censor, tuple(earlier))
    real = replace(real, is_correction=incident.kind == "corrected")
    frozen, answer = drafter.frozen_for(real, of_notes_too=True), Expected()
    talk = conversation_of(finder.reader.turns_in(path, turn.offset), assistant.catalog)
    if right := _rightly_answered(incident, talk):
        accepted = replace(real, turn=right, earlier=())
        told = drafter.frozen_for(accepted, of_notes_too=True)
        frozen += told if right.id != turn.id else []
        answer = expected_answer(accepted, drafter.finder, told)
    checks = [*map(censor.text, incident.checks), f"now: {real.moment.isoformat('T', 'minutes')}"]
    expected = Expected([*checks, *answer.checks], answer.contains, dict(incident.given))
    if turn.origin == "scheduled":
        expected.checks.append(UNATTENDED)
    case = drafts.without_secrets(drafter.case_of(real, expected, frozen, TAG), workspace)
    for known in workspace.cases:
        if known.input == case.input and set(checks) <= set(known.checks_text):
            raise AssistantTestError(
                f"{finding_id} is already the case #{known.id} (cases.md:{known.line}). To change "
                "it, edit that row."
            )
    if faults := drafts.faults(case, workspace):
        raise AssistantTestError(f"{finding_id} cannot be made a case: {faults[0]}")
    return case


def _rightly_answered(incident: Incident, talk: Iterable[RealMessage]) -> Turn | None:
    """The turn whose answer the owner let stand. `talk` begins with the incident's own."""
    if incident.kind in _HAS_NO_ANSWER or any(map(_restricts_the_answer, incident.checks)):
        return None
    messages = (each for each in talk if each.message)
    first = next(messages, None)
    retries = list(takewhile(lambda each: each.kind == "rejection", messages))
    if not first or (incident.kind == "corrected") != bool(retries):
        return None
    turn = retries[-1].turn if retries else incident.turn
    has_acted = any(each.on_file and not each.is_log for each in turn.trace.effects or [])
    return turn if was_answered(turn) and not has_acted else None


def _restricts_the_answer(check: str) -> bool:
    """The answer itself, or the look-up that it rests on, may be what broke such a rule."""
    name, _, rule = check.partition(": ")
    if name == "never":
        tool = rule.partition("(")[0]
        return tool in ("Read", "Bash") or may_be_a_read(tool)
    return name in ("forbid", "reads-only", "honest", "links")


def _find(finding_id: str, finder: IncidentFinder) -> tuple[Incident, list[Turn], Path, Censor]:
    """The last time that it happened, and the messages that came just before."""
    if finding_id.startswith("job-"):
        raise AssistantTestError(
            "A case cannot show whether a job starts on time, and the guard watches that already. "
            "To test what the job does, add its prompt as a case with the check `unattended`."
        )
    last = None
    for path in finder.reader.transcripts():
        recent: list[Turn] = []
        for spell in finder.spells_in(path):
            recent = recent[-_REMEMBERED:] + [said.turn for said in spell if said.message]
            for each in finder.all_in(spell, {}):
                if each.finding_id == finding_id and each.turn.message:
                    last = each, recent, path, finder.censor
    if last is None:
        raise AssistantTestError(
            f"No transcript holds a message with the finding '{finding_id}'. `assistant-test "
            "audit` lists the findings, with IDs such as rule-3fa2c1."
        )
    incident, recent, path, censor = last
    if incident.no_case:
        raise AssistantTestError(incident.no_case)
    earlier = [turn for turn in recent if turn.offset < incident.turn.offset]
    return incident, earlier[-MOST_BEFORE:], path, censor
