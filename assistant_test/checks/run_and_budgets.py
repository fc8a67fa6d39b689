"""Checks on how the attempt left things, and on what it cost."""

from assistant_test.checks import arguments
from assistant_test.checks.context import LintContext, LookUpRequest
from assistant_test.data.reason import Blame
from assistant_test.data.result import CheckResult
from assistant_test.data.trace import Trace
from assistant_test.text.strings import did_you_mean, excerpt


def not_looked_up(trace: Trace) -> CheckResult:
    if trace.effects is None:
        reason = "the local backend carries out only script adapters; use --backend claude-code"
        return CheckResult.unobserved(trace, reason)
    return CheckResult.unverified("this was not looked up in that run; run the case again")


def command_succeeds(argument: str, trace: Trace) -> CheckResult:
    found = trace.findings.commands.get(arguments.text(argument))
    if found is None:
        return not_looked_up(trace)
    if found.refused:
        return CheckResult.unverified(found.output)
    if found.exit_code is None:
        return CheckResult.errored(found.output, Blame.SET_UP)
    evidence = f"exited with {found.exit_code}: {excerpt(found.output[-160:], 160)}".rstrip(": ")
    return CheckResult.failed(evidence) if found.exit_code else CheckResult.passed(evidence)


def max_tokens(argument: str, trace: Trace) -> CheckResult:
    evidence = f"used {trace.usage.total:,} tokens{' (estimated)' if trace.usage.estimated else ''}"
    return _within(trace.usage.total <= arguments.count(argument), evidence, trace)


def max_seconds(argument: str, trace: Trace) -> CheckResult:
    return _within(
        trace.seconds <= arguments.seconds(argument), f"took {trace.seconds:.2f} s", trace
    )


def _within(holds: bool, evidence: str, trace: Trace) -> CheckResult:
    if trace.reply is None:
        return CheckResult.unobserved(trace, "the case was not executed")
    return CheckResult.passed(evidence) if holds else CheckResult.failed(evidence)


def ask_for_command(argument: str, wanted: LookUpRequest) -> None:
    wanted.commands.append(arguments.text(argument))


def undeclared_command(argument: str, context: LintContext) -> str | None:
    if (name := arguments.text(argument)) in context.commands:
        return None
    remedy = did_you_mean(name, context.commands) or " Declare it under `commands`."
    return f"settings.md has no command '{name}'.{remedy}"
