"""Which parts of the assistant the cases and the real messages have reached."""

from collections import Counter, defaultdict
from datetime import datetime

from assistant_test.assistant.assistant import Assistant
from assistant_test.backends.prices import PriceList
from assistant_test.data.trace import Trace
from assistant_test.router.recognition import named_route
from assistant_test.text.strings import tokens_in
from assistant_test.transcripts.turns import TranscriptReader
from assistant_test.workspace.parts import Part

_MONTH = 30


class PartsUsed:
    """Which parts one trace shows to have been reached, or shown to the model."""

    def __init__(self, trace: Trace, assistant: Assistant) -> None:
        self._trace = trace
        self._has_model = trace.calls is not None
        calls = [call for call in trace.calls or [] if call.outcome != "refused"]
        named = [(named_route(assistant.catalog, call.name, call.input), call) for call in calls]
        self._taken = {*trace.routes, *trace.ambient, *trace.loaded}
        self._taken |= {route.name for route, _ in named if route}
        self._loaded = self._taken if trace.executed else set(trace.loaded)
        """An attempt that only routes stops before the skill's text is loaded."""
        self._tools = {call.name for call in trace.calls or []}
        self._commands = [str(call.input.get("command")) for call in calls if call.name == "Bash"]
        self._commands += (each.command for each in trace.programs)
        adapter = None if self._has_model else assistant.adapters.get(trace.route or "")
        if adapter and trace.executed:
            self._tools.add(adapter.tool or "")
            self._commands += adapter.script or []

    def has_reached(self, part: Part) -> bool:
        if part.kind in ("skill", "subagent"):
            return part.name in self._taken
        if part.kind == "tool":
            return part.name in self._tools
        if part.kind == "script":
            name = part.name.rpartition("/")[2]
            return any(name in command for command in self._commands)
        return self.was_shown(part)

    def was_shown(self, part: Part) -> bool:
        """Whether taking the part out could have changed anything for the model."""
        if not self._has_model or (part.route and part.route not in self._loaded):
            return False
        if (hook := part.hook) is None:
            return True
        has_fired = hook.fires_after(list(self._tools)) is not None
        return self._trace.ran_hooks and has_fired and not hook.uncontainable


class RealUse:
    """From the transcripts. With none, `days` is 0."""

    def __init__(self, parts: list[Part], assistant: Assistant) -> None:
        self.days = 0
        self.uses: Counter[Part] = Counter()
        self.costs: dict[Part, float] = defaultdict(float)
        self._assistant, self._prices = assistant, PriceList()
        self._tokens = {each: tokens_in(each.text) for each in parts}
        reader, now = TranscriptReader(assistant, _MONTH), datetime.now().astimezone()
        for turns in map(reader.turns_in, reader.transcripts()):
            for turn in turns:
                if turn.is_new and turn.trace.model:
                    self.days = max(self.days, min((now - (turn.moment or now)).days + 1, _MONTH))
                    self._add(turn.trace, turn.trace.model)

    def _add(self, trace: Trace, model: str) -> None:
        whole = self._prices.at_the_usual_rates(trace.usage, model).cost_usd
        input_alone = trace.usage.model_copy(update={"output": 0})
        of_input = self._prices.at_the_usual_rates(input_alone, model).cost_usd
        # A text is read again with each request, and each call leads to one more.
        requests = len(trace.calls or []) + 1
        used = PartsUsed(
            trace.model_copy(update={"ran_hooks": True, "loaded": []}), self._assistant
        )
        for part, tokens in self._tokens.items():
            has_reached = used.has_reached(part)
            self.uses[part] += has_reached
            if part.kind in ("skill", "subagent"):
                if has_reached and whole:
                    self.costs[part] += whole
            elif (has_reached or part.with_every_message) and of_input and tokens:
                self.costs[part] += of_input * min(tokens * requests / trace.usage.input, 1)
