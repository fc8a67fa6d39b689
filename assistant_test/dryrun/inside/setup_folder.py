"""The folder that a dry run's commands start from, and the log there that they report to."""

import errno
import os

SETUP = ""
"""Each program's entry script fills this in, before it imports the rest."""
NO_ROOM = (errno.ENOSPC, errno.EDQUOT)


def log(*fields: str) -> None:
    try:
        with open(os.path.join(SETUP, "log"), "ab") as file:
            file.write(os.fsencode("\x1f".join(fields)) + b"\0")
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        report_no_room()


def report_no_room() -> None:
    """There may be room again when the command ends. Removing a file takes none now."""
    try:  # noqa: SIM105
        os.unlink(os.path.join(SETUP, "room"))
    except FileNotFoundError:
        pass
