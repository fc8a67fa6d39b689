"""What makes no difference when two requests are compared. The manual has the same list."""

import re
from dataclasses import dataclass
from itertools import groupby


@dataclass(frozen=True)
class Ignored:
    """Text that we or Claude Code add, and that changes without the assistant changing."""

    name: str
    sign: str
    """A text that holds the pattern also holds this, which is quicker to look for."""
    pattern: str
    instead: str = ""

    def strike(self, text: str) -> str:
        return re.sub(self.pattern, self.instead, text, flags=re.M) if self.sign in text else text


_CONTEXT = r"\A<system-reminder>\nAs you answer the user's questions"
_SECTION = r"^# {}\n(?s:.*?)(?=^# |^Claude Code attached this context|^</system-reminder>)"
ALWAYS = (
    Ignored("ids", "x-anthropic-billing-header", r"\Ax-anthropic-billing-header:.*"),
    Ignored("ids", "agentId: ", r"^agentId: \w+.*", "agentId"),
    Ignored("ids", "/tool-results/", r"\S*/tool-results/[\w-]+\.\w+", "tool-results"),
    Ignored("durations", "duration_ms: ", r"^duration_ms: \d+(?=</usage>|$)", "duration_ms"),
    Ignored("git's status", "# gitStatus", _SECTION.format("gitStatus")),
    Ignored("the machine", "# userEmail", _SECTION.format("userEmail")),
    Ignored("git's status", "As you answer", _CONTEXT + r"(?s:(?!.*\n# ).*)"),
    Ignored("git's status", "# Environment", r"^ - Is a git repository: \w+\n"),
    Ignored("the machine", "# Environment", r"^ - (Platform|Shell|OS Version): .*\n"),
    Ignored("the machine", "for now; use that path.", r"\s*^.* is at .* for now; use that path\.$"),
    Ignored(
        "/clear", "<local-command-", r"\A<local-command-(caveat>.*|stdout>)</local-command-\w+>"
    ),
    Ignored("/clear", "<command-name>/clear<", r"(?s)\A<command-name>/clear<.*</command-args>"),
)
DATE = Ignored("the date", "Today", r"^Today('s date is | is \w+, )\d{4}-\d\d-\d\d\.$", "Today")
_FILE_OF_LINE = re.compile(r"[^\s:][^:]*?\.\w{1,6}(?=$|:|-)|[^\s:][^:]*/[^:]*$")
_WARNING = re.compile(r"(u?grep|egrep|rg|find|bfs): ")


def by_file(output: str) -> str:
    """A search finds files in any order, so its lines are sorted by file. A file's keep theirs.

    Its warnings come by another stream, and so may stand anywhere.
    """
    printed = [line for line in output.split("\n") if line != "--"]
    warnings = sorted(filter(_WARNING.match, printed))
    lines = ((_FILE_OF_LINE.match(line), line) for line in printed if not _WARNING.match(line))
    runs = (list(run) for _, run in groupby(lines, key=lambda each: each[0] is None))
    ordered = (sorted(run, key=lambda each: each[0][0] if each[0] else "") for run in runs)
    return "\n".join([*(line for run in ordered for _, line in run), *warnings])
