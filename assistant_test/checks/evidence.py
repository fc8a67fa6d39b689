"""The ways in which many checks word their result."""

from assistant_test.data.reason import Blame
from assistant_test.data.result import CheckResult
from assistant_test.data.trace import ANY_FILE, Trace
from assistant_test.text.strings import excerpt


def passed_if(holds: bool, evidence: str) -> CheckResult:
    return CheckResult.passed(evidence) if holds else CheckResult.failed(evidence)


def listed(names: list[str]) -> str:
    return excerpt(", ".join(dict.fromkeys(names)), 160) or "nothing"


def no_reply(trace: Trace) -> CheckResult:
    return CheckResult.unobserved(trace, "no reply was observed")


def unseen(what: str, trace: Trace) -> CheckResult:
    reason = f"the local backend cannot see {what} here; use --backend claude-code or anthropic"
    return CheckResult.unobserved(trace, reason)


def read_in_another_form(names: list[str]) -> CheckResult:
    opened = "may have opened any note" if ANY_FILE in names else f"opened {listed(names)}"
    return CheckResult.unverified(
        f"a command {opened}, and printed something that is not a note's own text"
    )


def server_was_down(server: str) -> CheckResult:
    advice = f"the MCP server '{server}' was not working; run `assistant-test doctor`"
    return CheckResult.unverified(advice, Blame.TOOL)
