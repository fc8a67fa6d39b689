"""What the guard's audit remembers from one night to the next."""

from datetime import datetime

from pydantic import BaseModel


class Bookmark(BaseModel, defer_build=True):
    """How far one transcript has been audited."""

    size: int | None
    """None if its last turn may still have been at work."""
    offset: int


class AuditMemory(BaseModel, defer_build=True):
    """It is saved as a part of the guard's state."""

    bookmarks: dict[str, Bookmark] = {}
    told: dict[str, datetime] = {}
    """The incidents of real conversations that have been handed to the guard."""
