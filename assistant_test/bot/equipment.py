"""What a bot gives Claude Code besides words: a model, tools, servers, settings and permissions."""

import os
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from assistant_test.actions.rules import CONNECTORS, tool_name
from assistant_test.assistant.assistant import Assistant
from assistant_test.catalog.claude_config import claude_home, table_in
from assistant_test.settings.launch_note import LaunchNote, OwnTool
from assistant_test.transcripts.launches import SeenLaunch
from assistant_test.transcripts.turns import Turn

_EFFORTS = ("low", "medium", "high", "xhigh", "max")
_SOURCES = ("user", "project", "local")
_SOURCES_BY_FLAG = re.compile(r"--setting-sources\W{1,5}([a-z,]*)")
_SOURCES_BY_OPTION = re.compile(r"setting(?:_s|S)ources\W{1,4}?(\[[^\]]*\])")


def note_of(
    assistant: Assistant, recent: list[SeenLaunch], turns: list[Turn], code: str
) -> LaunchNote:
    """launch.md, still without the bot's words. `code` is the bot's own, where that was found."""
    launch = recent[0]
    tools = sorted({*launch.tools, *launch.deferred})
    own_tools, inherited = dict(_own_tools(assistant, tools, recent)), {}
    for key, word in (("model", "model"), ("effortLevel", "effort")):
        if code and word not in code.lower():
            inherited[key] = assistant.config.value(key)
    return LaunchNote(
        format=1,
        seen=launch.ended,
        entrypoint=launch.entrypoint,
        model=launch.model,
        effort=launch.effort if launch.effort in _EFFORTS else None,
        thinks=launch.thinks,
        permission_mode=launch.permission_mode,
        moves_dynamic_sections=launch.moves_dynamic_sections,
        setting_sources=_setting_sources(assistant, launch, code),
        inherited=inherited,
        adds_the_vault=assistant.vault in map(_real, launch.added_folders),
        tools=tools,
        refused_tools=_never_permitted(turns),
        servers=list(_servers_known_to(launch, assistant, tools)),
        own_tools=own_tools,
        not_reproduced=list(_lacks(assistant, launch, own_tools)),
    )


def _own_tools(
    assistant: Assistant, tools: list[str], recent: list[SeenLaunch]
) -> Iterator[tuple[str, OwnTool]]:
    """A transcript has the schema of a deferred tool only once the model has loaded it."""
    configured = (CONNECTORS, *(tool_name(name, "") for name in assistant.all_servers))
    known = assistant.known_bot.note.own_tools if assistant.known_bot else {}
    for name in tools:
        if name.startswith("mcp__") and not name.startswith(configured):
            seen = next((each.schemas[name] for each in recent if name in each.schemas), None)
            if seen is None:
                yield name, known.get(name, OwnTool())
            else:
                description, schema = str(seen.get("description")), table_in(seen, "input_schema")
                yield name, OwnTool(description=description, input_schema=schema)


def _servers_known_to(launch: SeenLaunch, assistant: Assistant, tools: list[str]) -> Iterator[str]:
    for name, server in assistant.all_servers.items():
        prefix = tool_name(name, "")
        is_there = any(each.startswith(prefix) for each in tools)
        was_left_out = name not in launch.servers_down and _is_older(server.source, launch.started)
        if is_there or was_left_out:
            yield prefix


def _setting_sources(assistant: Assistant, launch: SeenLaunch, code: str) -> list[str]:
    """What it was shown says more than its code, which may choose as it runs."""
    spelling = _SOURCES_BY_FLAG if launch.entrypoint == "sdk-cli" else _SOURCES_BY_OPTION
    named = spelling.search(code)
    sources = {each for each in _SOURCES if not named or each in named[1]}
    for source, folder in (("user", claude_home()), ("project", assistant.project)):
        signs = {}
        if _is_older(instructions := folder / "CLAUDE.md", launch.started):
            signs[instructions] = instructions.resolve() in map(_real, launch.instruction_files)
        for skill in (folder if source == "user" else folder / ".claude").glob("skills/*/SKILL.md"):
            route = assistant.catalog.skill(skill.parent.name)
            if launch.skills and (not route or route.offered) and _is_older(skill, launch.started):
                signs[skill] = skill.parent.name in launch.skills
        if signs:
            sources = sources | {source} if any(signs.values()) else sources - {source}
    if not named and "project" not in sources:
        sources.discard("local")
    return [each for each in _SOURCES if each in sources]


def _never_permitted(turns: list[Turn]) -> list[str]:
    """A transcript lacks `--allowedTools`. A command or a file may be refused for itself alone."""
    calls = [call for turn in turns for call in turn.calls]
    refused = {call.name for call in calls if call.outcome == "refused"}
    refused -= {call.name for call in calls if call.outcome != "refused"}
    return sorted(name for name in refused if name.startswith(("mcp__", "Web")))


def _lacks(assistant: Assistant, launch: SeenLaunch, own: dict[str, OwnTool]) -> Iterator[str]:
    if unknown := [name for name, tool in own.items() if tool.input_schema is None]:
        yield f"the arguments of {', '.join(unknown)}, which no conversation has used yet"
    catalog = assistant.catalog
    if agents := sorted(name for name in launch.subagents if not catalog.find(name)):
        yield f"the subagents that the bot defines itself: {', '.join(agents)}"
    if skills := sorted(name for name in launch.skills if ":" in name and not catalog.find(name)):
        yield f"the skills of the plugins that the bot loads itself: {', '.join(skills)}"
    if launch.permission_mode == "auto":
        yield "auto mode, whose words and classifier the dry run leaves out"
    elif launch.permission_mode != "bypassPermissions":
        yield "the bot's `--allowedTools`. A run permits all but the tools that it always refused"


def _real(path: str) -> Path:
    return Path(os.path.realpath(path))


def _is_older(path: Path, moment: datetime) -> bool:
    """Also by its status, since a file that was moved into place keeps its date."""
    return path.exists() and max(path.stat().st_mtime, path.stat().st_ctime) < moment.timestamp()
