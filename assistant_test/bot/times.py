"""Finds where a bot has written the time of day into a text."""

import re
from datetime import UTC, datetime, timedelta

_FULL = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?")
_EPOCH = re.compile(r"(?<![\d.])(1\d{9})(\d{3}|\.\d+)?(?!\d)")
_CLOCK = re.compile(r"(?<![\d:])(\d\d?):(\d\d)(:\d\d(?:\.\d+)?)?( ?[AP]M)?(?![\d:])")
_DAYS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%Y年%m月%d日", "%B %d, %Y"),
    *("%d %B %Y", "%b %d, %Y", "%d %b %Y", "%B %d", "%d %B", "%b %d", "%d %b"),
)
_NEAR = timedelta(minutes=5)


def with_placeholders(text: str, moment: datetime) -> str:
    """With `{time}` or `{time:FORMAT}` for each spelling of that moment. Other times stay."""
    zones = [moment.astimezone(), moment.astimezone(UTC)]

    def full(found: re.Match[str]) -> str:
        return "{time}" if any(f"{each:%F}" in found[0] for each in zones) else found[0]

    def epoch(found: re.Match[str]) -> str:
        if abs(int(found[1]) - moment.timestamp()) > _NEAR.total_seconds():
            return found[0]
        return "{time:%s000}" if (found[2] or "").isdigit() else "{time:%s}"

    def clock(found: re.Match[str]) -> str:
        hours = 12 if found[4] else 24
        for each in zones:
            minutes = (each.hour - int(found[1])) * 60 + each.minute - int(found[2])
            if timedelta(minutes=minutes % (hours * 60)) <= _NEAR:
                seconds = ":%S" if found[3] else ""
                return f"{{time:%I:%M{seconds} %p}}" if found[4] else f"{{time:%H:%M{seconds}}}"
        return found[0]

    marked = _CLOCK.sub(clock, _EPOCH.sub(epoch, _FULL.sub(full, text)))
    for each in zones if str(moment.day) in text else zones[1:]:
        for form in _DAYS if str(each.day) in marked else ():
            day = re.sub(r"(?<!\d)0", "0?", re.escape(each.strftime(form)))
            marked = re.sub(rf"(?<!\d){day}(?!\d)", f"{{time:{form}}}", marked)
        for form in ("%A", "%a"):  # only beside a date or a time
            name = each.strftime(form)
            beside = rf"\b{name}\b(?=\W{{1,3}}time)|(?:(?<=\}}\W)|(?<=\}}\W\W)){name}\b"
            marked = re.sub(beside, f"{{time:{form}}}", marked) if name in marked else marked
    return marked
