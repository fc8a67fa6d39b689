"""Causes that only the traces of a case can show."""

import pytest

from assistant_test.data.capabilities import Capabilities
from assistant_test.data.run import Run
from assistant_test.stats.causes import causes_of
from tests.support.messages_server import steps
from tests.support.vault import PASSPORT, row


def test_only_a_change_of_the_cases_own_model_is_a_cause(vault):
    """A run is named for the model of its first case, and a job may use another than the bot."""
    vault.cases(row(PASSPORT, "kb", "2031"))
    saved = vault.run().json

    def past(of_the_run, of_the_case):
        saved["results"][0]["attempts"][0]["trace"]["model"] = of_the_case
        run = Run.model_validate(saved | {"model": of_the_run})
        return run, run.results[0]

    def models(before, after):
        causes = causes_of(past(*before), past(*after), Capabilities(), lambda _: None)
        return [(each.was, each.name) for each in causes if each.kind == "model"]

    assert models(("haiku", "haiku"), ("opus", "haiku")) == []
    assert models(("haiku", "opus"), ("opus", None)) == []
    assert models(("haiku", "opus"), ("haiku", "sonnet")) == [("opus", "sonnet")]
    assert models(("haiku", None), ("opus", None)) == [("haiku", "opus")]


@pytest.mark.claude_code
def test_a_new_hook_that_blocks_is_named_beside_its_file(vault, server, claude_code):
    vault.settings(backend=claude_code, confirm=False)
    vault.claude_settings()
    vault.cases(row(PASSPORT, contains="2031"))
    server.script = steps(vault.read_call("kb/passport.md"))
    assert vault.run().status == "pass"
    vault.hook("PreToolUse", "exit 2", matcher="Read")
    [broken] = vault.run().json["comparison"]["broken"]
    assert broken["heading"] == ".claude/settings.json changed, and a hook now blocks a call"


def test_a_call_that_now_needs_approval_is_a_new_kind_of_thing(vault, server):
    vault.settings(backend="anthropic")
    vault.cases(row(PASSPORT, contains="2031"))
    server.script = steps(vault.read_call("kb/passport.md"))
    vault.claude_settings(permissions={"ask": ["Edit"]})
    assert vault.run().status == "pass"
    vault.claude_settings(permissions={"ask": ["Edit", "Read"]})
    assert vault.run().result()["new_effects"] == ["needs your approval for Read"]
