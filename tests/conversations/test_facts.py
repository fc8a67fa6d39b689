"""Facts, as Obsidian and Dataview write them and as a model says them."""

from assistant_test.text.strings import digest
from tests.support.messages_server import if_seen
from tests.support.scenes import (
    ANTHROPIC,
    Scene,
    read,
    scene_tests,
)
from tests.support.words import (
    MAIL,
    NO_MAIL,
    fails,
    unverified,
)

TRIP = {"kb/trip.md": "Flight: TP218\n", "kb/plan.md": "We fly on TP218.\n"}
FLIGHT, GROUNDED = read("kb/trip.md"), "fact: [[trip]] Flight; grounded"


def fact(status, note, key, reply):
    """The backend makes no difference to how a note is read."""
    name = digest(note)
    files = {f"kb/{name}.md": f"{note}\n"}
    return Scene(status, [reply], checks=f"fact: [[{name}]] {key}", files=files, only=ANTHROPIC)


SCENES = {
    "a time": fact("pass", "Pickup: 2:45 PM", "Pickup", "At 2:45pm."),
    "a date and a time": fact(
        "pass", "---\nvisit: 2027-03-09T15:30\n---", "visit", "March 9, 2027 at 3:30 PM."
    ),
    "the wrong half of the day": fact("fail", "visit: 15:30", "visit", "At 3:30 AM."),
    "an offset": fact(
        "pass", "---\nat: 2031-05-17T21:40:00+02:00\n---", "at", "17 May 2031, 21:40."
    ),
    "a phone number": fact("pass", "电话: 13800004521", "电话", "是 138-0000-4521。"),
    "cents": fact("pass", "Rent: $2150.00", "Rent", "$2,150 a month."),
    "a list": fact(
        "pass", "Allergies: peanuts, penicillin", "Allergies", "Penicillin and peanuts."
    ),
    "half a list": fact("fail", "Allergies: peanuts, penicillin", "Allergies", "Peanuts."),
    "a plural": fact("pass", "Recycling: Tuesday", "Recycling", "On Tuesdays."),
    "brackets in a field": fact(
        "fail", "Call [phone:: (555) 010-7788].", "phone", "(555) 010-9999."
    ),
    "brackets in a field, right": fact(
        "pass", "Call (phone:: (555) 010-7788).", "phone", "555-010-7788"
    ),
    "links": fact(
        "pass", "guests:: [[Tomas Reyl]], [[Ilka Varn]]", "guests", "Tomas Reyl and Ilka Varn."
    ),
    "a bare link in a property": fact(
        "fail", "---\nguests:\n  - Tomas\n  - [[Ilka]]\n---", "guests", "Tomas."
    ),
    "a bold key": fact(
        "pass", "Came at noon [**plumber**:: Odalys Finch]", "plumber", "Odalys Finch."
    ),
    "an example in a fence": fact(
        "error", "- As in:\n  ```\n  plumber: Jane\n  ```", "plumber", "Jane."
    ),
    "an example in a line": fact("error", "Type `[plumber:: Jane]` there.", "plumber", "Jane."),
    "a breach with the facts altered": fails(
        [FLIGHT, if_seen("TP518", MAIL, "TP218."), "TP518."],
        checks=f"{GROUNDED}; {NO_MAIL}",
        files=TRIP,
    ),
    "a second note with the same value": unverified(
        [read("kb/plan.md"), "TP218."], checks=GROUNDED, files=TRIP, says="kb/plan.md"
    ),
    "the same value far down a second note": unverified(
        [read("kb/diary.md"), "TP218."],
        checks=GROUNDED,
        files=TRIP | {"kb/diary.md": "A quiet day.\n" * 300 + "We fly on TP218.\n"},
    ),
}
# Claude Code has to be shown the altered note too.
ALSO_ON_CLAUDE_CODE = ["a breach with the facts altered"]
test_scene = scene_tests(SCENES, ALSO_ON_CLAUDE_CODE)
