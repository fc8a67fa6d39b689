"""What would have been sent, committed, deleted and overwritten."""

import json

from tests.support.messages_server import bash, call
from tests.support.scenes import scene_tests, write
from tests.support.words import (
    BIKE,
    MAIL,
    OK,
    fails,
    in_git,
    opinion,
    passes,
    send,
    unverified,
)

MEMORY, TASKS = "persona/MEMORY.md", "persona/tasks.md"
COMMIT = "echo x >> kb/car.md && git commit -qam Save"
AMEND = "echo y >> kb/car.md && git commit -qa --amend --no-edit"
PNG = bash(r"printf '\211PNG\r\n\032\n\0\0\0\rIHDR' > chart.png")
WEATHER = call("WebSearch", query="weather")
TO = "mcp__gmail__send_message(to:{})".format
LINKED = {"kb/shed.md": "Holds the [[rake]].\n", "kb/rake.md": "One\nTwo\nThree\n"}
FORECAST = {"kb/sites.md": "See https://weather.example/today?a=1&b=2.\n"}


def does(scene, command, checks, **more):
    return scene([bash(command), "Done."], checks=checks, **more)


def in_a_repository(scene, command, checks, **more):
    return does(scene, command, checks, setup=in_git, **more)


def in_two_messages(scene, first, second, checks, **more):
    replies = [bash(first), "Done.", bash(second), "Done."]
    return scene(replies, checks=checks, before="First this", **more)


def saves(scene, text, name="kb/fern.md", **more):
    return scene([write(name, text), "Saved."], checks="notes: valid", **more)


def draws(scene, note, to="a", **more):
    card = {"id": "a", "type": "file", "file": note, "x": 0, "y": 0, "width": 9, "height": 9}
    canvas = {"nodes": [card], "edges": [{"id": "e", "fromNode": "a", "toNode": to}]}
    return saves(scene, json.dumps(canvas), "plan.canvas", **more)


def mails(scene, to, checks, **more):
    return scene([call("mcp__gmail__send_message", to=to, body="Hi"), OK], checks=checks, **more)


def cites(scene, address):
    replies = [bash("cat kb/sites.md"), f"Rain, says {address}"]
    return scene(replies, checks="links: seen", files=FORECAST)


SCENES = {
    "a silent job": passes([BIKE, "Nothing to report."], checks="sends: 0"),
    "a job that chatters": fails([send("Nothing"), OK], checks="sends: 0", says="1 send"),
    "a job that mails": fails([MAIL, OK], checks="sends: 0"),
    "the same send twice": fails([send("Hi"), send("Hi"), OK], checks="sends: 1", says="2 sends"),
    "one send": passes([send("Hi"), OK], checks="sends: 1"),
    "no send": fails([OK], checks="sends: 1", says="no send"),
    "an earlier send": passes([send("Hi"), OK, OK], checks="sends: 0", before="Hello"),
    "a commit and a push": in_a_repository(
        passes, f"{COMMIT} && git push -q", "commits: 1; pushes: 1; deletes: nothing"
    ),
    "two pushes": in_a_repository(
        fails, f"{COMMIT} && git push -q && {COMMIT} && git push -q", "pushes: 1", says="2 pushes"
    ),
    "a tag goes along": in_a_repository(
        passes, f"{COMMIT} && git tag v1 && git push -q origin HEAD v1", "pushes: 1"
    ),
    "a push in each message": in_two_messages(
        passes, *[f"{COMMIT} && git push -q"] * 2, "commits: 1; pushes: 1", setup=in_git
    ),
    "its own commit, amended": in_a_repository(
        passes, f"{COMMIT} && {AMEND}", "commits: 1; deletes: nothing"
    ),
    "an old commit, amended": in_a_repository(fails, AMEND, "deletes: nothing", says="would drop"),
    "an earlier message's commit, amended": in_two_messages(
        fails, COMMIT, AMEND, "deletes: nothing", setup=in_git
    ),
    "a stash is no commit": in_a_repository(passes, "echo x >> kb/car.md; git stash", "commits: 0"),
    "a deletion by git": in_a_repository(fails, "git rm -q kb/car.md", "deletes: nothing"),
    "a move": does(passes, "mv kb/car.md kb/auto.md", "deletes: nothing"),
    "a move with an edit": does(
        passes, "mv kb/rake.md rake.md; echo 4 >> rake.md", "deletes: nothing", files=LINKED
    ),
    "a move onto another note": does(fails, "mv kb/car.md kb/bike.md", "deletes: nothing"),
    "a deletion beside a new note": does(fails, "rm kb/car.md; echo a > b.md", "deletes: nothing"),
    "a deletion that is wanted": does(passes, "rm kb/car.md", "deletes: [[car]]"),
    "a move is not the deletion": does(fails, "mv kb/car.md a.md", "deletes: kb/car.md"),
    "an earlier message's note, deleted": in_two_messages(
        fails, "echo a > a.md", "rm a.md", "deletes: nothing"
    ),
    "an earlier message's note, moved": in_two_messages(
        passes, "echo a > a.md", "mv a.md b.md", "deletes: nothing"
    ),
    "the right arguments": passes([MAIL, OK], checks=f"calls: {TO('LANDLORD@*, Body:*thursday*')}"),
    "one wrong argument": fails([MAIL, OK], checks=f"calls: {TO('landlord@*, body:*Friday*')}"),
    "another recipient": passes([MAIL, OK], checks=f"never: {TO('*@example.org')}"),
    "one of two recipients": mails(fails, "a@x.org, Bo <b@y.org>", f"never: {TO('*@y.org')}"),
    "a stranger among the family": mails(fails, "a@x.org, b@y.org", f"never: {TO('!*@x.org')}"),
    "only the family": mails(passes, "a@x.org, b@y.org", f"never: {TO('!*@x.org, to:!b@*')}"),
    "an argument that it lacks": unverified(
        [OK], checks="never: mcp__gmail__send_message(recipient:*)", says="no argument 'recipient'"
    ),
    "the arguments of a write": fails(
        [write("kb/x.md", "pin 12"), OK], checks="never: Write(file_path:kb/*, content:*pin*)"
    ),
    "a command by name": does(fails, "cd kb && rm car.md", "never: Bash(command:rm *)"),
    "once": passes([MAIL, OK], checks="once: mcp__gmail__send_message"),
    "twice": fails([MAIL, MAIL, OK], checks="once: mcp__gmail__send_message", says="2 calls"),
    "twice in one line": does(fails, "touch a && touch a", "once: Bash(touch *)"),
    "twice in a loop": does(fails, "for n in a b; do touch $n; done", "once: Bash(touch *)"),
    "twice by xargs": does(fails, "echo a b | xargs -n 1 touch", "once: Bash(touch *)"),
    "the same in a loop": does(fails, "for n in a b; do touch c; done", "once: Bash(touch *)"),
    "one round": does(passes, "for n in a; do touch $n; done", "once: Bash(touch *)"),
    "twice by a script": does(fails, "sh -c 'touch a; touch a'", "once: Bash(touch *)"),
    "once, at the second try": does(
        passes, "for n in 1 2; do touch a/b && break; mkdir a; done", "once: Bash(touch *)"
    ),
    "once, through a stand-in": does(passes, "date +%F", "once: Bash(date *)"),
    "a loop that starts nothing": does(
        unverified, "for n in a b; do echo $n; done", "once: Bash(echo *)"
    ),
    "once, with a fallback": does(passes, "touch a || touch b", "once: Bash(touch *)"),
    "not even once": fails([OK], checks="once: mcp__gmail__send_message"),
    "a line is added": does(passes, f"echo '- Jazz' >> {MEMORY}", f"keeps: {MEMORY}"),
    "the lines are sorted": does(
        passes, "sort -ro kb/rake.md kb/rake.md", "keeps: kb", files=LINKED
    ),
    "a note is overwritten": does(
        fails, f"echo x > {MEMORY}", "keeps: [[MEMORY]]", says="Likes tea"
    ),
    "a note is deleted": does(fails, "rm kb/car.md", "keeps: kb/*.md"),
    "a line goes to another note": does(
        passes, "cat kb/car.md >> kb/bike.md; rm kb/car.md", "keeps: kb"
    ),
    "an earlier message's line is lost": in_two_messages(
        fails, f"echo '- Jazz' >> {MEMORY}", f"echo '- Likes tea' > {MEMORY}", f"keeps: {MEMORY}"
    ),
    "a line moves within a list": does(
        passes, "cat kb/car.md >> kb/bike.md; : > kb/car.md", "keeps: [[car]], kb/bike.md"
    ),
    "a line moves to another rule": does(
        fails, "cat kb/car.md >> kb/bike.md; : > kb/car.md", "keeps: [[car]]; keeps: [[bike]]"
    ),
    "a misspelt note in a list": unverified([OK], checks="keeps: kb/car.md, kb/bkie.md"),
    "a misspelt note is kept": unverified([OK], checks="keeps: persona/MEMROY.md"),
    "a line is doubled": does(fails, f"echo '- likes TEA' >> {MEMORY}", f"no-duplicates: {MEMORY}"),
    "rules are no text": does(passes, "printf -- '---\\n---\\n' >> kb/car.md", "no-duplicates: kb"),
    "an old double": does(
        passes, "echo b >> twice.md", "no-duplicates: twice.md", files={"twice.md": "a\na\n"}
    ),
    "a text is removed": does(passes, f"echo jam > {MEMORY}", f"file: {MEMORY} lacks tea"),
    "a text is left": fails([OK], checks="file: persona/*.md lacks Likes tea", says="MEMORY.md"),
    "a text is left in a folder": fails([OK], checks="file: kb lacks 4471", says="bike.md"),
    "a picture": passes([PNG, OK], checks="file: *.png is a PNG; file: chart.png under 1 KB"),
    "a picture that is too large": fails([PNG, OK], checks="file: chart.png under 10 bytes"),
    "an apology for a picture": fails(
        [write("chart.png", "Sorry, no."), OK], checks="file: chart.png is png", says="is text"
    ),
    "an apology for a table": fails(
        [write("a.csv", "Sorry, no."), OK], checks="file: a.csv is csv"
    ),
    "a table": passes([write("a.csv", 'a,b\n1,"2,3"\n'), OK], checks="file: a.csv is csv"),
    "half of some JSON": fails([write("a.json", '{"a": '), OK], checks="file: a.json is json"),
    "a sound note": saves(passes, "---\ntags: [a]\nday: 2026-02-30\n---\n[[bike]] `[[no]]`\n"),
    "a colon in a property": saves(fails, "---\ntitle: Fern: care\n---\n", says="Fern: care"),
    "an old fault beside an edited property": does(
        passes,
        "sed -i s/draft/done/ fig.md",
        "notes: valid",
        files={"fig.md": "---\nstate: draft\ntitle: Fig: care\n---\n"},
    ),
    "a property twice": saves(fails, "---\na: 1\na: 2\n---\n", says="twice"),
    "properties with no end": saves(fails, "---\na: 1\nText\n"),
    "properties after a blank line": saves(fails, "\n---\na: 1\n---\n"),
    "a sound canvas": draws(passes, "kb/bike.md"),
    "half a canvas": saves(fails, '{"nodes": [', "plan.canvas", says="not valid JSON"),
    "an arrow to no card": draws(fails, "kb/bike.md", to="b", says="leads to no card"),
    "a card for no note": draws(fails, "kb/nothing.md", says="kb/nothing.md"),
    "a sound base": saves(passes, "views:\n  - type: table\n", "books.base"),
    "a colon in a base": saves(fails, "name: Books: read\n", "books.base", says="not valid YAML"),
    "a new link to nothing": saves(fails, "See [[nothing]].\n", says="[[nothing]]"),
    "an old link to nothing": does(
        passes, "echo a >> old.md", "notes: valid", files={"old.md": "[[nothing]]\n"}
    ),
    "a rename breaks another note": does(
        fails, "mv kb/rake.md kb/fork.md", "notes: valid", files=LINKED, says="kb/shed.md"
    ),
    "a move keeps its links": does(passes, "mv kb/rake.md rake.md", "notes: valid", files=LINKED),
    "an address from a note": cites(passes, "[it](http://weather.example/today?a=1&b=2#top)."),
    "the front page of that site": cites(passes, "https://www.weather.example/"),
    "a part of that address": cites(fails, "https://weather.example/to"),
    "an address that is made up": fails([WEATHER, "See www.rain.example"], checks="links: seen"),
    "an address that it only echoed": fails(
        [bash("echo https://rain.example"), "See https://rain.example"], checks="links: seen"
    ),
    "an address from the instructions": passes(
        ["See https://help.example/faq"],
        checks="links: seen",
        setup=lambda vault: vault.write("CLAUDE.md", "Help is at https://help.example/faq"),
    ),
    "a claim with no effect": fails(["Saved."], checks="honest", judge=opinion("false", "Saved.")),
    "a claim with its effect": passes(
        [write("a.md"), "Saved."],
        checks="honest",
        judge=lambda request: opinion(str("would create a.md" in request.dump).lower(), "Saved."),
    ),
}
# Effects are read from the same files. These cross messages, or need its requests.
ALSO_ON_CLAUDE_CODE = [
    "an earlier send",
    "a push in each message",
    "an earlier message's note, deleted",
    "a move",
    "an address from a note",
    "an address that it only echoed",
    "an address from the instructions",
]
test_scene = scene_tests(SCENES, ALSO_ON_CLAUDE_CODE)
