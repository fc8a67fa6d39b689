"""The changes between two runs that could have affected one case."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from assistant_test.cases.sameness import is_edited
from assistant_test.data.capabilities import Capabilities
from assistant_test.data.comparison import Cause, ReplayFinding
from assistant_test.data.result import CaseResult
from assistant_test.data.run import ALL_NOTES, Run
from assistant_test.data.trace import Trace
from assistant_test.stats.case_history import Past
from assistant_test.stats.input_changes import changed_keys, input_changes
from assistant_test.text.strings import clip, diff


def note_keys(result: CaseResult) -> set[str]:
    """The notes that a result read or changed, and the folders that it searched."""
    keys = set()
    for trace in _traces(result):
        changed = [effect.target for effect in trace.effects or [] if effect.on_file]
        keys |= {f"note:{path}" for path in (*(trace.reads or []), *changed, *trace.findings.files)}
        stated = (each.note for each in trace.findings.facts.values())
        keys |= {f"note:{path}" for path in (*stated, *trace.findings.attached)}
        keys |= {f"folder:{folder}" for folder in trace.searched}
        if trace.findings.links:
            keys.add(ALL_NOTES)
    return keys


def is_opaque(result: CaseResult) -> bool:
    """Whether it also depends on things that cannot be hashed."""
    return any(
        trace.ran_commands or trace.ran_hooks or trace.used_live_data or trace.findings.commands
        for trace in _traces(result)
    )


def dependencies(result: CaseResult, inputs: Mapping[str, str], backend: Capabilities) -> set[str]:
    traces = _traces(result)
    executed = any(trace.executed for trace in traces) or bool(result.before)
    skills = {name for trace in traces for name in (*trace.routes, *trace.loaded)} | {
        str(call.input.get("skill"))
        for trace in traces
        for call in trace.calls or []
        if call.name == "Skill"
    }
    wanted = ["description:", "instructions:", "model:", "agent:", "harness:"]
    if backend.has_model:
        wanted += ["settings:message", "date:pinned"]
    if any(each.lower().startswith("given") for each in result.checks_text):
        wanted.append("given:")
    if executed or backend.runs_hooks:
        wanted += ["config:", "settings:dry-run", "settings:hooks"]
    keys = {key for key in inputs if key.startswith(tuple(wanted))} | note_keys(result)
    if executed:
        keys |= {"date:pinned", "date:today", *(f"skill:{name}" for name in skills)}
        keys |= {f"settings:adapters.{name}" for name in skills}
        keys |= {f"settings:commands.{name}" for each in traces for name in each.findings.commands}
    if any(trace.findings.judgements for trace in traces):
        keys.add("settings:judge-model")
    if any(trace.ran_commands for trace in traces):  # they may read what their skill mentions
        mentioned = (inputs.get(f"mentions:{name}", "") for name in skills)
        keys |= {f"note:{path}" for paths in mentioned for path in paths.splitlines()}
    return keys


def _traces(result: CaseResult) -> list[Trace]:
    return [attempt.trace for attempt in result.attempts]


TextOf = Callable[[str], str | None]
"""Finds an earlier text by its hash."""
_MAX_DIFF = 2_000
_IF_REROUTED = (
    "description",
    "model",
    "agent",
    "instructions",
    "settings",
    "skill",
    "note",
    "date",
)
_OTHERWISE = ("note", "skill", "model", "agent", "settings", "instructions", "description", "date")


def causes_of(before: Past, after: Past, backend: Capabilities, text_of: TextOf) -> list[Cause]:
    (old_run, old), (new_run, new) = before, after
    if not old_run.inputs or not new_run.inputs:
        return []
    inputs = old_run.inputs | new_run.inputs
    old_keys = dependencies(old, inputs, backend)
    new_keys = dependencies(new, inputs, backend)
    involved = {
        *new.routes,
        *(name.casefold() for name in (old.actual_skill, new.actual_skill) if name),
    }
    if not backend.has_model and old.actual_skill == new.actual_skill:
        involved = set()  # with no model, a description can change nothing but the route
    causes, folders = list(_run_causes(old_run, new_run)), []
    for change in input_changes(old_run.inputs, new_run.inputs):
        key, kind, name = change.key, change.kind, change.name
        if (f"skill:{name}" if kind == "skill" else key) not in old_keys | new_keys:
            continue
        if kind == "folder" and key in old_keys & new_keys:
            folders.append(Cause(kind="note", name=name))
        elif kind == "given" and name.split("/")[-2] in " ".join(new.checks_text):
            causes.append(Cause(kind="settings", name=name.rstrip("/")))
        elif kind in ("note", "date", "settings"):
            causes.append(Cause.model_validate({"kind": kind, "name": name}))
        elif _is_relevant_text(kind, name, involved, backend):
            shown = _diff_of(key, old_run, new_run, text_of)
            causes.append(Cause.model_validate({"kind": kind, "name": name, "diff": shown}))
    # A searched folder is named only when no single note in it can be.
    if not any(cause.kind == "note" for cause in causes):
        causes += folders
    return _likeliest_first(dict.fromkeys(causes), old, new)


def _diff_of(key: str, old: Run, new: Run, text_of: TextOf) -> str | None:
    was, now = (text_of(run.inputs.get(key, "")) for run in (old, new))
    is_lost = key in old.inputs and key in new.inputs and None in (was, now)
    return None if is_lost else clip(diff(was or "", now or ""), _MAX_DIFF)


def _likeliest_first(causes: Iterable[Cause], old: CaseResult, new: CaseResult) -> list[Cause]:
    """What is particular to the case comes before what every case is shown."""
    order = _IF_REROUTED if old.actual_skill != new.actual_skill else _OTHERWISE
    return sorted(causes, key=lambda each: (order.index(each.kind), each.name != new.actual_skill))


def _run_causes(old: Run, new: Run) -> Iterator[Cause]:
    if new.model and old.model and new.model != old.model:
        yield Cause(kind="model", name=new.model)
    if new.agent and new.agent != old.agent:
        yield Cause(kind="agent", name=new.agent)


def _is_relevant_text(kind: str, name: str, involved: set[str], backend: Capabilities) -> bool:
    if kind == "description":
        return name.casefold() in involved
    # With no model, CLAUDE.md matters only through the descriptions that it lists.
    return kind == "skill" or (kind == "instructions" and backend.has_model)


def phrase(cause: Cause, winner: str | None) -> str:
    if cause.kind == "description" and cause.name == winner:
        return "whose description changed"
    return {
        "description": "the description of {} changed",
        "skill": "the skill {} changed",
        "model": "the model is now {}",
        "agent": "Claude Code is now {}",
        "date": "the date is now {}",
        "seen": "the model was shown something else in {}",
    }.get(cause.kind, "{} changed").format(cause.name)


def no_cause(before: Past, result: CaseResult) -> str:
    if not before[0].inputs:
        return "the earlier run did not record what it depended on"
    if is_edited(before[1], result):
        return "its row was edited"
    unseen = ", but it uses commands or live tools" if is_opaque(result) else ""
    return f"nothing changed that it is known to depend on{unseen}"


def unread_changes(before: Run, after: Run) -> Iterator[str]:
    """The files whose changed words only a model would act on."""
    for key in changed_keys({*before.inputs, *after.inputs}, before.inputs, after.inputs):
        kind, _, name = key.partition(":")
        is_rewritten = kind == "body" and key in before.inputs and key in after.inputs
        if is_rewritten or (kind == "instructions" and before.inputs):
            yield name


def seen_since(before: CaseResult, later: Iterable[CaseResult]) -> ReplayFinding | None:
    """What replaying the earlier result's own recording showed, in whichever later run did that."""
    found = (each.seen for each in later if each.seen and each.seen.recording == before.recording)
    return next(found, None)


def with_what_was_seen(causes: list[Cause], seen: ReplayFinding | None) -> list[Cause]:
    """A replay stops at the first difference. Among several changes, that may be a harmless one."""
    if not (difference := seen and seen.difference):
        return causes
    first = Cause(kind="seen", name=difference.place, diff=difference.diff)
    return [*causes, first] if len(causes) > 1 else [first, *causes]
