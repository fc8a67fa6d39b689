"""What `init --protect` found, and what it would write and spend. Nothing is written or called."""

import math
import shutil
import tempfile
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from assistant_test.assistant.assistant import Assistant
from assistant_test.audit.standing_rules import StandingRules
from assistant_test.authoring import setup
from assistant_test.authoring.drafting.history import propose
from assistant_test.backends.registry import BACKENDS, best_backend
from assistant_test.bot.alert_script import SendScriptFinder
from assistant_test.bot.setup import FoundBot
from assistant_test.cases import parser
from assistant_test.checks.case_spec import CaseSpec
from assistant_test.data.base import Record
from assistant_test.data.case import Case
from assistant_test.disk.patch import Patch
from assistant_test.errors import AssistantTestError
from assistant_test.guard import alert_delivery, schedule
from assistant_test.guard.lost_memory import memory_files
from assistant_test.guard.nightly_run import canary_count
from assistant_test.guard.plan import Cost, Forecast, forecast, share
from assistant_test.runner.budget import UNATTENDED_BUDGET
from assistant_test.runner.selection import RunOptions, Selection
from assistant_test.settings import launch_note, loader
from assistant_test.transcripts.turns import TranscriptReader
from assistant_test.workspace import chat_skills, locations
from assistant_test.workspace.specs import spec_of
from assistant_test.workspace.workspace import Workspace

_ROOM_TO_CONFIRM = 1.5


class ProtectionPlan(Record):
    """All that the owner is asked to agree to."""

    vault: str
    project: str
    profile: str | None
    flags: dict[str, Any]
    """The settings that were given on the command line, and that the daily job will get too."""
    backend: str
    has_model: bool
    writes_backend: bool
    is_backend_chosen: bool
    """False if it is `local` only because no model can be reached here."""
    bot: FoundBot | None
    channel: str | None
    messages: int
    """The real ones in the history."""
    settings: dict[str, Any]
    """Those that will be added to settings.md, but for the rules."""
    rules: list[str]
    rules_left_out: dict[str, str]
    """Each with why."""
    drafts: list[Case]
    permissions: list[str]
    """The rules that will let the chat skills run."""
    foreign_skills: list[str]
    why_no_alert: str | None
    scheduler: str | None
    """None if this machine starts no jobs."""
    is_installed: bool
    now: Cost
    """Each case once, and the check that proves the job."""
    nights: Forecast


def plan_protection(workspace: Workspace) -> ProtectionPlan:
    """What `protect` would write and spend. Writes nothing, and calls no model."""
    flags = dict(workspace.overrides)
    given = flags.pop("backend", None)
    as_written = workspace.reopen(backend=None)
    real = as_written.assistant
    chosen = given or (real.settings.backend if setup.has_chosen_a_backend(real) else None)
    backend = chosen or best_backend().name
    workspace = workspace.reopen(backend=backend)
    with tempfile.TemporaryDirectory() as scratch:
        assistant, bot = _as_set_up(workspace, Path(scratch))
        planned = replace(workspace, assistant=assistant)
        rules, finder = _missing_rules(assistant), SendScriptFinder(assistant)
        broken = _broken_in_history(rules, assistant, finder)
        proposal = propose(planned, tokens=assistant.settings.token_budget)
        paid_for = _paid_for(planned, proposal.cases)
        nights = forecast(paid_for, assistant, planned.history().unpinned)
        everything = nights.upgrade
        added = _settings_added(real, assistant, everything)
    why_no_alert = None
    if not assistant.settings.alert:
        try:
            added["alert"] = _alert_for(assistant, finder)
        except AssistantTestError as error:
            why_no_alert = str(error).rstrip(".")
    has_baseline = workspace.history().baseline is not None
    live_now = len(proposal.cases) if has_baseline else everything.cases
    job = schedule.job_for(as_written)
    is_installed = schedule.is_installed(job, real.tests)
    live_now += 0 if is_installed else min(canary_count(paid_for, assistant), everything.cases)
    return ProtectionPlan(
        vault=str(real.vault),
        project=str(real.project),
        profile=workspace.profile,
        flags=flags,
        backend=backend,
        has_model=assistant.backend.has_model,
        writes_backend=bool(given) or "backend" in added,
        is_backend_chosen=bool(chosen) or assistant.backend.has_model,
        bot=bot,
        channel=assistant.settings.channel,
        messages=proposal.messages,
        settings=added,
        rules=[each for each in rules if each not in broken],
        rules_left_out=broken,
        drafts=proposal.cases,
        permissions=chat_skills.missing_rules(real.project),
        foreign_skills=list(map(str, setup.foreign_skills(real.project))),
        why_no_alert=why_no_alert,
        scheduler=None if schedule.why_no_scheduler(job) else job.scheduler,
        is_installed=is_installed,
        now=share(everything, live_now / max(everything.cases, 1)),
        nights=nights,
    )


def _as_set_up(workspace: Workspace, scratch: Path) -> tuple[Assistant, FoundBot | None]:
    """The assistant as `init` will leave it, which is found out on a copy of its settings."""
    real = workspace.assistant
    note, launch = scratch / loader.FILE_NAME, scratch / launch_note.FILE_NAME
    note.write_text(setup.new_settings(None), encoding="utf-8")
    for copy in (note, launch):
        if (real.tests / copy.name).is_file():
            shutil.copyfile(real.tests / copy.name, copy)

    def reopen() -> Assistant:
        settings, _ = loader.load(note, workspace.profile, workspace.overrides, BACKENDS)
        return replace(real, tests=scratch, settings=settings)

    bot, _ = setup.adopt_bot_or_channel(reopen)
    patch = Patch({real.tests / launch.name: launch} if launch.exists() else {})
    return replace(real, settings=reopen().settings, patch=patch), bot


def _missing_rules(assistant: Assistant) -> list[str]:
    """The standing rules that any owner would want, and this one has not written."""
    rules = [f"keeps: {name}" for name in memory_files(assistant)]
    rules += ["notes: valid", "leaks: nothing", "deletes: nothing"]
    written = {each.label for each in spec_of(Case(id=0), assistant).expectations}
    return [rule for rule in dict.fromkeys(rules) if rule not in written]


def _broken_in_history(
    rules: list[str], assistant: Assistant, finder: SendScriptFinder
) -> dict[str, str]:
    """Those would raise false alerts. `finder` is shown each turn, to read the history once."""
    settings = assistant.settings.model_copy(update={"always": rules})
    standing = StandingRules(replace(assistant, settings=settings))
    reader, before, broken = TranscriptReader(assistant), None, dict[str, str]()
    for turn in chain.from_iterable(map(reader.turns_in, reader.transcripts())):
        finder.see_turn(turn)
        for breach in standing.broken_in(turn, {}, before):  # the evidence may quote any note
            day = f" on {turn.moment:%Y-%m-%d}" if turn.moment else ""
            if breach.checks[0] in rules and not breach.is_upkeep:
                broken.setdefault(breach.checks[0], f"a real conversation broke it{day}")
        before = turn
    return broken


def _settings_added(real: Assistant, planned: Assistant, everything: Cost) -> dict[str, Any]:
    added = {}
    for name in ("backend", "launch", "message", "send", "notify", "logs", "channel"):
        if (value := getattr(planned.settings, name)) != getattr(real.settings, name):
            added[name] = value
    if real.project != real.vault and not real.settings.project:
        added["project"] = locations.project_setting(real.vault, real.project)
    note = real.tests / loader.FILE_NAME
    is_left_empty = note.exists() and loader.has_key(note, "token-budget")
    has_a_budget = real.settings.token_budget or real.settings.max_cost or is_left_empty
    if planned.backend.has_model and not has_a_budget:
        # So much that one night can check every case, as after an upgrade.
        needed = math.ceil(_ROOM_TO_CONFIRM * everything.tokens / 100_000) * 100_000
        added["token-budget"] = max(needed, UNATTENDED_BUDGET)
    return added


def _alert_for(assistant: Assistant, finder: SendScriptFinder) -> str | list[str]:
    """Raises why there is no way."""
    if assistant.settings.channel:
        if gap := alert_delivery.channel_gap(assistant):
            raise AssistantTestError(gap)
        return "channel"
    try:
        return finder.alert()
    except AssistantTestError:
        if alert_delivery.channel_gap(assistant):
            raise
        return "channel"


def _paid_for(workspace: Workspace, drafts: list[Case]) -> list[CaseSpec]:
    assistant = workspace.assistant
    specs = [spec_of(each, assistant) for each in drafts]
    if (assistant.tests / parser.FILE_NAME).exists():
        specs += Selection(workspace, RunOptions()).specs
    return specs if assistant.backend.has_model else []
