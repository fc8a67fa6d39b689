"""Half an emoji, a Latin-1 name or a closed file costs one case at most, and never a traceback."""

import json
import os
import tempfile
import unicodedata
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from assistant_test.cases import editor, parser
from assistant_test.data.case import Case
from assistant_test.errors import AssistantTestError
from tests.support.messages_server import bash, call, say, steps, together
from tests.support.strategies import CHARACTERS
from tests.support.vault import CASES, HEADER, PASSPORT, PIANO, row

ODD = ["\ud83d", "\udce9", "\0", "\x1b[2J", "\u2028", "\r", "]]>", "[[", "|", "`", "%%", "é", "护"]
TEXTS = st.lists(st.sampled_from(ODD) | st.text(CHARACTERS, max_size=3), max_size=6).map("".join)
NAMES = st.binary(min_size=1, max_size=8).map(
    lambda raw: raw.replace(b"/", b"").replace(b"\0", b"")
)
FEW = settings(max_examples=4, suppress_health_check=[HealthCheck.function_scoped_fixture])


def assert_all_can_be_shown(vault, *arguments):
    run = vault.run(*arguments, "--junit", vault.path.parent / "junit.xml")
    assert json.loads(vault.saved[-1].read_bytes())["results"]
    for words in (["stats"], ["explain", 1], ["explain", 1, "--bundle"], ["assess"]):
        assert vault.cli(*words).code != 2 and vault.run(*words).json
    return run


@FEW
@given(st.lists(TEXTS, min_size=8, max_size=8))
def test_any_reply_is_graded_and_saved(vault, server, replies):
    vault.cases(*(row(str(at), contains="2031", checks="forbid: X1") for at in range(8)))
    note = vault.read_call("kb/wifi.md")
    server.script = lambda each: steps(
        together(say(text := replies[int(each.message)] + " 2031"), note), text
    )(each)
    assert assert_all_can_be_shown(vault, "--backend", "anthropic").code == 0


def test_half_an_emoji_is_shown_as_a_gap(vault, server, backend, sandbox):
    vault.cases(row("hi", contains="2031"), row("write", checks="writes: nothing"))
    odd = call("Write", file_path=str(vault.path / "a.md"), content="\ud83d")
    server.script = lambda each: steps(*([odd] * (each.message == "write")), "2031 \ud83d")(each)
    run = assert_all_can_be_shown(vault, "--backend", backend)
    assert (run.statuses, run.reply) == ({1: "pass", 2: "fail"}, "2031 \ufffd")
    assert vault.run("try", "hi", "--backend", backend).json["reply"] == "2031 \ufffd"


@FEW
@given(st.lists(NAMES, min_size=8, max_size=8))
def test_any_file_name_is_read_and_written(vault, names):
    names = [os.fsdecode(b"n" + each + b".md") for each in (b"caf\xe9", *names)]
    for name in names:
        vault.write(f"kb/{name}", "The wifi is in the attic.")
    vault.script(f"for name in {names!a}: open(name, 'w').write('x')")
    vault.cases(
        row(PIANO, checks="writes: nothing"), row(PASSPORT, "kb", "2031"), row("wifi", "kb", "wifi")
    )
    assert assert_all_can_be_shown(vault).statuses == {1: "fail", 2: "pass", 3: "pass"}
    assert vault.cli("--changed").code == 1


def test_a_listing_with_a_latin_1_name_reaches_the_model(vault, play, sandbox):
    vault.write(os.fsdecode(b"kb/caf\xe9.md"), "Espresso")
    run = play(call("Glob", pattern="kb/*"), call("Grep", pattern="Espr"), bash("grep -r Espr kb"))
    assert run.status == "pass" and run.reply.count("caf\ufffd.md") == 3


@settings(max_examples=60)
@given(TEXTS, TEXTS, st.sampled_from(["\n", "\r\n"]))
def test_a_row_is_added_as_given_or_refused_and_no_other_byte_changes(message, text, end):
    before = f"## Home\n\n{HEADER}| 1 | hi | kb |\n\nNotes.\n".replace("\n", end)
    draft = Case(id=0, section="Home", input=f"a{message}b", expect_contains=[f"c{text}d"])
    try:
        after, [added] = editor.append(parser.parse(before), [draft])
    except AssistantTestError:
        return
    assert [case.id for case in parser.parse(after).cases] == [1, added.id]
    tagged, _ = editor.set_tag(parser.parse(after), [added.id], "excluded", True)
    assert editor.delete(parser.parse(tagged), [added.id])[0] == before


def test_an_unreadable_note_costs_only_the_case_that_needs_it(vault):
    vault.write("kb/wifi.md", "Réseau".encode("latin-1"))
    vault.cases(row(PASSPORT, "kb", "2031"), row("the wifi", "kb", "Réseau"))
    run = vault.run()
    assert run.statuses == {1: "pass", 2: "error"} and "wifi.md is not UTF-8" in run.warnings


def test_a_home_that_cannot_be_written_stops_nothing(vault, tmp_path, monkeypatch):
    (Path.home() / ".cache").write_text("")  # a file in its place stops root too
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    vault.cases(row(PASSPORT, "kb", "2031"))
    assert (vault.run().code, len(vault.saved), vault.cli("exclude", 1).code) == (0, 1, 0)


@pytest.mark.parametrize(("stored", "typed"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_accents_may_be_stored_apart(vault, stored, typed):
    on_disk, name = (unicodedata.normalize(form, "été/café.md") for form in (stored, typed))
    vault.write(on_disk, "Espresso")
    vault.script("print('done')")
    vault.cases(row(PIANO, checks=f"needs: {name}; file: {name} contains Espresso"))
    assert vault.run().status == "pass"


def test_a_read_only_table_is_left_alone(vault):
    vault.cases(row(PASSPORT, "kb"))
    (vault.path / CASES).chmod(0o444)
    before, refused = vault.read(CASES), vault.cli("delete", 1)
    assert (refused.code, vault.read(CASES)) == (2, before) and "read-only" in refused.err
