"""Files that stand in for real ones, so that a variant of the assistant can be tried."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

from assistant_test.disk import files

FOLDER = "patches"
_ABSENT = Path(os.devnull, "absent")


@dataclass(frozen=True)
class Patch:
    """What the catalog and the dry run take some paths to hold. No real file changes."""

    stand_ins: Mapping[Path, Path | None] = field(default_factory=dict)
    """By path, the file that takes its place; None for a file or a folder that is taken away."""

    @classmethod
    def of(cls, contents: Mapping[Path, bytes | None], scratch: Path) -> Self:
        """The stand-ins are written below `scratch`, each with the real file's name and mode."""
        (folder := scratch / FOLDER).mkdir(exist_ok=True)
        stand_ins: dict[Path, Path | None] = dict.fromkeys(contents)
        for path, content in contents.items():
            if content is not None:
                stand_ins[path] = stand_in = Path(tempfile.mkdtemp(dir=folder), path.name)
                stand_in.write_bytes(content)
                if path.is_file():
                    shutil.copymode(path, stand_in)
                elif content.startswith(b"#!"):
                    stand_in.chmod(0o755)
        return cls(stand_ins)

    def __bool__(self) -> bool:
        return bool(self.stand_ins)

    def __or__(self, later: "Patch") -> "Patch":
        return Patch({**self.stand_ins, **later.stand_ins})

    @cached_property
    def written(self) -> dict[Path, Path]:
        """By where a write to the path would go, which is through any link."""
        return {_real(path): stand_in for path, stand_in in self.stand_ins.items() if stand_in}

    @cached_property
    def removed(self) -> set[Path]:
        """A link goes together with what it leads to."""
        gone = (path for path, stand_in in self.stand_ins.items() if stand_in is None)
        return {each for path in gone for each in (_real(path), _real(path.parent) / path.name)}

    def source(self, path: Path) -> Path:
        """The file to read instead. For one that is taken away, there is none."""
        if not self.stand_ins:
            return path
        real = _real(path)
        is_gone = not self.removed.isdisjoint([real, *real.parents])
        return self.written.get(real, _ABSENT if is_gone else path)

    def names_in(self, folder: Path) -> list[str]:
        names = (entry.name for entry in files.entries(folder))
        kept = {name for name in names if self.source(folder / name) != _ABSENT}
        return sorted(kept | {name.partition("/")[0] for name in self._added_below(folder)})

    def walk(self, folder: Path) -> list[str]:
        """As `files.walk`, in order."""
        kept = {name for name in files.walk(folder) if self.source(folder / name) != _ABSENT}
        return sorted(kept | {name for name in self._added_below(folder) if "/." not in f"/{name}"})

    def _added_below(self, folder: Path) -> Iterator[str]:
        real = _real(folder) if self.written else folder
        return (path.relative_to(real).as_posix() for path in self.written if real in path.parents)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
