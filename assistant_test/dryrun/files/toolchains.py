"""What the programs on the PATH need from the home folder, which is otherwise empty."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from assistant_test.disk import files
from assistant_test.disk.paths import PathSet

_BESIDE_THE_PROGRAMS = (
    *("bin", "sbin", "shims", "lib", "lib64", "libexec", "include"),
    # Where version managers and package managers keep what they have installed.
    *("versions", "version", "installs", "plugins", "pyenv.d", "tools", "install/global"),
)
"""By list, since `~/.local` and `~/.cargo` also hold other programs' keys."""
_SIGNS_OF_AN_ENVIRONMENT = ("pyvenv.cfg", "conda-meta")
_MOST_STEPS = 20


def toolchain_paths(private: PathSet, is_too_wide: Callable[[Path], bool]) -> Iterator[Path]:
    """The folders and files to lend, read-only. Outside `private` all is readable anyway."""
    folders = [Path(each) for each in os.get_exec_path() if os.path.isabs(each)]
    folders += [Path(sys.prefix, "bin"), Path(sys.base_prefix, "bin")]
    wanted: set[Path] = set()
    for folder in folders:
        if folder in private or folder.resolve() in private:
            wanted.update(_installation(folder, is_too_wide))
            for program in files.entries(folder):
                for step in _steps_to_run(Path(program), private):
                    wanted.update(_needed_by(step, is_too_wide))
    for path in filter(os.path.exists, wanted):
        for form in (path, path.resolve()):
            if form in private and not is_too_wide(form):
                yield form


def entries_near_the_top(toolchains: Iterable[Path]) -> Iterator[Path]:
    """Where an owner might keep a key. Installed packages are too many to go through."""
    for folder in toolchains:
        for entry in files.entries(folder):
            yield Path(entry)
            if entry.is_dir(follow_symlinks=False) and not folder.name.startswith("lib"):
                yield from map(Path, files.entries(entry.path))


def _installation(folder: Path, is_too_wide: Callable[[Path], bool]) -> list[Path]:
    prefix = folder.parent
    if folder.name not in ("bin", "shims") or is_too_wide(prefix):
        return [folder]
    if any(os.path.exists(prefix / name) for name in _SIGNS_OF_AN_ENVIRONMENT):
        return [prefix]
    return [prefix / name for name in _BESIDE_THE_PROGRAMS]


def _needed_by(program: Path, is_too_wide: Callable[[Path], bool]) -> list[Path]:
    if "node_modules" in program.parts:
        return [Path(*program.parts[: program.parts.index("node_modules") + 1])]
    if program.parent.name == "bin":
        return _installation(program.parent, is_too_wide)
    return [program]


def _steps_to_run(program: Path, private: PathSet) -> Iterator[Path]:
    """Each link on the way to the program's file, and then the same for its interpreter."""
    for _ in range(_MOST_STEPS):
        if program.is_symlink():
            program = Path(os.path.normpath(program.parent / os.readlink(program)))
        elif interpreter := _interpreter_of(program):
            program = interpreter
        else:
            return
        if program not in private or not program.is_file():
            return
        yield program


def _interpreter_of(script: Path) -> Path | None:
    with suppress(OSError):
        if script.is_file():
            with script.open("rb") as file:
                if line := re.match(rb"#! ?(/\S+)", file.read(512)):
                    return Path(os.fsdecode(line[1]))
    return None
