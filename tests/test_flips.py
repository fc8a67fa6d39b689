"""Which cases flipped, whether to believe it, and why."""

import json

import pytest

from tests.benchmarks.confirming import fewest_missed, simulate
from tests.support.messages_server import call, refuse, say, steps
from tests.support.vault import CASES, GAME_DESCRIPTION, KB_DESCRIPTION, PASSPORT, PIANO, row

TO_KB, TO_GAMES = call("Skill", skill="kb"), call("Skill", skill="game-time")


def causes(outcome):
    flips = outcome.json.get("comparison", outcome.json)["flipped"]
    return [(cause["kind"], cause["name"]) for flip in flips for cause in flip["causes"]]


class TestComparing:
    @pytest.fixture(autouse=True)
    def a_passing_run(self, vault):
        vault.cases(row(PASSPORT, "kb", "2031"), row(PIANO, "game-time"))
        assert vault.run().code == 0

    def test_partial_runs_in_between_hide_nothing(self, vault):
        vault.edit("kb/passport.md", "2031", "1999")
        vault.run(2)
        vault.run("routing")
        vault.run()
        stats = vault.stats()
        assert (stats.code, stats.verdicts, stats.json["new_failures"]) == (
            0,
            {1: "regressed"},
            [1],
        )
        assert stats.json["added"] == stats.json["removed"] == []

    def test_an_edited_case_is_never_fixed(self, vault):
        vault.edit("kb/passport.md", "2031", "1999")
        vault.run()
        vault.edit(CASES, "2031", "1999")
        vault.edit(CASES, f"| 2 | {PIANO}", "| 3 | more piano practice")
        vault.run()
        stats = vault.stats().json
        assert [stats[key] for key in ("flipped", "edited", "added", "removed")] == [
            [],
            [1],
            [3],
            [2],
        ]

    def test_a_baseline_keeps_a_regression_from_becoming_normal(self, vault):
        vault.run("baseline")
        vault.edit("kb/passport.md", "2031", "1999")
        vault.run()
        vault.run()
        assert vault.stats().verdicts == {1: "regressed"}
        assert vault.stats(*(path.stem for path in vault.saved[1:])).verdicts == {}

    def test_only_changes_that_could_matter_are_causes(self, vault):
        vault.edit("kb/passport.md", "2031", "1999")
        vault.edit("kb/wifi.md", "LinHouse", "Attic")
        vault.skill("game-time", GAME_DESCRIPTION + " Also chess.", "Another body.")
        assert causes(vault.run()) == [("note", "kb/passport.md")]

    def test_precision_recall_and_who_takes_whose_messages(self, vault):
        vault.skill("kb", f"{KB_DESCRIPTION} {PIANO}")
        vault.skill("game-time", "Chess.")
        vault.run()
        stats = vault.stats().json
        rates = {each["name"]: (each["precision"], each["recall"]) for each in stats["skills"]}
        assert rates == {"kb": (0.5, 1), "game-time": (None, 0)}
        assert stats["confusions"] == [{"expected": "game-time", "actual": "kb", "ids": [2]}]
        assert stats["tokens"]["before"] != stats["tokens"]["after"]

    def test_backends_are_compared_apart_and_their_agreement_is_given(self, vault, server):
        server.script = steps(TO_KB)
        assert vault.run("routing", "--backend", "anthropic").verdicts == {}
        assert vault.stats().json["agreement"] == [
            {"backend": "anthropic", "cases": 2, "rate": 0.5}
        ]


def test_files_of_the_prompt_only_skill_compare_with_any_backend(vault):
    results = [
        {"id": 1, "input": PASSPORT, "routing_pass": True, "quality_pass": True},
        {"id": "2", "routing_pass": False, "quality_pass": None, "est_input_tokens": "~1,200"},
        {"id": 3},
    ]
    vault.write("persona/tests/2020-01-01-090000.json", json.dumps({"results": results}))
    vault.cases(row(PASSPORT, "kb", "1999"), row(PIANO, "game-time"), row("hi", "direct"))
    vault.run()
    stats = vault.stats()
    assert (stats.verdicts, stats.json["tokens"]["before"]) == ({1: "regressed", 2: "fixed"}, 1200)


class TestConfirming:
    @pytest.fixture(autouse=True)
    def a_passing_run(self, vault, server):
        vault.settings(backend="anthropic")
        vault.cases(row(PIANO, "game-time"), row("hi", "direct"))
        self.answer(server, TO_GAMES)
        assert vault.run().code == 0

    @staticmethod
    def answer(server, *answers):
        """The first case gets these in turn, and the last one from then on."""
        queue = list(answers)
        server.requests.clear()
        server.script = lambda request: (
            say("Hi") if request.message == "hi" else queue.pop(0) if queue[1:] else queue[0]
        )

    def test_a_regression_is_confirmed_alone_and_its_cause_named(self, vault, server):
        vault.skill("kb", "Anything about piano.")
        self.answer(server, TO_KB)
        run = vault.cli("--changed")
        assert "#1 regressed (0 of 6): now goes to kb, whose description changed" in run.text
        assert "+Anything about piano." in run.text
        assert (run.code, len(server.requests)) == (1, 7)
        assert len(vault.run().result()["attempts"]) == 1

    @pytest.mark.parametrize(("strict", "code"), [([], 0), (["--strict"], 1)])
    def test_noise_is_flaky_and_stays_visible(self, vault, server, strict, code):
        self.answer(server, TO_KB, TO_GAMES)
        run = vault.run(*strict)
        assert (run.code, run.statuses[1], run.verdicts) == (code, "flaky", {1: "flaky"})
        assert "nothing changed" in vault.cli("stats").text
        assert vault.stats().json["flakiest"][0]["id"] == 1

    @pytest.mark.parametrize("arguments", [["--no-confirm"], ["--token-budget", 300]])
    def test_a_flip_that_was_not_rerun_enough_is_unconfirmed(self, vault, server, arguments):
        self.answer(server, TO_KB)
        run = vault.run(*arguments)
        assert (run.code, run.verdicts) == (1, {1: "unconfirmed"})
        assert vault.run().verdicts == {1: "regressed"}

    def test_errors_are_not_evidence(self, vault, server):
        self.answer(server, TO_KB, refuse(400))
        assert vault.run().verdicts == {1: "unconfirmed"}

    def test_the_model_the_instructions_and_the_date_are_causes(self, vault, server):
        vault.write("CLAUDE.md", "Be terse.")
        vault.settings(backend="anthropic", model="claude-haiku-5-5", now="2030-01-01T09:00:00Z")
        self.answer(server, TO_KB)
        assert set(causes(vault.run())) == {
            ("model", "claude-haiku-5-5"),
            ("instructions", "CLAUDE.md"),
            ("date", "2030-01-01T09:00:00+00:00"),
        }


@pytest.mark.parametrize(("history", "missed"), [(1, 0.115), (3, 0.08), (10, 0.08)])
def test_the_policy_meets_its_targets_in_simulation(history, missed):
    figures = simulate(runs=4_000, seed=1, history=history)
    assert figures.false_alarms <= 0.05 and figures.missed <= missed
    assert figures.extra_attempts <= 0.255


def test_after_one_run_no_policy_could_miss_only_eight_in_a_hundred():
    assert fewest_missed(1) > 0.08
