"""When a job is due: by its cron expression if that is known, and by the times of its runs."""

from datetime import date, datetime, timedelta
from itertools import pairwise
from statistics import median_low

HOUR, DAY = 3_600, 86_400
_FEWEST_RUNS, _MANY_RUNS = 3, 7
_WEEKEND = {5, 6}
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

    A job is given the longest pause that it is used to making, as on a laptop that sleeps.
    """
    last = times[-1]
    times = [each for each in times if each >= min(last - _FURTHEST, *times[-_FEWEST_RUNS:])]
    days_off = set() if cron else _WEEKEND - set(map(_weekday_of, times))
    gaps = sorted(_working_time(*each, days_off) for each in pairwise(times))
    if len(gaps) > _MANY_RUNS and last - times[0] > 3 * DAY:
        gaps.pop()  # one outage excuses no other
    usual = median_low(gaps)
    grace = max(min(2 * usual, 6 * HOUR), 2 * HOUR, usual / 5)
    due = last + gaps[-1]
    if cron:
        planned = _next_hour(cron, last)
        return planned and max(due, planned) + grace
    due = max(due, times[0] + DAY)  # until a whole day has been seen, it may rest at night
    while _weekday_of(due) in days_off or _working_time(last, due, days_off) < gaps[-1]:
        due += DAY
    return due + grace


def _working_time(start: float, end: float, days_off: set[int]) -> float:
    """Without the days off that lie between the two."""
    first, last = date.fromtimestamp(start), date.fromtimestamp(end)
    between = (first + timedelta(days) for days in range(1, (last - first).days))
    return end - start - DAY * sum(each.weekday() in days_off for each in between)


def _weekday_of(time: float) -> int:
    return date.fromtimestamp(time).weekday()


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
