"""The throwaway repositories that take the place of each real `.git`."""

import os
import re
import shutil
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from assistant_test.assistant.redaction import Redactor
from assistant_test.disk import files
from assistant_test.disk.patch import Patch
from assistant_test.disk.paths import PathSet
from assistant_test.dryrun.files.file_system import FileSystem
from assistant_test.dryrun.files.mount_plan import MountPlan
from assistant_test.dryrun.git.history import FilteredHistory, UnseenPaths, names_in
from assistant_test.dryrun.git.plumbing import (
    Config,
    GitError,
    Refs,
    as_lines,
    config_text,
    create,
    git,
)
from assistant_test.errors import AssistantTestError, describe

REMOTES = "dry-run"
"""The folder in `.git` with a bare repository for each remote, and the name of their protocol."""
_FORMAT = re.compile(r"core\.repositoryformatversion|extensions\.objectformat")
# By list, since a credential can be in a header, a helper, a rewritten address or a filter.
_HARMLESS = re.compile(
    r"user\.(name|email|useconfigonly)|init\.defaultbranch|alias\..*|(log|status)\.\w+"
    r"|core\.(autocrlf|eol|filemode|hookspath|ignorecase|precomposeunicode|quotepath|symlinks)"
    r"|branch\..*\.(remote|merge|rebase|pushremote)|remote\..*\.(url|pushurl|fetch|push)"
    r"|remote\.pushdefault|push\.(default|autosetupremote|followtags)|pull\.(rebase|ff)"
    r"|rebase\.autostash|merge\.(ff|autostash)|diff\.renames|commit\.cleanup"
)
_REMOTE_URL = re.compile(r"remote\..+\.url")
_SUBMODULE = "160000"
_LOGIN = re.compile(r"(?<=://)(?!git@)[^/\s]*@|\?\w+=[^\s\"']*")
_OURS = {
    "core.bare": "false",
    "core.logallrefupdates": "true",
    # Only size and time survive a copy or an overlay; else git would hash every file again.
    "core.checkstat": "minimal",
    "core.trustctime": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
}


class Repositories:
    """Those of one run. They are made for the first command, so a run with none pays nothing."""

    def __init__(
        self, mounts: MountPlan, scratch: Path, patch: Patch, ours: list[Path], redactor: Redactor
    ) -> None:
        """`ours` are the files that the dry run has in another form."""
        self.failures: list[str] = []
        self._making = threading.Lock()
        self._mounts = mounts
        self._scratch = scratch
        self._patch = patch
        self._ours = ours
        self._redactor = redactor

    @cached_property
    def all(self) -> "list[Repository]":
        made, mounts = [], self._mounts
        left_out = PathSet([mounts.claude_home / "plugins", *mounts.denied])
        for number, marker in enumerate(sorted(mounts.git_folders)):
            if marker.parent in left_out:
                continue
            try:
                repository = Repository(marker, mounts, self._scratch / str(number), self._redactor)
                repository.take_in(self._patch, self._ours)
                made.append(repository)
            except (AssistantTestError, OSError) as error:
                why = describe(error)
                self.failures.append(f"the dry run has no repository at {marker.parent}: {why}")
        return made

    def install(self, fs: FileSystem) -> None:
        with self._making:
            repositories = self.all
        for repository in repositories:
            fs.fetch(repository.top)
            shutil.copytree(repository.template, fs.mirror.path(repository.marker))
            fs.repositories[repository.marker] = repository.objects
        personal = self._mounts.home / ".gitconfig"
        if personal not in self._mounts.own and self._personal_config:
            fs.replace(personal, self._personal_config)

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
            return config_text(_harmless(_config_of(self._mounts.home, "--global"), self._redactor))
        return ""


class Repository:
    """A template, made once a run: branches, recent history, the index, hooks and remotes."""

    def __init__(self, marker: Path, mounts: MountPlan, scratch: Path, redactor: Redactor) -> None:
        """`marker` is the real `.git`."""
        if not marker.is_dir() and marker not in mounts.roots and marker not in mounts.private:
            raise GitError("it is a worktree that is larger than the vault and the project")
        self.marker = marker
        self.top = top = marker.parent
        self.template = scratch / "template"
        self._unseen = UnseenPaths(top, mounts)
        self._git = partial(git, top, GIT_DIR=str(self.template), GIT_WORK_TREE=str(top))

        where = git(top, "rev-parse", "--git-common-dir", "--git-path", "index")
        store, index = (top / line for line in where.splitlines())
        real_config = list(_config_of(top))
        self._kind = [(key, value) for key, value in real_config if _FORMAT.fullmatch(key)]
        self._config = _harmless(real_config, redactor)
        self.remotes = {key[7:-4] for key, _ in self._config if _REMOTE_URL.fullmatch(key)}

        self._tracked, staged = [], []
        for line in git(top, "ls-files", "-sz").split("\0")[:-1]:
            about, name = line.split("\t", 1)
            mode, id, _ = about.split()
            self._tracked.append(name)
            if mode != _SUBMODULE and not self._unseen.part_of(name):
                staged.append(id)
        history = FilteredHistory(store.resolve(), self._kind, scratch / "staging", self._unseen)
        tips, links = _refs_of(top)
        self.refs = history.filtered(tips, staged) | links
        self.objects = history.objects

        self._create()
        if index.is_file():
            for path in [index, *index.parent.glob("sharedindex.*")]:
                shutil.copy2(path, self.template)
        for entry in files.entries(store / "hooks"):
            if entry.is_file() and not entry.name.endswith(".sample"):
                shutil.copy(entry, self.template / "hooks")
        self._exclude(mounts, store, dict(real_config))

    def _create(self) -> None:
        helpers = [(f"remote.{name}.vcs", REMOTES) for name in sorted(self.remotes)]
        config = [*self._kind, *self._config, *helpers, *_OURS.items()]
        create(self.template, self.refs, [self.objects], config)
        bare = [*self._kind, *(_OURS | {"core.bare": "true"}).items()]
        for remote in self.remotes:  # each holds what it did when it was last fetched from
            prefix, branches = f"refs/remotes/{remote}/", {}
            for name, id in self.refs.items():
                if name.startswith(prefix) and name != f"{prefix}HEAD":
                    branches[f"refs/heads/{name.removeprefix(prefix)}"] = id
            create(self.template / REMOTES / remote, branches, [self.objects], bare)

    def _exclude(self, mounts: MountPlan, store: Path, config: dict[str, str]) -> None:
        usual = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
        personal = Path(os.path.expanduser(config.get("core.excludesfile", usual)))
        lists = [path.read_bytes() for path in (personal, store / "info/exclude") if path.is_file()]
        # What is closed but still stands there would otherwise show as new, and be added.
        present = names_in(self.top, mounts.configs | mounts.denied)
        above = {each for root in mounts.roots for each in root.parents}
        for folder in names_in(self.top, above):
            beside = names_in(self.top, map(Path, files.entries(self.top / folder)))
            present += filter(self._unseen.part_of, beside)
        lists += [os.fsencode("/" + re.sub(r"[*?\[\\ ]", r"\\\g<0>", name)) for name in present]
        (self.template / "info/exclude").write_bytes(b"\n".join([*lists, b""]))

    def take_in(self, patch: Patch, ours: list[Path]) -> None:
        """So that git shows no change for the patch, for what is unseen, or for files of `ours`."""
        if patch:
            self._amend(patch)
        unseen = set(filter(self._unseen.part_of, self._tracked))
        replaced = set(names_in(self.top, ours)).intersection(self._tracked) - unseen
        for change, names in {"--force-remove": unseen, "--skip-worktree": replaced}.items():
            if names:
                self._git("update-index", change, "-z", "--stdin", typed=as_lines(names, "\0"))

    def _amend(self, patch: Patch) -> None:
        """The last commit and the index both get the patch."""
        head = self.refs.get(self.refs.get("HEAD", "").removeprefix("ref: "), self.refs.get("HEAD"))
        if not head or head.startswith("ref: "):
            return
        if not (entries := as_lines(self._index_entries(patch, no_id="0" * len(head)), "\0")):
            return
        of_head: dict[str, Any] = {"GIT_INDEX_FILE": str(self.template.with_name("index"))}
        self._git("read-tree", head, **of_head)
        for index in ({}, of_head):
            self._git("update-index", "-z", "--index-info", typed=entries, **index)
        tree = self._git("write-tree", "--missing-ok", **of_head).strip()
        text = re.sub(r"\Atree \w+", f"tree {tree}", self._git("cat-file", "commit", head))
        new = self._git("hash-object", "-w", "--literally", "-t", "commit", "--stdin", typed=text)
        self.refs |= {name: new.strip() for name, id in self.refs.items() if id == head}
        self._create()
        for remote in self.remotes:
            objects = self.template / REMOTES / remote / "objects"
            shutil.copytree(self.template / "objects", objects, dirs_exist_ok=True)
        self._tracked = self._git("ls-files", "-z").split("\0")[:-1]

    def _index_entries(self, patch: Patch, no_id: str) -> Iterator[str]:
        gone = tuple(f"{each}/" for each in names_in(self.top, patch.removed))
        for name in self._tracked:
            if f"{name}/".startswith(gone):
                yield f"0 {no_id}\t{name}"
        written = []
        for name in names_in(self.top, patch.written):
            is_untracked = name not in self._tracked and (self.top / name).exists()
            if not (is_untracked or self._unseen.part_of(name)):
                written.append(name)
        typed = as_lines(written, "\0")
        ignored = self._git("check-ignore", "-z", "--stdin", typed=typed, check=False).split("\0")
        for name in set(written) - set(ignored):
            stand_in = patch.written[self.top / name]
            blob = self._git("hash-object", "-w", "--no-filters", "--", str(stand_in)).strip()
            mode = "100755" if stand_in.stat().st_mode & 0o100 else "100644"
            yield f"{mode} {blob}\t{name}"


def _harmless(config: Iterable[tuple[str, str]], redactor: Redactor) -> Config:
    """An alias may hold an address with a login, too."""
    kept = ((key, value) for key, value in config if _HARMLESS.fullmatch(key))
    return [(key, redactor.text(_LOGIN.sub("", value))) for key, value in kept]


def _config_of(top: Path, *options: str) -> Iterator[tuple[str, str]]:
    fields = git(top, "config", "-z", "--list", "--show-scope", "--includes", *options).split("\0")
    for scope, entry in zip(fields[::2], fields[1::2], strict=False):
        key, has_value, value = entry.partition("\n")
        if scope != "command":
            yield key, value if has_value else "true"


def _refs_of(top: Path) -> tuple[Refs, Refs]:
    """Those that name a commit, and those that name another ref."""
    commit = "%(if)%(*objectname)%(then)%(*objectname)%(else)%(objectname)%(end)"
    shape = f"--format=%(refname) {commit} %(symref)"
    listed = git(top, "for-each-ref", shape, "refs/heads", "refs/remotes", "refs/tags")
    rows = [line.split(" ") for line in listed.splitlines()]
    tips = {name: id for name, id, link in rows if not link}
    links = {name: f"ref: {link}" for name, _, link in rows if link}
    if head := git(top, "rev-parse", "-q", "--verify", "HEAD", check=False).strip():
        tips["HEAD"] = head
    if branch := git(top, "symbolic-ref", "-q", "HEAD", check=False).strip():
        links["HEAD"] = f"ref: {branch}"
    return tips, links
