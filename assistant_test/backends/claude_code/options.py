"""Makes a contained Claude Code the assistant: as `claude` starts, or as the owner's bot does."""

import os
from pathlib import Path

from claude_agent_sdk import ClaudeAgentOptions

from assistant_test.backends.claude_code.installation import can_hide_the_date
from assistant_test.backends.claude_code.model_traffic import effort_for
from assistant_test.backends.conversation import Conversation, clock
from assistant_test.catalog.bot import Bot
from assistant_test.catalog.claude_config import table_in
from assistant_test.dryrun.dry_run import DryRun
from assistant_test.dryrun.tools.mcp_tools import Tool
from assistant_test.settings.wrapper import with_time


def as_the_assistant(
    options: ClaudeAgentOptions, conversation: Conversation, served: list[Tool], program: Path
) -> None:
    prompt, dry_run, assistant = conversation.prompt, conversation.dry_run, conversation.assistant
    options.max_turns = prompt.max_turns
    options.effort = effort_for(prompt.traffic, assistant)
    options.setting_sources = ["project", "local"]
    if assistant.has_user_scope:
        options.setting_sources.insert(0, "user")
    if prompt.is_opening:  # its transcript is what the attempts resume
        options.extra_args.pop("no-session-persistence", None)
    _set_mode(options, dry_run)
    briefing = _briefing(dry_run, program)
    options.system_prompt = {"type": "preset", "preset": "claude_code", "append": briefing}
    if bot := assistant.bot:
        note, vault = bot.note, dry_run.fs.inside(assistant.vault)
        options.tools = [name for name in note.tools if not name.startswith("mcp__")]
        options.disallowed_tools = [tool.name for tool in served if not bot.offers(tool.name)]
        options.setting_sources = [s for s in options.setting_sources if s in note.setting_sources]
        options.add_dirs = [vault] if note.adds_the_vault and vault in options.add_dirs else []
        options.thinking = None if note.thinks else {"type": "disabled"}
        _set_prompt_of(bot, options, briefing, conversation)


def _set_mode(options: ClaudeAgentOptions, dry_run: DryRun) -> None:
    """Our hook still decides on every tool call. A job's mode is left to the owner's settings."""
    assistant = dry_run.assistant
    mode = assistant.bot.note.permission_mode if assistant.bot else None
    tables = (table_in(each, "permissions") for each in assistant.config.scopes.values())
    if mode in ("plan", "bypassPermissions"):
        # These change what the model is told. The rehearsal shows that our `ask` rule holds there.
        options.extra_args["permission-mode"] = mode  # or the SDK warns that we are never asked
        if os.geteuid() == 0:
            options.env["IS_SANDBOX"] = "1"  # or it refuses to bypass
    elif not assistant.conditions.is_unattended:  # inline shell that writes needs `acceptEdits`
        options.permission_mode = "acceptEdits" if dry_run.fs.isolation.at_real_paths else "default"
    elif any(each.get("defaultMode") == "dontAsk" for each in tables):
        options.permission_mode = "default"  # it asks about just what `dontAsk` denies in silence


def _briefing(dry_run: DryRun, program: Path) -> str:
    """What the dry run itself has to tell the model."""
    fs, lines = dry_run.fs, [clock(dry_run.assistant.settings)]
    if lines[0] and not can_hide_the_date(program):
        lines[0] += " Use this date, and no other."
    for root in fs.mounts.roots:
        if fs.inside(root) != root and not root.is_relative_to(fs.mounts.claude_home):
            lines.append(f"{root} is at {fs.inside(root)} for now; use that path.")
    return "\n".join(lines).strip()


def _set_prompt_of(
    bot: Bot, options: ClaudeAgentOptions, briefing: str, conversation: Conversation
) -> None:
    def with_briefing(text: str) -> str:
        return "\n\n".join(filter(None, [with_time(text, conversation.now), briefing]))

    if bot.replaced_prompt is None:
        options.system_prompt = {
            "type": "preset",
            "preset": "claude_code",
            "append": with_briefing(bot.appended_prompt),
            "exclude_dynamic_sections": bot.note.moves_dynamic_sections,
        }
    elif bot.appended_prompt:
        options.system_prompt = with_time(bot.replaced_prompt, conversation.now)
        options.extra_args["append-system-prompt"] = with_briefing(bot.appended_prompt)
    else:  # to append would change the sentence that Claude Code begins with
        options.system_prompt = with_briefing(bot.replaced_prompt)
