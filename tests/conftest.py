"""Every test gets a scratch home and an empty environment, so none can reach a real account."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import settings

from assistant_test.backends.claude_code.spec import bundled_claude
from tests.support.messages_server import ScriptedServer
from tests.support.vault import Vault

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

NOTHING_MAY_SKIP = bool(os.environ.get("ASSISTANT_TEST_NO_SKIPS"))
BWRAP = shutil.which("bwrap")
MODEL_HUB = {
    "HF_HUB_CACHE": str(Path.home() / ".cache/huggingface/hub"),
    **{name: value for name, value in os.environ.items() if name.startswith(("HF_HUB_", "SSL_"))},
}


def require(condition, reason):
    if not condition:
        (pytest.fail if NOTHING_MAY_SKIP else pytest.skip)(reason)


@pytest.fixture(autouse=True)
def clean_environment(tmp_path, monkeypatch):
    for name in list(os.environ):
        if not name.startswith("PYTEST"):
            monkeypatch.delenv(name)
    (tmp_path / "home").mkdir()
    folders = [Path(sys.executable).parent, *([Path(BWRAP).parent] if BWRAP else [])]
    monkeypatch.setenv("PATH", os.pathsep.join([*map(str, folders), "/usr/bin", "/bin"]))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("LANG", "C.UTF-8")
    monkeypatch.chdir(tmp_path / "home")


@pytest.fixture
def vault(tmp_path, capsys):
    """A small assistant with two skills, and no cases yet."""
    return Vault.small(tmp_path / "home/vault", capsys)


@pytest.fixture
def example(tmp_path, capsys):
    return Vault.example(tmp_path / "home/example", capsys)


@pytest.fixture
def server(monkeypatch):
    with ScriptedServer() as scripted:
        for name, value in scripted.environment.items():
            monkeypatch.setenv(name, value)
        yield scripted


@pytest.fixture
def sandbox():
    probe = [BWRAP, "--ro-bind", "/", "/", "--unshare-net", "true"]
    works = BWRAP and subprocess.run(probe, capture_output=True).returncode == 0
    require(works, "needs bubblewrap, and leave to create namespaces")


@pytest.fixture
def no_sandbox(tmp_path, monkeypatch):
    """Takes bubblewrap off the PATH."""
    if sys.platform == "darwin":
        pytest.skip("macOS always has sandbox-exec")
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in ("sh", "bash", "cat", "git", "env", "sleep"):
        (folder / name).symlink_to(shutil.which(name))
    (folder / "python3").symlink_to(Path(sys.executable).resolve())
    monkeypatch.setenv("PATH", str(folder))


@pytest.fixture
def semantic(monkeypatch):
    """The real embedding model, downloaded once."""
    require(find_spec("sentence_transformers"), "needs the semantic extra")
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
