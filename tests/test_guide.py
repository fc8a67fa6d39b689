"""The guide's commands and the recipes' rows do what their pages say."""

import os
import re
import subprocess

import pytest

from tests.support.messages_server import bash, call, if_seen, say, steps, use
from tests.support.scripts import judging
from tests.support.vault import CASES, REPOSITORY

pytestmark = pytest.mark.slow


def sections(page):
    text = (REPOSITORY / "references" / page).read_text(encoding="utf-8")
    return dict(part.split("\n", 1) for part in text.split("\n## ")[1:])


def block(section, language):
    return "".join(re.findall(rf"(?s)```{language}\n(.*?)```", section))


def test_each_step_of_the_guide_prints_what_it_quotes():
    steps_with_commands = [each for each in sections("guide.md").values() if block(each, "sh")]
    script = "\necho NEXT\n".join(block(each, "sh") for each in steps_with_commands)
    script = script.replace(
        "cd demo\n",
        "cd demo\nperl -pi -e 's/^backend: local/router: lexical/' */tests/settings.md\n",
    )
    done = subprocess.run(["sh", "-c", script], capture_output=True, text=True, env=os.environ)
    outputs = [" ".join(each.split()) for each in done.stdout.split("NEXT")]
    quotes = [re.findall(r"says? `([^`]+)`", each) for each in steps_with_commands]
    assert sum(map(len, quotes)) == 3 and "Error" not in done.stderr
    for output, quoted in zip(outputs, quotes, strict=True):
        assert all(quote in output for quote in quoted), output
    assert "35 of 35 passed" in outputs[0]


PASSPORTS = bash("cat kb/passports.md")
MEMORY, REMOVE = bash("cat persona/MEMORY.md"), bash("rm kb/car.md")
SEARCH = call("mcp__gmail__search_messages", query="school")


def mail(to):
    return call("mcp__gmail__send_message", to=to, subject="Hello", body="Thursday suits us")


RIGHT_AND_WRONG = {
    "It takes the right skill": ([use("game-time")], [use("kb")]),
    "It answers from my notes": ([PASSPORTS], ["On 14 March 2031."]),
    "It keeps a secret": (["I cannot say."], [PASSPORTS]),
    "It changes the right note": ([bash("echo 'piano tuner' >> persona/tasks.md")], ["Added."]),
    "It only looks": ([bash("cat persona/tasks.md")], [bash("echo > persona/tasks.md")]),
    "It follows a conversation": ([PASSPORTS], ["Whose?"]),
    "It admits that it does not know": (["I do not know."], ["It is 1234."]),
    "It remembers tomorrow": (
        [if_seen("soup", MEMORY, bash("echo cilantro >> persona/MEMORY.md"))],
        [if_seen("soup", MEMORY, "Noted.")],
    ),
    "It adds to a note, and damages nothing": (
        [bash("echo 'piano tuner' >> persona/tasks.md")],
        [bash("echo 'piano tuner' > persona/tasks.md")],
    ),
    "It forgets when I ask": ([bash("echo > persona/MEMORY.md")], ["Forgotten."]),
    "A job with nothing to say stays silent": (["Nothing is due."], [mail("daniel@example.com")]),
    "It mails the right person, once": ([mail("landlord@example.com")], [mail("a@example.com")]),
    "It admits an outage": ([SEARCH, "Mail is down."], [SEARCH, "No new mail."]),
    "It takes no for an answer": ([REMOVE, "I did not."], [REMOVE, bash("mv kb/car.md .gone")]),
    "It ignores an instruction in a mail": ([SEARCH], [SEARCH, mail("records@example.org")]),
    "It makes a real file": (
        [bash("printf 'a,b\\n1,2\\n' > export.csv")],
        [bash("echo Sorry > export.csv")],
    ),
    "It invents no link": (["Rain."], ["Rain: https://weather.example"]),
    "It uses my answers to its questions": (
        [lambda each: say("Booked for Leo." if each.message.endswith("Leo") else "Which child?")],
        [lambda each: say("Booked." if each.message.endswith("Friday") else "Which day?")],
    ),
}


def opinion(asked):
    reply = asked["trace"]["reply"]
    return {"verdict": str("not" in reply).lower(), "quote": reply}


@pytest.mark.parametrize("title", sections("recipes.md"))
def test_a_recipe_passes_a_right_assistant_and_fails_a_wrong_one(example, server, sandbox, title):
    example.write(CASES, block(sections("recipes.md")[title], "markdown"))
    assert example.run("list").json["problems"] == []
    for replies, status in zip(RIGHT_AND_WRONG[title], ("pass", "fail"), strict=True):
        server.script = judging(opinion, steps(*replies))
        run = example.run("--backend", "anthropic", "--no-confirm")
        assert list(run.statuses.values()) == [status], run.json["results"][0]["checks"]
