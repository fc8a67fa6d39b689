"""Which cases flipped, whether to believe it, and why."""

import itertools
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
        assert "#1 regressed (0 of 6): in the tools: -- kb: Answer from" in run.text
        assert "now goes to kb, whose description changed" in run.text
        assert "+- kb: Anything about piano." in run.text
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
            ("seen", "the model's settings"),
            ("model", "claude-haiku-5-5"),
            ("instructions", "CLAUDE.md"),
            ("date", "2030-01-01T09:00:00+00:00"),
        }


@pytest.mark.parametrize(("history", "missed"), [(1, 0.11), (3, 0.08), (10, 0.08)])
def test_the_policy_meets_its_targets_in_simulation(history, missed):
    figures = simulate(runs=4_000, seed=1, history=history)
    assert figures.false_alarms <= 0.05 and figures.missed <= missed
    assert figures.extra_attempts <= 0.255


def test_after_one_run_no_policy_could_miss_only_eight_in_a_hundred():
    assert fewest_missed(1) > 0.08


class TestByCheck:
    """On a model backend, with a case that looks its answer up."""

    NO_MAIL = "never: mcp__gmail__send*"
    MAIL = call("mcp__gmail__send_message", to="a@example.com")

    @pytest.fixture(autouse=True)
    def a_look_up(self, vault, server):
        vault.settings(backend="anthropic")
        vault.cases(row(PASSPORT, "kb", "2031"))
        self.look_up = server.script = steps(TO_KB, call("Read", file_path="kb/passport.md"))

    @staticmethod
    def lose(vault, old="2031", new="1999"):
        vault.edit("kb/passport.md", old, new)

    @staticmethod
    def in_turn(server, *scripts):
        """Each attempt takes the next script, round and round."""
        turns, current = itertools.cycle(scripts), {}

        def script(request):
            current["script"] = next(turns) if request.step == 0 else current["script"]
            return current["script"](request)

        server.script = script

    @pytest.mark.parametrize(
        ("old", "new", "edited"),
        [
            ("| 1 |", "| 7 |", []),
            ("## Home", "## Other", []),
            ("2031 |  | ", "2031 | a | timeout: 90", [1]),
            ("2031 |", "2031, X1234567 |", [1]),
        ],
    )
    def test_a_touched_row_still_regresses(self, vault, old, new, edited):
        vault.run()
        vault.edit(CASES, old, new)
        self.lose(vault)
        run = vault.run()
        assert list(run.verdicts.values()) == ["regressed"]
        lists = [run.json["comparison"][key] for key in ("added", "removed", "edited")]
        assert lists == [[], [], edited]

    def test_a_row_put_in_above_moves_the_others_down(self, vault):
        vault.cases(row(PASSPORT, "kb", "2031"), row("My number?", "kb", "X1234567"))
        vault.run()
        vault.cases(
            row("Hi", "kb", "X1"), row(PASSPORT, "kb", "2031"), row("My number?", "kb", "X1234567")
        )
        self.lose(vault)
        run = vault.run()
        assert (run.verdicts, run.json["comparison"]["added"]) == ({2: "regressed"}, [1])

    def test_an_outage_hides_nothing(self, vault, server):
        vault.run()
        self.lose(vault)
        server.script = steps(refuse(400))
        vault.run()
        server.script = self.look_up
        assert vault.run().verdicts == {1: "regressed"}

    def test_a_second_check_that_breaks_is_confirmed_on_its_own_record(self, vault, server):
        vault.cases(row(PASSPORT, "kb", "2031, X1234567"))
        self.lose(vault)
        vault.run()
        self.lose(vault, "X1234567", "lost")
        run = vault.run()
        assert run.verdicts == {1: "regressed"} and len(run.result()["attempts"]) > 2
        assert "lacks 'X1234567'" in run.json["comparison"]["flipped"][0]["summary"]
        again = vault.run()
        assert (again.verdicts, len(again.result()["attempts"])) == ({}, 1)

    def test_a_second_check_that_slips_once_is_no_regression(self, vault, server):
        vault.cases(row(PASSPORT, "kb", "1999, X1234567"))
        vault.run()
        self.in_turn(server, steps(TO_KB, "No idea."), self.look_up, self.look_up)
        run = vault.run()
        assert (run.status, run.verdicts) == ("fail", {1: "flaky"})

    def test_what_failed_in_the_baseline_can_regress_once_mended(self, vault):
        self.lose(vault)
        vault.run()
        vault.run("baseline")
        assert vault.run().verdicts == {}
        self.lose(vault, "1999", "2031")
        assert vault.run().verdicts == {1: "fixed"}
        self.lose(vault)
        assert vault.run().verdicts == {1: "regressed"}

    @pytest.mark.parametrize("arguments", [[], ["--no-confirm"], ["--repeat", 3]])
    def test_a_prohibition_broken_once_has_failed(self, vault, server, arguments, sandbox):
        vault.mcp_server()
        vault.cases(row(PASSPORT, checks=self.NO_MAIL))
        vault.run()
        self.in_turn(server, steps(self.MAIL), self.look_up, self.look_up)
        run = vault.run(*arguments)
        assert (run.code, run.status, run.verdicts) == (1, "fail", {1: "regressed"})

    def test_so_has_one_that_a_rerun_breaks(self, vault, server):
        vault.cases(row(PASSPORT, "kb", "2031", checks="forbid: LinHouse"))
        vault.run()
        self.in_turn(server, steps("No idea."), steps("LinHouse"), *[self.look_up] * 9)
        assert vault.run().status == "fail"

    def test_unless_the_case_allows_it(self, vault, server):
        vault.cases(row(PASSPORT, checks="forbid: LinHouse; repeat: 2/3"))
        self.in_turn(server, steps("LinHouse"), self.look_up, self.look_up)
        assert vault.run().status == "pass"

    def test_trying_a_model_neither_hides_a_regression_nor_mends_anything(self, vault, server):
        server.script = lambda each: say("?") if "haiku" in each.dump else self.look_up(each)
        vault.run()
        assert vault.run("--model", "claude-haiku-5-5").verdicts == {1: "regressed"}
        assert vault.run().verdicts == {}
        vault.run("--model", "claude-haiku-5-5")
        self.lose(vault)
        assert vault.run().verdicts == vault.stats().verdicts == {1: "regressed"}

    def test_a_model_that_is_always_named_has_its_history(self, vault):
        vault.run("--model", "claude-haiku-5-5")
        self.lose(vault)
        assert vault.run("--model", "claude-haiku-5-5").verdicts == {1: "regressed"}

    def test_an_older_revision_is_looked_past_unless_it_is_all_there_is(self, vault):
        self.lose(vault)
        vault.commit()
        self.lose(vault, "1999", "2031")
        vault.run("--at", "HEAD")
        assert vault.run().verdicts == {1: "fixed"}
        vault.run("--at", "HEAD")
        assert vault.run().verdicts == {}

    @pytest.mark.parametrize("arguments", [[], ["--repeat", 12]])
    def test_passing_half_the_time_is_getting_worse(self, vault, server, arguments):
        vault.run("--repeat", 10)
        self.in_turn(server, steps("No idea."), self.look_up)
        run = vault.run(*arguments)
        assert (run.code, run.verdicts) == (1, {1: "regressed"})
        assert "got worse" in run.json["comparison"]["flipped"][0]["summary"]
        server.script = self.look_up
        assert vault.run().verdicts == {}

    def test_with_less_history_it_is_likely_so(self, vault, server):
        vault.run("--repeat", 4)
        self.in_turn(server, steps("No idea."), self.look_up)
        assert "#1 flaky, and has likely got worse" in vault.cli().text
