"""The kind of day that a case gives the assistant."""

from dataclasses import dataclass
from datetime import datetime

OUTAGE = "Error: the service is unavailable (503)."


@dataclass(frozen=True)
class Conditions:
    """How the world differs from the usual one. By default it does not."""

    now: datetime | None = None
    fixtures: tuple[str, ...] = ()
    """The folders of fixtures that answer before the usual ones."""
    outages: tuple[str, ...] = ()
    """Rules for the calls that fail."""
    refusals: tuple[str, ...] = ()
    """Rules for the calls to which the owner says no."""
    is_unattended: bool = False
    """It runs as a scheduled job: under the owner's own permissions, and with no chat."""


USUAL = Conditions()
