"""What has been released keeps working: result files, their schema, and the Python API."""

import asyncio
import json
import shutil
from pathlib import Path

import jsonschema
import pytest

from assistant_test import api
from tests.support.schema import SCHEMA, generate
from tests.support.vault import PASSPORT, row

RELEASED = sorted((Path(__file__).with_name("fixtures") / "format-1").glob("*.json"))


def holds(whole, part):
    """Later releases may add fields, but lose or change none."""
    if isinstance(part, dict):
        return all(name in whole and holds(whole[name], value) for name, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.stem)
def test_format_1_files_open_whole(vault, path):
    stored = json.loads(path.read_text(encoding="utf-8"))
    jsonschema.validate(stored, json.loads(SCHEMA.read_text()))
    shutil.copy(path, vault.tests)
    assert holds(api.baseline(api.Workspace.open(vault.path)).model_dump(mode="json"), stored)


def test_format_1_files_still_compare(vault):
    for path in RELEASED:
        shutil.copy(path, vault.tests)
    assert vault.stats("--backend", "local").verdicts == {6: "regressed"}


def test_the_published_schema_is_that_of_the_models(example):
    assert SCHEMA.read_text() == generate(), "run: python -m tests.support.schema"
    jsonschema.validate(example.run(1, 6).json, json.loads(SCHEMA.read_text()))


def test_the_python_api_runs_and_compares(vault):
    vault.cases(row(PASSPORT, "kb", "2031"))
    workspace = api.Workspace.open(vault.path, jobs=1)
    assert api.add(workspace, "hi", "direct").id == 2
    assert asyncio.run(api.run(workspace)).verdict == "pass"
    vault.edit("kb/passport.md", "2031", "1999")
    run = asyncio.run(api.run(workspace, api.RunOptions(ids=[1])))
    assert run.results[0].status is api.Status.FAIL
    assert api.stats(workspace).verdicts == {1: "regressed"}


def test_a_mistyped_setting_is_refused(vault):
    with pytest.raises(api.AssistantTestError, match="Did you mean 'backend'"):
        api.Workspace.open(vault.path, bakend="anthropic")
