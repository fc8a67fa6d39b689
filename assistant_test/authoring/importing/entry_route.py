"""Which skill an entry is about, and whether it is to be taken. A doubt is never guessed away."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from assistant_test.authoring.importing.fields import Fields, flag_of, key_of, names, text_of
from assistant_test.data.catalog import DIRECT, Catalog

SUBJECT = names("skill_name skill target_skill skill_under_test skill_id")
TAKEN = names(
    "should_trigger should_activate should_invoke should_fire should_load should_use_skill"
    " should_match should_route expect_trigger expected_trigger expected_activation"
    " expect_skill_used expect_skill_activation trigger triggers triggered activate"
)
NOT_TAKEN = names(
    "should_not_trigger should_not_activate should_not_invoke should_not_fire must_not_trigger"
    " negative is_negative not_skill not_skills not_expected_skill forbidden_skill forbidden_skills"
)
_DESTINATION = names(
    "expected_skill expect_skill expected_skills expected_route route route_to should_route_to"
    " correct_skill belongs_to skills"
)
_LABELS = names("expected expect expectation label type kind category polarity class")
_SENSES = {
    **dict.fromkeys(names("positive trigger should_trigger activate invoke fire load"), True),
    **dict.fromkeys(
        names(
            "negative no_trigger not_trigger non_trigger should_not_trigger negative_control"
            " negative_trigger near_miss no_activate not_triggered anti_trigger hard_negative"
            " no_fire not_fire no_load"
        ),
        False,
    ),
}
_NEGATIVE = re.compile(
    r"no|not|non|none|never|neg\w*|(do|does|should|must)n'?t|skip\w*|silent|ignore\w*|anti|off"
)
_ABOUT_THE_ROUTE = re.compile("skill|trigger|activat|invo[kc]|fire|load|rout")
_NOBODY = names("none null nil no_skill direct n/a")


@dataclass(frozen=True)
class Routing:
    """What one entry says of routes."""

    subject: str | None
    """The skill under test, if the entry itself names it."""
    destinations: list[str] | None
    """Where the message belongs. Empty for nowhere, and None if it does not say."""
    is_taken: bool | None
    ruled_out: list[str]

    @classmethod
    def read(cls, fields: Fields, catalog: Catalog) -> "Routing":
        """Raises ValueError for a flag that is neither true nor false."""
        has_destination = any(each in fields for each in _DESTINATION[:-1])
        is_nobodys = any(each in fields and _is_nobody(fields.peek(each)) for each in SUBJECT)
        subjects = _skills(fields.take_all(SUBJECT), catalog)
        destinations = _skills(fields.take_all(_DESTINATION), catalog)
        ruled_out: list[str] = []
        senses = _read_flags(fields, catalog, destinations, ruled_out)
        for name in _LABELS:
            if name not in fields:
                continue
            word, is_wanted = text_of(fields.peek(name)) or "", name.startswith(("expect", "label"))
            if (
                sense := _SENSES.get(key_of(word), flag_of(word) if is_wanted else None)
            ) is not None:
                if not senses:
                    senses.append(sense)
            elif is_wanted and word and (catalog.find(word) or _is_nobody(word)):
                destinations, has_destination = destinations + _skills([word], catalog), True
            else:
                continue
            fields.take([name])
        if len(set(senses)) > 1:
            raise ValueError("it says both that the skill is taken and that it is not")
        if False not in senses and (doubt := _may_say_no(fields.unread(), is_stated=bool(senses))):
            raise ValueError(f"its `{doubt}` may mean that the skill is not to be taken")
        is_stated = destinations or has_destination or (is_nobodys and not senses)
        own = destinations or (subjects[1:] and subjects)
        return cls(
            subject=subjects[0] if len(subjects) == 1 else None,
            destinations=own if is_stated or own else None,
            is_taken=senses[0] if senses else None,
            ruled_out=ruled_out,
        )

    def cell(self, about: str | None) -> str:
        """For the Skill column. `about` is the skill that the whole file tests."""
        subject, destinations = self.subject or about, self.destinations
        if self.is_taken is False:
            return self._when_not_taken(subject)
        if destinations:
            return ", ".join(destinations)
        if self.ruled_out and not self.is_taken and not self.subject:
            return f"not {', '.join(self.ruled_out)}"
        if destinations is not None and not self.is_taken:
            return DIRECT
        if subject is None and self.is_taken:
            raise ValueError("it does not say which skill it is about. Give --skill")
        return subject or ""

    def _when_not_taken(self, subject: str | None) -> str:
        """A negative may belong to a sibling skill, so it does not mean `direct`."""
        if subject:
            others = [each for each in self.destinations or [] if each != subject]
            return ", ".join(others) or f"not {subject}"
        if self.destinations == []:
            return DIRECT
        if self.destinations:
            named = f"{', '.join(self.destinations)} may be the skill to take or to avoid"
        else:
            named = ""
        raise ValueError(f"{named or 'it does not say which skill it is about'}. Give --skill")


def sounds_negative(name: str) -> bool:
    words = re.findall(r"[A-Z]?[a-z']+|[A-Z]+", name)
    return any(_NEGATIVE.fullmatch(word.lower()) for word in words)


def _may_say_no(unknown: dict[str, Any], *, is_stated: bool, depth: int = 0) -> str | None:
    """An unknown key that seems to be about the route, and to rule it out."""
    for name, value in unknown.items():
        if isinstance(value, dict):
            inner = {str(key): each for key, each in value.items()}
            if depth < 2 and (found := _may_say_no(inner, is_stated=is_stated, depth=depth + 1)):
                return f"{name}.{found}"
            continue
        word = text_of(value) or ""
        is_short_no = len(word.split()) <= 3 and sounds_negative(word)
        says_no = flag_of(value) is False or value is None or (word and _is_nobody(word))
        if _ABOUT_THE_ROUTE.search(key_of(name)):
            is_turned = sounds_negative(name) and flag_of(value) is True
            if is_turned or (not sounds_negative(name) and (says_no or is_short_no)):
                return name
        elif key_of(name) in _LABELS and is_short_no and " " not in word and not is_stated:
            return name
    return None


def _is_nobody(value: Any) -> bool:
    return value is None or key_of(value) in _NOBODY


def _skills(values: Iterable[Any], catalog: Catalog) -> list[str]:
    words = (word.strip() for each in values for word in (text_of(each) or "").split(","))
    return [named(word, catalog) for word in words if word and not _is_nobody(word)]


def named(word: str, catalog: Catalog) -> str:
    """A skill that came in a plugin may be installed without it."""
    route = catalog.find(word) or catalog.find(word.replace("/", ":").rpartition(":")[2])
    return route.name if route else word


def _read_flags(
    fields: Fields, catalog: Catalog, destinations: list[str], ruled_out: list[str]
) -> list[bool]:
    """Whether each flag says that the skill is taken. A skill that one names goes into a list."""
    senses = []
    for name in (*TAKEN, *NOT_TAKEN):
        if name not in fields:
            continue
        values = fields.take_all([name])
        if values and (flag := flag_of(values[0])) is not None:
            if flag or name in TAKEN or "should" in name:
                senses.append(flag == (name in TAKEN))
        elif name in NOT_TAKEN:
            ruled_out += _skills(values, catalog)
        elif all(map(catalog.find, found := _skills(values, catalog))):
            destinations += found
        else:
            raise ValueError(f"its `{name}` is neither true, false nor a skill")
    return senses
