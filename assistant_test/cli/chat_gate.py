"""Stands before each command that a model starts, and carries it out as `chat/` permits."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import click

from assistant_test.assistant.assistant import Assistant
from assistant_test.catalog.claude_config import ClaudeConfig
from assistant_test.chat import background, consent, live_turn
from assistant_test.chat.consent import ChatState, Request
from assistant_test.data.status import ExitCode
from assistant_test.disk import files
from assistant_test.disk.patch import Patch
from assistant_test.errors import INSIDE_DRY_RUN, AssistantTestError
from assistant_test.report.wording import printable
from assistant_test.text.strings import excerpt
from assistant_test.transcripts.locate import where_it_began
from assistant_test.workspace import locations
from assistant_test.workspace.workspace import Workspace

_READS = ("stats", "explain", "list", "lint", "skills", "assess", "doctor", "audit", "coverage")
_RUNS = ("run", "routing", "quality", "try", "compare", "guard", "fix", "improve", "generate")
_FLAGS_THAT_RUN = ("prove", "mutate", "with_model", "freeze", "history", "finding")
_SHOW_FIRST = ("fix", "accept", "improve", "generate", "import")
_WRITE_AT_ONCE = ("delete", "exclude", "include", "baseline")
_WHAT_IT_WOULD_DO = {
    "delete": "delete these cases",
    "exclude": "leave these cases out of every run",
    "include": "put these cases back into the runs",
    "baseline": "choose the run that later ones are compared with",
    "guard": "turn off the nightly guard, and so its alerts",
}
_PLACES = ("vault", "project", "junit", "bundle", "example", "file")
_CAPS = ("token_budget", "max_cost", "past_limit", "jobs", "timeout", "profile")
_A_DAY = 86_400


def intercept(
    command: str, given: dict[str, Any], open_workspace: Callable[[], Workspace]
) -> ExitCode | None:
    """Returns None if the command is to go on as in a shell. With `--chat`, it sets the vault."""
    if os.environ.get(INSIDE_DRY_RUN):  # where no workspace opens
        return None
    request, path = _request(command, given), live_turn.transcript()
    folder = where_it_began(str(path)) if path else None
    if given["chat"]:
        os.chdir(folder or ".")
        vault = _vault_of(Path.cwd())
        given["vault"] = given["vault"] or str(vault)
        _pass_on_a_late_report(vault / files.TESTS)
    if not (request.runs or request.writes != "nothing" or request.owners_only):
        return None
    try:
        # Who the owner is must not come from settings that the model has named.
        own = (Workspace.open(vault) if given["chat"] else open_workspace()).assistant
    except AssistantTestError:
        if given["chat"]:
            raise
        return None
    if not (given["chat"] or (folder and consent.is_the_assistants(folder, own))):
        return None
    if not (turn := path and live_turn.read([path], own)):
        raise AssistantTestError(
            "This conversation has no transcript that shows who asked. From such a chat, "
            "results can only be read."
        )
    if turn.is_in_terminal and not given["chat"]:
        return None  # our rules do not cover it, so Claude Code has asked the owner itself
    if not consent.is_as_in_a_shell(request, turn):
        if not consent.check(request, turn, own.tests):
            return _ask(command, request, Workspace.open(own.vault, own.project))
        consent.require_a_cap(request, turn, open_workspace())
    if request.runs or request.is_a_preview:
        _run_apart(request, open_workspace().assistant, turn)
    return None


def _vault_of(project: Path) -> Path:
    """The skill names none, since it may be synced to another machine."""
    known = map(locations.vault_of, (project, *project.parents))
    if vault := next(filter(None, known), None) or locations.find_vault(None):
        return vault
    for name, _ in ClaudeConfig(project, Patch()).permissions("additionalDirectories"):
        if ((folder := project / os.path.expanduser(name)) / files.TESTS).is_dir():
            return folder.resolve()
    raise AssistantTestError(
        "This machine does not know the vault of this project. In the project's folder, run "
        "`assistant-test init --vault DIR` once."
    )


def _ask(command: str, request: Request, workspace: Workspace) -> ExitCode:
    """For a command that has no preview of its own."""
    deed = _WHAT_IT_WOULD_DO.get(command, "change your set-up")
    click.echo(f"This would {deed} ({request.as_typed}). Nothing is changed yet.")
    for case in workspace.cases:
        if case.id in request.ids:
            click.echo(printable(f"#{case.id} {excerpt(case.input, 60)}"))
    click.echo(consent.QUESTION)
    consent.note_the_question(request, workspace.assistant.tests)
    return ExitCode.INCOMPLETE


def _run_apart(request: Request, assistant: Assistant, turn: live_turn.LiveTurn) -> NoReturn:
    job = background.ChatJob(
        request=request,
        vault=assistant.vault,
        project=assistant.project,
        can_alert=bool(assistant.settings.alert),
    )
    if turn.is_in_terminal:  # where the owner watches it, and Claude Code can wait
        job = job.model_copy(update={"patience": _A_DAY, "limit": _A_DAY})
    output = background.start(job)
    click.echo(output.out, nl=False)
    click.echo(output.err, nl=False, err=True)
    sys.exit(output.code)


def _request(command: str, given: dict[str, Any]) -> Request:
    fields: dict[str, Any] = {"words": _words(), "has_yes": bool(given.get("yes"))}
    fields |= {"ids": given.get("ids") or [], "is_free": bool(given.get("offline"))}
    runs = command in _RUNS or any(map(given.get, _FLAGS_THAT_RUN))
    for name in (*(_CAPS if runs else ()), *(_PLACES if given["chat"] else ())):
        if given.get(name) is not None:
            fields["owners_only"] = "a file" if name == "file" else f"--{name.replace('_', '-')}"
    if given.get("plan"):
        return Request(**fields)
    is_about_the_job = command == "guard" and (given["install"] or given["uninstall"])
    if command in _SHOW_FIRST or given.get("finding") or given.get("install"):
        fields["writes"] = "what it shows"
    elif command in _WRITE_AT_ONCE or is_about_the_job:
        fields["writes"] = "at once"
    elif command == "add" or given.get("freeze"):
        fields["writes"] = "a new case"
        runs = runs or not given.get("yes")  # the interview tries the message
    elif command not in (*_READS, *_RUNS):  # such as `init`, and any command that is added later
        fields |= {"writes": "at once", "owners_only": f"`{command}`"}
    repair = command if command in ("fix", "accept") else None
    return Request(**fields, runs=runs and not is_about_the_job, repair=repair)


def _words() -> list[str]:
    words = sys.argv[1:]
    if "--chat" in words:
        words.remove("--chat")
    return words


def _pass_on_a_late_report(tests: Path) -> None:
    if report := ChatState.load(tests).unreported:
        click.echo(f"{report}\n", err=True)
        ChatState.update(tests, unreported="")
