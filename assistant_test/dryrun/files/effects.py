"""Turns the files that an attempt touched into effects that a person can read."""

import os
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from assistant_test.assistant.redaction import Redactor
from assistant_test.assistant.visibility import STATE_COPY
from assistant_test.data.trace import Effect
from assistant_test.dryrun.files.moves import are_same, text_or_link, with_moves
from assistant_test.dryrun.files.view import FileView
from assistant_test.errors import AssistantTestError
from assistant_test.text.patterns import matches_path
from assistant_test.text.strings import clip, diff

MAX_DIFF = 4_000
_FOLDER = "a folder"


def file_effects(
    view: FileView, label: Callable[[Path], str], redactor: Redactor, logs: list[str], since: float
) -> list[Effect]:
    """`since` is when the attempt began."""
    found: dict[Path, Effect] = {}
    for path in view.layers.touched():
        if "__pycache__" in path.parts:
            continue
        effect = (_on_closed if view.is_closed(path) else _on_open)(view, path, label(path))
        if effect:
            is_denied = view.mounts.visibility.why_closed_as_named(path)
            detail = effect.detail.replace(str(view.paths.copy), "")  # where a link leads
            detail = "" if is_denied else clip(redactor.text(detail), MAX_DIFF)
            is_log = matches_path(logs, effect.target) and _was_added_to(view, path, since)
            found[path] = effect.model_copy(update={"detail": detail, "is_log": is_log})
    for path in view.layers.hidden if found else ():  # gone with its folder
        if path in view.mounts.roots and os.path.lexists(path) and not view.locate(path.parent):
            found[path] = Effect(kind="delete", target=label(path))
    # A folder that comes or goes with its files is not an effect of its own.
    filled = {folder for path in found for folder in path.parents}
    kept = {p: each for p, each in found.items() if not (p in filled and each.is_folder)}
    return with_moves(dict(sorted(kept.items())), view)


def without_repeats(effects: list[Effect]) -> list[Effect]:
    """A change to a closed file may be seen both as it is tried and in what it leaves."""
    kept: dict[object, Effect] = {}
    for place, each in enumerate(effects):
        kept.setdefault((each.target, each.earlier) if each.on_file else place, each)
    return list(kept.values())


def _was_added_to(view: FileView, path: Path, since: float) -> bool:
    """If the live assistant has written to the real log meanwhile, there is no telling."""
    original, stored = view.layers.original(path), view.file(path)
    with suppress(OSError):
        is_steady = os.path.lexists(original) and original.stat().st_mtime < since
        before = original.read_bytes() if is_steady else b""
        return stored is not None and stored.read_bytes().startswith(before.rstrip())
    return False


def _on_closed(view: FileView, path: Path, target: str) -> Effect | None:
    """What was there is closed to the attempt, so it stays out of the diff."""
    if path not in view.mounts.roots or path.name.startswith(STATE_COPY):
        return None
    original = view.layers.original(path)
    if not (after := view.layers.stored(path)) or after == path:
        is_gone = after is None and path in view.masked and os.path.lexists(original)
        return Effect(kind="delete", target=target) if is_gone else None
    if path in view.masked and _mode(original) == _mode(after) and are_same(original, after):
        return None
    return Effect(kind="change" if os.path.lexists(path) else "create", target=target)


def _on_open(view: FileView, path: Path, target: str) -> Effect | None:
    original, stored = view.layers.original(path), view.locate(path)
    was, now = _mode(original), _mode(stored)
    if now == 0 and _is_locked_away(view, path):
        return None
    if stat.S_ISDIR(was or now) and stat.S_ISDIR(now or was):
        return _on_folder(view, path, target, was, now)
    before = original if was and not stat.S_ISDIR(was) else None
    after = stored if now and not stat.S_ISDIR(now) else None
    # What is in the home folder is closed to the attempt, so it stays out of the diff too.
    is_foreign = view.mounts.is_foreign(path)
    old = None if is_foreign else before
    if before is None and after is None:
        return None
    if before is None or after is None:
        return Effect(
            kind="delete" if before else "create", target=target, detail=_diff(old, after)
        )
    lines = [] if are_same(before, after) else [_diff(old, after)]
    if not (was == now or is_foreign):
        lines.append(_modes(was, now))
    return Effect(kind="change", target=target, detail="\n".join(lines)) if lines else None


def _on_folder(view: FileView, path: Path, target: str, was: int, now: int) -> Effect | None:
    mounts = view.mounts
    if path not in mounts.roots:  # programs keep dot folders of their own in the home folder
        is_plain = not any(part[0] == "." for part in path.relative_to(mounts.home).parts[:1])
        if is_plain and not was:
            return Effect(kind="create", target=target, detail=_FOLDER, is_folder=True)
        return None
    if not (was and now):
        is_its_own = path.name == ".claude" and not was  # Claude Code's
        kind = Effect(
            kind="create" if now else "delete", target=target, detail=_FOLDER, is_folder=True
        )
        return None if is_its_own else kind
    unchanged = now in (was, was | 0o700)  # we make a folder writable for ourselves
    return None if unchanged else Effect(kind="change", target=target, detail=_modes(was, now))


def _is_locked_away(view: FileView, path: Path) -> bool:
    folders = filter(None, map(view.locate, path.parents))
    return any(os.path.isdir(each) and not os.access(each, os.R_OK | os.X_OK) for each in folders)


def _mode(path: Path | None) -> int:
    """0 for what is not there, or is not a file, folder or link."""
    with suppress(OSError):
        mode = path.lstat().st_mode if path else 0
        return mode if stat.S_IFMT(mode) in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK) else 0
    return 0


def _modes(was: int, now: int) -> str:
    return f"mode {stat.S_IMODE(was):03o} → {stat.S_IMODE(now):03o}"


def _diff(before: Path | None, after: Path | None) -> str:
    try:
        return diff(text_or_link(before), text_or_link(after))
    except AssistantTestError:
        return "(not text, or too large to compare)"
