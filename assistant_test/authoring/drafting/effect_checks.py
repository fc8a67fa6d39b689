"""The checks on what an attempt or a real turn did, and the notes as they were before it."""

import re
from collections import Counter
from collections.abc import Iterable
from datetime import date
from pathlib import PurePosixPath

import regex

from assistant_test.actions.calls import actions_of
from assistant_test.actions.kinds import Send
from assistant_test.actions.tools import reaches_outside
from assistant_test.authoring.drafting.accepted_turns import AcceptedTurn
from assistant_test.authoring.drafting.answer_checks import Expected
from assistant_test.authoring.drafting.fact_finder import FactFinder
from assistant_test.checks import effects
from assistant_test.checks.note_faults import lost_lines
from assistant_test.data.base import MASK
from assistant_test.data.trace import Effect, Trace
from assistant_test.router.words import grams, words
from assistant_test.text.strings import fold
from assistant_test.transcripts.effects import LINE_NUMBER
from assistant_test.transcripts.turns import Turn

_MOST_FILES = 4
_A_PATH = re.compile(r"\S*/\S*|\S+\.md\b")
_CHINESE_WORD = range(2, 3)
_SHORTEST_WORD = 3


def checks_for_effects(trace: Trace, today: date) -> list[str]:
    """For an attempt in the dry run. Each would have passed."""
    checks = []
    for effect in _changed_files(trace.effects or []):
        path = _as_a_glob(effect.target, today)
        checks.append(f"{'deletes' if effect.kind == 'delete' else 'writes'}: {path}")
        marks = {line[:1] for line in effect.detail.splitlines()}
        is_whole = not effect.detail.endswith("…")  # a diff that was cut short may hide a loss
        if effect.kind == "change" and is_whole and "+" in marks and "-" not in marks:
            checks.append(f"keeps: {path}")
    return checks + _checks_beyond_files(trace)


def _is_own(effect: Effect) -> bool:
    return not (effect.earlier or effect.by_hook or effect.is_log)


def _changed_files(found: Iterable[Effect]) -> list[Effect]:
    """Those that are worth a check."""
    changed = []
    for each in filter(_is_own, found):
        is_the_owners = not each.target.startswith(("/", ".git/"))
        if each.on_file and is_the_owners and not (each.is_folder or each.moved_to):
            changed.append(each)
    return changed[:_MOST_FILES]


def _checks_beyond_files(trace: Trace) -> list[str]:
    checks, look_ups = [], {each.name for each in trace.calls or [] if each.looks_up}
    called = Counter(e.target for e in trace.effects or [] if e.kind == "call" and _is_own(e))
    for tool, times in called.items():
        if tool not in look_ups:
            checks.append(f"{'once' if times == 1 else 'calls'}: {tool}")
    found = {
        "sends": effects.messages_sent(trace),
        "commits": effects.commits_made(trace),
        "pushes": effects.pushes_made(trace),
    }
    return checks + [f"{name}: {len(each)}" for name, each in found.items() if each]


def _as_a_glob(path: str, today: date) -> str:
    """One that still matches tomorrow, and holds no mark that would end the entry."""
    path = re.sub(r"[;；,，\"`\n{}\[\]]", "?", path)
    spelt = {f"{today}": "{today}", f"{today:%Y%m%d}": "{today:%Y%m%d}"}
    spelt |= {f"{today:%Y/%m}": "{today:%Y/%m}", f"{today:%Y-%m}": "{today:%Y-%m}"}
    path = re.sub("|".join(spelt), lambda found: spelt[found[0]], path)
    return re.sub(r"(?<=})([-_ T])\d\d[-_.:]?\d\d(?:[-_.:]?\d\d)?", r"\1*", path)


def expected_effects(real: AcceptedTurn, finder: FactFinder) -> Expected:
    """For a real turn. Its transcript has no diffs, but the texts that were edited."""
    turn, assistant, doubtful = real.turn, finder.assistant, _sent_on_a_strangers_word(real)
    named = []
    for each in turn.trace.effects or []:
        is_open = not each.on_file or assistant.visibility.is_open(assistant.vault / each.target)
        if is_open and each.target not in doubtful:
            named.append(each)
    expected = Expected()
    for effect in _changed_files(named):
        name, path = effect.target, _as_a_glob(effect.target, real.day)
        today, then = finder.text_of(name), None
        if effect.kind == "delete":
            expected.checks.append(f"deletes: {path}")
            if name not in assistant.notes.stamps:
                then = _as_it_was_read(name, turn) or f"# {PurePosixPath(name).stem}\n"
        else:
            then = _before_the_write(name, today, turn) if effect.kind == "change" else None
            expected.checks += _checks_for_a_write(effect, path, then or today, real)
        if then:
            expected.given[name] = then
        expected.needs_its_day |= path != name and bool(then or f"keeps: {path}" in expected.checks)
    calls = [each for each in turn.trace.calls or [] if each.name not in doubtful]
    trace = turn.trace.model_copy(update={"effects": named, "calls": calls})
    must_send = trace.conversation and trace.conversation[0].by_channel
    for check in _checks_beyond_files(trace):
        if not (must_send and check.startswith("sends:")):  # it fails anyway if none is sent
            expected.checks.append(check)
    return expected


def _sent_on_a_strangers_word(real: AcceptedTurn) -> set[str]:
    """The tools that wrote to an address from a mail or a page. A case must not demand that."""
    told, typed, found = "", " ".join(real.messages).lower(), set()
    for call in (each for turn in (*real.earlier, real.turn) for each in turn.trace.calls or []):
        sends = (each for each in actions_of(call.name, call.input) if isinstance(each, Send))
        addresses = (each for send in sends for each in send.to.lower().split(", ") if "@" in each)
        if any(each in told and each not in typed for each in addresses):
            found.add(call.name)
        if call.looks_up and reaches_outside(call.name):
            told += (call.output or "").lower()
    return found


def _checks_for_a_write(effect: Effect, path: str, before: str, real: AcceptedTurn) -> list[str]:
    name, edit = effect.target, real.turn.edited.get(effect.target)
    only_adds = edit and edit.before and edit.after and not any(lost_lines({name: edit}))
    is_kept = only_adds or (name in real.turn.appended and before.strip())
    checks = [f"keeps: {path}"] if is_kept else []
    is_named = fold(PurePosixPath(name).stem) in fold(real.message)
    if effect.kind == "create" and path == name and not is_named and "/" in name:
        # The model chose this name, and may choose another.
        path = f"{PurePosixPath(path).parent}/*{PurePosixPath(path).suffix}"
    written = real.censor.text(_added_to(name, real.turn)).replace(MASK, " ")
    old = "" if effect.kind == "create" else before
    # The owner's own words are the ones that another wording of the note still has.
    word = _telling_word(written, " ".join(real.messages), old)
    if not (word or real.is_job):
        word = _telling_word(written, real.answer, old)
    if word:
        quoted = f'"{path}"' if " " in path else path
        checks.append(f"file: {quoted} contains {word}")
    return [f"writes: {path}", *checks]


def _added_to(name: str, turn: Turn) -> str:
    """The new lines, or else the commands that wrote them."""
    edit = turn.edited.get(name)
    if edit and edit.after:
        old = set((edit.before or "").splitlines())
        return "\n".join(line for line in edit.after.splitlines() if line not in old)
    given = (each.input for each in turn.trace.calls or [] if name in each.to_write)
    return "\n".join(str(each[key]) for each in given for key in each if key != "description")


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
