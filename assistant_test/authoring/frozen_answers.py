"""Keeps what tools really answered, as the fixtures of one case."""

import json
import re
from collections.abc import Iterable
from datetime import datetime
from itertools import count
from typing import Any, NamedTuple

from assistant_test.actions import shell
from assistant_test.actions.tools import WEB_TOOLS
from assistant_test.assistant.assistant import Assistant
from assistant_test.assistant.redaction import map_text
from assistant_test.data.base import Json
from assistant_test.data.trace import ToolCall
from assistant_test.disk import files
from assistant_test.dryrun.tools import fixtures
from assistant_test.errors import AssistantTestError
from assistant_test.replay.recording import without_secrets
from assistant_test.replay.traffic import ModelTraffic, Outside
from assistant_test.workspace.workspace import Workspace


class LiveAnswer(NamedTuple):
    """What a tool or a program outside the dry run answered."""

    tool: str
    arguments: Json
    text: str | Json
    """Or the whole result of an MCP tool."""
    exit_code: int = 0


class LiveAnswers(ModelTraffic):
    """Notes the answers of the servers and the programs that really run."""

    def __init__(self) -> None:
        super().__init__()
        self.found: list[LiveAnswer] = []

    async def outside(
        self, call: Any, ask: Outside, ask_offline: Outside | None = None
    ) -> tuple[str, int] | None:
        answer = await ask()
        if answer and isinstance(call[-1], str):
            self.found.append(LiveAnswer("Bash", {"command": " ".join(call)}, *answer))
        elif answer and not answer[1]:
            self.found.append(LiveAnswer(call[0], call[1], answer[0]))
        return answer


def answers_among(calls: Iterable[ToolCall], outputs: Iterable[str]) -> list[LiveAnswer]:
    """Those of the web and of MCP tools, connectors included."""
    found = []
    for call, output in zip(calls, outputs, strict=False):
        if call.outcome == "ran" and (call.name.startswith("mcp__") or call.name in WEB_TOOLS):
            found.append(LiveAnswer(call.name, call.input, output))
    return found


def as_fixtures(
    answers: list[LiveAnswer], moment: datetime, workspace: Workspace
) -> dict[str, str]:
    """The files of the folder. A model never asks in quite the same words twice, so a call that
    fits no entry gets the first answer of its tool."""
    contents = {fixtures.CLOCK: f"{moment.isoformat(timespec='seconds')}\n"}
    for tool in dict.fromkeys(each.tool for each in answers):
        own = [each for each in answers if each.tool == tool]
        # The longest first, or a shorter one would take its calls.
        exact = sorted(own, key=lambda each: -len(each.arguments))
        entries: list[Json] = []
        for _, when, text, exit_code in (*exact, *map(_widened, own)):
            if when not in (each["when"] for each in entries):
                entries.append(
                    {"when": when, "answer": text} | ({"exit": exit_code} if exit_code else {})
                )
        safe = without_secrets(entries, workspace.redactor)
        masked = map_text(safe, lambda _, text: workspace.assistant.places.masked(text))
        # The name may come from a transcript or a model, and must not lead out of the folder.
        name = re.sub(r"[^\w-]", "_", tool)[:200]
        contents[f"{name}.json"] = json.dumps(masked, ensure_ascii=False, indent=1)
    return contents


def _widened(answer: LiveAnswer) -> LiveAnswer:
    """For a script, it must not also fit the others that `python3` starts."""
    if answer.tool != "Bash":
        return answer._replace(arguments={})
    words = answer.arguments["command"].split()
    at = shell.place_of_script(tuple(words))
    command = fixtures.wider_command(words) if at is None else " ".join(words[: at + 1]) + "*"
    return answer._replace(arguments={"command": command})


def require_new(assistant: Assistant, name: str) -> None:
    if not fixtures.is_a_name(name) or re.search(r"[,;，；|\"`]", name):
        raise AssistantTestError(
            f"'{name}' cannot name a folder of fixtures. Use a plain name, such as calendar-week."
        )
    if (folder := fixtures.folder_of(assistant.tests, name)).exists():
        raise AssistantTestError(f"{folder} exists, and was left alone. Choose another name.")


def free_name(message: str, workspace: Workspace, taken: set[str]) -> str:
    """From the message's first words. No folder has it yet, and it is added to those `taken`."""
    words = re.findall(r"[^\W_]+", workspace.redactor.text(message).lower())
    stem = "-".join(words[:5])[:40] or "case"
    for top in (fixtures.FOLDER, files.GIVEN):
        taken.update(each.name.lower() for each in files.entries(workspace.assistant.tests / top))
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    name = next(each for each in names if each not in taken)
    taken.add(name)
    return name
