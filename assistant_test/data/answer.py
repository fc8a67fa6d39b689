"""Which of the assistant's words are its answer: what reached the asker, after the last look-up."""

import re
from collections.abc import Iterator, Mapping, Sequence

from assistant_test.data.conversation import Message

_SENTENCE = re.compile(r".+?(?:[.!?…]+(?:\s+|$)|[。！？\n]+|$)", re.DOTALL)
_TERM = re.compile(r"(?=([\u3400-\u9fff]{2}))|(\d+(?:[.,]\d+)*|[^\W\d_\u3400-\u9fff]{4,})")
_GUESS = re.compile(
    r"[?？]\W*$|\b(i think|i believe|i guess|maybe|perhaps|probably|let me|checking|looking|"
    r"i('|’| wi)ll (check|look|see|open)|ich (glaube|denke|schaue|prüfe)|vielleicht|vermutlich|"
    r"je (crois|pense|vérifie)|peut-être|creo que|quizás?)\b|可能|好像|大概|我记得|让我|我查|我看",
    re.IGNORECASE,
)
_CORRECTION = re.compile(
    r"^\W*(actually|update|(no|sorry|oops)\W+(wait|no)|wait)\b|\b(i was wrong|correction|"
    r"my mistake|i mis(read|spoke)|(scratch|ignore|disregard) (that|my)|that(['’]s| was| is) "
    r"(wrong|out of date|outdated|the old)|korrektur|mein fehler|geirrt|je me suis trompée?|"
    r"me equivoqué|corrección)\b|更正|(说|记|看|弄|搞)错",
    re.IGNORECASE,
)


def answer_in(messages: Sequence[Message], look_ups: Mapping[int, str]) -> list[str]:
    """`look_ups` are what each returned, by its place among the trace's calls."""
    asked = _terms(" ".join(each.text for each in messages if each.by == "user"))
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
            stated = "".join(each for each in _sentences(message.text) if not _GUESS.search(each))
            is_the_last_word = message.by == "send" and message is heard[-1]
            if is_the_last_word or _comes_from(found, _terms(stated) - asked):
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
        unsent = _terms(" ".join(each.text for each in failed)) - asked
        for message in turn:
            if message.by == "assistant" and not must_be_sent:
                # It may say that the send failed. To repeat the message does not deliver it.
                kept = (each for each in _sentences(message.text) if not _terms(each) & unsent)
                yield message.model_copy(update={"text": "".join(kept)}) if unsent else message
            elif message.by not in ("user", "assistant") and message.was_seen:
                yield message


def _comes_from(outputs: list[str], terms: set[str]) -> bool:
    """Whether a message repeats what was looked up. With a long figure in it, that decides."""
    figures = {each for each in terms if each[0].isdigit() and len(each) > 2}
    return not _terms(" ".join(outputs)).isdisjoint(figures or terms)


def _sentences(text: str) -> list[str]:
    return _SENTENCE.findall(text)


def _terms(text: str) -> set[str]:
    """Its figures, its longer words, and each pair of Chinese characters."""
    found = _TERM.findall(text.casefold())
    return {pair or re.sub("[.,]", "", word) for pair, word in found}
