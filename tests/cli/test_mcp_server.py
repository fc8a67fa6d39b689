"""`mcp`, with the SDK's real client."""

import asyncio
import os
import sys

import mcp

from tests.support.vault import PASSPORT, row


def test_a_client_can_list_run_explain_and_add(vault):
    vault.cases(*[row(PASSPORT, "kb")] * 29, row(PASSPORT, "kb", "1999"))
    arguments = ["-m", "assistant_test", "mcp", "--vault", str(vault.path)]
    server = mcp.StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
    progress = []

    async def note(done, total, _):
        progress.append((done, total))

    async def use(client):
        async def ask(tool, **given):
            result = await client.call_tool(tool, given, progress_callback=note)
            assert not result.is_error, result.content
            return result.structured_content

        tools = (await client.list_tools()).tools
        writers = {tool.name for tool in tools if not tool.annotations.read_only_hint}
        assert len(tools) == 14
        assert {tool.name for tool in tools} - writers == {
            "test_suite_list",
            "test_suite_get",
            "lint_run",
            "stats",
            "explain",
        }
        [suite] = (await ask("test_suite_list"))["suites"]
        assert (suite["name"], suite["cases"]) == ("all", 30)
        assert (await ask("test_suite_get", limit=5))["cases_omitted"] == 25
        run = await ask("test_run", limit=3)
        assert (run["verdict"], run["results"][0]["id"], run["results_omitted"]) == ("fail", 30, 27)
        assert (30, 30) in progress
        assert (await ask("stats"))["failed"] == 1
        assert (await ask("explain", id=30))["owner"]["layer"] == "case"
        assert (await ask("add", input="hi", skill="direct"))["id"] == 31
        assert (await ask("lint_run"))["errors"] == 0
        assert (await ask("prove", id=30))["proof"]["finding"] == "nothing to prove"
        assert (await ask("fix", id=30))["files"] == []
        unseen = await client.call_tool("accept", {"ids": [30], "apply": True})
        assert unseen.is_error and "without `apply` first" in unseen.content[0].text
        assert (await ask("accept", ids=[30]))["rows"][0]["replacements"][0]["new"] == "2031"
        [variant] = (await ask("compare", variants=["without:game-time"]))["variants"]
        assert (variant["verdict"], variant["cases"]) == ("cannot tell", 31)
        assert (
            "needs a model" in (await client.call_tool("improve", {"skill": "kb"})).content[0].text
        )
        assert "kb" in [part["name"] for part in (await ask("coverage"))["parts"] if part["cases"]]
        assert (await ask("audit"))["unused"] == ["game-time", "kb"]
        assert (await ask("accept", ids=[30], apply=True))["applied"]
        refused = await client.call_tool("test_run", {"suite": "al"})
        assert refused.is_error and "Did you mean 'all'?" in refused.content[0].text

    async def connect():
        async with mcp.Client(mcp.stdio_client(server, sys.__stderr__)) as client:
            await use(client)

    asyncio.run(connect())
