"""Which Claude Code is tested: the one that the owner runs, or the one that the SDK bundles."""

import os
import re
import shutil
import subprocess
import tempfile
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

from assistant_test.backends.base import Identity
from assistant_test.errors import AssistantTestError

OLDEST = "2.1.317"
"""The first that blocks a call when our hook fails. An older one would let the call through."""
_HIDES_THE_DATE = "2.1.358"
"""The first that is known to honour `CLAUDE_CODE_DISABLE_CURRENT_DATE`."""
_PATIENCE = 30


def bundled_claude() -> Path | None:
    """The Claude Code that claude-agent-sdk ships."""
    spec = find_spec("claude_agent_sdk")
    program = Path(spec.origin).parent / "_bundled/claude" if spec and spec.origin else None
    return program if program and program.is_file() else None


def chosen(setting: str, vault: Path) -> Identity:
    """What the `claude` setting names. Links are followed now, since an update moves them."""
    found = shutil.which("claude") if setting == "auto" else vault / os.path.expanduser(setting)
    if setting == "bundled" or found is None:
        return _bundled()
    program = Path(found).resolve()
    version = _version_of(program)
    if not (fault := _fault_of(version)):
        return Identity(agent=version, program=program)
    if setting != "auto":
        raise AssistantTestError(
            f"The Claude Code at {program} {fault}. "
            "For `claude`, give the path of another, or `auto` or `bundled`."
        )
    bundled = _bundled()
    warning = (
        f"your Claude Code, {found}, {fault}. The bundled {bundled.agent} was tested "
        "in its place. Run `claude update`."
    )
    return replace(bundled, warning=warning)


def still_installed(version: str) -> Path | None:
    """The native installer keeps earlier versions."""
    kept = Path.home() / ".local/share/claude/versions" / version
    for program in (kept, bundled_claude()):
        if program and not _fault_of(version) and _version_of(program.resolve()) == version:
            return program
    return None


def can_hide_the_date(program: Path) -> bool:
    return _numbers(_version_of(program) or OLDEST) >= _numbers(_HIDES_THE_DATE)


def _bundled() -> Identity:
    program = bundled_claude()
    assert program, "the backend asks for its extra first"
    version = program.with_suffix(".version").read_text(encoding="utf-8").split()[0]
    return Identity(agent=version, program=program.resolve())


def _fault_of(version: str | None) -> str | None:
    if version is None:
        return "is missing or does not answer `--version`"
    if _numbers(version) < _numbers(OLDEST):
        return f"is version {version}, and the dry run cannot contain one before {OLDEST}"
    return None


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]


def _version_of(program: Path) -> str | None:
    if bundled_claude() and program == _bundled().program:
        return _bundled().agent
    with suppress(OSError, subprocess.SubprocessError):
        return _ask_version(program, program.stat().st_ctime_ns)
    return None


@lru_cache(maxsize=8)
def _ask_version(program: Path, changed_at: int) -> str | None:
    """`changed_at` only makes the cache forget a program that was replaced."""
    with tempfile.TemporaryDirectory() as folder:
        # It is shown no login, so it cannot be in the middle of a refresh when it ends.
        folders = {"CLAUDE_CONFIG_DIR": folder, "CLAUDE_SECURESTORAGE_CONFIG_DIR": folder}
        answer = subprocess.run(
            [program, "--version"],
            env=os.environ | folders | {"DISABLE_AUTOUPDATER": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PATIENCE,
        )
    found = re.search(rb"\d+\.\d+\.\d+", answer.stdout)
    return found[0].decode() if found else None
