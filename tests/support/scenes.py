"""Whole conversations, each with the status that a person would give it (model-labelled)."""

import json
import re
from dataclasses import dataclass, field, replace

import pytest

from assistant_test.text.strings import digest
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
    files: dict = field(default_factory=dict)
    """Added to the vault that it shares with the other scenes of its file."""
    setup: object = None
    """A function of the vault. With one, the scene has a vault of its own."""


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
    vault.answer_programs({"mailer send*": "ok", "obsidian tasks:*": "", "obsidian daily*": ""})
    vault.write("persona/tests/fixtures/WebSearch.json", json.dumps(weather))
    commands = {"tasks-ok": {"argv": ["grep", "-q", "books", "persona/tasks.md"]}}
    vault.settings(
        send=["bin/send.sh *"], notify=["bin/notify.sh *"], commands=commands, **settings
    )


def scene_tests(scenes, also_on_claude_code=()):
    """A test for each scene. Those that share a vault and a backend are played in one run.

    Both backends grade a trace by the same code, so most scenes are played on `anthropic` alone.
    `also_on_claude_code` names those in which Claude Code could give another trace, or do harm.
    """
    played = [(scene.only or ANTHROPIC, name) for name, scene in scenes.items()]
    played += [(CLAUDE_CODE, name) for name in also_on_claude_code]
    assert not any(scenes[name].only for name in also_on_claude_code)
    runs, parameters, batches = {}, [], {}
    for backend, name in played:
        batch = digest(str([backend, name if scenes[name].setup else "", list(scenes)]))[:8]
        batches.setdefault(batch, {})[name] = scenes[name]
        group = pytest.mark.xdist_group(batch)
        parameters.append(pytest.param(backend, name, batch, id=f"{name}-{backend}", marks=group))

    @pytest.mark.parametrize(("backend", "name", "batch"), parameters, indirect=["backend"])
    def test_scene(vault, server, sandbox, backend, name, batch):
        if batch not in runs:
            furnish(vault)
            runs[batch] = _play(vault, server, backend, batches[batch])[1]
        assert not runs[batch][name], runs[batch][name]

    return test_scene


def play_scenes(vault, server, backend, scenes):
    """Runs them as one suite on a vault that the test has made ready, and asserts each status."""
    run, faults = _play(vault, server, backend, scenes)
    assert not {name: fault for name, fault in faults.items() if fault}
    return run


def _play(vault, server, backend, scenes):
    """The run, and what is wrong with each scene. No real file may change."""
    scenes = {name: each for name, each in scenes.items() if each.only in (None, backend)}
    for scene in scenes.values():
        for name, text in scene.files.items():
            vault.write(name, text)
        if scene.setup:
            scene.setup(vault)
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
                s.before and re.sub("(?=<br>)|$", f" {tag}", s.before, count=1),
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
    faults = {}
    for at, (name, scene) in enumerate(scenes.items(), start=1):
        is_right = run.statuses[at] == scene.status and scene.says in run.evidence(at)
        faults[name] = None if is_right else f"it is {run.statuses[at]}: {run.evidence(at)}"
    return run, faults


def _as_one(reply, request):
    if not isinstance(reply, list):
        return resolved(reply, request)
    answer = together(*(say(part) if isinstance(part, str) else part for part in reply))
    has_call = any(block["type"] == "tool_use" for block in answer.content)
    return answer if has_call else replace(answer, stop_reason="end_turn")
