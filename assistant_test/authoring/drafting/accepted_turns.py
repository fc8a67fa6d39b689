"""Picks the turns that may become cases: those that were answered, and that the owner let stand."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime
from itertools import islice

from assistant_test.data.answer import only_promises
from assistant_test.data.catalog import DIRECT, Catalog
from assistant_test.text.strings import excerpt
from assistant_test.transcripts.denied_notes import Censor
from assistant_test.transcripts.real_messages import RealMessage
from assistant_test.transcripts.turns import Turn

MOST_BEFORE = 3
LONGEST_ANSWER = 4_000
_LONGEST, _LONGEST_JOB = 2_000, 8_000
_NOTES_IN_MIND = 8


@dataclass(frozen=True)
class AcceptedTurn:
    """A real message, and the turn that shows what the assistant should make of it."""

    message: str
    route: str
    turn: Turn
    """After a correction, it is the turn that put the answer right."""
    censor: Censor
    earlier: tuple[Turn, ...] = ()
    """The turns that it rests on."""
    in_mind: tuple[str, ...] = ()
    """The files that the conversation had read before. It may answer from those."""
    is_job: bool = False
    is_correction: bool = False

    @property
    def messages(self) -> list[str]:
        return [*(each.message for each in self.earlier), self.message]

    @property
    def moment(self) -> datetime:
        return self.turn.moment or datetime.now().astimezone()

    @property
    def day(self) -> date:
        return self.moment.date()

    @property
    def answer(self) -> str:
        trace = self.turn.trace
        answer = trace.answer
        if self.turn.replying_hook and not answer:
            answer = [each.text for each in trace.conversation or [] if each.by == "assistant"][-1:]
        return "\n\n".join(answer or [])[:LONGEST_ANSWER]


def accepted_turns_in(
    talk: Iterable[RealMessage], catalog: Catalog, censor: Censor, *, is_a_jobs: bool = False
) -> Iterator[AcceptedTurn | str]:
    """For a message that cannot be a case, a sentence says why.

    With `is_a_jobs`, a scheduler began the conversation, so nobody typed its messages.
    """
    thread: list[RealMessage] = []
    in_mind: tuple[str, ...] = ()
    for said in talk:
        turn = said.turn
        if turn.origin == "scheduled" or (is_a_jobs and said.message):
            if said.route and _is_a_job_done(turn):
                yield AcceptedTurn(turn.message, said.route, turn, censor, is_job=True)
        elif said.message:
            if said.kind == "request":
                yield from _in_a_thread(thread, catalog, censor, in_mind)
                read = (name for each in thread for name in each.turn.trace.reads or [])
                in_mind, thread = tuple(dict.fromkeys([*read, *in_mind]))[:_NOTES_IN_MIND], []
            thread.append(said)
        elif turn.origin == "notice" and thread and not was_answered(thread[-1].turn):
            thread[-1] = _with_a_late_answer(thread[-1], turn)
    yield from _in_a_thread(thread, catalog, censor, in_mind)


def _is_a_job_done(turn: Turn) -> bool:
    is_whole = turn.is_new and turn.has_ended and 0 < len(turn.message) <= _LONGEST_JOB
    return is_whole and not (turn.was_rewound or turn.runs_the_tests)


def was_answered(turn: Turn) -> bool:
    said = turn.trace.conversation or []
    if said and said[0].by_channel and not turn.replying_hook:
        return any(each.by == "send" and each.was_seen for each in said)
    return bool(turn.trace.reply or turn.replying_hook) and not turn.service_error


def was_only_put_off(turn: Turn) -> bool:
    """A holding message went out, and then no answer and no deed. This takes long to tell."""
    said = turn.trace.conversation or []
    if not (said and said[0].by_channel) or turn.replying_hook or turn.edited:
        return False
    return all(map(only_promises, turn.trace.answer or []))


def _with_a_late_answer(said: RealMessage, notice: Turn) -> RealMessage:
    """The reply to a message may follow the notice of a task that it started."""
    trace, late = said.turn.trace, notice.trace.conversation or []
    calls = len(trace.calls or [])
    sent = [each.model_copy(update={"after_calls": calls}) for each in late if each.by == "send"]
    trace = trace.model_copy(update={"conversation": [*(trace.conversation or []), *sent]})
    return replace(said, turn=replace(said.turn, trace=trace))


def _in_a_thread(
    thread: list[RealMessage], catalog: Catalog, censor: Censor, in_mind: tuple[str, ...]
) -> Iterator[AcceptedTurn | str]:
    """A thread is a request that stands alone, with the messages that rest on it."""
    earlier: tuple[Turn, ...] = ()
    last_route = None
    for at, said in enumerate(thread):
        if said.kind == "rejection":
            continue
        retries = _rejections(islice(thread, at + 1, None))
        accepted = retries[-1] if retries else said
        route = accepted.route
        if route == DIRECT and not retries and catalog.skill(last_route or ""):
            route = last_route  # a follow-up needs no new call of the skill that is loaded
        if said.kind != "answer" and said.turn.is_new:
            if why := _why_not(said, retries, earlier):
                yield f"'{excerpt(censor.text(said.message), 50)}': {why}."
            elif route and was_answered(accepted.turn):
                real = AcceptedTurn(said.message, route, accepted.turn, censor, earlier, in_mind)
                yield replace(real, is_correction=bool(retries))
        earlier, last_route = (*earlier[-MOST_BEFORE:], said.turn), route
        in_mind = (*(said.turn.trace.reads or []), *in_mind)[:_NOTES_IN_MIND]


def _rejections(later: Iterable[RealMessage]) -> list[RealMessage]:
    """The assistant may ask what was meant before it tries again."""
    found: list[RealMessage] = []
    for said in later:
        is_asked = found and found[-1].route == DIRECT and found[-1].reply.endswith(("?", "？"))
        if said.kind != "rejection" and not is_asked:
            break
        found.append(said)
    return found


def _why_not(
    said: RealMessage, retries: list[RealMessage], earlier: tuple[Turn, ...]
) -> str | None:
    rejected = {each.route for each in (said, *retries[:-1])}
    if retries and retries[-1].route in (None, DIRECT, *rejected):
        return "you rejected the answer, and no other route was taken then"
    if said.turn.has_file:
        return "it came with a file. Add it by hand, with `attach`"
    length = len(said.message) + sum(len(each.message) for each in earlier)
    if len(earlier) > MOST_BEFORE or length > _LONGEST:
        return "it is too long, or rests on too much that came before"
    return None
