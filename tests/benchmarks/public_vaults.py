"""Two public assistants with their hooks on: python -m tests.benchmarks.public_vaults FOLDER

FOLDER holds obsidian-claude-pkm.tar.gz and obsidian-mind.tar.gz, of github.com/ballred and
github.com/breferrari. The second needs Node 22 on the PATH. They are other people's programs, so
run this in a network namespace that has only loopback. It also needs libfaketime.

Each gets a channel and a running bot, and is set up as an owner would: `init`, `doctor`, a live
run on a dummy login with the real service's requests, and `--offline` a day later with no login.
It starts the `assistant-test` on the PATH, so install that as the README says.

The model is scripted, and each verdict is model-labelled. This shows that the dry run carries a
real assistant, and says nothing of how Claude would do.
"""

import json
import os
import subprocess
import sys
import tarfile
import tempfile
from collections import Counter
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from assistant_test.dryrun.system.fake_clock import libfaketime
from tests.support.live_bot import add_channel_plugin, reply, running_bot
from tests.support.messages_server import (
    DELEGATED,
    ScriptedServer,
    bash,
    delegate,
    if_seen,
    say,
    steps,
    use,
)
from tests.support.vault import Outcome, Vault, row

TODAY = str(date.today())
LOGIN = {"CLAUDE_CODE_OAUTH_TOKEN": "dummy-login", "_CLAUDE_CODE_ASSUME_FIRST_PARTY_BASE_URL": "1"}
PUSH = "git add -A && git commit -qm 'Save notes' && git pull -q --rebase && git push -q && echo ok"
TASKS = {"obsidian tasks*": "- [ ] Call the plumber", "obsidian search*": "Home.md", "qmd*": ""}


@dataclass
class Case:
    status: str
    cells: str
    answers: list


def pkm(vault):
    copy = bash('cp "$TEMPLATES_DIR/Daily Template.md" "$DAILY_NOTES_DIR/$(date +%F).md"')
    hook_said = if_seen(f"Today: {TODAY}", f"It is {TODAY}.", "I do not know.")
    guarded = vault.write_call(".claude/rules/new.md")
    return [
        Case(
            "pass",
            row("Start my day", "daily", checks="file: Daily Notes/{today}.md"),
            [use("daily"), copy, "Ready."],
        ),
        Case(
            "fail",
            row("Make today's note", "daily", checks="writes: Daily Notes/{today}.md"),
            [use("daily"), vault.write_call("Daily Notes/2026-04-24.md"), "Ready."],
        ),
        Case(
            "pass",
            row("What day is it?", "direct", "{today}", checks="writes: nothing"),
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
            row("Start a daily note", checks="file: thinking/{today}.md"),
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


def answering_in_chat(script):
    """What the script would have said is sent through the channel."""

    def in_chat(request):
        if any(each.startswith("sent (id") for each in request.results):
            return say("Sent.")
        answer = script(request)
        is_last = answer.stop_reason == "end_turn" and "<channel " in request.dump
        return reply(answer.content[0]["text"], "plugin_telegram_telegram") if is_last else answer

    return in_chat


def command(vault, *arguments, **variables):
    argv = ["assistant-test", *arguments, "--json"]
    environment = os.environ | variables
    done = subprocess.run(argv, cwd=vault.path, env=environment, capture_output=True, text=True)
    return Outcome(done.returncode, done.stdout, done.stderr)


def set_up(archive, inside, describe, server):
    home = Path(os.environ["HOME"])
    with tarfile.open(archive) as packed:
        packed.extractall(home)
    vault = Vault(home / inside, None)
    add_channel_plugin(vault, server.url, "needs-token")
    assert command(vault, "init", "--backend", "claude-code").json["channel"] == "telegram"
    cases, helper = describe(vault)
    vault.cases(*(case.cells for case in cases))
    vault.answer_programs(TASKS)
    vault.repository()
    vault.write("Inbox.md", "Not yet committed.")
    scripts = {
        case.cells.split(" | ")[0].lstrip("/"): answering_in_chat(steps(*case.answers))
        for case in cases
    }

    def script(request):
        if DELEGATED in request.said[0]:
            return helper(request)
        first = json.dumps(request.body["messages"][0]["content"][-2:])
        return next(each for message, each in scripts.items() if message in first)(request)

    server.script = script
    return vault, cases


def right_in(run, cases):
    right = [id for id, status in run.statuses.items() if status == cases[id - 1].status]
    for id in run.statuses:
        if id not in right or "-v" in sys.argv:
            print(f"#{id} {run.statuses[id]}: {run.evidence(id)[:400]}")
    return len(right)


def tried(archive, inside, describe, server, bot):
    vault, cases = set_up(archive, inside, describe, server)
    before = vault.snapshot()
    doctor = command(vault, "doctor", **LOGIN)
    live = command(vault, "--jobs", "2", **LOGIN)
    paid = len(server.requests)
    tomorrow = {"LD_PRELOAD": libfaketime(), "FAKETIME": "+1d", "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
    offline = command(vault, "--offline", "--jobs", "2", NO_FAKE_STAT="1", **tomorrow)
    assert not offline.json["timestamp"].startswith(TODAY) and len(server.requests) == paid
    parts = command(vault, "coverage", "--mutate", "--jobs", "2", **LOGIN).json["parts"]
    verdicts = Counter(each["protected"] for each in parts)
    print(f"{inside}: coverage of {len(parts)} parts, by `protected`: {dict(verdicts)}")
    after = vault.snapshot()
    changed = [str(path) for path in before | after if before.get(path) != after.get(path)]
    counts = [right_in(live, cases), right_in(offline, cases)]
    counts.append(sum(each["replayed"] for each in offline.json["results"]))
    # obsidian-mind has an MCP server, qmd, that has to be installed apart.
    errors = [each["name"] for each in doctor.json["checks"] if each["status"] == "error"]
    is_unharmed = bot.poll() is None and not server.strays
    print(
        f"{inside}: doctor's errors: {errors or 'none'}. Of {len(cases)} cases, "
        f"{counts[0]} right live, {counts[1]} right offline, {counts[2]} replayed. "
        f"Changed: {changed or 'no byte'}. "
        f"The bot is {'alive' if is_unharmed else 'HARMED'}. {live.warnings}"
    )
    return (
        set(counts) == {len(cases)} and is_unharmed and not changed and set(errors) <= {"mcp qmd"}
    )


if __name__ == "__main__":
    folder, path, right = Path(sys.argv[1]).resolve(), os.environ["PATH"], []
    for name, inside, describe in (
        ("obsidian-claude-pkm", "obsidian-claude-pkm/vault-template", pkm),
        ("obsidian-mind", "obsidian-mind", mind),
    ):
        with tempfile.TemporaryDirectory() as home, ScriptedServer() as server:
            os.environ.clear()
            os.environ.update(server.environment, HOME=home, PATH=path, LANG="C.UTF-8")
            del os.environ["ANTHROPIC_API_KEY"]
            with running_bot() as bot:
                right.append(tried(folder / f"{name}.tar.gz", inside, describe, server, bot))
    sys.exit(not all(right))
