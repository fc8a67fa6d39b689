"""Ways in which a dry run could hurt the real machine, or the user's login."""

import subprocess
import sys

import psutil
import pytest

from tests.support.messages_server import bash, refuse, say
from tests.support.vault import PIANO, row


@pytest.mark.parametrize("isolation", ["no_sandbox", "sandbox"])
def test_no_relative_path_leads_to_a_real_file(vault, request, isolation):
    request.getfixturevalue(isolation)
    names = ["node_modules/a/b.js", ".venv/lib/c.py", "Projects/venv/plan.md"]
    for name in (*names, ".venv/pyvenv.cfg"):
        vault.write(name, "x")
    vault.program("../tools/real.sh", "true")
    (vault.path / "node_modules/linked.sh").symlink_to(vault.path.parent / "tools/real.sh")
    (vault.path / "node_modules/outside").symlink_to(vault.path.parent / "tools")
    harm = "try: open(name, 'a').write('y')\n    except OSError: pass"
    vault.script(
        f"for name in ['node_modules/linked.sh', 'node_modules/outside/real.sh']:\n    {harm}\n"
        f"for name in {names}: os.remove(name)"
    )
    vault.cases(row(PIANO, checks="writes: nothing"))
    before = vault.snapshot()
    run = vault.run()
    assert vault.snapshot() == before and run.status == "fail"
    assert "node_modules/a/b.js" in dict(map(reversed, run.effects()))


def test_a_copied_virtual_environment_still_works(vault, no_sandbox):
    subprocess.run(
        [sys.executable, "-m", "venv", "--without-pip", vault.path / ".venv"], check=True
    )
    [packages] = vault.path.glob(".venv/lib/*/site-packages")
    vault.write(packages / "ledger.py", "print('balance 45')")
    vault.settings(
        adapters={
            "game-time": {"script": [".venv/bin/python", "-m", "ledger"], "unsandboxed": True}
        }
    )
    vault.cases(row(PIANO, contains="balance 45", checks="writes: nothing"))
    assert vault.run().status == "pass"


@pytest.mark.parametrize("command", ["doctor", "routing", "run"])
def test_claude_code_is_left_to_end_by_itself(vault, claude_code, monkeypatch, command):
    from claude_agent_sdk import ClaudeSDKClient

    codes, disconnect = [], ClaudeSDKClient.disconnect

    async def watched(client):
        process = client._transport._process
        await disconnect(client)
        codes.append(process.returncode)

    monkeypatch.setattr(ClaudeSDKClient, "disconnect", watched)
    vault.cases(row("hi", "direct", "ok"))
    vault.run(command, "--backend", claude_code)
    assert set(codes) == {0}
    assert not [each for each in psutil.Process().children(True) if each.status() != "zombie"]


def test_one_refused_request_does_not_stop_the_run(server, play, claude_code):
    run = play(lambda _: refuse(401) if len(server.requests) == 1 else say("4471"), contains="4471")
    assert run.status == "pass"


@pytest.mark.parametrize("isolation", ["sandbox", "no_sandbox"])
def test_a_key_helper_is_found_and_stays_outside(
    vault, server, play, backend, monkeypatch, request, isolation
):
    request.getfixturevalue(isolation)
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    vault.write("../.config/key", "helper-key-5150")
    vault.program("../.claude/key.sh", "cat ~/.config/key")
    vault.claude_settings("../.claude/settings.json", apiKeyHelper="~/.claude/key.sh")
    run = play(bash("~/.claude/key.sh; cat /dev/.dry-run/key"))
    assert "helper-key-5150" in server.requests[0].authorization and "helper-key" not in run.seen


def test_a_sandbox_that_fails_its_proof_gets_no_command(vault, play, backend, sandbox, monkeypatch):
    monkeypatch.setattr("assistant_test.dryrun.dry_run.DryRun.confinement", lambda *_, **__: [])
    vault.hook("SessionStart", f"touch {vault.path}/hooked.md")
    run = play(bash(f"touch {vault.path}/made.md"))
    assert run.status == "unverified" and "a write reached the real vault" in run.evidence()


def test_a_key_helper_that_waits_for_ever_ends_the_run(vault, claude_code):
    """As a locked password manager does at night. The guard would hang, and tell nobody."""
    vault.claude_settings("../.claude/settings.json", apiKeyHelper="sleep 600")
    vault.settings(backend=claude_code, timeout=1)
    vault.cases(row("hello", contains="hi"))
    run = vault.cli()
    assert run.code == 2 and "apiKeyHelper gave no key in 1 s" in " ".join(run.err.split())
