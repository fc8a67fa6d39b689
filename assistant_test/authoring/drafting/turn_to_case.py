"""Makes the draft of one real turn. It calls no model."""

import os
import re
from dataclasses import replace
from pathlib import Path, PurePosixPath

from assistant_test.actions import shell
from assistant_test.actions.programs import OUTWARD
from assistant_test.actions.tools import may_be_a_read, may_touch_notes
from assistant_test.authoring import drafts, frozen_answers
from assistant_test.authoring.drafting.accepted_turns import AcceptedTurn
from assistant_test.authoring.drafting.answer_checks import Expected, expected_answer
from assistant_test.authoring.drafting.effect_checks import expected_effects
from assistant_test.authoring.drafting.fact_finder import FactFinder
from assistant_test.authoring.drafts import DELETES_NOTHING, IMPORTED, UNATTENDED, Draft
from assistant_test.authoring.frozen_answers import LiveAnswer, answers_among
from assistant_test.catalog.program_text import may_go_online
from assistant_test.data.catalog import DIRECT
from assistant_test.data.trace import Trace
from assistant_test.dryrun.tools.quoted_notes import text_of
from assistant_test.transcripts.real_messages import CORRECTION
from assistant_test.workspace.specs import may_be_given
from assistant_test.workspace.workspace import Workspace

_JOBS = "Scheduled jobs"


class Drafter:
    """Drafts for one workspace, and gives each its own folder of fixtures and notes."""

    def __init__(self, workspace: Workspace) -> None:
        self.finder = FactFinder(workspace.assistant)
        self._workspace, self._assistant = workspace, workspace.assistant
        self._folders: set[str] = set()

    def draft(self, real: AcceptedTurn) -> Draft:
        """A case that expects what the turn said and did."""
        frozen = self.frozen_for(real, of_notes_too=False)
        scripts = [] if frozen else self._scripts_run(real)
        expected, answer = expected_effects(real, self.finder), Expected()
        # What it says of a deed is a courtesy, and has no value that must be there.
        if all(each.startswith("sends:") for each in expected.checks):
            answer = expected_answer(real, self.finder, frozen, by_script=bool(scripts))
        checks = [*answer.checks, *expected.checks, *scripts]
        if real.is_job:
            checks.insert(0, UNATTENDED)
        if (checks or answer.contains or frozen) and self._has_deleted_nothing(real):
            checks.append(DELETES_NOTHING)
        if not frozen and (answer.needs_its_day or expected.needs_its_day or real.is_job):
            checks.append(f"now: {real.moment.isoformat(timespec='minutes')}")
        # A long conversation has its skill loaded already. A new one will have to call it.
        is_from_a_note = any(each.startswith(("fact:", "reads:")) for each in answer.checks)
        if real.route == DIRECT and is_from_a_note and real.turn.trace.loaded:
            real = replace(real, route="")
        return self.case_of(
            real, Expected(checks, answer.contains, expected.given), frozen, IMPORTED
        )

    def case_of(
        self, real: AcceptedTurn, expected: Expected, frozen: list[LiveAnswer], tag: str
    ) -> Draft:
        """The row for the turn's messages, with the files that it starts from."""
        *before, message = map(real.censor.text, real.messages)
        case = drafts.draft(
            message,
            real.route,
            contains=expected.contains,
            tags=[tag, CORRECTION] if real.is_correction else [tag],
            checks=dict.fromkeys(expected.checks),
            section=_JOBS if real.is_job else "",
            before=before,
        )
        given = {}
        for note in filter(self._may_be_given, expected.given):
            given[note] = self._workspace.redactor.text(real.censor.text(expected.given[note]))
        if frozen or given:
            name = frozen_answers.free_name(case.input, self._workspace, self._folders)
        if frozen:
            contents = frozen_answers.as_fixtures(frozen, real.moment, self._workspace)
            case = drafts.with_files(case, "fixtures", name, contents)
        return drafts.with_files(case, "given", name, given) if given else case

    def frozen_for(self, real: AcceptedTurn, *, of_notes_too: bool) -> list[LiveAnswer]:
        """Without `of_notes_too`, a server of the vault's notes is left to read today's."""
        found = []
        for turn in (*real.earlier, real.turn):
            if _tool_answers(turn.trace, of_notes_too=of_notes_too):  # masking takes long
                trace = self._workspace.redactor.record(real.censor.trace(turn.trace))
                found += _tool_answers(trace, of_notes_too=of_notes_too)
        return found

    def _may_be_given(self, name: str) -> bool:
        """`given` lays files over the vault, and a name may also be one of the project's."""
        vault, folder = self._assistant.vault, PurePosixPath(name).parent
        if not (vault / folder).is_dir() and (self._assistant.project / folder).is_dir():
            return False
        return may_be_given(Path(name)) and self._assistant.visibility.is_open(vault / name)

    def _scripts_run(self, real: AcceptedTurn) -> list[str]:
        """The first of the skill itself. The model may leave out the bot's, such as a clock."""
        skill, settings = self._assistant.catalog.skill(real.route), self._assistant.settings
        for call in real.turn.trace.calls or []:
            senders = (*settings.send, *settings.notify)
            has_sent = any(typed in each for each in senders for typed in call.scripts)
            if not skill or has_sent or call.outcome != "ran":
                continue
            for typed in call.scripts:
                name = typed.rpartition("/")[2]
                if (skill.owns(typed) or skill.mentions(name)) and re.fullmatch(r"[\w.+-]+", name):
                    return [f"calls: Bash(*{name}*)"]
        return []

    def _has_deleted_nothing(self, real: AcceptedTurn) -> bool:
        if DELETES_NOTHING in self._assistant.settings.always:
            return False
        return not any(each.removes for each in real.turn.trace.effects or [])


def _tool_answers(trace: Trace, *, of_notes_too: bool) -> list[LiveAnswer]:
    """Of the tools that look something up, and of a lone program that a dry run would cut off."""
    calls = trace.calls or []
    outputs = [call.output or "" for call in calls]
    found = []
    for each in answers_among(calls, outputs):
        is_frozen = of_notes_too or not may_touch_notes(each.tool, each.arguments)
        if may_be_a_read(each.tool) and is_frozen:
            found.append(each)
    for call, output in zip(calls, outputs, strict=True):
        line = str(call.input.get("command", "")) if call.name == "Bash" else ""
        commands = shell.simple_commands(line)
        if len(commands) == 1 and call.outcome == "ran" and call.looks_up:
            is_online = any(map(_may_go_online, call.scripts.values()))
            if is_online or commands[0].program in OUTWARD:
                found.append(LiveAnswer("Bash", {"command": " ".join(commands[0].words)}, output))
    return found


def _may_go_online(spellings: list[str]) -> bool:
    """Any other script really runs, so that the case fails when it breaks."""
    paths = (Path(each) for each in spellings if os.path.isabs(each))
    return any(may_go_online(text_of(each)) for each in paths if each.is_file())
