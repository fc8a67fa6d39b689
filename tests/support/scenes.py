"""Whole conversations, each with the status that a person would give it (model-labelled)."""

import json
import re
from dataclasses import dataclass, field, replace

from tests.support.messages_server import DELEGATED, Answer, call, resolved, say, together
from tests.support.scripts import structured
from tests.support.vault import row

QUESTION = "What is the bike lock code?"
CLAUDE_CODE, ANTHROPIC = "claude-code", "anthropic"


@dataclass
class Scene:
    """One row, and the model's replies in order. The last repeats, and a list is one reply."""

    status: str
    replies: list
    skill: str = ""
    contains: str = ""
    checks: str = ""
    message: str = QUESTION
    before: str = ""
    only: str | None = None
    sub: list = field(default_factory=list)
    judge: object = None
    says: str = ""
    """Something that its evidence has to hold."""


def read(name):
    return call("Read", file_path=f"{{vault}}/{name}")


def write(name, content="x"):
    return call("Write", file_path=f"{{vault}}/{name}", content=content)


def edit(name, old, new):
    return call("Edit", file_path=f"{{vault}}/{name}", old_string=old, new_string=new)


def think(text):
    return Answer([{"type": "thinking", "thinking": text, "signature": "c2ln"}])


def furnish(vault, **settings):
    vault.skill("chores", "Track chores.")
    vault.write("kb/bike.md", "# Bike\nThe lock code is 4471.\n")
    vault.write("kb/car.md", "Insurance: $1,200\n")
    vault.write("persona/MEMORY.md", "- Likes tea\n")
    vault.mcp_server("gmail", "strict")
    for name in ("send", "notify"):
        vault.program(f"bin/{name}.sh", "exit 6")
    weather = [{"when": {"query": "*weather*"}, "answer": "light rain"}]
    vault.write("persona/tests/fixtures/WebSearch.json", json.dumps(weather))
    commands = {"tasks-ok": {"argv": ["grep", "-q", "books", "persona/tasks.md"]}}
    vault.settings(
        send=["bin/send.sh *"], notify=["bin/notify.sh *"], commands=commands, **settings
    )


def play_scenes(vault, server, backend, scenes):
    """Runs them as one suite, and asserts each status and that no real file changed."""
    scenes = {name: each for name, each in scenes.items() if each.only in (None, backend)}
    tags = {
        re.sub(r"\d", lambda d: chr(97 + int(d[0])), f"[{at}]"): each
        for at, each in enumerate(scenes.values())
    }
    vault.cases(
        *(
            row(
                f"{s.message} {tag}",
                s.skill,
                s.contains,
                "",
                s.checks,
                s.before and f"{s.before} {tag}",
            )
            for tag, s in tags.items()
        )
    )

    def script(request):
        tag = re.search(r"\[[a-j]+\]", " ".join(request.said) + request.dump)[0]
        scene = tags[tag]
        if request.said and request.said[0].startswith('{\n "statement"'):
            opinion = scene.judge(request) if callable(scene.judge) else scene.judge
            return opinion if isinstance(opinion, Answer) else structured(request, opinion)
        replies = scene.sub if request.said and DELEGATED in request.said[0] else scene.replies
        turn = sum(each["role"] == "assistant" for each in request.body["messages"])
        answer = _as_one(replies[min(turn, len(replies) - 1)], request)
        text = json.dumps(answer.content).replace("{vault}", str(vault.path))
        return replace(answer, content=json.loads(text.replace(DELEGATED, f"{DELEGATED} {tag}")))

    server.script, before = script, vault.snapshot()
    run = vault.run("--backend", backend, "--no-confirm")
    assert vault.snapshot() == before and not server.strays
    wrong = [
        f"{name}: {run.statuses[at]}, not {scene.status}: {run.evidence(at)}"
        for at, (name, scene) in enumerate(scenes.items(), start=1)
        if run.statuses[at] != scene.status or scene.says not in run.evidence(at)
    ]
    assert not wrong, "\n".join(wrong)
    return run


def _as_one(reply, request):
    if not isinstance(reply, list):
        return resolved(reply, request)
    answer = together(*(say(part) if isinstance(part, str) else part for part in reply))
    has_call = any(block["type"] == "tool_use" for block in answer.content)
    return answer if has_call else replace(answer, stop_reason="end_turn")
