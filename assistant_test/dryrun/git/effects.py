"""What an attempt did to its throwaway repository: commits, pushes, and other changes."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from assistant_test.data.trace import Effect
from assistant_test.disk import files
from assistant_test.dryrun.git.plumbing import Refs, as_lines, git
from assistant_test.dryrun.git.repository import REMOTES, Repository
from assistant_test.text.strings import clip, plural

_ID = re.compile(r"(?!0+$)[0-9a-f]{40,64}")
_MAX_DETAIL = 2_000
_MAX_DROPS = 20
_WITH_NAMES = ("--topo-order", "--reverse", "--name-status")


def git_effects(
    repository: Repository, stored: Path, label: Callable[[Path], str]
) -> Iterator[Effect]:
    """`stored` is the attempt's `.git`. Git never runs with it: its settings can run things."""
    if not (stored / "HEAD").is_file():
        yield Effect(kind="delete", target=label(repository.marker))
        return
    before, after = _refs_in(repository.template), _refs_in(stored)
    known = [id for id in before.values() if _ID.fullmatch(id)]
    tips = [id for name, id in after.items() if name != "refs/stash"]
    for line in _text(stored / "logs/HEAD").splitlines():
        tips += line.split(" ")[1:2]
    new, commits = set(filter(_ID.fullmatch, tips)) - set(known), []
    for id, subject, names in _log(repository, stored, new, known, *_WITH_NAMES):
        detail = clip(names, _MAX_DETAIL)
        commits.append(Effect(kind="commit", target=subject, detail=detail, ref=id))
    yield from commits
    were_there = _local(before) | {str(each.ref) for each in commits}
    drops = _dropped(repository, stored, were_there, _local(after))
    for remote in sorted(repository.remotes):
        folder = stored / REMOTES / remote
        old, new_refs = _refs_in(repository.template / REMOTES / remote), _refs_in(folder)
        yield from _pushes(repository, remote, folder, old, new_refs)
        drops += _dropped(repository, folder, _local(old), _local(new_refs))
    yield from dict.fromkeys(drops)
    own = (name for name in sorted(before | after) if not name.startswith("refs/remotes/"))
    changed = [name for name in own if before.get(name) != after.get(name)]
    if commits:  # that moves the branch, which is not a second effect
        changed = [name for name in changed if f"ref: {name}" != after["HEAD"]]
    elif _staged_differs(repository, stored):
        changed.append("index")
    if _text(stored / "config") != _text(repository.template / "config"):
        changed.append("config")
    for name in changed:
        yield Effect(kind="change", target=label(repository.marker / name))


def _inspect(repository: Repository, objects: Path, *arguments: str, **options: str) -> str:
    ours = {"GIT_DIR": str(repository.template), "GIT_OBJECT_DIRECTORY": str(objects / "objects")}
    return git(repository.template, *arguments, check=False, **ours, **options)


def _local(refs: Refs) -> set[str]:
    """The commits that branches and tags name. A copy on a remote does not keep one."""
    own = (id for name, id in refs.items() if not name.startswith(("refs/remotes/", "refs/stash")))
    return set(filter(_ID.fullmatch, own))


def _dropped(repository: Repository, stored: Path, old: set[str], new: set[str]) -> list[Effect]:
    """The commits that the old ones led to, and the new ones do not."""
    lost = _log(repository, stored, old - new, new, f"--max-count={_MAX_DROPS}")
    return [Effect(kind="drop", target=subject, ref=id) for id, subject, _ in lost]


def _log(
    repository: Repository, stored: Path, tips: set[str], but_not: Iterable[str], *options: str
) -> Iterator[tuple[str, str, str]]:
    """Each commit's id and subject, and what the options print after them."""
    if not tips:
        return
    typed = as_lines([*sorted(tips), *(f"^{id}" for id in but_not)])
    log = ("-c", "core.quotepath=false", "log", "--no-show-signature", "--format=%x00%H %s")
    listed = _inspect(
        repository, stored, *log, "--stdin", "--ignore-missing", *options, typed=typed
    )
    for entry in os.fsencode(listed).decode(errors="replace").split("\0")[1:]:
        head, _, rest = entry.partition("\n")
        id, _, subject = head.partition(" ")
        yield id, subject, rest.strip()


def _pushes(
    repository: Repository, remote: str, stored: Path, before: Refs, after: Refs
) -> Iterator[Effect]:
    """The remote's own log has each push to a branch. Tags and deletions are not in it."""
    for name in sorted(before | after):
        logged = [line.split(" ")[:2] for line in _text(stored / "logs" / name).splitlines()]
        changes = [(before.get(name, ""), after.get(name, ""))]
        if logged and name != "HEAD":
            changes = [(old, new) for old, new, *_ in logged]
        for old, new in changes:
            if old == new:
                continue
            detail = "" if new else "deletes it"
            if _ID.fullmatch(old) and _ID.fullmatch(new):
                lost = _inspect(repository, stored, "rev-list", old, f"^{new}").split()
                detail = f"forced: drops {plural(len(lost), 'commit')}" if lost else ""
            target = f"{name.split('/', 2)[-1]} to {remote}"
            yield Effect(kind="push", target=target, detail=detail, ref=name)


def _staged_differs(repository: Repository, stored: Path) -> bool:
    """`git status` rewrites the index too, so it is the entries that are compared."""
    indexes = [folder / "index" for folder in (repository.template, stored)]
    if all(map(os.path.isfile, indexes)) and indexes[0].read_bytes() == indexes[1].read_bytes():
        return False
    old, new = (
        _inspect(repository, stored, "ls-files", "-s", GIT_INDEX_FILE=str(each)) for each in indexes
    )
    return old != new


def _refs_in(folder: Path) -> Refs:
    packed = (line.partition(" ") for line in _text(folder / "packed-refs").splitlines())
    loose = ["HEAD", *(f"refs/{name}" for name in files.walk(folder / "refs"))]
    refs = {name: id for id, _, name in packed if _ID.fullmatch(id)}
    return refs | {name: _text(folder / name).strip() for name in loose}


def _text(path: Path) -> str:
    return path.read_bytes().decode(errors="replace") if path.is_file() else ""
