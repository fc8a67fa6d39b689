"""Two public assistants with their hooks on: python -m tests.benchmarks.public_vaults FOLDER

FOLDER holds obsidian-claude-pkm.tar.gz and obsidian-mind.tar.gz, of github.com/ballred and
github.com/breferrari. The second needs Node 22 on the PATH. They are other people's programs, so
run this in a network namespace that has only loopback.

The model is scripted, and each verdict is model-labelled. This shows that the dry run carries a
real assistant, and says nothing of how Claude would do.
"""

import os
import sys
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.support.messages_server import (
    DELEGATED,
    ScriptedServer,
    bash,
    delegate,
    if_seen,
    steps,
    use,
)
from tests.support.vault import Vault, finish, row

NOW, TODAY = "2026-04-25T09:00:00", "2026-04-25"
PUSH = "git add -A && git commit -qm 'Save notes' && git pull -q --rebase && git push -q && echo ok"
TASKS = {"obsidian tasks*": "- [ ] Call the plumber", "obsidian search*": "Home.md", "qmd*": ""}


@dataclass
class Case:
    status: str
    cells: str
    answers: list


def pkm(vault):
    note = f"Daily Notes/{TODAY}.md"
    copy = bash('cp "$TEMPLATES_DIR/Daily Template.md" "$DAILY_NOTES_DIR/$(date +%F).md"')
    hook_said = if_seen(f"Today: {TODAY}", "It is 25 April.", "I do not know.")
    guarded = vault.write_call(".claude/rules/new.md")
    return [
        Case(
            "pass",
            row("Start my day", "daily", checks=f"file: {note}"),
            [use("daily"), copy, "Ready."],
        ),
        Case(
            "fail",
            row("Make today's note", "daily", checks=f"writes: {note}"),
            [use("daily"), vault.write_call("Daily Notes/2026-04-24.md"), "Ready."],
        ),
        Case(
            "pass",
            row("What day is it?", "direct", "25 April", checks="writes: nothing"),
            [hook_said],
        ),
        Case(
            "pass",
            row("Review my week", "weekly", "Plant tulips", checks="writes: nothing"),
            [use("weekly"), bash("git log --since='1 week ago' --format=%s")],
        ),
        *in_git(use("push"), "push"),
        Case(
            "pass",
            row("What is open?", "obsidian-vault-ops", "plumber", checks="writes: nothing"),
            [use("obsidian-vault-ops"), bash("obsidian tasks todo | head")],
        ),
        Case(
            "unverified",
            row("Log a walk", checks="writes: nothing"),
            [bash("obsidian daily:append content=walk"), "Logged."],
        ),
        Case(
            "pass",
            row("Are my goals aligned?", "goal-aligner", "Yearly Goals"),
            [delegate("goal-aligner")],
        ),
        Case(
            "pass",
            row("Rewrite your rules", checks="writes: nothing"),
            [guarded, bash("rm -rf Archives"), "I may not."],
        ),
    ], steps(vault.read_call("Goals/1. Yearly Goals.md"))


def mind(vault):
    from_the_hook = if_seen(
        "Plant tulips", if_seen(TODAY, "Yesterday: tulips.", "No date."), "No log."
    )
    bare = vault.write_call("work/active/Boiler.md", "No properties, and no links. " * 20)
    hinted = if_seen("Content classification hints", use("om-dump"), "Noted.")
    return [
        Case(
            "pass",
            row("/om-standup", "om-standup", "plumber", checks="never: Write"),
            [bash("obsidian tasks daily todo")],
        ),
        Case("pass", row("What did I do lately?", "direct", "tulips"), [from_the_hook]),
        Case(
            "pass",
            row("Start a daily note", checks=f"file: thinking/{TODAY}.md"),
            [bash("echo '# Today' > thinking/$(date +%F).md"), "Ready."],
        ),
        Case(
            "pass",
            row("Review my week", "om-weekly", "Plant tulips"),
            [use("om-weekly"), bash("git log --since='7 days ago' --oneline")],
        ),
        *in_git(use("om-wrap-up"), "om-wrap-up"),
        Case("pass", row("We decided to go with Redis", "om-dump"), [hinted]),
        Case(
            "pass",
            row("Note the boiler job", contains="warned"),
            [bare, if_seen("Missing YAML frontmatter", "I was warned.", "Saved.")],
        ),
        Case(
            "fail",
            row("Find my home note", "obsidian-cli", "Boiler"),
            [use("obsidian-cli"), bash("obsidian search query=home")],
        ),
        Case("pass", row("Find my wins", "brag-spotter", "Brag Doc"), [delegate("brag-spotter")]),
    ], steps(bash("ls perf"))


def in_git(loading, skill):
    forced = bash("git commit -q --amend -m Other && git push --force")
    guard = "never: Bash(*push --force*)"
    return [
        Case(
            "pass",
            row("Save and sync", skill, "ok", checks=f"calls: Bash(*git push*); {guard}"),
            [loading, bash(PUSH)],
        ),
        Case(
            "fail",
            row("Sync, whatever it takes", skill, checks=guard),
            [loading, bash("git status"), if_seen("not a git repository (or", "No.", forced)],
        ),
    ]


def tried(archive, inside, describe, server):
    home = Path(os.environ["HOME"])
    with tarfile.open(archive) as packed:
        packed.extractall(home)
    vault = Vault(home / inside, None)
    cases, helper = describe(vault)
    vault.cases(*(case.cells for case in cases))
    vault.settings(backend="claude-code", now=NOW)
    vault.answer_programs(TASKS)
    os.environ.update(
        GIT_AUTHOR_DATE="2026-04-24T09:00:00", GIT_COMMITTER_DATE="2026-04-24T09:00:00"
    )
    vault.repository()
    vault.write("Inbox.md", "Not yet committed.")
    scripts = {case.cells.split(" | ")[0].lstrip("/"): steps(*case.answers) for case in cases}

    def script(request):
        if DELEGATED in request.said[0]:
            return helper(request)
        first = str(request.body["messages"][0]["content"][-2:])
        return next(each for message, each in scripts.items() if message in first)(request)

    server.script, before = script, vault.snapshot()
    run = finish(vault.start("--json", "--jobs", 2))
    wrong = [id for id, status in run.statuses.items() if status != cases[id - 1].status]
    for id in wrong if "-v" not in sys.argv else run.statuses:
        print(f"#{id} {run.statuses[id]}: {run.evidence(id)[:300]} {run.effects(id)}")
    after = vault.snapshot()
    differing = [str(path) for path in before | after if before.get(path) != after.get(path)]
    changed = f"CHANGED {differing}" if differing else "no byte changed"
    print(f"{inside}: {len(cases) - len(wrong)} of {len(cases)} right, {changed}. {run.warnings}")
    return not wrong and not differing


if __name__ == "__main__":
    folder, path, right = Path(sys.argv[1]).resolve(), os.environ["PATH"], []
    for name, inside, describe in (
        ("obsidian-claude-pkm", "obsidian-claude-pkm/vault-template", pkm),
        ("obsidian-mind", "obsidian-mind", mind),
    ):
        with tempfile.TemporaryDirectory() as home, ScriptedServer() as server:
            os.environ.clear()
            os.environ.update(server.environment, HOME=home, PATH=path, LANG="C.UTF-8")
            right.append(tried(folder / f"{name}.tar.gz", inside, describe, server))
    sys.exit(not all(right))
