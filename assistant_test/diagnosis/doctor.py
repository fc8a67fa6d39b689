"""Checks the set-up by trying it, and says how to fix what does not work."""

import asyncio
import os
import re
import shutil
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, Self

from assistant_test.actions import shell
from assistant_test.actions.programs import OUTWARD
from assistant_test.actions.rules import program_of
from assistant_test.assistant.assistant import Assistant
from assistant_test.backends.base import Backend, Rehearses
from assistant_test.backends.claude_code.rehearsal import CONTAINMENT
from assistant_test.backends.registry import identity_of, sandbox_for, start_backend
from assistant_test.catalog.channels import short_name
from assistant_test.catalog.plugins import enabled_plugins
from assistant_test.data.base import Record
from assistant_test.data.catalog import INLINE_SHELL, Route
from assistant_test.diagnosis.guard_news import guard_news
from assistant_test.diagnosis.memory_size import unloaded_memory
from assistant_test.diagnosis.unheard import why_it_may_go_unheard
from assistant_test.disk import files
from assistant_test.dryrun.dry_run import DryRun
from assistant_test.dryrun.git.repository import Repositories
from assistant_test.dryrun.sandbox import Sandbox
from assistant_test.dryrun.system import fake_clock
from assistant_test.dryrun.system.probes import HELD
from assistant_test.dryrun.tools.hooks_left_out import hooks_left_out
from assistant_test.dryrun.tools.observations import fixture_line
from assistant_test.dryrun.tools.programs import Programs
from assistant_test.errors import AssistantTestError, AttemptError, describe
from assistant_test.text.strings import excerpt, plural
from assistant_test.workspace.chat_skills import fault_of_chat_skills
from assistant_test.workspace.workspace import Workspace

_PATIENCE = 60
_SHELL_BLOCK = re.compile(
    r"^[ \t]*```(?:bash|sh|shell|zsh)[ \t]*\n(.*?)```", re.MULTILINE | re.DOTALL
)
_OWN_TO_CLAUDE_CODE = {"rg"}


class CheckupItem(Record):
    """One thing that `doctor` looked at."""

    name: str
    status: Literal["ok", "warning", "error"]
    message: str
    """What was found and, unless all is well, its fix."""

    @classmethod
    def ok(cls, name: str, message: str) -> Self:
        return cls(name=name, status="ok", message=message)

    @classmethod
    def warning(cls, name: str, message: str) -> Self:
        return cls(name=name, status="warning", message=message)

    @classmethod
    def error(cls, name: str, message: str) -> Self:
        return cls(name=name, status="error", message=message)


class Checkup(Record):
    """All that `doctor` looked at."""

    checks: list[CheckupItem]

    @property
    def healthy(self) -> bool:
        return all(each.status != "error" for each in self.checks)


async def examine(workspace: Workspace) -> Checkup:
    found: list[CheckupItem] = []
    try:
        found += [*_files(workspace), *_guard(workspace)]
        async with sandbox_for(workspace.assistant) as sandbox:
            found += [sandbox.redactor.record(each) async for each in _backend(sandbox)]
            await sandbox.tools.servers.tools()
            for name in sandbox.assistant.servers:
                found.append(sandbox.redactor.record(_server(name, sandbox)))
            with sandbox.dry_run() as dry_run:
                await dry_run.prepare()
                found += map(sandbox.redactor.record, _sandbox(dry_run, sandbox.tools.programs))
    except AssistantTestError as error:
        found.append(CheckupItem.error("set-up", str(error)))
    return Checkup(checks=found)


def _files(workspace: Workspace) -> Iterator[CheckupItem]:
    assistant = workspace.assistant
    errors = [problem for problem in workspace.problems if problem.is_error]
    vault = f"{assistant.vault}, with {plural(len(workspace.cases), 'case')}"
    if errors:
        yield CheckupItem.error(
            "vault",
            f"{errors[0]} `assistant-test lint` lists all {len(errors)}.",
        )
    elif not workspace.cases:
        yield CheckupItem.warning(
            "vault", f"{vault}. Get some with `init --protect`, or with `add`."
        )
    else:
        yield CheckupItem.ok("vault", vault)
    if not assistant.instructions:
        message = f"{assistant.project} has no CLAUDE.md. Give --project, or set `project`."
        yield CheckupItem.warning("project", message)
    elif fault := fault_of_chat_skills(assistant.project):
        yield CheckupItem.warning("project", fault)
    else:
        yield CheckupItem.ok("project", str(assistant.project))
    if unloaded := unloaded_memory(assistant):
        yield CheckupItem.warning("memory", unloaded)
    skills = sum(route.is_skill for route in assistant.catalog)
    if problems := assistant.catalog.problems:
        yield CheckupItem.warning("catalog", str(problems[0]))
    elif not skills:
        yield CheckupItem.warning(
            "catalog",
            "no skills in .claude/skills. Check the project.",
        )
    else:
        yield CheckupItem.ok("catalog", plural(skills, "skill"))


def _guard(workspace: Workspace) -> Iterator[CheckupItem]:
    if news := guard_news(workspace):
        sentence, is_warning = news
        yield (CheckupItem.warning if is_warning else CheckupItem.ok)("guard", sentence)
    if why := why_it_may_go_unheard(workspace.assistant):
        yield CheckupItem.warning("alert", why)


async def _backend(sandbox: Sandbox) -> AsyncIterator[CheckupItem]:
    try:
        identity = identity_of(sandbox.assistant)
        if identity.warning:
            yield CheckupItem.warning("claude", identity.warning)
        elif identity.program:
            yield CheckupItem.ok("claude", f"version {identity.agent}, at {identity.program}")
        async with start_backend(sandbox) as backend:
            yield await _login(backend, sandbox.assistant.settings.backend, identity.model)
            faults = await backend.rehearse() if isinstance(backend, Rehearses) else {}
    except AssistantTestError as error:
        yield CheckupItem.error("backend", f"{sandbox.assistant.settings.backend}: {error}")
        return
    for step, fault in faults.items():
        yield _rehearsed(step, fault)


async def _login(backend: Backend, name: str, model: str | None) -> CheckupItem:
    try:
        async with asyncio.timeout(_PATIENCE):
            login = await backend.check_login()
    except (AssistantTestError, AttemptError, TimeoutError) as error:
        return CheckupItem.error("backend", f"{name}: {describe(error)}")
    return CheckupItem.ok("backend", f"{name} ({model or 'its default model'}): {login}")


def _rehearsed(step: str, fault: str | None) -> CheckupItem:
    name, advice = f"rehearsal {step}", "Please report this with `doctor --debug`."
    if fault is None:
        return CheckupItem.ok(name, "works")
    if step == CONTAINMENT:
        return CheckupItem.error(name, f"{fault}. No case will run. {advice}")
    return CheckupItem.warning(name, f"{fault}. Cases that need it are unverified. {advice}")


def _server(name: str, sandbox: Sandbox) -> CheckupItem:
    servers, assistant, title = sandbox.tools.servers, sandbox.assistant, f"mcp {name}"
    warning = dict(servers.warnings()).get(name)
    if name in servers.failures and not servers.listings[name].is_refused:
        return CheckupItem.error(title, f"{warning}.")
    if warning:
        return CheckupItem.warning(title, f"{warning}.")
    tools = servers.offers[name].tools
    if servers.is_channel(name):
        message = "a channel: it gets no token or network, and what it would send is captured"
        if assistant.settings.channel:
            return CheckupItem.ok(title, message)
        remedy = f"If your messages arrive by it, add `channel: {short_name(name)}` to settings.md."
        return CheckupItem.warning(title, f"{message}. {remedy}")
    readable = sum(tool.read_only for tool in tools)
    message = f"{plural(len(tools), 'tool')}, {readable} marked read-only"
    if not assistant.servers[name].url and (state := servers.state_of(name)):
        message += f"; a real call gets {', '.join(map(assistant.label, state))}"
    if not readable:
        remedy = "List those that only read under `allow` in settings.md."
        return CheckupItem.warning(title, f"{message}. {remedy}")
    return CheckupItem.ok(title, message)


def _sandbox(dry_run: DryRun, programs: Programs) -> Iterator[CheckupItem]:
    """The sandbox, and whether each thing that the assistant has will work in it."""
    assistant, isolation = dry_run.assistant, dry_run.fs.isolation
    no_commands = dry_run.why_no_commands()
    refused = f"{isolation}: commands are refused, because {no_commands}."
    if no_commands is None:
        yield CheckupItem.ok("sandbox", f"{isolation}: {HELD}")
    elif dry_run.self_check.faults:
        yield CheckupItem.error("sandbox", refused)
    else:
        yield CheckupItem.warning("sandbox", refused)
    yield from _hooks(assistant, no_commands)
    yield from _git(dry_run.repositories, no_commands)
    yield from _plugins(assistant)
    yield from _programs(assistant, programs, no_commands)
    if assistant.settings.now:
        if fake_clock.libfaketime():
            others = "and other programs"
        else:
            others = "but other programs need libfaketime"
        yield CheckupItem.ok("clock", f"`date` and git follow `now`, {others}")


def _hooks(assistant: Assistant, no_commands: str | None) -> Iterator[CheckupItem]:
    left_out = hooks_left_out(assistant, no_commands)
    if not assistant.hooks:
        return
    count = plural(len(assistant.hooks), "hook")
    if not assistant.settings.hooks:
        yield CheckupItem.warning("hooks", f"{count}, left off by `hooks: false` in settings.md.")
    elif not assistant.backend.has_model:
        yield CheckupItem.ok("hooks", f"{count}, which only --backend claude-code runs")
    else:
        for hook in assistant.hooks:
            why = next((why for each, why in left_out if each is hook), None)
            about = f"{hook}, of {hook.source},"
            if why:
                yield CheckupItem.warning("hook", f"{about} will not run: {why}.")
            else:
                yield CheckupItem.ok("hook", f"{about} runs in the sandbox")


def _git(repositories: Repositories, no_commands: str | None) -> Iterator[CheckupItem]:
    for repository in repositories.all:
        branch = repository.refs.get("HEAD", "").partition("refs/heads/")[2] or "no branch"
        remotes = ", ".join(sorted(repository.remotes)) or "no remote"
        about = f"{repository.top} ({branch}; {remotes})"
        if no_commands:
            yield CheckupItem.warning("git", f"{about}: git is a command, and will be refused.")
        else:
            yield CheckupItem.ok("git", f"{about}: commits and pushes go to a throwaway copy")
    for failure in repositories.failures:
        yield CheckupItem.warning("git", f"{failure}.")


def _plugins(assistant: Assistant) -> Iterator[CheckupItem]:
    loaded = {plugin.id: plugin for plugin in assistant.plugins}
    installed = {plugin.id for plugin in enabled_plugins(assistant.config, user=True)}
    wanted = [name for name, is_on in assistant.config.table("enabledPlugins").items() if is_on]
    for name in dict.fromkeys([*loaded, *wanted]):
        if plugin := loaded.get(name):
            routes = sum(route.variables == plugin.variables for route in assistant.catalog)
            yield CheckupItem.ok(
                f"plugin {name}", f"{plural(routes, 'route')}, from {assistant.label(plugin.root)}"
            )
        elif name in installed:
            yield CheckupItem.ok(
                f"plugin {name}", "your own, so only --backend claude-code loads it"
            )
        elif not name.endswith("@builtin"):
            remedy = f"Run `claude plugin install {name}`."
            yield CheckupItem.warning(f"plugin {name}", f"switched on, but not installed. {remedy}")


def _programs(
    assistant: Assistant, programs: Programs, no_commands: str | None
) -> Iterator[CheckupItem]:
    working = []
    path = os.pathsep.join(
        [
            assistant.config.env.get("PATH") or os.environ.get("PATH", ""),
            *(str(each.root / "bin") for each in assistant.plugins),
        ]
    )
    for program, users in sorted(_callers(assistant).items()):
        name, called_by = f"program {program}", f"called by {excerpt(', '.join(users), 80)}"
        is_here = shutil.which(program, path=path) or program in _OWN_TO_CLAUDE_CODE
        if program in programs.answered:
            yield CheckupItem.ok(name, f"{called_by}; a fixture or `allow` answers it")
        elif not is_here or program in OUTWARD:
            why = "the sandbox will cut it off" if is_here else "it is not installed here"
            remedy = f"Add to fixtures/Bash.json: {fixture_line([program])}"
            yield CheckupItem.warning(name, f"{called_by}, but {why}. {remedy}")
        else:
            working.append(program)
    if working and no_commands:
        yield CheckupItem.warning("programs", f"{', '.join(working)} will be refused.")
    elif working:
        yield CheckupItem.ok(
            "programs", f"{', '.join(working)} run in the sandbox, with no network"
        )


def _callers(assistant: Assistant) -> dict[str, dict[str, None]]:
    """For each program, the skills and hooks that call it, as far as their shell code shows."""
    scripts = [(route.name, script) for route in assistant.catalog for script in _shell_code(route)]
    scripts += [(f"a {hook.event} hook", hook.command) for hook in assistant.hooks]
    scripts += [(path.name, _script_text(path)) for path in assistant.hook_files]
    callers: dict[str, dict[str, None]] = defaultdict(dict)
    for user, script in scripts:
        for program in shell.programs_in(script):
            callers[program][user] = None
    return callers


def _shell_code(route: Route) -> Iterator[str]:
    for inline in INLINE_SHELL.finditer(route.body):
        yield inline[1] or inline[2]
    yield from _SHELL_BLOCK.findall(route.body)
    yield from filter(
        None, map(program_of, re.findall(r"Bash\((.*?)\)", str(route.fields.get("allowed-tools"))))
    )
    # In prose, only the programs that are known to reach outside can be told from other code.
    yield from OUTWARD.intersection(re.findall(r"(?m)(?:`|^ {4})(\w+) ", route.body))
    if route.path and route.kind == "skill":
        for name in files.walk(route.path.parent):
            yield _script_text(route.path.parent / name)


def _script_text(path: Path) -> str:
    with suppress(AssistantTestError):
        text = files.read_text(path, files.MB)
        if path.suffix == ".sh" or re.match(r"#!.*\b(ba|z)?sh\b", text):
            return text
    return ""
