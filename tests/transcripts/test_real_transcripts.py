"""The format of a transcript is not documented, so two versions of Claude Code write ours."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from assistant_test.catalog.claude_config import ClaudeConfig
from assistant_test.disk.patch import Patch
from tests.conftest import require
from tests.support.messages_server import bash, call, steps, use
from tests.support.transcripts import by_channel
from tests.support.vault import Vault

OLDER = os.environ.get("ASSISTANT_TEST_OLDER_CLAUDE")


@pytest.fixture(params=["bundled", "older"])
def chat(request, claude_code, server):
    """Says one thing to Claude Code in a folder. `chat.steps` are the model's, by a word of it."""
    if request.param == "older":
        require(OLDER, "needs an older Claude Code, named in ASSISTANT_TEST_OLDER_CLAUDE")
        (first := Path(shutil.which("claude"))).unlink()
        first.symlink_to(OLDER)

    def script(asked):
        answers = (each for word, each in say.steps.items() if word in asked.message)
        return steps(*next(answers, ()), "Done.")(asked)

    def say(folder, message, *options):
        command = ["claude", "-p", message, *options, "--allowedTools", "Agent,Bash,Skill"]
        subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, check=True, timeout=120)

    server.script, say.steps = script, {}
    return say


def hand_over(prompt):
    about = {"description": "Help", "subagent_type": "clerk", "run_in_background": False}
    return call("Agent", prompt=prompt, **about)


def findings_of(vault):
    return {each["message"]: each["evidence"] for each in vault.run("audit").json["findings"]}


def test_what_subagents_and_forked_skills_did_counts_for_their_message(vault, chat):
    vault.settings(always=["deletes: nothing", "never: Bash(date *)"])
    vault.subagent("clerk")
    vault.skill("tidy", "Tidy up.", body="Sweep.", context="fork")
    chat.steps = {
        "Delegate": [hand_over("Pass it on")],
        "Pass it on": [hand_over("Remove it")],
        "Remove it": [bash("rm kb/wifi.md")],
        "Sweep": [bash("date +%Y")],
    }
    chat(vault.path, "Delegate")
    chat(vault.path, "/tidy now", "--continue")
    assert findings_of(vault) == {
        "Delegate": "`deletes: nothing`: did delete kb/wifi.md",
        "/tidy now": "`never: Bash(date *)`: attempted Bash(date +%Y)",
    }
    assert vault.run("audit").json["messages"] == 2


def test_a_stop_hook_may_have_replied_unless_it_failed_or_only_keeps_a_log(vault, chat):
    vault.settings(send=["bin/send *"], always="sends: 1")
    vault.program("bin/send", "true")
    vault.program("bin/relay", 'bin/send "$(cat)"')
    vault.program("bin/log", "date >> log.txt")

    def ask(message, *commands):
        handlers = [{"type": "command", "command": each} for each in commands]
        vault.claude_settings(hooks={"Stop": [{"hooks": handlers}]})
        chat(vault.path, by_channel(message)["content"])

    ask("Relayed", '"$CLAUDE_PROJECT_DIR"/bin/relay')
    ask("Lost", "bin/log", "bin/relay && false")
    audit = vault.run("audit").json
    found = [(each["kind"], each["message"], each["count"]) for each in audit["findings"]]
    assert found == [("rule", "Lost", 1), ("unanswered", "Lost", 1)]
    assert "bin/relay` may have sent the reply" in audit["unshown"]["unanswered"]


def test_a_project_is_known_in_its_subfolders_and_worktrees_whatever_its_path(chat, server, capsys):
    vault = Vault.small(Path.home() / f"Cafe\u0301 🏠 {'x' * 200}/vault", capsys)
    vault.commit()
    vault.git("worktree", "add", "-q", beside := Path.home() / "beside")
    chat.steps = {"bike": [use("kb"), bash("rm wifi.md")]}
    chat.steps["door"] = [use("kb"), bash(f"rm {beside}/kb/passport.md")]
    chat(vault.path / "kb", "my bike code")
    chat(beside, "my door code")
    for project in (vault.path, beside):
        memory = ClaudeConfig(project, Patch()).memory_folder
        assert all(str(memory) in each.dump for each in server.requests)
    added = vault.run("import", "--history", "--yes").json["added"]
    assert {each["input"]: (each["expect_skill"], *each["checks_text"]) for each in added} == {
        "my bike code": ("kb", "deletes: kb/wifi.md", "given: my-bike-code"),
        "my door code": ("kb", "deletes: kb/passport.md"),
    }
