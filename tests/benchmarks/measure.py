"""Runs a program in a scratch home, and measures it together with all that it starts."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from tests.support.vault import REPOSITORY, Vault

_KEPT = ("PATH", "LANG", "HF_HUB_", "SSL_")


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


def python(vault, *arguments, codes=(0,), **variables):
    environment = {name: value for name, value in os.environ.items() if name.startswith(_KEPT)}
    environment |= {"HOME": str(vault.path.parent), "PYTHONPATH": str(REPOSITORY), **variables}
    start = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(
        command, cwd=vault.path, env=environment, stdout=subprocess.PIPE
    ) as child:
        output = child.stdout.read().decode()
        _, status, usage = os.wait4(child.pid, 0)
    assert os.waitstatus_to_exitcode(status) in codes, output[-2_000:]
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes, output)


def product(vault, *arguments, **options):
    return python(vault, "-m", "assistant_test", *arguments, **options)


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
