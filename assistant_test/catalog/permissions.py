"""The `deny` and `ask` rules of the owner's Claude Code settings, which hold on every backend."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pathspec import GitIgnoreSpec

from assistant_test.actions.calls import paths_held_to_rules
from assistant_test.actions.rules import Rule
from assistant_test.actions.senders import Resolve
from assistant_test.catalog.claude_config import ClaudeConfig


@dataclass(frozen=True)
class _PathRule:
    text: str
    tool: str
    anchor: Path
    below: GitIgnoreSpec | None
    """None if it names the anchor itself."""

    def covers(self, path: Path) -> bool:
        # As text, since every file of the vault is asked about.
        inside, start = f"{path}/", os.path.join(self.anchor, "")
        if not inside.startswith(start):
            return False
        return self.below is None or self.below.match_file(inside[len(start) : -1])


class Permissions:
    """What the owner has forbidden the assistant. Each method returns the rule that applies."""

    def __init__(self, config: ClaudeConfig) -> None:
        self._rules: dict[str, Rule] = {}
        self._path_rules = []
        self._asking = [Rule.parse(text) for text, _ in config.permissions("ask")]
        for text, source in config.permissions("deny"):
            rule = self._rules[text] = Rule.parse(text)
            if rule.inside and rule.tool in ("Read", "Edit"):
                root = source.parent if source == config.user_file else config.project
                with suppress(ValueError, re.error):  # as in git, a broken pattern matches nothing
                    self._path_rules.append(_path_rule(text, rule, root, config.project))

    @property
    def denies_reads(self) -> bool:
        return any(rule.tool == "Read" for rule in self._path_rules)

    @property
    def path_rules(self) -> list[str]:
        return [rule.text for rule in self._path_rules]

    def against_reading(self, path: Path, *, or_writing: bool = False) -> str | None:
        """What may not be read may not be written either."""
        for rule in self._path_rules:
            if (or_writing or rule.tool == "Read") and rule.covers(path):
                return rule.text
        return None

    def against_tool(self, name: str) -> str | None:
        """Claude Code does not even offer a tool that is denied outright."""
        for text, rule in self._rules.items():
            if rule.inside in (None, "*") and _is_about(rule, name):
                return text
        return None

    def asks_first(self, name: str, arguments: Mapping[str, Any]) -> bool:
        """Whether the live assistant would wait for the owner's yes. A dry run does not."""
        for rule in self._asking:
            is_whole = rule.inside in (None, "*")
            if _is_about(rule, name) and (is_whole or rule.denies(name, arguments)):
                return True
        return False

    def against_call(
        self, name: str, arguments: Mapping[str, Any], resolve: Resolve = lambda _: None
    ) -> str | None:
        if outright := self.against_tool(name):
            return outright
        for text, rule in self._rules.items():
            if rule.inside and _is_about(rule, name) and rule.denies(name, arguments):
                return text
        for word, writes in paths_held_to_rules(name, arguments) if self._path_rules else ():
            path = resolve(word)
            if path and (found := self.against_reading(path, or_writing=writes)):
                return found
        return None


def _is_about(rule: Rule, tool: str) -> bool:
    """To Claude Code, `bash` is not `Bash`."""
    is_miswritten = rule.tool != tool and rule.tool.lower() == tool.lower()
    return rule.names(tool) and not is_miswritten


def _path_rule(text: str, rule: Rule, root: Path, project: Path) -> _PathRule:
    """As in .gitignore, from `//` the system's root, `~/` home, `/` the settings' own root."""
    tool, glob = rule.tool, rule.inside or ""
    starts = {"//": Path("/"), "~/": Path.home(), "/": root, "./": project, "": project}
    start = next(each for each in starts if glob.startswith(each))
    rest = glob.removeprefix(start)
    if starts[start] == project and start != "/" and "/" not in rest.rstrip("/"):
        return _PathRule(text, tool, project, GitIgnoreSpec.from_lines([rest]))  # at any depth
    # The part before any wildcard may lead through a link, as into the vault.
    plain = re.sub(r"[^/]*[*?\[].*", "", rest)
    anchor, rest = Path(os.path.realpath(starts[start] / plain)), rest[len(plain) :]
    whole = rest in ("", "*", "**", "**/*")
    return _PathRule(text, tool, anchor, None if whole else GitIgnoreSpec.from_lines([f"/{rest}"]))
