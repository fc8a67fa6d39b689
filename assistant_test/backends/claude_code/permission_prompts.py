"""Which calls Claude Code asks about: usually all, and under `unattended` those that it would.

The assistant's own hooks run beside ours, and may rewrite or approve a call. So a tool that can run
is under an `ask` rule, which no hook overrides, and is decided on at the prompt, as rewritten.
Bash cannot be, for that would stop a skill's inline shell; its sandbox holds whatever it becomes.
"""

import re
from typing import Any

from claude_agent_sdk import PermissionMode, ToolPermissionContext

from assistant_test.actions.rules import Rule
from assistant_test.actions.tools import WEB_TOOLS
from assistant_test.backends import file_tools
from assistant_test.catalog.claude_config import table_in
from assistant_test.data.trace import PermissionPrompt
from assistant_test.dryrun.dry_run import DryRun
from assistant_test.text.strings import excerpt

_EVERY_TOOL = [*file_tools.TOOLS, *WEB_TOOLS, "Skill", "Agent", "AskUserQuestion", "mcp__*"]


def asked_tools(dry_run: DryRun) -> list[str]:
    """The globs for our `ask` rule. Under `unattended` it would hide the owner's own rules."""
    assistant = dry_run.assistant
    if not assistant.conditions.is_unattended:
        return _EVERY_TOOL
    asked = ["AskUserQuestion"]
    if assistant.runs_hooks and not dry_run.fs.isolation.at_real_paths:
        # Here nothing else would keep a path that a hook rewrote from the real files.
        guards = [hook for hook in assistant.hooks if hook.event == "PreToolUse"]
        asked += [name for name in file_tools.TOOLS if any(hook.matches(name) for hook in guards)]
    return asked


def permission_mode(dry_run: DryRun) -> PermissionMode | None:
    """None leaves it to the owner's settings. Our hook still decides on every tool call."""
    if not dry_run.assistant.conditions.is_unattended:
        # Inline shell that writes needs this.
        return "acceptEdits" if dry_run.fs.isolation.at_real_paths else "default"
    modes = (table_in(each, "permissions") for each in dry_run.assistant.config.scopes.values())
    # `dontAsk` denies just what `default` asks about, but does not tell us.
    return "default" if any(each.get("defaultMode") == "dontAsk" for each in modes) else None


def prompts_for(
    name: str, arguments: dict[str, Any], context: ToolPermissionContext, dry_run: DryRun
) -> list[PermissionPrompt]:
    """What it means that Claude Code asks. Of a web tool it knows only our stand-in's name."""
    allowed = (Rule.parse(text) for text, _ in dry_run.assistant.config.permissions("allow"))
    if name in WEB_TOOLS and any(rule.matches(name, arguments) for rule in allowed):
        return []
    is_certain = name == "AskUserQuestion" or name not in asked_tools(dry_run)
    prompt = PermissionPrompt(
        call=_shown(name, arguments, dry_run),
        rules=_rules_to_allow(name, arguments, context, dry_run),
        is_certain=is_certain and not _has_rules_for_other_paths(dry_run),
    )
    return [prompt]


def _rules_to_allow(
    name: str, arguments: dict[str, Any], context: ToolPermissionContext, dry_run: DryRun
) -> list[str]:
    if name in file_tools.TOOLS and (path := dry_run.path_of(arguments)):
        project = dry_run.assistant.project
        place = f"./{path.relative_to(project)}" if path.is_relative_to(project) else f"/{path}"
        return [f"{'Edit' if name in ('Write', 'Edit') else 'Read'}({place})"]
    if name == "WebFetch" and (host := re.search(r"//([\w.-]+)", str(arguments.get("url")))):
        return [f"WebFetch(domain:{host[1]})"]
    if name != "Bash":
        return [] if name == "AskUserQuestion" else [name]
    suggested = [each for update in context.suggestions for each in update.rules or []]
    rules = [str(Rule(each.tool_name, each.rule_content)) for each in suggested]
    return rules or [f"Bash({arguments.get('command')})"]


def undecided(name: str, arguments: dict[str, Any], dry_run: DryRun) -> list[PermissionPrompt]:
    """For a call that the dry run answered itself. Reading in the project needs no permission."""
    path = dry_run.path_of(arguments) if name in ("Read", "Grep", "Glob") else None
    if path and path.is_relative_to(dry_run.assistant.project):
        return []
    return [PermissionPrompt(call=_shown(name, arguments, dry_run), is_certain=False)]


def _shown(name: str, arguments: dict[str, Any], dry_run: DryRun) -> str:
    if name in file_tools.TOOLS and (path := dry_run.path_of(arguments)):
        return f"{name} on {dry_run.label(path)}"
    return f"`{excerpt(str(arguments.get('command')), 60)}`" if name == "Bash" else name


def _has_rules_for_other_paths(dry_run: DryRun) -> bool:
    """In a copy, a project's rule that names a real path no longer matches."""
    config = dry_run.assistant.config
    for key in ("allow", "additionalDirectories"):
        for text, source in config.permissions(key):
            if source != config.user_file and dry_run.fs.translate(text) != text:
                return True
    return False
