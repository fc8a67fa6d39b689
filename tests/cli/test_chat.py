"""The chat skills, and the report that they pass on to a phone."""

import re
import subprocess

import pytest

from assistant_test.backends.claude_code.installation import bundled_claude
from tests.support.messages_server import bash, say, use
from tests.support.vault import PASSPORT, PIANO, row

SKILL = ".claude/skills/assistant-test/SKILL.md"


def brief(vault, *arguments):
    done = vault.cli(*arguments, "--brief")
    assert len(done.out) <= 1_200 and str(vault.path.parent) not in done.out + done.err
    assert not re.search("[│─]|obsidian://|^ ", done.out, re.MULTILINE)
    return done.out.splitlines()


def test_it_gives_the_verdict_then_what_flipped_and_why_then_the_next_step(vault):
    vault.cases(row(PASSPORT, "kb", "2031"), *[row(PIANO, "game-time")] * 9)
    assert brief(vault) == ["PASS: 10 of 10 passed (on local, no model)"]
    vault.edit("kb/passport.md", "2031", "2032")
    verdict, cause, case, step = brief(vault)
    assert verdict == "FAIL: 9 of 10 passed, 1 failed (on local, no model)"
    assert (cause, step) == ("kb/passport.md changed: 1 case", "Next: /assistant-test fix 1")
    assert case.startswith(f'#1 regressed, "{PASSPORT}": expected "2031", but it said')
    assert brief(vault, "stats")[1:3] == [cause, case]
    assert brief(vault, "explain", 1)[-1] == "Next: /assistant-test fix 1"
    assert "put: Number X1234567. It expires in 2031." in brief(vault, "explain", 1, "--prove")[2]
    assert brief(vault, "compare", "without:game-time")[0].startswith("Cannot tell")


def test_a_link_in_an_edited_note_is_no_link_on_the_phone(vault):
    vault.cases(row(PASSPORT, "kb", "2031"))
    vault.run()
    vault.edit("kb/passport.md", "2031", "2032, says https://example.com/renew")
    vault.run()
    for words in (["explain", 1], ["fix", 1], ["explain", 1, "--prove"], ["accept", 1]):
        assert "://" not in "\n".join(brief(vault, *words))


def test_the_next_step_is_one_that_can_be_sent_from_a_phone(vault):
    vault.cases(row(PASSPORT, "kb"), row(PIANO, "game-time | one cell too many"))
    vault.run()
    assert brief(vault, "stats")[-1] == "Next: /assistant-test lint"
    assert "Next: assistant-test lint --backend local" in brief(vault, "assess")


def test_however_much_is_wrong_it_fits_and_counts_the_rest(vault):
    vault.write(
        "kb/passport.md", f"# Passport\n\nIt is in {vault.path}/kb and /srv/a/b.md\x1b[2J\n"
    )
    vault.cases(*(row(PASSPORT, "kb", f"fact {number}") for number in range(200)))
    lines = brief(vault)
    assert re.fullmatch(r"And 19\d more\.", lines[-2]) and "It is in kb and …/b.md" in lines[2]
    for command in ("list", "lint", "doctor", "skills", "assess", "baseline", "--plan"):
        assert brief(vault, command)
    vault.write("persona/tests/settings.md", b"\xff")
    assert brief(vault) == []


@pytest.mark.parametrize("theirs", ["${cwd}", "kb"])
def test_a_projects_own_vault_path_misleads_nothing(vault, monkeypatch, theirs):
    vault.claude_settings(env={"VAULT_PATH": theirs})
    vault.cases(row(PASSPORT, "kb"))
    vault.cli("init")
    monkeypatch.setenv("VAULT_PATH", theirs)
    [command] = re.findall(r"(?m)^    (.*) ARGS --brief$", vault.read(SKILL))
    for line in (command, command.partition(" --chat")[0]):
        done = subprocess.run(f"{line} --brief", shell=True, cwd=vault.path, capture_output=True)
        assert done.stdout.startswith(b"PASS: 1 of 1"), done.stderr


def test_doctor_notices_a_chat_skill_of_an_older_release(vault):
    vault.write(SKILL, "---\nname: assistant-test\n---\nassistant-test ARGS --max-chars 3000\n")
    assert "older release" in vault.cli("doctor").text
    vault.cli("init", "--force")
    vault.write(SKILL, vault.read(SKILL) + "Answer in Chinese.")
    assert "/assistant-test skill" not in vault.cli("doctor").text


def test_that_was_wrong_adds_a_case_with_no_prompt_for_leave(vault, server, claude_code):
    vault.claude_settings(env={"VAULT_PATH": "${cwd}"})
    vault.cli("init")

    def script(request):
        told = re.search(
            r"(assistant-test --chat) add --input='MESSAGE'", request.dump.replace("\\n", " ")
        )
        if "Added #1" in request.dump or not request.tools:
            return say("Added.")
        if told and request.step < 2:
            return bash(
                f"{told[1]} add --input='my code' --skill=kb --tag=correction --yes --brief"
            )
        is_listed = "- assistant-test-add: Turn" in request.dump
        return (
            use("assistant-test-add") if is_listed and not told and not request.step else say("No.")
        )

    server.script = script
    command = [
        bundled_claude(),
        "-p",
        "That was wrong, add it as a test",
        "--allowedTools",
        "Skill",
    ]
    command += ["--permission-mode", "dontAsk"]
    subprocess.run(command, cwd=vault.path, check=True, capture_output=True, input="", text=True)
    added = [each["input"] for each in vault.run("list").json["cases"]]
    assert added == ["my code"]


def test_help_leads_with_the_everyday_commands(vault):
    first = vault.cli("--help").out.split("Everyday commands:\n")[1].split("\n\n")[0]
    assert re.findall(r"(?m)^  (\w+)", first)[:4] == ["run", "explain", "fix", "accept"]


def test_the_table_of_skills_counts_neither_a_skip_nor_a_ruled_out_route(vault):
    skipped = row(PIANO, "game-time", checks="needs: gone")
    vault.cases(row(PASSPORT, "kb"), skipped, row("hi", "not kb", checks="needs: gone"))
    shown = vault.cli().out + vault.cli("stats").out + vault.read("persona/tests/report.md")
    assert "0/1" not in shown and not re.search(r"(?m)^\W*not kb", shown)
    assert [(each["name"], each["cases"]) for each in vault.stats().json["skills"]] == [("kb", 1)]


@pytest.mark.parametrize("flag", ["--brief", "--chat"])
def test_an_error_for_a_chat_names_no_folder(vault, flag):
    (vault.tests / "cases.md").unlink()
    done = vault.cli("list", flag)
    assert "cases.md does not exist" in done.err and str(vault.path) not in done.err
