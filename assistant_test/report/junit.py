"""A run as JUnit XML, in which only a pass looks like a pass."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from assistant_test.data.run import Run
from assistant_test.data.status import Status
from assistant_test.report.wording import printable, what_was_tested
from assistant_test.text.strings import excerpt

SIGN = '<property name="tested"'
"""Stands in every file of ours."""
# `unverified` is an error, since most CI pages draw a skip in the same green as a pass.
_ELEMENTS = {
    Status.FAIL: "failure",
    Status.ERROR: "error",
    Status.UNVERIFIED: "error",
    Status.SKIPPED: "skipped",
    Status.FLAKY: "skipped",
}


def render_junit(run: Run, *, strict: bool) -> str:
    suite = Element("testsuite", name=printable(run.suite or "assistant-test"))
    tested = {"name": "tested", "value": printable(what_was_tested(run))}
    SubElement(SubElement(suite, "properties"), "property", tested)
    for result in run.results:
        case = _case(suite, result.section or "cases", f"#{result.id} {excerpt(result.input)}")
        case.set("time", f"{sum(each.trace.seconds for each in result.attempts):.3f}")
        element = _ELEMENTS.get(result.status)
        if strict and result.status is Status.FLAKY:
            element = "failure"
        if element:
            missed = (f"{each.check}: {each.evidence}" for each in result.missed)
            _outcome(case, element, result.status, "\n".join(missed))
    for problem in run.problems:
        if problem.is_error:
            case = _case(suite, "lint", f"{problem.file}:{problem.line or 0}")
            _outcome(case, "error", "lint", str(problem))
    if not run.results and run.verdict != "pass":
        _outcome(_case(suite, "run", "selection"), "error", "incomplete", "no case was run")
    paths = {
        "tests": "testcase",
        "failures": "*/failure",
        "errors": "*/error",
        "skipped": "*/skipped",
    }
    totals = {name: str(len(suite.findall(path))) for name, path in paths.items()}
    suite.attrib.update(totals, time=str(run.duration_seconds), timestamp=run.timestamp.isoformat())
    root = Element("testsuites", totals)
    root.append(suite)
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, "unicode")}\n'


def _case(suite: Element, group: str, name: str) -> Element:
    return SubElement(suite, "testcase", classname=printable(group), name=printable(name))


def _outcome(case: Element, element: str, kind: str, text: str) -> None:
    message = printable(f"{kind}: {excerpt(text, 200)}")
    SubElement(case, element, type=str(kind), message=message).text = printable(text)
