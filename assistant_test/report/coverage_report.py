"""Coverage in the terminal, in a chat, and as the note persona/tests/coverage.md."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from assistant_test.catalog.sections import START
from assistant_test.data.experiments import Coverage, CoveredPart
from assistant_test.report.brief import Brief, brief_of
from assistant_test.report.experiment_report import spending_line
from assistant_test.report.markdown import (
    callout,
    fenced,
    inert,
    labelled_chart,
    save_note,
    table,
    wikilink,
)
from assistant_test.report.page import Page, Rank
from assistant_test.text.strings import plural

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


def _columns(found: Coverage) -> list[str]:
    return [
        "Part",
        "Tokens",
        "Always",
        "Cases",
        *(["Uses", "Cost"] if found.days else []),
        "Protected",
    ]


def _row(part: CoveredPart, found: Coverage) -> list[str]:
    tokens = [f"{each:,}" if each else "-" for each in (part.tokens, part.tokens_every_message)]
    about = "~" if part.cost_is == "estimated" else ""
    use = [f"{part.uses or 0:,}", "-" if part.cost_usd is None else f"{about}${part.cost_usd:.2f}"]
    protected = {True: f"by #{part.missed_by}", False: "no", None: "-"}[part.protected]
    name = part.name if part.kind in ("section", "tool") else f"{part.name} ({part.kind})"
    return [name, *tokens, str(len(part.cases)), *(use if found.days else []), protected]


def _unmissed(found: Coverage) -> list[CoveredPart]:
    """A skill that has sections is spoken for by those."""
    divided = {each.name.partition("#")[0] for each in found.parts if each.heading}
    return [each for each in found.parts if each.protected is False and each.name not in divided]


def _next_steps(part: CoveredPart) -> list[str]:
    return [
        f"generate --part {shlex.quote(part.name)}",
        f"compare {shlex.quote(f'without:{part.name}')}",
    ]


def show_coverage(page: Page, found: Coverage) -> None:
    shown = found.parts if page.limits.verbose else found.parts[:_LISTED]
    block = page.detail(Rank.CONTEXT).table(_columns(found), [_row(each, found) for each in shown])
    if rest := len(found.parts) - len(shown):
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
    return save_note(found, tests / FILE_NAME, _SIGN, _sections(found))


def _sections(found: Coverage) -> Iterator[str]:
    yield callout(
        "info", inert(_summary(found)), list(map(inert, [_method(found), *_spending(found)]))
    )
    yield from (inert(str(each)) for each in found.problems)
    if unmissed := _unmissed(found):
        yield "## No case would miss"
        yield f"{_MEANING} Write a test for it, or see what it does. Start with the first:"
        yield fenced("\n".join(f"assistant-test {each}" for each in _next_steps(unmissed[0])), "sh")
        yield from _first_and_the_rest(unmissed)
    elif unreached := [each for each in found.parts if not each.cases]:
        yield "## No case reaches"
        yield "Write a test for each. Start with the first:"
        yield fenced(f"assistant-test {_next_steps(unreached[0])[0]}", "sh")
        yield from _first_and_the_rest(unreached)
    heaviest = sorted(found.parts, key=lambda each: -each.tokens_every_message)
    weights = {
        each.name: each.tokens_every_message for each in heaviest if each.tokens_every_message
    }
    if weights:
        yield "## Loaded with every message"
        yield labelled_chart("Tokens", weights)
    lines = table(_columns(found), [_row(each, found) for each in found.parts]).split("\n")
    for at, part in enumerate(found.parts, start=2):
        if link := _link(part):
            name = inert(_row(part, found)[0])
            lines[at] = lines[at].replace(name, link.replace("|", r"\|"), 1)
    yield callout(
        "info", f"All {plural(len(found.parts), 'part')}", ["\n".join(lines)], folded=True
    )


def _first_and_the_rest(parts: list[CoveredPart]) -> Iterator[str]:
    names = [_link(each) or inert(each.name) for each in parts]
    yield "\n".join(f"- {name}" for name in names[:_FIRST])
    if rest := names[_FIRST:]:
        yield callout("info", f"{len(rest)} more", [" · ".join(rest)], folded=True)


def _link(part: CoveredPart) -> str | None:
    if not part.note:
        return None
    heading = re.sub(r" \(\d+\)$", "", part.heading or "").replace(START, "")
    return wikilink(part.note.removesuffix(".md"), heading, part.name.replace("#", " › "))
