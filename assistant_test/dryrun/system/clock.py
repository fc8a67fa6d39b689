"""Makes `date`, git and, through libfaketime, other programs agree with the setting `now`."""

import re
import sys
from datetime import UTC, datetime, timedelta
from functools import cache
from glob import glob

_LIBRARIES = ("/usr/lib/*/faketime", "/usr/lib*/faketime", "/usr/lib*", "/usr/local/lib/faketime")
_DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_WEEKDAY = re.compile(rf"\b(?:(last|next|this)\s+)?({'|'.join(_DAYS)})(?:[a-z]*day|s|rs)?\b", re.I)
PYTHON_SLEEP = """\
# Under libfaketime 0.9.10, Python's own sleep raises EINVAL.
import select, time
time.sleep = lambda seconds: select.select([], [], [], seconds) and None
"""


@cache
def libfaketime() -> str | None:
    found = (path for folder in _LIBRARIES for path in glob(f"{folder}/libfaketime.so.1"))
    return next(found, None)


def variables(now: datetime) -> dict[str, str]:
    stamp = int(now.timestamp())
    ours = {"ASSISTANT_TEST_NOW": now.isoformat(), "GIT_TEST_DATE_NOW": str(stamp)}
    ours |= dict.fromkeys(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"], f"@{stamp} {_zoned(now):%z}")
    if now.tzinfo and now.utcoffset() != now.astimezone().utcoffset():
        zone = f"{now:%z}"
        ours["TZ"] = f"<{zone}>{'+' if zone[0] == '-' else '-'}{zone[1:3]}:{zone[3:5]}"
    return ours


def preloading(now: datetime, python_folder: str) -> dict[str, str]:
    """For a command alone, and not for the programs that start it. Each starts at `now`."""
    if (library := libfaketime()) is None:
        return {}
    return {
        "LD_PRELOAD": library,
        "FAKETIME": f"@{int(now.timestamp())}",
        "FAKETIME_FMT": "%s",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        "NO_FAKE_STAT": "1",
        "PYTHONPATH": python_folder,
    }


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
            rest += [option[1]] if len(option[1] or "") > 1 else []
            in_utc = any(re.fullmatch(r"-R?uR?|--utc|--universal", each) for each in rest)
            base = now.astimezone(UTC) if in_utc else now
            return [["-d", text, *rest] for text in _anchored(wanted, base)]
    return [["-d", f"@{stamp}", *arguments]]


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


def _zoned(now: datetime) -> datetime:
    return now if now.tzinfo else now.astimezone()
