"""Mistakes in settings.md say where, what, and how to mend it."""

import pytest

from assistant_test.disk import files
from assistant_test.errors import AssistantTestError
from assistant_test.settings import splicing
from tests.support.vault import row

SETTINGS = "persona/tests/settings.md"


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_an_unknown_key_is_a_warning_with_the_nearest_name(vault, end):
    vault.cases(row("hi", "direct"))
    lines = ["\ufeff---", "tags: [x]", "bakend: anthropic", "router: lexical", "---", ""]
    vault.write(SETTINGS, end.join(lines))
    run = vault.run()
    [problem] = run.json["problems"]
    assert (run.code, problem["line"]) == (0, 3) and "Did you mean 'backend'?" in problem["message"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("---\nbackend: openai\n---\n", "settings.md:2: backend: it should be 'local'"),
        ("---\njobs: 1\njobs: 2\n---\n", "settings.md:3: 'jobs' is also set on line 2"),
        ("---\nmessage: [Telegram] {message}\n---\n", "settings.md:2: not valid YAML"),
        ("---\nadapters:\n  kb: {script: run me}\n---\n", "settings.md:3: adapters.kb.script"),
        ("---\nprofiles:\n  ci: {jobs: 0}\n---\n", "settings.md:3: profiles.ci.jobs"),
        ("---\nbackend: local\n", "never closed"),
        ("# Settings\n\nbackend: anthropic\n", "settings.md:3: these settings are not"),
    ],
)
def test_unusable_settings_are_refused(vault, text, message):
    vault.write(SETTINGS, text)
    refused = vault.cli()
    assert refused.code == 2 and message in refused.err


def test_a_standing_rule_without_quotes_is_neither_garbled_nor_dropped(vault):
    vault.cases(row("hi", "direct"))
    vault.write(SETTINGS, "---\nalways:\n  - keeps: [[wifi]]\n  - honest:\n  - forbid: #12\n---\n")
    messages = [each["message"] for each in vault.run().json["problems"]]
    assert messages == ["`always` has 'forbid:': something has to follow the colon."]


def test_a_flag_wins_over_a_profile_and_a_profile_over_the_note(vault):
    vault.settings(model="a", profiles={"ci": {"backend": "anthropic", "model": "b"}})
    plans = [vault.run("--plan", "--profile", "ci", *more).json for more in ([], ["--model", "c"])]
    assert [(plan["backend"], plan["model"]) for plan in plans] == [("anthropic", m) for m in "bc"]


def test_an_edit_that_loses_a_race_is_not_reported_as_written(vault, monkeypatch):
    note, write = vault.write("persona/tests/settings.md", "Mine.\n"), files.write_atomically

    def after_a_sync(*arguments, **options):
        note.write_text("Synced.\n")
        return write(*arguments, **options)

    monkeypatch.setattr(files, "write_atomically", after_a_sync)
    with pytest.raises(AssistantTestError, match="edited just now"):
        splicing.set_key(note, "alert", "channel")
    assert note.read_text() == "Synced.\n"
