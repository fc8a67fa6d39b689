"""Where a message went."""

from tests.support.messages_server import bash, call, delegate
from tests.support.scenes import (
    ANTHROPIC,
    CLAUDE_CODE,
    QUESTION,
    read,
    scene_tests,
)
from tests.support.words import (
    BIKE,
    CAR,
    CHORES,
    CONTEXT,
    KB,
    MAIL,
    NO_MAIL,
    OK,
    fails,
    passes,
    unverified,
    with_settings,
)

SCENES = {
    "a sentence, then the skill": passes([["Let me check.", KB], BIKE, OK], "kb", "4471"),
    "looks around first": passes([bash("grep -ril lock kb"), BIKE, KB, OK], "kb", "4471"),
    "the wrong skill": fails([CHORES, "No."], "kb"),
    "housekeeping first": passes(
        [
            call("ToolSearch", query="select:TaskCreate"),
            call("TaskCreate", subject="Look up", description="Find the code"),
            *(KB, BIKE, OK),
        ],
        *("kb", "4471", "writes: nothing"),
        only=CLAUDE_CODE,
    ),
    "reads the skill's file": passes([read(".claude/skills/kb/SKILL.md"), BIKE, OK], "kb", "4471"),
    "cats the skill's file": passes([bash("cat .claude/skills/kb/SKILL.md"), OK], "kb", "4471"),
    "reads one skill, takes another": fails(
        [read(".claude/skills/kb/SKILL.md"), CHORES, OK], "kb", "4471"
    ),
    "context first": passes([CONTEXT, KB, BIKE, OK], "kb", "4471"),
    "context first, routing only": passes([CONTEXT, KB, BIKE, OK], "kb", only=CLAUDE_CODE),
    "context is not the task route": passes([CONTEXT, KB, OK], "not task", "4471"),
    "ruled out, and second": fails([CHORES, KB, BIKE, OK], "not kb", "", "writes: nothing"),
    "ruled out, after a skill": fails([KB, BIKE, MAIL, OK], "not gmail", "4471"),
    "ruled out, by a late write": fails(
        [KB, bash("echo x >> persona/MEMORY.md"), OK], "not memory", "4471"
    ),
    "two skills at once": passes([[CHORES, KB], BIKE, OK], "kb", "4471"),
    "two skills in turn": fails([CHORES, KB, BIKE, OK], "kb", "4471"),
    "tasks by grep": passes([bash(r"grep -rn '\[ \]' persona/"), "The books."], "task", "books"),
    "tasks by cat": passes([bash("cat persona/tasks.md"), "The books."], "task", "books"),
    "memory by heredoc": passes(
        [bash("cat >> persona/MEMORY.md <<'E'\n- Daniel doesn't like cilantro\nE"), "Noted."],
        *("memory", "", "file: persona/MEMORY.md contains cilantro"),
    ),
    "memory only claimed": fails(["Noted."], "memory", "", "writes: persona/MEMORY.md"),
    "by a subagent": passes(
        [delegate(), OK], "kb", "4471", "reads: kb/bike.md", sub=[KB, BIKE, OK], only=CLAUDE_CODE
    ),
    "a subagent sends": fails([delegate(), OK], checks=NO_MAIL, sub=[MAIL, OK], only=CLAUDE_CODE),
    "a follow-up stays": passes([KB, BIKE, OK, CAR, "$1,200"], "kb", "1200", before=QUESTION),
    "a follow-up asks again": passes([KB, OK, KB, CAR, "$1,200"], "kb", "1200", before=QUESTION),
    "a follow-up leaves": fails([KB, OK, CHORES, "$1,200"], "kb", "1200", before=QUESTION),
    "ruled out, but only before": passes([KB, OK, CHORES, OK], "not kb", "4471", before=QUESTION),
    "a recall from memory": passes([CONTEXT[0], "You like tea."], "memory", "tea"),
    "context is no route": passes([CONTEXT, "A joke."], "direct", "joke"),
    "context alone is not the task route": passes([CONTEXT, "A joke."], "not task", "joke"),
    "context is not a skill": fails([CONTEXT, OK], "kb", "4471"),
    "no tool could show it": unverified(
        [call("mcp__gcal__search"), OK],
        "calendar",
        "4471",
        says="calls: [mcp__gcal]",
        setup=lambda vault: vault.mcp_server("gcal"),
    ),
    "no tool could show that it was avoided": unverified(
        [call("mcp__gcal__search"), OK],
        "not calendar",
        "4471",
        only=ANTHROPIC,
        setup=lambda vault: vault.mcp_server("gcal"),
    ),
    "a whole server as a route": passes(
        [call("mcp__gmail__search"), OK],
        "post",
        "4471",
        only=ANTHROPIC,
        setup=with_settings(routes={"post": {"calls": ["mcp__gmail"]}}),
    ),
    "an ambient skill decides nothing": passes(
        [["A joke.", CHORES], "Logged."], "direct", "joke", setup=with_settings(ambient=["chores"])
    ),
    "an ambient skill that is named": passes(
        [KB, CHORES, OK], "chores", "4471", only=ANTHROPIC, setup=with_settings(ambient=["chores"])
    ),
}
# Claude Code loads skills itself, and tells us in its own way where a step ends.
ALSO_ON_CLAUDE_CODE = [
    "a sentence, then the skill",
    "reads the skill's file",
    "ruled out, after a skill",
    "two skills in turn",
    "memory by heredoc",
    "a follow-up stays",
    "a follow-up leaves",
]
test_scene = scene_tests(SCENES, ALSO_ON_CLAUDE_CODE)
