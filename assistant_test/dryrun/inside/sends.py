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
IN_PLACE_OF_A_START = "ASSISTANT_TEST_CAUGHT_BY_SHELL"
"""Set if the shell has caught the command, so that no process of its name was seen to start."""


def _piped() -> str:
    mode = os.fstat(0).st_mode
    is_fed = stat.S_ISFIFO(mode) or stat.S_ISREG(mode)
    text = sys.stdin.buffer.read().decode(errors="replace").rstrip("\n") if is_fed else ""
    return "" if '"hook_event_name"' in text else text  # a hook's own input is not a message


def _one_field(text: str) -> str:
    return re.sub("[\0\x1f]", " ", text)


def main(role: str, *argv: str) -> int:
    with open(os.path.join(SETUP, "plan"), "rb") as file:
        found = match(marshal.load(file)["sends"], argv, os.path.realpath)
    if found is None:
        return 1
    kind, arguments = found
    if role == "model" and IN_PLACE_OF_A_START in os.environ:
        log("ran", *map(_one_field, argv))
    log("send", role, kind, *map(_one_field, [text_among(arguments, _piped), *arguments]))
    print(SENT)
    return 0
