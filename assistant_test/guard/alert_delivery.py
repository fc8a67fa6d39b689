"""Delivers an alert: by the channel, by the owner's own program, or on the desktop."""

import html
import os
import shutil
import subprocess
import sys
from pathlib import Path

from assistant_test.assistant.assistant import Assistant
from assistant_test.assistant.redaction import dotenv_variables
from assistant_test.errors import AssistantTestError, describe
from assistant_test.guard import channel_alert
from assistant_test.results.guard_state import GuardState, Way
from assistant_test.settings.schema import ALERT_TEXT
from assistant_test.text.masking import redacted
from assistant_test.text.strings import digest, excerpt

_TITLE = "assistant-test"
_SECONDS = 60
_APPLESCRIPT = (
    "on run argv",
    f'display notification (item 1 of argv) with title "{_TITLE}"',
    "end run",
)


def way_of(assistant: Assistant) -> Way | None:
    """What the setting `alert` names."""
    alert = assistant.settings.alert
    if alert == "channel":
        return channel_alert.way_of(assistant)
    return Way(argv=alert, folder=str(assistant.project)) if isinstance(alert, list) else None


def gap_in(way: Way) -> str | None:
    """Why it cannot work, as far as that shows without sending anything."""
    if way.channel:
        try:
            channel_alert.address_of(way)
        except AssistantTestError as error:
            return str(error)
        return None
    program, *arguments = map(os.path.expanduser, way.argv)
    if not shutil.which(os.path.join(way.folder, program) if "/" in program else program):
        return f"{way.argv[0]} is gone, or may not be run."
    scripts = (each for each in arguments[:2] if each.endswith((".py", ".sh", ".js", ".ts")))
    gone = (each for each in scripts if not os.path.exists(os.path.join(way.folder, each)))
    return next((f"{each} is gone." for each in gone), None)


def channel_gap(assistant: Assistant) -> str | None:
    return gap_in(channel_alert.way_of(assistant))


def send(text: str, assistant: Assistant) -> str | None:
    """By `alert` alone. Returns why it failed."""
    if (way := way_of(assistant)) is None:
        return "`alert` is not set."
    if failure := _try(way, text):
        return failure
    state = GuardState.load(assistant.tests)
    state.way = state.proven_way = way
    state.save(assistant.tests)
    return None


def deliver(text: str, state: GuardState) -> str | None:
    """By `alert`, else in the last way that worked, else on the desktop. Returns why it failed.

    The desktop counts only for an owner who has no other way, since they may never look at it.
    """
    failure = None
    for way in dict.fromkeys(filter(None, [state.way, state.proven_way])):
        why = _try(way, f"{text}\n(Your `alert` failed. Check it.)" if failure else text)
        if why is None:
            state.proven_way = way
            return None
        failure = failure or why
    if failure is None:
        return _on_the_desktop(text)
    if state.on_the_desktop != digest(text) and not _on_the_desktop(text):
        state.on_the_desktop = digest(text)
    return failure


def _try(way: Way, text: str) -> str | None:
    try:
        if way.channel:
            channel_alert.send(way, text)
        else:
            argv = [os.path.expanduser(word).replace(ALERT_TEXT, text) for word in way.argv]
            _run(argv, text, Path(way.folder))
    except (AssistantTestError, OSError, ValueError, KeyError) as error:
        return redacted(describe(error))
    return None


def _on_the_desktop(text: str) -> str | None:
    """The text is an argument of its own, and never a part of the script."""
    if sys.platform == "darwin":
        argv = ["osascript", *(word for line in _APPLESCRIPT for word in ("-e", line)), "--", text]
    elif shutil.which("notify-send"):
        argv = ["notify-send", "--", _TITLE, html.escape(text, quote=False)]
    else:
        return "`alert` is not set, and there is no desktop to notify."
    try:
        _run(argv, text, Path("/"))
    except (AssistantTestError, OSError, ValueError) as error:
        return describe(error)
    return None


def _run(argv: list[str], text: str, folder: Path) -> None:
    """A bot's send script expects the variables of the project's .env, which a job lacks."""
    try:
        done = subprocess.run(
            argv,
            input=f"{text}\n".encode(errors="replace"),
            cwd=folder if folder.is_dir() else None,
            env=dict(dotenv_variables(folder)) | dict(os.environ),
            capture_output=True,
            timeout=_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise AssistantTestError(f"{argv[0]} did not finish in {_SECONDS} s.") from None
    if done.returncode:
        *_, last_line = ["", *done.stderr.decode(errors="replace").splitlines()]
        said = excerpt(last_line, 200)
        raise AssistantTestError(f"{argv[0]} exited with {done.returncode}. {said}")
