"""Settings that name nothing, and fixtures that can never match."""

import re
from collections.abc import Iterator
from itertools import filterfalse
from pathlib import Path

from assistant_test.actions import shell
from assistant_test.actions.rules import ARGUMENTS, CONNECTORS, Rule, program_of, tool_name
from assistant_test.actions.tools import WEB_TOOLS
from assistant_test.assistant.assistant import Assistant
from assistant_test.checks.calls import may_name_a_tool_of
from assistant_test.checks.case_spec import IN_ALWAYS
from assistant_test.data.case import Case
from assistant_test.data.catalog import DIRECT
from assistant_test.data.problem import Problem
from assistant_test.disk import files
from assistant_test.dryrun.tools.fixtures import FOLDER, Fixture, fixtures_in
from assistant_test.errors import AssistantTestError
from assistant_test.settings import launch_note, loader
from assistant_test.text.strings import did_you_mean
from assistant_test.workspace.check_lint import CheckLint
from assistant_test.workspace.lint import spec_errors
from assistant_test.workspace.specs import spec_of

_ARGUMENTS = {"Bash": ("command",), **{name: ARGUMENTS[name] for name in WEB_TOOLS}}
_ALWAYS_RUN = ("Read", "Write", "Edit", "Grep", "Glob", "Skill", "Agent", "Task", "AskUserQuestion")


def settings_problems(assistant: Assistant) -> Iterator[Problem]:
    for message in (*_unknown_routes(assistant), *_rules_for_no_tool(assistant)):
        yield Problem.warning(loader.FILE_NAME, None, message)
    if assistant.known_bot and assistant.backend.has_model:
        for message in assistant.known_bot.warnings:
            yield Problem.warning(launch_note.FILE_NAME, None, message)
    if assistant.settings.always:
        spec = spec_of(Case(id=0), assistant)
        for error in spec_errors(spec, assistant):
            yield Problem.error(loader.FILE_NAME, None, error)
        for each in spec.expectations:
            if doubt := CheckLint(spec, assistant).warning(each):
                yield Problem.warning(loader.FILE_NAME, None, f"{IN_ALWAYS}'{each.label}': {doubt}")
    for name, suite in assistant.settings.suites.items():
        spec = spec_of(Case(id=0, expect_skill=DIRECT), assistant, suite.checks)
        for error in spec_errors(spec, assistant):
            if not error.startswith(IN_ALWAYS):
                yield Problem.error(loader.FILE_NAME, None, f"suites.{name}.checks: {error}")


def _unknown_routes(assistant: Assistant) -> Iterator[str]:
    catalog = assistant.catalog
    for name in filterfalse(catalog.find, assistant.settings.adapters):
        yield f"the adapter '{name}' is for no route.{did_you_mean(name, catalog.by_name)}"
    for name in filterfalse(catalog.find, assistant.settings.ambient):
        yield f"`ambient` names no skill '{name}'.{did_you_mean(name, catalog.by_name)}"


def _rules_for_no_tool(assistant: Assistant) -> Iterator[str]:
    """A rule for a server that is not there would match nothing, in silence."""
    settings = assistant.settings
    written = {"allow": settings.allow, "send": settings.send, "notify": settings.notify}
    written |= {f"routes.{name}.calls": each.calls or [] for name, each in settings.routes.items()}
    servers = [tool_name(name, "").removesuffix("__") for name in assistant.all_servers]
    own = assistant.known_bot.note.own_tools if assistant.known_bot else {}
    for setting, texts in written.items():
        for text in texts:
            is_known = any(may_name_a_tool_of(name, text) for name in assistant.all_servers)
            is_known |= any(map(Rule.parse(text).names, own))
            if text.startswith("mcp__") and not text.startswith(CONNECTORS) and not is_known:
                advice = did_you_mean(text, servers, 0.5)
                yield f"`{setting}` has '{text}', and no MCP server has such tools.{advice}"
            elif setting == "allow" and not text.startswith(("mcp__", "Web", "Bash", "bash", "*")):
                remedy = f"For a program, write Bash({text})."
                yield f"`allow` has '{text}', which is not a tool. {remedy}"
    for rule in map(Rule.parse, settings.allow):
        if rule.tool == "Bash" and not program_of(rule.inside or ""):
            remedy = "Write it as Bash(gh issue list *)."
            yield f"`allow` has a Bash entry that names no program. {remedy}"


def fixture_problems(assistant: Assistant) -> Iterator[Problem]:
    top = assistant.tests / FOLDER
    for folder in (top, *(Path(each) for each in files.entries(top) if each.is_dir())):
        yield from _in_folder(folder, assistant)


def _in_folder(folder: Path, assistant: Assistant) -> Iterator[Problem]:
    label = folder.relative_to(assistant.tests).as_posix()
    try:
        by_tool = fixtures_in(folder)
    except AssistantTestError as error:
        yield Problem.error(label, None, str(error))
        return
    for tool, fixtures in by_tool.items():
        if fixtures and (why := _about_the_tool(tool, assistant)):
            yield Problem.warning(f"{label}/{fixtures[0].file}", None, f"this is never used: {why}")
            continue
        for at, fixture in enumerate(fixtures):
            if why := _about_the_entry(tool, fixture, fixtures[:at]):
                message = f"entry {fixture.number} can never match: {why}"
                yield Problem.warning(f"{label}/{fixture.file}", None, message)


def _about_the_tool(tool: str, assistant: Assistant) -> str | None:
    if tool in _ALWAYS_RUN:
        return f"{tool} always really runs, inside the dry run. Remove it."
    if not tool.startswith("mcp__"):
        is_miswritten = tool.lower() in map(str.lower, WEB_TOOLS) and tool not in WEB_TOOLS
        if re.fullmatch(r"(?:[A-Z][a-z]+)+", tool) and not is_miswritten:
            return None
        remedy = "Name the file for a tool, such as WebSearch, or Bash for programs."
        return f"there is no tool '{tool}'. {remedy}"
    prefixes = [tool_name(server, "") for server in assistant.all_servers]
    if tool.startswith((*prefixes, CONNECTORS)):
        return None
    return f"no MCP server has tools of that name.{did_you_mean(tool, prefixes)}"


def _about_the_entry(tool: str, fixture: Fixture, earlier: list[Fixture]) -> str | None:
    if tool in _ARGUMENTS and (unknown := sorted(fixture.when.keys() - _ARGUMENTS[tool])):
        return f"{tool} has no argument '{unknown[0]}'.{did_you_mean(unknown[0], _ARGUMENTS[tool])}"
    if tool == "Bash":
        earlier = [each for each in earlier if program_of(each.command)]
        if why := _about_the_command(fixture.command):
            return why
    if first := next((each for each in earlier if each.fits(fixture.when)), None):
        return f"entry {first.number} of {first.file} comes first, and matches all that it does."
    return None


def _about_the_command(glob: str) -> str | None:
    if (program := program_of(glob)) is None:
        return 'its `command` has to start with the name of a program, as in "obsidian tasks*".'
    if program in shell.BUILT_IN:
        return f"{program} is the shell's own, and no program."
    if re.search(r"\s(\||&&|\|\||;|>|2>\S*)(\s|$)|\s(\w+=)?\"[^\"]*\"(\s|\*|$)", glob):
        return "it is held against one program's words, which have no pipe, redirection or quotes."
    return None
