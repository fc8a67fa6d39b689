"""Reads numbers, fractions and amounts of money, and digits in groups such as phone numbers."""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

import regex

from assistant_test.values.kinds import Code, Mention, Quantity
from assistant_test.values.languages import LETTER, any_of, as_key, has_decimal_comma

CHINESE_DIGITS = "〇一二三四五六七八九"
NUMERAL = f"[{CHINESE_DIGITS}零两十百千万]"
_TO_DIGITS = str.maketrans(f"{CHINESE_DIGITS}零两", "012345678902")
_POWERS = {"十": 10, "百": 100, "千": 1000, "万": 10**4, "亿": 10**8}
_SCALES = {
    **{name: size for name, size in _POWERS.items() if size >= 1000},
    **dict.fromkeys(["k", "thousand", "tausend"], 1000),
    **dict.fromkeys(["million", "millions", "millionen", "mio", "millón", "millones"], 10**6),
}
_CURRENCIES = {
    "$": "$ us$ usd dollar dollars us-dollar dólar dólares 美元 美金",
    "€": "€ eur euro euros 欧元",
    "£": "£ gbp pound pounds 英镑",
    "¥": "¥ cny rmb yuan 元 块 块钱 人民币",
    "chf": "chf franken",
}
_SIGN_OF = {name: sign for sign, names in _CURRENCIES.items() for name in names.split()}
_BEFORE_AMOUNT = r"(?:us\$|[$€£¥]|\b(?:usd|eur|gbp|cny|rmb|chf)|人民币)"

MINUS = rf"(?:(?<!{LETTER}|[\d)%°$€£¥\0-]|\d\p{{Han}}{{1,2}})-(?!0\d)|minus |negative |负|零下)"
"""A hyphen after a word or a figure joins things, and is not a sign."""
FIGURE = (
    r"(?<!\d)(?:\d{1,4}(?:[亿万千][\d一二两三四五六七八九]{1,4}(?![\d.]))+[百千万]?"
    r"|(?:\d{1,3} )?(?<![\d/])[1-9]\d?/[1-9]\d?(?![\d/]|[.,]\d)"
    r"|[1-9]\d{0,2}(?:(?:,\d\d)*(?:,\d{3})+(?:\.\d+)?|(?:\.\d{3})+(?:,\d+)?"
    r"|(?:'\d{3})+(?:[.,]\d+)?|(?: \d{3})+(?:[.,]\d+)?)(?!\d|\.\d)"
    r"|(?<!\d,)\d+,\d\d?(?!\d|[.,]\d)|0,\d+|\d+(?:\.\d+)?|(?<![\w.)\]\0])\.\d+)"
)
CHINESE_FIGURE = f"(?<!{NUMERAL})(?![百千万]){NUMERAL}{{1,12}}"
_SCALE = rf"(?: ?(?P<scale>{any_of(_SCALES)})(?!{LETTER}|[克米卡瓦]))?"
_AMOUNT = regex.compile(
    rf"(?P<minus>{MINUS})?(?:(?P<currency>{_BEFORE_AMOUNT}) ?(?P<figure>{FIGURE}){_SCALE}"
    rf"|(?P<figure>{FIGURE}|(?!一块){CHINESE_FIGURE}){_SCALE}(?:,-)? ?"
    rf"(?P<currency>{any_of(_SIGN_OF)})(?!{LETTER}|(?<=[$€£¥])\d))"
    r"(?:(?: and| und)? (?P<cents>\d\d?) cents?\b|(?<=块)(?P<tenths>\d)(?!\d)[毛角]?)?",
    regex.IGNORECASE,
)
_PRICE = regex.compile(r"\D*[$€£¥][\d.,]+")
_NUMBER = regex.compile(
    rf"(?P<minus>{MINUS})?(?:(?P<figure>{FIGURE}){_SCALE}"
    # One Chinese numeral is often a part of a word, unless a measure word follows it.
    rf"|(?=[^一][个位次片粒件本张岁度]|.[十百千万]|十{NUMERAL})(?P<figure>{CHINESE_FIGURE}))",
    regex.IGNORECASE,
)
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


def amounts_in(text: str, language: str | None) -> Iterator[Mention]:
    for found in _AMOUNT.finditer(text):
        number = number_in(found, language, is_money=True)
        sign = _SIGN_OF.get(as_key(found["currency"]), found["currency"])
        amount = with_unit(number, found, sign)
        if cents := int(found["cents"] or 0) + 10 * int(found["tenths"] or 0):
            size = sizes_of(found["figure"], language, is_money=True)[0] + Fraction(cents, 100)
            size *= -1 if found["minus"] else 1
            amount = Mention(*found.span(), found[0], (Quantity(size, sign), Quantity(size)))
        yield amount


def prices_in(text: str, language: str | None) -> Iterator[Mention]:
    """The amounts whose figure can be nothing else, such as the `$20` of `the $20 day pass`."""
    return (each for each in amounts_in(text, language) if _PRICE.fullmatch(each.text))


def numbers_in(text: str, language: str | None) -> Iterator[Mention]:
    for found in _NUMBER.finditer(text):
        yield number_in(found, language)


def number_in(found: "regex.Match[str]", language: str | None, is_money: bool = False) -> Mention:
    """From a match with the groups `figure` and `minus`, and perhaps `scale`."""
    figure, (start, end) = found["figure"], found.span("figure")
    factor = -1 if found["minus"] else 1
    if scale := found.groupdict().get("scale"):
        factor, end = factor * _SCALES[as_key(scale)], found.end("scale")
    if found["minus"]:
        start = found.start()
    sure, *others = (Quantity(each * factor) for each in sizes_of(figure, language, is_money))
    mention = Mention(start, end, found.string[start:end], (sure,), tuple(others))
    if factor == 1 and figure.isdecimal():
        return replace(mention, readings=(sure, Code((figure,))))
    if regex.fullmatch(r"\d+ \d{3}", figure) and language == "en" and not is_money:
        return replace(mention, parts=whole_numbers_in(found.string, start, end))  # 2 500 mg pills
    return mention


def whole_numbers_in(text: str, start: int, end: int) -> tuple[Mention, ...]:
    found = regex.finditer(r"\d{1,100}", text, pos=start, endpos=end)
    return tuple(
        Mention(*each.span(), each[0], (Quantity(Fraction(each[0])), Code((each[0],))))
        for each in found
    )


def with_unit(number: Mention, found: "regex.Match[str]", unit: str, factor: int = 1) -> Mention:
    """The whole match as that many units. The number stays a part of it."""
    readings, guesses = (
        tuple(Quantity(each.size * factor, unit) for each in values if isinstance(each, Quantity))
        for values in (number.readings, number.guesses)
    )
    parts = (number, replace(number, start=found.start(), end=found.end()))
    return Mention(*found.span(), found[0], readings, guesses, parts)


def sizes_of(figure: str, language: str | None, is_money: bool = False) -> list[Fraction]:
    """The size that a reader takes it for, and then any other that it may have."""
    if regex.search(NUMERAL, figure):
        return [Fraction(whole_number(figure))]
    if "/" in figure:
        return [sum(map(Fraction, figure.split()), Fraction())]
    figure = regex.sub("[ ']", "", figure)[:1000]  # Python refuses far longer ones
    marks = regex.findall("[.,]", figure)
    grouped = Fraction(regex.sub("[.,]", "", figure).strip() or "0")
    if not marks or marks.count(marks[-1]) > 1:
        return [grouped]
    decimal = grouped / 10 ** len(figure.rpartition(marks[-1])[2])
    if not regex.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", figure):
        return [decimal]
    # 1.200 and 1,200 depend on the language. With no language to go by, money has two decimals.
    is_decimal = (marks[0] == ",") == has_decimal_comma(language)
    if is_money and (language is None or figure.endswith("0")):
        is_decimal = False
    return [decimal, grouped] if is_decimal else [grouped, decimal]


def whole_number(text: str) -> int:
    """In digits, or in Chinese: 二〇二七, 四十五, 一千二百, 一千二."""
    total = section = digit = last_power = 0
    for character in text.translate(_TO_DIGITS):
        power = _POWERS.get(character)
        if power is None:
            digit = digit * 10 + int(character)
        elif power >= 10**4:
            total, section, digit = total + (section + digit) * power, 0, 0
        else:
            section, digit = section + (digit or 1) * power, 0
        last_power = power or last_power
    if text[-2:-1] in _POWERS:  # the last digit of 一千二 is of the next power down
        digit *= last_power // 10
    return total + section + digit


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
