"""The owner's `apiKeyHelper`, which needs their real home, and so runs outside the dry run."""

import asyncio
import os
import time

from assistant_test.assistant.assistant import Assistant
from assistant_test.dryrun.system import process
from assistant_test.errors import AssistantTestError
from assistant_test.text.strings import excerpt

_FRESH_SECONDS = 300  # as in Claude Code


def has_api_key() -> bool:
    return bool(os.environ.get("ANTHROPIC_API_KEY") or os.environ.get("ANTHROPIC_AUTH_TOKEN"))


class KeyHelper:
    """Keeps the key that it prints, for as long as Claude Code itself would."""

    def __init__(self, assistant: Assistant) -> None:
        self._assistant = assistant
        self._lock = asyncio.Lock()
        self._key, self._expiry = "", 0.0

    async def key(self) -> str | None:
        config = self._assistant.config
        if not (command := config.value("apiKeyHelper")):
            return None
        async with self._lock:
            if time.monotonic() >= self._expiry:
                variables = {**os.environ, **config.env}
                done = await process.run(["/bin/sh", "-c", str(command)], config.project, variables)
                if done.exit_code or not done.stdout.strip():
                    raise AssistantTestError(
                        f"apiKeyHelper gave no key ({done.exit_code}: {excerpt(done.stderr)}). "
                        "Fix it in Claude Code's settings."
                    )
                self._key, self._expiry = done.stdout.strip(), time.monotonic() + _FRESH_SECONDS
        return self._key
