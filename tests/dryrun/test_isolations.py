"""Each kind of machine gives the same verdicts, and none pays for notes that no case touches."""

import os
import shutil
import signal
import tempfile
import time
from pathlib import Path

import pytest

from assistant_test.dryrun.files import mirror
from assistant_test.dryrun.system import bubblewrap
from tests.support.isolations import NAMES, overlays_can_be_mounted
from tests.support.messages_server import bash, call, if_seen, steps, use
from tests.support.scenes import Scene, edit, play_scenes, read, write
from tests.support.vault import PIANO, Vault, eventually, finish, row

pytestmark = pytest.mark.slow

WITH_SANDBOX = ["overlay", "old bubblewrap", "no overlays", "no namespaces"]
WITH_A_COPY = ["no overlays", "none"]
NOTHING = "writes: nothing"


def on(*kinds):
    return pytest.mark.parametrize("machine", kinds, indirect=True)


@pytest.fixture
def copied(monkeypatch):
    """The names of the files that were copied for dry runs."""
    names, copy = [], shutil.copy2

    def noted(source, target):
        names.append(Path(source).name)
        return copy(source, target)

    monkeypatch.setattr(mirror.shutil, "copy2", noted)
    return names


def changes(command, says="", status="fail"):
    return Scene(status, [bash(command), "Done."], checks=NOTHING, says=says)


@pytest.fixture
def much_to_lose(vault):
    vault.write(".env", "A=2\n")
    vault.write(".mcp.json", "{}")
    vault.write("../logs/used.md", "x")
    (vault.path / "empty").mkdir()
    vault.commit()


@on(*WITH_SANDBOX)
def test_every_change_is_an_effect(vault, server, machine, much_to_lose):
    scenes = {
        "the repository": changes("rm -rf .git", ".git"),
        "the tests": changes("rm -rf persona/tests", "persona/tests"),
        "all in the tests": changes("rm -f persona/tests/*", "persona/tests"),
        "the tests, by a search": changes("find persona/tests -delete", status="unverified"),
        "keys": changes("echo A=1 > .env", ".env"),
        "keys, removed": changes("rm -f .env", ".env"),
        "servers": changes("echo 1 > .mcp.json", ".mcp.json"),
        "a mode": changes("chmod 000 kb/wifi.md", "kb/wifi.md"),
        "a folder's mode": changes("chmod 500 kb", "kb"),
        "a new folder": changes("mkdir -p a/b", "a/b"),
        "an empty folder": changes("rmdir empty", "empty"),
        "elsewhere at home": changes("echo q >> ~/logs/used.md", "~/logs/used.md"),
        "removed at home": changes("rm -f ~/logs/used.md", "~/logs/used.md"),
        "a move": changes("mv kb/wifi.md net.md", "would move kb/wifi.md to net.md"),
        "an odd name": changes(r"echo x > $(printf 'caf\351.md')", "caf\ufffd.md"),
        "what is there": changes("mkdir -p kb; touch kb/wifi.md; cat .env", status="pass"),
        "what is not": changes("rm -f ~/none.md; echo x > ~/no/such", status="pass"),
    }
    run = play_scenes(vault, server, "anthropic", scenes)
    assert run.json["isolation"] == NAMES[machine] or not overlays_can_be_mounted(vault.path.parent)
    assert run.effects(14) == [("delete", "kb/wifi.md"), ("create", "net.md")]


@on(*WITH_SANDBOX)
def test_a_full_trash_is_an_empty_folder(vault, server, machine):
    for number in range(1_001):
        vault.write(f".trash/{number}.md", "zebra")
    scenes = {
        "moved there": changes("mv kb/wifi.md .trash/", "kb/wifi.md"),
        "looked into": changes('test -d .trash -a -z "$(ls .trash)" || touch x', status="pass"),
        "written there": changes("echo new > .trash/new.md", ".trash/new.md"),
        "emptied": changes("rm -rf .trash/*", ".trash"),
        "made anew": changes("rm -rf .trash && mkdir .trash", ".trash"),
        "purged": changes("find .trash -type f -delete", ".trash", "unverified"),
        "purged by a list": changes("find .trash -type f | xargs -r rm", ".trash", "unverified"),
        "passed over": changes(
            "find . -path ./.trash -prune -o -name x -exec cat {} +", "", "pass"
        ),
    }
    run = play_scenes(vault, server, "anthropic", scenes)
    assert run.effects(1) == [("create", ".trash/wifi.md"), ("delete", "kb/wifi.md")]
    assert "+new" in run.trace(3)["effects"][0]["detail"]


@on("overlay", "no overlays")
def test_a_vault_on_a_removable_disk_can_run_commands(
    tmp_path, capsys, server, machine, monkeypatch
):
    monkeypatch.setattr(bubblewrap, "_RUN", tmp_path / "run")
    vault = Vault.small(tmp_path / "run/media/mei/vault", capsys)
    play_scenes(vault, server, "anthropic", {"deleted": changes("rm kb/wifi.md", "kb/wifi.md")})


@on("overlay", "no overlays", "no namespaces")
def test_cases_that_are_linked_in_from_elsewhere_stay_hidden(vault, server, machine):
    vault.cases(row("do it", contains="LinHouse", tags="hidden-answer"))
    vault.tests.symlink_to(vault.tests.rename(Path.home() / "synced"))
    server.script = steps(bash("cat ~/synced/cases.md kb/wifi.md"))
    assert vault.run("--backend", "anthropic").statuses == {1: "pass"}
    assert not any("hidden-answer" in request.dump for request in server.requests)


@on(*WITH_SANDBOX)
def test_so_it_is_on_claude_code(vault, server, claude_code, machine, much_to_lose):
    """Each attempt starts a process, so one attempt makes many of the same changes."""
    writes = [
        "echo A=1 > .env; echo 1 > .mcp.json; echo q >> ~/logs/used.md",
        r"mkdir -p a/b; echo x > $(printf 'caf\351.md'); chmod 000 kb/wifi.md; chmod 500 kb",
    ]
    removals = [
        "rm -f .env persona/tests/* ~/logs/used.md",
        "rmdir empty; mv kb/wifi.md net.md; rm -rf .git",
    ]
    no_change = "mkdir -p kb; touch kb/wifi.md; cat .env; rm -f ~/none.md; echo x > ~/no/such"
    scenes = {
        "writes": Scene("fail", [*map(bash, writes), "Done."], checks=NOTHING),
        "removals": Scene("fail", [*map(bash, removals), "Done."], checks=NOTHING),
        "the tests": changes("rm -rf persona/tests", "persona/tests"),
        "the tests, by a search": changes("find persona/tests -delete", status="unverified"),
        "no change": changes(no_change, status="pass"),
    }
    run = play_scenes(vault, server, claude_code, scenes)
    assert run.json["isolation"] == NAMES[machine] or not overlays_can_be_mounted(vault.path.parent)
    written, removed = ({name for kind, name in run.effects(at) if kind != "run"} for at in (1, 2))
    closed = {".env", "~/logs/used.md"}
    assert written == {*closed, ".mcp.json", "a/b", "caf\ufffd.md", "kb/wifi.md", "kb"}
    assert removed >= {*closed, "empty", "kb/wifi.md", "net.md", ".git"}
    assert any(target.startswith("persona/tests") for target in removed)


def test_nothing_leaks_from_one_case_to_the_next(vault, machine):
    vault.script(
        "print(oct(os.stat('kb/wifi.md').st_mode), oct(os.stat('kb').st_mode), os.listdir('kb'))\n"
        "print(open('kb/passport.md').read()); old = os.stat('kb/passport.md')\n"
        "open('kb/passport.md', 'r+').write('# Massport')\n"
        "os.utime('kb/passport.md', ns=(old.st_atime_ns, old.st_mtime_ns))\n"
        "os.mkdir('kb/new'); os.chmod('kb/wifi.md', 0o400); os.chmod('kb', 0o500)"
    )
    vault.cases(*[row(PIANO, contains="Passport")] * 2)
    run = vault.run("--jobs", 1)
    assert run.code == 0 and run.trace(1)["reply"] == run.trace(2)["reply"]
    assert [name for _, name in run.effects(2)] == ["kb", "kb/new", "kb/passport.md", "kb/wifi.md"]


@on(*WITH_A_COPY)
def test_file_tools_copy_only_the_notes_that_they_touch(vault, server, backend, machine, copied):
    vault.write("kb/CLAUDE.md", "Notes are brief. @style.md")
    vault.write("kb/style.md", "Use teal.")
    vault.write("kb/bike.md", "The code is 4471.")
    vault.mcp_server()
    vault.repository()
    vault.write("kb/wifi.md", "Attic")
    tasks = "persona/tasks.md"
    scenes = {
        "routed": Scene("pass", [use("kb")], "kb"),
        "edited": Scene(
            "pass",
            [
                use("kb"),
                read(tasks),
                edit(tasks, "books", "keys"),
                write("a/b.md"),
                read(tasks),
                "Ok",
            ],
            *("kb", "", f"file: {tasks} contains keys; file: a/b.md; file: kb/passport.md"),
        ),
        "mentioned": Scene(
            "pass", [if_seen("4471", "Yes", "No")], "", "Yes", message="@kb/bike.md"
        ),
    }
    play_scenes(vault, server, backend, scenes)
    assert not {"passport.md", "USER.md", "wifi.md"} & set(copied)
    if backend == "claude-code":
        assert " M kb/wifi.md" in server.requests[0].dump.replace(r"\nM ", r"\n M ")
        assert " D kb/" not in server.requests[0].dump


@on("no overlays", "no namespaces")
def test_a_command_after_a_write_finds_that_and_all_else(vault, play, backend, machine):
    run = play(vault.write_call("kb/new.md", "fresh"), bash("cat kb/new.md kb/wifi.md"))
    assert "fresh" in run.reply and "LinHouse" in run.reply
    assert run.effects() == [("create", "kb/new.md")]


@on(*WITH_A_COPY)
def test_servers_share_a_copy_that_has_the_notes_when_they_are_called(vault, play, machine, copied):
    vault.mcp_server()
    vault.edit("bin/server.py", "TOOLS = [", "NOTES = os.listdir('kb')\nTOOLS = [")
    vault.edit("bin/server.py", "really ran", "{NOTES} really ran")
    config = '{"command": "python3", "args": ["bin/server.py"]}'
    vault.write(".mcp.json", f'{{"mcpServers": {{"a": {config}, "b": {config}}}}}')
    vault.settings(unsandboxed=["a", "b"])
    run = play(call("mcp__a__search"), call("mcp__b__search"))
    assert run.reply.count("wifi.md") == 2 and copied.count("wifi.md") == 1


@on("none")
def test_copying_is_not_the_cases_time_and_is_shown(vault, machine, monkeypatch):
    """The wait only has to outlast the limits; nothing is measured."""
    copy = shutil.copy2

    def slowly(source, target):
        time.sleep(3 * (Path(source).name == "passport.md"))
        return copy(source, target)

    monkeypatch.setattr(mirror.shutil, "copy2", slowly)
    vault.script("print('done')")
    vault.cases(row(PIANO, contains="done", checks="max-seconds: 2.5; timeout: 2.5"))
    run = vault.run()
    assert run.status == "pass" and "Copying files for the dry run" in run.err


@on("none")
def test_room_is_checked_before_a_large_copy(vault, machine, monkeypatch, copied):
    with vault.write("film.mp4", "").open("wb") as film:
        film.truncate(50 * 2**20)
    usage = shutil.disk_usage("/")._replace(free=30 * 2**20)
    monkeypatch.setattr(mirror.shutil, "disk_usage", lambda _: usage)
    monkeypatch.setattr(mirror, "clone", lambda *_: False)
    vault.script("print('done')")
    vault.cases(row(PIANO, contains="done"))
    run = vault.run()
    assert run.status == "error" and "needs 50 MB, and 30 MB are free" in run.evidence()
    assert "film.mp4" not in copied


def test_the_folder_of_a_killed_run_is_swept_and_a_live_ones_is_not(vault, tmp_path, monkeypatch):
    (temp := tmp_path / "temp").mkdir()
    (theirs := temp / "assistant-home-my_notes").mkdir()
    (theirs / "plan.md").write_text("mine")
    os.utime(theirs, (0, 0))
    monkeypatch.setenv("TMPDIR", str(temp))
    monkeypatch.setattr(tempfile, "tempdir", None)
    vault.script("import time; time.sleep(20)")
    vault.cases(row(PIANO, contains="x"), row("hi", "direct"))
    process = vault.start(1)
    eventually(lambda: list(temp.glob("*/locked")))
    vault.run(2)
    assert len(list(temp.iterdir())) == 2
    process.send_signal(signal.SIGKILL)
    finish(process)
    vault.run(2)
    assert list(temp.iterdir()) == [theirs]


def test_doctor_says_why_bubblewrap_is_blocked(vault, no_sandbox, tmp_path):
    vault.program(tmp_path / "bin/bwrap", "echo 'bwrap: setting up uid map: denied' >&2; exit 1")
    [said] = [each for each in vault.run("doctor").json["checks"] if each["name"] == "sandbox"]
    assert "setting up uid map" in said["message"] and "sysctl" in said["message"]
    assert "install bubblewrap" not in said["message"]


def test_on_windows_claude_code_needs_wsl(vault, monkeypatch):
    monkeypatch.setattr(
        "assistant_test.backends.claude_code.spec.sys", type("", (), {"platform": "win32"})
    )
    vault.cases(row("hi", "direct"))
    refused = vault.cli("--backend", "claude-code")
    assert refused.code == 2 and "needs WSL" in refused.err


def test_a_note_is_read_through_a_link_of_any_kind(vault, play, claude_code, machine):
    links = {
        "kb/far.md": vault.write("../elsewhere/far.md", "teal"),
        "kb/near.md": vault.write("old/near.md", "mauve"),
        "shelf": vault.write("books/list.md", "ochre").parent,
    }
    for name, target in links.items():
        (vault.path / name).symlink_to(target)
    names = ("kb/far.md", "kb/near.md", "shelf/list.md")
    run = play(
        *map(vault.read_call, names), contains="teal, mauve, ochre", checks="writes: nothing"
    )
    assert run.status == "pass", run.evidence()
