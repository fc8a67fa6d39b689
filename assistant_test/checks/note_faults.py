"""What an edit may do to notes: lose lines, double them, or make them unreadable."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping

import yaml

from assistant_test.data.trace import EditedFile
from assistant_test.text.strings import excerpt, fold, plural

_BLOCK = re.compile(r"---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_OF_A_NODE: dict[str, type | tuple[type, ...]] = {"id": str, "type": str}
_OF_A_NODE |= dict.fromkeys(["x", "y", "width", "height"], (int, float))
_BY_TYPE = {"text": {"text": str}, "file": {"file": str}, "link": {"url": str}}
_START = re.compile(r"---[ \t]*\n[^\s:]+:")


def lost_lines(edited: Mapping[str, EditedFile]) -> Iterator[str]:
    """A line that has gone to another of these files is still there."""
    added: Counter[str] = Counter()
    for each in edited.values():
        if not each.effect.is_in_the_trash:
            added += Counter(_lines(each.after)) - Counter(_lines(each.before))
    for name, each in edited.items():
        if each.before is None and each.effect.removes:
            yield f"{name} is gone"
        had = Counter(_lines(each.before)) | Counter(_lines(each.between))
        gone = had - Counter(_lines(each.after))
        lost, added = list((gone - added).elements()), added - gone
        if each.after is not None and lost:
            yield f"{name} lost {plural(len(lost), 'line')}, such as '{excerpt(lost[0])}'"


def doubled_lines(
    edited: Mapping[str, EditedFile], origins: Mapping[str, EditedFile]
) -> Iterator[str]:
    """A file that was moved is compared with what it was among the `origins`."""
    for name, each in edited.items():
        source = origins.get(each.effect.moved_from or "", each)
        had = Counter(map(fold, _lines(source.before)))
        has = Counter(map(fold, _lines(each.after)))
        for line in dict.fromkeys(_lines(each.after)):
            is_text = any(map(str.isalnum, line)) and not line.startswith(("```", "~~~"))
            if is_text and has[fold(line)] > max(had[fold(line)], 1):
                yield f"{name} now has '{excerpt(line)}' {has[fold(line)]} times"
                break


def _lines(text: str | None) -> list[str]:
    return list(filter(None, map(str.strip, (text or "").splitlines())))


def why_unreadable(text: str, before: str) -> str | None:
    """None if it can, or if the fault was there `before`."""
    block, old_block = _BLOCK.match(text), _BLOCK.match(before)
    if block is None:
        if _START.match(text) and (old_block or not _START.match(before)):
            return "no line of --- ends them"
        is_displaced = old_block and old_block[1].strip() and old_block[0] in text
        if is_displaced or (_START.match(text.lstrip()) and not _START.match(before.lstrip())):
            return "they are not at the very top"
        return None
    fault = _fault_in(block[1])
    return None if old_block and fault == _fault_in(old_block[1]) else fault


def why_unopenable(name: str, text: str, before: str) -> str | None:
    """For a canvas or a base. None if Obsidian can open it, or could not `before` either."""
    fault_in = _fault_in_a_canvas if name.endswith(".canvas") else _fault_in
    fault = fault_in(text)
    return None if before and fault == fault_in(before) else fault


def files_on(canvas: str) -> list[str]:
    """The paths that the cards of a canvas show."""
    if not canvas.strip() or _fault_in_a_canvas(canvas):
        return []
    return [each["file"] for each in json.loads(canvas).get("nodes", []) if each["type"] == "file"]


def _fault_in_a_canvas(text: str) -> str | None:
    """By JSON Canvas 1.0."""
    try:
        top = json.loads(text.strip() or "{}")
    except (ValueError, RecursionError) as error:
        return f"it is not valid JSON: {error}"
    if not isinstance(top, dict):
        return "it is not a JSON object"
    for part in ("nodes", "edges"):
        items = top.get(part, [])
        if not (isinstance(items, list) and all(isinstance(each, dict) for each in items)):
            return f"`{part}` is not a list of objects"
    ids: set[str] = set()
    for node in top.get("nodes", []):
        for key, kind in (_OF_A_NODE | _BY_TYPE.get(str(node.get("type")), {})).items():
            if not isinstance(node.get(key), kind):
                return f"the card '{excerpt(str(node.get('id', '')))}' has no valid `{key}`"
        if node["id"] in ids:
            return f"two cards have the id '{excerpt(node['id'])}'"
        ids.add(node["id"])
    for edge in top.get("edges", []):
        if not isinstance(edge.get("id"), str):
            return "an arrow has no `id`"
        if not ids >= {str(edge.get("fromNode")), str(edge.get("toNode"))}:
            return f"the arrow '{excerpt(edge['id'])}' leads to no card"
    return None


def _fault_in(properties: str) -> str | None:
    try:
        top = yaml.compose(properties)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        lines = properties.splitlines()[mark.line :] if mark else []
        return f"'{excerpt(next(iter(lines), properties))}' is not valid YAML"
    if top is None:
        return None
    if not isinstance(top, yaml.MappingNode):
        return "the lines are not of the form `name: value`"
    names = [str(key.value) for key, _ in top.value]
    for name in names:
        if names.count(name) > 1:
            return f"'{name}' is there twice"
    return None
