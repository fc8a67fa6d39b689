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

from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, ClaudeSDKError

from assistant_test import files
from assistant_test.assistant import claude_state_file
from assistant_test.backends.claude_code.spec import bundled_claude
from assistant_test.dryrun import bubblewrap, process
from assistant_test.dryrun.dry_run import DryRun
from assistant_test.dryrun.fence import AGENT_FILES
from assistant_test.errors import INSIDE_DRY_RUN, AttemptError, describe
from assistant_test.text import excerpt

# Commands get a /dev of their own, so they can neither read nor replace what is mounted here.
_CONTROL = Path("/dev/.dry-run")
_LOGIN = Path("/dev/.login")

# The SDK logs a process that we ended as a fatal error. Real crashes are reported in one line.
logging.getLogger("claude_agent_sdk").addHandler(logging.NullHandler())


class Launch:
    def __init__(self, dry_run: DryRun) -> None:
        self._dry_run = dry_run
        self._view = dry_run.view
        self._mounted = self._view.isolation.at_real_paths
        self._control = self._view.scratch / "control"
        self._client: ClaudeSDKClient | None = None
        self._stderr: deque[str] = deque(maxlen=1)

    def options(self) -> ClaudeAgentOptions:
        """Options that contain the process. The caller adds what it is to do."""
        view, assistant = self._view, self._dry_run.assistant
        self._dry_run.start()
        self._control.mkdir(exist_ok=True)
        (self._control / "pid").unlink(missing_ok=True)
        sources = (view.survey.claude_home / "settings.json", claude_state_file())
        for name, source in zip(AGENT_FILES, sources, strict=True):
            text = files.read_text(source, 64 * files.MB) if source.is_file() else "{}"
            view.plant(view.survey.claude_home / name, text)
        self._script("shell", self._shell_prefix())
        self._script("claude", self._wrapper())
        guards = self._guards()
        settings = {
            "disableAllHooks": True,
            "disableSkillShellExecution": not self._dry_run.sandboxed,
            # A skill's inline shell meets Claude Code's own permissions, never our hook.
            "permissions": {"allow": ["Bash"] if self._dry_run.sandboxed else []},
            "sandbox": {"enabled": False},  # ours wraps every command, with no exclusions
            "env": guards,  # again here, or a project's own `env` would undo them
        }
        return ClaudeAgentOptions(
            cli_path=self._control / "claude",
            cwd=view.inside(view.survey.workdir),
            add_dirs=[view.inside(root) for root in (assistant.vault, *view.survey.roots)],
            env=self._environment() | guards,
            settings=json.dumps(settings),
            model=assistant.settings.model,
            extra_args={"no-session-persistence": None},
            stderr=self._stderr.append,
            max_buffer_size=64 * files.MB,
        )

    async def connect(self, options: ClaudeAgentOptions) -> ClaudeSDKClient:
        self._client = ClaudeSDKClient(options)
        await self._client.connect()
        return self._client

    @contextmanager
    def reporting_crashes(self) -> Iterator[None]:
        try:
            yield
        except ClaudeSDKError as error:
            reason = excerpt("".join(self._stderr) or describe(error), 200)
            raise AttemptError(f"Claude Code stopped: {reason}") from None

    async def end(self) -> None:
        """End Claude Code and all that it started."""
        record = self._control / "pid"
        if self._client and record.exists() and (pid := record.read_text().strip()):
            await process.end_tree(int(pid))
        if self._client:
            with suppress(ClaudeSDKError):
                await self._client.disconnect()

    def _guards(self) -> dict[str, str]:
        return {
            "CLAUDE_CODE_SHELL_PREFIX": str(
                (_CONTROL if self._mounted else self._control) / "shell"
            ),
            "CLAUDE_CODE_SHELL": "/bin/bash",
            # Either of these would turn our gate off in silence.
            "CLAUDE_CODE_SIMPLE": "0",
            "CLAUDE_CODE_SAFE_MODE": "0",
            "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
            "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
            "DISABLE_AUTOUPDATER": "1",
            "VAULT_PATH": str(self._view.inside(self._view.survey.vault)),
            INSIDE_DRY_RUN: "1",
        }

    def _environment(self) -> dict[str, str]:
        survey, inside = self._view.survey, self._view.inside
        # The login stays in its real place: a token refreshed in a throwaway copy would be lost.
        login, home = str(_LOGIN if self._mounted else survey.claude_home), inside(survey.home)
        if sys.platform == "darwin":  # there it is in the keychain, found by these two values
            login, home = os.environ.get("CLAUDE_CONFIG_DIR", ""), survey.home
        return {
            "HOME": str(home),
            "CLAUDE_CONFIG_DIR": str(inside(survey.claude_home)),
            "CLAUDE_SECURESTORAGE_CONFIG_DIR": login,
            "XDG_CACHE_HOME": str(inside(survey.home / ".cache")),
            "TMPDIR": str(inside(survey.temp)),
            "CLAUDE_CODE_TMPDIR": str(inside(survey.temp)),
            "CLAUDE_CODE_MAX_RETRIES": os.environ.get("CLAUDE_CODE_MAX_RETRIES", "4"),
        }

    def _wrapper(self) -> str:
        program, sandbox = Path(str(bundled_claude())), []
        if self._mounted:
            writable = {_CONTROL: self._control}
            if (self._view.survey.claude_home / ".credentials.json").exists():
                writable[_LOGIN] = self._view.survey.claude_home
            sandbox = bubblewrap.for_agent(self._view, writable, [program.resolve()])
        record = shlex.quote(str(self._control / "pid"))
        return f'echo $$ > {record}\nexec {shlex.join([*sandbox, str(program.resolve())])} "$@"'

    def _shell_prefix(self) -> str:
        """Claude Code hands this every command: Bash calls, a skill's inline shell, servers."""
        if not self._dry_run.sandboxed:
            return "exit 0"
        sandbox = (
            bubblewrap.for_nested_command(self._view) if self._mounted else self._dry_run.sandbox()
        )
        variables = [f"{name}={value}" for name, value in self._dry_run.environment().items()]
        # With a socket for its input, bash would read .bashrc instead of BASH_ENV.
        command = ["/usr/bin/env", "-i", *variables, *sandbox, "/bin/bash", "--norc", "-c"]
        return f'exec {shlex.join(command)} "$1"'

    def _script(self, name: str, body: str) -> None:
        path = self._control / name
        path.write_bytes(os.fsencode(f"#!/bin/sh\n{body}\n"))
        path.chmod(0o700)
