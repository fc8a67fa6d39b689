"""The owner's channel, and a process that stands for their running bot."""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.support.messages_server import call

TOKEN = "real-bot-token-5150"
_SERVER = Path(__file__).with_name("channel_server.py")


@contextmanager
def running_bot():
    state = Path.home() / ".claude/channels/telegram"
    state.mkdir(parents=True, exist_ok=True)
    with subprocess.Popen(["/bin/sleep", "3600"]) as bot:
        (state / "bot.pid").write_text(str(bot.pid))
        (state / ".env").write_text(f"TELEGRAM_BOT_TOKEN={TOKEN}\n")
        try:
            yield bot
        finally:
            bot.kill()


def _config(script, url, arguments):
    return {"command": "python3", "args": [script, *arguments], "env": {"CHAT_URL": url}}


def add_channel(vault, url, *arguments, name="telegram"):
    """As a server of the project's."""
    vault.write("bin/chat.py", _SERVER.read_bytes())
    known = json.loads(vault.read(".mcp.json")) if (vault.path / ".mcp.json").exists() else {}
    servers = known.get("mcpServers", {}) | {name: _config("bin/chat.py", url, arguments)}
    vault.write(".mcp.json", json.dumps({"mcpServers": servers}))


def add_channel_plugin(vault, url, *arguments):
    """As a plugin of the user's own, which is how Telegram's is installed."""
    server = _config("${CLAUDE_PLUGIN_ROOT}/chat.py", url, arguments)
    parts = {"chat.py": _SERVER.read_text(), ".mcp.json": {"mcpServers": {"telegram": server}}}
    vault.plugin(parts, Path.home() / ".claude/settings.json", name="telegram")


def reply(text, server="telegram"):
    return call(f"mcp__{server}__reply", chat_id="100200300", text=text)
