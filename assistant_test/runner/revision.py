"""The assistant as it was committed at a git revision, unpacked away from the checkout."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from assistant_test import files
from assistant_test.assistant import Assistant
from assistant_test.errors import AssistantTestError, describe
from assistant_test.redaction import is_env_file
from assistant_test.text import excerpt


@contextmanager
def checked_out(assistant: Assistant, revision: str) -> Iterator[tuple[Assistant, str]]:
    """The older assistant, and its commit. A vault outside the repository stays today's."""
    repository = Path(_git(assistant.project, "rev-parse", "--show-toplevel")).resolve()
    commit = _git(repository, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    with tempfile.TemporaryDirectory(prefix="assistant-test-") as scratch:
        tree = Path(scratch).resolve() / "tree"
        # A private index leaves the user's own index and work tree as they are.
        private = {"GIT_INDEX_FILE": str(tree.with_name("index"))}
        _git(repository, "read-tree", commit, **private)
        _git(repository, "checkout-index", "--all", f"--prefix={tree}/", **private)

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
            needed = is_env_file(entry.name) or entry.name in files.PACKAGE_FOLDERS
            if needed and not os.path.lexists(project / entry.name):
                (project / entry.name).symlink_to(entry.path)
        yield (
            replace(assistant, project=project, vault=vault if vault.is_dir() else assistant.vault),
            commit,
        )


def _git(folder: Path, *arguments: str, **variables: str) -> str:
    command = ["git", "-C", str(folder), *arguments]
    try:
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
    except OSError as error:
        raise AssistantTestError(f"--at needs git: {describe(error)}.") from None
    if done.returncode:
        raise AssistantTestError(
            f"--at needs a revision of the git repository that holds {folder}. "
            f"git says: {excerpt(done.stderr, 120)}"
        )
    return done.stdout.strip()
