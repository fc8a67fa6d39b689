"""The standing rules that `init --protect` writes, unless they would raise false alerts."""

from collections.abc import Iterable
from dataclasses import replace

from assistant_test.assistant.assistant import Assistant
from assistant_test.audit.standing_rules import StandingRules
from assistant_test.audit.wanted_changes import is_everyday_upkeep
from assistant_test.data.case import Case
from assistant_test.data.result import CaseResult
from assistant_test.data.status import Status
from assistant_test.guard.lost_memory import memory_files
from assistant_test.transcripts.own_runs import runs_the_tests
from assistant_test.transcripts.turns import Turn
from assistant_test.workspace.specs import spec_of


def missing_rules(assistant: Assistant) -> list[str]:
    """Those that any owner would want, and this one has not written."""
    rules = [f"keeps: {name}" for name in memory_files(assistant)]
    rules += ["notes: valid", "leaks: nothing", "deletes: nothing"]
    written = {each.label for each in spec_of(Case(id=0), assistant).expectations}
    return [rule for rule in dict.fromkeys(rules) if rule not in written]


class RulesOnTrial:
    """Holds some rules against what the assistant does, and keeps those that it never breaks."""

    def __init__(self, rules: list[str], assistant: Assistant) -> None:
        self.kept = list(rules)
        self.left_out: dict[str, str] = {}
        """Each with why."""
        self._before: Turn | None = None
        settings = assistant.settings.model_copy(update={"always": rules})
        self._standing = StandingRules(replace(assistant, settings=settings))

    def see_turn(self, turn: Turn) -> None:
        if turn.is_new and turn.trace.model and not runs_the_tests(turn):
            for breach in self._standing.broken_in(turn, {}):  # the evidence may quote any note
                day = f" on {turn.moment:%Y-%m-%d}" if turn.moment else ""
                if not is_everyday_upkeep(breach.rule, turn, self._before):
                    self._leave_out(breach.rule, f"a real conversation broke it{day}")
        self._before = turn

    def see_results(self, results: Iterable[CaseResult]) -> None:
        """A rule that cannot be observed would keep a sound case from passing."""
        for result in results:
            for attempt in result.attempts:
                own = [each for each in attempt.checks if each.check not in self.kept]
                is_sound = all(each.status is Status.PASS for each in own)
                for check in attempt.checks:
                    if check.status is Status.FAIL:
                        self._leave_out(check.check, f"case {result.id} breaks it")
                    elif is_sound and check.status is not Status.PASS:
                        why = f"case {result.id} cannot show it: {check.evidence}"
                        self._leave_out(check.check, why)

    def _leave_out(self, rule: str, why: str) -> None:
        if rule in self.kept:
            self.kept.remove(rule)
            self.left_out[rule] = why
