"""Notices that a case still passes, but does a kind of thing that it has not done before."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice, takewhile
from pathlib import PurePosixPath

from assistant_test.data.result import Attempt, CaseResult
from assistant_test.data.run import Run
from assistant_test.data.trace import Effect, Trace
from assistant_test.stats.case_history import LOOK_BACK, unedited_results_of

_WRITES, _COMMITS = "writes in", "commits"
_DATED = re.compile(r"20\d\d|^[WQ]?[\d\W月]+$")
_DEEPEST = 2
"""Below that, folders are often made as they are needed, such as one for each trip."""


def with_new_effects(result: CaseResult, runs: Iterable[Run]) -> CaseResult:
    """Each result hands on what is usual, so a new kind stays new until it is accepted."""
    tonight = kinds_in(result.attempts) if result.status.good else None
    usual = _usual(result, runs)
    if usual is None:
        usual = tonight
    if usual is None:
        return result
    new = sorted((tonight or set()) - usual)
    return result.model_copy(update={"usual_effects": sorted(usual), "new_effects": new})


def as_usual(result: CaseResult, kinds: Iterable[str]) -> CaseResult:
    """The result with these kinds no longer new. Once it is saved, later runs agree."""
    usual = sorted({*(result.usual_effects or []), *kinds})
    new = [each for each in result.new_effects if each not in usual]
    return result.model_copy(update={"usual_effects": usual, "new_effects": new})


def example_of(kind: str, result: CaseResult) -> str:
    """Such as `: it would delete kb/car.md`. Empty if the kind says all."""
    for attempt in result.attempts:
        for effect in attempt.trace.effects or []:
            if effect.on_file and _kind_of(effect) == kind:
                return f": it {effect}"
    return ""


def ids_by_new_effect(results: Iterable[CaseResult]) -> dict[str, list[int]]:
    ids: dict[str, list[int]] = {}
    for result in results:
        for effect in result.new_effects:
            ids.setdefault(effect, []).append(result.id)
    return ids


def can_be_undone(kind: str) -> bool:
    return kind.startswith(_WRITES) or kind == _COMMITS


def kinds_in(attempts: list[Attempt]) -> set[str] | None:
    """None if no attempt shows what it did."""
    traces = [each.trace for each in attempts if each.status.observed and each.trace.executed]
    shown = [trace for trace in traces if trace.effects is not None]
    return {kind for trace in shown for kind in _kinds(trace)} if shown else None


def _usual(result: CaseResult, runs: Iterable[Run]) -> set[str] | None:
    usual = None
    for _, earlier in islice(unedited_results_of(result, runs), LOOK_BACK):
        if earlier.usual_effects is not None:
            return {*earlier.usual_effects}
        if earlier.status.good and (kinds := kinds_in(earlier.attempts)) is not None:
            usual = kinds | (usual or set())
    return usual


def _kinds(trace: Trace) -> Iterator[str]:
    if trace.has_failed_hook:
        yield "meets a hook that fails"
    for tool in trace.asks_first:
        yield f"needs your approval for {tool}"
    if any(each.missed == "elsewhere" for each in trace.conversation or []):
        yield "sends a message to another chat"
    for effect in trace.effects or []:
        if not (effect.is_log or effect.is_a_hooks_log) and (kind := _kind_of(effect)):
            yield kind


def _kind_of(effect: Effect) -> str | None:
    if effect.removes:
        return f"deletes a file in {_folder_of(effect.target)}"
    match effect.kind:
        case "create" | "change" if not effect.is_folder:
            return f"{_WRITES} {_folder_of(effect.target)}"
        case "call":
            return f"calls {effect.target}"
        case "run":
            return f"runs {effect.target.partition(' ')[0]}"
        case "commit":
            return _COMMITS
        case "drop":
            return "drops a commit"
        case "push":
            return "pushes"
    return None


def _folder_of(path: str) -> str:
    """`daily/`, for `daily/2027/01/09.md`, since a new month is no new kind of place."""
    parts = PurePosixPath(path).parent.parts[:_DEEPEST]
    lasting = list(takewhile(lambda part: not _DATED.search(part), parts))
    return f"{PurePosixPath(*lasting)}/" if lasting else "the top folder"
