"""`init`: creates what is missing in a vault, and installs the chat skill."""

import os
import re
import shutil
from collections.abc import Callable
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
from assistant_test.settings import loader, splicing
from assistant_test.settings.schema import DEFAULT_BACKEND
from assistant_test.text.strings import digest
from assistant_test.workspace import locations
from assistant_test.workspace.chat_skills import (
    chat_skills,
    is_ours,
    is_outdated,
    missing_rules,
    with_additions,
)
from assistant_test.workspace.workspace import Workspace

FileOutcome = Literal["created", "replaced", "updated", "kept"]
_NOT_CHOSEN = "# You have not chosen a backend yet, so this is the free one."


class InitResult(Record):
    """What `init` did."""

    vault: str
    project: str
    files: dict[str, FileOutcome]
    backend: str
    best_backend: str
    """The best that this machine seems able to run. It is never chosen unasked."""
    channel: str | None = None
    """The channel that it found, and put in the settings."""
    bot: FoundBot | None = None
    foreign_skills: list[str] = []
    """Skills that are not ours, in the place of ours. `force` replaces them, and keeps a copy."""
    missing_rules: list[str] = []
    """The permission rules that the chat skills need, and the project lacks."""


def vault_to_set_up(given: Path | str | None) -> Path:
    if given and not os.path.lexists(folder := Path(given).expanduser()):
        folder.mkdir(parents=True)
    return locations.find_vault(given) or Path.cwd().resolve()


def initialise(
    vault: Path, project: Path | str | None, backend: str | None, *, force: bool
) -> InitResult:
    """`force` renews the chat skills. Cases and settings are the owner's, and lose nothing."""

    def reopen() -> Assistant:
        return Workspace.open(vault, project).assistant

    folder, tests = reopen().project, vault / files.TESTS
    note = tests / loader.FILE_NAME
    wanted = {
        tests / "cases.md": _template("cases.md"),
        note: new_settings(backend),
        **(skills := chat_skills(folder)),
        tests / ".gitignore": _template("gitignore"),
    }
    done: dict[str, FileOutcome] = {}
    for path, text in wanted.items():
        if not os.path.lexists(path):
            files.write_atomically(path, text, private=path.name == "cases.md")
            done[str(path)] = "created"
        elif path in skills and (force or is_outdated(text_of(path))):
            done |= _renew(path, text)
        else:
            done[str(path)] = "kept"
    before = text_of(note)
    if backend:
        _choose_backend(note, backend, reopen().settings.backend)
    is_meant = bool(project) or done[str(note)] == "created"  # and not just where we are now
    if is_meant and folder != vault and not loader.has_key(note, "project"):
        splicing.set_key(note, "project", locations.project_setting(vault, folder))
    bot, channel = adopt_bot_or_channel(reopen)
    if text_of(note) != before and done[str(note)] == "kept":
        done[str(note)] = "updated"
    settings = reopen().settings
    if is_meant or settings.project or folder == vault or (folder / "CLAUDE.md").is_file():
        locations.remember(vault, folder, settings.project)
    return InitResult(
        vault=str(vault),
        project=str(folder),
        files=done,
        backend=settings.backend,
        best_backend=best_backend().name,
        channel=channel,
        bot=bot,
        foreign_skills=list(map(str, foreign_skills(folder))),
        missing_rules=missing_rules(folder),
    )


def new_settings(backend: str | None) -> str:
    chosen = f"backend: {backend}" if backend else f"{_NOT_CHOSEN}\nbackend: {DEFAULT_BACKEND}"
    return Template(_template("settings.md")).safe_substitute(properties=chosen)


def has_chosen_a_backend(assistant: Assistant) -> bool:
    """The one that `init` wrote for want of a choice is none."""
    note = assistant.tests / loader.FILE_NAME
    if assistant.settings.backend != DEFAULT_BACKEND:
        return True
    return note.exists() and loader.has_key(note, "backend") and _NOT_CHOSEN not in text_of(note)


def _choose_backend(note: Path, backend: str, current: str) -> None:
    if backend != current:
        splicing.set_key(note, "backend", backend)
    text = files.read_text(note, exact=True)
    if _NOT_CHOSEN in text:
        chosen = re.sub(rf"{re.escape(_NOT_CHOSEN)}\r?\n", "", text)
        files.write_atomically(note, chosen, private=False, unless_changed_from=text)


def foreign_skills(project: Path) -> list[Path]:
    """Those that have the name of one of ours, so that the chat cannot reach this program."""
    return [path for path in chat_skills(project) if path.is_file() and not is_ours(text_of(path))]


def adopt_bot_or_channel(reopen: Callable[[], Assistant]) -> tuple[FoundBot | None, str | None]:
    """Writes the settings for the way in which the owner's messages arrive."""
    bot, assistant = adopt_bot(reopen), reopen()
    path = assistant.tests / loader.FILE_NAME
    is_set = loader.has_key(path, "channel")  # by the owner, even with no value
    if is_set or not assistant.channels or assistant.settings.launch == "bot":
        return bot, None
    channel = short_name(assistant.channels[0])
    splicing.set_key(path, "channel", channel)
    return bot, channel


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
    reports = ("????-??-??-*.json", "report.md", "compare.md", "explain-*.md")
    leftovers = shutil.ignore_patterns(*reports, ".history", "baselines", "__pycache__")
    shutil.copytree(source, target, ignore=leftovers, copy_function=_add, dirs_exist_ok=True)
    return target.resolve()


def _add(source: str, target: str) -> None:
    if not os.path.lexists(target):
        shutil.copy2(source, target)


def _template(name: str) -> str:
    return resources.files(__package__).joinpath("templates", name).read_text(encoding="utf-8")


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
