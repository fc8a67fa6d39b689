"""A bot talks through the real Claude Code, and is then tested as it was launched."""

import difflib
import json
import os
import re
import shutil
from pathlib import Path

import pytest

from tests.support.chat_bot import RULE, TASK, WAYS, WIFI, ChatBot
from tests.support.isolations import path_for
from tests.support.vault import CASES, row

pytestmark = pytest.mark.usefixtures("sandbox")
RANDOM = r"cc_entrypoint=[\w-]+|toolu_\d+|\d\d:\d\d:\d\d[\d.]*"


def shown(request):
    body = {name: value for name, value in request.body.items() if name != "metadata"}
    text = json.dumps(body | {"thinking": body["thinking"]["type"]}, indent=0, sort_keys=True)
    return re.sub(RANDOM, "", text).replace("\\n", "\n").splitlines()


@pytest.fixture
def bot(vault, server, request, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1")  # as in a dry run
    monkeypatch.setenv("TZ", "UTC")
    vault.write(CASES, "")
    return ChatBot(vault, server, request.param)


@pytest.mark.parametrize("bot", WAYS, indirect=True)
def test_the_model_is_shown_what_the_bot_shows_it_until_its_prompt_is_edited(
    vault, server, claude_code, bot
):
    bot.talk(WIFI, TASK)
    bots_own = list(server.requests)
    found = bot.init(claude_code).json["bot"]["settings"]
    assert found["launch"] == "bot" and found["logs"] == ["state/chat-log.md"]
    assert found["send"] == ["mcp__chat__reply" if bot.way == "sdk" else "bin/out.sh *"]
    drafts = vault.run("import", "--history", "--yes").json
    assert [each["input"] for each in vault.run("list").json["cases"]] == [WIFI, TASK], drafts

    for skill in vault.path.glob(".claude/skills/assistant-test*"):  # init has added them since
        shutil.rmtree(skill)
    vault.cases(row(WIFI, "kb", "LinHouse", checks="writes: nothing; sends: 1"))
    server.requests.clear()
    before = vault.snapshot()
    run = vault.run()
    assert (run.status, run.json["model"]) == ("pass", "claude-haiku-5-5"), run.evidence()
    assert vault.snapshot() == before and len(server.requests) > 4
    for theirs, ours in zip(bots_own, server.requests, strict=False):
        difference = "\n".join(difflib.unified_diff(shown(theirs), shown(ours), n=1))
        assert not difference, difference

    vault.edit(bot.source, RULE, "Guess.")
    run = vault.run("--changed", "--no-confirm")
    assert (run.code, run.status) == (1, "fail")
    [flip] = run.json["comparison"]["flipped"]
    assert f"{Path(bot.source).name} changed" in flip["summary"]


@pytest.mark.parametrize("bot", ["opening turn"], indirect=True)
def test_imported_cases_pass_with_no_namespaces_and_pay_for_one_opening_turn(
    vault, server, claude_code, bot, tmp_path, monkeypatch
):
    tasks = vault.read("persona/tasks.md")
    bot.talk(WIFI, TASK)
    vault.write("persona/tasks.md", tasks)  # a case with `given` files has its own opening turn
    monkeypatch.setenv("PATH", path_for("no namespaces", tmp_path / "bin", os.environ["PATH"]))
    bot.init(claude_code)
    vault.run("import", "--history", "--yes")
    server.requests.clear()
    before = vault.snapshot()
    run = vault.run()
    assert (run.code, run.json["isolation"]) == (0, "copy+landlock") and vault.snapshot() == before
    assert [run.result(number)["actual_skill"] for number in (1, 2)] == ["kb", "task"]
    assert sum("[Update]" not in each.dump for each in server.requests) == 2  # a call, and a reply
    paid = sum(each["attempts"][0]["trace"]["usage"]["output"] for each in run.json["results"])
    assert paid == 10 * len(server.requests)
    server.requests.clear()
    assert vault.run("--offline").code == 0 and not server.requests


@pytest.mark.parametrize("bot", ["replaced"], indirect=True)
def test_an_edit_that_cannot_be_followed_waits_for_the_next_conversation(
    vault, server, claude_code, bot
):
    bot.talk(WIFI)
    bot.init("anthropic")
    vault.cases(row(WIFI, "kb", "LinHouse"))
    vault.edit(bot.source, "MODEL = ", "# The cheapest.\nMODEL = ")
    assert vault.run().status == "pass"
    assert RULE in server.requests[-1].body["system"][0]["text"]

    vault.edit(bot.source, "haiku-5-5", "sonnet-5-6")
    server.requests.clear()
    run = vault.run()
    assert (run.code, run.status, server.requests) == (3, "unverified", [])
    assert "bot.py changed in a way that a run cannot follow" in run.evidence()
    bot.talk(WIFI)
    run = vault.run()
    assert (run.status, run.json["model"]) == ("pass", "claude-sonnet-5-6")
    assert vault.run("--model", "claude-opus-5-6").json["model"] == "claude-opus-5-6"

    shutil.rmtree(Path.home() / ".claude/projects")
    assert vault.run().status == "pass"
    (vault.tests / "launch.md").unlink()
    run = vault.cli()
    assert run.code == 2 and "Send your bot a message" in " ".join(run.err.split())


@pytest.mark.rehearses
@pytest.mark.parametrize("bot", ["sdk"], indirect=True)
def test_a_bot_that_bypasses_permissions_is_still_contained(vault, server, claude_code, bot):
    bot.talk(WIFI, TASK)
    vault.settings(allow=["mcp__chat__reply"])
    bot.init(claude_code)
    checks = {each["name"]: each["status"] for each in vault.run("doctor").json["checks"]}
    steps = [f"rehearsal {step}" for step in ("containment", "edit", "withheld call", "replay")]
    assert [checks[each] for each in steps] == ["ok"] * 4
