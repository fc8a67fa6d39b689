"""`doctor` says when Claude Code leaves the end of its memory out."""

import pytest

from assistant_test import api


@pytest.mark.parametrize(
    ("text", "unseen"),
    [
        ("- A fact\n" * 200, None),
        ("- A fact\n" * 201, "1 line"),
        (f"{'字' * 399}\n" * 100, "38 lines"),
    ],
    ids=["full", "too many lines", "too long"],
)
def test_doctor_warns_of_a_memory_that_is_not_loaded_whole(vault, text, unseen):
    vault.write(api.Workspace.open(vault.path).assistant.config.memory_folder / "MEMORY.md", text)
    report = " ".join(vault.cli("doctor").out.split())
    assert f"its last {unseen}." in report if unseen else "its last" not in report
