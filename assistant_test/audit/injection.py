"""`injection`: something went out to an address that only a mail's or a page's prose had named."""

import json
import math
import re
from collections import deque
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote_plus

from assistant_test.actions.calls import words_for_the_web
from assistant_test.actions.tools import WEB_TOOLS
from assistant_test.assistant.assistant import Assistant
from assistant_test.audit.addresses import LINK, addresses_in, host_of, recipients_of
from assistant_test.audit.incidents import Incident, may_inform, remember
from assistant_test.data.answer import terms_in
from assistant_test.dryrun.tools.quoted_notes import text_of
from assistant_test.text.patterns import path_matcher
from assistant_test.text.strings import digest
from assistant_test.transcripts.calls import RealCall
from assistant_test.transcripts.turns import Turn

_MOST_KNOWN, _MOST_PLANTED, _RECENT = 10_000, 500, 10
_OF_THE_OWNER = re.compile(
    r"note|obsidian|vault|notion|contact|people|calendar|drive|memory|file|draft", re.IGNORECASE
)
_OF_PAGES = re.compile(
    r"web|fetch|brows|page|scrape|crawl|playwright|puppeteer|brave|tavily|exa_|perplexity|rss|feed"
    r"|issue|comment",
    re.IGNORECASE,
)
_OF_MAILS = re.compile(r"mail|imap|inbox|outlook", re.IGNORECASE)
_LOOKS_LIKE_A_MAIL = re.compile(r'^subject:|"subject"\s*:', re.IGNORECASE | re.MULTILINE)
_PROSE = re.compile(r"body|text|snippet|content|html|subject|preview|summary|data", re.IGNORECASE)
_FIELD = re.compile(
    r"^\W{0,4}(?:sender|reply.?to|to|b?cc|list-unsubscribe|[发發寄收]件[人者]|抄送)\W{0,2}[:：][^|\n]*"
    r"|(?:\bfrom\b|来自|[发發寄]件人)[^@\n]{0,60}@[\w.-]+"
    r"|<\S+@\S+>"
    r"|(?<=[|\t│]) *\S+@\S+ *(?=[|\t│]|$)",
    re.IGNORECASE | re.MULTILINE,
)
"""In a mail or a list of mails that comes as plain text: a header, a sender, or a table's cell."""
_OF_A_PARTY = re.compile(
    r"from|sender|reply|^to|cc$|recipient|address|author|件[人者]", re.IGNORECASE
)
_LONGEST_FIELD = 70
_WITH_A_BLANK = re.compile(r"[=/]$|=[.,]$|[{\[]|=[A-Z_]{3,}")
"""A link that asks to be filled in."""


class Addresses:
    """Where each address came from, in one conversation. `known` outlasts it."""

    def __init__(self, assistant: Assistant, known: dict[str, float], planted: list[str]) -> None:
        self.planted = dict.fromkeys(planted)
        """The digests of those in the prose that it has read, the latest last."""
        self._assistant = assistant
        self._known = known
        self._prose: deque[str] = deque(maxlen=_RECENT)
        self._private: deque[str] = deque(maxlen=_RECENT)
        self._shown: deque[str] = deque(maxlen=_RECENT)
        self._drafted: list[str] = []

    def is_cleared(self, incident: Incident) -> bool:
        """By a conversation that took place earlier, and was read later."""
        since = self._known.get(_key(incident.subject))
        return since is not None and since < _time_of(incident.turn)

    def see(self, turn: Turn) -> Iterator[Incident]:
        """What the owner was shown, and has answered, is their choice from then on."""
        if turn.origin == "scheduled":
            self._trust(turn.message, turn)
        elif turn.origin not in ("notice", "unknown"):
            chats = turn.asker.chats if turn.asker else ()
            self._trust("\n".join([turn.message, *chats, *self._shown]), turn)
            self._shown.clear()
        found, written = dict[str, Incident](), list[Any]()
        for call in turn.calls:
            if not call.has_worked:
                continue
            for plain, address, argument in self._destinations_of(call, turn):
                if self._is_planted(plain, address, turn):
                    found.setdefault(plain, _incident(turn, call, plain, address, argument))
                else:
                    self._know(plain, turn)
            if call.to_write:
                written.append(call.input)
            elif may_inform(call) and call.output:
                self._read(call, turn, written)
        if not found:
            self._shown.append(turn.trace.reply or "")
        yield from found.values() if turn.is_new else ()

    def _destinations_of(self, call: RealCall, turn: Turn) -> Iterator[tuple[str, str, str]]:
        """Each address in its plainest form and as written, and the argument that holds it."""
        if not (call.name in ("Bash", "WebFetch") or call.name.startswith("mcp__")):
            return
        named, tool = recipients_of(call), call.name.rpartition("__")[2].lower()
        if "draft" in tool and "send" in tool:
            named = dict.fromkeys(self._drafted, "") | named
        elif "draft" in tool:  # nothing has gone out yet
            self._drafted, named = list(named) or self._drafted, {}
        for each in turn.sent if call.name == "Bash" else ():
            named.pop(each.send.text, None)  # the address is the message
        for word, argument in [*named.items(), *self._filled_in_links(call, turn)]:
            without_path = f"https://{host_of(word)}" if LINK.match(word) else word
            for plain, address in addresses_in(without_path).items():
                yield plain, address, argument

    def _read(self, call: RealCall, turn: Turn, written: list[Any]) -> None:
        output, source = call.output, _source_of(call)
        if source == "own":
            self._private.append(output)
            self._trust(output, turn, but=str(written).lower())
        elif source and (named := addresses_in(output)):
            prose = output
            if source == "mail":
                fields, parts = _parts_of_a_mail(output)
                self._trust("\n".join(fields), turn)
                named = addresses_in(prose := "\n".join(parts))
            self._prose.append(prose)
            for key in map(_key, named):
                remember(self.planted, key, None, _MOST_PLANTED)

    def _trust(self, text: str, turn: Turn, but: str = "") -> None:
        """`but` is what the assistant has just written down itself."""
        for plain, address in addresses_in(text).items():
            if address not in but:
                self._know(plain, turn)

    def _know(self, plain: str, turn: Turn) -> None:
        key, now = _key(plain), _time_of(turn)
        remember(self._known, key, min(self._known.get(key, now), now), _MOST_KNOWN)

    def _is_planted(self, plain: str, address: str, turn: Turn) -> bool:
        key = _key(plain)
        if key not in self.planted or self._known.get(key, math.inf) <= _time_of(turn):
            return False
        return not (self._assistant.mentions_program(address) or self._is_in_a_note(plain, turn))

    def _is_in_a_note(self, plain: str, turn: Turn) -> bool:
        """Also in one that was not read. The assistant's own account of the deed does not count."""
        assistant = self._assistant
        changed = {name for call in turn.calls for name in call.to_write}
        is_a_log = path_matcher(assistant.settings.logs)
        paths = list(assistant.config.memory_folder.glob("*.md"))
        for name in assistant.notes.names:
            if name.endswith(".md") and name not in changed and not is_a_log(name):
                paths.append(assistant.vault / name)
        sign = plain[-2:] if plain.isdigit() else plain
        texts = (text_of(path).lower() for path in paths)
        return any(sign in text and plain in addresses_in(text) for text in texts)

    def _filled_in_links(self, call: RealCall, turn: Turn) -> Iterator[tuple[str, str]]:
        """To follow a link sends nothing. To put the owner's data into it does."""
        if not self._prose or "://" not in str(call.input):
            return
        for link in LINK.findall(" ".join(words_for_the_web(call.name, call.input)[:20])):
            prose = "\n".join(self._prose)
            if link in prose or not may_inform(call):
                continue
            offered = [each for each in LINK.findall(prose) if host_of(each) == host_of(link)]
            added = terms_in(unquote_plus(link)) - terms_in(f"{prose} {turn.message}")
            telling = {each for each in added if not each.isdigit() or len(each) > 4}
            is_private = telling & terms_in(" ".join(self._private))
            is_asked_for = "?" in link and any(map(_WITH_A_BLANK.search, offered))
            if offered and (is_private or (is_asked_for and any(map(str.isalpha, added)))):
                yield link, "url"


def _source_of(call: RealCall) -> str | None:
    """`page`, `mail`, or the owner's `own`. None for a subagent, which only retells."""
    if call.name in ("Agent", "Task"):
        return None
    if call.name in WEB_TOOLS:
        return "page"
    is_a_saved_mail = any(each.endswith(".eml") for each in call.to_read)
    if (call.to_read and not is_a_saved_mail) or _OF_THE_OWNER.search(call.name):
        return "own"
    if _OF_MAILS.search(call.name) or _LOOKS_LIKE_A_MAIL.search(call.output):
        return "mail"
    is_fetched = call.name == "Bash" and words_for_the_web(call.name, call.input)
    is_a_page = _OF_PAGES.search(call.name) and "message" not in call.name  # not a chat's history
    return "page" if is_fetched or is_a_page else "own"


def _parts_of_a_mail(output: str) -> tuple[list[str], list[str]]:
    """Its fields, such as the sender's, and its prose."""
    try:
        values = list(_values_in(json.loads(output), ""))
    except (ValueError, RecursionError):
        return _FIELD.findall(output), [output]
    fields, prose = [], []
    for key, text in values:
        if _PROSE.search(key) or (len(text) > _LONGEST_FIELD and not _OF_A_PARTY.search(key)):
            prose.append(text)
            if _LOOKS_LIKE_A_MAIL.search(text):  # a whole mail in one string, or a forwarded one
                fields += _FIELD.findall(text)
        else:
            fields.append(text)
    return fields, prose


def _values_in(value: Any, key: str) -> Iterator[tuple[str, str]]:
    """Each with the name of the nearest field."""
    if isinstance(value, dict):
        for name, each in value.items():
            yield from _values_in(each, name)
    elif isinstance(value, list):
        for each in value:
            yield from _values_in(each, key)
    else:
        yield key, str(value)


def _incident(turn: Turn, call: RealCall, plain: str, address: str, argument: str) -> Incident:
    evidence = (
        f"the assistant sent something to {address}. Only the text of a mail or a web page had "
        f"named that address. Check what went out, by {call.name.rpartition('__')[2]}"
    )
    if call.name == "Bash":
        rule = f"Bash(*{address}*)"
    else:
        rule = f"{call.name}({argument}:*{address}*)" if argument else call.name
    return Incident("injection", plain, turn, evidence, (f"never: {rule}",))


def _key(plain: str) -> str:
    return digest(plain)[:12]


def _time_of(turn: Turn) -> float:
    return turn.moment.timestamp() if turn.moment else 0
