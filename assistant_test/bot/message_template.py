"""Learns the `message` setting from the messages that a bot has passed on."""

import json
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

from assistant_test.assistant.assistant import Assistant
from assistant_test.bot.conversations import different_messages
from assistant_test.bot.sources import Sources
from assistant_test.settings.wrapper import (
    MESSAGE,
    Wrapper,
    objects_in,
    strings_in,
    tokens_in,
    with_placeholders,
)
from assistant_test.text.masking import redacted
from assistant_test.text.strings import without_figures
from assistant_test.transcripts.launches import Arrival, SeenLaunch

_SAMPLES = 40
_USUAL_FIELDS = ("text", "message", "content", "body", "prompt", "query", "msg")
_NAMES_THE_MESSAGE = re.compile("|".join([*_USUAL_FIELDS, "user", "says"]), re.IGNORECASE)


@dataclass(frozen=True)
class _Split:
    """What stood around one message, with `{time}` for its time."""

    before: str
    after: str
    inside: str = MESSAGE


def wrapper_of(launches: list[SeenLaunch], assistant: Assistant) -> str:
    samples = different_messages(launches)[:_SAMPLES]
    openings = {each.messages[0] for each in launches if len(each.messages) > 1}
    later = [each for each in samples if each not in openings]
    splits = _around_json(later) or _around_json(samples)
    for chosen in (samples, later):
        splits = splits or (_around_text(chosen, 0.8) if len(chosen) > 1 else [])
    splits = splits or _around_text(samples, 0.5, kinds=("bracket", "tag"))
    if not splits:
        return MESSAGE
    sources = Sources(assistant, launches[0].started)
    before = _steady([each.before for each in splits], sources, keeps=-1)
    after = _steady([each.after for each in splits], sources, keeps=0)
    return redacted((before + splits[0].inside + after).strip())


def _around_json(samples: list[Arrival]) -> list[_Split]:
    """The first has the fields that most have, and so no picture or quoted reply."""
    found = []
    for each in samples:
        if objects := list(objects_in(each.text)):
            found.append((each, *objects[-1]))
    texts = defaultdict(set)
    for each, _, _, value in found:
        for path, text in strings_in(value):
            texts[path].add(with_placeholders(text, each.moment))
    if 2 * len(found) < len(samples) or not texts:
        return []

    def likelihood(path: tuple[str, ...]) -> tuple[int, bool, int]:
        variety = len({without_figures(text) for text in texts[path]})
        return variety, path[-1] in _USUAL_FIELDS, sum(text.count(" ") for text in texts[path])

    path = max(texts, key=likelihood)
    variety, is_named, _ = likelihood(path)
    if 2 * variety < len(found) or not (is_named or variety > 1):  # it only tells who wrote
        return []
    found = [each for each in found if path in dict(strings_in(each[3]))]
    fields = Counter(tuple(value) for *_, value in found)
    splits = []
    for each, start, end, value in sorted(found, key=lambda each: -fields[tuple(each[3])]):
        parts = each.text[:start], each.text[end:], _template(value, path, each.text[start:end])
        splits.append(_Split(*(with_placeholders(part, each.moment) for part in parts)))
    return splits


def _template(value: Any, path: tuple[str, ...], written: str) -> str:
    holder = value
    for name in path[:-1]:
        holder = holder[int(name) if isinstance(holder, list) else name]
    holder[int(path[-1]) if isinstance(holder, list) else path[-1]] = MESSAGE
    indent = re.match(r"\{\n( +)", written)
    is_compact = not re.match(r'\{\s*"[^"]*": ', written)
    return json.dumps(
        value,
        ensure_ascii=False,
        indent=indent[1] if indent else None,
        separators=(",", ":") if is_compact else None,
    )


def _around_text(samples: list[Arrival], share: float, kinds: tuple[str, ...] = ()) -> list[_Split]:
    """What most samples have is the wrapper. Of the gaps in it, the message varies most."""
    texts = [with_placeholders(each.text, each.moment) for each in samples]
    bare = [each.text for each in map(Wrapper(MESSAGE).unwrap, texts) if each]
    if any(map(str.__eq__, texts, bare)):  # so what the others have added is optional
        texts = bare
    tokens = [[t for t in tokens_in(text) if not kinds or t.kind in kinds] for text in texts]
    counts = Counter(pattern for each in tokens for pattern in {t.pattern for t in each})
    gaps: dict[str, dict[int, tuple[int, int]]] = defaultdict(dict)
    """By the token before it, and then by sample."""
    for number, text in enumerate(texts):
        common = [t for t in tokens[number] if counts[t.pattern] >= share * len(texts)]
        for left, right in zip([None, *common], [*common, None], strict=True) if common else ():
            gap = text[(start := left.end if left else 0) : right.start if right else None]
            if gap.strip():
                start += len(gap) - len(gap.lstrip())
                gaps[left.pattern if left else ""][number] = start, start + len(gap.strip())

    def likelihood(left: str) -> tuple[int, bool, int]:
        said = {without_figures(texts[n][start:end]) for n, (start, end) in gaps[left].items()}
        is_named = "/" not in left and bool(_NAMES_THE_MESSAGE.search(left))
        return len(said), is_named, next(iter(gaps[left].values()))[0]

    places = gaps[max(gaps, key=likelihood)] if gaps else {}
    if len(places) < share * len(texts):
        return []
    return [_Split(texts[n][:start], texts[n][end:]) for n, (start, end) in places.items()]


def _steady(parts: list[str], sources: Sources, keeps: int) -> str:
    """The first part, with `{file:NAME}` for a note in it, and without the lines that come and go.

    Those are earlier messages or what a search found, and would give answers away. The line
    `keeps` is the message's own.
    """
    text = ""
    for passage in sources.trace(parts[0]):
        is_a_file = passage.file and not passage.after
        text += f"{{file:{passage.file}}}" if is_a_file else passage.text
    times = [Counter(map(_opening_of, part.split("\n"))) for part in parts]
    lines = text.split("\n")
    kept = []
    for at, line in enumerate(lines):
        is_steady = all(each[_opening_of(line)] == 1 for each in times)
        if is_steady or "{file:" in line or not line.strip() or at == keeps % len(lines):
            kept.append(line)
    return re.sub(r"\n{3,}", "\n\n", "\n".join(kept))


def _opening_of(line: str) -> str:
    return next((token.pattern for token in tokens_in(line)), "")
