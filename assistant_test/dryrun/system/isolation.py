from enum import StrEnum

NO_SANDBOX = (
    "there is no sandbox here. On Linux install bubblewrap; Docker must also let it create "
    "namespaces (--privileged)"
)


class Isolation(StrEnum):
    """How an attempt is contained, best first."""

    OVERLAY = "overlay"
    """Bubblewrap, with a throwaway layer over the real files."""
    BUBBLEWRAP = "copy+bubblewrap"
    """Bubblewrap without overlays, with a private copy mounted at the real paths."""
    SEATBELT = "copy+sandbox-exec"
    """A private copy elsewhere, with commands under macOS's sandbox."""
    COPY = "copy"
    """A private copy elsewhere, and no sandbox."""

    @property
    def sandboxed(self) -> bool:
        return self is not Isolation.COPY

    @property
    def borrows_packages(self) -> bool:
        return self in (Isolation.BUBBLEWRAP, Isolation.SEATBELT)

    @property
    def at_real_paths(self) -> bool:
        return self in (Isolation.OVERLAY, Isolation.BUBBLEWRAP)
