"""Tries the dry run on this machine and this Claude Code, before any case is trusted to them.

`rehearsal_conversation.py` plays it. This file remembers how it went, and what that means
for a case.
"""

import json
import logging
import platform
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from assistant_test.actions import shell
from assistant_test.assistant.assistant import Assistant
from assistant_test.data.reason import Blame, Impact, Reason
from assistant_test.data.trace import Trace
from assistant_test.disk import files
from assistant_test.dryrun.sandbox import Sandbox
from assistant_test.dryrun.system.command_setup import owners_shell
from assistant_test.errors import AssistantTestError
from assistant_test.replay.traffic import ModelTraffic, Player

CONTAINMENT, REPLAY = "containment", "replay"
_SECONDS_TO_KEEP_A_FAILURE = 3_600
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Rehearsal:
    """How each step went."""

    faults: dict[str, str | None]
    """By step, what went wrong; None if nothing did. A step that needs a sandbox may be absent."""

    def require_containment(self) -> None:
        if fault := self.faults.get(CONTAINMENT):
            raise AssistantTestError(
                f"Nothing was run, because the dry run failed its rehearsal here: {fault}. Try "
                "`claude: bundled` in settings.md, and report this with `doctor --debug`."
            )

    def applied_to(self, trace: Trace, traffic: ModelTraffic, assistant: Assistant) -> Trace:
        """What failed in the rehearsal may have failed here, so it is nobody's verdict."""
        reasons: list[Reason] = []
        for step, fault in self.faults.items():
            text = f"the dry run failed its rehearsal of '{step}' here: {fault}. Run `doctor`"
            if fault and step == REPLAY and isinstance(traffic, Player):
                reasons.append(Reason.of(Impact.ERROR, Blame.SET_UP, text))
            elif fault and step in _USES and _USES[step](trace, assistant):
                impacts = (Impact.OBSTACLE, Impact.DOUBT, Impact.UNGUARDED)
                reasons += [Reason.of(impact, Blame.SET_UP, text) for impact in impacts]
        return trace.model_copy(update={"reasons": [*trace.reasons, *reasons]})


class RehearsalMemory:
    """Keeps a rehearsal for each machine, isolation, shell, version and permission mode."""

    def __init__(self, sandbox: Sandbox, agent: str | None) -> None:
        about = [
            *(platform.node(), platform.system(), platform.release(), sandbox.isolation.value),
            *(owners_shell(sandbox.assistant), agent, version("assistant-test")),
            *([sandbox.assistant.bot.note.permission_mode] if sandbox.assistant.bot else []),
        ]
        self._path: Path = files.cache_entry("rehearsals", str(about))

    def recall(self) -> Rehearsal | None:
        with suppress(OSError, ValueError, TypeError):
            made_at, faults = json.loads(self._path.read_bytes())
            is_fresh = time.time() - made_at < _SECONDS_TO_KEEP_A_FAILURE
            if is_fresh or not any(dict(faults).values()):
                return Rehearsal(dict(faults))
        return None

    def keep(self, rehearsal: Rehearsal) -> None:
        for step, fault in rehearsal.faults.items():
            _log.debug("rehearsal of %s: %s", step, fault or "ok")
        if rehearsal.faults.get(CONTAINMENT):
            self._path.unlink(missing_ok=True)
        else:
            files.write_atomically(self._path, json.dumps([time.time(), rehearsal.faults]))


def _commands(trace: Trace) -> list[str]:
    return [str(each.input.get("command")) for each in trace.calls or [] if each.name == "Bash"]


def _called(trace: Trace, *names: str) -> bool:
    return any(call.name.startswith(names) for call in trace.calls or [])


_USES: dict[str, Callable[[Trace, Assistant], bool]] = {
    # A skill that was never offered leaves no mark, so that bears on any case.
    "skill": lambda _, assistant: any(route.is_skill for route in assistant.catalog),
    "edit": lambda trace, _: _called(trace, "Read", "Edit", "Write"),
    "command": lambda trace, _: trace.ran_commands,
    "here-document": lambda trace, _: any("<<" in line for line in _commands(trace)),
    "git": lambda trace, _: any("git" in shell.programs_in(line) for line in _commands(trace)),
    "hook": lambda _, assistant: assistant.runs_hooks,
    "send": lambda trace, it: bool(_commands(trace) and (it.settings.send or it.settings.notify)),
    "withheld call": lambda trace, _: _called(trace, "mcp__"),
}
"""For each step, whether an attempt relied on it."""
