"""Where every case stands after a run, whether or not that run tried it."""

from itertools import chain, dropwhile, islice

from assistant_test.backends.registry import capabilities_of
from assistant_test.cases.sameness import is_edited
from assistant_test.checks.symptoms import symptom
from assistant_test.data.comparison import BrokenCase
from assistant_test.data.run import Run
from assistant_test.data.status import Status
from assistant_test.results.store import History
from assistant_test.results.text_versions import Archive
from assistant_test.runner.selection import RunOptions, Selection
from assistant_test.stats.breakage import Breakage, breakage_of
from assistant_test.stats.case_history import Past, current_result
from assistant_test.stats.input_changes import TextOf
from assistant_test.text.strings import excerpt
from assistant_test.workspace.workspace import Workspace


class CurrentResults:
    """The latest result of each case, as of one run. That run may not be saved yet."""

    def __init__(self, run: Run, workspace: Workspace) -> None:
        self.results: list[Past] = []
        self.unproved: list[int] = []
        """The cases that have not been run as they are."""
        self.edited: list[int] = []
        """Those of them whose row has changed since their result. They have to run again."""
        self._run, self._workspace = run, workspace
        self._earlier = earlier = workspace.store.history_of(run, before=True)
        self._runs = History(lambda: chain([run], earlier.unpinned))
        unwanted = Selection(workspace, RunOptions()).unwanted_tags
        for case in workspace.cases:
            is_wanted = unwanted.isdisjoint(case.tags)
            if not (is_wanted or case.id in run.by_id):
                continue
            past = current_result(case.id, self._runs)
            if past and not is_edited(past[1], case):
                self.results.append(past)
                continue
            self.unproved.append(case.id)
            if past and is_wanted:
                self.edited.append(case.id)

    def broken(self, text_of: TextOf | None = None) -> list[BrokenCase]:
        """The cases that fail or end in an error, and those that can no longer be checked."""
        run, workspace, baseline = self._run, self._workspace, self._earlier.baseline
        text_of = text_of or Archive(workspace.store.tests).text_of
        backend, found = capabilities_of(run.backend), []
        current = {past[1].id: past for past in self.results}
        rows = {case.id: case for case in workspace.cases}
        for result in run.results:
            if not is_edited(result, rows.get(result.id, result)):  # or it speaks of another row
                current.setdefault(result.id, (run, result))
        for own, result in current.values():
            if result.status.good or result.was_not_tried or not result.checks:
                continue
            breakage = breakage_of((own, result), self._before(own), backend, text_of)
            if baseline and not breakage.last_pass:  # it outlives a clean-up of old results
                breakage = breakage_of((own, result), [baseline], backend, text_of)
            if breakage.last_pass or result.status is not Status.UNVERIFIED:
                found.append(workspace.redactor.record(_as_record(breakage, run)))
        return found

    def _before(self, run: Run) -> History:
        return History(lambda: islice(dropwhile(lambda each: each is not run, self._runs), 1, None))


def _as_record(breakage: Breakage, run: Run) -> BrokenCase:
    result, first = breakage.result, breakage.cause
    causes = sorted(breakage.causes, key=lambda each: each is not first)
    # Where no cause can be told, none of them is a likely one.
    plain = {"diff": None} if first else {"diff": None, "is_unlikely": True}
    what = symptom(result)
    if first and first.change == "moved" and result.status is not Status.FAIL:
        what = f"the test still names {first.name}"
    elif first and first.change == "removed" and not result.attempts:
        what = f"the test cannot run without {first.name}"
    return BrokenCase(
        id=result.id,
        input=excerpt(result.input, 60),
        status=result.status,
        symptom=what,
        heading=breakage.heading,
        causes=[each.model_copy(update=plain) for each in causes],
        diff=breakage.diff,
        last_pass=breakage.last_pass[0].name if breakage.last_pass else None,
        # What broke on another model or revision calls for no change to today's files.
        command=f"explain {result.id}" if run.one_off else breakage.command,
    )
