"""Proves the daily job before it is installed, by running it as its scheduler would."""

import asyncio
import json
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

from assistant_test.assistant.assistant import Assistant
from assistant_test.backends.registry import sandbox_for, start_backend
from assistant_test.data.run import Run
from assistant_test.data.status import ExitCode
from assistant_test.errors import AssistantTestError, AttemptError, describe
from assistant_test.guard.alert_delivery import how_it_ended
from assistant_test.guard.run_problems import live_in, outage_among
from assistant_test.guard.schedule import DailyJob

_LOGINS = {"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"}


async def why_it_cannot_check(job: DailyJob) -> str | None:
    """It runs one check."""
    why = (await _run(job, "--proof")).get("error")
    return why and f"The daily job could not run a check: {why}{_about_secrets(job)}"


async def why_it_cannot_alert(job: DailyJob) -> str | None:
    """It sends a test alert."""
    why = (await _run(job, "--test-alert")).get("error")
    others = job.model_copy(update={"secrets": sorted(set(job.secrets) - _LOGINS)})
    return why and f"{why}{_about_secrets(others)}"


async def _run(job: DailyJob, flag: str) -> dict[str, Any]:
    process = await asyncio.create_subprocess_exec(
        *job.argv,
        flag,
        "--json",
        env=job.variables,
        cwd=Path.home(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    try:
        out, err = await process.communicate()
    except asyncio.CancelledError:
        with suppress(ProcessLookupError):
            process.terminate()  # and not killed, so that it can save and clean up
        await process.communicate()
        raise
    if process.returncode == ExitCode.INTERRUPTED:
        raise asyncio.CancelledError
    try:
        return dict(json.loads(out))
    except ValueError:
        return {"error": f"it {how_it_ended(process.returncode, err)}"}


def _about_secrets(job: DailyJob) -> str:
    if not job.secrets:
        return ""
    advice = "Put what it needs in the project's .env."
    if _LOGINS.intersection(job.secrets):
        advice = "Log in with `claude`, or set `apiKeyHelper` in Claude Code's settings."
    return f" The job gets no secret from this shell, such as {', '.join(job.secrets)}. {advice}"


async def require_a_login(assistant: Assistant) -> None:
    """Before the check, which would send an alert about a job that is then not installed."""
    async with sandbox_for(assistant) as sandbox, start_backend(sandbox) as backend:
        try:
            await backend.check_login()
        except AttemptError as error:
            raise AssistantTestError(describe(error)) from None


def why_it_saw_nothing(run: Run) -> str | None:
    """A replay proves nothing about the way to the model."""
    why = outage_among(live_in(run) or run.results)
    return why and f"every case ended in an error, such as: {why}"
