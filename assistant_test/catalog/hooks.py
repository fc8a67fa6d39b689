"""The assistant's hooks, and the form in which each can be kept inside a sandbox."""

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from assistant_test.catalog.claude_config import list_in, table_in
from assistant_test.data.base import Json
from assistant_test.text.strings import excerpt

_FOLDER_VARIABLE = re.compile(r"(\$\{CLAUDE_(?:PROJECT_DIR|PLUGIN_ROOT|PLUGIN_DATA)\})")
_UNCONTAINED_TYPES = {
    "http": "Claude Code itself would send it",
    "mcp_tool": "it would call a server without asking the dry run",
}
_ON_CALLS = (
    "PreToolUse",
    "PermissionRequest",
    "PostToolUse",
    "PostToolUseFailure",
    "PostToolBatch",
)
MODULE = "module"
"""The event under which we list a plugin's code that runs inside Claude Code, on any event."""


@dataclass(frozen=True)
class Hook:
    """One handler of one event."""

    event: str
    matcher: str
    handler: Json
    source: str
    """The file that declares it, as the user would look for it."""
    route: str | None = None
    """The skill or subagent that has to be in use for it to fire."""
    path: Path | None = None

    @property
    def command(self) -> str:
        """As a shell would take it; empty if it is not a command."""
        handler = _in_shell_form(self.handler)
        return str(handler.get("command", "")) if handler.get("type") == "command" else ""

    @property
    def uncontainable(self) -> str | None:
        """Why it cannot run in a dry run."""
        kind = str(self.handler.get("type"))
        if self.event == "PermissionRequest":
            return "the dry run answers permission prompts itself"
        if kind not in ("command", "prompt", "agent"):
            return _UNCONTAINED_TYPES.get(kind, "it would run outside the sandbox")
        if self.handler.get("shell", "bash") != "bash" or "args" in _in_shell_form(self.handler):
            return "Claude Code would start it outside the sandbox"
        return None

    def matches(self, subject: str) -> bool:
        """Whether its matcher lets it fire for a tool, or for `startup`."""
        if self.matcher in ("", "*"):
            return True
        if re.fullmatch(r"[\w|, -]+", self.matcher):
            return subject in map(str.strip, re.split("[|,]", self.matcher))
        with suppress(re.error):
            return bool(re.search(self.matcher, subject))
        return False

    def fires_after(self, tools: Sequence[str]) -> int | None:
        """In a turn with these calls, the place of the one at which it first fires.

        It is -1 before the model has begun, and None if it does not fire.
        """
        if self.event in _ON_CALLS:
            return next((at for at, tool in enumerate(tools) if self.matches(tool)), None)
        if self.event.startswith("Subagent"):
            starts = (at + 1 for at, tool in enumerate(tools) if tool in ("Agent", "Task"))
            return next(starts, None)
        if self.event in ("Stop", "SessionEnd"):
            return len(tools)
        is_at_the_start = self.event == "SessionStart" and self.matches("startup")
        return -1 if is_at_the_start or self.event in ("UserPromptSubmit", MODULE) else None

    def __str__(self) -> str:
        return f"the {self.event} hook `{self.in_short}`"

    @property
    def in_short(self) -> str:
        what = self.command or self.handler.get("url") or self.handler.get("type")
        short = re.sub(r"\s--\S+|\$\{?CLAUDE_PROJECT_DIR[^/]*/|\"", "", str(what))
        return excerpt(short, 60)


def hooks_in(
    document: Json, source: str, route: str | None = None, path: Path | None = None
) -> Iterator[Hook]:
    """Those of a settings file, a plugin's hooks.json, or a skill's frontmatter."""
    for event in (table := table_in(document, "hooks")):
        for group in list_in(table, event):
            for handler in list_in(group, "hooks"):
                if isinstance(handler, dict):
                    yield Hook(event, str(group.get("matcher") or ""), handler, source, route, path)
    if route is None:
        for module in list_in(document, "modules"):
            yield Hook(MODULE, "", {"type": str(module)}, source)


def without_hook(document: Any, hook: Hook) -> Any:
    """The same JSON or frontmatter, less that one handler."""
    if isinstance(document, list):
        return [without_hook(each, hook) for each in document]
    if not isinstance(document, dict):
        return document
    kept = {key: without_hook(value, hook) for key, value in document.items()}
    for group in list_in(kept, hook.event):
        if list_in(group, "hooks") and str(group.get("matcher") or "") == hook.matcher:
            group["hooks"] = [each for each in list_in(group, "hooks") if each != hook.handler]
    return kept


def contained(document: Any) -> Any:
    """The same JSON or frontmatter, with each hook in it either bound to pass through Claude
    Code's shell prefix, which is our sandbox, or gone."""
    if isinstance(document, list):
        return list(map(contained, document))
    if not isinstance(document, dict):
        return document
    kept = {}
    for key, value in document.items():
        groups = [group for group in list_in(document, key) if isinstance(group, dict)]
        if str(key)[:1].isupper() and any(list_in(group, "hooks") for group in groups):
            kept[key] = [_contained_group(key, group) for group in groups]
        elif key not in ("modules", "lspServers", "monitors"):  # these start outside the prefix
            kept[key] = contained(value)
    return kept


def _contained_group(event: str, group: Json) -> Json:
    kept = (hook for hook in hooks_in({"hooks": {event: [group]}}, "") if not hook.uncontainable)
    return group | {"hooks": [_in_shell_form(hook.handler) for hook in kept]}


def _in_shell_form(handler: Json) -> Json:
    """A command with `args` bypasses the shell prefix, so its words are quoted into one line."""
    if not isinstance(handler.get("args"), list):
        return handler
    words = [str(word) for word in (handler.get("command", ""), *handler["args"])]
    if any("${user_config." in word for word in words):  # only that form has these filled in
        return handler
    line = " ".join(map(_quoted, words))
    return {key: value for key, value in handler.items() if key != "args"} | {"command": line}


def _quoted(word: str) -> str:
    pieces = list(filter(None, _FOLDER_VARIABLE.split(word))) or [""]
    return "".join(
        f'"{piece}"' if _FOLDER_VARIABLE.fullmatch(piece) else shlex.quote(piece)
        for piece in pieces
    )
