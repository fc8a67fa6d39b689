"""A project with a bot in it, beside the vault, and a scripted model that follows its prompt."""

import subprocess
import sys
from pathlib import Path

from tests.support import bot_program
from tests.support.messages_server import bash, call, say, use

WAYS = ("opening turn", "appended", "replaced", "sdk")
RULE = "Always read the note before you answer."
WIFI, TASK = 'Which "wifi" do we have?', "Put firewood on my list"


class ChatBot:
    def __init__(self, vault, server, way):
        self.vault, self.server, self.way = vault, server, way
        self.project = Path.home() / "bot"
        self.source = "../bot/prompt.md" if way in ("appended", "sdk") else "../bot/bot.py"
        vault.write("../bot/bot.py", Path(bot_program.__file__).read_bytes())
        if self.source.endswith(".md"):
            vault.write(self.source, f"{bot_program.PROMPT}\n")
        vault.write("../bot/CLAUDE.md", "Be brief.\n")
        vault.write("../bot/state/chat-log.md", "")
        for name in ("out", "wait"):  # the network is loopback, and the file shows a real send
            vault.program(f"../bot/bin/{name}.sh", 'echo "$@" >> ~/outbox; echo Message sent.')
        (self.project / ".claude").mkdir()
        (self.project / ".claude/skills").symlink_to(vault.path / ".claude/skills")
        server.script = self._play

    def talk(self, *messages):
        command = [sys.executable, "bot.py", self.way, *messages]
        subprocess.run(command, cwd=self.project, stdin=subprocess.DEVNULL, check=True, timeout=120)

    def init(self, backend):
        return self.vault.run("init", "--project", self.project, "--backend", backend)

    def _play(self, request):
        asked = next((each for each in request.said[::-1] if "Base directory" not in each), "")
        steps = self._steps(asked, request.dump)
        start = max(at for at, each in enumerate(request.body["messages"]) if _asks(each))
        done = sum(each["role"] == "assistant" for each in request.body["messages"][start:])
        return steps[done] if done < len(steps) else say("Done.")

    def _steps(self, asked, shown):
        if "when you are set" in asked:
            return [bash("date +%T")]
        if "firewood" in asked:
            steps, text = (
                [bash(f"echo Firewood >> {self.vault.path}/persona/tasks.md")],
                "It is on.",
            )
        elif RULE in shown:
            steps = [use("kb"), bash(f"cat {self.vault.path}/kb/wifi.md")]
            text = "It is LinHouse."
        else:
            steps, text = [], "No idea."
        log = bash(f"echo '{text}' >> state/chat-log.md")
        if self.way != "sdk":
            return [bash("bin/wait.sh 424242"), *steps, bash(f"bin/out.sh 424242 '{text}'"), log]
        load = call("ToolSearch", query="select:mcp__chat__reply")
        return [*steps, load, call("mcp__chat__reply", text=text), log]


def _asks(message):
    marks = ("[Update]", "Message: ", "when you are set")
    content = message["content"]
    texts = [content] if isinstance(content, str) else [each.get("text", "") for each in content]
    return message["role"] == "user" and any(mark in text for mark in marks for text in texts)
