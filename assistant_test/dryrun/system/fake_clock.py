"""Sets the clock of `date`, git and other programs: to `now`, or to a recording's moment."""

import json
import os
import re
import sys
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from functools import cache
from glob import glob
from pathlib import Path
from typing import Any

from assistant_test.replay.timeline import Timeline, fixed_zone

_LIBRARIES = ("/usr/lib/*/faketime", "/usr/lib*/faketime", "/usr/lib*", "/usr/local/lib/faketime")
_DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_WEEKDAY = re.compile(rf"\b(?:(last|next|this)\s+)?({'|'.join(_DAYS)})(?:[a-z]*day|s|rs)?\b", re.I)
SHIFT = "ASSISTANT_TEST_CLOCK_SHIFT"
"""Seconds that Python and Node add to the time, where there is no libfaketime to do it."""


@cache
def libfaketime() -> str | None:
    found = (path for folder in _LIBRARIES for path in glob(f"{folder}/libfaketime.so.1"))
    return next(found, None)


def variables(now: datetime) -> dict[str, str]:
    ours = {"ASSISTANT_TEST_NOW": now.isoformat(), **_of_git(now)}
    if (offset := now.utcoffset()) is not None and offset != now.astimezone().utcoffset():
        ours["TZ"] = fixed_zone(offset.total_seconds())
    return ours


def plan(
    now: datetime | None, timeline: Timeline, shims: Path, theirs: Mapping[str, str]
) -> dict[str, Any]:
    """What the supervisor sets for each command, and not for the programs that start it.

    A live attempt keeps the real clock, but for git's, so that its commits can be made again.
    """
    library, ours = libfaketime(), {}
    if now is None:
        ours = _of_git(timeline.started)
    if now is None and timeline.is_replay and timeline.zone:
        ours["TZ"] = timeline.zone
    if now is None and not timeline.is_replay:
        return {"variables": ours}
    ours["PYTHONPATH"] = os.pathsep.join(filter(None, [str(shims), theirs.get("PYTHONPATH")]))
    if library:
        ours |= {"LD_PRELOAD": library, "FAKETIME_DONT_FAKE_MONOTONIC": "1", "NO_FAKE_STAT": "1"}
    if now:
        pinned = {"FAKETIME": f"@{int(now.timestamp())}", "FAKETIME_FMT": "%s"}
        return {"variables": ours | pinned if library else {}}
    if not library:
        required = json.dumps(str(shims / "clock.cjs"), ensure_ascii=False)
        ours["NODE_OPTIONS"] = f"--require {required} {theirs.get('NODE_OPTIONS', '')}"
    shifted = {"by": "FAKETIME" if library else SHIFT, "start": timeline.start}
    return {"variables": ours, "shift": shifted | timeline.commands}


def _of_git(now: datetime) -> dict[str, str]:
    stamp = int(now.timestamp())
    zoned = now if now.tzinfo else now.astimezone()
    dates = dict.fromkeys(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"], f"@{stamp} {zoned:%z}")
    return dates | {"GIT_TEST_DATE_NOW": str(stamp)}


def date_on(timeline: Timeline, arguments: list[str]) -> list[list[str]]:
    """Arguments for the real `date`, by which a replay prints what the live attempt did."""
    pinned = pinned_date(arguments, timeline.read_date(" ".join(arguments)))
    is_exact = len(pinned) == 1
    if is_exact or timeline.is_replay:
        return [*pinned, arguments]
    return [arguments]


def pinned_date(arguments: list[str], now: datetime) -> list[list[str]]:
    """Arguments for the real `date` that make it start from `now`. The first that works counts."""
    stamp = str(int(now.timestamp()))
    if any(re.match(r"-[uRj]*[rfs]|--(ref|file|set|help|version)", word) for word in arguments):
        return [arguments]
    if sys.platform == "darwin":
        return [["-r", stamp, *arguments]]
    for at, word in enumerate(arguments):
        if option := re.fullmatch(r"(?:(-[uR]*)d|--date=?)(.*)", word, re.DOTALL):
            wanted = option[2] or " ".join(arguments[at + 1 : at + 2])
            rest = arguments[:at] + arguments[at + (1 if option[2] else 2) :]
            if len(option[1] or "") > 1:
                rest.append(option[1])
            in_utc = any(re.fullmatch(r"-R?uR?|--utc|--universal", each) for each in rest)
            base = now.astimezone(UTC) if in_utc else now
            return [["-d", text, *rest] for text in _anchored(wanted, base)]
    return [["-d", f"@{now.timestamp():.6f}" if now.microsecond else f"@{stamp}", *arguments]]


def _anchored(wanted: str, now: datetime) -> list[str]:
    """GNU date takes today for whatever is left unsaid, and refuses what is said twice."""
    if (weekday := _WEEKDAY.search(wanted)) and not re.search(r"\d{4}", wanted):
        ahead = (_DAYS.index(weekday[2].lower()) - now.weekday()) % 7
        step = {"last": ahead - 7, "next": ahead or 7}.get((weekday[1] or "").lower(), ahead)
        return [f"{now + timedelta(days=step):%Y-%m-%d} {_WEEKDAY.sub('', wanted)}", wanted]
    day, clock = f"{now:%Y-%m-%d}", f"{now:%H:%M:%S}"
    # The time stands last, or "+1 day" would be read as its zone.
    with_year = [] if re.search(r"\d{4}|^@", wanted) else [f"{wanted} {now.year}"]
    return [f"{day} {wanted} {clock}", f"{day} {wanted}", *with_year, wanted]
