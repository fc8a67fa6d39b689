"""Cases from what the user really asked."""

import fnmatch
import json
import re
import uuid
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.messages_server import use
from tests.support.scripts import structured
from tests.support.transcripts import Transcript, by_channel, did, replied
from tests.support.vault import PASSPORT, SAMPLE_FILES, row

TOKEN = "ghp_" + "a1" * 18


def transcript(*turns, age=0, **marks):
    """Each turn is a message, the skill that took it or None, and perhaps the reply."""
    moment = (datetime.now(UTC) - timedelta(days=age)).isoformat()
    entries = []
    for message, skill, *reply in turns:
        calls = [{"type": "tool_use", "name": "Skill", "input": {"skill": skill}}] if skill else []
        answer = [*calls, {"type": "text", "text": (reply or ["Done."])[0]}]
        entries.append({"type": "user", "message": {"content": message}, **marks})
        entries.append({"type": "assistant", "message": {"content": answer}})
    lines = (each | {"uuid": str(uuid.uuid4()), "timestamp": moment} for each in entries)
    return "".join(json.dumps(each, separators=(",", ":")) + "\n" for each in lines)


def rows(outcome):
    return [
        (*each["before"], each["input"], each["expect_skill"], *each["tags"][1:])
        for each in outcome.json["added"]
    ]


def from_file(vault, *turns):
    return rows(vault.run("import", vault.write("../chat.jsonl", transcript(*turns)), "--yes"))


def session(vault, text, project=None):
    folder = re.sub(r"[^a-zA-Z0-9]", "-", str(project or vault.path))
    vault.write(f"../.claude/projects/{folder}/{uuid.uuid4()}.jsonl", text)


@pytest.mark.parametrize(
    "rejection",
    [
        "No, that's wrong",
        "that’s not what I asked",
        "Nope. Check my notes",
        "I meant the note",
        "不对，查笔记",
        "你搞错了",
        "我是说笔记",
    ],
)
def test_a_rejected_route_gives_way_to_the_one_taken_next(vault, rejection):
    found = from_file(vault, ("my code", "game-time"), (rejection, "kb"))
    assert found == [("my code", "kb", "correction")]


@pytest.mark.parametrize(
    "message",
    [
        "No problem, log an hour",
        "What is wrong with my boiler?",
        "这样对不对",
        "不错，记一小时",
        "Notes on Leo",
    ],
)
def test_other_messages_reject_nothing(vault, message):
    assert from_file(vault, ("my code", "kb"), (message, "game-time"))[0] == ("my code", "kb")


def test_a_no_to_a_question_rejects_nothing_and_is_no_case(vault):
    assert from_file(vault, ("my code", "kb", "42. Save it?"), ("No", None)) == [("my code", "kb")]


@pytest.mark.parametrize("then", [None, "kb"])
def test_a_rejected_answer_that_was_not_put_right_is_no_case(vault, then):
    assert from_file(vault, ("my code", "kb"), ("That's wrong", then)) == []


def test_a_follow_up_keeps_what_it_needs_and_its_skill(vault):
    turns = [(PASSPORT, "kb"), ("And Leo's?", None), ("What time is it?", None), ("/clear", None)]
    assert set(from_file(vault, *turns)) == {
        (PASSPORT, "kb"),
        (PASSPORT, "And Leo's?", "kb"),
        ("What time is it?", "direct"),
    }


def test_reading_for_context_and_a_subagents_prompt_decide_nothing(vault):
    def read(name):
        block = {"type": "tool_use", "name": "Read", "input": {"file_path": f"/old/persona/{name}"}}
        return json.dumps({"type": "assistant", "message": {"content": [block]}}) + "\n"

    aside = transcript(("a subagent's prompt", None), isSidechain=True)
    text = transcript(("my list?", None)) + read("USER.md") + read("tasks.md") + aside + '{"ty'
    assert rows(vault.run("import", vault.write("../a.jsonl", text), "--yes")) == [
        ("my list?", "task")
    ]
    empty = vault.write("../chat.jsonl", "")
    assert "holds no message for kb" in vault.cli("import", empty, "--skill", "kb", "--yes").text


def test_history_is_this_projects_spread_over_the_skills_and_free_of_secrets(vault, server):
    vault.settings(message="[Telegram 12:00] {message}")
    vault.cases(row(PASSPORT, "kb"))
    asked = [PASSPORT, "wifi name", "Wifi name?", "boiler code", "bike code"]
    session(vault, transcript(*((f"[Telegram 9:41] {each}", "kb") for each in asked)))
    channel = by_channel(f"log piano, key {TOKEN}")
    session(vault, transcript(("hello", "gone")) + "{")
    Transcript(vault).turn(channel, did("Skill", skill="game-time"), replied("Logged."), "Done.")
    session(vault, transcript(("last year's", "game-time"), age=9))
    session(vault, transcript(("another project's", "kb")), vault.path.parent)
    shown = vault.cli("import", "--history", "--days", 7, "--total", 3, "--yes", "--json")
    assert set(rows(shown)) == {
        ("log piano, key [redacted]", "game-time"),
        ("bike code", "kb"),
        ("Wifi name?", "kb"),
    }
    assert shown.err.index("log piano") < shown.err.index("bike code") and not server.requests
    assert "1 more message" in shown.json["dropped"][-1]


def test_a_model_is_asked_only_on_request_and_that_is_said(vault, server):
    session(vault, transcript(("mein Code", "game-time"), (f"Nein, das ist falsch {TOKEN}", "kb")))
    labels = {"items": [{"number": 0, "kind": "rejection"}]}
    server.script = lambda each: use("kb") if each.tools else structured(each, labels)
    done = vault.run("import", "--history", "--with-model", "--backend", "anthropic", "--yes")
    assert rows(done) == [("mein Code", "kb", "correction")] and "Sending your messages" in done.err
    assert TOKEN not in server.requests[0].dump


TRANSCRIPTS = SAMPLE_FILES / "transcripts"
EXPECTED = json.loads((TRANSCRIPTS / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_each_shape_of_transcript_gives_the_routes_that_were_taken(vault, name):
    vault.skill("chores", "Track chores.")
    session(vault, (TRANSCRIPTS / f"{name}.jsonl").read_text())
    drafted = {each[-2]: each[-1] for each in rows(vault.run("import", "--history", "--yes"))}
    for message, route in EXPECTED[name].items():
        assert [drafted[each] for each in fnmatch.filter(drafted, message)] == [route] * bool(route)


@pytest.mark.parametrize("lost", range(12))
def test_a_damaged_line_gives_no_false_route(vault, lost):
    vault.skill("chores", "Track chores.")
    lines = (TRANSCRIPTS / "channel-only.jsonl").read_text().splitlines()
    lines[lost] = lines[lost][:60]
    session(vault, "\n".join(lines))
    drafted = {each[-2]: each[-1] for each in rows(vault.run("import", "--history", "--yes"))}
    assert drafted and drafted.items() <= EXPECTED["channel-only"].items()


def test_a_message_that_was_taken_back_is_no_case(vault):
    session(
        vault, transcript(("Open the wrong thing", "game-time"), (PASSPORT, "kb"), parentUuid="a")
    )
    assert rows(vault.run("import", "--history", "--yes")) == [(PASSPORT, "kb")]
