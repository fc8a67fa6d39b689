"""Answers what the checks ask about the files and the tools, as an attempt has left them."""

from assistant_test.actions.rules import CONNECTORS, Rule
from assistant_test.assistant.assistant import Assistant
from assistant_test.checks.calls import names_any, unknown_argument
from assistant_test.checks.case_spec import CaseSpec
from assistant_test.data.catalog import DIRECT
from assistant_test.data.look_ups import LookUps
from assistant_test.data.trace import Trace
from assistant_test.dryrun.dry_run import DryRun
from assistant_test.runner.file_inspection import FilesAfter, Inspector
from assistant_test.text import links
from assistant_test.text.strings import nearest


def look_at_files(spec: CaseSpec, trace: Trace, dry_run: DryRun) -> LookUps:
    """All that can be looked up without running anything."""
    if trace.reply is None:
        return LookUps()
    wanted, after = spec.look_ups, FilesAfter(trace, dry_run, spec.today)
    answer = "\n\n".join(trace.as_one_message().answer or [])
    linked = after.links_in(answer) if wanted.links else None
    if trace.effects is None:  # nothing was carried out, so the files say nothing about the skill
        return LookUps(links=linked)
    inspector, shown, addresses = (
        Inspector(trace, dry_run, after, spec.today),
        dry_run.traffic.addresses,
        None,
    )
    if shown and shown.is_whole and trace.calls is not None:
        addresses = {each: shown.has_shown(each) for each in links.web_addresses_in(answer)}
    rules = list(map(Rule.parse, wanted.tools))
    return LookUps(
        files={path: after.state_of(path, texts) for path, texts in wanted.files.items()},
        shapes={path: after.shapes_of(path) for path in wanted.shapes},
        inspections={str(each): inspector.inspect(each) for each in wanted.inspections},
        links=linked,
        addresses=addresses,
        unknown_tools=_unknown_tools([rule.tool for rule in rules], trace, dry_run.assistant),
        unknown_arguments=unknown_arguments(rules, trace),
        toolless_routes=toolless_routes(spec, trace, dry_run.assistant),
    )


def unknown_arguments(rules: list[Rule], trace: Trace) -> dict[str, str]:
    """A tool also has whatever it was called with, which is all that is known of a connector."""
    known = {tool: set(names) for tool, names in trace.unsaved.arguments.items()}
    for call in trace.calls or []:
        if call.name.startswith("mcp__") and call.outcome != "refused":
            known.setdefault(call.name, set()).update(call.input)
    faults = {str(rule): unknown_argument(rule, known) for rule in rules}
    return {rule: fault for rule, fault in faults.items() if fault}


def toolless_routes(spec: CaseSpec, trace: Trace, assistant: Assistant) -> list[str]:
    """The case's built-in routes that neither a tool nor a note of this assistant could show."""
    tools, found = trace.unsaved.tools, []
    for route in filter(None, map(assistant.catalog.find, spec.case.routes if tools else [])):
        has_tool = any(Rule.parse(text).names(tool) for text in route.calls for tool in tools)
        has_note = route.writes and (route.offered or assistant.notes.matching(route.writes))
        is_shown = has_tool or has_note or route.servers or route.name == DIRECT
        if route.kind == "built-in" and not is_shown:
            found.append(route.name)
    return found


def _unknown_tools(globs: list[str], trace: Trace, assistant: Assistant) -> dict[str, str | None]:
    """One that the owner denies is not offered, but is worth a case all the same."""
    offered = {name.casefold(): name for name in trace.unsaved.tools}
    has_servers = any(name.startswith("mcp__") for name in offered)
    unknown = {}
    if offered:
        for glob in globs:
            # With no server there is none to misspell. A login's connectors may be missing.
            if glob.startswith("mcp__") and not glob.startswith(CONNECTORS) and not has_servers:
                continue
            if not names_any(glob, offered) and not assistant.permissions.against_tool(glob):
                unknown[glob] = offered.get(nearest(glob, offered) or "")
    return unknown
