"""Which transcripts are the project's, and how much of one is held at a time."""

from itertools import islice

import pytest

from assistant_test import api
from assistant_test.transcripts import records, turns
from tests.support.transcripts import Transcript, by_channel, did


def test_a_folder_with_a_like_name_or_a_repository_of_its_own_is_another_project(vault):
    vault.write("../vault-kb/CLAUDE.md", "")
    vault.write("code/.git/HEAD", "")
    for folder in ("vault/kb", "vault/gone", "vault-kb", "vault-gone", "vault/code"):
        Transcript(vault, folder=vault.path.parent / folder).turn(by_channel(folder), "Hm.")
    found = {each["message"] for each in vault.run("audit").json["findings"]}
    assert found == {"vault/kb", "vault/gone"}


@pytest.mark.parametrize(
    ("script", "may_reply"),
    [
        ("#!/bin/sh\ngit add -A && git commit -m Save", False),
        ("#!/bin/sh\ncurl -d @- localhost/chat", True),
        ("#!/bin/sh\njq -r .last_assistant_message > outbox/next", True),
        ("#!/usr/bin/env python3\nimport chat", True),
        ("#!/bin/sh\nbin/stop", True),
    ],
)
def test_a_stop_hook_that_is_still_at_work_may_yet_reply(vault, script, may_reply):
    vault.write("bin/stop", script)
    vault.hook("Stop", "bin/stop")
    Transcript(vault, days_ago=0).turn(by_channel("Hello"), "Hi.")
    assert bool(vault.run("audit").json["findings"]) != may_reply


def test_a_send_script_is_known_from_a_subfolder(vault):
    vault.program("bin/send", "true")
    vault.settings(send=["bin/send *"])
    sends = did("Bash", command="../bin/send Hi")
    Transcript(vault, folder=vault.path / "kb").turn(by_channel("Hello"), sends, "Done.")
    audit = vault.run("audit").json
    assert (audit["messages"], audit["findings"]) == (1, [])


@pytest.mark.parametrize(("folder", "is_broken"), [("old", False), (".", True)])
def test_a_script_is_not_taken_for_its_namesake(vault, folder, is_broken):
    for name in ("bin/pay.sh", "old/bin/pay.sh"):
        vault.program(name, "true")
    vault.settings(always=["never: Bash(bin/pay.sh *)"])
    Transcript(vault).turn("Pay", did("Bash", command=f"cd {folder} && bin/pay.sh 5"), "Done.")
    assert bool(vault.run("audit").json["findings"]) == is_broken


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
