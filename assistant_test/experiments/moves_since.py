"""The skills and notes that have moved since a run, going by today's files."""

from assistant_test.assistant.assistant import Assistant
from assistant_test.data.comparison import Cause
from assistant_test.results.archive import Archive
from assistant_test.results.fingerprint import Fingerprint
from assistant_test.runner.moved_notes import follow_notes
from assistant_test.stats.input_changes import Inputs
from assistant_test.stats.moves import moves_between


def moves_since(then: Inputs, today: Fingerprint, assistant: Assistant) -> list[Cause]:
    follow_notes(then, today, assistant)
    return moves_between(then, today.inputs, Archive(assistant.tests, today.texts).text_of)
