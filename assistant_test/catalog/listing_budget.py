"""Whether Claude Code has room to show a model every skill's description."""

import os
import re
from collections.abc import Iterable, Iterator

from assistant_test.catalog.claude_config import ClaudeConfig
from assistant_test.data.catalog import Route
from assistant_test.data.problem import Problem

_BUNDLED_SKILLS = 6_450
"""Characters that Claude Code's own skills take."""
_SMALL_CONTEXT = re.compile(r"claude-3|-4-[56](?!\d)")
_SMALL_BUDGET, _LARGE_BUDGET = 8_000, 30_000
_USUAL_FRACTION = 0.01


def listing_overflow(
    routes: Iterable[Route], model: str | None, config: ClaudeConfig
) -> Iterator[Problem]:
    variables = {**os.environ, **config.env}
    model = model or variables.get("ANTHROPIC_MODEL") or str(config.value("model") or "")
    small = _SMALL_CONTEXT.search(model) and not model.endswith("[1m]")
    budget = _SMALL_BUDGET if small else _LARGE_BUDGET
    if isinstance(fraction := config.value("skillListingBudgetFraction"), int | float):
        budget = round(budget * fraction / _USUAL_FRACTION)
    if (chosen := variables.get("SLASH_COMMAND_TOOL_CHAR_BUDGET", "")).isdecimal():
        budget = int(chosen)
    room = max(budget - (0 if config.value("disableBundledSkills") else _BUNDLED_SKILLS), 0)
    listed = (route for route in routes if route.offered and route.is_skill)
    if (size := sum(len(f"- {route.name}: {route.description}\n") for route in listed)) > room:
        yield Problem.warning(
            ".claude/skills",
            None,
            f"the descriptions add up to {size:,} characters. On {model or 'its default model'} "
            f"Claude Code has room for about {room:,}, and lists the rest by name only. "
            "Shorten them.",
        )
