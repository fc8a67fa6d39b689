"""Turns the files that an attempt touched into effects that a person can read."""

import filecmp
import os
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from assistant_test import files
from assistant_test.data.trace import Effect
from assistant_test.dryrun.files.view import FileView
from assistant_test.errors import AssistantTestError
from assistant_test.text import clip, diff

MAX_DIFF = 4_000


def file_effects(view: FileView, label: Callable[[Path], str]) -> list[Effect]:
    effects = []
    for path in view.touched():
        before, after = _entry(path), _entry(view.locate(path))
        if "__pycache__" in path.parts or _same(before, after):
            continue
        kind: Literal["create", "change", "delete"] = (
            "create" if before is None else "delete" if after is None else "change"
        )
        # What lies in the home folder is closed to the attempt, so it stays out of the diff too.
        old = None if view.mounts.is_foreign(path) else before
        effects.append(Effect(kind=kind, target=label(path), detail=_diff(old, after)))
    return effects


def _entry(path: Path | None) -> Path | None:
    return path if path and (os.path.islink(path) or os.path.isfile(path)) else None


def _same(before: Path | None, after: Path | None) -> bool:
    if before is None or after is None or before == after:
        return before == after
    if before.is_symlink() or after.is_symlink():
        return before.is_symlink() and after.is_symlink() and _text(before) == _text(after)
    filecmp.clear_cache()
    return filecmp.cmp(before, after, shallow=False)


def _diff(before: Path | None, after: Path | None) -> str:
    try:
        return clip(diff(_text(before), _text(after)), MAX_DIFF)
    except AssistantTestError:
        return "(not text, or too large to compare)"


def _text(path: Path | None) -> str:
    if path is None:
        return ""
    return f"link to {os.readlink(path)}" if path.is_symlink() else files.read_text(path, files.MB)
