"""A whole backend: it routes by a skill's name in the message, and replies with CLAUDE.md."""

from assistant_test.backends.base import Backend, BackendSpec
from assistant_test.data.capabilities import Capabilities
from assistant_test.data.trace import Trace


class Parrot(Backend):
    async def route(self, prompt):
        catalog = self.sandbox.assistant.catalog
        named = (route.name for route in catalog if route.name in prompt.message)
        return Trace(route=next(named, "direct"))

    async def execute(self, prompt, dry_run):
        reply = "".join(self.sandbox.assistant.instructions.values())
        return Trace(route=(await self.route(prompt)).route, reply=reply, executed=True)

    async def aclose(self):
        pass


TOY = BackendSpec("toy", Parrot, Capabilities(is_noisy=False), prompt_tokens=1_000)
