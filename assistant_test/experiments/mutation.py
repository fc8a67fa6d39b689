"""`coverage --mutate`: takes parts out inside the dry run, and remembers which were missed."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from assistant_test.catalog.claude_config import list_in, read_object, table_in
from assistant_test.checks.case_spec import CaseSpec
from assistant_test.data.base import grouped
from assistant_test.data.status import Status
from assistant_test.disk import files
from assistant_test.errors import AssistantTestError
from assistant_test.experiments.experiment import Experiment
from assistant_test.results.text_versions import FOLDER
from assistant_test.router.lexical import LexicalIndex
from assistant_test.stats.case_history import unedited_results_of
from assistant_test.stats.confirm import WINDOW, TrackRecord
from assistant_test.stats.mutation_search import MutationSearch
from assistant_test.text.strings import digest, id_list
from assistant_test.workspace.parts import Part, without
from assistant_test.workspace.workspace import Workspace


@dataclass(frozen=True, eq=False)
class Witness:
    """A passing case, and the parts that it was shown and that can be taken out."""

    spec: CaseSpec
    parts: list[Part]

    @property
    def key(self) -> str:
        case, labels = self.spec.case, [each.label for each in self.spec.expectations]
        return digest(str([case.before, case.input, case.expect_skill, case.checks_text, labels]))


class Mutator:
    """Knows what earlier searches found, for as long as a part and a case stay the same."""

    _experiment: Experiment
    """That of the search, once it has begun."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._path = workspace.assistant.tests / FOLDER / "coverage.json"
        self._remembered = read_object(self._path)
        self._search = MutationSearch[Witness, Part](self._passes)
        self._witnesses: list[Witness] = []
        self._why_unobserved: dict[Witness, str] = {}

    def meet(self, witness: Witness) -> None:
        self._witnesses.append(witness)
        for part in witness.parts:
            known = table_in(self._remembered, self._key(part))
            if known.get("missed_by") == witness.key:
                self._search.missed_by.setdefault(part, witness)
            if witness.key in list_in(known, "cleared"):
                self._search.cleared[part].add(witness)

    def verdict(self, part: Part) -> tuple[bool | None, int | None]:
        """Whether it is protected, and by which case. False takes a pass from all its cases."""
        if witness := self._search.missed_by.get(part):
            return True, witness.spec.case.id
        own = {each for each in self._witnesses if part in each.parts} - self._search.failing
        return (False if own and own <= self._search.cleared[part] else None), None

    def warnings(self) -> Iterator[str]:
        def ids(witnesses: Iterable[Witness]) -> str:
            return id_list(sorted(each.spec.case.id for each in witnesses), most=None)

        if failing := self._search.failing:
            yield f"left out {ids(failing)}, which now fail with nothing taken out."
        unobserved = filter(self._open_parts, self._why_unobserved)
        for why, own in grouped(unobserved, self._why_unobserved.__getitem__).items():
            yield f"some parts stay open, as {ids(own)} could not be checked: {why.rstrip('.')}."

    def still_to_try(self) -> dict[Witness, list[Part]]:
        """The likeliest pairs first: a case is likely to miss a text that has its words."""
        parts = list(dict.fromkeys(part for each in self._witnesses for part in each.parts))
        index, found, best = LexicalIndex([f"{e.name} {e.text}" for e in parts]), {}, {}
        for witness in self._witnesses:
            case = witness.spec.case
            words = " ".join([case.input, *case.before, *case.expect_contains, *case.checks_text])
            scores = dict(zip(parts, index.scores(words), strict=True))
            if still_open := self._open_parts(witness):
                found[witness] = sorted(still_open, key=scores.__getitem__, reverse=True)
                best[witness] = scores[found[witness][0]]
        return {each: found[each] for each in sorted(found, key=best.__getitem__, reverse=True)}

    def _open_parts(self, witness: Witness) -> list[Part]:
        missed, cleared = self._search.missed_by, self._search.cleared
        return [each for each in witness.parts if not (each in missed or witness in cleared[each])]

    async def search(self, experiment: Experiment) -> None:
        self._experiment, work = experiment, self.still_to_try()

        async def try_case(numbered: tuple[int, Witness]) -> None:
            number, witness = numbered
            experiment.announce(f"Taking parts out: case {number} of {len(work)}")
            await self._search.try_case(witness, work[witness], self._record_of(witness))

        try:
            await experiment.for_each(enumerate(work, start=1), try_case)
        finally:
            self._remember()

    async def _passes(self, witness: Witness, parts: Sequence[Part]) -> bool | None:
        experiment = self._experiment
        experiment.go_on()
        if not parts:
            attempt = await experiment.attempt(experiment.today, witness.spec)
        else:
            variant = without(parts, self._workspace.assistant, experiment.scratch)
            async with experiment.side(variant) as side:
                attempt = await experiment.attempt(side, witness.spec)
        if attempt.status.observed:
            return attempt.status is Status.PASS
        causes = (each.evidence for each in attempt.checks if each.status is attempt.status)
        self._why_unobserved[witness] = next(causes, attempt.status)
        return None

    def _record_of(self, witness: Witness) -> TrackRecord:
        history = self._workspace.history().unpinned
        results = islice(unedited_results_of(witness.spec.case, history), WINDOW)
        outcomes: list[bool] = []
        for _, result in results:
            if result.confirmation == "regressed":
                break
            outcomes += [] if result.reused_from else result.outcomes[::-1]
        return TrackRecord.of(outcomes[::-1] or [True])

    def _key(self, part: Part) -> str:
        settings = self._workspace.assistant.settings
        what = part.hook.handler if part.hook else part.text.strip()
        return digest(str([settings.backend, settings.model, part.name, what]))

    def _remember(self) -> None:
        for part in {part for each in self._witnesses for part in each.parts}:
            key, missed_by = self._key(part), self._search.missed_by.get(part)
            known = table_in(self._remembered, key)
            cleared = {*list_in(known, "cleared"), *(e.key for e in self._search.cleared[part])}
            self._remembered[key] = {
                "missed_by": missed_by.key if missed_by else known.get("missed_by"),
                "cleared": sorted(map(str, cleared)),
            }
        with suppress(AssistantTestError):  # it only saves attempts
            files.write_atomically(self._path, json.dumps(self._remembered))
