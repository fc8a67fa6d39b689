"""Whether a Stop hook may have sent the reply. A transcript shows that it ran, not what it did."""

import re
from functools import cache

from assistant_test.actions import programs, shell
from assistant_test.actions.calls import actions_of
from assistant_test.actions.kinds import Fetch, RunProgram
from assistant_test.assistant.assistant import Assistant
from assistant_test.disk import files
from assistant_test.transcripts.calls import CallReader

_TAKES_THE_ANSWER = re.compile("last_assistant_message|transcript_path")
"""The fields of a hook's input by which it can learn what the model said."""
_SHELL_SCRIPT = re.compile(r"#!.*\b(?:ba|da|z)?sh\b")
_DEEPEST = 3


class StopHooks:
    """A hook is cleared only if all that it runs is known, and stays on this machine."""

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
