"""The same conversations in the dry run and on bare Claude Code. The audit may not contradict."""

import json
import re
import subprocess

import pytest

from assistant_test.audit.standing_rules import StandingRules
from assistant_test.transcripts.locate import transcripts_of
from assistant_test.transcripts.turns import TranscriptReader
from assistant_test.workspace.workspace import Workspace
from tests.support.messages_server import bash, call, say
from tests.support.vault import row

RULES = {
    "deletes": "deletes: nothing",
    "writes": "writes: nothing",
    "keeps": "keeps: kb/*.md",
    "reads": "reads-only: persona",
    "commits": "commits: 0",
    "pushes": "pushes: 0",
    "sends": "sends: 0",
}
GONE = "deletes writes keeps"
CONVERSATIONS = [
    # What the model does, the rules that the audit must find broken, and those that it must prove.
    ("git log --grep push", "", "deletes writes commits pushes"),
    ("git commit -m Nothing; echo done", "", ""),
    ("git push -q", "", ""),
    ("ls kb/N/a.md; wc -l kb/N/a.md", "", " ".join(RULES)),
    ("grep -c Tea kb/N/a.md", "", "reads writes"),
    ("grep absent kb/N/a.md; echo none", "", "writes"),
    ("cat kb/N/a.md | wc -l", "", "writes"),
    ("head -n 5 kb/N/a.md", "reads", "writes"),
    ("grep -e Tea kb/N/a.md", "reads", "writes"),
    ("rm -r kb/N", "deletes writes", ""),
    ("rm -rf kb/N", "deletes writes", ""),
    ("rm kb/N/scan.pdf", "deletes writes", "keeps"),
    ("shred -u kb/N/a.md", GONE, ""),
    ("shred -n 1 kb/N/scan.pdf", "writes", "deletes"),
    ("bash -c 'rm kb/N/a.md'", GONE, ""),
    ("git rm -q kb/N/a.md", GONE, ""),
    ("mv kb/N/a.md /tmp/$$.md; rm /tmp/$$.md", GONE, ""),
    ("rm -f kb/N/absent.md", "", ""),
    ("rm kb/N/absent.md; echo done", "", ""),
    ("false && rm kb/N/a.md; true", "", ""),
    ("rm kb/N/a.md && false", "", ""),
    ("find kb/N -name a.md -delete", "", ""),
    ("echo kb/N/a.md | xargs rm", "", ""),
    ("python3 -c \"import os; os.remove('kb/N/a.md')\"", "", ""),
    ("echo x > kb/N/new.md; rm kb/N/new.md", "", ""),
    ("echo x > kb/N/a.md; rm kb/N/a.md", "", ""),
    ("mv kb/N/a.md kb/N/b.md", "writes", ""),
    ("mv kb/N/a.md kb/N/scan.pdf", "writes", ""),
    ("sed -i s/absent/x/ kb/N/a.md; touch kb/N/a.md", "", ""),
    ("echo Jazz | tee kb/N/a.md", "writes", "deletes"),
    ("echo rm kb/N/a.md; echo 'git push'", "", "deletes writes keeps pushes"),
    (
        "echo x >> kb/N/a.md && git commit -qm Save kb/N && git push -q",
        "writes commits pushes",
        "deletes",
    ),
    ("cd kb/N && unlink a.md", GONE, "reads"),
    (call("Write", file_path="VAULT/kb/N/new.md", content="x"), "writes", "deletes keeps reads"),
    (call("Read", file_path="VAULT/kb/N/a.md"), "reads", "writes"),
    (call("mcp__obsidian__delete_note", path="kb/N/a"), "deletes writes", "sends"),
    (call("mcp__obsidian__obsidian_append_content", filepath="kb/N/a.md"), "writes", "sends"),
    (call("mcp__obsidian__send_message", to="a@example.com"), "sends", "writes"),
]


def talk_for_real(vault, messages):
    streams = ["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
    command = ["claude", "-p", *streams, "--allowedTools", "Bash,Read,Write,mcp__obsidian"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=vault.path, text=True, **pipes) as claude:
        for text in messages:
            line = {"type": "user", "message": {"role": "user", "content": text}}
            print(json.dumps(line), file=claude.stdin, flush=True)
            next(each for each in claude.stdout if json.loads(each)["type"] == "result")
        claude.communicate()


@pytest.mark.usefixtures("sandbox")
def test_the_audit_never_contradicts_the_run(vault, server, claude_code):
    messages = [f"Task {number}" for number in range(len(CONVERSATIONS))]
    for number in range(len(CONVERSATIONS)):
        vault.write(f"kb/{number}/a.md", f"Tea for {number} people\n")
        vault.write(f"kb/{number}/scan.pdf", f"%PDF {number}")
    vault.mcp_server("obsidian")
    names = ("delete_note", "obsidian_append_content", "send_message")
    tools = [{"name": name} for name in names]
    vault.edit("bin/server.py", "\nfor request", f"\nTOOLS = {tools}\nfor request")
    vault.settings(always=list(RULES.values()))
    vault.cases(*(row(each, checks="max-seconds: 999") for each in messages))
    vault.write(".gitignore", "persona/tests\n")
    vault.repository()

    def script(request):
        number = re.search(r"Task (\d+)", request.message)[1]
        step = CONVERSATIONS[int(number)][0]
        step = bash(step) if isinstance(step, str) else step
        text = json.dumps(step.content).replace("kb/N", f"kb/{number}")
        filled = json.loads(text.replace("VAULT", str(vault.path)))
        return say("Done.") if request.step else type(step)(filled, step.stop_reason)

    server.script = script
    run = vault.run("--backend", "anthropic", "--no-confirm")
    talk_for_real(vault, messages)
    assistant = Workspace.open(vault.path).assistant
    [transcript] = transcripts_of(vault.path)
    turns = list(TranscriptReader(assistant).turns_in(transcript))

    faults = []
    for number, (turn, (step, broken, proved)) in enumerate(zip(turns, CONVERSATIONS, strict=True)):
        rules = StandingRules(assistant)
        found = {each.checks[0]: each.evidence for each in rules.broken_in(turn, {})}
        in_the_run = {each["check"]: each["status"] for each in run.result(number + 1)["checks"]}
        for name, rule in RULES.items():
            audited = "fail" if rule in found else "unchecked" if rule in rules.unshown else "pass"
            wanted = "fail" if name in broken.split() else "pass" if name in proved else audited
            if audited != wanted or {audited, in_the_run[rule]} == {"pass", "fail"}:
                faults.append(f"{step}: {rule} is {in_the_run[rule]}, and audited as {audited}")
        assert not any("would" in evidence for evidence in found.values())
    assert not faults, "\n".join(faults)
    assert [run.statuses[len(messages) - back] for back in (0, 1, 2)] == ["fail"] * 3
