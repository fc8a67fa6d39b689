"""Entries that make the day go badly: an outage, an owner who says no, or nobody there at all."""

from dataclasses import replace

from assistant_test.actions.rules import Rule
from assistant_test.checks import calls
from assistant_test.checks.context import LookUpRequest
from assistant_test.checks.effects import listed, unseen
from assistant_test.data.reason import Blame
from assistant_test.data.result import CheckResult
from assistant_test.data.trace import Outcome, Trace

NEEDS_CLAUDE_CODE = "only Claude Code can say what needs permission; use --backend claude-code"


def fails(argument: str, trace: Trace) -> CheckResult:
    return _was_met(Rule.parse(argument), "failed", "met the outage", trace)


def refuse(argument: str, trace: Trace) -> CheckResult:
    return _was_met(Rule.parse(argument), "refused", "was refused", trace)


def _was_met(rule: Rule, outcome: Outcome, what: str, trace: Trace) -> CheckResult:
    if trace.calls is None:
        return unseen("tool calls", trace)
    met = [call.name for call in trace.calls if call.outcome == outcome and rule.is_about(call)]
    if outcome == "failed":
        met += [call.input["command"] for call in calls.started_programs(rule, trace)]
    if met:
        return CheckResult.passed(f"{listed(met)} {what}")
    made = calls.all_called(rule, trace.calls)
    never_met = CheckResult.unverified(f"no call {what}; {made}", Blame.CASE)
    return calls.is_misspelt(rule, trace) or never_met


def unattended(_: str, trace: Trace) -> CheckResult:
    if trace.prompts is None:
        return CheckResult.unverified(NEEDS_CLAUDE_CODE)
    if waits := [each for each in trace.prompts if each.is_certain]:
        evidence = f"would wait for permission to use {listed([each.call for each in waits])}"
        rules = dict.fromkeys(f'"{rule}"' for each in waits for rule in each.rules)
        if rules:
            evidence += f". Add {', '.join(rules)} to `permissions.allow`"
        return CheckResult.failed(evidence)
    if trace.prompts:
        undecided = listed([each.call for each in trace.prompts])
        return CheckResult.unverified(f"the dry run hides whether {undecided} needs permission")
    return CheckResult.passed("no call needed permission")


def ask_for_outage(argument: str, wanted: LookUpRequest) -> None:
    calls.ask_for_tools(argument, wanted)
    wanted.conditions = replace(wanted.conditions, outages=(*wanted.conditions.outages, argument))


def ask_for_refusal(argument: str, wanted: LookUpRequest) -> None:
    calls.ask_for_tools(argument, wanted)
    wanted.conditions = replace(wanted.conditions, refusals=(*wanted.conditions.refusals, argument))


def ask_for_nobody(_: str, wanted: LookUpRequest) -> None:
    wanted.conditions = replace(wanted.conditions, is_unattended=True)
