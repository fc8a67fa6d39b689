"""Drafts for an assistant with no history, from its skills and its notes. It calls no model."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import PurePosixPath

import regex

from assistant_test.assistant.assistant import Assistant
from assistant_test.authoring import drafts
from assistant_test.authoring.drafting.fact_finder import FactFinder, FoundFact
from assistant_test.authoring.drafts import DELETES_NOTHING
from assistant_test.data.case import Case
from assistant_test.data.catalog import Route
from assistant_test.text.masking import redacted

TAG = "starter"
_SECTION = "Facts in your notes"
_NOTES_LOOKED_AT = 200
_MOST_FACTS = 6
_LONGEST_KEY, _LONGEST_VALUE, _LONGEST_MESSAGE = 30, 40, 200
_ABOUT_THE_NOTE = {
    *("aliases", "alias", "tags", "tag", "cssclasses", "title", "type", "status", "id", "uid"),
    *("date", "created", "updated", "modified", "source", "description", "name", "version"),
}
"""Properties that Obsidian and its plugins keep. Nobody asks for them."""
_EXAMPLE = re.compile(r"[\"“「]([^\"“”「」\n]{4,120})[\"”」]")
_FIRST_SENTENCE = re.compile(r".+?(?=[.。;；](?:\s|$)|。|$)", re.DOTALL)


def for_skills(assistant: Assistant) -> Iterator[Case]:
    """Each fails if its skill is lost, shadowed or no longer chosen."""
    for route in assistant.catalog:
        if route.is_skill and (message := _request_for(route)):
            yield drafts.draft(message, route.name, tags=[TAG])


def _request_for(skill: Route) -> str | None:
    """An example that its description quotes, or else what the description says that it does."""
    if skill.barred or not skill.offered:
        return f"/{skill.name}" if skill.can_be_typed else None
    if examples := _EXAMPLE.findall(skill.description):
        return str(max(examples, key=len)).strip(" ,")
    found = _FIRST_SENTENCE.match(" ".join(skill.description.split()))
    return found[0][:_LONGEST_MESSAGE] if found else None


def for_notes(assistant: Assistant) -> Iterator[Case]:
    """A question for one fact of each of a few notes, from as many folders as there are."""
    finder, facts = FactFinder(assistant), list[FoundFact]()
    for name in _likeliest_notes(assistant):
        facts += islice(filter(_can_be_asked_for, finder.keyed_in(name)), 3)
    keys, folders, asked = Counter(each.key for each in facts), Counter[str](), set[str]()
    for _ in range(_MOST_FACTS):
        left = [each for each in facts if each.note not in asked]
        if not left:
            return
        # A figure cannot be guessed, and a key that many notes have is a template's.
        fact = min(left, key=lambda e: (not e.has_a_figure, folders[_folder(e)], keys[e.key]))
        asked.add(fact.note)
        folders[_folder(fact)] += 1
        checks = [fact.check, DELETES_NOTHING]
        yield drafts.draft(_question_for(fact), "", checks=checks, tags=[TAG], section=_SECTION)


def _likeliest_notes(assistant: Assistant) -> list[str]:
    """Those in the folders that the assistant is told of come first, and then the newest."""
    told = " ".join([*assistant.instructions.values(), *(each.body for each in assistant.catalog)])
    instructions = set(map(assistant.label, assistant.instructions))
    stamps, ranked = assistant.notes.stamps, []
    tops = {top: top in told for top in {name.partition("/")[0] for name in stamps}}
    for name, (_, changed, _) in stamps.items():
        is_a_topic = not re.search(r"\d{4}|template|README|SKILL|CLAUDE", name, re.IGNORECASE)
        if name.endswith(".md") and is_a_topic and name not in instructions:
            ranked.append((not tops[name.partition("/")[0]], -changed, name))
    return [name for _, _, name in sorted(ranked)[:_NOTES_LOOKED_AT]]


def _can_be_asked_for(fact: FoundFact) -> bool:
    line = f"{fact.key}: {fact.values[0]}"
    is_short = len(fact.key) <= _LONGEST_KEY and len(fact.values[0]) <= _LONGEST_VALUE
    is_plain = len(fact.values) == 1 and len(fact.values[0].split()) <= 3
    is_filled_in = not re.search(r"[{<\[(]|_{2}", line) and len(fact.values[0]) > 1
    is_a_fact = fact.key.lower() not in _ABOUT_THE_NOTE and redacted(line) == line
    return is_short and is_plain and is_filled_in and is_a_fact


def _folder(fact: FoundFact) -> str:
    return str(PurePosixPath(fact.note).parent)


def _question_for(fact: FoundFact) -> str:
    topic, key = (re.sub(r"[-_]", " ", each) for each in (PurePosixPath(fact.note).stem, fact.key))
    if regex.search(r"\p{Han}", topic + key):
        return f"我的笔记里，{topic}的{key}是什么？"
    return f"What does my note on {topic} give as the {key}?"
