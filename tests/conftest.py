"""Every test gets a scratch home and an empty environment, so none can reach a real account."""

import io
import os
import shlex
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from assistant_test.backends.claude_code.installation import bundled_claude
from assistant_test.backends.claude_code.rehearsal import Rehearsal, RehearsalMemory
from assistant_test.dryrun.system import fake_clock, landlock, probes, seatbelt
from tests.support import sandbox_exec
from tests.support.isolations import BWRAP, NAMES, bubblewrap_works, path_for
from tests.support.messages_server import DELEGATED, ScriptedServer, steps
from tests.support.vault import Vault, row

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

NOTHING_MAY_SKIP = bool(os.environ.get("ASSISTANT_TEST_NO_SKIPS"))
NEEDS_SANDBOX = bool(os.environ.get("ASSISTANT_TEST_NEEDS_SANDBOX"))
MODEL_HUB = {
    "HF_HUB_CACHE": str(Path.home() / ".cache/huggingface/hub"),
    **{name: value for name, value in os.environ.items() if name.startswith(("HF_HUB_", "SSL_"))},
}


def pytest_xdist_auto_num_workers():
    """A test spends a quarter of its time waiting for the disk or for a process."""
    return (os.cpu_count() or 1) + 1


def require(condition, reason):
    if not condition:
        (pytest.fail if NOTHING_MAY_SKIP else pytest.skip)(reason)


@pytest.fixture(autouse=True)
def clean_environment(tmp_path, monkeypatch):
    for name in list(os.environ):
        if not name.startswith("PYTEST"):
            monkeypatch.delenv(name)
    (tmp_path / "home").mkdir()
    # Ours comes first, so that no test starts a Claude Code that this machine happens to have.
    (first := tmp_path / "first").mkdir()
    (first / "claude").symlink_to(bundled_claude() or shutil.which("false", path=os.defpath))
    folders = [first, Path(sys.executable).parent, *([Path(BWRAP).parent] if BWRAP else [])]
    monkeypatch.setenv("PATH", os.pathsep.join([*map(str, folders), "/usr/bin", "/bin"]))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("LANG", "C.UTF-8")
    monkeypatch.setenv("SHELL", "/bin/bash")
    # No test trusts an authority, and loading them all takes longer than many a test.
    # The folder has to be empty: Claude Code reads every file in it, whatever its size.
    (authorities := tmp_path / "authorities").mkdir()
    monkeypatch.setenv("SSL_CERT_DIR", str(authorities))
    monkeypatch.chdir(tmp_path / "home")


@pytest.fixture(autouse=True)
def rehearsed(request, monkeypatch):
    """Each test has a new home, and would rehearse again. Those that are about it are marked."""
    if not request.node.get_closest_marker("rehearses"):
        monkeypatch.setattr(RehearsalMemory, "recall", lambda _: Rehearsal({}))


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    """No test survives a power cut. A file that has reached the disk is also slow to remove."""
    monkeypatch.setattr(os, "fsync", lambda _: None)


@pytest.fixture(scope="session")
def known_overlays():
    return {}


@pytest.fixture(autouse=True)
def overlay_tried_once(known_overlays, monkeypatch):
    """Each run tries which kind works, and that takes a fifth of a short run's time.

    A test that plays another machine has a `bwrap` of its own, so there it is tried again.
    """
    tries = probes._overlay_works

    def works(fs, nested):
        machine = shutil.which("bwrap"), bool(nested)
        if machine not in known_overlays and tries(fs, nested):
            known_overlays[machine] = fs.isolation
        return known_overlays.get(machine) is fs.isolation

    monkeypatch.setattr(probes, "_overlay_works", works)


@pytest.fixture
def typed(monkeypatch):
    """Gives the next command its input, which saves starting a process for it."""
    return lambda text: monkeypatch.setattr(sys, "stdin", io.StringIO(text))


@pytest.fixture
def vault(tmp_path, capsys):
    """A small assistant with two skills, and no cases yet."""
    return Vault.small(tmp_path / "home/vault", capsys)


@pytest.fixture
def example(tmp_path, capsys):
    return Vault.example(tmp_path / "home/example", capsys)


@pytest.fixture
def prices(monkeypatch):
    """A price list of our own, which knows Haiku alone. The real one changes with each release."""

    def price(usage, model, provider_id):
        if "haiku" not in model:
            raise LookupError(model)
        return SimpleNamespace(total_price=(usage.input_tokens + 5 * usage.output_tokens) / 1e6)

    monkeypatch.setattr("genai_prices.calc_price", price)


@pytest.fixture
def server(monkeypatch, prices):
    with ScriptedServer() as scripted:
        for name, value in scripted.environment.items():
            monkeypatch.setenv(name, value)
        yield scripted


@pytest.fixture
def sandbox():
    if not bubblewrap_works():
        (pytest.fail if NEEDS_SANDBOX else pytest.skip)("needs bubblewrap, and its namespaces")


@pytest.fixture
def no_sandbox(tmp_path, monkeypatch):
    """Takes bubblewrap off the PATH, and Landlock out of the kernel."""
    if sys.platform == "darwin":
        pytest.skip("macOS always has sandbox-exec")
    monkeypatch.setattr(landlock, "version", lambda: 0)
    monkeypatch.setenv("PATH", path_for("none", tmp_path / "bin", ""))


@pytest.fixture
def no_namespaces(tmp_path, monkeypatch):
    """Bubblewrap is there, but blocked."""
    if sys.platform != "linux" or landlock.what_is_lacking():
        pytest.skip("needs Landlock")
    monkeypatch.setenv("PATH", path_for("no namespaces", tmp_path / "bin", os.environ["PATH"]))


@pytest.fixture
def macos(tmp_path, monkeypatch, request):
    """The way that the product takes on a Mac: there for real, and elsewhere with a stand-in."""
    if sys.platform == "darwin":
        return
    request.getfixturevalue("sandbox")
    if sandbox_exec.landlock_version() < 6:
        pytest.skip("needs the Landlock of Linux 6.12")
    program = tmp_path / "sandbox-exec"
    python = [os.path.realpath(sys.executable), "-I", "-S", sandbox_exec.__file__, BWRAP]
    program.write_text(f'#!/bin/sh\nexec {shlex.join(python)} "$@"\n')
    program.chmod(0o755)
    monkeypatch.setattr(seatbelt, "PROGRAM", str(program))
    monkeypatch.setattr(probes, "shutil", SimpleNamespace(which=lambda _: None))


@pytest.fixture(params=NAMES)
def machine(request, tmp_path, monkeypatch):
    """Each kind of machine in turn. One that cannot mount overlays gives a copy instead."""
    if request.param == "none":
        request.getfixturevalue("no_sandbox")
    elif request.param == "no namespaces":
        request.getfixturevalue("no_namespaces")
    else:
        request.getfixturevalue("sandbox")
        monkeypatch.setenv("PATH", path_for(request.param, tmp_path / "bin", os.environ["PATH"]))
    return request.param


@pytest.fixture
def semantic(monkeypatch):
    """The real embedding model, downloaded once."""
    require(find_spec("sentence_transformers"), "needs the semantic extra")
    monkeypatch.delenv("SSL_CERT_DIR")
    for name, value in MODEL_HUB.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def claude_code(server):
    require(bundled_claude(), "needs the claude-code extra")
    return "claude-code"


@pytest.fixture(params=["anthropic", "claude-code"])
def backend(request, server):
    """Each model backend in turn, against the scripted server."""
    if request.param == "claude-code":
        request.getfixturevalue("claude_code")
    return request.param


@pytest.fixture
def play(vault, server, request):
    """Runs one case in which the model gives these answers, then repeats what its tools returned.

    Whatever the test is about, no real byte may change and nothing but the model may be asked.
    """
    named = [name for name in ("backend", "claude_code") if name in request.fixturenames]
    usual = request.getfixturevalue(named[0]) if named else "anthropic"

    def played(*answers, skill="", contains="", checks="", message="do it", sub=(), on=usual):
        vault.cases(row(message, skill, contains, "hidden-answer", checks or "max-seconds: 999"))
        main, helper = steps(*answers), steps(*sub)
        server.script = lambda each: (helper if DELEGATED in each.said[0] else main)(each)
        server.requests.clear()
        before = vault.snapshot()
        run = vault.run("--backend", on, "--no-confirm")
        assert vault.snapshot() == before and not server.strays
        run.seen = "".join(each.dump for each in server.requests)
        assert "hidden-answer" not in run.seen
        return run

    return played


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        backend = getattr(item, "callspec", None) and item.callspec.params.get("backend")
        if "claude_code" in item.fixturenames or backend == "claude-code":
            item.add_marker(pytest.mark.claude_code)
        if "semantic" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


@pytest.fixture
def libfaketime():
    require(fake_clock.libfaketime(), "needs libfaketime")
