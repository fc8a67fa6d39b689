"""The `local` backend: a router and adapters, with no language model."""

from importlib.util import find_spec

from assistant_test.assistant.assistant import Assistant
from assistant_test.backends.local.adapters import adapter_for, no_adapter
from assistant_test.backends.local.backend import LocalBackend
from assistant_test.backends.spec import BackendSpec, Identity, Observable, missing_extra
from assistant_test.data.capabilities import Capabilities
from assistant_test.data.catalog import DIRECT, Route
from assistant_test.data.reason import Aspect
from assistant_test.router import EMBEDDING_MODEL


def _identify(assistant: Assistant) -> Identity:
    settings = assistant.settings
    installed = find_spec("sentence_transformers") is not None
    if settings.router == "semantic" and not installed:
        raise missing_extra("The semantic router", "semantic")
    if installed and settings.router != "lexical":
        return Identity(f"semantic ({EMBEDDING_MODEL.partition('/')[2]})", router="semantic")
    return Identity("lexical", router="lexical")


def _observable(assistant: Assistant, route: str | None) -> Observable:
    if route is None:
        return Observable(frozenset(Aspect) - {Aspect.CALLS})
    if (adapter := adapter_for(assistant, route)) is None:
        return Observable(gap=no_adapter(route))
    if adapter.notes:
        more = Aspect.READS
    else:
        more = Aspect.EFFECTS if adapter.script else Aspect.REPLY
    return Observable(frozenset({Aspect.ROUTE, Aspect.REPLY, Aspect.COST, more}))


def _unknown_to_the_router(route: Route, _: bool) -> str | None:
    if route.path or route.name == DIRECT or (route.offered and route.description):
        return None
    return (
        f"the local router knows nothing of {route.name} in this assistant. Add "
        f"`routes: {{{route.name}: {{description: ...}}}}` to settings.md"
    )


LOCAL = BackendSpec(
    "local",
    LocalBackend,
    Capabilities(has_model=False, is_noisy=False, why_route_is_hidden=_unknown_to_the_router),
    identify=_identify,
    observable=_observable,
    seems_usable=lambda: True,
    caveat=(
        "No language model: this shows that descriptions tell skills apart and that the facts can "
        "be reached, not what Claude would say."
    ),
)
