"""`init`: creates what is missing in a vault, and installs the chat skill."""

import json
import os
import shutil
from importlib import resources
from pathlib import Path
from string import Template
from typing import Literal

from assistant_test.assistant.assistant import Assistant
from assistant_test.backends.registry import best_backend
from assistant_test.bot.setup import FoundBot, adopt_bot
from assistant_test.catalog.channels import short_name
from assistant_test.data.base import Record
from assistant_test.disk import files
from assistant_test.dryrun.tools.quoted_notes import text_of
from assistant_test.errors import AssistantTestError
from assistant_test.settings import loader
from assistant_test.settings.schema import DEFAULT_BACKEND
from assistant_test.text.strings import digest
from assistant_test.workspace.chat_skills import chat_skills, is_ours, with_additions
from assistant_test.workspace.workspace import Workspace, find_vault

FileOutcome = Literal["created", "replaced", "updated", "kept"]


class InitResult(Record):
    """What `init` did."""

    vault: str
    files: dict[str, FileOutcome]
    backend: str
    best_backend: str
    """The best that this machine seems able to run. It is never chosen unasked."""
    channel: str | None = None
    """The channel that it found, and put in the settings."""
    bot: FoundBot | None = None


def vault_to_set_up(given: Path | str | None) -> Path:
    if given and not os.path.lexists(folder := Path(given).expanduser()):
        folder.mkdir(parents=True)
    return find_vault(given) or Path.cwd().resolve()


def initialise(
    vault: Path, project: Path | str | None, backend: str | None, *, force: bool
) -> InitResult:
    """`force` renews the chat skills. Cases and settings are the owner's, and lose nothing."""
    folder = Workspace.open(vault, project).assistant.project
    properties = [f"backend: {backend or DEFAULT_BACKEND}"]
    if folder != vault:
        properties.append(f"project: {json.dumps(str(folder), ensure_ascii=False)}")
    tests = vault / files.TESTS
    note = tests / loader.FILE_NAME
    wanted = {
        tests / "cases.md": _fill("cases.md"),
        note: _fill("settings.md", properties="\n".join(properties)),
        **(skills := chat_skills(vault, folder)),
        tests / ".gitignore": _fill("gitignore"),
    }
    done: dict[str, FileOutcome] = {}
    for path, text in wanted.items():
        if not os.path.lexists(path):
            files.write_atomically(path, text, private=path.name == "cases.md")
            done[str(path)] = "created"
        elif force and path in skills:
            done |= _renew(path, text)
        else:
            done[str(path)] = "kept"
    is_switched = backend not in (None, Workspace.open(vault, project).assistant.settings.backend)
    if backend and is_switched:
        loader.set_key(note, "backend", backend)
    if is_moved := bool(project) and folder != vault and not loader.has_key(note, "project"):
        loader.set_key(note, "project", str(folder))
    bot = adopt_bot(lambda: Workspace.open(vault, project).assistant)
    assistant = Workspace.open(vault, project).assistant
    channel, settings = _set_channel(assistant), str(note)
    if (channel or is_switched or is_moved or (bot and bot.settings)) and done[settings] == "kept":
        done[settings] = "updated"
    return InitResult(
        vault=str(vault),
        files=done,
        backend=assistant.settings.backend,
        best_backend=best_backend().name,
        channel=channel,
        bot=bot,
    )


def _set_channel(assistant: Assistant) -> str | None:
    """Unless the owner has written that setting, even with no value."""
    path = assistant.tests / loader.FILE_NAME
    is_behind_a_bot = assistant.settings.launch == "bot"
    if loader.has_key(path, "channel") or not assistant.channels or is_behind_a_bot:
        return None
    name = short_name(assistant.channels[0])
    loader.set_key(path, "channel", name)
    return name


def copy_example(target: Path, *, force: bool) -> Path:
    """With `force`, an earlier copy gets back the files that it lacks. Nothing is replaced."""
    package = Path(__file__).parents[1]
    source = package / "_example"
    if not source.is_dir():
        source = package.parent / "vault_example"
    if target.is_file() or files.entries(target):
        is_a_copy = text_of(target / "CLAUDE.md") == text_of(source / "CLAUDE.md")
        if not (force and is_a_copy):
            raise AssistantTestError(
                f"{target} is not empty, so it was left alone. Name a new folder for the example."
            )
    # A checkout's example may have been run.
    leftovers = shutil.ignore_patterns(
        "????-??-??-*.json",
        "report.md",
        "compare.md",
        "explain-*.md",
        ".history",
        "baselines",
        "__pycache__",
    )
    shutil.copytree(source, target, ignore=leftovers, copy_function=_add, dirs_exist_ok=True)
    return target.resolve()


def _add(source: str, target: str) -> None:
    if not os.path.lexists(target):
        shutil.copy2(source, target)


def _fill(name: str, **values: str) -> str:
    template = resources.files(__package__).joinpath("templates", name).read_text(encoding="utf-8")
    return Template(template).safe_substitute(values)


def _renew(path: Path, text: str) -> dict[str, FileOutcome]:
    """A skill of ours keeps the owner's additions. One that the owner wrote is moved aside."""
    done: dict[str, FileOutcome] = {str(path): "replaced"}
    if is_ours(old := text_of(path)):
        text = with_additions(text, old)
    elif path.is_file():
        aside = path.with_name(f"{path.name}.{digest(path.read_bytes())[:6]}.old")
        shutil.copy2(path, aside)
        done[str(aside)] = "created"
    files.write_atomically(path, text, private=False)
    return done
