"""launch.md: what has been learned of how the owner's bot starts Claude Code."""

import re
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import ValidationError

from assistant_test.disk import files
from assistant_test.errors import AssistantTestError
from assistant_test.settings.schema import Section

FILE_NAME = "launch.md"
_MAX_BYTES = 4 * files.MB
_BLOCK = re.compile(r"^(`{3,})yaml\n(.*)^\1[ \t]*$", re.DOTALL | re.MULTILINE)
_INTRODUCTION = """\
# How your bot starts Claude Code

assistant-test read this in your bot's conversations, and renews it from the next one. To change
the prompt, edit the `file` that it comes from. An edit to this note does not last.
"""


class PromptPart(Section):
    """A part of a prompt, as the bot last showed it."""

    file: str | None = None
    """The file that it comes from, which a run follows."""
    after: str | None = None
    """If it is a string in a program, what stands before it on its line."""
    text: str


class OwnTool(Section):
    """A tool that the bot serves itself. One that the model never loaded has no schema."""

    description: str = ""
    input_schema: dict[str, Any] | None = None


class LaunchNote(Section):
    """The last conversation that carried a message of the owner's."""

    format: Literal[1]
    seen: datetime
    entrypoint: str
    model: str
    effort: Literal["low", "medium", "high", "xhigh", "max"] | None = None
    thinks: bool = True
    permission_mode: str | None = None
    answers_by_sending: bool = False
    """The owner sees only what the assistant sends."""
    replaced_prompt: list[PromptPart] | None = None
    """None for Claude Code's own prompt. Empty for the SDK's minimal one."""
    appended_prompt: list[PromptPart] = []
    moves_dynamic_sections: bool = False
    opening: list[PromptPart] = []
    setting_sources: list[Literal["user", "project", "local"]] = ["user", "project", "local"]
    inherited: dict[str, str | None] = {}
    """Claude Code's settings from which the model or the effort came, as they then stood."""
    adds_the_vault: bool = False
    tools: list[str] = []
    refused_tools: list[str] = []
    """Offered, but never permitted."""
    servers: list[str] = []
    """The MCP servers of which it has only the `tools`. Any other was added later, or was down."""
    own_tools: dict[str, OwnTool] = {}
    watched: dict[str, str] = {}
    """The files that shape the launch in ways that a run cannot follow, each with a hash."""
    words_of_no_file: int = 0
    """How many words of the prompt and the opening turn were found nowhere."""
    not_reproduced: list[str] = []

    @property
    def passages(self) -> list[PromptPart]:
        return [*(self.replaced_prompt or []), *self.appended_prompt, *self.opening]


def read(path: Path) -> LaunchNote | None:
    if not path.exists():
        return None
    text = files.read_text(path, _MAX_BYTES)
    try:
        block = _BLOCK.search(text)
        return LaunchNote.model_validate(yaml.safe_load(block[2]) if block else {})
    except ValidationError as error:
        first = error.errors()[0]
        fault = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    except (yaml.YAMLError, RecursionError):
        fault = "not valid YAML"
    raise AssistantTestError(
        f"{FILE_NAME} is damaged, or from a newer release ({fault}). Delete it, and it is learned "
        "again from your bot's last conversation."
    )


def write(path: Path, note: LaunchNote) -> None:
    values = note.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    body = yaml.dump(values, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=100)
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall(r"`*", body)))
    files.require_ours(path, "^# How your bot starts Claude Code")
    files.write_atomically(path, f"{_INTRODUCTION}\n{fence}yaml\n{body}{fence}\n")


class _Dumper(yaml.SafeDumper):
    """Writes a prompt line by line, as its author did."""

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value.strip() else style)
