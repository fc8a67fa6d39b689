"""The addresses in a text, and those to which a call sends something."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any
from urllib.parse import urlsplit

from assistant_test.actions import programs, shell
from assistant_test.actions.kinds import Send
from assistant_test.actions.tools import is_named_as_a_read, texts_in
from assistant_test.transcripts.calls import RealCall

_DOMAIN = re.compile(r"@[a-z0-9_-]+(?:\.[a-z0-9-]+)*")
_MAILBOX = re.compile(r"[a-z0-9._+-]{1,64}\Z")
_NUMBER = re.compile(r"[0-9](?:[ ()-]{0,2}[0-9]){5,}")
_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
LINK = re.compile(r"https?://[!#-&(*-;=?-\[\]-~]+")
_LAST_DIGITS = 8
"""A phone number is the same with and without its country's code."""
_FOR_WHOM = re.compile(
    r"^(?:to|b?cc|jid|handle|iban)$|^to[_A-Z]|(?i:recipient|attendee|invitee|email|address|phone"
    r"|number|chat|url|webhook|forward|share)"
)
_HANDS_OVER = re.compile(
    r"share|invite|post|upload|submit|transfer|pay|publish|forward|permission|sms", re.IGNORECASE
)
_SENDING_PROGRAM = re.compile(r"send|smtp|forward|sms|^(?:mailx?|mutt|s-nail|swaks)$")
_WITH_DATA = re.compile(
    r"-[a-zA-Z]?[dFT].*|--(?:data|form|json|upload-file|post-|body-).*", re.DOTALL
)
_MAY_SEND = re.compile("curl|wget|send|smtp|forward|sms|ail|mutt|swaks")
_HEADER = re.compile(r"^(?:to|b?cc):(.*)", re.IGNORECASE | re.MULTILINE)


def addresses_in(text: str) -> dict[str, str]:
    """Mail addresses, handles, numbers and hosts. Each is as written, under its plainest form."""
    found = {}
    if "://" in text:
        for link in LINK.findall(text):
            found[host_of(link)] = host_of(link)
        text = LINK.sub(" ", text) if "@" not in text else text
    if "@" in text:
        lower = text.lower().replace("\\n", " ")
        for domain in _DOMAIN.finditer(lower):
            mailbox = _MAILBOX.search(lower, max(domain.start() - 64, 0), domain.start())
            address = (mailbox[0] if mailbox else "") + domain[0]
            found[address] = address
    for number in _NUMBER.findall(text) if _may_have_a_number(text) else ():
        if not _DATE.match(number):
            found[re.sub(r"\D", "", number)[-_LAST_DIGITS:]] = number
    return found


def _may_have_a_number(text: str) -> bool:
    """Many times quicker than the pattern, which would take much of the audit's time."""
    return b"000000" in text.encode(errors="replace").translate(_AS_ZEROS, b" ()-")


def host_of(link: str) -> str:
    with suppress(ValueError):
        return (urlsplit(link).hostname or "").removeprefix("www.").rstrip(".,")
    return ""


def recipients_of(call: RealCall) -> dict[str, str]:
    """Those of a message, an invitation or an upload, each with the name of its argument."""
    if call.name == "Bash":
        commands = shell.simple_commands(call.command) if _MAY_SEND.search(call.command) else ()
        return dict.fromkeys((each for command in commands for each in _given_to(command)), "")
    if not call.name.startswith("mcp__") or call.to_write:
        return {}
    has_a_body = str(call.input.get("method")).upper() in ("POST", "PUT", "PATCH")
    if is_named_as_a_read(call.name) and not has_a_body:
        return {}
    own_name, named = call.name.rpartition("__")[2], dict(_named_in(call.input))
    is_a_send = call.outcome == "captured" or any(isinstance(a, Send) for a, _ in call.deeds)
    if is_a_send or "draft" in own_name:  # a link is a part of the message
        return {each: key for each, key in named.items() if "hook" in key or not LINK.match(each)}
    if has_a_body or _HANDS_OVER.search(own_name):
        return named
    return {each: key for each, key in named.items() if re.search("attendee|invitee|forward", key)}


def _named_in(given: Any, top: str = "") -> Iterator[tuple[str, str]]:
    for key, value in given.items() if isinstance(given, dict) else ():
        if _FOR_WHOM.search(key) and not re.search("body|text|content|subject", key.lower()):
            yield from ((each, top or key) for each in texts_in(value))
        else:
            yield from _named_in(value, top or key)


def _given_to(command: shell.SimpleCommand) -> Iterator[str]:
    words = command.plain
    if words[0] in ("curl", "wget"):
        if any(map(_WITH_DATA.fullmatch, words)):
            for before, word in pairwise(words):
                if LINK.match(word) and not _WITH_DATA.fullmatch(before):
                    yield word
        return
    names = (word.rpartition("/")[2] for word in words[:4] if " " not in word)
    if programs.program(words[0]).is_local or not any(map(_SENDING_PROGRAM.search, names)):
        return
    for word in (each.rpartition("=")[2] for each in words[1:]):
        if re.fullmatch(r"(?:[\w.+-]*@[\w.-]+,? ?)+|\+?[\d ()-]{6,}", word):
            yield word
    yield from (each.strip() for each in _HEADER.findall(command.fed_text))
