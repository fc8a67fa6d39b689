"""What the daily job does before a check, on a laptop that may have just woken up."""

import os
import shutil
import socket
import subprocess
import time
import urllib.request
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from urllib.parse import urlsplit

from assistant_test.assistant.assistant import Assistant
from assistant_test.errors import AssistantTestError
from assistant_test.results.guard_state import GuardState

HOUR, MINUTE = 4, 17
SET_TIME = f"{HOUR:02}:{MINUTE}"
_HOUR_WITH_NO_STATE = 12
"""A laptop is likely to be awake then."""
_PATIENCE = 120
_PAUSE = 3
_MOST_LOGGED = 100_000
_USUAL_ADDRESS = "https://api.anthropic.com"


def is_due(state: GuardState) -> bool:
    """The first start always is, since only that has the scheduler's own permissions."""
    if state.last_run is None or (state.installed and state.last_run <= state.installed):
        return True
    now = datetime.now().astimezone()
    return not _last_set_time() <= state.last_run <= now  # a clock may have been ahead


def must_hold_back(tests: Path) -> bool:
    """A guard that cannot save its state is always due, and would pay and alert every hour."""
    try:
        GuardState.amend(tests)
    except (AssistantTestError, OSError):
        return datetime.now().hour != _HOUR_WITH_NO_STATE
    return False


def can_wait(state: GuardState) -> bool:
    """A check is put off for less than a day. After that the owner has to hear of it."""
    return bool(state.last_run and state.last_run >= _last_set_time() - timedelta(days=1))


def has_stopped(state: GuardState) -> bool:
    """It has missed more than it may put off."""
    latest = max(filter(None, [state.last_run, state.installed]), default=None)
    return not latest or latest < _last_set_time() - timedelta(days=1)


def _last_set_time() -> datetime:
    now = datetime.now()
    today = now.replace(hour=HOUR, minute=MINUTE, second=0, microsecond=0)
    return (today if today <= now else today - timedelta(days=1)).astimezone()


def wait_for_the_network(assistant: Assistant) -> bool:
    """False if there is still none. A host that refuses us shows that there is one."""
    address = _address_of_the_model(assistant)
    deadline = time.monotonic() + _PATIENCE
    while address:
        try:
            socket.create_connection(address, timeout=_PAUSE).close()
            break
        except OSError as error:
            if time.monotonic() >= deadline:
                return isinstance(error, ConnectionRefusedError)
        time.sleep(_PAUSE)
    return True


def _address_of_the_model(assistant: Assistant) -> tuple[str, int] | None:
    """Or that of its proxy. None if there is no model, or only its cloud knows the address."""
    variables = os.environ | assistant.config.env
    base = variables.get("ANTHROPIC_BASE_URL") or _USUAL_ADDRESS
    for cloud in ("BEDROCK", "VERTEX", "FOUNDRY"):
        if variables.get(f"CLAUDE_CODE_USE_{cloud}", "0").lower() not in ("", "0", "false"):
            base = variables.get(f"ANTHROPIC_{cloud}_BASE_URL", "")
    proxies = {
        name.lower().removesuffix("_proxy"): value
        for name, value in variables.items()
        if name.lower().endswith("_proxy") and value
    }
    with suppress(ValueError):  # the check itself says what is wrong with the address
        url = urlsplit(base)
        proxy = proxies.get(url.scheme) or proxies.get("all")
        is_direct = urllib.request.proxy_bypass_environment(url.netloc, proxies)  # type: ignore[attr-defined]
        if proxy and not is_direct:
            url = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
        if url.hostname and assistant.backend.has_model:
            return url.hostname, url.port or (443 if url.scheme == "https" else 80)
    return None


def fetch_evicted_notes(vault: Path) -> None:
    """Before macOS 14, iCloud leaves a stub in a note's place, and no read brings the note back."""
    if not shutil.which("brctl"):
        return
    stubs = list(vault.rglob(".*.md.icloud"))
    deadline = time.monotonic() + _PATIENCE
    for stub in stubs:
        note = stub.with_name(stub.stem.removeprefix("."))
        with suppress(subprocess.TimeoutExpired):
            left = max(deadline - time.monotonic(), 0)
            subprocess.run(["brctl", "download", note], capture_output=True, timeout=left)
    while any(map(os.path.exists, stubs)) and time.monotonic() < deadline:
        time.sleep(_PAUSE)


def add_to_log(log: Path, text: str) -> None:
    """The older half goes when it is full. It is cut in place, as the scheduler holds it open."""
    with suppress(OSError):  # a log is not worth a check
        log.parent.mkdir(parents=True, exist_ok=True)
        log.touch()
        log.chmod(0o600)
        if log.stat().st_size > _MOST_LOGGED:
            log.write_bytes(log.read_bytes()[-_MOST_LOGGED // 2 :].partition(b"\n")[2])
        with log.open("a", encoding="utf-8", errors="replace") as file:
            file.write(f"{datetime.now():%Y-%m-%d %H:%M} {text}\n")
