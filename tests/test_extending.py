"""The recipes of references/architecture.md work as written, on a copy of the package."""

import shutil
from pathlib import Path

import pytest

from tests.support.scripts import structured
from tests.support.vault import PASSPORT, REPOSITORY, finish, row


@pytest.fixture
def package(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "source"))
    return Path(shutil.copytree(REPOSITORY / "assistant_test", tmp_path / "source/assistant_test"))


def add_line(path, after, line):
    text = path.read_text()
    assert after in text
    path.write_text(text.replace(after, f"{after}\n{line}", 1))


@pytest.mark.slow
def test_a_backend_is_one_file_and_one_line(vault, package):
    shutil.copy(REPOSITORY / "tests/support/toy_backend.py", package / "backends/toy.py")
    add_line(package / "backends/registry.py", '"local.backend:LOCAL",', '"toy": "toy:TOY",')
    vault.cases(row("ask kb", "kb", "helpful"))
    plan = finish(vault.start("--backend", "toy", "--plan", "--json")).json
    assert (plan["backend"], plan["attempts"]) == ("toy", 1) and plan["expected_tokens"] > 3_000
    vault.settings(backend="toy")
    assert finish(vault.start("--json")).statuses == {1: "pass"}
    vault.edit("CLAUDE.md", "helpful", "curt")
    run = finish(vault.start("--json"))
    [flip] = run.json["comparison"]["flipped"]
    assert flip["summary"] == "#1 regressed: the reply lacks 'helpful'; CLAUDE.md changed"


@pytest.mark.slow
def test_a_check_is_one_entry_and_is_kept_private_unless_it_says_otherwise(vault, server, package):
    grade = "lambda a, t: (CheckResult.passed if t.reply.endswith(a) else CheckResult.failed)(a)"
    add_line(package / "checks/table.py", "CHECKS = {", f'"ends": Check({grade}, arguments.text),')
    vault.cases(row(PASSPORT, checks="ends: 2031."), row(PASSPORT, checks="ends: the-answer"))
    assert finish(vault.start("--json")).statuses == {1: "pass", 2: "fail"}
    finish(vault.start("explain", 2, "--bundle"))
    bundle = vault.read("persona/tests/explain-2.md")
    assert "ends: [expected]" in bundle and "the-answer" not in bundle
    drafted = {"cases": [{"input": "hi", "skill": "kb", "checks": ["ends: x", "forbid: y"]}]}
    server.script = lambda request: structured(request, drafted)
    run = finish(vault.start("generate", "--total", 1, "--yes", "--json", "--backend", "anthropic"))
    assert run.json["added"][0]["checks_text"] == ["forbid: y"]
