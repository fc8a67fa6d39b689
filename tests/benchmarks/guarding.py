"""What the guard and the audit cost: python -m tests.benchmarks.guarding [NAME ...]"""

import json
import math
import os
import random
import re
import sys
from contextlib import ExitStack
from functools import partial
from itertools import product as product_of
from statistics import mean

from assistant_test import api
from assistant_test.guard import case_order
from assistant_test.stats import confirm
from tests.benchmarks.confirming import BROKEN_RATE, CASES, FLAKY, attempt_until_sure
from tests.benchmarks.measure import (
    environment_of,
    product,
    python,
    report,
    scratch_vault,
    side_by_side,
)
from tests.support.bare_claude import chat
from tests.support.messages_server import ScriptedServer
from tests.support.month import assert_one_alert_for_each, play_month
from tests.support.scripts import example_assistant
from tests.support.transcripts import Transcript, by_channel, did, replied
from tests.support.vault import Vault

CANARIES = 5
CAP = 52
"""Attempts of 50,000 tokens, nine tenths of them cached, in the default cap."""
PARSE = """import json, pathlib
for path in pathlib.Path.home().glob(".claude/projects/*/*.jsonl"):
    for line in path.open("rb"):
        json.loads(line)
"""


class SimulatedSuite:
    """Cases that have passed or failed once, and then only meet the guard's order and reruns.

    The routes' sizes and their use fall off as 1, 1/2, 1/3. `cap` is a night's attempts.
    """

    def __init__(self, rng, routes=10, cap=math.inf):
        self.rng, self.cap, self.clock = rng, cap, 0
        self.rates = [rng.uniform(0.5, 0.95) for _ in range(FLAKY)] + [1.0] * (CASES - FLAKY)
        rng.shuffle(self.rates)
        self.use = {f"route {at}": 600 // (at + 1) for at in range(routes)}
        more = rng.choices(list(self.use), list(self.use.values()), k=CASES - routes)
        self.results = [[[rng.random() < rate]] for rate in self.rates]
        self.cases = [
            case_order.Standing(at, route, 0, self.results[at][0][0])
            for at, route in enumerate([*self.use, *more])
        ]

    def night(self, is_upgrade=False):
        """The cases that are newly reported as regressed."""
        found, attempts, usual = [], 0, case_order.usual_canaries(self.cases, CANARIES)
        before = list(self.cases)
        live = before if is_upgrade else case_order.canaries(before, usual, self.use, ())
        live = {each.id for each in live}
        for case in case_order.in_order(before, self.use, ()):
            if case.id in live and attempts < self.cap:
                verdict, made = self.try_live(case, self.cap - attempts)
                attempts += made
                if verdict == "regressed":
                    found.append(case.id)
                    live |= {
                        each.id for each in case_order.canaries(before, 5 * usual, self.use, ())
                    }
        self.attempts = attempts
        return found

    def try_live(self, case, most):
        results, self.clock = self.results[case.id], self.clock + 1
        past = [each for result in results[-confirm.WINDOW :] for each in result]
        verdict, outcomes = attempt_until_sure(past, self.rates[case.id], self.rng, alerts=True)
        is_cut = len(outcomes) > most
        self.cases[case.id] = case_order.Standing(
            case.id, case.route, self.clock, any(outcomes), is_cut
        )
        if is_cut:
            return None, most
        # A confirmed regression ends the history, as it does in the product.
        self.results[case.id] = [] if verdict == "regressed" else [*results, outcomes]
        return verdict, len(outcomes)


def false_alerts(years, seed, upgrade_every=None):
    """A month, over the first year of each suite, with no cap."""
    rng, alerts = random.Random(seed), 0
    for _ in range(years):
        suite = SimulatedSuite(rng)
        for night in range(1, 361):
            alerts += bool(suite.night(upgrade_every and night % upgrade_every == 0))
    return alerts / years / 12


def nights_until_found(rounds, seed, what, routes=10, *, by_upgrade=False, rate=BROKEN_RATE):
    """For a random route or case that had been reliable, after some 50 quiet nights."""
    rng, nights = random.Random(seed), []
    for _ in range(rounds):
        suite = SimulatedSuite(rng, routes, CAP)
        for _ in range(rng.randrange(40, 60)):
            suite.night()
        reliable = [each for each in suite.cases if suite.rates[each.id] == 1]
        broken = {rng.choice(reliable).id}
        if what == "route":
            route = rng.choice(sorted({each.route for each in reliable}))
            broken = {each.id for each in suite.cases if each.route == route}
        for case in broken:
            suite.rates[case] = rate
        found = (n for n in range(1, 999) if broken & set(suite.night(by_upgrade and n == 1)))
        nights.append(next(found))
    return nights


def simulation(_):
    for every, years in ((None, 100), (7, 100), (1, 100)):
        alerts = false_alerts(years, 1, every)
        print(f"With an upgrade every {every} nights: {alerts:.3f} false alerts a month")
    breaks = (("route", 0), ("route", BROKEN_RATE), ("case", BROKEN_RATE))
    for (what, rate), routes, by_upgrade in product_of(breaks, (10, 20), (True, False)):
        nights = nights_until_found(400, 1, what, routes, by_upgrade=by_upgrade, rate=rate)
        shares = [f"{mean(n <= most for n in nights):.1%} by night {most}" for most in (1, 3)]
        print(
            f"One {what} drops to {rate}, with {routes} routes and {'an' if by_upgrade else 'no'} "
            f"upgrade: found after {mean(nights):.1f} nights; {', '.join(shares)}"
        )


def _example_on_a_model(stack):
    vault = Vault.example(stack.enter_context(scratch_vault()).path, None)
    vault.add_settings(**{"leave-out": []})
    return vault, stack.enter_context(ScriptedServer(example_assistant(vault.path)))


def month(stack):
    vault, server = _example_on_a_model(stack)
    os.environ.update(environment_of(vault) | server.environment)  # for the real chat

    def guard():
        done = product(vault, "guard", "--json", codes=(0, 1, 2, 3), **server.environment)
        return json.loads(done.output)

    alerts, tokens = play_month(vault, server, guard)
    assert_one_alert_for_each(alerts)
    everything = json.loads(product(vault, "--json", codes=(0, 1), **server.environment).output)
    nightly = sum(everything["token_summary"][name] for name in ("total_input", "total_output"))
    print(f"Alerts on the nights {list(alerts)}. Tokens by night: {tokens}")
    print(f"The month: {sum(tokens):,} tokens. Every case every night: {30 * nightly:,}")


def year(stack):
    vault, server = _example_on_a_model(stack)
    vault.add_settings(backend="anthropic")

    def size_after(nights):
        for _ in range(nights):
            product(vault, "guard", codes=(0, 3), **server.environment)
        return sum(path.stat().st_size for path in vault.tests.rglob("*") if path.is_file())

    start = size_after(3)
    a_night = (size_after(18) - start) / 18
    report("A year of quiet nights, by 18 of them, against the limit", a_night * 365e-6, 5, 1, "MB")


def write_dense_transcripts(vault, megabytes, turns_in_each=40):
    """Each turn has a skill, a search, a note, a mail and a reply: 14 records and 25 KB."""
    rng, size = random.Random(1), 0
    words = [
        f"{rng.random():.5f}"[2:].translate(str.maketrans("0123456789", "etaoinsrhl"))
        for _ in range(2_000)
    ]

    def text(lines):
        return "\n".join(" ".join(rng.choices(words, k=10)) for _ in range(lines))

    while size < megabytes * 1e6:
        transcript = Transcript(vault, days_ago=rng.uniform(1, 6))
        for _ in range(turns_in_each):
            transcript.turn(
                by_channel(text(1)),
                did("Skill", skill="kb"),
                did("Bash", text(20), command=f"grep -ril {rng.choice(words)} kb"),
                did("Read", text(80), file_path=f"{vault.path}/kb/{rng.choice(words)}.md"),
                did("mcp__gmail__search_messages", text(30), query=rng.choice(words)),
                replied(text(3)),
                "Done.",
            )
        size += transcript.path.stat().st_size


def copy_a_real_transcript(vault, megabytes):
    """Claude Code plays the first 20 messages of the example. Each copy has ids of its own."""
    with ScriptedServer(example_assistant(vault.path)) as server:
        os.environ.update(environment_of(vault) | server.environment)
        for at, case in enumerate(api.Workspace.open(vault.path).cases[:20]):
            chat(vault.path, case.input, *["--continue"] * bool(at), "--allowedTools", "Bash,Skill")
    [path] = vault.path.parent.glob(".claude/projects/*/*.jsonl")
    text = path.read_text()
    for copy in range(int(megabytes * 1e6 / len(text))):
        own = re.sub(r'"[0-9a-f]{8}(?=-[0-9a-f]{4}-)', f'"{copy:08x}', text)
        path.with_stem(str(copy)).write_text(own)


def audit(stack):
    for write in (copy_a_real_transcript, write_dense_transcripts):
        costs = []
        for megabytes in (20, 200):
            vault = Vault.example(stack.enter_context(scratch_vault()).path, None)
            vault.add_settings(always=["never: mcp__gmail__send*", "keeps: persona/MEMORY.md"])
            write(vault, megabytes)
            ours = partial(product, vault, "audit", codes=(0, 1))
            costs.append(side_by_side(ours, partial(python, vault, "-c", PARSE)))
        (few, _), (many, parsing) = costs
        print(write.__name__, json.loads(ours("--json").output)["messages"], "messages")
        report("An audit of 200 MB, CPU against parsing the JSON", many.cpu, parsing.cpu, 3)
        report("Its memory, against that for 20 MB", many.megabytes, few.megabytes, 1.1, "MB")


def long_transcript(stack):
    """One conversation, in which each turn breaks a rule."""
    costs = {"audit": [], "add --from": []}
    for megabytes in (50, 500):
        vault = Vault.example(stack.enter_context(scratch_vault()).path, None)
        vault.add_settings(always=["never: mcp__gmail__search*"])
        write_dense_transcripts(vault, 1, turns_in_each=40 * megabytes)
        costs["audit"].append(done := product(vault, "audit", "--json", codes=(1,)))
        [finding] = json.loads(done.output)["findings"]
        costs["add --from"].append(product(vault, "add", "--from", finding["id"], "--yes"))
    for name, (short, long) in costs.items():
        what = f"{name} on one file of 500 MB, against 50 MB"
        report(f"{what}: memory", long.megabytes, short.megabytes, 1.1, "MB")
        report(f"{what}: CPU", long.cpu, short.cpu, 11)


if __name__ == "__main__":
    for benchmark in (simulation, audit, long_transcript, year, month):
        if benchmark.__name__ in (sys.argv[1:] or [benchmark.__name__]):
            with ExitStack() as resources:
                benchmark(resources)
