"""Checks the set-up by trying it, and says how to fix what does not work."""

import asyncio
from collections.abc import AsyncIterator, Iterator

from assistant_test.backends.base import Backend, Rehearses
from assistant_test.backends.claude_code.rehearsal import CONTAINMENT
from assistant_test.backends.registry import identity_of, sandbox_for, start_backend
from assistant_test.catalog.channels import short_name
from assistant_test.diagnosis.checkup import Checkup, CheckupItem
from assistant_test.diagnosis.inventory import inventory
from assistant_test.dryrun.dry_run import DryRun
from assistant_test.dryrun.sandbox import Sandbox
from assistant_test.dryrun.system.self_check import HELD
from assistant_test.dryrun.tools.programs import Programs
from assistant_test.errors import AssistantTestError, AttemptError, describe
from assistant_test.results.guard_state import GuardState
from assistant_test.text.strings import plural
from assistant_test.workspace.chat_skills import fault_of_chat_skills
from assistant_test.workspace.workspace import Workspace

_PATIENCE = 60


async def examine(workspace: Workspace) -> Checkup:
    found: list[CheckupItem] = []
    try:
        found += [*_files(workspace), *_guard(workspace)]
        async with sandbox_for(workspace.assistant) as sandbox:
            found += [sandbox.redactor.record(each) async for each in _backend(sandbox)]
            found += [each async for each in _servers(sandbox)]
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
            "vault", f"{vault}. Get some with `import --history`, `add` or `generate`."
        )
    else:
        yield CheckupItem.ok("vault", vault)
    if not assistant.instructions:
        message = f"{assistant.project} has no CLAUDE.md. Give --project, or set `project`."
        yield CheckupItem.warning("project", message)
    elif fault := fault_of_chat_skills(assistant.vault, assistant.project):
        yield CheckupItem.warning("project", fault)
    else:
        yield CheckupItem.ok("project", str(assistant.project))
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
    if news := GuardState.load(workspace.assistant.tests).how_it_goes():
        sentence, is_warning = news
        yield (CheckupItem.warning if is_warning else CheckupItem.ok)("guard", sentence)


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


async def _servers(sandbox: Sandbox) -> AsyncIterator[CheckupItem]:
    await sandbox.tools.servers.tools()
    for name in sandbox.assistant.servers:
        yield sandbox.redactor.record(_server(name, sandbox))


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
    isolation, why = dry_run.view.isolation, dry_run.why_no_commands()
    refused = f"{isolation}: commands are refused, because {why}."
    if why is None:
        yield CheckupItem.ok("sandbox", f"{isolation}: {HELD}")
    elif dry_run.self_check.faults:
        yield CheckupItem.error("sandbox", refused)
    else:
        yield CheckupItem.warning("sandbox", refused)
    yield from inventory(dry_run, programs)
