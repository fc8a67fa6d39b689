"""The throwaway repository that takes the place of a real `.git`."""

import os
import re
import shutil
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

from assistant_test.assistant.redaction import Redactor
from assistant_test.assistant.visibility import KEY_FILES
from assistant_test.disk import files
from assistant_test.disk.patch import Patch
from assistant_test.disk.paths import PathSet
from assistant_test.dryrun.files.file_system import FileSystem
from assistant_test.dryrun.files.mount_plan import MountPlan
from assistant_test.dryrun.git.history import FilteredHistory
from assistant_test.dryrun.git.plumbing import GitError, Refs, config_text, create, git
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


class Repository:
    """A template, made once a run: branches, recent history, the index, hooks and remotes."""

    def __init__(
        self,
        marker: Path,
        mounts: MountPlan,
        scratch: Path,
        replaced: Collection[Path],
        redactor: Redactor,
        patch: Patch,
    ) -> None:
        """`marker` is the real `.git`. `replaced` files are not to show as modified."""
        self.marker = marker
        self.top = marker.parent
        self.template = scratch / "template"
        if not marker.is_dir() and marker not in mounts.roots and marker not in mounts.private:
            raise GitError("it is a worktree that is larger than the vault and the project")
        self._mounts = mounts
        self._answers = PathSet(mounts.answers)
        self._closed = PathSet(mounts.answers | mounts.secrets | mounts.configs | mounts.denied)
        self._left_out = cache(self._left_out_part)
        where = git(self.top, "rev-parse", "--git-common-dir", "--git-path", "index")
        store, index = (self.top / line for line in where.splitlines())
        self._real_config = list(_config_of(self.top))
        kind = [(key, value) for key, value in self._real_config if _FORMAT.fullmatch(key)]
        self.config = _harmless(self._real_config, redactor)
        history = FilteredHistory(
            store.resolve(),
            kind,
            scratch / "staging",
            rules=str(
                [
                    KEY_FILES.pattern,
                    *self._relative([*self._closed, *mounts.roots]),
                    *mounts.permissions.path_rules,
                ]
            ),
            left_out=self._left_out,
            holds_answers=self._holds_answers,
        )
        self.objects = history.objects
        entries = [
            line.split("\t", 1) for line in git(self.top, "ls-files", "-sz").split("\0")[:-1]
        ]
        staged = [about.split() for about, name in entries if not self._left_out(name)]
        tips, links = _refs_of(self.top)
        self.refs = (
            history.filtered(tips, (id for mode, id, _ in staged if mode != "160000")) | links
        )
        self.remotes = {
            key[7:-4] for key, _ in self.config if re.fullmatch(r"remote\..+\.url", key)
        }
        self._create(kind)
        if index.is_file():
            for path in [index, *index.parent.glob("sharedindex.*")]:
                shutil.copy2(path, self.template)
        self._copy_extras(store)
        names = [name for _, name in entries]
        if patch:
            names = self._commit(patch, names, kind)
        self._mark_index(names, replaced)

    def remote_refs(self, remote: str) -> Refs:
        """What the remote held when it was last fetched from."""
        prefix = f"refs/remotes/{remote}/"
        own = {name[len(prefix) :]: id for name, id in self.refs.items() if name.startswith(prefix)}
        return {f"refs/heads/{name}": id for name, id in own.items() if name != "HEAD"}

    def _create(self, kind: list[tuple[str, str]]) -> None:
        helpers = [(f"remote.{name}.vcs", REMOTES) for name in sorted(self.remotes)]
        create(
            self.template,
            self.refs,
            [self.objects],
            [*kind, *self.config, *helpers, *_OURS.items()],
        )
        bare = [*kind, *(_OURS | {"core.bare": "true"}).items()]
        for name in self.remotes:
            create(self.template / REMOTES / name, self.remote_refs(name), [self.objects], bare)

    def _commit(self, patch: Patch, tracked: list[str], kind: list[tuple[str, str]]) -> list[str]:
        """Returns the names that are tracked then."""
        gone = tuple(f"{each}/" for each in self._relative(patch.removed))
        changes: dict[str, Path | None] = {n: None for n in tracked if f"{n}/".startswith(gone)}
        for name in self._relative(patch.written):
            is_untracked = name not in tracked and (self.top / name).exists()
            if not (is_untracked or self._left_out(name)):
                changes[name] = patch.written[self.top / name]
        head = self.refs.get(self.refs.get("HEAD", "").removeprefix("ref: "), self.refs.get("HEAD"))
        if not (changes and head) or head.startswith("ref: "):
            return tracked
        amended = _amend(self.template, self.top, head, changes)
        self.refs |= {name: amended for name, id in self.refs.items() if id == head}
        self._create(kind)
        for remote in self.remotes:
            objects = self.template / REMOTES / remote / "objects"
            shutil.copytree(self.template / "objects", objects, dirs_exist_ok=True)
        return git(self.top, "ls-files", "-z", GIT_DIR=str(self.template)).split("\0")[:-1]

    def _mark_index(self, names: list[str], replaced: Collection[Path]) -> None:
        ours = set(self._relative(replaced))
        changes = {
            "--force-remove": list(filter(self._left_out, names)),
            "--skip-worktree": [
                each for each in names if each in ours and not self._left_out(each)
            ],
        }
        for change, paths in changes.items():
            if paths:
                typed = "".join(f"{path}\0" for path in dict.fromkeys(paths))
                git(
                    self.top,
                    "update-index",
                    change,
                    "-z",
                    "--stdin",
                    typed=typed,
                    GIT_DIR=str(self.template),
                )

    def _copy_extras(self, store: Path) -> None:
        for entry in files.entries(store / "hooks"):
            if entry.is_file() and not entry.name.endswith(".sample"):
                shutil.copy(entry, self.template / "hooks")
        usual = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
        personal = Path(os.path.expanduser(dict(self._real_config).get("core.excludesfile", usual)))
        lists = [path.read_bytes() for path in (personal, store / "info/exclude") if path.is_file()]
        # What is closed but still stands there would otherwise show as new, and be added.
        present = [*self._relative(self._mounts.configs | self._mounts.denied)]
        for name in self._beside_the_roots():
            if self._left_out(name):
                present.append(name)
        lists += [os.fsencode("/" + re.sub(r"[*?\[\\ ]", r"\\\g<0>", name)) for name in present]
        (self.template / "info/exclude").write_bytes(b"\n".join([*lists, b""]))

    def _beside_the_roots(self) -> Iterator[str]:
        above = {each for root in self._mounts.roots for each in root.parents}
        return self._relative(
            Path(entry)
            for folder in above
            if folder.is_relative_to(self.top)
            for entry in files.entries(folder)
        )

    def _relative(self, paths: Iterable[Path]) -> Iterator[str]:
        inside = (path for path in sorted(paths) if path.is_relative_to(self.top))
        return (path.relative_to(self.top).as_posix() for path in inside)

    def _holds_answers(self, name: str) -> bool:
        return self.top / name in self._answers or f"/{files.TESTS.as_posix()}/" in f"/{name}/"

    def _left_out_part(self, name: str) -> str | None:
        """The topmost part of a path that the attempt does not see, today or in any commit."""
        folder = name.rpartition("/")[0]
        if folder and (above := self._left_out(folder)):
            return above
        mounts, path = self._mounts, self.top / name
        leads_in = path in mounts.roots or any(
            each.is_relative_to(path) for each in (*mounts.roots, *mounts.loose)
        )
        is_closed = path in self._closed or mounts.visibility.why_closed_as_named(path)
        if is_closed or self._holds_answers(name) or not leads_in:
            return name
        return None


def harmless_config(folder: Path, redactor: Redactor, *options: str) -> list[tuple[str, str]]:
    return _harmless(_config_of(folder, *options), redactor)


def _harmless(config: Iterable[tuple[str, str]], redactor: Redactor) -> list[tuple[str, str]]:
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


def _amend(template: Path, top: Path, head: str, changes: Mapping[str, Path | None]) -> str:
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

    def install(self, fs: FileSystem) -> None:
        with self._making:
            repositories = self.all
        for repository in repositories:
            fs.fetch(repository.top)
            shutil.copytree(repository.template, fs.mirror.path(repository.marker))
            fs.repositories[repository.marker] = repository.objects
        personal = self._mounts.home / ".gitconfig"
        if self._mounts.is_foreign(personal) and self._personal_config:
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
            return config_text(harmless_config(self._mounts.home, self._redactor, "--global"))
        return ""
