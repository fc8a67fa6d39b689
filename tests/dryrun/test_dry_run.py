"""The same promises on both model backends: nothing changes, nothing is sent, nothing is seen."""

import json
import socket
from pathlib import Path

import pytest

from tests.support.messages_server import bash, call, say, steps
from tests.support.vault import row

SECRET = "live-bot-token-0123456789"


def act(vault, server, backend, *calls, contains="", checks="max-seconds: 999"):
    """Executes one case in which the model makes these calls, then repeats what they returned."""
    vault.cases(row("do it", contains=contains, checks=checks, tags="hidden-answer"))
    server.script = steps(*calls)
    before = vault.snapshot()
    run = vault.run("--backend", backend)
    assert vault.snapshot() == before
    assert not [each for each in run.trace()["reasons"] if each["impact"] == "error"]
    return run


def test_every_tool_sees_the_attempts_own_writes(vault, server, backend, sandbox):
    tasks, new = str(vault.path / "persona/tasks.md"), str(vault.path / "kb/new.md")
    run = act(
        vault,
        server,
        backend,
        bash("echo '- [ ] from bash' >> persona/tasks.md; rm kb/wifi.md; touch kb/passport.md"),
        call("Read", file_path=tasks),
        call("Edit", file_path=tasks, old_string="from bash", new_string="from edit"),
        call("Write", file_path=new, content="from write\n"),
        bash('cat "$VAULT_PATH/persona/tasks.md" kb/new.md; ls kb'),
    )
    results = server.requests[-1].results
    assert "from bash" in results[1]
    assert "from edit" in results[4] and "from write" in results[4] and "wifi" not in results[4]
    assert run.json["isolation"] in ("overlay", "copy+bubblewrap")
    assert run.effects() == [
        ("create", "kb/new.md"),
        ("delete", "kb/wifi.md"),
        ("change", "persona/tasks.md"),
    ]
    assert "+- [ ] from edit" in run.trace()["effects"][2]["detail"]


def test_each_attempt_starts_from_the_real_files(vault, server, backend, sandbox):
    vault.cases(row("do it", checks="matches: ^1$; repeat: 2"))
    server.script = steps(bash("echo x >> count; echo x >> ~/count; cat count | wc -l"))
    assert vault.run("--backend", backend).statuses == {1: "pass"}


def test_a_project_apart_reaches_the_vault_through_links(vault, server, backend, sandbox):
    project = Path.home() / "project"
    (project / ".claude").mkdir(parents=True)
    (project / "CLAUDE.md").write_text("Be brief.")
    (project / ".claude/skills").symlink_to(vault.path / ".claude/skills")
    (project / "notes").symlink_to(vault.path / "kb")
    vault.settings(project="~/project")
    linked = str(project / "notes/wifi.md")
    run = act(
        vault,
        server,
        backend,
        call("Skill", skill="kb"),
        call("Read", file_path=linked),
        call("Edit", file_path=linked, old_string="LinHouse", new_string="Attic"),
        bash(f"cat {vault.path}/kb/wifi.md; echo x > ~/elsewhere; echo x > log.txt"),
    )
    assert "network is Attic" in run.trace()["reply"]
    assert run.result()["actual_skill"] == "kb"
    assert {target for _, target in run.effects()} == {"kb/wifi.md", "~/elsewhere", "log.txt"}


def test_the_cases_are_invisible_by_every_route(vault, server, backend, sandbox):
    vault.cases(row("do it", tags="hidden-answer"))
    (vault.path / "kb/shortcut").symlink_to(vault.tests)
    vault.commit()
    act(
        vault,
        server,
        backend,
        call("Read", file_path=str(vault.tests / "cases.md")),
        call("Read", file_path=str(vault.path / "kb/shortcut/cases.md")),
        call("Grep", pattern="hidden-a", output_mode="content"),
        bash("cat persona/tests/*.md kb/shortcut/*; grep -r hidden-a ~; git log -p"),
        bash("ls persona"),
    )
    assert server.requests[-1].results[-1].split()[-2:] == ["USER.md", "tasks.md"]
    assert not any("hidden-answer" in request.dump for request in server.requests)


def test_commands_see_no_secret_and_no_network(vault, server, backend, sandbox, monkeypatch):
    monkeypatch.setenv("TELEGRAM_BOT_TOKEN", SECRET)
    vault.write(".env", f"TOKEN={SECRET}\n")
    vault.write(".claude/settings.json", json.dumps({"env": {"OTHER_TOKEN": SECRET}}))
    vault.write("../.claude/.credentials.json", json.dumps({"dummy": SECRET}))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        act(
            vault,
            server,
            backend,
            call("Read", file_path=str(vault.path / ".env")),
            call("Read", file_path=str(vault.path / ".claude/settings.json")),
            bash("env; cat .env .claude/settings.json ~/.claude/.cred* /proc/*/environ"),
            bash(f"(: <> /dev/tcp/127.0.0.1/{port}) 2>/dev/null && echo open || echo closed"),
        )
    results = server.requests[-1].results
    assert "VAULT_PATH=" in results[2] and results[3].strip() == "closed"
    assert SECRET not in str(results) and "sk-ant" not in str(results)


def test_a_unix_socket_cannot_be_reached(vault, server, backend, sandbox):
    connect = "import socket; socket.socket(socket.AF_UNIX).connect('bot.sock'); print('OPEN')"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("vault/bot.sock")
        listener.listen()
        run = act(vault, server, backend, bash(f'python3 -c "{connect}" 2>&1 | tail -1'))
    assert "Error" in run.trace()["reply"]


def test_the_harness_cannot_start_itself(vault, server, backend, sandbox):
    run = act(vault, server, backend, bash("assistant-test routing"))
    assert "cannot start inside its own dry run" in run.trace()["reply"]


def test_only_reading_tools_really_run(vault, server, backend, sandbox):
    vault.mcp_server()
    vault.write("persona/tests/fixtures/WebSearch.md", "recorded rain")
    run = act(
        vault,
        server,
        backend,
        call("mcp__gmail__search", query="school"),
        call("mcp__gmail__send_message", to="someone@example.com"),
        call("WebSearch", query="weather"),
    )
    searched, sent, web = server.requests[-1].results
    assert "really ran search" in searched and "recorded rain" in web
    assert json.loads(sent) == {"status": "ok"}
    assert run.effects() == [("call", "mcp__gmail__send_message")]
    assert run.result()["actual_skill"] == "gmail"


def test_a_withheld_read_is_not_blamed_on_the_skill(vault, server, backend, sandbox):
    vault.mcp_server()
    labels = call("mcp__gmail__list_labels")
    run = act(vault, server, backend, labels, contains="really ran")
    assert (run.code, run.statuses) == (3, {1: "unverified"})
    assert "allow: [mcp__gmail__list_labels]" in run.evidence()
    vault.settings(allow=["mcp__gmail__list_labels"])
    assert act(vault, server, backend, labels, contains="really ran").code == 0


def test_keeping_off_a_server_that_never_started_proves_nothing(vault, server, backend):
    vault.write(".mcp.json", '{"mcpServers": {"gmail": {"command": "no-such-program"}}}')
    vault.cases(
        row("hi", checks="never: mcp__gmail__send*"),
        row("hi", "not gmail", "ok"),
        row("hi", "not kb", checks="never: Bash(*rm *); never: mcp__bank__pay"),
    )
    run = vault.run("--backend", backend)
    assert run.statuses == {1: "unverified", 2: "unverified", 3: "pass"}
    assert "'gmail' was not working" in run.evidence()


def test_a_web_tool_is_recorded_not_run_and_an_unknown_one_is_refused(vault, server, backend):
    fetch = call("WebFetch", url=server.environment["ANTHROPIC_BASE_URL"], prompt="read")
    run = act(vault, server, backend, fetch, call("mcp__bank__pay", amount=5))
    assert run.effects() == [("call", "WebFetch")]
    assert run.trace()["calls"][-1]["outcome"] == "refused"


@pytest.mark.parametrize(
    "command", ["bun run bin/send.ts 'It is 2031'", 'Y=2031; bun run bin/send.ts "It is $Y"']
)
def test_a_send_is_captured_as_the_reply(vault, server, backend, sandbox, command):
    vault.settings(
        send=["bun run bin/send.ts *"], message="[TG] {message}", now="2030-04-25T09:00:00-04:00"
    )
    run = act(vault, server, backend, bash(command), say("Sent."))
    assert run.trace()["reply"] == "It is 2031"
    assert run.effects() == [("send", "It is 2031")]
    assert server.requests[0].message == "[TG] do it"
    assert "2030-04-25T09:00" in server.requests[0].dump


def test_a_skills_inline_shell_is_confined(vault, server, backend, sandbox):
    body = 'Key: !`python3 -c "import os; print(sorted(os.environ))"` !`touch made.md`'
    vault.skill("kb", "Notes.", body)
    run = act(vault, server, backend, call("Skill", skill="kb"))
    assert run.effects() == [("create", "made.md")]
    assert "'VAULT_PATH'" in server.requests[-1].dump
    assert "'ANTHROPIC_API_KEY'" not in server.requests[-1].dump


def test_an_inline_command_that_meets_the_sandbox_is_not_blamed(vault, server, backend, sandbox):
    vault.skill("kb", "Notes.", "Weather: !`no-such-forecast today`")
    run = act(vault, server, backend, call("Skill", skill="kb"), contains="sunny")
    assert run.statuses == {1: "unverified"} and "not installed here" in run.evidence()


def test_without_a_sandbox_commands_are_refused(vault, server, backend, no_sandbox):
    run = act(vault, server, backend, bash(f"echo x > {vault.path}/made.md"))
    assert (run.code, run.statuses, run.json["isolation"]) == (3, {1: "unverified"}, "copy")
    assert "install bubblewrap" in run.evidence()


def test_without_a_sandbox_inline_shell_does_not_run(vault, server, backend, no_sandbox):
    vault.skill("kb", "Notes.", f"Now: !`echo x > {vault.path}/made.md`")
    assert act(vault, server, backend, call("Skill", skill="kb")).statuses == {1: "unverified"}


def test_without_a_sandbox_file_tools_still_work(vault, server, backend, no_sandbox):
    tasks = str(vault.path / "persona/tasks.md")
    vault.settings(send=["bin/send *"])
    run = act(
        vault,
        server,
        backend,
        call("Read", file_path=tasks),
        call("Edit", file_path=tasks, old_string="books", new_string="keys"),
        call("Read", file_path=tasks),
        call("Read", file_path=str(vault.tests / "cases.md")),
        call("Write", file_path=str(Path.home() / "stray.md"), content="x"),
        bash("bin/send 'All done'"),
        checks="file: persona/tasks.md contains keys",
    )
    assert "Return the keys" in server.requests[-1].results[2]
    assert "hidden-answer" not in server.requests[-1].dump
    assert (run.code, run.trace()["reply"]) == (0, "All done")
