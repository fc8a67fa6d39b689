"""Other tools' assertions as our checks. One that has no true equivalent is listed, never bent."""

import re
from dataclasses import dataclass, field
from typing import Any

from assistant_test.authoring.drafts import free_text
from assistant_test.authoring.importing.fields import (
    Fields,
    described,
    flag_of,
    key_of,
    listed,
    names,
    text_of,
)
from assistant_test.cases import cells
from assistant_test.checks import arguments
from assistant_test.checks.case_spec import read_spec
from assistant_test.data.case import Case
from assistant_test.text.strings import excerpt

_TYPE = names("type kind assertion_type operator op")
_VALUE = names("value values terms keywords strings substring needle expected text target")
_PATTERN = names("pattern patterns regex")
_PROSE = names("text description criteria criterion rubric statement assertion expectation check")
_ALSO_FIELDS = (*_PROSE, *names("content pattern match present"))
"""As a key, each is a part of an assertion, though some kinds have that name too."""
_NEGATION = re.compile(r"(?:does|must|should|shall)?not(?!e)|never|without|no(?=match|tool|skill)")
_ABOUT_THE_REPLY = re.compile(r"^(?:expected|expect|output|response|reply|stdout|must|should)+")
_THE_REPLY = names("output response reply last_message text stdout content answer")
_FORBIDDING = names(
    "forbid forbidden forbidden_keywords forbidden_phrases forbidden_strings excludes exclude"
    " absent absence unexpected banned"
)
_SOUNDS_NEGATIVE = re.compile("absen|forbid|exclu|anti|neg|avoid|prohibit|^no|lack|omit")
_LONGEST_TERM = 4
_LITERAL = re.compile(r"(?:[^\\.^$*+?()\[\]{}|]|\\\W)+")
_SPELLINGS = {
    "contains": "contains icontains present contain includes include content substring keyword"
    " keywords mentions mention contains_text text_contains file_contains phrases strings",
    "matches": "regex regexp matches match pattern patterns matches_regex regex_match"
    " contains_regex",
    "all": "contains_all icontains_all contain_all include_all includes_all",
    "any": "contains_any icontains_any contain_any include_any includes_any",
    "equals": "equals equal exact exact_match",
    "starts": "starts_with",
    "ends": "ends_with",
    "judge": "llm llm_rubric llm_judge judge rubric g_eval model_graded_closedqa statement",
    "agrees": "factuality model_graded_factuality",
    "file": "file_exists file_created files_exist",
    "skill": "skill_used skill_invoked skill_triggered skill_called",
    "tool": "tool_used tool_called tool_call tool_calls tools_used tools_called",
    "latency": "latency",
}
_KINDS = {name: kind for kind, spellings in _SPELLINGS.items() for name in names(spellings)}
_ANCHORED = {"equals": r"\A\s*{}\s*\Z", "starts": r"\A\s*{}", "ends": r"{}\s*\Z"}
_ENDS_AN_ENTRY = re.compile(r"(?<!\\)((?:\\\\)*)\\?([;；\"`\n“”])")
Checks = list[tuple[str, str]]
"""Each as `Expectations.add` takes it. There are none for what has no equivalent."""


@dataclass
class Expectations:
    """What one entry expects, in our terms, and all of it that could not be carried over."""

    routes: list[str] = field(default_factory=list)
    ruled_out: list[str] = field(default_factory=list)
    contains: list[str] = field(default_factory=list)
    checks: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)

    def add(self, name: str, argument: str) -> None:
        """`name` is that of a check, or of one of the lists."""
        if name in ("routes", "ruled_out", "contains"):
            getattr(self, name).append(argument)
        elif name == "matches":  # the marks that would end or quote an entry become escapes
            self._check(name, _ENDS_AN_ENTRY.sub(lambda m: f"{m[1]}\\u{ord(m[2]):04x}", argument))
        elif name != "judge":
            self._check(name, argument)
        elif argument.strip():
            self._check(name, free_text(argument))

    def _check(self, name: str, argument: str) -> None:
        """Only in a form that reads back as the same text, and that lint accepts."""
        is_quoted = name == "file" and '" contains "' in argument
        forms = [argument] if is_quoted else [argument, f'"{argument}"', f"`{argument}`"]
        if name == "forbid" and re.search("[,，]", argument):  # bare, it would read as a list
            forms.remove(argument)
        for form in forms:
            entry = f"{name}: {form}"
            is_whole = cells.read_entries(f"{entry}; soft") == [entry, "soft"]
            is_valid = is_whole and not read_spec(Case(id=0, checks_text=[entry])).errors
            if is_valid and (is_quoted or arguments.text(form) == argument):
                self.checks.append(entry)
                return
        self.lost.append(f"`{name}: {excerpt(argument, 60)}` cannot be written as a check")

    def carry(self, given: Any) -> None:
        """Prose, `{type, value}`, or `{TYPE: value, ...}`."""
        if isinstance(given, list) or given is None:
            self.lost.append("a list inside a list of assertions")
        elif not isinstance(given, dict):
            self.add("judge", text_of(given) or "")
        elif (kind := Fields(given).text(_TYPE)) or not any(map(is_kind, given)):
            self._carry_one(kind or "statement", given)
        else:
            for name, value in given.items():
                if is_kind(name):
                    self.carry_named(name, value)
                elif key_of(name) not in (*_PROSE, "id", "name", "weight"):
                    self.lost.append(f"the assertion `{name}`")

    def carry_named(self, kind: str, value: Any) -> None:
        parts = value if isinstance(value, dict) else {"value": value}
        self._carry_one(kind, {"type": kind, **parts})

    def _carry_one(self, kind: str, given: dict[Any, Any]) -> None:
        checks = _checks_for(kind, Fields(given))
        for check in checks:
            self.add(*check)
        if not checks:
            self.lost.append(f"the assertion {{{described(given)}}}")


def is_kind(name: object) -> bool:
    return _without_negation(key_of(name))[0] in _KINDS and key_of(name) not in _ALSO_FIELDS


def _without_negation(key: str) -> tuple[str, bool]:
    """The type without its `not`, and whether it had one."""
    bare, negations = _NEGATION.subn("", key, count=1)
    bare = _ABOUT_THE_REPLY.sub("", bare) or bare
    return ("contains", not negations) if bare in _FORBIDDING else (bare, bool(negations))


def _checks_for(typed: str, fields: Fields) -> Checks:
    name, is_negated = _without_negation(key_of(typed))
    mode = key_of(fields.take(["match"]) or "contains")
    is_negated ^= (mode == "notcontains") ^ _is_turned_round(fields)
    file, is_elsewhere = _subject(fields)
    kind, values = _kind_and_values(_KINDS.get(name), fields)
    texts = [text for text in map(text_of, values) if text and not text.startswith("file://")]
    is_plain = len(texts) == len(values) and mode in ("contains", "notcontains")
    # Prose under a negative type may say what is wanted, or what is not.
    is_unclear = kind is None and (is_negated or _SOUNDS_NEGATIVE.search(name))
    if is_elsewhere or is_unclear or not is_plain:
        return []
    match kind:
        case "contains":
            return _contains(texts, is_negated, file)
        case "all" | "any":
            return _several(kind, texts, is_negated, file)
        case "matches":
            return _matches(texts, is_negated, file, fields)
        case "equals" | "starts" | "ends" if len(texts) == 1 and not (is_negated or file):
            return [("matches", _ANCHORED[kind].format(_escaped(texts[0].strip())))]
        case "judge" | "agrees" | None if not file:
            lead = "This is not so: " if is_negated else ""
            lead += "The reply agrees with this: " if kind == "agrees" else ""
            return [("judge", lead + each) for each in texts]
        case "file" if not is_negated:
            return [("file", each) for each in ([file] if file else texts)]
        case "skill":
            return _skills(texts or fields.texts(["skill"]), is_negated)
        case "tool":
            return _tools(fields.texts(names("tool tools tool_name")) or texts, is_negated, fields)
        case "latency" if not is_negated and (limit := fields.text(["threshold"])).isdecimal():
            return [("max-seconds", f"{int(limit) / 1000:g}")]
    return []


def _is_turned_round(fields: Fields) -> bool:
    is_turned = flag_of(fields.take(names("negate negated not invert"))) is True
    has_value = any(each in fields for each in (*_VALUE[:6], *_PATTERN, "text", "path", "tool"))
    for each in names("expected expect should_match should_exist present exists should_pass"):
        if has_value and (wanted := flag_of(fields.peek(each))) is not None:
            is_turned ^= not wanted
            fields.take([each])
    return is_turned


def _kind_and_values(kind: str | None, fields: Fields) -> tuple[str | None, list[Any]]:
    """With no kind they are prose: the type is unknown, or its value is only described."""
    needs_a_value = kind in ("contains", "matches")
    if needs_a_value and (patterns := fields.take_all(_PATTERN)):
        return "matches", patterns
    if kind == "judge":
        return kind, listed(fields.take(["value", *_PROSE]))
    is_a_sentence = len((text_of(fields.peek("text")) or "").split()) > _LONGEST_TERM
    own = [each for each in _VALUE if each != "text" or not is_a_sentence]
    if kind and ((values := listed(fields.take(own))) or not needs_a_value):
        return kind, values
    return None, listed(fields.take(_PROSE))


def _subject(fields: Fields) -> tuple[str | None, bool]:
    """The file that it looks at; and whether it looks at something that we do not."""
    where = fields.take(names("focus field transform source"))
    has_value = any(each in fields for each in (*_VALUE[:-1], *_PATTERN, *_PROSE))
    where = where or (fields.take(["target"]) if has_value else None)
    file = text_of(fields.take(names("path file filename file_path")))
    if isinstance(where, dict):
        return (file := text_of(where.get("path"))), file is None
    understood = (*_THE_REPLY, "file") if file else _THE_REPLY
    return file, where is not None and key_of(where) not in understood


def _contains(texts: list[str], is_negated: bool, file: str | None) -> Checks:
    if file:
        return [] if is_negated else [("file", f'"{file}" contains "{each}"') for each in texts]
    if is_negated:
        return [("forbid", each) for each in texts]
    return [("contains", each.strip()) for each in texts]


def _several(kind: str, texts: list[str], is_negated: bool, file: str | None) -> Checks:
    if len(texts) == 1:  # promptfoo also takes a list as one text with commas
        texts = [each.strip() for each in texts[0].split(",")]
    is_about_each = kind == ("any" if is_negated else "all")
    if is_about_each or len(texts) <= 1:
        return _contains(texts, is_negated, file)
    return [] if is_negated or file else [("matches", "(?i)" + "|".join(map(_escaped, texts)))]


def _escaped(text: str) -> str:
    return re.sub(r"[\\.^$*+?()\[\]{}|]", r"\\\g<0>", text)


def _unescaped(pattern: str) -> str:
    return re.sub(r"\\(.)", r"\1", pattern)


def _matches(patterns: list[str], is_negated: bool, file: str | None, fields: Fields) -> Checks:
    if is_negated or file:  # our checks of these take only plain texts
        parts = [part for each in patterns for part in each.removeprefix("(?i)").split("|")]
        is_plain = all(map(_LITERAL.fullmatch, parts)) and (is_negated or len(parts) == 1)
        return _contains(list(map(_unescaped, parts)), is_negated, file) if is_plain else []
    checks, flags = [], fields.text(["flags"])
    ignores_case = flag_of(fields.take(names("ignore_case case_insensitive")))
    if ignores_case or flag_of(fields.take(["casesensitive"])) is False:
        flags += "i"
    for source in patterns:
        slashed = re.fullmatch(r"/(.+)/([gimsu]+)", source, re.DOTALL)
        body, more = slashed.groups() if slashed else (source, "")
        own = "".join(each for each in "is" if each in flags + more)
        checks.append(("matches", f"(?{own}){body}" if own else body))
    return checks


def _skills(skills: list[str], is_negated: bool) -> Checks:
    return [("ruled_out" if is_negated else "routes", each) for each in skills]


def _tools(tools: list[str], is_negated: bool, fields: Fields) -> Checks:
    least, most = (text_of(fields.take([each])) for each in ("min", "max"))
    if least not in (None, "0", "1") or most not in (None, "0") or (least, most) == ("0", None):
        return []  # it counts the calls
    is_negated ^= most == "0"
    wanted = fields.text(names("input_match input args"))
    if tools == ["Skill"] and wanted:
        name = re.fullmatch(r"(?:.*[\"^:)?]|\\b|\\s[*+])?([\w-]{2,})(?:\\?\"|\$|\\b)*", wanted)
        return _skills([name[1]] if name and "|" not in wanted else [], is_negated)
    if wanted and (not _LITERAL.fullmatch(wanted) or re.search(r"[\"()]", wanted)):
        return []
    inside = f"(*{_unescaped(wanted)}*)" if wanted else ""
    return [("never" if is_negated else "calls", each + inside) for each in tools]
