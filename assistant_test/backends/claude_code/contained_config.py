"""The configuration that Claude Code is given in a dry run, in place of the real files."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from assistant_test.assistant.assistant import Assistant
from assistant_test.catalog import frontmatter
from assistant_test.catalog.claude_config import read_object
from assistant_test.catalog.hooks import contained
from assistant_test.catalog.instructions import read_instructions
from assistant_test.catalog.plugins import MANIFEST, MARKETPLACE
from assistant_test.catalog.skills import FOLDERS
from assistant_test.disk import files
from assistant_test.disk.paths import PathSet
from assistant_test.dryrun.files.mount_plan import MountPlan
from assistant_test.dryrun.sandbox import AgentFiles

_STARTED_OUTSIDE_THE_PREFIX = {".lsp.json": "{}", "monitors/monitors.json": "[]"}
AGENT_FILES = ("settings.json", ".claude.json")
"""What Claude Code is given in its private configuration folder. Both may hold keys."""


def agent_files(assistant: Assistant, mounts: MountPlan) -> AgentFiles:
    return AgentFiles(
        _contained_files(assistant, mounts),
        partial(_read_unasked, assistant, mounts),
        {mounts.claude_home / name for name in AGENT_FILES},
    )


def _contained_files(assistant: Assistant, mounts: MountPlan) -> dict[Path, str]:
    """Those that declare something which would escape the sandbox, without it."""
    paths = {Path(os.path.realpath(path)) for path in _declaring_hooks(assistant, mounts)}
    paths |= {path for path in assistant.patch.written if path.suffix == ".md"}
    source = assistant.patch.source
    texts = {path: contained_text(source(path)) for path in paths if path in mounts.own}
    for plugin in assistant.plugins:
        for name, nothing in _STARTED_OUTSIDE_THE_PREFIX.items():
            texts |= {path.resolve(): nothing for path in [plugin.root / name] if path.is_file()}
    return {path: text for path, text in texts.items() if text is not None}


def contained_text(path: Path) -> str | None:
    """None if the file is safe as it is."""
    if path.suffix == ".json":
        document = read_object(path)
        return json.dumps(safe, indent=2) if (safe := contained(document)) != document else None
    with suppress(OSError):
        text = frontmatter.split(path.read_bytes().decode(errors="replace"))
        hooks = text.fields.get("hooks")
        # If our YAML reader and Claude Code's disagree, it must not find hooks that we missed.
        if "hooks" in text.head and (not text.fields or contained(hooks) != hooks):
            return text.with_fields(text.fields | {"hooks": contained(hooks or {})})
    return None


def _declaring_hooks(assistant: Assistant, mounts: MountPlan) -> Iterator[Path]:
    yield from assistant.config.scopes
    for route in assistant.catalog:
        if route.path:
            yield route.path
    bases = [*mounts.claude_folders, *assistant.config.skill_folders, mounts.claude_home]
    places = [base / name for base in bases for name in FOLDERS]
    for plugin in assistant.plugins:
        places += [place for name in FOLDERS for place in plugin.places(name, name)]
        yield from (*plugin.places("hooks", "hooks/hooks.json"), plugin.root / MANIFEST)
        if plugin.marketplace:
            yield plugin.marketplace / MARKETPLACE
    # Claude Code also finds skills that the catalog lacks: shadowed ones, and those of subfolders.
    for place in dict.fromkeys(places):
        for name in files.walk(place):
            if name.endswith(".md"):
                yield place / name


def _read_unasked(assistant: Assistant, mounts: MountPlan) -> list[Path]:
    """What Claude Code reads without a tool call, so that a copy has to hold it from the start."""
    wide = [mounts.vault, mounts.workdir, *(each.resolve() for each in assistant.extra_folders)]
    nested = read_instructions(
        sorted(mounts.nested_instructions), assistant.visibility.why_closed, assistant.patch
    )
    paths = [*mounts.claude_folders, *mounts.configs, *assistant.instructions, *nested]
    for root in mounts.roots:
        if not any(each.is_relative_to(root) for each in wide):
            paths.append(root)
    for plugin in assistant.plugins:
        paths.append(plugin.root)
        if plugin.marketplace:
            paths.append(plugin.marketplace / MARKETPLACE)
    found = PathSet([])
    while new := [path for path in paths if path not in found]:
        found = PathSet([*found, *new])
        on_the_way = (link for link in mounts.links if any(p.is_relative_to(link) for p in new))
        paths = [*on_the_way, *(to for link, to in mounts.links.items() if link in found)]
        paths = [*(each for each in paths if each not in wide), *map(Path.resolve, new)]
    # It follows a path's links before it asks us, and refuses if they have changed by then.
    return [
        path for path in (*found, *mounts.links) if path in mounts.roots and os.path.lexists(path)
    ]
