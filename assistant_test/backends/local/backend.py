"""Shows that descriptions tell skills apart and that facts can be reached, with no model."""

from importlib.util import find_spec

from assistant_test.assistant.assistant import Assistant
from assistant_test.backends.base import (
    Backend,
    BackendSpec,
    Identity,
    Observable,
    Prompt,
    missing_extra,
    no_conversations,
    with_paths,
)
from assistant_test.backends.conversation import broke_down
from assistant_test.backends.local.adapters import Adapters, adapter_for, no_adapter
from assistant_test.data.capabilities import Capabilities
from assistant_test.data.catalog import DIRECT, Route
from assistant_test.data.reason import Aspect, Blame, Impact, Reason
from assistant_test.data.trace import Trace
from assistant_test.data.usage import Usage
from assistant_test.dryrun.dry_run import DryRun
from assistant_test.dryrun.sandbox import Sandbox
from assistant_test.errors import AttemptError
from assistant_test.router import EMBEDDING_MODEL
from assistant_test.router.router import Router
from assistant_test.text.strings import estimate_tokens


class LocalBackend(Backend):
    """Routes by similarity and answers through adapters, with no model and no cost."""

    def __init__(self, sandbox: Sandbox, identity: Identity) -> None:
        super().__init__(sandbox, identity)
        self._catalog = sandbox.assistant.catalog
        self._router = Router(self._catalog, semantic=identity.router == "semantic")
        self._adapters = Adapters(sandbox)

    async def route(self, prompt: Prompt) -> Trace:
        if prompt.before:
            return Trace(reasons=[Reason.of(Impact.GAP, Blame.SET_UP, no_conversations("local"))])
        return self._router.route(prompt.message)

    async def execute(self, prompt: Prompt, dry_run: DryRun) -> Trace:
        routed = await self.route(prompt)
        if routed.route is None:
            return routed.model_copy(update={"executed": True})
        dry_run.attach(prompt.traffic)
        message = with_paths(prompt.message, map(dry_run.fs.inside, prompt.attachments))
        try:
            async with dry_run.clock.running(prompt.timeout):
                answered = await self._adapters.answer(routed.route, message, dry_run)
        except (TimeoutError, AttemptError) as error:
            answered = Trace(reasons=[broke_down(error, prompt)])
        reply = answered.reply or ""
        read = len(self._catalog.by_name[routed.route.casefold()].body) + len(reply)
        usage = Usage(input=estimate_tokens(read), output=estimate_tokens(len(reply)))
        known = ("route", "routes", "first_routes", "candidates")
        update = {name: getattr(routed, name) for name in known}
        return answered.model_copy(
            update=update | {"executed": True, "usage": routed.usage + usage}
        )

    async def aclose(self) -> None:
        self._adapters.close()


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
