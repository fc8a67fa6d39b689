"""Whether two cases are the same. Every command asks here.

From the strictest sense to the loosest:

- Nothing that decides the status differs (`is_edited`), so an earlier result still stands.
- The same messages are sent (`has_same_messages`), so the two share a history and a recording.
- A person would call the messages the same (`loose_key`), so one of the rows is a duplicate.

A case's number, section and tags never count.
"""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from assistant_test.data.base import MASK
from assistant_test.data.case import Case
from assistant_test.text.strings import digest, fold_message

_MESSAGES = ("input", "before")
_EXPECTATIONS = ("expect_skill", "expect_contains", "checks_text")


def is_edited(before: Case, after: Case) -> bool:
    return differ(before, after, *_MESSAGES, *_EXPECTATIONS)


def has_same_messages(before: Case, after: Case) -> bool:
    return not differ(before, after, *_MESSAGES)


def differ(before: Case, after: Case, *fields: str) -> bool:
    """Fields that an older file left out cannot differ."""
    stated = before.model_fields_set & after.model_fields_set
    pairs = ((getattr(before, name), getattr(after, name)) for name in fields if name in stated)
    return not all(same_but_for_secrets(*pair) for pair in pairs)


def same_but_for_secrets(one: Any, other: Any) -> bool:
    """For texts or lists of them. A saved row has its secrets masked, and is still the same row."""
    if one == other:
        return True
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same_but_for_secrets, one, other))
    masked, plain = (one, other) if MASK in str(one) else (other, one)
    if not isinstance(masked, str) or MASK not in masked:
        return False
    return bool(re.fullmatch(".+".join(map(re.escape, masked.split(MASK))), str(plain), re.DOTALL))


def has_masked_message(saved: Case) -> bool:
    """If it has, it only seems to be the same as today's: the masked words may have been others."""
    return any(MASK in message for message in messages_of(saved))


def messages_of(case: Case) -> tuple[str, ...]:
    """To group the cases that send the very same messages."""
    return (*case.before, case.input)


def loose_key(case: Case) -> tuple[str, ...]:
    """To group those that differ only in letter case, spacing or the closing punctuation."""
    return tuple(map(fold_message, messages_of(case)))


def row_key(case: Case) -> str:
    """To remember a row by. It changes when the row `is_edited`."""
    return digest(str([getattr(case, name) for name in (*_MESSAGES, *_EXPECTATIONS)]))


def lasting_names(cases: Iterable[Case]) -> dict[int, str]:
    """By ID, a name that outlasts renumbering. Recordings are stored by it, so it cannot change."""
    names: dict[int, str] = {}
    seen: Counter[str] = Counter()
    for case in cases:
        messages = str([case.before, case.input])
        seen[messages] += 1
        names[case.id] = f"{messages} {seen[messages]}"
    return names
