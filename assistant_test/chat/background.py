"""Runs a command apart from the chat, which waits only as long as a tool call may take.

`start` is called in the chat's process, and `supervise` is the process that it starts.
"""

import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import Field

from assistant_test.chat import consent
from assistant_test.data.base import Record
from assistant_test.data.status import ExitCode
from assistant_test.disk import files
from assistant_test.errors import AssistantTestError
from assistant_test.guard import alert_delivery
from assistant_test.text.strings import clip
from assistant_test.workspace.workspace import Workspace

_SECONDS_TO_SAVE = 60
_LONGEST_REPORT = 3_000
_OF_THE_CHAT = ("CLAUDECODE", "CLAUDE_CODE_SESSION_ID")
_PYTHON = [sys.executable, "-P", "-m"]


def _patience() -> float:
    """Most of the time that Claude Code gives a command, which is two minutes unless set."""
    setting = os.environ.get("BASH_DEFAULT_TIMEOUT_MS", "")
    return 0.75 * min(int(setting) / 1000 if setting.isdecimal() else 120, 120)


class ChatJob(Record):
    """A request that has been permitted."""

    request: consent.Request
    vault: Path
    project: Path
    can_alert: bool
    patience: float = Field(default_factory=_patience)
    """How many seconds the chat waits."""
    limit: float = 30 * 60


class Output(Record):
    """What the chat prints, and its exit code."""

    code: int
    out: str = ""
    err: str = ""


def start(job: ChatJob) -> Output:
    environment = {name: value for name, value in os.environ.items() if name not in _OF_THE_CHAT}
    supervisor = subprocess.Popen(
        [*_PYTHON, __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=environment,
        start_new_session=True,
    )
    assert supervisor.stdin and supervisor.stdout
    with supervisor.stdin, supervisor.stdout:
        supervisor.stdin.write(f"{job.model_dump_json()}\n".encode())
        supervisor.stdin.flush()
        line = supervisor.stdout.readline()
    if not line:
        raise AssistantTestError("The run ended with no report. Try the command in a shell.")
    return Output.model_validate_json(line)


def supervise(job: ChatJob) -> None:
    tests = job.vault / files.TESTS
    try:
        with FileLock(files.lock_file(consent.state_file(tests)), timeout=0):
            output, chat_waits = _run(job)
    except Timeout:
        busy = "An earlier command is still running, and will report when it ends.\n"
        _tell_the_chat(Output(code=ExitCode.INCOMPLETE, out=busy))
        return
    # `accept` exits with 1 if it offers some rows and has to leave others.
    has_ended_well = output.code in (ExitCode.OK, ExitCode.FAILED)
    if has_ended_well and consent.has_a_question(job.request, tests):
        where = "err" if "--json" in job.request.words else "out"
        output = output.model_copy(update={where: f"{getattr(output, where)}{consent.QUESTION}\n"})
        consent.note_the_question(job.request, tests)
    if not (chat_waits and _tell_the_chat(output)):
        report = clip((output.out or output.err).strip(), _LONGEST_REPORT)
        text = f"{job.request.as_typed} has ended.\n{report}"
        if not _tell_the_owner(text, job):  # they have not seen it, so they cannot agree to it
            text = text.removesuffix(consent.QUESTION).strip()
            consent.ChatState.update(tests, unreported=text, question=None)


def _run(job: ChatJob) -> tuple[Output, bool]:
    """Also returns whether the chat still waits for it."""
    folders = ["--vault", str(job.vault), "--project", str(job.project)]
    with tempfile.TemporaryFile() as no:
        if job.request.is_a_preview:
            no.write(b"n\n")  # it then ends as it does when its question is declined
        no.seek(0)
        process = subprocess.Popen(
            [*_PYTHON, "assistant_test", "--brief", *folders, *job.request.words],
            stdin=no,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        )
    if output := _wait(process, job.patience):
        return output, True
    _tell_the_chat(Output(code=ExitCode.INCOMPLETE, out=_goes_on(job)))
    if output := _wait(process, job.limit - job.patience):
        return output, False
    process.terminate()  # it saves what it has, for --resume
    if not (output := _wait(process, _SECONDS_TO_SAVE)):
        process.kill()
    stopped = f"It was stopped at its limit of {job.limit / 60:.0f} minutes.\n"
    return Output(code=ExitCode.INCOMPLETE, out=stopped + (output.out if output else "")), False


def _wait(process: subprocess.Popen[str], seconds: float) -> Output | None:
    try:
        out, err = process.communicate(timeout=seconds)
    except subprocess.TimeoutExpired:
        return None
    if out and process.returncode != ExitCode.USAGE:
        err = ""  # it holds only progress, and the question that was declined
    return Output(code=process.returncode, out=out, err=err)


def _goes_on(job: ChatJob) -> str:
    text = f"It goes on in the background for at most {job.limit / 60:.0f} minutes"
    if not job.can_alert:
        return f"{text}. No `alert` is set, so its report comes with the next command.\n"
    asks = " If that ends in a question, answer it here." if job.request.is_a_preview else ""
    return f"{text}, and will send its report.{asks}\n"


def _tell_the_chat(output: Output) -> bool:
    """False if the chat's process has been ended."""
    try:
        with open(sys.stdout.fileno(), "wb", closefd=False) as pipe:
            pipe.write(f"{output.model_dump_json()}\n".encode())
    except BrokenPipeError:
        return False
    return True


def _tell_the_owner(text: str, job: ChatJob) -> bool:
    with suppress(AssistantTestError, OSError):
        return alert_delivery.send(text, Workspace.open(job.vault, job.project).assistant) is None
    return False


if __name__ == "__main__":
    supervise(ChatJob.model_validate_json(sys.stdin.readline()))
