"""Suggests checks from what an attempt or a real conversation said and did."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import date

import regex

from assistant_test.assistant.assistant import Assistant
from assistant_test.checks import effects
from assistant_test.checks.facts import gives
from assistant_test.checks.note_facts import Stated, stated_in
from assistant_test.checks.note_faults import lost_lines
from assistant_test.data.trace import EditedFile, Effect, Trace
from assistant_test.disk.notes import Notes
from assistant_test.dryrun.tools.quoted_notes import text_of
from assistant_test.router.lexical import LexicalIndex
from assistant_test.text.links import WIKILINK
from assistant_test.text.strings import fold
from assistant_test.workspace.stated_facts import fact_in

_MOST_FILES = 4


def checks_for_effects(
    trace: Trace, today: date, edited: Mapping[str, EditedFile] | None = None
) -> list[str]:
    """Each would have passed. A transcript has the `edited` texts, and no diffs."""
    own = [
        each for each in trace.effects or [] if not (each.earlier or each.by_hook or each.is_log)
    ]
    checks = []
    for effect in list(filter(_is_worth_a_check, own))[:_MOST_FILES]:
        path = _as_a_glob(effect.target, today)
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


def _is_worth_a_check(effect: Effect) -> bool:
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


def _as_a_glob(path: str, today: date) -> str:
    """One that still matches tomorrow, and holds no mark that would end the entry."""
    path = re.sub(r"[;；,，\"`\n{}\[\]]", "?", path)
    spelt = {f"{today}": "{today}", f"{today:%Y%m%d}": "{today:%Y%m%d}"}
    spelt |= {f"{today:%Y/%m}": "{today:%Y/%m}", f"{today:%Y-%m}": "{today:%Y-%m}"}
    path = re.sub("|".join(spelt), lambda found: spelt[found[0]], path)
    return re.sub(r"(?<=})([-_ T])\d\d[-_.:]?\d\d(?:[-_.:]?\d\d)?", r"\1*", path)


_SUGGESTED = 3
_LONGEST_VALUE = 60
"""More is prose, which no reply repeats word for word."""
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


def suggest_checks(message: str, reply: str, read: Iterable[str], notes: Notes) -> list[str]:
    """Of the facts that the reply gives, the one that the message is most likely about."""

    def is_news(value: str) -> bool:
        return bool(gives(value, reply, date.today()) and not gives(value, message, date.today()))

    given = []
    for check, stated in _keyed_facts(read, notes):
        if all(is_news(value) for value in stated.values):
            given.append((check, stated))
    scores = LexicalIndex([stated.key.replace("-", " ") for _, stated in given]).scores(message)
    key_facts = suggest_facts(message, reply)[:1]
    ranked = [
        (score, any(fact in " ".join(stated.values) for fact in key_facts), check)
        for score, (check, stated) in zip(scores, given, strict=True)
    ]
    best = max(ranked, key=lambda each: each[:2], default=None)
    if best and (best[:2] > (0, False) or len(given) == 1):
        return [best[2]]
    return []


def checks_instead_of(texts: Iterable[str], assistant: Assistant) -> Iterator[tuple[str, str]]:
    """For each expected text that is the value of one key in the vault, the check to follow it."""
    if not (texts := list(texts)):
        return
    notes = assistant.notes
    keyed = list(_keyed_facts(assistant.open_notes(notes.names), notes, holding=texts))
    for text in texts:
        alike = {check for check, stated in keyed if list(map(fold, stated.values)) == [fold(text)]}
        if len(alike) == 1:
            yield text, alike.pop()


def _keyed_facts(
    names: Iterable[str], notes: Notes, holding: Collection[str] = ("",)
) -> Iterator[tuple[str, Stated]]:
    for name in names:
        if not (name.endswith(".md") and name in notes.stamps):
            continue
        text = text_of(notes.path(name))
        stem = name.rpartition("/")[2].removesuffix(".md")
        if any(each in text for each in holding):
            for stated in stated_in(text):
                link = stem if notes.linked(stem) == [name] else name.removesuffix(".md")
                argument = f"[[{link}]] {stated.key}"
                with suppress(ValueError):
                    is_short = all(len(value) <= _LONGEST_VALUE for value in stated.values)
                    is_its = is_short and tuple(fact_in(notes, argument).values) == stated.values
                    if is_its and not regex.search(r"[;；,，]", argument):
                        yield f"fact: {argument}", stated
