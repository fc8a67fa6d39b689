"""`accept`: today's behaviour is right, so the rows that expect otherwise are rewritten."""

from collections.abc import Iterable

from assistant_test.cases import editor, parser
from assistant_test.cases.lines import Line
from assistant_test.cases.sameness import is_edited
from assistant_test.data.case import Case
from assistant_test.data.comparison import Cause
from assistant_test.data.repairs import Acceptance, AcceptedRow, LeftRow, Rewording
from assistant_test.data.run import Run
from assistant_test.data.status import Status
from assistant_test.diagnosis.assess import edits_since
from assistant_test.diagnosis.explain import current_and_last_pass, explain
from assistant_test.errors import AssistantTestError
from assistant_test.repair.preview import Preview
from assistant_test.repair.rewriting import NotAcceptableError, Rewriter, following, replaced
from assistant_test.results.fingerprint import Fingerprint
from assistant_test.runner.moved_notes import moves_since
from assistant_test.runner.preparation import fingerprint_of
from assistant_test.runner.selection import RunOptions, Selection, step_to_run
from assistant_test.stats.case_history import Past
from assistant_test.stats.causes import dependencies
from assistant_test.stats.input_changes import changed_keys
from assistant_test.stats.new_effects import as_usual
from assistant_test.text.strings import excerpt
from assistant_test.workspace.workspace import Workspace


class Acceptor:
    """What accepting some cases does to cases.md."""

    def __init__(self, workspace: Workspace, ids: Iterable[int]) -> None:
        self._workspace, self._ids = workspace, sorted(set(ids))
        self._cases = {case.id: case for case in workspace.cases}
        """As they will be."""
        self._replacements: dict[int, list[Rewording]] = {}
        self._answers: dict[int, str | None] = {}
        self._moves: list[Cause] = []
        self._left: list[LeftRow] = []
        self._with_new_effects: list[Past] = []
        asked = editor.find(workspace.case_file, self._ids)
        results = {case.id: current_and_last_pass(workspace, case.id) for case in asked}
        for case in asked:
            self._follow_moves(case, *results[case.id])
        for case in asked:
            self._rewrite(case, *results[case.id])

    @property
    def has_changes(self) -> bool:
        return bool(self._replacements or self._with_new_effects)

    @property
    def new_values(self) -> list[str]:
        found = (each for own in self._replacements.values() for each in own)
        return [each.new for each in found if each.what == "value"]

    def accept(self, *, apply: bool) -> Acceptance:
        preview = Preview(self._workspace.assistant.tests, "accept", self._ids)
        file = self._workspace.case_file
        versions = [(old, self._cases[old.id]) for old in editor.find(file, self._replacements)]
        lines = parser.parse(editor.rewrite(file, versions)).lines
        rows = [self._row(old, file.lines, lines) for old, _ in versions]
        usual = {result.id: result.new_effects for _, result in self._with_new_effects}
        change = repr([usual, *((each.before, each.after) for each in rows)])
        step = None
        if not (rows or usual):
            preview.forget()
            failing = [each.id for each in self._left if each.status is not Status.PASS]
            step = self._instead(failing[0]) if failing else None
        elif apply:
            preview.require_as_shown(change)
            editor.edit(
                self._workspace.cases_path, lambda now: (editor.rewrite(now, versions), None)
            )
            self._make_usual()
            unwanted = Selection(self._workspace, RunOptions()).unwanted_tags
            step = step_to_run([old.id for old, _ in versions if unwanted.isdisjoint(old.tags)])
            preview.forget()
        else:
            preview.remember(change)
            step = " ".join(["accept", *map(str, self._ids), "--yes"])
        return Acceptance(
            rows=rows,
            usual=usual,
            left=self._left,
            moves=[str(each) for each in self._moves],
            still_in_settings=self._still_in_settings(),
            applied=apply and bool(rows or usual),
            next_step=step,
        )

    def _instead(self, case_id: int) -> str:
        step = explain(self._workspace, case_id).next_step
        return step if step == f"fix {case_id}" else f"explain {case_id}"

    def _row(self, case: Case, before: list[Line], after: list[Line]) -> AcceptedRow:
        at = (case.line or 1) - 1
        return AcceptedRow(
            id=case.id,
            input=case.input,
            before=before[at].text,
            after=after[at].text,
            replacements=self._replacements[case.id],
            rules_out=case.negated,
            answer=self._answers.get(case.id),
        )

    def _still_in_settings(self) -> list[str]:
        settings = self._workspace.assistant.settings
        in_suites = (name for suite in settings.suites.values() for name in suite.skills)
        names = {*settings.adapters, *settings.routes, *settings.ambient, *in_suites}
        return [each.name for each in self._moves if each.kind == "skill" and each.name in names]

    def _make_usual(self) -> None:
        runs: dict[str, Run] = {}
        for run, result in self._with_new_effects:
            run, usual = runs.get(run.name, run), as_usual(result, result.new_effects)
            results = [usual if each.id == usual.id else each for each in run.results]
            runs[run.name] = run.model_copy(update={"results": results})
        for run in runs.values():
            self._workspace.store.replace(run)

    def _reword(self, case_id: int, replacements: list[Rewording]) -> None:
        if replacements:
            self._replacements.setdefault(case_id, []).extend(replacements)
            self._cases[case_id] = replaced(self._cases[case_id], replacements)

    def _follow_moves(self, case: Case, current: Past, passed: Past | None) -> None:
        """A move that this row names is followed in every row that names it."""
        assistant = self._workspace.as_in(current[0]).assistant
        notes, (then, _) = assistant.notes, passed or current
        for move in moves_since(then.inputs, Fingerprint(assistant, "", None), assistant):
            if following(move, self._cases[case.id], notes):
                self._moves.append(move)
                for each in list(self._cases.values()):
                    self._reword(each.id, following(move, each, notes))

    def _rewrite(self, case: Case, current: Past, passed: Past | None) -> None:
        run, result = current
        workspace, follows = self._workspace.as_in(run), case.id in self._replacements
        if follows and result.status is not Status.FAIL:
            return
        if result.new_effects and not is_edited(result, case):
            self._with_new_effects.append(current)  # they were seen, whatever has changed since
            return
        try:
            if why := _why_stale(workspace, case, current):
                raise AssistantTestError(
                    f"The last result of #{case.id} is out of date: {why}. Nothing was written. "
                    f"Run `assistant-test {case.id}` first."
                )
            if result.status is Status.PASS:
                raise NotAcceptableError("it passes, so there is nothing to accept")
            found = Rewriter(workspace, current, passed).replacements(self._cases[case.id])
            if not (found or follows):
                raise NotAcceptableError(result.missed[0].evidence)
        except NotAcceptableError as error:
            reason = str(error).removesuffix(".")
            self._left.append(LeftRow(id=case.id, status=result.status, reason=reason))
            return
        self._reword(case.id, found)
        if found and result.trace:
            self._answers[case.id] = result.trace.answer_text or None


def _why_stale(workspace: Workspace, case: Case, current: Past) -> str | None:
    """A result speaks of today's behaviour only while all that it depends on is as it was."""
    (run, result), assistant = current, workspace.assistant
    if is_edited(result, case):
        return "its row was edited since"
    if run.revision or run.one_off or not run.inputs:
        return "it is not from the assistant as it is set up today"
    today = fingerprint_of(assistant)
    if changed_keys(("model:name", "agent:version"), run.inputs, today.inputs):
        return "the model or Claude Code has changed since"
    keys = dependencies(result, run.inputs | today.inputs, assistant.backend)
    names = [str(each) for each in edits_since(run, today, keys) if each.key in keys]
    return f"{excerpt(', '.join(names), 200)} changed since" if names else None
