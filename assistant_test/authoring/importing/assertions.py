"""Other tools' assertions as our checks. One that has no true equivalent is listed, never bent."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from assistant_test.authoring.importing.case_builder import CaseBuilder
from assistant_test.authoring.importing.fields import (
    Fields,
    described,
    flag_of,
    key_of,
    listed,
    names,
    text_of,
)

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


@dataclass(frozen=True)
class _Assertion:
    values: list[str]
    is_negated: bool
    file: str | None
    """If it is about a file, and not the reply."""
    fields: Fields


Carrier = Callable[[_Assertion, CaseBuilder], bool]
"""Returns False, having added nothing, if the assertion cannot be carried over."""


def carry(given: Any, into: CaseBuilder) -> None:
    """Prose, `{type, value}`, or `{TYPE: value, ...}`."""
    if not isinstance(given, dict):
        if (prose := text_of(given)) is None:
            into.lost.append("a list inside a list of assertions")
        return into.statement(prose or "")
    fields = Fields(given)
    if kind := fields.text(_TYPE):
        return _typed(kind, fields, given, into)
    if any(map(is_kind, given)):
        for name, value in given.items():
            if is_kind(name):
                carry_named(name, value, into)
            elif key_of(name) not in (*_PROSE, "id", "name", "weight"):
                into.lost.append(f"the assertion `{name}`")
        return None
    return _typed("statement", fields, given, into)


def carry_named(kind: str, value: Any, into: CaseBuilder) -> None:
    given = {"type": kind, **(value if isinstance(value, dict) else {"value": value})}
    _typed(kind, Fields(given), given, into)


def is_kind(name: object) -> bool:
    return _kind_of(key_of(name))[0] in _CARRIERS and key_of(name) not in _ALSO_FIELDS


def _kind_of(key: str) -> tuple[str, bool]:
    """The kind without its `not`, and whether it had one."""
    bare, negations = _NEGATION.subn("", key, count=1)
    bare = _ABOUT_THE_REPLY.sub("", bare) or bare
    return ("contains", not negations) if bare in _FORBIDDING else (bare, bool(negations))


def _typed(kind: str, fields: Fields, given: dict[Any, Any], into: CaseBuilder) -> None:
    name, is_negated = _kind_of(key_of(kind))
    mode = key_of(fields.take(["match"]) or "contains")
    is_negated ^= (mode == "notcontains") ^ _is_turned_round(fields)
    file, is_elsewhere = _subject(fields)
    carrier, values = _carrier_and_values(name, fields)
    texts = [text for text in map(text_of, values) if text and not text.startswith("file://")]
    is_plain = len(texts) == len(values) and mode in ("contains", "notcontains")
    # Prose under a negative type may say what is wanted, or what is not.
    is_unclear = carrier is None and (is_negated or _SOUNDS_NEGATIVE.search(name))
    assertion = _Assertion(texts, is_negated, file, fields)
    if is_elsewhere or is_unclear or not (is_plain and (carrier or _judged)(assertion, into)):
        into.lost.append(f"the assertion {{{described(given)}}}")


def _is_turned_round(fields: Fields) -> bool:
    is_turned = flag_of(fields.take(names("negate negated not invert"))) is True
    has_value = any(each in fields for each in (*_VALUE[:6], *_PATTERN, "text", "path", "tool"))
    for each in names("expected expect should_match should_exist present exists should_pass"):
        if has_value and (wanted := flag_of(fields.peek(each))) is not None:
            is_turned ^= not wanted
            fields.take([each])
    return is_turned


def _carrier_and_values(name: str, fields: Fields) -> tuple[Carrier | None, list[Any]]:
    """With no carrier they are prose: the kind is unknown, or its value is only described."""
    if name in (*_CONTAINS, *_MATCHES) and (patterns := fields.take_all(_PATTERN)):
        return _matches, patterns
    carrier = _CARRIERS.get(name)
    if carrier is _judged:
        return carrier, listed(fields.take(["value", *_PROSE]))
    is_a_sentence = len((text_of(fields.peek("text")) or "").split()) > _LONGEST_TERM
    own = [each for each in _VALUE if each != "text" or not is_a_sentence]
    values = listed(fields.take(own)) if carrier else []
    if carrier and (values or name not in (*_CONTAINS, *_MATCHES)):
        return carrier, values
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


def _contains(assertion: _Assertion, into: CaseBuilder) -> bool:
    if assertion.file and assertion.is_negated:
        return False
    for text in assertion.values:
        if assertion.file:
            into.check("file", f'"{assertion.file}" contains "{text}"', as_typed=True)
        elif assertion.is_negated:
            into.check("forbid", text)
        else:
            into.contains.append(text.strip())
    return bool(assertion.values)


def _items(assertion: _Assertion) -> list[str]:
    """promptfoo also takes a list as one text with commas."""
    values = assertion.values
    if len(values) == 1:
        return [each.strip() for each in values[0].split(",")]
    return values


def _contains_all(assertion: _Assertion, into: CaseBuilder) -> bool:
    items = _items(assertion)
    if assertion.is_negated and len(items) > 1:  # one of them missing would do
        return False
    return _contains(replace(assertion, values=items), into)


def _contains_any(assertion: _Assertion, into: CaseBuilder) -> bool:
    items = _items(assertion)
    if assertion.is_negated or len(items) <= 1:
        return _contains(replace(assertion, values=items), into)
    if not assertion.file:
        into.pattern("(?i)" + "|".join(map(_escaped, items)))
    return not assertion.file


def _escaped(text: str) -> str:
    return re.sub(r"[\\.^$*+?()\[\]{}|]", r"\\\g<0>", text)


def _anchored(form: str) -> Carrier:
    def carrier(assertion: _Assertion, into: CaseBuilder) -> bool:
        is_plain = len(assertion.values) == 1 and not (assertion.is_negated or assertion.file)
        if is_plain:
            into.pattern(form.format(_escaped(assertion.values[0].strip())))
        return is_plain

    return carrier


def _matches(assertion: _Assertion, into: CaseBuilder) -> bool:
    fields = assertion.fields
    flags = fields.text(["flags"])
    if flag_of(fields.take(names("ignore_case case_insensitive"))):
        flags += "i"
    if flag_of(fields.take(["casesensitive"])) is False:
        flags += "i"
    if assertion.is_negated or assertion.file:  # our checks of these take only plain texts
        parts = [part for each in assertion.values for part in each.removeprefix("(?i)").split("|")]
        is_plain = all(map(_LITERAL.fullmatch, parts)) and (assertion.is_negated or len(parts) == 1)
        plain = [re.sub(r"\\(.)", r"\1", part) for part in parts]
        return is_plain and _contains(replace(assertion, values=plain), into)
    for source in assertion.values:
        slashed = re.fullmatch(r"/(.+)/([gimsu]+)", source, re.DOTALL)
        own = "".join(sorted(set(flags + (slashed[2] if slashed else "")) & set("is")))
        body = slashed[1] if slashed else source
        into.pattern(f"(?{own}){body}" if own else body)
    return bool(assertion.values)


def _judged(assertion: _Assertion, into: CaseBuilder) -> bool:
    if not assertion.file:
        for prose in assertion.values:
            into.statement(f"This is not so: {prose}" if assertion.is_negated else prose)
    return bool(assertion.values) and not assertion.file


def _agrees(assertion: _Assertion, into: CaseBuilder) -> bool:
    statements = [f"The reply agrees with this: {each}" for each in assertion.values]
    return _judged(replace(assertion, values=statements), into)


def _file_exists(assertion: _Assertion, into: CaseBuilder) -> bool:
    if assertion.is_negated:
        return False
    paths = [assertion.file] if assertion.file else assertion.values
    for path in paths:
        into.check("file", path)
    return bool(paths)


def _skill_used(assertion: _Assertion, into: CaseBuilder) -> bool:
    skills = assertion.values or assertion.fields.texts(["skill"])
    (into.ruled_out if assertion.is_negated else into.routes).extend(skills)
    return bool(skills)


def _tool_used(assertion: _Assertion, into: CaseBuilder) -> bool:
    fields = assertion.fields
    tools = fields.texts(names("tool tools tool_name")) or assertion.values
    least, most = (text_of(fields.take([each])) for each in ("min", "max"))
    is_negated = assertion.is_negated != (most == "0")
    is_counted = (
        (least or "0") not in ("0", "1") or most not in (None, "0") or (least, most) == ("0", None)
    )
    wanted = fields.text(names("input_match input args"))
    if is_counted or not tools:
        return False
    if tools == ["Skill"] and wanted:
        name = re.fullmatch(r"(?:.*[\"^:)?]|\\b|\\s[*+])?([\w-]{2,})(?:\\?\"|\$|\\b)*", wanted)
        skills = [name[1]] if name and "|" not in wanted else []
        return _skill_used(_Assertion(skills, is_negated, None, Fields({})), into)
    if wanted and not (_LITERAL.fullmatch(wanted) and not re.search(r"[\"()]", wanted)):
        return False
    inside = "(*{}*)".format(re.sub(r"\\(.)", r"\1", wanted)) if wanted else ""
    for tool in tools:
        into.check("never" if is_negated else "calls", tool + inside)
    return True


def _latency(assertion: _Assertion, into: CaseBuilder) -> bool:
    milliseconds = assertion.fields.text(["threshold"])
    if is_plain := milliseconds.isdecimal() and not assertion.is_negated:
        into.check("max-seconds", f"{int(milliseconds) / 1000:g}")
    return is_plain


_CONTAINS = names(
    "contains icontains present contain includes include content substring keyword keywords"
    " mentions mention contains_text text_contains file_contains phrases strings"
)
_MATCHES = names(
    "regex regexp matches match pattern patterns matches_regex regex_match contains_regex"
)
_CARRIERS: dict[str, Carrier] = {
    name: carrier
    for kinds, carrier in (
        (_CONTAINS, _contains),
        (_MATCHES, _matches),
        (names("contains_all icontains_all contain_all include_all includes_all"), _contains_all),
        (names("contains_any icontains_any contain_any include_any includes_any"), _contains_any),
        (names("equals equal exact exact_match"), _anchored(r"\A\s*{}\s*\Z")),
        (names("starts_with"), _anchored(r"\A\s*{}")),
        (names("ends_with"), _anchored(r"{}\s*\Z")),
        (
            names("llm llm_rubric llm_judge judge rubric g_eval model_graded_closedqa statement"),
            _judged,
        ),
        (names("factuality model_graded_factuality"), _agrees),
        (names("file_exists file_created files_exist"), _file_exists),
        (names("skill_used skill_invoked skill_triggered skill_called"), _skill_used),
        (names("tool_used tool_called tool_call tool_calls tools_used tools_called"), _tool_used),
        (names("latency"), _latency),
    )
    for name in kinds
}
