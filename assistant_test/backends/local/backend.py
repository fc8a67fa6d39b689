"""Shows that descriptions tell skills apart and that facts can be reached, with no model."""

from pydantic import BaseModel

from assistant_test.backends.base import Completion, Prompt, with_paths
from assistant_test.backends.local.adapters import Adapters
from assistant_test.backends.scripted_user import broke_down, timed_out
from assistant_test.backends.spec import Identity, no_conversations
from assistant_test.data.reason import Blame, Impact, Reason
from assistant_test.data.trace import Trace
from assistant_test.data.usage import Usage
from assistant_test.dryrun.dry_run import DryRun
from assistant_test.dryrun.sandbox import Sandbox
from assistant_test.errors import AssistantTestError, AttemptError
from assistant_test.router.router import Router
from assistant_test.text.strings import estimate_tokens


class LocalBackend:
    """Routes by similarity and answers through adapters, with no model and no cost."""

    def __init__(self, sandbox: Sandbox, identity: Identity) -> None:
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
        try:
            async with dry_run.clock.running(prompt.timeout):
                answered = await self._adapters.answer(
                    routed.route,
                    with_paths(prompt.message, map(dry_run.fs.inside, prompt.attachments)),
                    dry_run,
                )
        except TimeoutError:
            answered = Trace(reasons=[timed_out(prompt)])
        except AttemptError as error:
            answered = Trace(reasons=[broke_down(error)])
        reply = answered.reply or ""
        read = len(self._catalog.by_name[routed.route.casefold()].body) + len(reply)
        usage = routed.usage + Usage(
            input=estimate_tokens(read), output=estimate_tokens(len(reply))
        )
        known = {
            name: getattr(routed, name)
            for name in ("route", "routes", "first_routes", "candidates")
        }
        return answered.model_copy(update={**known, "executed": True, "usage": usage})

    async def complete(
        self, system: str, request: str, shape: type[BaseModel], model: str | None = None
    ) -> Completion:
        raise AssistantTestError("This needs a model. Use --backend claude-code or anthropic.")

    async def check_login(self) -> str:
        return "no login needed"

    async def aclose(self) -> None:
        self._adapters.close()
