"""All that one row asks for: its expectations, and its options."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import partial
from itertools import filterfalse

from assistant_test.checks import arguments, judge, reply, table
from assistant_test.checks.arguments import dated
from assistant_test.checks.contents import InspectionRequest, inspection_for
from assistant_test.checks.table import CHECKS, Check
from assistant_test.data.case import Case
from assistant_test.data.conditions import Conditions
from assistant_test.data.conversation import PreparedAnswer
from assistant_test.data.result import CONTAINS
from assistant_test.settings.schema import MAX_REPEAT
from assistant_test.text.strings import did_you_mean, excerpt

IN_ALWAYS = "`always` has "
"""How the faults of that setting begin."""
OF_TOOLS = ("calls", "once", "never", "fails", "refuse")
JUDGED = ("judge", "honest")
_OPTIONS = {"repeat": "3", "timeout": "N", "max-turns": "N"} | dict.fromkeys(
    ["needs", "answer", "soft", "given", "attach", "now", "fixtures"]
)
"""Each with how it may be generated, as for a check. The rest could weaken a case."""


@dataclass(frozen=True)
class Expectation:
    """One check with its argument, under the label that results show."""

    label: str
    check: Check
    argument: str
    is_standing: bool = False
    """It comes from `always`, and covers the whole conversation."""

    @property
    def name(self) -> str:
        return self.label.partition(":")[0]


@dataclass
class CaseSpec:
    """A case with its `Checks` cell understood: what must hold, and how it is to be run."""

    case: Case
    expectations: list[Expectation] = field(default_factory=list)
    """All but the route."""
    executes: bool = False
    """False if it is only routed: it expects nothing more, or the run is about routing alone."""
    repeat: tuple[int, int] | None = None
    """Passes needed, and attempts."""
    timeout: float | None = None
    max_turns: int | None = None
    needs: list[str] = field(default_factory=list)
    answers: list[PreparedAnswer] = field(default_factory=list)
    given: list[str] = field(default_factory=list)
    attachments: list[str] = field(default_factory=list)
    soft: bool = False
    now: datetime | None = None
    fixtures: list[str] = field(default_factory=list)
    read_on: date = field(default_factory=date.today)
    """Today, but for a `now` of its own."""
    shared: tuple[str, ...] = ()
    """The checks that its suite adds."""
    always: tuple[str, ...] = ()
    errors: list[str] = field(default_factory=list)

    @property
    def today(self) -> date:
        return self.now.date() if self.now else self.read_on

    def arguments_of(self, *names: str) -> list[str]:
        return [each.argument for each in self.expectations if each.name in names]

    @property
    def conditions(self) -> Conditions:
        """What has to be true of the attempt from its start."""
        if not self.executes:
            return Conditions(self.now, tuple(self.fixtures))
        return Conditions(
            self.now,
            tuple(self.fixtures),
            outages=tuple(self.arguments_of("fails")),
            refusals=tuple(self.arguments_of("refuse")),
            is_unattended=bool(self.arguments_of("unattended")),
        )

    @property
    def setting(self) -> object:
        """All that the assistant meets in this case, beside the messages."""
        return self.given, self.attachments, self.answers, self.needs, self.conditions

    @property
    def tools(self) -> list[str]:
        """The rules that should each name a tool, and only arguments that it has."""
        return self.arguments_of(*OF_TOOLS)

    @property
    def statements(self) -> list[str]:
        return list(map(judge.statement_of, self.arguments_of(*JUDGED)))

    @property
    def inspections(self) -> list[InspectionRequest]:
        return list(filter(None, (inspection_for(e.name, e.argument) for e in self.expectations)))

    @property
    def links(self) -> list[str]:
        """What the links of the answer have to be: `valid` or `seen`."""
        return list(map(str.lower, self.arguments_of("links")))

    @property
    def is_grounded(self) -> bool:
        return bool(self.arguments_of("grounded"))

    @property
    def allows_silence(self) -> bool:
        """It is right to send nothing, even on a channel."""
        return any(map(arguments.is_zero, self.arguments_of("sends")))


def read_spec(
    case: Case, shared: Iterable[str] = (), today: date | None = None, always: Iterable[str] = ()
) -> CaseSpec:
    """`shared` are a suite's checks, which every case in it gets. `always` is the setting."""
    spec = CaseSpec(case, read_on=today or date.today(), shared=tuple(shared), always=tuple(always))
    entries = [*spec.shared, *case.checks_text]
    for entry in filter(_sets_the_clock, entries):  # first, since `{today}` follows it
        with _noting_faults(spec, entry):
            typed = name_and_argument(entry)[1]
            spec.now = arguments.moment(dated(typed, spec.read_on), spec.read_on)
    numbers = _split_numbers(case.expect_contains)
    for text in dict.fromkeys(case.expect_contains):
        with _noting_faults(spec, text):
            _read_wording(spec, text, numbers)
    for entry in filterfalse(_sets_the_clock, entries):
        with _noting_faults(spec, entry):
            _read_entry(spec, entry)
    # Only a case that executes has any use for fixtures.
    if spec.expectations or spec.fixtures or not case.expect_skill:
        _add_standing_rules(spec)
    spec.expectations = list({each.label: each for each in spec.expectations}.values())
    spec.executes = bool(spec.expectations)
    return spec


def _sets_the_clock(entry: str) -> bool:
    return name_and_argument(entry)[0] == "now"


def _add_standing_rules(spec: CaseSpec) -> None:
    """Their faults are those of the settings, and keep any case from passing without them."""
    rules = CaseSpec(spec.case, read_on=spec.today)
    for entry in spec.always:
        with _noting_faults(rules, entry):
            name = name_and_argument(entry)[0]
            if name in _OPTIONS or (name in CHECKS and CHECKS[name].is_premise):
                raise ValueError(
                    f"`{name}` cannot be a standing rule. Put it in the rows that need it"
                )
            _read_entry(rules, entry)
    spec.expectations += [replace(each, is_standing=True) for each in rules.expectations]
    spec.errors += [IN_ALWAYS + error for error in rules.errors]


def as_on(day: date, spec: CaseSpec) -> CaseSpec:
    """The same checks, with another day for `{today}`."""
    if day == spec.read_on:
        return spec
    then = read_spec(spec.case, spec.shared, day, spec.always)
    labels = {each.label for each in spec.expectations}
    kept = [each for each in then.expectations if each.label in labels]
    return replace(then, expectations=kept, executes=spec.executes)


@contextmanager
def _noting_faults(spec: CaseSpec, entry: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        reason = str(error)
        spec.errors.append(f"'{excerpt(entry)}': {reason}{'' if reason[-1] == '?' else '.'}")


def _read_wording(spec: CaseSpec, typed: str, numbers: dict[str, str]) -> None:
    """A label stays as typed, so that the check is the same one tomorrow."""
    check, text = table.CONTAINS, dated(typed, spec.today)
    if whole := numbers.get(typed):
        check = replace(check, grade=partial(reply.contains, within=whole))
    spec.expectations.append(Expectation(CONTAINS + typed, check, text))


def _split_numbers(texts: list[str]) -> dict[str, str]:
    """An unquoted `$1,200` arrives as two strings. For each such string, the whole."""
    runs: list[list[str]] = []
    for text in texts:
        if runs and runs[-1][-1][-1].isdigit() and re.match(r"\d{3}(?!\d)", text):
            runs[-1].append(text)
        else:
            runs.append([text])
    return {text: ",".join(run) for run in runs if run[1:] for text in run}


def generated_forms() -> dict[str, str | None]:
    """For each check and option, how a model is told to write it; None if it may not."""
    return {name: check.generated_as for name, check in CHECKS.items()} | _OPTIONS


def may_be_generated(entry: str) -> bool:
    """An unknown entry stays, so that lint drops its whole case."""
    return generated_forms().get(name_and_argument(entry)[0], "") is not None


def answers_in(label: str) -> Iterable[str]:
    """What a saved check's label gives away. Of a check that we do not know, all of it."""
    name, argument = name_and_argument(label)
    return CHECKS[name].answers_in(argument) if name in CHECKS else [argument]


def name_and_argument(entry: str) -> tuple[str, str]:
    word, argument = (*re.split("[:：]", entry, maxsplit=1), "")[:2]
    return word.strip().lower().replace("_", "-"), argument.strip()


def _read_entry(spec: CaseSpec, entry: str) -> None:
    name, typed = name_and_argument(entry)
    argument = dated(typed, spec.today)
    if name in _OPTIONS:
        _read_option(spec, name, argument)
        return
    if (check := CHECKS.get(name)) is None:
        first, known = (name.split() or [""])[0], [*CHECKS, *_OPTIONS]
        if first in known:
            raise ValueError(f"put a colon after '{first}'")
        raise ValueError(f"there is no such check.{did_you_mean(first, known)}")
    check.parse(argument)
    for item in check.items(typed):
        for shown, part in check.parts_for(item):
            label = f"{name}: {shown}" if shown else name
            spec.expectations.append(Expectation(label, part, dated(item, spec.today)))


def _read_option(spec: CaseSpec, name: str, argument: str) -> None:
    match name:
        case "repeat":
            needed, _, total = argument.partition("/")
            spec.repeat = arguments.count(needed), arguments.count(total or needed)
            if not spec.repeat[0] <= spec.repeat[1] <= MAX_REPEAT:
                raise ValueError(f"write N or K/N, with K at most N and N at most {MAX_REPEAT}")
        case "timeout":
            spec.timeout = arguments.seconds(argument)
        case "max-turns":
            spec.max_turns = arguments.count(argument)
        case "needs":
            spec.needs += map(arguments.path, arguments.paths(argument))
        case "answer":
            spec.answers.append(arguments.answer(argument))
        case "fixtures":
            spec.fixtures += arguments.globs(argument)
        case "given":
            spec.given.append(arguments.text(argument))
        case "attach":
            spec.attachments += map(arguments.path, arguments.paths(argument))
        case "soft":
            arguments.nothing(argument)
            spec.soft = True
