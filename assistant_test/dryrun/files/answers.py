"""Where the answers lie: cases, results, recordings and other tools' evals, and their history."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from assistant_test import files
from assistant_test.assistant import Assistant

_OLD_VERSIONS = (".trash", ".stversions", ".smart-env")
_REMOTE_URL = re.compile(r"^\s*(?:push)?url\s*=\s*\"?(?:file://)?([^:\n]*?)\"?\s*$", re.MULTILINE)


def answer_paths(assistant: Assistant) -> Iterator[Path]:
    tests = {assistant.tests, assistant.vault / files.TESTS}
    tests |= {path.resolve() for path in (*tests, assistant.tests / "cases.md")}
    found = [*tests, *(assistant.vault / name for name in _OLD_VERSIONS)]
    found += (folder.resolve() for folder in assistant.recording_folders)
    owners = [
        route.path.parent for route in assistant.catalog if route.kind == "skill" and route.path
    ]
    owners += (plugin.root for plugin in assistant.plugins)
    found += (folder.resolve() / files.EVALS for folder in owners)
    for marker in filter(
        os.path.exists, (each / ".git" for path in tests for each in path.parents)
    ):
        found.append(marker)
        if marker.is_file():  # a worktree or a submodule keeps its history elsewhere
            store = marker.parent / files.read_text(marker).removeprefix("gitdir:").strip()
            store = store.resolve()
            found.append(store.parents[1] if store.parent.name == "worktrees" else store)
        if (config := found[-1] / "config").is_file():  # a remote on this machine has them too
            remotes = (
                marker.parent / os.path.expanduser(url)
                for url in _REMOTE_URL.findall(files.read_text(config))
            )
            found += [
                each.resolve() for each in remotes if not marker.is_relative_to(each.resolve())
            ]
    return (
        Path(os.path.realpath(path.parent), path.name) for path in filter(os.path.exists, found)
    )
