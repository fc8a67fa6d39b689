"""Where a command finds each real path: in the same place, or in the attempt's copy."""

import os
import re
import shlex
from functools import cached_property
from pathlib import Path

from assistant_test.dryrun.files.mirror import below
from assistant_test.dryrun.files.mount_plan import MountPlan
from assistant_test.dryrun.system.isolation import Isolation
from assistant_test.text.strings import digest


class PathMap:
    """Changes nothing where the sandbox mounts the attempt's files at their real paths."""

    def __init__(self, mounts: MountPlan, isolation: Isolation, scratch: Path) -> None:
        self.copy = scratch / "fs"
        self._mounts = mounts
        self._isolation = isolation
        self._scratch = scratch

    def inside(self, path: Path) -> Path:
        """The name under which Claude Code finds this path, and so does a command."""
        return path if self._isolation.at_real_paths else Path(below(self.copy, str(path)))

    def seen_by_commands(self, path: Path) -> Path:
        """What a command gets when it resolves this path."""
        return path if self._isolation.commands_see_real_paths else self.inside(path)

    def translate(self, text: str) -> str:
        """Point the real paths in a command at the attempt's own copy."""
        pattern = self.real_paths
        return re.sub(pattern, lambda _: str(self.copy), text) if pattern else text

    @cached_property
    def real_paths(self) -> str | None:
        """A pattern for the spot before each real path, however its spaces are quoted."""
        if self._isolation.at_real_paths:
            return None

        def spelt(path: Path) -> str:
            return "".join(rf"[\\\"']{{0,2}}{re.escape(each)}" for each in str(path)[1:])

        paths = "|".join(map(spelt, [*self._mounts.own, self._mounts.temp, Path("/tmp")]))
        ours = re.escape(str(self._scratch.parent))
        return rf"(?<![\w./~}})-])(?<![\w}})][\"'])(?!{ours})(?=/(?:{paths})(?![\w.-]))"

    def link_target(self, target: Path) -> Path:
        """Where a copied link leads: never to a real file, which a write through it would change.

        A program outside the copy, such as a virtual environment's Python, gets a launcher.
        """
        is_program = os.path.isfile(target) and os.access(target, os.X_OK)
        if self._isolation.commands_see_real_paths or target in self._mounts.own or not is_program:
            return self.inside(target)
        launcher = self._scratch / "launchers" / digest(str(target))
        launcher.parent.mkdir(exist_ok=True)
        launcher.write_bytes(
            os.fsencode(f'#!/bin/bash\nexec -a "$0" {shlex.quote(str(target))} "$@"\n')
        )
        launcher.chmod(0o700)
        return launcher
