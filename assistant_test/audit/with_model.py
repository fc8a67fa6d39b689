"""What `audit --with-model` adds: a judge for rules, and corrections in any language."""

from collections import deque
from collections.abc import Sequence
from pathlib import Path

from assistant_test.audit.incidents import is_the_assistants_work
from assistant_test.authoring.drafting.history import label_by_model
from assistant_test.backends.base import Backend
from assistant_test.data.conversation import Message
from assistant_test.data.look_ups import Judgement
from assistant_test.data.trace import ToolCall, Trace
from assistant_test.replay.traffic import ModelTraffic
from assistant_test.runner.budget import UNATTENDED_BUDGET, Budget
from assistant_test.runner.look_ups import judgement_of
from assistant_test.text.strings import clip
from assistant_test.transcripts.denied_notes import Censor
from assistant_test.transcripts.real_messages import MessageKind, RealMessage
from assistant_test.transcripts.turns import TranscriptReader
from assistant_test.workspace.workspace import Workspace

_WHOLE = 3
_REMEMBERED = 40
_LONGEST = 2_000
Judgements = dict[str, dict[str, Judgement]]
"""By turn, and then by statement."""


class ModelsHelp:
    """It helps for as long as the budget lasts."""

    def __init__(self, workspace: Workspace, backend: Backend) -> None:
        self._settings = settings = workspace.assistant.settings
        capped = {"token_budget": settings.token_budget or UNATTENDED_BUDGET}
        self.budget = Budget(settings.model_copy(update=capped))
        self.troubles: list[str] = []
        self._workspace = workspace
        self._backend = backend
        self._earlier: deque[Trace] = deque(maxlen=_REMEMBERED)

    async def begin(self, reader: TranscriptReader, path: Path) -> dict[str, MessageKind]:
        """Another conversation. Returns the kinds of its messages."""
        self._earlier.clear()
        if reader.since and path.stat().st_mtime < reader.since.timestamp():
            return {}
        labels, troubles = await label_by_model(
            reader, [path], self._workspace, self._backend, self.budget
        )
        self.troubles += troubles
        return labels

    async def judge(
        self, spell: list[RealMessage], statements: list[str], censor: Censor
    ) -> Judgements:
        judged: Judgements = {}
        for turn in (said.turn for said in spell if statements):
            is_wanted = is_the_assistants_work(turn)
            if is_wanted and (why := self.budget.why_spent):
                self.troubles.append(f"Not every turn was judged: {why}.")
                break
            own = self._workspace.redactor.record(censor.trace(turn.trace))
            trace = _after(self._earlier, own)
            self._earlier.append(own)
            for statement in statements if is_wanted else ():
                model, timeout = self._settings.judge_model, self._settings.timeout
                judgement, usage = await judgement_of(
                    statement, trace, self._backend, model, timeout, ModelTraffic(), turn.moment
                )
                judged.setdefault(turn.id, {})[statement] = judgement
                self.budget.charge(Trace(usage=usage))
        return judged


def _after(earlier: Sequence[Trace], trace: Trace) -> Trace:
    """That trace, with the earlier ones in front of it as a case has its `Before` messages.

    The last few are whole. Of the others it keeps the deeds, which a reply may still claim.
    """
    said, calls = list[Message](), list[ToolCall]()
    for age, each in enumerate(earlier, start=-len(earlier)):
        is_whole = age >= -_WHOLE
        for message in (each.conversation or []) if is_whole else ():
            text, place = clip(message.text, _LONGEST), len(calls) + message.after_calls
            update = {"text": text, "earlier": True, "after_calls": place}
            said.append(message.model_copy(update=update))
        for call in each.calls or []:
            if is_whole or call.to_write or not (call.looks_up or call.outcome == "captured"):
                calls.append(_shortened(call, _LONGEST if is_whole else _LONGEST // 10))
    for message in trace.conversation or []:
        said.append(message.model_copy(update={"after_calls": len(calls) + message.after_calls}))
    return trace.model_copy(update={"conversation": said, "calls": calls + (trace.calls or [])})


def _shortened(call: ToolCall, most: int) -> ToolCall:
    given = {k: clip(v, most) if isinstance(v, str) else v for k, v in call.input.items()}
    update = {"input": given, "output": clip(call.output or "", most), "earlier": True}
    return call.model_copy(update=update)
