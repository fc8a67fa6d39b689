"""The senses in which two cases are the same."""

from assistant_test.cases import sameness
from assistant_test.data.case import Case

ASKED = Case(id=1, input="Where is my passport?", before=["Hi"], expect_skill="kb")


def changed(**cells):
    return ASKED.model_copy(update=cells)


def test_moving_or_tagging_a_row_does_not_edit_it():
    assert not sameness.is_edited(ASKED, changed(id=9, section="Travel", tags=["smoke"]))


def test_another_expectation_is_an_edit_that_keeps_the_messages():
    other = changed(expect_skill="memory")
    assert sameness.is_edited(ASKED, other)
    assert sameness.has_same_messages(ASKED, other)


def test_another_spelling_is_a_duplicate_but_shares_no_history():
    other = changed(input="where is  my passport")
    assert sameness.loose_key(other) == sameness.loose_key(ASKED)
    assert not sameness.has_same_messages(ASKED, other)


def test_a_masked_message_only_seems_the_same():
    saved = changed(input="Where is my [redacted]?")
    assert sameness.has_same_messages(saved, ASKED)
    assert sameness.has_masked_message(saved) and not sameness.has_masked_message(ASKED)


def test_recordings_keep_the_names_that_released_versions_gave_them():
    assert sameness.lasting_names([ASKED, changed(id=7)]) == {
        1: "[['Hi'], 'Where is my passport?'] 1",
        7: "[['Hi'], 'Where is my passport?'] 2",
    }
