"""The exact command that would run something again."""

import shlex

from assistant_test.data.run import Run
from assistant_test.workspace.workspace import Workspace


def command_for(workspace: Workspace, like: Run | None, *arguments: str) -> str:
    """With the backend, profile and one-off model of an earlier run."""
    assistant = workspace.assistant
    words = ["assistant-test", *arguments, "--vault", str(assistant.vault)]
    if assistant.project != assistant.vault:
        words += ["--project", str(assistant.project)]
    if like:
        # Naming the usual model would make the run a one-off, which later runs look past.
        model = like.one_off_model
        for flag, value in (
            ("--backend", like.backend),
            ("--model", model),
            ("--profile", like.profile),
        ):
            if value:
                words += [flag, value]
    return shlex.join(words)
