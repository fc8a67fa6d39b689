"""Checks the set-up by trying it, and says how to mend what does not work."""

import asyncio
from collections.abc import AsyncIterator, Iterator

from assistant_test.backends.registry import BACKENDS
from assistant_test.diagnosis.checkup import Checkup, Finding
from assistant_test.diagnosis.inventory import inventory
from assistant_test.dryrun.fence import Fence
from assistant_test.dryrun.system.proof import HELD
from assistant_test.errors import AssistantTestError, AttemptError, describe
from assistant_test.model.catalog import OWN_SKILL
from assistant_test.runner.bench import Bench, open_bench
from assistant_test.text import plural
from assistant_test.workspace.workspace import Workspace

_PATIENCE = 60


async def examine(workspace: Workspace) -> Checkup:
    found: list[Finding] = []
    try:
        found += _files(workspace)
        async with open_bench(workspace.assistant) as bench:
            found.append(await _backend(bench))
            found += [each async for each in _servers(bench.fence)]
            found += map(bench.fence.redactor.record, _sandbox(bench.fence))
    except AssistantTestError as error:
        found.append(Finding.error("set-up", str(error)))
    return Checkup(checks=found)


def _files(workspace: Workspace) -> Iterator[Finding]:
    assistant = workspace.assistant
    errors = [problem for problem in workspace.problems if problem.is_error]
    vault = f"{assistant.vault}, with {plural(len(workspace.cases), 'case')}"
    if errors:
        yield Finding.error(
            "vault",
            f"{errors[0]} `assistant-test lint` lists all {len(errors)}.",
        )
    elif not workspace.cases:
        yield Finding.warning("vault", f"{vault}. Write some with `add` or `generate`.")
    else:
        yield Finding.ok("vault", vault)
    if not assistant.instructions:
        message = f"{assistant.project} has no CLAUDE.md. Give --project, or set `project`."
        yield Finding.warning("project", message)
    elif not (assistant.project / ".claude/skills" / OWN_SKILL).exists():
        message = (
            f"{assistant.project} lacks the /{OWN_SKILL} skill. `assistant-test init` installs it."
        )
        yield Finding.warning("project", message)
    else:
        yield Finding.ok("project", str(assistant.project))
    skills = sum(route.is_skill for route in assistant.catalog)
    if problems := assistant.catalog.problems:
        yield Finding.warning("catalog", str(problems[0]))
    elif not skills:
        yield Finding.warning(
            "catalog",
            "no skills in .claude/skills. Check the project.",
        )
    else:
        yield Finding.ok("catalog", plural(skills, "skill"))


async def _backend(bench: Bench) -> Finding:
    settings = bench.fence.assistant.settings
    try:
        model = BACKENDS[settings.backend].identify(settings).model or "its default model"
        async with asyncio.timeout(_PATIENCE):
            login = await bench.backend.check_login()
    except (AssistantTestError, AttemptError, TimeoutError) as error:
        return Finding.error("backend", f"{settings.backend}: {describe(error)}")
    return Finding.ok("backend", f"{settings.backend} ({model}): {login}")


async def _servers(fence: Fence) -> AsyncIterator[Finding]:
    tools = await fence.servers.tools()
    for name in fence.assistant.servers:
        own = [tool for tool in tools if tool.server == name]
        readable = sum(tool.read_only for tool in own)
        message = f"{plural(len(own), 'tool')}, {readable} marked read-only"
        if failure := fence.servers.failures.get(name):
            yield Finding.error(f"mcp {name}", f"{failure}.")
        elif not readable:
            remedy = "List those that only read under `allow` in settings.md."
            yield Finding.warning(f"mcp {name}", f"{message}. {remedy}")
        else:
            yield Finding.ok(f"mcp {name}", message)


def _sandbox(fence: Fence) -> Iterator[Finding]:
    with fence.dry_run() as dry_run:
        why = dry_run.why_no_commands()
    message = f"{fence.isolation}: commands are refused, because {why}."
    if why is None:
        yield Finding.ok("sandbox", f"{fence.isolation}: {HELD}")
    else:
        yield (Finding.error if fence.proof.faults else Finding.warning)("sandbox", message)
    yield from inventory(fence, why)
