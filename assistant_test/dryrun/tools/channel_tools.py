"""The tools of a chat channel that cannot be asked for its own."""

from typing import Any, NamedTuple

from assistant_test.actions.rules import tool_name
from assistant_test.catalog.channels import short_name
from assistant_test.dryrun.tools.external import Offer, Tool

_TEXT = {"type": "string"}
_TYPES = {"files": {"type": "array", "items": _TEXT}, "limit": {"type": "number"}}


class _ChannelTool(NamedTuple):
    name: str
    description: str
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()

    @property
    def schema(self) -> dict[str, Any]:
        properties = {name: _TYPES.get(name, _TEXT) for name in (*self.required, *self.optional)}
        return {"type": "object", "properties": properties, "required": list(self.required)}


_MESSAGE = ("chat_id", "message_id")
_REPLY = _ChannelTool("reply", "Send a message to the chat.", ("chat_id", "text"), ("files",))
_EDIT = _ChannelTool("edit_message", "Change a message that you sent.", (*_MESSAGE, "text"))
_REACT = _ChannelTool("react", "Put an emoji on a message.", (*_MESSAGE, "emoji"))
_USUAL = [_REPLY, _EDIT, _REACT]
_BY_PLUGIN = {
    "telegram": [
        *_USUAL,
        _ChannelTool("download_attachment", "Save a file that was sent to you.", ("file_id",)),
    ],
    "discord": [
        *_USUAL,
        _ChannelTool("fetch_messages", "Get a channel's last messages.", ("channel",), ("limit",)),
        _ChannelTool("download_attachment", "Save the files of a message.", _MESSAGE),
    ],
    "imessage": [
        _REPLY,
        _ChannelTool("chat_messages", "Get a chat's last messages.", (), ("chat_guid", "limit")),
    ],
}


def usual_channel(server: str) -> Offer:
    """Those of the plugin that it is named after, or else those that most channels have."""
    known = [tools for name, tools in _BY_PLUGIN.items() if name in short_name(server).lower()]
    tools = []
    for each in known[0] if known else _USUAL:
        name = tool_name(server, each.name)
        tools.append(Tool(name, server, each.name, each.description, each.schema, read_only=False))
    instructions = "The sender sees only what you pass to the reply tool, with their chat_id."
    return Offer(instructions, tools, is_channel=True)
