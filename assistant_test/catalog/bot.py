"""The owner's bot as it would start today: what launch.md says, with its files read again."""

import os
from pathlib import Path

from assistant_test.actions.rules import Rule
from assistant_test.catalog import frontmatter, program_text
from assistant_test.catalog.claude_config import ClaudeConfig
from assistant_test.disk import files
from assistant_test.disk.patch import Patch
from assistant_test.disk.paths import PlaceNames
from assistant_test.settings.launch_note import LaunchNote, PromptPart
from assistant_test.text.strings import digest

NOT_REPRODUCED = "not reproduced: "
"""How a warning begins that is about a limit of ours, which the owner cannot mend."""
NOT_SEEN = (
    "settings.md has `launch: bot`, but there is no launch.md, and no conversation of this project "
    "shows how the bot starts Claude Code. Send your bot a message, and try again. To test without "
    "the bot, set `launch: terminal`."
)
BODY = "---"
"""A passage's `after`, if it is a note without its properties."""
_IN_THE_VAULT = "$VAULT_PATH/"


class BotFiles:
    """Reads the files that launch.md and `message` name. The names hold on any machine."""

    def __init__(self, project: Path, vault: Path, patch: Patch) -> None:
        self._project = project
        self._vault = vault
        self._patch = patch
        self.places = PlaceNames(vault=vault, project=project, home=Path.home().resolve())
        """For the words of a prompt that stand in no file, such as a path that the bot fills in."""

    def name_of(self, path: Path) -> str:
        if path.is_relative_to(self._project):
            return path.relative_to(self._project).as_posix()
        if path.is_relative_to(self._vault):
            return _IN_THE_VAULT + path.relative_to(self._vault).as_posix()
        return os.path.relpath(path, self._project)

    def path_of(self, name: str) -> Path:
        base = self._vault if name.startswith(_IN_THE_VAULT) else self._project
        return Path(os.path.normpath(base / name.removeprefix(_IN_THE_VAULT)))

    def text(self, name: str) -> str | None:
        return files.text_or_none(self._patch.source(self.path_of(name)), files.MB)

    def passage(self, passage: PromptPart) -> str | None:
        """As its file has it today. None if that cannot be told."""
        if passage.file is None:
            return self.places.restored(passage.text)
        if (source := self.text(passage.file)) is None:
            return None
        if passage.after in (None, BODY):
            return (frontmatter.split(source).body if passage.after else source).strip()
        text = program_text.strings_of(source).get(str(passage.after))
        return None if text is None or program_text.gained_a_hole(passage.text, text) else text

    def hash(self, name: str, passages: list[PromptPart]) -> str:
        """Of what a run does not follow in that file."""
        source = self.text(name) or ""
        if not program_text.has_strings(Path(name)):
            return digest(source.strip())
        followed = {each.after for each in passages if each.file == name and each.after}
        return program_text.hash_without(source, followed)


class Bot:
    """Its texts may hold `{time}`."""

    def __init__(self, note: LaunchNote, sources: BotFiles, config: ClaudeConfig) -> None:
        self.note = note
        self.followed: dict[str, str] = {}
        """By file, the text that comes from it."""
        self.hashes = {name: sources.hash(name, note.passages) for name in note.watched}
        self.edited = [name for name in note.watched if self.hashes[name] != note.watched[name]]
        """The files with an edit that a run cannot follow."""
        self._sources = sources
        self._config = config
        replaced = note.replaced_prompt
        self.replaced_prompt = None if replaced is None else self._today(replaced)
        self.appended_prompt = self._today(note.appended_prompt)
        self.opening = self._today(note.opening)
        self.model = None if self._inherits_a_change("model") else note.model
        self.effort = note.effort
        if self._inherits_a_change("effortLevel") or not self.model:
            self.effort = None

    @property
    def prompts(self) -> list[str]:
        return list(filter(None, [self.replaced_prompt, self.appended_prompt]))

    @property
    def equipment(self) -> str:
        """All else that shapes what the model is shown, as lines."""
        note = self.note
        kind = "its own" if self.replaced_prompt is not None else "Claude Code's"
        lines = [f"prompt: {kind}", f"effort: {self.effort}", f"thinks: {note.thinks}"]
        lines += [f"mode: {note.permission_mode}", f"settings: {', '.join(note.setting_sources)}"]
        lines += [f"tool: {name}" for name in note.tools]
        return "\n".join([*lines, *(f"refused: {name}" for name in note.refused_tools)])

    @property
    def why_unknown(self) -> str | None:
        """Why a run cannot tell what the bot would show the model."""
        if not self.edited:
            return None
        return (
            f"{' and '.join(dict.fromkeys(self.edited))} changed in a way that a run cannot "
            "follow, so the bot may no longer start as launch.md says. Restart the bot, and send "
            "it a message in a new conversation. If it now wraps messages in another way, also "
            "delete `message` from settings.md and run `assistant-test init`"
        )

    @property
    def warnings(self) -> list[str]:
        lacks = [f"{NOT_REPRODUCED}{each}." for each in self.note.not_reproduced]
        return [f"{self.why_unknown}.", *lacks] if self.edited else lacks

    def opens_with(self, text: str) -> bool:
        """Whether a first message is its opening turn, perhaps before an edit, and not a job."""
        known, seen = set(self.opening.split()), set(text.split())
        is_alike = 2 * len(known & seen) >= len(known) or text[:40] == self.opening[:40]
        return bool(known) and is_alike

    def offers(self, tool: str) -> bool:
        """An MCP server that was added since the bot last spoke will be there next time."""
        is_new = tool.startswith("mcp__") and not tool.startswith(tuple(self.note.servers))
        return is_new or tool in self.note.tools

    def refuses(self, tool: str) -> bool:
        """Unless the owner has allowed it since, in Claude Code's settings."""
        allowed = (Rule.parse(text) for text, _ in self._config.permissions("allow"))
        return tool in self.note.refused_tools and not any(rule.names(tool) for rule in allowed)

    def _today(self, passages: list[PromptPart]) -> str:
        texts = []
        for passage in passages:
            text = self._sources.passage(passage)
            if passage.file and text is None:
                self.edited.append(passage.file)
            elif passage.file:
                self.followed[passage.file] = self.followed.get(passage.file, "") + f"{text}\n"
            texts.append(passage.text if text is None else text)
        return "".join(texts)

    def _inherits_a_change(self, key: str) -> bool:
        return key in self.note.inherited and self.note.inherited[key] != self._config.value(key)
