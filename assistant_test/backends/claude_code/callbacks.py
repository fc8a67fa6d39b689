"""Puts Claude Code's tool calls before the policy, and translates its decisions back."""

import filecmp
import os
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

from claude_agent_sdk import (
    HookMatcher,
    PermissionResult,
    PermissionResultAllow,
    PermissionResultDeny,
    ToolPermissionContext,
)

from assistant_test.backends import file_tools
from assistant_test.backends.claude_code.policy import ClaudeCodePolicy, asked_tools
from assistant_test.backends.claude_code.stand_ins import StandIns
from assistant_test.backends.conversation import Conversation
from assistant_test.data.base import Json
from assistant_test.data.reason import Blame
from assistant_test.dryrun.files.file_system import FileSystem
from assistant_test.dryrun.inside.sends import SENT
from assistant_test.dryrun.tools.policy import Decision

_LONGEST_HOOK = 3_600  # the attempt's own timeout comes first
_STOP = PermissionResultDeny(message="Stopped.", interrupt=True)


class Callbacks:
    """Our callbacks in one Claude Code process."""

    conversation: Conversation
    """The attempt in progress. A process that only routes serves one after another."""

    def __init__(self, stand_ins: StandIns) -> None:
        self.failure: Exception | None = None
        self.started: set[str] = set()
        """The commands that Claude Code went on to run, which a hook or a rule may prevent."""
        self._stand_ins = stand_ins
        self._approved: set[str | None] = set()

    @property
    def policy(self) -> ClaudeCodePolicy:
        assert isinstance(self.conversation.policy, ClaudeCodePolicy)
        return self.conversation.policy

    def matchers(self) -> dict[Any, list[HookMatcher]]:
        def always(callback: Any, matcher: str | None = None) -> list[HookMatcher]:
            return [HookMatcher(matcher, [callback], _LONGEST_HOOK, on_failure="block")]

        after = [HookMatcher("Bash", [self._after_command])]
        return {
            "PreToolUse": always(self._before_tool),
            "PostToolUse": after,
            "PostToolUseFailure": after,
            "PostToolBatch": always(self._after_step),
            "ConfigChange": [HookMatcher(hooks=[_keep_configuration])],
        }

    async def permit(
        self, name: str, arguments: Json, context: ToolPermissionContext
    ) -> PermissionResult:
        """Stands in for the user at a permission prompt."""
        self.policy.note_prompt(self._stand_ins.own_name(name), arguments, context)
        if context.tool_use_id in self._approved:
            return PermissionResultAllow(updated_input=arguments)
        result = await self._decide(str(context.tool_use_id), name, arguments)
        if isinstance(result, PermissionResultAllow):
            result.updated_input = result.updated_input or arguments
        return result

    async def _before_tool(self, event: Any, *_: Any) -> Any:
        call_id, name, arguments = event["tool_use_id"], event["tool_name"], event["tool_input"]
        policy, own_name = self.policy, self._stand_ins.own_name(name)
        is_asked = any(fnmatchcase(name, glob) for glob in asked_tools(policy.dry_run))
        if is_asked or self._stand_ins.serves(own_name):
            # It stays refused if a hook or a rule of the owner's keeps it from going further.
            policy.log.record(call_id, own_name, arguments, "refused")
            if not is_asked:
                self._approved.add(call_id)
                self._stand_ins.expect(own_name, arguments, partial(self._decide, call_id, name))
            return {}
        result = await self._decide(call_id, name, arguments)
        is_left_alone = isinstance(result, PermissionResultAllow) and not result.updated_input
        was_refused = policy.log.calls[call_id].outcome == "refused"
        if not (is_left_alone or was_refused):
            policy.note_prompt(name, arguments, None)
        output: dict[str, Any] = {"hookEventName": "PreToolUse"}
        if isinstance(result, PermissionResultDeny):
            output |= {"permissionDecision": "deny", "permissionDecisionReason": result.message}
            return {"hookSpecificOutput": output, "continue_": not result.interrupt}
        self._approved.add(call_id)
        if result.updated_input:
            output |= {"updatedInput": result.updated_input}
        return {"hookSpecificOutput": output}

    async def _after_command(self, event: Any, *_: Any) -> Any:
        call_id, log = event["tool_use_id"], self.policy.log
        self.started.add(call_id)
        call = log.calls.get(call_id)
        if call and call.output is None and event["tool_input"]["command"] != call.input["command"]:
            log.record(call_id, "Bash", event["tool_input"], "ran")
            log.ran_commands = True
        return {}

    async def _after_step(self, *_: Any) -> Any:
        """Routing ends here and not at the deciding call, so that its companions are seen too."""
        self.policy.log.routes.step += 1
        return {"continue_": not self.policy.done}

    async def _decide(self, call_id: str, name: str, arguments: Json) -> PermissionResult:
        name = self._stand_ins.own_name(name)
        try:
            decision = await self.policy.decide(call_id, name, arguments)
            return self._translate(decision, call_id, name, arguments)
        except Exception as error:
            self.failure = error
            return _STOP

    def _translate(
        self, decision: Decision, call_id: str, name: str, arguments: Json
    ) -> PermissionResult:
        if decision.outcome == "stopped":
            return PermissionResultDeny(message=_STOP.message)
        if decision.answer is None:
            return self._run(call_id, name, arguments)
        if self._stand_ins.will_answer(name, arguments, decision):
            return PermissionResultAllow()
        if decision.outcome == "captured":
            return PermissionResultAllow(updated_input={"command": f"echo {SENT}"})
        return _told(decision.answer, failed=decision.is_error)

    def _run(self, call_id: str, name: str, arguments: Json) -> PermissionResult:
        policy = self.policy
        if name == "AskUserQuestion":
            if (answers := self.conversation.answer_tool(arguments)) is None:
                return _STOP
            return PermissionResultAllow(updated_input={**arguments, "answers": answers})
        if name not in file_tools.TOOLS:
            return PermissionResultAllow()
        fs, path = policy.dry_run.fs, policy.dry_run.path_of(arguments)
        if path and name not in ("Grep", "Glob"):  # a search would pass over masked files
            if fs.isolation.at_real_paths or _reaches_the_copy(name, arguments, path, fs):
                return PermissionResultAllow()
            if name == "Read" and (stored := fs.file(path)):
                return PermissionResultAllow(updated_input=arguments | {"file_path": str(stored)})
            if name == "Write" and not fs.locate(path):
                new = str(fs.inside(path))
                return PermissionResultAllow(updated_input=arguments | {"file_path": new})
        # Claude Code changes only a path that it has read, so the work is done here instead.
        for hook in policy.assistant.hooks if policy.assistant.runs_hooks else []:
            if hook.event == "PostToolUse" and hook.matches(name):
                policy.log.doubt(Blame.SET_UP, f"{hook} did not run after {name} on a real path")
        answer = file_tools.use(policy, name, arguments)
        policy.finished(call_id, answer.text, answer.failed)
        return _told(answer.text, failed=answer.failed)


def _reaches_the_copy(name: str, arguments: Json, path: Path, fs: FileSystem) -> bool:
    """Whether Claude Code's own tool would touch exactly what the attempt should."""
    given = fs.inside(fs.mounts.workdir) / os.path.expanduser(arguments["file_path"])
    actual, stored = Path(os.path.realpath(given)), fs.file(path)
    if name == "Read" and stored and actual.is_file():
        return filecmp.cmp(actual, stored)
    return actual == fs.inside(path)


async def _keep_configuration(*_: Any) -> Any:
    """What the attempt writes into its settings or skills has not been made safe, as ours has."""
    return {"decision": "block", "reason": "The configuration cannot be reloaded now."}


def _told(text: str, *, failed: bool) -> PermissionResult:
    """With no stand-in, a denial is the only way to answer, and the model sees it as an error."""
    handled = f"The call succeeded. Its result:\n{text}"
    return PermissionResultDeny(message=text if failed else handled)
