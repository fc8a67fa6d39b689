"""A chat bot, as an owner might write one: bot.py WAY MESSAGE..."""

import asyncio
import json
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

MODEL = "claude-haiku-5-5"
PROMPT = """You help a family by chat. Always read the note before you answer.
Show that you are busy with `bin/wait.sh CHAT`. They see only what `bin/out.sh CHAT TEXT` sends."""
ALLOWED = ["Bash", "Read", "Edit", "Write", "Skill"]


def event(text):
    now = datetime.now(UTC).isoformat()
    return "[Update] " + json.dumps({"chat": 424242, "at": now, "text": text}, ensure_ascii=False)


def by_command(turns, *flags, allowed=ALLOWED):
    streams = ["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
    tools = ["--allowedTools", ",".join(allowed), "--disallowedTools", "WebFetch"]
    command = ["claude", "-p", "--model", MODEL, *streams, *tools, *flags]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as claude:
        for text in turns:
            line = json.dumps({"type": "user", "message": {"role": "user", "content": text}})
            claude.stdin.write(f"{line}\n".encode())
            claude.stdin.flush()
            next(each for each in claude.stdout if json.loads(each)["type"] == "result")
        claude.communicate()


async def by_sdk(messages):
    """With the SDK's minimal prompt, a memory of its own, and a tool of its own."""
    import claude_agent_sdk as sdk

    @sdk.tool("reply", "Answer in the chat.", {"text": str})
    async def reply(_):
        return {"content": [{"type": "text", "text": "Message sent."}]}

    options = sdk.ClaudeAgentOptions(
        model=MODEL,
        effort="low",
        cli_path=shutil.which("claude"),
        setting_sources=["project"],
        permission_mode="bypassPermissions",
        env={"IS_SANDBOX": "1"},
        mcp_servers={"chat": sdk.create_sdk_mcp_server("chat", tools=[reply])},
    )
    async with sdk.ClaudeSDKClient(options) as claude:
        for text in messages:
            rules = Path("prompt.md").read_text().strip()
            await claude.query(f"<rules>\n{rules}\n</rules>\nMessage: {text}")
            async for _ in claude.receive_response():
                pass


if __name__ == "__main__":
    way, *messages = sys.argv[1:]
    events = list(map(event, messages))
    if way == "opening turn":
        by_command([f"{PROMPT}\nSay when you are set.", *events])
    elif way == "appended":
        by_command(events, "--append-system-prompt-file", "prompt.md", "--effort", "high")
    elif way == "replaced":
        by_command(events, "--system-prompt", PROMPT)
    else:
        asyncio.run(by_sdk(messages))
