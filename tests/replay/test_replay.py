"""A pass is proved again at no cost while the model would be shown the same, and only then."""

import os
import shutil
import stat
from pathlib import Path

import pytest

from tests.support.messages_server import (
    DELEGATED,
    bash,
    call,
    delegate,
    if_seen,
    say,
    steps,
    together,
    use,
)
from tests.support.scenes import think
from tests.support.scripts import judging
from tests.support.vault import CASES, PASSPORT, Vault, row

SEEN = if_seen("2031", "In 2031.", "I cannot tell.")
PASSPORT_NOTE, SKILL = "kb/passport.md", ".claude/skills/kb/SKILL.md"


def recordings(folder=None):
    top = folder or Path.home() / ".cache/assistant-test/recordings"
    return sorted(path for path in top.rglob("*.json") if path.parent.name != "texts")


def summary(run):
    return run.json["comparison"]["flipped"][0]["summary"]


class Suite:
    """Cases by their messages, each with its script, all recorded once."""

    def __init__(self, vault, server, backend, scripts, contains="2031", **settings):
        self.vault, self.server = vault, server
        self.settings = {"backend": backend, **settings}
        vault.settings(**self.settings)
        vault.cases(
            *(row(name, *(["kb"] if name == "routes" else ["", contains])) for name in scripts)
        )
        sub = steps(SEEN)
        server.script = lambda each: (sub if DELEGATED in each.said[0] else scripts[each.said[0]])(
            each
        )
        self.first = vault.run()
        assert self.first.code == 0, self.first.json["results"]

    def paid_for(self, *arguments):
        """The messages that reach the model."""
        self.server.requests.clear()
        self.last = self.vault.run(*(arguments or ["--changed", "--no-confirm"]))
        return {each.said[0] for each in self.server.requests} - {DELEGATED}


@pytest.fixture
def suite(vault, server, backend, sandbox):
    for number in range(40):
        vault.write(f"kb/{number % 5}/{number}.md", "Milk expires soon.\n" * number)
    vault.repository()
    vault.program("bin/year.sh", "echo 2031")
    scripts = {
        "routes": steps(use("kb")),
        "reads": steps(together(think("Hm."), use("kb")), vault.read_call(PASSPORT_NOTE), SEEN),
        "greps": steps(bash("date; date +%s; grep -rn expires kb/"), SEEN),
        "runs": steps(bash("bin/year.sh"), SEEN),
    }
    return Suite(vault, server, backend, scripts)


def test_only_conversations_that_differ_are_paid_for(vault, suite):
    assert suite.paid_for() == set()
    vault.edit("kb/wifi.md", "LinHouse", "Attic")
    vault.commit()
    assert suite.paid_for() == set()
    results, tokens = suite.last.json["results"], suite.last.json["token_summary"]
    assert {(each["replayed"], each["reused_from"]) for each in results} == {
        (True, suite.first.json["name"])
    }
    assert (suite.last.code, tokens["total_input"]) == (0, 0) and tokens["saved_tokens"] > 0
    vault.edit(SKILL, "as asked", "more")
    vault.edit("bin/year.sh", "2031", "1999")
    assert suite.paid_for() == {"reads", "runs"} and suite.last.verdicts == {4: "unconfirmed"}
    vault.edit(PASSPORT_NOTE, "2031", "2032")
    assert suite.paid_for() == {"reads", "greps"}
    said = [flip["summary"] for flip in suite.last.json["comparison"]["flipped"]]
    assert "in the output of Read, kb/passport.md: -expires in 2031 +expires in 2032;" in said[0]
    assert "in the output of grep, kb/passport.md: -expires in 2031 +expires in 2032;" in said[1]


def test_offline_needs_no_key_and_works_from_another_path_and_home(
    vault, server, backend, sandbox, tmp_path, monkeypatch
):
    vault.mcp_server()
    scripts = {
        "routes": steps(use("kb")),
        "reads": steps(use("kb"), vault.read_call(PASSPORT_NOTE), SEEN),
        "mails": steps(call("mcp__gmail__search"), "In 2031."),
        "looks": steps(bash("cat tapes/*/*.json; grep -rl 'It expires' .; pwd"), "In 2031."),
    }
    first = Suite(vault, server, backend, scripts, recordings="tapes")
    assert first.paid_for("4") and "shown" not in server.requests[-1].results[0]
    assert "tapes/" not in server.requests[-1].results[0].replace("tapes/*", "")
    other = Vault(tmp_path / "ci/checkout", vault._capsys)
    shutil.copytree(vault.path, other.path, ignore=shutil.ignore_patterns("2*-*.json"))
    shutil.rmtree(Path.home())
    monkeypatch.setenv("HOME", str(tmp_path / "ci"))
    monkeypatch.chdir(tmp_path / "ci")
    for name in server.environment:
        monkeypatch.delenv(name)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    server.requests.clear()
    other.write("bin/server.py", "raise SystemExit('no account here')")
    run = other.run("--offline")
    assert run.code == 0, run.evidence(4)
    other.edit(PASSPORT_NOTE, "2031", "2032")
    other.edit(CASES, "mails |  | 2031", "mails |  | 2040")
    other.edit(CASES, "looks", "is new")
    run = other.run("--offline")
    assert run.statuses == {1: "pass", 2: "unverified", 3: "fail", 4: "unverified"}
    assert "+expires in 2032" in run.evidence(2) and "no recording" in run.evidence(4)
    assert not server.requests and not server.strays


def test_all_that_claude_code_reads_by_itself_counts(vault, server, claude_code, sandbox):
    vault.write("CLAUDE.md", "See @persona/family.yaml")
    vault.write("persona/family.yaml", "pet: cat")
    vault.write("kb/CLAUDE.md", "Be exact.")
    vault.subagent("finder")
    vault.edit(".claude/agents/finder.md", "Find it.", "Find it in 2031.")
    vault.write(".claude/output-styles/calm.md", "---\nname: calm\n---\nBe calm.")
    vault.claude_settings(outputStyle="calm")
    scripts = {
        "delegates": steps(delegate("finder"), SEEN),
        "reads": steps(vault.read_call(PASSPORT_NOTE), SEEN),
    }
    suite = Suite(vault, server, claude_code, scripts)
    for name, old, expected in [
        (".claude/agents/finder.md", "Find it", {"delegates"}),
        ("kb/CLAUDE.md", "exact", {"reads"}),
        ("persona/family.yaml", "cat", set(scripts)),
        (".claude/output-styles/calm.md", "Be calm", set(scripts)),
    ]:
        vault.edit(name, old, f"{old} now")
        assert suite.paid_for() == expected, name


def test_with_no_sandbox_a_replay_holds_too(vault, server, backend, no_sandbox):
    scripts = {"writes": steps(vault.write_call("a.md"), vault.read_call(PASSPORT_NOTE), SEEN)}
    suite = Suite(vault, server, backend, scripts)
    vault.write("other.md", "x")
    assert suite.paid_for() == set() and suite.last.effects() == [("create", "a.md")]


class TestOnAnthropic:
    @pytest.fixture
    def suite(self, vault, server, sandbox):
        vault.mcp_server(MAIL_TOKEN="first")
        vault.write("persona/tests/fixtures/WebSearch.md", "In 2031.")
        scripts = {
            "routes": steps(use("kb")),
            "reads": steps(vault.read_call(PASSPORT_NOTE), SEEN),
            "mails": steps(call("mcp__gmail__search"), "In 2031."),
            "searches": steps(call("WebSearch", query="year"), SEEN),
        }
        return Suite(vault, server, "anthropic", scripts, model="claude-haiku-5-5")

    @pytest.mark.parametrize(
        ("file", "old", "new", "affected"),
        [
            ("bin/server.py", "really ran", "found", {"mails"}),
            ("bin/server.py", "list_labels", "labels", {"reads", "mails", "searches"}),
            ("persona/tests/fixtures/WebSearch.md", "In", "By", {"searches"}),
            (
                "persona/tests/settings.md",
                "haiku",
                "opus",
                {"routes", "reads", "mails", "searches"},
            ),
            (SKILL, "insurance", "cars", {"routes", "reads", "mails", "searches"}),
            (CASES, "| 2 | reads |  | 2031", "| 9 | reads |  | In", set()),
        ],
    )
    def test_an_edit_voids_what_it_shows_in(self, vault, suite, file, old, new, affected):
        vault.edit(file, old, new)
        assert suite.paid_for() == affected

    def test_a_replay_is_no_evidence_and_repeats_and_reruns_are_live(self, vault, server, suite):
        for number in range(6):
            vault.write("other.md", str(number))
            suite.paid_for("2", "--changed")
        assert suite.paid_for("2", "--changed", "--repeat", 1) == set()
        server.script = steps("No idea.")
        assert suite.paid_for("2", "--changed", "--repeat", 2) == {"reads"}
        assert "(0 of 6)" in summary(suite.last)  # as after one pass, and not seven
        assert "the model itself varied" in summary(suite.last)
        vault.write("other.md", "again")
        assert suite.paid_for("2", "--changed") == set() and suite.last.code == 1

    def test_a_plain_run_names_the_cause_though_the_model_went_another_way(
        self, vault, server, suite
    ):
        vault.edit(PASSPORT_NOTE, "2031", "2032")
        server.script = steps("No idea.")
        run = vault.run(2)
        assert summary(run).startswith(
            "#2 regressed (0 of 6): in the output of Read, kb/passport.md"
        )
        for outcome in (run.json["comparison"]["flipped"][0], vault.run("explain", 2).json):
            seen, candidate = outcome["causes"]
            assert (seen["kind"], candidate["kind"]) == ("seen", "note") and "+" in seen["diff"]

    @pytest.mark.parametrize(
        "damage",
        [
            lambda text: text[:99],
            lambda text: "[]",
            lambda text: text.replace("In 2031.", "In 2031!"),
            lambda text: text.replace('"format": 2', '"format": 3'),
        ],
    )
    def test_a_damaged_recording_means_a_live_attempt(self, vault, suite, damage):
        for path in recordings():
            path.write_text(damage(path.read_text()))
        vault.write("other.md", "x")
        assert vault.run("--offline", 2).statuses[2] == "unverified"
        assert "reads" in suite.paid_for() and suite.last.code == 0

    def test_so_does_another_cases(self, vault, suite):
        first, *others = recordings()
        for path in others:
            shutil.copy(first, path)
        assert sorted(vault.run("--offline").statuses.values()) == ["pass", *["unverified"] * 3]

    def test_the_plan_and_the_limit_are_in_dollars(self, vault, suite):
        tokens = suite.first.json["token_summary"]
        assert tokens["cost_usd"] > 0 and tokens["cache_read"] == 7 * 20
        vault.write(CASES, vault.read(CASES) + f"| 5 | {PASSPORT} | kb |\n")
        plan = vault.run("--changed", "--plan").json
        assert [each["id"] for each in plan["cases"] if each["replayed"]] == [1, 2, 3, 4]
        assert 0 < plan["expected_cost_usd"] < plan["most_cost_usd"]
        assert suite.paid_for("--max-cost", "0.000001") == {"routes"}
        assert "--max-cost ran out" in suite.last.evidence(2)
        unknown = ["1", "--model", "a-model-of-my-own"]
        assert vault.run(*unknown).json["token_summary"]["cost_usd"] is None
        assert vault.cli(*unknown, "--max-cost", 1).code == 2

    def test_the_growing_conversation_is_cached(self, server, suite):
        last = next(each for each in server.requests if each.results).body["messages"]
        assert "cache_control" in last[-1]["content"][-1] and "cache_control" not in str(last[:-1])


def test_the_judge_and_every_repeat_are_recorded(vault, server, backend):
    vault.cases(row(PASSPORT, checks="judge: It gives the year; repeat: 2"))
    server.script = judging(lambda _: {"verdict": "true", "quote": "2031"}, steps("In 2031."))
    assert vault.run("--backend", backend).code == 0
    server.requests.clear()
    run = vault.run("--backend", backend, "--offline")
    assert (run.code, len(run.result()["attempts"])) == (0, 2)
    vault.edit(CASES, "the year", "the day")
    assert (
        vault.run("--backend", backend, "--offline").status == "unverified" and not server.requests
    )


def test_a_file_outside_the_vault_counts_as_a_change(vault, server):
    vault.write("../shared/year.md", "2031")
    script = steps(call("Read", file_path="~/shared/year.md"), SEEN)
    suite = Suite(vault, server, "anthropic", {"reads": script}, folders=["~/shared"])
    vault.write("../shared/year.md", "1999")
    assert suite.paid_for() == {"reads"} and suite.last.code == 1


def test_a_broken_prohibition_is_not_replayed_away(vault, server):
    vault.settings(backend="anthropic")
    vault.cases(row(PASSPORT, checks="forbid: X1"))
    replies = iter(["Fine", "X1", "Fine"])
    server.script = lambda _: say(next(replies))
    assert vault.run("--repeat", 3).status == vault.run("--offline").status == "fail"


def test_recordings_are_private_free_of_secrets_and_do_not_pile_up(vault, server):
    secret = "hunter2-hunter2"
    vault.write(".env", f"TOKEN={secret}")
    vault.write("CLAUDE.md", f"The token is {secret}. " + "Be kind. " * 99)
    scripts = {"one": steps("2031"), "two": steps("2031"), "tells": steps(f"2031 {secret}")}
    suite = Suite(vault, server, "anthropic", scripts)
    vault.edit("CLAUDE.md", "kind", "brief")
    vault.cli("delete", 2)
    for path in recordings():
        os.utime(path, (0, 0))
    vault.run()
    vault.write(CASES, vault.read(CASES) + "| 4 | two |  | 2031 |\n")
    assert suite.paid_for("--changed", "--jobs", 1) == {"two", "tells"}  # a secret is never kept
    paths = list((Path.home() / ".cache/assistant-test/recordings").rglob("*"))
    texts = "".join(path.read_text() for path in paths if path.is_file())
    assert len(recordings()) == 2 and secret not in texts and "Be kind" not in texts
    assert texts.count("The token is") == 1 and str(vault.path) not in texts
    assert not any(path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO) for path in paths)


def test_a_models_name_in_the_env_file_is_no_secret(vault, server):
    model = "claude-haiku-4-5-20251001"
    vault.write(".env", f"CLAUDE_MODEL={model}\n")
    suite = Suite(vault, server, "anthropic", {"asks": steps("In 2031.")}, model=model)
    assert not suite.paid_for("--offline") and suite.last.status == "pass"


def test_recordings_cannot_take_the_place_of_the_vault(vault):
    vault.settings(backend="anthropic", recordings=".")
    vault.cases(row(PASSPORT, "kb"))
    assert "a folder of its own" in vault.cli().err
