"""The folder of recordings. They hold notes, so only their owner may read them."""

import json
import os
import re
import time
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from pathlib import Path

from assistant_test.assistant.assistant import Assistant
from assistant_test.data.base import Json
from assistant_test.disk import files
from assistant_test.replay.recording import Exchange, RecordedAttempt, Recording
from assistant_test.replay.request_texts import ShownText
from assistant_test.replay.timeline import Span, Timeline
from assistant_test.results import older_formats
from assistant_test.text.strings import digest

FORMAT = 2
"""Changes with the layout, or with what is compared. `older_formats` renews earlier ones."""
_SHARED_FROM = 400
"""A text this long, as the instructions are, is stored once for all recordings."""
_OURS = re.compile(r"[0-9a-f]{16}\.json")


class RecordingStore:
    """The latest recording of each case, on one backend and profile."""

    def __init__(self, assistant: Assistant, scope: str) -> None:
        self._assistant = assistant
        self._folder = assistant.recordings / scope
        self._texts = self._folder / "texts"
        self._text = cache(self._read_text)
        self._name_of = cache(self._store_text)

    def load(self, key: str) -> Recording | None:
        """None also for one that is damaged, from a later release, or of another case."""
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            document = json.loads((self._folder / f"{key}.json").read_bytes())
            if document.pop("check") == _check(key, document) and document["format"] in (1, FORMAT):
                return self._recording_from(document)
        return None

    def _recording_from(self, document: Json) -> Recording:
        texts = []
        for each in document["texts"]:
            text = self._text(each[0]) if isinstance(each, list) else each
            texts.append(older_formats.reworded(text))
        attempts = [_attempt_from(each, texts) for each in document["takes"]]
        for recorded in attempts:
            if document["format"] == 1:
                older_formats.renew_attempt(recorded, self._assistant)
            older_formats.rename_tools(recorded)
        return Recording(document["id"], attempts, document["run"], document.get("agent"))

    def save(self, key: str, recording: Recording) -> None:
        if not self._name_of.cache_info().currsize:
            for folder in (self._folder.parent, self._folder, self._texts):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        texts: dict[str, int] = {}
        takes = [_as_json(recorded, texts) for recorded in recording.attempts]
        stored = [text if len(text) < _SHARED_FROM else [self._name_of(text)] for text in texts]
        document: Json = {"format": FORMAT, "id": recording.id, "run": recording.run}
        document |= {"agent": recording.agent, "texts": stored, "takes": takes}
        _write(self._folder / f"{key}.json", document | {"check": _check(key, document)})

    def discard(self, key: str) -> None:
        (self._folder / f"{key}.json").unlink(missing_ok=True)

    def keep_only(self, keys: Collection[str], days: float) -> None:
        """The recordings of these cases, others of the last days, and the texts that they use."""
        oldest = time.time() - days * 86_400
        used: set[bytes] = set()
        for path in _ours_in(self._folder):
            if path.stem in keys or path.stat().st_mtime > oldest:
                used.update(re.findall(rb'\["([0-9a-f]{16})"\]', path.read_bytes()))
            else:
                path.unlink()
        for path in _ours_in(self._texts):
            if path.stem.encode() not in used:
                path.unlink()

    def _read_text(self, name: str) -> str:
        text: str = json.loads((self._texts / f"{name}.json").read_bytes())
        if digest(text) != name:
            raise ValueError(name)
        return text

    def _store_text(self, text: str) -> str:
        try:
            self._read_text(name := digest(text))
        except (OSError, ValueError, TypeError):
            _write(self._texts / f"{name}.json", text)
        return name


def _ours_in(folder: Path) -> list[Path]:
    return [Path(entry) for entry in files.entries(folder) if _OURS.fullmatch(entry.name)]


def _check(key: str, document: Json) -> str:
    return digest(key + json.dumps(document))


def _write(path: Path, value: object) -> None:
    """Neither atomic nor synced: its checksum shows damage, which only costs a live attempt."""
    path.unlink(missing_ok=True)  # replacing a file would make the system flush it
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
        file.write(json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace"))


def _as_json(recorded: RecordedAttempt, texts: dict[str, int]) -> Json:
    def number(text: str) -> int:
        return texts.setdefault(text, len(texts))

    exchanges = []
    for exchange in recorded.exchanges:
        shown = [[number(place), number(text)] for place, text in exchange.shown]
        exchanges.append([shown, exchange.reply, exchange.uses_the_web, exchange.is_aside])
    spans = [[each.start, each.end, each.offset] for each in recorded.spans]
    written = {"exchanges": exchanges, "servers": number(recorded.servers), "spans": spans}
    return vars(recorded) | written | {"timeline": vars(recorded.timeline)}


def _attempt_from(stored: Json, texts: list[str]) -> RecordedAttempt:
    exchanges = []
    for numbers, *rest in stored["exchanges"]:
        shown = [ShownText(texts[place], texts[text]) for place, text in numbers]
        exchanges.append(Exchange(shown, *rest))
    spans = [Span(*each) for each in stored["spans"]]
    clock = stored.get("timeline")
    timeline = Timeline(**clock) if clock else older_formats.timeline_of(spans)
    read: Json = {"exchanges": exchanges, "spans": spans, "timeline": timeline}
    read["servers"] = texts[stored["servers"]]
    return RecordedAttempt(**stored | read)
