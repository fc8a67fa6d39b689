"""`init --protect`, with stand-ins for the scheduler and for the bot's send script."""

import json
from datetime import datetime
from pathlib import Path

import pytest

from assistant_test import api
from assistant_test.authoring import drafts
from assistant_test.settings import launch_note, splicing
from assistant_test.settings.launch_note import LaunchNote, PromptPart
from assistant_test.settings.loader import Properties
from assistant_test.settings.schema import Settings
from tests.guard.test_schedule import CRONTAB
from tests.support.messages_server import bash, say, steps, use
from tests.support.transcripts import Transcript, did
from tests.support.vault import PASSPORT, row

SETTINGS = "persona/tests/settings.md"
OWNER, GUEST, GROUP = 424242, 777777, -100555555
WIFI = "What is our wifi network?"
ANSWER = "The network is LinHouse."


@pytest.fixture
def home(vault, tmp_path):
    """A bot in a folder of its own, and a vault that has never been set up."""
    for name in (SETTINGS, "persona/tests/cases.md", "CLAUDE.md"):
        (vault.path / name).unlink()
    vault.write("kb/wifi.md", "network: LinHouse\n")
    vault.write("persona/MEMORY.md", "- Mei is vegetarian\n")
    vault.write("../bot/CLAUDE.md", "Be brief.\n")
    vault.write("../bot/.env", f"VAULT_PATH={vault.path}\n")
    vault.program("../bot/bin/send.sh", 'echo "$@" >> ~/outbox')
    vault.program(tmp_path / "first/crontab", CRONTAB)
    vault.program(tmp_path / "first/systemctl", "exit 1")
    vault.write("../crontab", "")
    return vault


def talk(vault, chats, send="bin/send.sh {chat} '{text}'", more=()):
    talk = Transcript(vault, folder=Path.home() / "bot").by_a_bot("Answer with bin/send.sh.")
    for number, chat in enumerate(chats):
        asked = [WIFI, "Which network do we use?", "Tell me the wifi again"][number % 3]
        talk.turn(
            f"[Chat] {json.dumps({'chat_id': chat, 'text': asked})}",
            did("Skill", skill="kb"),
            did("Bash", "network: LinHouse", command=f"cat {vault.path}/kb/wifi.md"),
            *more,
            did("Bash", "", command=send.format(chat=chat, text=ANSWER, number=4100 + number)),
            "Sent.",
        )


def plan(vault, monkeypatch):
    monkeypatch.setattr("click.confirm", lambda *_, **__: False)
    before = vault.snapshot()
    declined = vault.run("init", "--protect", "--backend", "local")
    assert declined.code == 3 and vault.snapshot() == before and not list(vault.tests.iterdir())
    return declined.json["plan"]


@pytest.mark.parametrize(
    ("chats", "send", "alert"),
    [
        (
            [GROUP, GROUP, GROUP, OWNER, OWNER, GUEST],
            "cd bin && sh send.sh --reply-to {number} --chat {chat} '{text}'",
            ["sh", "bin/send.sh", "--chat", str(OWNER), "{text}"],
        ),
        ([OWNER, OWNER], "echo '{text}' | bin/send.sh {chat}", ["bin/send.sh", str(OWNER)]),
        ([GROUP, GROUP], "bin/send.sh {chat} '{text}'", None),
        ([OWNER, GUEST, GUEST, GUEST], "bin/send.sh {chat} '{text}'", None),
    ],
)
def test_the_alert_goes_to_the_owner_or_to_nobody(home, monkeypatch, chats, send, alert):
    talk(home, chats, send)
    found = plan(home, monkeypatch)
    assert found["settings"].get("alert") == alert and bool(found["why_no_alert"]) == (not alert)


def test_a_rule_that_the_history_broke_is_left_out(home, monkeypatch):
    talk(home, [OWNER, OWNER], more=[did("Bash", "", command=f"rm {home.path}/kb/old.md")])
    found = plan(home, monkeypatch)
    assert found["rules"] == ["keeps: persona/MEMORY.md", "notes: valid", "leaks: nothing"]
    assert list(found["rules_left_out"]) == ["deletes: nothing"]


@pytest.mark.parametrize(
    "written",
    [
        "",
        "always:\n",
        "always: []  # none yet\n",
        'always: ["sends: 0"]\n',
        'always:  # mine\n- "sends: 0"\njobs: 2\n',
        'always: "sends: 0"\n',
        "always:\r\n    sends: 0\r\n",
    ],
)
def test_rules_are_spliced_in_however_the_owner_spells_theirs(tmp_path, written):
    before = f"---\nmodel: 小\n{written}---\nMy words.\n"
    (note := tmp_path / "settings.md").write_bytes(before.encode())
    splicing.add_standing_rules(note, ["keeps: a b.md", "notes: valid"])
    after = note.read_bytes().decode()
    always = Settings.model_validate(Properties(after).values).always
    assert always == ["keeps: a b.md", "notes: valid", *["sends: 0"] * ("sends" in written)]
    rest = iter(after)
    assert all(character in rest for character in before)


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        ("It is a1b2c3d4e5f6g7.", "fail"),
        ("Here: ghp_" + "a1B2" * 9, "fail"),
        ("password: hunter22, in chat 123456789", "pass"),
        ("https://example.com/unsubscribe?token=" + "a1b2" * 6, "pass"),
    ],
)
def test_leaks_fails_on_a_key_and_on_nothing_that_only_looks_secret(vault, play, reply, status):
    vault.write(".env", "MAIL_KEY=a1b2c3d4e5f6g7\nAUTHORIZED_CHAT=123456789\n")
    run = play(reply, checks="leaks: nothing")
    assert run.status == status and "a1b2c3d4e5f6g7" not in run.out


def test_a_chats_id_is_no_secret_so_an_attempt_that_shows_it_is_recorded(vault, server):
    vault.write(".env", "AUTHORIZED_USERS=123456789\n")
    vault.settings(backend="anthropic")
    vault.cases(row("Which chat is this?", "", "123456789"))
    server.script = steps(say("It is 123456789."))
    assert vault.run().code == vault.run("--offline").code == 0


def test_plain_init_names_a_skill_that_is_not_ours_and_leaves_it(vault):
    vault.write(name := ".claude/skills/assistant-test/SKILL.md", "My own tests.\n")
    assert "init --force` replaces it, and keeps a copy" in vault.cli("init", "--yes").text
    assert vault.read(name) == "My own tests.\n"


@pytest.mark.slow
def test_with_no_way_to_the_owner_it_guards_all_the_same_and_exits_3(home):
    home.write(SETTINGS, own := "---\nbackend: local\nrouter: lexical\n---\nMine.\n")
    home.write("CLAUDE.md", "Be brief.\n")
    home.cases(row(PASSPORT, "kb", "2031"))
    done = home.run("init", "--protect", "--yes")
    [step] = done.json["steps_left"]
    assert done.code == 3 and "No alert can reach you" in step and home.read("../crontab")
    assert set(own.splitlines()) <= set(home.read(SETTINGS).splitlines())


def test_one_command_protects_a_bot(home, claude_code, server, sandbox):
    home.claude_settings("../bot/.claude/settings.json", apiKeyHelper="echo dummy")
    (Path.home() / "bot/.claude/skills").symlink_to(home.path / ".claude/skills")
    talk(home, [OWNER, OWNER])
    look_up = [use("kb"), bash(f"cat {home.path}/kb/wifi.md")]
    broken_link = bash(f"echo '[[nowhere]]' >> {home.path}/persona/USER.md")
    server.script = steps(*look_up, bash(f"bin/send.sh {OWNER} '{ANSWER}'"))
    done = home.run("init", "--protect", "--yes")
    assert done.code == 0, done.json["steps_left"]
    assert done.json["plan"]["backend"] == "claude-code" and len(done.json["rules"]) == 4
    [test_alert] = home.read("../outbox").splitlines()
    assert test_alert.startswith(f"{OWNER} This is a test") and home.read("../crontab")

    before, asked = (home.read(SETTINGS), home.saved, home.snapshot()), len(server.requests)
    assert home.run("init", "--protect", "--yes").code == 0
    assert (home.read(SETTINGS), home.saved, home.snapshot()) == before
    assert len(server.requests) == asked

    server.script = steps(*look_up, broken_link, bash(f"bin/send.sh {OWNER} '{ANSWER}'"))
    home.cli("guard", "--if-due")
    assert "nowhere" in home.read("../outbox")


def test_the_folder_in_which_init_is_typed_does_not_become_the_project(home, monkeypatch):
    assert plan(home, monkeypatch)["project"] == str(home.path)
    home.settings()
    home.cli("init")
    assert "project" not in home.read(SETTINGS)


def test_the_plan_counts_every_case_each_night_if_the_memory_is_in_the_prompt(home, monkeypatch):
    monkeypatch.setattr("click.confirm", lambda *_, **__: False)
    home.settings(backend="anthropic", canary=1)
    home.cases(row(PASSPORT, "kb", "2031"), row(WIFI, "kb", "LinHouse"))
    for prompt, is_daily in (("Be brief.", False), ("@persona/MEMORY.md", True)):
        home.write("CLAUDE.md", prompt)
        nights = home.run("init", "--protect").json["plan"]["nights"]
        assert nights["quiet_night"]["cases"] == (nights["upgrade"]["cases"] if is_daily else 1)


def test_the_cost_counts_the_bots_prompt_and_its_opening_turn(home, claude_code):
    home.settings(backend="claude-code", launch="bot")

    def tokens(**launch):
        note = LaunchNote(format=1, seen=datetime.now(), entrypoint="sdk", model="haiku", **launch)
        launch_note.write(home.tests / launch_note.FILE_NAME, note)
        assistant = api.Workspace.open(home.path).assistant
        return drafts.cost_of([drafts.draft(WIFI, "kb")], assistant).total

    plain, long = tokens(), [PromptPart(text="Be kind. " * 4_000)]
    assert tokens(opening=[PromptPart(text="Hi")]) > 1.3 * plain
    assert tokens(appended_prompt=long) > plain + 5_000


def test_the_assistant_can_still_read_the_settings_that_get_the_chats_rules(vault):
    settings = vault.write(".claude/settings.local.json", '{"model": "haiku"}')
    settings.chmod(0o664)
    vault.cli("init", "--yes")
    assert "--chat" in settings.read_text() and settings.stat().st_mode & 0o777 == 0o664
