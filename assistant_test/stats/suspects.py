"""Weighs the changes that could have broken a case, so that the likeliest is told first.

Much changes every day and harms nothing: the memory grows, and Claude Code updates itself. So a
change is weighed by what ties it to this failure. Only `explain --prove` can be sure.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from pathlib import PurePosixPath

from assistant_test.data.answer import terms_in
from assistant_test.data.catalog import is_memory
from assistant_test.data.comparison import Cause
from assistant_test.data.result import CONTAINS, ROUTING, CaseResult
from assistant_test.data.status import Status
from assistant_test.stats.case_history import Past
from assistant_test.stats.input_changes import TextOf, words_in
from assistant_test.text.strings import fold

# Among equals, what is particular to the case comes before what every case is shown.
_ORDER = ("note", "skill", "model", "settings", "instructions", "agent", "description")
_IF_REROUTED = ("description", "model", "instructions", "agent", "settings", "skill", "note")


class Weight(IntEnum):
    """How strongly a change is tied to a failure, the strongest first."""

    OUT_OF_REACH = 0
    """A skill, note or server that the case needs is not where it was."""
    TIED = 1
    """The edit touched the expected value, wrote the wrong answer, or broke a script."""
    FAILING = 2
    POSSIBLE = 3
    ONLY_ADDS = 4
    UNLIKELY = 5
    DATE = 6


def names_the_note(result: CaseResult, path: str) -> bool:
    """Whether a check that does not pass, or could not start, names the note by path or link."""
    labels = [each.check for each in result.missed] if result.attempts else result.checks_text
    note = PurePosixPath(path.casefold())
    spellings = (str(note.with_suffix("")), f"[[{note.stem}")
    return any(each in label.casefold() for label in labels for each in spellings)


@dataclass(frozen=True)
class Evidence:
    """What a passing and a failing result say about the changes between them."""

    before: Past
    after: Past
    keys: Collection[str]
    """The inputs that the earlier result depended on."""
    text_of: TextOf

    def ranked(self, suspects: Mapping[Cause, str | None]) -> list[Cause]:
        """`suspects` have the key of their input, if they have one."""
        taken = self.after[1].actual_skill
        order = _ORDER if self.before[1].actual_skill == taken else _IF_REROUTED
        failing = [PurePosixPath(each.name).name for each in suspects if each.kind == "program"]
        if any(each.kind == "hook" for each in suspects):  # which one failed is not recorded
            configs = (PurePosixPath(each.name) for each in suspects if each.kind == "settings")
            failing += [path.name for path in configs if path.suffix != ".md"]
        weights = {cause: self._weight(cause, key, failing) for cause, key in suspects.items()}

        def place(cause: Cause) -> tuple[int, int, bool]:
            among_equals = order.index(cause.kind) if cause.kind in order else 0
            return weights[cause], among_equals, cause.name != taken

        found = []
        for cause in sorted(suspects, key=place):
            weight = weights[cause]
            marks = {"is_tied": weight < Weight.POSSIBLE, "is_unlikely": weight >= Weight.UNLIKELY}
            if weight is Weight.TIED and (key := suspects[cause]):
                marks["has_new_value"] = self._has_new_value(key)
            found.append(cause.model_copy(update=marks))
        return found

    def _weight(self, cause: Cause, key: str | None, failing: list[str]) -> Weight:
        is_gone = cause.change in ("moved", "removed", "shadowed", "hidden")
        if cause.kind == "server" or (is_gone and cause.kind == "skill"):
            return Weight.OUT_OF_REACH
        is_lacking = is_gone or not self.after[1].attempts  # as when a note has lost its `fact`
        if is_lacking and cause.kind == "note" and names_the_note(self.after[1], cause.name):
            return Weight.OUT_OF_REACH
        if cause.kind == "date":
            return Weight.DATE
        if key is None:
            return Weight.FAILING if cause.change == "failing" else Weight.POSSIBLE
        was, now = (self._text(past, key) for past in (self.before, self.after))
        if PurePosixPath(cause.script or cause.name).name in failing:
            return Weight.TIED
        if was is not None and self._is_tied(was, "" if is_gone else now):
            return Weight.TIED
        is_a_note = cause.kind in ("note", "instructions") or cause.name.endswith(".md")
        if is_a_note and is_memory(cause.name):
            return Weight.UNLIKELY
        if cause.kind == "note" and self._notes_are_cleared:
            return Weight.UNLIKELY
        # A word more in a description or a skill is an edit of the very thing that is tested.
        if was is not None and now is not None and cause.kind not in ("description", "skill"):
            has_lost_words = Counter(words_in(was)) - Counter(words_in(now))
            return Weight.POSSIBLE if has_lost_words else Weight.ONLY_ADDS
        return Weight.POSSIBLE

    def _text(self, past: Past, key: str) -> str | None:
        inputs = past[0].inputs
        return self.text_of(inputs[key]) if key in inputs else ""

    def _is_tied(self, was: str, now: str | None) -> bool:
        if now is None:
            return False
        if any((value in fold(was)) != (value in fold(now)) for value in self._wanted):
            return True
        from_the_edit = self._new_in_the_answer & (terms_in(now) - terms_in(was))
        return 3 * len(from_the_edit) > len(self._new_in_the_answer)

    def _has_new_value(self, key: str) -> bool:
        """Whether only values are missed, and the answer says what the edit put in their place."""
        result = self.after[1]
        if not (result.trace and all(each.check.startswith(CONTAINS) for each in result.missed)):
            return False
        was, now = (self._text(past, key) or "" for past in (self.before, self.after))
        is_replaced = any(value in fold(was) and value not in fold(now) for value in self._wanted)
        written = terms_in(now) - terms_in(was)
        return is_replaced and not written.isdisjoint(terms_in(result.trace.answer_text))

    @cached_property
    def _wanted(self) -> list[str]:
        """The values that the answer should have had, and lacks."""
        result, values = self.after[1], []
        facts = result.trace.findings.facts if result.trace else {}
        for check in result.checks:
            argument = check.check.partition(": ")[2]
            if check.status is Status.FAIL and check.check.startswith(CONTAINS):
                values.append(argument)
            elif check.status is Status.FAIL and argument in facts:
                values += facts[argument].values
        return list(map(fold, values))

    @cached_property
    def _new_in_the_answer(self) -> set[str]:
        old, new = self.before[1], self.after[1]
        known = f"{new.input} {old.response_snippet or ''}"
        return terms_in(new.response_snippet or "") - terms_in(known)

    @cached_property
    def _notes_are_cleared(self) -> bool:
        """Only the route is wrong, or what the case reads still has the values that it wants."""
        if [each.check for each in self.after[1].missed] == [ROUTING]:
            return True
        if not self._wanted:
            return False
        sources = (key for key in self.keys if key.startswith(("note:", "instructions:")))
        stated = fold(" ".join(self._text(self.after, key) or "" for key in sources))
        return all(value in stated for value in self._wanted)
