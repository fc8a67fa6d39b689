"""Reads and compares phone numbers, and other digits that are written in groups."""

from collections.abc import Iterator

import regex

from assistant_test.values.kinds import Code, Mention
from assistant_test.values.numbers import CHINESE_DIGITS, FIGURE, whole_numbers_in

SHORTEST_CODE = 4
"""So many digits are seldom in a longer number by chance."""
_SHORTEST_PHONE = 7
_GROUPS = regex.compile(
    r"(?<!\d[.,]?)(?:\d+(?:\.\d+){2,}+"
    r"|(?=(?:[ ()+/-]{0,3}\d){7})(?:\+|\(\+?(?=\d+\)))?\d++"
    r"(?:(?:-|(?<=\+\d+) | (?=\d{3})|(?<!-\d+) (?=\d\d)"
    r"| ?\(|\) ?-?|(?<=\b0\d+) ?/ ?)\d++(?![.,]\d))*+(?![.,]\d))"
)
_RANGE = regex.compile(r"[1-9]\d*0-[1-9]\d*0|(?:19|20)\d\d-(?:19|20)\d\d")


def codes_in(text: str, language: str | None) -> Iterator[Mention]:
    for found in _GROUPS.finditer(text):
        written = found[0]
        code = Code(tuple(regex.findall(r"\d+", written)), has_plus="+" in written)
        if regex.fullmatch(FIGURE, written) or _RANGE.fullmatch(written):
            continue
        if len(code.digits) < _SHORTEST_PHONE or regex.fullmatch(r"\d{1,3}(\.\d{1,3}){3}", written):
            if "." in written:  # a version or an IP address, which has one spelling
                yield Mention(*found.span(), written, ())
            continue
        parts: tuple[Mention, ...] = ()
        if regex.fullmatch(r"[1-9]\d* \d+|\+\d+|\(\d+", written):  # they may be ordinary numbers
            parts = whole_numbers_in(text, *found.span())
        yield Mention(*found.span(), written, (code,), parts=parts)


def is_same_code(wanted: Code, given: Code) -> bool:
    """A phone number may be given with an area's code, and with or without its country's."""
    if wanted.digits == given.digits:
        return True
    if min(len(wanted.digits), len(given.digits)) < _SHORTEST_PHONE:
        return False
    if wanted.digits[-6:] != given.digits[-6:]:
        return False
    tails = ("".join(given.groups[at:]) for at in range(len(given.groups)))
    if not wanted.has_plus and wanted.digits in tails:
        return True
    import phonenumbers  # only two spellings of one phone number need it

    one, other = (
        regex.sub("^00", "+", "+" * each.has_plus + each.digits) for each in (wanted, given)
    )
    same = (phonenumbers.MatchType.EXACT_MATCH, phonenumbers.MatchType.NSN_MATCH)
    return "+" in one + other and phonenumbers.is_number_match(one, other) in same


def pattern_for(digits: str, *, anywhere: bool) -> str:
    """The digits however one line splits them. `anywhere` also finds them in a longer number."""
    each = [f"[{digit}{CHINESE_DIGITS[int(digit)]}]".replace("〇", "〇零") for digit in digits]
    if len(digits) >= 6:
        split = r"(?:[,'.](?=\d{3})|[ ()-]{1,3})?" if anywhere else "[ -]?"
    else:  # 2030 is not "20-30 minutes", but a secret stays one however it is split
        split = r"(?:[ -]|[,'](?=\d{3}))?" if anywhere else " ?"
    pattern = f"(?:{split.join(each)}|{'(?:[ .-]|, )'.join(each)})"
    digit = rf"[\d{CHINESE_DIGITS}零]"
    return pattern if anywhere else rf"(?<!{digit}[ .,:/-]?|-){pattern}(?![ .,:/-]?{digit})"
