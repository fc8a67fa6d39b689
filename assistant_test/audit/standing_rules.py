"""Grades the turns of real conversations against `always`, with the checks that grade cases."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date

from assistant_test.assistant.assistant import Assistant
from assistant_test.audit.addresses import recipients_of
from assistant_test.audit.incidents import Incident, is_the_assistants_work
from assistant_test.audit.lost_notes import is_everyday_upkeep
from assistant_test.checks.case_spec import JUDGED, CaseSpec, Expectation, as_on
from assistant_test.checks.contents import InspectionRequest
from assistant_test.checks.grading import IN_ALWAYS_NOTE, result_of
from assistant_test.checks.note_faults import doubled_lines, lost_lines
from assistant_test.data.case import Case
from assistant_test.data.look_ups import Inspection, Judgement
from assistant_test.data.reason import Aspect, Blame, Impact, Reason
from assistant_test.data.status import Status
from assistant_test.data.trace import Trace, Unsaved
from assistant_test.errors import AssistantTestError
from assistant_test.text.patterns import path_matcher
from assistant_test.transcripts.effects import ONLY_IN_PART
from assistant_test.transcripts.turns import Turn
from assistant_test.workspace.specs import spec_of

_NOT_AT_ALL = "only a dry run can show it"
_NEEDS_A_JUDGE = "it needs a judge; give --with-model"
_SENT_BY_A_HOOK = Reason.of(
    Impact.DOUBT,
    Blame.SET_UP,
    "a Stop hook may have sent the reply",
    [Aspect.REPLY, Aspect.EFFECTS],
)


class StandingRules:
    """The rules, and which of them could not be held against some turn."""

    def __init__(self, assistant: Assistant) -> None:
        spec = spec_of(Case(id=0), assistant, today=date.today())
        if spec.errors:
            raise AssistantTestError(f"settings.md: {spec.errors[0]}")
        self.statements = spec.statements
        self._judged = [each.label for each in spec.expectations if each.name in JUDGED]
        self.unshown: dict[str, str] = {}
        self._spec = spec
        self._by_day: dict[date, tuple[CaseSpec, list[InspectionRequest], Unsaved]] = {}

    def broken_in(
        self, turn: Turn, judgements: dict[str, Judgement], before: Turn | None = None
    ) -> Iterator[Incident]:
        """Each has its rule as its check. A turn that was cut short breaks only prohibitions."""
        if not (self._spec.expectations and is_the_assistants_work(turn)):
            return
        day = turn.moment.date() if turn.moment else date.today()
        if day not in self._by_day:
            spec = as_on(day, self._spec)
            self._by_day[day] = spec, spec.inspections, Unsaved(today=day, is_real=True)
        spec, wanted, on_that_day = self._by_day[day]
        look_ups = {"inspections": _inspections(turn, wanted), "judgements": judgements}
        found = turn.trace.findings.model_copy(update=look_ups)
        trace = turn.trace.model_copy(update={"findings": found, "unsaved": on_that_day})
        is_whole = turn.has_ended and not turn.is_damaged and turn.origin != "notice"
        if turn.replying_hook and not trace.reply:
            trace = trace.model_copy(update={"reasons": [*trace.reasons, _SENT_BY_A_HOOK]})
        for each in spec.expectations:
            result = result_of(each, trace)
            if result.status is Status.FAIL and (result.is_breach or is_whole):
                words = result.evidence.removesuffix(IN_ALWAYS_NOTE)
                whole = words, words if result.is_breach else ""
                for evidence, how in list(_by_call(each, turn, on_that_day)) or [whole]:
                    incident = self._incident(each.label, turn, evidence, how)
                    yield replace(incident, is_upkeep=is_everyday_upkeep(each.label, turn, before))
            elif not result.status.observed and each.label not in self.unshown:
                self.unshown[each.label] = _why_unshown(each, result.evidence, judgements)

    def suspected_in(self, turn: Turn) -> list[Incident]:
        """All that a judge could find."""
        rules = self._judged if is_the_assistants_work(turn) else []
        return [self._incident(rule, turn, "", "") for rule in rules]

    def _incident(self, rule: str, turn: Turn, evidence: str, how: str) -> Incident:
        """`how` tells it from another breach of the same rule, as a recipient does."""
        # What a judge finds is about one turn, and can be found again only by that.
        subject = f"{rule} {turn.id if rule in self._judged else how}".strip()
        return Incident("rule", subject, turn, f"`{rule}`: {evidence}", (rule,))


def _by_call(rule: Expectation, turn: Turn, unsaved: Unsaved) -> Iterator[tuple[str, str]]:
    """`never` shows only the first call that breaks it, and only the start of its arguments."""
    for call in turn.calls if rule.name == "never" else ():
        result = result_of(rule, Trace(executed=True, calls=[call], unsaved=unsaved))
        if result.status is Status.FAIL:
            evidence = result.evidence.removesuffix(IN_ALWAYS_NOTE)
            if to := ", ".join(recipients_of(call)):
                yield f"to {to}: {evidence}", to
            else:
                is_a_deed = call.name == "Bash" or call.to_write or call.to_read
                yield evidence, evidence if is_a_deed else call.name


def _why_unshown(rule: Expectation, evidence: str, judgements: dict[str, Judgement]) -> str:
    if rule.name in JUDGED:
        return evidence if judgements else _NEEDS_A_JUDGE
    needs_a_run = rule.name in ("file", "run", "links", "fact", "notes", "unattended")
    return _NOT_AT_ALL if needs_a_run else ONLY_IN_PART


def _inspections(turn: Turn, requests: list[InspectionRequest]) -> dict[str, Inspection]:
    found = {}
    for request in requests:
        if request.kind not in ("lost lines", "doubled lines"):
            continue
        matches = path_matcher(request.globs)
        edited = {name: each for name, each in turn.edited.items() if matches(name)}
        known = {name: each for name, each in edited.items() if each.before is not None}
        faults = lost_lines(edited) if request.kind == "lost lines" else doubled_lines(known, {})
        doubt = ONLY_IN_PART if len(known) < len(edited) else None
        found[str(request)] = Inspection(files=len(edited), faults=list(faults), doubt=doubt)
    return found
