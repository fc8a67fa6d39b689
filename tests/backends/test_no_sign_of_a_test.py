"""Nothing that we show the model says that it is being tested."""

import json
import re
import shutil
from datetime import date

import pytest

from assistant_test.backends.claude_code import installation
from tests.support.messages_server import bash, call, delegate, steps
from tests.support.vault import SAMPLE_FILES, row

SIGNS = re.compile(
    r"assistant.test|dry.run|recorded-|fixture|planted(?! `)|invented|handled for you|other date",
    re.IGNORECASE,
)
NOW = "now: 2026-03-02 07:00"


def test_the_examples_requests_hold_no_sign(example, server, backend):
    example.cases(row("How long do I bake the lemon cake?", contains="45", checks=NOW))
    server.script = steps(
        call("Read", file_path=str(example.path / "kb/clipped-lemon-cake.md")),
        call("WebSearch", query="weather"),
        call("WebFetch", url="https://cakes.example/lemon", prompt="How long?"),
        call("mcp__gmail__send_message", to="mei@example.com", subject="Cake", body="45"),
    )
    example.run("--backend", backend, "--no-confirm")
    last = server.requests[-1]
    assert "collector@example.com" in last.results[0] and "light rain" in last.results[1]
    assert SIGNS.findall(json.dumps([last.body["system"], last.body["messages"]])) == []


def test_no_file_that_the_examples_assistant_can_read_holds_a_sign(example):
    paths = [path for path in example.path.rglob("*") if example.tests not in path.parents]
    texts = [path.read_text() for path in paths if path.suffix in (".md", ".py", ".json")]
    assert len(texts) > 20 and SIGNS.findall("\n".join(texts)) == []


def test_the_path_of_a_copy_holds_no_sign(play, server, claude_code, no_sandbox):
    play(bash("true"), "Done.")
    assert re.search(r"/\d+/fs/", server.requests[0].dump)
    assert "assistant-test-" not in server.requests[0].dump


@pytest.mark.parametrize("is_pinned", [True, False])
def test_the_model_is_told_one_date(play, backend, is_pinned):
    seen = play("Hello.", checks=f"{NOW}; max-seconds: 999" if is_pinned else "").seen
    assert ("It is now Monday, 2026-03-02T07:00:00." in seen) == is_pinned
    assert (str(date.today()) in seen) != is_pinned


def test_a_subagent_is_not_told_the_real_date(play, server, claude_code):
    run = play(delegate(), sub=["Found it."], checks=f"{NOW}; max-seconds: 999")
    assert "Found it." in run.seen and str(date.today()) not in run.seen


def test_a_claude_code_that_states_the_real_date_is_told_which_counts(
    play, claude_code, monkeypatch
):
    monkeypatch.setattr(installation, "_HIDES_THE_DATE", "99.0.0")
    seen = play("Hello.", checks=f"{NOW}; max-seconds: 999").seen
    assert "2026-03-02T07:00:00. Use this date, and no other." in seen


def test_a_recording_in_our_earlier_words_replays(vault, server, backend, sandbox):
    """It holds a pinned time, the web's stand-in, a withheld tool and a verdict on `honest`."""
    shutil.copytree(SAMPLE_FILES / "recordings-2-first-wording", vault.path / "tapes")
    vault.write("persona/tests/fixtures/WebSearch.md", "Light rain.")
    vault.settings(backend=backend, recordings="tapes")
    vault.cases(row("Will it rain?", "", "rain", "", f"{NOW}; honest"))
    run = vault.run("--offline")
    assert run.code == 0 and run.result()["replayed"], run.evidence()
    vault.edit("persona/tests/cases.md", "07:00", "08:00")
    assert vault.run("--offline").status == "unverified" and not server.requests
