"""All the git repositories that a dry run has, and putting them in place for an attempt."""

import shutil
import threading
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from assistant_test.assistant.redaction import Redactor
from assistant_test.disk.patch import Patch
from assistant_test.disk.paths import PathSet
from assistant_test.dryrun.files.git import GitError, config_text, git
from assistant_test.dryrun.files.mount_plan import MountPlan
from assistant_test.dryrun.files.repository import Repository, harmless_config
from assistant_test.dryrun.files.view import FileView
from assistant_test.errors import AssistantTestError, describe


class Repositories:
    """Made when the first command needs them, so that a run with none pays nothing."""

    def __init__(
        self,
        mounts: MountPlan,
        scratch: Path,
        replaced: Collection[Path],
        redactor: Redactor,
        patch: Patch,
    ) -> None:
        self.failures: list[str] = []
        self._making = threading.Lock()
        self._mounts = mounts
        self._scratch = scratch
        self._replaced = replaced
        self._redactor = redactor
        self._patch = patch

    @cached_property
    def all(self) -> list[Repository]:
        made, plugins = [], self._mounts.claude_home / "plugins"
        for number, marker in enumerate(sorted(self._mounts.git_folders)):
            if marker.is_relative_to(plugins) or marker.parent in PathSet(self._mounts.denied):
                continue
            try:
                scratch = self._scratch / str(number)
                made.append(
                    Repository(
                        marker, self._mounts, scratch, self._replaced, self._redactor, self._patch
                    )
                )
            except (AssistantTestError, OSError) as error:
                self.failures.append(
                    f"the dry run has no repository at {marker.parent}: {describe(error)}"
                )
        return made

    def install(self, view: FileView) -> None:
        with self._making:
            repositories = self.all
        for repository in repositories:
            view.layers.fetch(repository.top)
            shutil.copytree(repository.template, view.layers.mirror.path(repository.marker))
            view.layers.repositories.append(repository.marker)
            view.layers.histories.append(repository.objects)
        personal = self._mounts.home / ".gitconfig"
        if self._mounts.is_foreign(personal) and self._personal_config:
            view.layers.replace(personal, self._personal_config)

    @cached_property
    def status(self) -> str:
        """`git status --short` in the working folder, for a copy that does not hold every file."""
        mounts = self._mounts
        around = [each for each in self.all if mounts.workdir.is_relative_to(each.top)]
        if not around:
            return ""
        top, template = around[-1].top, around[-1].template
        closed = PathSet(mounts.answers | mounts.secrets)
        left_out = [f":(exclude,literal){path}" for path in closed if path.is_relative_to(top)]
        where = {"GIT_DIR": str(template), "GIT_WORK_TREE": str(top)}
        return git(mounts.workdir, "status", "--short", "--", ":/", *left_out, check=False, **where)

    @cached_property
    def _personal_config(self) -> str:
        """So that a repository which the assistant itself starts has an author too."""
        with suppress(GitError):
            return config_text(harmless_config(self._mounts.home, self._redactor, "--global"))
        return ""
