"""The check on where a message went."""

from assistant_test.actions.rules import Rule
from assistant_test.checks.calls import may_name_a_tool_of
from assistant_test.checks.evidence import server_was_down
from assistant_test.data.capabilities import Capabilities
from assistant_test.data.case import Case
from assistant_test.data.catalog import DIRECT, Catalog, Route
from assistant_test.data.reason import Aspect, Impact
from assistant_test.data.result import CheckResult
from assistant_test.data.trace import Trace


def blind_spot(
    case: Case, catalog: Catalog, backend: Capabilities, *, executed: bool
) -> str | None:
    """Why this backend could never report a route that the case names."""
    if catalog.invoked_by(case.input):
        return None
    for route in filter(None, map(catalog.find, case.routes)):
        if why := backend.why_route_is_hidden(route, executed or bool(case.before)):
            return why
    return None


def route_conflict(case: Case, catalog: Catalog) -> str | None:
    """Why no backend could ever find the route that the case expects."""
    routes = list(filter(None, map(catalog.find, case.routes)))
    if typed := catalog.invoked_by(case.input):
        is_wrong = routes and (typed in routes) == case.negated
        return f"its message starts with /{typed.name}, so that is its route" if is_wrong else None
    if not routes or case.negated or not all(route.barred for route in routes):
        return None
    remedy = f". Start the message with /{routes[0].name}" if routes[0].can_be_typed else ""
    return f"the model cannot take {routes[0].name}, as {routes[0].barred}{remedy}"


def named_route(case: Case, trace: Trace, catalog: Catalog) -> str | None:
    """The route of the Skill cell that the attempt took. One ruled out counts at any point."""
    is_context = _read_for_context(trace, catalog)
    if case.negated:
        taken = [] if is_context else trace.routes
    elif is_context:
        taken = [*trace.routes, DIRECT, *filter(catalog.skill, trace.loaded)]
    else:
        taken = [*trace.first_routes, *_stayed_with(trace, catalog)]
    named = set(map(catalog.canonical, case.routes))
    for route in (*taken, *trace.ambient):
        if route in named:
            return route
    return None


def _read_for_context(trace: Trace, catalog: Catalog) -> bool:
    """An assistant reads its tasks and its memory before all kinds of answers."""
    routes = filter(None, map(catalog.find, trace.routes))
    return trace.only_read and all(route.kind == "built-in" for route in routes)


def _stayed_with(trace: Trace, catalog: Catalog) -> list[str]:
    """A follow-up needs no new call of a skill that is loaded, even to use a tool that it names."""

    def covers(skill: Route, name: str) -> bool:
        route = catalog.find(name)
        signs = [name, *route.reads, *route.writes] if route and route.path is None else []
        return name == DIRECT or any(map(skill.mentions, signs))

    found = []
    for each in filter(None, map(catalog.find, trace.loaded)):
        if all(covers(each, name) for name in trace.first_routes):
            found.append(each.name)
    return found


def routed(case: Case, trace: Trace, catalog: Catalog, backend: Capabilities) -> CheckResult:
    if trace.route is None:
        return CheckResult.unobserved(trace, "no route was observed")
    named = named_route(case, trace, catalog)
    evidence = _where_it_went(named, trace, catalog)
    if not named and (toolless := trace.findings.toolless_routes):
        servers = _unclaimed_servers(trace, catalog)  # a route that is ruled out may be one of them
        if (case.negated and servers) or (not case.negated and len(toolless) == len(case.routes)):
            return _how_to_show(toolless[0], servers, catalog)
    if not named and (blind := blind_spot(case, catalog, backend, executed=trace.executed)):
        return CheckResult.unverified(blind)
    holds = bool(named) != case.negated
    if not holds and (doubts := trace.reasons_for(Impact.DOUBT, on=Aspect.ROUTE)):
        return CheckResult.unverified(f"{evidence}, but {doubts[0].text}", doubts[0].owner)
    if not holds:
        evidence += f", expected {case.expect_skill}"
        for route in map(catalog.find, case.wanted_routes):
            if route and route.barred:
                evidence += f"; the model cannot take {route.name}, as {route.barred}"
        return CheckResult.failed(evidence)
    ruled_out = list(filter(None, map(catalog.find, case.routes if case.negated else [])))
    for server in trace.missing_servers:
        if any(route.calls and route_uses(server, route) for route in ruled_out):
            return server_was_down(server)
    return CheckResult.passed(evidence)


def _where_it_went(named: str | None, trace: Trace, catalog: Catalog) -> str:
    if named in trace.ambient:
        return f"ran {named}"
    if named not in (None, DIRECT, *trace.routes):
        return f"stayed with {named}"
    if _read_for_context(trace, catalog):
        return f"only read the notes of {' and '.join(trace.routes)}"
    later = "".join(f", then {name}" for name in trace.routes if name not in trace.first_routes)
    return f"went to {' and '.join(trace.first_routes)}{later}"


def _unclaimed_servers(trace: Trace, catalog: Catalog) -> list[str]:
    """The servers of the calls that belong to no route."""
    rules = [Rule.parse(text) for route in catalog for text in route.calls]
    servers = []
    for call in trace.calls or []:
        is_claimed = any(rule.names(call.name) for rule in rules)
        if call.name.startswith("mcp__") and call.outcome != "captured" and not is_claimed:
            servers.append(call.name.rpartition("__")[0])
    return servers


def _how_to_show(name: str, servers: list[str], catalog: Catalog) -> CheckResult:
    sign = f"calls: [{next(iter(servers), 'mcp__SERVER')}]"
    if catalog.by_name[name.casefold()].writes:
        sign = "reads: [NOTE], writes: [NOTE]"
    return CheckResult.unverified(
        f"none of this assistant's tools or files could show the route {name}. Add "
        f"`routes: {{{name}: {{{sign}}}}}` to settings.md"
    )


def route_uses(server: str, route: Route) -> bool:
    if route.servers:
        return server in route.servers
    by_name = route.mentions(server.rpartition(":")[2]) or not route.observable
    return by_name or any(may_name_a_tool_of(server, glob) for glob in route.calls)
