"""Picks out of Claude Code's request what the owner controls.

The rest, its own prompt and tools, differs by address, login and day. It is known by its version.
"""

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import product
from pathlib import Path

from assistant_test.assistant.assistant import Assistant
from assistant_test.catalog.claude_config import table_in
from assistant_test.catalog.skills import FOLDERS
from assistant_test.data.base import Json
from assistant_test.disk import files
from assistant_test.replay.recording import Exchange
from assistant_test.replay.request_texts import (
    CONTEXT,
    FAILED,
    OUTPUT,
    PROMPT,
    TOLD,
    TOOLS,
    ShownText,
    texts_of,
)
from assistant_test.settings import wrapper
from assistant_test.text.masking import is_secret_variable

OWNERS_OPENING = re.compile(
    r"Contents of |\S+ hook \w+|# Output Style|Called the \w+ tool|Result of calling the "
)
"""How Claude Code begins a passage of the owner's. So does any line with one of their paths."""
OWN_OPENING = re.compile(
    r"# Environment\nYou have been invoked|# Language\nAlways respond|# MCP Server Instructions\n*$"
    r"|The following (deferred tools|skills|MCP servers) |Available agent types for "
    r"|You are powered by the model |Today('s date is [\d-]+\.)?$|<total_tokens>"
    r"|.{1,80} output style is active\. |The user hasn't heard from you "
)
"""Where it joins passages into one text, these end the owner's. Any other stays a part of it."""
_REMINDER = re.compile(r"\s*<system-reminder>\n(.*)\n</system-reminder>\s*", re.DOTALL)
_LAST_REMINDER = re.compile(
    rf"(.*)(?:^|\n)<system-reminder>\n(.*)\n</system-reminder>\s*(\n{re.escape(FAILED)})?",
    re.DOTALL,
)
_ENTRY = re.compile(r"- (\S+?)(?:: |$)")
_PINNED_TIME = re.compile(r"It is now \w+, \d{4}-\d\d-\d\dT[\d:.+-]+\.")
_STATUS = re.compile(r"gitStatus.*?^Status:\n(.*?^Recent commits:\n.*?)(?:\n\n|\Z)", re.S | re.M)
_ITS_OWN_WORDS = re.compile(r"^[0-9a-f]{7,} |^Recent commits:$", re.MULTILINE)
_DISTINCTIVE_WORD = re.compile(r"[^\W\d_\u3400-\u9fff]{5,}|(?=([\u3400-\u9fff]{3}))")
_SHAPING = (
    *("agent", "alwaysThinkingEnabled", "attribution", "autoMemoryEnabled", "language"),
    *("includeCoAuthoredBy", "includeGitInstructions"),
)
"""The settings that only show in Claude Code's own words."""


class OwnersTexts:
    """Knows the assistant's skills and subagents, to tell them from those that are built in."""

    def __init__(self, assistant: Assistant, claude_folders: Iterable[Path] = ()) -> None:
        """`claude_folders` may hold more skills, which are offered once a file nearby is read."""
        routes = [route for route in assistant.catalog if route.path]
        self._descriptions: dict[str, str] = {}
        for folder, kind in product(claude_folders, FOLDERS):
            self._descriptions |= {Path(entry).stem: "" for entry in files.entries(folder / kind)}
        for route in routes:
            for name in filter(None, [route.name, route.alias]):
                self._descriptions[name] = route.description
        self._subagents = [each.body.strip() for each in routes if each.kind == "subagent"]
        self._bots_prompts = assistant.bot.prompts if assistant.bot else []
        self._paths = (f"{assistant.vault}/", f"{assistant.project}/", "⟦vault⟧/", "⟦project⟧/")
        # Each request repeats all that came before it.
        self._passages = lru_cache(maxsize=500)(lambda text: list(self._find_passages(text)))

    def among(self, parts: Iterable[ShownText]) -> Iterator[ShownText]:
        for place, text in parts:
            if place == PROMPT:
                found = [*_PINNED_TIME.findall(text), *self.subagents_in(text)]
                found += (each for each in self._bots_prompts if _stands_in(each, text))
                for each in found:
                    yield ShownText(PROMPT, each)
            elif place == CONTEXT:
                yield from self._passages(text)
            elif place == TOLD and (reminder := _REMINDER.fullmatch(text)):
                yield from self._passages(reminder[1])
            elif place.startswith(OUTPUT):
                yield from self._output(place, text)
            elif place != TOOLS:
                yield ShownText(place, text)

    def subagents_in(self, prompt: str) -> list[str]:
        return [body for body in self._subagents if body and body in prompt]

    def is_route(self, name: str) -> bool:
        return name in self._descriptions or name.rpartition(":")[2] in self._descriptions

    def _output(self, place: str, text: str) -> Iterator[ShownText]:
        """For some models, Claude Code puts its context at the end of a tool's output."""
        while "</system-reminder>" in text and (last := _LAST_REMINDER.fullmatch(text)):
            text = last[1] + (last[3] or "")
            yield from self._passages(last[2])
        yield ShownText(place, text)

    def _find_passages(self, text: str) -> Iterator[ShownText]:
        passage: list[str] = []
        for paragraph in text.split("\n\n"):
            is_own = bool(OWN_OPENING.match(paragraph))
            opens = not is_own and self._opens_a_passage(paragraph)
            if passage and (is_own or opens):
                yield ShownText(TOLD, "\n\n".join(passage))
                passage = []
            if passage or opens:
                passage.append(paragraph)
        if passage:
            yield ShownText(TOLD, "\n\n".join(passage))
        yield from self._entries(text)

    def _opens_a_passage(self, paragraph: str) -> bool:
        line = paragraph.partition("\n")[0]
        has_path = not _ENTRY.match(line) and any(path in line for path in self._paths)
        return has_path or bool(OWNERS_OPENING.match(line))

    def _entries(self, text: str) -> Iterator[ShownText]:
        """The owner's skills and subagents in Claude Code's lists of them."""
        lines = text.split("\n")
        for at, line in enumerate(lines):
            if (entry := _ENTRY.match(line)) and self.is_route(entry[1]):
                description, end = " ".join(self._descriptions.get(entry[1], "").split()), at + 1
                while end < len(lines) and _goes_on(description, lines[end]):
                    end += 1
                yield ShownText("the list of skills", "\n".join(lines[at:end]))


def _stands_in(prompt: str, text: str) -> bool:
    return all(part.strip() in text for part in wrapper.TIME.split(prompt)[::2])


def _goes_on(description: str, line: str) -> bool:
    """Whether this line of a list is more of a description, which may have been cut short."""
    return " ".join(line.partition(" (Tools: ")[0].removesuffix("…").split()) in description


def settings_in_force(assistant: Assistant) -> str:
    """Those of the owner's settings that shape Claude Code's own prompt and tools, as lines."""
    config = assistant.config
    values = {name: config.value(name) for name in _SHAPING}
    values["denied tools"] = sorted(r for r, _ in config.permissions("deny") if "(" not in r)
    values["chosen model"] = assistant.settings.model
    for path, scope in config.scopes.items():
        if path == config.user_file:  # CI lacks it, and a request shows its model and effort
            continue
        values |= {name: scope[name] for name in ("model", "effortLevel") if name in scope}
        for name, value in table_in(scope, "env").items():
            is_a_switch = name.startswith(("CLAUDE_CODE_", "ENABLE_", "DISABLE_", "MAX_"))
            if is_a_switch and not is_secret_variable(name, str(value)):
                values[name] = value
    given = {name: value for name, value in values.items() if value not in (None, [])}
    lines = [f"{name}: {json.dumps(value, ensure_ascii=False)}" for name, value in given.items()]
    return "\n".join([*lines, *([assistant.bot.equipment] if assistant.bot else [])])


def git_status_in(request: Json) -> str:
    """The changed files and the last commits' subjects."""
    for place, text in texts_of(request):
        if not place.startswith(OUTPUT) and (found := _STATUS.search(text)):
            return _ITS_OWN_WORDS.sub("", found[1])
    return ""


def is_status_quoted(status: str, exchanges: list[Exchange]) -> bool:
    """Whether a reply has a word of git's status that the model was shown nowhere else.

    Only then does the status count. Otherwise every commit would invalidate every recording.
    """
    if not status:
        return False
    blocks = (block for each in exchanges for block in each.reply.get("content", []))
    said = " ".join(block.get("text") or _sent_in(block) for block in blocks)
    shown = " ".join({part.text for each in exchanges for part in each.shown})
    return bool(_words(status) & _words(said) - _words(shown))


def _sent_in(call: Json) -> str:
    """A note's path may well be in the status, so the arguments of file tools do not count."""
    if call.get("name") in ("Read", "Write", "Edit", "Grep", "Glob", "Skill"):
        return ""
    return re.sub(r"\S*/\S*", "", json.dumps(call.get("input", ""), ensure_ascii=False))


def _words(text: str) -> set[str]:
    return {found[1] or found[0] for found in _DISTINCTIVE_WORD.finditer(text.casefold())}
