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
from assistant_test.transcripts.records import error_in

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
    GuardState.amend(assistant.tests, way=way, proven_way=way)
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
            _run(way, text)
    except Exception as error:  # whatever it is, the next way has to be tried
        return redacted(describe(error))
    return None


def _on_the_desktop(text: str) -> str | None:
    """The text is an argument of its own, and never a part of the script."""
    if sys.platform == "darwin":
        argv = ["osascript", *(word for line in _APPLESCRIPT for word in ("-e", line)), "--"]
    elif shutil.which("notify-send"):
        argv, text = ["notify-send", "--", _TITLE], html.escape(text, quote=False)
    else:
        return "`alert` is not set, and there is no desktop to notify."
    return _try(Way(argv=(*argv, ALERT_TEXT), folder="/"), text)


def _run(way: Way, text: str) -> None:
    """A bot's send script expects the variables of the project's .env, which a job lacks."""
    argv = [os.path.expanduser(word).replace(ALERT_TEXT, text) for word in way.argv]
    try:
        done = subprocess.run(
            argv,
            input=f"{text}\n".encode(errors="replace"),
            cwd=way.folder if os.path.isdir(way.folder) else None,
            env=dict(dotenv_variables(Path(way.folder))) | dict(os.environ),
            capture_output=True,
            timeout=_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise AssistantTestError(f"{argv[0]} did not finish in {_SECONDS} s.") from None
    if done.returncode:
        raise AssistantTestError(f"{argv[0]} {how_it_ended(done.returncode, done.stderr)}")
    # `curl` exits with 0 although the chat app has refused the message.
    if error := error_in(done.stdout.decode(errors="replace")):
        raise AssistantTestError(f"{argv[0]} printed an error: {excerpt(error, 200)}")


def how_it_ended(code: int | None, stderr: bytes) -> str:
    last_line = stderr.decode(errors="replace").strip().rpartition("\n")[2]
    return f"exited with {code}. {excerpt(last_line, 200)}"
