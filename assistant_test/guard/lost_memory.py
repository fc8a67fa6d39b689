"""A memory file that a sync or a script has emptied. No transcript shows that."""

import re
from collections.abc import Iterator

from assistant_test.assistant.assistant import Assistant
from assistant_test.data.catalog import is_memory
from assistant_test.disk import files
from assistant_test.report.wording import defused
from assistant_test.results.guard_state import GuardState, OpenProblem

_FEWEST_LINES = 3
_NEAR_THE_TOP = re.compile(r"(?:[\w -]+/){0,2}\w+\.md")


def memory_files(assistant: Assistant) -> Iterator[str]:
    """Not the files of a memory folder, which come and go."""
    near = sorted(filter(_NEAR_THE_TOP.fullmatch, assistant.notes.stamps))
    yield from assistant.open_notes(each for each in near if is_memory(each.rpartition("/")[2]))
    yield from (each.name for each in files.entries(assistant.project) if each.name == "MEMORY.md")


def emptied_since_last_night(assistant: Assistant, state: GuardState) -> Iterator[OpenProblem]:
    """Updates `state`. One that was only condensed or moved is none."""
    before, state.memory_lines = state.memory_lines, {}
    for name in memory_files(assistant):
        folder = assistant.vault if name in assistant.notes.stamps else assistant.project
        if (text := files.text_or_none(folder / name)) is None:  # so it is not known to be lost
            state.memory_lines[name] = before.get(name, 0)
        else:
            written = map(str.strip, text.splitlines())
            state.memory_lines[name] = sum(bool(each) and each[0] != "#" for each in written)
    has_moved = any(lines and name not in before for name, lines in state.memory_lines.items())
    for name, lines in before.items():
        if lines >= _FEWEST_LINES and not (state.memory_lines.get(name) or has_moved):
            yield OpenProblem(
                subject=f"memory {name}",
                heading=f"{defused(name)} has lost all of its {lines} lines. Restore it from a "
                "backup or by File recovery.",
                is_incident=True,
            )
