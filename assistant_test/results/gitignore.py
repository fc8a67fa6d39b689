"""Keeps audit.md out of git in a vault whose .gitignore is older than the audit, or is missing."""

from contextlib import suppress
from pathlib import Path

AUDIT_NOTE = "audit.md"


def ignore_the_audit(tests: Path) -> None:
    """It only appends. An owner who wants the note in git says so with `!/audit.md`."""
    path = tests / ".gitignore"
    with suppress(OSError):  # then git could not read it either, or the folder is read-only
        if not (tests / AUDIT_NOTE).exists():
            return
        old = path.read_bytes() if path.exists() else b""
        if AUDIT_NOTE.encode() not in (line.strip().lstrip(b"!/") for line in old.splitlines()):
            start = "\n" if old and not old.endswith(b"\n") else ""
            with path.open("ab") as file:
                file.write(f"{start}/{AUDIT_NOTE}\n".encode())
