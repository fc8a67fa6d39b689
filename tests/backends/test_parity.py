"""One scripted conversation, played to bare Claude Code and to ours, must look the same.

Each difference is named here, and in references/dry-run.md.
"""

import difflib
import json
import re
from pathlib import Path

import pytest

from tests.support.bare_claude import chat
from tests.support.mcp_results import RESULTS
from tests.support.messages_server import DELEGATED, bash, call, delegate, steps, use
from tests.support.vault import SAMPLE_FILES, hooks, row

# A background task would outlive the attempt, so the bare side goes without them too.
SWITCHED_OFF = {"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1"}
# The dry run says yes at every prompt that no rule denies, as an owner at the keyboard would.
APPROVED = ("--allowedTools", "Bash,Read,Write,Edit,Skill,Agent,mcp__gmail,mcp__plugin_garden_mail")
# `answer:` stands for a user who is there, so the tools that ask one are offered.
FOR_A_USER = ("AskUserQuestion", "EnterPlanMode", "ExitPlanMode")
# These say who is calling and how thinking is shown. The model sees none of them.
NOT_SHOWN = ("metadata", "thinking")
RANDOM = {
    r"cc_entrypoint=[\w-]+": "",
    r"toolu_\d+": "toolu",
    r"\ba[0-9a-f]{16}\b": "agent",
    r"duration_ms: \d+": "",
    r"[0-9a-f-]{36}/tool-results/[\w-]+": "saved",
    rf"\\n({'|'.join(FOR_A_USER)})(?=\\n)": "",
}


def shown(request):
    body = {name: value for name, value in request.body.items() if name not in NOT_SHOWN}
    body["tools"] = [tool for tool in body["tools"] if tool["name"] not in FOR_A_USER]
    text = json.dumps(body, indent=0, sort_keys=True)
    for pattern, replacement in RANDOM.items():
        text = re.sub(pattern, replacement, text)
    return text.replace("\\n", "\n").splitlines()


def furnish(vault):
    """An assistant with one of everything."""
    vault.write("CLAUDE.md", "Be brief. See @persona/family.yaml")
    vault.write("persona/family.yaml", "children: 2\n")
    vault.write("kb/CLAUDE.md", "These notes are private.")
    vault.write(".claude/rules/tone.md", "Be kind.")
    vault.write("../CLAUDE.md", "This is the folder above.")
    vault.write("../.claude/CLAUDE.md", "I am Mei.")
    vault.write("../.claude/skills/poems/SKILL.md", "---\ndescription: Write verse.\n---\nRhyme.")
    memory = re.sub(r"[^a-zA-Z0-9]", "-", str(vault.path))
    vault.write(f"../.claude/projects/{memory}/memory/MEMORY.md", "- Mei likes tea")
    vault.skill(
        "kb", "Notes.", "Now: !`cat kb/wifi.md` for $0", hooks=hooks("Stop", "date +%Y > year.md")
    )
    vault.skill("deploy", "By hand.", disable_model_invocation=True)
    vault.subagent("finder")
    vault.mcp_server("gmail", "instruct")
    server = {"command": "python3", "args": [str(vault.path / "bin/server.py")]}
    parts = {
        "skills/water/SKILL.md": "---\ndescription: Water the ferns.\n---\nPour.",
        "hooks/hooks.json": {
            "hooks": hooks("UserPromptSubmit", "echo", args=["${CLAUDE_PLUGIN_ROOT}"])
        },
        ".mcp.json": {"mcpServers": {"mail": server}},
    }
    vault.plugin(parts)
    vault.claude_settings(
        env={"NOTES": "kb"},
        permissions={"deny": ["Read(./kb/passport.md)", "Bash(rm:*)"]},
        skillOverrides={"game-time": "name-only"},
        hooks=hooks(
            "SessionStart", 'git log --oneline; echo "export MOOD=calm" >> "$CLAUDE_ENV_FILE"'
        )
        | hooks("PreToolUse", "grep -q will.md && echo protected >&2 && exit 2; true", "Write")
        | hooks("PostToolUse", "echo edited >> log.md", "Edit")
        | hooks("SessionEnd", "echo ended >> log.md"),
    )
    # What the dry run closes is left out of its history, and so would change the commits' ids.
    vault.write(".gitignore", "persona/tests\n.mcp.json\nkb/passport.md\n")
    vault.repository()
    vault.edit("persona/USER.md", "Maple", "Cedar")
    vault.write("draft.md", "Not yet committed.")


@pytest.mark.usefixtures("sandbox")
def test_the_model_is_shown_the_same_and_the_same_files_change(
    vault, server, claude_code, monkeypatch
):
    furnish(vault)
    tasks = str(vault.path / "persona/tasks.md")
    main = steps(
        use("kb", args="wifi"),
        vault.read_call("kb/wifi.md"),
        bash(
            "echo $NOTES $MOOD; git status -sb; git diff; git remote -v; rg books kb persona/t*.md"
        ),
        bash("rm kb/wifi.md"),
        delegate("finder"),
        vault.write_call("will.md"),
        vault.write_call("new.md"),
        vault.read_call("persona/tasks.md"),
        call("Edit", file_path=tasks, old_string="books", new_string="keys"),
        call("mcp__gmail__search"),
        call("mcp__plugin_garden_mail__search"),
        use("garden:water"),
        *(call("mcp__gmail__search", result=each) for each in RESULTS),
        "Done.",
    )
    helper = steps(bash("ls kb"), "Found.")
    server.script = lambda each: (helper if DELEGATED in each.said[0] else main)(each)
    vault.cases(row("do it", contains="Done"))

    before = vault.snapshot()
    run = vault.run("--backend", claude_code)
    ours, server.requests = server.requests, []
    assert run.status == "pass" and vault.snapshot() == before

    for name, value in SWITCHED_OFF.items():
        monkeypatch.setenv(name, value)
    chat(vault.path, "do it", *APPROVED)
    assert len(ours) == len(server.requests) == 15 + len(RESULTS)
    for bare, own in zip(server.requests, ours, strict=True):
        difference = "\n".join(difflib.unified_diff(shown(bare), shown(own), n=1))
        assert not difference, difference
    really_changed = {
        path.relative_to(vault.path).as_posix()
        for path, content in vault.snapshot().items()
        if content != before.get(path)
        and path.is_relative_to(vault.path)
        and ".git" not in path.parts
    }
    assert {target for _, target in run.effects()} == really_changed
    assert really_changed == {"log.md", "new.md", "persona/tasks.md", "year.md"}


@pytest.mark.usefixtures("sandbox")
@pytest.mark.parametrize("mode", ["default", "acceptEdits"])
def test_a_job_waits_for_just_what_bare_claude_code_denies(vault, server, claude_code, mode):
    vault.mcp_server("gmail")
    trusted = {str(vault.path): {"hasTrustDialogAccepted": True}}
    vault.write("../.claude.json", json.dumps({"projects": trusted}))
    allowed = ["Bash(touch ok*)", "Edit(./persona/**)", "mcp__gmail__list_labels"]
    vault.claude_settings(permissions={"allow": allowed, "defaultMode": mode})
    calls = {
        "`ls kb`": bash("ls kb"),
        "`touch ok.md`": bash("touch ok.md"),
        "`mkdir new`": bash("mkdir new"),
        "`ls && python3 -V`": bash("ls && python3 -V"),
        "Read on kb/wifi.md": vault.read_call("kb/wifi.md"),
        "Write on persona/new.md": vault.write_call("persona/new.md"),
        "Write on kb/new.md": vault.write_call("kb/new.md"),
        "Skill": use("kb"),
        "mcp__gmail__list_labels": call("mcp__gmail__list_labels"),
        "mcp__gmail__search": call("mcp__gmail__search"),
    }
    server.script = steps(*calls.values(), "Done.")
    vault.cases(row("do it", checks="unattended"))
    ours = vault.run("--backend", claude_code, "--no-confirm").trace()["prompts"]

    def denied_by_bare_claude_code():
        result = json.loads(chat(vault.path, "do it", "--output-format", "json"))
        denied = [[each["tool_name"], each["tool_input"]] for each in result["permission_denials"]]
        blocks = {name: each.content[-1] for name, each in calls.items()}
        return [name for name, each in blocks.items() if [each["name"], each["input"]] in denied]

    assert [each["call"] for each in ours] == denied_by_bare_claude_code() != []
    allowed += [rule for each in ours for rule in each["rules"]]
    vault.claude_settings(permissions={"allow": allowed, "defaultMode": mode})
    assert denied_by_bare_claude_code() == []


FRONTMATTER = [
    "description: Use when: asked",
    "argument-hint: [a] [b]\ndescription: Plain",
    "argument-hint: [a] [b]\ndescription: >\n  Two\n  lines",
    "description: |\n  Two\n  lines\nwhen_to_use: On request",
    "description: Verse\ncreated: 2026-13-45\nmetadata:\n\tkey: value",
    "description: One\ndescription: Two",
    "description: Posts to #family",
    "description: Posts: to #family",
    "description: *bold* first",
    "description: yes",
    "description: 42",
    "description:\n  - a\n  - b",
    "description: Fine\nkey2: a: b",
    'description: "Water" the ferns',
    "description: Hidden\ndisable-model-invocation: yes",
    "description: 'a'b'\ndisable-model-invocation: true",
    "description: Conditional\npaths: ['*.py']",
]


def test_our_catalog_is_the_listing_that_claude_code_shows(vault, server, claude_code):
    samples = sorted((SAMPLE_FILES / "skill-files").iterdir())
    texts = [
        *(f"---\n{each}\n---\n# Steps\n" for each in FRONTMATTER),
        *map(Path.read_bytes, samples),
    ]
    texts += [
        "\n---\ndescription: Late\n---\n",
        "\ufeff---\r\ndescription: A: b\r\n---\r\n",
        "x" * 150,
    ]
    for number, text in enumerate([*texts, "---\rdescription: Old Mac\r---\r"]):
        vault.write(f".claude/skills/z{number}/SKILL.md", text)
    chat(vault.path, "hello")
    theirs = dict(re.findall(r"\\n- (z\d+): (.*?)(?=\\n- )", server.requests[0].dump))
    skills = vault.run("skills").json["skills"]
    ours = {each["name"]: each["description"] for each in skills if each["offered"]}
    assert len(theirs) == len(texts) - 1
    assert {name: text for name, text in ours.items() if name[0] == "z"} == {
        name: " ".join(json.loads(f'"{text}"').split()) for name, text in theirs.items()
    }


@pytest.mark.parametrize(
    ("body", "arguments"),
    [
        (
            r"$ARGUMENTS | $ARGUMENTS[1] | $0 | $5 | $who $what | \$1 | $1,200 $1.50 $1. | $nope",
            '"a b" c',
        ),
        ("${CLAUDE_SKILL_DIR} ${CLAUDE_PROJECT_DIR} $5\n```!\necho one\necho two\n```", "!`id` x"),
    ],
)
def test_anthropic_expands_a_skill_as_claude_code_does(
    vault, server, claude_code, sandbox, play, body, arguments
):
    vault.skill("kb", "Notes.", f"{body}\nEnd", arguments=["who", "two", "what"])
    texts = []
    for name in (claude_code, "anthropic"):
        play(use("kb", args=arguments), "Done.", on=name)
        found = re.search(r'"(Base directory for this skill.*?)(?<!\\)"', server.requests[-1].dump)
        texts.append(found[1].replace("\\n", " ").split())
    assert texts[0] == texts[1]
