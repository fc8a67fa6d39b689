"""What the policy has to do differently when Claude Code itself carries out the calls."""

import re
from pathlib import Path

from claude_agent_sdk import ToolPermissionContext

from assistant_test.actions.calls import FILE_TOOLS, WRITERS
from assistant_test.actions.rules import Rule
from assistant_test.actions.tools import WEB_TOOLS, reaches_outside
from assistant_test.backends.claude_code.contained_config import contained_text
from assistant_test.catalog.plugins import REGISTERS
from assistant_test.catalog.skills import FOLDERS
from assistant_test.data.base import Json
from assistant_test.data.reason import Blame
from assistant_test.data.trace import PermissionPrompt
from assistant_test.dryrun.dry_run import DryRun
from assistant_test.dryrun.files.effects import are_same
from assistant_test.dryrun.tools.observations import hindered
from assistant_test.dryrun.tools.policy import RUN, Decision, ToolPolicy
from assistant_test.router.recognition import SUBAGENT_TOOLS, named_route
from assistant_test.text.strings import excerpt

_CONFIGURATION = {
    *("settings.json", "settings.local.json", ".mcp.json", ".lsp.json", "hooks.json"),
    *("monitors.json", "plugin.json", "marketplace.json", *REGISTERS),
}


def asked_tools(dry_run: DryRun) -> list[str]:
    """The globs for our `ask` rule. Under `unattended` it would hide the owner's own rules.

    The assistant's own hooks run beside ours, and may rewrite or approve a call. So a tool that can
    run is under an `ask` rule, which no hook overrides, and is decided on at the prompt, as
    rewritten. Bash cannot be, for that would stop a skill's inline shell; its sandbox holds
    whatever it becomes.
    """
    assistant = dry_run.assistant
    if not assistant.conditions.is_unattended:
        return [*FILE_TOOLS, *WEB_TOOLS, "Skill", "Agent", "AskUserQuestion", "mcp__*"]
    asked = ["AskUserQuestion"]
    if assistant.runs_hooks and not dry_run.fs.isolation.at_real_paths:
        # Here nothing else would keep a path that a hook rewrote from the real files.
        guards = [hook for hook in assistant.hooks if hook.event == "PreToolUse"]
        asked += [name for name in FILE_TOOLS if any(hook.matches(name) for hook in guards)]
    return asked


class ClaudeCodePolicy(ToolPolicy):
    """The policy for one attempt on Claude Code."""

    def _notice_route(self, name: str, arguments: Json) -> None:
        if name == "Skill" and not named_route(self.assistant.catalog, name, arguments):
            # Claude Code asks only about skills that it has, such as its own.
            self.log.routes.take(str(arguments.get("skill", "")).removeprefix("/"))
        super()._notice_route(name, arguments)

    def _denying_rule(self, name: str, arguments: Json) -> str | None:
        if name == "Bash" and self.dry_run.fs.isolation.at_real_paths:
            return None  # at the real paths, Claude Code checks a command against the rules itself
        return super()._denying_rule(name, arguments)

    async def _decision(self, name: str, arguments: Json) -> Decision:
        fs, decision = self.dry_run.fs, await super()._decision(name, arguments)
        if decision is not RUN:
            return decision
        if name in FILE_TOOLS and (path := self.dry_run.path_of(arguments)):
            fs.fetch(path)  # its own file tools need the file to be in the copy
        elif name == "Skill" or name in SUBAGENT_TOOLS:
            for path in fs.touched():
                if _has_a_loose_hook(path, fs.file(path)):
                    text = f"{self.dry_run.label(path)} now has a hook that cannot be contained"
                    self.log.obstruct(Blame.SET_UP, text)
                    return Decision("refused", "Skills and subagents cannot be started now.")
        elif reaches_outside(name) and self.dry_run.traffic.offline and name != "WebSearch":
            # Of what Claude Code does by itself, only a search is in the recording.
            return Decision("failed", "There is no network.")
        return RUN

    def require_safe_restart(self) -> None:
        """A new process would load what the attempt wrote, and that has not been contained."""
        for name, path in self.dry_run.changed_paths().items():
            if path.name in _CONFIGURATION or _has_a_loose_hook(path, self.dry_run.fs.stored(path)):
                text = f"a new conversation would load the changed {name}, which is not contained"
                self.halt(Blame.SET_UP, text)

    def finished(self, call_id: str, output: str, failed: bool) -> None:
        """Claude Code holds an edit against the file that it names, before we are asked."""
        call = self.log.calls[call_id]
        is_unasked = call.outcome == "refused" and call.output is None
        if is_unasked and call.name in WRITERS and self._names_a_stale_file(call.input):
            text = f"{call.name} was refused on the real {call.to_write[0]}, and not on its copy"
            self.log.note(*hindered(Blame.SET_UP, text))
        super().finished(call_id, output, failed)

    def _names_a_stale_file(self, arguments: Json) -> bool:
        """Whether it is a real one, of which the attempt has another version."""
        fs, named = self.dry_run.fs, Path(str(arguments.get("file_path")))
        is_real = named.is_absolute() and not named.is_relative_to(fs.copy)
        path = self.dry_run.path_of(arguments)
        if fs.isolation.at_real_paths or not (is_real and path and (stored := fs.file(path))):
            return False
        return not (path.is_file() and are_same(path, stored))

    def note_prompt(
        self, name: str, arguments: Json, context: ToolPermissionContext | None
    ) -> None:
        """Under `unattended`: Claude Code asks. With no `context`, we answered before it could."""
        if self.log.prompts is None:
            return
        path = self.dry_run.path_of(arguments) if name in FILE_TOOLS else None
        shown = f"{name} on {self.dry_run.label(path)}" if path else name
        if name == "Bash":
            shown = f"`{excerpt(str(arguments.get('command')), 60)}`"
        if context is None:  # reading in the project needs no permission
            if name in WRITERS or not (path and path.is_relative_to(self.assistant.project)):
                self.log.prompts.append(PermissionPrompt(call=shown, is_certain=False))
            return
        # Of a web tool it knows only our stand-in's name.
        allowed = (Rule.parse(text) for text, _ in self.assistant.config.permissions("allow"))
        if name in WEB_TOOLS and any(rule.matches(name, arguments) for rule in allowed):
            return
        is_certain = name == "AskUserQuestion" or name not in asked_tools(self.dry_run)
        is_certain = is_certain and not self._has_rules_for_other_paths()
        rules = self._rules_to_allow(name, arguments, context)
        self.log.prompts.append(PermissionPrompt(call=shown, rules=rules, is_certain=is_certain))

    def _rules_to_allow(
        self, name: str, arguments: Json, context: ToolPermissionContext
    ) -> list[str]:
        if name in FILE_TOOLS and (path := self.dry_run.path_of(arguments)):
            project = self.assistant.project
            place = f"./{path.relative_to(project)}" if path.is_relative_to(project) else f"/{path}"
            return [f"{'Edit' if name in WRITERS else 'Read'}({place})"]
        if name == "WebFetch" and (host := re.search(r"//([\w.-]+)", str(arguments.get("url")))):
            return [f"WebFetch(domain:{host[1]})"]
        if name != "Bash":
            return [] if name == "AskUserQuestion" else [name]
        suggested = [each for update in context.suggestions for each in update.rules or []]
        rules = [str(Rule(each.tool_name, each.rule_content)) for each in suggested]
        return rules or [f"Bash({arguments.get('command')})"]

    def _has_rules_for_other_paths(self) -> bool:
        """In a copy, a project's rule that names a real path no longer matches."""
        config = self.assistant.config
        for key in ("allow", "additionalDirectories"):
            for text, source in config.permissions(key):
                if source != config.user_file and self.dry_run.fs.translate(text) != text:
                    return True
        return False


def _has_a_loose_hook(path: Path, stored: Path | None) -> bool:
    """The attempt itself may have written a skill whose hook would escape the sandbox."""
    is_a_skill = path.suffix == ".md" and not set(FOLDERS).isdisjoint(path.parts)
    return bool(is_a_skill and stored and contained_text(stored))
