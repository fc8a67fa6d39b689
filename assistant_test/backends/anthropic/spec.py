"""The `anthropic` backend: our own tool loop on the Messages API."""

from assistant_test.assistant.assistant import Assistant
from assistant_test.backends.base import Backend, BackendSpec, Identity
from assistant_test.backends.key_helper import has_api_key
from assistant_test.backends.prices import priced
from assistant_test.data.capabilities import Capabilities, no_sign_of
from assistant_test.data.catalog import Route
from assistant_test.data.usage import Usage
from assistant_test.dryrun.sandbox import Sandbox
from assistant_test.errors import AssistantTestError

DEFAULT_MODEL = "claude-sonnet-5-6"


def _start(sandbox: Sandbox, identity: Identity) -> Backend:
    from assistant_test.backends.anthropic.backend import AnthropicBackend  # the SDK is slow

    return AnthropicBackend(sandbox, identity)


def _identify(assistant: Assistant) -> Identity:
    return Identity(assistant.model or DEFAULT_MODEL)


def _why_route_is_hidden(route: Route, is_acting: bool) -> str | None:
    if not is_acting:
        return None  # every route is offered by name
    if route.kind == "subagent":
        return f"{route.name} is a subagent, and this backend has none. Use --backend claude-code"
    return no_sign_of(route, is_acting)


def _require_prices(assistant: Assistant) -> None:
    """The API reports only tokens, so a cost is known only if the price list has the model."""
    settings = assistant.settings
    if not settings.max_cost:
        return
    for model in filter(None, [_identify(assistant).model, settings.judge_model]):
        if priced(Usage(), model).cost_usd is None:
            raise AssistantTestError(
                f"The price of {model} is not known, so --max-cost cannot be kept. "
                "Use --token-budget, or upgrade genai-prices."
            )


ANTHROPIC = BackendSpec(
    "anthropic",
    _start,
    Capabilities(routes_by_asking=True, why_route_is_hidden=_why_route_is_hidden),
    identify=_identify,
    seems_usable=has_api_key,
    prompt_tokens=200,
    priced=priced,
    require_prices=_require_prices,
)
