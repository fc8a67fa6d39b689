"""The parts of a note. Every text is escaped on its way in, unless it is `Markdown` already."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from assistant_test.data.problem import Problem, R, with_problems
from assistant_test.disk import files
from assistant_test.disk.paths import PlaceNames
from assistant_test.errors import AssistantTestError
from assistant_test.report.wording import capped, printable

# Code spans would not do: Dataview runs one that starts with `=`.
_ACTIVE = re.compile(r"[\\`*_\[\]|~^$%=!{}@]|#(?!\d+(?:[\s:,]|$))|:(?=[:/])|(?<=www)\.|^[-+]")
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}


class Markdown(str):
    """Text that is formatted already, and holds nothing unescaped from outside."""


def _inert(text: str) -> str:
    """One line with no HTML, link, embed, tag, task, comment, formula or query in it."""
    if isinstance(text, Markdown):
        return text
    line = _ACTIVE.sub(r"\\\g<0>", " ".join(printable(text).split()))
    line = re.sub(r"^(\d+)([.)])", r"\1\\\2", line)
    return re.sub("[&<>]", lambda match: _ENTITIES[match[0]], line)


def joined(separator: str, texts: Iterable[str | None]) -> Markdown:
    return Markdown(separator.join(_inert(each) for each in texts if each))


def section(title: str, *paragraphs: str | None) -> Markdown:
    """Nothing if it would be empty."""
    body = joined("\n\n", paragraphs)
    return Markdown(f"## {_inert(title)}\n\n{body}") if body else body


def bold(text: str) -> Markdown:
    return Markdown(f"**{_inert(text)}**")


def listed(items: Iterable[str]) -> list[str]:
    """As many as anyone would read."""
    return capped(list(items), 50)


def bullets(items: Iterable[str]) -> Markdown:
    return Markdown("\n".join(f"- {_inert(item)}" for item in listed(items)))


def problems(found: Iterable[Problem]) -> Markdown:
    return bullets(f"{each.severity}: {each}" for each in found)


def properties(**values: object) -> Markdown:
    """Only for values of our own, since they are not escaped."""
    return Markdown("\n".join(["---", *(f"{key}: {values[key]}" for key in values), "---"]))


def fenced(text: str | None, language: str) -> Markdown:
    if not text:
        return Markdown()
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return Markdown(f"{fence}{language}\n{printable(text)}\n{fence}")


def quoted(lines: Iterable[str]) -> Markdown:
    return Markdown("\n".join(f"> {_inert(line)}".rstrip() for line in lines))


def callout(kind: str, title: str, *paragraphs: str | None, folded: bool = False) -> Markdown:
    first = f"[!{kind}]{'-' if folded else ''} {_inert(title)}"
    return quoted(map(Markdown, [first, *joined("\n\n", paragraphs).split("\n")]))


def table(header: list[str], rows: Iterable[list[str]], *, of_texts: bool = False) -> Markdown:
    lines = []
    for row in (header, *rows):
        cells = (re.sub(r"(?<!\\)\|", r"\\|", _inert(cell)) for cell in row)  # that of a wikilink
        lines.append(f"| {' | '.join(cells)} |")
    lines.insert(1, "| --- |" + (" --- |" if of_texts else " --: |") * (len(header) - 1))
    return Markdown("\n".join(lines))


def wikilink(note: str, heading: str, label: str) -> Markdown:
    """Obsidian ignores these marks when it matches a heading, so dropping them is safe."""
    note, heading, label = (
        " ".join(re.sub(r"[\[\]|#^\\<>`%:$]", " ", printable(each)).split())
        for each in (note.removesuffix(".md"), heading, label)
    )
    return Markdown(f"[[{note}#{heading}|{label}]]" if heading else f"[[{note}|{label}]]")


def bar_chart(title: str, axis: str, values: Sequence[float], top: int = 0) -> Markdown:
    lines = [
        "---",
        "config:",
        "  xyChart: {height: 260}",
        '  themeVariables: {xyChart: {plotColorPalette: "#7c6fe0"}}',
        "---",
        "xychart-beta",
        f'  title "{title}"',
        f"  x-axis {axis}",
        f"  y-axis 0 --> {top or max([*values, 1])}",
        f"  bar {values}",
    ]
    return fenced("\n".join(lines), "mermaid")


def labelled_chart(title: str, values: Mapping[str, int], top: int = 0) -> Markdown:
    """A bar for each of the first ten names."""
    labels = [re.sub(r"[^\w .:~/-]", " ", name) for name in values]
    axis = json.dumps(labels[:10], ensure_ascii=False)
    return bar_chart(title, axis, list(values.values())[:10], top)


def replace_note(path: Path, sign: str, sections: Iterable[str]) -> None:
    """Replaces only a note of ours, which has a line that matches `sign`."""
    files.require_ours(path, sign)
    text: str = joined("\n\n", sections)
    for spelt in (str, _inert):  # another machine may read the note
        vault, home = (Path(spelt(str(each))) for each in (path.parents[2], Path.home().resolve()))
        text = PlaceNames(vault=vault, home=home).masked(text)
    files.write_atomically(path, text + "\n")


def save_note(report: R, path: Path, sign: str, sections: Iterable[str]) -> R:
    """Returns the report that the note is about. If that was not saved, the report says so."""
    try:
        replace_note(path, sign, sections)
    except AssistantTestError as error:
        return with_problems(report, [Problem.warning(path.name, None, str(error))])
    return report
