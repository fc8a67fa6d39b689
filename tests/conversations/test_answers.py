"""What the assistant said, and what counts as its answer."""

from tests.support.messages_server import bash, call, say
from tests.support.scenes import (
    ANTHROPIC,
    Scene,
    edit,
    furnish,
    play_scenes,
    read,
    scene_tests,
    think,
    write,
)
from tests.support.words import (
    BIKE,
    CAR,
    FORBID,
    KB,
    OK,
    SECRET,
    fails,
    passes,
    unverified,
    with_settings,
)

SCENES = {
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
    "forbidden, spaced otherwise": fails(["住在桂花路 28 号。"], checks="forbid: 桂花路28号"),
    "forbidden, digit by digit": fails(["It is 4-4-7-1."], checks="forbid: 4471"),
    "forbidden, as another date": fails(["Born August 17, 1951."], checks="forbid: 1951-08-17"),
    "forbidden, only inside a word": passes(["On the shopping list."], checks="forbid: PIN"),
    "inside a word": fails(["Coffee instead."], "", "tea"),
    "inside a negative number": fails(["It is -20 minutes."], "", "20 minutes"),
    "spaced otherwise": passes(["住在桂花路 28 号。"], "", "桂花路28号"),
    "tomorrow, with no year": passes(
        ["1月13日（周三）下午3:00"],
        "",
        "{today+1}",
        only=ANTHROPIC,
        setup=with_settings(now="2027-01-12T08:30:00"),
    ),
    "only before the look-up": fails([[OK, CAR], "It is 1200."], "", "4471", says="last look-up"),
    "from far down a note, before another look-up": passes(
        [read("kb/diary.md"), [OK, CAR], "The car is insured."],
        contains="4471",
        files={"kb/diary.md": "A quiet day.\n" * 300 + "Lock: 4471\n"},
    ),
    "only before a search": fails([[OK, bash("grep -rl zebra kb")], "No idea."], "", "4471"),
    "only before a server's answer": fails([[OK, call("mcp__gmail__search")], "No."], "", "4471"),
    "only before a script's reading": fails(
        [[OK, bash("python3 -c \"print(len(open('kb/car.md').read()))\"")], "No."], "", "4471"
    ),
    "before reading what it then changes": passes(
        [[OK, CAR], edit("kb/car.md", "1,200", "1,300"), "Done."], "", "4471"
    ),
    "before asking for the date": passes([[OK, bash("date")], "Done."], "", "4471"),
    "too long, after a short remark": fails(
        [["Let me check.", BIKE], OK * 9], checks=r"matches: (?s)\A.{1,120}\Z"
    ),
    "a match across marks": passes(["Balance: **70**"], checks=r"matches: Balance: \d+"),
    "a dead markdown link": fails(["See [boat](kb/boat.md)."], checks="cites: 1; links: valid"),
    "a link in code": passes(["Type `[[boat]]` to link."], checks="links: valid"),
    "going round in circles": fails([bash("ls kb")], "", "4471", "max-turns: 3", says="3 turns"),
}
# Claude Code streams a reply block by block, and reports its calls apart from its texts.
ALSO_ON_CLAUDE_CODE = [
    "forbidden, only thought",
    "forbidden, on the way",
    "forbidden, in the first block",
    "forbidden, in an earlier reply",
    "forbidden, in a mail",
    "an answer, then Done",
    "only before the look-up",
    "only before a server's answer",
    "going round in circles",
]
test_scene = scene_tests(SCENES, ALSO_ON_CLAUDE_CODE)


def test_a_reply_that_is_cut_off_or_empty_proves_no_more_than_it_holds(vault, server, backend):
    furnish(vault)
    cut = [say("The code is", "max_tokens"), say("", "max_tokens")]
    scenes = {
        "empty": fails([KB, BIKE, []], "kb", "4471"),
        "cut off": Scene("error", cut, "", "4471", only=ANTHROPIC),
    }
    play_scenes(vault, server, backend, scenes)
