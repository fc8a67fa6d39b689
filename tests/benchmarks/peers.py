"""What the product is measured against: python -m tests.benchmarks.peers NAME REQUESTS.json"""

import asyncio
import json
import shutil
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

JOBS = 8


async def in_parallel(work, items, jobs=JOBS):
    queue = iter(items)

    async def worker():
        for item in queue:
            await work(item)

    await asyncio.gather(*(worker() for _ in range(jobs)))


async def bare_sdk(requests):
    import anthropic

    async with anthropic.AsyncAnthropic() as client:
        await in_parallel(lambda request: client.messages.create(**request), requests)


async def evaluate(route, requests):
    from pydantic_evals import Case, Dataset
    from pydantic_evals.evaluators import EqualsExpected

    cases = [Case(inputs=request, expected_output="kb") for request in requests]
    dataset = Dataset(name="routing", cases=cases, evaluators=[EqualsExpected()])
    report = await dataset.evaluate(route, max_concurrency=JOBS)
    assert not report.failures and report.averages().assertions == 1
    report.print()


async def evals_on_the_sdk(requests):
    import anthropic

    async def route(request):
        return (await client.messages.create(**request)).content[0].input["skill"]

    async with anthropic.AsyncAnthropic() as client:
        await evaluate(route, requests)


async def evals_on_an_agent(requests):
    from pydantic import BaseModel
    from pydantic_ai import Agent, ToolOutput

    class Choice(BaseModel):
        skill: str

    first = requests[0]
    agent = Agent(
        f"anthropic:{first['model']}",
        instructions=first["system"][0]["text"],
        output_type=ToolOutput(Choice, name="Skill", description=first["tools"][0]["description"]),
    )

    async def route(request):
        return (await agent.run(request["messages"][0]["content"])).output.skill

    await evaluate(route, requests)


async def process_per_case(messages):
    from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, HookMatcher

    async def defer(*_):
        return {
            "hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "defer"}
        }

    options = ClaudeAgentOptions(
        system_prompt={"type": "preset", "preset": "claude_code"},
        setting_sources=["project"],
        hooks={"PreToolUse": [HookMatcher(hooks=[defer])]},
        extra_args={"no-session-persistence": None},
    )

    async def route(message):
        async with ClaudeSDKClient(options) as client:
            await client.query(message)
            assert [each async for each in client.receive_response()][-1].deferred_tool_use

    await in_parallel(route, messages)


async def bare_claude(messages):
    """Each in a folder of its own, since its writes are real."""
    [package] = find_spec("claude_agent_sdk").submodule_search_locations

    async def chat(message):
        with tempfile.TemporaryDirectory() as folder:
            shutil.copytree(".", folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("tests"))
            process = await asyncio.create_subprocess_exec(
                *(f"{package}/_bundled/claude", "-p", message, "--allowedTools", "Bash,Edit,Skill"),
                cwd=folder,
                stdin=asyncio.subprocess.DEVNULL,
            )
            assert await process.wait() == 0
            assert "keys" in Path(folder, "persona/tasks.md").read_text()

    await in_parallel(chat, messages, jobs=4)


if __name__ == "__main__":
    asyncio.run(globals()[sys.argv[1]](json.loads(Path(sys.argv[2]).read_bytes())))
