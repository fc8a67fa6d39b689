"""Finds what `fact: [[NOTE]] KEY` stands for in the vault."""

from collections.abc import Iterable

from assistant_test.checks import arguments, note_facts
from assistant_test.data.look_ups import Fact
from assistant_test.disk import files
from assistant_test.disk.notes import Notes
from assistant_test.errors import AssistantTestError
from assistant_test.text.strings import did_you_mean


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
        texts[fact.note] = text if is_done else note_facts.altered(text, places)
    return texts
