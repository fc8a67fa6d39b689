"""Whether a rule, such as `Bash(rm:*)`, matches a tool call. Checks and settings all ask here."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from assistant_test.actions import shell
from assistant_test.data.trace import ToolCall
from assistant_test.text import links
from assistant_test.text.patterns import matches_path, matches_text

CONNECTORS = "mcp__claude_ai_"
"""How the tools of a login's connectors begin. Only that login knows which there are."""
ARGUMENTS = {
    "Agent": ("description", "prompt", "subagent_type", "model", "run_in_background", "isolation"),
    "Bash": ("command", "description", "timeout", "run_in_background"),
    "Edit": ("file_path", "old_string", "new_string", "replace_all"),
    "Read": ("file_path", "offset", "limit", "pages"),
    "Skill": ("skill", "args"),
    "WebFetch": ("url", "prompt"),
    "WebSearch": ("query", "allowed_domains", "blocked_domains"),
    "Write": ("file_path", "content"),
}
"""Of Claude Code's own tools."""
_WITH_COLONS_OF_THEIR_OWN = ("Agent", "Task", "Bash", "Skill")
"""As in `Bash(git:*)` and `Skill(plugin:name)`."""
_ARGUMENT = re.compile(r"(?:^|[,，])\s*([A-Za-z_][\w-]*)\s*[:：=](?!//)")
_ADDRESS = re.compile(r"[\w.+'-]+@[\w-]+(?:\.[\w-]+)+")
_FROM_HERE = re.compile(r"""(?<!\S)(\./|"?\$\{?CLAUDE_PROJECT_DIR\}?"?/)""")
_WITH_BRACKETS = re.compile(r"([^(]+)\((.*)\)", re.DOTALL)


@dataclass(frozen=True)
class Rule:
    """A rule as Claude Code's permissions spell it: a tool, and perhaps something in brackets."""

    tool: str
    """A tool's name, a glob of names, or a whole server such as `mcp__gmail`."""
    inside: str | None = None

    @classmethod
    @lru_cache(maxsize=1_024)
    def parse(cls, text: str) -> Self:
        parts = _WITH_BRACKETS.fullmatch(text.strip())
        if not parts:
            return cls(text.strip())
        rule = cls(parts[1].strip(), parts[2])
        if rule.tool.lower() == "bash" and list(rule.arguments) == ["command"]:
            return cls(rule.tool, rule.arguments["command"][0])
        return rule

    @cached_property
    def arguments(self) -> dict[str, list[str]]:
        """The globs for each name in `Tool(name:GLOB, name:GLOB)`. Empty for any other rule."""
        start, *parts = _ARGUMENT.split(self.inside or "")
        found: dict[str, list[str]] = {}
        for name, glob in zip(parts[::2], parts[1::2], strict=True):
            found.setdefault(name.lower(), []).append(glob.strip().strip("\"'“”"))
        tool = self.tool.capitalize()
        if start or (self.tool.lower() == "webfetch" and "domain" in found):
            return {}
        if tool in _WITH_COLONS_OF_THEIR_OWN:
            is_its_own = set(found) <= set(ARGUMENTS.get(tool, ARGUMENTS["Agent"]))
            return found if is_its_own else {}
        return found

    def __str__(self) -> str:
        return self.tool if self.inside is None else f"{self.tool}({self.inside})"

    def names(self, tool: str) -> bool:
        """Whether it is about this tool, whatever the arguments. Letter case does not matter."""
        return _covers_tool(self.tool, tool)

    def matches(
        self,
        tool: str,
        arguments: Mapping[str, Any],
        paths: Iterable[str] = (),
        scripts: Mapping[str, list[str]] | None = None,
    ) -> bool:
        """`paths` are the names of the file that a file tool aims at. `scripts` are a call's."""
        if not self.names(tool) or self.inside is None:
            return self.names(tool)
        if self.arguments and self._fits(arguments):
            return True
        if tool == "Bash":  # its `description` is the model's own gloss, and is not run
            line = str(arguments.get("command", ""))
            typed = shell.invocations(line)
            commands = (form for words in typed for form in _spellings(words, scripts or {}))
            has_a_namesake = any(path not in names for path, names in (scripts or {}).items())
            is_as_typed = matches_text(self.inside, line) and ("cd " in line or not has_a_namesake)
            return is_as_typed or any(map(self.matches_words, commands))
        if self.denies(tool, arguments) or self.covers(paths):
            return True
        return any(matches_text(self.inside, value) for value in arguments.values())

    def _fits(self, arguments: Mapping[str, Any]) -> bool:
        given = {name.lower(): value for name, value in arguments.items()}
        for name, globs in self.arguments.items():
            if given.get(name) in (None, "", []) or not _value_fits(name, given[name], globs):
                return False
        return True

    def is_about(self, call: ToolCall) -> bool:
        """Whether it matches the call, or a file that the call names."""
        if self.matches(call.name, call.input, scripts=call.scripts):
            return True
        if self.names("Read"):
            return self.covers(call.to_read)
        return (self.names("Edit") or self.names("Write")) and self.covers(call.to_write)

    def matches_words(self, words: Iterable[str]) -> bool:
        """Whether its brackets match one program with its arguments."""
        glob, command = self.inside or "*", " ".join(words)
        return matches_command(_FROM_HERE.sub("", glob), _FROM_HERE.sub("", command))

    def covers(self, paths: Iterable[str]) -> bool:
        """`//` starts at the system's root, `/` at the project's, and a bare name at any depth."""
        if not (glob := (self.inside or "").casefold()):
            return False
        from_a_root = [glob, glob[1:]] if glob[0] == "/" else [glob]
        is_bare = "/" not in glob and not links.target_of(glob)
        in_the_vault = [*from_a_root, f"*/{glob}"] if is_bare else from_a_root
        for path in map(str.casefold, paths):
            if path[0] not in "/~" and matches_path(in_the_vault, path):
                return True
            if glob[0] in "/~" and matches_path(from_a_root, path):
                return True
        return False

    def denies(self, tool: str, arguments: Mapping[str, Any]) -> bool:
        """As Claude Code holds its brackets against a call. It sees less than `matches` does."""
        glob = self.inside or "*"
        match tool:
            case "Bash":
                commands = shell.simple_commands(str(arguments.get("command", "")))
                forms = (words for each in commands for words in (each.words, each.unwrapped))
                return any(matches_command(glob, " ".join(words)) for words in forms)
            case "Skill":
                skill = str(arguments.get("skill", "")).lstrip("/")
                return matches_command(glob.lstrip("/"), skill)
            case "Agent":
                return fnmatchcase(str(arguments.get("subagent_type", "general-purpose")), glob)
            case "WebFetch":
                with suppress(ValueError):
                    host = urlsplit(str(arguments.get("url", ""))).hostname or ""
                    return fnmatchcase(host, glob.removeprefix("domain:").lower())
        return False


def _spellings(
    words: tuple[str, ...], scripts: Mapping[str, list[str]]
) -> Iterator[tuple[str, ...]]:
    """A command with each path of its script, with what launches it and without."""
    at = shell.place_of_script(words)
    if at is None or not (paths := scripts.get(words[at].removeprefix("./"))):
        yield words
        return
    for path in paths:
        yield *words[:at], path, *words[at + 1 :]
        yield path, *words[at + 1 :]


def _value_fits(name: str, value: Any, globs: list[str]) -> bool:
    """One item or one address of a list will do. With `!`, one has to match none of the globs."""
    items = value if isinstance(value, list) else [value]
    parts = _ADDRESS.findall(str(value)) if any("@" in glob for glob in globs) else []
    if name == "file_path":  # it is absolute, and the glob starts in the vault
        folders = str(value).split("/")
        items = ["/".join(folders[start:]) for start in range(len(folders))]

    def any_matches(wanted: list[str], values: list[Any]) -> bool:
        return any(matches_text(glob, each) for glob in wanted for each in values)

    for glob in globs:
        if not glob.startswith("!") and not any_matches([glob], [value, *items, *parts]):
            return False
    excepted = [glob[1:].strip() for glob in globs if glob.startswith("!")]
    if excepted and name == "file_path":
        return not any_matches(excepted, items)
    return not excepted or any(not any_matches(excepted, [each]) for each in parts or items)


def spellings_of(path: Path, label: str, project: Path, home: Path) -> list[str]:
    """Each way in which a rule could name a file or a script. `label` is its usual name."""
    names = [label, str(path)]
    for base, start in ((project, ""), (home, "~/")):
        if path.is_relative_to(base):
            names.append(f"{start}{path.relative_to(base)}")
    return names


def tool_name(server: str, tool: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", f"mcp__{server}__{tool}")


def command_glob(text: str) -> str:
    """`Bash(git:*)`, `git:*` and `git *` all as `git *`, for settings that take only commands."""
    rule = Rule.parse(text)
    return re.sub(r":\*$", " *", rule.inside or "*" if rule.tool == "Bash" else text)


def matches_command(glob: str, command: str) -> bool:
    """As in Claude Code's permissions: `git *` and `git:*` are `git` with any arguments or none."""
    stem = re.sub(r"[ :]\*$", "", glob)
    pattern = ".*".join(map(re.escape, stem.split("*"))) + ("" if stem == glob else r"(\s.*)?")
    return bool(re.fullmatch(pattern, command, re.DOTALL))


def program_of(glob: str) -> str | None:
    """The program that a glob for commands starts with, if it names one."""
    first = re.match(r"([\w./+-]+)(?:\s|:?\*|$)", glob)
    return first[1] if first else None


@lru_cache(maxsize=4_096)
def _covers_tool(glob: str, tool: str) -> bool:
    own, other = glob.lower(), tool.lower()
    is_its_server = own.startswith("mcp__") and other.startswith(f"{own}__")
    return fnmatchcase(other, own) or is_its_server or {own, other} == {"agent", "task"}
