"""Sums up the pairs of attempts on today's assistant and one variant."""

from collections import defaultdict
from dataclasses import dataclass

from assistant_test.assistant.assistant import Assistant
from assistant_test.backends.registry import identity_of
from assistant_test.checks.case_spec import CaseSpec
from assistant_test.data.experiments import DifferingCase, SideResult, Totals, VariantResult
from assistant_test.data.result import Attempt
from assistant_test.data.status import Status
from assistant_test.data.usage import Usage
from assistant_test.stats.significance import Paired
from assistant_test.text.strings import clip, excerpt, plural

_SHOWN_REPLY = 1_500


@dataclass(frozen=True)
class _Pair:
    spec: CaseSpec
    today: list[Attempt]
    variant: list[Attempt]

    def holds(self, attempts: list[Attempt]) -> bool:
        needed, total = self.spec.repeat or (1, 1)
        return _passes(attempts) * total >= needed * len(attempts)

    @property
    def gain(self) -> int:
        """Misses that `repeat: K/N` allows make no difference."""
        if self.holds(self.today) and self.holds(self.variant):
            return 0
        return _passes(self.variant) - _passes(self.today)


class Variant:
    """One variant of the assistant, the cases that count for it, and the evidence on it."""

    def __init__(self, name: str, assistant: Assistant) -> None:
        self.name = name
        self.assistant = assistant
        self.specs: dict[int, CaseSpec] = {}
        """The cases that count, each with the checks that do."""
        self._pairs: dict[int, _Pair] = {}
        self._left_out: dict[int, str] = {}

    def leave_out(self, case_id: int, why: str) -> None:
        self._left_out[case_id] = why

    def add(self, spec: CaseSpec, today: list[Attempt], variant: list[Attempt]) -> None:
        """A round counts only if both sides were observed, so that an outage favours neither."""
        rounds = list(zip(today, variant, strict=False))
        if seen := [both for both in rounds if all(each.status.observed for each in both)]:
            self._pairs[spec.case.id] = _Pair(spec, *map(list, zip(*seen, strict=True)))
            return
        checks = (check for each in rounds[0] for check in each.checks if not check.status.observed)
        why = next((f"{each.status}: {excerpt(each.evidence, 200)}" for each in checks), "no check")
        self.leave_out(spec.case.id, why)

    def result(self, selected: list[int], today: Assistant) -> VariantResult:
        agent = identity_of(self.assistant).agent
        if agent == identity_of(today).agent:
            agent = None
        pairs = [self._pairs[each] for each in selected if each in self._pairs]
        better = [each.spec.case.id for each in pairs if each.gain > 0]
        worse = [each.spec.case.id for each in pairs if each.gain < 0]
        test, no_evidence = Paired(len(better), len(worse), len(pairs)), defaultdict(list)
        for each in selected:
            if each not in self._pairs:
                no_evidence[self._left_out.get(each, "not reached")].append(each)
        summary = _summary(self.name, test)
        return VariantResult(
            **dict(_totals([(each, each.variant) for each in pairs])),
            name=self.name,
            verdict=test.verdict,
            p=test.p,
            better=better,
            worse=worse,
            cases=len(pairs),
            lead_needed=test.lead_needed,
            detectable=test.detectable,
            today=_totals([(each, each.today) for each in pairs]),
            differing=[_differing(each) for each in pairs if each.gain],
            no_evidence=no_evidence,
            agent=agent,
            summary=f"{summary} It ran on Claude Code {agent}." if agent else summary,
        )


def _summary(name: str, test: Paired) -> str:
    counts = f"better on {test.better} and worse on {test.worse} of {plural(test.cases, 'case')}"
    p = "p < 0.001" if test.p < 0.001 else f"p = {test.p:.2g}"
    if test.verdict != "cannot tell":
        return f"{name} is {test.verdict} than today's assistant: {counts} ({p})."
    lead = f"a lead of {test.lead_needed} cases"
    if test.detectable:
        reach = (
            f"These cases could have shown a difference of {test.detectable:.0%}, which is {lead}."
        )
    else:
        reach = f"These are too few cases to show any difference: it takes {lead}."
    return f"Cannot tell {name} from today's assistant: {counts} ({p}). {reach}"


def _passes(attempts: list[Attempt]) -> int:
    return sum(each.status is Status.PASS for each in attempts)


def _totals(sides: list[tuple[_Pair, list[Attempt]]]) -> Totals:
    usage = sum((each.trace.whole_usage for _, attempts in sides for each in attempts), Usage())
    passed = sum(pair.holds(attempts) for pair, attempts in sides)
    return Totals(passed=passed, tokens=usage.total, cost_usd=usage.cost_usd)


def _differing(pair: _Pair) -> DifferingCase:
    def result_of(attempts: list[Attempt], *, is_ahead: bool) -> SideResult:
        deciding = next(each for each in attempts if (each.status is Status.PASS) == is_ahead)
        failures = (each.evidence for each in deciding.checks if each.status is Status.FAIL)
        reply = deciding.trace.reply
        return SideResult(
            passes=_passes(attempts),
            attempts=len(attempts),
            route=deciding.trace.route,
            reply=reply and clip(reply, _SHOWN_REPLY),
            missed=next(failures, None),
        )

    return DifferingCase(
        id=pair.spec.case.id,
        input=pair.spec.case.input,
        today=result_of(pair.today, is_ahead=pair.gain < 0),
        variant=result_of(pair.variant, is_ahead=pair.gain > 0),
    )
