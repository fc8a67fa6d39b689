"""Runs a program in a scratch home, and measures it."""

import ctypes
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

import psutil

from tests.support.vault import REPOSITORY, Vault

_KEPT = ("PATH", "LANG", "HF_HUB_", "SSL_")
_ADOPT_ORPHANS = 36
_METER = Path(__file__).with_name("meter.py")


@dataclass
class Cost:
    seconds: float
    cpu: float
    megabytes: float
    output: str = ""


@contextmanager
def scratch_vault():
    with tempfile.TemporaryDirectory() as home:
        yield Vault(Path(home, "vault"), capsys=None)


def environment_of(vault):
    kept = {name: value for name, value in os.environ.items() if name.startswith(_KEPT)}
    return kept | {"HOME": str(vault.path.parent), "PYTHONPATH": str(REPOSITORY)}


def python(vault, *arguments, codes=(0,), **variables):
    environment = environment_of(vault) | variables
    command = [sys.executable, "-S", _METER, sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=vault.path, env=environment, capture_output=True, text=True)
    assert done.returncode in codes, (done.stdout + done.stderr)[-2_000:]
    return Cost(*map(float, done.stderr.splitlines()[-1].split()), done.stdout)


def product(vault, *arguments, **options):
    return python(vault, "-m", "assistant_test", *arguments, **options)


def by_the_machine(work):
    """The kernel charges nobody for a killed sandbox, so count all CPU that is not our own."""

    def busy():
        times = psutil.cpu_times()
        return times.user + times.nice + times.system - time.process_time()

    start = busy()
    return replace(work(), cpu=busy() - start)


def with_orphans(work):
    """Counts the CPU of a sandbox that nobody waits for, and nothing else that the machine does."""
    ctypes.CDLL(None).prctl(_ADOPT_ORPHANS, 1, 0, 0, 0)

    def spent():
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        return os.times().children_user + os.times().children_system

    start = spent()
    return replace(work(), cpu=spent() - start)


def side_by_side(*works, rounds=3):
    """The median cost of each, taking turns so that a busy moment hits all alike."""
    samples = zip(*([work() for work in works] for _ in range(rounds)), strict=True)
    fields = ("seconds", "cpu", "megabytes")
    return [
        Cost(*(median(getattr(c, name) for c in costs) for name in fields)) for costs in samples
    ]


def report(what, ours, theirs, target, unit="s"):
    verdict = "ok" if ours / theirs <= target else "MISSED"
    figures = f"{ours:.2f} {unit} / {theirs:.2f} {unit} = {ours / theirs:.2f}x"
    print(f"{what}: {figures} (target {target}x) {verdict}", flush=True)
