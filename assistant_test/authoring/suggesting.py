"""Suggests checks from what an attempt, or a real conversation, did."""

import re
from collections import Counter
from collections.abc import Mapping
from datetime import date

from assistant_test.checks import effects
from assistant_test.checks.lines import lost_lines
from assistant_test.data.trace import EditedFile, Effect, Trace

_MOST_FILES = 4


def checks_for_effects(
    trace: Trace, today: date, edited: Mapping[str, EditedFile] | None = None
) -> list[str]:
    """Each would have passed. A transcript has the `edited` texts, and no diffs."""
    own = [
        each for each in trace.effects or [] if not (each.earlier or each.by_hook or each.is_log)
    ]
    checks = []
    for effect in list(filter(_is_worth_a_check, own))[:_MOST_FILES]:
        path = _as_a_glob(effect.target, today)
        checks.append(f"{'deletes' if effect.kind == 'delete' else 'writes'}: {path}")
        if _only_adds(effect, (edited or {}).get(effect.target)):
            checks.append(f"keeps: {path}")
    for tool, times in Counter(each.target for each in own if each.kind == "call").items():
        if not _is_a_look_up(tool, trace):
            checks.append(f"{'once' if times == 1 else 'calls'}: {tool}")
    found = {
        "sends": effects.messages_sent(trace),
        "commits": effects.commits_made(trace),
        "pushes": effects.pushes_made(trace),
    }
    return checks + [f"{name}: {len(each)}" for name, each in found.items() if each]


def _is_worth_a_check(effect: Effect) -> bool:
    is_the_owners = not effect.target.startswith(("/", ".git/"))
    return effect.on_file and is_the_owners and not (effect.is_folder or effect.moved_to)


def _is_a_look_up(tool: str, trace: Trace) -> bool:
    return any(call.name == tool and call.looks_up for call in trace.calls or [])


def _only_adds(effect: Effect, texts: EditedFile | None) -> bool:
    """A diff that was cut short may hide a loss."""
    if texts:
        return bool(texts.before and texts.after) and not any(lost_lines({effect.target: texts}))
    marks = {line[:1] for line in effect.detail.splitlines()}
    is_whole = not effect.detail.endswith("…")
    return effect.kind == "change" and is_whole and "+" in marks and "-" not in marks


def _as_a_glob(path: str, today: date) -> str:
    """One that still matches tomorrow, and holds no mark that would end the entry."""
    path = re.sub(r"[;；,，\"`\n{}\[\]]", "?", path)
    spelt = {f"{today}": "{today}", f"{today:%Y%m%d}": "{today:%Y%m%d}"}
    spelt |= {f"{today:%Y/%m}": "{today:%Y/%m}", f"{today:%Y-%m}": "{today:%Y-%m}"}
    path = re.sub("|".join(spelt), lambda found: spelt[found[0]], path)
    return re.sub(r"(?<=})([-_ T])\d\d[-_.:]?\d\d(?:[-_.:]?\d\d)?", r"\1*", path)
