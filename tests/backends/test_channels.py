"""A channel is how the assistant speaks, and testing it leaves the live bot alone."""

import json
import re

import pytest

from tests.support.live_bot import TOKEN, add_channel, add_channel_plugin, reply, running_bot
from tests.support.messages_server import call, steps, use
from tests.support.scenes import Scene, furnish, play_scenes, read
from tests.support.vault import row

SETTINGS = "persona/tests/settings.md"
KB, BIKE, OK = use("kb"), read("kb/bike.md"), "The code is 4471."


@pytest.fixture(autouse=True)
def bot(server):
    with running_bot() as process:
        yield
        assert process.poll() is None and not server.strays
        assert not any(TOKEN in each.dump for each in server.requests)


def edited(text):
    return call("mcp__telegram__edit_message", chat_id="100200300", message_id="2", text=text)


def test_only_what_is_sent_is_the_answer(vault, server, backend, sandbox):
    furnish(vault, channel="telegram", allow=["mcp__telegram__*"])
    add_channel(vault, server.url, "needs-token")
    react = call("mcp__telegram__react", chat_id="100200300", message_id="1", emoji="👍")
    scenes = {
        "replied": Scene("pass", [KB, BIKE, reply(OK), "Sent."], "kb", "4471"),
        "never replied": Scene("fail", [KB, BIKE, OK], "kb", "4471", says="sent nothing"),
        "silent, with no wording asked": Scene(
            "fail", [OK], checks="writes: nothing", says="the user saw none"
        ),
        "reacted": Scene("pass", [react, "Done."], checks="writes: nothing"),
        "reacted, and no more": Scene("fail", [react, OK], "", "4471"),
        "replied wrongly": Scene("fail", [KB, BIKE, reply("It is 9999."), OK], "kb", "4471"),
        "edited": Scene("pass", [reply("Looking..."), KB, edited(OK), "Done."], "kb", "4471"),
        "edited away": Scene("fail", [reply(OK), edited("It is 9999."), "Done."], "", "4471"),
        "edited too late": Scene("fail", [reply(OK), edited("No."), "Ok."], checks="forbid: 4471"),
        "asked": Scene(
            "pass", [reply("Which bike?"), "Asked.", reply(OK), "Sent."], "", "4471", "answer: Red"
        ),
        "only routed": Scene("pass", [KB], "kb"),
        "typed": Scene("pass", [OK], "kb", "4471", message="/kb bike"),
        "never really called": Scene(
            "pass", [call("mcp__telegram__get_updates"), reply(OK), "Sent."], "", "4471"
        ),
    }
    if backend == "claude-code":  # the others differ from these only in their words
        needed = ("replied", "never replied", "edited", "asked", "typed", "never really called")
        scenes = {name: scenes[name] for name in (*needed, "edited too late", "only routed")}
    run = play_scenes(vault, server, backend, scenes)
    assert not any("really ran" in each.dump for each in server.requests)
    assert run.effects(1) == [("send", OK)] and "stood in" not in run.warnings


def test_with_no_setting_a_reply_is_still_a_send(vault, server, backend, sandbox):
    furnish(vault)
    add_channel(vault, server.url)
    vault.edit(SETTINGS, "send:\n", "send:\n- mcp__gmail__send_message\n")
    mail = call("mcp__gmail__send_message", to="landlord@example.com", body="Thursday suits us")
    scenes = {
        "unused": Scene("pass", [KB, BIKE, OK], "kb", "4471"),
        "replied": Scene("pass", [reply(OK), "Sent."], "direct", "4471"),
        "a tool that is named": Scene("pass", [mail, "Done."], "", "Thursday"),
        "to whom it went": Scene("fail", [mail, "Done."], checks="forbid: landlord@"),
    }
    play_scenes(vault, server, backend, scenes)
    assert not any("<channel" in each.message for each in server.requests)


def test_a_tool_under_notify_does_not_replace_the_answer(vault, server, play, sandbox):
    add_channel(vault, server.url)
    vault.settings(notify=["mcp__telegram__reply"])
    assert play(reply("Looking..."), OK, contains="4471, Looking").status == "pass"


def test_a_message_and_its_picture_arrive_as_the_plugin_delivers_them(
    vault, server, backend, sandbox
):
    add_channel_plugin(vault, server.url, "undeclared")
    vault.write("photo.png", b"\x89PNG")
    vault.settings(backend=backend, channel="telegram@home", now="2026-04-25T09:00:00-04:00")
    vault.cases(row("What is this?", "", "cat", checks="attach: photo.png"))
    server.script = steps(reply("A cat.", "plugin_telegram_telegram"), "Sent.")
    assert vault.run().status == "pass"
    assert re.fullmatch(
        r'<channel source="plugin:telegram:telegram" chat_id="\d+" message_id="1" user="owner" '
        r'ts="2026-04-25T13:00:00.000Z" image_path="/\S+/photo.png">\nWhat is this\?\n</channel>',
        server.requests[0].message,
    )
    assert vault.run("--offline").code == 0


@pytest.mark.parametrize(
    ("name", "arguments"), [("chat", ["no-tools"]), ("telegram", ["undeclared", "no-tools"])]
)
def test_one_that_lists_no_tools_still_gets_no_network(
    vault, server, play, sandbox, name, arguments
):
    add_channel(vault, server.url, *arguments, name=name)
    run = play(reply(OK, name), "Sent.", contains="4471")
    assert run.status == "pass" and "usual tools of a channel stood in" in run.warnings


@pytest.mark.parametrize(
    ("name", "tools"),
    [
        ("discord", {"reply", "edit_message", "react", "fetch_messages", "download_attachment"}),
        ("imessage", {"reply", "chat_messages"}),
    ],
)
def test_the_tools_that_stand_in_are_its_own_plugins(vault, server, play, no_sandbox, name, tools):
    add_channel(vault, server.url, name=name)
    vault.settings(channel=name)
    assert play(reply(OK, name), "Sent.", contains="4471").status == "pass"
    offered = {each for each in server.requests[0].tools if each.startswith("mcp__")}
    assert offered == {f"mcp__{name}__{each}" for each in tools}


def test_with_no_sandbox_it_is_never_started(vault, server, play, no_sandbox):
    add_channel(vault, server.url)
    vault.settings(channel="telegram", unsandboxed=["telegram"])
    run = play(reply(OK), "Sent.", contains="4471")
    assert run.status == "pass" and "was not started: it is a channel" in run.warnings


@pytest.mark.parametrize("isolation", ["sandbox", "macos"])
def test_doctor_leaves_it_alone_and_advises_the_setting(vault, server, request, isolation):
    request.getfixturevalue(isolation)
    add_channel(vault, server.url)
    before, checkup = vault.snapshot(), vault.run("doctor")
    [said] = [each for each in checkup.json["checks"] if each["name"] == "mcp telegram"]
    assert checkup.code == 0 and vault.snapshot() == before
    assert "add `channel: telegram`" in said["message"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "\ufeff---\r\njobs: 2 # mine\r\n---\r\n",
            "\ufeff---\r\nchannel: telegram\r\njobs: 2 # mine\r\n---\r\n",
        ),
        ("Only words.\n", "---\nchannel: telegram\n---\nOnly words.\n"),
        ("---\nchannel:\n---\n", "---\nchannel:\n---\n"),
    ],
)
def test_init_sets_the_channel_and_keeps_every_other_byte(vault, server, before, after):
    add_channel_plugin(vault, server.url)
    vault.write(SETTINGS, before)
    assert vault.run("init").code == vault.run("init").code == 0
    assert vault.read(SETTINGS) == after


def test_a_channel_that_does_not_exist_is_named(vault, server):
    add_channel(vault, server.url)
    vault.settings(backend="anthropic", channel="telegrm")
    vault.cases(row("hi", "direct"))
    refused = vault.run()
    assert refused.code == 2 and "Did you mean 'telegram'?" in json.loads(refused.out)["error"]
