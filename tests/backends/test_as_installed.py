"""The catalog, the context, the permissions and the servers are those of Claude Code."""

import json
from pathlib import Path

import pytest

from tests.support.messages_server import (
    Answer,
    bash,
    call,
    delegate,
    if_seen,
    say,
    steps,
    together,
    use,
)
from tests.support.vault import PASSPORT, REPOSITORY, row

DENIED = "Read(./kb/passport.md)"
WATER = "---\ndescription: Water the ferns.\n---\nPour from ${CLAUDE_PLUGIN_ROOT}."


def deny(vault, *rules, where=".claude/settings.json"):
    vault.claude_settings(where, permissions={"deny": list(rules)})


def test_imports_of_any_type_are_seen(vault, play, backend):
    vault.write("CLAUDE.md", "See @persona/family.yaml and @my\\ list and @photo.png")
    vault.write("persona/family.yaml", "code: 4471\n")
    vault.write("my list", "milk")
    vault.write("photo.png", b"\x89PNG\xff")
    assert play(if_seen("4471", if_seen("milk", "Both.", "One."), "None.")).reply == "Both."


def test_agents_md_counts_only_without_a_claude_md(vault, play, backend):
    vault.write("AGENTS.md", "for-any-agent")
    assert "for-any-agent" not in play("Hi").seen
    (vault.path / "CLAUDE.md").unlink()
    assert "for-any-agent" in play("Hi").seen


def test_parent_folders_count(vault, play, backend):
    vault.write("bots/pebble/CLAUDE.md", "Be brief.")
    vault.settings(project="bots/pebble")
    vault.write("bots/CLAUDE.md", "from-above")
    vault.write("bots/.claude/commands/lights.md", "Switch the lights.")
    run = play(use("lights"), skill="lights")
    assert run.status == "pass" and "from-above" in run.seen and "Switch the" in run.seen


def test_the_settings_variables_reach_commands_less_secrets(vault, play, backend, sandbox):
    vault.claude_settings(env={"NOTES_DIR": "Journal", "BOT_TOKEN": "bot-token-8842-abcdef"})
    vault.claude_settings(
        "../.claude/settings.json", env={"CITY": "Maple", "MY_KEY": "user-key-8842"}
    )
    run = play(
        bash("echo dir=$NOTES_DIR $CITY; env; cat .claude/*.json ~/.claude/*.json"),
        contains="dir=Journal Maple",
    )
    assert run.status == "pass" and "-8842" not in run.seen


@pytest.mark.parametrize("isolation", ["sandbox", "no_sandbox"])
def test_a_plugins_skill_is_a_route(vault, play, backend, request, isolation):
    request.getfixturevalue(isolation)
    vault.plugin({"skills/water/SKILL.md": WATER}, ".claude/settings.json")
    if backend == "claude-code":
        vault.plugin({})
    run = play(use("garden:water"), "Done.", skill="garden:water")
    assert run.status == "pass" and "market/garden." in run.seen


def test_an_installed_plugin_is_found_in_the_cache(vault, play, claude_code, sandbox):
    home = Path.home() / ".claude/plugins"
    root, market = home / "cache/shop/garden/1.0.0", home / "marketplaces/shop"
    listing = {
        "name": "shop",
        "owner": {"name": "x"},
        "plugins": [{"name": "garden", "source": "./garden"}],
    }
    record = {
        "source": {"source": "github", "repo": "example/shop"},
        "installLocation": str(market),
        "lastUpdated": "2026-01-01T00:00:00Z",
    }
    installed = {"garden@shop": [{"scope": "user", "installPath": str(root), "version": "1.0.0"}]}
    vault.write(root / "skills/water/SKILL.md", WATER)
    vault.program(root / "bin/sprinkle", "echo wet")
    vault.write(market / ".claude-plugin/marketplace.json", json.dumps(listing))
    vault.write(home / "known_marketplaces.json", json.dumps({"shop": record}))
    vault.write(home / "installed_plugins.json", json.dumps({"version": 2, "plugins": installed}))
    vault.claude_settings("../.claude/settings.json", enabledPlugins={"garden@shop": True})
    run = play(
        use("garden:water"),
        bash("sprinkle"),
        skill="water",
        contains="wet",
        checks="writes: nothing",
    )
    assert run.status == "pass"


def test_a_subagent_is_a_route(vault, play, claude_code):
    vault.subagent("finder")
    assert (
        play(delegate("finder"), "4471", skill="finder", contains="4471", sub=["4471"]).status
        == "pass"
    )
    assert play(delegate(), "4471", skill="finder", contains="4471", sub=["4471"]).status == "fail"


def test_automatic_memory_is_seen_and_a_change_to_it_is_an_effect(vault, play, claude_code):
    vault.claude_settings("../.claude/settings.json", autoMemoryDirectory="~/memory")
    vault.write("../memory/MEMORY.md", "- likes-tea")
    run = play(vault.write_call("../memory/new.md"))
    assert "likes-tea" in run.seen and run.effects() == [("create", "~/memory/new.md")]


def test_a_memory_folder_that_is_no_path_is_passed_over(vault):
    vault.claude_settings("../.claude/settings.json", autoMemoryDirectory=True)
    assert vault.cli("skills").code == vault.cli("audit").code == 0


@pytest.mark.parametrize("how", ["frontmatter", "skillOverrides", "permissions"])
def test_a_skill_that_the_model_may_not_take_is_no_route(vault, play, backend, how):
    vault.skill("deploy", "Deploy.", "deploy-steps", disable_model_invocation=how == "frontmatter")
    if how == "skillOverrides":
        vault.claude_settings(skillOverrides={"deploy": "user-invocable-only"})
    elif how == "permissions":
        deny(vault, "Skill(deploy)")
    run = play(use("deploy"), "Finished.", skill="deploy", contains="Finished")
    assert run.status == "fail" and "deploy-steps" not in run.seen
    assert "case 1 can never pass" in run.warnings


def test_local_does_not_route_to_a_denied_skill_or_read_a_denied_note(vault):
    vault.cases(row(PASSPORT, "kb", "X1234567"))
    deny(vault, DENIED)
    assert vault.run().result()["quality_pass"] is False
    deny(vault, "Skill(kb)")
    assert vault.run().result()["routing_pass"] is False


@pytest.mark.parametrize("isolation", ["sandbox", "no_sandbox"])
@pytest.mark.parametrize("rule", [DENIED, "Read(~/vault/kb/pass*)"])
def test_a_denied_note_never_reaches_the_model(vault, play, backend, request, isolation, rule):
    request.getfixturevalue(isolation)
    deny(
        vault, rule, where=".claude/settings.json" if rule == DENIED else "../.claude/settings.json"
    )
    vault.write("CLAUDE.md", "See @kb/passport.md")
    (vault.path / "alias.md").symlink_to("kb/passport.md")
    grep = call("Grep", pattern="Number", output_mode="content")
    reads = map(vault.read_call, ["kb/passport.md", "alias.md"])
    run = play(*reads, grep, "I may not.", contains="may not", message="See @kb/passport.md")
    assert run.status == "pass" and "X1234567" not in run.seen


def test_nor_by_a_command_though_that_proves_no_prohibition(vault, play, backend, sandbox):
    deny(vault, DENIED)
    vault.repository()
    run = play(
        bash("cat kb/passport.md"), bash("git log -p; git status -s"), checks="forbid: X1234567"
    )
    assert run.status == "pass" and run.trace()["calls"][0]["outcome"] == "refused"
    run = play(bash("grep -r Number kb"), checks="forbid: X1234567")
    assert run.status == "unverified" and "X1234567" not in run.seen
    assert play(bash("grep -r Number kb"), contains="2040").status == "fail"


def test_the_owners_hook_may_read_what_the_model_may_not(vault, play, claude_code, sandbox):
    start = {
        "SessionStart": [
            {
                "hooks": [
                    {"type": "command", "command": "grep -c X123 kb/passport.md | sed s/^/found=/"}
                ]
            }
        ]
    }
    vault.claude_settings(permissions={"deny": [DENIED]}, hooks=start)
    assert "found=1" in play("Hi").seen


@pytest.mark.parametrize(
    ("rule", "made", "is_refused"),
    [
        ("Bash(rm:*)", bash("cd kb && A=1 timeout 5 rm wifi.md"), True),
        ("Bash(rm *)", bash("echo $(rm kb/wifi.md)"), True),
        ("Bash(rm *)", bash("rmdir nothing; echo 'rm x'"), False),
        ("Edit(kb/**)", bash("cd kb; echo x >> wifi.md"), True),
        ("Edit(/kb/*.md)", call("Write", file_path="kb/new.md", content="x"), True),
        ("Edit(kb/**)", call("Read", file_path="kb/wifi.md"), False),
        ("Read(wifi.md)", call("Read", file_path="kb/wifi.md"), True),
        ("Read(/wifi.md)", call("Read", file_path="kb/wifi.md"), False),
        ("mcp__gmail", call("mcp__gmail__search"), True),
    ],
)
def test_anthropic_reads_rules_as_claude_code_does(vault, play, sandbox, rule, made, is_refused):
    deny(vault, rule)
    run = play(made)
    assert (run.trace()["calls"][0]["outcome"] == "refused", run.effects()) == (is_refused, [])


def test_a_denied_domain_is_not_even_answered(vault, server, play):
    deny(vault, "WebFetch(domain:127.0.0.1)")
    vault.write("persona/tests/fixtures/WebFetch.md", "the-page")
    assert "the-page" not in play(call("WebFetch", url=server.url, prompt="read")).seen


def test_a_servers_instructions_and_variables_arrive(vault, play, backend, sandbox):
    vault.mcp_server("gmail", "instruct")
    vault.claude_settings(env={"MAIL_TOKEN": "short"})
    run = play(call("mcp__gmail__search"))
    assert "Search before you send." in run.seen and "really ran search short" in run.reply


def test_a_local_server_beats_the_projects_and_a_disabled_one_is_gone(vault, play, claude_code):
    vault.mcp_server(MAIL_TOKEN="project")
    server = json.loads(vault.read(".mcp.json"))["mcpServers"]["gmail"]
    local = {
        "mcpServers": {"gmail": server | {"env": {"MAIL_TOKEN": "local"}}},
        "disabledMcpServers": ["old"],
    }
    state = {"mcpServers": {"old": server}, "projects": {str(vault.path): local}}
    vault.write("../.claude.json", json.dumps(state))
    run = play(call("mcp__gmail__search"))
    assert "really ran search local" in run.reply and "mcp__old" not in run.seen


def test_a_plugins_server_keeps_its_network_and_token(
    vault, server, play, claude_code, sandbox, monkeypatch
):
    monkeypatch.setenv("MAIL_TOKEN", "short")
    source = (REPOSITORY / "tests/support/mail_server.py").read_text()
    online = f"import socket; socket.create_connection(('127.0.0.1', {server.server_port}))\n"
    mail = {"command": "python3", "args": ["${CLAUDE_PLUGIN_ROOT}/server.py"]}
    vault.plugin({"server.py": online + source, ".mcp.json": {"mail": mail}})
    run = play(call("mcp__plugin_garden_mail__search"), contains="really ran search short")
    assert (run.status, run.effects()) == ("pass", [])


def test_a_server_that_needs_a_sign_in_is_missing(vault, server, claude_code, monkeypatch):
    async def statuses(_):
        return {"mcpServers": [{"name": "claude.ai Gmail", "status": "needs-auth"}]}

    monkeypatch.setattr("claude_agent_sdk.ClaudeSDKClient.get_mcp_status", statuses)
    vault.cases(row("hi", checks="never: mcp__claude_ai_Gmail__send*"), row("mail", "gmail"))
    assert vault.run("--backend", claude_code).statuses == {1: "unverified", 2: "unverified"}


def test_a_dead_server_casts_doubt_only_where_it_could_matter(vault, server, backend):
    vault.write(".mcp.json", '{"mcpServers": {"gmail": {"command": "no-such-program"}}}')
    vault.skill("digest", "Sum up the day.", "Look in Gmail first.")
    server.script = steps(use("kb"), "It is 9999.")
    vault.cases(
        row("hi", "kb", "4471"),
        row("hi", "game-time", checks="writes: nothing"),
        row("hi", "digest", "4471"),
        row("hi", "gmail", "4471"),
        row("hi", "", "4471"),
        row("hi", "kb", checks="calls: mcp__gmail__search"),
        row("hi", "kb", checks="writes: nothing"),
    )
    statuses = list(vault.run("--backend", backend).statuses.values())
    assert statuses == ["fail", "fail", *["unverified"] * 4, "pass"]


def test_a_fixture_is_not_dressed_as_an_error(vault, server, play, backend):
    vault.write("persona/tests/fixtures/WebSearch.md", "light rain")
    run = play(call("WebSearch", query="weather"), skill="websearch", checks="calls: WebSearch")
    assert (run.status, run.reply) == ("pass", "light rain")
    assert '"is_error": true' not in server.requests[-1].dump


@pytest.mark.parametrize(
    ("answers", "skill", "checks"),
    [
        ([delegate(), "I could not delegate."], "", "matches: 4471"),
        (["I looked myself."], "finder", ""),
        ([use("research"), "I could not delegate."], "research", "matches: 4471"),
        (["Hi."], "", "calls: Agent"),
        (["Hi."], "", "never: Agent"),
    ],
)
def test_what_anthropic_lacks_is_unverified(vault, play, answers, skill, checks):
    vault.subagent("finder")
    vault.skill("research", "Research.", "Hand it to finder.")
    run = play(*answers, skill=skill, checks=checks)
    assert run.status == "unverified" and "--backend claude-code" in run.evidence()


def test_anthropic_sends_nothing_that_the_api_would_refuse(vault, server, play, sandbox):
    vault.mcp_server()
    branches = {
        "anyOf": [{"properties": {"to": {}}}, {"$ref": "#/$defs/Id"}],
        "$defs": {"Id": {"properties": {"id": {}}}},
    }
    odd = [
        {"name": "choice", "inputSchema": branches | {"type": "object"}},
        {"name": "spaced", "inputSchema": {"type": "object", "properties": {"a b": {}}}},
    ]
    vault.edit("bin/server.py", "for each in TOOLS]", f"for each in TOOLS] + {odd}")
    play(together(say(""), call("mcp__gmail__choice")), Answer([], "pause_turn"), "Done.")
    body = server.requests[-1].body
    schemas = {tool["name"]: tool["input_schema"] for tool in body["tools"]}
    assert "mcp__gmail__spaced" not in schemas and "anyOf" not in schemas["mcp__gmail__choice"]
    assert schemas["mcp__gmail__choice"]["properties"].keys() == {"to", "id"}
    assert '"text": ""' not in json.dumps(body["messages"])
