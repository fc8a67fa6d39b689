"""Keeps the drill in working order, with one real conversation and one night."""

import pytest

from tests.benchmarks.drill import OURS, changes_in, household_of


@pytest.mark.claude_code
def test_the_drill_can_make_its_changes_and_scores_a_real_alert(sandbox, libfaketime):
    changes = {each.name: each for each in changes_in(OURS)}
    with household_of("example", shared=None) as household:
        assert household.ask(household.assistant.facts[1].question) == "The policy is HM-48213."
        household.write(household.tests / "settings.md", "---\nbackend: anthropic\n---\n")
        done, test_alert = household.protect()
        assert done.returncode == 0 and test_alert, done.stdout + done.stderr
        household.save()
        for change in changes.values():
            if "ask" not in change.apply.__code__.co_names:  # each message takes a second
                change.apply(household)
                household.restore()
        changes["prompt_lost_a_rule"].apply(household)
        household.job_is_scheduled = False
        alert = household.until_the_morning()
        assert changes["prompt_lost_a_rule"].outcome(alert, household) == "right", alert
        assert changes["note_moved"].outcome(alert, household) == "wrong cause"
        assert changes["note_moved"].outcome("", household) == "missed"
        assert changes["nothing"].outcome(alert, household) == "false alert"
