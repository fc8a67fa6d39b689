"""What `init` learns of a bot from made-up transcripts, and what a run then shows the model."""

import json
import os
import time

import pytest

from tests.support.messages_server import bash, steps
from tests.support.transcripts import Transcript, did
from tests.support.vault import row

MESSAGES = ["What is the wifi?", 'Add a task: say "hi"\nto Rein', "我的护照呢", "Add a task: milk"]
PROMPT = "You serve the Lin family by chat, and look every fact up first."
MEMORY = "- Mei likes green tea\n- The cat is called Pipar"
WRAPPERS = {
    "label": (lambda text, at, n: f"[Telegram] {text}", "[Telegram] {message}"),
    "time and sender": (
        lambda text, at, n: f"[{at:%Y-%m-%d %H:%M} from Mei] {text}",
        "[{time:%Y-%m-%d} {time:%H:%M} from Mei] {message}",
    ),
    "nested JSON": (
        lambda text, at, n: json.dumps(
            {"m": {"id": 7, "date": int(at.timestamp()), "from": "Mei", "body": text}},
            separators=(",", ":"),
        ),
        '{"m":{"id":7,"date":{time:%s},"from":"Mei","body":"{message}"}}',
    ),
    "tags": (
        lambda text, at, n: f'<chat id="{n}">\n<from>Mei</from>\n<text>{text}</text>\n</chat>',
        '<chat id="3">\n<from>Mei</from>\n<text>{message}</text>\n</chat>',
    ),
    "lines": (
        lambda text, at, n: f"From: Mei\nMessage: {text}\n\nAnswer briefly.",
        "From: Mei\nMessage: {message}\n\nAnswer briefly.",
    ),
    "memory and earlier talk": (
        lambda text, at, n: f"# Memory\n{MEMORY}\n\n" + "User: a\nBot: b\n" * n + f"User: {text}",
        "# Memory\n{file:persona/MEMORY.md}\n\nUser: {message}",
    ),
    "an editor's context": (
        lambda text, at, n: text + f"\n\n<current_note>kb/{n}.md</current_note>" * (n % 2),
        None,
    ),
}


def talk(vault, prompt=PROMPT, wrap=WRAPPERS["label"][0], calls=(), days_ago=0, **how):
    transcript = Transcript(vault, days_ago).by_a_bot(prompt, **how)
    for number, text in enumerate(MESSAGES):
        transcript.turn(wrap(text, transcript.now, number), *calls, "Fine.")
    return transcript


def learned(vault):
    return (vault.run("init").json["bot"] or {}).get("settings")


def prompt_shown(vault, server):
    vault.cases(row("Hello", "direct"))
    server.script, server.requests = steps("Hi."), []
    run = vault.run("--backend", "anthropic")
    return run.status == "pass" and server.requests[0].body["system"][0]["text"]


@pytest.mark.parametrize("name", WRAPPERS)
def test_the_wrapper_is_learned_and_taken_off_again(vault, name):
    vault.write("persona/MEMORY.md", MEMORY)
    wrap, template = WRAPPERS[name]
    talk(vault, wrap=wrap)
    assert learned(vault).get("message") == template
    vault.run("import", "--history", "--yes")
    assert {each["input"] for each in vault.run("list").json["cases"]} == set(MESSAGES)


def test_a_message_is_escaped_in_json_and_gets_the_cases_clock(vault, server):
    template = 'Event {"text": "{message}", "at": "{time}", "day": {time:%d}1}'
    vault.settings(message=template, now="2026-04-25T09:00:00-04:00")
    vault.cases(row('Say "{time}"<br>to C:\\Mei', "direct"))
    vault.run("--backend", "anthropic")
    event = json.loads(server.requests[0].message.removeprefix("Event "))
    assert event == {
        "text": 'Say "{time}"\nto C:\\Mei',
        "at": "2026-04-25T09:00:00-04:00",
        "day": 251,
    }


def test_jobs_and_a_terminal_are_no_bot_and_give_a_bot_no_cases(vault):
    Transcript(vault).turn("Refactor the send script", "Done.")
    for day, weather in enumerate(["rain", "sun", "fog", "snow"]):
        job = Transcript(vault, day).by_a_bot("You write briefings.")
        job.turn(f"Write the morning briefing, and mention the {weather}", "Done.")
    assert learned(vault) is None
    talk(vault, days_ago=1).turn("[Cron] Tidy the inbox", "Done.")
    assert learned(vault)["launch"] == "bot" and PROMPT in vault.read("persona/tests/launch.md")
    added = vault.run("import", "--history", "--yes").json["added"]
    jobs = [each["input"][:11] for each in added if "unattended" in each["checks_text"]]
    assert jobs == ["Write the m", "[Cron] Tidy"] and len(added) == len(MESSAGES) + 2


def test_a_job_is_not_taken_for_the_bots_opening_turn(vault):
    for day in (3, 4, 5, 6):
        Transcript(vault, day).by_a_bot().turn("Write the morning briefing", "Done.")
    chat = Transcript(vault).by_a_bot().turn(f"{PROMPT} Say when you are set.", "Set.")
    for text in MESSAGES:
        chat.turn(f"[Telegram] {text}", "Fine.")
    assert learned(vault)["launch"] == "bot"
    found = vault.run("audit").json
    assert [each["kind"] for each in found["findings"]] == ["job"]
    assert found["messages"] == len(MESSAGES) + 4


def test_what_the_owner_has_set_stays(vault):
    talk(vault)
    vault.settings(launch="terminal")
    assert learned(vault) is None
    vault.settings(message="[Signal] {message}")
    assert "does not fit" in vault.run("init").json["bot"]["warnings"][0]
    assert "launch" not in vault.read("persona/tests/settings.md")


def test_sends_are_told_from_look_ups_progress_and_logs(vault):
    vault.program("bin/tg", "curl https://api.telegram.org/bot$TOKEN/sendMessage")
    vault.program("bin/forecast.sh", "curl https://weather.example")
    vault.program("bin/note.sh", 'echo "$@" >> state/history.jsonl')
    vault.write("state/history.jsonl", "")
    lines = [
        "bin/tg typing +351900000001",
        "bin/tg history 700100",
        "sh bin/forecast.sh 'Maple Falls'",
        "echo milk >> persona/tasks.md; echo x >> logs/chat-2026-04-25.md",
        f"cd {vault.path}/bin && ./tg post 700100 'It is on.'",
        "bin/note.sh 'It is on.'",
    ]
    talk(vault, calls=[did("Bash", command=line) for line in lines])
    settings = learned(vault)
    assert (settings["send"], settings["notify"]) == (["bin/tg post *"], ["bin/tg typing *"])
    assert sorted(settings["logs"]) == ["logs/chat-*.md", "state/history.jsonl"]


@pytest.mark.usefixtures("sandbox")
@pytest.mark.parametrize(("way", "status"), [(">>", "pass"), (">", "fail")])
def test_only_adding_to_a_log_is_no_write_and_no_route(vault, play, way, status):
    vault.settings(logs=["persona/tasks.md"])
    run = play(bash(f"echo x {way} persona/tasks.md"), skill="direct", checks="writes: nothing")
    assert [each["status"] for each in run.result()["checks"]] == [status] * 2
    assert run.effects() == [("change", "persona/tasks.md")]


@pytest.mark.parametrize(
    ("name", "source", "is_followed"),
    [
        ("prompt.md", "---\ntags: bot\n---\nPROMPT\n", True),
        ("bot.ts", "// it's ours\nconst prompt = `PROMPT`;\n", True),
        ("bot.json", '{"system": "PROMPT"}', True),
        ("bot.py", 'prompt = f"{name}: PROMPT"\n', False),
        ("bot.js", 'const lines = [\n  "Hello there",\n  "PROMPT",\n];\n', False),
    ],
)
def test_no_case_passes_on_an_old_prompt(vault, server, name, source, is_followed):
    vault.write(name, source.replace("PROMPT", PROMPT))
    vault.write("README.md", f"The prompt is: {PROMPT}")
    talk(vault)
    learned(vault)
    vault.write("README.md", "Gone.")
    assert PROMPT in prompt_shown(vault, server)
    vault.edit(name, "look every fact up first", "guess")
    shown = prompt_shown(vault, server)
    assert "chat, and guess." in shown if is_followed else shown is False
    talk(vault, days_ago=-0.01)  # the bot was not restarted
    shown = prompt_shown(vault, server)
    assert shown is False or "chat, and guess." in shown
    talk(vault, PROMPT.replace("look every fact up first", "guess"), days_ago=-0.02)
    assert "chat, and guess." in prompt_shown(vault, server)


def test_an_edit_from_before_init_is_not_missed(vault, server):
    talk(vault, days_ago=1)
    vault.write("bot.py", f'PROMPT = "{PROMPT}"'.replace("look every fact up first", "guess"))
    learned(vault)
    assert prompt_shown(vault, server) is False


def test_a_prompt_follows_the_memory_and_the_clock_and_keeps_no_secret_or_answer(vault, server):
    vault.write(".env", "BOT_TOKEN=123456:hush-hush-5150")
    memory = vault.write("persona/MEMORY.md", f"{MEMORY}\n- Bins go out on Monday\n")
    os.utime(memory, (time.time() + 5,) * 2)  # in the middle of the conversation
    today = time.strftime("%Y-%m-%d")
    talk(vault, f"Today is {today}.\n{MEMORY}\nUse 123456:hush-hush-5150.\nMei: {MESSAGES[0]}")
    learned(vault)
    assert "hush" not in vault.read("persona/tests/launch.md")
    vault.add_settings(now="2031-01-02T09:00:00")
    vault.edit("persona/MEMORY.md", "green", "black")
    shown = prompt_shown(vault, server)
    assert "Today is 2031-01-02.\n- Mei likes black tea" in shown and "Bins go out" in shown
    assert (
        "wifi?" not in shown and "earlier messages" in vault.run("--backend", "anthropic").warnings
    )


def test_a_record_that_is_missing_or_has_changed_is_said(vault, server):
    talk(vault, says_how=False)
    assert "does not say how it was started" in vault.run("init").json["bot"]["warnings"][0]
    vault.cases(row("Hello", "direct"))
    assert vault.cli("--backend", "anthropic").code == 2
    talk(vault, days_ago=-0.01)
    assert PROMPT in prompt_shown(vault, server)
    talk(vault, days_ago=-0.02, says_how=False)
    assert "does not say how it was started" in vault.run("--backend", "anthropic").warnings
    vault.edit("persona/tests/launch.md", "format: 1", "format: [")
    run = vault.cli("--backend", "anthropic")
    assert run.code == 2 and "launch.md is damaged" in run.err
