"""Reading, writing and finding the user's files."""

import json
import os
import re
import shutil
import tempfile
import time
import unicodedata
import uuid
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice, product
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

import platformdirs
from pydantic import BaseModel

from assistant_test.data.base import encodable
from assistant_test.errors import AssistantTestError
from assistant_test.text.strings import digest

KB = 1024
MB = 1024 * KB
TESTS = Path("persona/tests")
GIVEN = "given"
"""The folder there with the files that cases start from."""
EVALS = "evals"
"""The folder in a skill or a plugin where other tools keep its test cases."""
_DATALESS = 0x40000000
_UNUSED_SECONDS = 30 * 86_400
_State = TypeVar("_State", bound=BaseModel)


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


def text_or_none(path: Path, limit: int = 16 * MB, *, exact: bool = False) -> str | None:
    """None if it is missing, too large, or no text."""
    with suppress(AssistantTestError):
        return read_text(path, limit, exact=exact)
    return None


def read_json(path: Path, limit: int = 16 * MB) -> Any:
    return parse_json(read_text(path, limit), path)


def parse_json(text: str, path: Path) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise AssistantTestError(
            f"{path}:{error.lineno}: not valid JSON at column {error.colno}: {error.msg}. "
            "Look for a comment, a code fence, a trailing comma or a missing end."
        ) from None
    except (RecursionError, ValueError):
        raise AssistantTestError(f"{path}: this JSON is too deep or too large to read.") from None


def read_state(path: Path, shape: type[_State]) -> _State | None:
    """What we have saved there ourselves. None if it is missing or damaged."""
    with suppress(OSError, ValueError):
        return shape.model_validate_json(path.read_bytes())
    return None


def write_atomically(
    path: Path,
    content: str | bytes,
    *,
    private: bool = True,
    unless_changed_from: str | bytes | None = None,
) -> bool:
    """Replace the file whole or not at all. False if it no longer holds the expected text.

    Most of what we write quotes notes, so it is `private`. A file of the owner's keeps its mode.
    """
    target = path.resolve()  # keeps a symlink a symlink
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        # A rename would go through, and for root so would a write.
        if target.exists() and not (target.stat().st_mode & 0o222 and os.access(target, os.W_OK)):
            raise AssistantTestError(
                f"{path} is read-only, so it was left alone. Make it writable."
            )
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.touch(0o600 if private or target.exists() else 0o666)
        with draft.open("wb") as file:
            file.write(content if isinstance(content, bytes) else encodable(content).encode())
            file.flush()
            os.fsync(file.fileno())
        if target.exists() and not private:
            # Under root, the new file would otherwise be closed to the assistant's own user.
            with suppress(OSError, AttributeError):  # Windows has no owners
                os.chown(draft, target.stat().st_uid, target.stat().st_gid)
            shutil.copymode(target, draft)
        if isinstance(unless_changed_from, str):
            unless_changed_from = unless_changed_from.encode()
        if unless_changed_from is not None and target.read_bytes() != unless_changed_from:
            return False
        draft.replace(target)
    except OSError as error:
        raise AssistantTestError(
            f"{path} cannot be written: {error.strerror}. Check the disk and the permissions."
        ) from None
    finally:
        if os.path.exists(draft):
            draft.unlink()
    return True


def require_ours(path: Path, sign: str) -> None:
    """Refuse to replace a file that we did not write. Ours have a line that matches `sign`."""
    if not path.exists():
        return
    if path.is_file():
        with path.open(encoding="utf-8", errors="replace") as file:
            start = file.read(64 * KB)
        if not start.strip() or re.search(sign, start, re.MULTILINE):
            return
    raise AssistantTestError(
        f"{path} was not written by assistant-test, so it was left alone. Rename or move it."
    )


def remove(path: Path) -> None:
    """Remove a file or a tree, including folders that a command or the kernel locked."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    path.chmod(0o700)
    for entry in entries(path):
        if entry.is_dir(follow_symlinks=False):
            remove(Path(entry))
        else:
            os.unlink(entry)
    path.rmdir()


def temp_in_dry_run() -> Path:
    """The folder for temporary files that an attempt gets, empty."""
    return Path("/tmp" if os.path.isdir("/tmp") else tempfile.gettempdir()).resolve()


def cache_folder() -> Path:
    """For its owner alone. Where the home folder is read-only, it is among the temporary files."""
    spare = Path(tempfile.gettempdir(), f"assistant-test.cache-{digest(str(Path.home()))}")
    for folder in (platformdirs.user_cache_path("assistant-test"), spare):
        with suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            is_ours = os.name != "posix" or folder.lstat().st_uid == os.geteuid()
            if (is_ours or folder != spare) and os.access(folder, os.W_OK):
                return folder
    raise AssistantTestError("No cache folder can be written. Set XDG_CACHE_HOME to one that can.")


def cache_entry(kind: str, subject: str) -> Path:
    """Where to keep something that can be worked out again. What is unused for a month goes."""
    folder = cache_folder() / kind
    folder.mkdir(mode=0o700, exist_ok=True)
    path = folder / digest(subject)
    with suppress(OSError):
        os.utime(path)
    forget_unused(folder)
    return path


def forget_unused(folder: Path) -> None:
    for entry in entries(folder):
        with suppress(OSError):
            if entry.stat().st_mtime < time.time() - _UNUSED_SECONDS:
                os.unlink(entry)


def lock_file(subject: Path) -> Path:
    """Locks live outside the vault, where no sync client copies them."""
    return cache_folder() / f"{digest(str(subject.resolve()))}.lock"


def walk(folder: Path, skip: Collection[Path] = ()) -> Iterator[str]:
    """Relative paths of the visible files below a folder, following each symlinked folder once."""
    return (name for name, _ in walk_entries(folder, skip))


def walk_entries(folder: Path, skip: Collection[Path]) -> Iterator[tuple[str, os.DirEntry[str]]]:
    seen = {os.path.realpath(path) for path in skip}
    pending = [(str(folder), os.path.realpath(folder), "")]
    while pending:
        current, real, prefix = pending.pop()
        if real in seen:
            continue
        seen.add(real)
        for entry in entries(current):
            name, is_link = entry.name, entry.is_symlink()
            if name[0] == "." or (is_link and not os.path.exists(entry)):
                continue
            if entry.is_file():
                yield prefix + name, entry
            elif entry.is_dir() and name != "__pycache__" and not holds_packages(entry):
                below = os.path.realpath(entry) if is_link else os.path.join(real, name)
                # Links wait until last, so that a folder is listed under its own name.
                place = 0 if is_link else len(pending)
                pending.insert(place, (entry.path, below, f"{prefix}{name}/"))


def exists_as_typed(path: Path) -> bool:
    """Accents may be stored apart from their letters, as macOS does, and look the same."""
    return any(map(os.path.exists, spellings(path)))


def spellings(path: Path) -> Iterator[Path]:
    """Each part of the path with its accents joined or apart."""
    forms = (
        {part, *(unicodedata.normalize(f, part) for f in ("NFC", "NFD"))} for part in path.parts
    )
    yield path
    for parts in islice(product(*map(sorted, forms)), 256):
        yield Path(*parts)


def as_on_disk(path: Path) -> Path:
    """With its last part spelled as its folder lists it. On macOS, `.ENV` opens `.env`."""
    name = path.name
    may_be_another = not name.isascii() or os.path.lexists(path.parent / name.swapcase())
    if not (may_be_another and os.path.lexists(path)):
        return path
    names = [entry.name for entry in entries(path.parent)]
    wanted = _caseless(name)
    alike = (each for each in names if _caseless(each) == wanted)
    return path if name in names else path.parent / next(alike, name)


def _caseless(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def is_out_of_reach(path: str | Path) -> bool:
    """Whether iCloud has evicted the file, and cannot fetch it now. Reading it fetches it."""
    with suppress(OSError):
        if getattr(os.stat(path), "st_flags", 0) & _DATALESS:
            try:
                with open(path, "rb") as file:
                    file.read(1)
            except OSError:
                return True
    return False


def entries(folder: str | Path) -> list[os.DirEntry[str]]:
    """A folder's entries by name; none if it is missing or closed to us."""
    try:
        with os.scandir(folder) as found:
            return sorted(found, key=attrgetter("name"))
    except OSError:
        return []
