"""The changes between two runs that could have affected one case."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePosixPath

from assistant_test.actions.rules import tool_name
from assistant_test.data.capabilities import Capabilities
from assistant_test.data.comparison import Cause, ReplayFinding
from assistant_test.data.input_marks import MISSING
from assistant_test.data.reason import Blame, Impact
from assistant_test.data.result import CaseResult
from assistant_test.data.run import ALL_NOTES, Run
from assistant_test.data.status import Status
from assistant_test.data.trace import Trace
from assistant_test.stats.case_history import Past
from assistant_test.stats.input_changes import (
    InputChange,
    Inputs,
    TextOf,
    changed_keys,
    input_changes,
    moves_between,
    skills_lost,
)
from assistant_test.stats.suspects import Evidence
from assistant_test.text.strings import clip, diff

_MAX_DIFF = 2_000
_FILE_OF_A_SKILL = re.compile(r"^=== (\S.*)\n", re.MULTILINE)
_CLAUDE_SETTINGS = re.compile(r"config:.*settings(\.local)?\.json")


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
    skills: set[str] = set()
    for trace in traces:
        called = (
            str(call.input.get("skill")) for call in trace.calls or [] if call.name == "Skill"
        )
        skills.update(trace.routes, trace.loaded, called)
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


def causes_of(before: Past, after: Past, backend: Capabilities, text_of: TextOf) -> list[Cause]:
    """The likeliest comes first."""
    (then, old), (now, new) = ((run.inputs, result) for run, result in (before, after))
    if not (then and now):
        return []
    old_keys, new_keys = (dependencies(each, then | now, backend) for each in (old, new))
    taken = (name.casefold() for name in (old.actual_skill, new.actual_skill) if name)
    involved = {*new.routes, *taken}
    suspects: dict[Cause, str | None] = dict.fromkeys(_upgrades(before, after))
    suspects |= dict.fromkeys(_newly_failing(old, new))
    explained: set[str | None] = set()
    for cause in (*moves_between(then, now, text_of), *skills_lost(then, now, text_of)):
        key = f"{cause.kind}:{cause.name}"
        is_needed = key in old_keys or (cause.kind == "skill" and cause.name.casefold() in involved)
        if is_needed and key not in suspects.values():  # a renamed skill is not also gone
            suspects[cause] = key
            explained |= {cause.name, cause.to}
    if not backend.has_model and old.actual_skill == new.actual_skill:
        involved = set()  # with no model, a description can change nothing but the route
    folders = {}
    for change in _changes(then, now, involved, backend):
        key, kind, name = change.key, change.kind, change.name
        needed_as = f"skill:{name}" if kind == "skill" else key
        if name in explained or needed_as not in old_keys | new_keys:
            continue
        if kind == "folder" and key in old_keys & new_keys:
            folders[Cause(kind="note", name=name)] = key
        elif kind == "given" and name.split("/")[-2] in " ".join(new.checks_text):
            suspects[Cause(kind="settings", name=name.rstrip("/"))] = key
        elif kind not in ("folder", "given"):
            suspects[_edit(change, then, now, text_of)] = key
    # A searched folder is named only when no single note in it can be.
    if not any(cause.kind == "note" for cause in suspects):
        suspects |= folders
    return Evidence(before, after, old_keys, text_of).ranked(suspects)


def _changes(
    before: Inputs, after: Inputs, routes: set[str], backend: Capabilities
) -> Iterator[InputChange]:
    """Without those that only follow from another, or that bear on other routes alone."""
    changes = list(input_changes(before, after))
    has_instructions = backend.has_model and any(each.kind == "instructions" for each in changes)
    has_settings = any(_CLAUDE_SETTINGS.fullmatch(each.key) for each in changes)
    for change in changes:
        key = change.key
        if change.kind == "description":
            # A route that is no skill is described in CLAUDE.md, which a model reads itself.
            is_a_skills = any(f"skill:{change.name}" in inputs for inputs in (before, after))
            counts = change.name.casefold() in routes and (is_a_skills or not has_instructions)
        elif key.startswith("config:") and not key.endswith((".json", ".md")):
            # A hook's script is hashed only while a setting names it.
            counts = (key in before and key in after) or not has_settings
        else:
            # With no model, CLAUDE.md matters only through the descriptions that it lists.
            counts = change.kind != "instructions" or backend.has_model
        if counts:
            yield change


def _edit(change: InputChange, before: Inputs, after: Inputs, text_of: TextOf) -> Cause:
    fields = {"kind": change.kind, "name": change.name}
    if change.key.startswith(("date:", "settings:")):  # values, of which no text is kept
        return Cause.model_validate(fields)
    hashes = [inputs.get(change.key, MISSING) for inputs in (before, after)]
    if MISSING in hashes:
        fields["change"] = "added" if hashes[0] == MISSING else "removed"
    was, now = ("" if each == MISSING else text_of(each) for each in hashes)
    # A result is saved in the synced vault, and may be shared, so it holds no note's diff.
    is_a_note = change.kind == "note" or (change.kind == "settings" and change.name.endswith(".md"))
    if not is_a_note and was is not None and now is not None:
        fields["diff"] = clip(diff(was, now), _MAX_DIFF)
        if change.kind == "skill" and (script := _only_script_changed(was, now)):
            fields["script"] = _last_parts(script)
    return Cause.model_validate(fields)


def _only_script_changed(was: str, now: str) -> str | None:
    """A skill's text is its body, and then each of its files under `=== PATH`."""
    old, new = (_FILE_OF_A_SKILL.split(text) for text in (was, now))
    files = [dict(zip(parts[1::2], parts[2::2], strict=True)) for parts in (old, new)]
    changed = changed_keys({*files[0], *files[1]}, *files)
    return changed[0] if old[0] == new[0] and len(changed) == 1 else None


def _upgrades(before: Past, after: Past) -> Iterator[Cause]:
    """One run may have several models, as when a bot has its own and a job has the default."""
    old, new = before[0], after[0]
    was, now = (result.trace and result.trace.model for _, result in (before, after))
    if not (was and now) and _models_in(old).isdisjoint(_models_in(new)):
        was, now = old.model, new.model
    if was and now and was != now:
        yield Cause(kind="model", name=now, was=was)
    if new.agent and new.agent != old.agent:
        yield Cause(kind="agent", name=new.agent, was=old.agent)


def _models_in(run: Run) -> set[str]:
    reported = (trace.model for result in run.results for trace in _traces(result))
    return set(filter(None, [run.model, *reported]))


def _newly_failing(old: CaseResult, new: CaseResult) -> Iterator[Cause]:
    """The servers and programs that worked for the case, and now do not."""
    then, now = old.trace, new.trace
    if then is None or now is None or new.status is Status.PASS:
        return
    used = {_server_of(call.name) for call in then.calls or []} - {None}
    down = {_server_of(tool_name(name, "any")): name for name in now.missing_servers}
    if now.calls and any(each.owner is Blame.TOOL for each in now.reasons_for(Impact.ERROR)):
        last = _server_of(now.calls[-1].name)  # the attempt ended with this call
        down.setdefault(last, last or "")
    for server, name in down.items():
        if server in used and name not in then.missing_servers:
            yield Cause(kind="server", name=name, change="failing")
    if now.has_failed_hook and not then.has_failed_hook:
        yield Cause(kind="hook", name="", change="failing")
    elif now.has_blocking_hook and not then.has_blocking_hook and _refusals(now) > _refusals(then):
        yield Cause(kind="hook", name="", change="blocking")
    failed_then = _scripts_that_failed(then)
    for name, has_failed in _scripts_that_failed(now).items():
        if has_failed and failed_then.get(name) is False:
            yield Cause(kind="program", name=name, change="failing")


def _scripts_that_failed(trace: Trace) -> dict[str, bool]:
    """For each script that ran, whether it ever failed."""
    failed: dict[str, bool] = defaultdict(bool)
    for program in trace.programs:
        if program.scripts:
            failed[_last_parts(next(iter(program.scripts)))] |= program.has_failed
    return failed


def _refusals(trace: Trace) -> int:
    return sum(call.outcome == "refused" for call in trace.calls or [])


def _server_of(tool: str) -> str | None:
    return tool.split("__")[1] if tool.startswith("mcp__") else None


def _last_parts(path: str) -> str:
    return "/".join(PurePosixPath(path).parts[-2:])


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


def may_be_harmless(causes: list[Cause]) -> bool:
    """Of the difference that a replay found. It stops at the first, which may be in the memory."""
    return len(causes) > 1 or any(each.is_unlikely and each.kind != "date" for each in causes)


def with_what_was_seen(causes: list[Cause], seen: ReplayFinding | None) -> list[Cause]:
    if not (difference := seen and seen.difference):
        return causes
    first = Cause(kind="seen", name=difference.place, diff=difference.diff)
    return [*causes, first] if may_be_harmless(causes) else [first, *causes]
