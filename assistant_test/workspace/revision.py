"""The assistant as it was committed at a git revision, unpacked away from the checkout."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from assistant_test import files
from assistant_test.assistant import Assistant
from assistant_test.dryrun.files.git import GitError, create, git
from assistant_test.dryrun.scratch import scratch_folder
from assistant_test.errors import AssistantTestError


@contextmanager
def checked_out(assistant: Assistant, revision: str) -> Iterator[tuple[Assistant, str]]:
    """The older assistant, and its commit. A vault outside the repository stays today's."""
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
        for entry in files.entries(assistant.project):  # never committed, but needed to run
            needed = files.is_env_file(entry.name) or files.holds_packages(entry)
            if needed and not os.path.lexists(project / entry.name):
                (project / entry.name).symlink_to(entry.path)
        yield (
            replace(
                assistant,
                known_notes=None,
                project=project,
                vault=vault if vault.is_dir() else assistant.vault,
            ),
            commit,
        )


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
