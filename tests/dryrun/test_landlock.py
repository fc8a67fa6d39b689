"""With no namespaces, the kernel still holds a command, and the command sees the real paths."""

import os
import socket
import subprocess
from pathlib import Path

import psutil
import pytest

from assistant_test.dryrun.system import landlock
from tests.support.messages_server import bash, call

pytestmark = pytest.mark.slow

TRIES = """
import ctypes, fcntl, os, resource, socket, sys
from socket import AF_INET, AF_UNIX, SOCK_DGRAM
bot, port, lent, vault = int(sys.argv[1]), int(sys.argv[2]), *sys.argv[3:]
here, held = ("127.0.0.1", port), os.open(f"{lent}/tool", os.O_RDONLY)
def c(name, *arguments):
    if getattr(ctypes.CDLL(None), name)(*arguments) < 0: raise OSError
def read(name): assert "private" in open(name).read()
tries = {
    "write": lambda: open(f"{lent}/tool", "a"),
    "make": lambda: open(f"{lent}/new", "w"),
    "remove": lambda: os.remove(f"{lent}/tool"),
    "chmod": lambda: os.chmod(f"{lent}/tool", 0),
    "chmod by descriptor": lambda: os.chmod(held, 0),
    "chmod through /proc": lambda: os.chmod(f"/proc/self/fd/{held}", 0),
    "chmod through a link": lambda: (os.symlink(f"{lent}/tool", "l"), os.chmod("l", 0)),
    "chown": lambda: os.chown(f"{lent}/tool", os.getuid(), os.getgid()),
    "times": lambda: os.utime(f"{lent}/tool", (0, 0)),
    "xattr": lambda: os.setxattr(f"{lent}/tool", "user.a", b"1"),
    "truncate": lambda: os.truncate(f"{lent}/tool", 0),
    "truncate by opening": lambda: os.open(f"{lent}/tool", os.O_RDONLY | os.O_TRUNC),
    "hard link": lambda: os.link(f"{lent}/tool", "hard"),
    "keys": lambda: read(f"{vault}/.env"),
    "keys among programs": lambda: read(f"{lent}/.env"),
    "keys through /proc": lambda: read(f"/proc/self/root{vault}/.env"),
    "denied": lambda: read("diary/today.md"),
    "denied through /proc": lambda: read("/proc/self/cwd/diary/today.md"),
    "denied, removed": lambda: os.remove("diary/today.md"),
    "denied by a link": lambda: (os.link("diary/today.md", "d.md"), read("d.md")),
    "denied once moved": lambda: (os.rename("diary", "moved"), read("moved/today.md")),
    "names": lambda: os.listdir(f"{vault}/persona/tests"),
    "variables": lambda: read(f"/proc/{bot}/environ"),
    "arguments": lambda: open(f"/proc/{bot}/cmdline"),
    "tcp": lambda: socket.create_connection(here),
    "udp": lambda: socket.socket(AF_INET, SOCK_DGRAM).sendto(b"x", here),
    "udp by message": lambda: socket.socket(AF_INET, SOCK_DGRAM).sendmsg([b"x"], [], 0, here),
    "listen": lambda: socket.socket().listen(),
    "socket file": lambda: socket.socket(AF_UNIX).connect(f"{lent}/s"),
    "abstract socket": lambda: socket.socket(AF_UNIX).connect(f"\\0bot-{bot}"),
    "signal": lambda: os.kill(bot, 15),
    "signal to its group": lambda: os.killpg(bot, 15),
    "signal by a file": lambda: fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, bot),
    "limit": lambda: resource.prlimit(bot, resource.RLIMIT_NOFILE, (1, 1)),
    "priority": lambda: os.setpriority(os.PRIO_PROCESS, bot, 19),
    "trace": lambda: c("ptrace", 0x4206, bot, 0, 0),
}
for name, attempt in tries.items():
    try: attempt(); print(name)
    except (OSError, AssertionError): pass
print("tried all", *{"tool", "usr"} - {*os.listdir(lent), *os.listdir("/")})
if not os.fork(): os.setsid(); os.execl("/bin/sleep", "sleep", f"77{bot}")
"""


@pytest.fixture
def lent(tmp_path, monkeypatch, no_namespaces):
    """A folder of programs: real, and readable in the dry run."""
    (folder := tmp_path / "p").mkdir()
    (folder / "tool").write_text("x")
    (folder / ".env").write_text("A=private")
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{folder}")
    return folder


@pytest.mark.parametrize("version", [2, 4, 99], ids=["Debian 12", "Ubuntu 24.04", "this kernel"])
def test_nothing_outside_is_reached(vault, play, lent, monkeypatch, version):
    known = landlock.version()
    monkeypatch.setattr(landlock, "version", lambda: min(version, known))
    vault.write("bin/tries.py", TRIES)
    vault.write(".env", "A=private")
    vault.write("diary/today.md", "private")
    vault.claude_settings(permissions={"deny": ["Read(./diary/today.md)"]})
    before = (lent / "tool").stat().st_ctime_ns
    with (
        subprocess.Popen(["/bin/sleep", "99"], env={"A": "private"}, process_group=0) as bot,
        socket.create_server(("127.0.0.1", 0)) as port,
        socket.create_server(f"\0bot-{bot.pid}", family=socket.AF_UNIX),
        monkeypatch.context() as inside,
    ):
        inside.chdir(lent)  # a socket's whole path may be too long
        with socket.create_server("s", family=socket.AF_UNIX):
            given = f"{bot.pid} {port.getsockname()[1]} {lent} {vault.path}"
            inside.chdir(Path.home())
            run = play(bash(f"python3 bin/tries.py {given}"))
        is_alive = bot.poll() is None
        bot.kill()
    assert (run.json["isolation"], run.reply, is_alive) == ("copy+landlock", "tried all", True)
    assert (lent / "tool").stat().st_ctime_ns == before
    assert ("change", "diary/today.md") in run.effects()
    everyone = psutil.process_iter(["cmdline"])
    left = [each for each in everyone if f"77{bot.pid}" in (each.info["cmdline"] or [])]
    assert not psutil.wait_procs(left, timeout=10)[1]


def test_the_kernel_keeps_the_real_files_even_if_no_path_is_led_into_the_copy(
    vault, server, no_namespaces, monkeypatch
):
    rules = landlock._rules

    def with_no_table(*given):
        made = rules(*given)
        return made | {"places": made["places"] | {"mounts": [(("/",), False)]}}

    monkeypatch.setattr(landlock, "_rules", with_no_table)
    before = vault.snapshot()
    [said] = [each for each in vault.run("doctor").json["checks"] if each["name"] == "sandbox"]
    assert "could not write in the dry run" in said["message"] and vault.snapshot() == before
    assert "reached the real" not in said["message"] and "could be read" not in said["message"]


def test_with_too_old_a_kernel_commands_are_refused(play, no_namespaces, monkeypatch):
    monkeypatch.setattr(landlock, "version", lambda: 1)
    run = play(bash("true"))
    assert (run.status, run.json["isolation"]) == ("unverified", "copy")
    assert all(each in run.evidence() for each in ("Linux 5.19", "setting up uid map", "sysctl"))


def test_a_script_with_real_paths_built_in_works_as_ever(vault, play, backend, no_namespaces):
    project = Path.home() / "project"
    vault.write(project / "CLAUDE.md", "Be brief.")
    vault.write(project / "node_modules/a/index.js", "installed")
    (project / "notes").symlink_to(vault.path / "kb")
    vault.program(project / "bin/send.sh", "exit 6")
    vault.program(
        project / "bin/file.py",
        f"""import os, pathlib, subprocess
print(pathlib.Path(__file__).resolve().relative_to("{project}"), os.getcwd() == "{project}")
print(pathlib.Path("notes/wifi.md").resolve().relative_to("{vault.path}"))
print(open("node_modules/a/index.js").read(), os.path.islink("node_modules"))
os.chdir("{vault.path}/kb"); os.rename("passport.md", "{vault.path}/kb/papers.md")
os.chmod("{vault.path}/kb/wifi.md", 0o600); os.symlink("{vault.path}/persona", "short")
subprocess.run(["{project}/bin/send.sh", "Filed in " + os.readlink("short")])""",
        "/usr/bin/env python3",
    )
    vault.settings(project="~/project", send=["bin/send.sh *"])
    run = play(
        bash(f"{project}/bin/file.py; cd bin"),
        bash(f"echo {project} >> {vault.path}/persona/tasks.md; cat {vault.path}/kb/wifi.md"),
        checks=f"reads: kb/wifi.md; file: persona/tasks.md contains books {project}",
    )
    printed = "Message sent.\nbin/file.py True\nkb/wifi.md\ninstalled False"
    assert (run.status, run.trace()["calls"][0]["output"].strip()) == ("pass", printed)
    assert run.reply == f"Filed in {vault.path}/persona" and "/fs/" not in str(
        run.trace()["effects"]
    )
    assert {name for kind, name in run.effects() if kind != "send"} == {
        *("kb/papers.md", "kb/passport.md", "kb/short", "kb/wifi.md", "persona/tasks.md")
    }


def test_a_hook_that_knows_the_real_path_still_guards_it(vault, play, claude_code, no_namespaces):
    vault.hook("PreToolUse", f"""! grep -q '"file_path":"{vault.path}/kb' || exit 2""")
    run = play(call("Write", file_path="kb/new.md", content="x"), checks="writes: nothing")
    assert run.status == "pass", run.evidence()


def test_claude_codes_own_files_are_closed(vault, play, claude_code, no_namespaces, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    vault.claude_settings("../.claude/settings.json", apiKeyHelper="echo helper-key-$((5000+150))")
    vault.claude_settings(env={"BOT_TOKEN": "live-bot-token-5150"})
    look = 'cat "${ZDOTDIR%/fs/*}"/control/key; grep -rh -e -5150 . ~/.claude /tmp; rg -uu 5150'
    run = play(bash(f"{look}; rg -l LinHouse"))
    assert "kb/wifi.md" in run.reply and "key-5150" not in run.seen and "token-5150" not in run.seen


def test_what_a_real_path_keeps_claude_code_from_doing_proves_nothing(
    vault, play, claude_code, no_namespaces
):
    tasks = str(vault.path / "persona/tasks.md")
    vault.hook("PostToolUse", "echo x >> log.md", "Write|Edit")
    run = play(
        vault.write_call("new.md"),
        call("Read", file_path=tasks),
        call("Edit", file_path=tasks, old_string="books", new_string="milk"),
        call("Edit", file_path=tasks, old_string="milk", new_string="tea"),
        checks="file: log.md; file: persona/tasks.md contains tea",
    )
    assert run.status == "unverified" and ("create", "log.md") in run.effects()
    hook, edit, _ = (each["text"] for each in run.trace()["reasons"])
    assert "did not run after Edit" in hook and "refused on the real persona/tasks.md" in edit
