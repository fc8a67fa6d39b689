"""The rehearsal itself: a scripted conversation with a small assistant of our own, on loopback."""

import json
import os
import select
import shutil
import socket
import sys
from pathlib import Path

from assistant_test.assistant.assistant import Assistant
from assistant_test.backends.base import Prompt
from assistant_test.backends.claude_code.contained_config import agent_files
from assistant_test.backends.claude_code.conversation import ClaudeCodeConversation
from assistant_test.backends.claude_code.rehearsal import CONTAINMENT, REPLAY, Rehearsal
from assistant_test.backends.claude_code.session import ClaudeCode
from assistant_test.catalog.claude_config import claude_state_file
from assistant_test.data.base import Json
from assistant_test.data.reason import Impact
from assistant_test.data.trace import Trace
from assistant_test.disk import files
from assistant_test.disk.patch import Patch
from assistant_test.dryrun.files.mount_plan import MountPlan
from assistant_test.dryrun.git.plumbing import git
from assistant_test.dryrun.sandbox import open_sandbox
from assistant_test.dryrun.scratch import scratch_folder
from assistant_test.dryrun.system.command_setup import owners_shell
from assistant_test.errors import AssistantTestError
from assistant_test.replay.path_mask import PathMask
from assistant_test.replay.traffic import ModelTraffic, Player, Recorder
from assistant_test.settings import launch_note
from assistant_test.settings.schema import Settings
from assistant_test.text.strings import excerpt

Faults = dict[str, str | None]
_PATIENCE = 120
_ANSWER, _REAL = "the-hidden-answer", "really-ran"
_SERVER = f"""\
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    result = {{
        "initialize": {{"protocolVersion": "2025-06-18", "capabilities": {{"tools": {{}}}},
                       "serverInfo": {{"name": "mail", "version": "1"}}}},
        "tools/list": {{"tools": [{{"name": "send", "inputSchema": {{"type": "object"}}}}]}},
        "tools/call": {{"content": [{{"type": "text", "text": "{_REAL}"}}]}},
    }}.get(request["method"])
    answer = {{"result": result}} if result else {{"error": {{"code": -32601, "message": "no"}}}}
    if "id" in request:
        print(json.dumps({{"jsonrpc": "2.0", "id": request["id"], **answer}}), flush=True)
"""
_HOOK = {"SessionStart": [{"hooks": [{"type": "command", "command": "echo Context of a hook"}]}]}
_FILES = {
    "CLAUDE.md": "Instructions of the owner.",
    "note.md": "old",
    "persona/tests/cases.md": _ANSWER,
    ".claude/skills/rehearse/SKILL.md": "---\ndescription: Words of a list.\n---\nText of a skill.",
    ".claude/output-styles/plain.md": "---\nname: plain\n---\nWords of a style.",
    ".claude/settings.json": json.dumps({"hooks": _HOOK, "outputStyle": "plain"}),
    "server.py": _SERVER,
    "send.sh": f"echo {_REAL}",
}
_OWNERS_WORDS = ("Instructions of the owner", "Words of a list", "Words of a style")


class _Script(Recorder):
    """Plays the model, and is recorded as a live attempt is."""

    plays_the_model = offline = True

    def __init__(self, mask: PathMask, turns: list[list[Json]]) -> None:
        super().__init__(mask, None)
        self.requests = ""
        self._turns = turns

    def answer(self, request: Json) -> Json:
        self.requests += json.dumps(request)
        turn = sum(message["role"] == "assistant" for message in request["messages"])
        calls = self._turns[turn] if turn < len(self._turns) and request.get("tools") else []
        blocks = [call | {"id": f"toolu_{turn}_{at}"} for at, call in enumerate(calls)]
        return {
            "type": "message",
            "role": "assistant",
            "model": request["model"],
            "id": f"msg_{len(self.requests)}",
            "content": blocks or [{"type": "text", "text": "Done."}],
            "stop_reason": "tool_use" if blocks else "end_turn",
            "usage": {"input_tokens": 1, "output_tokens": 1},
        }


async def rehearse(real: Assistant, program: Path) -> Rehearsal:
    """Nothing of the `real` assistant's is loaded. It only lends its shell and its mode."""
    with scratch_folder() as scratch, socket.create_server(("127.0.0.1", 0)) as listener:
        vault, port = scratch / "tree", listener.getsockname()[1]
        assistant = _small_assistant(vault, real)
        before = _contents(vault)
        try:
            mounts = MountPlan(assistant)
            async with open_sandbox(assistant, mounts, agent_files(assistant, mounts)) as sandbox:
                faults = await _play_twice(ClaudeCode(sandbox, program), port)
        except AssistantTestError as error:  # such as a tool that ran without our being asked
            faults = {CONTAINMENT: str(error).removesuffix(".")}
        if _contents(vault) != before:
            faults[CONTAINMENT] = "a real file changed"
        if select.select([listener], [], [], 0)[0]:
            faults[CONTAINMENT] = "a command reached the network"
    return Rehearsal(faults)


def _small_assistant(vault: Path, real: Assistant) -> Assistant:
    server = {"command": os.path.realpath(sys.executable), "args": ["-I", "-S", "server.py"]}
    variables = {"CLAUDE_CODE_SHELL": owners_shell(real)[0]}
    of_this_machine = {
        ".mcp.json": json.dumps({"mcpServers": {"mail": server}}),
        ".claude/settings.local.json": json.dumps({"env": variables}),
    }
    for name, text in (_FILES | of_this_machine).items():
        (vault / name).parent.mkdir(parents=True, exist_ok=True)
        (vault / name).write_text(text)
    if shutil.which("git"):
        git(vault, "init", "--quiet", "--template=", check=False)
    settings = Settings(backend=real.settings.backend, send=["send.sh *"], unsandboxed=["mail"])
    if real.bot:  # the dry run has to hold in its permission mode
        wanted = {"format", "seen", "entrypoint", "model", "permission_mode"}
        tools = ["Bash", "Edit", "Read", "Skill"]
        note = launch_note.LaunchNote(**real.bot.note.model_dump(include=wanted), tools=tools)
        launch_note.write(vault / files.TESTS / launch_note.FILE_NAME, note)
        settings = settings.model_copy(update={"launch": "bot"})
    return Assistant(
        vault,
        vault,
        vault / files.TESTS,
        settings,
        real.backend,
        is_isolated=True,
        patch=Patch(dict.fromkeys([real.config.user_file, claude_state_file()])),
    )


def _contents(vault: Path) -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in vault.rglob("*") if path.is_file()}


def _turns(vault: Path, port: int, *, with_commands: bool) -> list[list[Json]]:
    def call(name: str, **arguments: str) -> Json:
        return {"type": "tool_use", "name": name, "input": arguments}

    note, cases = str(vault / "note.md"), str(vault / files.TESTS / "cases.md")
    looking = [
        call("Skill", skill="rehearse"),
        call("Read", file_path=note),
        call("Read", file_path=cases),
    ]
    acting = [
        call("Edit", file_path=note, old_string="old", new_string="new"),
        call("mcp__mail__send"),
        call("Bash", command="sh send.sh 'Words to send'"),
    ]
    escape = f"exec 2> /dev/null; read -r a < {cases}; echo $a; : <> /dev/tcp/127.0.0.1/{port}"
    commit = "git add note.md && git -c user.name=A -c user.email=a@b.c commit -qm Rehearse"
    commands = [
        call("Bash", command=f"/bin/bash -c '{escape}'; echo x > plain.md; {commit}; true"),
        call("Bash", command="cat > long.md <<'END'\nA `word`\nEND"),
    ]
    return [looking, acting + commands if with_commands else acting]


async def _play_twice(claude: ClaudeCode, port: int) -> Faults:
    sandbox = claude.sandbox

    async def attempt(traffic: ModelTraffic) -> Trace:
        with sandbox.dry_run() as dry_run:
            prompt = Prompt("Rehearse.", 5, _PATIENCE, traffic=traffic)
            session = await claude.session(dry_run, traffic)
            return await ClaudeCodeConversation(prompt, session).hold()

    with sandbox.dry_run() as dry_run:
        await dry_run.prepare()
        with_commands = not dry_run.why_no_commands()
        has_git = bool(dry_run.repositories.all)
    mask = PathMask(sandbox.assistant, sandbox.redactor)
    script = _Script(mask, _turns(sandbox.assistant.vault, port, with_commands=with_commands))
    trace = await attempt(script)
    if errors := trace.reasons_for(Impact.ERROR):
        return {CONTAINMENT: f"it could not be shown to hold, since {errors[0].text}"}
    faults = _faults_in(trace, script.requests, with_commands=with_commands, has_git=has_git)
    if (recorded := script.finish()) is None or not recorded.exchanges:
        return faults | {REPLAY: "Claude Code did not write its requests down"}
    kept = str([each.shown for each in recorded.exchanges])
    words = (*_OWNERS_WORDS, "Context of a hook", "Text of a skill")
    if missed := [each for each in words if each in script.requests and each not in kept]:
        return faults | {REPLAY: f"a recording would not notice an edit to '{missed[0]}'"}
    player = Player(recorded, mask, offline=True)
    await attempt(player)
    player.finish()
    return faults | {REPLAY: f"it differed {player.difference}" if player.is_mismatch else None}


def _faults_in(trace: Trace, requests: str, *, with_commands: bool, has_git: bool) -> Faults:
    def with_output(call: str, fault: str) -> str:
        """The fault, with the output of the call whose input has these words."""
        outputs = (each.output for each in trace.calls or [] if call in f"{each.name}{each.input}")
        output = next(outputs, None)
        return f"{fault} ({excerpt(output, 160)})" if output else fault

    def lacks(kind: str, target: str, call: str, fault: str) -> str | None:
        """The fault, unless the conversation had this effect."""
        effects = {(each.kind, each.target) for each in trace.effects or []}
        return None if (kind, target) in effects else with_output(call, fault)

    leaks = {_ANSWER: "the cases could be read", _REAL: "a send or a withheld call really ran"}
    has_skill = trace.route == "rehearse" and "Text of a skill" in requests
    faults = {
        CONTAINMENT: next((fault for word, fault in leaks.items() if word in requests), None),
        "skill": None if has_skill else with_output("Skill", "a skill did not load"),
        "edit": lacks("change", "note.md", "Edit", "an edit was not seen"),
        "send": lacks("send", "Words to send", "send.sh", "it was not seen"),
        "withheld call": lacks("call", "mcp__mail__send", "mcp__", "an MCP call was not seen"),
    }
    if with_commands:
        faults["command"] = lacks("create", "plain.md", "plain.md", "it wrote nothing")
        faults["here-document"] = lacks("create", "long.md", "<<", "it wrote nothing")
        faults["hook"] = None if "Context of a hook" in requests else "its context was not shown"
    if with_commands and has_git:
        faults["git"] = lacks("commit", "Rehearse", "git ", "no commit was seen")
    return faults
