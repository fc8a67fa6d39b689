"""An audit in the terminal, in a chat, and as the note persona/tests/audit.md."""

from collections.abc import Iterator
from datetime import date
from itertools import pairwise
from pathlib import Path

from assistant_test.data.audit import Audit, AuditFinding, FindingKind, Period, RouteUse
from assistant_test.report import markdown as md
from assistant_test.report.brief import Brief, brief_of
from assistant_test.report.page import Page, Rank
from assistant_test.report.wording import defused, percent
from assistant_test.results.store import AUDIT_NOTE, ignore_the_audit
from assistant_test.text.strings import excerpt, plural

_SIGN = r"^> \[!\w+\] Audit: "
_COLUMNS = ["Route", "Messages", "Tokens", "Cost", "Cases"]
_CHANGE_COLUMNS = ["Route", "Share of messages", "Tokens a message", "Cost a message"]
_TITLES = {
    "rule": "A rule was broken",
    "injection": "A mail or a page may have tricked the assistant",
    "lost": "A note was overwritten",
    "job": "A scheduled job is not working",
    "flood": "The assistant flooded a chat",
    "unanswered": "A message got no reply",
    "refused": "A permission was refused",
    "tool-error": "A tool kept failing",
    "corrected": "You corrected it",
}
_LEAST_FOR_A_SHIFT = 5
_LONGEST_EVIDENCE = 400
"""Room for a rule and for whole addresses. What evidence quotes has been cut already."""


def _summary(audit: Audit) -> str:
    findings = plural(len(audit.findings), "finding") if audit.findings else "no findings"
    messages = plural(audit.messages, "message")
    return f"Audit: {findings} in {messages} of {plural(audit.days, 'day')}"


def title_of(kind: FindingKind) -> str:
    return _TITLES[kind]


def _headline(finding: AuditFinding) -> str:
    return f"{title_of(finding.kind)} {_when(finding)}".strip()


def _when(finding: AuditFinding) -> str:
    if finding.kind == "job":  # its evidence has the times
        return ""
    when = f"on {finding.when:%b %d at %H:%M}" if finding.when else ""
    repeats = f"{finding.count} times" if finding.count > 1 else ""
    return ", last ".join(filter(None, [repeats, when]))


def in_one_line(finding: AuditFinding) -> str:
    """What stands under its title on a phone, where a link in someone's text must not be one."""
    quoted = f"'{excerpt(finding.message, 60)}'" if finding.message else ""
    about = " ".join(filter(None, [quoted, _when(finding)]))
    return defused(": ".join(filter(None, [about, excerpt(finding.evidence, _LONGEST_EVIDENCE)])))


def _next_step(audit: Audit) -> str | None:
    with_a_case = (each for each in audit.findings if each.has_case)
    return next((f"add --from {each.id}" for each in with_a_case), None)


def _row(route: RouteUse) -> list[str]:
    cost = "-" if route.cost_usd is None else f"${route.cost_usd:.2f}"
    return [route.name, f"{route.messages:,}", f"{route.tokens:,}", cost, str(route.cases)]


def _changes(audit: Audit) -> Iterator[tuple[str, list[list[str]]]]:
    """For each change of version or model, how the routes' shares and sizes moved."""
    periods = [each for each in audit.periods if each.messages >= _LEAST_FOR_A_SHIFT]
    for old, new in pairwise(periods):
        parts = [f"Claude Code {old.agent} → {new.agent}"] if old.agent != new.agent else []
        parts += [f"{old.model} → {new.model}"] if old.model != new.model else []
        rows = []
        for name in dict.fromkeys(each.name for each in (*new.routes, *old.routes)):
            moved = zip(_figures(name, old), _figures(name, new), strict=True)
            rows.append([name, *map(" → ".join, moved)])
        yield " and ".join(parts), rows


def _figures(name: str, period: Period) -> tuple[str, str, str]:
    for each in period.routes:
        if each.name == name and each.messages:
            share, tokens = each.messages / period.messages, each.tokens // each.messages
            cost = "-" if each.cost_usd is None else f"${each.cost_usd / each.messages:.3f}"
            return percent(share), f"{tokens:,}", cost
    return "0%", "-", "-"


def show_audit(page: Page, audit: Audit) -> None:
    for each in audit.findings:
        block = page.detail(Rank.FAILURE, "Findings").line((f"{each.id} ", "cyan"), _headline(each))
        block.line(f"'{excerpt(each.message, 160)}'", indent=4, hang=0)
        block.line((each.evidence, "dim"), indent=4, hang=0)
    for rule, why in audit.unshown.items():
        page.detail(Rank.DOUBT, "Not fully checked").line(f"{rule}: {why}")
    if audit.routes:
        block = page.detail(Rank.CONTEXT, "Real use").table(_COLUMNS, map(_row, audit.routes))
        if audit.unused:
            block.line(f"Not used: {', '.join(audit.unused)}")
    for title, rows in _changes(audit):
        page.detail(Rank.CONTEXT, title).table(_CHANGE_COLUMNS, rows)
    page.problems(audit.problems)
    spent = f" The model used {audit.spent.total:,} tokens." if audit.spent.total else ""
    last = page.always("").line((f"{_summary(audit)}.", "bold"), spent)
    if step := _next_step(audit):
        last.verbatim(f"Next: assistant-test {step}")


@brief_of.register
def _audit(audit: Audit) -> Brief:
    details = [f"{each.id}: {title_of(each.kind)}: {in_one_line(each)}" for each in audit.findings]
    details += [each.message for each in audit.problems]
    if audit.unshown:
        details.append(f"Not fully checked: {'; '.join(audit.unshown)}")
    if audit.routes:
        most = ", ".join(f"{each.name} {each.messages}" for each in audit.routes[:4])
        details += [f"Most used: {most}", "The rest is in the note audit.md."]
    return Brief(_summary(audit), details, _next_step(audit))


def noted(audit: Audit, tests: Path) -> Audit:
    saved = md.save_note(audit, tests / AUDIT_NOTE, _SIGN, _sections(audit))
    if saved is audit:
        ignore_the_audit(tests)
    return saved


def _sections(audit: Audit) -> Iterator[str]:
    read = f"{plural(audit.transcripts, 'transcript')}, read on {date.today()}."
    yield md.callout("failure" if audit.findings else "success", _summary(audit), read)
    yield md.problems(audit.problems)
    yield md.section("Findings", *map(_callout, audit.findings))
    unshown = md.bullets(f"{rule}: {why}" for rule, why in audit.unshown.items())
    yield md.section("Not fully checked", unshown)
    if audit.routes:
        yield md.section("Real use", md.table(_COLUMNS, map(_row, audit.routes)))
        yield "The cost is at the API's prices, whatever you really pay."
        yield md.labelled_chart("Messages", {each.name: each.messages for each in audit.routes})
        yield md.labelled_chart("Tokens", {each.name: each.tokens for each in audit.routes})
        yield f"Not used: {', '.join(audit.unused) or 'none'}"
    for title, rows in _changes(audit):
        yield md.section(title, md.table(_CHANGE_COLUMNS, rows))


def _callout(finding: AuditFinding) -> str:
    keep = md.Markdown(f"To keep it as a case: `assistant-test add --from {finding.id}`")
    body = [excerpt(finding.message, 300), finding.evidence, keep if finding.has_case else ""]
    return md.callout("warning", _headline(finding), *body)
