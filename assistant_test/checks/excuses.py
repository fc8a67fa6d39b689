"""Turns a result into `unverified` when the dry run, and not the assistant, may have caused it."""

import re
from collections.abc import Iterable

from assistant_test.actions.rules import tool_name
from assistant_test.data.case import Case
from assistant_test.data.catalog import Catalog, Route
from assistant_test.data.reason import Aspect, Blame, Impact, Reason
from assistant_test.data.result import CheckResult
from assistant_test.data.status import Status
from assistant_test.data.trace import Trace


def excused(result: CheckResult, trace: Trace, aspect: Aspect, *, prohibits: bool) -> CheckResult:
    """What the dry run kept from the assistant is neither its fault nor to its credit."""
    impact = {
        (False, Status.FAIL): Impact.DOUBT,
        (True, Status.FAIL): Impact.UNGUARDED,
        (True, Status.PASS): Impact.UNSEEN,
    }.get((prohibits, result.status))
    if not impact or not (reasons := trace.reasons_for(impact, on=aspect)):
        return result
    texts = "; ".join(dict.fromkeys(each.text for each in reasons))
    return CheckResult.unverified(f"{texts} ({result.evidence})", reasons[0].owner)


def bearing_on(case: Case, tools: Iterable[str], trace: Trace, catalog: Catalog) -> list[Reason]:
    """The trace's reasons, less dead servers that the case has nothing to do with.

    `tools` are the globs that its checks name.
    """
    named = [*tools, *(call.name for call in trace.calls or [])]
    routes = list(filter(None, map(catalog.find, [*case.wanted_routes, trace.route or ""])))

    def concerns(server: str) -> bool:
        anywhere = not case.wanted_routes or "ToolSearch" in named  # the answer may be in any tool
        by_name = any(may_name_a_tool_of(server, glob) for glob in named)
        return anywhere or by_name or any(route_uses(server, route) for route in routes)

    return [each for each in trace.reasons if each.server is None or concerns(each.server)]


def may_name_a_tool_of(server: str, glob: str) -> bool:
    head, prefix = re.split(r"[*?\[(]", glob.lower())[0], tool_name(server, "").lower()
    return prefix.startswith(head) or head.startswith(prefix)


def route_uses(server: str, route: Route) -> bool:
    if route.servers:
        return server in route.servers
    by_name = route.mentions(server.rpartition(":")[2]) or not route.observable
    return by_name or any(may_name_a_tool_of(server, glob) for glob in route.calls)


def server_was_down(server: str) -> CheckResult:
    advice = f"the MCP server '{server}' was not working; run `assistant-test doctor`"
    return CheckResult.unverified(advice, Blame.TOOL)
