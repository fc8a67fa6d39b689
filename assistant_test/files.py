"""Reading, writing and finding the user's files."""

import json
import os
import shutil
import uuid
from collections.abc import Collection, Iterator
from pathlib import Path, PurePath
from typing import Any

import platformdirs

from assistant_test.errors import AssistantTestError
from assistant_test.text import digest

KB = 1024
MB = 1024 * KB
TESTS = Path("persona/tests")
STATE_COPY = ".claude.json."
"""How the backups and drafts of Claude Code's state file begin. It may hold keys."""
_SECRET_NAMES = {
    *(".credentials.json", ".git-credentials", ".netrc", ".npmrc"),
    *(".ssh", ".aws", ".gnupg"),
}


def is_env_file(name: str) -> bool:
    template = name.endswith((".example", ".sample", ".template"))
    return (name.startswith(".env") or name.endswith(".env")) and not template


def is_secret(entry: PurePath | os.DirEntry[str]) -> bool:
    """Whether a file or folder holds keys, going by its name."""
    name = entry.name
    return name in _SECRET_NAMES or is_env_file(name) or name.startswith(STATE_COPY)


def lies_in_secret(path: Path) -> bool:
    return any(map(is_secret, [path, *path.parents]))


def holds_packages(folder: Path | os.DirEntry[str]) -> bool:
    """Installed dependencies are large, and no part of what the user writes."""
    if folder.name in (".venv", "venv"):  # a folder of notes may have that name too
        return os.path.exists(os.path.join(folder, "pyvenv.cfg"))
    return folder.name == "node_modules"


def read_text(path: Path, limit: int = 16 * MB, *, exact: bool = False) -> str:
    """The file as UTF-8. `exact` keeps its BOM and line ends, for writing it back."""
    try:
        if path.stat().st_size > limit:
            size = f"{limit // MB} MB" if limit >= MB else f"{limit // KB} KB"
            raise AssistantTestError(f"{path} is over the limit of {size}. Make it smaller.")
        text = path.read_bytes().decode() if exact else path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise AssistantTestError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except OSError as error:
        raise AssistantTestError(f"{path} cannot be read: {error.strerror}.") from None
    if "\0" in text:
        raise AssistantTestError(f"{path} is not UTF-8 text. Save it again as UTF-8.")
    return text


def read_json(path: Path, limit: int = 16 * MB) -> Any:
    try:
        return json.loads(read_text(path, limit))
    except json.JSONDecodeError as error:
        raise AssistantTestError(
            f"{path}:{error.lineno}: not valid JSON at column {error.colno}: {error.msg}. "
            "Look for a comment, a code fence, a trailing comma or a missing end."
        ) from None
    except (RecursionError, ValueError):
        raise AssistantTestError(f"{path}: this JSON is too deep or too large to read.") from None


def write_atomically(path: Path, text: str, *, unless_changed_from: str | None = None) -> bool:
    """Replace the file whole or not at all. False if it no longer holds the expected text."""
    target = path.resolve()  # keeps a symlink a symlink
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        if unless_changed_from is not None and target.read_bytes() != unless_changed_from.encode():
            return False
        draft.replace(target)
    except OSError as error:
        raise AssistantTestError(
            f"{path} cannot be written: {error.strerror}. Check the disk and the permissions."
        ) from None
    finally:
        if draft.exists():
            draft.unlink()
    return True


def cache_folder() -> Path:
    return platformdirs.user_cache_path("assistant-test", ensure_exists=True)


def lock_file(subject: Path) -> Path:
    """Locks live outside the vault, where no sync client copies them."""
    return cache_folder() / f"{digest(str(subject.resolve()))}.lock"


def walk(folder: Path, skip: Collection[Path] = ()) -> Iterator[str]:
    """Relative paths of the visible files below a folder, following each symlinked folder once."""
    seen = {os.path.realpath(path) for path in skip}
    pending = [(str(folder), "")]
    while pending:
        current, prefix = pending.pop()
        real = os.path.realpath(current)
        if real in seen:
            continue
        seen.add(real)
        for entry in entries(current):
            if entry.name.startswith(".") or entry.name == "__pycache__" or holds_packages(entry):
                continue
            if entry.is_symlink() and not os.path.exists(entry):
                continue
            if entry.is_dir():
                # Links wait until last, so that a folder is listed under its own name.
                position = 0 if entry.is_symlink() else len(pending)
                pending.insert(position, (entry.path, f"{prefix}{entry.name}/"))
            elif entry.is_file():
                yield prefix + entry.name


def entries(folder: str | Path) -> list[os.DirEntry[str]]:
    """A folder's entries by name; none if it is missing or closed to us."""
    try:
        with os.scandir(folder) as found:
            return sorted(found, key=lambda entry: entry.name)
    except OSError:
        return []
