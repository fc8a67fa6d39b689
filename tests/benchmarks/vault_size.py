"""What a large vault costs on each kind of machine.

    python -m tests.benchmarks.vault_size [NAME ...]

Needs Linux with bubblewrap, and the claude-code extra.

The method is that of `speed.py`. "Old bubblewrap" is today's, behind a script that refuses
overlays. In `against_bare`, a case loads a skill, searches by shell where there is a sandbox, reads
and edits; CPU is that of the run's own processes. `watch` is timed by polling the report note.
"""

import json
import os
import random
import sys
import time
from contextlib import ExitStack
from functools import partial
from statistics import median

from tests.benchmarks.measure import (
    by_the_machine,
    environment_of,
    product,
    python,
    report,
    scratch_vault,
    side_by_side,
    with_orphans,
)
from tests.benchmarks.speed import afresh, small
from tests.support.isolations import NAMES, path_for
from tests.support.messages_server import ScriptedServer, bash, call, steps, use
from tests.support.vault import PIANO, REPOSITORY, Vault, eventually, row

TASKS = "persona/tasks.md"
READ = call("Read", file_path=TASKS)
EDIT = call("Edit", file_path=TASKS, old_string="books", new_string="keys")


def fill(vault, notes):
    """With a megabyte of attachments to each hundred notes. Its words follow Zipf's law."""
    rng = random.Random(1)
    words = ["".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=6)) for _ in range(20_000)]
    words[:6] = ["when", "in", "on", "is", "what", "home"]
    for number in range(notes):
        text = " ".join(words[int(len(words) ** rng.random()) - 1] for _ in range(150))
        vault.write(f"kb/{number // 100}/{number}.md", f"# Note {number}\n{text}\n")
    for number in range(notes // 100):
        vault.write(f"attachments/{number}.pdf", rng.randbytes(2**20))
    os.sync()
    time.sleep(2)  # a file is remembered only once it has settled
    return vault


def machines(stack):
    """The variables that play each kind."""
    folder, kinds = stack.enter_context(scratch_vault()).path.parent, {}
    for kind in NAMES:
        kinds[kind] = {"PATH": path_for(kind, folder / kind.replace(" ", "-"), os.environ["PATH"])}
    (folder / "none/pyseccomp.py").write_text("raise RuntimeError('no libseccomp, so no Landlock')")
    kinds["none"]["PYTHONPATH"] = f"{folder / 'none'}{os.pathsep}{REPOSITORY}"
    return kinds


def writing(stack):
    vaults = [fill(small(stack), notes) for notes in (200, 20_000)]
    server = stack.enter_context(ScriptedServer())
    for vault in vaults:
        vault.script(f"open('{TASKS}', 'a').write('x')")
        vault.cases(*[row(PIANO, checks=f"writes: {TASKS}")] * 8)
    ways = {
        "a script on local": ("local", steps()),
        "file tools on anthropic": ("anthropic", steps(READ, EDIT)),
        "file tools on claude-code": ("claude-code", steps(READ, EDIT)),
        "a command on claude-code": ("claude-code", steps(bash(f"echo x >> {TASKS}"))),
    }
    for kind, machine in machines(stack).items():
        for way, (backend, server.script) in ways.items():
            if (kind, way) != ("none", "a command on claude-code"):
                run = partial(afresh, **machine, **server.environment)
                works = (
                    partial(by_the_machine, partial(run, v, "--backend", backend)) for v in vaults
                )
                few, many = side_by_side(*works)
                assert json.loads(vaults[1].saved[0].read_bytes())["isolation"] == NAMES[kind]
                report(f"{kind}: 8 writes by {way}, 20,000 notes to 200", many.cpu, few.cpu, 1.5)


def against_bare(stack):
    vault, server = small(stack), stack.enter_context(ScriptedServer())
    vault.cases(*[row("add keys", "kb", checks=f"writes: {TASKS}")] * 12)
    for kind, machine in machines(stack).items():
        search = [] if kind == "none" else [bash("grep -r books persona/*.md")]
        server.script = steps(use("kb"), *search, READ, EDIT, "Done.")
        variables = machine | server.environment
        ours = partial(afresh, vault, "--backend", "claude-code", **variables)
        inputs = vault.write("../inputs.json", "[" + ", ".join(['"add keys"'] * 12) + "]")
        bare = partial(
            python, vault, "-m", "tests.benchmarks.peers", "bare_claude", inputs, **variables
        )
        works = (partial(with_orphans, work) for work in (ours, partial(ours, 1), bare))
        twelve, one, theirs = (each.cpu for each in side_by_side(*works, rounds=5))
        report(f"{kind}: 12 executed cases against claude -p", twelve, theirs, 1.5)
        report(f"{kind}: each case after the first", (twelve - one) / 11, theirs / 12, 1.5)


def with_landlock(stack):
    kinds, server = machines(stack), stack.enter_context(ScriptedServer())
    vault = fill(small(stack), 2_000)
    vault.script(f"open('{TASKS}', 'a').write('x')")
    vault.cases(*[row(PIANO, checks=f"writes: {TASKS}")] * 8)
    add = bash(f"cat kb/0/1.md; python3 -c 'print(1)' >> {TASKS}")
    ways = {
        "a script on local": ("local", steps()),
        "a command on anthropic": ("anthropic", steps(add)),
        "a command on claude-code": ("claude-code", steps(add)),
        "a search of every note on claude-code": ("claude-code", steps(bash("grep -r zz9 ."), add)),
    }
    for way, (backend, server.script) in ways.items():
        run = partial(afresh, vault, "--backend", backend, **server.environment)
        works = (partial(run, **kinds[kind]) for kind in ("no overlays", "no namespaces"))
        theirs, ours = side_by_side(*(partial(with_orphans, work) for work in works))
        assert json.loads(vault.saved[-1].read_bytes())["isolation"] == "copy+landlock"
        report(f"8 cases with {way}, Landlock to bubblewrap", ours.cpu, theirs.cpu, 1.2)


def looking_up(stack):
    example, large = (Vault.example(stack.enter_context(scratch_vault()).path, None) for _ in "ab")
    fill(large, 20_000)
    print(f"The first run, which builds the index: {product(large).seconds:.1f} s")
    runs = {"One look-up": [11], "One with fact and grounded": [6], "The whole example": []}
    for what, words in runs.items():
        few, many = side_by_side(*(partial(product, v, *words) for v in (example, large)), rounds=9)
        report(f"{what}, in 20,000 notes and without them", many.cpu, few.cpu, 1.5)
    for name, vault in (("the example", example), ("20,000 notes", large)):
        for what, words in (("its look-ups", ["--tag", "kb"]), ("all its cases", [])):
            delays = list(watch_delays(vault, *words))
            print(f"watch on {name}, {what}: {median(delays):.2f} s, at most {max(delays):.2f} s")


def keeping(stack):
    vault, server = small(stack), stack.enter_context(ScriptedServer(steps(READ, EDIT, "Done.")))
    fill(vault, 20_000)
    plain = f"writes: {TASKS}"
    vault.cases(row("add keys", checks=plain), row("add keys", checks=f"{plain}; keeps: kb/**"))
    run = partial(afresh, vault, "--backend", "anthropic", **server.environment)
    run()
    without, with_keeps = side_by_side(partial(run, 1), partial(run, 2), rounds=7)
    report("A case with `keeps` over 20,000 notes, and without", with_keeps.cpu, without.cpu, 1.2)


def watch_delays(vault, *words):
    note = vault.tests / "report.md"
    note.unlink()
    process = vault.start("watch", *words, env=environment_of(vault), stdout=open(os.devnull, "w"))  # noqa: SIM115
    try:
        eventually(note.exists)
        for year in range(2031, 2041):
            time.sleep(1.5)
            before, start = note.stat().st_mtime_ns, time.monotonic()
            vault.edit("kb/passports.md", f"March {year}", f"March {year + 1}")
            eventually(lambda before=before: note.stat().st_mtime_ns != before)
            yield time.monotonic() - start
    finally:
        process.terminate()
        process.wait()
        vault.edit("kb/passports.md", "March 2041", "March 2031")


if __name__ == "__main__":
    for benchmark in (writing, against_bare, with_landlock, looking_up, keeping):
        if benchmark.__name__ in (sys.argv[1:] or [benchmark.__name__]):
            with ExitStack() as resources:
                benchmark(resources)
