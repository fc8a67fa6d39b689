"""What the user really asked, and whether each message stands alone or rejects the last reply."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from assistant_test.data.catalog import DIRECT, Catalog
from assistant_test.text.strings import fold
from assistant_test.transcripts.turns import Turn

MessageKind = Literal["request", "follow-up", "rejection", "answer"]
"""A message stands alone, needs those before it, rejects the reply, or only answers it."""


@dataclass(frozen=True)
class RealMessage:
    """One message that the user sent, and where it went."""

    message: str
    """Empty for what is not a request, such as a scheduled prompt or a message taken back."""
    route: str | None
    """None if it was not answered, or by a skill that is no longer there."""
    kind: MessageKind
    turn: Turn

    @property
    def reply(self) -> str:
        return self.turn.trace.reply or ""


CORRECTION = "correction"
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


def conversation_of(
    turns: Iterable[Turn], catalog: Catalog, labels: Mapping[str, MessageKind] | None = None
) -> Iterator[RealMessage]:
    """One for each turn. `labels` are the kinds that a model gave, by the turn's id."""
    earlier = None
    for turn in turns:
        message, route = turn.message if _is_a_request(turn, catalog) else "", _route_of(turn)
        kind = (labels or {}).get(turn.id) or _kind(message, route, earlier)
        yield (said := RealMessage(message, route, kind, turn))
        earlier = earlier if turn.was_rewound else said


def _is_a_request(turn: Turn, catalog: Catalog) -> bool:
    if turn.was_rewound or turn.origin not in ("typed", "channel", "bot"):
        return False
    if catalog.invoked_by(turn.message):
        return True
    return not (re.match(r"/[\w:-]+(\s|$)", turn.message) or turn.runs_the_tests)


def _route_of(turn: Turn) -> str | None:
    trace = turn.trace
    if turn.was_interrupted:
        return None
    if trace.only_read and trace.route == "memory":  # it is read before all kinds of answers
        return "task" if "task" in trace.routes else DIRECT
    return trace.route


def _kind(message: str, route: str | None, earlier: RealMessage | None) -> MessageKind:
    """From the usual phrases of English and Chinese."""
    words = fold(message).replace("’", "'")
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
    is_fragment = was_asked and len(words) <= 20 and len(words.split()) <= 3 and route == DIRECT
    follows = is_short and _FOLLOWS.search(words) and not _STANDS_ALONE.search(words)
    if follows or (is_fragment and not _IS_POLITE.search(words)):
        return "follow-up"
    return "request"
