"""Why a case came out as it did, and which layer most likely owns the fault."""

import json
import shlex
from itertools import islice

from assistant_test.backends.registry import capabilities_of
from assistant_test.cases.sameness import is_edited
from assistant_test.data.base import Json, Record
from assistant_test.data.comparison import Cause
from assistant_test.data.experiments import Proof
from assistant_test.data.reason import Blame, Impact
from assistant_test.data.repairs import Course, ThenAndNow
from assistant_test.data.result import ROUTING, CaseResult
from assistant_test.data.run import Run
from assistant_test.data.status import Status
from assistant_test.data.trace import ToolCall, Trace
from assistant_test.errors import AssistantTestError
from assistant_test.results.text_versions import Archive
from assistant_test.stats.breakage import Breakage, breakage_of, outdates_the_row
from assistant_test.stats.case_history import Past, current_result, results_of, unedited_results_of
from assistant_test.stats.causes import causes_of, seen_since, with_what_was_seen
from assistant_test.text.strings import clip, diff, excerpt
from assistant_test.workspace.workspace import Workspace

_SHOWN_HISTORY = 10
_SEARCHED_HISTORY = 100
_MAX_TEXT = 2_000
_OWN_WORDS = "description"
"""The model words this argument anew each time, and it changes nothing."""
_BLAME_FOR_CAUSE: dict[str, Blame] = {
    "description": Blame.DESCRIPTION,
    "note": Blame.NOTE,
    "skill": Blame.SKILL,
    "settings": Blame.SET_UP,
    "instructions": Blame.SKILL,
    "model": Blame.MODEL_SERVICE,
    "agent": Blame.MODEL_SERVICE,
    "server": Blame.TOOL,
    "program": Blame.SKILL,
}


class LikelyOwner(Record):
    """The layer that most likely needs fixing, and why."""

    layer: Blame
    reason: str


class Earlier(Record):
    """How the case came out in an earlier run."""

    run: str
    status: Status
    actual_skill: str | None


class Explanation(Record):
    """All that is known about why one case came out as it did."""

    id: int
    run: str
    backend: str | None
    model: str | None
    result: CaseResult
    history: list[Earlier]
    """Newest first."""
    last_pass: str | None
    causes: list[Cause]
    """What changed since the last pass."""
    then_and_now: ThenAndNow | None = None
    owner: LikelyOwner | None
    """None for a case that passed."""
    commands: list[str]
    """To run the case again, and then its suite."""
    next_step: str | None = None
    """The arguments of the command to give next."""
    proof: Proof | None = None
    """What `--prove` found."""


def current_and_last_pass(workspace: Workspace, case_id: int) -> tuple[Past, Past | None]:
    """The result that stands for a case, and if that is no pass, the last that was."""
    store = workspace.store
    newest = next((run for run in workspace.runs_meant() if case_id in run.by_id), None)
    history = store.history_of(newest).unpinned if newest else None
    if history is None or not (past := current_result(case_id, history)):
        raise AssistantTestError(
            f"Case {case_id} has no saved result. Run `assistant-test {case_id}` first."
        )
    run, result = past
    earlier = unedited_results_of(result, store.history_of(run, before=True).unpinned)
    if result.status is Status.PASS:
        return past, None
    for then, old in islice(earlier, _SEARCHED_HISTORY):
        if old.status is Status.PASS and (then.mode != "routing" or not result.routing_pass):
            return past, (then, old)
    return past, None


def explain(workspace: Workspace, case_id: int) -> Explanation:
    past, last_pass = current_and_last_pass(workspace, case_id)
    (run, result), store = past, workspace.store
    recent = list(islice(results_of(case_id, store.history_of(run).unpinned), _SHOWN_HISTORY))
    backend, text_of = capabilities_of(run.backend), Archive(store.tests).text_of
    breakage = breakage_of(past, store.history_of(run, before=True).unpinned, backend, text_of)
    causes, owner, both = [], None, None
    if last_pass:
        causes = causes_of(last_pass, past, backend, text_of)
        if told := breakage.cause:  # what was edited after the case broke comes later
            causes.sort(key=lambda each: (each.kind, each.name) != (told.kind, told.name))
        causes = with_what_was_seen(causes, seen_since(last_pass[1], (each for _, each in recent)))
        causes = [_with_diff(each, last_pass[0], run, workspace) for each in causes]
        both = _then_and_now(last_pass[1], result)
    if result.status is not Status.PASS:
        layer, reason = _owner(breakage, passed_before=bool(last_pass))
        owner = LikelyOwner(layer=layer, reason=reason)
    suite = ["--suite", run.suite] if run.suite else []
    mode = ["routing"] if run.mode == "routing" else []
    return Explanation(
        id=case_id,
        run=run.name,
        backend=run.backend,
        model=run.model,
        result=result,
        history=[
            Earlier(run=each.name, status=found.status, actual_skill=found.actual_skill)
            for each, found in recent
        ],
        last_pass=last_pass[0].name if last_pass else None,
        causes=causes,
        then_and_now=both,
        owner=owner,
        commands=[
            command_for(workspace, run, *mode, str(case_id), *suite),
            command_for(workspace, run, *suite),
        ],
        next_step=_next_step(workspace, breakage, causes, passed_before=bool(last_pass)),
    )


def _next_step(
    workspace: Workspace, breakage: Breakage, causes: list[Cause], *, passed_before: bool
) -> str | None:
    result = breakage.result
    if any(case.id == result.id and is_edited(result, case) for case in workspace.cases):
        return str(result.id)
    if any(outdates_the_row(cause, result) for cause in told_once(causes)[:1]):
        return f"accept {result.id}"
    is_lost = result.status is Status.ERROR and not result.attempts and bool(causes)
    if not (passed_before and (is_lost or result.status in (Status.FAIL, Status.FLAKY))):
        return None
    # With no change to blame, as after drift, `fix` has nothing to undo.
    return f"fix {result.id}" if breakage.cause or is_lost else f"explain {result.id} --prove"


def _with_diff(cause: Cause, then: Run, now: Run, workspace: Workspace) -> Cause:
    """A saved result holds no diff of a note, since it may be shared."""
    assistant = workspace.assistant
    if cause.kind != "note" or not assistant.visibility.is_open(assistant.vault / cause.name):
        return cause
    text_of = Archive(assistant.tests).text_of
    was, is_now = (text_of(run.inputs.get(f"note:{cause.name}", "")) for run in (then, now))
    if was is None or is_now is None:
        return cause
    return cause.model_copy(update={"diff": clip(diff(was, is_now), _MAX_TEXT)})


def _then_and_now(passed: CaseResult, failed: CaseResult) -> ThenAndNow | None:
    """Lays the two attempts side by side, to show where they part."""
    then, now = passed.trace, failed.trace
    if then is None or now is None:
        return None
    shared, output_diff = 0, None
    for old, new in zip(then.calls or [], now.calls or [], strict=False):
        if _what_was_asked(old) != _what_was_asked(new):
            break
        if (old.outcome, old.output) != (new.outcome, new.output):
            output_diff = clip(diff(old.output or "", new.output or ""), _MAX_TEXT)
            break
        shared += 1
    return ThenAndNow(
        shared_steps=_steps(now)[:shared],
        then=_course(passed, then, shared),
        now=_course(failed, now, shared),
        output_diff=output_diff or None,
    )


def _course(result: CaseResult, trace: Trace, shared: int) -> Course:
    answer = None if trace.answer is None else clip(trace.answer_text, _MAX_TEXT)
    return Course(route=result.actual_skill, steps=_steps(trace)[shared:], answer=answer)


def _what_was_asked(call: ToolCall) -> tuple[str, Json]:
    """A file by its name in the vault, since a dry run's copy has a new path every time."""
    arguments = {name: value for name, value in call.input.items() if name != _OWN_WORDS}
    if "file_path" in arguments and (names := call.to_read or call.to_write):
        arguments["file_path"] = min(names, key=len)
    return call.name, arguments


def _steps(trace: Trace) -> list[str]:
    if trace.calls is None:  # no model: all that it does is to read
        return [f"Read {name}" for name in trace.reads or []]
    return list(map(_step, trace.calls))


def _step(call: ToolCall) -> str:
    name, arguments = _what_was_asked(call)
    values = (
        v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for v in arguments.values()
    )
    outcome = "" if call.outcome in ("ran", "stopped") else f" ({call.outcome})"
    return f"{name} {excerpt(', '.join(values), 120)}".rstrip() + outcome


def told_once(causes: list[Cause]) -> list[Cause]:
    """What the model was shown otherwise is no news if it is the edit of another cause."""
    edits = [line for each in causes if each.kind != "seen" for line in changed_lines(each.diff)]

    def is_news(cause: Cause) -> bool:
        lines = changed_lines(cause.diff)
        return not lines or not all(is_among(line, edits) for line in lines)

    return [each for each in causes if each.kind != "seen" or is_news(each)]


def changed_lines(shown: str | None) -> list[str]:
    """The lines of a diff that are added or taken out, each with its sign."""
    lines = (shown or "").splitlines()
    return [line for line in lines if line.startswith(("+", "-")) and line[1:].strip()]


def is_among(line: str, edits: list[str]) -> bool:
    """A tool's result may put a number or a path before a line of a file."""
    return any(each[0] == line[0] and each[1:].strip() in line for each in edits)


def _owner(breakage: Breakage, *, passed_before: bool) -> tuple[Blame, str]:
    """It blames a change only if the reports do."""
    result = breakage.result
    missed = next(iter(result.missed), None)
    evidence = missed.evidence if missed else ""
    if not result.status.observed:
        return (missed and missed.owner) or Blame.SET_UP, evidence
    if result.status is Status.FLAKY:
        return Blame.MODEL_SERVICE, "the same input both passed and failed"
    if cause := breakage.cause:
        layer = _BLAME_FOR_CAUSE.get(cause.kind, Blame.SET_UP)
        layer = Blame.FIXTURE if "/fixtures/" in cause.name else layer
        return layer, f"it passed until {cause}"
    if any(each.check == ROUTING and each.status is Status.FAIL for each in result.checks):
        return Blame.DESCRIPTION, f"the message {evidence}"
    return _owner_by_trace(breakage, passed_before=passed_before)


def _owner_by_trace(breakage: Breakage, *, passed_before: bool) -> tuple[Blame, str]:
    trace = breakage.result.trace
    if trace and (faults := trace.reasons_for(Impact.FAULT)):
        return faults[0].owner, faults[0].text
    for call in (trace and trace.calls) or []:
        if call.outcome == "fixture" and call.name.startswith(("mcp__", "Web")):
            return Blame.FIXTURE, f"{call.name} was answered by a recording"
    if trace and trace.used_live_data:
        return Blame.TOOL, "the reply rests on a live tool, whose data may have moved"
    if not passed_before:
        return Blame.CASE, "it has never passed as written, so check what it expects"
    if breakage.backend.has_model:
        return Blame.MODEL_SERVICE, "no change seems to bear on it, so the model may have drifted"
    if any(each.kind == "date" for each in breakage.causes):
        return Blame.CASE, "only the date has changed since it passed"
    return Blame.SKILL, "it used the right skill, and nothing that it reads has changed"


def command_for(workspace: Workspace, like: Run | None, *arguments: str) -> str:
    """The command to run again, with the backend, profile and one-off model of an earlier run."""
    assistant = workspace.assistant
    words = ["assistant-test", *arguments, "--vault", str(assistant.vault)]
    if assistant.project != assistant.vault:
        words += ["--project", str(assistant.project)]
    if like:
        # Naming the usual model would make the run a one-off, which later runs look past.
        flags = {"backend": like.backend, "model": like.one_off_model, "profile": like.profile}
        for flag, value in flags.items():
            if value:
                words += [f"--{flag}", value]
    return shlex.join(words)
