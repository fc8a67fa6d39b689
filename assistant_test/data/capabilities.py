from collections.abc import Callable
from dataclasses import dataclass

from assistant_test.data.catalog import Route


def no_sign_of(route: Route, is_acting: bool) -> str | None:
    """A model that acts shows a route only by a skill, a tool or a note."""
    if route.observable:
        return None
    return (
        f"{route.name} has no SKILL.md and no tools to recognise it by. Add "
        f'`routes: {{{route.name}: {{calls: ["mcp__{route.name}__*"]}}}}` to settings.md'
    )


@dataclass(frozen=True)
class Capabilities:
    """What a backend can do. The rest of the program asks this, and never the backend's name."""

    has_model: bool = True
    """A language model answers, for money. It reads the instructions, and can judge."""
    is_noisy: bool = True
    """The same message may give different results, so a new failure needs confirming."""
    runs_hooks: bool = False
    """The owner's hooks run, even for a message that is only routed."""
    has_user_scope: bool = False
    """It loads the user's own skills, instructions and servers, beside the project's."""
    shows_prompts: bool = False
    """It shows which calls would have waited for the owner's permission."""
    starts_an_agent: bool = False
    """It starts the program that the setting `claude` names, which adds words of its own."""
    routes_by_asking: bool = False
    """To route alone it offers every route by name, which is another question than executing."""
    why_route_is_hidden: Callable[[Route, bool], str | None] = no_sign_of
    """Why it could never report a route. It is told whether the model has its real tools."""
