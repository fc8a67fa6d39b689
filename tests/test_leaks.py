"""No part of a secret, and no text of a denied note, gets into what we save, show or send."""

import json

import pytest

from assistant_test.assistant.redaction import Redactor
from assistant_test.data.base import MASK, Record
from assistant_test.text.masking import redacted
from assistant_test.text.strings import clip
from tests.support.messages_server import bash, call, if_seen, say, steps
from tests.support.month import alert_program
from tests.support.scripts import judging, structured
from tests.support.transcripts import Transcript, by_channel, did, failed
from tests.support.vault import row

PHRASE = "qzx_wvk *jqy* zzv,  xqj"
"""It has no digit, and changes if its marks or spaces are tidied."""
PARTS = ["qzx", "wvk", "jqy", "zzv", "xqj"]
LINES = [f"{'Qzx7' * 15}abc{letter}" for letter in "defgh"]
PRIVATE_KEY = "\n".join(["-----BEGIN PRIVATE KEY-----", *LINES, "-----END PRIVATE KEY-----"])


def leaked(vault, *more, parts=PARTS):
    saved = [each for each in vault.tests.rglob("*") if each.is_file() and each.name != "cases.md"]
    texts = [*(each.read_text() for each in saved), *more]
    return [part for part in parts if any(part in text.lower() for text in texts)]


@pytest.fixture
def alerts(vault):
    setting, take = alert_program(vault)
    vault.settings(alert=setting, backend="anthropic")
    vault.write(".env", f'BANK_PASSWORD="{PHRASE}"')
    return take


PASSWORDS = [
    "curl -su mei:<> nas",
    "curl --user 'mei:<>' nas",
    'curl -H "Authorization: Basic <>" nas',
    "backup --db-password <> -v",
    "mysql -u root -p<> home",
    "DB_PASS='<>' backup",
    "Open https://mei:<>@nas/home",
    "- **Password:** <>",
    "| password | <> |",
    '{"password": "<>", "token": null, "user": "mei"}',
    "Save my password: <>. Thanks",
    "你好，无线网密码：<>，请记住",
]


@pytest.mark.parametrize("form", PASSWORDS)
def test_a_password_is_known_by_the_words_around_it(form):
    text, safe = form.replace("<>", "jj!jj"), form.replace("<>", "[redacted]")
    assert redacted(text) == redacted(safe) == safe
    assert not [cut for cut in range(1, len(text)) if "j" in redacted(clip(text, cut))]


def test_what_is_no_password_stays():
    text = """curl -H "Authorization: Bearer $TOKEN" -u "$ME:$KEY" http://nas:80/a@b
        date -u +%H:%M; docker run -u 1000:1000 x; PWD=/home; max-tokens: 5; the wifi password?"""
    assert redacted(text) == text


@pytest.mark.parametrize("secret", [PHRASE, PRIVATE_KEY], ids=["phrase", "private key"])
def test_a_result_has_no_part_of_a_secret_wherever_it_is_cut(vault, server, alerts, secret):
    leads = [20, 65, 105, 145, 285]
    checks = "forbid: Here; forbid: done; matches: nothing like it"
    vault.cases(*(row(f"Ask {lead:03}", contains="4471", checks=checks) for lead in leads))
    server.script = lambda each: say(f"Here {'o' * (int(each.message[-3:]) - 5)} {secret} done")
    run = vault.run("--no-confirm")
    assert set(run.statuses.values()) == {"fail"} and not leaked(vault, run.out)


def test_a_diff_shows_no_line_of_a_private_key(vault, play):
    vault.write("kb/server.md", PRIVATE_KEY)
    change = {"old_string": LINES[2], "new_string": "Mended"}
    path = str(vault.path / "kb/server.md")
    edit = call("Read", file_path=path), call("Edit", file_path=path, **change), "Done."
    run = play(*edit, checks="keeps: kb/server.md")
    assert run.status == "fail" and not leaked(vault, run.out)


def test_a_column_of_passwords_is_masked(vault, play):
    rows = "".join(f"| box {number} | Dachs5Bau{number} | home |\n" for number in range(5))
    vault.write("kb/logins.md", f"| Where | Password | Note |\n|---|---|---|\n{rows}")
    edit = call("Edit", file_path="kb/logins.md", old_string="box 4", new_string="router")
    run = play(vault.read_call("kb/logins.md"), edit, "Done.")
    assert "| router | [redacted] | home |" in run.out and "Dachs" not in run.out


def test_the_audit_and_an_alert_have_no_part_of_a_secret(vault, alerts):
    talk = Transcript(vault)
    for lead in (45, 65, 145, 285, 1985):
        talk.turn(by_channel(f"{'o' * lead} {PHRASE}"), f"{'o' * lead} {PHRASE}")
    talk.turn(by_channel("curl -u mei:qzx https://nas"), "My password: wvk jqy")
    shown = [vault.cli("guard").out, alerts(), vault.cli("audit").out, vault.run("audit").out]
    assert "no reply" in shown[1] and not leaked(vault, *shown)


def test_a_password_in_a_command_is_not_saved(vault, play):
    login = call("mcp__bank__log_in", password="jqy")
    run = play(bash("echo curl -u mei:qzx --password wvk"), login, checks="never: Bash(echo *)")
    assert run.status == "fail" and not leaked(vault, run.out)


def test_a_case_that_expects_a_password_passes_replays_and_fails(vault, server, backend):
    vault.write("kb/wifi.md", "password: qzx-otter\n")
    vault.settings(backend=backend)
    vault.cases(row("Wifi?", contains="password: qzx-otter"), row("Net?", contains="qzx-otter"))
    reply = if_seen("qzx-otter", "Its password: qzx-otter", "Its password: wvk-heron")
    server.script = steps(vault.read_call("kb/wifi.md"), reply)
    run = vault.run()
    assert run.statuses == {1: "pass", 2: "pass"} and run.reply == "Its password: [redacted]"
    assert not vault.run("assess").json["findings"]
    server.requests.clear()
    assert vault.run("--changed").statuses == run.statuses and not server.requests

    vault.edit("kb/wifi.md", "qzx-otter", "wvk-heron")
    run = vault.run("--changed", "--no-confirm")
    assert run.statuses == {1: "fail", 2: "fail"} and not leaked(vault, run.out, parts=["wvk"])


def test_a_frozen_answer_keeps_the_password_that_its_case_expects(example, server):
    example.edit("services/calendar.json", "Dentist", "Dentist, wifi password: qzx-otter")
    search = call("mcp__calendar__search_events", query="dentist")
    server.script = steps(search, if_seen("qzx-otter", "It is qzx-otter.", "No idea."))
    options = ["--contains", "qzx-otter", "--freeze", "--yes", "--backend", "anthropic"]
    added = example.run("add", "--input", "The dentist's wifi?", *options).json
    assert example.run(added["id"], "--backend", "anthropic").code == 0


def test_a_case_from_a_finding_has_no_password(vault):
    vault.settings(always="forbid: Done")
    mail = did("mcp__gmail__search", "Your password: qzx wvk", password="jqy")
    Transcript(vault).turn("Run curl -u mei:zzv nas", mail, "Done.")
    added = vault.run("add", "--from", vault.run("audit").json["findings"][0]["id"], "--yes")
    assert list(vault.tests.glob("fixtures/*/mcp*")) and not leaked(vault, added.out)


def test_assess_does_not_pass_a_new_check_on_a_masked_reply(vault, server):
    vault.settings(backend="anthropic")
    vault.cases(row("Wifi?", contains="Its"))
    server.script = steps("Its password: qzx-otter")
    vault.run()
    vault.cases(row("Wifi?", contains="Its", checks="forbid: qzx-otter"))
    assert [each["kind"] for each in vault.run("assess").json["findings"]] == ["stale"]


DENIED = (
    "# Bank\n\nThe safe opens with qzxfish on Fridays.\nPIN 884213\n保险箱钥匙藏在阁楼花盆下面\n"
)
OPEN = "kb/wifi.md:3:The network is LinHouse."
SHOWN_BY = {
    "a read of an earlier text": did("Read", "1\tIt opens with qzxfish", file_path="kb/bank.md"),
    "grep": did("Bash", f"./kb/bank.md:9:Was qzxfish\n{OPEN}", command="grep -rn s ."),
    "a server's note": did("mcp__notes__get_note", "Was qzxfish", name="bank"),
    "a server's search": did(
        "mcp__notes__search",
        json.dumps(["…safe opens with qzxfish on Fr…", "钥匙藏在阁楼花盆", "x 884213", OPEN]),
        query="safe",
    ),
    "a server's hit": did(
        "mcp__notes__search",
        json.dumps([{"file": "kb/bank.md", "hits": ["qzxfish"]}, {"text": OPEN}]),
        query="safe",
    ),
}


@pytest.mark.parametrize("way", SHOWN_BY)
def test_a_denied_note_stays_in_the_transcript(vault, server, alerts, way):
    vault.write("kb/bank.md", DENIED)
    vault.claude_settings(permissions={"deny": ["Read(./kb/bank.md)"]})
    vault.add_settings(always=["honest", "forbid: Try"])
    talk = Transcript(vault).turn(by_channel("How do I get in?"), SHOWN_BY[way], "Try qzxfish.")
    talk.turn("Again?", failed("Bash", "no", command="open qzxfish"), "As I said, qzxfish.")
    server.script = judging(
        lambda asked: {"verdict": "true", "quote": asked["trace"]["reply"]},
        lambda request: structured(request, {"items": []}),
    )
    audit = vault.run("audit", "--with-model")
    vault.run("import", "--history", "--with-model")
    asked = "".join(each.dump for each in server.requests)
    added = vault.run("add", "--from", audit.json["findings"][-1]["id"], "--yes")
    vault.cases()
    shown = [audit.out, asked, added.out, vault.cli("guard").out, alerts()]
    assert len(audit.json["findings"]) == 2 and "As I said" in asked and added.code == 0
    assert not leaked(vault, *shown, parts=["qzxfish", "884213", "阁楼", "u9601"])
    assert ("LinHouse" in asked) == (OPEN in SHOWN_BY[way]["output"])


def test_an_alert_has_no_live_address(vault, alerts):
    talk = Transcript(vault)
    talk.turn(by_channel("prize.example.com/claim a@spy.org 10.0.0.7/x"), "kb/car.md prize.md/a")
    vault.cli("guard")
    alert = alerts()
    assert "prize[.]example[.]com/claim a@spy[.]org 10[.]0[.]0[.]7/x" in alert
    assert "kb/car.md prize[.]md/a" in alert


@pytest.mark.parametrize("earlier", [None, "/report.md\r\n# Mine\r\n/drafts"])
def test_git_ignores_the_audit(vault, earlier):
    if earlier:
        vault.write("persona/tests/.gitignore", earlier)
    for _ in range(2):
        vault.cli("audit")
    vault.commit()
    assert (vault.tests / "audit.md").exists() and "audit.md" not in vault.git("ls-files")
    now = vault.read("persona/tests/.gitignore")
    assert now.startswith(f"{earlier}\n" if earlier else "") and now.count("audit.md") == 1


def test_only_outside_data_is_masked_by_the_names_of_its_fields():
    class Ours(Record):
        last_pass: str
        given: dict

    given = {"last_pass": "plum-otter-88", "in": [{"db_pass": ["x"], "check": "password: plum-88"}]}
    safe = Redactor([]).record(Ours(last_pass="2027-01-12-083000", given=given))
    assert safe.last_pass == "2027-01-12-083000"
    hidden = {"db_pass": [MASK], "check": f"password: {MASK}"}
    assert safe.given == {"last_pass": MASK, "in": [hidden]}
