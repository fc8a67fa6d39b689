"""What differs between the inputs of two runs, by the names that the owner knows."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from assistant_test.data.run import FILE

Inputs = Mapping[str, str]
"""A hash or a value for each `kind:name`."""
TextOf = Callable[[str], str | None]
"""Finds an earlier text by its hash."""
SETTINGS = "persona/tests/settings.md"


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
    keys = (key for key in inputs if key.startswith("skill:") and key.endswith(f":{name}"))
    for key in keys:
        return key.removeprefix("skill:")
    return None


def source_of(skill: str, inputs: Inputs) -> str | None:
    """The file that defines a skill."""
    for key in inputs:
        kind, _, file = key.partition(":")
        if kind == "body" and _skill_of(file, inputs) == skill:
            return file
    return None
