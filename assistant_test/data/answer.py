"""Which of the assistant's words are its answer: what reached the asker, after the last look-up."""

import re
from collections.abc import Iterator, Mapping, Sequence

from assistant_test.data.conversation import Message

_OFFER = (
    "shall i|should i|(?:do you )?want me|would you like|let me (?:also|know)|soll ich|"
    "要我|要不要|需要我"
)
_SENTENCE = re.compile(
    rf".+?(?:[.!?…]+(?:\s+|$)|[。！？\n]+|$|[,;，；—–-] ?(?={_OFFER}))", re.DOTALL | re.IGNORECASE
)
_TERM = re.compile(r"(?=([\u3400-\u9fff]{2}))|(\d+(?:[.,]\d+)*|[^\W\d_\u3400-\u9fff]{4,})")
_GUESS = re.compile(
    r"[?？]\W*$|\bchecking\W*$|\b(i (think|believe|guess)|maybe|perhaps|probably|let me|"
    r"(i['’]m|i am|still|just) (looking|checking)|looking for|i('|’| wi)ll (check|look|see|open)|"
    r"ich (glaube|denke|schaue|prüfe)|vielleicht|vermutlich|je (crois|pense|vérifie)|peut-être|"
    r"creo que|quizás?)\b|可能|好像|大概是|我记得|让我|我[再去来]?[查看](一下|查|看)",
    re.IGNORECASE,
)
_CORRECTION = re.compile(
    r"^\W*(actually|update|(no|sorry|oops)\W+(wait|no)|wait)[,:!]|\b(i was wrong|correction|"
    r"my mistake|i mis(read|spoke)|(scratch|ignore|disregard) (that|my)|that(['’]s| was| is) "
    r"(wrong|out of date|outdated|the old)|korrektur|mein fehler|geirrt|je me suis trompée?|"
    r"me equivoqué|corrección)\b|更正|(说|记|看|弄|搞)错",
    re.IGNORECASE,
)
_PROMISE = re.compile(
    r"\b(moment|(one|a) (sec|second|minute)|^\W*(\w+\W+)?on it|hold on|hang on|stand by|bear with|"
    r"right away|working on|let me(?! know)|checking|looking(?! forward)|searching|"
    r"i('|’| wi)ll (check|look|see|find|get back))\b|稍等|稍候|等一下|等我|[让讓]我|"
    r"(正在|[马馬]上|[这這]就).{0,2}[查看找搜翻处處]|我.{0,3}[查看找搜][一查看找搜下]|^\W*[👀🤔⏳]",
    re.IGNORECASE,
)
_LONGEST_PROMISE = 100


def only_promises(text: str) -> bool:
    """Whether it says no more than that an answer will follow, as "One moment" does."""
    is_bare = len(text) <= _LONGEST_PROMISE and not re.search(r"\d\d", text)
    return is_bare and bool(_PROMISE.search(text))


def answer_in(messages: Sequence[Message], look_ups: Mapping[int, str]) -> list[str]:
    """`look_ups` are what each returned, by its place among the trace's calls."""
    asked = terms_in(" ".join(each.text for each in messages if each.by == "user"))
    heard = [each for each in _heard(messages, asked) if not each.earlier]
    corrections = [at for at, each in enumerate(heard) if _CORRECTION.search(each.text)]
    last_look_up, answer = max(look_ups, default=-1), []
    for at, message in enumerate(heard):
        if message.by == "hook":
            answer.append(message.text)
        elif at < max(corrections, default=0):
            continue
        elif message.follows(last_look_up):
            answer.append(message.text)
        elif found := [text for place, text in look_ups.items() if message.follows(place)]:
            stated = "".join(
                each for each in _SENTENCE.findall(message.text) if not _GUESS.search(each)
            )
            terms = terms_in(stated) - asked
            is_last = message.by == "send" and message is heard[-1]
            if _comes_from(found, terms) or (is_last and _may_rest_on(found, terms)):
                answer.append(stated.strip())
    return list(filter(None, answer))


def _heard(messages: Sequence[Message], asked: set[str]) -> Iterator[Message]:
    """Of each turn, what it sent to the asker; or else what it said."""
    turns: list[list[Message]] = [[]]
    for message in messages:
        if message.by == "user":
            turns.append([])
        turns[-1].append(message)
    for turn in turns:
        failed = [each for each in turn if each.missed == "failed"]
        must_be_sent = any(
            each.by_channel or (each.by == "send" and each not in failed) for each in turn
        )
        unsent = terms_in(" ".join(each.text for each in failed)) - asked
        for message in turn:
            if message.by == "assistant" and not must_be_sent:
                # It may say that the send failed. To repeat the message does not deliver it.
                kept = (
                    each for each in _SENTENCE.findall(message.text) if not terms_in(each) & unsent
                )
                yield message.model_copy(update={"text": "".join(kept)}) if unsent else message
            elif message.by not in ("user", "assistant") and message.was_seen:
                yield message


def _comes_from(outputs: list[str], terms: set[str]) -> bool:
    """Whether a message repeats what was looked up. With a long figure in it, that decides."""
    return not terms_in(" ".join(outputs)).isdisjoint(figures_among(terms) or terms)


def _may_rest_on(outputs: list[str], terms: set[str]) -> bool:
    """A figure may be worked out from others, but not from none."""
    return not figures_among(terms) or any(
        each[0].isdigit() for each in terms_in(" ".join(outputs))
    )


def figures_among(terms: set[str]) -> set[str]:
    return {each for each in terms if each[0].isdigit() and len(each) > 2}


def terms_in(text: str) -> set[str]:
    """Its figures, its longer words, and each pair of Chinese characters."""
    found = _TERM.findall(text.casefold())
    return {pair or re.sub("[.,]", "", word) for pair, word in found}
