"""Whatever Claude Code loads, we load."""

import pytest

SKILL = ".claude/skills/poems/SKILL.md"


def catalog(vault):
    return {skill["name"]: skill for skill in vault.run("skills").json["skills"]}


def warnings(vault):
    return " ".join(problem["message"] for problem in vault.run("skills").json["problems"])


@pytest.mark.parametrize(
    ("text", "description"),
    [
        ("---\ndescription: Use when: asked\n---\n", "Use when: asked"),
        ("---\nargument-hint: [a] [b]\ndescription: >\n  Two\n  lines\n---\n", "Two lines"),
        ("\ufeff---\r\ndescription: Verse\r\n---\r\n", "Verse"),
        ("---\nname: no\ncreated: 2026-13-45\ncontent: x\ndescription: Verse\n---\n", "Verse"),
        ("---\ndescription: Verse\nwhen_to_use: On request\n---\n", "Verse - On request"),
        ("---\rdescription: Verse\r---\r", "Verse"),
        ("# Verse\n\nRhyme.\n", "Verse"),
    ],
)
def test_skill_files_as_people_write_them(vault, text, description):
    vault.write(SKILL, text)
    assert catalog(vault)["poems"]["description"] == description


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
        (SKILL, f"---\ndescription: {'x' * 1500}\n---\n", "by name only"),
        (SKILL, "写一首诗".encode("gbk"), "not UTF-8"),
    ],
    ids=["hash", "case", "twice", "long", "listing", "encoding"],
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
