"""The files as one attempt sees them: the real ones, less what is hidden, plus its own writes.

Paths here are always the real ones, even where the attempt's copy lies elsewhere.
"""

import errno
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from assistant_test import files
from assistant_test.dryrun.isolation import Isolation
from assistant_test.dryrun.mirror import Mirror, remove
from assistant_test.dryrun.overlay import Overlay
from assistant_test.dryrun.survey import STATE_COPY, Area, Survey

_SYSTEM = Area(map(Path, ("/proc", "/sys", "/dev", "/run/secrets", "/run/user")))
_MAX_LINKS = 40


class View:
    def __init__(
        self,
        survey: Survey,
        isolation: Isolation,
        scratch: Path,
        hidden: Iterable[Path],
        masked: Iterable[Path] = (),
    ) -> None:
        self.survey = survey
        self.isolation = isolation
        self.scratch = scratch
        self.hidden = Area([*hidden, scratch.parent])
        """Absent for everyone."""
        self.masked = Area(masked)
        """Present for Claude Code itself, but closed to its tools and commands."""
        self.mirror = Mirror(scratch / "fs")
        self.overlays: list[Overlay] = []
        self.started = False
        self._own = Area([*survey.roots, *survey.loose])
        self.packages = Area([] if isolation is Isolation.OVERLAY else survey.packages)
        """Installed dependencies, which a copy borrows instead of copying."""

    def start(self) -> None:
        """Build the layers. Put off until the first write or command: a copy takes time."""
        if self.started:
            return
        survey = self.survey
        overlaid = list(survey.roots) if self.isolation is Isolation.OVERLAY else []
        remove(self.scratch / "layers")
        self.scratch.mkdir(exist_ok=True)
        self.overlays = [
            Overlay(root, self.scratch / "layers" / str(index), self.hidden)
            for index, root in enumerate(overlaid)
        ]
        mounted = self.isolation.at_real_paths
        self.mirror.sync(
            sources=[*survey.loose, *([] if overlaid else survey.roots)],
            folders=[survey.home, survey.temp, *survey.private, *overlaid],
            skip=[*self.hidden, *self.packages],
            link_to=self.inside,
            borrowed=[] if mounted else self.packages,
        )
        self.started = True

    def reset(self) -> None:
        self.started, self.overlays = False, []

    def inside(self, path: Path) -> Path:
        """The name under which a command finds this path."""
        return path if self.isolation.at_real_paths else self.mirror.path(path)

    def translate(self, text: str) -> str:
        """Point the real paths in a command at the attempt's own copy."""
        if self.isolation.at_real_paths:
            return text
        own = "|".join(re.escape(str(path)) for path in self._own)
        pattern = rf"(?<![\w./-])({own})(?![\w.-])"
        return re.sub(pattern, lambda match: str(self.mirror.path(match[1])), text)

    def resolve(self, name: str, cwd: Path | None = None) -> Path:
        """Follow links as the attempt would, including those that it made itself."""
        if name == "~" or name.startswith("~/"):
            name = f"{self.survey.home}{name[1:]}"
        current = Path(self.survey.home.anchor)
        pending = list(self.mirror.real((cwd or self.survey.workdir) / name).parts)
        links = 0
        while pending:
            part = pending.pop(0)
            current = current.parent if part == ".." else current / part
            stored = self.locate(current)
            if stored and os.path.islink(stored):
                if (links := links + 1) > _MAX_LINKS:
                    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), name)
                pending[:0] = self.mirror.real(current.parent / os.readlink(stored)).parts
        return current

    def locate(self, path: Path) -> Path | None:
        """Where the entry at a resolved path is stored; None if the attempt cannot see one."""
        if self.is_closed(path):
            return None
        if overlay := self._overlay(path):
            return overlay.locate(path)
        if self._is_real(path):
            return path if os.path.lexists(path) else None
        stored = self.mirror.path(path)
        return stored if self.started and os.path.lexists(stored) else None

    def is_closed(self, path: Path) -> bool:
        listed = path in self.hidden or path in self.masked or path.name.startswith(STATE_COPY)
        return listed or (path in _SYSTEM and not self._has(path))

    def is_fenced_off(self, path: Path) -> bool:
        """Whether a real file is missing from the view only because of where it lies."""
        beyond = not (self._is_real(path) or self.is_closed(path) or path in self._own)
        return beyond and os.path.isfile(path) and not self.locate(path)

    def is_writable(self, path: Path) -> bool:
        return self._has(path) and not self.is_closed(path) and not self._is_borrowed(path)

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
                names = self._names(path, stored) - {".git", *files.PACKAGE_FOLDERS}
                pending += [(shown / name, path / name) for name in sorted(names, reverse=True)]

    def write(self, path: Path, text: str) -> None:
        if not self.is_writable(path):
            raise PermissionError(errno.EROFS, os.strerror(errno.EROFS), str(path))
        self.plant(path, text)

    def plant(self, path: Path, text: str) -> None:
        """Write a file of our own, even where the attempt may not."""
        self.start()
        overlay = self._overlay(path)
        stored = overlay.open_for_writing(path) if overlay else self.mirror.path(path)
        stored.parent.mkdir(parents=True, exist_ok=True)
        stored.write_bytes(text.encode())

    def touched(self) -> Iterator[Path]:
        """The files that the attempt may have changed, scratch files and caches apart."""
        if not self.started:
            return
        survey = self.survey
        caches = [survey.home / name for name in (".cache", ".npm", ".local/state")]
        noise = Area([survey.claude_home, *caches])
        paths = {path for overlay in self.overlays for path in overlay.touched()}
        for path in sorted(paths | set(self.mirror.touched())):
            matters = path in self._own or path.is_relative_to(survey.home)
            ours = path.is_relative_to(survey.vault) and survey.vault != survey.home
            quiet = path in noise and path not in survey.user_level and not ours
            if matters and not quiet and not self.is_closed(path):
                yield path

    def _has(self, path: Path) -> bool:
        return path in self._own or path in self.survey.private

    def _is_real(self, path: Path) -> bool:
        unchanged = not self.started and path in self._own
        return unchanged or self._is_borrowed(path) or not self._has(path)

    def _is_borrowed(self, path: Path) -> bool:
        return path in self.packages or (path in self.survey.toolchains and path not in self._own)

    def _overlay(self, path: Path) -> Overlay | None:
        return next((each for each in self.overlays if path.is_relative_to(each.root)), None)

    def _names(self, path: Path, stored: Path) -> set[str]:
        overlay = self._overlay(path)
        return overlay.names(path) if overlay else {each.name for each in files.entries(stored)}
