"""Starts Claude Code as the owner's bot does."""

import os
from dataclasses import replace
from datetime import datetime

from claude_agent_sdk import ClaudeAgentOptions

from assistant_test.catalog.bot import Bot
from assistant_test.dryrun.dry_run import DryRun
from assistant_test.dryrun.tools.external import Tool
from assistant_test.settings.wrapper import with_time


def as_the_bot(
    options: ClaudeAgentOptions, dry_run: DryRun, served: list[Tool], briefing: str, now: datetime
) -> ClaudeAgentOptions:
    """`briefing` is what the dry run itself has to tell the model."""
    assistant, bot = dry_run.assistant, dry_run.assistant.bot
    assert bot
    note, vault = bot.note, dry_run.fs.inside(assistant.vault)
    options = replace(
        options,
        tools=[name for name in note.tools if not name.startswith("mcp__")],
        disallowed_tools=[tool.name for tool in served if not bot.offers(tool.name)],
        setting_sources=[s for s in options.setting_sources or [] if s in note.setting_sources],
        add_dirs=[each for each in options.add_dirs if each == vault and note.adds_the_vault],
        thinking=None if note.thinks else {"type": "disabled"},
    )
    return _with_prompt(_in_its_mode(options, bot), bot, briefing, now)


def _in_its_mode(options: ClaudeAgentOptions, bot: Bot) -> ClaudeAgentOptions:
    """These modes change what the model is told. Our `ask` rule holds in them too,
    which the rehearsal shows.
    """
    mode = bot.note.permission_mode
    if mode not in ("plan", "bypassPermissions"):
        return options
    as_root = {"IS_SANDBOX": "1"} if os.geteuid() == 0 else {}  # or it refuses to bypass
    # As a flag, since the SDK would warn that we are never asked.
    flags = options.extra_args | {"permission-mode": mode}
    return replace(options, permission_mode=None, extra_args=flags, env=options.env | as_root)


def _with_prompt(
    options: ClaudeAgentOptions, bot: Bot, briefing: str, now: datetime
) -> ClaudeAgentOptions:
    appended = "\n\n".join(filter(None, [with_time(bot.appended_prompt, now), briefing]))
    if bot.replaced_prompt is None:
        moves = bot.note.moves_dynamic_sections
        return replace(
            options,
            system_prompt={
                "type": "preset",
                "preset": "claude_code",
                "append": appended,
                "exclude_dynamic_sections": moves,
            },
        )
    replaced, more = with_time(bot.replaced_prompt, now), {"append-system-prompt": appended}
    if not bot.appended_prompt:  # to append would change the sentence that Claude Code begins with
        replaced, more = "\n\n".join(filter(None, [replaced, briefing])), {}
    return replace(options, system_prompt=replaced, extra_args=options.extra_args | more)
