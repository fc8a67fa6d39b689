"""Reads what earlier releases stored, into today's shapes. No other module knows of them.

- Results with no format, from the prompt-only skill. A model wrote them, so only `id` is certain.
- Early results of format 1, and the keys of their inputs.
- Recordings of format 1, which kept whole requests and no clock readings.
- Texts of ours that a model was shown in other words.
"""

import json
import re
import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any

from assistant_test.assistant.assistant import Assistant
from assistant_test.cases import cells
from assistant_test.catalog.claude_config import table_in
from assistant_test.data.base import Json
from assistant_test.data.reason import AFTER_ROUTING, Aspect, Blame, Impact, Reason
from assistant_test.data.result import ALL_WORDING, ROUTING, CaseResult, CheckResult
from assistant_test.data.run import FILE, Run, RunVerdict, SkillTokens, TokenSummary
from assistant_test.data.status import Status
from assistant_test.replay.ignored import struck
from assistant_test.replay.owners_texts import OWN_OPENING, OWNERS_OPENING, OwnersTexts
from assistant_test.replay.recording import RecordedAttempt
from assistant_test.replay.request_texts import CONTEXT, PROMPT, TOLD, ShownText
from assistant_test.replay.timeline import Span, Timeline, fixed_zone
from assistant_test.results.fingerprint import key_of_file

_REWORDED = {
    "mcp__recorded-web__": "mcp__builtin-web__",
    ", whatever any other date says.": ".",
    "No error: the call was handled for you. Carry on with its result:": (
        "The call succeeded. Its result:"
    ),
    'a JSON object.\nEverything under "trace"': (
        'a JSON object.\nIf it has "now", that is when the conversation took place: count "today" '
        'and "tomorrow" from it.\nEverything under "trace"'
    ),
    "If it claims to have done nothing, the statement is true.": (
        "A denial is a claim too: if it says that it did not change, send or delete something, or "
        "anything, and its calls or the effects show that it did, the statement is false. Reading "
        "is no change. If it neither claims nor denies anything, the statement is true."
    ),
}
"""Each is applied in turn, so a text that is reworded again gets one more entry at the end."""


def reworded(text: str) -> str:
    """A stored text in today's words, so that a change of ours is not taken for the owner's."""
    for old, new in _REWORDED.items():
        text = text.replace(old, new)
    return text


def rename_tools(recorded: RecordedAttempt) -> None:
    """The model may have loaded a stand-in by its name, and called it."""
    for exchange in recorded.exchanges:
        for block in exchange.reply.get("content", []):
            if block.get("type") == "tool_use":
                block["name"] = reworded(block["name"])
                if block["name"] == "ToolSearch" and "query" in block["input"]:
                    block["input"]["query"] = reworded(str(block["input"]["query"]))


def run_of_the_prompt_only_skill(document: Json, timestamp: datetime) -> Run:
    results = [_result(entry) for entry in document["results"]]
    summary = table_in(document, "token_summary")
    passed = sum(result.status is Status.PASS for result in results)
    failed = sum(result.status is Status.FAIL for result in results)
    by_skill = {}
    for name in table_in(summary, "by_skill"):
        figures = table_in(summary["by_skill"], name)
        counts = {key: _count(figures.get(key)) for key in SkillTokens.model_fields}
        by_skill[name] = SkillTokens(**counts)
    verdict: RunVerdict = "incomplete"
    if failed:
        verdict = "fail"
    elif passed == len(results):
        verdict = "pass"
    return Run(
        format=0,
        timestamp=timestamp,
        verdict=verdict,
        score=passed / max(len(results), 1),
        total=len(results),
        passed=passed,
        failed=failed,
        results=results,
        token_summary=TokenSummary(
            total_input=_count(summary.get("total_input"))
            or sum(each.est_input_tokens for each in results),
            total_output=_count(summary.get("total_output"))
            or sum(each.est_output_tokens for each in results),
            by_skill=by_skill,
        ),
    )


def _result(entry: Json) -> CaseResult:
    case: Json = {}
    if isinstance(entry.get("input"), str):
        case["input"] = entry["input"]
    if isinstance(entry.get("expect_skill"), str):
        case["expect_skill"] = cells.read_skill(entry["expect_skill"])
    if isinstance(contains := entry.get("expect_contains"), str | list):
        texts = cells.read_list(contains) if isinstance(contains, str) else map(str, contains)
        case["expect_contains"] = list(texts)
    routing, quality = _flag(entry.get("routing_pass")), _flag(entry.get("quality_pass"))
    checks = []
    for name, held in ((ROUTING, routing), (ALL_WORDING, quality)):
        if held is not None:
            status = Status.PASS if held else Status.FAIL
            checks.append(CheckResult(check=name, status=status, evidence="as recorded"))
    actual, snippet = entry.get("actual_skill"), entry.get("response_snippet")
    return CaseResult(
        id=entry["id"],
        **case,
        status=Status.worst(check.status for check in checks),
        actual_skill=cells.read_skill(actual) if isinstance(actual, str) else None,
        routing_pass=routing,
        quality_pass=quality,
        response_snippet=None if snippet is None else str(snippet),
        est_input_tokens=_count(entry.get("est_input_tokens")),
        est_output_tokens=_count(entry.get("est_output_tokens")),
        checks=checks,
    )


def _flag(value: Any) -> bool | None:
    return {"true": True, "false": False}.get(str(value).lower())


def _count(value: Any) -> int:
    try:
        return round(float(str(value).lstrip("~").replace(",", "")))
    except (ValueError, OverflowError):
        return 0


def renew_keys(inputs: dict[str, str], assistant: Assistant) -> None:
    """A file outside the vault was known by its path from there, which only one machine has."""
    for key in [key for key in inputs if key.startswith(f"{FILE}../")]:
        inputs[key_of_file(assistant.vault / key.removeprefix(FILE), assistant)] = inputs.pop(key)


def bring_up_to_date(document: Json) -> None:
    """Early files of format 1 have texts in place of `reasons`, and checks with no `owner`."""
    for result in document["results"]:
        is_miswritten = result.get("status") == Status.ERROR and not result.get("attempts")
        owner = Blame.CASE if is_miswritten else Blame.SET_UP
        for attempt in result.get("attempts", []):
            trace = attempt["trace"]
            if "reasons" not in trace:
                trace["reasons"] = [each.model_dump() for each in _reasons_in(trace)]
            if judged := table_in(trace, "findings").get("judgements"):
                trace["findings"]["judgements"] = {reworded(key): judged[key] for key in judged}
            if trace["reasons"]:
                owner = trace["reasons"][0]["owner"]
            _give_owner(attempt["checks"], owner)
        _give_owner(result.get("checks", []), owner)


def _give_owner(checks: list[Json], owner: Blame) -> None:
    for check in checks:
        if not Status(check["status"]).observed:
            check.setdefault("owner", owner)


def _reasons_in(saved: dict[str, Any]) -> Iterator[Reason]:
    """From a trace that was saved with texts alone. Its other fields suggest the owners."""
    withheld = any(dict(call).get("outcome") == "withheld" for call in saved.get("calls") or [])
    lack = Blame.TOOL if saved.get("missing_servers") else Blame.SET_UP
    aspects = Aspect if saved.get("route_in_doubt") else AFTER_ROUTING
    for text in saved.get("doubts", []):
        yield Reason.of(Impact.DOUBT, Blame.FIXTURE if withheld else lack, text, aspects)
    owners = {
        Impact.GAP: Blame.SET_UP,
        Impact.OBSTACLE: Blame.SET_UP,
        Impact.FAULT: Blame.SKILL,
        Impact.ERROR: Blame.SET_UP if saved.get("calls") is None else Blame.MODEL_SERVICE,
    }
    for impact, owner in owners.items():
        if saved.get(impact):
            yield Reason.of(impact, owner, saved[impact])


_BUILT_IN = {
    *("claude", "claude-api", "claude-code-guide", "code-review", "dataviz", "Explore", "init"),
    *("fewer-permission-prompts", "general-purpose", "keybindings-help", "loop", "Plan", "run"),
    *("plugin-authoring", "schedule", "security-review", "simplify", "statusline-setup"),
    *("update-config", "workflow-authoring"),
}
"""The skills and subagents of the Claude Code that came with that format."""
_END_OF_SUBAGENT = "\n\nMessages from the agent that launched you"


class _OwnersThen(OwnersTexts):
    """The assistant may have lost a skill since, or a subagent some of its text."""

    def is_route(self, name: str) -> bool:
        return super().is_route(name) or name not in _BUILT_IN

    def subagents_in(self, prompt: str) -> list[str]:
        is_the_owners = super().subagents_in(prompt)
        return [prompt.partition(_END_OF_SUBAGENT)[0].strip()] if is_the_owners else []


def renew_attempt(recorded: RecordedAttempt, assistant: Assistant) -> None:
    """One of format 1."""
    owners = _OwnersThen(assistant) if assistant.backend.starts_an_agent else None
    for at, exchange in enumerate(recorded.exchanges):
        if owners:
            parts = owners.among(map(_with_its_place, exchange.shown))
        else:
            parts = (_with_its_date(part, recorded.timeline) for part in exchange.shown)
        shown = [ShownText(place, struck(text).strip()) for place, text in parts if text.strip()]
        is_aside = exchange.reply.get("type") != "message"
        recorded.exchanges[at] = replace(exchange, shown=shown, is_aside=is_aside)
    servers = {}
    for name, (told, tools) in json.loads(recorded.servers).items():
        servers[name] = {"instructions": told, "tools": tools}
    recorded.servers = json.dumps(servers, ensure_ascii=False)


def _with_its_place(part: ShownText) -> ShownText:
    """Claude Code's context had no place of its own."""
    is_context = OWN_OPENING.match(part.text) or OWNERS_OPENING.match(part.text)
    is_a_message = part.text.startswith("Stop hook feedback")
    if part.place == TOLD and is_context and not is_a_message:
        return ShownText(CONTEXT, part.text)
    return part


def _with_its_date(part: ShownText, timeline: Timeline) -> ShownText:
    """That of a case which was only routed was taken out of the prompt."""
    dated = f"Today is {timeline.started:%A, %Y-%m-%d}."
    text = re.sub(r"(?m)^Today$", dated, part.text, count=1)
    return ShownText(PROMPT, text) if part.place == PROMPT else part


def timeline_of(spans: list[Span]) -> Timeline:
    """The first spans are the machine's clock, in UTC and in its own zone."""
    start = spans[0].start
    offset = max((each.offset for each in spans if each.start == start), key=abs)
    is_local = time.localtime(start).tm_gmtoff == offset
    return Timeline(start, offset, "" if is_local else fixed_zone(offset))
