import pytest

from tests.support.messages_server import say
from tests.support.month import alert_program
from tests.support.vault import PASSPORT, row


@pytest.fixture
def inbox(vault):
    """Takes the alerts that have come."""
    setting, take = alert_program(vault)
    vault.settings(alert=setting)
    return take


@pytest.fixture
def alerts(vault, inbox):
    """The same, for one case on `local`, after a first check."""
    vault.cases(row(PASSPORT, "kb", "2031"))
    assert "watches no model" in vault.run("guard").warnings and "watches no model" in inbox()
    return inbox


@pytest.fixture
def night(vault, server, inbox):
    """Twelve cases on a model that is right, but for those in `night.wrong`. Returns the live."""
    vault.add_settings(backend="anthropic", canary=2)
    vault.cases(*(row(f"Question {letter}", contains="4471") for letter in "abcdefghijkl"))

    def run(*arguments):
        server.requests.clear()
        run.outcome = vault.run("guard", *arguments)
        return "".join(dict.fromkeys(each.said[0][-1] for each in server.requests))

    run.wrong = ""
    server.script = lambda each: say("No idea." if each.message[-1] in run.wrong else "4471")
    return run
