"""Options that several commands share, and the three ways to declare one."""

from collections.abc import Iterable
from typing import Any

import click

from assistant_test.backends.registry import BACKENDS


def flag(names: str, help: str, **more: Any) -> click.Option:
    """`names` are its spellings, such as `--yes -y`. A last word with no dash names its value."""
    return click.Option(names.split(), is_flag=True, help=help, **more)


def value(names: str, metavar: str, help: str, type: Any = str, **more: Any) -> click.Option:
    return click.Option(names.split(), metavar=metavar, help=help, type=type, **more)


def values(names: str, metavar: str, help: str = "") -> click.Option:
    """An option that can be given several times."""
    return value(names, metavar, help, multiple=True)


def ids_in(words: Iterable[str]) -> list[int]:
    parts = [part.lstrip("#") for part in ",".join(words).split(",") if part]
    if wrong := next((part for part in parts if not part.isdecimal() or len(part) > 15), None):
        raise click.BadParameter(f"'{wrong}' is not a case ID, which is a whole number.")
    return list(map(int, parts))


_COUNT, _POSITIVE = click.IntRange(min=0), click.IntRange(min=1)
_DOLLARS = click.FloatRange(0, min_open=True)
DAY_COUNT = click.IntRange(1, 36_500)

IDS = click.Argument(["ids"], nargs=-1, required=True, callback=lambda _, __, ids: ids_in(ids))
ANY_IDS = click.Argument(["ids"], nargs=-1, callback=IDS.callback)
YES = flag("--yes -y", "Ask nothing.")
PLAN = flag("--plan", "Print attempts and expected tokens; call nothing.")
REPEAT = value("--repeat", "N", "Attempts for each case.", click.IntRange(1, 100))
TIMEOUT = value(
    "--timeout", "SECONDS", "For each attempt.", click.FloatRange(0, 86_400, min_open=True)
)
EVERYWHERE = [
    value("--vault", "DIR", "Default: VAULT_PATH, or the nearest one above.", click.Path()),
    value("--project", "DIR", "The folder with CLAUDE.md and .claude.", click.Path()),
    flag("--json as_json", "Print one JSON document."),
    click.Option(["--backend"], type=click.Choice([*BACKENDS]), help="What answers the messages."),
    value("--model", "NAME", "The model of a model backend."),
    value("--profile", "NAME", "A profile in settings.md."),
    flag("--brief", "Print a short report, for a chat."),
    flag("--chat", "For the chat skill: do only what the owner asks."),
    value("--show", "N", "Print at most N details.", _COUNT),
    value("--max-chars", "N", "Print at most N characters of details.", _COUNT),
    flag("--verbose -v", "Also print what passed."),
    flag("--debug", "Write a redacted log for a bug report."),
]
FILTERS = [
    value("--suite", "NAME", "A suite in settings.md."),
    values("--tag tags", "TAG", "Cases with this tag."),
    values("--section sections", "TITLE", "Cases in this section."),
    values("--skill skills", "NAME", "Cases that name this skill."),
]
BUDGETS = [
    TIMEOUT,
    value("--jobs", "N", "Cases at a time.", click.IntRange(1, 64)),
    value("--token-budget", "N", "Start no attempt after N tokens.", _POSITIVE),
    value("--max-cost", "USD", "Start no attempt after this many dollars.", _DOLLARS),
    flag(
        "--past-limit", "Go on when a subscription is 90% spent, or on paid credit.", default=None
    ),
]
PACING = [
    *BUDGETS,
    REPEAT,
    flag("--no-confirm confirm", "Do not rerun a new failure.", flag_value=False, default=None),
    flag("--strict", "Count flaky cases as failed.", default=None),
]
FOR_RUNS = [
    *FILTERS,
    *PACING,
    flag("--failed", "Only cases that did not pass last time."),
    flag("--changed", "Replay what would be the same; pay for the rest."),
    flag("--offline", "Replay recordings, and call no model."),
    value("--at", "REV", "Test the project as committed at REV."),
    flag("--fail-fast", "Stop at the first failure or error."),
    flag("--resume", "Go on with the last unfinished run."),
    PLAN,
    value("--junit", "FILE", "Also write JUnit XML.", click.Path(dir_okay=False)),
]
