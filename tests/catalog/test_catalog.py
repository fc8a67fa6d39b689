"""Whatever Claude Code loads, we load."""

import pytest

from tests.support.vault import SAMPLE_FILES, row

SKILL = ".claude/skills/poems/SKILL.md"


def catalog(vault):
    return {skill["name"]: skill for skill in vault.run("skills").json["skills"]}


def warnings(vault):
    return " ".join(problem["message"] for problem in vault.run("skills").json["problems"])


@pytest.mark.parametrize(
    ("text", "description"),
    [
        ("---\ndescription: Use when: asked\n---\n", "Use when: asked"),
        ("---\nargument-hint: [a] [b]\ndescription: Verse\n---\n", "Verse"),
        ("---\ndescription: >\n  Two\n  lines\n---\n", "Two lines"),
        ("\ufeff---\r\ndescription: Verse\r\n---\r\n", "Verse"),
        ("---\nname: no\ncreated: 2026-13-45\ncontent: x\ndescription: Verse\n---\n", "Verse"),
        ("---\ndescription: Verse\nwhen_to_use: On request\n---\n", "Verse - On request"),
        ("# Verse\n\nRhyme.\n", "Verse"),
    ],
)
def test_skill_files_as_people_write_them(vault, text, description):
    vault.write(SKILL, text)
    assert catalog(vault)["poems"]["description"] == description


def test_an_example_in_the_body_is_no_description(vault):
    vault.write(".claude/commands/note.md", "# Take a note\n\n```yaml\ndescription: short\n```\n")
    assert (catalog(vault)["note"]["description"], warnings(vault)) == ("Take a note", "")


def test_nested_commands_and_linked_skills(vault):
    vault.write(".claude/commands/home/lights.md", "Switch the lights.")
    linked = vault.write("skills/verse/SKILL.md", "---\nname: no\ndescription: Verse\n---\n")
    (vault.path / ".claude/skills/poems").symlink_to(linked.parent)
    found = catalog(vault)
    assert (found["poems"]["alias"], found["home:lights"]["kind"]) == ("no", "command")


@pytest.mark.parametrize(
    ("name", "text", "warning"),
    [
        (SKILL, "---\ndescription: Posts to #family\n---\n", "drops '#family'"),
        (".claude/skills/poems/skill.md", "Verse", "letter case"),
        (SKILL, "---\nname: kb\ndescription: Verse\n---\n", "two skills answer to 'kb'"),
        (SKILL, f"---\ndescription: {'x' * 1600}\n---\n", "cuts it at 1,536"),
        (SKILL, "---\rdescription: Verse\r---\r", "LF or CRLF"),
        (SKILL, "写一首诗".encode("gbk"), "not UTF-8"),
    ],
    ids=["hash", "case", "twice", "long", "line-ends", "encoding"],
)
def test_surprises_are_warned_of_and_hide_no_other_skill(vault, name, text, warning):
    vault.write(name, text)
    assert warning in warnings(vault) and {"kb", "game-time"} <= catalog(vault).keys()


@pytest.mark.parametrize("target", ["gone", "poems"])
def test_a_dead_or_looping_link_is_warned_of(vault, target):
    (vault.path / ".claude/skills/poems").symlink_to(target)
    assert "dead or loops" in warnings(vault)
    assert vault.run("try", "passport").json["route"] == "kb"


def test_claude_md_and_the_settings_add_routes(vault):
    vault.write(
        "CLAUDE.md",
        "## Skills\n\n- **notion**: Pages\n- `/poems` - Verse\n\n## Tools\n\n- **bun**: runs it\n\n"
        "| Skill | When |\n|---|---|\n| `chess` | Openings |\n",
    )
    vault.settings(routes={"bank": {"description": "Money", "calls": ["mcp__bank__*"]}})
    found = {name: skill["description"] for name, skill in catalog(vault).items()}
    wanted = {"notion": "Pages", "poems": "Verse", "chess": "Openings", "bank": "Money"}
    assert wanted.items() <= found.items() and "bun" not in found


@pytest.mark.parametrize(
    "path",
    sorted((SAMPLE_FILES / "skill-files").iterdir()),
    ids=lambda path: path.stem,
)
def test_a_description_that_claude_code_discards_is_read_so_and_named(vault, path):
    vault.write(SKILL, path.read_bytes())
    assert catalog(vault)["poems"]["description"] == (
        "Garden" if path.stem == "dashes" else "Steps"
    )
    [problem] = vault.run("skills").json["problems"]
    assert (problem["file"], problem["line"]) == (SKILL, 2) and "Claude Code" in problem["message"]


@pytest.mark.parametrize(
    ("model", "skills", "is_cut"),
    [
        (None, 1, False),
        ("claude-haiku-4-5", 1, True),
        ("claude-sonnet-4-5[1m]", 1, False),
        ("haiku", 16, True),
    ],
)
def test_the_listings_budget_is_that_of_the_model(vault, model, skills, is_cut):
    for number in range(skills):
        vault.skill(f"long-{number}", "x" * 1500)
    vault.claude_settings(model=model)
    assert ("by name only" in warnings(vault)) == is_cut


@pytest.mark.parametrize(
    ("cells", "why"),
    [
        (row("ship it", "deploy"), "Start the message with /deploy"),
        (row("/deploy now", "kb"), "starts with /deploy"),
        (row("hi", contains="code 4471", checks="forbid: 4471"), "both expects and forbids '4471'"),
        (row("hi", checks="calls: Bash(git push); never: Bash(git *)"), "a call of Bash(git push)"),
        (row("hi", checks="writes: a.md; writes: nothing"), "both a write"),
        (row("hi", checks="reads: kb/passport.md"), "`Read(kb/pass*)` denies"),
        (row("hi", checks="calls: WebSearch"), "`WebSearch` denies"),
        (row("/deploy now", "deploy", checks="calls: Bash(git *); never: Bash(git push*)"), None),
    ],
)
def test_lint_names_a_case_that_can_never_pass(vault, cells, why):
    vault.skill("deploy", "Deploy.", disable_model_invocation=True)
    vault.claude_settings(permissions={"deny": ["Read(kb/pass*)", "WebSearch"]})
    vault.cases(cells)
    found = [each["message"] for each in vault.run("lint").json["problems"] if each["line"] == 5]
    assert [why in each for each in found] == ([True] if why else [])


def test_a_deny_rule_that_is_no_pattern_leaves_the_others_in_force(vault):
    vault.claude_settings(permissions={"deny": ["Read(C:\\Keys\\)", "Read([z-a])", "Read(kb/w*)"]})
    vault.cases(row("hi", checks="reads: kb/wifi.md"))
    assert "`Read(kb/w*)` denies" in vault.cli("lint").text
