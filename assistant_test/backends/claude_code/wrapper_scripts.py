"""The scripts that keep Claude Code, and all that it starts, inside a dry run."""

import shlex
import shutil
from pathlib import Path

from assistant_test.backends.claude_code.stand_ins import DEAD_SERVER
from assistant_test.catalog.claude_config import table_in
from assistant_test.dryrun.dry_run import DryRun
from assistant_test.dryrun.inside.sends import SENT
from assistant_test.dryrun.system.command_setup import BASH, Role
from assistant_test.dryrun.system.isolation import Isolation
from assistant_test.text.masking import is_secret_variable

NOTHING_RUNS = f"echo {SENT}"
"""For a shell prefix where commands are refused. Only a captured send gets that far."""
_HANDED_ON = (
    *("CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_EXECPATH", "CLAUDE_CODE_SESSION_ID"),
    *("CLAUDE_EFFORT", "CLAUDE_ENV_FILE", "CLAUDE_PLUGIN_DATA", "CLAUDE_PLUGIN_ROOT"),
    *("AI_AGENT", "BUN_OPTIONS", "SHELL"),
)
"""What Claude Code tells its commands and hooks, and holds no key."""


def before_each_command(dry_run: DryRun, own_programs: Path) -> str:
    """Claude Code gives a command its own PATH. That lacks our stand-ins, and has `own_programs`,
    which are for Claude Code alone and cannot run inside the sandbox.
    """
    stand_ins, its_own = (
        shlex.quote(f"{each}:") for each in (dry_run.setup.folder / "bin", own_programs)
    )
    return f'_own={its_own}; export PATH={stand_ins}"${{PATH//"$_own"/}}"; unset _own'


def shell_prefix(dry_run: DryRun, env_file: Path) -> str:
    """Claude Code hands this every command: Bash calls, a skill's inline shell, and hooks."""
    setup = dry_run.setup
    hook = _confined(dry_run, "owner", [*setup.supervisor("owner"), *BASH])
    command = _confined(dry_run, "model", [*setup.supervisor("model"), *setup.shell])
    return (
        f'[ "$1" = {DEAD_SERVER} ] && exit 1\n'
        f'[ "$CLAUDE_ENV_FILE" = {shlex.quote(str(env_file))} ] && unset CLAUDE_ENV_FILE\n'
        f'case $AI_AGENT in *_harness) exec {hook} "$1";; esac\n'
        f"{_folder_as_claude_code_knows_it(dry_run)}"
        f'exec {command} "$1"'
    )


def _folder_as_claude_code_knows_it(dry_run: DryRun) -> str:
    """Each command ends by noting its folder for Claude Code, which works in the copy."""
    if dry_run.fs.isolation is not Isolation.LANDLOCK:
        return ""
    ending, copy = "pwd -P >| ", dry_run.fs.copy
    # In two words, since the copy's whole name is taken out of every command.
    note = shlex.quote(
        f"{{ printf %s/%s {shlex.quote(str(copy.parent))} {copy.name}; pwd -P; }} >| "
    )
    change = f'set -- "${{1%"{ending}"*}}"{note}"${{1##*"{ending}"}}"'
    return f'case $1 in *"{ending}"*) {change};; esac\n'


def shell(dry_run: DryRun | None, prefix: Path) -> str:
    """Claude Code's own shell, with which it also reads .bashrc, and the attempt can write that."""
    snapshot = "exit 0"
    if dry_run:
        snapshot = f'exec {_confined(dry_run, "model", dry_run.setup.shell[:1])} "$@"'
    plain = 'exec /bin/bash --noprofile --norc "$@"'
    return f'case "$*" in *{shlex.quote(str(prefix))}*) ;; "-c -l "*) {snapshot};; esac\n{plain}'


def git(dry_run: DryRun | None, status: str | None) -> str:
    """For Claude Code's own calls of git. The attempt's settings can make git run things.

    `status` is given where the copy lacks files, which would all show as deleted.
    """
    plain = shlex.quote(shutil.which("git") or "false")
    run = f'exec {_confined(dry_run, "owner", ["git"]) if dry_run else plain} "$@"'
    if status is None:
        return run
    return f'case " $* " in *" status "*) printf %s {shlex.quote(status)}; exit;; esac\n{run}'


def _confined(dry_run: DryRun, role: Role, command: list[str]) -> str:
    configs = dry_run.assistant.config.table("pluginConfigs").values()
    options = [
        f"CLAUDE_PLUGIN_OPTION_{name.upper()}"
        for each in configs
        for name, value in table_in(each, "options").items()
        if name.isidentifier() and not is_secret_variable(name, str(value))
    ]
    ours = shlex.join(f"{name}={value}" for name, value in dry_run.setup.environment().items())
    theirs = " ".join(f'${{{name}+"{name}=${name}"}}' for name in (*_HANDED_ON, *options))
    words = shlex.join([*dry_run.confinement(role, nested=True), *command])
    return f"/usr/bin/env -i {ours} {theirs} {words}"
