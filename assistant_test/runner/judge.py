"""Asks the judge about one statement, or replays what it said."""

import asyncio

from assistant_test.backends.base import Backend, Completion
from assistant_test.checks import judge
from assistant_test.data.look_ups import Judgement
from assistant_test.data.trace import Trace
from assistant_test.data.usage import Usage
from assistant_test.errors import AttemptError, describe
from assistant_test.replay.traffic import ModelTraffic, Player


async def judgement_of(
    statement: str,
    trace: Trace,
    backend: Backend,
    model: str | None,
    timeout: float,
    traffic: ModelTraffic,
) -> tuple[Judgement, Usage]:
    usage = Usage()
    try:
        async with asyncio.timeout(timeout):
            completion = await _ask_the_judge(statement, trace, model, traffic, backend)
        usage = completion.usage
        opinion = completion.parse(judge.Opinion)
    except (TimeoutError, AttemptError) as error:
        return Judgement(verdict="error", reason=describe(error), model=model), usage
    is_quoted = judge.is_quoted(opinion.quote, trace)
    return Judgement(**opinion.model_dump(), is_quoted=is_quoted, model=model), usage


async def _ask_the_judge(
    statement: str, trace: Trace, model: str | None, traffic: ModelTraffic, backend: Backend
) -> Completion:
    # The conversation has been compared already, and it holds all else that the judge is shown.
    texts = [statement, *(trace.said or []), *(f"{e}\n{e.detail}" for e in trace.effects or [])]
    asked = {"role": "user", "content": "\n".join(texts)}
    recorded = {"model": f"judge {model or ''}", "system": judge.INSTRUCTIONS, "messages": [asked]}
    if isinstance(traffic, Player):
        given = traffic.answer(recorded)
        return Completion(given["text"], Usage(**given["usage"]), given["stop_reason"])
    request = judge.request(statement, trace)
    done = await backend.complete(judge.INSTRUCTIONS, request, judge.Opinion, model)
    traffic.add(
        recorded,
        {"text": done.text, "usage": done.usage.model_dump(), "stop_reason": done.stop_reason},
    )
    return done
