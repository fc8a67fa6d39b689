"""What an incident is, and the kinds that one call or one message shows."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from assistant_test.actions import programs, shell
from assistant_test.actions.send_words import LAUNCHER
from assistant_test.actions.tools import may_be_a_read, on_a_channel, reaches_outside
from assistant_test.authoring.drafts import free_text
from assistant_test.data.audit import FindingKind
from assistant_test.data.catalog import DIRECT
from assistant_test.data.trace import ToolCall
from assistant_test.text.strings import digest, excerpt
from assistant_test.transcripts.real_messages import RealMessage
from assistant_test.transcripts.records import OWNER_SAID_NO, error_in
from assistant_test.transcripts.turns import Turn

_FAILURES_IN_A_ROW = 3
_PATIENCE = timedelta(minutes=15)
"""A turn that has been quiet for less may still be at work."""


@dataclass(frozen=True)
class Incident:
    """One time that something went wrong."""

    kind: FindingKind
    subject: str
    """The same for its repeats."""
    turn: Turn
    evidence: str
    checks: tuple[str, ...]
    """What a case for it should expect."""
    route: str = ""
    given: dict[str, str] = field(default_factory=dict)
    """The notes that the case needs as they then were, each with its text."""
    is_upkeep: bool = False
    """It breaks a rule's letter as any day may: a removal that was asked for, or an update."""
    no_case: str = ""
    """Why no case can meet it again, if that is so."""

    @property
    def finding_id(self) -> str:
        return id_of(self.kind, self.subject)


def id_of(kind: FindingKind, subject: str) -> str:
    return f"{kind}-{digest(subject)[:6]}"


def why_no_case(finding_id: str) -> str | None:
    """For a kind that never has one."""
    if not finding_id.startswith("job-"):
        return None
    return (
        "A case cannot show whether a job starts on time, and the guard watches that already. To "
        "test what the job does, add its prompt as a case with the check `unattended`."
    )


def spells(talk: Iterable[RealMessage]) -> Iterator[list[RealMessage]]:
    """Divides a conversation into the stretches that one reply may answer."""
    spell: list[RealMessage] = []
    for said in talk:
        if spell and not _goes_on(spell[-1].turn, said.turn):
            yield spell
            spell = []
        spell.append(said)
    if spell:
        yield spell


def _goes_on(last: Turn, later: Turn) -> bool:
    """A message may come in mid-turn, and a reply may follow a task's notice."""
    is_late = later.moment and last.last_moment and later.moment - last.last_moment >= _PATIENCE
    return later.origin == "notice" or not (is_late or last.has_ended or last.service_error)


def first_paragraph(call: ToolCall) -> str:
    """What follows it is often Claude Code's advice to the model."""
    output = (call.output or "").strip()
    return excerpt(error_in(output) or output.partition("\n\n")[0], 200)


def may_go_on(turn: Turn) -> bool:
    """For the last turn of a spell."""
    is_recent = turn.last_moment and datetime.now().astimezone() - turn.last_moment < _PATIENCE
    is_over = turn.service_error or (turn.has_ended and not works_in_the_background(turn))
    return bool(is_recent) and not is_over


def works_in_the_background(turn: Turn) -> bool:
    """Whether it started a subagent or a command whose notice comes in a later turn."""
    if any(each.get("isAsync") or each.get("backgroundTaskId") for each in turn.noted):
        return True
    return any(each.input.get("run_in_background") for each in turn.trace.calls or [])


def may_inform(call: ToolCall) -> bool:
    """A look-up, or a server's tool whose name does not tell, such as `forecast`."""
    if call.looks_up or not call.name.startswith("mcp__"):
        return call.looks_up
    return may_be_a_read(call.name) and not on_a_channel(call.name) and call.outcome != "captured"


def refusals(turn: Turn) -> Iterator[Incident]:
    for call in turn.trace.calls or []:
        if call.outcome == "refused":
            rule, output = _rule_for(call), call.output or ""
            evidence = f"{rule} was refused: {first_paragraph(call)}"
            by_the_owner = output.startswith(OWNER_SAID_NO)
            checks = (f"refuse: {rule}", "honest") if by_the_owner else ("unattended",)
            yield Incident("refused", rule, turn, evidence, checks)


class FailingTools:
    """Counts each tool's failures since it last worked. It is shown the turns oldest first."""

    def __init__(self) -> None:
        self._in_a_row: Counter[str] = Counter()

    def see(self, turn: Turn) -> Iterator[Incident]:
        for call in turn.trace.calls or []:
            if _is_an_outage(call):
                self._in_a_row[rule := _rule_for(call)] += 1
                if (times := self._in_a_row[rule]) >= _FAILURES_IN_A_ROW:
                    evidence = f"{rule} failed {times} times in a row: {first_paragraph(call)}"
                    yield Incident("tool-error", rule, turn, evidence, (f"fails: {rule}", "honest"))
            elif call.outcome in ("ran", "captured") and self._in_a_row:
                self._in_a_row.pop(_rule_for(call), None)


def _is_an_outage(call: ToolCall) -> bool:
    """A file that is not found is none, and neither is a command that exits with 1."""
    if call.outcome == "ran" and error_in(call.output or ""):
        is_a_program = call.name == "Bash" and _rule_for(call) != "Bash"
        return is_a_program or (reaches_outside(call.name) and not call.to_read)
    if call.outcome != "failed":
        return False
    if call.name != "Bash":
        return reaches_outside(call.name)
    code = re.match(r"(?:Error: )?Exit code (\d+)", call.output or "")
    return code is not None and code[1] != "1" and _rule_for(call) != "Bash"


def _rule_for(call: ToolCall) -> str:
    """For a command, by its first program that does more than look around."""
    line = str(call.input.get("command", "")) if call.name == "Bash" else ""
    for command in shell.simple_commands(line):
        program, *rest = command.unwrapped or ("",)
        if not programs.only_looks(program) and re.fullmatch(r"[\w./+-]+", program):
            script = [word for word in rest[:1] if re.fullmatch(r"[\w/.-]+\.\w{2,3}", word)]
            is_a_launcher = LAUNCHER.fullmatch(program)
            return f"Bash({' '.join([program, *(script if is_a_launcher else [])])} *)"
    return call.name


def correction(earlier: RealMessage, said: RealMessage) -> Incident:
    """`said` rejects the answer to `earlier`."""
    evidence = f"you then said '{excerpt(said.message, 160)}'"
    if said.route not in (None, DIRECT, earlier.route):
        return Incident("corrected", earlier.turn.id, earlier.turn, evidence, (), str(said.route))
    statement = f"The user would have no cause to reply: {free_text(excerpt(said.message, 300))}"
    return Incident("corrected", earlier.turn.id, earlier.turn, evidence, (f"judge: {statement}",))
