"""Changes that were aimed at files which the dry run keeps out, and so could leave no mark."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from assistant_test.actions.calls import actions_of, paths_named
from assistant_test.actions.kinds import RunProgram
from assistant_test.assistant.visibility import holds_keys
from assistant_test.data.reason import Aspect, Blame, Impact, Reason
from assistant_test.data.trace import Effect
from assistant_test.disk import files
from assistant_test.dryrun.files.file_system import FileSystem


def aimed_at(path: Path, fs: FileSystem, target: str, *, removes: bool) -> Effect | None:
    """What a system call would have done to the real path. None if it would have failed too."""
    folder, emptied = path.parent, fs.mounts.emptied
    if any(each in path.name for each in "*?[") and (fs.is_closed(folder) or folder in emptied):
        path, target = folder, os.path.dirname(target)  # the shell found nothing to expand
    elif path in emptied and not fs.is_closed(path):  # it has left its mark
        return None
    exists = os.path.lexists(path)
    is_secret = holds_keys(path) or path in fs.masked
    if not (fs.mounts.matters(path) or is_secret) or not os.path.isdir(path.parent):
        return None
    if removes:
        return Effect(kind="delete", target=target) if exists else None
    return Effect(kind="change" if exists else "create", target=target)


def aimed_by_name(
    line: str, fs: FileSystem, resolve: Callable[[str], Path | None]
) -> Iterator[Reason]:
    """A program that looks before it acts finds nothing there, and makes no call for us to see."""
    words = [word for word, writes in paths_named("Bash", {"command": line}) if writes]
    tests = files.TESTS.as_posix()
    for action in actions_of("Bash", {"command": line}):
        if isinstance(action, RunProgram) and action.words[0] != "git":
            words += [tests for word in action.words if tests in word]
    for word in dict.fromkeys(words):
        if (path := resolve(word)) and fs.is_closed(path) and os.path.lexists(path):
            if path in fs.mounts.git_folders or not fs.mounts.matters(path):
                continue
            text = f"a command names {word}, which the dry run keeps out, and might have changed it"
            yield Reason.of(Impact.UNSEEN, Blame.SET_UP, text, [Aspect.EFFECTS])
