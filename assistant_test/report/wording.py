"""Phrases that the terminal, the note and JUnit share."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

from assistant_test.data.reason import Impact
from assistant_test.data.result import CaseResult
from assistant_test.data.run import Run, TokenSummary
from assistant_test.data.stats import Stats
from assistant_test.data.status import Status
from assistant_test.data.trace import Candidate, Effect
from assistant_test.stats.new_effects import ids_by_new_effect
from assistant_test.text.links import WIKILINK
from assistant_test.text.masking import redacted
from assistant_test.text.strings import id_list, plural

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


def tally(results: Iterable[CaseResult], run: Run | None = None) -> str:
    return counted(Counter(each.status for each in results), is_strict=bool(run and is_strict(run)))


def is_strict(run: Run) -> bool:
    """Whether it had flaky cases, and did not count them as passed."""
    return run.passed < sum(each.status.good for each in run.results)


def counted(statuses: Mapping[Status, int], *, is_strict: bool) -> str:
    """It counts as the verdict does: a flaky case has passed, unless the run is strict."""
    counts = Counter(statuses)
    total, passed = counts.total(), counts.pop(Status.PASS, 0)
    flaky = 0 if is_strict else counts.pop(Status.FLAKY, 0)
    parts = [f"{passed + flaky} of {total} passed{f' ({flaky} flaky)' if flaky else ''}"]
    for status in Status:
        if counts[status]:
            parts.append(f"{counts[status]} {'failed' if status is Status.FAIL else status}")
    return ", ".join(parts)


def tally_of_stats(stats: Stats) -> str:
    good = sum(count for status, count in stats.statuses.items() if status.good)
    return counted(stats.statuses, is_strict=stats.passed < good)


def spent(summary: TokenSummary) -> str:
    """All tokens in one figure, with their cost."""
    text = f"{summary.total + summary.judge_input + summary.judge_output:,} tokens"
    return f"{text} (estimated)" if summary.estimated else text + dollars(summary.cost_usd, ", ")


def new_effects(results: Iterable[CaseResult]) -> list[str]:
    """A sentence for each thing that passing cases did not do before."""
    return effects_of_cases(ids_by_new_effect(results))


def effects_of_cases(ids: dict[str, list[int]]) -> list[str]:
    sentences = []
    for effect, own in ids.items():
        verb = "pass" if own[1:] else "passes"
        sentences.append(f"{id_list(own)} {verb}, but the assistant now {effect}.")
    return sentences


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
    counts = [replayed and f"{replayed} replayed", reused and f"{reused} reused from earlier runs"]
    summary = run.token_summary
    saved = f", which saved {tokens_or_dollars(summary.saved_tokens, summary.saved_usd)}"
    said = " and ".join(map(str, filter(None, counts)))
    if not said:
        return None
    said += f", at no cost{saved if summary.saved_tokens else ''}"
    oldest = min(filter(None, (each.recorded_at for each in run.results)), default=None)
    if oldest and (days := (run.timestamp - oldest).days) > 0:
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
    first: dict[str, int] = {}
    found = {}
    for case_id, reason in reasons.items():
        if reason:
            found[case_id] = (
                reason if first.setdefault(reason, case_id) == case_id else f"as #{first[reason]}"
            )
    return found


def as_shown(effects: list[Effect]) -> list[Effect]:
    """A move is shown once, and needs no detail."""
    kept = (each for each in effects if not each.moved_to)
    found = []
    for each in kept:
        found.append(each.model_copy(update={"detail": ""}) if each.moved_from else each)
    return found
