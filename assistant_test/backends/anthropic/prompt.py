"""What the model is shown: the system prompt, the tool definitions, and the text of a skill.

The first two are the same for every case, so they cache.
"""

import re
import shlex
from collections.abc import Iterable, Mapping
from datetime import datetime

from assistant_test.assistant.assistant import Assistant
from assistant_test.backends.conversation import clock
from assistant_test.catalog.bot import Bot
from assistant_test.catalog.claude_config import list_in, table_in
from assistant_test.data.base import Json
from assistant_test.data.catalog import DIRECT, Route
from assistant_test.dryrun.tools.mcp_tools import Offer, Tool
from assistant_test.settings.wrapper import with_time

_PROPERTY_NAME = re.compile(r"[a-zA-Z0-9_.-]{1,64}")
_LONGEST_NAME = 128
_CHOICES = ("anyOf", "oneOf", "allOf")
_VARIABLE = re.compile(r"\$\{(CLAUDE_\w+)\}")

_OWN_PROMPT = (
    "You are the user's personal assistant. When a skill fits the message, call the Skill tool "
    "first and follow it. When none does, answer directly."
)
LACKING = [
    "Agent",
    "Task",
    "CronCreate",
    "NotebookEdit",
    "ScheduleWakeup",
    "TaskCreate",
    "TodoWrite",
]
"""Claude Code's tools that this backend does not have."""


def system_prompt(assistant: Assistant, servers: Mapping[str, Offer], now: datetime) -> list[Json]:
    parts = [
        *(with_time(each, now) for each in _openings(assistant.bot)),
        f"Working directory: {assistant.project}\nObsidian vault (VAULT_PATH): {assistant.vault}",
        clock(assistant.settings) or f"Today is {now:%A, %Y-%m-%d}.",
        *(f"Contents of {path}:\n\n{text}" for path, text in assistant.instructions.items()),
    ]
    for name, offer in servers.items():
        if offer.instructions:
            parts.append(f"The MCP server {name} says:\n\n{offer.instructions}")
    return [{"type": "text", "text": "\n\n".join(parts), "cache_control": {"type": "ephemeral"}}]


def _openings(bot: Bot | None) -> list[str]:
    """A bot's opening turn is not played here. As a part of the prompt, it is cached."""
    if bot is None:
        return [_OWN_PROMPT]
    own = [_OWN_PROMPT] if bot.replaced_prompt is None else []
    opening = f"The conversation began with this message, which you have answered:\n\n{bot.opening}"
    return [*own, *bot.prompts, *([opening] if bot.opening else [])]


def routing_tools(assistant: Assistant) -> list[Json]:
    """For routing alone, every route is offered as if it were a skill."""
    routes = (route for route in assistant.catalog if route.offered or route.path is None)
    return [_skill_tool(route for route in routes if route.name != DIRECT)]


def all_tools(assistant: Assistant, served: list[Tool]) -> list[Json]:
    text, number, flag = "string", "integer", "boolean"
    grep_options = {"path": text, "glob": text, "output_mode": text, "-i": flag, "-C": number}
    tools = [
        _skill_tool(route for route in assistant.catalog if route.offered and route.is_skill),
        _tool(
            "Read",
            "Read a text file, a picture or a PDF.",
            ["file_path"],
            offset=number,
            limit=number,
        ),
        _tool(
            "Grep",
            "Search files by regular expression. output_mode: files_with_matches, content, count.",
            ["pattern"],
            **grep_options,
        ),
        _tool("Glob", "List the files that match a glob.", ["pattern"], path=text),
        _tool("Write", "Create or replace a file.", ["file_path", "content"]),
        _tool(
            "Edit",
            "Replace text that occurs once in a file.",
            ["file_path", "old_string", "new_string"],
            replace_all=flag,
        ),
        _tool("Bash", "Run a bash command.", ["command"], description=text),
        _tool("WebSearch", "Search the web.", ["query"]),
        _tool("WebFetch", "Fetch a web page and answer a prompt about it.", ["url", "prompt"]),
        *filter(None, map(_definition_of, served)),
    ]
    return [each for each in tools if _is_offered(each["name"], assistant)]


def _is_offered(name: str, assistant: Assistant) -> bool:
    """Claude Code searches with Bash, so no bot has Grep or Glob."""
    bot, counterpart = assistant.bot, "Bash" if name in ("Grep", "Glob") else name
    is_the_bots = bot is None or bot.offers(name) or bot.offers(counterpart)
    return is_the_bots and not assistant.permissions.against_tool(name)


def _skill_tool(routes: Iterable[Route]) -> Json:
    listing = "\n".join(f"- {route.name}: {route.description}" for route in routes)
    return _tool("Skill", f"Use one of these skills:\n{listing}", ["skill"], args="string")


def _tool(name: str, purpose: str, required: list[str], /, **optional: str) -> Json:
    types = dict.fromkeys(required, "string") | optional
    properties = {argument: {"type": kind} for argument, kind in types.items()}
    schema = {"type": "object", "properties": properties, "required": required}
    return {"name": name, "description": purpose, "input_schema": schema}


def _definition_of(tool: Tool) -> Json | None:
    """An MCP tool, as Claude Code offers it. None if the API would refuse the request for it."""
    schema = _flattened(tool.schema)
    has_valid_names = all(map(_PROPERTY_NAME.fullmatch, schema["properties"]))
    if len(tool.name) > _LONGEST_NAME or not has_valid_names:
        return None
    return {"name": tool.name, "description": tool.description, "input_schema": schema}


def _flattened(schema: Json) -> Json:
    """One object with the properties of all its branches. The server still checks the call."""
    properties, required = dict(table_in(schema, "properties")), list_in(schema, "required")
    for key in _CHOICES:
        for branch in list_in(schema, key):
            if not isinstance(branch, dict):
                continue
            section, _, name = str(branch.get("$ref", "")).removeprefix("#/").partition("/")
            named = table_in(table_in(schema, section), name)
            named = {field: value for field, value in named.items() if field not in _CHOICES}
            flat = _flattened(named or branch)
            properties = flat["properties"] | properties
            required = [*required, *flat.get("required", [])] if key == "allOf" else required
    rest = {key: value for key, value in schema.items() if key not in _CHOICES}
    needed = {"required": list(dict.fromkeys(required))} if required else {}
    return rest | {"type": "object", "properties": properties} | needed


def filled_in(skill: Route, arguments: str, variables: dict[str, str]) -> str:
    """A skill's text with its arguments and variables, as Claude Code fills them in."""
    # The arguments are the model's words or the user's, and must not become an inline command.
    arguments = re.sub(r"!(?=`)|(?<=```)!", r"\\! ", arguments)
    try:
        words = shlex.split(arguments)
    except ValueError:  # an apostrophe
        words = arguments.split()
    declared = list_in(skill.fields, "arguments")
    names = [name for each in declared for name in str(each).split() if not name.isdecimal()]
    choices = "".join(f"|{re.escape(name)}(?![\\w\\[])" for name in names)
    placeholder = re.compile(rf"(\\?)\$(ARGUMENTS\[(\d+)\]|ARGUMENTS|(\d+)(?!\w|[,.]\d){choices})")
    taken = False

    def value(found: re.Match[str]) -> str:
        nonlocal taken
        escaped, name, index = found[1], found[2], found[3] or found[4]
        if escaped or (index and int(index) >= len(words)):
            return f"${name}"
        taken = True
        if name == "ARGUMENTS":
            return arguments
        at = int(index) if index else names.index(name)
        return words[at] if at < len(words) else ""

    known = variables | skill.variables
    text = placeholder.sub(
        value, _VARIABLE.sub(lambda found: known.get(found[1], found[0]), skill.body)
    )
    if arguments and not taken:
        return f"{text}\n\nARGUMENTS: {arguments}"
    return text
