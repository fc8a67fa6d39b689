"""A case with a day of its own replays like any other."""

import pytest

from tests.support.messages_server import bash, call, if_seen, steps
from tests.support.vault import row

FIXTURE = "persona/tests/fixtures/week/mcp__gmail__search.md"


@pytest.mark.usefixtures("sandbox")
def test_each_replays_offline_until_its_world_changes(vault, server, backend):
    vault.mcp_server("gmail")
    vault.write(FIXTURE, "See https://school.example/trip")
    vault.write("CLAUDE.md", "You help. @persona/tasks.md")
    replies = (bash("date; echo keys >> persona/tasks.md"), call("mcp__gmail__search"))
    server.script = steps(*replies, if_seen("/trip", "https://school.example/trip", "Nothing."))
    on_claude_code = "; unattended" if backend == "claude-code" else ""
    vault.claude_settings(permissions={"allow": ["Bash", "Edit", "mcp__gmail"]})
    vault.cases(
        row("One", checks="fixtures: week; links: seen; cites: 1; now: 07:00"),
        row("Two", checks="fails: mcp__gmail; keeps: [[tasks]]; sends: 0"),
        row("Three", checks=f"refuse: mcp__gmail; notes: valid{on_claude_code}"),
        row("Four", checks="deletes: nothing", before="Hello<br>/clear"),
    )
    live = vault.run("--backend", backend)
    assert live.code == 0, live.json["results"]
    assert live.result(4)["est_input_tokens"] == 2 * live.result(2)["est_input_tokens"]

    server.requests.clear()
    replayed = vault.run("--backend", backend, "--offline")
    assert replayed.code == 0 and not server.requests

    vault.write(FIXTURE, "No trip")
    statuses = vault.run("--backend", backend, "--offline").statuses
    assert list(statuses.values()) == ["unverified", "pass", "pass", "pass"]
