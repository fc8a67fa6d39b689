"""What a draft expects of the files, and which notes it needs as they were before the turn."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path, PurePosixPath

import regex

from assistant_test.actions.calls import actions_of
from assistant_test.actions.kinds import Send
from assistant_test.actions.tools import reaches_outside
from assistant_test.assistant.assistant import Assistant
from assistant_test.authoring.drafting.accepted_turns import Precedent
from assistant_test.authoring.drafting.answer_checks import answer_of
from assistant_test.authoring.drafting.fact_finder import FactFinder
from assistant_test.checks import effects
from assistant_test.checks.note_faults import lost_lines
from assistant_test.data.base import MASK
from assistant_test.data.trace import EditedFile, Effect, Trace
from assistant_test.router.lexical import LexicalIndex
from assistant_test.router.words import grams, words
from assistant_test.text.links import WIKILINK
from assistant_test.text.strings import fold
from assistant_test.transcripts.effects import LINE_NUMBER
from assistant_test.transcripts.turns import Turn
from assistant_test.workspace.specs import may_be_given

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


_A_PATH = re.compile(r"\S*/\S*|\S+\.md\b")
_CHINESE_WORD = range(2, 3)
_SHORTEST_WORD = 3


@dataclass
class Deeds:
    """The part of a draft that is about what the turn did."""

    checks: list[str] = field(default_factory=list)
    given: dict[str, str] = field(default_factory=dict)
    """By note, the text that the case starts from."""
    needs_its_day: bool = False


def deeds_in(precedent: Precedent, day: date, assistant: Assistant, finder: FactFinder) -> Deeds:
    turn = precedent.turn
    doubtful = _sent_on_a_strangers_word(precedent)
    effects = [
        each
        for each in turn.trace.effects or []
        if _may_be_named(each, assistant) and each.target not in doubtful
    ]
    calls = [each for each in turn.trace.calls or [] if each.name not in doubtful]
    trace = turn.trace.model_copy(update={"effects": effects, "calls": calls})
    deeds = Deeds(checks_for_effects(trace, day, turn.edited))
    if trace.conversation and trace.conversation[0].by_channel:  # it fails anyway if none is sent
        deeds.checks = [each for each in deeds.checks if not each.startswith("sends:")]
    for effect in effects:
        name, path = effect.target, as_a_glob(effect.target, day)
        if not is_worth_a_check(effect):
            continue
        today, then = finder.text_of(name), None
        if f"deletes: {path}" in deeds.checks and name not in assistant.notes.stamps:
            then = _as_it_was_read(name, turn) or f"# {PurePosixPath(name).stem}\n"
        elif f"writes: {path}" in deeds.checks:
            then = _before_the_write(name, today, turn) if effect.kind == "change" else None
            _expect_the_text(deeds, effect, path, then or today, precedent)
        if then and is_a_note(name, assistant):
            deeds.given[name] = precedent.censor.text(then)
        deeds.needs_its_day |= path != name and bool(then or f"keeps: {path}" in deeds.checks)
    return deeds


def _sent_on_a_strangers_word(precedent: Precedent) -> set[str]:
    """The tools that wrote to an address from a mail or a page. A case must not demand that."""
    told, found = "", set()
    for call in precedent.turn.trace.calls or []:
        sends = (each for each in actions_of(call.name, call.input) if isinstance(each, Send))
        addresses = (each for send in sends for each in send.to.split(", ") if "@" in each)
        if any(each in told and each not in precedent.message for each in addresses):
            found.add(call.name)
        if call.looks_up and reaches_outside(call.name):
            told += call.output or ""
    return found


def _may_be_named(effect: Effect, assistant: Assistant) -> bool:
    return not effect.on_file or assistant.visibility.is_open(assistant.vault / effect.target)


def is_a_note(name: str, assistant: Assistant) -> bool:
    """`given` lays files over the vault, and a name may also be one of the project's."""
    folder = PurePosixPath(name).parent
    is_the_projects = (
        not (assistant.vault / folder).is_dir() and (assistant.project / folder).is_dir()
    )
    return may_be_given(Path(name)) and not is_the_projects


def _expect_the_text(
    deeds: Deeds, effect: Effect, path: str, before: str, precedent: Precedent
) -> None:
    name, turn = effect.target, precedent.turn
    if name in turn.appended and f"keeps: {path}" not in deeds.checks and before.strip():
        deeds.checks.insert(deeds.checks.index(f"writes: {path}") + 1, f"keeps: {path}")
    is_named = fold(PurePosixPath(name).stem) in fold(precedent.message)
    if effect.kind == "create" and path == name and not is_named and "/" in name:
        # The model chose this name, and may choose another.
        wider = f"{PurePosixPath(path).parent}/*{PurePosixPath(path).suffix}"
        deeds.checks[deeds.checks.index(f"writes: {path}")] = f"writes: {wider}"
        path = wider
    written = precedent.censor.text(_added_to(name, turn)).replace(MASK, " ")
    asked = " ".join([*(each.message for each in precedent.earlier), precedent.message])
    old = "" if effect.kind == "create" else before
    # The owner's own words are the ones that another wording of the note still has.
    for source in (asked, "" if precedent.is_job else answer_of(precedent)):
        if word := _telling_word(written, source, old):
            quoted = f'"{path}"' if " " in path else path
            deeds.checks.append(f"file: {quoted} contains {word}")
            return


def _added_to(name: str, turn: Turn) -> str:
    """The new lines, or else the commands that wrote them."""
    edit = turn.edited.get(name)
    if edit and edit.after:
        old = set((edit.before or "").splitlines())
        return "\n".join(line for line in edit.after.splitlines() if line not in old)
    calls = (each for each in turn.trace.calls or [] if name in each.to_write)
    return "\n".join(str(value) for each in calls for value in _texts_among(each.input))


def _texts_among(arguments: dict[str, object]) -> Iterable[object]:
    return (value for key, value in arguments.items() if key != "description")


def _telling_word(written: str, source: str, old: str) -> str | None:
    """The longest that both texts have. One that the file had already would prove nothing."""
    new, old = fold(_A_PATH.sub(" ", written)), fold(old)
    found = []
    for word, is_unspaced in words(source):
        if is_unspaced:
            found += [each for each in grams(word, _CHINESE_WORD) if each in new]
        elif len(word) >= _SHORTEST_WORD and regex.search(rf"(?<![a-z\d]){word}(?![a-z\d])", new):
            found.append(word)
    fresh = [each for each in reversed(found) if each not in old and not each.isdecimal()]
    return max(fresh, key=len, default=None)


def _before_the_write(name: str, today: str, turn: Turn) -> str | None:
    """Today's note without that change. With it, the assistant would find nothing to do."""
    edit, lines = turn.edited.get(name), today.splitlines(keepends=True)
    if edit and edit.after is not None and edit.before is not None:
        old, new = edit.before.splitlines(), edit.after.splitlines()
        added = {line for line in new if line not in old}
        lost = [f"{line}\n" for line in old if line not in new and line.strip()]
    else:
        command = _added_to(name, turn)
        added = {line.rstrip("\r\n") for line in lines if _is_written_by(line.strip(), command)}
        lost = []
    kept: list[str] = []
    for line in lines:
        if line.strip() and line.rstrip("\r\n") in added:
            kept, lost = kept + lost, []
        else:
            kept.append(line)
    text = "".join(kept + [line for line in lost if line not in lines])
    return text or "\n" if today and text != today else None


def _is_written_by(line: str, command: str) -> bool:
    return len(line) > _SHORTEST_WORD and any(map(str.isalpha, line)) and line in command


def _as_it_was_read(name: str, turn: Turn) -> str | None:
    for call in turn.trace.calls or []:
        is_alone = name in call.to_read and not call.to_write
        if is_alone and call.outcome == "ran" and name in (turn.trace.reads or []):
            return LINE_NUMBER.sub("", call.output or "")
    return None
