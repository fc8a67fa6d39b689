"""Evaluating is apart from saving, so that variants of the assistant can be tried."""

import asyncio
from dataclasses import replace

import pytest

from assistant_test import api
from assistant_test.runner.evaluation import evaluate
from assistant_test.runner.selection import Selection
from tests.support.vault import PASSPORT, Vault, row


@pytest.fixture
def workspace(vault):
    vault.cases(row(PASSPORT, "kb", "2031"), row("hi", "no-such-skill"))
    return api.Workspace.open(vault.path)


@pytest.fixture
def renewed(vault, workspace):
    other = Vault.small(vault.path.with_name("other"), None)
    other.edit("kb/passport.md", "2031", "2041")
    return replace(workspace.assistant, vault=other.path)


def test_it_returns_results_and_saves_nothing(vault, workspace, renewed):
    specs = Selection(workspace, api.RunOptions()).specs
    for assistant, first in ((workspace.assistant, "pass"), (renewed, "fail")):
        results = asyncio.run(evaluate(assistant, specs)).results
        assert [each.status for each in results] == [first, "error"]
    assert sorted(path.name for path in vault.tests.iterdir()) == ["cases.md", "settings.md"]


def test_a_run_keeps_the_variant_that_it_is_given(workspace, renewed):
    run = asyncio.run(api.run(workspace.testing(renewed)))
    assert "2041" in run.results[0].response_snippet
