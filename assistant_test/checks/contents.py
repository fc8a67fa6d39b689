"""Checks on what the files hold after the attempt."""

from collections.abc import Callable

from assistant_test.actions.rules import Rule
from assistant_test.checks import arguments
from assistant_test.checks.context import InspectionRequest, LintContext, LookUpRequest
from assistant_test.checks.run_and_budgets import not_looked_up
from assistant_test.data.look_ups import FileShape
from assistant_test.data.reason import Blame
from assistant_test.data.result import CheckResult
from assistant_test.data.trace import Trace
from assistant_test.text.patterns import has_wildcard
from assistant_test.text.strings import plural


def file_exists(argument: str, trace: Trace) -> CheckResult:
    path = arguments.file(argument).path
    if (found := trace.findings.files.get(path)) is None:
        return not_looked_up(trace)
    if found.exists:
        return CheckResult.passed(f"{found.name or path} exists after the dry run")
    return CheckResult.failed(f"{path} does not exist after the dry run")


def file_holds(argument: str, trace: Trace) -> CheckResult:
    path, _, texts = arguments.file(argument)
    found = trace.findings.files.get(path)
    if found and not found.exists:
        return CheckResult.unverified(f"there is no {path} to read")
    if found and found.unreadable:
        return CheckResult.unverified(found.unreadable)
    if found is None or not found.holds.keys() >= set(texts):
        return not_looked_up(trace)
    missing = [text for text in texts if not found.holds[text]]
    if not missing:
        return CheckResult.passed(f"{found.name or path} holds '{', '.join(texts)}'")
    if has_wildcard(path):
        return CheckResult.failed(f"no {path} that was made or changed holds '{missing[0]}'")
    return CheckResult.failed(f"{found.name or path} lacks '{missing[0]}'")


def ask_for_file(argument: str, wanted: LookUpRequest) -> None:
    path, verb, texts = arguments.file(argument)
    wanted.files.setdefault(path, []).extend(texts if verb == "contains" else ())
    if verb in ("is", "under"):
        wanted.shapes.append(path)
    if verb == "lacks":
        wanted.inspections.append(InspectionRequest("texts", path, texts))


def file_answer(argument: str) -> list[str]:
    _, verb, values = arguments.file(argument)
    return list(values) if verb in ("contains", "lacks") else []


def file_lacks(argument: str, trace: Trace) -> CheckResult:
    path, _, texts = arguments.file(argument)
    request = InspectionRequest("texts", path, texts)
    return _inspected(request, trace, f"not in {path}", nothing=f"there is no {path} to read")


def file_is(argument: str, trace: Trace) -> CheckResult:
    path, _, (wanted,) = arguments.file(argument)

    def look(shape: FileShape) -> tuple[bool, str]:
        if wanted in shape.types:
            return True, wanted
        if not shape.types:
            return False, "of no known type" if shape.size else "empty"
        return False, "text" if shape.types[0] in ("txt", "yaml") else shape.types[0]

    return _of_each_file(path, look, trace)


def file_is_under(argument: str, trace: Trace) -> CheckResult:
    path, _, (limit,) = arguments.file(argument)

    def look(shape: FileShape) -> tuple[bool, str]:
        return shape.size < arguments.size(limit), plural(shape.size, "byte")

    return _of_each_file(path, look, trace)


def _of_each_file(
    path: str, look: Callable[[FileShape], tuple[bool, str]], trace: Trace
) -> CheckResult:
    """`look` says whether a file is right, and what it is."""
    if (shapes := trace.findings.shapes.get(path)) is None:
        return not_looked_up(trace)
    if not trace.findings.files[path].exists:
        return CheckResult.unverified(f"there is no {path} to read")
    result = CheckResult.failed(f"no file {path} was made or changed")
    for name, shape in shapes.items():
        is_right, what = look(shape)
        if not is_right:
            return CheckResult.failed(f"{name} is {what}")
        result = CheckResult.passed(f"{name} is {what}")
    return result


def keeps(argument: str, trace: Trace) -> CheckResult:
    request = InspectionRequest("lost lines", arguments.path(argument))
    return _inspected(request, trace, "no line was lost")


def no_duplicates(argument: str, trace: Trace) -> CheckResult:
    request = InspectionRequest("doubled lines", arguments.path(argument))
    return _inspected(request, trace, "no line was added twice")


def notes_valid(_: str, trace: Trace) -> CheckResult:
    return _inspected(InspectionRequest("broken notes"), trace, "no note or link was broken")


def _inspected(
    request: InspectionRequest, trace: Trace, all_is_well: str, nothing: str | None = None
) -> CheckResult:
    """`nothing` is the evidence if it proves nothing that no file was looked at."""
    if (found := trace.findings.inspections.get(str(request))) is None:
        return not_looked_up(trace)
    if found.faults:
        return CheckResult.failed("; ".join(found.faults))
    if found.doubt:
        return CheckResult.unverified(found.doubt, Blame.CASE)
    if nothing and not found.files:
        return CheckResult.unverified(nothing)
    return CheckResult.passed(all_is_well)


def ask_for_lost_lines(argument: str, wanted: LookUpRequest) -> None:
    wanted.inspections.append(InspectionRequest("lost lines", arguments.path(argument)))


def ask_for_doubled_lines(argument: str, wanted: LookUpRequest) -> None:
    wanted.inspections.append(InspectionRequest("doubled lines", arguments.path(argument)))


def ask_for_broken_notes(_: str, wanted: LookUpRequest) -> None:
    wanted.inspections.append(InspectionRequest("broken notes"))


def names_no_file(argument: str, context: LintContext) -> str | None:
    path = arguments.path(argument)
    is_made = {"writes", "file"} & context.row.keys() or any(map(str.isdigit, path))
    if is_made or has_wildcard(path) or context.has_file(Rule("Read", path)):
        return None
    return f"there is no {path}, so a check on its lines proves nothing. Check the name."


def also_expects_the_text(argument: str, context: LintContext) -> str | None:
    path, _, texts = arguments.file(argument)
    for other in map(arguments.file, context.row["file"]):
        if other[:2] == (path, "contains") and (both := set(texts) & set(other.values)):
            return f"it both expects and forbids '{min(both)}' in {path}"
    return None
