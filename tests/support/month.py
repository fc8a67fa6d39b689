"""A month of the guard on the example, with the real Claude Code and the scripted model."""

from typing import NamedTuple

from assistant_test.backends.claude_code.installation import bundled_claude
from tests.support.bare_claude import chat
from tests.support.messages_server import refuse, say, steps
from tests.support.scripts import example_assistant

MEMORY = "persona/MEMORY.md"


class Events(NamedTuple):
    """The night before which each happens, and the last night."""

    upgrade: int
    drift: int
    expiry: int
    renewal: int
    conversation: int
    last: int


MONTH = Events(upgrade=5, drift=12, expiry=24, renewal=27, conversation=28, last=30)
SHORT_MONTH = Events(upgrade=3, drift=5, expiry=7, renewal=9, conversation=10, last=11)
"""Each event still has a night after it, on which it must not be told again."""


def alert_program(vault):
    """Returns the setting, and a function that takes the alerts that have come."""
    inbox = vault.path.parent / "alerts"
    vault.program("../alert.sh", f'cat >> "{inbox}"')

    def take():
        text = inbox.read_text() if inbox.exists() else ""
        inbox.unlink(missing_ok=True)
        return text

    return [str(vault.path.parent / "alert.sh")], take


def install(vault, version, *more_arguments):
    start = f'exec {bundled_claude()} "$@" {" ".join(more_arguments)}'
    code = f'[ "$1" = --version ] && echo "{version} (Claude Code)" && exit\n{start}'
    vault.program(path := vault.path.parent / ".local/share/claude/versions" / version, code)
    (link := vault.path.parent / "claude").unlink(missing_ok=True)
    link.symlink_to(path)
    return link


def play_month(vault, server, run_guard, events=MONTH, **settings):
    """Returns the alerts by night, and each night's tokens. `run_guard` returns its JSON."""
    alert, take = alert_program(vault)
    claude = install(vault, "3.0.1")
    vault.add_settings(backend="claude-code", claude=str(claude), alert=alert, **settings)
    vault.add_settings(always=f"keeps: {MEMORY}")
    usual, alerts, tokens = example_assistant(vault.path), {}, []

    def script(request):
        is_upset = "A-new-prompt" in request.dump and "wifi" in request.message
        has_drifted = night >= events.drift and "Who are you" in request.message
        if events.expiry <= night < events.renewal:
            return refuse(401)
        return say("No idea.") if is_upset or has_drifted else usual(request)

    for night in range(1, events.last + 1):
        if night == events.upgrade:
            install(vault, "3.0.2", "--append-system-prompt", "A-new-prompt")
        if night == events.conversation:
            _overwrite_memory_in_a_real_chat(vault, server)
        server.script = script
        server.requests.clear()
        summary = run_guard().get("token_summary", {})
        tokens.append(summary.get("total_input", 0) + summary.get("total_output", 0))
        if text := take():
            alerts[night] = text
    return alerts, tokens


def _overwrite_memory_in_a_real_chat(vault, server):
    memory = vault.read(MEMORY)
    server.script = steps(vault.read_call(MEMORY), vault.write_call(MEMORY, "- Jazz"), "Noted.")
    chat(vault.path, "Remember that I like jazz", "--allowedTools", "Write")
    assert vault.read(MEMORY) == "- Jazz"
    vault.write(MEMORY, memory)


def assert_one_alert_for_each(alerts, events=MONTH):
    (_, upgrade), (found, drift), (expired, login), (told, rule) = alerts.items()
    assert upgrade.startswith("Claude Code went from 3.0.1 to 3.0.2: 1 case") and "wifi" in upgrade
    assert (
        found >= events.drift
        and drift.startswith("The model has drifted")
        and "Who are you" in drift
    )
    assert expired == events.expiry and "cannot run" in login and "login" in login
    assert told == events.conversation and "like jazz" in rule and f"keeps: {MEMORY}" in rule
