"""Stands in for a command that would send a message, inside the sandbox.

    sends.py model|owner PROGRAM [ARGUMENT ...]

It exits with 1 if the command is not a send.
"""

import marshal
import os
import re
import stat
import sys

from assistant_test.actions.send_words import match, text_among
from assistant_test.dryrun.inside.setup_folder import SETUP, log

SENT = "Message sent."


def _piped() -> str:
    mode = os.fstat(0).st_mode
    is_fed = stat.S_ISFIFO(mode) or stat.S_ISREG(mode)
    text = sys.stdin.buffer.read().decode(errors="replace").rstrip("\n") if is_fed else ""
    return "" if '"hook_event_name"' in text else text  # a hook's own input is not a message


def main(role: str, *argv: str) -> int:
    with open(os.path.join(SETUP, "plan"), "rb") as file:
        found = match(marshal.load(file)["sends"], argv, os.path.realpath)
    if found is None:
        return 1
    kind, arguments = found
    words = (re.sub("[\0\x1f]", " ", each) for each in (text_among(arguments, _piped), *arguments))
    log("send", role, kind, *words)
    print(SENT)
    return 0
