"""Where one attempt's files are stored: in overlays, or in a copy that grows as it is needed."""

import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from assistant_test.data.base import encodable
from assistant_test.disk import files
from assistant_test.disk.patch import Patch
from assistant_test.disk.paths import PathSet
from assistant_test.dryrun.files.mirror import Mirror, Signature
from assistant_test.dryrun.files.mount_plan import MountPlan
from assistant_test.dryrun.files.overlay import Overlay
from assistant_test.dryrun.files.path_map import PathMap
from assistant_test.dryrun.system.isolation import Isolation


class Layers:
    """The throwaway storage behind one attempt. It takes real paths."""

    def __init__(
        self,
        mounts: MountPlan,
        isolation: Isolation,
        scratch: Path,
        hidden: Iterable[Path],
        replaced: Mapping[Path, str],
        patch: Patch,
    ) -> None:
        self.mounts = mounts
        self.isolation = isolation
        self.scratch = scratch
        self.paths = PathMap(mounts, isolation, scratch)
        self.hidden = PathSet([*hidden, scratch.parent])
        """Absent for everyone."""
        self._patch = patch
        self._absent = PathSet([*self.hidden, *patch.removed])
        self._replacements = replaced
        self._replaced: dict[Path, str] = {}
        """Files that the attempt starts with in another form. They are not effects."""
        self.repositories: list[Path] = []
        self.histories: list[Path] = []
        """The throwaway `.git` folders, and the read-only stores of objects behind them."""
        self.mirror = Mirror(self.paths.copy, self.paths.link_target)
        self.overlays: list[Overlay] = []
        self.started = False
        self.is_whole = isolation.is_overlay
        """Until then a copy holds what was needed, and the rest is read from its real place."""
        self._was_whole = False
        self.packages = PathSet(_borrowed(mounts, isolation))
        """Installed dependencies, which a copy borrows if a sandbox keeps them read-only."""

    def start(self, needed: Collection[Path] = ()) -> None:
        """Build the layers. A copy starts with only what is `needed`, unless it was whole."""
        if self.started:
            return
        mounts = self.mounts
        overlaid = list(mounts.roots) if self.isolation.is_overlay else []
        files.remove(self.scratch / "layers")
        self.scratch.mkdir(exist_ok=True)
        self.overlays = [
            Overlay(root, self.scratch / "layers" / str(index), self.hidden, self._absent)
            for index, root in enumerate(overlaid)
        ]
        mounted = self.isolation.at_real_paths
        sources: Iterable[Path] = needed
        if overlaid:
            sources = []
        elif self._was_whole:
            sources = mounts.roots
        self.mirror.become(self._listing([*mounts.loose, *sources]))
        self.is_whole |= self._was_whole
        if not mounted and not os.path.lexists(short := self.mirror.path("/tmp")):
            short.symlink_to(self.mirror.path(mounts.temp))  # as on macOS itself
        self.started = True
        self._replaced = {}
        for path, stand_in in self._patch.written.items():
            if path not in self._absent:
                shutil.copy(stand_in, self._cleared(path))
        for path, text in self._replacements.items():
            self.replace(path, text)

    def complete(self, *, with_notes: bool = True) -> None:
        """Copy all that a program might read, since nobody can tell what it will."""
        self.start()
        if not self.is_whole:
            wanted = self._listing(list(self.mounts.roots))
            notes = set() if with_notes else set(self.mounts.paths_of_notes)
            self.mirror.add({name: each for name, each in wanted.items() if name not in notes})
            self.is_whole = self._was_whole = notes.isdisjoint(wanted)

    def fetch(self, path: Path) -> None:
        """Have one resolved path in the copy, for a tool that goes by the copy."""
        if (
            self.started
            and not self.is_whole
            and path in self.mounts.own
            and path not in self._absent
        ):
            nearest = next(each for each in (path, *path.parents) if os.path.lexists(each))
            is_folder = os.path.isdir(nearest)
            links = [link for link, to in self.mounts.links.items() if nearest.is_relative_to(to)]
            sources = [*links, *([] if is_folder else [nearest])]
            self.mirror.add(
                self.mirror.listing(sources, self._absent, [nearest] if is_folder else [])
            )

    def _listing(self, sources: list[Path]) -> dict[str, Signature]:
        mounts, linked = self.mounts, list(self.packages)
        folders = [mounts.home, mounts.temp, *mounts.private, *mounts.roots, mounts.workdir]
        if self.isolation is Isolation.LANDLOCK:  # so that their folders list them
            folders += self.packages
        if self.isolation.commands_see_real_paths:
            linked = []
        return self.mirror.listing(
            [path for path in sources if path not in self._absent],
            skip=[*self._absent, *self.packages],
            folders=folders,
            borrowed=linked,
        )

    def replace(self, path: Path, text: str) -> None:
        self.plant(path, text)
        self._replaced[path] = text

    def reset(self) -> None:
        self.started, self.overlays, self.repositories, self.histories = False, [], [], []
        self.is_whole = self.isolation.is_overlay

    def stored(self, path: Path) -> Path | None:
        """Where an entry is stored. A hidden one is there only if the attempt made it."""
        if overlay := self._overlay(path):
            return overlay.locate(path)
        stored = self.mirror.path(path)
        if self.started and not self.is_real(path) and os.path.lexists(stored):
            return stored
        is_uncopied = not self.is_whole and path in self.mounts.own and path not in self._absent
        if (is_uncopied or self.is_real(path)) and os.path.lexists(path):
            return path
        return None

    def plant(self, path: Path, text: str) -> None:
        """Write a file of our own, even where the attempt may not."""
        self._for_writing(path).write_bytes(encodable(text).encode())

    def _for_writing(self, path: Path) -> Path:
        self.start()
        self.fetch(path)
        overlay = self._overlay(path)
        stored = overlay.open_for_writing(path) if overlay else self.mirror.path(path)
        stored.parent.mkdir(parents=True, exist_ok=True)
        return stored

    def _cleared(self, path: Path) -> Path:
        """The real file may be read-only."""
        (stored := self._for_writing(path)).unlink(missing_ok=True)
        return stored

    def original(self, path: Path) -> Path:
        """What a change to this path is measured against."""
        is_patched = path in self._patch.written or path in self._absent
        return self._patch.source(path) if is_patched else path

    def touched(self) -> Iterator[Path]:
        """The files and folders that the attempt may have changed."""
        if not self.started:
            return
        paths = {path for overlay in self.overlays for path in overlay.touched()}
        paths.update(self._patch.written)  # a new one that is deleted leaves no mark
        apart = PathSet([*self.mounts.git_folders, self.scratch.parent])
        for path in sorted(
            filter(self.mounts.matters, paths | set(self.mirror.touched(self._unwatched)))
        ):
            if path not in apart and not self._is_ours(path):
                yield path

    @cached_property
    def _unwatched(self) -> set[Path]:
        """Folders that fill up in every attempt, with nothing that matters."""
        return {*self.mounts.git_folders, self.mounts.temp / ".dry-run"}

    def _is_ours(self, path: Path) -> bool:
        if any(path in each.parents for each in self._patch.written) and not os.path.lexists(path):
            return True
        stored = self.stored(path) if path in self._replaced else None
        with suppress(OSError):
            return stored is not None and stored.read_bytes() == self._replaced[path].encode()
        return False

    def has(self, path: Path) -> bool:
        """Whether a write to this path would go to the layers."""
        return path in self.mounts.own or path in self.mounts.private

    def is_real(self, path: Path) -> bool:
        """Whether this path is read from the real file system."""
        unchanged = not self.started and path in self.mounts.own
        return unchanged or self.is_borrowed(path) or not self.has(path)

    def is_borrowed(self, path: Path) -> bool:
        return path in self.packages or (
            path in self.mounts.toolchains and path not in self.mounts.own
        )

    def _overlay(self, path: Path) -> Overlay | None:
        name = f"{path}{os.sep}"
        for overlay in self.overlays:
            if name.startswith(overlay.prefix):
                return overlay
        return None

    def names_in(self, path: Path, stored: Path) -> set[str]:
        overlay = self._overlay(path)
        folders = {stored} if self.is_whole or path not in self.mounts.own else {stored, path}
        names = {each.name for folder in folders for each in files.entries(folder)}
        return overlay.names(path) if overlay else names


def _borrowed(mounts: MountPlan, isolation: Isolation) -> list[Path]:
    if isolation is Isolation.SEATBELT:
        # There it is a link. bun follows it to the real project, whose package.json is closed.
        return [path for path in mounts.packages if path.name != "node_modules"]
    is_a_copy = isolation in (Isolation.BUBBLEWRAP, Isolation.LANDLOCK)
    return list(mounts.packages) if is_a_copy else []
