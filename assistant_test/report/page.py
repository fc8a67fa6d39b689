"""Terminal output that wraps well, keeps the user's text inert, and fits a size limit."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import accumulate

from rich import box
from rich.console import Console, JustifyMethod
from rich.table import Table
from rich.text import Text

from assistant_test.data.problem import Problem
from assistant_test.data.status import Status
from assistant_test.report.wording import printable
from assistant_test.text.strings import plural

STYLES = {
    Status.PASS: "green",
    Status.FAIL: "bold red",
    Status.ERROR: "bold magenta",
    Status.UNVERIFIED: "yellow",
    Status.FLAKY: "yellow",
    Status.SKIPPED: "dim",
}
StyledText = str | tuple[str, str]
"""Text, or text and its style."""


class Rank(IntEnum):
    """Which details stay when not all fit."""

    FAILURE = 0
    DOUBT = 1
    CONTEXT = 2
    PASS = 3


@dataclass(frozen=True)
class Limits:
    """How much of a report the user asked to see."""

    show: int | None = None
    max_chars: int | None = None
    verbose: bool = False


@dataclass
class Block:
    """Lines of a report that are kept or dropped together."""

    console: Console
    rank: Rank | None
    """None for what is always printed."""
    heading: str | None = None
    lines: list[Text] = field(default_factory=list)

    def line(self, *parts: StyledText, indent: int = 0, hang: int = 2) -> "Block":
        text = Text()
        for part in parts:
            words, style = (part, None) if isinstance(part, str) else part
            text.append(printable(words), style)
        width = max(self.console.width - indent, 20)
        if text.cell_len <= width and "\n" not in text.plain:
            wrapped = [text]
        else:
            wrapped = list(text.wrap(self.console, width - hang))
        for number, piece in enumerate(wrapped):
            piece.rstrip()
            self.lines.append(Text(" " * (indent + (hang if number else 0))) + piece)
        return self

    def verbatim(self, text: str, style: str = "") -> "Block":
        """A command or a link, which wrapping would break."""
        self.lines.append(Text(printable(text), style))
        return self

    def diff(self, text: str, indent: int, limit: int | None = None) -> "Block":
        lines = [line for line in text.splitlines() if not line.startswith("@@")]
        for line in lines[:limit]:
            self.line((line, {"+": "green", "-": "red"}.get(line[:1], "dim")), indent=indent)
        if limit and len(lines) > limit:
            self.line((f"… {plural(len(lines) - limit, 'more line')}", "dim"), indent=indent)
        return self

    def table(
        self, header: Sequence[str], rows: Iterable[Sequence[str]], *, of_texts: bool = False
    ) -> "Block":
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, expand=of_texts)
        for index, title in enumerate(header):
            justify: JustifyMethod = "right" if index and not of_texts else "left"
            table.add_column(Text(printable(title)), justify=justify, overflow="fold", ratio=1)
        for row in rows:
            table.add_row(*(Text(printable(cell)) for cell in row))
        for segments in self.console.render_lines(table, pad=False):
            self.lines.append(Text.assemble(*((each.text, each.style or "") for each in segments)))
            self.lines[-1].rstrip()
        return self

    @property
    def size(self) -> int:
        return sum(len(line) + 1 for line in self.lines)


class Page:
    """A report for the terminal, which drops its least important blocks to fit the limits."""

    def __init__(self, console: Console, limits: Limits | None = None) -> None:
        self.console = console
        self.limits = limits or Limits()
        self._blocks: list[Block] = []

    def always(self, heading: str | None = None) -> Block:
        """A heading of "" only sets the block apart."""
        self._blocks.append(Block(self.console, None, heading))
        return self._blocks[-1]

    def detail(self, rank: Rank, heading: str | None = None) -> Block:
        self._blocks.append(Block(self.console, rank, heading))
        return self._blocks[-1]

    def cap(self, usual: int) -> int | None:
        """How many lines to show of something long. `--verbose` shows all."""
        return None if self.limits.verbose else usual

    def problems(self, problems: Iterable[Problem], heading: str | None = "Problems") -> None:
        for problem in problems:
            if problem.is_error:
                rank, style = (Rank.FAILURE, "bold red")
            else:
                rank, style = (Rank.CONTEXT, "yellow")
            self.detail(rank, heading).line((f"{problem.severity} ", style), str(problem))

    def print(self) -> None:
        details = [at for at, each in enumerate(self._blocks) if each.rank is not None]
        left_out = self._left_out(details)
        lines: list[Text] = []
        heading = None
        for at, block in enumerate(self._blocks):
            if at not in left_out:
                if block.heading == "" or block.heading not in (None, heading):
                    lines += [Text()] if lines else []
                    lines += [Text(printable(block.heading), "bold")] if block.heading else []
                heading = block.heading
                lines += block.lines
            if left_out and at == details[-1]:
                count = plural(len(left_out), "more detail")
                lines.append(Text(f"… {count} left out (--show, --max-chars)", "dim"))
        self.console.print(Text("\n").join(lines), soft_wrap=True)

    def plain_lines(self) -> list[str]:
        """What is always printed, and then the details from the most important down."""
        lines = []
        for block in sorted(self._blocks, key=lambda each: -1 if each.rank is None else each.rank):
            title = f"{block.heading}: " if block.heading else ""
            for line in block.lines:
                if text := line.plain.strip():
                    lines.append(title + text)
                title = ""
        return lines

    def _left_out(self, details: list[int]) -> set[int]:
        """Of the blocks at these places, those for which there is no room."""
        ranked = sorted(details, key=lambda at: self._blocks[at].rank or 0)
        sizes = accumulate(self._blocks[at].size for at in ranked[: self.limits.show])
        room = self.limits.max_chars
        return set(ranked[sum(room is None or size <= room for size in sizes) :])


def badge(status: Status) -> StyledText:
    """A word, so that a failure stands out without colour too."""
    return (f"{'ok' if status is Status.PASS else status.upper():<4} ", STYLES[status])
