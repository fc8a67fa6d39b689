"""Lets a row follow a skill that was renamed, or a note that was moved."""

import re

from assistant_test.checks.case_spec import name_and_argument
from assistant_test.data.case import Case
from assistant_test.data.comparison import Cause
from assistant_test.data.repairs import Rewording
from assistant_test.disk.notes import Notes
from assistant_test.text import links

_TOOL_RULES = {"calls", "once", "never", "fails", "refuse"}
_PATH_LISTS = {"reads", "reads-only", "writes", "deletes", "keeps", "no-duplicates"}
_NAME_FILES = {*_TOOL_RULES, *_PATH_LISTS, "needs", "attach", "file", "fact"}
_BEFORE_A_PATH = r"(?:(?<=[:：,，(\"`“])|(?<=[:：,，] )|(?<=\./))"
_AFTER_A_PATH = r"(?=\s*$|[,，)\"`”]| is | under )"
_TEXT_OF_A_FILE = re.compile(r"(?=\s(?:contains|lacks)\s)")


def replacements_for(move: Cause, case: Case, notes: Notes) -> list[Rewording]:
    """A prohibition follows too, or it would be about nothing."""
    old, new, found = move.name, move.to or move.name, []
    if move.kind == "skill" and old.casefold() in case.routes:
        found.append(Rewording(what="route", old=old.casefold(), new=new))
    for entry in case.checks_text:
        if name_and_argument(entry)[0] in _NAME_FILES:
            start, *text = _TEXT_OF_A_FILE.split(entry, maxsplit=1)
            if move.kind == "skill":
                followed = _with_skill(start, old, new)
            else:
                followed = _with_note(start, old, new, notes)
            if followed != start:
                found.append(Rewording(what="check", old=entry, new="".join([followed, *text])))
    return found


def _with_skill(entry: str, old: str, new: str) -> str:
    name = re.escape(old)
    pattern = rf"(Skill\((?:skill:)?){name}(?=[:) ])|(skills/){name}(?=/)"
    return re.sub(pattern, lambda found: (found[1] or found[2]) + new, entry, flags=re.IGNORECASE)


def _with_note(entry: str, old: str, new: str, notes: Notes) -> str:
    def relinked(link: re.Match[str]) -> str:
        if not links.means(link[1].strip(), old) or notes.linked(link[1].strip()):
            return link[0]
        stem = new.rpartition("/")[2].removesuffix(".md")
        target = stem if notes.linked(stem) == [new] else new.removesuffix(".md")
        return link[0].replace(link[1], target, 1)

    def renamed(path: re.Match[str]) -> str:
        name = new if path[0] == old else new.removesuffix(".md")
        is_quoted = path.string[path.start() - 1] in '"`“('
        return f'"{name}"' if re.search("[,，;；]", name) and not is_quoted else name

    spellings = "|".join(re.escape(each) for each in (old, old.removesuffix(".md")))
    if name_and_argument(entry)[0] != "fact":  # what follows its link is a key
        entry = re.sub(f"{_BEFORE_A_PATH}(?:{spellings}){_AFTER_A_PATH}", renamed, entry)
    return links.WIKILINK.sub(relinked, entry)
