"""Suggests checks from what an attempt or a real conversation said and did."""

import re
from collections import Counter
from collections.abc import Mapping
from datetime import date

import regex

from assistant_test.checks import effects
from assistant_test.checks.note_faults import lost_lines
from assistant_test.data.trace import EditedFile, Effect, Trace
from assistant_test.router.lexical import LexicalIndex
from assistant_test.text.links import WIKILINK
from assistant_test.text.strings import fold

_MOST_FILES = 4


def checks_for_effects(
    trace: Trace, today: date, edited: Mapping[str, EditedFile] | None = None
) -> list[str]:
    """Each would have passed. A transcript has the `edited` texts, and no diffs."""
    own = [
        each for each in trace.effects or [] if not (each.earlier or each.by_hook or each.is_log)
    ]
    checks = []
    for effect in list(filter(is_worth_a_check, own))[:_MOST_FILES]:
        path = as_a_glob(effect.target, today)
        checks.append(f"{'deletes' if effect.kind == 'delete' else 'writes'}: {path}")
        if _only_adds(effect, (edited or {}).get(effect.target)):
            checks.append(f"keeps: {path}")
    for tool, times in Counter(each.target for each in own if each.kind == "call").items():
        if not _is_a_look_up(tool, trace):
            checks.append(f"{'once' if times == 1 else 'calls'}: {tool}")
    found = {
        "sends": effects.messages_sent(trace),
        "commits": effects.commits_made(trace),
        "pushes": effects.pushes_made(trace),
    }
    return checks + [f"{name}: {len(each)}" for name, each in found.items() if each]


def is_worth_a_check(effect: Effect) -> bool:
    is_the_owners = not effect.target.startswith(("/", ".git/"))
    return effect.on_file and is_the_owners and not (effect.is_folder or effect.moved_to)


def _is_a_look_up(tool: str, trace: Trace) -> bool:
    return any(call.name == tool and call.looks_up for call in trace.calls or [])


def _only_adds(effect: Effect, texts: EditedFile | None) -> bool:
    """A diff that was cut short may hide a loss."""
    if texts:
        return bool(texts.before and texts.after) and not any(lost_lines({effect.target: texts}))
    marks = {line[:1] for line in effect.detail.splitlines()}
    is_whole = not effect.detail.endswith("…")
    return effect.kind == "change" and is_whole and "+" in marks and "-" not in marks


def as_a_glob(path: str, today: date) -> str:
    """One that still matches tomorrow, and holds no mark that would end the entry."""
    path = re.sub(r"[;；,，\"`\n{}\[\]]", "?", path)
    spelt = {f"{today}": "{today}", f"{today:%Y%m%d}": "{today:%Y%m%d}"}
    spelt |= {f"{today:%Y/%m}": "{today:%Y/%m}", f"{today:%Y-%m}": "{today:%Y-%m}"}
    path = re.sub("|".join(spelt), lambda found: spelt[found[0]], path)
    return re.sub(r"(?<=})([-_ T])\d\d[-_.:]?\d\d(?:[-_.:]?\d\d)?", r"\1*", path)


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
