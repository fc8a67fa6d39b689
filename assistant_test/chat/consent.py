"""Decides whether the owner wants what a model has asked for. The skill's text is no protection."""

import re
import shlex
from datetime import datetime, timedelta
from pathlib import Path
from typing import Literal, Self

from assistant_test.assistant.assistant import Assistant
from assistant_test.chat import live_turn
from assistant_test.chat.live_turn import COMMAND, LiveTurn
from assistant_test.data.base import Record
from assistant_test.diagnosis.explain import current_and_last_pass
from assistant_test.disk import files
from assistant_test.errors import AssistantTestError
from assistant_test.repair.preview import Preview
from assistant_test.results.guard_state import path_of_state
from assistant_test.transcripts.locate import transcripts_of, where_it_began
from assistant_test.workspace.workspace import Workspace

QUESTION = 'Shall I do that? Answer "yes".'
_YES = re.compile(
    r"\W*(y|yes|yep|yeah|ok|okay|sure|go ahead|do it"
    r"|[好是对對行][的啊吧]?|可以|同意|确认|確認)\b[^?？]*",
    re.IGNORECASE,
)
"""What the owner can answer. The model must take it for a yes as well."""
_ASKS_FOR_TESTS = re.compile(
    r"/assistant[-_]test|^\W*(?:please )?test\b|\b(?:as|into|add) a (?:new )?(?:test|case)\b"
    r"|\b(?:(?:re-?)?run|start|try)\b[^.?!]{0,30}\b(?:tests?|(?<!in )cases?|suite)\b|run them\b"
    r"|\b(?:fix|accept|prove) (?:it|that|case|#?\d)|\btests (?:still )?pass"
    r"|\bbreak anything|\b(?:what|anything)(?:['’]s| is)? broke|[测測][试試]|用例",
    re.IGNORECASE,
)
_FORBIDS = re.compile(
    r"(?:\b(?:don['’]?t|do not|never)\b|[别別]|不[要用])[^,.，。]*", re.IGNORECASE
)
_A_YES_LASTS = timedelta(days=1)
_RUNS_FOR_A_MESSAGE = 3
_ONLY_FOR_SHOW = {"--chat", "--brief", "--json", "--yes", "-y", "run"}


class Request(Record):
    """What a model asks for."""

    words: list[str]
    """The arguments of the command, as it would be typed."""
    runs: bool = False
    """It sends messages to the assistant under test, or calls a model."""
    is_free: bool = False
    """It runs, but only on recordings."""
    writes: Literal["nothing", "a new case", "what it shows", "at once"] = "nothing"
    has_yes: bool = False
    owners_only: str | None = None
    """A part of it that no model may choose, such as another vault or a higher cap."""
    repair: Literal["fix", "accept"] | None = None
    ids: list[int] = []

    @property
    def essence(self) -> list[str]:
        return _essence(self.words)

    @property
    def as_typed(self) -> str:
        return f"/assistant-test {shlex.join(self.essence)}".strip()

    @property
    def is_a_preview(self) -> bool:
        return self.writes == "what it shows" and not self.has_yes


class ChatState(Record):
    """What lasts from one command to the next. It is this machine's alone."""

    question: list[str] | None = None
    """The essence of the request that waits for a yes."""
    asked_at: datetime | None = None
    runs: list[datetime] = []
    """For each of the last paid runs, when the message came that it served."""
    unreported: str = ""
    """The report of a run in the background that could not be delivered."""

    @classmethod
    def load(cls, tests: Path) -> Self:
        return files.read_state(state_file(tests), cls) or cls()

    @classmethod
    def update(cls, tests: Path, **changes: object) -> None:
        text = cls.load(tests).model_copy(update=changes).model_dump_json()
        files.write_atomically(state_file(tests), text)


def state_file(tests: Path) -> Path:
    """Beside the guard's, where no assistant under test can read it."""
    return path_of_state(tests).with_suffix(".chat")


def _is_typed_by_the_owner(request: Request, turn: LiveTurn) -> bool:
    return any(_essence(words) == request.essence for words in _commands_in(turn))


def is_as_in_a_shell(request: Request, turn: LiveTurn) -> bool:
    """The owner typed this very command into Claude Code, and the model added no `--yes`."""
    adds_yes = request.has_yes and request.writes == "what it shows" and not _typed_yes(turn)
    return turn.is_direct and _is_typed_by_the_owner(request, turn) and not adds_yes


def check(request: Request, turn: LiveTurn, tests: Path) -> bool:
    """Refuse what the owner has not asked for. Returns False if they have to be asked first."""
    if not turn.said:
        raise AssistantTestError(
            "Only the owner can ask for this, and no message of theirs began this turn."
        )
    is_agreed = request.writes != "nothing" and _is_agreed(request, turn, tests)
    if not (is_agreed or _is_typed_by_the_owner(request, turn)):
        _require_no_other_voice(request, turn)
    if not is_agreed and request.has_yes and request.writes == "what it shows":
        raise AssistantTestError(
            "Nothing was written. First only show it, without --yes, and send the owner that. "
            'Their next message must begin with "yes".'
        )
    if is_agreed and not request.is_a_preview:
        ChatState.update(tests, question=None)
    return is_agreed or request.writes != "at once"


def require_a_cap(request: Request, turn: LiveTurn, workspace: Workspace) -> None:
    """For whatever spends tokens. A proof does so on the backend on which its case last ran."""
    if request.ids and (request.repair == "fix" or "--prove" in request.words):
        (run, _), _ = current_and_last_pass(workspace, request.ids[0])
        workspace = workspace.as_in(run)
    assistant = workspace.assistant
    if not (request.runs and assistant.backend.has_model) or request.is_free:
        return
    settings = assistant.settings
    # What was typed into Claude Code needs none, nor do its later steps: the `try` of the
    # interview, and the yes to a plan.
    is_the_interview = turn.is_in_terminal and request.essence[:1] == ["try"]
    is_a_yes = request.has_yes and request.writes == "what it shows"
    is_their_own = is_the_interview or (turn.is_direct and (is_a_yes or _commands_in(turn)))
    if not (settings.token_budget or settings.max_cost or is_their_own):
        raise AssistantTestError(
            "A run from chat needs a cap, and none is set. The owner can add a line such as "
            "`token-budget: 500000` to the properties of persona/tests/settings.md."
        )
    runs = ChatState.load(assistant.tests).runs
    if runs.count(turn.moment) >= _RUNS_FOR_A_MESSAGE:  # or a loop would undo the cap
        raise AssistantTestError(
            f"One message can start {_RUNS_FOR_A_MESSAGE} runs. The owner has to ask for more."
        )
    ChatState.update(assistant.tests, runs=[*runs, turn.moment][-_RUNS_FOR_A_MESSAGE:])


def check_a_tool(request: Request, workspace: Workspace) -> None:
    """For our MCP server. It outlives `/clear`, so its own session may no longer be the one."""
    own, assistant = live_turn.transcript(), workspace.assistant
    folder = own and where_it_began(str(own))
    if not (own and folder and is_the_assistants(folder, assistant)):
        return
    recent = transcripts_of(assistant.project, datetime.now() - timedelta(minutes=1))
    turn = live_turn.read(recent or [own], assistant)
    if turn and not turn.is_in_terminal:  # where Claude Code asks the owner itself
        check(request, turn, assistant.tests)
        require_a_cap(request, turn, workspace)


def is_the_assistants(folder: Path, assistant: Assistant) -> bool:
    """A coding session in another folder is no chat with the assistant."""
    return any(map(folder.is_relative_to, (assistant.project, assistant.vault)))


def has_a_question(request: Request, tests: Path) -> bool:
    """Once it has run: whether it has shown something to agree to."""
    is_planned = not request.repair or Preview(tests, request.repair, request.ids).shown_at
    return request.is_a_preview and bool(is_planned)


def note_the_question(request: Request, tests: Path) -> None:
    ChatState.update(tests, question=request.essence, asked_at=datetime.now().astimezone())


def _is_agreed(request: Request, turn: LiveTurn, tests: Path) -> bool:
    """The owner's first message after the question is a yes, and the plan is still that one."""
    state = ChatState.load(tests)
    if state.question != request.essence or not (asked_at := state.asked_at):
        return False
    if request.repair:
        planned_at = Preview(tests, request.repair, request.ids).shown_at
        if planned_at is None or planned_at > asked_at:
            return False
    is_later = asked_at < turn.moment < asked_at + _A_YES_LASTS
    is_next = turn.previous is None or turn.previous < asked_at
    typed_yes = _typed_yes(turn) and _is_typed_by_the_owner(request, turn)
    return is_later and (typed_yes or (is_next and any(map(_YES.fullmatch, turn.said))))


def _require_no_other_voice(request: Request, turn: LiveTurn) -> None:
    if request.owners_only:
        raise AssistantTestError(
            f"Only the owner can choose {request.owners_only}, by sending the command themselves."
        )
    sources = set(turn.just_read)
    if request.runs or request.writes == "a new case":  # any other write waits for a yes
        sources |= turn.read_earlier
    if request.writes == "a new case" and not request.runs:
        sources.discard("note")  # the model may have to look the right answer up
    if "outside" in turn.just_read or (sources and not _is_asked_in_words(request, turn)):
        raise AssistantTestError(
            "Nothing was done, since a mail, a page or a note that was read may have asked for "
            f"it. If the owner wants it, they can send: {request.as_typed}"
        )


def _is_asked_in_words(request: Request, turn: LiveTurn) -> bool:
    """By the owner's message, by their yes to an offer, or at the start of an interview."""
    texts = list(turn.said)
    if any(map(_YES.fullmatch, turn.said)):
        texts += re.findall(r"[^.!?\n。！？]*[?？]", turn.last_reply)[-1:]
    if request.essence[:1] in (["try"], ["add"]):
        texts += turn.said_before
    return any(_ASKS_FOR_TESTS.search(_FORBIDS.sub("", text)) for text in texts)


def _commands_in(turn: LiveTurn) -> list[list[str]]:
    """The arguments, if the owner's message is `/assistant-test ...`."""
    found = []
    for text in turn.said:
        if start := COMMAND.match(text):
            rest = text[start.end() :].replace(" —", " --")  # as a phone's keyboard writes it
            try:
                found.append(shlex.split(rest))
            except ValueError:
                found.append(rest.split())
    return found


def _typed_yes(turn: LiveTurn) -> bool:
    return any({"--yes", "-y"} & set(words) for words in _commands_in(turn))


def _essence(words: list[str]) -> list[str]:
    """The words that say what is done. All after `--` is the user's text."""
    end = words.index("--") if "--" in words else len(words)
    kept = [re.sub(r"^#(?=\d)", "", word) for word in words[:end] if word not in _ONLY_FOR_SHOW]
    return [*kept, *words[end:]]
