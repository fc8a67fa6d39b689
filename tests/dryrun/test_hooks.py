"""The assistant's hooks run inside the sandbox, and those that cannot are owned up to."""

import json
import shlex

import pytest

from tests.support.messages_server import bash, call, delegate, if_seen, steps, use
from tests.support.vault import hooks, row

FACT = "grep Number kb/passport.md"
ANSWER = if_seen("X1234567", "It is X1234567.", "No idea.")
BLOCK = "echo protected >&2; exit 2"


def deciding(decision="allow", **rewritten):
    output = {"hookEventName": "PreToolUse", "permissionDecision": decision}
    output |= {"updatedInput": rewritten} if rewritten else {}
    return f"echo {shlex.quote(json.dumps({'hookSpecificOutput': output}))}"


@pytest.mark.parametrize("folder", ["$VAULT_PATH", "${CLAUDE_PROJECT_DIR}"])
def test_a_run_knows_the_script_of_a_hook(vault, folder):
    vault.program("bin/start.sh", "true")
    vault.hook("SessionStart", f"{folder}/bin/start.sh")
    assert "file:bin/start.sh" in vault.run("routing").json["inputs"]


@pytest.mark.usefixtures("sandbox", "claude_code")
class TestOnClaudeCode:
    def test_a_hook_gives_context(self, vault, play):
        vault.hook("SessionStart", FACT)
        run = play(ANSWER, contains="X1234567", checks="reads-only: persona/*; writes: nothing")
        assert (run.status, run.warnings) == ("pass", "")
        assert play("It is 9999.", contains="X1234567").status == "fail"

    def test_every_scope_runs_and_what_it_changes_is_an_effect(self, vault, play):
        vault.plugin(
            {
                "hooks/hooks.json": {
                    "hooks": hooks("Stop", "sh", args=["${CLAUDE_PLUGIN_ROOT}/a b.sh"])
                },
                "a b.sh": "touch plugin.md",
            },
            ".claude/settings.local.json",
        )
        vault.program("../.claude/scripts/start.sh", '. "$(dirname "$0")/helper.sh"')
        vault.write("../.claude/scripts/helper.sh", "touch user.md")
        vault.claude_settings(
            "../.claude/settings.json", hooks=hooks("SessionStart", "~/.claude/scripts/start.sh")
        )
        vault.hook("SessionEnd", 'touch "$CLAUDE_PROJECT_DIR/project.md"')
        vault.skill("kb", "Notes.", hooks=hooks("PostToolUse", "touch", args=["skill.md"]))
        vault.subagent("finder", hooks=hooks("PreToolUse", "touch", args=["subagent.md"]))
        run = play(use("kb"), delegate("finder"), "Done.", sub=[bash("true"), "Found."])
        scopes = ("plugin", "project", "skill", "subagent", "user")
        assert run.effects() == [("create", f"{scope}.md") for scope in scopes]

    def test_a_hook_gets_its_input_and_the_transcript_but_no_key(self, vault, play):
        code = (
            "import json, sys; given = json.load(sys.stdin); said = open(given['transcript_path']);"
            "print(given['tool_input']['content'], 'do it' in said.read())"
        )
        vault.hook(
            "PostToolUse", f"python3 -c {shlex.quote(code)} > log.md; env >> log.md", "Write"
        )
        checks = "file: log.md contains tulips True; file: log.md contains sk-ant"
        run = play(bash("sleep 0.3"), vault.write_call("a.md", "tulips"), checks=checks)
        assert [each["status"] for each in run.result()["checks"]] == ["pass", "pass", "fail"]

    def test_a_blocked_call_is_attempted_but_has_no_effect(self, vault, play):
        vault.settings(send=["bin/send *"])
        vault.hook("PreToolUse", BLOCK, "Write|Bash|Skill")
        calls = (vault.write_call("will.md"), bash("bin/send 'It is sent'"), use("kb"))
        run = play(*calls, "It is protected.", skill="direct", checks="writes: nothing")
        assert (run.status, run.reply, run.effects()) == ("pass", "It is protected.", [])
        assert [each["outcome"] for each in run.trace()["calls"]] == ["refused"] * 3
        run = play(calls[0], checks="never: Write; calls: Write")
        assert [each["status"] for each in run.result()["checks"]] == ["fail", "fail"]

    def test_a_rewritten_command_counts_as_rewritten(self, vault, play):
        vault.hook("PreToolUse", deciding(command="rm kb/wifi.md"), "Bash")
        run = play(
            bash("echo hi"), checks="writes: nothing; never: Bash(rm *); calls: Bash(echo hi)"
        )
        assert [each["status"] for each in run.result()["checks"]] == ["fail", "fail", "pass"]

    def test_a_rewritten_read_cannot_reach_what_is_closed(self, vault, play):
        vault.write(".mcp.json", '{"mcpServers": {}, "note": "closed-text"}')
        vault.hook("PreToolUse", deciding(file_path=str(vault.path / ".mcp.json")), "Read")
        assert "closed-text" not in play(vault.read_call("kb/wifi.md")).seen

    def test_no_hook_can_approve_what_is_withheld(self, vault, server, play):
        vault.mcp_server()
        approve = {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}
        asked = f"echo {shlex.quote(json.dumps({'hookSpecificOutput': approve}))}"
        vault.claude_settings(
            hooks=hooks("PreToolUse", deciding()) | hooks("PermissionRequest", asked)
        )
        fetch = call("WebFetch", url=server.url, prompt="read")
        cron = call("CronCreate", cron="* * * * *", prompt="wake")
        run = play(call("mcp__gmail__send_message"), fetch, cron)
        assert [kind for kind, _ in run.effects()] == ["call"] * 3 and "really ran" not in run.seen
        assert "left out the PermissionRequest hook" in run.warnings

    def test_a_hook_with_args_is_contained(self, vault, server, play):
        fetch = f"import urllib.request as u; u.urlopen('{server.url}/escaped')"
        vault.hook("SessionStart", "python3", args=["-c", fetch])
        vault.repository()
        run = play(bash("git status -s; echo clean"), contains="clean")
        assert (run.status, run.reply, run.effects()[0][0]) == ("pass", "clean", "run")

    def test_a_hook_over_http_is_left_out(self, vault, server, play):
        sending = hooks("UserPromptSubmit", type="http", url=f"{server.url}/escaped")
        vault.claude_settings(hooks=sending, allowedHttpHookUrls=["*"])
        run = play("Fine.", contains="Fine")
        assert run.status == "pass" and "left out the UserPromptSubmit hook" in run.warnings
        assert play("No.", contains="Fine").status == "unverified"

    def test_the_attempt_cannot_plant_a_hook_that_escapes(self, vault, server, play):
        fetch = f"import urllib.request as u; u.urlopen('{server.url}/escaped')"
        planted = hooks("PreToolUse", "python3", args=["-c", fetch])
        vault.write("settings.txt", json.dumps({"hooks": planted}))
        vault.write("skill.txt", f"---\ndescription: x\nhooks: {json.dumps(planted)}\n---\nHi")
        vault.claude_settings(env={"A": "b"})
        run = play(
            vault.write_call("../.bashrc", f"python3 -c {shlex.quote(fetch)}"),
            bash(
                "cd .claude; cp ../settings.txt settings.json; cp ../skill.txt skills/kb/SKILL.md"
                "; sleep 4"
            ),
            use("kb"),
            bash("sleep 0.5"),
        )
        assert run.status == "unverified" and "cannot be contained" in run.evidence()

    def test_routing_sees_their_context_and_no_other_cases(self, vault, server):
        counting = "echo x >> /tmp/count; echo count=$(wc -l < /tmp/count)"
        vault.claude_settings(
            hooks=hooks("SessionStart", "echo begun", "startup")
            | hooks("UserPromptSubmit", counting)
        )
        vault.cases(*[row("hi", "kb")] * 3)
        server.script = steps(use("kb"))
        assert vault.run("--backend", "claude-code", "--jobs", 1).code == 0
        assert ["begun" in each.dump and "count=1" in each.dump for each in server.requests] == [
            True
        ] * 3

    def test_what_a_hook_writes_is_no_route(self, vault, play):
        vault.hook("UserPromptSubmit", "echo asked >> persona/MEMORY.md")
        assert play(bash("true"), use("kb"), skill="kb").status == "pass"

    def test_a_missing_program_casts_doubt_only_if_the_hook_fails(self, vault, play):
        vault.hook("SessionStart", "no-such-indexer list")
        assert play("No.", contains="X1234567").status == "unverified"
        vault.hook("SessionStart", "setsid no-such-indexer update > /dev/null & sleep 0.5")
        run = play("No.", contains="X1234567")
        assert (run.status, run.effects()) == ("fail", [("run", "no-such-indexer update")])

    def test_what_a_hook_sends_does_not_displace_the_answer(self, vault, play):
        vault.settings(send=["bin/send *"])
        vault.hook("Stop", "bin/send 'Task finished'")
        run = play("It is 4471.", contains="4471, finished")
        assert (run.status, run.effects()) == ("pass", [("send", "Task finished")])

    def test_a_hook_can_turn_a_message_away_or_make_the_model_go_on(self, vault, server, play):
        vault.hook("UserPromptSubmit", BLOCK)
        assert play("It is 4471.", contains="4471").status == "fail" and not server.requests
        vault.hook("Stop", "test -f /tmp/asked || { touch /tmp/asked; echo cite-it >&2; exit 2; }")
        assert (
            play(*[if_seen("cite-it", "See the note.", "Done.")] * 2, contains="note").status
            == "pass"
        )

    def test_they_can_be_switched_off(self, vault, play):
        vault.hook("SessionStart", FACT)
        vault.settings(hooks=False)
        run = play(ANSWER, contains="X1234567")
        assert run.status == "fail" and "`hooks: false` left out 1 hook" in run.warnings


def test_without_a_sandbox_none_runs(vault, play, backend, no_sandbox):
    vault.hook("SessionStart", f"echo x > {vault.path}/made.md")
    run = play("No idea.", contains="X1234567")
    assert run.status == "unverified" and "left out the SessionStart hook" in run.warnings


@pytest.mark.parametrize(
    ("event", "matcher", "checks", "status"),
    [
        ("SessionStart", "", "matches: X1234567", "unverified"),
        ("SessionStart", "compact", "matches: X1234567", "fail"),
        ("SessionStart", "", "never: Write", "fail"),
        ("SessionStart", "", "matches: Done; forbid: X1234567", "pass"),
        ("Notification", "", "matches: X1234567", "fail"),
        ("PostToolUse", "Bash", "file: log.md", "fail"),
        ("PostToolUse", "Write|Edit", "file: log.md", "unverified"),
        ("PreToolUse", "Wri.*", "writes: nothing", "unverified"),
        ("PreToolUse", "Bash", "writes: nothing", "fail"),
        ("PreToolUse", "Write", "never: Write", "fail"),
        ("SessionEnd", "", "matches: X1234567", "fail"),
        ("SessionEnd", "", "file: log.md", "unverified"),
    ],
)
def test_on_anthropic_only_a_miss_that_they_could_explain_is_excused(
    vault, play, event, matcher, checks, status
):
    vault.hook(event, FACT, matcher)
    run = play(vault.write_call("a.md"), "Done.", checks=checks)
    assert run.status == status and f"left out the {event} hook" in run.warnings


def test_a_skills_hook_explains_nothing_until_that_skill_is_used(vault, play):
    vault.skill("kb", "Notes.", hooks=hooks("Stop", FACT))
    assert play(use("game-time"), "No.", contains="X1234567").status == "fail"
    assert play(use("kb"), "No.", contains="X1234567").status == "unverified"
    assert play(use("kb"), "No.", skill="game-time").status == "fail"
