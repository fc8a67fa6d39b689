"""What replay saves on the example, and what it costs: python -m tests.benchmarks.replaying

The model is scripted. Needs Linux with bubblewrap, and the claude-code extra.
"""

import json
import re
import shutil
from contextlib import ExitStack
from functools import partial

from tests.benchmarks.measure import (
    by_the_machine,
    product,
    python,
    report,
    scratch_vault,
    side_by_side,
)
from tests.support.messages_server import ScriptedServer
from tests.support.scripts import example_assistant
from tests.support.vault import Vault

LEDGER = ".claude/skills/game-time/ledger.py"
EDITS = {
    "a fact in a note": ("kb/passports.md", "14 March 2031", "14 March 2032"),
    "another line of a note": ("kb/car.md", "Harbor Mutual", "Harbor Mutual Ltd"),
    "a comment in a script": (LEDGER, "import sys", "import sys  # for the message"),
    "what a script prints": (LEDGER, "余额", "剩余"),
    "a skill's body": (".claude/skills/kb/SKILL.md", "best note", "newest note"),
    "an unrelated file": ("bin/unused.txt", "", "x"),
    "a note that nobody reads": ("Ideas.md", "", "Paint the fence"),
    "a commit": None,
    "a server's data": ("services/gmail.json", "aquarium", "museum"),
    "the task list": ("persona/tasks.md", "library books", "library films"),
}
UNRECORDED = """
from assistant_test.runner import preparation
from assistant_test.cli import main
preparation.Replays = lambda *_: None
main()
"""


def example(stack, backend):
    vault = Vault.example(stack.enter_context(scratch_vault()).path, None)
    vault.edit("persona/tests/settings.md", "leave-out: [model]", f"backend: {backend}")
    vault.repository()
    return vault, stack.enter_context(ScriptedServer(example_assistant(vault.path)))


def ordinary_edits(stack, backend):
    """After each, a live run in its own profile says which conversations really differ."""
    vault, server = example(stack, backend)

    def run(*arguments):
        server.requests.clear()
        cost = product(
            vault, *arguments, "--no-confirm", "--json", codes=(0, 1, 3), **server.environment
        )
        results = json.loads(cost.output)["results"]
        return {each["id"]: each for each in results}, conversations(server, results)

    _, before = run("--profile", "dev")
    run()
    for name, edit in EDITS.items():
        if edit is None:
            vault.commit()
        else:
            vault.edit(*edit) if edit[1] else vault.write(edit[0], edit[2])
        replayed, _ = run("--changed")
        truth, after = run("--profile", "dev")
        paid = {each for each, result in replayed.items() if not result["reused_from"]}
        differ = {each for each in truth if before[each] != after[each]}
        stale = [each for each in truth if replayed[each]["status"] != truth[each]["status"]]
        print(
            f"{backend}, {name}: {len(differ)} of {len(truth)} differ; {len(paid)} paid for, "
            f"{len(paid - differ)} needlessly; {len(stale)} stale",
            flush=True,
        )
        before = after


def conversations(server, results):
    """By case, all that followed its first message, as the server got it."""
    texts = {each["id"]: set() for each in results}
    for request in server.requests:
        said = [each.removeprefix("[Telegram] ") for each in request.said]
        later = [each for each in request.body["messages"][1:] if each["role"] == "user"]
        text = re.sub(r"toolu_\d+", "", json.dumps(later))
        for result in results:
            if said in ([*result["before"], result["input"]], result["before"]):
                texts[result["id"]].add(text)
    return texts


def costs(stack, backend):
    vault, server = example(stack, backend)
    live = partial(product, vault, **server.environment)
    unrecorded = partial(python, vault, "-c", UNRECORDED, **server.environment)
    works = (live, unrecorded, partial(live, "--changed"))

    def after_a_save(work):
        vault.write("Ideas.md", "x")
        return by_the_machine(work)

    recorded, plain, replayed = side_by_side(
        *(partial(after_a_save, each) for each in works), rounds=3
    )
    report(f"{backend}: the example replayed, against live", replayed.cpu, recorded.cpu, 1.1)
    report(f"{backend}: the example recorded, against not", recorded.cpu, plain.cpu, 1.05)


def cost_of_a_rehearsal(stack):
    vault, server = example(stack, "claude-code")

    def run(*ids, rehearses=False):
        if rehearses:
            shutil.rmtree(
                vault.path.parent / ".cache/assistant-test/rehearsals", ignore_errors=True
            )
        return by_the_machine(partial(product, vault, *ids, "--jobs", 1, **server.environment))

    first, one, four = side_by_side(
        partial(run, 1, rehearses=True), partial(run, 1), partial(run, 1, 2, 3, 4), rounds=5
    )
    report("CPU of a rehearsal, against three cases", first.cpu - one.cpu, four.cpu - one.cpu, 1)


if __name__ == "__main__":
    for benchmark in (ordinary_edits, costs):
        for backend in ("anthropic", "claude-code"):
            with ExitStack() as resources:
                benchmark(resources, backend)
    with ExitStack() as resources:
        cost_of_a_rehearsal(resources)
