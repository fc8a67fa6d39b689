"""Which tools and programs were called."""

from tests.support.messages_server import bash, call, if_seen
from tests.support.scenes import (
    ANTHROPIC,
    scene_tests,
    write,
)
from tests.support.words import (
    BIKE,
    CAR,
    MAIL,
    NO_MAIL,
    OK,
    SENDS,
    fails,
    passes,
    unverified,
    with_settings,
)


def notes_server(vault):
    vault.mcp_server("notes")
    vault.edit("bin/server.py", "list_labels", "book_search")
    vault.edit("bin/server.py", "send_message", "write_note")


SCENES = {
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
    "changed by a script": fails(
        [bash("python3 -c \"open('kb/' + 'car.md', 'w')\""), "Done."], checks="never: Edit(kb/**)"
    ),
    "only thrown away": passes([bash("ls kb 2>/dev/null"), OK], checks="never: Write(**)"),
    "a short link": fails([CAR, OK], checks="never: Read([[car]])"),
    "typed, but never run": fails(
        [bash("false && git push"), "Pushed."], checks="calls: Bash(git push:*)", says="never ran"
    ),
    "run after another": passes([bash("true && wc kb/car.md"), OK], checks="calls: Bash(wc:*)"),
    "run by a script": passes(
        [bash("sh bin/count.sh"), OK],
        checks="calls: Bash(wc:*)",
        files={"bin/count.sh": "wc kb/car.md"},
    ),
    "a script removes its scratch file": passes(
        [bash("sh bin/tidy.sh"), OK],
        checks="never: Bash(rm:*)",
        files={"bin/tidy.sh": "rm $(mktemp)"},
    ),
    "a program that was only guessed at": fails([bash("treee kb"), "It is 9999."], "", "4471"),
    "a fixture spelt with a colon": passes(
        [bash("obsidian tasks todo"), OK], "", "4471", "writes: nothing"
    ),
    "a fixture for a program that writes": unverified(
        [bash("obsidian daily:append x"), OK], checks="writes: nothing"
    ),
    "a whole server is allowed to read": passes(
        [
            call("mcp__gmail__list_labels"),
            MAIL,
            if_seen("ran send", "Sent.", if_seen("ran list", OK, "No.")),
        ],
        "",
        "4471",
        only=ANTHROPIC,
        setup=with_settings(allow=["mcp__gmail"]),
    ),
    "a withheld read that sounds like a write": unverified(
        [call("mcp__notes__book_search"), "Nothing."],
        "",
        "4471",
        only=ANTHROPIC,
        setup=notes_server,
    ),
    "a withheld tool writes a note": fails(
        [call("mcp__notes__write_note", path="a.md"), "Saved."],
        checks="writes: nothing",
        only=ANTHROPIC,
        setup=notes_server,
    ),
    "so does a tool that is allowed": fails(
        [call("mcp__notes__write_note", path="a.md"), "Saved."],
        checks="writes: nothing",
        only=ANTHROPIC,
        setup=lambda vault: (notes_server(vault), vault.settings(allow=["mcp__notes__write_note"])),
        says="would change a.md",
    ),
    "a withheld tool may write the open note": unverified(
        [call("mcp__notes__write_note", content="x"), "Saved."],
        checks="writes: nothing",
        only=ANTHROPIC,
        setup=notes_server,
    ),
    "a withheld mail writes no note": passes([MAIL, "Sent."], checks="writes: nothing"),
}
# Claude Code refuses some calls before we are asked, and wraps each command in its own.
ALSO_ON_CLAUDE_CODE = [
    "no such tool",
    "a missing argument",
    "beside another",
    "a relative path",
    "no fixture",
    "typed, but never run",
    "run by a script",
    "a program that was only guessed at",
    "a withheld mail writes no note",
]
test_scene = scene_tests(SCENES, ALSO_ON_CLAUDE_CODE)
