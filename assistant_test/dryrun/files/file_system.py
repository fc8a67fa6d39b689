"""The files as one attempt sees them: the real ones, less what is hidden, plus its own writes.

The writes go to overlays, or to a copy that grows as it is needed. Paths here are always the real
ones, even where that copy is elsewhere.
"""

import errno
import os
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from assistant_test.assistant.visibility import STATE_COPY
from assistant_test.data.base import encodable
from assistant_test.disk import files
from assistant_test.disk.patch import Patch
from assistant_test.disk.paths import PathSet
from assistant_test.dryrun.files.mirror import Mirror, Signature
from assistant_test.dryrun.files.mount_plan import MountPlan
from assistant_test.dryrun.files.overlay import Overlay
from assistant_test.dryrun.system.isolation import Isolation
from assistant_test.text.strings import digest

_SYSTEM = PathSet(map(Path, ("/proc", "/sys", "/dev", "/run/secrets", "/run/user")))
_MAX_LINKS = 40


class FileSystem:
    """Finds, reads and writes a path as the attempt would."""

    def __init__(
        self,
        mounts: MountPlan,
        isolation: Isolation,
        scratch: Path,
        patch: Patch,
        hidden: set[Path],
    ) -> None:
        self.mounts = mounts
        self.isolation = isolation
        self.scratch = scratch
        self.copy = scratch / "fs"
        self.mirror = Mirror(self.copy, self._link_target)
        self.hidden = PathSet([*hidden, scratch.parent])
        """Absent for everyone."""
        self.masked = PathSet([])
        """Present for Claude Code itself, but closed to its tools and commands."""
        self.replacements: dict[Path, str] = {}
        """Files that every attempt starts with in another form."""
        self.packages = PathSet(filter(isolation.borrows, mounts.packages))
        """Installed dependencies that the copy lacks, and commands read in their real place."""
        self._patch = patch
        self._absent = PathSet([*self.hidden, *patch.removed])
        self._was_whole = False
        self.reset()

    def reset(self) -> None:
        self.started = False
        self.is_whole = self.isolation.is_overlay
        """Until then a copy holds what was needed, and the rest is read from its real place."""
        self.overlays: list[Overlay] = []
        self.repositories: dict[Path, Path] = {}
        """Each throwaway `.git`, with the read-only store of objects behind it."""
        self._replaced: dict[Path, str] = {}

    def start(self, needed: Iterable[Path] = ()) -> None:
        """Build the storage. A copy starts with only what is `needed`, unless it was whole."""
        if self.started:
            return
        mounts, layers = self.mounts, self.scratch / "layers"
        files.remove(layers)
        self.scratch.mkdir(exist_ok=True)
        if self.isolation.is_overlay:
            self.overlays = [
                Overlay(root, layers / str(number), self.hidden, self._absent, mounts.emptied)
                for number, root in enumerate(mounts.roots)
            ]
            needed = []
        elif self._was_whole:
            needed = mounts.roots
        self.mirror.become(self._listing([*mounts.loose, *needed]))
        self.is_whole |= self._was_whole
        short = self.mirror.path("/tmp")
        if not (self.isolation.at_real_paths or os.path.lexists(short)):
            short.symlink_to(self.mirror.path(mounts.temp))  # as on macOS itself
        self.started = True
        for path, stand_in in self._patch.written.items():
            if path not in self._absent or mounts.visibility.is_left_by_emptying(path):
                stored = self._for_writing(path)
                stored.unlink(missing_ok=True)  # the real file may be read-only
                shutil.copy(stand_in, stored)
        for path, text in self.replacements.items():
            self.replace(path, text)

    def complete(self, *, with_notes: bool = True) -> None:
        """Copy all that a program might read, since nobody can tell what it will."""
        self.start()
        if not self.is_whole:
            wanted = self._listing(self.mounts.roots)
            notes = set() if with_notes else set(self.mounts.paths_of_notes)
            self.mirror.add({name: each for name, each in wanted.items() if name not in notes})
            self.is_whole = self._was_whole = notes.isdisjoint(wanted)

    def fetch(self, path: Path) -> None:
        """Have one resolved path in the copy, for a tool that goes by the copy."""
        if not (self.started and self._may_be_uncopied(path)):
            return
        nearest = next(each for each in (path, *path.parents) if os.path.lexists(each))
        links = [link for link, to in self.mounts.links.items() if nearest.is_relative_to(to)]
        if os.path.isdir(nearest):
            self.mirror.add(self.mirror.listing(links, self._absent, folders=[nearest]))
        else:
            self.mirror.add(self.mirror.listing([*links, nearest], self._absent))

    def _listing(self, sources: Iterable[Path]) -> dict[str, Signature]:
        mounts = self.mounts
        folders = [mounts.home, mounts.temp, mounts.workdir]
        folders += [*mounts.private, *mounts.roots, *mounts.emptied]
        if self.isolation is Isolation.LANDLOCK:  # so that their folders list them
            folders += self.packages
        linked = [] if self.isolation.commands_see_real_paths else list(self.packages)
        wanted = [path for path in sources if path not in self._absent]
        return self.mirror.listing(wanted, [*self._absent, *self.packages], folders, linked)

    def _link_target(self, target: Path) -> Path:
        """Where a copied link leads: never to a real file, which a write through it would change.

        A program outside the copy, such as a virtual environment's Python, gets a launcher.
        """
        is_program = os.path.isfile(target) and os.access(target, os.X_OK)
        if self.isolation.commands_see_real_paths or target in self.mounts.own or not is_program:
            return self.inside(target)
        launcher = self.scratch / "launchers" / digest(str(target))
        launcher.parent.mkdir(exist_ok=True)
        script = f'#!/bin/bash\nexec -a "$0" {shlex.quote(str(target))} "$@"\n'
        launcher.write_bytes(os.fsencode(script))
        launcher.chmod(0o700)
        return launcher

    def inside(self, path: Path) -> Path:
        """The name under which Claude Code finds this path, and so does a command."""
        return path if self.isolation.at_real_paths else self.mirror.path(path)

    def seen_by_commands(self, path: Path) -> Path:
        """What a command gets when it resolves this path."""
        return path if self.isolation.commands_see_real_paths else self.mirror.path(path)

    def translate(self, text: str) -> str:
        """Point the real paths in a command at the attempt's own copy."""
        if self.isolation.at_real_paths:
            return text
        return re.sub(self.real_paths, lambda _: str(self.copy), text)

    @cached_property
    def real_paths(self) -> str:
        """A pattern for the spot before each real path, however its spaces are quoted."""

        def spelt(path: Path) -> str:
            return "".join(rf"[\\\"']{{0,2}}{re.escape(each)}" for each in str(path)[1:])

        paths = "|".join(map(spelt, [*self.mounts.own, self.mounts.temp, Path("/tmp")]))
        ours = re.escape(str(self.scratch.parent))
        return rf"(?<![\w./~}})-])(?<![\w}})][\"'])(?!{ours})(?=/(?:{paths})(?![\w.-]))"

    def resolve(self, name: str, cwd: Path | None = None) -> Path:
        """Follow links as the attempt would, including those that it made itself."""
        if name == "~" or name.startswith("~/"):
            name = f"{self.mounts.home}{name[1:]}"
        whole = self.mirror.real((cwd or self.mounts.workdir) / name)
        # No link leads to a root, so the way there need not be looked at.
        roots = (each for each in self.mounts.roots if whole.parts[: len(each.parts)] == each.parts)
        current = next(roots, Path(whole.anchor))
        pending = list(whole.parts[len(current.parts) :])
        links = 0
        while pending:
            part = pending.pop(0)
            current = current.parent if part == ".." else files.as_on_disk(current / part)
            stored = self.locate(current)
            if stored and os.path.islink(stored):
                if (links := links + 1) > _MAX_LINKS:
                    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), name)
                pending[:0] = self.mirror.real(current.parent / os.readlink(stored)).parts
        return current

    def stored(self, path: Path) -> Path | None:
        """Where an entry is stored. A hidden one is there only if the attempt made it."""
        if overlay := self._overlay(path):
            return overlay.locate(path)
        is_real, copied = self._is_real(path), self.mirror.path(path)
        if not is_real and self.started and os.path.lexists(copied):
            return copied
        if (is_real or self._may_be_uncopied(path)) and os.path.lexists(path):
            return path
        return None

    def locate(self, path: Path) -> Path | None:
        """Where the entry at a resolved path is stored; None if the attempt cannot see one."""
        return None if self.is_closed(path) else self.stored(path)

    def file(self, path: Path) -> Path | None:
        stored = self.locate(path)
        return stored if stored and os.path.isfile(stored) else None

    def walk(self, folder: Path) -> Iterator[tuple[Path, Path]]:
        """Each file below a folder: the path that leads to it, and its resolved path."""
        seen = set()
        pending = [(folder, folder)]
        while pending:
            shown, path = pending.pop()
            stored = self.locate(path)
            if stored and os.path.islink(stored) and os.path.exists(stored):
                path = self.resolve(str(path))
                stored = self.locate(path)
            if stored and os.path.isfile(stored):
                yield shown, path
            elif stored and path not in seen:
                seen.add(path)
                # Of these names, `locate` passes over those that the attempt does not have.
                places = {stored, path} if path in self.mounts.own else {stored}
                names = {entry.name for place in places for entry in files.entries(place)}
                for name in sorted(names, reverse=True):
                    if not files.holds_packages(stored / name):
                        pending.append((shown / name, path / name))

    def is_closed(self, path: Path) -> bool:
        mounts = self.mounts
        if path in self.masked or path.name.startswith(STATE_COPY):
            return True
        if mounts.visibility.is_left_by_emptying(path):
            return False
        if self._is_lent(path) and not mounts.visibility.is_open(path):
            return True
        return path in self.hidden or (path in _SYSTEM and not self._keeps_writes(path))

    def is_kept_out(self, path: Path) -> bool:
        """Whether a real file is missing from the dry run only because of where it is."""
        beyond = not (self._is_real(path) or self.is_closed(path) or path in self.mounts.own)
        return beyond and os.path.exists(path) and not self.locate(path)

    def is_writable(self, path: Path) -> bool:
        is_read_only = path in self.packages or self._is_lent(path)
        return self._keeps_writes(path) and not is_read_only and not self.is_closed(path)

    def _keeps_writes(self, path: Path) -> bool:
        return path in self.mounts.own or path in self.mounts.private

    def _is_lent(self, path: Path) -> bool:
        return path in self.mounts.toolchains and path not in self.mounts.own

    def _is_real(self, path: Path) -> bool:
        """Whether this path is read from the real file system."""
        if path in self.mounts.own:
            return not self.started or path in self.packages
        return path in self.mounts.toolchains or path not in self.mounts.private

    def _may_be_uncopied(self, path: Path) -> bool:
        return not self.is_whole and path in self.mounts.own and path not in self._absent

    def _overlay(self, path: Path) -> Overlay | None:
        name = f"{path}{os.sep}"
        return next((each for each in self.overlays if name.startswith(each.prefix)), None)

    def write(self, path: Path, text: str) -> None:
        if not self.is_writable(path):
            raise PermissionError(errno.EROFS, os.strerror(errno.EROFS), str(path))
        self.plant(path, text)

    def plant(self, path: Path, text: str) -> None:
        """Write a file of our own, even where the attempt may not."""
        self._for_writing(path).write_bytes(encodable(text).encode())

    def replace(self, path: Path, text: str) -> None:
        """Plant a file that is no effect, unless the attempt changes it."""
        self.plant(path, text)
        self._replaced[path] = text

    def _for_writing(self, path: Path) -> Path:
        self.start()
        self.fetch(path)
        overlay = self._overlay(path)
        stored = overlay.open_for_writing(path) if overlay else self.mirror.path(path)
        stored.parent.mkdir(parents=True, exist_ok=True)
        return stored

    def original(self, path: Path) -> Path:
        """What a change to this path is measured against."""
        is_patched = path in self._patch.written or path in self._absent
        return self._patch.source(path) if is_patched else path

    def touched(self) -> Iterator[Path]:
        """The files and folders that the attempt may have changed."""
        if not self.started:
            return
        mounts = self.mounts
        # These folders fill up in every attempt, with nothing that matters.
        paths = self.mirror.touched(skip=[*mounts.git_folders, mounts.setup_folder])
        paths.update(self._patch.written)  # a new one that is deleted leaves no mark
        for overlay in self.overlays:
            paths.update(overlay.touched(overlay.root))
        apart = PathSet([*mounts.git_folders, self.scratch.parent])
        for path in sorted(filter(mounts.matters, paths)):
            if path not in apart and not self._is_ours(path):
                yield path

    def _is_ours(self, path: Path) -> bool:
        if any(path in each.parents for each in self._patch.written) and not os.path.lexists(path):
            return True
        if path in self._replaced and (stored := self.stored(path)):
            with suppress(OSError):
                return stored.read_bytes() == self._replaced[path].encode()
        return False
