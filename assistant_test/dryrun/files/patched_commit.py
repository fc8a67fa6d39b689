"""Puts a patch into the throwaway repository's last commit.

Else `git status` and `git diff` would show it, and a hook that commits would make it an effect.
"""

import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from assistant_test.dryrun.files.git import git


def amend(template: Path, top: Path, head: str, changes: Mapping[str, Path | None]) -> str:
    """`changes` are by name in the repository. The index gets them too. Returns the new commit."""
    run = partial(git, top, GIT_DIR=str(template), GIT_WORK_TREE=str(top))
    names = "".join(f"{name}\0" for name in changes)
    ignored = run("check-ignore", "-z", "--stdin", typed=names, check=False).split("\0")
    entries = []
    for name, stand_in in changes.items():
        if stand_in is None:
            entries.append(f"0 {'0' * len(head)}\t{name}\0")
        elif name not in ignored:
            blob = run("hash-object", "-w", "--no-filters", "--", str(stand_in)).strip()
            mode = "100755" if stand_in.stat().st_mode & 0o100 else "100644"
            entries.append(f"{mode} {blob}\t{name}\0")
    of_head: dict[str, Any] = {"GIT_INDEX_FILE": str(template.with_name("index"))}
    run("read-tree", head, **of_head)
    for index in ({}, of_head):
        run("update-index", "-z", "--index-info", typed="".join(entries), **index)
    tree = run("write-tree", "--missing-ok", **of_head).strip()
    commit = re.sub(r"\Atree \w+", f"tree {tree}", run("cat-file", "commit", head))
    return run("hash-object", "-w", "--literally", "-t", "commit", "--stdin", typed=commit).strip()
