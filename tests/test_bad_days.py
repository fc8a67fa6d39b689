"""Each gets a clear line, no traceback and no lost data."""

import errno
import json
import os
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.support.messages_server import call, say, steps
from tests.support.vault import CASES, HEADER, PASSPORT, PIANO, finish, row

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def one_case(vault):
    vault.cases(row(PASSPORT, "kb", "2031"))


def set_clock(monkeypatch, moment):
    class Clock(datetime):
        now = staticmethod(lambda: moment)

    monkeypatch.setattr("assistant_test.runner.run.datetime", Clock)


def test_runs_in_one_second_are_all_kept_in_order(vault, monkeypatch):
    set_clock(monkeypatch, datetime.now())
    names = [vault.run().json["name"] for _ in range(11)]
    stats = vault.stats().json
    assert (len(vault.saved), stats["compared_with"], stats["run"]) == (11, *names[-2:])


def test_a_clock_set_back_does_not_reverse_history(vault, monkeypatch):
    vault.run()
    vault.edit("kb/passport.md", "2031", "1999")
    set_clock(monkeypatch, datetime.now(UTC) - timedelta(days=400))
    vault.run()
    assert vault.stats().verdicts == {1: "regressed"}


def test_a_changed_time_zone_does_not_reverse_history(vault):
    finish(vault.start(env=os.environ | {"TZ": "EAST-13"}))
    vault.edit("kb/passport.md", "2031", "1999")
    finish(vault.start(env=os.environ | {"TZ": "WEST+11"}))
    assert vault.stats().verdicts == {1: "regressed"}


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ('{"format": 1, "timestamp": "2999-01-01T00:00:00Z", "resu', "not valid JSON"),
        ('["something", "else"]', "not a result file"),
        ('{"format": 2, "results": []}', "Upgrade assistant-test"),
        ('{"results": [{"input": "no id"}]}', "is damaged"),
    ],
)
def test_a_stray_file_among_the_results_is_named_and_left(vault, text, advice):
    vault.run()
    stray = vault.write("persona/tests/2999-01-01-000000.json", text)
    vault.edit("kb/passport.md", "2031", "1999")
    for outcome in (vault.run(), vault.stats()):
        [problem] = outcome.json["problems"]
        assert outcome.verdicts == {1: "regressed"} and advice in problem["message"]
    assert stray.read_text() == text


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_vault_that_cannot_be_written_loses_nothing(vault, monkeypatch, code):
    def refuse(descriptor):
        if any(os.fstat(descriptor).st_ino == each.stat().st_ino for each in vault.path.rglob("*")):
            raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "fsync", refuse)
    before = vault.read(CASES)
    run = vault.run()
    message = run.json["problems"][0]["message"]
    assert (run.code, run.statuses) == (3, {1: "pass"}) and os.strerror(code) in message
    assert json.loads(Path(re.search(r"copy is at (.*)\.$", message)[1]).read_text())["passed"] == 1
    assert vault.cli("delete", 1).code == 2 and vault.read(CASES) == before
    assert not list(vault.path.rglob("*.tmp"))


@pytest.mark.parametrize(
    ("trouble", "advice"),
    [("hang", "time ran out"), ("die", "died"), ("mute", "ran out|no answer")],
)
def test_an_mcp_server_that_hangs_or_dies_is_an_error(vault, trouble, advice):
    vault.mcp_server("gmail", trouble)
    vault.settings(adapters={"gmail": {"tool": "mcp__gmail__search"}}, timeout=2)
    patience = "timeout: 60" if trouble == "die" else ""
    vault.cases(row("check my email", "gmail", "x", checks=patience), row(PASSPORT, "kb"))
    run = vault.run()
    assert (run.code, run.statuses, run.err) == (3, {1: "error", 2: "pass"}, "")
    assert re.search(advice, run.evidence())


def test_a_script_that_prints_without_end_is_stopped(vault):
    vault.script("while True: print('x' * 999)")
    vault.cases(row(PIANO, "game-time", "x"))
    run = vault.run()
    assert run.statuses == {1: "error"} and "over 1 MB" in run.evidence()


def test_no_secret_reaches_a_result_note_or_bundle(vault, server):
    secret, key = "hunter2-hunter2", server.environment["ANTHROPIC_API_KEY"]
    vault.mcp_server(MAIL_TOKEN=secret)
    vault.skill("kb", "Notes.", f"Use the token {secret}.")
    server.script = steps(call("mcp__gmail__search"), say(f"{secret} {key}"))
    shown = [vault.cli(*words, "--backend", "anthropic").out for words in ([], ["try", "hi"])]
    vault.cli("explain", 1, "--bundle")
    written = [path.read_text() for path in vault.tests.rglob("*") if path.is_file()]
    assert secret in server.requests[1].results[0] and "[redacted]" in shown[0]
    assert not [text for text in shown + written if secret in text or key in text]


@pytest.mark.parametrize(
    "config",
    [
        {"command": "mail", "args": ["--api-key=hunter2-hunter2"]},
        {"command": "mail", "args": ["--token", "hunter2-hunter2"]},
        {"url": "http://mail.invalid/mcp?user=mei&key=hunter2-hunter2"},
    ],
)
def test_a_key_in_a_servers_arguments_or_address_is_a_secret_too(vault, config):
    vault.write(".mcp.json", json.dumps({"mcpServers": {"mail": config}}))
    vault.write("kb/passport.md", "My passport login is hunter2-hunter2.")
    assert vault.run("try", "passport").json["reply"].endswith("login is [redacted].")


LIMITS = {
    "16 MB": (CASES, lambda: "x" * (16 * 2**20 + 1)),
    "20,000 cases": (
        CASES,
        lambda: HEADER + "".join(f"| {n} | hi | kb |\n" for n in range(20_001)),
    ),
    "256 KB": ("persona/tests/settings.md", lambda: "x" * 300_000),
    "20 YAML aliases": ("persona/tests/settings.md", lambda: f"---\na: [&x 1{', *x' * 21}]\n---\n"),
    "10,000 values": (
        "persona/tests/settings.md",
        lambda: f"---\na: &x [{'1, ' * 999}]\nb: [{'*x, ' * 15}]\n---\n",
    ),
    "5,000 cases": (
        "../big.json",
        lambda: json.dumps([{"query": "a", "expected_skill": "kb"}] * 5001),
    ),
}


@pytest.mark.parametrize("limit", LIMITS)
def test_limits_are_refused_with_exit_2(vault, limit):
    name, content = LIMITS[limit]
    path = vault.write(name, content())
    refused = vault.cli(*(["import", path] if name.endswith(".json") else []))
    assert refused.code == 2 and f"limit of {limit}" in refused.err
