"""The two screens of `init --protect`: its plan, and what came of it."""

import json
from collections import Counter

from assistant_test.guard.job_start import SET_TIME
from assistant_test.guard.plan import Cost
from assistant_test.protection.plan import ProtectionPlan
from assistant_test.protection.steps import Protection
from assistant_test.report.page import Block, Page
from assistant_test.report.wording import tokens_or_dollars
from assistant_test.text.strings import clip, plural
from assistant_test.workspace.chat_skills import RULES_FILE


def show_plan(page: Page, plan: ProtectionPlan) -> None:
    _found(page.always("Found"), plan)
    _to_do(page.always("It will"), plan)
    cost = page.always("Cost")
    if not plan.has_model:
        cost.line(f"Nothing. The {plan.backend} backend watches no model.", indent=2)
    else:
        cost.line(f"Now: {_about(plan.now)}.", indent=2)
        cost.line(f"Tonight: {_about(plan.nights.quiet_night)}.", indent=2)
        cost.line(f"A month: {_about(plan.nights.month)}.", indent=2)
        cost.line(f"Each upgrade adds {_about(plan.nights.upgrade)}.", indent=2)
    warnings = [*(plan.bot.warnings if plan.bot else []), *map(about_foreign, plan.foreign_skills)]
    if plan.why_no_alert:
        warnings.append(f"No alert can reach you: {plan.why_no_alert}.")
    if not (plan.scheduler or plan.is_installed):
        warnings.append("This machine starts no jobs, so that step will be left to you.")
    if not plan.has_model and plan.is_backend_chosen:
        warnings.append("To guard what the model does, give --backend claude-code.")
    for warning in warnings:
        page.always("Note").line((warning, "yellow"), indent=2)
    page.always().line("")


def about_foreign(skill: str) -> str:
    return (
        f"{skill} is an older skill that is not ours, so the chat cannot reach this program. "
        "`assistant-test init --force` replaces it, and keeps a copy."
    )


def _found(block: Block, plan: ProtectionPlan) -> None:
    block.verbatim(f"  Vault: {plan.vault}")
    if plan.project != plan.vault:
        block.verbatim(f"  Project: {plan.project}")
    if plan.bot and plan.bot.launch:
        block.line(f"Your bot. {'; '.join(plan.bot.launch)}", indent=2)
    if plan.channel:
        block.line(f"Your channel: {plan.channel}", indent=2)
    if plan.messages:
        block.line(f"{plural(plan.messages, 'message')} in your history", indent=2)
    else:
        block.line("No history, so the drafts come from your skills and notes", indent=2)


def _to_do(block: Block, plan: ProtectionPlan) -> None:
    def step(text: str, details: list[str]) -> None:
        block.line(f"- {text}", indent=2)
        for detail in details:
            block.line(detail, indent=6)

    step(f"Test on the {plan.backend} backend, in dry runs that change and send nothing", [])
    if plan.drafts:
        routes = Counter(case.expect_skill or case.section or "other" for case in plan.drafts)
        listed = ", ".join(f"{name} ({count})" for name, count in routes.items())
        step(f"Try {plural(len(plan.drafts), 'draft')}, and keep those that pass:", [listed])
    if plan.settings:
        lines = [f"{key}: {_spelled(key, value)}" for key, value in plan.settings.items()]
        step("Add to persona/tests/settings.md:", lines)
    if plan.rules:
        step("Add these rules, unless a case breaks one:", ["; ".join(plan.rules)])
    for rule, why in plan.rules_left_out.items():
        step(f"Leave out `{rule}`: {why}", [])
    if plan.permissions:
        step(f"Install the chat skills, and allow them in {RULES_FILE}:", plan.permissions)
    if plan.scheduler and not plan.is_installed:
        step(f"Have {plan.scheduler} run the guard every night at {SET_TIME}", [])
    if not plan.why_no_alert:
        unless = ", unless one has reached you" if plan.is_installed else ""
        step(f"Send you a test alert{unless}", [])


def _spelled(key: str, value: object) -> str:
    """The alert is shown whole, since it really runs."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return clip(" ".join(text.split()), 60) if key == "message" else text


def _about(cost: Cost) -> str:
    return f"about {tokens_or_dollars(round(cost.tokens, -3) or cost.tokens, cost.cost_usd)}"


def show_outcome(page: Page, outcome: Protection) -> None:
    for line in outcome.done:
        page.always("Done").line(line, indent=2)
    for line in outcome.notes:
        page.always("Note").line(line, indent=2)
    for step in outcome.steps_left:
        page.always("Left to do").verbatim(f"  {step}", "yellow")  # it may end in a command
    if not outcome.protected:
        verdict = "Your assistant is not protected yet. After that, run this command again."
    elif outcome.plan.has_model:
        verdict = "Your assistant is protected."
    else:
        verdict = "Your notes and scripts are protected. No model is watched."
    page.always("").line((verdict, "bold"))
