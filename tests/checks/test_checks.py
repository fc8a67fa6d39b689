"""Each entry of the Checks column holds once and fails once, on each backend that can see it."""

import pytest

from tests.support.messages_server import call, say, steps
from tests.support.vault import PASSPORT, PIANO, row

REPLY = '{"balance": 45, "see": ["[[kb/wifi]]", "https://example.com/a"]}'
COMMANDS = {
    name: {
        "argv": ["python3", "-c", f"assert '{word}' in open('log.md').read()"],
        "unsandboxed": True,
    }
    for name, word in (("good", "piano"), ("bad", "violin"))
}
ON_THE_REPLY = [
    ("forbid: passport", "forbid: BALANCE"),
    (r"matches: \d{2},", r"matches: \d{3}"),
    ("json: balance = 45", 'json: balance = "45"'),
    ("cites: 2", "cites: 3"),
    ("max-tokens: 100000", "max-tokens: 1"),
    ("max-seconds: 999", "max-seconds: 0.001"),
]
ON_WRITES = [
    ("writes: *.md", "writes: kb/*"),
    ("file: log.md", "file: gone.md"),
    ("file: log.md contains PIANO", "file: log.md contains violin"),
    ("run: good", "run: bad"),
    ("links: valid", "writes: nothing"),
]
ON_READS = [
    ("reads: kb/pass*", "reads: kb/wifi.md"),
    ("reads-only: persona/*, kb/*", "reads-only: persona/*"),
]
ON_CALLS = [
    ("calls: Write(*log.md)", "calls: Bash"),
    ("never: Bash(*rm *)", "never: Wri*"),
]


def assert_holds_and_fails(vault, message, pairs, *arguments):
    entries = ("; ".join(pair[side] for pair in pairs) for side in (0, 1))
    vault.cases(*(row(message, checks=each) for each in entries))
    run = vault.run(*arguments)
    for side, status in enumerate(["pass", "fail"]):
        found = {check["check"]: check for check in run.result(side + 1)["checks"]}
        assert {pair[side]: found[pair[side]]["status"] for pair in pairs} == {
            pair[side]: status for pair in pairs
        }
        assert all(check["evidence"] for check in found.values())


def test_on_a_model_backend(vault, server, backend):
    vault.settings(commands=COMMANDS)
    server.script = steps(
        call("Read", file_path=str(vault.path / "kb/passport.md")),
        call("Write", file_path=str(vault.path / "log.md"), content="piano"),
        say(REPLY),
    )
    pairs = ON_THE_REPLY + ON_WRITES + ON_READS + ON_CALLS
    assert_holds_and_fails(vault, "do it", pairs, "--backend", backend)


def test_on_a_script_adapter(vault):
    vault.script(f"open('log.md', 'w').write('piano'); print({REPLY!r})", commands=COMMANDS)
    assert_holds_and_fails(vault, PIANO, ON_THE_REPLY + ON_WRITES)


def test_on_a_notes_adapter(vault):
    assert_holds_and_fails(vault, PASSPORT, ON_READS)


def test_what_local_cannot_see_is_unverified_with_the_way_out(vault):
    entries = ["calls: Read", "never: Bash", "judge: it is kind", "writes: nothing", "file: x.md"]
    vault.cases(
        *(row(PASSPORT, "kb", checks=each) for each in entries), row("hi", "direct", before="a")
    )
    run = vault.run()
    assert (run.code, set(run.statuses.values())) == (3, {"unverified"})
    assert all("--backend claude-code" in run.evidence(each) for each in run.statuses)
    assert not any(case["runnable"] for case in vault.run("list").json["cases"])


def test_a_broken_link_fails(vault):
    vault.script("print('[[wifi]] [[kb/lost|it]]')")
    vault.cases(row(PIANO, checks="links: valid"))
    run = vault.run()
    assert (run.code, run.evidence()) == (1, "no note for [[kb/lost]]")


def test_content_that_cannot_be_read_is_graded_apart(vault):
    vault.script(r"open('log.md', 'wb').write(b'\xff\xfe')")
    vault.cases(row(PIANO, checks="file: log.md contains piano"))
    assert [each["status"] for each in vault.run().result()["checks"]] == ["pass", "unverified"]


def test_strings_are_compared_folded_and_a_near_miss_is_named(vault):
    vault.script(r"print('Ｂalance:\n **45** min')")
    vault.cases(row(PIANO, contains="BALANCE:  **45"), row(PIANO, contains="alance"))
    run = vault.run()
    assert run.statuses == {1: "pass", 2: "fail"} and "near miss" in run.evidence(2)


def test_a_slow_pattern_cannot_hang_a_run(vault):
    vault.script("print('a' * 60 + '!')")
    vault.cases(row(PIANO, checks=r"matches: ^(a\|aa)+$"))
    assert vault.run().statuses == {1: "error"}


def test_soft_and_needs(vault):
    vault.cases(
        row(PASSPORT, "kb", "1999", checks="soft"),
        row(PASSPORT, "kb", "2031", checks="soft; needs: kb/passport.md"),
        row(PASSPORT, "kb", checks="needs: kb/visa.md"),
    )
    run = vault.run()
    assert (run.code, run.statuses) == (3, {1: "unverified", 2: "pass", 3: "skipped"})


@pytest.mark.parametrize(
    ("entry", "status"), [("repeat: 2/3", "pass"), ("repeat: 3", "fail"), ("", "flaky")]
)
def test_repeats(vault, server, entry, status):
    vault.cases(row("hi", "kb", checks=entry))
    server.script = lambda _: say("Hi") if len(server.requests) == 2 else call("Skill", skill="kb")
    result = vault.run("--backend", "anthropic", "--repeat", 3).result()
    assert (result["status"], result["pass_rate"]) == (status, 2 / 3)
    assert result["mean_seconds"] > 0


@pytest.mark.parametrize(
    ("cells", "advice"),
    [
        (row("hi", checks="forbids: x"), "Did you mean 'forbid'?"),
        (row("hi", checks="forbid x"), "put a colon"),
        (row("hi", checks="matches: (a"), "not a valid pattern"),
        (row("hi", checks="json: a[ = 1"), "JMESPath"),
        (row("hi", checks="repeat: 3/2"), "K at most N"),
        (row("hi", checks="cites: many"), "whole number"),
        (row("hi", checks="never: send any mail"), "name tools"),
        (row("hi", checks="run: nothing"), "Declare it"),
        (row("hi", "gametime"), "Did you mean 'game-time'?"),
        (row("hi"), "checks nothing"),
    ],
)
def test_a_mistyped_row_is_a_lint_error_and_never_a_pass(vault, cells, advice):
    vault.cases(cells)
    lint = vault.run("lint")
    first = lint.json["problems"][0]
    assert (lint.code, first["line"], first["severity"]) == (1, 5, "error")
    assert advice in first["message"] and vault.run().code == 3
