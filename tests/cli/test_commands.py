"""Selecting, reporting and exit codes."""

import json
import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from rich.cells import cell_len

from assistant_test.cli import main
from tests.support.vault import CASES, PASSPORT, PIANO, finish, row


@pytest.fixture(autouse=True)
def three_cases(vault):
    vault.cases(
        row(PASSPORT, "kb", "2031", "#KB #smoke"),
        row(PIANO, "game-time", tags="games"),
        row("good morning", "direct"),
    )


@pytest.mark.parametrize(
    ("arguments", "ids"),
    [
        ("", [1, 2, 3]),
        ("3 #1", [1, 3]),
        ("quality", [1]),
        ("--tag games --tag kb", [1, 2]),
        ("--skill game-time routing", [2]),
        ("routing --section home --tag smoke", [1]),
    ],
)
def test_selection(vault, arguments, ids):
    run = vault.run(*arguments.split())
    assert (run.code, list(run.statuses)) == (0, ids)


def test_routing_executes_nothing(vault):
    result = vault.run("routing").result()
    assert (result["quality_pass"], result["response_snippet"]) == (None, None)


def test_the_printed_document_is_the_saved_one(vault):
    run = vault.run()
    assert run.json == json.loads(vault.saved[0].read_text())
    assert (run.json["backend"], run.json["router"]) == ("local", "lexical")
    assert run.json["token_summary"]["estimated"] is True


def test_nothing_selected_is_not_success(vault):
    assert vault.cli("--tag", "none").code == 3


def test_a_damaged_row_lets_the_rest_run_but_never_exit_0(vault):
    vault.write(CASES, vault.read(CASES) + "| 4 | a | b | c | d | e | f | g |\n")
    run = vault.cli()
    assert run.code == 3 and "cases.md:8: this row has 8 cells" in run.text
    assert "3 of 3 passed" in run.text


@pytest.mark.parametrize(
    "arguments", ["99", "stast", "--jobs 0", "--suite x", "--profile x", "explain 1", "stats one"]
)
def test_bad_usage_is_one_line_and_exit_2(vault, arguments):
    refused = vault.cli(*arguments.split())
    assert (refused.code, refused.out, refused.err.count("\n")) == (2, "", 1)


def test_the_vault_is_found_from_below_or_by_variable(vault, monkeypatch, capsys):
    def listed(folder):
        monkeypatch.chdir(folder)
        with pytest.raises(SystemExit):
            main()
        return capsys.readouterr()

    monkeypatch.setattr(sys, "argv", ["assistant-test", "list"])
    assert "3 cases" in listed(vault.path / "kb").out
    assert "--vault" in listed("/").err
    monkeypatch.setenv("VAULT_PATH", str(vault.path))
    assert "3 cases" in listed("/").out


@pytest.mark.parametrize(
    ("arguments", "shows"),
    [
        ("--verbose list", "3 cases"),
        ("--tag=games list", "1 case"),
        ("--tag list --plan", "0 cases"),
        ("--yes --skill kb add --input hello", "#4"),
    ],
)
def test_options_may_come_before_the_command(vault, arguments, shows):
    assert shows in vault.cli(*arguments.split()).text


def test_light_commands_load_no_sdk(vault):
    for arguments in (["--help"], ["stats"], ["routing"]):
        done = finish(vault.start(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}))
        loaded = {line.split()[-1] for line in done.err.splitlines()}
        assert "click" in loaded and not loaded & {"anthropic", "mcp", "claude_agent_sdk"}


def test_the_report_says_what_happened_within_80_columns(vault):
    vault.edit("kb/passport.md", "Number", "护照号码" * 30)
    vault.cases(row(PASSPORT, "kb", "2031, 1999"), row(PIANO + "护照" * 5, "kb"))
    run = vault.cli("--verbose")
    for phrase in ("→ game-time, expected kb", "It expires in 2031", "missing '1999'", "estimated"):
        assert phrase in run.text
    assert "not what Claude would say" in run.text and "obsidian://open" in run.text
    assert max(cell_len(line) for line in run.out.splitlines() if "obsidian:" not in line) <= 80


def test_the_users_text_cannot_drive_the_terminal(vault):
    vault.cases(row("[bold]hi[/red] :cat: \x1b[2J", "kb"))
    for arguments in ([], ["list"], ["explain", 1]):
        shown = vault.cli(*arguments).out
        assert r"[bold]hi[/red] :cat: \x1b[2J" in shown and "\x1b" not in shown


def test_failures_stand_out_among_500_cases(vault):
    vault.cases(*(row(PASSPORT, "game-time" if n == 250 else "kb") for n in range(1, 501)))
    shown = vault.cli().out
    assert "FAIL #250" in shown and len(shown.splitlines()) < 30


@pytest.mark.parametrize("limit", [("--show", 2), ("--max-chars", 300)])
def test_details_are_bounded_and_counted_but_the_verdict_stays(vault, limit):
    vault.cases(*(row(f"{PASSPORT} {n}", "kb", f"{n}x, 2031") for n in range(40)))
    run = vault.cli(*limit)
    assert run.code == 1 and "0 of 40 passed" in run.text and "FAIL #1 " in run.text
    for shown in (run, vault.cli("assess", *limit)):
        assert "more details left out" in shown.text and len(shown.out) < 1_400


def test_in_junit_only_a_pass_looks_like_one(vault, tmp_path):
    vault.cases(
        row(PASSPORT, "kb"),
        row("<a> & \x01", "kb"),
        row(PIANO, "game-time", "x"),
        row("hi", "direct", checks="needs: gone.md"),
        row("hi", "nobody"),
    )
    vault.run("--junit", tmp_path / "junit.xml")
    cases = ElementTree.parse(tmp_path / "junit.xml").findall(".//testcase")
    marks = [[child.tag for child in case] for case in cases]
    assert marks == [[], ["failure"], ["error"], ["skipped"], ["error"], ["error"]]
    assert cases[1].get("name") == r"#2 <a> & \x01"


@pytest.mark.slow
def test_bash_completes_commands_and_options(vault):
    script = """eval "$(assistant-test completion bash)"
        for word in sta --fail-; do
            COMP_WORDS=(assistant-test $word) COMP_CWORD=1 COMPREPLY=()
            _assistant_test_completion assistant-test; echo "${COMPREPLY[@]}"
        done"""
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True)
    assert done.stdout.split() == ["stats", "--fail-fast"]
