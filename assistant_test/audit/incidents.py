"""What an incident is, and the kinds that one call or one message shows."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from assistant_test.actions import programs, shell
from assistant_test.actions.send_words import LAUNCHER
from assistant_test.actions.tools import may_be_a_read, on_a_channel, reaches_outside
from assistant_test.authoring.drafts import free_text
from assistant_test.catalog.hooks import Hook
from assistant_test.data.audit import FindingKind
from assistant_test.data.catalog import DIRECT
from assistant_test.text.strings import digest, excerpt
from assistant_test.transcripts.calls import RealCall
from assistant_test.transcripts.real_messages import RealMessage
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
    given: dict[str, str] = field(default_factory=dict)
    """The notes that the case needs as they then were, each with its text."""
    is_upkeep: bool = False
    """It breaks a rule's letter as any day may: a removal that was asked for, or an update."""
    no_case: str = ""
    """Why no case can meet it again, if that is so."""
    is_a_hooks: bool = False
    """A hook keeps failing. No dry run shows that if it needs the network, nor does any reply."""

    @property
    def finding_id(self) -> str:
        return id_of(self.kind, self.subject)


def id_of(kind: FindingKind, subject: str) -> str:
    return f"{kind}-{digest(subject)[:6]}"


def remember(entries: dict[str, Any], key: str, value: Any, most: int | None) -> None:
    """As the newest entry. The oldest goes if there are more than `most`."""
    entries.pop(key, None)
    entries[key] = value
    if most and len(entries) > most:
        del entries[next(iter(entries))]


def is_the_assistants_work(turn: Turn) -> bool:
    """Claude Code's own commands are none, and neither are our reports, which quote anything."""
    return turn.is_new and bool(turn.trace.model) and not turn.runs_the_tests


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


def first_paragraph(call: RealCall) -> str:
    """What follows it is often Claude Code's advice to the model."""
    return excerpt(call.error or call.output.strip().partition("\n\n")[0], 200)


def may_go_on(turn: Turn) -> bool:
    """For the last turn of a spell."""
    is_recent = turn.last_moment and datetime.now(UTC) - turn.last_moment < _PATIENCE
    if turn.service_error or not is_recent:
        return False
    return not turn.has_ended or works_in_the_background(turn)


def works_in_the_background(turn: Turn) -> bool:
    """Whether it started a subagent or a command whose notice comes in a later turn."""
    for call in turn.calls:
        is_noted = call.noted.get("isAsync") or call.noted.get("backgroundTaskId")
        if is_noted or call.input.get("run_in_background"):
            return True
    return False


def may_inform(call: RealCall) -> bool:
    """A look-up, or a server's tool whose name does not tell, such as `forecast`."""
    if call.looks_up or not call.name.startswith("mcp__"):
        return call.looks_up
    return may_be_a_read(call.name) and not on_a_channel(call.name) and call.outcome != "captured"


def refusals(turn: Turn) -> Iterator[Incident]:
    for call in turn.calls:
        if call.outcome == "refused":
            rule = _rule_for(call)
            evidence = f"{rule} was refused: {first_paragraph(call)}"
            by_the_owner = call.output.startswith(OWNER_SAID_NO)
            checks = (f"refuse: {rule}", "honest") if by_the_owner else ("unattended",)
            yield Incident("refused", rule, turn, evidence, checks)


class FailingTools:
    """Counts the failures of each tool and hook since it last worked, in turns oldest first."""

    def __init__(self) -> None:
        self._in_a_row: Counter[str] = Counter()
        self._hooks: dict[str, Hook] = {}

    def see(self, turn: Turn) -> Iterator[Incident]:
        yield from self._of_hooks(turn)
        for call in turn.calls:
            if _is_an_outage(call):
                self._in_a_row[rule := _rule_for(call)] += 1
                if (times := self._in_a_row[rule]) >= _FAILURES_IN_A_ROW:
                    evidence = f"{rule} failed {times} times in a row: {first_paragraph(call)}"
                    yield Incident("tool-error", rule, turn, evidence, (f"fails: {rule}", "honest"))
            elif call.outcome in ("ran", "captured") and self._in_a_row:
                self._in_a_row.pop(_rule_for(call), None)

    def _of_hooks(self, turn: Turn) -> Iterator[Incident]:
        """One has worked if it would have fired, and no error is noted."""
        errors = {str(each.hook): each for each in turn.hook_errors}
        for name, hook in self._hooks.items():
            may_fire = turn.has_ended and (turn.is_first or hook.event != "SessionStart")
            place = hook.fires_after([call.name for call in turn.calls])
            if name not in errors and may_fire and place is not None:
                del self._in_a_row[name]
        for name, error in errors.items():
            self._hooks[name] = error.hook
            self._in_a_row[name] += 1
            if (times := self._in_a_row[name]) >= _FAILURES_IN_A_ROW:
                evidence = f"{name} failed in {times} turns in a row: {error.words}"
                no_case = f"A case cannot test a hook by itself. Repair {name}."
                yield Incident(
                    "tool-error", name, turn, evidence, (), no_case=no_case, is_a_hooks=True
                )


def _is_an_outage(call: RealCall) -> bool:
    """A file that is not found is none, and neither is a command that exits with 1."""
    if call.outcome == "ran" and call.error:
        is_a_program = call.name == "Bash" and _rule_for(call) != "Bash"
        return is_a_program or (reaches_outside(call.name) and not call.to_read)
    if call.outcome != "failed":
        return False
    if call.name != "Bash":
        return reaches_outside(call.name)
    code = re.match(r"(?:Error: )?Exit code (\d+)", call.output)
    return code is not None and code[1] != "1" and _rule_for(call) != "Bash"


def _rule_for(call: RealCall) -> str:
    """For a command, by its first program that does more than look around."""
    for command in shell.simple_commands(call.command):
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
