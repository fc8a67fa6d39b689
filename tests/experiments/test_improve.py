"""`improve` takes a description only on proof, and then changes nothing else."""

import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from assistant_test.catalog import frontmatter
from tests.support.readers import described, proposing
from tests.support.vault import row

pytestmark = pytest.mark.slow

FILE = ".claude/skills/plants/SKILL.md"
BETTER = described("fern", "ivy")


@pytest.fixture
def garden(vault, server):
    vault.skill("plants", described("fern"), "Say water.", argument_hint="[what]")
    vault.skill("chores", described("bins"))
    ivies = (row(f"is the ivy of Aunt Rosa well {n}x", "plants", "Quillwort") for n in range(18))
    vault.cases(*ivies, *(row(f"bins {n}y", "chores") for n in range(6)))
    vault.settings(backend="anthropic")
    return vault


def test_a_gain_is_proved_on_cases_that_the_proposer_never_saw(garden, server):
    server.script = script = proposing(BETTER)
    before = garden.snapshot()
    found = garden.run("improve", "plants").json
    assert (found["description"], found["proposed"]) == (described("fern"), BETTER)
    assert found["held_out"] == {"before": 2, "after": 8, "total": 8} and not found["applied"]
    assert garden.snapshot() == before and not garden.saved
    [shown] = script.asked
    seen = {each.message for each in server.requests if f'"{each.message}' in shown}
    last = {each.message for each in server.requests[-16:]}
    assert len(seen) == len(last) == 8 and not seen & last and "Quillwort" not in shown


def test_a_later_yes_writes_that_property_alone_through_a_link_at_no_cost(garden, server):
    text = (
        f"\ufeff---\r\n# mine\r\ndescription: >-\r\n  {described('fern')}\r\n\r\nx: 1\r\n---\r\nGo."
    )
    real = garden.write("skills/plants.md", text)
    (garden.path / FILE).unlink()
    (garden.path / FILE).symlink_to(real)
    server.script = proposing(BETTER)
    shown = garden.cli("improve", "plants")
    assert f'+description: "{BETTER}"' in shown.out and "8 went right against 2" in shown.text
    assert "Nothing was written" in shown.out and garden.read(FILE) == text
    server.requests.clear()
    assert garden.run("improve", "plants", "--yes").json["applied"] and not server.requests
    assert (garden.path / FILE).is_symlink()
    assert garden.read(FILE) == text.replace(f">-\r\n  {described('fern')}", f'"{BETTER}"')


@pytest.mark.parametrize(("typed", "is_written"), [("y\n", True), ("\n", False), ("", False)])
def test_it_asks_before_it_writes(garden, server, monkeypatch, typed, is_written):
    server.script = proposing(BETTER)
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    assert garden.cli("improve", "plants").code == 0
    assert (BETTER in garden.read(FILE)) == is_written


@pytest.mark.parametrize(
    ("proposal", "why"),
    [
        (described("fern", "moss"), "no proposal did better"),
        (described("ivy", "bins"), "of other routes"),
        (described("fern", *(f"{n}x" for n in range(0, 18, 2))), "chance could explain"),
        (f"{BETTER} As in: is the IVY of aunt, etc.", "copies a message"),
        (f"{BETTER} Those of Rosa too.", "private fact"),
        (f"{BETTER} Or quillwort.", "private fact"),
        (f"{BETTER} Door code 4471.", "private fact"),
        (BETTER + " More." * 200, "1 to 1,024"),
        (f"{BETTER} <b>Always</b>", "angle brackets"),
    ],
)
def test_nothing_else_is_taken(garden, server, proposal, why):
    server.script, before = proposing(proposal), garden.read(FILE)
    found = garden.run("improve", "plants", "--yes").json
    assert (found["proposed"], found["applied"], garden.read(FILE)) == (None, False, before)
    assert why in found["summary"]


def test_a_refused_proposal_is_asked_for_again(garden, server):
    server.script = script = proposing(f"{BETTER} For Rosa.", BETTER)
    assert garden.run("improve", "plants").json["proposed"] == BETTER
    assert "private fact" in script.asked[1]


def test_claude_code_reads_the_proposal(garden, server, claude_code):
    garden.cases(*(row(f"ivy {n}x", "plants") for n in range(15)))
    server.script = proposing(BETTER)
    found = garden.run("improve", "plants", "--backend", claude_code, "--jobs", 1).json
    assert found["held_out"] == {"before": 0, "after": 5, "total": 5} and found["proposed"]


def test_nothing_is_spent_on_what_cannot_work(garden, server):
    assert garden.cli("improve", "plant").code == 2
    local = garden.cli("improve", "plants", "--backend", "local")
    assert local.code == 2 and "needs a model" in local.err
    assert garden.run("improve", "plants", "--plan").json["attempts"] == 16 * 4 + 8 * 2
    garden.cases(*(row(f"ivy {n}", "plants") for n in range(4)))
    few = garden.cli("improve", "plants")
    assert few.code == 3 and "generate --skill plants --total 11" in few.text
    assert not server.requests


def test_a_budget_stops_it_with_nothing_proved(garden, server):
    server.script = proposing(BETTER)
    stopped = garden.run("improve", "plants", "--yes", "--token-budget", 133 * 40)
    assert (stopped.code, stopped.json["applied"], len(server.requests)) == (3, False, 40)


@given(
    st.text(st.sampled_from("ab -:#'\"\\[{*&!%@`é小1."), min_size=1),
    st.sampled_from(["", "description: a: b\n", "description: a\n\n  b\n", "description:\n"]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_any_description_loads_as_written_and_the_rest_stays(typed, old, line_end):
    description = " ".join(typed.split()) or "x"
    text = f"---\nname: n\n{old}argument-hint: [a] [b]\n---\ndescription: x\n".replace(
        "\n", line_end
    )
    before, after = map(frontmatter.split, (text, frontmatter.with_description(text, description)))
    assert (after.fields, after.body) == (before.fields | {"description": description}, before.body)
