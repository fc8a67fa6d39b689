"""Reads Claude Code's messages: usage, failures, and the calls that never reached the policy."""

import json
from datetime import datetime

from claude_agent_sdk import (
    AssistantMessage,
    Message,
    RateLimitEvent,
    ResultMessage,
    SystemMessage,
    TextBlock,
    ToolResultBlock,
    ToolUseBlock,
    UserMessage,
)

from assistant_test.actions.rules import tool_name
from assistant_test.backends.base import Completion
from assistant_test.data.catalog import INLINE_SHELL
from assistant_test.data.reason import Blame
from assistant_test.data.trace import PermissionPrompt
from assistant_test.data.usage import Allowance, Usage
from assistant_test.dryrun.tools.policy import ToolPolicy
from assistant_test.errors import AssistantTestError, AttemptError
from assistant_test.text.strings import excerpt

OWN_WORDS = "<synthetic>"
"""Stands for the model in a message that Claude Code made up itself."""
NO_LOGIN = (
    "Claude Code's login or key is missing or was refused. Run `claude` and /login, or check "
    "ANTHROPIC_API_KEY."
)


def allowance_in(event: RateLimitEvent) -> Allowance:
    """On paid credit the status is `rejected` too, though the request succeeds."""
    about = event.rate_limit_info
    is_on_credit = bool(about.raw.get("isUsingOverage"))
    return Allowance(
        used=about.utilization,
        is_spent=about.status == "rejected" and not is_on_credit,
        is_on_credit=is_on_credit,
        window=about.rate_limit_type,
        resets_at=datetime.fromtimestamp(about.resets_at).astimezone() if about.resets_at else None,
    )


def usage_of(result: ResultMessage, allowance: Allowance | None) -> Usage:
    """The conversation so far. `result.usage` would leave out subagents."""
    models = (result.model_usage or {}).values()
    return Usage(
        input=sum(
            each["inputTokens"] + each["cacheReadInputTokens"] + each["cacheCreationInputTokens"]
            for each in models
        ),
        output=sum(each["outputTokens"] for each in models),
        cache_read=sum(each["cacheReadInputTokens"] for each in models),
        cache_written=sum(each["cacheCreationInputTokens"] for each in models),
        cost_usd=result.total_cost_usd,
        allowance=allowance,
    )


def completion_of(result: ResultMessage, allowance: Allowance | None) -> Completion:
    usage = usage_of(result, allowance)
    if (answer := result.structured_output) is not None:
        return Completion(json.dumps(answer), usage)
    is_spent = allowance is not None and allowance.is_spent
    if result.stop_reason not in ("refusal", "max_tokens") and not is_spent:
        raise_on_failure(result)
    return Completion(result.result or "", usage, result.stop_reason)


def raise_on_failure(message: Message) -> None:
    """API failures arrive as a "success" that has `is_error` set."""
    status = None
    if isinstance(message, SystemMessage) and message.subtype == "api_retry":
        # One refusal may be a token that has just run out, which Claude Code renews.
        status = message.data.get("error_status") if message.data.get("attempt", 1) > 1 else None
    elif isinstance(message, ResultMessage):
        status = message.api_error_status
    unknown_user = (
        isinstance(message, AssistantMessage) and message.error == "authentication_failed"
    )
    if status in (401, 403) or unknown_user:
        raise AssistantTestError(NO_LOGIN)
    if isinstance(message, ResultMessage) and message.is_error and message.stop_reason != "refusal":
        reason = excerpt(message.result or "; ".join(message.errors or [message.subtype]), 200)
        if status == 404:
            raise AssistantTestError(f"Claude Code could not use the model: {reason}")
        raise AttemptError(f"the model service failed: {reason}", Blame.MODEL_SERVICE)


class TurnTracker:
    """Tells the policy what was said in one turn, and what each call returned."""

    def __init__(self, policy: ToolPolicy, started_commands: set[str]) -> None:
        self._policy = policy
        self._started = started_commands
        self._made: dict[str, ToolUseBlock] = {}
        self._calls_before = len(policy.log.calls)
        self._has_answered = False
        self._speaking: str | None = None
        """The message whose text came last. Its blocks arrive one by one."""

    def see(self, message: Message) -> None:
        if isinstance(message, SystemMessage) and message.subtype == "init":
            self._policy.log.model = message.data.get("model")
            self._policy.log.tools |= set(message.data.get("tools", []))
        elif isinstance(message, AssistantMessage):
            self._from_the_model(message)
        elif isinstance(message, UserMessage):
            for block in message.content:
                if isinstance(block, ToolResultBlock) and block.tool_use_id in self._made:
                    self._result(self._made[block.tool_use_id], block)
                elif isinstance(block, TextBlock):  # such as a skill, with its commands' output
                    self._inlined(block.text)
        elif isinstance(message, ResultMessage) and not self._has_answered and not message.is_error:
            self._inlined(None)
            self._policy.log.chat.say("assistant", message.result or "")  # a skill that was forked

    def _from_the_model(self, message: AssistantMessage) -> None:
        log, is_for_the_user = self._policy.log, not (message.parent_tool_use_id or message.error)
        if is_for_the_user and not self._has_answered:
            self._has_answered = True
            if message.model == OWN_WORDS:
                self._notice_a_typed_skill(message)
            self._inlined(None)  # a typed skill's text is not in the stream
        for block in message.content:
            if isinstance(block, ToolUseBlock):
                self._made[block.id], self._speaking = block, None
            elif isinstance(block, TextBlock) and is_for_the_user and block.text.strip():
                goes_on = self._speaking and self._speaking == message.message_id
                goes_on = goes_on and log.chat.messages[-1].by == "assistant"
                start = log.chat.messages.pop().text if goes_on else ""
                log.chat.say("assistant", start + block.text, self._calls_before + len(self._made))
                self._speaking = message.message_id

    def _inlined(self, text: str | None) -> None:
        self._policy.log.collect()
        self._policy.log.reads.inlined(text)

    def _result(self, call: ToolUseBlock, result: ToolResultBlock) -> None:
        content, log = result.content or "", self._policy.log
        if isinstance(content, str):
            text = content
        else:
            text = "\n".join(each.get("text", "") for each in content)
        known = log.calls.get(call.id)
        if known is None or (known.outcome == "refused" and known.output is None):
            if not result.is_error:
                raise AssistantTestError(
                    f"Claude Code ran {call.name} without asking the dry run, so the run was "
                    "stopped. A managed setting may have turned hooks off."
                )
            # An unknown tool, bad arguments, or the owner's own guard: it was still attempted.
            log.record(call.id, call.name, call.input, "refused")
            dead = tuple(tool_name(server, "") for server in log.missing_servers)
            if call.name.startswith(dead) and not self._policy.refusal(call.name, call.input):
                log.withhold(call.name, call.input)
        elif call.name == "Bash" and known.output is None and call.id not in self._started:
            log.record(
                call.id,
                call.name,
                known.input,
                "stopped" if known.outcome == "stopped" else "refused",
            )
        elif call.name == "Skill" and result.is_error and known.outcome == "ran":
            self._skill_did_not_load(str(call.input.get("skill")), text)
        self._policy.finished(call.id, text, bool(result.is_error))

    def _notice_a_typed_skill(self, message: AssistantMessage) -> None:
        """Claude Code answers in the model's place if one did not load."""
        log = self._policy.log
        typed = next(each.text for each in reversed(log.chat.messages) if each.by == "user")
        skill = self._policy.assistant.catalog.invoked_by(typed)
        if skill and skill.fields.get("context") != "fork":
            texts = (block.text for block in message.content if isinstance(block, TextBlock))
            self._skill_did_not_load(skill.name, "".join(texts))

    def _skill_did_not_load(self, name: str, text: str) -> None:
        """Unless one of its inline commands ran and failed, Claude Code wanted one approved."""
        skill, seen = self._policy.assistant.catalog.skill(name), self._policy.log.collect()
        if not (skill and INLINE_SHELL.search(skill.body)) or "model" in seen.roles:
            return
        if (prompts := self._policy.log.prompts) is not None:
            rules = [f"Bash({one or other})" for one, other in INLINE_SHELL.findall(skill.body)]
            prompts.append(PermissionPrompt(call=f"the inline shell of {name}", rules=rules))
        else:
            why = f"nobody was there to approve a skill's inline shell ({excerpt(text, 120)})"
            self._policy.log.doubt(Blame.SET_UP, why)
