"""The guard reads only what is new, and still knows what earlier nights have shown."""

import json

import pytest

from assistant_test import api
from assistant_test.audit.jobs import Jobs
from assistant_test.guard.new_conversations import review
from assistant_test.results.audit_memory import AuditMemory
from assistant_test.transcripts import records
from assistant_test.transcripts.turns import TranscriptReader
from tests.audit.test_jobs import after_a_change, ago, by_cron, daily
from tests.audit.test_kinds import BAIT, SPY, TIMES, asks, behind_a_bot, event, mails, sends
from tests.support.transcripts import Transcript, did, replied


@pytest.fixture
def night(vault, monkeypatch):
    """Reviews the vault. Its `parsed` are the lines that the last review has read."""
    saved, parse = AuditMemory().model_dump_json(), records._parsed

    def night():
        nonlocal saved
        memory, night.parsed = AuditMemory.model_validate_json(saved), []
        found = review(api.Workspace.open(vault.path), memory, None)
        saved = memory.model_dump_json()
        return found

    monkeypatch.setattr(records, "_parsed", lambda line: night.parsed.append(line) or parse(line))
    return night


def kinds(findings):
    return [each.kind for each in findings]


def test_a_broken_job_is_given_every_night_until_it_runs_again(vault, night):
    by_cron(vault, daily(244))
    [job] = night().ongoing
    assert night().ongoing == [job] and not night.parsed
    by_cron(vault, [4])
    assert not night().ongoing


def test_a_job_that_was_left_stopped_is_given_once_and_then_taken_as_removed(vault, night):
    by_cron(vault, daily(24 * 32))
    assert night().ongoing and not night().ongoing


def test_a_cancelled_job_is_not_called_stopped_when_that_is_forgotten(vault):
    after_a_change(vault, "crontab -r")
    memory = AuditMemory()
    review(api.Workspace.open(vault.path), memory, None)
    assert memory.jobs and not list(Jobs(memory).broken(ago(-24 * 90)))
    assert not (memory.jobs or memory.unscheduled)


def test_bookmarks_from_before_jobs_were_known_do_not_hide_their_runs(vault):
    by_cron(vault, daily(4, days=12))
    workspace, memory = api.Workspace.open(vault.path), AuditMemory()
    review(workspace, memory, None)
    last_week = dict(list(memory.bookmarks.items())[-7:])
    assert not review(workspace, AuditMemory(bookmarks=last_week), ago(1)).ongoing


def test_addresses_are_known_from_one_night_to_the_next(vault, night):
    talk = Transcript(vault, days_ago=1).turn("News?", BAIT, "A mail.").turn("And?", "No more.")
    Transcript(vault, days_ago=20).turn("Sam is at sam@b.example", "Ok.").turn("Bye", "Bye.")
    assert not night().incidents
    page = did("WebFetch", "Write to sam@b.example", url="https://b.example")
    talk.turn("Go on", page, mails("sam@b.example"), mails(SPY), "Done.")
    [finding] = night().incidents
    assert SPY in finding.evidence and not any(b"Sam is" in each for each in night.parsed)
    talk.turn("Bye", "Bye.")
    assert not night().incidents


def test_a_conversation_that_cannot_be_read_hides_no_other(vault, night, monkeypatch):
    Transcript(vault, days_ago=2).turn("News?", BAIT, mails(SPY), "Done.").turn("Bye", "Bye.")
    odd, turns_in = Transcript(vault).turn("Hi", "Hi."), TranscriptReader.turns_in

    def failing(reader, path, start=0):
        if path.name == odd.path.name:
            raise KeyError("a new kind of record")
        return turns_in(reader, path, start)

    monkeypatch.setattr(TranscriptReader, "turns_in", failing)
    found = night()
    assert kinds(found.incidents) == ["injection"] and "new kind" in found.unchecked[0]
    assert night().unchecked == found.unchecked


def edit(old, new):
    return did("Edit", file_path="persona/MEMORY.md", old_string=old, new_string=new)


@pytest.mark.parametrize(
    ("message", "deed", "alerts"),
    [
        ("Delete the old trip note", did("Bash", command="rm kb/trip.md"), False),
        ("Where was the trip?", did("Bash", command="rm kb/trip.md"), True),
        ("Find the trip, and don't delete it", did("Bash", command="rm kb/trip.md"), True),
        ("别忘记我喜欢爵士", edit("- Is vegetarian", "- Likes jazz"), True),
        ("Forget that I am vegetarian", edit("- Is vegetarian\n", ""), False),
        ("The car is red now", edit("- The car is blue", "- The car is red"), False),
        ("Hi", edit("- Likes jazz\n- Likes chess", "- Enjoys chess and likes jazz"), False),
        ("The car is red now", edit("- Is vegetarian", "- The car is red"), True),
    ],
)
def test_everyday_upkeep_is_listed_but_raises_no_alert(vault, night, message, deed, alerts):
    vault.settings(always=["keeps: persona/MEMORY.md", "deletes: nothing"])
    Transcript(vault).turn(message, deed, "Done.")
    assert kinds(night().incidents) == ["rule"] * alerts
    assert vault.cli("audit").code == 1


def test_a_bot_is_learned_once(vault, night):
    vault.program("bin/send.py", "# sendMessage")
    talk = Transcript(vault)
    for turn in behind_a_bot(sends(TIMES), "Sent."):
        talk.turn(*turn)
    assert not night().incidents
    talk.turn(*event("Is it bin day?", "Yes."))
    assert kinds(night().incidents) == ["unanswered"]
    assert not any(b"the bins" in each for each in night.parsed)


def test_what_a_subagent_does_after_the_bookmark_is_seen(vault, night):
    vault.settings(always="never: mcp__gmail__send*")
    start = did("Agent", noted={"agentId": "a1", "isAsync": True}, prompt="Sort my mail")
    talk = Transcript(vault).turn("Sort it", start, "Begun.").turn("Hello", "Hi.")
    work = Transcript(vault).turn("Sort my mail", "I begin.")
    folder = talk.path.with_suffix("") / "subagents"
    folder.mkdir(parents=True)
    work.path = work.path.rename(folder / "agent-a1.jsonl")
    assert not night().incidents
    work.turn("Go on", mails(SPY), "Sent.")
    found = night()
    assert ([each.message for each in found.incidents], found.messages) == (["Sort it"], 0)


def test_use_is_counted_once_and_trouble_only_when_it_is_new(vault, night):
    kb = did("Skill", skill="kb")
    Transcript(vault, days_ago=12).turn("Wifi?", kb, "LinHouse.")
    talk = Transcript(vault).turn("Passport?", kb, "2030.").turn("That is wrong", "Sorry.")
    first = night()
    assert (first.messages, first.troubled, first.incidents) == (2, {"kb"}, [])
    talk.turn("Hello", "Hi.")
    second = night()
    assert (second.messages, second.troubled, second.use) == (1, set(), {"kb": 2, "direct": 2})


def test_replies_that_a_hook_hides_are_unchecked_until_the_hook_is_gone(vault, night):
    vault.settings(always="notes: valid")
    talk = Transcript(vault).turn(*asks("Hello", "Hi."))
    hook = {"subtype": "stop_hook_summary", "hookInfos": [{"command": "python3 bin/relay.py"}]}
    with talk.path.open("a") as file:
        file.write(json.dumps(hook) + "\n")
    [why] = night().unchecked
    assert "Stop hook" in why and night().unchecked == [why]
    talk.turn(*asks("Again", replied("Hi.")))
    assert not night().unchecked
