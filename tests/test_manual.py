"""The manual keeps up with the product."""

import re
import subprocess
import sys

import pytest

from assistant_test import api
from assistant_test.authoring.generator_prompt import CATEGORIES
from assistant_test.checks.table import CHECKS
from assistant_test.cli.group import COMMANDS, command_line
from assistant_test.settings.schema import Settings
from tests.support.vault import CASES, REPOSITORY

MANUAL = REPOSITORY / "references"
OPTIONS = {
    option.opts[0]
    for name in COMMANDS
    for option in command_line.get_command(None, name).params
    if option.param_type_name == "option"
}


def blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", page.read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("commands", [*COMMANDS, *OPTIONS, *CATEGORIES]),
        ("cases", CHECKS),
        ("settings", [name.replace("_", "-") for name in Settings.model_fields]),
        ("python-api", [*api.__all__, *api.RunOptions.model_fields]),
    ],
)
def test_everything_that_a_user_can_name_is_in_it(page, names):
    code = " ".join(re.findall(r"`([^`\n]+)`", (MANUAL / f"{page}.md").read_text(encoding="utf-8")))
    assert set(names) - set(re.findall(r"[\w-]+", code)) == set()


@pytest.mark.parametrize(
    "page",
    [*sorted(REPOSITORY.glob("*.md")), *sorted(MANUAL.glob("*.md"))],
    ids=lambda page: page.name,
)
def test_its_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([\w./-]+)#?([\w-]*)\)", page.read_text(encoding="utf-8")):
        text = (page.parent / name).read_text(encoding="utf-8", errors="replace")
        headings = [each.lower().replace(" ", "-") for each in re.findall(r"(?m)^#+ (.*)", text)]
        assert not anchor or anchor in headings


def test_its_cases_and_settings_are_understood(example):
    for page in (REPOSITORY / "README.md", MANUAL / "cases.md"):
        example.write(CASES, blocks(page, "markdown")[0])
        listed = example.run("list").json
        assert listed["cases"] and listed["problems"] == []
    for block in blocks(MANUAL / "settings.md", "yaml"):
        example.write("persona/tests/settings.md", f"---\n{block.strip().strip('-')}\n---\n")
        assert example.run("list", "--project", example.path).json["problems"] == []


def test_its_program_runs(example):
    example.path.rename(example.path.with_name("vault_example"))
    [program] = blocks(MANUAL / "python-api.md", "python")
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.startswith("6 pass kb\n"), done.stderr
