"""Adapters fetch what a skill would read: notes, its own script's output, or a tool's answer."""

import asyncio
from functools import partial
from typing import Any

from assistant_test.actions.rules import tool_name
from assistant_test.actions.tools import WEB_TOOLS
from assistant_test.assistant.assistant import Assistant
from assistant_test.assistant.redaction import map_text
from assistant_test.backends.local.index import VERSION, PassageIndex
from assistant_test.data.catalog import DIRECT
from assistant_test.data.conversation import Message
from assistant_test.data.problem import Problem
from assistant_test.data.reason import AFTER_ROUTING, Blame, Impact, Reason
from assistant_test.data.trace import Effect, Trace
from assistant_test.disk import files
from assistant_test.dryrun import slow_work
from assistant_test.dryrun.dry_run import UNSANDBOXED_ADVICE, DryRun
from assistant_test.dryrun.files.effects import without_repeats
from assistant_test.dryrun.sandbox import Sandbox
from assistant_test.dryrun.tools.policy import ToolPolicy, allow_advice
from assistant_test.errors import AttemptError
from assistant_test.router.words import foreign_script
from assistant_test.settings.schema import Adapter
from assistant_test.text.strings import excerpt

_DEFAULT_NOTES = {
    "kb": ["kb"],
    "memory": ["persona/MEMORY.md"],
    "task": ["persona/tasks.md"],
    DIRECT: ["persona/USER.md", "persona/IDENTITY.md"],
}


def adapter_for(assistant: Assistant, route: str) -> Adapter | None:
    if route in assistant.adapters:
        return assistant.adapters[route]
    notes = _DEFAULT_NOTES.get(route.casefold())
    return Adapter(notes=notes) if notes else None


def no_adapter(route: str) -> str:
    return (
        f"the local backend has no adapter for {route}. Add one under `adapters` in settings.md, "
        "or use --backend claude-code"
    )


class Adapters:
    """Answers for a skill without a model, from the notes, script or tool that settings name."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._assistant = sandbox.assistant
        self._indexes: dict[tuple[str, ...], PassageIndex | None] = {}
        self._unreadable: dict[str, str] = {}
        """The notes that a search had to skip, each with the reason."""
        self._indexing = asyncio.Lock()

    async def answer(self, route: str, message: str, dry_run: DryRun) -> Trace:
        """The part of a trace that comes after the route."""
        adapter = adapter_for(self._assistant, route)
        if adapter is None:
            [gap] = _gap(no_adapter(route)).reasons
            return Trace(reasons=[gap.model_copy(update={"in_general": no_adapter("them")})])
        if adapter.script is not None:
            return await self._script(adapter, adapter.script, message, dry_run)
        if adapter.tool is not None:
            return await self._tool(adapter.tool, _fill(adapter.arguments, message), dry_run)
        return await self._notes(adapter.notes or [], message, dry_run)

    def close(self) -> None:
        for index in filter(None, self._indexes.values()):
            index.close()

    async def _notes(self, patterns: list[str], message: str, dry_run: DryRun) -> Trace:
        with dry_run.clock.stopped():
            async with self._indexing:
                if (key := tuple(patterns)) not in self._indexes:
                    self._indexes[key] = await slow_work.run(partial(self._index, key))
        if (index := self._indexes[key]) is None:
            gap = f"no note matches {', '.join(patterns)}. Name the right ones under `adapters`"
            return _gap(gap, searched=patterns)
        # A skill reads a note that it names in full, so some of it is shown whatever is asked.
        named = all(pattern.endswith(".md") and "*" not in pattern for pattern in patterns)
        passages, unreadable = index.best(message, fill=named), self._unreadable
        script = None if passages else foreign_script(message, index.scripts)
        if passages and passages[0].note in unreadable:
            raise AttemptError(unreadable[passages[0].note])
        doubts = [f"the notes have no {script} text; use a model backend"] if script else []
        doubts += (unreadable[each.note] for each in passages if each.note in unreadable)
        passages = [each for each in passages if each.note not in unreadable]
        return Trace(
            reply="\n\n".join(map(str, passages)),
            reads=list(dict.fromkeys(passage.note for passage in passages)),
            searched=patterns,
            reasons=[Reason.of(Impact.DOUBT, Blame.SET_UP, text, AFTER_ROUTING) for text in doubts],
        )

    def _index(self, patterns: tuple[str, ...]) -> PassageIndex | None:
        assistant, is_closed = self._assistant, self._sandbox.mounts.closed_notes()
        names = [
            name
            for name in assistant.notes.matching(patterns)
            if (name.endswith((".md", ".txt")) or name in patterns) and not is_closed(name)
        ]
        if not names:
            return None
        is_lasting = assistant.tests.is_relative_to(assistant.vault)  # not so with --at
        stored = files.cache_entry("index", str([VERSION, assistant.vault, patterns]))
        index = PassageIndex(
            assistant.notes, stored if is_lasting and not assistant.patch else None
        )
        if is_lasting and assistant.patch:
            index.start_from(stored)
        index.update(names, partial(slow_work.go_on, "Indexing notes"))
        self._unreadable |= index.unreadable
        for name, why in index.unreadable.items():
            self._sandbox.report([Problem.warning(name, None, why)])
        return index

    async def _script(
        self, adapter: Adapter, argv: list[str], message: str, dry_run: DryRun
    ) -> Trace:
        await dry_run.prepare()
        if (why := dry_run.why_no_commands()) and not adapter.unsandboxed:
            return _gap(f"the script was not run because {why}. {UNSANDBOXED_ADVICE}")
        finished = await dry_run.run(_fill(dry_run.declared(argv), message), "owner")
        seen = dry_run.observe(output=finished.output)
        # With no model, the route owes nothing to what the script met.
        reasons = [each.after_routing() for each in seen.all_reasons]
        if finished.exit_code:
            last_words = excerpt(finished.output.rpartition("\n")[2], 200)
            fault = f"the script exited with {finished.exit_code}: {last_words}"
            reasons.append(Reason.of(Impact.FAULT, Blame.SKILL, fault))
        sent, printed = seen.sent_by_owner, finished.stdout.strip()
        sends = (Effect(kind="send", target=each.text) for each in sent)
        said = [Message(by=each.by, text=each.text) for each in sent]
        return Trace(
            reply="\n\n".join(each.text for each in sent if each.by == "send") or printed,
            conversation=[*said, Message(by="assistant", text=printed)] if said else None,
            drafts=[word for each in sent for word in each.arguments],
            programs=seen.programs,
            effects=without_repeats(
                [*dry_run.file_effects(), *dry_run.git_effects(), *seen.effects, *sends]
            ),
            ran_commands=True,
            reasons=reasons,
        )

    async def _tool(self, name: str, arguments: dict[str, Any], dry_run: DryRun) -> Trace:
        policy = ToolPolicy(dry_run, self._sandbox.tools, routing_only=False)
        if refusal := policy.refusal(name, arguments):
            return Trace(reply="", reasons=[Reason.of(Impact.FAULT, Blame.SET_UP, refusal)])
        decision = await policy.reach_out(name, arguments)
        if decision.outcome == "failed":
            raise AttemptError(f"{name} failed: {excerpt(decision.answer or '', 200)}", Blame.TOOL)
        if decision.outcome != "withheld" and decision.answer is not None:
            return Trace(reply=decision.answer, used_live_data=policy.log.used_live_data)
        servers = self._sandbox.tools.servers
        if await servers.find(name):
            return _gap(allow_advice(name), Blame.FIXTURE, effects=policy.log.effects)
        for server, failure in servers.failures.items():
            if not name.startswith(tool_name(server, "")):
                continue
            if servers.listings[server].is_refused:
                return _gap(failure)
            raise AttemptError(failure, Blame.TOOL)
        lack = "the local backend cannot reach the web" if name in WEB_TOOLS else "no server has it"
        text = f"{name} has no recorded answer for this, and {lack}"
        return _gap(f"{text}. Add one to fixtures/{name}.json", Blame.FIXTURE)


def _gap(text: str, owner: Blame = Blame.SET_UP, **observed: Any) -> Trace:
    return Trace(reasons=[Reason.of(Impact.GAP, owner, text)], **observed)


def _fill(template: Any, message: str) -> Any:
    return map_text(template, lambda _, text: text.replace("{message}", message))
