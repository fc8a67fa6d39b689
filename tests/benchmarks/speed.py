"""Speed and memory, as ratios within one run: python -m tests.benchmarks.speed [NAME ...]

Needs Linux with bubblewrap, the claude-code extra, and pydantic-evals (which brings pydantic-ai).

Each side is a whole process. Where a sandbox runs, CPU is the whole machine's less our own, so use
a quiet machine. `claude_code` uses our default of four jobs, and its peer uses eight.
"""

import json
import shutil
import subprocess
import sys
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from functools import partial

from tests.benchmarks.measure import (
    by_the_machine,
    product,
    python,
    report,
    scratch_vault,
    side_by_side,
)
from tests.benchmarks.peers import JOBS
from tests.support.messages_server import ScriptedServer, call, steps
from tests.support.vault import PASSPORT, Vault, row


def small(stack, cases=0):
    vault = Vault.small(stack.enter_context(scratch_vault()).path, None)
    vault.cases(*(row(f"{PASSPORT} ({number})", "kb") for number in range(cases)))
    return vault


def afresh(vault, *arguments, **variables):
    for path in vault.saved:
        path.unlink()
    return product(vault, *arguments, **variables)


def peer(vault, name, inputs, server):
    path = vault.write("../inputs.json", json.dumps(inputs))
    return partial(python, vault, "-m", "tests.benchmarks.peers", name, path, **server.environment)


def anthropic(stack):
    vault = small(stack, 1_000)
    server = stack.enter_context(ScriptedServer(steps(call("Skill", skill="kb"))))
    arguments = ("routing", "--backend", "anthropic", "--jobs", JOBS)
    route = partial(afresh, vault, *arguments, **server.environment)
    route()
    sent = [request.body for request in server.requests]
    assert len(sent) == 1_000
    names = ("bare_sdk", "evals_on_the_sdk", "evals_on_an_agent")
    peers = (peer(vault, name, sent, server) for name in names)
    ours, bare, lean, usual = side_by_side(route, *peers, rounds=5)
    report("1,000 routes, CPU against a bare SDK loop", ours.cpu, bare.cpu, 1.3)
    report("1,000 routes, CPU against pydantic-evals on an agent", ours.cpu, usual.cpu, 0.5)
    report("1,000 routes, CPU against pydantic-evals on the SDK", ours.cpu, lean.cpu, 0.5)
    first = partial(afresh, vault, *arguments, 1, **server.environment)
    one, bare_one = side_by_side(first, peer(vault, "bare_sdk", sent[:1], server), rounds=5)
    report("The first route, with the start", one.cpu, bare_one.cpu, 1.3)
    report("The other 999", ours.cpu - one.cpu, bare.cpu - bare_one.cpu, 1.3)
    report("1,000 routes, memory against the limit", ours.megabytes, 150, 1, "MB")


def claude_code(stack):
    vault = small(stack, 50)
    server = stack.enter_context(ScriptedServer(steps(call("Skill", skill="kb"))))
    route = partial(afresh, vault, "routing", "--backend", "claude-code", **server.environment)
    route()
    assert [request.dump.count(PASSPORT) for request in server.requests] == [1] * 50
    messages = [request.message for request in server.requests]
    works = (route, peer(vault, "process_per_case", messages, server))
    ours, theirs = side_by_side(*(partial(by_the_machine, work) for work in works))
    report("50 routes on Claude Code, CPU against a process a case", ours.cpu, theirs.cpu, 0.4)


def start_up(stack):
    vault = Vault.example(stack.enter_context(scratch_vault()).path, None)
    product(vault)
    product(vault)
    targets = {"--help": 0.25, "stats": 0.5, "list": 0.5, "lint": 0.5}
    commands = (partial(product, vault, name) for name in targets)
    sdk, *ours = side_by_side(partial(python, vault, "-c", "import anthropic"), *commands, rounds=7)
    for (name, target), cost in zip(targets.items(), ours, strict=True):
        report(f"{name} against import anthropic", cost.seconds, sdk.seconds, target)


def more_cases(stack):
    few, many = side_by_side(*(partial(afresh, small(stack, n)) for n in (1_000, 10_000)))
    report("10,000 cases against 1,000, time", many.seconds, few.seconds, 11)
    report("10,000 cases against 1,000, memory", many.megabytes, few.megabytes, 11, "MB")


def more_runs(stack):
    vaults = {count: small(stack, 50) for count in (100, 1_000)}
    for count, vault in vaults.items():
        saved = json.loads(product(vault, "--json").output)
        for age in range(1, count):
            moment = datetime.now(UTC) - timedelta(hours=age)
            copy = saved | {"timestamp": moment.isoformat(), "name": f"{moment:%Y-%m-%d-%H%M%S}"}
            vault.write(f"persona/tests/{copy['name']}.json", json.dumps(copy, indent=1))
    for command in ("run", "stats"):
        few, many = side_by_side(*(partial(product, each, command) for each in vaults.values()))
        report(f"{command} with 1,000 saved runs against 100", many.seconds, few.seconds, 2)


def longer_history(stack):
    """Cases that never call git, after a first run has filled the cache."""
    server = stack.enter_context(ScriptedServer(steps(call("Bash", command="true"), "done")))
    vaults = [with_history(small(stack), commits) for commits in (50, 5_000)]
    for backend in ("claude-code", "anthropic"):
        works = [
            partial(afresh, each, "--backend", backend, **server.environment) for each in vaults
        ]
        for vault in vaults:
            shutil.rmtree(vault.path.parent / ".cache", ignore_errors=True)
        first = [work().seconds for work in works]
        few, many = side_by_side(*works, rounds=5)
        report(
            f"4 cases on {backend} with 5,000 commits against 50", many.seconds, few.seconds, 1.5
        )
        print(f"The first run: {first[1]:.2f} s with 5,000 commits, {first[0]:.2f} s with 50")


def with_history(vault, commits):
    vault.cases(*[row("hello", contains="done")] * 4)
    vault.repository()
    stream = "".join(
        f"commit refs/heads/main\ncommitter Owner <owner@example.com> {1_700_000_000 + at} +0000\n"
        f"data 4\nSave\n{'' if at else 'from refs/remotes/origin/main'}\n".replace("\n\n", "\n")
        + f"M 644 inline log/{at % 50}.md\ndata <<END\nEntry {at}\nEND\n\n"
        for at in range(commits - 1)
    )
    subprocess.run(
        ["git", "-C", vault.path, "fast-import", "--quiet"], input=stream, text=True, check=True
    )
    vault.git("reset", "-q", "--hard")
    assert int(vault.git("rev-list", "--count", "HEAD")) == commits
    return vault


BENCHMARKS = (anthropic, claude_code, start_up, more_cases, more_runs, longer_history)

if __name__ == "__main__":
    for benchmark in BENCHMARKS:
        if benchmark.__name__ in (sys.argv[1:] or [benchmark.__name__]):
            with ExitStack() as resources:
                benchmark(resources)
