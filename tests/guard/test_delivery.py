"""The ways by which an alert reaches the owner, and what becomes of one that does not."""

import json
import sys
import threading
from datetime import datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from assistant_test.guard import schedule, weekly
from assistant_test.results.guard_state import GuardState
from tests.support.transcripts import Transcript
from tests.support.vault import PASSPORT, row

SETTINGS = "persona/tests/settings.md"
TOKEN = "123456:dummy-bot-token-5150"
not_on_a_mac = pytest.mark.skipif(sys.platform == "darwin", reason="it would really notify")


@pytest.fixture
def service():
    """Plays a chat app, or a service that waits for pings."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            web.seen.append((self.path, self.headers["authorization"], json.loads(body or "{}")))
            self.send_response(web.status)
            self.end_headers()
            self.wfile.write(json.dumps({"id": "55", "for": self.path}).encode())

        do_POST = do_GET

        def log_message(self, *_):
            pass

    web = HTTPServer(("127.0.0.1", 0), Handler)
    web.seen, web.status, web.url = [], 200, f"http://127.0.0.1:{web.server_port}"
    threading.Thread(target=web.serve_forever, args=[0.01]).start()
    yield web
    web.shutdown()
    web.server_close()


def break_a_case(vault):
    vault.edit("kb/passport.md", "2031", "2013")
    return vault.run("guard")


def add_token(vault, app, url):
    variables = f"{app.upper()}_BOT_TOKEN={TOKEN}\n{app.upper()}_API_ROOT={url}\n"
    vault.write(f"../.claude/channels/{app}/.env", variables)
    vault.write(f"../.claude/channels/{app}/access.json", '{"allowFrom": ["700100", "700200"]}')
    vault.add_settings(alert="channel")


def test_telegram_gets_it_with_the_channels_own_token_which_no_error_shows(vault, alerts, service):
    add_token(vault, "telegram", service.url)
    service.status = 401
    vault.write("../alert.sh", "#!/bin/sh\nexit 1")
    refused = break_a_case(vault)
    assert "HTTP 401" in refused.warnings and TOKEN not in refused.out
    service.status, service.seen[:] = 200, []
    vault.cli("guard")
    [(path, _, message)] = service.seen
    assert path == f"/bot{TOKEN}/sendMessage" and message["chat_id"] == "700100"
    assert PASSPORT in message["text"]


def test_discord_gets_it_in_a_direct_chat(vault, alerts, service):
    add_token(vault, "discord", service.url)
    break_a_case(vault)
    (_, token, wanted), (path, _, message) = service.seen
    assert (token, wanted) == (f"Bot {TOKEN}", {"recipient_id": "700100"})
    assert path == "/channels/55/messages" and PASSPORT in message["content"]


def test_a_send_script_gets_the_text_as_one_argument_and_the_projects_variables(vault, alerts):
    vault.program("bin/send.sh", 'printf "%s|" "$#" "$1" "$BOT" "$2" > "$HOME/sent"')
    vault.write(".env", "BOT=ours\n")
    vault.write(".env.bak", "BOT=revoked\n")
    vault.add_settings(alert=["bin/send.sh", 700100, "{text}"])
    break_a_case(vault)
    assert vault.read("../sent").startswith("2|700100|ours|kb/passport.md changed")


def test_a_script_that_prints_the_chat_apps_refusal_has_not_delivered(vault, alerts):
    working = vault.read("../alert.sh")
    vault.program("../alert.sh", """echo '{"ok":false,"description":"cannot parse entities"}'""")
    assert "cannot parse entities" in break_a_case(vault).warnings
    vault.write("../alert.sh", working)
    vault.cli("guard")
    assert "kb/passport.md changed" in alerts()


def test_an_uninstall_during_a_check_is_not_undone_by_it(vault, alerts, monkeypatch):
    GuardState.amend(vault.tests, installed=datetime.now().astimezone())
    monkeypatch.setattr(schedule, "_remove", lambda _: True)
    monkeypatch.setattr(weekly, "is_due", lambda _: not schedule.uninstall(vault.tests))
    vault.cli("guard")
    assert GuardState.load(vault.tests).was_uninstalled


@pytest.mark.parametrize("option", ["-c", "-euc"])
def test_the_text_is_never_run_as_code(vault, option):
    vault.settings(alert=["sh", option, "echo {text}"])
    assert "would be run as code" in vault.cli("lint").err


@pytest.mark.parametrize("loss", ["deleted", "unreadable", "emptied", "vault"])
def test_the_projects_script_is_still_found_when_the_settings_are_lost(vault, server, loss):
    vault.program("../bot/bin/alert.sh", 'cat >> "$HOME/told"')
    vault.settings(alert=["bin/alert.sh"], project="../bot", backend="anthropic")
    vault.cases(row("Hello", "direct"))
    assert vault.cli("guard").code == 0
    if loss == "vault":
        vault.path.rename(vault.path.with_name("elsewhere"))
    elif loss == "deleted":
        (vault.path / SETTINGS).unlink()
    else:
        vault.write(SETTINGS, "---\nalert: [\n---\n" if loss == "unreadable" else "")
    vault.cli("guard")
    vault.cli("guard")
    told = (vault.path.parent / "told").read_text()
    assert told.count("watches no model" if loss == "emptied" else "cannot run") == 1
    assert vault.path.exists() == (loss != "vault")


def test_a_script_that_is_gone_is_told_in_the_last_way_that_worked(vault, alerts):
    vault.add_settings(alert=["bin/other.sh"])
    vault.cli("guard")
    assert "bin/other.sh is gone" in alerts()


@not_on_a_mac
def test_the_desktop_is_tried_last_and_does_not_count_while_the_phone_fails(vault, alerts):
    vault.program("../../first/notify-send", 'printf "%s\\n" "$@" >> "$HOME/shown"')
    working = vault.read("../alert.sh")
    vault.write("../alert.sh", "#!/bin/sh\nexit 7")
    assert "exited with 7" in break_a_case(vault).warnings
    vault.cli("guard")
    assert vault.read("../shown").count(PASSPORT) == 1
    assert "could not be delivered" in vault.cli("doctor").text
    vault.write("../alert.sh", working)
    vault.cli("guard")
    vault.cli("guard")
    assert alerts().count(PASSPORT) == 1


@not_on_a_mac
def test_with_no_alert_the_desktop_is_notified(vault):
    vault.program("../../first/notify-send", 'printf "%s\\n" "$@" > "$HOME/shown"')
    vault.cases(row("$(touch pwned) & " + PASSPORT, "kb", "2031"))
    vault.cli("guard")
    break_a_case(vault)
    assert "$(touch pwned) &amp;" in vault.read("../shown") and not list(vault.path.rglob("pwned"))


def test_a_proxy_that_cannot_be_used_leaves_the_other_way(vault, alerts, service, monkeypatch):
    add_token(vault, "telegram", service.url)
    vault.add_settings(ping=service.url)
    monkeypatch.setenv("ALL_PROXY", "socks5://127.0.0.1:9")
    assert "`ping` failed" in break_a_case(vault).warnings
    assert "kb/passport.md changed" in alerts()


def test_ping_is_requested_unless_an_alert_is_waiting(vault, alerts, service):
    vault.add_settings(ping=f"{service.url}/abc")
    vault.cli("guard")
    vault.write("../alert.sh", "#!/bin/sh\nexit 7")
    break_a_case(vault)
    assert [path for path, _, _ in service.seen] == ["/abc"]


def test_after_seven_quiet_days_it_says_that_it_is_still_watching(vault, alerts):
    def check_after(days):
        state = GuardState.load(vault.tests)
        state.quiet_since = datetime.now().astimezone() - timedelta(days=days)
        state.save(vault.tests)
        vault.cli("guard")
        return alerts()

    Transcript(vault).turn("Hello", "Hi.").turn("Thanks", "Welcome.")
    assert check_after(6) == ""
    text = check_after(7)
    assert text.startswith("Still watching: 1 of 1 case") and "2 messages" in text
    assert "Open: The guard runs on `local`" in text
    vault.cli("guard")
    assert alerts() == ""
