"""The effects that a transcript shows. Of a command it shows only what its words say."""

from collections.abc import Callable
from typing import Literal

from assistant_test.actions import shell
from assistant_test.data.base import Json
from assistant_test.data.trace import EditedFile, Effect, ToolCall
from assistant_test.dryrun.tools.external import may_be_a_read
from assistant_test.text.patterns import matches_path


class RealEffects:
    """Those of one turn."""

    def __init__(self, names_of: Callable[[str], list[str]], logs: list[str]) -> None:
        self.found: list[Effect] = []
        self.appended: set[str] = set()
        """The files that were added to, of any type."""
        self._logs = logs
        self.edited: dict[str, EditedFile] = {}
        """Of an edit, only the passage may be known."""
        self._names_of = names_of

    def add(self, call: ToolCall, noted: Json) -> None:
        """`noted` is what Claude Code wrote down beside the call's output."""
        if call.outcome != "ran":
            return
        if call.name in ("Write", "Edit") and call.to_write:
            self._add_edit(call, noted)
        elif call.name == "Bash":
            self._add_command(str(call.input.get("command", "")))
        elif call.name.startswith("mcp__") and not may_be_a_read(call.name):
            self.found.append(Effect(kind="call", target=call.name))

    def _add_edit(self, call: ToolCall, noted: Json) -> None:
        name, whole = call.to_write[0], noted.get("originalFile")
        is_new = noted.get("type") == "create"
        before, after = "" if is_new else whole, call.input.get("content")
        if call.name == "Edit":
            before, after = call.input.get("old_string"), call.input.get("new_string")
            if isinstance(whole, str) and isinstance(before, str) and isinstance(after, str):
                times = -1 if call.input.get("replace_all") else 1
                before, after = whole, whole.replace(before, after, times)
        adds = isinstance(before, str) and str(after).startswith(before.rstrip())
        effect = self._on_a_file("create" if is_new else "change", name, adds=adds)
        if earlier := self.edited.get(name):
            is_whole = isinstance(whole, str) or call.name == "Write"
            before = earlier.before if is_whole else f"{earlier.before or ''}\n{before}"
            after = after if is_whole else f"{earlier.after or ''}\n{after}"
        else:
            self.found.append(effect)
        self.edited[name] = EditedFile(
            effect=effect,
            before=before if isinstance(before, str) else None,
            after=after if isinstance(after, str) else None,
        )

    def _add_command(self, line: str) -> None:
        """Behind `||`, a command may not have run, or may have failed."""
        for command, folder in [] if "||" in line else shell.named_files(line):
            words = command.unwrapped
            removes = words[:1] == ("rm",) or (
                words[:2] == ("git", "rm") and "--cached" not in words
            )
            is_tee = words[:1] == ("tee",)
            adds = "-a" in words if is_tee else command.appends
            for word in words[1:] if removes or is_tee else command.outputs:
                path = str(shell.within(folder, word))
                if word.endswith(".md"):
                    self._add_to_a_note(path, removes=removes, adds=adds)
                elif adds and word[:1] != "-":
                    self.appended.add(self._names_of(path)[0])
            if words[:1] == ("git",) and "--dry-run" not in words:
                if "commit" in words[1:4] and "--amend" not in words:
                    ref = str(len(self.found))
                    self.found.append(Effect(kind="commit", target=" ".join(words), ref=ref))
                elif "push" in words[1:4] and "stash" not in words:
                    self.found.append(Effect(kind="push", target=" ".join(words)))

    def _on_a_file(
        self, kind: Literal["create", "change", "delete"], name: str, *, adds: bool
    ) -> Effect:
        if adds:
            self.appended.add(name)
        return Effect(kind=kind, target=name, is_log=adds and matches_path(self._logs, name))

    def _add_to_a_note(self, word: str, *, removes: bool, adds: bool) -> None:
        name = self._names_of(word)[0]
        own = [each for each in self.found if each.on_file and each.target == name]
        if own and removes:  # it may have been a scratch file
            self.found.remove(own[0])
            self.edited.pop(name, None)
        elif not own and not name.startswith(("/", "$")):
            effect = self._on_a_file("delete" if removes else "change", name, adds=adds)
            self.found.append(effect)
            if removes:
                self.edited[name] = EditedFile(effect=effect, before=None, after="")
