"""Content hashes of everything that results depend on, as `kind:name` keys."""

import json
import marshal
import os
import re
import uuid
from collections.abc import Iterable
from datetime import date
from importlib.metadata import version
from pathlib import Path

from assistant_test.assistant.assistant import Assistant
from assistant_test.assistant.visibility import Closed
from assistant_test.catalog.bot import Bot
from assistant_test.data.catalog import Route
from assistant_test.data.input_marks import MISSING, NOT_OFFERED
from assistant_test.data.run import ALL_NOTES, FILE, NOTE_STAMPS
from assistant_test.disk import files
from assistant_test.disk.notes import hash_of
from assistant_test.results.text_versions import KEPT_BYTES
from assistant_test.settings import launch_note, loader, wrapper
from assistant_test.text.strings import digest

_SMALL_VAULT = 2_000
_TEXTS_AND_SCRIPTS = (".md", ".sh", ".py", ".js", ".mjs", ".ts")
_PATH_LIKE = re.compile(r"[\w./-]+\.\w+")
_IN_THE_PROJECT = "$CLAUDE_PROJECT_DIR/"


def key_of_file(path: Path, assistant: Assistant) -> str:
    """The same on each machine, wherever that has the vault, the project and the home folder."""
    path = Path(os.path.normpath(path))
    is_the_projects = assistant.project in path.parents and assistant.vault not in path.parents
    return FILE + (_IN_THE_PROJECT if is_the_projects else "") + assistant.label(path)


def path_of_input(name: str, assistant: Assistant) -> Path:
    """For what follows `file:` or `note:` in a key."""
    for start, folder in ((_IN_THE_PROJECT, assistant.project), ("~/", Path.home().resolve())):
        if name.startswith(start):
            return folder / name.removeprefix(start)
    return Path(os.path.normpath(assistant.vault / name))


class Fingerprint:
    """A hash of each thing that a result may depend on."""

    def __init__(self, assistant: Assistant, model: str, agent: str | None) -> None:
        self._assistant = assistant
        self._notes = assistant.notes
        self.texts: dict[str, str] = {}
        """By hash, the texts that a diff may later be wanted of."""
        self.inputs = {"harness:version": version("assistant-test"), "model:name": model}
        if agent:
            self.inputs["agent:version"] = agent
        self._settings()
        for path, text in assistant.instructions.items():
            self._keep(f"instructions:{assistant.label(path)}", text)
            self._file(path)
        if assistant.known_bot:
            self._bot(assistant.known_bot)
        for name in wrapper.FILE.findall(assistant.settings.message):
            self._source_of_a_prompt(name, assistant.wrapped_file(name))
        for route in assistant.catalog:
            self._route(route)
        self._configuration()
        if len(self._notes.stamps) <= _SMALL_VAULT:
            self.cover([ALL_NOTES])
        else:  # reading them all would take longer than the run
            self.inputs[NOTE_STAMPS] = digest(marshal.dumps(self._notes.stamps, 2))

    def cover(self, keys: Iterable[str]) -> dict[str, str]:
        """Add notes and folders, as they were when the run began. Returns all the inputs."""
        for key in keys:
            kind, _, name = key.partition(":")
            if key not in self.inputs and kind in ("note", "folder"):
                self.inputs[key] = self._note(name) if kind == "note" else self._folder(name)
        return self.inputs

    def _note(self, name: str) -> str:
        if name in self._notes.stamps:
            return self._notes.hash(name)
        # A file outside the vault or in a dot folder; or a note that did not exist yet.
        is_note = not name.startswith(("/", "~", ".", f"{files.TESTS.as_posix()}/"))
        return MISSING if is_note else hash_of(self._assistant.vault / os.path.expanduser(name))

    def _folder(self, name: str) -> str:
        if name.startswith(("/", ".")) and name != ".":
            return uuid.uuid4().hex  # not among the notes: when in doubt, it has changed
        return self._notes.hash_of_folder(name)

    def _keep(self, key: str, text: str) -> None:
        self.inputs[key] = digest(text)
        self.texts[digest(text)] = text

    def _file(self, path: Path, *, may_hold_keys: bool = False) -> None:
        """As it is on disk, so that `--prove` can put it back."""
        key = key_of_file(path, self._assistant)
        if key in self.inputs or not os.path.isfile(path):
            return
        is_kept = not may_hold_keys and self._may_be_kept(path)
        if is_kept and (text := files.text_or_none(path, KEPT_BYTES, exact=True)) is not None:
            self._keep(key, text)
        else:
            self.inputs[key] = hash_of(path)

    def _bot(self, bot: Bot) -> None:
        """Each of its words counts once: under the file that it comes from, or else launch.md."""
        for name in {*bot.followed, *bot.hashes}:
            rest = f"(the rest: {bot.hashes[name]})" if name in bot.hashes else ""
            self._source_of_a_prompt(name, bot.followed.get(name, "") + rest)
        path = self._assistant.tests / launch_note.FILE_NAME
        words = [each.text.strip() for each in bot.note.passages if not each.file]
        text = "\n".join([*words, bot.equipment])
        self._keep(f"instructions:{self._assistant.label(path)}", text)

    def _source_of_a_prompt(self, name: str, text: str) -> None:
        path = self._assistant.bot_files.path_of(name)
        if path not in self._assistant.instructions:
            self._keep(f"instructions:{self._assistant.label(path)}", text)
            self._file(path)

    def _may_be_kept(self, path: Path) -> bool:
        is_settings = path == self._assistant.tests / loader.FILE_NAME
        why_closed = self._assistant.visibility.why_closed(path)
        return is_settings or why_closed in (None, Closed.CONFIGURATION)

    def _configuration(self) -> None:
        assistant = self._assistant
        configs = [assistant.project / ".mcp.json", *assistant.config.scopes]
        configs += map(Path, files.entries(assistant.tests / "fixtures"))
        if assistant.has_user_scope:
            configs.append(assistant.config.memory_folder / "MEMORY.md")
        if assistant.backend.runs_hooks:
            configs += assistant.hook_files
        for path in filter(Path.is_file, configs):
            self.inputs[f"config:{assistant.label(path)}"] = hash_of(path)
        self._file(assistant.tests / loader.FILE_NAME)
        self._file(assistant.project / ".mcp.json", may_hold_keys=True)
        for path, values in assistant.config.scopes.items():
            self._file(path, may_hold_keys=not {"env", "apiKeyHelper"}.isdisjoint(values))
        for top in (files.GIVEN, "fixtures"):
            for folder in filter(Path.is_dir, map(Path, files.entries(assistant.tests / top))):
                paths = sorted(filter(Path.is_file, folder.rglob("*")))
                hashes = [(path.relative_to(folder), hash_of(path)) for path in paths]
                name = (files.TESTS / top / folder.name).as_posix()
                self.inputs[f"given:{name}/"] = digest(str(hashes))
        styles = assistant.project / ".claude/output-styles"
        for path in (*assistant.hook_files, *(styles / name for name in files.walk(styles))):
            self._file(path, may_hold_keys=path.suffix not in _TEXTS_AND_SCRIPTS)

    def _settings(self) -> None:
        settings = self._assistant.settings
        values = settings.model_dump(mode="json")
        of_the_dry_run = [values[name] for name in ("send", "allow", "folders", "max_turns")]
        groups: dict[str, object] = {"message": settings.message}
        groups["dry-run"] = [*of_the_dry_run, *settings.notify, *settings.logs]
        if settings.launch == "bot":
            groups["message.launch"] = settings.launch
        if settings.channel:
            groups["message.channel"] = settings.channel
        if settings.judge_model:
            groups["judge-model"] = settings.judge_model
        if not settings.hooks:
            groups["hooks"] = False
        for name, adapter in self._assistant.adapters.items():
            groups[f"adapters.{name}"] = adapter.model_dump(mode="json")
        for name, command in values["commands"].items():
            groups[f"commands.{name}"] = command
        for name, group in groups.items():
            self.inputs[f"settings:{name}"] = digest(json.dumps(group, sort_keys=True, default=str))
        if settings.now:
            self.inputs["date:pinned"] = settings.now.isoformat()
        else:
            self.inputs["date:today"] = str(date.today())

    def _route(self, route: Route) -> None:
        signs = {"calls": route.calls, "reads": route.reads, "writes": route.writes}
        lines = [f"{name}: {', '.join(each)}" for name, each in signs.items() if each]
        if not route.offered:
            lines.append(NOT_OFFERED)
        self._keep(f"description:{route.name}", "\n".join([route.description, *lines]))
        adapter = self._assistant.adapters.get(route.name)
        words = _PATH_LIKE.findall(" ".join([route.body, *((adapter and adapter.script) or [])]))
        notes, scripts = [], set()
        for word in sorted(set(words)):
            if word in self._notes.stamps and word.endswith((".md", ".csv", ".json", ".txt")):
                notes.append(word)
            elif ".." not in word and word[0] != "/":
                scripts.add(self._assistant.project / word)
        if notes:
            self.inputs[f"mentions:{route.name}"] = "\n".join(notes)
            self.cover(f"note:{name}" for name in notes)
        self._skill(route, scripts)

    def _skill(self, route: Route, scripts: set[Path]) -> None:
        """Its body, the files of its folder, and the scripts that it names."""
        parts = []
        if route.path:
            parts.append(route.body)
            self.inputs[f"body:{route.source}"] = digest(route.body)
            self._file(route.path)
            if route.kind == "skill":
                folder = route.path.parent
                scripts |= {folder / name for name in files.walk(folder, [folder / files.EVALS])}
        for path in sorted(scripts - {route.path}):
            why_closed = self._assistant.visibility.why_closed(path)
            # A token is renewed by itself, which is not a change to the skill.
            if os.path.isfile(path) and why_closed not in (Closed.KEYS, Closed.ANSWERS):
                text = None if why_closed else files.text_or_none(path, KEPT_BYTES)
                label = self._assistant.label(path)
                parts.append(f"=== {label}\n{hash_of(path) if text is None else text}")
                self._file(path, may_hold_keys=why_closed is Closed.CONFIGURATION)
        if parts:
            self._keep(f"skill:{route.name}", "\n".join(parts))
