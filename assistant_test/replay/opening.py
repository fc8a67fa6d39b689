"""A bot's opening turn is paid for once, and stands at the start of every case's recording."""

from functools import partial
from typing import Any

from assistant_test.data.base import Json
from assistant_test.replay.traffic import ModelTraffic, Outside


class OpeningTraffic(ModelTraffic):
    """Keeps all that passed in the opening turn, for each attempt that goes on from there."""

    def __init__(self) -> None:
        super().__init__()
        self._exchanges: list[tuple[Json, Json]] = []
        self._answers: list[tuple[Any, Any]] = []
        self._is_spoilt = False

    @property
    def wants_requests(self) -> bool:
        return True

    def add(self, request: Json, reply: Json) -> None:
        self._exchanges.append((request, reply))

    def spoil(self) -> None:
        self._is_spoilt = True

    async def outside(self, call: Any, ask: Outside, ask_offline: Outside | None = None) -> Any:
        self._answers.append((call, answer := await ask()))
        return answer

    async def hand_to(self, traffic: ModelTraffic) -> None:
        """Before the attempt has done anything of its own."""
        ours, theirs = self.timeline, traffic.timeline
        theirs.start = ours.start
        theirs.commands = {role: list(each) for role, each in ours.commands.items()}
        theirs.dates = {arguments: list(each) for arguments, each in ours.dates.items()}
        traffic.session = self.session
        for request, reply in self._exchanges:
            traffic.add(request, reply)
        for call, answer in self._answers:
            await traffic.outside(call, partial(_again, answer))
        if self._is_spoilt:
            traffic.spoil()


async def _again(answer: Any) -> Any:
    return answer
