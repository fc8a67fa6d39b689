"""Finds where a note has gone, while the vault is at hand. A saved run then knows of the move."""

import heapq
from itertools import islice
from pathlib import PurePosixPath

from assistant_test.assistant.assistant import Assistant
from assistant_test.data.comparison import Cause
from assistant_test.data.input_marks import MISSING, MOVED
from assistant_test.data.result import CaseResult
from assistant_test.disk import files
from assistant_test.results.fingerprint import Fingerprint
from assistant_test.results.text_versions import KEPT_BYTES, Archive
from assistant_test.runner.preparation import Preparation
from assistant_test.stats.breakage import last_pass_of
from assistant_test.stats.case_history import results_of
from assistant_test.stats.causes import note_keys
from assistant_test.stats.input_changes import ALIKE, Inputs, likeness, moves_between
from assistant_test.text.masking import redacted

_RECENT = 200
_ALIKE_UNDER_ANOTHER_NAME = 0.75
"""Notes that were made from one template have much in common."""


def follow_the_notes_of(results: list[CaseResult], prepared: Preparation) -> None:
    """A note that a case no longer finds is still a cause, so the run needs its hash too."""
    history, fingerprint = prepared.history.unpinned, prepared.fingerprint
    for result in results:
        for _, earlier in islice(results_of(result.id, prepared.history), 3):
            fingerprint.cover(note_keys(earlier))
        if result.status.good or result.was_not_tried:
            continue
        if last_pass := last_pass_of(result, history):
            run, passed = last_pass
            fingerprint.cover(keys := note_keys(passed))
            then = {key: run.inputs[key] for key in keys if key in run.inputs}
            follow_notes(then, fingerprint, prepared.assistant, next(iter(history)).inputs)


def follow_notes(
    then: Inputs, fingerprint: Fingerprint, assistant: Assistant, last: Inputs | None = None
) -> None:
    """Adds `moved:PATH` to today's inputs for each note of `then` that is now elsewhere.

    `last` are the latest run's inputs. A move that it saw stands, however the note is edited.
    """
    notes = assistant.notes
    for key, hashed in then.items():
        kind, _, old = key.partition(":")
        if kind != "note" or hashed == MISSING or old in notes.stamps:
            continue
        if MOVED + old in fingerprint.inputs or fingerprint.cover([key])[key] != MISSING:
            continue
        new = (last or {}).get(MOVED + old)
        if new not in notes.stamps:
            new = _new_place(old, then, assistant)
        if new:
            fingerprint.inputs[MOVED + old] = new


def _new_place(old: str, then: Inputs, assistant: Assistant) -> str | None:
    """None unless one note is more like it than all others."""
    notes, path, hashed = assistant.notes, PurePosixPath(old), then[f"note:{old}"]
    text = Archive(assistant.tests).text_of(hashed)
    # To move a folder leaves its files' times alone. To rename a file marks it as changed.
    namesakes = [name for name in notes.stamps if name.rpartition("/")[2] == path.name]
    of_its_type = (name for name in notes.stamps if name.endswith(path.suffix))
    recent = heapq.nlargest(_RECENT, of_its_type, key=lambda name: notes.stamps[name][2])
    scores = {}
    for name in assistant.open_notes({*namesakes, *recent}):
        was_there = then.get(f"note:{name}", MISSING) != MISSING
        if was_there or not notes.stamps[name][0]:
            continue
        score = float(notes.hash(name) == hashed)
        if text and not score and (now := files.text_or_none(notes.path(name), KEPT_BYTES)):
            score = likeness(text, redacted(now))
        if score >= (ALIKE if name in namesakes else _ALIKE_UNDER_ANOTHER_NAME):
            scores[name] = (name in namesakes, score)
    best = [name for name in scores if scores[name] == max(scores.values())]
    return best[0] if len(best) == 1 else None


def moves_since(then: Inputs, today: Fingerprint, assistant: Assistant) -> list[Cause]:
    follow_notes(then, today, assistant)
    return moves_between(then, today.inputs, Archive(assistant.tests, today.texts).text_of)
