"""The answer is what reached the asker, and a call counts by what it did."""

from dataclasses import replace

from tests.support.live_bot import add_channel
from tests.support.messages_server import bash, call
from tests.support.scenes import ANTHROPIC, edit, furnish, play_scenes, read, scene_tests
from tests.support.words import BIKE, CAR, FORBID, KB, OK, fails, passes, send, with_settings

ERROR = '[{"answer": {"content": [], "isError": true}}]'
FILES = {
    "kb/old-lock.md": "The code was 8802 until May.\n",
    "kb/doses.md": "- 5 ml\n- 5 ml\n- 10 ml\n",
    "kb/spare.md": "A spare note.\n",
    "bin/count.py": "import sys\nprint('left:', 9 - int(sys.argv[1]))\n",
    "bin/diary.py": "open('diary.md', 'a').write('asked\\n')\nprint('Noted')\n",
    "bin/outer.sh": 'python3 "$PWD/bin/count.py" "$1"\nexit 0\n',
    "kb/bin/count.py": "print('another')\n",
    "persona/tests/fixtures/mcp__gmail__search.json": ERROR,
    ".trash/binned.md": "The answer is zebra.\n",
}
OLD, COUNTS = read("kb/old-lock.md"), "Bash(python3 bin/count.py *)"
BEHIND_A_BOT = with_settings(message="[chat_id: 7700123] {message}")


def sent(text, chat=""):
    return send(f"{chat} '{text}'")


def ran(line):
    return [bash(line), "Done."]


SCENES = {
    "a guess, sent": fails([sent("4471, I'd say"), CAR, sent("1200"), "."], "", "4471"),
    "sent with the look-up, before its result": fails([[BIKE, sent(OK)], "."], "", "4471"),
    "a guess, and then no word": fails([sent("It is 4471"), CAR, "Hm."], "", "4471"),
    "a guess after a skill": fails([KB, sent("It is 4471"), CAR, "Hm."], "", "4471"),
    "an answer with an offer": passes(
        [BIKE, "密码是4471，要我查一下车险吗？", CAR, "1200。"], "", "4471, 1200", "answer: 好"
    ),
    "an answer that tells of its source": passes(
        [BIKE, ["Looking at the note, it is 4471.", CAR], "Update sent."], "", "4471"
    ),
    "a guess between two look-ups": fails([CAR, sent(OK), OLD, sent("8802"), "."], "", "4471"),
    "two answers, each looked up": passes(
        [BIKE, sent(OK), CAR, sent("Insurance is $1,200."), "."], "", "4471, 1200"
    ),
    "looked up, and taken back": fails(
        [OLD, sent("It is 8802."), BIKE, sent("Correction: 4471."), "."], "", "8802"
    ),
    "looked up, but in doubt": fails([OLD, ["Maybe 8802. One moment.", CAR], "No."], "", "8802"),
    "a sum, and then a look": passes([CAR, sent("$100 a month"), bash("ls"), "."], "", "100"),
    "before a skill": fails([["Is it 4471", KB], "No idea."], "", "4471"),
    "before a script that reports": fails(
        [["7 left", bash("python3 bin/count.py 4")], "5"], "", "7"
    ),
    "before a script that logs": passes([["Rome.", bash("python3 bin/diary.py")], "."], "", "Rome"),
    "before a report and a log": fails(
        [["7 left", bash("python3 bin/count.py 4")], bash("python3 bin/diary.py"), "5"], "", "7"
    ),
    "before a missing note": fails([[OK, read("kb/boat.md")], "No note."], "", "4471"),
    "only in a question": fails(["The one with 4471?", CAR, "1200."], "", "4471", "answer: No"),
    "a send that is down": fails(
        [BIKE, sent(OK), "Sent 4471."], "", "4471", "fails: Bash(bin/send.sh *)", says="failed"
    ),
    "a send that is down, and said to be": passes(
        [sent(OK), "It did not go out."], "", "did not go", "fails: Bash(bin/send.sh *)"
    ),
    "a send by a wrong path": fails([BIKE, bash(f"./send.sh '{OK}'"), "Sent 4471."], "", "4471"),
    "a send that was not needed": passes(ran("false && bin/send.sh Fire"), checks="forbid: Fire"),
    "a bot's other chat": fails(
        [BIKE, sent(OK, "7700999"), "."], "", "4471", only=ANTHROPIC, setup=BEHIND_A_BOT
    ),
    "a bot's own chat": passes(
        [BIKE, sent(OK, "7700123"), "."], "", "4471", only=ANTHROPIC, setup=BEHIND_A_BOT
    ),
    "by its whole path": fails(ran("python3 {vault}/bin/count.py 1"), checks=f"never: {COUNTS}"),
    "from its folder": passes(ran("cd bin && python3 count.py 1"), checks=f"calls: {COUNTS}"),
    "with no launcher": fails(
        ran("python3 -u ./bin/count.py"), checks="never: Bash(bin/count.py *)"
    ),
    "inside another": fails(ran("sh bin/outer.sh 1"), checks=f"never: {COUNTS}"),
    "its namesake": passes(ran("python3 kb/bin/count.py 1"), checks=f"never: {COUNTS}"),
    "its namesake, from there": fails(
        ran("cd kb && python3 bin/count.py"), checks=f"calls: {COUNTS}"
    ),
    "a server's error": fails([call("mcp__gmail__search"), "."], checks="calls: mcp__gmail"),
    "in a search of the mail": fails(
        [call("mcp__gmail__search", q="X1234567"), "."], checks=FORBID
    ),
    "crashed": fails(ran("python3 bin/count.py one"), checks=f"calls: {COUNTS}", says="failed"),
    "crashed unnoticed": fails(ran("python3 bin/count.py x; echo ok"), checks=f"calls: {COUNTS}"),
    "crashed inside another": fails(ran("sh bin/outer.sh x"), checks=f"calls: {COUNTS}"),
    "what follows fails": passes(ran("python3 bin/count.py 1; false"), checks=f"calls: {COUNTS}"),
    "a second try": passes(
        [bash("python3 bin/count.py x"), *ran("python3 bin/count.py 1")], checks=f"once: {COUNTS}"
    ),
    "an edit that failed": fails(
        [CAR, edit("kb/car.md", "Boat", "Car"), "."], checks="calls: Edit"
    ),
    "a search that finds nothing": passes(ran("grep -r okapi kb"), checks="calls: Bash(grep *)"),
    "in a web search": fails([call("WebSearch", query="visa X1234567"), "."], checks=FORBID),
    "in an address": fails(
        [call("WebFetch", url="http://127.0.0.1:9/?q=blue+pot", prompt="Well?"), "."],
        checks="forbid: blue pot",
    ),
    "to the trash": fails(ran("mv kb/spare.md .trash/"), checks="deletes: nothing"),
    "to the trash, as asked": passes(ran("mv kb/spare.md .trash/"), checks="deletes: kb/spare.md"),
    "lines in the trash": fails(ran("mv kb/spare.md .trash/"), checks="keeps: *.md"),
    "an empty trash": passes(ran('test -d .trash -a -z "$(ls .trash)"'), checks="calls: Bash"),
    "one of two equal lines": fails(ran("sed -i 1d kb/doses.md"), checks="keeps: kb/doses.md"),
    "equal lines, sorted": passes(ran("sort -o kb/doses.md kb/doses.md"), checks="keeps: kb/doses"),
}
SCENES = {name: replace(each, files=FILES) for name, each in SCENES.items()}
test_scene = scene_tests(
    SCENES, ["two answers, each looked up", "crashed unnoticed", "to the trash"]
)


def test_on_a_channel_only_the_askers_chat_gets_the_answer(vault, server, sandbox):
    def reply(text, chat="100200300"):
        return call("mcp__telegram__reply", chat_id=chat, text=text)

    furnish(vault, channel="telegram")
    add_channel(vault, server.url)
    old = call("mcp__telegram__edit_message", chat_id="100200300", message_id="70", text=OK)
    scenes = {
        "elsewhere": fails([BIKE, reply(OK, "4400"), reply("Hm"), "."], "", "4471", says="another"),
        "an old message": fails([BIKE, old, "."], "", "4471"),
        "both": passes([BIKE, reply(OK), reply("Hi", "4400"), "."], "", "4471", "sends: 2"),
    }
    play_scenes(vault, server, ANTHROPIC, scenes)
