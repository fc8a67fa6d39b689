"""Which transcripts are the project's, and how much of one is held at a time."""

from itertools import islice

from assistant_test import api
from assistant_test.transcripts import records, turns
from tests.support.transcripts import Transcript, by_channel


def test_a_folder_with_a_like_name_or_a_repository_of_its_own_is_another_project(vault):
    vault.write("../vault-kb/CLAUDE.md", "")
    vault.write("code/.git/HEAD", "")
    for folder in ("vault/kb", "vault/gone", "vault-kb", "vault-gone", "vault/code"):
        Transcript(vault, folder=vault.path.parent / folder).turn(by_channel(folder), "Hm.")
    found = {each["message"] for each in vault.run("audit").json["findings"]}
    assert found == {"vault/kb", "vault/gone"}


def test_a_long_transcript_is_read_only_as_far_as_its_turns_are_taken(vault, monkeypatch):
    talk = Transcript(vault)
    for number in range(50):
        talk.turn(f"Message {number}", "Done.")
    parsed, parse = [], records._parsed
    monkeypatch.setattr(records, "_parsed", lambda line: parsed.append(line) or parse(line))
    monkeypatch.setattr(turns, "_FURTHEST_REWIND", 2_000)
    reader = turns.TranscriptReader(api.Workspace.open(vault.path).assistant)
    taken = [turn.message for turn in islice(reader.turns_in(talk.path), 3)]
    assert taken == ["Message 0", "Message 1", "Message 2"] and len(parsed) < 20
