"""Writing the user's text into a note so that it stays text."""

import json
import re
from collections.abc import Iterable, Mapping
from itertools import islice
from pathlib import Path

from assistant_test.data.problem import Problem, R, with_problems
from assistant_test.disk import files
from assistant_test.errors import AssistantTestError
from assistant_test.report.wording import printable

# Code spans would not do: Dataview runs one that starts with `=`.
_ACTIVE = re.compile(r"[\\`*_\[\]|~^$%=!{}@]|#(?!\d+(?:[\s:,]|$))|:(?=[:/])|(?<=www)\.|^[-+]")
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}


def inert(text: str) -> str:
    """One line with no HTML, link, embed, tag, task, comment, formula or query in it."""
    line = _ACTIVE.sub(r"\\\g<0>", " ".join(printable(text).split()))
    line = re.sub(r"^(\d+)([.)])", r"\1\\\2", line)
    return re.sub("[&<>]", lambda match: _ENTITIES[match[0]], line)


def fenced(text: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{printable(text)}\n{fence}"


def callout(kind: str, title: str, body: list[str], *, folded: bool = False) -> str:
    lines = "\n\n".join(body).split("\n") if body else []
    return "\n".join(
        [f"> [!{kind}]{'-' if folded else ''} {title}", *(f"> {line}".rstrip() for line in lines)]
    )


def quoted(text: str) -> str:
    return "\n".join(f"> {inert(line)}".rstrip() for line in text.splitlines())


def table(header: list[str], rows: list[list[str]], *, of_texts: bool = False) -> str:
    divider = ["---", *["---" if of_texts else "--:"] * (len(header) - 1)]
    lines = [header, divider, *(list(map(inert, row)) for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def wikilink(note: str, heading: str, label: str) -> str:
    """Obsidian ignores these marks when it matches a heading, so dropping them is safe."""

    def plain(text: str) -> str:
        return " ".join(re.sub(r"[\[\]|#^\\<>`%:$]", " ", printable(text)).split())

    return f"[[{plain(note)}{f'#{plain(heading)}' if plain(heading) else ''}|{plain(label)}]]"


def bar_chart(title: str, axis: str, values: list[float] | list[int], top: int) -> str:
    lines = [
        "---",
        "config:",
        "  xyChart: {height: 260}",
        '  themeVariables: {xyChart: {plotColorPalette: "#7c6fe0"}}',
        "---",
        "xychart-beta",
        f'  title "{title}"',
        f"  x-axis {axis}",
        f"  y-axis 0 --> {top}",
        f"  bar {values}",
    ]
    return fenced("\n".join(lines), "mermaid")


def labelled_chart(title: str, values: Mapping[str, int]) -> str:
    """A bar for each of the first ten names."""
    shown = dict(islice(values.items(), 10))
    labels = [re.sub(r"[^\w .:~/-]", " ", name) for name in shown]
    axis = json.dumps(labels, ensure_ascii=False)
    return bar_chart(title, axis, list(shown.values()), max([*shown.values(), 1]))


def replace_note(path: Path, sign: str, sections: Iterable[str]) -> None:
    """Replaces only a note of ours, which has a line that matches `sign`."""
    files.require_ours(path, sign)
    files.write_atomically(path, "\n\n".join(sections) + "\n")


def save_note(report: R, path: Path, sign: str, sections: Iterable[str]) -> R:
    """Returns the report that the note is about. If that was not saved, the report says so."""
    try:
        replace_note(path, sign, sections)
    except AssistantTestError as error:
        return with_problems(report, [Problem.warning(path.name, None, str(error))])
    return report
