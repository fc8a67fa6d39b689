"""Tells a file that was moved from one that was deleted."""

import filecmp
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from assistant_test.data.trace import Effect
from assistant_test.disk import files
from assistant_test.dryrun.files.view import FileView
from assistant_test.errors import AssistantTestError

_MOST_COMPARED = 200
"""Deleted files, for each of which an edited copy is looked for."""


def with_moves(found: dict[Path, Effect], view: FileView) -> list[Effect]:
    """Pairs each deleted file with a new one of the same content, or else of much the same."""
    gone, present = {}, {}
    for path, effect in found.items():
        original = view.layers.original(path)
        if effect.kind == "delete" and os.path.isfile(original) and not view.is_closed(path):
            gone[path] = original
    for path, effect in found.items() if gone else ():
        if effect.kind != "delete" and (stored := view.file(path)):
            present[path] = stored
    pairs = _unedited(gone, present)
    created = {path: stored for path, stored in present.items() if found[path].kind == "create"}
    edited = _edited(gone, created)
    for old, new in (pairs | edited).items():
        was, now = found[old].target, found[new].target
        diff = f"\n{found[new].detail}" if old in edited else ""
        found[old] = Effect(kind="delete", target=was, detail=f"moved to {now}", moved_to=now)
        found[new] = found[new].model_copy(
            update={"detail": f"moved from {was}{diff}", "moved_from": was}
        )
    return list(found.values())


def _unedited(gone: dict[Path, Path], present: dict[Path, Path]) -> dict[Path, Path]:
    """A namesake is preferred. What is paired is taken out of both tables."""
    by_size: dict[int, list[Path]] = {}
    for path, original in gone.items():
        by_size.setdefault(os.path.getsize(original), []).append(path)
    pairs = {}
    for new, stored in list(present.items()):
        alike = by_size.get(os.path.getsize(stored), [])
        for old in sorted(alike, key=lambda each: each.name != new.name):
            if are_same(gone[old], stored):
                pairs[old] = new
                alike.remove(old)
                del gone[old], present[new]
                break
    return pairs


def _edited(gone: dict[Path, Path], created: dict[Path, Path]) -> dict[Path, Path]:
    """A new file has to keep four fifths of the lines, or half if it keeps the name too."""
    pairs, lines_of = {}, cache(_lines_of)
    for old, original in list(gone.items())[:_MOST_COMPARED] if created else ():
        lines = lines_of(original)
        for new, stored in created.items() if lines else ():
            if len(lines & lines_of(stored)) >= len(lines) * (0.5 if new.name == old.name else 0.8):
                pairs[old] = new
                del created[new]
                break
    return pairs


def _lines_of(path: Path) -> set[str]:
    with suppress(AssistantTestError):
        return set(filter(None, map(str.strip, text_or_link(path).splitlines())))
    return set()


def are_same(before: Path, after: Path) -> bool:
    if before.is_symlink() or after.is_symlink():
        return (
            before.is_symlink()
            and after.is_symlink()
            and text_or_link(before) == text_or_link(after)
        )
    filecmp.clear_cache()
    try:
        return filecmp.cmp(before, after, shallow=False)
    except OSError:  # the attempt has closed it, which is an effect anyway
        return os.path.getsize(before) == os.path.getsize(after)


def text_or_link(path: Path | None) -> str:
    if path is None:
        return ""
    return f"link to {os.readlink(path)}" if path.is_symlink() else files.read_text(path, files.MB)
