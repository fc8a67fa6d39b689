"""Drafts cases from what the user really asked, and believes them when they said it was wrong."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Literal

from assistant_test.assistant.assistant import Assistant
from assistant_test.authoring.drafts import Draft, Drafts, draft
from assistant_test.authoring.importing.entries import TAG
from assistant_test.authoring.suggestions import checks_for_effects
from assistant_test.data.catalog import DIRECT, Catalog
from assistant_test.data.trace import ToolCall
from assistant_test.text.strings import excerpt, fold
from assistant_test.transcripts.turns import Turn


@dataclass(frozen=True)
class RealMessage:
    """One message that the user sent, and where it went."""

    message: str
    """Empty for what is not a request, such as a scheduled prompt or Claude Code's own command."""
    moment: datetime | None
    route: str | None
    """None if it was not answered, or by a skill that is no longer there."""
    reply: str
    has_picture: bool
    turn: Turn


MessageKind = Literal["request", "follow-up", "rejection", "answer"]
"""A message stands alone, needs those before it, rejects the reply, or only answers it."""
RealConversation = tuple[list[RealMessage], list[MessageKind]]
CORRECTION = "correction"
_LONGEST, _MOST_BEFORE = 2_000, 3
_REJECTS = re.compile(
    r"\b(?:that|this|it)(?:'s|s| is| was) (?:all |just |still |completely |totally )?"
    r"(?:wrong|incorrect|not (?:right|correct|it|true|what|the))\b"
    r"|\b(?:isn't|wasn't|not) what i (?:asked|meant|wanted|said|need)"
    r"|\b(?:isn't|wasn't) (?:right|correct)\b|\byou(?:'re| are| got it) wrong\b|\byou misunderstood"
    r"|^\W*(?:(?:no|nope|still|um|sorry)\W+)*"
    r"(?:wrong|incorrect|not that|i meant|i didn't (?:ask|mean))\b"
    r"|(?<!对)不[对對](?![外象称])|^\W*[错錯]了|[搞弄理解答你说說][错錯]了|^\W*不是[这這那]|不是我[要想问問说說]"
    r"|^\W*我(?:是[说說问問]|[说說问問要]的是|的意思是)"
)
_SAYS_NO = re.compile(r"^\W*(?:(?:no+|nope|nah)(?:[,.!;:]|\s[-–—]|$)|不是?(?:[,.!。]|$))")
_IS_POLITE = re.compile(r"thank|that's (?:all|it|fine|ok)|all good|谢谢|不用|没事")
_ONLY_ANSWERS = re.compile(
    r"(?:(?:yes|yeah|yep|no|nope|ok|okay|sure|please|thanks|thank you|do it|go ahead|go on|continue"
    r"|好的?|是的?|对|可以|行|嗯+|不用了?|不要|继续|谢谢)\W*)+"
)
_FOLLOWS = re.compile(
    r"^\W*(?:and|also|what about|how about|same|then|now the|what else|why|how come|again)\b"
    r"(?! (?:is|are|do|does) )"
    r"|\b(?:that one|this one|the (?:other|same|first|second|last) one|them|those|hers|theirs)\b"
    r"|\b(?:it|that|too|instead|as well)\W*$"
    r"|^\W*(?:\w+ ){0,2}(?:it|he|she|they|his|her|their)\b"
    r"|^\W*(?:那|还有|再|然后|另外|[他她它]们?)|呢\W*$|[这那]个"
)
_STANDS_ALONE = re.compile(r"\b(?:time|day|date) is it\b|\bit (?:going to )?(?:rain|snow)")


def conversation_of(turns: list[Turn], catalog: Catalog) -> RealConversation:
    exchanges = [_exchange(turn, catalog) for turn in turns if not turn.was_rewound]
    return exchanges, kinds_by_wording(exchanges)


def _exchange(turn: Turn, catalog: Catalog) -> RealMessage:
    trace, is_own_command = turn.trace, re.match(r"/[\w:-]+(\s|$)", turn.message)
    is_request = turn.origin in ("typed", "channel", "bot")
    if not catalog.invoked_by(turn.message):
        is_request &= not is_own_command and not any(map(runs_the_tests, trace.calls or []))
    route = None if turn.was_interrupted else trace.route
    if trace.only_read and route == "memory":  # it is read before all kinds of answers
        route = "task" if "task" in trace.routes else DIRECT
    message = turn.message if is_request else ""
    return RealMessage(message, turn.moment, route, trace.reply or "", turn.has_file, turn)


def _checks_for(turn: Turn) -> list[str]:
    """On a channel or behind a bot, a case fails anyway if nothing is sent."""
    day = turn.moment.date() if turn.moment else date.today()
    checks = checks_for_effects(turn.trace, day, turn.edited)
    must_send = any(each.by_channel for each in turn.trace.conversation or [])
    return [each for each in checks if not (must_send and each.startswith("sends:"))]


def runs_the_tests(call: ToolCall) -> bool:
    named = f"{call.input.get('skill')} {call.input.get('command')}"
    return bool(re.search(r"assistant[-_]test(-add)?(\s|$)", named))


def kinds_by_wording(turns: list[RealMessage]) -> list[MessageKind]:
    """From the usual phrases of English and Chinese."""
    return [_kind(turn, earlier) for earlier, turn in zip([None, *turns], turns, strict=False)]


def _kind(turn: RealMessage, earlier: RealMessage | None) -> MessageKind:
    words = fold(turn.message).replace("’", "'")
    if earlier is None or words.startswith("/"):
        return "request"
    was_asked = earlier.reply.rstrip(" *_\n").endswith(("?", "？"))
    if _REJECTS.search(words):
        return "rejection"
    if _SAYS_NO.match(words):
        if was_asked or _IS_POLITE.search(words):
            return "answer"
        return "rejection"
    if _ONLY_ANSWERS.fullmatch(words) and (was_asked or not _IS_POLITE.search(words)):
        return "answer"
    is_short = len(words.split()) <= 10 and len(words) <= 80
    is_fragment = (
        was_asked and len(words) <= 20 and len(words.split()) <= 3 and turn.route == DIRECT
    )
    follows = is_short and _FOLLOWS.search(words) and not _STANDS_ALONE.search(words)
    if follows or (is_fragment and not _IS_POLITE.search(words)):
        return "follow-up"
    return "request"


def drafts_from(
    conversations: Iterable[RealConversation],
    skill: str | None,
    assistant: Assistant,
    since: datetime | None = None,
) -> Drafts:
    """In the order of the conversations, but a correction before the same message without one."""
    found = [each for talk in conversations for each in _drafts(*talk, assistant, since)]
    cases = [each for each in found if isinstance(each, Draft)]
    corrected = {fold(each.input) for each in cases if CORRECTION in each.tags}
    kept = [each for each in cases if CORRECTION in each.tags or fold(each.input) not in corrected]
    wanted = skill and assistant.catalog.canonical(skill)
    return Drafts(
        cases=[each for each in kept if wanted in (None, each.expect_skill)],
        dropped=[each for each in found if isinstance(each, str) and not skill],
    )


def _drafts(
    turns: list[RealMessage], kinds: list[MessageKind], assistant: Assistant, since: datetime | None
) -> Iterator[Draft | str]:
    """A text says why a message is not a case."""
    said = [(turn, kind) for turn, kind in zip(turns, kinds, strict=True) if turn.message]
    thread: list[RealMessage] = []
    for at, (turn, kind) in enumerate(said):
        if kind == "rejection":
            continue
        thread = [] if kind == "request" else thread
        retries = _rejections(said[at + 1 :])
        route = retries[-1].route if retries else turn.route
        # A follow-up needs no new call of the skill that is loaded.
        if (
            route == DIRECT
            and thread
            and not retries
            and assistant.catalog.skill(thread[-1].route or "")
        ):
            route = thread[-1].route
        before, thread = [each.message for each in thread], [*thread, replace(turn, route=route)]
        if kind == "answer" or (since and turn.moment and turn.moment < since):
            continue
        if why := _why_not(turn, retries, before):
            yield f"'{excerpt(turn.message, 50)}': {why}."
        elif route:
            tags = [TAG, *([CORRECTION] if retries else [])]
            checks = (
                [] if retries else _checks_for(turn.turn)
            )  # what was rejected is nothing to expect
            yield Draft(**dict(draft(turn.message, route, tags=tags, before=before, checks=checks)))


def _rejections(later: list[tuple[RealMessage, MessageKind]]) -> list[RealMessage]:
    """The assistant may ask what was meant before it tries again."""
    found: list[RealMessage] = []
    for turn, kind in later:
        is_asked = found and found[-1].route == DIRECT and found[-1].reply.endswith(("?", "？"))
        if kind != "rejection" and not (is_asked and kind != "request"):
            break
        found.append(turn)
    return found


def _why_not(turn: RealMessage, retries: list[RealMessage], before: list[str]) -> str | None:
    rejected = {each.route for each in (turn, *retries[:-1])}
    if retries and retries[-1].route in (None, DIRECT, *rejected):
        return "you rejected the answer, and no other route was taken then"
    if turn.has_picture:
        return "it came with a file. Add it by hand, with `attach`"
    if len(before) > _MOST_BEFORE or sum(map(len, [*before, turn.message])) > _LONGEST:
        return "it is too long, or rests on too much that came before"
    return None
