"""Starts Claude Code inside a dry run: its wrapper script, private configuration and options."""

import json
import logging
import os
import shlex
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, ClaudeSDKError

from assistant_test.backends.claude_code import login_keeper, wrapper_scripts
from assistant_test.backends.claude_code.contained_config import AGENT_FILES
from assistant_test.backends.claude_code.model_traffic import BodyLog
from assistant_test.backends.claude_code.policy import asked_tools
from assistant_test.catalog.claude_config import login_folder, table_in
from assistant_test.catalog.hooks import contained
from assistant_test.catalog.plugins import REGISTERS
from assistant_test.disk import files
from assistant_test.dryrun.dry_run import DryRun
from assistant_test.dryrun.system import bubblewrap, process
from assistant_test.dryrun.system.command_setup import PYTHON, write_script
from assistant_test.errors import INSIDE_DRY_RUN, AttemptError, describe
from assistant_test.text.strings import excerpt

# Commands get a /dev of their own, so they can neither read nor replace what is mounted here.
_CONTROL = Path("/dev/.dry-run")
_LOGIN = Path("/dev/.login")
_REFRESH_LOCK = ".oauth_refresh.lock"
_log = logging.getLogger(__name__)

# The SDK logs a process that we ended as a fatal error. Real crashes are reported in one line.
logging.getLogger("claude_agent_sdk").addHandler(logging.NullHandler())


class Launch:
    """One Claude Code process, from its options to its end."""

    def __init__(
        self, dry_run: DryRun, program: Path, key: str | None, *, is_assistant: bool
    ) -> None:
        """`key` is what the owner's `apiKeyHelper` printed, if they have one.

        Unless it `is_assistant`, it is only a way to the model, with no commands and no memory.
        """
        self._dry_run = dry_run
        self._fs = dry_run.fs
        self._program = program
        self._key = key
        self._is_assistant = is_assistant
        self._mounted = self._fs.isolation.at_real_paths
        self._control = self._fs.scratch / "control"
        self._inside = _CONTROL if self._mounted else self._control
        """The same folder, as Claude Code finds it."""
        self.bodies = BodyLog(self._control / "bodies")
        self.recording = {"OTEL_LOG_RAW_API_BODIES": f"file:{self._inside / 'bodies'}"}
        """Variables that have it write its conversation with the model into `bodies`."""
        self.client: ClaudeSDKClient | None = None
        self._stderr: deque[str] = deque(maxlen=1)
        self._fs.start()
        self._runs_commands = is_assistant and not dry_run.why_no_commands()
        self._runs_hooks = self._runs_commands and dry_run.assistant.settings.hooks

    def options(
        self, tool_aliases: dict[str, str], variables: dict[str, str]
    ) -> ClaudeAgentOptions:
        """Options that contain the process. The caller adds what it is to do."""
        fs, assistant = self._fs, self._dry_run.assistant
        self._write_configuration()
        self._write_scripts(tool_aliases)
        guards = self._guards() | variables
        is_attended = not assistant.conditions.is_unattended
        # A skill's inline shell meets Claude Code's own permissions, never our hook.
        allowed = ["Bash"] if self._runs_commands and is_attended else []
        settings = {
            **({} if self._runs_hooks else {"disableAllHooks": True}),
            "allowedHttpHookUrls": [],
            "autoMemoryDirectory": str(fs.inside(assistant.config.memory_folder)),
            "autoDreamEnabled": False,  # it would spend tokens on tidying a throwaway memory
            "disableSkillShellExecution": not self._runs_commands,
            "permissions": {"ask": asked_tools(self._dry_run), "allow": allowed},
            "sandbox": {"enabled": False},  # ours wraps every command, with no exclusions
            "env": guards,  # again here, or a project's own `env` would undo them
        }
        if self._key:
            settings["apiKeyHelper"] = f"cat {shlex.quote(str(self._inside / 'key'))}"
        named = (path.resolve() for path in (assistant.vault, *assistant.extra_folders))
        beside = [
            path for path in named if path.is_dir() and not path.is_relative_to(fs.mounts.workdir)
        ]
        # Hooks read the transcript. It is written in the throwaway home.
        keeps_transcript = self._runs_hooks and assistant.hooks
        return ClaudeAgentOptions(
            cli_path=self._control / "claude",
            cwd=fs.inside(fs.mounts.workdir),
            add_dirs=list(map(fs.inside, beside if is_attended else [])),
            env=self._environment() | guards,
            settings=json.dumps(settings),
            model=assistant.model,
            extra_args={} if keeps_transcript else {"no-session-persistence": None},
            stderr=self._hear,
            max_buffer_size=64 * files.MB,
        )

    def give(self, name: str, text: str) -> Path:
        """A file that Claude Code can read, and its commands cannot. After `options`."""
        (self._control / name).write_text(text, encoding="utf-8")
        return self._inside / name

    async def connect(self, options: ClaudeAgentOptions) -> ClaudeSDKClient:
        # We know its version, so starting it once more to ask would be waste.
        os.environ.setdefault("CLAUDE_AGENT_SDK_SKIP_VERSION_CHECK", "1")
        _log.debug("starting %s, with %s", self._program, self._dry_run.setup.shell[0])
        self.client = ClaudeSDKClient(options)
        await self.client.connect()
        return self.client

    @contextmanager
    def reporting_crashes(self) -> Iterator[None]:
        try:
            yield
        except ClaudeSDKError as error:
            reason = excerpt("".join(self._stderr) or describe(error), 200)
            raise AttemptError(f"Claude Code stopped: {reason}") from None

    async def end(self) -> None:
        """Close its input, and wait until the keeper has ended it. Nothing cuts that short."""
        if (client := self.client) is None:
            return
        self.client, tree = None, []
        with suppress(OSError, ValueError):  # it has ended already, or never began
            tree = process.tree_of(int((self._control / "pid").read_text()))
        await process.uninterrupted(_disconnect(client, tree))

    def _hear(self, line: str) -> None:
        _log.debug("Claude Code says: %s", line)
        self._stderr.append(line)

    def _write_configuration(self) -> None:
        fs, config = self._fs, self._dry_run.assistant.config
        home = fs.mounts.claude_home
        settings = contained(config.scopes[config.user_file])
        # Where Claude Code has never run, as in CI, the folder counts as trusted.
        trusting = {str(config.repository or config.project): {"hasTrustDialogAccepted": True}}
        projects = table_in(config.state, "projects") | ({} if config.project_state else trusting)
        state = config.state | {"projects": projects}
        for name, content in zip(AGENT_FILES, (settings, state), strict=True):
            fs.replace(home / name, fs.translate(json.dumps(content, ensure_ascii=False)))
        for path in (home / "plugins" / name for name in REGISTERS):
            if not self._mounted and path.is_file():
                fs.replace(path, fs.translate(files.read_text(path)))

    def _write_scripts(self, tool_aliases: dict[str, str]) -> None:
        control, dry_run = self._control, self._dry_run
        files.remove(control)
        (control / "bin").mkdir(parents=True)
        (control / "key").write_text(self._key or "")
        wrapper_scripts.write(dry_run, control, self._inside, runs_commands=self._runs_commands)
        write_script(control / "claude", self._launcher(tool_aliases))

    def _launcher(self, tool_aliases: dict[str, str]) -> str:
        """There is no `exec`: the shell stays, to take the signals that the SDK sends."""
        login = login_folder()
        if self._dry_run.traffic.offline:
            login = self._control  # it gets no login, so there is no refresh to wait for
        aliases = json.dumps(tool_aliases) if tool_aliases else ""
        arguments = [self._control / "pid", login / _REFRESH_LOCK, aliases]
        command = shlex.join(
            [*PYTHON, login_keeper.__file__, *map(str, arguments), *self._command()]
        )
        return f"trap '' INT HUP\n{command} \"$@\"\nexit $?"

    def _guards(self) -> dict[str, str]:
        path = self._dry_run.assistant.config.env.get("PATH") or os.environ.get("PATH", os.defpath)
        # The real date would contradict `now`, and would change a judge's prompt every day.
        hides_date = self._dry_run.assistant.settings.now or not self._is_assistant
        return {
            "CLAUDE_CODE_SHELL_PREFIX": str(self._inside / "prefix"),
            "CLAUDE_CODE_SHELL": str(self._inside / wrapper_scripts.shell_name(self._dry_run)),
            "CLAUDE_ENV_FILE": str(self._inside / "env"),
            "PATH": os.pathsep.join([str(self._inside / "bin"), path]),
            # Either of these would turn our policy off in silence.
            "CLAUDE_CODE_SIMPLE": "0",
            "CLAUDE_CODE_SAFE_MODE": "0",
            "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
            **({} if self._is_assistant else {"CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1"}),
            **({"CLAUDE_CODE_DISABLE_CURRENT_DATE": "1"} if hides_date else {}),
            "DISABLE_AUTOUPDATER": "1",
            INSIDE_DRY_RUN: "1",
        }

    def _environment(self) -> dict[str, str]:
        mounts, inside = self._fs.mounts, self._fs.inside
        # The login stays in its real place: a token refreshed in a throwaway copy would be lost.
        login, home = str(_LOGIN if self._mounted else login_folder()), inside(mounts.home)
        if sys.platform == "darwin":  # there it is in the keychain, found by these two values
            usual = os.environ.get("CLAUDE_CONFIG_DIR", "")
            login, home = os.environ.get("CLAUDE_SECURESTORAGE_CONFIG_DIR", usual), mounts.home
        if self._dry_run.traffic.offline:
            login = str(inside(mounts.claude_home))
        return {
            "HOME": str(home),
            "VAULT_PATH": str(inside(mounts.vault)),
            "CLAUDE_CONFIG_DIR": str(inside(mounts.claude_home)),
            "CLAUDE_SECURESTORAGE_CONFIG_DIR": login,
            "XDG_CACHE_HOME": str(inside(mounts.home / ".cache")),
            "TMPDIR": str(inside(mounts.temp)),
            "CLAUDE_CODE_TMPDIR": str(inside(mounts.temp)),
            "CLAUDE_CODE_MAX_RETRIES": os.environ.get("CLAUDE_CODE_MAX_RETRIES", "4"),
        }

    def _command(self) -> list[str]:
        if not self._mounted:
            return [str(self._program)]
        writable = {_CONTROL: self._control}
        if (login_folder() / ".credentials.json").exists():
            writable[_LOGIN] = login_folder()
        # A Claude Code from npm needs the files beside it.
        packages = (each for each in self._program.parents if each.name == "node_modules")
        program = next(packages, self._program)
        return [*bubblewrap.for_agent(self._fs, writable, [program]), str(self._program)]


async def _disconnect(client: ClaudeSDKClient, tree: list[psutil.Process]) -> None:
    """`tree` ends with the keeper. What outlives the keeper was left behind by Claude Code."""
    try:
        with suppress(ClaudeSDKError):
            await client.disconnect()
    finally:
        await process.wait(tree[-1:])
        await process.end(tree)
