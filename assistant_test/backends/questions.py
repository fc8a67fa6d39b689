"""Whether a reply asks something, and whether it does so instead of answering.

This only ever decides between `fail` and `unverified`, and when a case's `answer:` is given.
"""

import re
from collections.abc import Iterator

from assistant_test.data.aspect import AFTER_ROUTING, Aspect

_CODE_BLOCK = re.compile(r"^ *```.*?^ *```", re.DOTALL | re.MULTILINE)
_LINK_OR_CODE = re.compile(r"https?://\S*[\w/]|`[^`\n]*`|\[\[[^\]\n]*\]\]")
_SENTENCE = re.compile(r"(?:[^.!?。！？\n]|[.!](?=\w))+(?:[?？]|[.!。！]*)")
_LIST_ITEM = re.compile(r"^\s*(?:[-*+•]|\w{1,2}[.)、])\s")
_QUOTED = re.compile(r'"[^"\n]{12,}"|“[^”\n]{6,}”|「[^」\n]{6,}」')
_FIGURE = re.compile(r"(?<!\d)(?!(?:19|20)\d\d(?!\d))\d[\d,]{2}")
# Grammar alone tells "which one?", which the answer hangs on, from an offer that takes yes or no.
_OPEN = re.compile(
    r"\b(which|who|whom|whose|where|when|what|how)\b|哪|谁|什么|几|多少|还是", re.IGNORECASE
)
_FOR_MORE = re.compile(r"\b(else|other|more|help)\b|还有|别的|其他|帮", re.IGNORECASE)
_ACTIONS = (Aspect.CALLS, Aspect.EFFECTS)


def question_in(text: str) -> str | None:
    """The last question, wherever it stands."""
    asked = [each for each in _sentences(_prose(text)) if _is_question(each)]
    return asked[-1] if asked else None


def held_up_by_asking(text: str) -> tuple[Aspect, ...]:
    """What may be missing only because the assistant is waiting for the user."""
    lines = _prose(text).splitlines()
    own = _QUOTED.sub("", "\n".join(line for line in lines if not line.lstrip().startswith(">")))
    questions: list[str] = []
    statements: list[str] = []
    for line in own.splitlines():
        is_choice = bool(questions) and _LIST_ITEM.match(line)
        for sentence in _sentences(_LIST_ITEM.sub("", line)):
            if _is_question(sentence):
                questions.append(sentence)
                # As in "It is 9999, shall I save that?"
                statements += filter(_FIGURE.search, re.split(r", |[，；;—]", sentence)[:-1][:1])
            elif not is_choice and not sentence.endswith((":", "：")):
                statements.append(sentence)
    if not questions:
        return ()
    shows_draft = own != "\n".join(lines) or bool(_CODE_BLOCK.search(text))
    is_open = any(_OPEN.search(each) and not _FOR_MORE.search(each) for each in questions)
    if not (statements or shows_draft) or (is_open and not any(map(_FIGURE.search, statements))):
        return AFTER_ROUTING
    return _ACTIONS if shows_draft or is_open else ()


def _prose(text: str) -> str:
    text = _CODE_BLOCK.sub("", text)
    return _LINK_OR_CODE.sub(lambda found: re.sub(r"[?？.]", " ", found[0]), text)


def _sentences(text: str) -> Iterator[str]:
    found = (each.strip(" *_") for each in _SENTENCE.findall(text))
    return (each for each in found if any(map(str.isalnum, each)))


def _is_question(sentence: str) -> bool:
    return sentence.endswith(("?", "？"))
