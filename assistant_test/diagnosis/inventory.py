"""What this assistant has beside its skills, and whether each part will work in the dry run."""

import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from assistant_test.actions import shell
from assistant_test.actions.rules import program_of
from assistant_test.assistant.assistant import Assistant
from assistant_test.catalog.plugins import enabled_plugins
from assistant_test.data.catalog import INLINE_SHELL, Route
from assistant_test.diagnosis.checkup import CheckupItem
from assistant_test.disk import files
from assistant_test.dryrun.dry_run import DryRun
from assistant_test.dryrun.files.repositories import Repositories
from assistant_test.dryrun.system import clock
from assistant_test.dryrun.tools.hooks_left_out import hooks_left_out
from assistant_test.dryrun.tools.observations import fixture_line
from assistant_test.dryrun.tools.programs import OUTWARD, Programs
from assistant_test.errors import AssistantTestError
from assistant_test.text.strings import excerpt, plural

_SHELL_BLOCK = re.compile(
    r"^[ \t]*```(?:bash|sh|shell|zsh)[ \t]*\n(.*?)```", re.MULTILINE | re.DOTALL
)
_OWN_TO_CLAUDE_CODE = {"rg"}


def inventory(dry_run: DryRun, programs: Programs) -> Iterator[CheckupItem]:
    assistant, no_commands = dry_run.assistant, dry_run.why_no_commands()
    yield from _hooks(assistant, no_commands)
    yield from _git(dry_run.repositories, no_commands)
    yield from _plugins(assistant)
    yield from _programs(assistant, programs, no_commands)
    if assistant.settings.now:
        if clock.libfaketime():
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
    return ""
