"""`add --from`: turns a finding into a case that meets the same day again."""

from datetime import datetime

from assistant_test.actions import shell
from assistant_test.audit import incidents
from assistant_test.audit.findings import IncidentFinder, conversations
from assistant_test.audit.incidents import Incident
from assistant_test.authoring import drafts, frozen_answers
from assistant_test.authoring.importing.real_messages import CORRECTION, conversation_of
from assistant_test.data.case import Case
from assistant_test.data.trace import Trace
from assistant_test.dryrun.tools.external import may_be_a_read
from assistant_test.dryrun.tools.programs import OUTWARD
from assistant_test.errors import AssistantTestError
from assistant_test.text.masking import redacted
from assistant_test.transcripts.denied_notes import Censor, DeniedNotes
from assistant_test.transcripts.turns import Turn
from assistant_test.workspace.workspace import Workspace

TAG = "audit"
_MOST_BEFORE = 3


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
    finder, denied = IncidentFinder(assistant), DeniedNotes(assistant)
    for turns, counted in conversations(assistant, None):
        talk = conversation_of(turns, assistant.catalog)
        found = [*finder.urgent(turns, counted, {}), *finder.of_tools(counted)]
        found += incidents.corrections(talk, of_any_kind=True)
        for rule in finder.rules.judged:
            found += (finder.rule_broken(rule, turn, "") for turn in counted)
        for each in found:
            if each.finding_id == finding_id and each.turn.message:
                requests = [said.turn for said in talk[0] if said.message]
                earlier = [turn for turn in requests if turn.offset < each.turn.offset]
                last = each, earlier[-_MOST_BEFORE:], Censor(denied, turns)
    if last is None:
        raise AssistantTestError(
            f"No transcript holds a message with the finding '{finding_id}'. `assistant-test "
            "audit` lists the findings, with IDs such as rule-3fa2c1."
        )
    return last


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
