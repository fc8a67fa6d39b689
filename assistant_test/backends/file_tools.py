"""Claude Code's file tools, carried out on an attempt's view of the files."""

import base64
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import bracex
import regex

from assistant_test.data.base import Json
from assistant_test.data.reason import Blame
from assistant_test.disk import files
from assistant_test.dryrun.tools.policy import MAX_TOOL_OUTPUT, ToolPolicy
from assistant_test.errors import AssistantTestError, describe
from assistant_test.text.patterns import matches_path
from assistant_test.text.strings import clip

_SIGNATURES = {
    rb"\x89PNG": "image/png",
    rb"\xff\xd8\xff": "image/jpeg",
    rb"GIF8[79]a": "image/gif",
    rb"RIFF.{4}WEBP": "image/webp",
    rb"%PDF-": "application/pdf",
}
_MAX_PICTURE = 5 * files.MB * 3 // 4
"""The API takes 5 MB of base64."""
_MAX_BYTES = 20 * files.MB
_MAX_LINES = 2_000
_MAX_MATCHES = 250


@dataclass(frozen=True)
class ToolResult:
    """What a tool gives back to the model."""

    text: str
    failed: bool = False
    media: Json | None = None
    """A picture or a PDF, as a block of the Messages API. The text then only names it."""


class TooLargeError(ValueError):
    """Claude Code would have shrunk the picture, and we cannot."""


def media_block(content: bytes) -> Json | None:
    """A picture or a PDF for the model. Its first bytes tell which, since its name may mislead."""
    kind = next((kind for sign, kind in _SIGNATURES.items() if re.match(sign, content, re.S)), None)
    if kind is None:
        return None
    is_picture = kind.startswith("image")
    if is_picture and len(content) > _MAX_PICTURE:
        raise TooLargeError(
            "the anthropic backend cannot show a picture of over 3.75 MB. Use a smaller one, "
            "or --backend claude-code"
        )
    source = {"type": "base64", "media_type": kind, "data": base64.b64encode(content).decode()}
    return {"type": "image" if is_picture else "document", "source": source}


def use(policy: ToolPolicy, name: str, arguments: Json) -> ToolResult:
    try:
        path = policy.dry_run.fs.resolve(arguments.get("file_path") or arguments.get("path") or ".")
        if name == "Read" and (block := media_block(_content(policy, path))):
            return ToolResult(f"({block['type']} {path.name})", media=block)
        return ToolResult(clip(TOOLS[name](policy, path, arguments), MAX_TOOL_OUTPUT))
    except TooLargeError as error:
        policy.log.doubt(Blame.SET_UP, str(error))
        return ToolResult("This picture is too large to be shown.", failed=True)
    except KeyError as error:
        return ToolResult(f"{name} needs the argument {error}.", failed=True)
    except (
        AssistantTestError,
        OSError,
        ValueError,
        TypeError,
        regex.error,
        bracex.ExpansionLimitException,
    ) as error:
        return ToolResult(describe(error), failed=True)


def _content(policy: ToolPolicy, path: Path) -> bytes:
    stored = policy.dry_run.fs.file(path)
    if stored is None:
        raise FileNotFoundError("File does not exist.")
    if stored.stat().st_size > _MAX_BYTES:
        raise ValueError(f"This file is over {_MAX_BYTES // files.MB} MB. Use a command on it.")
    return stored.read_bytes()


def _text(policy: ToolPolicy, path: Path) -> str:
    """As in Claude Code, a byte that is not UTF-8 shows as a replacement character."""
    if b"\0" in (content := _content(policy, path)):
        raise ValueError("This tool cannot read binary files. Use a command on it.")
    return content.decode(errors="replace")


def _read(policy: ToolPolicy, path: Path, arguments: Json) -> str:
    first = max(int(arguments.get("offset") or 1), 1)
    limit = int(arguments.get("limit") or _MAX_LINES)
    lines = _text(policy, path).splitlines()[first - 1 :][:limit]
    return "\n".join(f"{number}\t{line}" for number, line in enumerate(lines, first)) or "(empty)"


def _write(policy: ToolPolicy, path: Path, arguments: Json) -> str:
    policy.dry_run.fs.write(path, str(arguments["content"]))
    return f"The file {arguments['file_path']} has been written successfully."


def _edit(policy: ToolPolicy, path: Path, arguments: Json) -> str:
    text, old, new = _text(policy, path), str(arguments["old_string"]), str(arguments["new_string"])
    if "\r\n" in text:  # Read shows no carriage returns, so the model cannot have typed them
        old, new = (each.replace("\r\n", "\n").replace("\n", "\r\n") for each in (old, new))
    count = text.count(old) if old else 0
    if count == 0:
        raise ValueError("String to replace not found in file.")
    if count > 1 and not arguments.get("replace_all"):
        raise ValueError(f"Found {count} matches. Give more context, or set replace_all.")
    policy.dry_run.fs.write(path, text.replace(old, new))
    return f"The file {arguments['file_path']} has been updated successfully."


def _matching(policy: ToolPolicy, folder: Path, glob: str) -> Iterator[tuple[Path, Path]]:
    if glob.startswith(("/", "~/", "../")):
        head = regex.sub(r"[^/]*[*?\[{].*", "", glob)
        folder, glob = policy.dry_run.fs.resolve(head, folder), glob[len(head) :]
        policy.log.reads.searched.append(policy.dry_run.note_name(folder))
    glob = regex.sub(r"\{([^{},]*)\}", r"\1", glob)  # to ripgrep, `{md}` is a choice of one
    globs = bracex.expand(glob, keep_escapes=True, return_empty=True)
    for shown, path in policy.dry_run.fs.walk(folder):
        if policy.dry_run.assistant.visibility.why_closed_as_named(path):
            continue
        if matches_path(globs, shown.relative_to(folder).as_posix()) or shown == folder:
            yield shown, path


def _glob(policy: ToolPolicy, folder: Path, arguments: Json) -> str:
    found = [str(shown) for shown, _ in _matching(policy, folder, str(arguments["pattern"]))]
    return _listing(found, _MAX_MATCHES, "No files found")


def _grep(policy: ToolPolicy, folder: Path, arguments: Json) -> str:
    pattern = regex.compile(arguments["pattern"], regex.M | (regex.I if arguments.get("-i") else 0))
    mode = arguments.get("output_mode") or "files_with_matches"
    context = max(int(arguments.get(flag) or 0) for flag in ("-A", "-B", "-C"))
    found: list[str] = []
    for shown, path in _matching(policy, folder, f"**/{arguments.get('glob') or '*'}"):
        lines: list[str] = []
        with suppress(ValueError, OSError):  # attachments are not text
            text = _text(policy, path)
            lines = text.splitlines() if pattern.search(text, timeout=2) else []
        hits = [at for at, line in enumerate(lines) if pattern.search(line, timeout=2)]
        if hits and mode == "content":
            near = {at + step for at in hits for step in range(-context, context + 1)}
            for at, line in enumerate(lines):
                if at in near:
                    found.append(f"{shown}:{at + 1}:{line}")
        elif hits:
            found.append(f"{shown}:{len(hits)}" if mode == "count" else str(shown))
    return _listing(found, int(arguments.get("head_limit") or _MAX_MATCHES), "No matches found")


def _listing(lines: list[str], limit: int, nothing: str) -> str:
    more = [f"({len(lines) - limit} more)"] if len(lines) > limit else []
    return "\n".join([*lines[:limit], *more]) or nothing


TOOLS: dict[str, Callable[[ToolPolicy, Path, Json], str]] = {
    "Read": _read,
    "Write": _write,
    "Edit": _edit,
    "Glob": _glob,
    "Grep": _grep,
}
