"""The things that a call can do. A path is spelt as the call spells it."""

from dataclasses import dataclass

from assistant_test.data.conversation import Speaker


@dataclass(frozen=True)
class Look:
    """It lists a folder or examines a file, and shows none of its text."""

    path: str
    is_a_search: bool = False


@dataclass(frozen=True)
class Read:
    """It shows the text of a file. A search shows only the lines that match, if any do."""

    path: str
    is_a_search: bool = False


@dataclass(frozen=True)
class Write:
    """It makes or changes a file."""

    path: str
    adds: bool = False
    """It only adds to the end."""
    may_change_nothing: bool = False
    """As `touch` and `sed -i` may."""


@dataclass(frozen=True)
class Delete:
    """It removes a file or a folder."""

    path: str
    is_recursive: bool = False
    may_change_nothing: bool = False
    """It succeeds even if there is no such file, as `rm -f` does."""


@dataclass(frozen=True)
class Move:
    """It gives a file another path. `target` may be the folder that it goes into."""

    path: str
    target: str


@dataclass(frozen=True)
class Send:
    """It sends a message to a person."""

    by: Speaker
    text: str
    arguments: tuple[str, ...] = ()
    to: str = ""


@dataclass(frozen=True)
class Fetch:
    """It asks the web or a server, and changes nothing there."""

    source: str


@dataclass(frozen=True)
class Commit:
    """It makes a new commit."""

    command: str


@dataclass(frozen=True)
class Push:
    """It pushes, if there is anything to push."""

    command: str
    is_quiet: bool = False


@dataclass(frozen=True)
class RunProgram:
    """It runs a program or a tool whose words do not tell what that does to the files."""

    words: tuple[str, ...]


FileChange = Write | Delete | Move
Action = Look | Read | FileChange | Send | Fetch | Commit | Push | RunProgram
