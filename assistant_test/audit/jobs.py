"""`job`: a scheduled prompt that ran regularly has missed its time, or its runs end in an error."""

import math
import re
from collections.abc import Callable, Iterator
from datetime import date, datetime, timedelta
from itertools import pairwise
from statistics import median_low

from assistant_test.actions.calls import WRITERS
from assistant_test.audit.incidents import first_paragraph, id_of, may_go_on
from assistant_test.bot.conversations import PROMPT_START, prompt_key
from assistant_test.data.audit import AuditFinding
from assistant_test.results.audit_memory import AuditMemory, Job
from assistant_test.text.strings import clip, excerpt
from assistant_test.transcripts.calls import RealCall
from assistant_test.transcripts.turns import Turn

HOUR, DAY = 3_600, 86_400
_FEWEST_RUNS, _MANY_RUNS = 3, 7
_WEEKEND = {5, 6}
_SHORTEST_LIFE = 2 * HOUR - 600
"""What repeated itself for less was a batch, or a loop that someone watched."""
_LATEST = 30
_FURTHEST = 35 * DAY
_MOST_JOBS, _MOST_RUNS = 300, 500
_FORGOTTEN = 90 * DAY
_LEFT_STOPPED = 30 * DAY
"""A job that stays silent for so much longer than it ever has is taken to be removed."""
_RETRY = 120
"""A run that follows another within so many seconds only repeats it."""
_LASTING = ("authentication_failed", "billing_error")
"""These errors do not pass by themselves."""
_STOPS = re.compile(r"cancel|delete|remove|pause|disable|unload|bootout|\brm\b|\bstop\b")
_A_SCHEDULE = re.compile(r"cron|schedul|(?<![a-z])jobs?(?![a-z])|launchctl|\.plist|\.timer")
_SHRINKS_A_CRONTAB = re.compile(r"crontab (?:-r|[\w/~$.])|(?:grep -\w*v|sed ).*crontab -(?!l)")


class Jobs:
    """Keeps the times of the prompts that no person typed. They may be shown in any order."""

    def __init__(self, memory: AuditMemory) -> None:
        self._memory = memory

    def has_seen(self, turn: Turn) -> bool:
        """Whether a message that need not be a person's repeats an earlier prompt."""
        if not (turn.asker and turn.moment) or turn.asker.is_sure:
            return False
        job = self._memory.jobs.get(prompt_key(turn.message, turn.moment))
        return job is not None and min(job.runs, default=math.inf) < int(turn.moment.timestamp())

    def see(self, turns: list[Turn], quoted: Callable[[str], str]) -> None:
        """Those of one spell. `quoted` masks what must not be kept."""
        for turn in turns:
            if turn.moment is None:
                continue
            for call in turn.calls:
                if call.outcome == "ran":
                    self._see_call(call, turn.moment, by_a_job=turn.may_be_a_job)
            if turn.may_be_a_job and turn.message and not may_go_on(turns[-1]):
                job, time = self._job_of(turn.message, turn.moment), int(turn.moment.timestamp())
                job.is_claudes |= turn.origin == "scheduled" and not turn.is_by_a_program
                job.runs[time], words = _failure_of(turns)
                if len(job.runs) > 1 and not job.prompt:
                    job.prompt = clip(quoted(turn.message), PROMPT_START)
                if words and time == max(job.runs):
                    job.error = quoted(words)
                if len(job.runs) > _MOST_RUNS:
                    del job.runs[min(job.runs)]

    def _see_call(self, call: RealCall, moment: datetime, *, by_a_job: bool) -> None:
        given, now, unscheduled = call.input, moment.timestamp(), self._memory.unscheduled
        if call.name in ("CronCreate", "ScheduleWakeup"):
            job = self._job_of(str(given.get("prompt")), moment)
            if now >= job.created:
                age, job.id = call.noted.get("maxAgeMs"), str(call.noted.get("id") or "") or None
                job.is_claudes, job.created = True, now
                job.expires = now + age / 1_000 if isinstance(age, int) else None
                job.cron = str(given["cron"]) if "cron" in given else None
                job.runs_once = not (job.cron and given.get("recurring", True))
        elif call.name == "CronDelete":
            unscheduled[int(now)] = sorted({*unscheduled.get(int(now), ()), str(given.get("id"))})
        elif not by_a_job and _may_stop_a_job(call):
            unscheduled.setdefault(int(now), [])

    def _job_of(self, prompt: str, moment: datetime) -> Job:
        jobs, key = self._memory.jobs, prompt_key(prompt, moment)
        if key not in jobs:
            if len(jobs) >= _MOST_JOBS:
                del jobs[min(jobs, key=lambda each: (bool(jobs[each].cron), len(jobs[each].runs)))]
            jobs[key] = Job()
        return jobs[key]

    def broken(self, now: datetime) -> Iterator[AuditFinding]:
        """Afterwards it forgets what is long past: each job, and only then what had stopped it."""
        memory, kept = self._memory, {}
        for key, job in memory.jobs.items():
            times = sorted(job.runs)
            times = [a for a, b in zip(times, [*times[1:], 0], strict=False) if abs(b - a) > _RETRY]
            if evidence := self._fault_of(job, times, now.timestamp()):
                last = datetime.fromtimestamp(times[-1]).astimezone()
                yield AuditFinding(
                    id=id_of("job", key),
                    kind="job",
                    when=last,
                    message=job.prompt,
                    evidence=evidence,
                )
            pauses = [later - earlier for earlier, later in pairwise(times)]
            patience = max(pauses) + _LEFT_STOPPED if pauses[1:] else _FORGOTTEN
            if now.timestamp() - max([*times, job.created]) < min(patience, _FORGOTTEN):
                kept[key] = job
        memory.jobs, oldest = kept, now.timestamp() - _FORGOTTEN
        memory.unscheduled = {at: ids for at, ids in memory.unscheduled.items() if at > oldest}

    def _fault_of(self, job: Job, times: list[int], now: float) -> str | None:
        is_planned = job.cron and len(times) > 1 and times[-1] - times[0] > 1.5 * HOUR
        is_a_job = is_planned or _is_regular(times, may_be_late=job.is_claudes)
        if job.runs_once or not is_a_job:
            return None
        last, overdue = times[-1], overdue_from(times, job.cron)
        if overdue is None or self._was_stopped(job, last, overdue):
            return None
        if now > overdue and now - job.created > overdue - last:
            if self._has_a_successor(job, times, overdue, now):
                return None
            evidence = f"it ran regularly, but not since {_in_words(last)}"
            if job.expires and job.expires < overdue:
                return f"{evidence}. Claude Code has let it expire, so ask for it again"
            if job.is_claudes:
                return f"{evidence}. It ends with its Claude Code session, so ask for it again"
            return f"{evidence}. Check the program that starts it, such as cron or launchd"
        good = max((each for each in times if job.runs[each] is None), default=0)
        failed = [each for each in times if each > good]
        # An overloaded service, or a limit that is reached, spoils a few runs and then passes.
        goes_on = failed and (last - failed[0] > 5.5 * HOUR or len(failed) > 2)
        if goes_on or job.runs[last] in _LASTING:
            runs = f"{len(failed)} runs" if failed[1:] else "run"
            return f"its last {runs} failed, since {_in_words(failed[0])}: {job.error}"
        return None

    def _was_stopped(self, job: Job, last: int, overdue: float) -> bool:
        """By its id; or, where that is not known, by a change that its silence followed."""
        owned = {each.id for each in self._memory.jobs.values()}
        for time, ids in self._memory.unscheduled.items():
            if time < last - _RETRY:
                continue
            if job.id in ids or (job.is_claudes and not job.id and set(ids) - owned):
                return True
            if not (ids or job.is_claudes) and time <= overdue:
                return True
        return False

    def _has_a_successor(self, job: Job, times: list[int], overdue: float, now: float) -> bool:
        """A job whose prompt was reworded goes on under another key, at the same times."""
        leeway = HOUR if job.is_claudes else 600
        for other in self._memory.jobs.values():
            first = min(other.runs, default=0)
            goes_on = len(other.runs) > 1 or now - first < overdue - times[-1]
            is_alike = other.is_claudes == job.is_claudes and not other.runs_once
            is_in_its_place = any((first - each + leeway) % DAY <= 2 * leeway for each in times)
            if times[-1] < first <= overdue and goes_on and is_alike and is_in_its_place:
                return True
        return False


def _may_stop_a_job(call: RealCall) -> bool:
    """One of cron, of launchd or of the bot's own scheduler. To add to a crontab stops none."""
    if call.name in WRITERS:
        return bool(_A_SCHEDULE.search(call.to_write[0].lower()))
    words = (call.command or call.name).lower()
    if not _A_SCHEDULE.search(words):
        return False
    return bool(_STOPS.search(words) or _SHRINKS_A_CRONTAB.search(words))


def _failure_of(turns: list[Turn]) -> tuple[str | None, str]:
    """The kind of error that a run ended in, and its words."""
    last = turns[-1]
    if last.error_kind is not None:
        return last.error_kind or "unknown", excerpt(last.service_error or "", 120)
    if last.sent and all(sent.has_failed for turn in turns for sent in turn.sent):
        call = next(call for call in reversed(last.calls) if call.sent)
        return "send", f"its message did not go out: {first_paragraph(call)}"
    return None, ""


def _in_words(time: int) -> str:
    return f"{datetime.fromtimestamp(time):%b %d at %H:%M}"


def _is_regular(times: list[int], *, may_be_late: bool) -> bool:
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
