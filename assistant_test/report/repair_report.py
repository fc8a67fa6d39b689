"""`fix` and `accept`, in the terminal and on a phone."""

from collections.abc import Iterator

from assistant_test.data.base import grouped
from assistant_test.data.repairs import Acceptance, AcceptedRow, FileFix, Fix
from assistant_test.data.status import Status
from assistant_test.report.brief import LIMIT, Brief, QuotedLine, brief_of
from assistant_test.report.experiment_report import spending_line
from assistant_test.report.explain_report import both_answers, edits_in_words, show_then_and_now
from assistant_test.report.page import Page, Rank, badge
from assistant_test.report.wording import defused, naming
from assistant_test.text.strings import excerpt, plural

_ACTIONS = {
    "edit": "In {file}:",
    "restore": "Bring back {file}",
    "remove": "Remove {file}, which is new",
    "move": "Move {moved_from} back to {file}",
}


def show_fix(page: Page, fix: Fix, *, with_change: bool = True) -> None:
    """The change is never cut to fit, since the owner agrees to what they see."""
    if with_change:
        page.always().line(badge(fix.status), f"#{fix.id} {fix.input}")
        if fix.new_values:
            page.always().line((_if_it_is_right(fix, "assistant-test"), "bold"))
        if fix.then_and_now:
            show_then_and_now(page, fix.then_and_now)
        if fix.proof and fix.files:
            page.detail(Rank.CONTEXT, "Proof").line(fix.proof.summary, hang=0)
        for file in fix.files:
            page.always("The fix").line(_action(file)).diff(file.diff, 2)
    if fix.proof and fix.proof.attempts:
        page.problems(fix.proof.problems)
        page.always("").line((spending_line(fix.proof), "dim"))
    if fix.rerun or not fix.files:
        style = "bold green" if fix.rerun is Status.PASS else "bold"
        page.always("").line((fix.summary, style), hang=0)
    for way in fix.advice:
        page.always().line(way)
    if fix.copies and fix.applied:
        page.always("The files as they were").verbatim(fix.copies)


def _if_it_is_right(fix: Fix, program: str) -> str:
    values = defused(excerpt(", ".join(fix.new_values), 80))
    return f"If the new value, {values}, is right, use this instead: {program} accept {fix.id}"


def _action(file: FileFix) -> str:
    if file.action == "edit" and not file.diff:
        return f"In {file.file}, put back the earlier line endings or secret values"
    return _ACTIONS[file.action].format(file=file.file, moved_from=file.moved_from)


@brief_of.register
def _fix(fix: Fix) -> Brief:
    if fix.rerun:
        names = ", ".join(file.file for file in fix.files)
        kept = [f"Changed: {names}. A copy from before is kept."] if fix.applied else []
        return Brief(fix.summary, [*kept, *fix.advice], fix.next_step)
    if fix.status is Status.PASS:
        return Brief(fix.summary)
    changes = [line for file in fix.files for line in _change_in_words(file)]
    story = [f"You ask: {excerpt(fix.input, 80)}", *both_answers(fix.then_and_now, 100)]
    verdict = f"{fix.summary} Nothing is changed yet." if fix.files else fix.summary
    # If something has to be cut, it is not what the owner agrees to.
    is_long = sum(map(len, changes)) > LIMIT // 3
    details = [*changes, *story] if is_long else [*story, *changes]
    if fix.new_values:
        return Brief(_if_it_is_right(fix, "/assistant-test"), [verdict, *details], fix.next_step)
    if fix.files:
        return Brief(verdict, details, fix.next_step, closing=fix.advice)
    return Brief(verdict, [*details, *fix.advice], fix.next_step)


def _change_in_words(file: FileFix) -> list[str]:
    if file.action != "edit" or not file.diff:
        return [f"{_action(file)}."]
    lines = list(edits_in_words(file.diff, file.file))
    count = [f"The fix makes {len(lines)} changes to {file.file}."] if lines[4:] else []
    return [*count, *lines] or [f"In {file.file}, put back the earlier blank lines."]


def show_acceptance(page: Page, found: Acceptance, *, with_change: bool = True) -> None:
    for row in found.rows if with_change else ():
        block = page.always("").diff(f"-{row.before}\n+{row.after}", 0)
        if row.answer:
            block.line((f"Its answer: {excerpt(row.answer, 300)}", "dim"))
    page.always("").line((_verdict(found), "bold"), hang=0)
    for line in _other_news(found):
        page.always().line(line)


@brief_of.register
def _acceptance(found: Acceptance) -> Brief:
    details = []
    groups = grouped(found.rows, lambda row: (_in_words(row), row.answer))
    for (change, answer), rows in groups.items():
        details.append(f"{naming(rows)}: {change}.")
        if answer and not found.applied:
            details.append(QuotedLine(f"It now says: {excerpt(answer, 160)}"))
    details += map(QuotedLine, _other_news(found))
    return Brief(_verdict(found), details, found.next_step)


def _verdict(found: Acceptance) -> str:
    count = plural(len(found.rows), "case")
    why = "".join(f"{each[0].upper()}{each[1:]}. " for each in found.moves)
    if found.applied and found.rows:
        return f"{why}Accepted: {count} updated, and not yet run again."
    if found.applied:
        return "Accepted. The guard will no longer warn you of this."
    if found.is_offered:
        what = f"update {count}" if found.rows else "stop the guard's warnings of this"
        return f"{why}This would {what}. Nothing is changed yet."
    return "Nothing was changed."


def _other_news(found: Acceptance) -> Iterator[str]:
    for case_id, kinds in found.usual.items():
        yield f"#{case_id}: from now on it is usual that it {' and '.join(kinds)}."
    for name in found.still_in_settings:
        yield f"settings.md also names {name}. Rename it there yourself."
    for each in found.left:
        yield f"#{each.id} is not accepted: {each.reason}."


def _in_words(row: AcceptedRow) -> str:
    forms = {
        "route": "should go to {new}, no longer to {old}",
        "value": "should say '{new}', no longer '{old}'",
        "check": "checks `{new}`, no longer `{old}`",
    }
    if row.rules_out:
        forms["route"] = "must not go to {new}, which was {old}"
    return "; ".join(forms[each.what].format_map(dict(each)) for each in row.replacements)
