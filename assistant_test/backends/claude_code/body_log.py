"""Reads the requests and replies that Claude Code itself writes down, which saves a proxy."""

import asyncio
import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

from assistant_test.replay.traffic import ModelTraffic

_POLLS = 300


class BodyLog:
    """The folder that OTEL_LOG_RAW_API_BODIES names, for one process."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._taken = 0

    async def copy_to(self, traffic: ModelTraffic, messages: Collection[str]) -> None:
        """What is new since the last call. It has to hold these replies, by their ids."""
        for _ in range(_POLLS):
            try:
                lines = (self._folder / "index.jsonl").read_bytes().split(b"\n")[self._taken : -1]
                entries = list(map(json.loads, lines))
                if set(messages) <= {each["message_id"] for each in entries}:
                    pairs = [
                        (self._body(e["request_file"]), self._body(e["response_file"]))
                        for e in entries
                    ]
                    break
            except (OSError, ValueError, KeyError):
                if not messages:  # as after a hook that stopped the message
                    return
            await asyncio.sleep(0.01)  # it writes them in its own time
        else:
            traffic.spoil()
            return
        self._taken += len(entries)
        for entry, (request, reply) in zip(entries, pairs, strict=True):
            traffic.session = entry.get("session_id", "")
            traffic.add(request, reply)

    def _body(self, name: str) -> Any:
        return json.loads((self._folder / Path(name).name).read_bytes())
