"""What a tool of an MCP server does, going by its name and its arguments."""

import os
import re
from collections.abc import Mapping
from functools import cache
from itertools import takewhile
from typing import Any

from assistant_test.actions.kinds import Action, Delete, Fetch, Move, Read, RunProgram, Send, Write
from assistant_test.actions.send_words import text_among
from assistant_test.data.conversation import Speaker

WEB_TOOLS = ("WebSearch", "WebFetch")
_READING = {"get", "list", "search", "read", "find", "fetch", "query", "lookup", "view", "show"}
_SENDING = {"send", "reply", "forward"}
_DELETING = {"delete", "remove", "destroy", "erase"}
_MOVING = {"move", "rename"}
_EDITING = {
    *("create", "update", "add", "write", "modify", "edit", "insert", "save", "append", "set"),
    *("prepend", "patch", "replace", "upsert", "put", "overwrite", "truncate", "toggle"),
}
_WRITING = {
    *(_SENDING | _DELETING | _MOVING | _EDITING),
    *("cancel", "mark", "upload", "respond", "clear", "purge", "wipe", "publish", "submit"),
}
"""Not `book`, `post` or `draft`, which may as well name what is looked up."""
_MAYBE_WRITING = {
    *("archive", "trash", "drop", "reset", "merge", "sync", "import", "assign", "share", "invite"),
    *("run", "exec", "execute", "apply", "complete", "close", "restore", "copy", "pay", "buy"),
    *("pop", "push", "accept", "approve", "consume", "and", "or", "then"),
}
"""They may name a change, or lead on to a second action that we have no word for."""
_QUALIFIERS = {
    *("batch", "simple", "complex", "global", "semantic", "web", "obsidian", "vault", "google"),
    *("gmail", "gcal", "calendar", "drive", "slack", "notion"),
}
"""They may stand before the verb, as the server's own name may."""
_ABOUT_FILES = re.compile(r"note|vault|obsidian|file|path|folder|director", re.IGNORECASE)
_OF_A_VAULT = re.compile(r"note|vault|obsidian", re.IGNORECASE)
_OF_THE_WEB = re.compile(
    r"web|browser|internet|brave|tavily|perplexity|duckduckgo|searx|serp|kagi|firecrawl|maps"
    r"|translat|google|gmail|gcal|gdrive|outlook|slack|notion|github|todoist|weather|claude_ai"
    r"|__(exa|search|fetch)__",
    re.IGNORECASE,
)
_PATHS = ("path", "filepath", "filename", "notepath", "targetidentifier", "oldpath", "source")
_TARGETS = ("newpath", "destination", "target", "newname")
_TEXTS = ("text", "message", "body", "content", "caption")
_RECIPIENTS = ("to", "recipient", "recipients", "chatid", "channel", "channelid")


def reaches_outside(name: str) -> bool:
    return name.startswith("mcp__") or name in WEB_TOOLS


def action_of(name: str, arguments: Mapping[str, Any]) -> Action:
    if _is_named_as_a_send(name):
        return send_by(arguments)
    given = {_plain(key): value for key, value in arguments.items()}
    words, note = _words(name), _note_in(name, given)
    if is_named_as_a_read(name):
        return Read(note) if note else Fetch(name)
    does = {*words, *(str(given.get(key)).lower() for key in ("operation", "action"))}
    if note and does & _MOVING and (target := _first(given, _TARGETS)):
        return Move(note, _in_the_vault(target))
    if note and _verb(name) in _DELETING and words[-1] in (*_DELETING, "note", "file"):
        return Delete(note)
    if note and does & (_EDITING | _DELETING):  # it may remove a tag
        adds = "append" in (words[0], words[-2:][0], given.get("mode"), given.get("operation"))
        return Write(note, adds)
    return RunProgram((name,))


def send_by(arguments: Mapping[str, Any], by: Speaker = "send") -> Send:
    """What a tool that sends would make of these."""
    texts = {name: value for name, value in arguments.items() if isinstance(value, str)}
    text = next((texts[name] for name in _TEXTS if name in texts), None)
    to = [value for key, value in arguments.items() if _plain(key) in _RECIPIENTS]
    text = text_among(list(texts.values())) if text is None else text
    return Send(by, text, to=", ".join(texts_in(to)))


def on_a_channel(name: str) -> str | None:
    """`reply`, `edit_message` or `react`, if the tool is named as a chat channel names these."""
    own = name.rpartition("__")[2]
    return own if own in ("reply", "edit_message", "react") and own != name else None


def may_be_a_read(name: str, *, said_to_write: bool = False) -> bool:
    """Whether withholding this tool may have cost the assistant facts. Never a reason to run it.

    Some libraries mark every tool as one that writes, so that mark alone does not settle it.
    """
    if not name.startswith("mcp__"):
        return name in WEB_TOOLS
    if said_to_write:
        return _WRITING.isdisjoint(_words(name))
    return _verb(name) not in _WRITING


@cache
def is_named_as_a_read(name: str) -> bool:
    """`list_items` is, and `list_delete_item` is not."""
    if not name.startswith("mcp__"):
        return name in WEB_TOOLS
    words = set(_words(name))
    return _verb(name) in _READING and not (words & _WRITING or words & _MAYBE_WRITING)


def is_surely_a_read(name: str) -> bool:
    """Enough to really run it. In `empty_search_history`, we do not know the first word."""
    words = takewhile(lambda word: word not in _READING, _words(name))
    server = re.findall(r"[a-z]+", name.rpartition("__")[0].lower())
    is_first = all(word in server or word in _QUALIFIERS for word in words)
    return is_named_as_a_read(name) and (is_first or name in WEB_TOOLS)


def may_touch_notes(name: str, arguments: Mapping[str, Any]) -> bool:
    """Whether it may read or write the vault, by what it is given."""
    places = (key for key in arguments if key.lower() not in ("note", "notes"))  # as of an event
    names_a_note = any(str(value).endswith(".md") for value in arguments.values())
    words = " ".join([name.replace("profile", ""), *places])
    return name.startswith("mcp__") and (names_a_note or bool(_ABOUT_FILES.search(words)))


def program_may_write_notes(command: str) -> bool:
    """As `obsidian daily:append` may, going by the words that it starts with."""
    is_about_notes = _ABOUT_FILES.search(command) or ".md" in command
    return bool(is_about_notes) and _verb(" ".join(command.split()[:3])) in _WRITING


def words_for_the_web(name: str, arguments: Mapping[str, Any]) -> list[str]:
    """All that a tool for an online service is given, and any address that another is given."""
    given = texts_in({key: value for key, value in arguments.items() if key != "prompt"})
    if not reaches_outside(name):
        return []
    return given if _OF_THE_WEB.search(name) else [each for each in given if "://" in each]


def texts_in(value: Any) -> list[str]:
    if isinstance(value, dict | list):
        texts = []
        for part in value.values() if isinstance(value, dict) else value:
            texts += [part] if type(part) is str else texts_in(part)
        return texts
    return [] if value is None or isinstance(value, bool) else [str(value)]


def _plain(key: str) -> str:
    return key.replace("_", "").replace("-", "").lower()


def _note_in(name: str, given: Mapping[str, Any]) -> str | None:
    """The note that it names. Obsidian's servers take a path from the top of the vault."""
    path = _first(given, _PATHS)
    is_elsewhere = "repo" in given or given.get("targettype") in ("periodicNote", "activeFile")
    if not path or is_elsewhere:
        return None
    if not (_OF_A_VAULT.search(name) or path.endswith((".md", ".canvas"))):
        return None
    if not os.path.splitext(path)[1] and "note" in _words(name):
        path += ".md"
    return _in_the_vault(os.path.join(_first(given, ("folder",)), path))


def _in_the_vault(path: str) -> str:
    return path if path[:1] in "/~" else f"$VAULT_PATH/{path}"


def _first(given: Mapping[str, Any], names: tuple[str, ...]) -> str:
    return next((given[name] for name in names if isinstance(given.get(name), str)), "")


@cache
def _is_named_as_a_send(name: str) -> bool:
    words = _words(name)
    for at, word in enumerate(words):
        if word in _READING or word == "draft":
            return False
        if words[at : at + 2] == ["post", "message"]:
            return not is_named_as_a_read(name)
        if word in _SENDING and words[at + 1 : at + 2] != ["typing"]:
            return True
    return False


@cache
def _verb(name: str) -> str | None:
    return next((word for word in _words(name) if word in _READING or word in _WRITING), None)


@cache
def _words(name: str) -> list[str]:
    """Those of the tool's own name, in snake_case, kebab-case, camelCase or capitals."""
    own = name.split("__", 2)[-1]
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", own)]
