"""Sets of paths, names for them that hold on any machine, and the names of sync conflicts."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path


class PathSet:
    """Some paths, with everything below them."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._paths: list[Path] = []
        self._prefixes: tuple[str, ...] = ()
        for path in sorted(paths):
            if path not in self:
                self._paths.append(path)
                self._prefixes += (os.path.join(path, ""),)

    def __contains__(self, path: Path | str) -> bool:
        return f"{path}{os.sep}".startswith(self._prefixes)

    def __iter__(self) -> Iterator[Path]:
        return iter(self._paths)


class PlaceNames:
    """Writes `⟦vault⟧/kb` for `/home/mei/Notes/kb`, and back. Of two equal paths the first wins."""

    def __init__(self, **folders: Path) -> None:
        self._paths = {f"⟦{name}⟧": str(path) for name, path in folders.items()}
        self._names = {path: name for name, path in reversed(self._paths.items()) if len(path) > 1}
        longest_first = "|".join(map(re.escape, sorted(self._names, key=len, reverse=True)))
        self._path = re.compile(rf"(?<![\w/])(?:{longest_first})(?![\w-])", re.ASCII)

    def masked(self, text: str) -> str:
        return self._path.sub(lambda found: self._names[found[0]], text) if self._names else text

    def restored(self, text: str) -> str:
        if "⟦" in text:
            for name, path in self._paths.items():
                text = text.replace(name, path)
        return text


_MARK = re.compile(
    r" \d{1,2}| ?\(\d{1,2}\)| -? ?[Cc]opy( \d+)?"  # iCloud, Google Drive, a file manager
    r"|[ ._(（-].*([Cc]onflict|冲突).*"  # Dropbox, Syncthing, Nextcloud, Obsidian
    r"|-[A-Z][A-Z\d-]{2,}|-.*(MacBook|iMac|iPhone|iPad).*"  # OneDrive adds the computer's name
)


def possible_originals(name: str) -> Iterator[str]:
    """The names of which this could be a copy. It is one only if such a file exists."""
    stem, suffix = os.path.splitext(name)
    start = len(os.path.dirname(name)) + 1
    return (stem[:at] + suffix for at in range(start, len(stem)) if _MARK.fullmatch(stem, at))
