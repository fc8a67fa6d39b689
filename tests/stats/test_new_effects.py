"""Which effects count as one kind."""

import pytest

from assistant_test.data.result import Attempt
from assistant_test.data.trace import Effect, Trace
from assistant_test.stats.new_effects import kinds_in


@pytest.mark.parametrize(
    ("effect", "kind"),
    [
        (Effect(kind="create", target="daily/2027/01/09.md"), "writes in daily/"),
        (Effect(kind="change", target="01 Home/Car/bills/a.md"), "writes in 01 Home/Car/"),
        (Effect(kind="create", target="2027-01/09.md"), "writes in the top folder"),
        (Effect(kind="delete", target="kb/a.md", moved_to=".trash/a.md"), "deletes a file in kb/"),
        (Effect(kind="call", target="mcp__gmail__send"), "calls mcp__gmail__send"),
        (Effect(kind="push", target="origin main"), "pushes"),
        (Effect(kind="change", target="data/log.md", is_log=True), None),
        (Effect(kind="send", target="Hello"), None),
    ],
)
def test_an_effect_has_a_kind_that_outlasts_the_day(effect, kind):
    attempt = Attempt(status="pass", checks=[], trace=Trace(executed=True, effects=[effect]))
    assert kinds_in([attempt]) == {kind} - {None}
