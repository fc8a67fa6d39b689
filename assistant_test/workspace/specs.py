"""A case with all that the vault adds to it: standing rules, its own files, and its facts."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from assistant_test.assistant.assistant import Assistant
from assistant_test.assistant.visibility import Closed, holds_keys
from assistant_test.cases import cells
from assistant_test.checks import arguments, facts, note_facts
from assistant_test.checks.arguments import dated
from assistant_test.checks.case_spec import CaseSpec, read_spec
from assistant_test.data.case import Case
from assistant_test.data.look_ups import Fact
from assistant_test.disk import files
from assistant_test.disk.notes import Notes
from assistant_test.disk.patch import Patch
from assistant_test.dryrun.tools.fixtures import CLOCK, folder_of
from assistant_test.errors import AssistantTestError
from assistant_test.results import text_versions
from assistant_test.results.store import BASELINES
from assistant_test.text import links
from assistant_test.text.strings import did_you_mean

MAX_BYTES = 20 * files.MB
"""For an attachment, as for a Telegram bot's; and for all of one `given`."""
MAX_FILES = 2_000
INBOX = files.temp_in_dry_run() / "attachments"
_NOT_TO_GIVE = {"..", ".git", ".claude-plugin"}
_OUR_FOLDERS = {text_versions.FOLDER, BASELINES}


def spec_of(
    case: Case, assistant: Assistant, suite_checks: Iterable[str] = (), today: date | None = None
) -> CaseSpec:
    shared, always = _entries(suite_checks), _entries(assistant.settings.always)
    today = today or assistant.settings.today
    spec = read_spec(case, shared, today, always)
    for name in [] if spec.now else spec.fixtures:
        with suppress(AssistantTestError):  # lint names a folder that is missing
            frozen_at = files.read_text(folder_of(assistant.tests, name) / CLOCK).strip()
            return read_spec(case, [f"now: {frozen_at}", *shared], today, always)
    return spec


def _entries(texts: Iterable[str]) -> list[str]:
    return [entry for text in texts for entry in cells.read_entries(text)]


@dataclass(frozen=True)
class OwnFiles:
    """What is laid into the dry run for one case."""

    patch: Patch
    attachments: tuple[Path, ...]
    """Where the assistant finds each."""
    attached: list[str]
    """Their names in the vault."""


def own_files(spec: CaseSpec, assistant: Assistant) -> OwnFiles:
    """Raises ValueError with the fix."""
    given = {path: file for name in spec.given for path, file in _given(name, spec, assistant)}
    vault = assistant.tests.parents[1]  # like the cases, their files stay today's with `--at`
    sent: dict[Path, Path] = {}
    places, names = [], []
    for name in spec.attachments:
        name = links.target_of(name) or name
        if (place := Path(os.path.normpath(assistant.vault / name))) not in given:
            file = _attachment(name, vault, assistant)
            place = INBOX / file.name
            place = INBOX / str(len(sent)) / file.name if place in sent else place
            sent[place] = file
            names.append(file.relative_to(vault).as_posix())
        places.append(place)
    return OwnFiles(Patch(given | sent), tuple(places), names)


def _given(name: str, spec: CaseSpec, assistant: Assistant) -> Iterator[tuple[Path, Path]]:
    top = assistant.tests / files.GIVEN
    folder, label = top / name, f"{(files.TESTS / files.GIVEN).as_posix()}/"
    folder = next(filter(os.path.isdir, files.spellings(folder)), folder)
    if top.resolve() not in folder.resolve().parents:
        raise ValueError(f"`given: {name}` leads out of {label}. Name a folder in it.")
    found = sorted(path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    if not (found := [path for path in found if path.name != ".DS_Store"]):
        known = did_you_mean(name, (each.name for each in files.entries(top)), 0.6)
        raise ValueError(f"there is no file in {label}{name}/.{known or ' Put them there.'}")
    for file in found:
        relative = Path(dated(file.relative_to(folder).as_posix(), spec.today))
        if fault := _why_not_given(file, top, assistant.vault / relative, assistant):
            raise ValueError(f"{label}{name}/{file.relative_to(folder).as_posix()} {fault}.")
        yield assistant.vault / relative, file
    if len(found) > MAX_FILES or sum(map(os.path.getsize, found)) > MAX_BYTES:
        limit = f"{MAX_FILES:,} files or {MAX_BYTES // files.MB} MB"
        raise ValueError(f"{label}{name}/ is over the limit of {limit}. Keep what the case needs.")


def may_be_given(name: Path) -> bool:
    is_closed = holds_keys(name) or not _NOT_TO_GIVE.isdisjoint(name.parts)
    return bool(name.parts) and not is_closed and not name.is_relative_to(files.TESTS)


def _why_not_given(file: Path, top: Path, target: Path, assistant: Assistant) -> str | None:
    if top.resolve() not in file.resolve().parents or not file.is_file():
        return "is a link that leads out of its folder, or no plain file. Put the file itself there"
    if not may_be_given(Path(os.path.relpath(target, assistant.vault))):
        return "would be where the dry run lets nothing in. Remove it"
    if target.is_dir() or any(each.is_file() for each in target.parents):
        return "would put a file in a folder's place, or the reverse. Rename it"
    return None


def _attachment(name: str, vault: Path, assistant: Assistant) -> Path:
    path = Path(os.path.normpath(vault / os.path.expanduser(name)))
    path = next(filter(os.path.lexists, files.spellings(path)), path)
    if not os.path.lexists(path) and len(linked := assistant.notes.linked(name)) == 1:
        path = vault / linked[0]
    tests, real = assistant.tests.resolve(), path.resolve()
    if vault not in path.parents or not (vault in real.parents or tests in real.parents):
        raise ValueError(f"`attach: {name}` leads out of the vault. Put the file in it.")
    if not path.is_file():
        raise ValueError(
            f"`attach: {name}` is not a file. Give its path from the top of the vault."
        )
    ours = real.relative_to(tests).parts if tests in real.parents else ()
    is_kept_for_a_test = len(ours) > 1 and ours[0] not in _OUR_FOLDERS
    is_kept_for_a_test |= len(ours) == 1 and real.suffix not in (".md", ".json")
    if is_kept_for_a_test and not real.is_relative_to(assistant.recordings):
        why = Closed.KEYS if holds_keys(real) else None
    else:
        why = assistant.visibility.why_closed(assistant.vault / path.relative_to(vault))
        why = why or assistant.visibility.why_closed(path)
    if why:
        raise ValueError(f"`attach: {name}` {why}, so it is never shown.")
    if path.stat().st_size > MAX_BYTES:
        limit = f"the limit of {MAX_BYTES // files.MB} MB"
        raise ValueError(f"`attach: {name}` is over {limit}. Use a smaller file.")
    return path


def fact_in(notes: Notes, argument: str) -> Fact:
    """Raises ValueError with the fix."""
    _, heading, key = arguments.fact(argument)
    note = note_of_fact(notes, argument)
    try:
        places = note_facts.look_up(files.read_text(notes.path(note)), key, heading)
    except AssistantTestError as error:
        raise ValueError(error) from None
    except ValueError as error:
        raise ValueError(f"{note} {error}.") from None
    return Fact(note=note, values=list(places[0].values))


def note_of_fact(notes: Notes, argument: str) -> str:
    link = arguments.fact(argument)[0]
    found = notes.linked(link)
    if not found:
        stems = (name.rpartition("/")[2].removesuffix(".md") for name in notes.names)
        raise ValueError(f"there is no note [[{link}]].{did_you_mean(link, stems, 0.8)}")
    if len(found) > 1:
        raise ValueError(f"[[{link}]] may be {found[0]} or {found[1]}. Write its folder too.")
    return found[0]


def with_altered(notes: Notes, asked: Iterable[str]) -> dict[str, str]:
    """By note, its text with those facts altered."""
    texts: dict[str, str] = {}
    for argument in asked:
        (_, heading, key), fact = arguments.fact(argument), fact_in(notes, argument)
        text = texts.get(fact.note) or files.read_text(notes.path(fact.note), exact=True)
        places = note_facts.look_up(text, key, heading)
        is_done = list(places[0].values) != fact.values  # with another key of the same value
        texts[fact.note] = text if is_done else facts.altered(text, places)
    return texts
