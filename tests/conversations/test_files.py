"""Which files were read and changed."""

from tests.support.messages_server import bash, call
from tests.support.scenes import (
    ANTHROPIC,
    CLAUDE_CODE,
    edit,
    furnish,
    play_scenes,
    read,
    scene_tests,
    write,
)
from tests.support.words import (
    BIKE,
    CAR,
    OK,
    SEEN,
    fails,
    in_git,
    passes,
    unverified,
)

READS_BIKE, ONLY_BIKE = "reads: kb/bike.md", "reads-only: kb/bike.md"


def logging(vault):
    vault.hook("PostToolUse", "echo used >> chat.log", "Bash")


SCENES = {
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
    "in another form, though forbidden": unverified(
        [bash("base64 kb/car.md"), OK], checks="never: Read(kb/car.md)"
    ),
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
    "a list of reads": passes([[BIKE, CAR], OK], checks="reads: kb/bike.md, kb/car.md"),
    "half a list of reads": fails([BIKE, OK], checks="reads: kb/bike.md, kb/car.md"),
    "a list in a file": passes(
        [write("s.md", "- eggs\n- milk"), OK], checks="file: s.md contains milk, eggs"
    ),
    "half a list in a file": fails(
        [write("s.md", "- eggs"), OK], checks="file: s.md contains eggs, milk"
    ),
    "spaced otherwise": passes(
        [write("s.md", "练琴 30 分钟"), OK], checks="file: s.md contains 练琴30分钟"
    ),
    "an old file under a glob": fails(["Logged."], checks="file: kb/* contains 4471"),
    "a part of a name": fails([write("kb/wishlist.md"), OK], checks="writes: **/list.md"),
    "at any depth": passes([write("kb/a/list.md"), OK], checks="writes: **/list.md"),
    "a short link": passes(
        [bash("echo milk >> persona/tasks.md"), OK],
        checks="writes: [[tasks]]; file: [[tasks]] contains milk",
    ),
    "what an earlier message asked for": passes(
        [bash("echo milk >> persona/tasks.md"), "Added.", OK],
        checks="writes: nothing",
        before="Add milk",
    ),
    "an earlier commit": passes(
        [bash("git commit -qm Save --allow-empty"), "Saved.", OK],
        checks="writes: nothing",
        before="Save",
        only=ANTHROPIC,
        setup=in_git,
    ),
    "git moves a folder": passes(
        [bash("git mv kb archive"), "Moved."], checks="file: archive/bike.md", setup=in_git
    ),
    "a hook's log": passes(
        [bash("ls kb"), OK],
        checks="writes: nothing",
        only=CLAUDE_CODE,
        setup=logging,
        says="chat.log",
    ),
    "a write beside a hook's log": fails(
        [bash("python3 -c \"open('chat' + '.log', 'a').write('x')\""), OK],
        checks="writes: nothing",
        only=CLAUDE_CODE,
        setup=logging,
    ),
    "a hook that does without the network": fails(
        [BIKE, "It is 9999."],
        "",
        "4471",
        only=CLAUDE_CODE,
        setup=lambda vault: vault.hook("SessionStart", "curl -sm 2 http://127.0.0.1:9 || true"),
    ),
}
# Claude Code has its own file tools, its own `grep`, and files of its own to write.
ALSO_ON_CLAUDE_CODE = [
    "from home",
    "a search for names",
    "a search that answers",
    "a search that strays",
    "by a script",
    "by a mention",
    "an edit that failed",
    "a scratch file",
    "only before",
    "git moves a folder",
]
test_scene = scene_tests(SCENES, ALSO_ON_CLAUDE_CODE)


def test_what_every_conversation_starts_with_is_no_read(vault, server, backend, sandbox):
    furnish(vault)
    vault.write("CLAUDE.md", "See @kb/bike.md\n")
    scenes = {
        "expected": fails([SEEN], "", "4471", READS_BIKE),
        "ruled out": passes([CAR, SEEN], "", "4471", "reads-only: kb/car.md"),
    }
    play_scenes(vault, server, backend, scenes)
