"""Content hashes of everything that results depend on, as `kind:name` keys."""

import json
import marshal
import os
import re
import uuid
from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from importlib.metadata import version
from pathlib import Path

from assistant_test.assistant.assistant import Assistant
from assistant_test.assistant.visibility import Closed
from assistant_test.catalog.bot import Bot
from assistant_test.data.catalog import Route
from assistant_test.data.inputs import MISSING, NOT_OFFERED
from assistant_test.data.run import ALL_NOTES, FILE, NOTE_STAMPS
from assistant_test.disk import files
from assistant_test.disk.notes import hash_of
from assistant_test.errors import AssistantTestError
from assistant_test.results.archive import KEPT_BYTES
from assistant_test.settings import launch_note
from assistant_test.settings.loader import FILE_NAME as SETTINGS_FILE
from assistant_test.settings.wrapper import FILE as FILE_IN_A_WRAPPER
from assistant_test.text.strings import digest

_SMALL_VAULT = 2_000
_TEXTS_AND_SCRIPTS = (".md", ".sh", ".py", ".js", ".mjs", ".ts")
_PATH_LIKE = re.compile(r"[\w./-]+\.\w+")


class Fingerprint:
    """A hash of each thing that a result may depend on."""

    def __init__(self, assistant: Assistant, model: str, agent: str | None) -> None:
        self._assistant = assistant
        self._notes = assistant.notes
        self.texts: dict[str, str] = {}
        """By hash, the texts that a diff may later be wanted of."""
        self.inputs = {
            "harness:version": version("assistant-test"),
            "model:name": model,
            **({"agent:version": agent} if agent else {}),
            **self._settings(),
        }
        for path, text in assistant.instructions.items():
            self._keep(f"instructions:{assistant.label(path)}", text)
            self._file(path)
        if assistant.known_bot:
            self._bot(assistant.known_bot)
        for name in FILE_IN_A_WRAPPER.findall(assistant.settings.message):
            self._source_of_a_prompt(name, assistant.wrapped_file(name))
        for route in assistant.catalog:
            self._route(route)
        self._configuration()
        if len(self._notes.stamps) <= _SMALL_VAULT:
            self.cover([ALL_NOTES])
        else:  # reading them all would take longer than the run
            self.inputs[NOTE_STAMPS] = digest(marshal.dumps(self._notes.stamps, 2))

    def cover(self, keys: Iterable[str]) -> dict[str, str]:
        """Add notes and folders, as they were when the run began, and return their hashes."""
        covered = {}
        for key in keys:
            kind, _, name = key.partition(":")
            if key not in self.inputs and kind == "note":
                self.inputs[key] = self._note(name)
            elif key not in self.inputs and kind == "folder":
                self.inputs[key] = self._folder(name)
            if key in self.inputs:
                covered[key] = self.inputs[key]
        return covered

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
        key = FILE + os.path.relpath(path, self._assistant.vault)
        if key not in self.inputs and os.path.isfile(path):
            with suppress(AssistantTestError):
                if not may_hold_keys and self._may_be_kept(path):
                    self._keep(key, files.read_text(path, KEPT_BYTES, exact=True))
                    return
            self.inputs[key] = hash_of(path)

    def _bot(self, bot: Bot) -> None:
        """Each of its words counts once: under the file that it comes from, or else launch.md."""
        for name in {*bot.followed, *bot.hashes}:
            rest = f"(the rest: {bot.hashes[name]})" if name in bot.hashes else ""
            self._source_of_a_prompt(name, bot.followed.get(name, "") + rest)
        path = self._assistant.tests / launch_note.FILE_NAME
        words = [each.text.strip() for each in bot.note.passages if not each.file]
        self._keep(
            f"instructions:{self._assistant.label(path)}", "\n".join([*words, bot.equipment])
        )

    def _source_of_a_prompt(self, name: str, text: str) -> None:
        path = self._assistant.bot_files.path_of(name)
        if path not in self._assistant.instructions:
            self._keep(f"instructions:{self._assistant.label(path)}", text)
            self._file(path)

    def _may_be_kept(self, path: Path) -> bool:
        is_settings = path == self._assistant.tests / SETTINGS_FILE
        why_closed = self._assistant.visibility.why_closed(path)
        return is_settings or why_closed in (None, Closed.CONFIGURATION)

    def _text_or_hash(self, path: Path) -> str:
        with suppress(AssistantTestError):
            if self._assistant.visibility.is_open(path):
                return files.read_text(path, KEPT_BYTES)
        return hash_of(path)

    def _configuration(self) -> None:
        assistant = self._assistant
        self._file(assistant.tests / SETTINGS_FILE)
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

    def _settings(self) -> dict[str, str]:
        assistant = self._assistant
        settings = assistant.settings
        values = settings.model_dump(mode="json")
        groups = {
            "message": settings.message,
            "dry-run": [values[name] for name in ("send", "allow", "folders", "max_turns")]
            + [*settings.notify, *settings.logs],
            **({"message.launch": settings.launch} if settings.launch == "bot" else {}),
            **({"message.channel": settings.channel} if settings.channel else {}),
            **({"judge-model": settings.judge_model} if settings.judge_model else {}),
            **({} if settings.hooks else {"hooks": False}),
            **{
                f"adapters.{name}": each.model_dump(mode="json")
                for name, each in assistant.adapters.items()
            },
            **{f"commands.{name}": each for name, each in values["commands"].items()},
        }
        configs = [assistant.project / ".mcp.json", *assistant.config.scopes]
        if assistant.has_user_scope:
            configs.append(assistant.config.memory_folder / "MEMORY.md")
        if assistant.backend.runs_hooks:
            configs += assistant.hook_files
        configs += map(Path, files.entries(assistant.tests / "fixtures"))
        return {
            **{
                f"settings:{name}": digest(json.dumps(each, sort_keys=True, default=str))
                for name, each in groups.items()
            },
            **{
                f"config:{assistant.label(path)}": hash_of(path)
                for path in configs
                if path.is_file()
            },
            **(
                {"date:pinned": settings.now.isoformat()}
                if settings.now
                else {"date:today": str(date.today())}
            ),
        }

    def _route(self, route: Route) -> None:
        signs = {"calls": route.calls, "reads": route.reads, "writes": route.writes}
        lines = [
            route.description,
            *(f"{name}: {', '.join(each)}" for name, each in signs.items() if each),
        ]
        self._keep(
            f"description:{route.name}",
            "\n".join([*lines, *([] if route.offered else [NOT_OFFERED])]),
        )
        adapter = self._assistant.adapters.get(route.name)
        words = _PATH_LIKE.findall(" ".join([route.body, *((adapter and adapter.script) or [])]))
        notes = sorted(
            {
                word
                for word in words
                if word in self._notes.stamps and word.endswith((".md", ".csv", ".json", ".txt"))
            }
        )
        if notes:
            self.inputs[f"mentions:{route.name}"] = "\n".join(notes)
            self.cover(f"note:{name}" for name in notes)
        scripts = set()
        for word in words:
            if word not in notes and ".." not in word and word[0] != "/":
                scripts.add(self._assistant.project / word)
        if route.path and route.kind == "skill":
            scripts |= {
                route.path.parent / name
                for name in files.walk(route.path.parent, [route.path.parent / files.EVALS])
            }
        parts = [route.body] if route.path else []
        if route.path:
            self.inputs[f"body:{route.source}"] = digest(route.body)
            self._file(route.path)
        for path in sorted(scripts - {route.path}):
            why_closed = self._assistant.visibility.why_closed(path)
            # A token is renewed by itself, which is not a change to the skill.
            if os.path.isfile(path) and why_closed not in (Closed.KEYS, Closed.ANSWERS):
                parts.append(f"=== {self._assistant.label(path)}\n{self._text_or_hash(path)}")
                self._file(path, may_hold_keys=why_closed is Closed.CONFIGURATION)
        if parts:
            self._keep(f"skill:{route.name}", "\n".join(parts))
