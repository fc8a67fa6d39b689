"""A job is broken when it misses its time or keeps failing, and not when it rests."""

from datetime import datetime, timedelta

import pytest

from assistant_test.audit import jobs
from tests.support.transcripts import Transcript, by_a_program, did, scheduled

EXPIRED = {"error": "401", "kind": "authentication_failed"}
OVERLOADED = {"error": "529", "kind": "server_error"}


def ago(hours):
    return datetime.now().astimezone() - timedelta(hours=hours)


def by_cron(vault, hours, *endings, prompt="Write the briefing for {:%A %Y-%m-%d}"):
    """A `claude -p` so many hours ago. The last runs have those endings."""
    endings = ["Done."] * (len(hours) - len(endings)) + list(endings)
    for each, ending in zip(hours, endings, strict=True):
        Transcript(vault).at(ago(each)).turn(by_a_program(prompt.format(ago(each))), ending)


def in_a_session(vault, hours, cron="7 * * * *", *, then=None):
    create = did("CronCreate", noted={"id": "5be0"}, cron=cron, prompt="Look at the parcel")
    session = Transcript(vault).at(ago(hours[0] + 1)).turn("Watch my parcel", create, "Ok.")
    for each in hours:
        session.at(ago(each)).turn(scheduled("Look at the parcel"), "No change.")
    if then:
        session.turn("Stop that", then, "Ok.")


def daily(last, days=8):
    return [last + 24 * day for day in reversed(range(days))]


def after_a_change(vault, command):
    by_cron(vault, daily(60))
    Transcript(vault).at(ago(50)).turn("Change my jobs", did("Bash", command=command), "Ok.")


def reworded(vault):
    by_cron(vault, daily(76))
    by_cron(vault, daily(4, 3), prompt="写今天的简报")


BROKEN = {
    "an hourly one goes quiet": lambda v: in_a_session(v, range(29, 19, -1)),
    "a daily one misses a day": lambda v: by_cron(v, daily(33)),
    "one that stopped before this week": lambda v: by_cron(v, daily(240)),
    "a weekly one": lambda v: by_cron(v, [720, 552, 384, 216]),
    "its login has expired": lambda v: by_cron(v, daily(4), EXPIRED),
    "it fails day after day": lambda v: by_cron(v, daily(4), OVERLOADED, OVERLOADED),
    "another was added": lambda v: after_a_change(
        v, "(crontab -l; echo '0 9 * * * a') | crontab -"
    ),
}
SOUND = {
    "on time": lambda v: by_cron(v, daily(4)),
    "a little late": lambda v: by_cron(v, daily(27)),
    "one bad run": lambda v: by_cron(v, daily(4), OVERLOADED),
    "mended": lambda v: by_cron(v, daily(4), EXPIRED, EXPIRED, "Done."),
    "deleted": lambda v: in_a_session(v, range(29, 19, -1), then=did("CronDelete", id="5be0")),
    "taken out of the crontab": lambda v: after_a_change(v, "crontab -l | grep -v a | crontab -"),
    "reworded": reworded,
    "typed by hand now and then": lambda v: by_cron(v, [150, 131, 122.5, 90, 71]),
    "a batch": lambda v: by_cron(v, [90, 89.9, 89.8, 89.7]),
    "it rests at night": lambda v: by_cron(v, [*range(42, 33, -1), *range(18, 9, -1)]),
}


@pytest.mark.parametrize("name", BROKEN | SOUND)
def test_whether_a_job_is_broken(vault, name):
    (BROKEN | SOUND)[name](vault)
    kinds = [each["kind"] for each in vault.run("audit").json["findings"]]
    assert kinds == (["job"] if name in BROKEN else [])


@pytest.mark.parametrize(
    ("days", "cron", "overdue"),
    [
        ([1, 2, 3, 4, 5], None, "Mon 08 14:00"),
        ([1, 2, 3, 4, 5, 8], None, "Tue 09 14:00"),
        ([1, 2, 3, 4, 5, 6], None, "Mon 08 14:00"),
        ([3, 4, 5], "0 8 * * *", "Sat 06 15:00"),
        ([1, 2, 3], "0 8 * * 1-3", "Mon 08 15:00"),
        ([1, 2, 3], "0 8 1-3 2 *", None),
    ],
)
def test_a_job_is_not_due_on_its_days_off(days, cron, overdue):
    time = jobs.overdue_from([int(datetime(2027, 2, day, 8).timestamp()) for day in days], cron)
    assert (time and f"{datetime.fromtimestamp(time):%a %d %H:%M}") == overdue
