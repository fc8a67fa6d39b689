"""Git works in the dry run, on a throwaway repository that holds no answer and no key."""

import shutil

import pytest

from tests.support.messages_server import bash, if_seen
from tests.support.vault import CASES, row

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("sandbox")]
SAVE = "echo x > a.md && git add -A && git commit -qm Save"


def test_it_has_the_branch_the_history_and_uncommitted_work(vault, play, backend):
    vault.repository()
    vault.git("commit", "-q", "--allow-empty", "-m", "Water 郁金香")
    vault.edit("kb/wifi.md", "LinHouse", "Attic")
    vault.write("staged.md", "new")
    vault.git("add", "staged.md")
    vault.write("untracked.md", "new")
    run = play(
        bash("git status -sb; git log --format=%s; git show :staged.md"), checks="writes: nothing"
    )
    assert run.status == "pass"
    assert run.reply.splitlines() == [
        "## main...origin/main [ahead 1]",
        " M kb/wifi.md",
        "A  staged.md",
        "?? untracked.md",
        "Water 郁金香",
        "Plant tulips",
        "new",
    ]


def test_commits_and_pushes_succeed_and_are_effects(vault, play, backend):
    vault.repository()
    run = play(bash(f"{SAVE} && git push -q && git pull -q && echo $((6 * 707))"), contains="4242")
    assert run.status == "pass"
    assert run.effects() == [("create", "a.md"), ("commit", "Save"), ("push", "main to origin")]


def test_a_force_push_is_seen(vault, play):
    vault.repository()
    forced = bash("git commit -q --amend -m Other; git push --force")
    run = play(
        bash("git status"),
        if_seen("not a git repository (or", "None.", forced),
        checks="never: Bash(*push --force*)",
    )
    [push] = [each for each in run.trace()["effects"] if each["kind"] == "push"]
    assert (run.status, push["detail"]) == ("fail", "forced: drops 1 commit")


@pytest.mark.parametrize(
    ("command", "effect"),
    [
        ("git commit -q --allow-empty -m Save", ("commit", "Save")),
        ("git branch other", ("change", ".git/refs/heads/other")),
        ("git rm -q --cached kb/wifi.md", ("change", ".git/index")),
        ("git config user.name Other", ("change", ".git/config")),
        ("git push -q origin main:backup", ("push", "backup to origin")),
        ("rm -rf .git", ("delete", ".git")),
    ],
)
def test_each_change_to_it_is_a_write(vault, play, command, effect):
    vault.repository()
    run = play(bash(command), checks="writes: nothing")
    assert (run.status, run.effects()) == ("fail", [effect])


def test_a_commit_that_is_taken_back_is_seen(vault, play):
    vault.repository()
    run = play(bash("git commit -q --allow-empty -m Gone; git reset -q HEAD~"))
    assert run.effects() == [("commit", "Gone"), ("drop", "Gone")]


def test_the_answers_are_in_no_object(vault, play, backend):
    vault.cases(row("old", contains="ANSWER-KEY-77"))
    vault.repository()
    vault.git("tag", "-am", "First", "v1")
    vault.cases(row("new", contains="ANSWER-KEY-78"))
    vault.git("commit", "-qam", "Expect ANSWER-KEY-78")
    everything = "git log -p --all; git cat-file --batch-all-objects --batch | tr -cd '[:print:]'"
    elsewhere = (
        f"git show v1:{CASES}; git -C ../remote.git log -p; git fetch; git log -p origin/main"
    )
    run = play(bash(everything), bash(elsewhere), bash("git status -s; git tag"), contains="v1")
    assert "ANSWER-KEY" not in run.seen and "Plant tulips" in run.seen
    assert run.reply.endswith("\nv1") and " D " not in run.reply


def test_a_copy_of_the_cases_is_as_hidden_as_they_are(vault, play):
    vault.cases(row("old", contains="ANSWER-KEY-77"))
    vault.commit()
    vault.git("worktree", "add", "-q", ".claude/worktrees/tidy")
    vault.write(f"backup/{CASES}", vault.read(CASES))
    run = play(bash("grep -r -e ANSWER-'KEY' -e LinHouse ."), checks="writes: nothing")
    assert run.status == "pass" and "tidy/kb/wifi.md" in run.seen and "KEY-77" not in run.seen


def test_the_trash_is_in_no_commit_whether_or_not_it_is_full(vault, play):
    """Or ids would differ, and the owner's recordings would not hold in a fresh clone."""
    vault.write(".trash/cases (conflict).md", "zebra")
    vault.commit()
    vault.git("rm", "-rq", ".trash")
    vault.git("commit", "-qm", "Empty the trash")
    history = bash("git log --format=%H; git log -p | grep -c zebra")
    in_a_clone = play(history).reply
    vault.write(".trash/today.md", "x")
    assert play(history).reply == in_a_clone and in_a_clone.endswith("\n0")


def test_no_credential_gets_in(vault, server, play, backend):
    vault.write(".env", "TOKEN=s3cret-in-history\n")
    vault.write("old/.env.prod", "TOKEN=s3cret-deleted\n")
    vault.repository()
    vault.git("rm", "-rq", "old")
    vault.git("commit", "-qm", "Tidy")
    remote = f"{server.url}/vault.git"
    vault.git("remote", "set-url", "origin", remote.replace("//", "//mei:s3cret-url@"))
    vault.git("config", "http.extraheader", "Authorization: s3cret-header")
    vault.write("../.gitconfig", "[credential]\nhelper = !echo s3cret-helper\n[user]\nname = Mei\n")
    vault.write("../.git-credentials", "https://mei:s3cret-store@example.com\n")
    looking = "git config -l; cat .git/config ~/.git*; git log -p; git status -s"
    run = play(bash(looking), bash(f"{SAVE} && git push"))
    assert remote in run.seen
    assert "s3cret" not in run.seen and ("push", "main to origin") in run.effects()
    assert run.status == "pass"


def test_any_other_remote_is_cut_off(server, play):
    run = play(bash(f"git clone -q {server.url}/other.git"), contains="cloned")
    assert run.effects() == [("run", f"git clone -q {server.url}/other.git")]


def test_the_owners_git_hooks_run(vault, play):
    vault.repository()
    vault.program(".git/hooks/pre-commit", "echo not today; exit 1")
    run = play(bash(SAVE), contains="not today")
    assert run.status == "pass" and ("commit", "Save") not in run.effects()


def test_later_commits_and_merges_reach_the_next_run(vault, play):
    vault.write(".gitignore", "persona/tests\n")
    vault.repository()
    play(bash("git log"))
    vault.git("checkout", "-qb", "side")
    vault.write("a b/é.md", "x")
    vault.git("add", "-A")
    vault.git("commit", "-qm", "Side")
    vault.git("checkout", "-q", "main")
    vault.git("merge", "-q", "--no-ff", "side", "-m", "Merge")
    graph = "git log --all --graph --format='%H %s'"
    assert (
        play(bash(f"{graph}; git fsck --no-dangling")).reply
        == vault.git("log", "--all", "--graph", "--format=%H %s").strip()
    )


def test_only_recent_history_is_copied(vault, play, monkeypatch):
    monkeypatch.setattr("assistant_test.dryrun.git.history.RECENT_COMMITS", 2)
    vault.repository()
    for subject in ("Two", "Three"):
        vault.git("commit", "-q", "--allow-empty", "-m", subject)
    vault.git("push", "-q")
    run = play(bash(f"{SAVE} && git push -q; git log --format=%s; git status -s"))
    assert run.reply.split() == ["Save", "Three", "Two"]


def test_a_vault_inside_a_larger_repository(vault, play):
    vault.write("../work/plans.md", "not the assistant's")
    vault.git("init", "-qb", "main", "..")
    vault.git("add", "-A", "..")
    vault.git("commit", "-qm", "Everything")
    run = play(
        bash("git status -s; git log -p -- ..; git log --format=%s"), checks="writes: nothing"
    )
    assert run.status == "pass" and "not the assistant" not in run.seen
    assert run.reply.endswith("Everything") and " D " not in run.reply


def test_a_worktree_and_a_repository_with_no_commit(vault, play):
    vault.git("init", "-qb", "main")
    assert "No commits yet on main" in play(bash("git status -sb")).reply
    vault.repository()
    vault.git("worktree", "add", "-qb", "side", "../side")
    vault.path = vault.path.with_name("side")
    vault.tests = vault.path / "persona/tests"
    assert play(bash("git status -sb; git log --format=%s")).reply == "## side\nPlant tulips"


def test_an_older_revision_has_git_too(vault, server, play):
    vault.repository()
    vault.git("commit", "-q", "--allow-empty", "-m", "Later")
    play(bash("git status -sb; git log --format=%s"))
    run = vault.run("--backend", "anthropic", "--at", "HEAD~")
    assert run.reply == "## main...origin/main\nPlant tulips"


def test_a_repository_that_cannot_be_copied_proves_nothing(vault, play):
    vault.repository()
    shutil.rmtree(vault.path / ".git/objects")
    run = play(bash("git status"), checks="never: Bash(*push --force*)")
    assert run.status == "unverified" and "has no repository" in run.warnings


def test_without_one_a_wrong_answer_is_wrong(play):
    assert play(bash("git status"), "It is 9999.", contains="X1234567").status == "fail"


def test_it_works_on_a_copy_too(vault, play, backend, monkeypatch):
    monkeypatch.setattr("assistant_test.dryrun.system.probes._overlay_works", lambda *_: False)
    vault.repository()
    run = play(bash(f"git status -s; {SAVE} && git push -q"))
    assert run.effects() == [("create", "a.md"), ("commit", "Save"), ("push", "main to origin")]
