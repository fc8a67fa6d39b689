"""What a transcript shows of one turn's reads and effects, and what its words leave open."""

import os
import re
from dataclasses import replace
from datetime import datetime
from functools import cache
from typing import Any

from assistant_test.actions import programs, shell, tools
from assistant_test.actions.calls import WRITERS, actions_of, effects_of
from assistant_test.actions.kinds import (
    Commit,
    Delete,
    Fetch,
    FileChange,
    Move,
    Push,
    Read,
    RunProgram,
    Write,
)
from assistant_test.actions.shell import SimpleCommand
from assistant_test.assistant.assistant import Assistant
from assistant_test.data.reason import Aspect, Blame, Impact, Reason
from assistant_test.data.trace import EditedFile, Effect
from assistant_test.disk import files
from assistant_test.transcripts.calls import CallReader, RealCall

_IS_FILLED_IN = re.compile(r"[$*?`{]")
_NOTHING_TO_DO = re.compile(r"nothing (?:added )?to commit|no changes added|Everything up-to-date")
NO_OUTPUT = ("", "(Bash completed with no output)")
LINE_NUMBER = re.compile(r"^ *\d+[\t→]", re.MULTILINE)
"""What `Read` puts before each line."""
ONLY_IN_PART = "a transcript does not show what a script did to the files"
_NOT_SHOWN = [
    Reason.of(impact, Blame.SET_UP, ONLY_IN_PART, [Aspect.EFFECTS, Aspect.CALLS])
    for impact in (Impact.DOUBT, Impact.UNSEEN)
]
_TAKES_THE_ANSWER = re.compile("last_assistant_message|transcript_path")
"""The fields of a hook's input by which it can learn what the model said."""
_SHELL_SCRIPT = re.compile(r"#!.*\b(?:ba|da|z)?sh\b")
_DEEPEST = 3


class RealEffects:
    """Only what is sure is `found`."""

    def __init__(self, paths: CallReader, logs: list[str], moment: datetime | None) -> None:
        self.found: list[Effect] = []
        self.edited: dict[str, EditedFile] = {}
        """Of an edit, only the passage may be known."""
        self.appended: set[str] = set()
        self.reads: list[str] = []
        self.drafts: list[str] = []
        self.may_have_changed_more = False
        self.may_have_read_more = False
        self._names_of = paths.names_of
        self._resolve = paths.resolved
        self._logs = logs
        self._moment = moment

    def fields(self) -> dict[str, Any]:
        """Those of a trace."""
        return {
            "effects": self.found,
            "reads": self.reads,
            "drafts": self.drafts,
            "maybe_read": ["."] if self.may_have_read_more else [],
            "reasons": _NOT_SHOWN if self.may_have_changed_more else [],
        }

    def add(self, call: RealCall) -> list[Effect]:
        """Returns what it aimed at."""
        is_a_servers = call.name.startswith("mcp__")
        if is_a_servers and call.outcome != "captured" and not tools.is_named_as_a_read(call.name):
            self.drafts += tools.texts_in(call.input)
        if call.outcome == "refused" or (call.outcome == "failed" and call.name != "Bash"):
            return []
        if is_a_servers and call.outcome == "ran":
            self.may_have_read_more = True
            if not tools.may_be_a_read(call.name):
                self.found.append(Effect(kind="call", target=call.name))
        self.may_have_read_more |= "git" in call.command  # as `git show` does
        aimed = self._follow(call)
        for sent in call.sent:
            if call.has_worked and not sent.is_an_edit:
                self.found.append(Effect(kind="send", target=sent.send.text))
        return aimed

    def _follow(self, call: RealCall) -> list[Effect]:
        aimed: list[Effect] = []
        for action, command in call.deeds:
            is_sure = command is None or _has_worked(command, call)
            if isinstance(action, Read):
                self._read(action, command, call if is_sure else None)
            elif call.name in WRITERS:
                self._edit(call)
            elif isinstance(action, FileChange) and is_sure:
                aimed += self._change(action, command)
            elif isinstance(action, Commit | Push) and is_sure:
                self._in_git(action, call.output)
            elif isinstance(action, FileChange | Commit | Push | RunProgram):
                is_local = command is not None or tools.may_touch_notes(call.name, call.input)
                self.may_have_changed_more |= is_local
                self.may_have_read_more |= isinstance(action, RunProgram)
        return aimed

    def _read(self, read: Read, command: SimpleCommand | None, call: RealCall | None) -> None:
        """`call` is None if the command may have failed."""
        name = self._names_of(read.path)[0]
        is_one_file = bool(os.path.splitext(name)[1]) and not _IS_FILLED_IN.search(name)
        if call and is_one_file and _has_shown(read, command, call):
            self.reads.append(name)
        else:
            self.may_have_read_more = True

    def _edit(self, call: RealCall) -> None:
        name, whole = call.to_write[0], call.noted.get("originalFile")
        is_new = call.noted.get("type") == "create"
        before, after = "" if is_new else whole, call.input.get("content")
        if call.name == "Edit":
            before, after = call.input.get("old_string"), call.input.get("new_string")
            if isinstance(whole, str) and isinstance(before, str) and isinstance(after, str):
                times = -1 if call.input.get("replace_all") else 1
                before, after = whole, whole.replace(before, after, times)
        adds = isinstance(before, str) and str(after).startswith(before.rstrip())
        [effect] = effects_of(Write(name, adds), str, self._logs)
        effect = effect.model_copy(update={"kind": "create"}) if is_new else effect
        self.appended.update([name] if adds else [])
        if earlier := self.edited.get(name):
            is_whole = isinstance(whole, str) or call.name == "Write"
            before = earlier.before if is_whole else f"{earlier.before or ''}\n{before}"
            after = after if is_whole else f"{earlier.after or ''}\n{after}"
        elif _is_the_owners(name):
            self.found.append(effect)
        self.edited[name] = EditedFile(
            effect=effect,
            before=before if isinstance(before, str) else None,
            after=after if isinstance(after, str) else None,
        )

    def _change(self, change: FileChange, command: SimpleCommand | None) -> list[Effect]:
        if isinstance(change, Move):
            change = self._as_it_lands(change)
        effects = effects_of(change, lambda path: self._names_of(path)[0], self._logs)
        name = effects[0].target
        if isinstance(change, Write) and change.adds:
            self.appended.add(name)
        if not _is_the_owners(name):
            self.may_have_changed_more |= name[0] != "/" or isinstance(change, Move)
            return []
        own = [each for each in self.found if each.on_file and each.target == name]
        # A command that wrote it first may have made a scratch file, or have replaced a note.
        is_scratch = own and (own[0].kind == "create" or self.edited[name].after is None)
        if isinstance(change, Delete) and is_scratch:
            self.found.remove(own[0])
            self.may_have_changed_more |= own[0].kind != "create"
            del self.edited[name]
        elif self._may_have_changed_nothing(change, name, command):
            self.may_have_changed_more = True
        else:
            self.found = [each for each in self.found if each not in own] + effects
            # A folder's notes, or the file that a move replaces, are not named.
            is_a_folder = isinstance(change, Delete) and change.is_recursive
            self.may_have_changed_more |= is_a_folder or isinstance(change, Move)
            for each in effects:
                after = "" if isinstance(change, Delete) else None
                self.edited[each.target] = EditedFile(effect=each, before=None, after=after)
        return effects

    def _as_it_lands(self, move: Move) -> FileChange:
        """What is moved out of the assistant's folders is gone."""
        if move.target.endswith("/") or os.path.isdir(self._resolve(move.target)):
            move = replace(move, target=os.path.join(move.target, os.path.basename(move.path)))
        return Delete(move.path) if self._names_of(move.target)[0][0] == "/" else move

    def _may_have_changed_nothing(
        self, change: FileChange, name: str, command: SimpleCommand | None
    ) -> bool:
        hides_errors = command is not None and "/dev/null" in command.outputs
        if isinstance(change, Write):
            return change.may_change_nothing or bool(_IS_FILLED_IN.search(name))
        if "$" in name or "`" in name:
            return True
        if not (hides_errors or (isinstance(change, Delete) and change.may_change_nothing)):
            return False
        # `rm -f` succeeds on a file that is not there. A deletion would have changed its folder.
        folder = self._resolve(change.path).parent
        since = self._moment.timestamp() - 0.02 if self._moment else 0
        return not os.path.isdir(folder) or folder.stat().st_mtime < since

    def _in_git(self, action: Commit | Push, output: str) -> None:
        has_committed = any(each.kind == "commit" for each in self.found)
        is_silent = isinstance(action, Push) and action.is_quiet and not has_committed
        if is_silent or _NOTHING_TO_DO.search(output):
            self.may_have_changed_more = True
        elif isinstance(action, Commit):
            ref = str(len(self.found))
            self.found.append(Effect(kind="commit", target=action.command, ref=ref))
        else:
            self.found.append(Effect(kind="push", target=action.command))


def _is_the_owners(name: str) -> bool:
    """Whether it is in the vault or the project."""
    return name[0] not in "/~$" and "__pycache__" not in name


def _has_shown(read: Read, command: SimpleCommand | None, call: RealCall) -> bool:
    """What a search printed can be told only if nothing else did."""
    if command is None:
        return not read.is_a_search
    if command.is_captured or programs.alters_text(command.plain) or call.output in NO_OUTPUT:
        return False
    is_alone = len(call.to_read) == len(list(shell.named_files(call.command))) == 1
    return not read.is_a_search or is_alone


def _has_worked(command: SimpleCommand, call: RealCall) -> bool:
    """A line may end with 0 although one of its programs complained, or never started."""
    name = command.plain[0].rpartition("/")[2]
    signs = ("fatal: ", "error: ") if name == "git" else (f"{name}: ", "bash: ", "zsh:")
    has_complained = any(line.startswith(signs) for line in call.output[:2_000].split("\n"))
    return call.outcome != "failed" and not (command.is_in_doubt or has_complained)


class StopHooks:
    """Whether one may have sent the reply. A transcript shows that it ran, not what it did.

    A hook is cleared only if all that it runs is known, and stays on this machine.
    """

    def __init__(self, assistant: Assistant, calls: CallReader) -> None:
        self._senders = calls.senders
        self._resolve = calls.resolved
        self._set_up = [e.command for e in assistant.hooks if e.event == "Stop" and not e.route]
        self._may_send = cache(self._follow)

    def replying(self, commands: list[str] | None) -> str | None:
        """The first that may have. With None, none is noted yet, so all may still be at work."""
        return next(filter(self._may_send, self._set_up if commands is None else commands), None)

    def _follow(self, script: str, depth: int = 0) -> bool:
        if _TAKES_THE_ANSWER.search(script) or any(self._senders.typed_in(script, self._resolve)):
            return True
        for action in actions_of("Bash", {"command": script}):
            if isinstance(action, Fetch):
                return True
            if isinstance(action, RunProgram) and not programs.program(action.words[0]).is_local:
                inner = self._shell_script(action.words) if depth < _DEEPEST else None
                if inner is None or self._follow(inner, depth + 1):
                    return True
        return False

    def _shell_script(self, words: tuple[str, ...]) -> str | None:
        """The text of the one that these words run."""
        is_given_to_a_shell = words[0] in shell.SHELLS and len(words) > 1
        text = files.text_or_none(self._resolve(words[1 if is_given_to_a_shell else 0]))
        return text if is_given_to_a_shell or _SHELL_SCRIPT.match(text or "") else None
