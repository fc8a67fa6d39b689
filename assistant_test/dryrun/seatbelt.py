"""The command line for sandbox-exec, the sandbox on macOS."""

import json
from collections.abc import Iterable
from pathlib import Path

from assistant_test.dryrun.view import View

PROGRAM = "/usr/bin/sandbox-exec"


def for_command(view: View) -> list[str]:
    survey = view.survey
    own = _under([view.mirror.base])
    rules = [  # the last rule that matches wins
        "(version 1) (allow default) (deny network*) (deny appleevent-send) (deny lsopen)",
        '(deny mach-lookup (global-name "com.apple.SecurityServer"))',
        "(deny file-write*)",
        f'(allow file-write* {own} (literal "/dev/null") (subpath "/dev/fd"))',
        f"(deny file-read-data {_under([survey.home, *survey.roots])})",
        f"(allow file-read-data {_under([*survey.toolchains, *view.packages])} {own})",
        f"(deny file-read-data {_under(view.hidden)})",
        f"(allow file-read-data {own})",
        *(f"(deny file-read-data {_under([view.inside(path)])})" for path in view.masked),
        r'(deny file-read-data (regex #"/\.claude\.json"))',  # its backups too
    ]
    return [PROGRAM, "-p", "\n".join(rules)]


def _under(paths: Iterable[Path]) -> str:
    return " ".join(f"(subpath {json.dumps(str(path), ensure_ascii=False)})" for path in paths)
