"""All that one row asks for: its expectations, and its options."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from assistant_test.checks import actions, arguments, kinds
from assistant_test.checks.kinds import KINDS, Kind
from assistant_test.model.case import Case
from assistant_test.model.result import CONTAINS
from assistant_test.settings.schema import MAX_REPEAT
from assistant_test.text import did_you_mean, excerpt

_OPTIONS = ("repeat", "timeout", "max-turns", "needs", "answer", "soft")


@dataclass(frozen=True)
class Expectation:
    label: str
    kind: Kind
    argument: str


@dataclass
class Contract:
    case: Case
    expectations: list[Expectation] = field(default_factory=list)
    """All but the route. A case with any is executed."""
    repeat: tuple[int, int] | None = None
    """Passes needed, and attempts."""
    timeout: float | None = None
    max_turns: int | None = None
    needs: list[str] = field(default_factory=list)
    answers: list[str] = field(default_factory=list)
    soft: bool = False
    errors: list[str] = field(default_factory=list)

    def arguments_of(self, *wanted: Kind) -> list[str]:
        return [each.argument for each in self.expectations if each.kind in wanted]


def read_contract(case: Case, shared: Iterable[str] = ()) -> Contract:
    """`shared` are a suite's checks, which every case in it gets."""
    contract = Contract(case)
    for text in dict.fromkeys(case.expect_contains):
        contract.expectations.append(Expectation(CONTAINS + text, kinds.CONTAINS, text))
    for entry in (*shared, *case.checks_text):
        try:
            _read_entry(contract, entry)
        except ValueError as error:
            reason = str(error)
            contract.errors.append(
                f"'{excerpt(entry)}': {reason}{'' if reason[-1] == '?' else '.'}"
            )
    contract.expectations = list({each.label: each for each in contract.expectations}.values())
    return contract


def _read_entry(contract: Contract, entry: str) -> None:
    word, argument = (*re.split("[:：]", entry, maxsplit=1), "")[:2]
    name, argument = word.strip().lower().replace("_", "-"), argument.strip()
    if name in _OPTIONS:
        _read_option(contract, name, argument)
        return
    if name not in KINDS:
        first = (name.split() or [""])[0]
        if first in KINDS or first in _OPTIONS:
            raise ValueError(f"put a colon after '{first}'")
        raise ValueError(f"there is no such check.{did_you_mean(first, [*KINDS, *_OPTIONS])}")
    kind = KINDS[name]
    kind.parse(argument)
    if name == "writes" and actions.wants_no_writes(argument):
        kind = kinds.NO_WRITES
    if name == "file" and (parts := arguments.file_and_text(argument))[1] is not None:
        contract.expectations.append(Expectation(f"file: {parts[0]}", kind, argument))
        kind = kinds.FILE_CONTENT
    contract.expectations.append(Expectation(f"{name}: {argument}", kind, argument))


def _read_option(contract: Contract, name: str, argument: str) -> None:
    match name:
        case "repeat":
            needed, _, total = argument.partition("/")
            contract.repeat = arguments.count(needed), arguments.count(total or needed)
            if not contract.repeat[0] <= contract.repeat[1] <= MAX_REPEAT:
                raise ValueError(f"write N or K/N, with K at most N and N at most {MAX_REPEAT}")
        case "timeout":
            contract.timeout = arguments.seconds(argument)
        case "max-turns":
            contract.max_turns = arguments.count(argument)
        case "needs":
            contract.needs.append(arguments.path(argument))
        case "answer":
            contract.answers.append(arguments.text(argument))
        case "soft":
            if argument:
                raise ValueError("write `soft` on its own")
            contract.soft = True
