"""Works out which expectations take the place of those that failed, or name what has moved."""

import re
from collections.abc import Iterable

from assistant_test.authoring.drafting.effect_checks import checks_for_effects
from assistant_test.authoring.drafting.fact_finder import checks_instead_of
from assistant_test.checks import arguments
from assistant_test.checks.case_spec import CaseSpec, Expectation, name_and_argument
from assistant_test.checks.grading import grade
from assistant_test.data.case import Case
from assistant_test.data.comparison import Cause
from assistant_test.data.repairs import Rewording
from assistant_test.data.result import CONTAINS, ROUTING, CheckResult
from assistant_test.data.status import Status
from assistant_test.data.trace import Trace
from assistant_test.diagnosis.assess import spec_as_in
from assistant_test.disk.notes import Notes
from assistant_test.repair.new_value import Account, is_made_up, new_value
from assistant_test.results.text_versions import Archive
from assistant_test.stats.case_history import Past
from assistant_test.stats.causes import dependencies
from assistant_test.text import links
from assistant_test.text.patterns import matches_path
from assistant_test.workspace.lint import spec_errors
from assistant_test.workspace.specs import fact_in
from assistant_test.workspace.workspace import Workspace

_TEXTS = ("note:", "skill:", "instructions:")
_TOOL_RULES = {"calls", "once", "never", "fails", "refuse"}
_PATH_LISTS = {"reads", "reads-only", "writes", "deletes", "keeps", "no-duplicates"}
_NAME_FILES = {*_TOOL_RULES, *_PATH_LISTS, "needs", "attach", "file", "fact"}
_BEFORE_A_PATH = r"(?:(?<=[:：,，(\"`“])|(?<=[:：,，] )|(?<=\./))"
_AFTER_A_PATH = r"(?=\s*$|[,，)\"`”]| is | under )"
_TEXT_OF_A_FILE = re.compile(r"(?=\s(?:contains|lacks)\s)")


class NotAcceptableError(Exception):
    """Says why a row stays as it is."""


def replaced(case: Case, replacements: Iterable[Rewording]) -> Case:
    for each in replacements:
        if each.what == "route":
            names = [each.new.casefold() if name == each.old else name for name in case.routes]
            routes = "not " * case.negated + ", ".join(dict.fromkeys(names))
            whole = each.new.casefold() if each.old == case.expect_skill else routes
            case = case.model_copy(update={"expect_skill": whole})
        else:
            field = "expect_contains" if each.what == "value" else "checks_text"
            texts = [each.new if text == each.old else text for text in getattr(case, field)]
            case = case.model_copy(update={field: texts})
    return case


class Rewriter:
    """For one result that is no pass. It rewrites all that failed, or nothing."""

    def __init__(self, workspace: Workspace, current: Past, passed: Past | None) -> None:
        self._assistant = workspace.assistant
        self._current, self._passed = current, passed
        self._run, self._result = current
        self._then = (passed and passed[1].trace) or Trace()
        self._now = self._result.trace or Trace()
        self._day = self._spec(Case(id=0)).read_on

    def replacements(self, case: Case) -> list[Rewording]:
        """`case` may already follow a move, and so differ from the one that ran."""
        result = self._result
        if result.status is Status.ERROR and not result.attempts:
            found = self._facts_stated_elsewhere(case)
        elif result.status is Status.FAIL:
            found = self._for_failures(case)
        elif result.status is Status.FLAKY:
            raise NotAcceptableError("it passes only sometimes, so it has no one behaviour")
        else:
            raise NotAcceptableError(f"it is {result.status}: {result.missed[0].evidence}")
        rewritten = self._spec(replaced(case, found))
        if errors := spec_errors(rewritten, self._assistant):
            raise NotAcceptableError(errors[0])
        self._require_a_pass(rewritten)
        return found

    def _spec(self, case: Case) -> CaseSpec:
        return spec_as_in(self._run, case, self._assistant)

    def _for_failures(self, case: Case) -> list[Rewording]:
        for check in (each for attempt in self._result.attempts for each in attempt.checks):
            if check.is_breach:
                raise NotAcceptableError(_is_a_rule(check))
        found, taken = [], self._result.actual_skill
        for check in self._result.checks:
            if check.status is not Status.FAIL:
                continue
            expectations = {each.label: each for each in self._spec(case).expectations}
            if check.check == ROUTING and taken is not None and taken.casefold() not in case.routes:
                found.append(Rewording(what="route", old=case.expect_skill, new=taken))
            elif check.check in expectations:
                found.append(self._instead_of(expectations[check.check], check, case))
                case = replaced(case, found[-1:])
        return found

    def _instead_of(self, wanted: Expectation, check: CheckResult, case: Case) -> Rewording:
        if wanted.is_standing or wanted.check.prohibits:
            raise NotAcceptableError(_is_a_rule(check))
        name, typed = name_and_argument(wanted.label)
        if wanted.label.startswith(CONTAINS):
            old = wanted.label.removeprefix(CONTAINS)
            return Rewording(what="value", old=old, new=self._value(old, case))
        if name == "fact":
            raise NotAcceptableError(f"{check.evidence}. If the answer is right, correct the note")
        path = arguments.file(typed).path if name == "file" else arguments.path(typed or name)
        entries = (each for each in case.checks_text if name_and_argument(each)[0] == name)
        entry = next((each for each in entries if path in each and " lacks " not in each), None)
        if entry and (new := self._other_path(name, case)):
            head, _, tail = entry.rpartition(path) if name != "file" else entry.partition(path)
            return Rewording(what="check", old=entry, new=head + new + tail)
        raise NotAcceptableError(
            f"nothing clearly takes the place of `{wanted.label}` ({check.evidence}). "
            "Edit its row in cases.md"
        )

    def _value(self, old: str, case: Case) -> str:
        then = self._account(self._passed) if self._passed else Account()
        now = self._account(self._current)
        # A date such as {today} is not out of date, whatever the assistant says.
        new = None if "{today" in old else new_value(old, case.input, then, now, self._day)
        if new is None or new in case.expect_contains:
            raise NotAcceptableError(f"its answer has no clear new value in the place of '{old}'")
        if is_made_up(new, old, now, self._day):
            raise NotAcceptableError(
                f"what it read still says '{old}', and nowhere '{new}', so the answer looks wrong"
            )
        return new

    def _account(self, past: Past) -> Account:
        run, result = past
        trace, archive = result.trace or Trace(), Archive(self._assistant.tests)
        texts = [call.output or "" for call in trace.calls or [] if call.looks_up]
        for key in sorted(dependencies(result, run.inputs, self._assistant.backend)):
            if key.startswith(_TEXTS) and key in run.inputs:
                texts.append(archive.text_of(run.inputs[key]) or "")
        return Account("\n".join(texts), trace.answer_text)

    def _other_path(self, name: str, case: Case) -> str | None:
        """The one file that it reads or writes today, and did not then."""
        if name == "reads":
            notes, known = self._assistant.notes.stamps, self._then.reads or []
            paths = [each for each in self._now.reads or [] if each in notes and each not in known]
        elif name in ("writes", "file"):
            passed_on = self._passed[0].timestamp.date() if self._passed else self._day
            known = checks_for_effects(self._then, passed_on)
            new = (each for each in checks_for_effects(self._now, self._day) if each not in known)
            paths = [each.partition(": ")[2] for each in new if each.startswith("writes: ")]
        else:
            return None
        own = [each for each in self._spec(case).expectations if each.label.startswith(f"{name}:")]
        paths = [each for each in paths if not matches_path((e.argument for e in own), each)]
        return paths[0] if len(set(paths)) == 1 else None

    def _facts_stated_elsewhere(self, case: Case) -> list[Rewording]:
        """A fact that has left its note is followed to the one key that has its last value."""
        found = []
        for entry in case.checks_text:
            name, argument = name_and_argument(entry)
            fact = self._then.findings.facts.get(argument) if name == "fact" else None
            if fact is None or len(fact.values) != 1:
                continue
            try:
                fact_in(self._assistant.notes, argument)
            except ValueError:
                for _, check in checks_instead_of(fact.values, self._assistant):
                    found.append(Rewording(what="check", old=entry, new=check))
        return found

    def _require_a_pass(self, spec: CaseSpec) -> None:
        """Each attempt that failed is graded again. What passed is left out: it may be masked."""
        assistant = self._assistant
        for attempt in self._result.attempts:
            held = {each.check for each in attempt.checks if each.status is Status.PASS}
            again = grade(spec, attempt.trace, assistant.catalog, assistant.backend)
            for check in again.checks if attempt.status is Status.FAIL else ():
                if check.status is Status.FAIL and check.check not in held - {ROUTING}:
                    raise NotAcceptableError(f"it would still fail: {check.evidence}")


def _is_a_rule(check: CheckResult) -> str:
    return f"it broke a prohibition or a standing rule, which is never weakened: {check.evidence}"


def following(move: Cause, case: Case, notes: Notes) -> list[Rewording]:
    """A prohibition follows too, or it would be about nothing."""
    old, new, found = move.name, move.to or move.name, []
    if move.kind == "skill" and old.casefold() in case.routes:
        found.append(Rewording(what="route", old=old.casefold(), new=new))
    for entry in case.checks_text:
        if name_and_argument(entry)[0] in _NAME_FILES:
            start, *text = _TEXT_OF_A_FILE.split(entry, maxsplit=1)
            if move.kind == "skill":
                followed = _with_skill(start, old, new)
            else:
                followed = _with_note(start, old, new, notes)
            if followed != start:
                found.append(Rewording(what="check", old=entry, new="".join([followed, *text])))
    return found


def _with_skill(entry: str, old: str, new: str) -> str:
    name = re.escape(old)
    pattern = rf"(Skill\((?:skill:)?){name}(?=[:) ])|(skills/){name}(?=/)"
    return re.sub(pattern, lambda found: (found[1] or found[2]) + new, entry, flags=re.IGNORECASE)


def _with_note(entry: str, old: str, new: str, notes: Notes) -> str:
    def relinked(link: re.Match[str]) -> str:
        if not links.means(link[1].strip(), old) or notes.linked(link[1].strip()):
            return link[0]
        stem = new.rpartition("/")[2].removesuffix(".md")
        target = stem if notes.linked(stem) == [new] else new.removesuffix(".md")
        return link[0].replace(link[1], target, 1)

    def renamed(path: re.Match[str]) -> str:
        name = new if path[0] == old else new.removesuffix(".md")
        is_quoted = path.string[path.start() - 1] in '"`“('
        return f'"{name}"' if re.search("[,，;；]", name) and not is_quoted else name

    spellings = "|".join(re.escape(each) for each in (old, old.removesuffix(".md")))
    if name_and_argument(entry)[0] != "fact":  # what follows its link is a key
        entry = re.sub(f"{_BEFORE_A_PATH}(?:{spellings}){_AFTER_A_PATH}", renamed, entry)
    return links.WIKILINK.sub(relinked, entry)
