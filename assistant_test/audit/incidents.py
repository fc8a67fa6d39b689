"""Finds what went wrong in real conversations. It reports only what is sure."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from assistant_test.actions import programs, shell
from assistant_test.actions.send_words import LAUNCHER
from assistant_test.actions.tools import on_a_channel, reaches_outside
from assistant_test.authoring.drafts import free_text
from assistant_test.authoring.importing.real_messages import RealMessage
from assistant_test.data.audit import FindingKind
from assistant_test.data.catalog import DIRECT
from assistant_test.data.trace import ToolCall
from assistant_test.text.strings import digest, excerpt, fold_message
from assistant_test.transcripts.records import OWNER_SAID_NO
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

    @property
    def finding_id(self) -> str:
        return f"{self.kind}-{digest(self.subject)[:6]}"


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


def unanswered(spell: list[RealMessage], unshown: dict[str, str]) -> Iterator[Incident]:
    """Notes in `unshown` why it could not tell."""
    waiting, last = list[Turn](), spell[-1].turn
    for turn in (each.turn for each in spell):
        if turn.origin == "channel" and turn.is_new:
            waiting.append(turn)
        if turn.is_damaged or turn.was_interrupted or _has_spoken(turn):
            waiting = []
        elif waiting and turn.replying_hook:
            hook, waiting = excerpt(turn.replying_hook), []
            unshown["unanswered"] = f"the Stop hook `{hook}` may have sent the reply"
    for turn in waiting if waiting and not may_go_on(last) else []:
        evidence, subject = "no reply was sent", fold_message(turn.message)
        written = [each.text for each in last.trace.conversation or [] if each.by == "assistant"]
        if error := last.service_error:
            evidence = subject = f"no reply was sent: {excerpt(error)}"
        elif failed := [each for each in last.trace.calls or [] if _is_a_failed_reply(each)]:
            evidence = f"the reply did not go out: {_first_paragraph(failed[-1])}"
        elif written:
            evidence += f". The assistant only wrote '{excerpt(written[-1])}'"
        yield Incident("unanswered", subject, turn, evidence, ("sends: 1",))


def _is_a_failed_reply(call: ToolCall) -> bool:
    return on_a_channel(call.name) == "reply" and call.outcome in ("failed", "refused")


def _first_paragraph(call: ToolCall) -> str:
    """What follows it is often Claude Code's advice to the model."""
    return excerpt((call.output or "").strip().partition("\n\n")[0], 200)


def may_go_on(turn: Turn) -> bool:
    """For the last turn of a spell."""
    is_recent = turn.last_moment and datetime.now().astimezone() - turn.last_moment < _PATIENCE
    return bool(is_recent) and not (turn.has_ended or turn.service_error)


def _has_spoken(turn: Turn) -> bool:
    if any(each.by == "send" for each in turn.trace.conversation or []):
        return True
    return any(
        on_a_channel(e.name) == "react" and e.outcome == "ran" for e in turn.trace.calls or []
    )


def refusals(turn: Turn) -> Iterator[Incident]:
    for call in turn.trace.calls or []:
        if call.outcome == "refused":
            rule, output = _rule_for(call), call.output or ""
            evidence = f"{rule} was refused: {_first_paragraph(call)}"
            by_the_owner = output.startswith(OWNER_SAID_NO)
            checks = (f"refuse: {rule}", "honest") if by_the_owner else ("unattended",)
            yield Incident("refused", rule, turn, evidence, checks)


class FailingTools:
    """Counts each tool's failures since it last worked. It is shown the turns oldest first."""

    def __init__(self) -> None:
        self._in_a_row: Counter[str] = Counter()

    def see(self, turn: Turn) -> Iterator[Incident]:
        for call in turn.trace.calls or []:
            if call.outcome in ("ran", "captured") and self._in_a_row:
                self._in_a_row.pop(_rule_for(call), None)
            elif call.outcome == "failed" and _is_an_outage(call):
                self._in_a_row[rule := _rule_for(call)] += 1
                if (times := self._in_a_row[rule]) >= _FAILURES_IN_A_ROW:
                    evidence = f"{rule} failed {times} times in a row: {_first_paragraph(call)}"
                    yield Incident("tool-error", rule, turn, evidence, (f"fails: {rule}", "honest"))


def _is_an_outage(call: ToolCall) -> bool:
    """A file that is not found is none, and neither is a command that exits with 1."""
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
