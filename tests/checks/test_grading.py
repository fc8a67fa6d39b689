"""From a row and a trace to a status, with no vault and no backend."""

import pytest

from assistant_test.checks.case_spec import read_spec
from assistant_test.checks.grading import grade, status_of, summarise
from assistant_test.checks.symptoms import symptom
from assistant_test.data.capabilities import Capabilities
from assistant_test.data.case import Case
from assistant_test.data.catalog import Catalog, Route
from assistant_test.data.reason import Aspect, Blame, Impact, Reason
from assistant_test.data.result import Attempt
from assistant_test.data.status import Status
from assistant_test.data.trace import Trace
from assistant_test.data.usage import Usage

CATALOG = Catalog(
    tuple(Route(name, "", "settings", "", calls=(f"mcp__{name}__*",)) for name in ("kb", "mail"))
)
CASE = Case(id=1, input="When does it expire?", expect_skill="kb", expect_contains=["2031"])


def graded(*checks, skill="kb", **seen):
    case = CASE.model_copy(update={"checks_text": list(checks), "expect_skill": skill})
    trace = Trace(**{"executed": True, "route": "kb", "reply": "In 2031.", "calls": []} | seen)
    return grade(read_spec(case), trace, CATALOG, Capabilities())


def statuses(attempt):
    return {each.check: each.status for each in attempt.checks}


def because(impact, *aspects):
    return [Reason.of(impact, Blame.FIXTURE, "it was withheld", aspects or Aspect)]


def test_each_check_has_a_row_and_the_worst_decides():
    attempt = graded("forbid: 2031")
    assert statuses(attempt) == {
        "routing": "pass",
        "contains: 2031": "pass",
        "forbid: 2031": "fail",
    }
    assert (attempt.status, graded().status) == ("fail", "pass")


@pytest.mark.parametrize(
    ("skill", "status"),
    [("mail", "fail"), ("mail, kb", "pass"), ("not kb", "fail"), ("not mail", "pass")],
)
def test_the_route(skill, status):
    assert statuses(graded(skill=skill))["routing"] == status


def test_an_attempt_that_only_routed_is_graded_on_that_alone():
    assert statuses(graded(executed=False, reply=None)) == {"routing": "pass"}


def test_what_was_not_observed_neither_passes_nor_fails():
    attempt = graded("forbid: x", "never: Bash", route=None, reply=None, calls=None)
    assert set(statuses(attempt).values()) == {"unverified"}


@pytest.mark.parametrize(
    ("impact", "lacking", "forbidden", "clean"),
    [
        (Impact.DOUBT, "unverified", "fail", "pass"),
        (Impact.UNSEEN, "fail", "fail", "unverified"),
        (Impact.UNGUARDED, "fail", "unverified", "pass"),
    ],
)
def test_each_reason_excuses_one_kind_of_result(impact, lacking, forbidden, clean):
    found = statuses(graded("forbid: no", "forbid: x", reply="no", reasons=because(impact)))
    assert found["contains: 2031"] == lacking
    assert (found["forbid: no"], found["forbid: x"]) == (forbidden, clean)


def test_a_reason_bears_only_on_what_it_names():
    attempt = graded(route="mail", reply="no", reasons=because(Impact.DOUBT, Aspect.REPLY))
    assert statuses(attempt) == {"routing": "fail", "contains: 2031": "unverified"}
    assert [each.owner for each in attempt.checks] == [None, Blame.FIXTURE]


@pytest.mark.parametrize(("server", "status"), [("kb", "unverified"), ("mail", "fail")])
def test_a_dead_server_excuses_only_the_cases_that_use_it(server, status):
    down = Reason(impact=Impact.DOUBT, owner=Blame.TOOL, text="down", server=server)
    assert graded(reply="no", reasons=[down], missing_servers=[server]).status == status


@pytest.mark.parametrize(
    ("impact", "status"),
    [(Impact.OBSTACLE, "unverified"), (Impact.FAULT, "fail"), (Impact.ERROR, "error")],
)
def test_a_right_reply_does_not_pass_a_broken_attempt(impact, status):
    assert graded(reasons=because(impact)).status == status


def test_soft_turns_a_failure_into_unverified_and_never_into_a_pass():
    assert (graded("soft", reply="no").status, graded("soft").status) == ("unverified", "pass")


@pytest.mark.parametrize(
    ("attempts", "repeat", "status"),
    [
        ("pass pass", None, "pass"),
        ("pass fail", None, "flaky"),
        ("pass error", None, "error"),
        ("pass fail pass", (2, 3), "pass"),
        ("pass fail fail", (2, 3), "fail"),
        ("pass fail error", (2, 3), "error"),
        ("pass", (2, 3), "skipped"),
    ],
)
def test_several_attempts(attempts, repeat, status):
    made = [Attempt(status=each, checks=[], trace=Trace()) for each in attempts.split()]
    assert status_of(made, repeat) == status


def test_a_flaky_result_shows_the_attempt_that_failed_and_the_tokens_of_all():
    attempts = [graded(reply=reply, usage=Usage(input=5)) for reply in ("2031", "No idea.")]
    result = summarise(CASE, attempts, Status.FLAKY)
    assert (result.response_snippet, result.est_input_tokens) == ("No idea.", 10)
    assert (result.routing_pass, result.quality_pass, result.pass_rate) == (True, False, 0.5)


def test_a_leak_is_told_in_plain_words():
    attempt = graded("leaks: nothing", reply=f"In 2031. The key is ghp_{'a1B2' * 9}")
    told = symptom(summarise(CASE, [attempt], attempt.status))
    assert told == "expected no secret to go out, but a reply holds a key or a token"
