"""Cases that can be run, but can never pass."""

from collections.abc import Iterator
from pathlib import Path

from assistant_test.assistant import Assistant
from assistant_test.checks import arguments, kinds
from assistant_test.checks.contract import Contract
from assistant_test.checks.kinds import KINDS
from assistant_test.model.case import Case
from assistant_test.model.catalog import Catalog
from assistant_test.patterns import matches_call, split_rule
from assistant_test.text import fold


def reasons_never_to_pass(contract: Contract, assistant: Assistant) -> Iterator[str]:
    yield from _on_the_route(contract.case, assistant.catalog)
    yield from _contradictions(contract)
    permissions = assistant.permissions
    for glob in map(arguments.tool, contract.arguments_of(KINDS["calls"])):
        if rule := permissions.against_call(*_as_call(glob)):
            yield f"it expects a call of {glob}, and the rule `{rule}` denies that"
    for path in map(arguments.path, contract.arguments_of(KINDS["reads"])):
        if rule := permissions.against_reading(Path(assistant.vault, path).resolve()):
            yield f"it expects a read of {path}, and the rule `{rule}` denies that"


def _on_the_route(case: Case, catalog: Catalog) -> Iterator[str]:
    routes = list(filter(None, map(catalog.find, case.routes)))
    if typed := catalog.invoked_by(case.input):
        if routes and (typed in routes) == case.negated:
            yield f"its message starts with /{typed.name}, so that is its route"
    elif routes and not case.negated and all(route.barred for route in routes):
        route = routes[0]
        remedy = f". Start the message with /{route.name}" if route.can_be_typed else ""
        yield f"the model cannot take {route.name}, as {route.barred}{remedy}"


def _contradictions(contract: Contract) -> Iterator[str]:
    for text in map(arguments.text, contract.arguments_of(KINDS["forbid"])):
        if any(fold(text) in fold(wanted) for wanted in contract.case.expect_contains):
            yield f"it both expects and forbids '{text}'"
    for glob in map(arguments.tool, contract.arguments_of(KINDS["calls"])):
        ruled_out = map(arguments.tool, contract.arguments_of(KINDS["never"]))
        if any(matches_call(each, *_as_call(glob)) for each in ruled_out):
            yield f"it both expects and forbids a call of {glob}"
    if contract.arguments_of(kinds.NO_WRITES) and contract.arguments_of(KINDS["writes"]):
        yield "it expects both a write and `writes: nothing`"


def _as_call(glob: str) -> tuple[str, dict[str, str]]:
    tool, argument = split_rule(glob)
    return tool, dict.fromkeys(["command", "skill", "subagent_type"], argument or "")
