"""One attempt on Claude Code. Reads its messages: words, results, usage and failures."""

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
from assistant_test.backends.base import Prompt
from assistant_test.backends.claude_code.policy import ClaudeCodePolicy
from assistant_test.backends.claude_code.session import Session
from assistant_test.backends.conversation import Conversation
from assistant_test.data.catalog import INLINE_SHELL
from assistant_test.data.reason import Blame
from assistant_test.data.trace import PermissionPrompt, Trace
from assistant_test.data.usage import Allowance, Usage
from assistant_test.errors import AssistantTestError, AttemptError, ServiceError, describe
from assistant_test.settings.wrapper import with_time
from assistant_test.text.strings import excerpt

_OWN_WORDS = "<synthetic>"
"""Stands for the model in a message that Claude Code made up itself."""
NO_LOGIN = (
    "Claude Code's login or key is missing or was refused. Run `claude` and /login, or check "
    "ANTHROPIC_API_KEY."
)


class ClaudeCodeConversation(Conversation):
    """Tells the policy what was said, and what each call returned."""

    policy: ClaudeCodePolicy

    def __init__(self, prompt: Prompt, session: Session, *, is_last: bool = True) -> None:
        """However the session's last attempt ends, so does its process."""
        policy = ClaudeCodePolicy(session.dry_run, session.tools, routing_only=prompt.routing_only)
        super().__init__(prompt, policy)
        self.log.schemas = {tool.name: tool.schema for tool in session.served}
        self.log.tools = set(self.log.schemas)
        if self.assistant.conditions.is_unattended:
            self.log.prompts = []
        self._session = session
        self._is_last = is_last
        self._is_busy = False
        self._spent_before = Usage()
        """By the attempt's earlier processes."""
        self._replies: set[str] = set()
        """The ids of the model's messages whose requests have not been taken yet."""
        self._made: dict[str, ToolUseBlock] = {}
        """The calls of this turn."""
        self._calls_before = 0
        self._has_answered = False
        self._speaking: str | None = None
        """The message whose text came last. Its blocks arrive one by one."""

    async def hold(self) -> Trace:
        try:
            await self._session.begin(self)
            return await super().hold()
        finally:
            if self._is_last:
                await self._session.aclose()

    async def leave(self) -> None:
        await self._take_requests()
        if self._is_last:  # at once, so that its closing hooks are in the trace
            await self._session.aclose()

    async def start_afresh(self) -> None:
        await self._take_requests()
        with self.dry_run.clock.stopped():
            await self._session.end_process()
        self._spent_before = self.log.usage
        self.policy.require_safe_restart()
        if (bot := self.assistant.bot) and bot.opening and not self.policy.done:
            await self.say(with_time(bot.opening, self.now))

    async def _take_requests(self) -> None:
        """Before it ends, or it might not finish writing its last reply down."""
        launch, traffic = self._session.launch, self.prompt.traffic
        if launch and traffic.wants_requests and not self._is_busy:
            await launch.bodies.copy_to(traffic, self._replies)
        self._replies = set()

    async def say(self, message: str) -> str:
        self._made, self._calls_before = {}, len(self.log.calls)
        self._is_busy, self._has_answered, self._speaking = True, False, None
        result = None
        async for written in self._session.send(message):
            if isinstance(written, ResultMessage):
                self._turn_ended(result := written)
            else:
                self._see(written)
                raise_on_failure(written)
        if failure := self._session.callbacks.failure:
            raise AttemptError(describe(failure))
        if result is None:
            raise AttemptError("Claude Code ended without a reply")
        if result.stop_reason == "refusal":
            self.refused()
        # A skill's inline commands bypass the hook; only the shell prefix sees them.
        for name in [] if self.policy.done else sorted(self.log.routes.used):
            if (skill := self.assistant.catalog.skill(name)) and INLINE_SHELL.search(skill.body):
                self.policy.admit_commands(f"the inline command of {skill.name}")
        return result.result or ""

    def _turn_ended(self, result: ResultMessage) -> None:
        if not self._has_answered and not result.is_error:  # a skill that was forked
            self._inlined(None)
            self.log.chat.say("assistant", result.result or "")
        self._is_busy, self._session.id = False, result.session_id
        self.log.usage = self._spent_before + usage_of(result, self._session.allowance)
        is_by_our_hand = self.policy.done or self._session.callbacks.failure
        if result.subtype == "error_max_turns":
            self.ran_out_of_turns()
        elif not (is_by_our_hand and result.subtype == "error_during_execution"):
            raise_on_failure(result)

    def _see(self, message: Message) -> None:
        match message:
            case SystemMessage(subtype="init"):
                self.log.model = message.data.get("model")
                self.log.tools |= set(message.data.get("tools", []))
            case RateLimitEvent():
                self._session.allowance = allowance_in(message)
                self.log.usage += Usage(allowance=self._session.allowance)
            case AssistantMessage():
                self._from_the_model(message)
            case UserMessage():
                for block in message.content:
                    if isinstance(block, ToolResultBlock) and block.tool_use_id in self._made:
                        self._result(self._made[block.tool_use_id], block)
                    elif isinstance(block, TextBlock):  # such as a skill, with its commands' output
                        self._inlined(block.text)

    def _from_the_model(self, message: AssistantMessage) -> None:
        chat, is_for_the_user = self.log.chat, not (message.parent_tool_use_id or message.error)
        if message.message_id and message.model != _OWN_WORDS:
            self._replies.add(message.message_id)
        if is_for_the_user and not self._has_answered:
            self._has_answered = True
            if message.model == _OWN_WORDS:
                self._notice_a_typed_skill(message)
            self._inlined(None)  # a typed skill's text is not in the stream
        for block in message.content:
            if isinstance(block, ToolUseBlock):
                self._made[block.id], self._speaking = block, None
            elif isinstance(block, TextBlock) and is_for_the_user and block.text.strip():
                goes_on = self._speaking and self._speaking == message.message_id
                goes_on = goes_on and chat.messages[-1].by == "assistant"
                start = chat.messages.pop().text if goes_on else ""
                chat.say("assistant", start + block.text, self._calls_before + len(self._made))
                self._speaking = message.message_id

    def _inlined(self, text: str | None) -> None:
        self.log.collect()
        self.log.reads.inlined(text)

    def _result(self, call: ToolUseBlock, result: ToolResultBlock) -> None:
        text, log = result.content or "", self.log
        if not isinstance(text, str):
            text = "\n".join(each.get("text", "") for each in text)
        known, started = log.calls.get(call.id), self._session.callbacks.started
        if known is None or (known.outcome == "refused" and known.output is None):
            if not result.is_error:
                raise AssistantTestError(
                    f"Claude Code ran {call.name} without asking the dry run, so the run was "
                    "stopped. A managed setting may have turned hooks off."
                )
            # An unknown tool, bad arguments, or the owner's own guard: it was still attempted.
            log.record(call.id, call.name, call.input, "refused")
            dead = tuple(tool_name(server, "") for server in log.missing_servers)
            if call.name.startswith(dead) and not self.policy.refusal(call.name, call.input):
                log.withhold(call.name, call.input)
        elif call.name == "Bash" and known.output is None and call.id not in started:
            if known.outcome != "stopped":
                log.record(call.id, call.name, known.input, "refused")
        elif call.name == "Skill" and result.is_error and known.outcome == "ran":
            self._skill_did_not_load(str(call.input.get("skill")), text)
        self.policy.finished(call.id, text, bool(result.is_error))

    def _notice_a_typed_skill(self, message: AssistantMessage) -> None:
        """Claude Code answers in the model's place if one did not load."""
        typed = next(each.text for each in reversed(self.log.chat.messages) if each.by == "user")
        skill = self.assistant.catalog.invoked_by(typed)
        if skill and skill.fields.get("context") != "fork":
            texts = (block.text for block in message.content if isinstance(block, TextBlock))
            self._skill_did_not_load(skill.name, "".join(texts))

    def _skill_did_not_load(self, name: str, text: str) -> None:
        """Unless one of its inline commands ran and failed, Claude Code wanted one approved."""
        skill, seen = self.assistant.catalog.skill(name), self.log.collect()
        commands = INLINE_SHELL.findall(skill.body) if skill else []
        if not commands or "model" in seen.roles:
            return
        if (prompts := self.log.prompts) is not None:
            rules = [f"Bash({one or other})" for one, other in commands]
            prompts.append(PermissionPrompt(call=f"the inline shell of {name}", rules=rules))
        else:
            why = f"nobody was there to approve a skill's inline shell ({excerpt(text, 120)})"
            self.log.doubt(Blame.SET_UP, why)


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
    read = sum(each["cacheReadInputTokens"] for each in models)
    written = sum(each["cacheCreationInputTokens"] for each in models)
    return Usage(
        input=sum(each["inputTokens"] for each in models) + read + written,
        output=sum(each["outputTokens"] for each in models),
        cache_read=read,
        cache_written=written,
        cost_usd=result.total_cost_usd,
        allowance=allowance,
    )


def raise_on_failure(message: Message) -> None:
    """API failures arrive as a "success" that has `is_error` set."""
    match message:
        # One refusal may be a token that has just run out, which Claude Code renews.
        case SystemMessage(subtype="api_retry", data={"error_status": 401 | 403, "attempt": n}):
            if n > 1:
                raise AssistantTestError(NO_LOGIN)
        case AssistantMessage(error="authentication_failed"):
            raise AssistantTestError(NO_LOGIN)
        case ResultMessage(api_error_status=401 | 403):
            raise AssistantTestError(NO_LOGIN)
        case ResultMessage() if message.is_error and message.stop_reason != "refusal":
            reason = excerpt(message.result or "; ".join(message.errors or [message.subtype]), 200)
            if message.api_error_status == 404:
                raise AssistantTestError(f"Claude Code could not use the model: {reason}")
            if message.subtype != "success":
                raise AttemptError(f"the model service failed: {reason}", Blame.MODEL_SERVICE)
            raise ServiceError(reason, message.api_error_status)
