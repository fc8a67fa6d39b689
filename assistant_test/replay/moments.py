"""Tells the time of day at which an attempt ran from a time that merely stands in a note."""

import re
from dataclasses import dataclass

TIME = re.compile(
    r"(?<![\d:])(\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm]\b)?|1\d{9}(?:\d{3})?)(?!\d)"
)
_DAY = 86_400
_SLACK = 60


@dataclass(frozen=True)
class Span:
    """While an attempt ran, on one clock."""

    start: float
    end: float
    offset: float
    """Of its time zone, in seconds."""

    def holds(self, time: str) -> bool:
        if ":" not in time:
            return self.start - 1 <= int(time[:10]) <= self.end + 1
        hour, minute, second = (*map(int, re.findall(r"\d+", time)), 0)[:3]
        if time[-1] in "Mm":
            hour = hour % 12 + 12 * (time[-2] in "Pp")
        since = (hour * 3_600 + minute * 60 + second - self.offset - self.start + _SLACK) % _DAY
        return since <= self.end - self.start + _SLACK + 1


def in_step(old: str, new: str, then: list[Span], now: list[Span]) -> str:
    """The new text, with the old one's time wherever each tells that of its own attempt."""
    before, after = TIME.split(old), TIME.split(new)
    for at in range(1, min(len(before), len(after)), 2):
        if any(each.holds(before[at]) for each in then) and any(e.holds(after[at]) for e in now):
            after[at] = before[at]
    return "".join(after)
