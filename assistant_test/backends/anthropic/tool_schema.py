"""An MCP tool's definition in a form that the Messages API accepts, as Claude Code makes it."""

import re
from typing import Any

from assistant_test.catalog.claude_config import list_in, table_in
from assistant_test.dryrun.tools.external import Tool

_PROPERTY_NAME = re.compile(r"[a-zA-Z0-9_.-]{1,64}")
_LONGEST_NAME = 128
_CHOICES = ("anyOf", "oneOf", "allOf")


def definition_of(tool: Tool) -> dict[str, Any] | None:
    """None for a tool that the API would refuse, and the whole request with it."""
    schema = _flattened(tool.schema)
    if len(tool.name) > _LONGEST_NAME or not all(
        map(_PROPERTY_NAME.fullmatch, schema["properties"])
    ):
        return None
    return {"name": tool.name, "description": tool.description, "input_schema": schema}


def _flattened(schema: dict[str, Any]) -> dict[str, Any]:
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
