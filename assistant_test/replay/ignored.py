"""What makes no difference when two requests are compared. The manual has the same list."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Ignored:
    """Text that we, git or Claude Code add, and that changes without the assistant changing."""

    name: str
    sign: str
    """A text that holds the pattern also holds this, which is quicker to look for."""
    pattern: str
    instead: str = ""

    def strike(self, text: str) -> str:
        return re.sub(self.pattern, self.instead, text, flags=re.M) if self.sign in text else text


ALWAYS = (
    Ignored("ids", "agentId: ", r"^agentId: \w+.*", "agentId"),
    Ignored("ids", "/tool-results/", r"\S*/tool-results/[\w-]+\.\w+", "tool-results"),
    Ignored("durations", "duration_ms: ", r"^duration_ms: \d+(?=</usage>|$)", "duration_ms"),
    Ignored("its own commit", "] ", r"^(\[\S+(?: \(root-commit\))?) [0-9a-f]{7,}\] ", r"\1] "),
    Ignored("its own commit", " -> ", r"^[ +]*[0-9a-f]{7,}\.{2,3}[0-9a-f]{7,} +(?=\S+ -> )"),
    Ignored(
        "/clear", "<local-command-", r"\A<local-command-(caveat>.*|stdout>)</local-command-\w+>"
    ),
    Ignored("/clear", "<command-name>/clear<", r"(?s)\A<command-name>/clear<.*</command-args>"),
)
_FILE_OF_LINE = re.compile(r"(?![\s:>#*+\[]|- )[^:]+?\.\w{1,6}(?=$|:|-)|[^\s:]*/[^:]*$")
_WARNING = re.compile(r"(u?grep|egrep|rg|find|bfs): ")


def struck(text: str) -> str:
    for each in ALWAYS:
        text = each.strike(text)
    return text


def by_file(output: str) -> str:
    """A search finds files in any order, so its lines are sorted by file. A file's keep theirs.

    Its warnings come by another stream, and so may stand anywhere.
    """
    ordered: list[str] = []
    hits: list[tuple[str, str]] = []
    warnings = []
    for line in output.split("\n"):
        if _WARNING.match(line):
            warnings.append(line)
        elif file := _FILE_OF_LINE.match(line):
            hits.append((file[0], line))
        elif line != "--":
            ordered += [*_in_order(hits), line]
            hits = []
    return "\n".join([*ordered, *_in_order(hits), *sorted(warnings)])


def _in_order(hits: list[tuple[str, str]]) -> list[str]:
    return [line for _, line in sorted(hits, key=lambda hit: hit[0])]
