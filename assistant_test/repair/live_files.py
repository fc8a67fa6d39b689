"""Writes a proved revert to the owner's real files: all of it or none, with copies kept first."""

import os
import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import platformdirs

from assistant_test.catalog.skills import SKILL_FILE
from assistant_test.disk import files
from assistant_test.errors import AssistantTestError, describe
from assistant_test.experiments.changes import (
    Change,
    content_of,
    contents_after,
    is_made_of,
    with_companions,
)


@dataclass(frozen=True)
class FileWrite:
    """One file, with the bytes that it must hold now and those it gets. None is no file."""

    path: Path
    label: str
    before: bytes | None
    after: bytes | None
    source: "FileWrite | None" = None
    """For a move, the removal of the file from the place where it is now."""


def writes_for(revert: list[Change]) -> list[FileWrite]:
    contents, writes = contents_after(revert), {}
    for change in with_companions(revert):
        if path := change.path:
            label, after = change.file or path.name, contents[path]
            if after and not is_made_of(after, change.today or b"", change.earlier or b""):
                raise AssistantTestError(
                    f"Nothing was written, because undoing the edit would garble {label}. "
                    "Correct that file yourself."
                )
            writes[path] = FileWrite(path, label, change.today, after)
    for change in revert:
        for other in change.companions:
            if change.path and other.path and other.earlier is None:
                writes[change.path] = replace(writes[change.path], source=writes.pop(other.path))
    return list(writes.values())


class LiveFiles:
    """One set of writes, which can be made and taken back."""

    def __init__(self, writes: list[FileWrite]) -> None:
        self._writes = writes
        self._made: list[tuple[FileWrite, Path]] = []
        """Each with the place of its copy."""
        self._links: dict[FileWrite, tuple[Path, str]] = {}
        """The symlinks that were removed, and where they led."""

    def apply(self) -> Path:
        """Returns the folder of the copies."""
        try:
            folder = _new_folder()
            copies = [_copy(each, folder) for each in self._writes]
            for write, copy in zip(self._writes, copies, strict=True):
                self._make(write)
                self._made.append((write, copy))
        except (AssistantTestError, OSError) as error:
            left = self.take_back()
            outcome = f"Only {', '.join(left)} was written." if left else "Nothing was changed."
            raise AssistantTestError(f"{describe(error)} {outcome}") from None
        return folder

    def take_back(self) -> list[str]:
        """Returns the files that stay as they are, as one does that was edited in the meantime."""
        left = []
        for write, copy in reversed(self._made):
            try:
                self._unmake(write, copy)
            except (AssistantTestError, OSError):
                left.append(write.label)
        return left

    def _make(self, write: FileWrite) -> None:
        path = write.path
        _require(write, write.before)
        if write.source:
            _require(write.source, write.source.before)
            _move(write.source.path, path)
        elif write.after is not None:
            _put(write, write.before, write.after)
        elif link := _link_to(path):  # what it leads to may be far older, and in use elsewhere
            self._links[write] = link, os.readlink(link)
            link.unlink()
        else:
            _remove(path)

    def _unmake(self, write: FileWrite, copy: Path) -> None:
        _require(write, write.after)
        if write.source:
            _require(write.source, None)
            _move(write.path, write.source.path)
        elif write in self._links:
            link, target = self._links[write]
            link.symlink_to(target)
        elif write.before is None:
            _remove(write.path.resolve())
        else:
            _put(write, write.after, write.before)
            if write.after is None:
                shutil.copymode(copy, write.path)


def _new_folder() -> Path:
    """Not in the vault, where a copy would be read and synced; not in a cache, which is emptied."""
    parent = platformdirs.user_data_path("assistant-test") / "copies"
    try:
        parent.mkdir(parents=True, exist_ok=True)
        return Path(tempfile.mkdtemp(prefix=f"{datetime.now():%Y-%m-%d-%H%M%S}-", dir=parent))
    except OSError as error:
        raise AssistantTestError(
            f"No copy can be kept in {parent}: {error.strerror}. "
            "Set XDG_DATA_HOME to a folder that can be written."
        ) from None


def _copy(write: FileWrite, folder: Path) -> Path:
    write = write.source or write
    copy = folder / write.label.lstrip("~/")
    while copy.exists():  # the vault and the project may each have a file of that name
        copy = copy.with_name(f"_{copy.name}")
    if write.before is not None:
        _require(write, write.before)
        files.write_atomically(copy, write.before)
        shutil.copymode(write.path, copy)
    return copy


def _require(write: FileWrite, content: bytes | None) -> None:
    if content_of(write.path) != content or (content is None and write.path.exists()):
        raise _has_changed(write)


def _has_changed(write: FileWrite) -> AssistantTestError:
    return AssistantTestError(f"{write.label} has changed since the proof.")


def _put(write: FileWrite, old: bytes | None, new: bytes) -> None:
    if not files.write_atomically(write.path, new, private=False, unless_changed_from=old):
        raise _has_changed(write)
    if old is None and new.startswith(b"#!"):  # as in the proof
        write.path.chmod(0o755)


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(source, target)


def _link_to(path: Path) -> Path | None:
    places = [path.parent, path] if path.name == SKILL_FILE else [path]
    return next(filter(Path.is_symlink, places), None)


def _remove(path: Path) -> None:
    path.unlink()
    if path.name == SKILL_FILE:
        with suppress(OSError):  # it has other files
            path.parent.rmdir()
