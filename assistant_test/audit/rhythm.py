"""When a job is due: by its cron expression if that is known, and by the times of its runs."""

from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median_low

HOUR, DAY = 3_600, 86_400
_FEWEST_RUNS = 3
_SHORTEST_LIFE = 2 * HOUR - 600
"""What repeated itself for less was a batch, or a loop that someone watched."""
_LATEST = 30
_FURTHEST = 35 * DAY


def is_regular(times: list[int], *, may_be_late: bool) -> bool:
    """Whether a clock, and not a person, starts it. Claude Code's own scheduler `may_be_late`."""
    if len(times) < _FEWEST_RUNS or times[-1] - times[0] < _SHORTEST_LIFE:
        return False
    steps = list(pairwise(times[-_LATEST:]))
    usual = median_low(later - earlier for earlier, later in steps)
    leeway = min(HOUR, usual / 4) if may_be_late else min(600, usual / 10)
    on_time = 0
    for earlier, later in steps:
        by_day = (later - each + leeway for each in times if later - each > DAY - leeway)
        is_daily = any(each % DAY <= 2 * leeway for each in by_day)
        on_time += is_daily or abs(later - earlier - usual) <= leeway
    return 3 * on_time >= 2 * len(steps)


def overdue_from(times: list[int], cron: str | None) -> float | None:
    """The time from which its silence is a fault. None if it may never be due again.

    A job is given the longest pause that it has ever made, as on a laptop that sleeps.
    """
    gaps = [later - earlier for earlier, later in pairwise(times)]
    usual, last = median_low(gaps), times[-1]
    grace = max(min(2 * usual, 6 * HOUR), 2 * HOUR, usual / 7)
    due = last + max(gaps)
    if cron:
        planned = _next_hour(cron, last)
        return planned and max(due, planned) + grace
    due = max(due, times[0] + DAY)  # until a whole day has been seen, it may rest at night
    if not any(map(_is_at_a_weekend, times)):
        while _is_at_a_weekend(due):
            due += DAY
    return due + grace


def _is_at_a_weekend(time: float) -> bool:
    return datetime.fromtimestamp(time).weekday() >= 5


def _next_hour(cron: str, after: int) -> float | None:
    """The end of the first later hour that the expression names, in local time."""
    moment = datetime.fromtimestamp(after).replace(minute=0, second=0)
    try:
        _, hours, days, months, weekdays = cron.split()
        for _ in range(_FURTHEST // HOUR):
            moment += timedelta(hours=1)
            weekday = moment.isoweekday()
            on_day = _names(days, moment.day, 1)
            on_weekday = any(_names(weekdays, each, 0) for each in (weekday, weekday % 7))
            is_the_day = on_day and on_weekday if "*" in (days, weekdays) else on_day or on_weekday
            if is_the_day and _names(months, moment.month, 1) and _names(hours, moment.hour, 0):
                return moment.timestamp() + HOUR
    except (ValueError, ZeroDivisionError):
        return after  # so only its runs tell
    return None


def _names(field: str, value: int, lowest: int) -> bool:
    """For a field such as `1-5`, `8,20` or `*/2`."""
    for part in field.split(","):
        span, _, step = part.partition("/")
        first, _, last = span.partition("-")
        start = lowest if span == "*" else int(first)
        end = int(last) if last else value if span == "*" or step else start
        if start <= value <= end and (value - start) % int(step or 1) == 0:
            return True
    return False
