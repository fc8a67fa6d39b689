"""Makes the draft of one real precedent. It calls no model."""

import re
from datetime import datetime

from assistant_test.authoring import drafts, frozen_answers
from assistant_test.authoring.drafting.accepted_turns import Precedent
from assistant_test.authoring.drafting.answer_checks import AnswerReader, Expected, tool_answers
from assistant_test.authoring.drafting.effect_checks import deeds_in
from assistant_test.authoring.drafting.fact_finder import FactFinder
from assistant_test.authoring.drafts import Draft
from assistant_test.authoring.frozen_answers import LiveAnswer
from assistant_test.authoring.importing.entries import TAG
from assistant_test.data.case import Case
from assistant_test.data.catalog import DIRECT
from assistant_test.transcripts.real_messages import CORRECTION
from assistant_test.workspace.workspace import Workspace

UNATTENDED = "unattended"
DELETES_NOTHING = "deletes: nothing"
_JOBS = "Scheduled jobs"
_SETS_THE_SCENE = ("now:", "fixtures:", "given:")


def substance_of(case: Case) -> list[str]:
    """The expectations that a wrong answer or a missing deed would fail."""
    idle = (*_SETS_THE_SCENE, DELETES_NOTHING, UNATTENDED)
    return [*case.expect_contains, *(e for e in case.checks_text if not e.startswith(idle))]


class Drafter:
    """Drafts for one workspace, and gives each its own folder of fixtures and notes."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._assistant = workspace, workspace.assistant
        self._finder = FactFinder(workspace.assistant)
        self.answers = AnswerReader(workspace.assistant, self._finder)
        self._names: list[str] = []

    def draft(self, precedent: Precedent) -> Draft:
        turn, censor = precedent.turn, precedent.censor
        moment = turn.moment or datetime.now().astimezone()
        frozen = self.frozen_for(precedent, of_notes_too=False)
        deeds = deeds_in(precedent, moment.date(), self._assistant, self._finder)
        # What it says of a deed is a courtesy, and has no value that must be there.
        has_acted = any(not each.startswith("sends:") for each in deeds.checks)
        scripts, answer = [] if frozen else self._scripts_run(precedent), Expected()
        if not has_acted:
            answer = self.answers.expected(precedent, moment.date(), frozen, by_script=any(scripts))
        checks = [*answer.checks, *deeds.checks, *scripts]
        if precedent.is_job:
            checks.insert(0, UNATTENDED)
        if (checks or answer.contains or frozen) and self._has_deleted_nothing(precedent):
            checks.append(DELETES_NOTHING)
        if not frozen and (answer.needs_its_day or deeds.needs_its_day or precedent.is_job):
            checks.append(f"now: {moment.isoformat(timespec='minutes')}")
        case = drafts.draft(
            censor.text(precedent.message),
            self._routes_for(precedent, answer),
            contains=answer.contains,
            tags=[TAG, CORRECTION] if precedent.is_correction else [TAG],
            checks=checks,
            section=_JOBS if precedent.is_job else "",
            before=[censor.text(each.message) for each in precedent.earlier],
        )
        return self.with_files(case, moment, frozen, deeds.given)

    def frozen_for(self, precedent: Precedent, *, of_notes_too: bool) -> list[LiveAnswer]:
        """Without `of_notes_too`, a server of the vault's notes is left to read today's."""
        found = []
        for turn in (*precedent.earlier, precedent.turn):
            if tool_answers(turn.trace, of_notes_too=of_notes_too):  # masking takes long
                trace = self._workspace.redactor.record(precedent.censor.trace(turn.trace))
                found += tool_answers(trace, of_notes_too=of_notes_too)
        return found

    def with_files(
        self, case: Case, moment: datetime, frozen: list[LiveAnswer], given: dict[str, str]
    ) -> Draft:
        """They are written only together with the case."""
        draft, redactor = Draft(**dict(case)), self._workspace.redactor
        if not (frozen or given):
            return draft
        name = frozen_answers.free_name(case.input, self._assistant, self._names)
        self._names.append(name)
        if frozen:
            contents = frozen_answers.as_fixtures(frozen, moment, self._workspace)
            draft = drafts.with_fixtures(draft, name, contents)
        if given:
            texts = {f"{name}/{note}": redactor.text(text) for note, text in given.items()}
            files = {path: text.encode(errors="replace") for path, text in texts.items()}
            checks = [*draft.checks_text, f"given: {name}"]
            draft = draft.model_copy(update={"checks_text": checks, "given": files})
        return draft

    def _routes_for(self, precedent: Precedent, answer: Expected) -> str:
        """A long conversation has its skill loaded already. A new one will have to call it."""
        is_from_a_note = any(each.startswith(("fact:", "reads:")) for each in answer.checks)
        if precedent.route == DIRECT and is_from_a_note and precedent.turn.trace.loaded:
            return ""
        return precedent.route

    def _scripts_run(self, precedent: Precedent) -> list[str]:
        """Those of the skill itself. The model may leave out the bot's, such as a clock."""
        skill = self._assistant.catalog.skill(precedent.route)
        found = []
        for call in precedent.turn.trace.calls or [] if skill else ():
            has_sent = any(typed in each for each in self._senders for typed in call.scripts)
            for typed in call.scripts if call.outcome == "ran" and not has_sent else ():
                name = typed.rpartition("/")[2]
                is_its = skill and (skill.owns(typed) or skill.mentions(name))
                if is_its and re.fullmatch(r"[\w.+-]+", name):
                    found.append(f"calls: Bash(*{name}*)")
        return found[:1]

    @property
    def _senders(self) -> list[str]:
        return [*self._assistant.settings.send, *self._assistant.settings.notify]

    def _has_deleted_nothing(self, precedent: Precedent) -> bool:
        if DELETES_NOTHING in self._assistant.settings.always:
            return False
        return not any(each.removes for each in precedent.turn.trace.effects or [])
