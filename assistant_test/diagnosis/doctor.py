"""Checks the set-up by trying it, and says how to mend what does not work."""

import asyncio
import shlex
import socket
import uuid
from collections.abc import AsyncIterator, Iterator
from typing import Literal

from assistant_test.backends.registry import BACKENDS
from assistant_test.dryrun.fence import Fence
from assistant_test.dryrun.isolation import NO_SANDBOX
from assistant_test.errors import AssistantTestError, AttemptError, describe
from assistant_test.model.base import Record
from assistant_test.model.catalog import OWN_SKILL
from assistant_test.runner.bench import Bench, open_bench
from assistant_test.text import plural
from assistant_test.workspace.workspace import Workspace

_PATIENCE = 60


class Finding(Record):
    name: str
    status: Literal["ok", "warning", "error"]
    message: str
    """What was found and, unless all is well, its remedy."""


class Checkup(Record):
    checks: list[Finding]

    @property
    def healthy(self) -> bool:
        return all(each.status != "error" for each in self.checks)


async def examine(workspace: Workspace) -> Checkup:
    found: list[Finding] = []
    try:
        found += _files(workspace)
        async with open_bench(workspace.assistant) as bench:
            found.append(await _backend(bench))
            found += [each async for each in _servers(bench.fence)]
            found.append(await _sandbox(bench.fence))
    except AssistantTestError as error:
        found.append(Finding(name="set-up", status="error", message=str(error)))
    return Checkup(checks=found)


def _files(workspace: Workspace) -> Iterator[Finding]:
    assistant = workspace.assistant
    errors = [problem for problem in workspace.problems if problem.is_error]
    vault = f"{assistant.vault}, with {plural(len(workspace.cases), 'case')}"
    if errors:
        yield Finding(
            name="vault",
            status="error",
            message=f"{errors[0]} `assistant-test lint` lists all {len(errors)}.",
        )
    elif not workspace.cases:
        yield Finding(
            name="vault", status="warning", message=f"{vault}. Write some with `add` or `generate`."
        )
    else:
        yield Finding(name="vault", status="ok", message=vault)
    if not assistant.instructions:
        message = f"{assistant.project} has no CLAUDE.md. Give --project, or set `project`."
        yield Finding(name="project", status="warning", message=message)
    elif not (assistant.project / ".claude/skills" / OWN_SKILL).exists():
        message = (
            f"{assistant.project} lacks the /{OWN_SKILL} skill. `assistant-test init` installs it."
        )
        yield Finding(name="project", status="warning", message=message)
    else:
        yield Finding(name="project", status="ok", message=str(assistant.project))
    skills = sum(route.path is not None for route in assistant.catalog)
    if problems := assistant.catalog.problems:
        yield Finding(name="catalog", status="warning", message=str(problems[0]))
    elif not skills:
        yield Finding(
            name="catalog",
            status="warning",
            message="no skills in .claude/skills. Check the project.",
        )
    else:
        yield Finding(name="catalog", status="ok", message=plural(skills, "skill"))


async def _backend(bench: Bench) -> Finding:
    settings = bench.fence.assistant.settings
    try:
        model = BACKENDS[settings.backend].identify(settings).model or "its default model"
        async with asyncio.timeout(_PATIENCE):
            login = await bench.backend.check_login()
    except (AssistantTestError, AttemptError, TimeoutError) as error:
        return Finding(
            name="backend", status="error", message=f"{settings.backend}: {describe(error)}"
        )
    return Finding(name="backend", status="ok", message=f"{settings.backend} ({model}): {login}")


async def _servers(fence: Fence) -> AsyncIterator[Finding]:
    tools = await fence.servers.tools()
    for name in fence.assistant.servers:
        own = [tool for tool in tools if tool.server == name]
        readable = sum(tool.read_only for tool in own)
        message = f"{plural(len(own), 'tool')}, {readable} marked read-only"
        if failure := fence.servers.failures.get(name):
            yield Finding(name=f"mcp {name}", status="error", message=f"{failure}.")
        elif not readable:
            remedy = "List those that only read under `allow` in settings.md."
            yield Finding(name=f"mcp {name}", status="warning", message=f"{message}. {remedy}")
        else:
            yield Finding(name=f"mcp {name}", status="ok", message=message)


async def _sandbox(fence: Fence) -> Finding:
    if not fence.isolation.sandboxed:
        return Finding(
            name="sandbox",
            status="warning",
            message=f"copy: commands are refused, because {NO_SANDBOX}.",
        )
    try:
        faults = await _self_test(fence)
    except (AttemptError, TimeoutError) as error:
        faults = [describe(error)]
    if faults:
        remedy = "Run no case until this is mended, and please report it."
        message = f"{fence.isolation}: {'; '.join(faults)}. {remedy}"
        return Finding(name="sandbox", status="error", message=message)
    held = "a write stayed inside, the cases were hidden, and the network was closed"
    return Finding(name="sandbox", status="ok", message=f"{fence.isolation}: {held}")


async def _self_test(fence: Fence) -> list[str]:
    canary = fence.assistant.vault / f".doctor-{uuid.uuid4().hex}"
    with socket.create_server(("127.0.0.1", 0)) as listener, fence.dry_run() as dry_run:
        script = f"""
            echo x > {shlex.quote(str(dry_run.view.inside(canary)))} && echo wrote
            echo x > {shlex.quote(str(canary))}
            cat {shlex.quote(str(fence.assistant.tests / "cases.md"))} > /dev/null && echo read
            (: <> /dev/tcp/127.0.0.1/{listener.getsockname()[1]}) && echo connected"""
        async with asyncio.timeout(_PATIENCE):
            said = (await dry_run.run(["/bin/bash", "-c", script])).stdout.split()
    faults = {
        "a command could not write in the dry run": "wrote" not in said,
        "a write reached the real vault": canary.exists(),
        "the cases could be read": "read" in said,
        "the network was open": "connected" in said,
    }
    if canary.exists():
        canary.unlink()
    return [fault for fault, seen in faults.items() if seen]
