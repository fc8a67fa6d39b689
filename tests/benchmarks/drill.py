"""Does a breakage reach the phone? python -m tests.benchmarks.drill SHARED [NAME...]

Each assistant lives a short history on the real Claude Code, and gets `init --protect --yes`. From
that same state each time, the drill makes one change and runs the job that was installed, for one
night. A breakage has to be told with its cause, and an innocent change must not be told.

SHARED holds scenarios/homebot.py and vaults/obsidian-claude-pkm.tar.gz. Those are other people's
programs, so run this in a network namespace that has only loopback. It needs Linux, libfaketime
and curl. No real job is installed. `drilling/household.py` says how to write more changes.
Those of `drilling/blind.py` were written without sight of the product's code; give it to --changes.

The model is scripted. This measures our detection, and says nothing of how Claude would do.
"""

import argparse
import runpy
import shutil
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path
from textwrap import indent

from tests.benchmarks.drilling.assistants import ASSISTANTS
from tests.benchmarks.drilling.household import Change, Household
from tests.benchmarks.drilling.telegram import Telegram
from tests.support.messages_server import ScriptedServer

OURS = [Path(__file__).with_name("drilling") / name for name in ("innocents.py", "breakages.py")]
TARGET = 0.9


def changes_in(paths):
    found = (each for path in paths for each in runpy.run_path(str(path)).values())
    return [each for each in found if isinstance(each, Change)]


@contextmanager
def household_of(name, shared):
    with tempfile.TemporaryDirectory() as scratch, ScriptedServer() as service, Telegram() as chat:
        home = Path(scratch, "home").resolve()
        home.mkdir()
        yield Household(home, ASSISTANTS[name], shared, service, chat)


@contextmanager
def protected(name, options):
    with household_of(name, options.shared.resolve()) as household:
        assistant, told = household.assistant, household.live_a_history()
        assert all(each.value in told for each in (*assistant.facts, assistant.memory)), told
        done, test_alert = household.protect()
        print(f"{name}: init --protect exited with {done.returncode}", flush=True)
        if options.verbose or done.returncode or not test_alert:
            print(indent(done.stdout + done.stderr + test_alert, "    "), flush=True)
        household.save()
        yield household


def nights(changes, households, rounds):
    """Each round gives every change to another of the assistants that it fits."""
    for turn in range(rounds):
        for place, change in enumerate(changes):
            fitting = [name for name, each in households.items() if change.fits(each.assistant)]
            if turn < len(fitting):
                yield fitting[(place + turn) % len(fitting)], change


def outcome_of(change, name, household, options):
    household.restore()
    change.apply(household)
    alert = household.until_the_morning()
    outcome = change.outcome(alert, household)
    print(f"{name} {change.name}: {outcome}", flush=True)
    if alert and (options.verbose or outcome != "right"):
        print(indent(alert, "    "), flush=True)
    if options.keep and outcome != "right":
        shutil.copytree(household.home, options.keep / f"{name}-{change.name}", symlinks=True)
    return outcome


def score(name, outcomes):
    """Prints it, and returns whether it meets the target."""
    broken = Counter(outcome for change, outcome in outcomes if change.causes)
    innocent = Counter(outcome for change, outcome in outcomes if not change.causes)
    print(
        f"{name}: {broken['right']} of {broken.total()} breakages told with the right cause, "
        f"{broken['wrong cause']} with another, {broken['missed']} missed. "
        f"{innocent['false alert']} of {innocent.total()} innocent changes told.",
        flush=True,
    )
    return broken["right"] >= TARGET * broken.total() and not innocent["false alert"]


def main(arguments):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("shared", type=Path)
    parser.add_argument("names", nargs="*", help="of assistants and changes; by default all")
    parser.add_argument("--changes", type=Path, nargs="+", default=OURS, help="in place of ours")
    parser.add_argument(
        "--rounds", type=int, default=3, help="on how many assistants each is tried"
    )
    parser.add_argument("--keep", type=Path, help="a folder for the home of each wrong outcome")
    parser.add_argument("-v", "--verbose", action="store_true", help="show every alert")
    options = parser.parse_args(arguments)
    changes = changes_in(options.changes)
    known = [*ASSISTANTS, *(each.name for each in changes)]
    if unknown := set(options.names) - set(known):
        parser.error(f"there is no {', '.join(unknown)}. Choose from {', '.join(known)}.")
    changes = [each for each in changes if each.name in options.names] or changes
    names = [each for each in ASSISTANTS if each in options.names] or ASSISTANTS
    outcomes = {name: [] for name in names}
    with ExitStack() as stack:
        households = {name: stack.enter_context(protected(name, options)) for name in names}
        for name, change in nights(changes, households, options.rounds):
            outcomes[name].append((change, outcome_of(change, name, households[name], options)))
    for name, own in outcomes.items():
        score(name, own)
    return 0 if score("In all", [each for own in outcomes.values() for each in own]) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
