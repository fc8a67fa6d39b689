"""The variants that `compare` knows by name, and which checks are fair to each."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from assistant_test.assistant.assistant import Assistant
from assistant_test.backends.registry import identity_of, spec_for
from assistant_test.checks.case_spec import CaseSpec
from assistant_test.data.catalog import Route
from assistant_test.disk.patch import Patch
from assistant_test.dryrun.scratch import scratch_folder
from assistant_test.errors import AssistantTestError
from assistant_test.text.strings import did_you_mean
from assistant_test.workspace.git_revision import checked_out
from assistant_test.workspace.parts import part_named, without
from assistant_test.workspace.workspace import Workspace

_FORMS = "without:SKILL, without:FILE#SECTION, at:REV, model:NAME, profile:NAME or claude:PATH"


@contextmanager
def variant_named(name: str, workspace: Workspace) -> Iterator[Assistant]:
    kind, _, value = (part.strip() for part in name.partition(":"))
    today = workspace.assistant
    if kind == "at" and value:
        with checked_out(today, value) as older:
            yield older
    elif kind == "without" and not today.catalog.find(value) and re.search("[#:.]", value):
        today.require_model(f"without:{value}")
        if not (part := part_named(value, today)).can_be_taken_out:
            raise AssistantTestError(
                f"A {part.kind} cannot be taken out. Name a section or a hook."
            )
        with scratch_folder() as scratch:
            yield without([part], today, scratch)
    elif value and (variant := _variant(kind, value, workspace)):
        identity_of(variant)  # its extra may be missing
        spec_for(variant).require_prices(variant)
        yield variant
    else:
        raise AssistantTestError(f"'{name}' is not a variant. Write {_FORMS}.")


def _variant(kind: str, value: str, workspace: Workspace) -> Assistant | None:
    today = workspace.assistant
    match kind:
        case "without":
            return _without_skill(value, today)
        case "model":
            today.require_model(f"model:{value}")
            return workspace.reopen(model=value).assistant
        case "claude":
            if not today.backend.starts_an_agent:
                raise AssistantTestError(f"claude:{value} needs --backend claude-code.")
            if value not in ("auto", "bundled"):
                value = os.path.abspath(os.path.expanduser(value))
            return workspace.reopen(claude=value).assistant
        case "profile":  # what it sets is the point of the comparison, so it wins over the flags
            own = {key.replace("-", "_"): None for key in today.settings.profiles.get(value, {})}
            return workspace.reopen(value, **own).assistant
    return None


def skill_named(name: str, assistant: Assistant) -> Route:
    """A skill, command or subagent: a route that has a file."""
    route = assistant.catalog.find(name)
    if route is None or route.path is None:
        known = (each.name for each in assistant.catalog if each.path)
        lack = f"'{name}' has no file of its own" if route else f"There is no skill '{name}'"
        raise AssistantTestError(f"{lack}.{did_you_mean(name, known)}")
    return route


def _without_skill(name: str, variant: Assistant) -> Assistant:
    name, plugins = skill_named(name, variant).name, [each.root for each in variant.plugins]
    while (route := variant.catalog.find(name)) and route.path and route.name == name:
        # One of the same name may be behind it, and a folder may be a whole plugin.
        is_whole = route.kind == "skill" and route.path.parent not in plugins
        variant = variant.patched(Patch({route.path.parent if is_whole else route.path: None}))
    return replace(variant, lacks=name)


def skills_missing(today: Assistant, variant: Assistant) -> list[Route]:
    kept = {route.name for route in variant.catalog if route.path}
    return [route for route in today.catalog if route.path and route.name not in kept]


def fair_part(spec: CaseSpec, today: Assistant, missing: list[Route]) -> CaseSpec | None:
    """The case less its checks that a missing skill was taken. None if that leaves nothing."""
    case, catalog = spec.case, today.catalog
    if catalog.invoked_by(case.input) in missing:
        return None
    if any(catalog.find(name) in missing for name in case.routes):
        case = case.model_copy(update={"expect_skill": ""})
    kept = []
    for expectation in spec.expectations:
        if not any(expectation.check.is_about(expectation.argument, skill) for skill in missing):
            kept.append(expectation)
    has_checks = case.expect_skill or (kept and spec.executes)
    return replace(spec, case=case, expectations=kept) if has_checks else None
