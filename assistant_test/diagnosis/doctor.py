"""Checks the set-up by trying it, and says how to fix what does not work."""

import asyncio
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Literal

from assistant_test.actions import shell
from assistant_test.actions.programs import OUTWARD
from assistant_test.actions.rules import program_of
from assistant_test.assistant.assistant import Assistant
from assistant_test.backends.base import Backend
from assistant_test.backends.claude_code.rehearsal import CONTAINMENT
from assistant_test.backends.registry import identity_of, sandbox_for, start_backend
from assistant_test.catalog.channels import short_name
from assistant_test.catalog.plugins import enabled_plugins
from assistant_test.data.base import Record
from assistant_test.data.catalog import INLINE_SHELL, Route
from assistant_test.diagnosis.guard_status import guard_status, why_it_may_go_unheard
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
_MEMORY_LINES, _MEMORY_CHARACTERS = 200, 25_000
Health = Literal["ok", "warning", "error"]


class CheckupItem(Record):
    """One thing that `doctor` looked at."""

    name: str
    status: Health
    message: str
    """What was found and, unless all is well, its fix."""


class Checkup(Record):
    """All that `doctor` looked at."""

    checks: list[CheckupItem]

    @property
    def healthy(self) -> bool:
        return all(each.status != "error" for each in self.checks)


async def examine(workspace: Workspace) -> Checkup:
    doctor = _Doctor(workspace)
    try:
        await doctor.examine()
    except AssistantTestError as error:
        doctor.error("set-up", str(error))
    return workspace.redactor.record(Checkup(checks=doctor.found))


class _Doctor:
    """Notes what it finds as it goes, so that an error loses nothing that came before it."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._assistant = workspace, workspace.assistant
        self.found: list[CheckupItem] = []
        self.ok = partial(self._note, "ok")
        self.warning = partial(self._note, "warning")
        self.error = partial(self._note, "error")

    def _note(self, status: Health, name: str, message: str) -> None:
        self.found.append(CheckupItem(name=name, status=status, message=message))

    async def examine(self) -> None:
        self._vault()
        self._project()
        if news := guard_status(self._workspace):
            self._note("warning" if news[1] else "ok", "guard", news[0])
        if why := why_it_may_go_unheard(self._assistant):
            self.warning("alert", why)
        async with sandbox_for(self._assistant) as sandbox:
            await self._backend(sandbox)
            await sandbox.tools.servers.tools()
            for name in self._assistant.servers:
                self._server(name, sandbox)
            with sandbox.dry_run() as dry_run:
                await dry_run.prepare()
                self._sandbox(dry_run, sandbox.tools.programs)

    def _vault(self) -> None:
        cases = self._workspace.cases
        vault = f"{self._assistant.vault}, with {plural(len(cases), 'case')}"
        if errors := [problem for problem in self._workspace.problems if problem.is_error]:
            self.error("vault", f"{errors[0]} `assistant-test lint` lists all {len(errors)}.")
        elif not cases:
            self.warning("vault", f"{vault}. Get some with `init --protect`, or with `add`.")
        else:
            self.ok("vault", vault)

    def _project(self) -> None:
        assistant, project = self._assistant, self._assistant.project
        if not assistant.instructions:
            self.warning(
                "project", f"{project} has no CLAUDE.md. Give --project, or set `project`."
            )
        elif fault := fault_of_chat_skills(project):
            self.warning("project", fault)
        else:
            self.ok("project", str(project))
        if unloaded := _unloaded_memory(assistant):
            self.warning("memory", unloaded)
        if problems := assistant.catalog.problems:
            self.warning("catalog", str(problems[0]))
        elif skills := sum(route.is_skill for route in assistant.catalog):
            self.ok("catalog", plural(skills, "skill"))
        else:
            self.warning("catalog", "no skills in .claude/skills. Check the project.")

    async def _backend(self, sandbox: Sandbox) -> None:
        name = self._assistant.settings.backend
        try:
            identity = identity_of(self._assistant)
            if identity.warning:
                self.warning("claude", identity.warning)
            elif identity.program:
                self.ok("claude", f"version {identity.agent}, at {identity.program}")
            async with start_backend(sandbox) as backend:
                await self._login(backend, name, identity.model)
                faults = await backend.rehearse()
        except AssistantTestError as error:
            self.error("backend", f"{name}: {error}")
            return
        for step, fault in faults.items():
            title, advice = f"rehearsal {step}", "Please report this with `doctor --debug`."
            if fault is None:
                self.ok(title, "works")
            elif step == CONTAINMENT:
                self.error(title, f"{fault}. No case will run. {advice}")
            else:
                self.warning(title, f"{fault}. Cases that need it are unverified. {advice}")

    async def _login(self, backend: Backend, name: str, model: str | None) -> None:
        try:
            async with asyncio.timeout(_PATIENCE):
                login = await backend.check_login()
            self.ok("backend", f"{name} ({model or 'its default model'}): {login}")
        except (AssistantTestError, AttemptError, TimeoutError) as error:
            self.error("backend", f"{name}: {describe(error)}")

    def _server(self, name: str, sandbox: Sandbox) -> None:
        servers, assistant, title = sandbox.tools.servers, self._assistant, f"mcp {name}"
        warning, remedy = dict(servers.warnings()).get(name), None
        is_down = name in servers.failures and not servers.listings[name].is_refused
        if is_down or warning:
            self._note("error" if is_down else "warning", title, f"{warning}.")
            return
        if servers.is_channel(name):
            message = "a channel: it gets no token or network, and what it would send is captured"
            if not assistant.settings.channel:
                setting = f"`channel: {short_name(name)}`"
                remedy = f"If your messages arrive by it, add {setting} to settings.md."
        else:
            tools = servers.offers[name].tools
            readable = sum(tool.read_only for tool in tools)
            message = f"{plural(len(tools), 'tool')}, {readable} marked read-only"
            if not assistant.servers[name].url and (state := servers.state_of(name)):
                message += f"; a real call gets {', '.join(map(assistant.label, state))}"
            if not readable:
                remedy = "List those that only read under `allow` in settings.md."
        if remedy:
            self.warning(title, f"{message}. {remedy}")
        else:
            self.ok(title, message)

    def _sandbox(self, dry_run: DryRun, programs: Programs) -> None:
        """The sandbox, and whether each thing that the assistant has will work in it."""
        isolation, no_commands = dry_run.fs.isolation, dry_run.why_no_commands()
        if no_commands is None:
            self.ok("sandbox", f"{isolation}: {HELD}")
        else:
            refused = f"{isolation}: commands are refused, because {no_commands}."
            self._note("error" if dry_run.self_check.faults else "warning", "sandbox", refused)
        if self._assistant.hooks:
            self._hooks(no_commands)
        self._git(dry_run.repositories, no_commands)
        self._plugins()
        self._programs(programs, no_commands)
        if self._assistant.settings.now:
            has_library = fake_clock.libfaketime()
            others = "and other programs" if has_library else "but other programs need libfaketime"
            self.ok("clock", f"`date` and git follow `now`, {others}")

    def _hooks(self, no_commands: str | None) -> None:
        assistant = self._assistant
        count = plural(len(assistant.hooks), "hook")
        if not assistant.settings.hooks:
            self.warning("hooks", f"{count}, left off by `hooks: false` in settings.md.")
        elif not assistant.backend.has_model:
            self.ok("hooks", f"{count}, which only --backend claude-code runs")
        else:
            left_out = hooks_left_out(assistant, no_commands)
            for hook in assistant.hooks:
                if why := next((why for each, why in left_out if each is hook), None):
                    self.warning("hook", f"{hook}, of {hook.source}, will not run: {why}.")
                else:
                    self.ok("hook", f"{hook}, of {hook.source}, runs in the sandbox")

    def _git(self, repositories: Repositories, no_commands: str | None) -> None:
        for repository in repositories.all:
            branch = repository.refs.get("HEAD", "").partition("refs/heads/")[2] or "no branch"
            remotes = ", ".join(sorted(repository.remotes)) or "no remote"
            about = f"{repository.top} ({branch}; {remotes})"
            if no_commands:
                self.warning("git", f"{about}: git is a command, and will be refused.")
            else:
                self.ok("git", f"{about}: commits and pushes go to a throwaway copy")
        for failure in repositories.failures:
            self.warning("git", f"{failure}.")

    def _plugins(self) -> None:
        assistant = self._assistant
        loaded = {plugin.id: plugin for plugin in assistant.plugins}
        installed = {plugin.id for plugin in enabled_plugins(assistant.config, user=True)}
        wanted = [name for name, is_on in assistant.config.table("enabledPlugins").items() if is_on]
        for name in dict.fromkeys([*loaded, *wanted]):
            title = f"plugin {name}"
            if plugin := loaded.get(name):
                routes = sum(route.variables == plugin.variables for route in assistant.catalog)
                self.ok(title, f"{plural(routes, 'route')}, from {assistant.label(plugin.root)}")
            elif name in installed:
                self.ok(title, "your own, so only --backend claude-code loads it")
            elif not name.endswith("@builtin"):
                remedy = f"Run `claude plugin install {name}`."
                self.warning(title, f"switched on, but not installed. {remedy}")

    def _programs(self, programs: Programs, no_commands: str | None) -> None:
        assistant, working = self._assistant, []
        usual = assistant.config.env.get("PATH") or os.environ.get("PATH", "")
        path = os.pathsep.join([usual, *(str(each.root / "bin") for each in assistant.plugins)])
        for program, users in sorted(_callers(assistant).items()):
            name, called_by = f"program {program}", f"called by {excerpt(', '.join(users), 80)}"
            is_here = shutil.which(program, path=path) or program in _OWN_TO_CLAUDE_CODE
            if program in programs.answered:
                self.ok(name, f"{called_by}; a fixture or `allow` answers it")
            elif not is_here or program in OUTWARD:
                why = "the sandbox will cut it off" if is_here else "it is not installed here"
                remedy = f"Add to fixtures/Bash.json: {fixture_line([program])}"
                self.warning(name, f"{called_by}, but {why}. {remedy}")
            else:
                working.append(program)
        if working and no_commands:
            self.warning("programs", f"{', '.join(working)} will be refused.")
        elif working:
            self.ok("programs", f"{', '.join(working)} run in the sandbox, with no network")


def _unloaded_memory(assistant: Assistant) -> str | None:
    """Claude Code tells only the model if it cuts MEMORY.md short. An imported file is whole."""
    path = assistant.config.memory_folder / "MEMORY.md"
    is_imported = path.resolve() in {each.resolve() for each in assistant.instructions}
    if is_imported or assistant.config.value("autoMemoryEnabled") is False:
        return None
    text = (files.text_or_none(path) or "").strip()
    lines = text.count("\n") + 1
    if lines <= _MEMORY_LINES and len(text) <= _MEMORY_CHARACTERS:
        return None
    loaded = min(_MEMORY_LINES, text.count("\n", 0, _MEMORY_CHARACTERS + 1))
    return (
        f"Claude Code loads only {_MEMORY_LINES} lines or {_MEMORY_CHARACTERS:,} characters of "
        f"{assistant.label(path)}, so the assistant does not see its last "
        f"{plural(lines - loaded, 'line')}. Shorten it, or move details to other files in "
        "that folder."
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
    allowed = re.findall(r"Bash\((.*?)\)", str(route.fields.get("allowed-tools")))
    yield from filter(None, map(program_of, allowed))
    # In prose, only the programs that are known to reach outside can be told from other code.
    yield from OUTWARD.intersection(re.findall(r"(?m)(?:`|^ {4})(\w+) ", route.body))
    if route.path and route.kind == "skill":
        for name in files.walk(route.path.parent):
            yield _script_text(route.path.parent / name)


def _script_text(path: Path) -> str:
    text = files.text_or_none(path, files.MB) or ""
    return text if path.suffix == ".sh" or re.match(r"#!.*\b(ba|z)?sh\b", text) else ""
