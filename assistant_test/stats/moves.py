"""Skills and notes that are no longer where they were: renamed, moved, lost or shadowed."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from assistant_test.data.comparison import Cause
from assistant_test.data.inputs import MOVED, NOT_OFFERED
from assistant_test.stats.input_changes import Inputs, TextOf, source_of

ALIKE = 0.5
"""The likeness from which two texts are taken for versions of one."""
_WORD = re.compile(r"[\u3400-\u9fff]|[^\W\u3400-\u9fff]+")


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
        keys = (key, f"skill:{name}")
        if kind != "description" or name in gone:
            continue
        if all(before.get(each) == after.get(each) for each in keys):
            continue
        was, now = (text_of(inputs[key]) or "" for inputs in (before, after))
        old_file, new_file = (source_of(name, inputs) for inputs in (before, after))
        if old_file and new_file and old_file != new_file:
            yield Cause(kind="skill", name=name, change="shadowed", to=new_file)
        elif was and now.endswith(NOT_OFFERED) and not was.endswith(NOT_OFFERED):
            yield Cause(kind="skill", name=name, change="hidden")


def _routes_only_in(inputs: Inputs, other: Inputs) -> list[str]:
    """A skill whose file is gone counts, even if CLAUDE.md still lists its name."""
    names = []
    for key in inputs:
        kind, _, name = key.partition(":")
        if key in other:
            continue
        if kind == "description" or (kind == "skill" and source_of(name, inputs)):
            names.append(name)
    return sorted(set(names))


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
