"""The names that sync clients give to their second copy of a file."""

import os
import re
from collections.abc import Iterator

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
