"""Phrases that the reports share, and making quoted text safe for a terminal or a chat."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate

from assistant_test.data.base import grouped
from assistant_test.data.reason import Impact
from assistant_test.data.repairs import AcceptedRow
from assistant_test.data.result import CaseResult
from assistant_test.data.run import Run, TokenSummary
from assistant_test.data.stats import Stats
from assistant_test.data.status import Status
from assistant_test.data.trace import Candidate, Effect
from assistant_test.text.links import WIKILINK
from assistant_test.text.masking import redacted
from assistant_test.text.strings import excerpt, id_list, plural

_UNPRINTABLE = re.compile(
    r"[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_PATH = re.compile(r"(?<![\w:/.~…)\]])/(?:[\w.@~-]+/)+(?=[\w.])")
_LIVE_MARK = re.compile(
    r"""
    (?<![\w.]) @ (?=\w)           # a mention
    | (?<![\w.]) / (?=\w)         # a command,
      (?! login (?![\w@/-]) )     # but for the one that our own advice names,
      (?! (?<=…/) [\w-]+ \.\w )   # and for the end of a path that was cut short
    | \] (?=\() | \[ (?=\[)       # a link
    """,
    re.VERBOSE,
)
_HOST = re.compile(
    r"(?<![\w-])(?:[\w-]+\.)+(?:[a-zA-Z]{2}[a-zA-Z\d-]*|[^\W\0-\x7f]{2,})|(?<!\d)\d+(?:\.\d+){3}"
)
_FILE = re.compile(
    r"[\w-]+\.(?:json|jsonl|ya?ml|toml|txt|csv|pdf|png|jpe?g|js|ts|base|canvas)"
    r"|(?<=[\w…]/)[\w-]+\.(?:md|sh|py)"
    r"|(?i:CLAUDE|AGENTS|SKILL|MEMORY|cases|settings|report|audit|launch|coverage|compare)\.md"
)
"""`.md`, `.sh` and `.py` are also countries, so those need a folder or a name that we know."""


def printable(text: str) -> str:
    """Control codes spelled out, so that the user's text cannot drive a terminal or break XML."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def without_paths(text: str, folders: Iterable[str]) -> str:
    """Where things are on the server means nothing on a phone."""
    for folder in sorted((each for each in folders if len(each) > 1), key=len, reverse=True):
        text = text.replace(f"{folder}/", "").replace(folder, folder.rpartition("/")[2])
    return _PATH.sub("…/", text)


def defused(text: str) -> str:
    """With nothing that a chat would make a link, a tag, a mention or a command of.

    It is for text that is quoted from outside. A wikilink is put in words.
    """
    text = WIKILINK.sub(_in_words, redacted(text))
    text = re.sub(r"(?i)(\w+)://\S*|\bwww\.\S*", _as_no_address, text)
    text = _HOST.sub(_as_no_host, text)
    text = _LIVE_MARK.sub(r"\g<0> ", text)
    return text.replace("<", "‹").replace(">", "›")


def _in_words(link: re.Match[str]) -> str:
    _, bar, label = link[0][2:-2].rpartition("|")
    return label if bar else f"the note {link[1]}".strip()


def _as_no_address(found: re.Match[str]) -> str:
    return found[0].replace("://", "[:]//").replace(".", "[.]")


def _as_no_host(found: re.Match[str]) -> str:
    """A chat also links `example.com/claim` and `a@example.com`."""
    text, (start, end) = found.string, found.span()
    is_a_file = _FILE.fullmatch(text, start, end) and not text.startswith("/", end)
    return found[0] if is_a_file else found[0].replace(".", "[.]")


def what_was_tested(run: Run) -> str:
    model = f"{run.model} router" if run.router == "lexical" else run.model
    parts = [
        f"{run.backend} backend",
        model,
        run.agent and f"Claude Code {run.agent}",
        f"isolation: {run.isolation}",
        run.profile and f"profile {run.profile}",
        run.suite and f"suite {run.suite}",
        run.revision and f"at {run.revision[:10]}",
    ]
    return " · ".join(filter(None, parts))


def tally(run: Run | Stats) -> str:
    """It counts as the verdict does: a flaky case has passed, unless the run was strict."""
    statuses = run.statuses if isinstance(run, Stats) else [each.status for each in run.results]
    counts = Counter(statuses)
    total, steady = counts.total(), counts.pop(Status.PASS, 0)
    flaky = counts.pop(Status.FLAKY, 0) if run.passed > steady else 0
    parts = [f"{steady + flaky} of {total} passed{f' ({flaky} flaky)' if flaky else ''}"]
    for status in Status:
        if counts[status]:
            parts.append(f"{counts[status]} {'failed' if status is Status.FAIL else status}")
    return ", ".join(parts)


def capped(lines: list[str], most: int) -> list[str]:
    return [*lines[:most], f"And {len(lines) - most:,} more."] if lines[most:] else lines


def fitted(lines: list[str], room: int) -> list[str]:
    """The first lines that fit in so many characters, and a count of the rest."""
    sizes = accumulate(len(line) + 1 for line in lines)
    return capped(lines, sum(size <= room for size in sizes))


def spent(summary: TokenSummary) -> str:
    """All tokens in one figure, with their cost."""
    text = f"{summary.total + summary.judge_input + summary.judge_output:,} tokens"
    return f"{text} (estimated)" if summary.estimated else text + dollars(summary.cost_usd, ", ")


def new_effects(ids: Mapping[str, list[int]]) -> Iterator[str]:
    """A sentence for each thing that passing cases did not do before."""
    for effect, own in ids.items():
        yield f"{id_list(own)} {'pass' if own[1:] else 'passes'}, but the assistant now {effect}."


def tokens(summary: TokenSummary) -> str:
    how = "estimated" if summary.estimated else "measured"
    text = f"{summary.total_input:,} in, {summary.total_output:,} out ({how})"
    if summary.cache_read:
        text += f"; {summary.cache_read:,} of the input was cached"
    if summary.judge_input:
        text += f"; judge {summary.judge_input:,} in, {summary.judge_output:,} out"
    return text + dollars(summary.cost_usd, "; ")


def dollars(amount: float | None, before: str) -> str:
    """Nothing where the price is not known."""
    return f"{before}${amount:.4f}" if amount else ""


def tokens_or_dollars(count: int, cost: float | None) -> str:
    return f"{count:,} tokens{dollars(cost, ' or ')}"


def savings(run: Run) -> str | None:
    replayed = sum(each.replayed for each in run.results)
    reused = sum(each.reused_from is not None for each in run.results) - replayed
    if not (replayed or reused):
        return None
    counts = {"replayed": replayed, "reused from earlier runs": reused}
    said = " and ".join(f"{counts[how]} {how}" for how in counts if counts[how]) + ", at no cost"
    if saved := run.token_summary.saved_tokens:
        said += f", which saved {tokens_or_dollars(saved, run.token_summary.saved_usd)}"
    oldest = min(filter(None, (each.recorded_at for each in run.results)), default=run.timestamp)
    if (days := (run.timestamp - oldest).days) > 0:
        said += f". The oldest recording is {plural(days, 'day')} old"
    return said


def ranking(candidates: list[Candidate]) -> str:
    entries = []
    for candidate in candidates:
        words = f" ({' '.join(candidate.words[:6])})" if candidate.words else ""
        entries.append(f"{candidate.name} {candidate.score:.2f}{words}")
    return ", ".join(entries)


def percent(rate: float | None) -> str:
    """Never rounds a miss up to 100%."""
    if rate is None:
        return "-"
    return f"{min(rate, 0.99) if rate < 1 else 1:.0%}"


def shared_gaps(results: Iterable[CaseResult]) -> tuple[list[str], set[int]]:
    """A sentence for each lack that leaves cases unverified, and the IDs of all those cases."""
    groups: dict[str, list[CaseResult]] = {}
    for result in results:
        gaps = result.trace.reasons_for(Impact.GAP) if result.trace else []
        if result.status is Status.UNVERIFIED and gaps and gaps[0].in_general:
            groups.setdefault(gaps[0].in_general, []).append(result)
    sentences = []
    for lack, group in groups.items():
        routes = ", ".join(dict.fromkeys(each.actual_skill or "?" for each in group))
        sentences.append(f"{id_list(each.id for each in group)} went to {routes}, and {lack}")
    return sentences, {each.id for group in groups.values() for each in group}


def said_once(reasons: Mapping[int, str | None]) -> dict[int, str]:
    """By case, each reason in full the first time, and after that a pointer to it."""
    found: dict[int, str] = {}
    for reason, (first, *others) in grouped(reasons, reasons.get).items():
        if reason:
            found |= {first: reason} | dict.fromkeys(others, f"as #{first}")
    return found


def effects_to_show(effects: list[Effect]) -> list[tuple[str, str]]:
    """Each in words, with its detail. A move is shown once, and needs no detail."""
    kept = (each for each in effects if not each.moved_to)
    return [(excerpt(str(each), 200), "" if each.moved_from else each.detail) for each in kept]


def naming(cases: Sequence[CaseResult | AcceptedRow]) -> str:
    """Several cases by their numbers, and a single one by its message too."""
    about = "" if cases[1:] else f" '{excerpt(cases[0].input, 50)}'"
    return id_list(each.id for each in cases) + about
