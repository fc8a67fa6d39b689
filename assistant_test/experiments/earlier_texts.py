"""What a file held at an earlier run, from our own history or from git."""

import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import cache
from itertools import chain
from pathlib import Path

from assistant_test.catalog.project_folders import repository_of
from assistant_test.disk import files
from assistant_test.dryrun.git.plumbing import GitError, git
from assistant_test.errors import AssistantTestError
from assistant_test.results.text_versions import KEPT_BYTES, Archive
from assistant_test.text.masking import redacted
from assistant_test.text.strings import digest

_SEARCHED_VERSIONS = 50


class EarlierTexts:
    """Looks for the files of one moment."""

    def __init__(self, archive: Archive, moment: datetime) -> None:
        self._archive = archive
        self._moment = moment
        self._commit = cache(self._commit_of)

    def with_hash(self, path: Path, hashed: str) -> bytes | None:
        """The very text that the run saw."""
        if (kept := self._archive.content_of(hashed)) is not None:
            return kept
        for each in chain(_unmasked(self._archive.text_of(hashed), path), _versions(path)):
            if digest(each) == hashed:
                return each
        return None

    def as_committed(self, path: Path) -> bytes | None:
        """A guess, since it may have had edits that were not committed yet."""
        with suppress(GitError):
            if (top := repository_of(path.resolve())) and (commit := self._commit(top)):
                return _blob(top, f"{commit}:{path.resolve().relative_to(top).as_posix()}")
        return None

    def deleted_below(self, folder: Path) -> Iterator[Path]:
        if (top := repository_of(folder.resolve())) and (commit := self._commit(top)):
            options = ("--name-only", "-z", "--no-renames", "--no-ext-diff", "--diff-filter=D")
            names = git(top, "diff", *options, commit, "--", str(folder), check=False)
            yield from (top / name for name in names.split("\0") if name)

    def _commit_of(self, top: Path) -> str:
        before = f"--before={self._moment.isoformat()}"
        with suppress(GitError):
            return git(top, "rev-list", "-1", "--first-parent", before, "HEAD").strip()
        return ""


def _unmasked(kept: str | None, path: Path) -> Iterator[bytes]:
    """A kept text has its keys masked. The lines that hold them may still be in today's file."""
    with suppress(AssistantTestError):
        today = files.read_text(path, KEPT_BYTES, exact=True)
        whole = dict(zip(redacted(today).splitlines(), today.splitlines(), strict=False))
        lines = (whole.get(line, line) for line in (kept or "").split("\n"))
        yield ("\r\n" if "\r\n" in today else "\n").join(lines).encode()


def _versions(path: Path) -> Iterator[bytes]:
    if not (top := repository_of(path.resolve())):
        return
    name = path.resolve().relative_to(top).as_posix()
    options = ("--raw", "--no-abbrev", "--no-renames", "--format=", f"-{_SEARCHED_VERSIONS}")
    with suppress(GitError):
        changes = git(top, "log", "--all", *options, "--", f":(literal){name}").splitlines()
        for blob in dict.fromkeys([f":{name}", *(line.split()[3] for line in changes if line)]):
            with suppress(GitError):  # a deletion, or a file that is not staged
                yield _blob(top, blob)


def _blob(top: Path, name: str) -> bytes:
    return os.fsencode(git(top, "cat-file", "blob", name))
