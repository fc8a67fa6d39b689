"""Stands beside one attempt: it takes the conversation down, or else plays the model's part."""

import json
import threading
import time
from collections.abc import Awaitable, Callable
from copy import deepcopy
from datetime import datetime
from typing import Any

from assistant_test.assistant.redaction import map_text
from assistant_test.data.base import Json
from assistant_test.data.comparison import Difference
from assistant_test.data.reason import Blame
from assistant_test.errors import AttemptError
from assistant_test.replay.addresses import AddressLog
from assistant_test.replay.difference import first_difference
from assistant_test.replay.owners_texts import OwnersTexts, git_status_in, is_status_quoted
from assistant_test.replay.path_mask import PathMask
from assistant_test.replay.recording import Exchange, RecordedAttempt, without_secrets
from assistant_test.replay.request_texts import (
    ShownText,
    are_alike,
    text_of_servers,
    texts_of,
    uses_the_web,
)
from assistant_test.replay.timeline import Span, Timeline, in_step

Outside = Callable[[], Awaitable[tuple[Any, int] | None]]
_WHOLE, _GIT, _SETTINGS = "the conversation", "git's status", "Claude Code's settings"


class ModelTraffic:
    """Keeps nothing, for an attempt that nobody will replay."""

    copy = ""
    """What comes before the real paths, where the attempt's files are elsewhere."""
    session = ""
    offline = False
    plays_the_model = False
    """It gives the replies itself, by `answer`."""
    addresses: AddressLog | None = None
    """Kept only if a check asks."""

    def __init__(self) -> None:
        self.timeline = Timeline.from_now()

    def answer(self, request: Json) -> Json:
        raise AttemptError("there is no recording to answer from")

    def through_claude_code(self, owners: OwnersTexts, settings: str) -> None:
        """The requests will be Claude Code's, of which only the owner's parts count."""

    def add(self, request: Json, reply: Json) -> None:
        """Note a request that the model has answered."""
        if self.addresses:
            self.addresses.add(request, reply)

    @property
    def wants_requests(self) -> bool:
        """Whether it has any use for `add`."""
        return self.addresses is not None and not self.plays_the_model

    def spoil(self) -> None:
        """Some of the conversation has been missed."""
        if self.addresses:
            self.addresses.is_whole = False

    def saw_servers(self, listing: str) -> None:
        """Note what the MCP servers offered."""

    async def outside(
        self, call: Any, ask: Outside, ask_offline: Outside | None = None
    ) -> tuple[Any, int] | None:
        """The answer of a tool that really runs. None if there is no such tool."""
        return await ask()


class _Comparable(ModelTraffic):
    def __init__(self, mask: PathMask) -> None:
        super().__init__()
        self._mask = mask
        self._start = time.time()
        self._owners: OwnersTexts | None = None

    def _shown(self, request: Json) -> list[ShownText]:
        def masked(text: str) -> str:
            known = self.session and self.session in text
            return self._mask.shown(text.replace(self.session, "⟦session⟧") if known else text)

        counted = self._owners.among(texts_of(request)) if self._owners else texts_of(request)
        parts = (ShownText(masked(place), masked(text)) for place, text in counted)
        return [part for part in parts if part.text]

    def _git_status_in(self, request: Json) -> str:
        return self._mask.shown(git_status_in(request)) if self._owners else ""

    def _key(self, call: Any) -> str:
        return self._mask.shown(json.dumps(call, ensure_ascii=False, sort_keys=True))

    @property
    def _real_spans(self) -> list[Span]:
        """The machine's clock, also in UTC."""
        return [Span(self._start, time.time(), offset) for offset in {0, self.timeline.offset}]


class Recorder(_Comparable):
    """Takes a live attempt down."""

    wants_requests = True

    def __init__(self, mask: PathMask, now: datetime | None) -> None:
        super().__init__(mask)
        self._now = now
        self._recorded = RecordedAttempt(self.timeline)
        self._is_spoilt = False
        self._git_status = ""

    def through_claude_code(self, owners: OwnersTexts, settings: str) -> None:
        self._owners, self._recorded.settings = owners, self._mask.shown(settings)

    def add(self, request: Json, reply: Json) -> None:
        def masked(_: Any, text: str) -> str:
            # Without its secret, a reply is no longer what the model said.
            self._is_spoilt |= self._mask.redactor.text(text) != text
            return self._mask.said(text)

        super().add(request, reply)
        shown, is_aside = self._shown(request), not request.get("tools")
        exchange = Exchange(shown, map_text(reply, masked), uses_the_web(request), is_aside)
        self._recorded.exchanges.append(exchange)
        self._git_status = self._git_status or self._git_status_in(request)

    def spoil(self) -> None:
        super().spoil()
        self._is_spoilt = True

    def saw_servers(self, listing: str) -> None:
        self._recorded.servers = self._mask.shown(listing)

    async def outside(
        self, call: Any, ask: Outside, ask_offline: Outside | None = None
    ) -> tuple[Any, int] | None:
        if answer := await ask():
            said = map_text(answer[0], lambda _, text: self._mask.said(text))
            kept = without_secrets(said, self._mask.redactor)
            self._recorded.outside.setdefault(self._key(call), []).append((kept, answer[1]))
        return answer

    def finish(self) -> RecordedAttempt | None:
        self._recorded.spans = spans = self._real_spans
        if self._now and (offset := self._now.utcoffset()) is not None:  # the clock that `now` sets
            start = self._now.timestamp()
            spans.append(Span(start, start + time.time() - self._start, offset.total_seconds()))
        if is_status_quoted(self._git_status, self._recorded.exchanges):
            self._recorded.git_status = self._git_status
        return None if self._is_spoilt else self._recorded


class Player(_Comparable):
    """Gives the recorded replies, for as long as the model would be shown the same."""

    plays_the_model = True

    def __init__(self, recorded: RecordedAttempt, mask: PathMask, *, offline: bool) -> None:
        super().__init__(mask)
        self.recorded = recorded
        self.timeline = deepcopy(recorded.timeline)
        self.timeline.is_replay = True
        self.offline = offline
        self.difference: Difference | None = None
        self.is_mismatch = False
        self._left = list(recorded.exchanges)
        self._outside = {call: list(answers) for call, answers in recorded.outside.items()}
        self._lock = threading.Lock()

    def answer(self, request: Json) -> Json:
        """Subagents ask side by side, so any reply that is left will do if its request fits."""
        with self._lock:
            new = self._shown(request)
            if self.recorded.git_status and not self.has_answered:
                self._compare(_GIT, self.recorded.git_status, self._git_status_in(request))
            for at, exchange in enumerate(() if self.is_mismatch else self._left):
                if self._fits(exchange, new):
                    if exchange.uses_the_web and not self.offline:
                        raise self._mismatch(None)
                    del self._left[at]
                    reply: Json = self._restored(exchange.reply)
                    self.add(request, reply)
                    return reply
            if self.is_mismatch or not self._left:
                raise self._mismatch(Difference(place=_WHOLE, change="it goes on for longer"))
            nearest = min(self._left, key=lambda each: len(set(each.shown) ^ set(new)))
            raise self._mismatch(first_difference(nearest.shown, self._in_step(nearest, new)))

    def through_claude_code(self, owners: OwnersTexts, settings: str) -> None:
        self._owners = owners
        if self.recorded.settings is not None:
            self._compare(_SETTINGS, self.recorded.settings, self._mask.shown(settings))

    def saw_servers(self, listing: str) -> None:
        old, new = self.recorded.servers, self._mask.shown(listing)
        if old != new:
            self._compare("the MCP tools", text_of_servers(old), text_of_servers(new))

    async def outside(
        self, call: Any, ask: Outside, ask_offline: Outside | None = None
    ) -> tuple[Any, int] | None:
        if not self.offline:
            return await ask()
        left = self._outside.get(self._key(call))
        recorded = left.pop(0) if left else None
        if ask_offline and (answer := await ask_offline()):
            return answer
        if recorded:
            return self._restored(recorded[0]), recorded[1]
        self._mismatch(Difference(place="the tools that really run", change=f"+{self._key(call)}"))
        return "No answer was recorded.", 1

    @property
    def has_answered(self) -> bool:
        return len(self._left) < len(self.recorded.exchanges)

    @property
    def servers(self) -> str:
        return self._mask.restored(self.recorded.servers, self.copy)

    def finish(self) -> None:
        if not all(each.is_aside for each in self._left):
            self._mismatch(Difference(place=_WHOLE, change="it ends sooner"))

    def _restored(self, value: Any) -> Any:
        return map_text(value, lambda _, text: self._mask.restored(text, self.copy))

    def _compare(self, place: str, old: str, new: str) -> None:
        if old != new:
            self._mismatch(first_difference([ShownText(place, old)], [ShownText(place, new)]))

    def _fits(self, exchange: Exchange, new: list[ShownText]) -> bool:
        old = exchange.shown
        return len(old) == len(new) and are_alike(old, self._in_step(exchange, new))

    def _in_step(self, exchange: Exchange, new: list[ShownText]) -> list[ShownText]:
        """For the programs whose clock a replay cannot set, or sets a moment apart."""
        then, now = self.recorded.spans, [*self._real_spans, *self.recorded.spans]
        stepped = list(new)
        for at, (old, part) in enumerate(zip(exchange.shown, new, strict=False)):
            if old != part:
                stepped[at] = ShownText(part.place, in_step(old.text, part.text, then, now))
        return stepped

    def _mismatch(self, difference: Difference | None) -> AttemptError:
        if not self.is_mismatch:
            self.is_mismatch, self.difference = True, difference
        return AttemptError("the recording does not match", Blame.SET_UP)
