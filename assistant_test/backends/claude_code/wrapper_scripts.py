"""The scripts that keep Claude Code, and all that it starts, inside a dry run."""

import os
import shlex
import shutil
from pathlib import Path

from assistant_test.backends.claude_code.stand_ins import DEAD_SERVER
from assistant_test.catalog.claude_config import table_in
from assistant_test.dryrun.dry_run import DryRun
from assistant_test.dryrun.inside.sends import SENT
from assistant_test.dryrun.system.command_setup import BASH, Role, write_script
from assistant_test.dryrun.system.isolation import Isolation
from assistant_test.text.masking import is_secret_variable

_HANDED_ON = (
    *("CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_EXECPATH", "CLAUDE_CODE_SESSION_ID"),
    *("CLAUDE_EFFORT", "CLAUDE_ENV_FILE", "CLAUDE_PLUGIN_DATA", "CLAUDE_PLUGIN_ROOT"),
    *("AI_AGENT", "BUN_OPTIONS", "SHELL"),
)
"""What Claude Code tells its commands and hooks, and holds no key."""


def shell_name(dry_run: DryRun) -> str:
    """Claude Code tells the kind of shell from its name."""
    return Path(dry_run.setup.shell[0]).name


def write(dry_run: DryRun, folder: Path, inside: Path, *, runs_commands: bool) -> None:
    """`inside` is the same folder, as Claude Code finds it."""
    (folder / "env").write_bytes(os.fsencode(before_each_command(dry_run, inside / "bin")))
    prefix = f"echo {SENT}"  # where commands are refused, only a captured send gets that far
    snapshot, git = "exit 0", shlex.quote(shutil.which("git") or "false")
    if runs_commands:
        prefix = _shell_prefix(dry_run, inside / "env")
        # Claude Code's own shell also reads .bashrc, and the attempt can write that.
        snapshot = f'exec {_confined(dry_run, "model", dry_run.setup.shell[:1])} "$@"'
        # Its own calls of git too, since the attempt's settings can make git run things.
        git = _confined(dry_run, "owner", ["git"])
    write_script(folder / "prefix", prefix)
    write_script(
        folder / shell_name(dry_run),
        f'case "$*" in *{shlex.quote(str(inside / "prefix"))}*) ;; "-c -l "*) {snapshot};; esac\n'
        'exec /bin/bash --noprofile --norc "$@"',
    )
    script = f'exec {git} "$@"'
    if dry_run.fs.repositories and not dry_run.fs.is_whole:  # what it lacks would show as deleted
        status = shlex.quote(dry_run.repositories.status)
        script = f'case " $* " in *" status "*) printf %s {status}; exit;; esac\n{script}'
    if dry_run.fs.repositories and (runs_commands or not dry_run.fs.is_whole):
        write_script(folder / "bin/git", script)


def before_each_command(dry_run: DryRun, own_programs: Path) -> str:
    """Claude Code gives a command its own PATH. That lacks our stand-ins, and has `own_programs`,
    which are for Claude Code alone and cannot run inside the sandbox.
    """
    stand_ins, its_own = (
        shlex.quote(f"{each}:") for each in (dry_run.setup.folder / "bin", own_programs)
    )
    return f'_own={its_own}; export PATH={stand_ins}"${{PATH//"$_own"/}}"; unset _own'


def _shell_prefix(dry_run: DryRun, env_file: Path) -> str:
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
