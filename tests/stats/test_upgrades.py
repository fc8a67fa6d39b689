"""A run is named for the model of its first case, and a job may use another than the bot."""

from assistant_test.data.capabilities import Capabilities
from assistant_test.data.run import Run
from assistant_test.stats.causes import causes_of
from tests.support.vault import PASSPORT, row


def test_only_a_change_of_the_cases_own_model_is_a_cause(vault):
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
