"""The assistant as it was committed at a git revision, unpacked away from the checkout."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from assistant_test.assistant.assistant import Assistant
from assistant_test.assistant.visibility import Closed, holds_keys
from assistant_test.disk import files
from assistant_test.dryrun.git.plumbing import GitError, create, git
from assistant_test.dryrun.scratch import scratch_folder
from assistant_test.errors import AssistantTestError


@contextmanager
def checked_out(assistant: Assistant, revision: str) -> Iterator[Assistant]:
    """The older assistant. A vault outside the repository stays today's."""
    try:
        repository = Path(git(assistant.project, "rev-parse", "--show-toplevel").strip()).resolve()
        commit = git(
            repository, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}"
        ).strip()
    except GitError as error:
        raise AssistantTestError(
            f"'{revision}' is no git revision of {assistant.project}. {error}"
        ) from None
    with scratch_folder() as scratch:
        tree = scratch / "tree"
        # A private index leaves the user's own index and work tree as they are.
        index = str(tree.with_name("index"))
        git(repository, "read-tree", commit, GIT_INDEX_FILE=index)
        git(repository, "checkout-index", "--all", f"--prefix={tree}/", GIT_INDEX_FILE=index)
        _as_repository(tree, repository, commit)

        def moved(path: Path) -> Path:
            return tree / path.relative_to(repository) if path.is_relative_to(repository) else path

        for link in [path for path in tree.rglob("*") if path.is_symlink()]:
            target = os.path.normpath(
                repository / link.parent.relative_to(tree) / os.readlink(link)
            )
            link.unlink()
            link.symlink_to(moved(Path(target)))
        project, vault = moved(assistant.project), moved(assistant.vault)
        if not project.is_dir():
            raise AssistantTestError(f"{assistant.project} is not in the commit {revision}.")
        _bring_what_git_lacks(assistant, repository, tree)
        if not vault.is_dir():
            vault = assistant.vault
        yield replace(assistant, known_notes=None, project=project, vault=vault, revision=commit)


def _bring_what_git_lacks(assistant: Assistant, repository: Path, tree: Path) -> None:
    """What git ignores is in no commit, so the older assistant gets today's."""
    ignored = ("--others", "--ignored", "--exclude-standard", "--directory", "-z")
    paths = [repository / name for name in git(repository, "ls-files", *ignored).split("\0")[:-1]]
    for entry in files.entries(assistant.project):
        if holds_keys(Path(entry.name)) or files.holds_packages(entry):
            paths.append(Path(entry))
    for path in paths:
        there = tree / path.relative_to(repository)
        why_closed = assistant.visibility.why_closed(path)
        if os.path.lexists(there) or why_closed is Closed.ANSWERS:
            continue
        if not there.parent.resolve().is_relative_to(tree):  # the commit has a link on the way
            continue
        with suppress(OSError):  # or a file in its folder's place
            there.parent.mkdir(parents=True, exist_ok=True)
            if path.is_file() and not path.is_symlink() and why_closed is not Closed.KEYS:
                shutil.copy2(path, there)
            elif path.is_dir() and not path.is_symlink() and assistant.tests.is_relative_to(path):
                shutil.copytree(path, there, symlinks=True)
            else:
                there.symlink_to(path)


def _as_repository(tree: Path, repository: Path, commit: str) -> None:
    """So that the older assistant has git too: today's branch and remotes, at that commit."""
    store = repository / git(repository, "rev-parse", "--git-common-dir").strip()
    branch = git(repository, "symbolic-ref", "-q", "HEAD", check=False).strip() or "refs/heads/main"
    upstream = git(repository, "for-each-ref", "--format=%(upstream)", branch).split()
    refs = {"HEAD": f"ref: {branch}", **dict.fromkeys([branch, *upstream], commit)}
    create(
        tree / ".git",
        refs,
        [store.resolve() / "objects"],
        [("include.path", str(store / "config"))],
    )
    for name in filter(os.path.isfile, [store / "shallow", tree.with_name("index")]):
        shutil.copy(name, tree / ".git")
