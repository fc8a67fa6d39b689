"""What the judge is shown of a conversation before the turn that it judges."""

from collections import deque

from assistant_test.data.conversation import Message
from assistant_test.data.trace import ToolCall, Trace
from assistant_test.text.strings import clip

_WHOLE = 3
_REMEMBERED = 40
_LONGEST = 2_000


class EarlierTurns:
    """The last few are whole. Of the others it keeps the deeds, which a reply may still claim."""

    def __init__(self) -> None:
        self._traces: deque[Trace] = deque(maxlen=_REMEMBERED)

    def add(self, trace: Trace) -> None:
        self._traces.append(trace)

    def before(self, trace: Trace) -> Trace:
        """That trace, with these in front of it as a case has its `Before` messages."""
        said, calls = list[Message](), list[ToolCall]()
        for age, each in enumerate(self._traces, start=-len(self._traces)):
            is_whole, own = age >= -_WHOLE, each.calls or []
            for message in (each.conversation or []) if is_whole else ():
                place = len(calls) + message.after_calls
                text = clip(message.text, _LONGEST)
                update = {"text": text, "earlier": True, "after_calls": place}
                said.append(message.model_copy(update=update))
            for call in own:
                if is_whole or call.to_write or not (call.looks_up or call.outcome == "captured"):
                    calls.append(_shortened(call, _LONGEST if is_whole else _LONGEST // 10))
        for message in trace.conversation or []:
            said.append(
                message.model_copy(update={"after_calls": len(calls) + message.after_calls})
            )
        return trace.model_copy(update={"conversation": said, "calls": calls + (trace.calls or [])})


def _shortened(call: ToolCall, most: int) -> ToolCall:
    given = {
        k: clip(each, most) if isinstance(each, str) else each for k, each in call.input.items()
    }
    update = {"input": given, "output": clip(call.output or "", most), "earlier": True}
    return call.model_copy(update=update)
