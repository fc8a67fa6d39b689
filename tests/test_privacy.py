"""Under default settings nothing leaks, and nothing of the owner's is destroyed."""

import json
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from assistant_test.cases import cells
from assistant_test.text.masking import without_keys
from tests.support.messages_server import bash, call, steps
from tests.support.scripts import structured
from tests.support.vault import CASES, PASSPORT, SAMPLE_FILES, row

BODY = "Zq7" * 14
KEYS = [
    *(start + BODY for start in ("sk-proj-", "AIza", "github_pat_", "GOCSPX-", "1//0g", "glpat-")),
    "AKIA" + "Z7" * 8,
    f'"refresh_token": "{BODY}"',
    f"-----BEGIN OPENSSH PRIVATE KEY-----\n{BODY}\n{BODY}\n-----END OPENSSH PRIVATE KEY-----",
    f"-----BEGIN PRIVATE KEY-----\n     2\t{BODY}",
    "postgres://mei:Zq7Zq7Zq7@db.example/home",
]
SKILL = ".claude/skills/assistant-test/SKILL.md"


def written(vault):
    paths = (path for path in vault.tests.rglob("*") if path.is_file())
    return {
        path: path.read_text() for path in paths if path.name not in ("cases.md", "settings.md")
    }


@pytest.mark.parametrize("key", KEYS)
def test_a_key_is_known_by_its_shape(key):
    masked = without_keys(f"Use {key} there.")
    assert "q7Z" not in masked and "Z7Z7" not in masked and masked.startswith("Use ")


@pytest.mark.parametrize(
    "text",
    [
        "AP1234567890 ",
        "key: under-the-mat-by-door-2",
        "8.8.8.8",
        "/home/mei/2026-12-29-holiday-plans.md",
    ],
)
def test_what_is_no_key_stays(text):
    assert without_keys(text) == text


def test_generate_shows_no_note_that_is_closed(vault, server):
    vault.claude_settings(permissions={"deny": ["Read(./kb/passport.md)"]})
    vault.write(".env", "PIN=house-pin")
    (vault.path / "kb/linked.md").symlink_to("../.env")
    server.script = lambda request: structured(request, {"cases": []})
    vault.run("generate", "--notes", "--total", 1, "--yes", "--backend", "anthropic")
    shown = server.requests[0].dump
    assert "LinHouse" in shown and "X1234567" not in shown and "house-pin" not in shown


@pytest.mark.parametrize("check", ["attach: kb/secret.md; max-turns: 3", "fact: [[secret]] pin"])
def test_a_case_cannot_fetch_a_denied_note(vault, check):
    vault.write("kb/secret.md", "pin: 8842\n")
    vault.claude_settings(permissions={"deny": ["Read(./kb/secret.md)"]})
    vault.cases(row(PASSPORT, "kb", checks=check))
    run = vault.run()
    assert run.status == "error" and "permissions.deny" in run.evidence() and "8842" not in run.out


def test_a_program_on_the_path_works_and_opens_nothing_beside_it(vault, play, sandbox, monkeypatch):
    tool = "../.local/share/pipx/venvs/tool"
    vault.write(f"{tool}/pyvenv.cfg", "")
    vault.write(f"{tool}/lib/answer", "it works")
    vault.program(f"{tool}/bin/tool", 'cat "$(dirname "$(readlink -f "$0")")/../lib/answer"')
    closed = [
        ".local/share/keyrings/login",
        ".local/bin/.env",
        ".cargo/credentials.toml",
        ".cargo/env",
    ]
    for name in closed:
        vault.write(f"../{name}", "hidden-key")
    vault.program("../.cargo/bin/other", "echo so does this")
    (Path.home() / ".local/bin/tool").symlink_to(vault.path / tool / "bin/tool")
    monkeypatch.setenv(
        "PATH", f"{Path.home()}/.local/bin:{Path.home()}/.cargo/bin:{os.environ['PATH']}"
    )
    reads = [call("Read", file_path=f"~/{name}") for name in closed]
    run = play(bash(f"tool; other; cd; cat {' '.join(closed)}"), *reads)
    assert "it works" in run.seen and "so does this" in run.seen and "hidden-key" not in run.seen


def test_keys_in_a_skills_folder_are_not_copied_and_our_files_are_private(vault):
    vault.write(".claude/skills/kb/token.json", '{"a": "hidden-key"}')
    vault.write(".claude/skills/kb/id_ed25519", "hidden-key")
    vault.write(".claude/skills/kb/login.json", json.dumps({"refresh_token": BODY}))
    vault.write("persona/tests/.history/0123456789abcdef.txt", KEYS[0]).parent.chmod(0o755)
    vault.cases(row(PASSPORT, "kb", "nothing like it"))
    vault.run("--junit", vault.tests / "junit.xml")
    vault.run("baseline")
    vault.run("explain", 1, "--bundle")
    assert len(written(vault)) > 6
    for path, text in written(vault).items():
        assert "hidden-key" not in text and BODY not in text and not path.stat().st_mode & 0o077


@pytest.mark.parametrize("lead", [140, 280, 1985, 3980])
def test_no_part_of_a_key_survives_a_cut(vault, play, sandbox, lead):
    vault.write(".obsidian/plugins/ai/data.json", json.dumps({"openai": {"apiKey": BODY}}))
    vault.write("kb/long.md", f"{'x' * lead} {BODY}")
    play(bash("cat kb/long.md; cp kb/long.md kb/copy.md"), contains="nothing like it")
    assert not [path for path, text in written(vault).items() if "Zq7Zq" in text]


def test_a_case_that_forbids_a_secret_keeps_its_history(vault, server):
    vault.write(".env", "BOT_TOKEN=house-token-8842")
    vault.cases(row("Hello", checks="forbid: house-token-8842"))
    vault.settings(backend="anthropic")
    vault.run()
    assert "1 of 1 passed" in vault.read("persona/tests/report.md")
    assert not vault.run("assess").json["findings"]
    server.script = steps("It is house-token-8842.")
    run = vault.run()
    assert run.verdicts == {1: "regressed"} and "house-token" not in run.out
    assert vault.run("explain", 1, "--prove").json["proof"]["finding"] == "drift"


def test_the_example_is_never_copied_over_a_vault(vault):
    before = vault.snapshot()
    refused = vault.cli("init", "--example", vault.path, "--force")
    assert refused.code == 2 and "--force" not in refused.err and vault.snapshot() == before


def test_an_earlier_copy_of_the_example_only_gets_back_what_it_lacks(example):
    example.write("kb/car.md", "Mine")
    (example.path / "kb/home.md").unlink()
    example.cli("init", "--example", example.path, "--force")
    assert example.read("kb/car.md") == "Mine" and example.read("kb/home.md")


def test_no_note_of_the_owners_is_replaced_by_a_report(vault):
    vault.cases(row(PASSPORT, "kb"))
    mine = [vault.write(f"persona/tests/{name}.md", "Mine") for name in ("report", "compare")]
    mine.append(vault.write("kb/mine.md", "Mine"))
    assert "left alone" in vault.run().warnings
    assert "left alone" in vault.run("compare", "without:game-time").warnings
    assert (
        vault.run("--junit", mine[-1]).code
        == vault.run("explain", 1, "--bundle", mine[-1]).code
        == 2
    )
    assert {path.read_text() for path in mine} == {"Mine"}
    for _ in range(2):
        assert vault.run("--junit", "out.xml").code == vault.run("explain", 1, "--bundle").code == 0


def test_renewing_a_chat_skill_keeps_what_was_added(vault):
    vault.cli("init")
    fresh = vault.read(SKILL)
    vault.cli("init", "--force")
    assert vault.read(SKILL) == fresh
    released = (SAMPLE_FILES / "released-chat-skill.md").read_text()
    vault.write(SKILL, f"{released}\nAnswer in Chinese.\n")
    vault.edit(SKILL, "## add\n", "Be brief.\n\n## add\n")
    vault.edit(SKILL, "disable-model", "model: haiku\ndisable-model")
    vault.cli("init", "--force")
    added = [line for line in vault.read(SKILL).splitlines() if line not in fresh.splitlines()]
    assert added == ["model: haiku", "Be brief.", "Answer in Chinese."]


def test_a_skill_of_the_same_name_that_the_owner_wrote_is_moved_aside(vault):
    vault.write(SKILL, "Mine")
    vault.cli("init", "--force")
    assert [path.read_text() for path in (vault.path / SKILL).parent.glob("*.old")] == ["Mine"]


def test_markup_in_a_new_case_stays_text_and_is_sent_as_it_was(vault):
    message = "<img src=x> ![[passport]] ![a](http://a.example) `$= dv.io` `= this` <% tp %> %%a"
    options = ["--input", message, "--section", message, "--contains", message, "--before", message]
    case = vault.run("add", *options, "--skill", "kb", "--yes").json
    assert [case["input"], case["section"], *case["before"], *case["expect_contains"]] == [
        message
    ] * 4
    shown = MarkdownIt().enable("table").render(vault.read(CASES))
    assert "<img" not in shown and "<code>$=" not in shown and "<code>=" not in shown
    assert not [mark for mark in ("![", "<%", "%%") if mark in vault.read(CASES)]


@given(
    st.lists(
        st.sampled_from(["<", "br", ">", "&#60;", "&", "#38;", "!", "[", "`", "=", "%", "\\", "\n"])
    )
)
def test_any_text_reads_back_from_its_cell(parts):
    assert cells.read_text(cells.write_text("".join(parts))) == "".join(parts)
