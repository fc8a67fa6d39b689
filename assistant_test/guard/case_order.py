"""Whose turn it is: the order in which a night tries its cases, and which are its canaries."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

_NIGHTS_FOR_ALL_ROUTES = 3
_FOR_THE_OLDEST = 2
"""Canaries that are not needed for the routes, so that a large route's cases get turns too."""


@dataclass(frozen=True)
class Standing:
    """What decides the turn of one case."""

    id: int
    route: str
    last_live: float = 0
    """When a live attempt last settled it."""
    passes: bool = True
    is_unsettled: bool = False
    """Its last live attempt broke down, or its failure is not confirmed yet."""


def in_order(
    cases: list[Standing], use: Mapping[str, int], troubled: Collection[str]
) -> list[Standing]:
    """One case of each route comes before the rest, since the cap may stop the night."""
    heads = sorted(
        _heads(cases), key=lambda each: (each.route not in troubled, -use.get(each.route, 0))
    )
    unsettled = [each for each in cases if each.is_unsettled]
    return list(dict.fromkeys([*unsettled, *heads, *_oldest_first(cases)]))


def usual_canaries(cases: list[Standing], least: int) -> int:
    """Enough for every route to have a turn in three nights."""
    return max(least, _for_the_routes(cases) + _FOR_THE_OLDEST)


def canaries(
    cases: list[Standing], count: int, use: Mapping[str, int], troubled: Collection[str]
) -> list[Standing]:
    """The cases that run live although their recordings hold."""
    settled = [each for each in cases if not each.is_unsettled]
    heads = _heads(settled)
    extra = [each for each in cases if each.is_unsettled][: max(count, 1)]
    extra += [each for each in heads if each.route in troubled][:count]
    rest = [each for each in _oldest_first(settled) if each not in extra]
    chosen = rest[: max(count - _for_the_routes(cases), 0)]
    covered = {each.route for each in chosen + extra if each.passes and not each.is_unsettled}
    latest: dict[str, float] = {}
    for each in settled:
        latest[each.route] = max(latest.get(each.route, 0), each.last_live * each.passes)
    waiting = [each for each in heads if each.route not in covered]
    waiting.sort(key=lambda each: (latest[each.route], -use.get(each.route, 0)))
    chosen += waiting[: count - len(chosen)]
    return extra + list(dict.fromkeys([*chosen, *rest]))[:count]


def _for_the_routes(cases: list[Standing]) -> int:
    return math.ceil(len({each.route for each in cases}) / _NIGHTS_FOR_ALL_ROUTES)


def _heads(cases: list[Standing]) -> list[Standing]:
    """Of each route, the passing case that has waited longest. Only that can show a new fault."""
    heads: dict[str, Standing] = {}
    for each in _oldest_first(cases):
        if each.passes:
            heads.setdefault(each.route, each)
    return list(heads.values())


def _oldest_first(cases: list[Standing]) -> list[Standing]:
    return sorted(cases, key=lambda each: each.last_live)
