"""The assistant under test: its folders, settings and catalog. It knows nothing of the cases."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Self

from assistant_test.actions import shell
from assistant_test.actions.senders import Senders
from assistant_test.assistant.visibility import Visibility
from assistant_test.catalog import channels, loader
from assistant_test.catalog.bot import NOT_SEEN, Bot, BotFiles
from assistant_test.catalog.claude_config import ClaudeConfig, claude_home
from assistant_test.catalog.hooks import Hook, hooks_in
from assistant_test.catalog.instructions import instruction_files, read_instructions
from assistant_test.catalog.loader import builtin_routes
from assistant_test.catalog.permissions import Permissions
from assistant_test.catalog.plugins import Plugin, enabled_plugins
from assistant_test.catalog.servers import ServerConfig, expand, find_servers
from assistant_test.catalog.skills import discover
from assistant_test.data.capabilities import Capabilities
from assistant_test.data.catalog import Catalog, Route
from assistant_test.data.conditions import USUAL, Conditions
from assistant_test.data.problem import Problem
from assistant_test.disk import files
from assistant_test.disk.notes import Notes
from assistant_test.disk.patch import Patch
from assistant_test.disk.paths import PlaceNames
from assistant_test.errors import AssistantTestError
from assistant_test.settings import launch_note
from assistant_test.settings.schema import Adapter, Settings
from assistant_test.settings.wrapper import Wrapper
from assistant_test.text.strings import did_you_mean, digest


@dataclass(frozen=True)
class Assistant:
    """Each part of it is read when it is first asked for, and then kept."""

    vault: Path
    project: Path
    tests: Path
    """The folder of cases and results. With `--at` it is outside the vault being tested."""
    settings: Settings
    backend: Capabilities
    """What the backend under which it is tested can do, and so what of it counts."""
    known_notes: Notes | None = field(default=None, compare=False)
    """Given by one who keeps track of the vault, which saves going through it."""
    patch: Patch = field(default_factory=Patch)
    is_isolated: bool = False
    """It has nothing of the user's own Claude Code set-up, whatever the backend."""
    lacks: str | None = None
    """A skill that is not a route of this variant, even if CLAUDE.md or the settings name it."""
    conditions: Conditions = USUAL
    revision: str | None = None
    """The git commit that it was unpacked from. None for today's files."""

    @property
    def has_user_scope(self) -> bool:
        """Whether the user's own skills, instructions and servers count, beside the project's."""
        return self.backend.has_user_scope and not self.is_isolated

    def require_model(self, what: str) -> None:
        if not self.backend.has_model:
            raise AssistantTestError(
                f"{what} needs a model. Use --backend claude-code or anthropic."
            )

    def patched(self, patch: Patch) -> Self:
        return replace(self, patch=self.patch | patch, known_notes=self.notes.patched(patch))

    def under(self, conditions: Conditions) -> Self:
        """A clock with no zone is in that of the settings' `now`."""
        now, usual = conditions.now, self.settings.now
        if now and usual and not now.tzinfo:
            now = now.replace(tzinfo=usual.tzinfo)
        settings = self.settings.model_copy(update={"now": now or usual})
        return replace(self, conditions=conditions, settings=settings, known_notes=self.notes)

    @cached_property
    def config(self) -> ClaudeConfig:
        return ClaudeConfig(self.project, self.patch)

    @cached_property
    def permissions(self) -> Permissions:
        return Permissions(self.config)

    @cached_property
    def plugins(self) -> list[Plugin]:
        return list(enabled_plugins(self.config, user=self.has_user_scope))

    @cached_property
    def catalog(self) -> Catalog:
        whole = loader.load(
            self._discovered,
            {self.label(path): text for path, text in self.instructions.items()},
            builtin_routes(self.vault, self.servers),
            self.settings,
            self.config,
        )
        kept = (route for route in whole if route.path or route.name != self.lacks)
        return replace(whole, routes=tuple(kept))

    @cached_property
    def _discovered(self) -> list[Route | Problem]:
        # Claude Code prefers a personal skill to a project's.
        personal = [claude_home()] if self.has_user_scope else []
        bases = [*personal, *self.config.skill_folders, self.vault / ".claude"]
        return list(discover(bases, self.plugins, self.label, self.patch))

    @cached_property
    def visibility(self) -> Visibility:
        owners = [plugin.root for plugin in self.plugins]
        for found in self._discovered:
            if isinstance(found, Route) and found.kind == "skill" and found.path:
                owners.append(found.path.parent)
        others = [folder.resolve() / files.EVALS for folder in owners]
        others += (folder.resolve() for folder in self.recording_folders)
        return Visibility(self.vault, self.tests, others, self.permissions)

    def open_notes(self, names: Iterable[str]) -> Iterator[str]:
        """Those of these notes that a model may be shown."""
        return (name for name in names if self.visibility.is_open(self.vault / name))

    @cached_property
    def instructions(self) -> dict[Path, str]:
        own = claude_home() if self.has_user_scope else None
        return read_instructions(
            instruction_files(self.project, own, self.patch), self.visibility.why_closed, self.patch
        )

    @cached_property
    def servers(self) -> dict[str, ServerConfig]:
        servers = find_servers(self.config, self.plugins, user=self.has_user_scope)
        if self.channel:  # every backend has it, or the assistant could not answer
            servers.setdefault(self.channel, self.all_servers[self.channel])
        return servers

    @cached_property
    def all_servers(self) -> dict[str, ServerConfig]:
        """Those that the owner's Claude Code has, whether or not this backend loads them."""
        return find_servers(self.config, enabled_plugins(self.config, user=True), user=True)

    @cached_property
    def channel(self) -> str | None:
        """The server by which the cases' messages arrive. With no model, none does."""
        if not (self.settings.channel and self.backend.has_model):
            return None
        if name := channels.server_named(self.settings.channel, self.all_servers):
            return name
        known = map(channels.short_name, self.all_servers)
        raise AssistantTestError(
            f"settings.md: `channel` is '{self.settings.channel}', but no MCP server or plugin "
            f"of that name is switched on.{did_you_mean(self.settings.channel, known)}"
        )

    @cached_property
    def channels(self) -> list[str]:
        """The servers that are known to be channels before they start."""
        found = []
        for name, server in self.all_servers.items():
            if name == self.channel or channels.looks_like_one(name, server, self.project):
                found.append(name)
        return found

    @cached_property
    def hooks(self) -> list[Hook]:
        """All that the owner's Claude Code would run, whether or not this backend can."""
        if self.config.value("disableAllHooks") is True:
            return []
        documents = list(self.config.scopes.items())
        for plugin in enabled_plugins(self.config, user=True):
            documents += plugin.documents("hooks", "hooks/hooks.json")
        found: list[Hook] = []
        for path, document in documents:
            found += hooks_in(document, self.label(path), None, path)
        for route in self.catalog:
            found += hooks_in(route.fields, route.source, route.name, route.path)
        return found

    @property
    def runs_hooks(self) -> bool:
        return self.backend.runs_hooks and self.settings.hooks and bool(self.hooks)

    def senders(self, place: Callable[[Path], Path] = Path) -> Senders:
        return Senders(self.settings.send, self.settings.notify, [self.project, self.vault], place)

    def mentions_program(self, program: str) -> bool:
        """Whether its instructions, skills or hooks name it, so that the owner's machine has it."""
        word = re.compile(rf"(?<![\w-]){re.escape(program)}(?![\w-])", re.ASCII)
        texts = [*self.instructions.values(), *(hook.command for hook in self.hooks)]
        texts += (f"{route.fields}\n{route.body}" for route in self.catalog)
        texts += (rule for rule, _ in self.config.permissions("allow"))
        return any(map(word.search, texts))

    @cached_property
    def hook_files(self) -> list[Path]:
        """The existing files that the hooks' commands name."""
        places = {"HOME": Path.home(), "CLAUDE_PROJECT_DIR": self.project, "VAULT_PATH": self.vault}
        variables = {name: str(path) for name, path in places.items()}
        found = []
        for hook in self.hooks:
            for command in shell.simple_commands(hook.command):
                for word in (*command.words, *command.inputs):
                    filled = expand(re.sub(r"\$(\w+)", r"${\1}", word), variables)
                    if os.path.isfile(path := self.project / os.path.expanduser(filled)):
                        found.append(Path(os.path.normpath(path)))
        return list(dict.fromkeys(found))

    @cached_property
    def adapters(self) -> dict[str, Adapter]:
        """By the route's own name, whichever name the settings use. The first for a route wins."""
        named = reversed(self.settings.adapters.items())
        return {self.catalog.canonical(name): adapter for name, adapter in named}

    @cached_property
    def notes(self) -> Notes:
        return self.known_notes or Notes(
            self.vault, skip=[self.tests, self.vault / files.TESTS, *self.recording_folders]
        )

    @cached_property
    def recordings(self) -> Path:
        """The folder for recordings. Like the cases, it stays today's with `--at`."""
        if not (named := self.settings.recordings):
            return files.cache_folder() / "recordings" / digest(str(self.tests))
        folder = (self.tests.parents[1] / os.path.expanduser(named)).resolve()
        if any(each.is_relative_to(folder) for each in (self.tests, self.project, Path.home())):
            raise AssistantTestError(
                "settings.md: `recordings` is hidden from the assistant, so it cannot be "
                f"{folder}. Name a folder of its own, such as persona/tests/recordings."
            )
        return folder

    @property
    def recording_folders(self) -> list[Path]:
        """Wherever recordings may be: they hold earlier answers."""
        named = self.settings.recordings
        own = [self.recordings, self.vault / os.path.expanduser(named)] if named else []
        return [files.cache_folder() / "recordings", *own]

    @property
    def extra_folders(self) -> list[Path]:
        theirs = (name for name, _ in self.config.permissions("additionalDirectories"))
        return [
            *(self.vault / os.path.expanduser(name) for name in self.settings.folders),
            *(self.project / os.path.expanduser(name) for name in theirs),
        ]

    def label(self, path: Path) -> str:
        """A path as the user knows it: relative to the vault or the project if it is in one."""
        for base in (self.vault, self.project):
            if path.is_relative_to(base):
                return path.relative_to(base).as_posix()
        home = Path.home().resolve()
        return f"~/{path.relative_to(home).as_posix()}" if path.is_relative_to(home) else str(path)

    @cached_property
    def places(self) -> PlaceNames:
        """For what we write into the vault, which another machine may read."""
        return PlaceNames(vault=self.vault, project=self.project)

    @cached_property
    def bot_files(self) -> BotFiles:
        return BotFiles(self.project, self.vault, self.patch)

    @cached_property
    def known_bot(self) -> Bot | None:
        """The bot of `launch: bot`, if a conversation has shown how it starts."""
        if self.settings.launch != "bot":
            return None
        note = launch_note.read(self.patch.source(self.tests / launch_note.FILE_NAME))
        return Bot(note, self.bot_files, self.config) if note else None

    @property
    def bot(self) -> Bot | None:
        """The bot that starts it for these messages. A scheduled job has none."""
        if self.settings.launch == "bot" and not self.known_bot and self.backend.has_model:
            raise AssistantTestError(NOT_SEEN)
        return None if self.conditions.is_unattended else self.known_bot

    @property
    def model(self) -> str | None:
        """None leaves the choice to the backend."""
        return self.settings.model or (self.bot.model if self.bot else None)

    @property
    def answers_by_sending(self) -> bool:
        """Whether the bot passes on only what the assistant sends, as a channel does."""
        bot = None if self.conditions.is_unattended else self.known_bot
        return bool(bot and bot.note.answers_by_sending and self.settings.send)

    @cached_property
    def wrapper(self) -> Wrapper:
        return Wrapper(self.settings.message)

    def wrap(self, message: str, now: datetime) -> str:
        """The message as the bot would pass it on. A slash command has to stay first."""
        if self.catalog.invoked_by(message) or self.conditions.is_unattended:
            return message
        return self.wrapper.wrap(message, now, self.wrapped_file)

    def wrapped_file(self, name: str) -> str:
        """A file that is missing or closed is left out, as the bot would have to."""
        is_open = self.visibility.is_open(self.bot_files.path_of(name))
        return ((is_open and self.bot_files.text(name)) or "").strip()
