"""Options that several commands share."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import click

from assistant_test.backends.registry import BACKENDS

F = TypeVar("F", bound=Callable[..., Any])
_COUNT = click.IntRange(min=0)
_POSITIVE = click.IntRange(min=1)


def _together(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def ids_in(words: Iterable[str]) -> list[int]:
    parts = [part.lstrip("#") for part in ",".join(words).split(",") if part]
    if wrong := next((part for part in parts if not part.isdecimal() or len(part) > 15), None):
        raise click.BadParameter(f"'{wrong}' is not a case ID, which is a whole number.")
    return list(map(int, parts))


def case_ids(*, required: bool) -> Callable[[F], F]:
    return click.argument(
        "ids", nargs=-1, required=required, callback=lambda _, __, words: ids_in(words)
    )


EVERYWHERE = [
    click.Option(
        ["--vault"],
        type=click.Path(),
        metavar="DIR",
        help="Default: VAULT_PATH, or the nearest one above.",
    ),
    click.Option(
        ["--project"],
        type=click.Path(),
        metavar="DIR",
        help="The folder with CLAUDE.md and .claude.",
    ),
    click.Option(["--json", "as_json"], is_flag=True, help="Print one JSON document."),
    click.Option(
        ["--backend"], type=click.Choice(list(BACKENDS)), help="What answers the messages."
    ),
    click.Option(["--model"], metavar="NAME", help="The model of a model backend."),
    click.Option(["--profile"], metavar="NAME", help="A profile in settings.md."),
    click.Option(["--brief"], is_flag=True, help="Print a short report, for a chat."),
    click.Option(["--chat"], is_flag=True, help="For the chat skill: do only what the owner asks."),
    click.Option(["--show"], type=_COUNT, metavar="N", help="Print at most N details."),
    click.Option(
        ["--max-chars"], type=_COUNT, metavar="N", help="Print at most N characters of details."
    ),
    click.Option(["--verbose", "-v"], is_flag=True, help="Also print what passed."),
    click.Option(["--debug"], is_flag=True, help="Write a redacted log for a bug report."),
]

filters = _together(
    click.option("--suite", metavar="NAME", help="A suite in settings.md."),
    click.option("--tag", "tags", multiple=True, metavar="TAG", help="Cases with this tag."),
    click.option(
        "--section", "sections", multiple=True, metavar="TITLE", help="Cases in this section."
    ),
    click.option(
        "--skill", "skills", multiple=True, metavar="NAME", help="Cases that name this skill."
    ),
)
timeout = click.option(
    "--timeout",
    type=click.FloatRange(0, 86_400, min_open=True),
    metavar="SECONDS",
    help="For each attempt.",
)
budgets = _together(
    timeout,
    click.option("--jobs", type=click.IntRange(1, 64), metavar="N", help="Cases at a time."),
    click.option(
        "--token-budget", type=_POSITIVE, metavar="N", help="Start no attempt after N tokens."
    ),
    click.option(
        "--max-cost",
        type=click.FloatRange(0, min_open=True),
        metavar="USD",
        help="Start no attempt after this many dollars.",
    ),
    click.option(
        "--past-limit",
        is_flag=True,
        default=None,
        help="Go on when a subscription is 90% spent, or on paid credit.",
    ),
)
repeat = click.option(
    "--repeat", type=click.IntRange(1, 100), metavar="N", help="Attempts for each case."
)
plan = click.option(
    "--plan", is_flag=True, help="Print attempts and expected tokens; call nothing."
)
pacing = _together(
    budgets,
    repeat,
    click.option(
        "--no-confirm",
        "confirm",
        flag_value=False,
        default=None,
        help="Do not rerun a new failure.",
    ),
    click.option("--strict", is_flag=True, default=None, help="Count flaky cases as failed."),
)
for_runs = _together(
    filters,
    pacing,
    click.option("--failed", is_flag=True, help="Only cases that did not pass last time."),
    click.option(
        "--changed", is_flag=True, help="Replay what would be the same; pay for the rest."
    ),
    click.option("--offline", is_flag=True, help="Replay recordings, and call no model."),
    click.option("--at", metavar="REV", help="Test the project as committed at REV."),
    click.option("--fail-fast", is_flag=True, help="Stop at the first failure or error."),
    click.option("--resume", is_flag=True, help="Go on with the last unfinished run."),
    plan,
    click.option(
        "--junit", type=click.Path(dir_okay=False), metavar="FILE", help="Also write JUnit XML."
    ),
)
yes = click.option("--yes", "-y", is_flag=True, help="Ask nothing.")
