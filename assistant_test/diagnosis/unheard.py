"""Whether an alert could be lost with nobody knowing."""

import sys

from assistant_test.assistant.assistant import Assistant


def why_it_may_go_unheard(assistant: Assistant) -> str | None:
    """`osascript` succeeds whether or not it showed anything."""
    if assistant.settings.alert or sys.platform != "darwin":
        return None
    return (
        "`alert` is not set, so you may never hear from the guard: macOS does not tell whether it "
        "showed a notification. `assistant-test init --protect` looks for a way to your phone."
    )
