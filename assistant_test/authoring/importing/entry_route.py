"""Which skill an entry is about, and whether it is to be taken. A doubt is never guessed away."""

import re
from collections.abc import Iterable
from typing import Any

from assistant_test.authoring.importing.fields import (
    Fields,
    flag_of,
    key_of,
    listed,
    names,
    text_of,
)
from assistant_test.data.catalog import DIRECT, Catalog

SUBJECT = names("skill_name skill target_skill skill_under_test skill_id")
TAKEN = names(
    "should_trigger should_activate should_invoke should_fire should_load should_use_skill"
    " should_match should_route expect_trigger expected_trigger expected_activation"
    " expect_skill_used expect_skill_activation trigger triggers triggered activate"
)
IN_A_NEGATIVE_LIST = key_of("in_a_negative_list")
"""A flag that we set. It is no default, so an entry cannot turn it into a yes."""
NOT_TAKEN = names(
    "should_not_trigger should_not_activate should_not_invoke should_not_fire must_not_trigger"
    " negative is_negative not_skill not_skills not_expected_skill forbidden_skill forbidden_skills"
    f" {IN_A_NEGATIVE_LIST}"
)
_DESTINATION = names(
    "expected_skill expect_skill expected_skills expected_route route route_to should_route_to"
    " correct_skill belongs_to skills"
)
_VERDICTS = names("expected expect expectation label")
_KINDS = names("type kind category class")
_LABELS = (*_VERDICTS, *_KINDS, "polarity")
_POSITIVE_LABELS = names("positive should_trigger")
_VERBS = names("trigger triggered activate activated invoke invoked fire fires load loaded")
NEGATIVE_LABELS = names(
    "negative negatives negative_examples negative_control negative_trigger negative_triggers"
    " hard_negative near_miss near_misses no_trigger not_trigger non_trigger non_triggers"
    " not_triggered anti_trigger anti_triggers should_not should_not_trigger shouldnt_trigger"
    " should_not_fire should_not_activate no_activate no_fire not_fire no_load"
)
"""As the label of an entry, or as the name of a list."""
_NEGATIVE = re.compile(
    r"no|not|non|none|never|neg\w*|(do|does|should|must)n'?t|skip\w*|silent|ignore\w*|anti|off"
)
_UNDECIDED = re.compile(
    r"asks?|clarif\w*|ambig\w*|maybe|either|optional|borderline|depends|un(clear|sure|certain)"
)
_ONE_WORD = re.compile(r"[A-Za-z_/-]+|[^\W\d]{1,4}")
_ABOUT_THE_OUTCOME = re.compile(
    r"label|(expect|expected)?(behaviou?r|action|outcome|decision|verdict|result)?"
)
_ABOUT_THE_ROUTE = re.compile("skill|trigger|activat|invo[kc]|fire|load|rout")
_NOBODY = names("none null nil no_skill direct n/a")
_NO_SUBJECT = "it does not say which skill it is about. Give --skill"


class Routing:
    """What one entry says of routes. Raises ValueError if it is unsure whether it means no."""

    def __init__(self, fields: Fields, catalog: Catalog) -> None:
        self._fields, self._catalog = fields, catalog
        self.unclear = _unclear(fields.unread(), catalog)
        """A key that expects neither a yes nor a no, as `expect: ask` does."""
        self.destinations: list[str] | None = None
        """Where the message belongs. Empty for nowhere, and None if it does not say."""
        self.ruled_out: list[str] = []
        self.is_taken: bool | None = None
        is_nobodys = any(each in fields and _is_nobody(fields.peek(each)) for each in SUBJECT)
        subjects = self._skills(fields.take_all(SUBJECT))
        self.subject = subjects[0] if len(subjects) == 1 else None
        """The skill under test, if the entry itself names it."""
        if any(each in fields for each in _DESTINATION[:-1]):
            self.destinations = []
        self._send_to(self._skills(fields.take_all(_DESTINATION)))
        self._read_flags()
        self._read_labels()
        is_stated = self.is_taken is not None
        doubt = _may_say_no(fields.unread(), is_stated=is_stated)
        if doubt and self.is_taken is not False:
            raise ValueError(f"its `{doubt}` may mean that the skill is not to be taken")
        if len(subjects) > 1 and not self.destinations:
            self.destinations = subjects
        elif is_nobodys and not is_stated:
            self.destinations = self.destinations or []
        # Beside a named route, `expected: Paris` is an answer, but `expect: ask` is still a doubt.
        verdicts = (key_of(text_of(fields.peek(each))) for each in _VERDICTS)
        if self.destinations and not any(map(_UNDECIDED.fullmatch, verdicts)):
            self.unclear = None

    def _read_flags(self) -> None:
        """Each is true or false, or names skills."""
        for name in (*TAKEN, *NOT_TAKEN):
            values = self._fields.take_all([name])
            if values and flag_of(values[0]) is not None:
                self._say(_sense_of(name, values[0]))
            elif name in NOT_TAKEN:
                self.ruled_out += self._skills(values)
            elif all(map(self._catalog.find, self._skills(values))):
                self._send_to(self._skills(values))
            else:
                raise ValueError(f"its `{name}` is neither true, false nor a skill")

    def _read_labels(self) -> None:
        for name in _LABELS:
            word, is_verdict = text_of(self._fields.peek(name)) or "", name in _VERDICTS
            if (sense := _sense_of(name, word)) is not None:
                if self.is_taken is None or (is_verdict and not sense):
                    self._say(sense)
            elif is_verdict and word and (self._catalog.find(word) or _is_nobody(word)):
                self.destinations = [*(self.destinations or []), *self._skills([word])]
            else:
                continue
            self._fields.take([name])

    def _say(self, is_taken: bool | None) -> None:
        if self.is_taken is None:
            self.is_taken = is_taken
        elif is_taken not in (None, self.is_taken):
            raise ValueError("it says both that the skill is taken and that it is not")

    def _send_to(self, skills: list[str]) -> None:
        if skills:
            self.destinations = [*(self.destinations or []), *skills]

    def _skills(self, values: Iterable[Any]) -> list[str]:
        words = (word.strip() for each in values for word in (text_of(each) or "").split(","))
        return [named(word, self._catalog) for word in words if word and not _is_nobody(word)]

    def cell(self, about: str | None) -> str:
        """For the Skill column. `about` is the skill that the whole file tests."""
        subject, destinations = self.subject or about, self.destinations
        if self.is_taken is False or subject in self.ruled_out:
            return self._when_not_taken(subject)
        would_expect = subject if destinations is None else destinations
        if would_expect and self.unclear and not self.is_taken:
            raise ValueError(f"its `{self.unclear}` does not say that a skill is to be taken")
        if destinations:
            return ", ".join(destinations)
        if self.ruled_out and not self.is_taken and not self.subject:
            return f"not {', '.join(self.ruled_out)}"
        if destinations is not None and not self.is_taken:
            return DIRECT
        if subject is None and self.is_taken:
            raise ValueError(_NO_SUBJECT)
        return subject or ""

    def _when_not_taken(self, subject: str | None) -> str:
        """A negative may belong to a sibling skill, so it does not mean `direct`."""
        if subject:
            others = [each for each in self.destinations or [] if each != subject]
            return ", ".join(others) or f"not {subject}"
        if self.destinations == []:
            return DIRECT
        if self.destinations:
            skills = ", ".join(self.destinations)
            raise ValueError(f"{skills} may be the skill to take or to avoid. Give --skill")
        raise ValueError(_NO_SUBJECT)


def is_overridden(name: str, value: Any, own: dict[str, Any], catalog: Catalog) -> bool:
    """Whether what an entry says of routes takes the place of a key that holds for all entries."""
    for family in (SUBJECT, _DESTINATION):
        if key_of(name) in family:
            return any(key_of(each) in family for each in own)
    sense = _sense_of(name, value)
    if sense is None or name == IN_A_NEGATIVE_LIST:
        return False
    if _states_a_sense(own):
        return True
    # A yes for all must not hide a doubt about this one.
    firm = {each: own[each] for each in own if key_of(each) not in _KINDS}
    return sense and bool(_may_say_no(firm, is_stated=False) or _unclear(firm, catalog))


def would_only_cast_doubt(name: str, value: Any, own: dict[str, Any]) -> bool:
    """Whether a key for all entries may mean no, while this entry is clear."""
    return _states_a_sense(own) and bool(_may_say_no({name: value}, is_stated=True))


def _states_a_sense(own: dict[str, Any]) -> bool:
    for name, value in own.items():
        is_a_kind_of_test = key_of(name) in _KINDS and key_of(text_of(value)) in _VERBS
        if _sense_of(name, value) is not None and not is_a_kind_of_test:
            return True
    return False


def _sense_of(name: str, value: Any) -> bool | None:
    """Whether a flag or a label says that the skill is taken. None if it says neither."""
    key, flag, word = key_of(name), flag_of(value), key_of(text_of(value))
    if key in NOT_TAKEN and flag is not None:
        # `negative: false` says less than `should_not_trigger: false`.
        return not flag if flag or "should" in key else None
    if key in _LABELS and word in (*_POSITIVE_LABELS, *_VERBS, *NEGATIVE_LABELS):
        return word not in NEGATIVE_LABELS
    return flag if key in (*TAKEN, *_VERDICTS) else None


def _unclear(fields: dict[str, Any], catalog: Catalog) -> str | None:
    """A key that says what is expected, and whose value is not a yes, a no or a skill."""
    for name, value in fields.items():
        key = key_of(name)
        if _sense_of(name, value) is not None:
            continue
        if key in (*TAKEN, "expect", "expectation", "polarity"):
            return name
        if sounds_undecided(name) and flag_of(value):
            return name
        for word in filter(None, map(text_of, listed(value))):
            if catalog.find(word) or key_of(word) in (*_POSITIVE_LABELS, *_VERBS):
                continue
            if _ABOUT_THE_OUTCOME.fullmatch(key) and _ONE_WORD.fullmatch(word):
                return name
            is_a_label = key in _LABELS or _ABOUT_THE_ROUTE.search(key)
            if is_a_label and len(word.split()) <= 3 and sounds_undecided(word):
                return name
    return None


def sounds_negative(name: str) -> bool:
    return any(map(_NEGATIVE.fullmatch, _words_in(name)))


def sounds_undecided(name: str) -> bool:
    return any(map(_UNDECIDED.fullmatch, _words_in(name)))


def _words_in(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z']+|[A-Z]+", name)]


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


def named(word: str, catalog: Catalog) -> str:
    """A skill that came in a plugin may be installed without it."""
    route = catalog.find(word) or catalog.find(word.replace("/", ":").rpartition(":")[2])
    return route.name if route else word
