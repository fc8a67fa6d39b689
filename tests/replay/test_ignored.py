"""What is ignored when requests are compared is little, and the manual lists it."""

import pytest

from assistant_test.replay import ignored
from assistant_test.replay.request_texts import texts_of
from assistant_test.replay.timeline import Span, in_step
from tests.support.vault import REPOSITORY

PAIRS = [
    (
        "Found.\nagentId: a8f7 (use it)\nduration_ms: 212</usage>",
        "Found.\nagentId: b2c1\nduration_ms: 9</usage>",
    ),
    ("Saved to: /a/1/tool-results/bm6.txt", "Saved to: /a/2/tool-results/x9.txt"),
    ("[main 1a2b3c4] Log it", "[main 9f8e7d6] Log it"),
    ("   1a2b3c4..5d6e7f8  main -> main", "   0a0b0c0..9f8e7d6  main -> main"),
    ("<local-command-stdout></local-command-stdout>", ""),
    ("<command-name>/clear</command-name>\n<command-args></command-args>", ""),
]


def struck(text):
    for each in ignored.ALWAYS:
        text = each.strike(text)
    return text


@pytest.mark.parametrize(("one", "other"), PAIRS)
def test_these_are_the_same(one, other):
    assert struck(one) == struck(other)


@pytest.mark.parametrize(
    "text", ["Platform: 9", "It took 212 ms", "id 1c0e7a52-91f4-4b8e-8a0e-3f6f0a1b2c3d", "M a.md"]
)
def test_a_notes_own_words_are_not(text):
    assert struck(text) == text


def test_each_entry_is_tried_here_and_stands_in_the_manual():
    manual = (REPOSITORY / "references/replay.md").read_text().lower()
    for each in ignored.ALWAYS:
        assert any(each.sign in text for pair in PAIRS for text in pair) and each.name in manual


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ("At 09:00:02", "At 15:30:01", True),
        ("At 9:00 AM.", "At 3:30 PM.", True),
        ("Dentist 10:00", "Dentist 15:30", False),
        ("Dentist 09:00", "Dentist 16:00", False),
    ],
)
def test_a_time_is_ignored_only_if_it_is_that_of_both_attempts(old, new, is_same):
    then, now = ([Span(start, start + 5, 0)] for start in (9 * 3_600, 15.5 * 3_600))
    assert (in_step(old, new, then, now) == old) is is_same


def test_a_search_may_find_its_files_in_any_order_but_not_their_lines():
    found = ["kb/a.md:1:tea", "kb/a.md:2:milk", "kb/b c.md:9:jam"]
    as_shown = [
        ignored.by_file("\n".join(found[at] for at in order))
        for order in ([0, 1, 2], [2, 0, 1], [1, 0, 2])
    ]
    assert as_shown[0] == as_shown[1] != as_shown[2]
    assert ignored.by_file("tea\njam") == "tea\njam"


def test_its_warnings_may_stand_anywhere_but_still_count():
    found = ["kb/b.md", "kb/a.md"]
    warning = "ugrep: warning: cannot read .env: Permission denied"
    shown = {ignored.by_file("\n".join([*found[:at], warning, *found[at:]])) for at in range(3)}
    assert shown == {f"kb/a.md\nkb/b.md\n{warning}"}


@pytest.mark.parametrize(
    ("command", "is_same"),
    [
        ("grep -rl tea kb", True),
        ("grep -rl tea kb | sort -r", False),
        ("rg -l --sort modified tea kb", False),
    ],
)
def test_an_order_that_was_asked_for_counts(command, is_same):
    def shown(output):
        call = {"type": "tool_use", "id": "1", "name": "Bash", "input": {"command": command}}
        result = {"type": "tool_result", "tool_use_id": "1", "content": output}
        messages = [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
        return list(texts_of({"model": "any", "messages": messages}))

    assert (shown("kb/a.md\nkb/b.md") == shown("kb/b.md\nkb/a.md")) is is_same
