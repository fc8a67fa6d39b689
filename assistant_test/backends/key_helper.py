"""The owner's `apiKeyHelper`, which needs their real home, and so runs outside the dry run."""

import asyncio
import os
import time

from assistant_test.assistant.assistant import Assistant
from assistant_test.dryrun.system import process
from assistant_test.errors import AssistantTestError
from assistant_test.text.strings import excerpt

_FRESH_SECONDS = 300  # as in Claude Code
_NO_KEY = "apiKeyHelper gave no key {}. Fix it in Claude Code's settings."


def has_api_key() -> bool:
    return bool(os.environ.get("ANTHROPIC_API_KEY") or os.environ.get("ANTHROPIC_AUTH_TOKEN"))


class KeyHelper:
    """Keeps the key that it prints, for as long as Claude Code itself would."""

    def __init__(self, assistant: Assistant) -> None:
        self._assistant = assistant
        self._lock = asyncio.Lock()
        self._key, self._expiry = "", 0.0

    async def key(self) -> str | None:
        if not (command := self._assistant.config.value("apiKeyHelper")):
            return None
        async with self._lock:
            if time.monotonic() >= self._expiry:
                self._key = await self._ask(["/bin/sh", "-c", str(command)])
                self._expiry = time.monotonic() + _FRESH_SECONDS
        return self._key

    async def _ask(self, argv: list[str]) -> str:
        """A locked password manager would wait for its owner all night."""
        config, limit = self._assistant.config, self._assistant.settings.timeout
        try:
            async with asyncio.timeout(limit):
                done = await process.run(argv, config.project, os.environ | config.env)
        except TimeoutError:
            raise AssistantTestError(_NO_KEY.format(f"in {limit:g} s")) from None
        if done.exit_code or not done.stdout.strip():
            raise AssistantTestError(_NO_KEY.format(f"({done.exit_code}: {excerpt(done.stderr)})"))
        return done.stdout.strip()
