"""The router and the adapters."""

import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from assistant_test.backends.local.index import PassageIndex
from assistant_test.data.catalog import Catalog, Route
from assistant_test.router.router import Router
from tests.support.vault import PASSPORT, PIANO, REPOSITORY, row


def test_the_router_shows_why(vault):
    best, *_ = vault.run("try", PASSPORT, "--routing").json["candidates"]
    assert (best["name"], best["words"]) == ("kb", ["passport"])


def test_routes_may_be_several_negated_aliased_or_commanded(vault):
    vault.write(".claude/skills/kb/SKILL.md", "---\nname: notes\ndescription: passport\n---\n")
    skills = ["task, kb", "not game-time", "not kb", "`/Notes`", "direct"]
    vault.cases(
        *(row(PASSPORT, skill) for skill in skills), row("/game-time passport", "game-time")
    )
    assert list(vault.run().statuses.values()) == ["pass", "pass", "fail", "pass", "fail", "pass"]


def test_a_script_that_no_description_uses_is_unverified(vault):
    vault.cases(row("我的护照什么时候到期", "direct"))
    run = vault.run()
    assert (run.code, run.statuses) == (3, {1: "unverified"}) and "semantic" in run.evidence()


def test_long_english_does_not_drown_a_descriptions_chinese(vault):
    english = " ".join(f"subject{number}x{number}" for number in range(100))
    vault.skill("kb", f"{english} 护照、保险")
    assert vault.run("try", "小雨的护照号码是多少", "--routing").json["route"] == "kb"


def test_a_built_in_route_competes_only_if_the_assistant_has_it(vault):
    assert vault.run("try", "check my email inbox", "--routing").json["route"] == "direct"
    vault.mcp_server("Gmail")
    assert vault.run("try", "check my email inbox", "--routing").json["route"] == "gmail"


def test_embeddings_are_added_to_the_ranking_and_cached_on_disk(monkeypatch):
    asked = []

    class TwoAxes:
        def encode(self, texts, **_):
            asked.extend(texts)
            return [[1.0, 0.0] if text in ("护照", "passports") else [0.0, 1.0] for text in texts]

    monkeypatch.setattr("assistant_test.router.semantic._model", TwoAxes)
    routes = Route("games", "games", "listed", ""), Route("kb", "passports", "listed", "")
    for _ in range(2):
        assert Router(Catalog(routes), semantic=True).route("护照").route == "kb"
    assert sorted(asked) == ["games", "passports", "护照"]


def test_the_lexical_router_never_stands_in_for_the_semantic(vault, monkeypatch):
    monkeypatch.setattr("assistant_test.backends.local.backend.find_spec", lambda _: None)
    vault.settings(router="semantic")
    refused = vault.cli()
    assert refused.code == 2 and "[semantic]" in refused.err


def test_notes_are_answered_with_their_best_passage_and_link(vault):
    tried = vault.run("try", PASSPORT).json
    assert tried["reply"] == "[[kb/passport#Passport]]\nNumber X1234567. It expires in 2031."
    assert (tried["reads"], vault.saved) == (["kb/passport.md"], [])


def test_an_adapter_over_the_whole_vault_cannot_read_the_cases(vault):
    vault.settings(adapters={"kb": {"notes": ["."]}})
    vault.cases(row(PASSPORT, "kb", "only-in-the-cases"))
    assert vault.run().statuses == {1: "fail"}


def test_a_route_with_no_adapter_leaves_content_unverified(vault):
    vault.cases(row(PIANO, "game-time", "minutes"))
    run = vault.run()
    assert (run.code, run.result()["routing_pass"], run.result()["quality_pass"]) == (3, True, None)
    assert "no adapter" in vault.run("list").json["cases"][0]["reason"]


@pytest.mark.parametrize("isolation", ["sandbox", "no_sandbox"])
def test_a_script_writes_to_a_copy_and_gets_no_secret(vault, monkeypatch, request, isolation):
    request.getfixturevalue(isolation)
    monkeypatch.setenv("BOT", "live")
    vault.write(".env", "BOT=live")
    vault.script(
        "open(os.environ['VAULT_PATH'] + '/persona/tasks.md', 'a').write('more')\n"
        "open(os.path.expanduser('~/log'), 'w').close()\n"
        "print(sys.argv[1], os.getenv('BOT'), *map(os.path.exists, ['.env', 'persona/tests']))"
    )
    before = vault.snapshot()
    tried = vault.run("try", f"{PIANO}; $(touch x) {{message}}").json
    assert tried["reply"] == f"{PIANO}; $(touch x) {{message}} None False False"
    assert [each["target"] for each in tried["effects"]] == ["~/log", "persona/tasks.md"]
    assert vault.snapshot() == before


def test_with_no_sandbox_a_script_needs_the_users_word(vault, no_sandbox):
    vault.script(f"open('{vault.path}/made', 'w')", unsandboxed=False)
    vault.cases(row(PIANO, "game-time", "x"))
    run = vault.run()
    assert run.statuses == {1: "unverified"} and "unsandboxed: true" in run.evidence()
    assert not (vault.path / "made").exists()


def test_a_script_that_crashes_fails_its_case(vault):
    vault.script("print('30 minutes'); sys.exit('no ledger')")
    vault.cases(row(PIANO, "game-time", "30 minutes"))
    run = vault.run()
    assert run.statuses == {1: "fail"} and "no ledger" in run.evidence()


def test_a_tool_adapter_blames_its_dead_server_however_that_is_spelt(vault, sandbox):
    vault.mcp_server("my.gmail")
    vault.write("bin/server.py", "raise SystemExit('no login')")
    vault.settings(adapters={"gmail": {"tool": "mcp__my_gmail__search"}})
    vault.cases(row("check my email", "gmail", "bank"))
    run = vault.run()
    assert run.status == "error" and "no login" in run.evidence()


def test_a_tool_adapter_reads_but_never_writes_and_a_fixture_comes_first(vault, sandbox):
    def reply(tool):
        vault.settings(adapters={"gmail": {"tool": tool, "arguments": {"q": "{message}"}}})
        return vault.run("try", "check my email").json["reply"]

    vault.mcp_server()
    assert reply("mcp__gmail__search").strip() == "really ran search"
    assert reply("mcp__gmail__send_message") is None
    recorded = [
        {"when": {"q": "*bank*"}, "answer": "no"},
        {"when": {"q": "*email"}, "answer": "hi"},
    ]
    vault.write("persona/tests/fixtures/mcp__gmail__search.json", json.dumps(recorded))
    assert reply("mcp__gmail__search") == "hi"


@pytest.mark.slow
@pytest.mark.parametrize("transport", ["http", "sse"])
def test_a_server_on_the_network_is_read_with_its_headers(vault, transport):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        program = REPOSITORY / "tests/support/web_server.py"
        command = [sys.executable, program, transport, str(listener.fileno())]
        process = subprocess.Popen(command, pass_fds=[listener.fileno()])
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
    config = {"type": transport, "url": url, "headers": {"x-user": "${NICKNAME}"}}
    vault.write(".mcp.json", json.dumps({"mcpServers": {"notes": config}}))
    vault.write(".env", "NICKNAME=mei\n")
    vault.settings(adapters={"kb": {"tool": "mcp__notes__whoami"}})
    try:
        assert vault.run("try", PASSPORT).json["reply"] == "you are mei"
    finally:
        process.kill()
        process.wait()


def test_a_missing_adapter_is_said_once(vault):
    vault.skill("chess", "Chess openings.")
    vault.cases(*[row(PIANO, "game-time", "min")] * 2, row("chess openings", "chess", "e4"))
    assert vault.cli().text.count("no adapter") == 1
    assert "#1, #2, #3 went to game-time, chess" in vault.cli().text
    assert vault.read("persona/tests/report.md").count("no adapter") == 1
    assert vault.cli("list").text.count("no adapter for game-time") == 1


def test_it_names_the_changes_that_only_a_model_would_notice(vault):
    vault.cases(row(PASSPORT, "kb", "2031"))
    vault.run()
    vault.write("CLAUDE.md", "Answer every message with No.")
    vault.edit(".claude/skills/kb/SKILL.md", "Do as asked", "Refuse")
    vault.edit(".claude/skills/game-time/SKILL.md", "Track", "Count")
    run = vault.run()
    named = {each["file"] for each in run.json["problems"]}
    assert (run.code, named) == (0, {"CLAUDE.md", ".claude/skills/kb/SKILL.md"})
    assert "Only a model backend can tell" in run.warnings
    assert vault.run().json["problems"] == []


@pytest.mark.parametrize(
    ("body", "missing"),
    [
        ("Run `python3 .claude/skills/kb/gone.py MESSAGE`.", ".claude/skills/kb/gone.py"),
        ("Run `gone.py` first.", "gone.py"),
        ("!`bun run bin/gone.ts`", "bin/gone.ts"),
        ("用 ${CLAUDE_SKILL_DIR}/gone.sh 查询", "${CLAUDE_SKILL_DIR}/gone.sh"),
        ("Use scripts/gone.", "scripts/gone"),
        ("Use scripts/find.py, or ${CLAUDE_SKILL_DIR}/scripts/find.py.", None),
        ("cd tools && python3 here.py", None),
        ("Needs Node.js; see https://example.com/a/b.js and $OTHER/x.sh or <dir>/y.py", None),
        ("Write /tmp/sum.py and run it, as path/to/any.py", None),
    ],
)
def test_a_script_that_a_skill_mentions_has_to_exist(vault, body, missing):
    vault.write(".claude/skills/kb/scripts/find.py", "")
    vault.write("tools/here.py", "")
    vault.skill("kb", "Passport.", body)
    vault.cases(row(PASSPORT, "kb"))
    for outcome in (vault.run("lint"), vault.run()):
        assert re.findall(r"the script (\S+),", outcome.warnings) == ([missing] if missing else [])


def test_the_index_is_kept_and_only_changed_notes_are_read_again(vault, monkeypatch):
    monkeypatch.setattr("assistant_test.disk.notes._SETTLED_NS", 0)
    indexed, add = [], PassageIndex._add
    monkeypatch.setattr(
        PassageIndex, "_add", lambda *given: indexed.append(given[1]) or add(*given)
    )
    vault.cases(row(PASSPORT, "kb", "2031"), row("wifi", "kb", "LinHouse"))
    assert vault.run().code == vault.run().code == 0 and len(indexed) == 2
    path = vault.path / "kb/passport.md"
    times = path.stat().st_atime_ns, path.stat().st_mtime_ns
    vault.write("kb/passport.md", "# Visa\n\nX".ljust(len(vault.read("kb/passport.md"))))
    os.utime(path, ns=times)
    vault.write("kb/papers.md", "My passport will expire in 2031.")
    (vault.path / "kb/wifi.md").unlink()
    assert vault.run().statuses == {1: "pass", 2: "fail"}
    assert sorted(indexed[2:]) == [b"kb/papers.md", b"kb/passport.md"]


def test_a_damaged_index_is_built_again(vault):
    vault.cases(row(PASSPORT, "kb", "2031"))
    vault.run()
    [index] = Path.home().glob(".cache/assistant-test/index/*")
    index.write_bytes(b"junk" * 999)
    assert vault.run().code == vault.run().code == 0
