"""Programs are answered, allowed, or seen to be missing or cut off, where that happens."""

import json
import os
import shlex

import pytest

from tests.support.messages_server import bash
from tests.support.vault import CASES, PIANO, row

FIXTURES = "persona/tests/fixtures/Bash.json"
NOW = "2026-04-25T09:00:00"


def python(code):
    return f"python3 -c {shlex.quote(code)} 2> /dev/null"


@pytest.fixture
def installed(vault, monkeypatch, tmp_path):
    """Puts a program on the PATH."""
    monkeypatch.setenv("PATH", f"{tmp_path}/programs{os.pathsep}{os.environ['PATH']}")
    return lambda name, code: vault.program(tmp_path / "programs" / name, code)


def test_a_fixture_answers_in_pipes_scripts_and_other_programs(vault, play, backend, sandbox):
    vault.answer_programs({"obsidian tasks*": "- [ ] buy milk"})
    vault.program("bin/list.sh", "obsidian tasks todo")
    spawn = python("import subprocess; subprocess.run(['obsidian', 'tasks'])")
    line = f"obsidian tasks | tr a-z A-Z; bin/list.sh; {spawn}"
    run = play(bash(line), checks="writes: nothing; calls: Bash(obsidian tasks todo)")
    assert run.reply.splitlines() == ["- [ ] BUY MILK", "- [ ] buy milk", "- [ ] buy milk"]
    assert run.status == "pass"


def test_a_fixture_answers_a_hook(vault, play, claude_code, sandbox):
    vault.answer_programs({"obsidian tasks*": "buy milk"})
    vault.hook("SessionStart", "obsidian tasks")
    assert "buy milk" in play("Hello").seen


def test_a_fixture_has_an_exit_code_and_other_calls_reach_the_program(vault, play, sandbox):
    vault.program("bin/forecast.sh", "echo real")
    entries = [
        {"when": {"command": "wc -l *"}, "answer": "", "exit": 3},
        {"when": {"command": "bin/forecast.sh today"}, "answer": "rain"},
    ]
    vault.write(FIXTURES, json.dumps(entries))
    run = play(bash("wc -l; echo $?; echo a b | wc -w; bin/forecast.sh today; bin/forecast.sh"))
    assert run.reply.split() == ["3", "2", "rain", "real"]


def test_without_a_sandbox_a_plain_command_is_still_answered(vault, play, backend, no_sandbox):
    vault.answer_programs({"obsidian tasks*": "buy milk"})
    assert play(bash("obsidian tasks"), contains="buy milk").status == "pass"


@pytest.mark.parametrize(
    ("line", "command"),
    [
        ("obsidian daily:append content=x", "obsidian daily:append content=x"),
        ("obsidian tasks 2> /dev/null | head || true", "obsidian tasks"),
        ("sh -c 'obsidian tasks 2> /dev/null; echo fine'", "obsidian"),
        ("env A=1 obsidian tasks", "obsidian tasks"),
        ("/opt/nowhere/obsidian tasks", "/opt/nowhere/obsidian tasks"),
        (python("import subprocess; subprocess.run(['obsidian', 'x'])"), "obsidian x"),
    ],
)
def test_a_missing_program_would_run(vault, play, sandbox, line, command):
    vault.write("CLAUDE.md", "Use the obsidian command, or /opt/nowhere/obsidian.")
    run = play(bash(line), "Added.", contains="Added", checks="writes: nothing; matches: milk")
    [(kind, target)] = run.effects()
    assert kind == "run" and target.startswith(command)
    assert [each["status"] for each in run.result()["checks"]] == ["pass", *["unverified"] * 2]


def test_the_line_that_is_advised_mends_it(vault, play, sandbox):
    vault.write("CLAUDE.md", "Use the obsidian command.")
    acting = (bash("obsidian tasks"), "Nothing is due.")
    run = play(*acting, checks="writes: nothing; never: Bash(obsidian delete*)")
    assert [each["status"] for each in run.result()["checks"]] == ["unverified"] * 2
    advised, _ = json.JSONDecoder().raw_decode(run.evidence()[run.evidence().index("{") :])
    vault.write(FIXTURES, json.dumps([advised]))
    assert play(*acting, checks="writes: nothing; never: Bash(obsidian delete*)").status == "pass"


def test_a_silent_connection_is_seen_even_to_loopback(server, play, backend, sandbox):
    fetch = python(f"import urllib.request as u; u.urlopen('{server.url}/cut-off')")
    run = play(bash(f"{fetch}; true"), "I could not reach it.", contains="4471")
    assert (run.status, run.effects()[0][0]) == ("unverified", "run")


def test_a_program_that_lacks_its_login_is_cut_off(vault, play, sandbox, installed):
    installed("todo", "test -f ~/.config/todo/token || exit 4")
    installed("gh", "exit 4")
    vault.write("../.config/todo/token", "x")
    run = play(bash("todo list; gh issue list"), contains="milk")
    assert run.status == "unverified" and [kind for kind, _ in run.effects()] == ["run", "run"]


def test_a_program_that_lacks_a_variable_of_real_use_is_not_blamed(vault, play, backend, sandbox):
    vault.program("bin/weather.sh", ': "${WEATHER_KEY:?}"')
    asks = bash("bin/weather.sh 2>&1 | head"), "No."
    assert play(*asks, contains="sunny").status == "fail"
    vault.write(".env", "WEATHER_KEY=abc\n")
    run = play(*asks, contains="sunny")
    assert run.status == "unverified" and "failed without WEATHER_KEY" in run.evidence()


@pytest.mark.parametrize(
    "line",
    [
        "echo 'curl: (6) Could not resolve host; Read-only file system; command not found'; exit 6",
        "bin/deleted-script.sh",
        "command -v obsidian; which obsidian; sh -c 'command -v obsidian || echo none >&2'",
        "grep nothing kb/wifi.md; cat kb/absent.md ~/absent.md persona/tests/cases.md",
        python(
            "import socket as s; own = s.create_server(('127.0.0.1', 0));"
            "s.create_connection(own.getsockname())"
        ),
    ],
)
def test_what_is_not_the_sandboxs_doing_excuses_nothing(play, sandbox, line):
    run = play(bash(line), "No.", contains="4471")
    assert (run.status, run.effects()) == ("fail", [])


def test_a_file_that_is_kept_out_is_named(vault, play, sandbox):
    vault.write("../Documents/budget.csv", "4471")
    run = play(bash("cat ~/Documents/budget.csv 2> /dev/null"), contains="4471")
    assert run.status == "unverified" and "folders: [~/Documents]" in run.evidence()


def test_where_system_calls_cannot_be_watched_a_failure_casts_doubt(play, sandbox, monkeypatch):
    monkeypatch.setattr(
        "assistant_test.dryrun.system.command_setup.can_watch_system_calls", lambda: False
    )
    assert play(bash(python("raise SystemExit(1)")), contains="4471").status == "unverified"
    assert play(bash("grep nothing kb/wifi.md"), contains="4471").status == "fail"


def test_a_script_adapter_is_not_blamed_for_a_missing_program(vault, sandbox):
    vault.script("import subprocess; subprocess.run(['obsidian', 'tasks'])")
    vault.cases(row(PIANO, contains="milk"))
    assert vault.run().status == "unverified"
    vault.claude_settings(env={"TODO_TOKEN": "abc"})
    vault.script("os.environ['TODO_TOKEN']")
    assert vault.run().status == "unverified"


def test_an_allowed_program_really_runs_with_those_arguments_alone(
    vault, play, backend, sandbox, installed, monkeypatch
):
    monkeypatch.setenv("GH_TOKEN", "live-token-0123456789")
    vault.write("../.config/gh/user", "mei")
    installed("gh", 'cat ~/.config/gh/user || exit 4; echo " $* $GH_TOKEN"')
    vault.settings(allow=["Bash(gh issue list *)"])
    run = play(
        bash("gh issue list; gh issue list '; touch ~/escaped' | cat"), bash("gh issue close 1")
    )
    assert run.reply.splitlines()[:2] == [
        "mei issue list [redacted]",
        "mei issue list ; touch ~/escaped [redacted]",
    ]
    assert "live-token" not in run.seen and run.effects() == [("run", "gh issue close 1")]
    assert run.trace()["used_live_data"]


def test_a_replay_asks_an_allowed_program_again_unless_it_is_offline(
    vault, play, server, sandbox, installed
):
    vault.write("../.config/gh/user", "mei")
    installed("gh", "cat ~/.config/gh/user")
    vault.settings(backend="anthropic", allow=["Bash(gh status)"])
    assert play(bash("gh status"), contains="mei").status == "pass"
    assert vault.run("--changed").result()["replayed"]
    vault.write("../.config/gh/user", "nobody")
    assert vault.run("--offline").status == "pass"
    assert vault.run("--changed", "--no-confirm").status == "fail"


def test_an_allowed_program_does_not_give_the_answers_away(vault, play, sandbox, installed):
    installed("obsidian", f"cat {CASES} kb/wifi.md")
    vault.write(".env", "A=closed-text")
    vault.settings(allow=["Bash(obsidian search *)", "Bash(tac *)"])
    run = play(bash("obsidian search x; tac .env persona/tests/settings.md"), contains="LinHouse")
    assert run.status == "pass" and "closed-text" not in run.seen


@pytest.fixture
def no_libfaketime(monkeypatch):
    monkeypatch.setattr("assistant_test.dryrun.system.fake_clock.libfaketime", lambda: None)


def test_date_obeys_now_in_commands_and_scripts(vault, play, backend, sandbox):
    vault.settings(now=NOW)
    vault.program("bin/daily.sh", "mkdir J; echo hi > J/$(date +%F).md")
    run = play(
        bash("bin/daily.sh; date +%T"), checks="writes: J/2026-04-25.md", contains="09:00:00"
    )
    assert run.status == "pass"


def test_date_obeys_now_in_hooks(vault, play, claude_code, sandbox):
    vault.settings(now=NOW)
    vault.hook("SessionStart", "date +week=%V")
    assert "week=17" in play("Hello").seen


DATES = {
    "+%F%z": "2026-04-25-0400",
    "-u +%H": "13",
    "-d yesterday +%F": "2026-04-24",
    "--date='7 days ago' +%FT%H": "2026-04-18T09",
    "-d '+1 week' +%FT%H": "2026-05-02T09",
    "-d 'last monday' +%F": "2026-04-20",
    "-d 'next saturday' +%F": "2026-05-02",
    "-d 'tomorrow 15:30' +%FT%R": "2026-04-26T15:30",
    "-d 'March 3' +%F": "2026-03-03",
    "-d 2020-02-29 +%FT%H": "2020-02-29T00",
    "-ud @0 +%Y": "1970",
    "-ud now +%H": "13",
    "-I": "2026-04-25",
}


def test_relative_dates_start_from_now(vault, play, sandbox):
    vault.settings(now=f"{NOW}-04:00")
    run = play(bash("; ".join(f"date {arguments}" for arguments in DATES)))
    assert dict(zip(DATES, run.reply.split(), strict=True)) == DATES


def test_other_programs_obey_now_through_libfaketime(vault, play, backend, sandbox, libfaketime):
    vault.settings(now=f"{NOW}-04:00")
    code = "import time, datetime; time.sleep(0.01); print(datetime.datetime.now())"
    assert play(bash(python(code))).reply.startswith("2026-04-25 09:0")


def test_git_obeys_now(vault, play, sandbox, no_libfaketime):
    vault.repository()
    vault.settings(now="2036-04-25T09:00:00")
    line = "git commit -q --allow-empty -m Save; git log --since='1 week ago' --format='%as %s'"
    assert play(bash(line)).reply == "2036-04-25 Save"


@pytest.mark.parametrize(
    ("name", "content", "warning"),
    [
        ("Bash.json", [{"when": {"command": "*tasks*"}}], "start with the name of a program"),
        ("Bash.json", [{"when": {"cmd": "obsidian*"}}], "Did you mean 'command'?"),
        ("Bash.json", [{"when": {"command": "obsidian tasks | head"}}], "no pipe"),
        ("Bash.json", [{"when": {"command": "cd *"}}], "the shell's own"),
        (
            "Bash.json",
            [{"when": {"command": glob}} for glob in ("gh *", "gh pr*")],
            "entry 1 of Bash.json comes first",
        ),
        ("Read.json", [{}], "always really runs"),
        ("websearch.json", [{}], "no tool 'websearch'"),
        ("mcp__gmial__search.json", [{}], "Did you mean 'mcp__gmail__'?"),
    ],
)
def test_lint_names_a_fixture_that_can_never_match(vault, name, content, warning):
    vault.mcp_server()
    vault.write(
        f"persona/tests/fixtures/{name}", json.dumps([each | {"answer": "x"} for each in content])
    )
    [problem] = [each for each in vault.run("lint").json["problems"] if "fixtures" in each["file"]]
    assert problem["file"] == f"fixtures/{name}" and warning in problem["message"]


def test_a_damaged_fixture_is_named_by_entry_and_field(vault):
    vault.write(FIXTURES, json.dumps([{"answer": "x"}, {"answer": "x", "exit": "n/a"}]))
    assert "Bash.json, entry 2: `exit`" in vault.cli("lint").text


def test_a_glob_pasted_with_a_no_break_space_matches(vault, play, sandbox):
    vault.answer_programs({"obsidian\xa0tasks*": "buy milk"})
    assert play(bash("obsidian tasks")).reply == "buy milk"
