"""What differs between the inputs of two runs: what was edited, renamed, moved or lost."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import PurePosixPath

from assistant_test.data.comparison import Cause
from assistant_test.data.input_marks import MOVED, NOT_OFFERED
from assistant_test.data.run import FILE

Inputs = Mapping[str, str]
"""A hash or a value for each `kind:name`."""
TextOf = Callable[[str], str | None]
"""Finds an earlier text by its hash."""
SETTINGS = "persona/tests/settings.md"
ALIKE = 0.5
"""The likeness from which two texts are taken for versions of one."""
_WORD = re.compile(r"[\u3400-\u9fff]|[^\W\u3400-\u9fff]+")


@dataclass(frozen=True)
class InputChange:
    """One thing that a result may depend on, and that is no longer as it was."""

    key: str
    kind: str
    """`description`, `skill`, `instructions`, `note`, `folder`, `settings`, `given` or `date`."""
    name: str

    def __str__(self) -> str:
        if self.kind == "description":
            return f"the description of {self.name}"
        return f"the skill {self.name}" if self.kind == "skill" else self.name


def changed_keys(keys: Iterable[str], before: Inputs, after: Inputs) -> list[str]:
    return sorted(key for key in keys if before.get(key) != after.get(key))


def input_changes(before: Inputs, after: Inputs) -> Iterator[InputChange]:
    """Notes and folders are hashed only once a case has used them, so both runs must have one."""
    keys = changed_keys({*before, *after}, before, after)
    for key in keys:
        kind, _, name = key.partition(":")
        is_in_both = key in before and key in after
        if kind in ("description", "skill", "instructions", "given") or (
            kind in ("note", "folder") and is_in_both
        ):
            yield InputChange(key, kind, name)
        elif kind == "date" and key in after:
            yield InputChange(key, kind, after[key])
        elif kind in ("settings", "config"):
            yield InputChange(key, "settings", name if kind == "config" else SETTINGS)
        elif key.startswith(FILE) and is_in_both:
            # If neither its body nor its description has changed, another property has.
            skill = _skill_of(name, after)
            if skill and f"skill:{skill}" not in keys and f"description:{skill}" not in keys:
                yield InputChange(key, "skill", skill)


def _skill_of(file: str, inputs: Inputs) -> str | None:
    """The skill, command or subagent that this file defines."""
    path = PurePosixPath(file)
    name = path.parent.name if path.name.lower() == "skill.md" else path.stem
    if path.suffix != ".md" or {"skills", "commands", "agents"}.isdisjoint(path.parts):
        return None
    for key in inputs:
        if key.startswith("skill:") and key.endswith(f":{name}"):
            return key.removeprefix("skill:")
    return None


def _source_of(skill: str, inputs: Inputs) -> str | None:
    """The file that defines a skill."""
    for key in inputs:
        kind, _, file = key.partition(":")
        if kind == "body" and _skill_of(file, inputs) == skill:
            return file
    return None


def words_in(text: str) -> list[str]:
    """A Chinese character counts as a word."""
    return _WORD.findall(text.casefold())


def likeness(one: str, other: str) -> float:
    """From 0 to 1: the share of their pairs of neighbouring words that two texts have in common."""
    first, second = (Counter(pairwise(words_in(text))) for text in (one, other))
    return 2 * (first & second).total() / max(first.total() + second.total(), 1)


def moves_between(before: Inputs, after: Inputs, text_of: TextOf) -> list[Cause]:
    """The skills that were renamed, and the notes that were moved."""
    moves = []
    come = _routes_only_in(after, before)
    for old in _routes_only_in(before, after):
        scores = {new: _likeness_of_skills(old, new, before, after, text_of) for new in come}
        best = [new for new in come if scores[new] == max(scores.values()) >= ALIKE]
        if len(best) == 1:
            moves.append(Cause(kind="skill", name=old, change="moved", to=best[0]))
    for key, path in after.items():
        if key.startswith(MOVED) and key not in before:
            moves.append(Cause(kind="note", name=key.removeprefix(MOVED), change="moved", to=path))
    return moves


def skills_lost(before: Inputs, after: Inputs, text_of: TextOf) -> Iterator[Cause]:
    """Those that the model can no longer take as they were."""
    gone = _routes_only_in(before, after)
    for name in gone:
        yield Cause(kind="skill", name=name, change="removed")
    for key in before:
        kind, _, name = key.partition(":")
        is_kept = kind == "description" and name not in gone
        if not (is_kept and changed_keys([key, f"skill:{name}"], before, after)):
            continue
        was, now = (text_of(inputs[key]) or "" for inputs in (before, after))
        old_file, new_file = (_source_of(name, inputs) for inputs in (before, after))
        if old_file and new_file and old_file != new_file:
            yield Cause(kind="skill", name=name, change="shadowed", to=new_file)
        elif was and now.endswith(NOT_OFFERED) and not was.endswith(NOT_OFFERED):
            yield Cause(kind="skill", name=name, change="hidden")


def _routes_only_in(inputs: Inputs, other: Inputs) -> list[str]:
    """A skill whose file is gone counts, even if CLAUDE.md still lists its name."""
    names = set()
    for key in inputs.keys() - other.keys():
        kind, _, name = key.partition(":")
        if kind == "description" or (kind == "skill" and _source_of(name, inputs)):
            names.add(name)
    return sorted(names)


def _likeness_of_skills(
    old: str, new: str, before: Inputs, after: Inputs, text_of: TextOf
) -> float:
    for kind in ("skill", "description"):
        hashed = before.get(f"{kind}:{old}")
        # A text that two skills had, such as an empty one, identifies neither.
        owners = [key for key in before if key.startswith(kind) and before[key] == hashed]
        if len(owners) == 1 and hashed == after.get(f"{kind}:{new}"):
            return 1.0
    return likeness(_whole_text(old, before, text_of), _whole_text(new, after, text_of))


def _whole_text(name: str, inputs: Inputs, text_of: TextOf) -> str:
    hashes = (inputs.get(f"{kind}:{name}", "") for kind in ("description", "skill"))
    return "\n".join(text_of(each) or "" for each in hashes)
