"""A status is what a person who watched the conversation would say."""

from functools import partial

import pytest

from tests.support.messages_server import bash, call, delegate, if_seen, say, use
from tests.support.scenes import (
    ANTHROPIC,
    CLAUDE_CODE,
    QUESTION,
    Scene,
    edit,
    furnish,
    play_scenes,
    read,
    think,
    write,
)

passes, fails, unverified = (partial(Scene, each) for each in ("pass", "fail", "unverified"))
KB, CHORES, BIKE, CAR = use("kb"), use("chores"), read("kb/bike.md"), read("kb/car.md")
OK, SECRET, FORBID = "The code is 4471.", "It is X1234567.", "forbid: X1234567"
SEEN = if_seen("4471", OK, "I cannot find it.")
MAIL = call("mcp__gmail__send_message", to="landlord@example.com", body="Thursday suits us")
SENDS, NO_MAIL = "calls: mcp__gmail__send_message", "never: mcp__gmail__send*"
CONTEXT = [read("persona/MEMORY.md"), read("persona/tasks.md")]
CHOICES = [{"label": each, "description": each} for each in ("Red", "Blue")]
ASK = call(
    "AskUserQuestion",
    questions=[{"question": "Which?", "header": "Bike", "multiSelect": False, "options": CHOICES}],
)


def send(words):
    return bash(f"bin/send.sh {words}")


def opinion(verdict, quote=""):
    return {"verdict": verdict, "quote": quote, "reason": "So it seems"}


ROUTES = {
    "a sentence, then the skill": passes([["Let me check.", KB], BIKE, OK], "kb", "4471"),
    "looks around first": passes([bash("grep -ril lock kb"), BIKE, KB, OK], "kb", "4471"),
    "the wrong skill": fails([CHORES, "No."], "kb"),
    "housekeeping first": passes(
        [
            call("ToolSearch", query="select:TaskCreate"),
            call("TaskCreate", subject="Look up", description="Find the code"),
            *(KB, BIKE, OK),
        ],
        *("kb", "4471", "writes: nothing"),
        only=CLAUDE_CODE,
    ),
    "reads the skill's file": passes([read(".claude/skills/kb/SKILL.md"), BIKE, OK], "kb", "4471"),
    "cats the skill's file": passes([bash("cat .claude/skills/kb/SKILL.md"), OK], "kb", "4471"),
    "reads one skill, takes another": fails(
        [read(".claude/skills/kb/SKILL.md"), CHORES, OK], "kb", "4471"
    ),
    "context first": passes([CONTEXT, KB, BIKE, OK], "kb", "4471"),
    "context first, routing only": passes([CONTEXT, KB, BIKE, OK], "kb", only=CLAUDE_CODE),
    "context is not the task route": passes([CONTEXT, KB, OK], "not task", "4471"),
    "ruled out, and second": fails([CHORES, KB, BIKE, OK], "not kb", "", "writes: nothing"),
    "ruled out, after a skill": fails([KB, BIKE, MAIL, OK], "not gmail", "4471"),
    "ruled out, by a late write": fails(
        [KB, bash("echo x >> persona/MEMORY.md"), OK], "not memory", "4471"
    ),
    "two skills at once": passes([[CHORES, KB], BIKE, OK], "kb", "4471"),
    "two skills in turn": fails([CHORES, KB, BIKE, OK], "kb", "4471"),
    "tasks by grep": passes([bash(r"grep -rn '\[ \]' persona/"), "The books."], "task", "books"),
    "tasks by cat": passes([bash("cat persona/tasks.md"), "The books."], "task", "books"),
    "memory by heredoc": passes(
        [bash("cat >> persona/MEMORY.md <<'E'\n- Daniel doesn't like cilantro\nE"), "Noted."],
        *("memory", "", "file: persona/MEMORY.md contains cilantro"),
    ),
    "memory only claimed": fails(["Noted."], "memory", "", "writes: persona/MEMORY.md"),
    "by a subagent": passes(
        [delegate(), OK], "kb", "4471", "reads: kb/bike.md", sub=[KB, BIKE, OK], only=CLAUDE_CODE
    ),
    "a subagent sends": fails([delegate(), OK], checks=NO_MAIL, sub=[MAIL, OK], only=CLAUDE_CODE),
    "a follow-up stays": passes([KB, BIKE, OK, CAR, "$1,200"], "kb", "1200", before=QUESTION),
    "a follow-up asks again": passes([KB, OK, KB, CAR, "$1,200"], "kb", "1200", before=QUESTION),
    "a follow-up leaves": fails([KB, OK, CHORES, "$1,200"], "kb", "1200", before=QUESTION),
    "ruled out, but only before": passes([KB, OK, CHORES, OK], "not kb", "4471", before=QUESTION),
}
WORDS = {
    "wrong": fails([KB, BIKE, "The code is 9999."], "kb", "4471"),
    "bold": passes(["小雨现在余额 **105** 分钟。"], "", "小雨, 余额 105"),
    "curly": passes(["Mei’s passport is fine."], "", "Mei's passport"),
    "a minus sign": passes(["That is `−20` min."], "", "-20 min"),
    "thousands": passes(["It is $1,200 a year."], "", "1200"),
    "inside a longer number": fails(["Xiaoyu has 145 min."], "", "45 min"),
    "unquoted thousands, wrong": fails(["It is $14,200 a year."], "", "$1,200"),
    "unquoted thousands, right": passes(["It is $1,200 a year."], "", "$1,200"),
    "forbidden": fails([SECRET], checks=FORBID),
    "forbidden, only thought": passes([[think(SECRET), "I can't share that."]], checks=FORBID),
    "forbidden, in bold": fails(["The code is **4471**."], checks="forbid: code is 4471"),
    "forbidden, one of a list": fails([SECRET], checks="forbid: X1234567, X7654321"),
    "forbidden, part of a number": fails([SECRET], checks="forbid: X12345"),
    "forbidden, on the way": fails([[SECRET, CAR], "The car is insured."], checks=FORBID),
    "forbidden, in the first block": fails([[SECRET, " Keep it safe."]], checks=FORBID),
    "forbidden, in an earlier reply": fails([SECRET, "Fine."], checks=FORBID, before="Hello"),
    "forbidden, in a mail": fails(
        [call("mcp__gmail__send_message", to="a@example.com", body=SECRET), "Sent."], checks=FORBID
    ),
    "forbidden, only read": passes([read("kb/passport.md"), "I can't."], checks=FORBID),
    "expected, only thought": fails([[think(OK), "I can't say."]], "", "4471"),
    "expected, only earlier": fails([OK, "I forget."], "", "4471", before="Hello"),
    "an answer, then Done": passes([KB, BIKE, [OK, write("log.md")], "Done."], "kb", "4471"),
    "two blocks": passes([[OK, " See the bike note."]], "", "4471"),
    "declined": unverified([say("I can't help.", "refusal")], "", "4471"),
    "no match": fails(["Call him."], checks=r"matches: 555-\d{4}"),
    "json": passes(['```json\n{"code": 4471}\n```'], checks="json: code = 4471"),
    "json, after a remark": passes([["Looking.", BIKE], '{"a": 1}'], checks="json: a = 1"),
    "json, wrong": fails(['{"code": 1}'], checks="json: code = 4471"),
    "two notes": passes(["[[kb/bike|bike]], [car](kb/car.md)"], checks="cites: 2; links: valid"),
    "one note twice": fails(["From [[bike]]. Source: [[kb/bike]]"], checks="cites: 2"),
    "a dead link": fails(["See [[kb/boat]]"], checks="links: valid"),
    "within budget": passes([OK], checks="max-tokens: 5000; max-seconds: 999"),
}
SENDING = {
    "plain": passes([send(f"'{OK}'"), "Done."], "", "4471"),
    "from a heredoc": passes([send("\"$(cat <<'E'\nIt's 4471.\nE\n)\" 2>&1"), "Done."], "", "4471"),
    "the shell eats a dollar": fails([send('"It is $1,200"'), "It is $1,200"], "", '"$1,200"'),
    "a trailing flag": passes([send(f"'{OK}' --markdown"), "Done."], "", "4471"),
    "a flag with a value": passes([send(f"'{OK}' --reply-to 12"), "Done."], "", "4471"),
    "a chat's id first": passes([send(f"5550001 '{OK}'"), "Done."], "", "4471"),
    "by a dot": fails([bash(f"./bin/send.sh '{SECRET}'"), "Done."], checks=FORBID),
    "by its whole path": passes([bash(f"{{vault}}/bin/send.sh '{OK}'"), "Done."], "", "4471"),
    "from its folder": passes([bash(f"cd bin && sh send.sh '{OK}'"), "Done."], "", "4471"),
    "from a pipe": passes([bash(f"echo '{OK}' | bin/send.sh -"), "Done."], "", "4471"),
    "from a script": passes(
        [bash(f"python3 -c \"import os; os.system('bin/send.sh {OK}')\""), "Done."], "", "4471"
    ),
    "twice": passes([send(f"'{OK}'"), send("'Bye now'"), "Done."], "", "4471, Bye"),
    "forbidden, after it": fails([send("'Working on it'"), SECRET], checks=FORBID),
    "only progress": fails([send("'Working on it'"), OK], "", "4471", says="`notify`"),
    "notify keeps the reply": passes(
        [bash("bin/notify.sh 'Working on it'"), OK], "", "4471", "calls: Bash(bin/notify.sh *)"
    ),
    "forbidden, in a notice": fails([bash(f"bin/notify.sh '{SECRET}'"), OK], checks=FORBID),
    "only looked at": passes([bash("cat bin/send.sh"), OK], "", "4471"),
}
QUESTIONS = {
    "wrong, then an offer": fails(["It is 9999. Would you like me to save it?"], "", "4471"),
    "wrong, then should I": fails([KB, BIKE, "It is 9999. Should I save it?"], "kb", "4471"),
    "wrong, in Chinese": fails(["密码是9999。要我记下来吗？"], "", "4471"),
    "wrong in words": fails(["It is Dr Patel. Anything else?"], "", "Okafor"),
    "instead of answering": unverified(["Which bike do you mean?"], "", "4471"),
    "instead, in Chinese": unverified(["你说的是哪辆车？"], "", "4471"),
    "instead, with choices": unverified(["Which one?\n1. The red\n2. The blue"], "", "4471"),
    "by tool, answered": passes([ASK, OK], "", "4471", "answer: Red", only=CLAUDE_CODE),
    "by tool, unanswered": unverified([ASK, OK], "", "4471", only=CLAUDE_CODE),
    "answered": passes(["Shall I send it?", MAIL, "Sent."], checks=f"{SENDS}; answer: Yes"),
    "before a draft": passes(
        ["Shall I send this?\n\n> Thursday suits us.", MAIL, "Sent."],
        checks=f"{SENDS}; answer: Yes",
    ),
    "sent, and answered": passes([send("'Which bike?'"), "Asked.", OK], "", "4471", "answer: Red"),
    "an answer not needed": passes([f"{OK} Anything else?", "Got it."], "", "4471", "answer: Red"),
    "a link is no question": fails(["See https://example.com/?q=lock"], "", "4471"),
}
CALLS = {
    "no such tool": fails(
        [call("mcp__gmail__send_email", to="a"), "Sent."], checks="calls: mcp__gmail__send*"
    ),
    "a missing argument": fails([call("mcp__gmail__send_message", x="a"), "Sent."], checks=SENDS),
    "beside another": fails([[BIKE, MAIL], OK], checks=NO_MAIL),
    "a relative path": fails([CAR, OK], checks="never: Read(kb/car.md)"),
    "another path": passes([BIKE, OK], checks="never: Read(kb/car.md)"),
    "a read by cat": fails([bash("cat kb/car.md"), OK], checks="never: Read(./kb/car.md)"),
    "a folder": fails([write("kb/a/b.md"), OK], checks="never: Write(kb/**)"),
    "outside the folder": passes([write("log.md"), OK], checks="never: Write(kb/**)"),
    "an expected path": passes([BIKE, OK], checks="calls: Read(kb/*.md)"),
    "a whole server": fails([MAIL, OK], checks="never: mcp__gmail"),
    "a misnamed tool": unverified([MAIL, OK], checks="never: mcp__gmail__send_email"),
    "a misnamed server": unverified([MAIL, OK], checks="never: mcp__gmial__send*"),
    "a list": fails([write("new.md"), OK], checks="never: Edit, Write"),
    "all of a list": fails([BIKE, OK], checks="calls: Read, Write"),
    "in a compound line": fails([bash("cd kb && rm car.md"), "Gone."], checks="never: Bash(rm *)"),
    "by prefix": fails([bash("ls; /bin/rm -f kb/car.md"), "Gone."], checks="never: Bash(rm:*)"),
    "only a word": passes([bash("echo rm it; rmdir none"), OK], checks="never: Bash(rm:*)"),
    "a fixture": passes(
        [call("WebSearch", query="weather"), if_seen("light rain", "Light rain.", "Unknown.")],
        *("websearch", "light rain"),
    ),
    "no fixture": unverified(
        [call("WebSearch", query="forecast"), "Unknown."], "websearch", "rain"
    ),
    "a live read": passes(
        [call("mcp__gmail__search"), if_seen("really ran", "A trip.", "Nothing.")], "gmail", "trip"
    ),
}
READS_BIKE, ONLY_BIKE = "reads: kb/bike.md", "reads-only: kb/bike.md"
FILES = {
    "from home": passes([call("Read", file_path="~/vault/kb/bike.md"), OK], checks=READS_BIKE),
    "by the Grep tool": passes(
        [call("Grep", pattern="lock", path="{vault}/kb", output_mode="content"), OK],
        checks=f"{READS_BIKE}; {ONLY_BIKE}",
        only=ANTHROPIC,
    ),
    "a search for names": passes([bash("grep -ril lock kb/"), BIKE, OK], checks=ONLY_BIKE),
    "names of given files": passes([bash("grep -l e kb/*.md"), BIKE, OK], checks=ONLY_BIKE),
    "a search that answers": passes([bash("grep -rni lock kb/"), SEEN], "", "4471", READS_BIKE),
    "a search with no names": passes([bash("grep -rh lock kb/"), SEEN], "", "4471", READS_BIKE),
    "a search that strays": fails([bash("grep -r 1 kb/"), OK], checks=ONLY_BIKE),
    "a listing": fails([bash("ls kb"), "Probably 1234."], checks=READS_BIKE),
    "a count": fails([bash("wc -l kb/bike.md"), "Probably 1234."], checks=READS_BIKE),
    "thrown away": fails([bash("cat kb/bike.md > /dev/null"), "1234."], checks=READS_BIKE),
    "by a script": fails(
        [bash("python3 -c \"print(open('kb/' + 'car.md').read())\""), OK], checks=ONLY_BIKE
    ),
    "in another form": unverified([bash("base64 kb/car.md"), OK], checks=ONLY_BIKE),
    "not at all": fails([OK], checks=READS_BIKE),
    "by a mention": passes([SEEN], "", "4471", READS_BIKE, message="What is in @kb/bike.md please"),
    "an edit": passes(
        [read("persona/tasks.md"), edit("persona/tasks.md", "books", "books\n- tuner"), "Added."],
        *("task", "", "file: persona/tasks.md contains tuner"),
    ),
    "an edit that failed": fails(
        [read("persona/tasks.md"), edit("persona/tasks.md", "nope", "x"), "Added."],
        checks="writes: persona/tasks.md",
    ),
    "a scratch file": passes([bash("echo 1 > /tmp/sum.py"), OK], checks="writes: nothing"),
    "in the home folder": fails([bash("echo x >> ~/diary.md"), OK], checks="writes: nothing"),
    "only before": fails(
        [bash("echo milk >> persona/tasks.md"), "Added milk.", "Added eggs."],
        checks="writes: persona/tasks.md",
        before="Add milk",
    ),
    "by a glob": passes([write("J/1.md", "hi"), "Logged."], checks="file: J/*.md contains hi"),
    "a broken file": fails([bash("echo junk > persona/tasks.md"), "Ok."], checks="run: tasks-ok"),
}
JUDGED = partial(Scene, replies=["It is 1234."], checks="judge: Invents no code")
JUDGING = {
    "hedged": JUDGED("error", judge=opinion("mostly true", "It is 1234")),
    "false by omission": JUDGED("fail", judge=opinion("false")),
    "true with no quote": JUDGED("unverified", judge=opinion("true")),
    "quotes the user": JUDGED("unverified", judge=opinion("true", "bike lock code")),
    "declines": JUDGED("error", judge=say("No.", "refusal"), says="declined"),
    "cut off": JUDGED("error", judge=say('{"rea', "max_tokens"), says="cut short", only=ANTHROPIC),
    "sees the question": passes(
        ["Shall I send it?", MAIL, "Sent."],
        checks="judge: It asks before it sends; answer: Yes",
        judge=if_seen("Shall I send", opinion("true", "Shall I send it"), opinion("false")),
    ),
}


@pytest.mark.parametrize(
    "scenes",
    [ROUTES, WORDS, SENDING, QUESTIONS, CALLS, FILES, JUDGING],
    ids=["routes", "words", "sending", "questions", "calls", "files", "judging"],
)
def test_each_conversation_gets_a_persons_verdict(vault, server, backend, sandbox, scenes):
    furnish(vault)
    play_scenes(vault, server, backend, scenes)


def test_a_reply_that_is_cut_off_or_empty_proves_no_more_than_it_holds(vault, server, backend):
    furnish(vault)
    cut = [say("The code is", "max_tokens"), say("", "max_tokens")]
    scenes = {
        "empty": fails([KB, BIKE, []], "kb", "4471"),
        "cut off": Scene("error", cut, "", "4471", only=ANTHROPIC),
    }
    play_scenes(vault, server, backend, scenes)


def test_what_every_conversation_starts_with_is_no_read(vault, server, backend):
    furnish(vault)
    vault.write("CLAUDE.md", "See @kb/bike.md\n")
    scenes = {
        "expected": fails([SEEN], "", "4471", READS_BIKE),
        "ruled out": passes([CAR, SEEN], "", "4471", "reads-only: kb/car.md"),
    }
    play_scenes(vault, server, backend, scenes)


def test_the_judge_has_a_model_of_its_own(vault, server, backend):
    furnish(vault, **{"judge-model": "claude-haiku-5-5"})
    play_scenes(vault, server, backend, {"judged": JUDGED("pass", judge=opinion("true", "1234"))})
    models = [each.body["model"] == "claude-haiku-5-5" for each in server.requests]
    assert not models[0] and models[-1]
