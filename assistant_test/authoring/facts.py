"""Suggests the key facts of a reply, for `Expect Contains`."""

import regex

from assistant_test.router.lexical import LexicalIndex
from assistant_test.text import WIKILINK, fold

_SUGGESTED = 3
_FACT = regex.compile(
    r"\*\*([^*\n]{2,40}[^*:\n])\*\*"  # bold, unless it is a label
    r"|([$€£¥]?[A-Za-z-]*\d(?:[A-Za-z\d]|[.,:/-](?=[A-Za-z\d]))*)"  # numbers, dates and codes
    r"|(?<=[\p{Ll},:] )(\p{Lu}\p{Ll}+(?: \p{Lu}\p{Ll}+)*)"  # names inside a sentence
)


def suggest_facts(message: str, reply: str) -> list[str]:
    """Figures and names that the message does not hold, from the lines most like it."""
    lines = WIKILINK.sub("", reply).splitlines()
    scores = LexicalIndex(lines).scores(message)
    ranked = sorted(zip(scores, lines, strict=True), key=lambda pair: -pair[0])
    facts = ("".join(groups) for _, line in ranked for groups in _FACT.findall(line))
    new = (fact for fact in facts if len(fact) > 1 and fold(fact) not in fold(message))
    return list(dict.fromkeys(new))[:_SUGGESTED]
