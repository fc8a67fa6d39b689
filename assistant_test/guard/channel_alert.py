"""Sends an alert with a channel's own token. Sending does not disturb a bot that is running."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from assistant_test.assistant.assistant import Assistant
from assistant_test.assistant.redaction import dotenv_variables
from assistant_test.catalog import channels
from assistant_test.errors import AssistantTestError, describe
from assistant_test.results.guard_state import Way
from assistant_test.text.strings import excerpt

_SECONDS = 30


def way_of(assistant: Assistant) -> Way:
    """The channel in the settings, or else the one that has a token on this machine."""
    named = assistant.settings.channel
    names = [channels.short_name(named).partition("@")[0].lower()] if named else list(_APPS)
    variables = assistant.config.env | dict(os.environ)
    ways = [Way(channel=name, folder=str(channels.state_folder(name, variables))) for name in names]
    return next((way for way in ways if os.path.isdir(way.folder)), ways[0])


def address_of(way: Way) -> tuple[str, str, str]:
    """The API's root, the token and the owner's id. Raises what is missing."""
    name, folder = way.channel or "", Path(way.folder)
    if name not in _APPS:
        raise AssistantTestError(
            f"`alert: channel` works with Telegram and Discord. For {name}, name a program."
        )
    variables = dict(os.environ) | dict(dotenv_variables(folder))
    if not (token := variables.get(key := f"{name.upper()}_BOT_TOKEN")):
        raise AssistantTestError(f"{folder / '.env'} has no {key}.")
    if not (owners := channels.owners_in(folder)):
        raise AssistantTestError(f"{folder / 'access.json'} has nobody in `allowFrom`.")
    root = variables.get(f"{name.upper()}_API_ROOT", _APPS[name][0])
    return root.rstrip("/"), token, owners[0]


def send(way: Way, text: str) -> None:
    root, token, owner = address_of(way)
    try:
        _APPS[way.channel or ""][1](root, token, owner, text)
    except AssistantTestError as error:
        raise AssistantTestError(f"{way.channel}: {error}".replace(token, "…")) from None


def _by_telegram(root: str, token: str, owner: str, text: str) -> None:
    request("POST", f"{root}/bot{token}/sendMessage", json={"chat_id": owner, "text": text})


def _by_discord(root: str, token: str, owner: str, text: str) -> None:
    headers = {"Authorization": f"Bot {token}"}
    wanted = {"recipient_id": owner}
    chat = request("POST", f"{root}/users/@me/channels", headers=headers, json=wanted).json()["id"]
    message = {"content": text, "allowed_mentions": {"parse": []}}
    request("POST", f"{root}/channels/{chat}/messages", headers=headers, json=message)


_APPS: dict[str, tuple[str, Callable[[str, str, str, str], None]]] = {
    "telegram": ("https://api.telegram.org", _by_telegram),
    "discord": ("https://discord.com/api/v10", _by_discord),
}


def request(method: str, address: str, **options: Any) -> Any:
    """Returns the response, if it tells of success."""
    import httpx2  # it is slow to import, and few commands need it

    try:
        response = httpx2.request(
            method, address, timeout=_SECONDS, follow_redirects=method == "GET", **options
        )
    except Exception as error:  # also that of a proxy, which has a library of its own
        raise AssistantTestError(describe(error)) from None
    if not response.is_success:
        raise AssistantTestError(f"HTTP {response.status_code} {excerpt(response.text, 200)}")
    return response
