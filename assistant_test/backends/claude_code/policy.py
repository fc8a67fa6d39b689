"""What the policy has to do differently when Claude Code itself carries out the calls."""

from pathlib import Path
from typing import Any

from assistant_test.backends.claude_code.agent_files import contained_text
from assistant_test.catalog.discovery import FOLDERS
from assistant_test.catalog.plugins import REGISTERS
from assistant_test.data.reason import Aspect, Blame, Impact, Reason
from assistant_test.dryrun.files.effects import are_same
from assistant_test.dryrun.tools.policy import RUN, Decision, ToolPolicy
from assistant_test.router.recognition import named_route

_CONFIGURATION = {
    *("settings.json", "settings.local.json", ".mcp.json", ".lsp.json", "hooks.json"),
    *("monitors.json", "plugin.json", "marketplace.json", *REGISTERS),
}


class ClaudeCodePolicy(ToolPolicy):
    """The policy for one attempt on Claude Code."""

    def _notice_route(self, name: str, arguments: dict[str, Any]) -> None:
        if name == "Skill" and not named_route(self.assistant.catalog, name, arguments):
            # Claude Code asks only about skills that it has, such as its own.
            self.log.routes.take(str(arguments.get("skill", "")).removeprefix("/"))
        super()._notice_route(name, arguments)

    def _denying_rule(self, name: str, arguments: dict[str, Any]) -> str | None:
        if name == "Bash" and self.dry_run.fs.isolation.at_real_paths:
            return None  # at the real paths, Claude Code checks a command against the rules itself
        return super()._denying_rule(name, arguments)

    def _left_to_the_backend(self, name: str) -> Decision:
        """Of what Claude Code does by itself, only a search is in the recording."""
        if self.dry_run.traffic.offline and name != "WebSearch":
            return Decision("failed", "There is no network.")
        return RUN

    def finished(self, call_id: str, output: str, failed: bool) -> None:
        """Claude Code holds an edit against the file that it names, before we are asked."""
        call = self.log.calls[call_id]
        is_unasked = call.outcome == "refused" and call.output is None
        if is_unasked and call.name in ("Write", "Edit") and self._names_a_stale_file(call.input):
            text = f"{call.name} was refused on the real {call.to_write[0]}, and not on its copy"
            self.log.doubt(Blame.SET_UP, text)
            self.log.note(Reason.of(Impact.UNSEEN, Blame.SET_UP, text, [Aspect.EFFECTS]))
        super().finished(call_id, output, failed)

    def _names_a_stale_file(self, arguments: dict[str, Any]) -> bool:
        """Whether it is a real one, of which the attempt has another version."""
        fs, named = self.dry_run.fs, Path(str(arguments.get("file_path")))
        is_real = named.is_absolute() and not named.is_relative_to(fs.copy)
        path = self.dry_run.path_of(arguments)
        if fs.isolation.at_real_paths or not (is_real and path and (stored := fs.file(path))):
            return False
        return not (path.is_file() and are_same(path, stored))

    def _start_skill(self) -> Decision:
        """The attempt itself may have written a skill whose hook would escape the sandbox."""
        fs = self.dry_run.fs
        for path in fs.touched():
            if path.suffix != ".md" or set(FOLDERS).isdisjoint(path.parts):
                continue
            if (stored := fs.file(path)) and contained_text(stored):
                text = f"{self.dry_run.label(path)} now has a hook that cannot be contained"
                self.log.obstruct(Blame.SET_UP, text)
                return Decision("refused", "Skills and subagents cannot be started now.")
        return RUN

    def require_safe_restart(self) -> None:
        """A new process would load what the attempt wrote, and that has not been contained."""
        fs = self.dry_run.fs
        for name, path in self.dry_run.changed_paths().items():
            stored = fs.stored(path)
            is_skill = path.suffix == ".md" and not set(FOLDERS).isdisjoint(path.parts)
            if path.name in _CONFIGURATION or (is_skill and stored and contained_text(stored)):
                text = f"a new conversation would load the changed {name}, which is not contained"
                self.log.obstruct(Blame.SET_UP, text)
                self.halted = True

    def _on_file(self, name: str, arguments: dict[str, Any]) -> Decision:
        """Its own file tools need the file to be in the copy."""
        decision = super()._on_file(name, arguments)
        if decision is RUN and (path := self.dry_run.path_of(arguments)):
            self.dry_run.fs.fetch(path)
        return decision
