"""What a transcript says of how a program started Claude Code. None of this is documented."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from assistant_test.catalog.claude_config import list_in, table_in
from assistant_test.data.base import Json
from assistant_test.transcripts import records
from assistant_test.transcripts.records import Origin

_WITH_AN_APPENDED_PROMPT = "running within the Claude Agent SDK"
"""Its opening sentence says this only then, and nothing else tells such a prompt from its own."""
_PLACEHOLDER = "DeferredToolPlaceholder"
_SERVERS_DOWN = ("pendingMcpServers", "failedMcpServers", "needsAuthMcpServers")


@dataclass(frozen=True)
class Arrival:
    """A message, exactly as it reached Claude Code."""

    origin: Origin
    text: str
    moment: datetime


@dataclass
class SeenLaunch:
    """One conversation. Where something changed on the way, this is how it ended."""

    path: Path
    entrypoint: str = ""
    version: str = ""
    messages: list[Arrival] = field(default_factory=list)
    calls: int = 0
    model: str | None = None
    effort: str | None = None
    thinks: bool = True
    permission_mode: str | None = None
    tools: list[str] = field(default_factory=list)
    deferred: list[str] = field(default_factory=list)
    schemas: dict[str, Json] = field(default_factory=dict)
    servers_down: set[str] = field(default_factory=set)
    added_folders: list[str] = field(default_factory=list)
    instruction_files: set[str] = field(default_factory=set)
    skills: set[str] = field(default_factory=set)
    subagents: set[str] = field(default_factory=set)
    """Those that are not built in."""
    moves_dynamic_sections: bool = False
    _last_moment: datetime | None = None
    _prompt: list[str] | None = None
    _is_appended: bool = False
    _awaits_reply: bool = False

    @property
    def started(self) -> datetime:
        return self.messages[0].moment

    @property
    def ended(self) -> datetime:
        return self._last_moment or self.started

    @property
    def is_by_a_program(self) -> bool:
        return self.entrypoint.startswith("sdk")

    @property
    def is_whole(self) -> bool:
        """Whether it holds all that is needed to start Claude Code in the same way."""
        return bool(self._prompt and self.model and self.schemas)

    @property
    def replaced_prompt(self) -> str | None:
        """Claude Code's own prompt has many parts."""
        parts = (self._prompt or [])[: -1 if self._is_appended else None]
        return parts[0] if len(parts) == 1 else None

    @property
    def appended_prompt(self) -> str:
        return self._prompt[-1] if self._prompt and self._is_appended else ""

    def take(self, record: Json) -> None:
        kind = record.get("type")
        if kind in ("user", "assistant"):
            self._last_moment = records.moment_of(record) or self._last_moment
        if (opening := records.opening_in(record)) and self._last_moment:
            self.messages.append(Arrival(opening.origin, opening.text, self._last_moment))
            self.entrypoint = str(record.get("entrypoint") or self.entrypoint)
            self.version = str(record.get("version"))
            self.permission_mode = record.get("permissionMode") or self.permission_mode
            self._awaits_reply = True
        elif kind == "assistant" and records.is_the_models(record):
            self._take_reply(record)
        elif kind == "attachment":
            self._take_attachment(table_in(record, "attachment"))
        elif kind == "api-request-shape":
            self._take_shape(table_in(record, "shape"))
        elif kind == "api-request" and self._awaits_reply:
            thinking = table_in(table_in(record, "params"), "thinking")
            self.thinks = thinking.get("type") not in (None, "disabled")

    def _take_reply(self, record: Json) -> None:
        blocks = records.blocks_of(record["message"])
        self.calls += sum(each.get("type") == "tool_use" for each in blocks)
        if self._awaits_reply:  # later in the turn, a skill may have chosen another
            self.effort, self._awaits_reply = record.get("effort"), False
            self.model = self.model or record["message"].get("model")

    def _take_shape(self, shape: Json) -> None:
        tools = {str(each.get("name")): each for each in records.blocks_of(shape, "tools")}
        if not tools and self.schemas:  # a request on the side, as for a title
            return
        self.schemas |= tools | {_PLACEHOLDER: {}}
        self.tools = [name for name in tools if name != _PLACEHOLDER]
        starts = (str(each.get("text"))[:200] for each in records.blocks_of(shape, "system"))
        self._is_appended = any(_WITH_AN_APPENDED_PROMPT in each for each in starts)

    def _take_attachment(self, attachment: Json) -> None:
        def names(key: str, holder: Json = attachment) -> list[str]:
            return list(map(str, list_in(holder, key)))

        match attachment.get("type"):
            case "prompt_snapshot":
                self._prompt = names("systemPrompt")
            case "model":
                self.model = table_in(attachment, "identity").get("modelId") or self.model
            case "deferred_tools_delta":
                known = [*self.deferred, *names("addedNames"), *names("readdedNames")]
                self.deferred = [each for each in known if each not in names("removedNames")]
                self.servers_down = {name for key in _SERVERS_DOWN for name in names(key)}
            case "environment":
                snapshot = table_in(attachment, "snapshot")
                self.added_folders = names("additionalWorkingDirectories", snapshot)
            case "instructions":
                loaded = records.blocks_of(attachment, "files")
                self.instruction_files |= {str(each.get("path")) for each in loaded}
            case "skill_listing":
                self.skills.update(names("names"))
            case "agent_listing_delta":
                own = {*names("builtInTypes"), *names("builtInPluginTypes")}
                self.subagents |= set(names("addedTypes")) - own
            case "context_sections":
                self.moves_dynamic_sections = True


def launch_in(
    path: Path, start: int = 0, *, only_by_a_program: bool = False, only_its_start: bool = False
) -> SeenLaunch | None:
    """None if it holds no message from that offset on."""
    seen = SeenLaunch(path)
    for _, record in records.records_in(path, start, with_requests=True):
        if record and not record.get("isSidechain"):
            seen.take(record)
            if only_by_a_program and seen.messages and not seen.is_by_a_program:
                return None
            if only_its_start and seen.messages:
                break
    return seen if seen.messages else None
