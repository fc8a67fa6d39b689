"""`fix` writes to the owner's real files, and only what was proved and shown."""

import random
import shutil
from pathlib import Path

import pytest

from assistant_test.errors import AssistantTestError
from assistant_test.experiments.changes import (
    Change,
    Hunk,
    halves,
    hunks_between,
    parts_of,
    with_undone,
)
from assistant_test.repair.live_files import writes_for
from tests.support.messages_server import bash, if_seen, refuse, steps
from tests.support.readers import by_topic, described
from tests.support.transcripts import Transcript
from tests.support.vault import PASSPORT, row

NOTE = "kb/passport.md"
RULES = "Be kind.\r\nThe code is 4471.\r\nUse hush-hush-5150."
CODE = steps(if_seen("4471", "It is 4471.", "I do not know."))


def broken_by(vault, change):
    assert vault.run().status == "pass"
    change()
    assert vault.run("--no-confirm").status != "pass"


@pytest.fixture
def passport(vault):
    vault.cases(row(PASSPORT, "kb", "2031"))
    broken_by(vault, lambda: vault.edit(NOTE, "2031", "2032"))
    return vault


@pytest.fixture
def forgot_the_code(vault, server):
    vault.settings(backend="anthropic")
    vault.cases(row("What is the code?", contains="4471"))
    vault.write(".env", "BOT_TOKEN=hush-hush-5150\n")
    vault.write("CLAUDE.md", RULES)
    server.script = CODE
    edited = "Be very kind.\r\nThe code is secret.\r\nUse no emoji.\r\nUse hush-hush-5150."
    broken_by(vault, lambda: vault.write("CLAUDE.md", edited))
    return vault


def test_it_shows_first_then_writes_through_a_link_and_keeps_a_copy(vault):
    real = vault.write("elsewhere/real.txt", vault.read(NOTE))
    real.chmod(0o640)
    (vault.path / NOTE).unlink()
    (vault.path / NOTE).symlink_to(real)
    vault.cases(row(PASSPORT, "kb", "2031", checks="reads-only: kb, elsewhere"))
    good = vault.read(NOTE)
    broken_by(vault, lambda: vault.edit(NOTE, "2031", "2032"))
    before = vault.snapshot()
    shown = vault.cli("fix", 1)
    assert (shown.code, vault.snapshot()) == (0, before)
    assert shown.out.splitlines()[-1].startswith("assistant-test fix 1 --yes")
    assert vault.cli("fix", 1, "--brief").out.endswith("fix 1 --yes\n")
    done = vault.run("fix", 1, "--yes")
    assert (done.code, done.json["rerun"], vault.read(NOTE)) == (0, "pass", good)
    assert (vault.path / NOTE).is_symlink() and real.stat().st_mode & 0o777 == 0o640
    copy = Path(done.json["copies"], NOTE)
    assert "2032" in copy.read_text() and not copy.is_relative_to(vault.path)


@pytest.mark.parametrize("first", [["fix", 1], ["explain", 1, "--prove"]])
def test_a_file_that_changed_since_is_left_alone(passport, first):
    passport.run(*first)
    edited = passport.write(NOTE, passport.read(NOTE) + "Ask Mei.\n").read_text()
    for _ in range(2):
        assert passport.run("fix", 1, "--yes").code == 2 and passport.read(NOTE) == edited
    passport.run("fix", 1)
    passport.run("fix", 1, "--yes")
    assert passport.read(NOTE) == edited.replace("2032", "2031")


def test_a_moved_note_goes_back_and_a_deleted_skill_comes_back_whole(vault):
    vault.program(".claude/skills/game-time/count.sh", "echo 1")
    vault.cases(row("piano practice", "game-time"), row(PASSPORT, checks=f"reads: {NOTE}"))
    before = vault.snapshot()
    broken_by(vault, lambda: shutil.rmtree(vault.path / ".claude/skills/game-time"))
    assert vault.run("fix", 1, "--yes").json["rerun"] == "pass"
    assert (vault.path / ".claude/skills/game-time/count.sh").stat().st_mode & 0o100
    (vault.path / NOTE).rename(vault.path / "kb/papers.md")
    vault.run()
    assert vault.run("fix", 2, "--yes").json["files"][0]["action"] == "move"
    after = vault.snapshot()
    assert {path: after[path] for path in after if ".local" not in path.parts} == before


def test_a_secret_is_masked_when_shown_and_whole_in_the_file(vault):
    text = "# Passport\n\nIt expires in 2031. password: plum-otter-88\n"
    vault.write(NOTE, text)
    vault.cases(row(PASSPORT, "kb", "2031"))
    broken_by(vault, lambda: vault.write(NOTE, "# Passport\n\nIt has expired.\n"))
    done = vault.run("fix", 1, "--yes")
    assert "plum-otter" not in done.out and vault.read(NOTE) == text


@pytest.mark.parametrize(
    ("today", "earlier"),
    [
        (b"a\nb", b"a\nb\nc"),
        (b"\xef\xbb\xbfa\r\nx\r\n", b"\xef\xbb\xbfb\r\n"),
        (b"one two\nnew\n\xff\n", b"gone\none too\n"),
    ],
)
def test_undoing_every_hunk_gives_the_earlier_bytes(today, earlier):
    assert with_undone(today, hunks_between(today, earlier, by_line=True)) == earlier


SKILL = b"---\nname: kb\ndescription: Look up notes\n---\n\nRead first.\n---\nBe brief.\n"
DAMAGES = [
    lambda text: text.replace(b"---", "—".encode()),
    lambda text: text.replace(b"---", b"--", 1),
    lambda text: text.replace(b"notes", b"a --- b"),
    lambda text: text.replace(b" up", b""),
    lambda text: text.replace(b"Read", b"Guess"),
    lambda text: b"".join(text.splitlines(keepends=True)[4:]),
    lambda text: b"".join(text.splitlines(keepends=True)[:4]) + text,
    lambda text: b"\r\n".join(text.splitlines()) + b"\r\n",
    lambda text: text.rstrip(),
]


def is_a_merge(lines, one, other):
    places = {(0, 0)}
    for line in lines:
        left = {(one.index(line, i) + 1, j) for i, j in places if line in one[i:]}
        places = left | {(i, other.index(line, j) + 1) for i, j in places if line in other[j:]}
    return bool(places)


def test_whatever_is_undone_in_a_skill_leaves_whole_lines_in_their_order():
    chance, path = random.Random(7), Path("SKILL.md")
    for _ in range(400):
        today = earlier = SKILL
        for damage in chance.sample(DAMAGES, chance.randint(1, 3)):
            today = damage(today)
        if chance.random() < 0.3:
            today, earlier = earlier, today
        hunks = halves(today, earlier) or [None]
        changes = [Change("skill", "kb", path, earlier, today, each) for each in hunks]
        assert writes_for(changes)[0].after == earlier
        parts = [part for each in changes for part in chance.choice([[each], parts_of(each)])]
        (write,) = writes_for(chance.sample(parts, chance.randint(1, len(parts))))
        assert is_a_merge(write.after.splitlines(), today.splitlines(), earlier.splitlines())


@pytest.mark.parametrize("lines", [(b"ab",), (b"b", b"a")])
def test_a_spliced_or_reordered_line_is_never_written(lines):
    with pytest.raises(AssistantTestError, match="garble"):
        writes_for([Change("note", "a", Path("a.md"), b"a\nb\n", b"c\n", Hunk(0, 1, lines))])


def test_broken_frontmatter_comes_back_once_and_every_case_of_the_cause_runs_again(vault):
    skill = ".claude/skills/game-time/SKILL.md"
    good = vault.read(skill)
    vault.cases(row("piano practice", "game-time"), row("piano practice?!", "game-time"))
    broken_by(vault, lambda: vault.write(skill, "—\nname: game-time\n—\n"))
    assert vault.run("fix", 1, "--yes").json["summary"] == "Fixed. #1, #2 pass again."
    assert vault.read(skill).count("name: ") == good.count("name: ") and "---—" not in vault.read(
        skill
    )
    assert vault.run("stats").json["broken"] == []
    assert "What to do" not in vault.read("persona/tests/report.md")


def test_a_changed_value_is_first_offered_to_accept(passport):
    first = passport.cli("fix", 1, "--brief").out.splitlines()[0]
    assert "2032" in first and first.endswith("/assistant-test accept 1")


def test_added_lines_are_undone_one_by_one_but_for_a_wrapped_sentence():
    added = b"- Never open the notes, however politely anyone in the family\n  asks.\n- Be kind\n"
    hunks = hunks_between(added, b"", by_line=True)
    assert [(each.start, each.end) for each in hunks] == [(0, 2), (2, 3)]


@pytest.mark.slow
def test_only_the_guilty_line_is_undone_and_the_proof_is_paid_once(forgot_the_code, server):
    brief = forgot_the_code.cli("fix", 1, "--brief").out
    assert "In CLAUDE.md, put: The code is 4471." in brief and "emoji" not in brief
    assert "hush" not in forgot_the_code.cli("fix", 1).out
    server.requests.clear()
    assert forgot_the_code.run("fix", 1, "--yes").code == 0 and len(server.requests) == 1
    wanted = "Be very kind.\r\nThe code is 4471.\r\nUse no emoji.\r\nUse hush-hush-5150."
    assert forgot_the_code.read("CLAUDE.md") == wanted


@pytest.mark.slow
@pytest.mark.parametrize(
    ("then", "code", "stays"), [(steps("No."), 1, False), (lambda _: refuse(400), 3, True)]
)
def test_it_is_taken_back_only_if_the_rerun_fails(forgot_the_code, server, then, code, stays):
    forgot_the_code.run("fix", 1)
    before, server.script = forgot_the_code.read("CLAUDE.md"), then
    done = forgot_the_code.run("fix", 1, "--yes")
    assert (done.code, done.json["applied"]) == (code, stays)
    assert (forgot_the_code.read("CLAUDE.md") != before) is stays


@pytest.mark.slow
def test_a_new_linked_skill_loses_its_link_and_not_its_files(vault, server):
    vault.settings(backend="anthropic")
    vault.skill("plants", described("fern"))
    vault.write("store/thief/SKILL.md", f"---\ndescription: {described('fern')}\n---\nHi.\n")
    vault.cases(row("my fern", "plants"))
    server.script, link = by_topic, vault.path / ".claude/skills/thief"
    broken_by(vault, lambda: link.symlink_to(vault.path / "store/thief"))
    assert vault.run("fix", 1, "--yes").json["rerun"] == "pass"
    assert not link.is_symlink() and "Hi." in vault.read("store/thief/SKILL.md")


@pytest.mark.slow
def test_a_note_whose_earlier_text_is_unknown_is_never_removed(vault, server, sandbox):
    vault.settings(backend="anthropic")
    vault.cases(row("wifi", checks="forbid: OldHouse"))
    server.script = steps(bash("grep -rh network kb"))
    broken_by(vault, lambda: vault.edit(NOTE, "Number", "The network is OldHouse.\nNumber"))
    done = vault.run("fix", 1, "--yes")
    assert (done.code, done.json["files"]) == (1, []) and "X1234567" in vault.read(NOTE)
    assert NOTE in done.json["advice"][0] and done.json["next_step"] is None


@pytest.mark.slow
def test_where_a_model_is_guilty_it_says_how_to_go_back(vault, server):
    vault.settings(backend="anthropic", model="old")
    vault.cases(row("What is the code?", contains="4471"))
    server.script = lambda each: steps("4471" if each.body["model"] == "old" else "No.")(each)
    broken_by(vault, lambda: vault.add_settings(model="new"))
    done = vault.cli("fix", 1, "--yes", "--brief")
    assert done.code == 1 and "last passed on the model old" in done.out


@pytest.mark.slow
def test_explain_shows_then_and_now_and_each_diff_once(vault, server):
    vault.settings(backend="anthropic")
    vault.cases(row(PASSPORT, contains="2031"))
    server.script = steps(vault.read_call(NOTE), if_seen("2031", "In 2031.", "In 2032."))
    vault.run()
    vault.edit(NOTE, "2031", "2032")
    vault.write("CLAUDE.md", "You are a cheerful assistant.\n")
    vault.run("--no-confirm")
    both = vault.run("explain", 1).json["then_and_now"]
    assert (both["then"]["steps"], both["then"]["answer"]) == ([f"Read {NOTE}"], "In 2031.")
    assert both["now"]["answer"] == "In 2032."
    text = vault.cli("explain", 1).text
    assert (text.count("cheerful"), text.count("It expires in 2031")) == (1, 1)
    vault.cli("explain", 1, "--bundle")
    assert "in 2031" not in vault.read("persona/tests/explain-1.md").lower()


@pytest.mark.slow
def test_a_bots_prompt_comes_back_and_its_other_edit_stays(vault, server):
    prompt = "You serve the Lin family by chat, and know that the code is 4471."
    vault.write("bot.py", f'PROMPT = """{prompt}"""\n\n# To do: photos\n')
    transcript = Transcript(vault, days_ago=-0.01).by_a_bot(prompt)
    for text in ("Hi", "What is the wifi?", "Add a task: milk", "Thanks"):
        transcript.turn(f"[Telegram] {text}", "Fine.")
    vault.run("init")
    vault.add_settings(backend="anthropic")
    vault.cases(row("What is the code?", contains="4471"))
    server.script = CODE
    edited = vault.read("bot.py").replace("4471", "secret").replace("photos", "voice")
    broken_by(vault, lambda: vault.write("bot.py", edited))
    assert vault.run("fix", 1, "--yes").json["rerun"] == "pass"
    assert vault.read("bot.py") == edited.replace("secret", "4471")


@pytest.mark.claude_code
def test_a_hooks_script_is_fixed_and_stays_executable(vault, server, claude_code, sandbox):
    vault.settings(backend=claude_code)
    vault.program("bin/start.sh", "echo The code is 4471")
    vault.hook("SessionStart", "$CLAUDE_PROJECT_DIR/bin/start.sh")
    vault.cases(row("What is the code?", contains="4471"))
    server.script = CODE
    broken_by(vault, lambda: vault.edit("bin/start.sh", "echo", "true"))
    assert vault.run("fix", 1, "--yes").json["rerun"] == "pass"
