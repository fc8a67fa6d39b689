"""A repository's recent commits without the paths that an attempt must not see, kept in the cache.

The objects are copied, not borrowed: whoever can read the real store can read the cases in it.
"""

import io
import json
import os
import shutil
import time
from collections.abc import Iterable
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

from filelock import FileLock

from assistant_test.assistant.visibility import KEY_FILES
from assistant_test.catalog.claude_config import read_object
from assistant_test.disk import files
from assistant_test.disk.paths import PathSet
from assistant_test.dryrun.files.mount_plan import MountPlan
from assistant_test.dryrun.git.plumbing import Config, Refs, as_lines, create, git, quoted
from assistant_test.text.strings import digest

RECENT_COMMITS = 2_000
_MAX_PACKS = 30
_UNUSED_SECONDS = 7 * 86_400


class UnseenPaths:
    """Which names in a repository the attempt does not see, today or in any commit."""

    def __init__(self, top: Path, mounts: MountPlan) -> None:
        self._top = top
        self._mounts = mounts
        # The trash may once have held a copy of the cases, even if it is empty today.
        self._answers = PathSet([*mounts.answers, mounts.vault / ".trash"])
        self.part_of = cache(self._part_of)
        paths = names_in(top, {*mounts.closed, *self._answers, *mounts.roots})
        self.rules = str([KEY_FILES.pattern, *paths, *mounts.permissions.path_rules])
        """Changes whenever the answers here might."""

    def holds_answers(self, name: str) -> bool:
        return self._top / name in self._answers or f"/{files.TESTS.as_posix()}/" in f"/{name}/"

    def _part_of(self, name: str) -> str | None:
        """The topmost part of the name that is unseen."""
        folder = name.rpartition("/")[0]
        if folder and (above := self.part_of(folder)):
            return above
        mounts, path = self._mounts, self._top / name
        leads_in = path in mounts.roots or any(each.is_relative_to(path) for each in mounts.own)
        is_closed = path in mounts.closed or mounts.visibility.why_closed_as_named(path)
        return name if is_closed or self.holds_answers(name) or not leads_in else None


def names_in(top: Path, paths: Iterable[Path]) -> list[str]:
    """Of those paths that lie in the repository."""
    return [path.relative_to(top).as_posix() for path in sorted(paths) if path.is_relative_to(top)]


class FilteredHistory:
    """One repository's filtered objects. Only what is new since the last run is copied."""

    def __init__(self, real: Path, kind: Config, staging: Path, unseen: UnseenPaths) -> None:
        """`kind` holds the settings that say in which format the objects are."""
        self._folder = files.cache_folder() / "git" / digest(f"{_origin(real)}\n{unseen.rules}")
        self.objects = self._folder / "objects"
        self._config = [*kind, ("core.bare", "true")]
        self._unseen = unseen
        # All work on objects is done here, so that the real repository's own settings run nothing.
        self._staging = staging
        create(staging, {}, [real / "objects"], self._config)
        if (real / "shallow").is_file():
            shutil.copy(real / "shallow", staging)

    def filtered(self, tips: Refs, staged: Iterable[str]) -> Refs:
        """The refs that lead into recent history, with their new ids."""
        self._folder.parent.mkdir(mode=0o700, exist_ok=True)
        record = self._folder / "refs.json"
        with FileLock(files.lock_file(self._folder)):
            known = read_object(record)
            if known.get("real") != tips:
                known = {"real": tips, "ours": self._rewritten(tips)}
                self._store(known["ours"])
                files.write_atomically(record, json.dumps(known))
            self._copy(staged)
            os.utime(self._folder)
        for other in map(Path, files.entries(self._folder.parent)):
            if other.stat().st_mtime < time.time() - _UNUSED_SECONDS:
                shutil.rmtree(other, ignore_errors=True)
        return dict(known["ours"])

    def _git(self, *arguments: str, lines: Iterable[str] = ()) -> str:
        return git(self._staging, *arguments, typed=as_lines(lines), GIT_DIR=".")

    def _rewritten(self, tips: Refs) -> Refs:
        parents: dict[str, list[str]] = {}
        branches = [tip for name, tip in tips.items() if not name.startswith("refs/tags/")]
        for starts in filter(None, [[tips["HEAD"]] if "HEAD" in tips else [], branches]):
            listed = self._git(
                "rev-list", "--parents", f"-n{RECENT_COMMITS}", "--stdin", lines=starts
            )
            parents |= {commit: rest for commit, *rest in map(str.split, listed.splitlines())}
        if not parents:
            return {}
        changes = self._changes(parents)
        names = {name for each in changes.values() for name in each}
        for commit in parents:
            if set(parents[commit]) - parents.keys():
                names.update(self._git("ls-tree", "-rz", "--name-only", commit).split("\0")[:-1])
        unseen = set(filter(None, map(self._unseen.part_of, names)))
        removals = [f"D {quoted(path)}" for path in unseen]
        for commit, all_parents in parents.items():
            parents[commit] = [each for each in all_parents if each in parents]
        order = list(TopologicalSorter(parents).static_order())
        marks: dict[str, str] = {}
        stream = []
        for number, (commit, text) in enumerate(zip(order, self._texts(order), strict=True), 1):
            above = list(dict.fromkeys(marks[each] for each in parents[commit]))
            # The message of a commit that only edits the cases may well give an answer away.
            only_answers = changes[commit] and all(map(self._unseen.holds_answers, changes[commit]))
            if only_answers and len(above) == 1:
                marks[commit] = above[0]
            else:
                marks[commit] = f":{number}"
                stream += [*_imported(text, marks[commit], above), *removals]
        kept = {name: marks[tip] for name, tip in tips.items() if tip in marks}
        stream += [f"get-mark {mark}" for mark in kept.values()]
        ids = self._git(
            "fast-import", "--quiet", "--force", "--date-format=raw-permissive", lines=stream
        )
        return dict(zip(kept, ids.split(), strict=True))

    def _changes(self, commits: Iterable[str]) -> dict[str, list[str]]:
        changes: dict[str, list[str]] = {commit: [] for commit in commits}
        options = ("--stdin", "-r", "-m", "-z", "--root", "--name-only", "--no-renames")
        current: list[str] = []
        for word in self._git("diff-tree", *options, lines=changes).split("\0")[:-1]:
            if word in changes:
                current = changes[word]
            else:
                current.append(word)
        return changes

    def _texts(self, commits: list[str]) -> list[str]:
        listed = self._git("cat-file", "--batch", lines=commits)
        stream, texts = io.BytesIO(os.fsencode(listed)), []
        for _ in commits:
            texts.append(os.fsdecode(stream.read(int(stream.readline().split()[2]) + 1)[:-1]))
        return texts

    def _store(self, refs: Refs) -> None:
        if len(files.entries(self.objects / "pack")) > 2 * _MAX_PACKS:
            git(self._folder, "repack", "-adq", GIT_DIR=".")
        heads = {f"refs/heads/{number}": tip for number, tip in enumerate(refs.values())}
        # Until the objects are there, the earlier refs have to stand.
        if not self.objects.is_dir():
            create(self._folder, {}, [], self._config)
        options = ("--objects", "--no-object-names", "--missing=allow-any", "--stdin")
        self._copy(self._git("rev-list", *options, lines=refs.values()).split() if refs else [])
        create(self._folder, heads, [], self._config)

    def _copy(self, objects: Iterable[str]) -> None:
        checked = git(
            self._folder, "cat-file", "--batch-check", typed=as_lines(objects), GIT_DIR="."
        )
        if lacking := [line.split()[0] for line in checked.splitlines() if line.count(" ") == 1]:
            self._git(
                "pack-objects", "-q", "--window=0", str(self.objects / "pack/pack"), lines=lacking
            )


def _origin(store: Path) -> Path:
    """The repository of `--at` is new each time, and borrows all its objects from the real one."""
    lenders = store / "objects/info/alternates"
    borrows = lenders.is_file() and not files.entries(store / "objects/pack")
    return Path(files.read_text(lenders).strip()).parent if borrows else store


def _imported(commit: str, mark: str, parents: list[str]) -> list[str]:
    """A commit in the language of `git fast-import`. Unless something changes, it keeps its id."""
    head, _, message = commit.partition("\n\n")
    fields = dict(line.split(" ", 1) for line in head.split("\n") if line[0] != " " and " " in line)
    lines = ["reset refs/heads/work", "commit refs/heads/work", f"mark {mark}"]
    for name in ("author", "committer", "encoding"):
        if name in fields:
            lines.append(f"{name} {fields[name]}")
    lines.append(f"data {len(os.fsencode(message))}\n{message}")
    lines += (f"{'merge' if at else 'from'} {parent}" for at, parent in enumerate(parents))
    return [*lines, f'M 040000 {fields["tree"]} ""']
