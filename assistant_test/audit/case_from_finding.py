"""`add --from`: turns a finding into a case that meets the same day again."""

from datetime import datetime

from assistant_test.actions import shell
from assistant_test.actions.programs import OUTWARD
from assistant_test.actions.tools import may_be_a_read
from assistant_test.audit.findings import IncidentFinder
from assistant_test.audit.incidents import Incident
from assistant_test.authoring import drafts, frozen_answers
from assistant_test.authoring.importing.real_messages import CORRECTION, conversation_of
from assistant_test.data.case import Case
from assistant_test.data.trace import Trace
from assistant_test.errors import AssistantTestError
from assistant_test.text.masking import redacted
from assistant_test.transcripts.denied_notes import Censor, DeniedNotes
from assistant_test.transcripts.turns import TranscriptReader, Turn
from assistant_test.workspace.workspace import Workspace

TAG = "audit"
_MOST_BEFORE = 3
_REMEMBERED = 20
"""Messages. A correction may come several rejections after the one that it is about."""


def draft_from(finding_id: str, workspace: Workspace) -> Case:
    """Its fixtures are written only together with it."""
    incident, earlier, censor = _find(finding_id.strip().lower(), workspace)
    turn = incident.turn
    moment = turn.moment or datetime.now().astimezone()
    case = drafts.draft(
        redacted(turn.message),
        incident.route,
        tags=[TAG, *([CORRECTION] if incident.kind == "corrected" else [])],
        checks=[
            *map(workspace.redactor.text, incident.checks),
            f"now: {moment.isoformat(timespec='minutes')}",
        ],
        before=[redacted(each.message) for each in earlier],
    )
    for known in workspace.cases:
        if known.input == case.input and set(case.checks_text) <= set(known.checks_text):
            raise AssistantTestError(
                f"{finding_id} is already the case #{known.id} (cases.md:{known.line}). To change "
                "it, edit that row."
            )
    traces = [workspace.redactor.record(censor.trace(each.trace)) for each in (*earlier, turn)]
    if answers := [answer for each in traces for answer in _answers_in(each)]:
        name = frozen_answers.free_name(case.input, workspace.assistant)
        contents = frozen_answers.as_fixtures(answers, moment, workspace.redactor)
        case = drafts.with_fixtures(case, name, contents)
    if faults := drafts.faults(case, workspace):
        raise AssistantTestError(f"{finding_id} cannot be made a case: {faults[0]}")
    return case


def _find(finding_id: str, workspace: Workspace) -> tuple[Incident, list[Turn], Censor]:
    """The last time that it happened, and the messages that came just before."""
    assistant, last = workspace.assistant, None
    reader, finder = TranscriptReader(assistant), IncidentFinder(assistant, suspects_all=True)
    for path in reader.transcripts():
        recent: list[Turn] = []
        for spell in finder.spells_in(conversation_of(reader.turns_in(path), assistant.catalog)):
            recent = recent[-_REMEMBERED:] + [said.turn for said in spell if said.message]
            for each in finder.all_in(spell, {}):
                if each.finding_id == finding_id and each.turn.message:
                    last = each, recent, path
    if last is None:
        raise AssistantTestError(
            f"No transcript holds a message with the finding '{finding_id}'. `assistant-test "
            "audit` lists the findings, with IDs such as rule-3fa2c1."
        )
    incident, recent, path = last
    earlier = [turn for turn in recent if turn.offset < incident.turn.offset]
    return incident, earlier[-_MOST_BEFORE:], Censor(DeniedNotes(assistant), reader.turns_in(path))


def _answers_in(trace: Trace) -> list[frozen_answers.LiveAnswer]:
    """Of the tools that look something up, and of a lone program that a dry run would cut off."""
    calls = trace.calls or []
    outputs = [call.output or "" for call in calls]
    found = [
        each for each in frozen_answers.answers_among(calls, outputs) if may_be_a_read(each.tool)
    ]
    for call, output in zip(calls, outputs, strict=True):
        line = str(call.input.get("command", "")) if call.name == "Bash" else ""
        commands = shell.simple_commands(line)
        if len(commands) == 1 and commands[0].program in OUTWARD and call.outcome == "ran":
            found.append(
                frozen_answers.LiveAnswer("Bash", {"command": " ".join(commands[0].words)}, output)
            )
    return found
