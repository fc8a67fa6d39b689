"""Delivers an alert: by the owner's own program, or else as a notification on the desktop."""

import html
import os
import shutil
import subprocess
import sys
from pathlib import Path

from assistant_test.errors import describe
from assistant_test.results.guard_state import GuardState
from assistant_test.text.strings import excerpt

_TITLE = "assistant-test"
_SECONDS = 60
_MOST_WAITING = 3
"""They go out as one message, and Telegram takes 4,096 characters."""
_APPLESCRIPT = (
    "on run argv",
    f'display notification (item 1 of argv) with title "{_TITLE}"',
    "end run",
)


def deliver_waiting(state: GuardState, folder: Path) -> str | None:
    """Returns why it failed. What was not delivered stays in the state."""
    if not state.undelivered:
        return None
    state.undelivered = state.undelivered[-_MOST_WAITING:]
    text = "\n\n".join(state.undelivered)
    argv = list(map(os.path.expanduser, state.alert)) if state.alert else _desktop_command(text)
    if argv is None:
        return "`alert` is not set, and there is no desktop to notify."
    try:
        done = subprocess.run(
            argv,
            input=f"{text}\n".encode(errors="replace"),
            cwd=folder if folder.is_dir() else None,
            capture_output=True,
            timeout=_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return f"{argv[0]} did not finish in {_SECONDS} s."
    except (OSError, ValueError) as error:
        return describe(error)
    if done.returncode:
        said = excerpt(done.stderr.decode(errors="replace"), 200)
        return f"{argv[0]} exited with {done.returncode}. {said}".strip()
    state.undelivered = []
    return None


def _desktop_command(text: str) -> list[str] | None:
    """The text is an argument of its own, and never a part of the script."""
    if sys.platform == "darwin":
        script = [word for line in _APPLESCRIPT for word in ("-e", line)]
        return ["osascript", *script, "--", text]
    if shutil.which("notify-send"):
        return ["notify-send", "--", _TITLE, html.escape(text, quote=False)]
    return None
