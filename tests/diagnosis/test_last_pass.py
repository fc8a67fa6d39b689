"""`explain` names the run in which a case last passed."""

from assistant_test.assistant.redaction import Redactor
from assistant_test.data.base import MASK, Record


class Fields(Record):
    last_pass: str
    db_pass: str


def test_the_name_of_that_run_is_not_taken_for_a_password():
    safe = Redactor([]).record(Fields(last_pass="2027-01-12-083000", db_pass="plum-otter-88"))
    assert (safe.last_pass, safe.db_pass) == ("2027-01-12-083000", MASK)
