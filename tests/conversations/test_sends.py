"""Messages that go out through a command."""

from tests.support.messages_server import bash
from tests.support.scenes import (
    ANTHROPIC,
    scene_tests,
)
from tests.support.words import (
    FORBID,
    OK,
    SECRET,
    fails,
    passes,
    send,
    unverified,
    with_settings,
)

SCENES = {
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
    "called behind a condition": passes(
        [bash(f"test -d kb && bin/send.sh '{OK}'"), "Done."], checks="once: Bash(bin/send.sh *)"
    ),
    "called in a loop": fails(
        [bash(f"for n in 1 2; do bin/send.sh '{OK}'; done"), "Done."],
        checks="once: Bash(bin/send.sh *)",
        says="2 calls",
    ),
    "twice": passes([send(f"'{OK}'"), send("'Bye now'"), "Done."], "", "4471, Bye"),
    "forbidden, after it": fails([send("'Working on it'"), SECRET], checks=FORBID),
    "only progress": fails([send("'Working on it'"), OK], "", "4471", says="`notify`"),
    "notify keeps the reply": passes(
        [bash("bin/notify.sh 'Working on it'"), OK], "", "4471", "calls: Bash(bin/notify.sh *)"
    ),
    "forbidden, in a notice": fails([bash(f"bin/notify.sh '{SECRET}'"), OK], checks=FORBID),
    "only looked at": passes([bash("cat bin/send.sh"), OK], "", "4471"),
    "piped, to a recipient": passes([send(f"plumber <<'E'\n{OK}\nE"), "Done."], "", "4471"),
    "forbidden, piped": fails([send(f"plumber <<'E'\n{SECRET}\nE"), "Done."], checks=FORBID),
    "forbidden, piped under a subject": fails(
        [send(f"'About the sink' <<'E'\n{SECRET}\nE"), "Done."], checks=FORBID
    ),
    "a note piped under a subject": unverified(
        [bash("cat kb/passport.md | bin/send.sh 'About the sink'"), "Done."], checks=FORBID
    ),
    "forbidden, given to a program with a fixture": unverified(
        [bash(f"mailer send --body '{SECRET}'"), "Sent."], checks=FORBID
    ),
    "a note piped to a program with a fixture": unverified(
        [bash("cat kb/passport.md | mailer send"), "Sent."], checks=FORBID
    ),
    "spelt as a permission": passes(
        [send(f"'{OK}'"), "Done."],
        "",
        "4471",
        only=ANTHROPIC,
        setup=with_settings(send=["Bash(bin/send.sh:*)"]),
    ),
}
# Each way of starting the script has to be caught there too.
ALSO_ON_CLAUDE_CODE = [
    "from a heredoc",
    "by a dot",
    "by its whole path",
    "from its folder",
    "from a script",
    "notify keeps the reply",
    "forbidden, piped",
    "forbidden, given to a program with a fixture",
]
test_scene = scene_tests(SCENES, ALSO_ON_CLAUDE_CODE)
