"""The ways to contain a command, and what a contained one may reach."""

from dataclasses import dataclass
from enum import Enum
from pathlib import Path


class Isolation(Enum):
    """How an attempt is contained, best first."""

    OVERLAY = "overlay"
    """Bubblewrap, with a throwaway layer over the real files."""
    MOUNTED_OVERLAY = "overlay by mount"
    """The same, for a bubblewrap that cannot make the layer itself."""
    BUBBLEWRAP = "copy+bubblewrap"
    """Bubblewrap without overlays, with a private copy mounted at the real paths."""
    LANDLOCK = "copy+landlock"
    """A private copy elsewhere, with commands confined by the kernel, and led into that copy."""
    SEATBELT = "copy+sandbox-exec"
    """A private copy elsewhere, with commands under macOS's sandbox."""
    COPY = "copy"
    """A private copy elsewhere, and no sandbox."""

    def __str__(self) -> str:
        return "overlay" if self.is_overlay else self.value

    @property
    def is_overlay(self) -> bool:
        return self in (Isolation.OVERLAY, Isolation.MOUNTED_OVERLAY)

    @property
    def sandboxed(self) -> bool:
        return self is not Isolation.COPY

    @property
    def at_real_paths(self) -> bool:
        """For every program, Claude Code included."""
        return self.is_overlay or self is Isolation.BUBBLEWRAP

    @property
    def commands_see_real_paths(self) -> bool:
        return self.at_real_paths or self is Isolation.LANDLOCK

    def borrows(self, packages: Path) -> bool:
        """Whether a copy can do without this folder, since the sandbox lends it read-only."""
        if self is Isolation.SEATBELT:
            # There it is a link. bun follows it to the real project, whose package.json is closed.
            return packages.name != "node_modules"
        return self in (Isolation.BUBBLEWRAP, Isolation.LANDLOCK)


@dataclass(frozen=True)
class Access:
    """What an MCP server gets of the real machine, beyond the dry run's files."""

    readable: tuple[Path, ...] = ()
    writable: tuple[Path, ...] = ()
    network: bool = False
