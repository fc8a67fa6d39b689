"""The plugins that are switched on for a project, and where their parts are."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from assistant_test.catalog.claude_config import (
    ClaudeConfig,
    claude_home,
    list_in,
    read_object,
    table_in,
)
from assistant_test.data.base import Json
from assistant_test.disk import files

MANIFEST = ".claude-plugin/plugin.json"
MARKETPLACE = ".claude-plugin/marketplace.json"
REGISTERS = ("installed_plugins.json", "known_marketplaces.json")
"""Claude Code's lists of what is installed, which hold absolute paths."""


@dataclass(frozen=True)
class Plugin:
    """One plugin, as it is on disk."""

    id: str
    """As the settings name it: `garden@home`."""
    root: Path
    manifest: Json
    """Its own plugin.json, over what its marketplace says of it."""
    marketplace: Path | None = None

    @property
    def name(self) -> str:
        return str(self.manifest.get("name") or self.id.partition("@")[0])

    @property
    def variables(self) -> dict[str, str]:
        data = claude_home() / "plugins/data" / re.sub(r"[^\w-]", "-", self.id)
        return {"CLAUDE_PLUGIN_ROOT": str(self.root), "CLAUDE_PLUGIN_DATA": str(data)}

    def places(self, key: str, default: str) -> list[Path]:
        """Where the parts of one kind are. The manifest's commands and agents replace the usual."""
        named = [self.root / each for each in list_in(self.manifest, key) if isinstance(each, str)]
        usual = [] if named and key in ("commands", "agents") else [self.root / default]
        return list(dict.fromkeys(Path(os.path.normpath(each)) for each in (*usual, *named)))

    def documents(self, key: str, default: str) -> Iterator[tuple[Path, Json]]:
        """Its tables of hooks or servers, in files of their own or in the manifest."""
        found = [(path, read_object(path)) for path in self.places(key, default)]
        inline = (each for each in list_in(self.manifest, key) if isinstance(each, dict))
        for path, document in (*found, *((self.root / MANIFEST, each) for each in inline)):
            yield path, document if key in document else {key: document} | document


def enabled_plugins(config: ClaudeConfig, *, user: bool) -> Iterator[Plugin]:
    switches = config.table("enabledPlugins", user=user)
    for plugin_id, is_on in switches.items():
        if is_on and (plugin := _installed(plugin_id, config)):
            yield plugin
    for base in [*([claude_home()] if user else []), config.project / ".claude"]:
        for folder in map(Path, files.entries(base / "skills")):
            plugin_id = f"{folder.name}@skills-dir"
            if os.path.isfile(folder / MANIFEST) and switches.get(plugin_id, True):
                yield Plugin(plugin_id, folder, read_object(folder / MANIFEST))


def _installed(plugin_id: str, config: ClaudeConfig) -> Plugin | None:
    name, _, market = plugin_id.partition("@")
    installed, known = (read_object(claude_home() / "plugins" / each) for each in REGISTERS)
    record = table_in(known, market) or table_in(config.table("extraKnownMarketplaces"), market)
    source = table_in(record, "source")
    is_local = source.get("source") in ("directory", "file")
    place = source.get("path") if is_local else record.get("installLocation")
    folder = Path(os.path.normpath(config.project / os.path.expanduser(place))) if place else None
    if folder and folder.is_file():
        folder = folder.parents[1]
    listing = read_object(folder / MARKETPLACE) if folder else {}
    entries = (each for each in list_in(listing, "plugins") if isinstance(each, dict))
    entry = next((each for each in entries if each.get("name") == name), {})
    copies = []
    for each in list_in(table_in(installed, "plugins"), plugin_id):
        if isinstance(each, dict) and each.get("projectPath") in (None, str(config.project)):
            copies.append(Path(str(each.get("installPath"))))
    # A local marketplace's plugin is loaded from where it is, not from the installed copy.
    in_place = []
    if folder and isinstance(entry.get("source"), str):
        base = "" if entry["source"][:1] == "." else table_in(listing, "metadata").get("pluginRoot")
        in_place = [Path(os.path.normpath(folder / (base or "") / entry["source"]))]
    candidates = in_place + copies if is_local else copies + in_place
    root = next((each for each in candidates if each.is_dir()), None)
    return Plugin(plugin_id, root, entry | read_object(root / MANIFEST), folder) if root else None
