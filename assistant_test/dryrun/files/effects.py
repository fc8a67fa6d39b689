"""Turns the files that an attempt touched into effects that a person can read."""

import filecmp
import os
import stat
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import chain
from pathlib import Path

from assistant_test.assistant.redaction import Redactor
from assistant_test.assistant.visibility import STATE_COPY
from assistant_test.data.trace import Effect
from assistant_test.disk import files
from assistant_test.dryrun.files.file_system import FileSystem
from assistant_test.errors import AssistantTestError
from assistant_test.text.patterns import matches_path
from assistant_test.text.strings import clip, diff

_MOST_COMPARED = 200
"""Deleted files, for each of which an edited copy is looked for."""


def _with_moves(found: dict[Path, Effect], fs: FileSystem) -> list[Effect]:
    """Pairs each deleted file with a new one of the same content, or else of much the same."""
    gone, present = {}, {}
    for path, effect in found.items():
        original = fs.original(path)
        if effect.kind == "delete" and os.path.isfile(original) and not fs.is_closed(path):
            gone[path] = original
    for path, effect in found.items() if gone else ():
        if effect.kind != "delete" and (stored := fs.file(path)):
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
        return set(filter(None, map(str.strip, _text_or_link(path).splitlines())))
    return set()


def are_same(before: Path, after: Path) -> bool:
    if before.is_symlink() or after.is_symlink():
        are_links = before.is_symlink() and after.is_symlink()
        return are_links and os.readlink(before) == os.readlink(after)
    filecmp.clear_cache()
    try:
        return filecmp.cmp(before, after, shallow=False)
    except OSError:  # the attempt has closed it, which is an effect anyway
        return os.path.getsize(before) == os.path.getsize(after)


def _text_or_link(path: Path | None) -> str:
    if path is None:
        return ""
    return f"link to {os.readlink(path)}" if path.is_symlink() else files.read_text(path, files.MB)


MAX_DIFF = 4_000
_FOLDER = "a folder"


def file_effects(
    fs: FileSystem, label: Callable[[Path], str], redactor: Redactor, logs: list[str], since: float
) -> list[Effect]:
    """`since` is when the attempt began."""
    found: dict[Path, Effect] = {}
    for path in fs.touched():
        if "__pycache__" in path.parts:
            continue
        effect = (_on_closed if fs.is_closed(path) else _on_open)(fs, path, label(path))
        if effect:
            is_denied = fs.mounts.visibility.why_closed_as_named(path)
            detail = effect.detail.replace(str(fs.copy), "")  # where a link leads
            detail = "" if is_denied else clip(redactor.text(detail), MAX_DIFF)
            is_log = matches_path(logs, effect.target) and _was_added_to(fs, path, since)
            found[path] = effect.model_copy(update={"detail": detail, "is_log": is_log})
    trashed = (Path(entry) for folder in fs.mounts.emptied for entry in files.entries(folder))
    for path in chain(fs.hidden, trashed) if found else ():  # gone with its folder
        if path in fs.mounts.roots and os.path.lexists(path) and not fs.locate(path.parent):
            found[path] = Effect(kind="delete", target=label(path))
    # A folder that comes or goes with its files is not an effect of its own.
    filled = {folder for path in found for folder in path.parents}
    kept = {p: each for p, each in found.items() if not (p in filled and each.is_folder)}
    return _with_moves(dict(sorted(kept.items())), fs)


def without_repeats(effects: list[Effect]) -> list[Effect]:
    """A change to a closed file may be seen both as it is tried and in what it leaves."""
    kept: dict[object, Effect] = {}
    for place, each in enumerate(effects):
        kept.setdefault((each.target, each.earlier) if each.on_file else place, each)
    return list(kept.values())


def _was_added_to(fs: FileSystem, path: Path, since: float) -> bool:
    """If the live assistant has written to the real log meanwhile, there is no telling."""
    original, stored = fs.original(path), fs.file(path)
    with suppress(OSError):
        is_steady = os.path.lexists(original) and original.stat().st_mtime < since
        before = original.read_bytes() if is_steady else b""
        return stored is not None and stored.read_bytes().startswith(before.rstrip())
    return False


def _on_closed(fs: FileSystem, path: Path, target: str) -> Effect | None:
    """What was there is closed to the attempt, so it stays out of the diff."""
    if path not in fs.mounts.roots or path.name.startswith(STATE_COPY):
        return None
    original = fs.original(path)
    if not (after := fs.stored(path)) or after == path:
        is_gone = after is None and path in fs.masked and os.path.lexists(original)
        return Effect(kind="delete", target=target) if is_gone else None
    if path in fs.masked and _mode(original) == _mode(after) and are_same(original, after):
        return None
    return Effect(kind="change" if os.path.lexists(path) else "create", target=target)


def _on_open(fs: FileSystem, path: Path, target: str) -> Effect | None:
    original, stored = fs.original(path), fs.locate(path)
    was, now = _mode(original), _mode(stored)
    if now == 0 and _is_locked_away(fs, path):
        return None
    if stat.S_ISDIR(was or now) and stat.S_ISDIR(now or was):
        return _on_folder(fs, path, target, was, now)
    before = original if was and not stat.S_ISDIR(was) else None
    after = stored if now and not stat.S_ISDIR(now) else None
    # What is in the home folder is closed to the attempt, so it stays out of the diff too.
    is_foreign = path not in fs.mounts.own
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


def _on_folder(fs: FileSystem, path: Path, target: str, was: int, now: int) -> Effect | None:
    mounts = fs.mounts
    folder = Effect(
        kind="delete" if was else "create", target=target, detail=_FOLDER, is_folder=True
    )
    if path not in mounts.roots:  # programs keep dot folders of their own in the home folder
        is_plain = not any(part[0] == "." for part in path.relative_to(mounts.home).parts[:1])
        return folder if is_plain and not was else None
    if not (was and now):
        is_its_own = path.name == ".claude" and not was  # Claude Code's
        return None if is_its_own else folder
    unchanged = now in (was, was | 0o700)  # we make a folder writable for ourselves
    return None if unchanged else Effect(kind="change", target=target, detail=_modes(was, now))


def _is_locked_away(fs: FileSystem, path: Path) -> bool:
    folders = filter(None, map(fs.locate, path.parents))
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
        return diff(_text_or_link(before), _text_or_link(after))
    except AssistantTestError:
        return "(not text, or too large to compare)"


class CommandChanges:
    """Looks at the files just before and just after each of the model's commands."""

    def __init__(self, changes: Callable[[], dict[Effect, str]]) -> None:
        self._changes = changes
        self._running = 0
        self._last: dict[Effect, str] = {}
        self._targets: set[str] = set()

    def command_begins(self) -> None:
        self._look()
        self._running += 1

    def command_ends(self) -> None:
        self._look()
        self._running -= 1

    def targets_of_commands(self) -> set[str]:
        if self._running:  # it was killed before it could say that it ends
            self._look()
        return self._targets

    def _look(self) -> None:
        now = self._changes()
        if self._running:
            self._targets |= {effect.target for effect, _ in self._last.items() ^ now.items()}
        self._last = now
