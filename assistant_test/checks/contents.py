"""Checks on how the attempt left things: what the files hold, and whether a command succeeds."""

from typing import Literal, NamedTuple

from assistant_test.checks import arguments
from assistant_test.checks.evidence import passed_if
from assistant_test.data.look_ups import FileShape
from assistant_test.data.reason import Blame
from assistant_test.data.result import CheckResult
from assistant_test.data.trace import Trace
from assistant_test.text.patterns import has_wildcard
from assistant_test.text.strings import excerpt, plural

_ALL_IS_WELL = {
    "keeps": "no line was lost",
    "no-duplicates": "no line was added twice",
    "notes": "no note or link was broken",
    "file": "not in {}",
}


class InspectionRequest(NamedTuple):
    """Some files, and the kind of fault to look for in them."""

    kind: Literal["lost lines", "doubled lines", "texts", "broken notes"]
    globs: tuple[str, ...] = ("*",)
    texts: tuple[str, ...] = ()

    def __str__(self) -> str:
        return " ".join([self.kind, *self.globs, *self.texts])


def inspection_for(name: str, argument: str) -> InspectionRequest | None:
    """The one that the check of that name rests on, if any."""
    match name:
        case "keeps":
            return InspectionRequest("lost lines", tuple(arguments.each_path(argument)))
        case "no-duplicates":
            return InspectionRequest("doubled lines", (arguments.path(argument),))
        case "notes":
            return InspectionRequest("broken notes")
        case "file" if (asked := arguments.file(argument)).verb == "lacks":
            return InspectionRequest("texts", (asked.path,), asked.values)
    return None


def inspected(name: str, argument: str, trace: Trace) -> CheckResult:
    """Grades the check of that name by what its inspection found."""
    request = inspection_for(name, argument)
    if not request or (found := trace.findings.inspections.get(str(request))) is None:
        return _not_looked_up(trace)
    if found.faults:
        return CheckResult.failed("; ".join(found.faults))
    if found.doubt:
        return CheckResult.unverified(found.doubt, Blame.CASE)
    if name == "file" and not found.files:
        return _nothing_to_read(request.globs[0])
    return CheckResult.passed(_ALL_IS_WELL[name].format(request.globs[0]))


def file_exists(argument: str, trace: Trace) -> CheckResult:
    path = arguments.file(argument).path
    if (found := trace.findings.files.get(path)) is None:
        return _not_looked_up(trace)
    if found.exists:
        return CheckResult.passed(f"{found.name or path} exists after the dry run")
    return CheckResult.failed(f"{path} does not exist after the dry run")


def file_holds(argument: str, trace: Trace) -> CheckResult:
    path, _, texts = arguments.file(argument)
    found = trace.findings.files.get(path)
    if found and not found.exists:
        return _nothing_to_read(path)
    if found and found.unreadable:
        return CheckResult.unverified(found.unreadable)
    if found is None or not found.holds.keys() >= set(texts):
        return _not_looked_up(trace)
    missing = [text for text in texts if not found.holds[text]]
    if not missing:
        return CheckResult.passed(f"{found.name or path} holds '{', '.join(texts)}'")
    if has_wildcard(path):
        return CheckResult.failed(f"no {path} that was made or changed holds '{missing[0]}'")
    return CheckResult.failed(f"{found.name or path} lacks '{missing[0]}'")


def file_is(argument: str, trace: Trace) -> CheckResult:
    """Of a type, or under a size. Each file that the path stands for has to be."""
    path, verb, (wanted,) = arguments.file(argument)
    if (shapes := trace.findings.shapes.get(path)) is None:
        return _not_looked_up(trace)
    if not trace.findings.files[path].exists:
        return _nothing_to_read(path)
    result = CheckResult.failed(f"no file {path} was made or changed")
    for name, shape in shapes.items():
        if verb == "under":
            is_right, what = shape.size < arguments.size(wanted), plural(shape.size, "byte")
        else:
            is_right, what = wanted in shape.types, _type_of(shape, wanted)
        result = passed_if(is_right, f"{name} is {what}")
        if not is_right:
            break
    return result


def _type_of(shape: FileShape, wanted: str) -> str:
    if wanted in shape.types:
        return wanted
    if not shape.types:
        return "of no known type" if shape.size else "empty"
    return "text" if shape.types[0] in ("txt", "yaml") else shape.types[0]


def file_answer(argument: str) -> tuple[str, ...]:
    _, verb, values = arguments.file(argument)
    return values if verb in ("contains", "lacks") else ()


def command_succeeds(argument: str, trace: Trace) -> CheckResult:
    if (found := trace.findings.commands.get(arguments.text(argument))) is None:
        return _not_looked_up(trace)
    if found.refused:
        return CheckResult.unverified(found.output)
    if found.exit_code is None:
        return CheckResult.errored(found.output, Blame.SET_UP)
    evidence = f"exited with {found.exit_code}: {excerpt(found.output[-160:], 160)}".rstrip(": ")
    return passed_if(found.exit_code == 0, evidence)


def _nothing_to_read(path: str) -> CheckResult:
    return CheckResult.unverified(f"there is no {path} to read")


def _not_looked_up(trace: Trace) -> CheckResult:
    if trace.effects is None:
        reason = "the local backend carries out only script adapters; use --backend claude-code"
        return CheckResult.unobserved(trace, reason)
    return CheckResult.unverified("this was not looked up in that run; run the case again")
