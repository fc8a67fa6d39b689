"""Coverage in the terminal, in a chat, and as the note persona/tests/coverage.md."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from assistant_test.data.experiments import Coverage, CoveredPart
from assistant_test.report import markdown as md
from assistant_test.report.brief import Brief, brief_of
from assistant_test.report.experiment_report import spending_line
from assistant_test.report.page import Page, Rank
from assistant_test.text.strings import plural
from assistant_test.workspace.parts import START

FILE_NAME = "coverage.md"
_SIGN = r"^> \[!\w+\] Coverage: "
_MEANING = (
    "A part that no case would miss either lacks a test or is dead weight. That does not make it "
    "safe to delete."
)
_LISTED = 25
_FIRST = 5


def _summary(found: Coverage) -> str:
    reached = sum(bool(each.cases) for each in found.parts)
    verb = "reaches" if found.cases == 1 else "reach"
    text = f"{plural(found.cases, 'case')} {verb} {reached} of {plural(len(found.parts), 'part')}"
    tried = [each.protected for each in found.parts if each.protected is not None]
    protected = f"; {sum(tried)} of the {len(tried)} tried are protected" if tried else ""
    return f"Coverage: {text}{protected}"


def _method(found: Coverage) -> str:
    always = sum(each.tokens_every_message for each in found.parts)
    text = (
        f"About {always:,} tokens of these parts are loaded with every message. Tokens are "
        "estimated from a text's length; what hooks and scripts print is not counted."
    )
    if found.days:
        text += (
            f" Uses and costs cover {plural(found.days, 'day')}, at the API's "
            "prices. A skill's cost is measured, for its whole messages; one with ~ is estimated."
        )
    return text


def _table(found: Coverage, *, with_links: bool = False) -> tuple[list[str], list[list[str]]]:
    """Its header and its rows."""
    rows = []
    for part in found.parts:
        name = part.name if part.kind in ("section", "tool") else f"{part.name} ({part.kind})"
        row = [(with_links and _link(part)) or name]
        row += [f"{each:,}" if each else "-" for each in (part.tokens, part.tokens_every_message)]
        row.append(str(len(part.cases)))
        if found.days:
            about = "~" if part.cost_is == "estimated" else ""
            cost = "-" if part.cost_usd is None else f"{about}${part.cost_usd:.2f}"
            row += [f"{part.uses or 0:,}", cost]
        rows.append([*row, {True: f"by #{part.missed_by}", False: "no", None: "-"}[part.protected]])
    use = ["Uses", "Cost"] if found.days else []
    return ["Part", "Tokens", "Always", "Cases", *use, "Protected"], rows


def _unmissed(found: Coverage) -> list[CoveredPart]:
    """A skill that has sections is spoken for by those."""
    divided = {each.name.partition("#")[0] for each in found.parts if each.heading}
    return [each for each in found.parts if each.protected is False and each.name not in divided]


def _next_steps(part: CoveredPart) -> list[str]:
    name, variant = shlex.quote(part.name), shlex.quote(f"without:{part.name}")
    return [f"generate --part {name}", f"compare {variant}"]


def show_coverage(page: Page, found: Coverage) -> None:
    header, rows = _table(found)
    shown = rows[: page.cap(_LISTED)]
    block = page.detail(Rank.CONTEXT).table(header, shown)
    if rest := len(rows) - len(shown):
        block.line((f"… and {rest} more, in {FILE_NAME} or with --verbose", "dim"))
    page.detail(Rank.CONTEXT, "").line((_method(found), "dim"), hang=0)
    if unmissed := _unmissed(found):
        block = page.detail(Rank.DOUBT, "No case would miss")
        block.line(", ".join(each.name for each in unmissed), hang=0).line(_MEANING, hang=0)
        for step in _next_steps(unmissed[0]):
            block.verbatim(f"Next: assistant-test {step}")
    page.problems(found.problems)
    last = page.always("").line((f"{_summary(found)}.", "bold"), hang=0)
    for line in _spending(found):
        last.line(line, hang=0)


def _spending(found: Coverage) -> list[str]:
    stopped = [f"Not all was tried: {found.stopped_because}."] if found.stopped_because else []
    return [*stopped, spending_line(found)] if found.tested else []


@brief_of.register
def _coverage(found: Coverage) -> Brief:
    details, step = _spending(found), None
    if unmissed := _unmissed(found):
        details += [f"No case would miss: {', '.join(each.name for each in unmissed)}", _MEANING]
        step = ", or ".join(_next_steps(unmissed[0]))
    if unreached := [each.name for each in found.parts if not each.cases]:
        details.append(f"No case reaches: {', '.join(unreached)}")
    always = sum(each.tokens_every_message for each in found.parts)
    details.append(f"About {always:,} tokens (estimated) are loaded with every message.")
    details += [*(each.message for each in found.problems), f"The rest is in the note {FILE_NAME}."]
    return Brief(_summary(found), details, step)


def noted(found: Coverage, tests: Path) -> Coverage:
    return md.save_note(found, tests / FILE_NAME, _SIGN, _sections(found))


def _sections(found: Coverage) -> Iterator[str]:
    yield md.callout("info", _summary(found), _method(found), *_spending(found))
    yield md.problems(found.problems)
    if unmissed := _unmissed(found):
        advice = f"{_MEANING} Write a test for it, or see what it does."
        yield md.section("No case would miss", *_to_do(unmissed, advice, steps=2))
    elif unreached := [each for each in found.parts if not each.cases]:
        yield md.section("No case reaches", *_to_do(unreached, "Write a test for each.", steps=1))
    heaviest = sorted(found.parts, key=lambda each: -each.tokens_every_message)
    if loaded := [each for each in heaviest if each.tokens_every_message]:
        weights = {each.name: each.tokens_every_message for each in loaded}
        yield md.section("Loaded with every message", md.labelled_chart("Tokens", weights))
    table = md.table(*_table(found, with_links=True))
    yield md.callout("info", f"All {plural(len(found.parts), 'part')}", table, folded=True)


def _to_do(parts: list[CoveredPart], advice: str, steps: int) -> Iterator[str]:
    commands = (f"assistant-test {each}" for each in _next_steps(parts[0])[:steps])
    names = [_link(each) or each.name for each in parts]
    yield f"{advice} Start with the first:"
    yield md.fenced("\n".join(commands), "sh")
    yield md.bullets(names[:_FIRST])
    if rest := names[_FIRST:]:
        yield md.callout("info", f"{len(rest)} more", md.joined(" · ", rest), folded=True)


def _link(part: CoveredPart) -> str | None:
    heading = re.sub(r" \(\d+\)$", "", part.heading or "").replace(START, "")
    return part.note and md.wikilink(part.note, heading, part.name.replace("#", " › "))
