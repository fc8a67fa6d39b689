"""The way that the product takes on a Mac. On Linux, a stand-in applies the sandbox's profile."""

import os
import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from assistant_test.disk import files
from assistant_test.dryrun.system import seatbelt
from tests.conftest import require
from tests.support.messages_server import bash, call


@pytest.fixture
def zsh(monkeypatch):
    require(shutil.which("zsh"), "needs zsh")
    monkeypatch.setenv("SHELL", shutil.which("zsh"))


def test_the_profile_allows_by_list(play, macos, monkeypatch):
    profiles, make = [], seatbelt.for_command
    monkeypatch.setattr(
        seatbelt, "for_command", lambda *given: profiles.append(make(*given)) or profiles[-1]
    )
    assert play(bash("true")).json["isolation"] == "copy+sandbox-exec"
    profile = profiles[-1][-1]
    assert profile.startswith("(version 1) (deny default)") and "(allow default)" not in profile
    assert profile.count("(") == profile.count(")")
    [services] = re.findall(r"\(allow mach-lookup (.*)\)", profile)
    assert re.fullmatch(r'(\(global-name "com\.apple\.(system|bsd|logd)[\w.]*"\) ?)+', services)
    [written] = re.findall(r'\(allow file-write\* \(regex #"(.*)"', profile)
    assert re.search(written, "/private/var/folders/zz/ab12/T/xcrun_db-x1")
    assert not re.search(written, "/private/var/folders/zz/ab12/T/other")


def test_paths_with_spaces_and_temporary_files_stay_inside(vault, play, backend, macos):
    vault.path = vault.path.rename(vault.path.with_name("Mobile Documents"))
    vault.tests, above = vault.path / "persona/tests", vault.path.parent
    spellings = [
        f"{above}/Mobile\\ Documents/",
        f'"{vault.path}"/',
        f"{above}/'Mobile Documents'/",
        "~/Mobile\\ Documents/",
        '"$HOME"/"Mobile Documents"/',
    ]
    writes = "; ".join(f"echo x > {each}{number}.md" for number, each in enumerate(spellings))
    scratch = f"/tmp/scratch-{os.getpid()}"
    run = play(
        bash(
            f"{writes}; echo x > {scratch}; "
            '[ "$(dirname "$(TMPDIR= mktemp -t a)")" = "$TMPDIR" ] && echo inside'
        )
    )
    assert run.effects() == [("create", f"{number}.md") for number in range(5)]
    assert run.reply == "inside" and not Path(scratch).exists()


def test_git_works_in_the_owners_zsh_and_links_are_not_modified(vault, play, backend, macos, zsh):
    (vault.path / "shelf").symlink_to("kb")
    vault.settings(send=["bin/send.sh *"])
    vault.repository()
    run = play(
        bash("git status --short; echo zsh $ZSH_VERSION"),
        bash("cat >> kb/wifi.md <<END\n`echo More`\nEND\ngit commit -qam Save && git push -q"),
        bash("no-such-program now; bin/send.sh 'All is saved'"),
    )
    assert re.fullmatch(r"zsh \d[\d.]+", run.trace()["calls"][0]["output"].strip())
    assert sorted(run.effects()) == [
        ("change", "kb/wifi.md"),
        ("commit", "Save"),
        ("push", "main to origin"),
        ("run", "no-such-program now"),
        ("send", "All is saved"),
    ]


def test_an_installed_package_finds_its_project_as_bun_does(vault, play, macos):
    vault.write("package.json", "the project")
    vault.write("node_modules/a/index.js", "")
    cache = "mkdir -p ~/.bun/install/cache; touch ~/.bun/install/cache/a"
    run = play(bash(f"cd -P node_modules/a; cat ../../package.json; {cache}"))
    assert (run.reply, run.effects()) == ("the project", [])


def test_what_a_command_detaches_ends_with_its_case(play, macos):
    marker = f"77{os.getpid()}"
    code = f"import os; os.fork() or (os.setsid(), os.execl('/bin/sleep', 'sleep', '{marker}'))"
    run = play(bash(f'python3 -c "{code}" > /dev/null 2>&1; sleep 0.3; echo started'))
    left = [
        each for each in psutil.process_iter(["cmdline"]) if marker in (each.info["cmdline"] or [])
    ]
    assert run.reply == "started" and not psutil.wait_procs(left, timeout=10)[1]


@pytest.mark.rehearses
def test_the_rehearsal_passes(vault, claude_code, macos, zsh):
    checks = vault.run("doctor", "--backend", claude_code).json["checks"]
    steps = {each["name"]: each["message"] for each in checks if "rehearsal" in each["name"]}
    assert len(steps) == 10 and set(steps.values()) == {"works"}, steps


def test_another_letter_case_opens_nothing_that_is_closed(vault, play, macos, monkeypatch):
    vault.write(".env", "NOTE=own-secret")
    if not (vault.path / ".ENV").exists():  # as if the file system ignored case
        os.link(vault.path / ".env", vault.path / ".ENV")
        entries, lexists = files.entries, os.path.lexists
        monkeypatch.setattr(
            files, "entries", lambda at: [e for e in entries(at) if e.name != ".ENV"]
        )
        monkeypatch.setattr(os.path, "lexists", lambda at: lexists(at) or lexists(str(at).lower()))
    run = play(*map(vault.read_call, [".ENV", "Persona/Tests/Cases.md", "KB/Wifi.md"]))
    assert [each["outcome"] for each in run.trace()["calls"]] == ["refused", "refused", "ran"]
    assert "own-secret" not in run.seen and run.trace()["reads"] == ["kb/wifi.md"]


@pytest.mark.parametrize("how", [bash("cat kb/wifi.md"), call("Read", file_path="kb/wifi.md")])
def test_a_note_that_icloud_cannot_fetch_is_not_the_assistants_fault(play, macos, monkeypatch, how):
    def evicted(path):
        return SimpleNamespace(st_flags=0x40000000 * str(path).endswith("kb/wifi.md"))

    def offline(*_):
        raise TimeoutError

    monkeypatch.setattr(files, "os", SimpleNamespace(**vars(os) | {"stat": evicted}))
    monkeypatch.setattr(files, "open", offline, raising=False)
    run = play(how, contains="LinHouse")
    assert run.status == "unverified" and "iCloud has evicted kb/wifi.md" in run.evidence()


@pytest.mark.parametrize("isolation", ["sandbox", "no_sandbox"])
def test_a_login_in_the_owners_own_folder_is_used_and_closed(
    vault, server, play, claude_code, monkeypatch, request, isolation
):
    request.getfixturevalue(isolation)
    login = (
        '{"accessToken": "dummy-login", "expiresAt": 8796093022208, "scopes": ["user:inference"]}'
    )
    path = vault.write("../logins/.credentials.json", f'{{"claudeAiOauth": {login}}}').resolve()
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("CLAUDE_SECURESTORAGE_CONFIG_DIR", str(path.parent))
    run = play(call("Read", file_path=str(path)))
    assert (
        server.requests[0].authorization == "Bearer dummy-login" and "dummy-login" not in run.seen
    )
