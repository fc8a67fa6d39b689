"""Answers the programs that commands call: from a fixture, by a real run, or with a set clock."""

import ast
import asyncio
import marshal
import os
import shlex
import shutil
import socket
from collections.abc import Callable
from contextlib import chdir, closing, suppress
from functools import cached_property, partial

from assistant_test.actions.programs import OUTWARD
from assistant_test.actions.rules import Rule, matches_command, program_of
from assistant_test.assistant.assistant import Assistant
from assistant_test.assistant.redaction import Redactor
from assistant_test.data.conditions import OUTAGE
from assistant_test.data.trace import ProgramCall
from assistant_test.disk import files
from assistant_test.dryrun.files.effects import CommandChanges
from assistant_test.dryrun.inside.stand_in import SOCKET
from assistant_test.dryrun.system import fake_clock, process, seatbelt
from assistant_test.dryrun.system.command_setup import CommandSetup
from assistant_test.dryrun.system.isolation import Isolation
from assistant_test.dryrun.tools.fixtures import Fixtures
from assistant_test.errors import INSIDE_DRY_RUN, AttemptError, describe
from assistant_test.replay.traffic import ModelTraffic

Reply = tuple[str, int, list[list[str]]]
"""Output and an exit code; or else argument lists for the stand-in to try on the real program."""


class Programs:
    """Which programs get a stand-in in this run, and what each stand-in is told."""

    def __init__(
        self, assistant: Assistant, fixtures: Fixtures, isolation: Isolation, redactor: Redactor
    ) -> None:
        self._assistant = assistant
        self._fixtures = fixtures
        self._isolation = isolation
        self.redactor = redactor
        rules = map(Rule.parse, assistant.settings.allow)
        globs = (rule.inside or "" for rule in rules if rule.tool.lower() == "bash")
        self._allowed = list(filter(program_of, globs))
        outages = map(Rule.parse, assistant.conditions.outages)
        self._failing = [rule for rule in outages if rule.inside and rule.names("Bash")]

    @cached_property
    def answered(self) -> set[str]:
        """Those that a fixture, `allow` or an outage names."""
        globs = [*self._allowed, *(each.command for each in self._fixtures.by_tool.get("Bash", []))]
        globs += (rule.inside or "" for rule in self._failing)
        return set(filter(None, map(program_of, globs)))

    @cached_property
    def stand_ins(self) -> set[str]:
        names = self.answered | set(filter(shutil.which, OUTWARD))
        if self._assistant.settings.now or self._assistant.backend.has_model:
            names.add("date")
        return names | ({"mktemp"} if self._isolation is Isolation.SEATBELT else set())

    def serve(
        self,
        setup: CommandSetup,
        traffic: Callable[[], ModelTraffic],
        command_changes: CommandChanges,
    ) -> "asyncio.Task[None]":
        """Answer one attempt's stand-ins, until the task is cancelled."""
        listener = socket.socket(socket.AF_UNIX)
        with chdir(setup.stored):  # a socket's whole path may be too long
            listener.bind(SOCKET)
        listener.listen()
        listener.setblocking(False)

        async def converse(connection: socket.socket) -> None:
            reader, writer = await asyncio.open_unix_connection(sock=connection)
            with closing(writer), suppress(OSError, ValueError, SyntaxError):  # it was killed
                kind, *argv = map(str, ast.literal_eval((await reader.read()).decode()))
                reply = await self._reply(argv, setup, traffic()) if kind == "called" else None
                if kind == "missing" or (kind == "failed" and argv[1] in OUTWARD):
                    setup.log("missing" if kind == "missing" else "cut off", *argv)
                elif kind == "command begins":
                    command_changes.command_begins()
                elif kind == "command ends":
                    command_changes.command_ends()
                writer.write(marshal.dumps(reply))
                await writer.drain()

        async def accept() -> None:
            async with asyncio.TaskGroup() as group:
                while True:
                    connection, _ = await asyncio.get_running_loop().sock_accept(listener)
                    group.create_task(converse(connection))

        task = asyncio.create_task(accept())
        task.add_done_callback(lambda _: listener.close())
        return task

    async def answer(
        self, argv: list[str], traffic: ModelTraffic
    ) -> tuple[ProgramCall, str, int] | None:
        """From a fixture, or else from the real program if it is allowed."""
        command = " ".join(argv)
        if any(rule.matches_words(argv) for rule in self._failing):
            return ProgramCall(command=command, outcome="fixture"), f"{OUTAGE}\n", 1
        if fixture := self._fixtures.for_program(command):
            text = fixture.text.removesuffix("\n") + "\n" if fixture.text else ""
            return ProgramCall(command=command, outcome="fixture"), text, fixture.exit
        forms = [shlex.join(argv)]
        if not any(" " in word for word in argv):
            forms.append(command)
        allowed = any(matches_command(glob, form) for glob in self._allowed for form in forms)
        if allowed and (done := await traffic.outside(argv, partial(self._run_for_real, argv))):
            return ProgramCall(command=command, outcome="allowed"), *done
        return None

    async def _run_for_real(self, argv: list[str]) -> tuple[str, int] | None:
        assistant = self._assistant
        variables = {**os.environ, **assistant.config.env, INSIDE_DRY_RUN: "1"}
        name = str(assistant.project / argv[0]) if "/" in argv[0] else argv[0]
        if (program := shutil.which(name, path=variables.get("PATH"))) is None:
            return None
        if any(map(self._is_closed, argv[1:])):
            return "No such file or directory\n", 1
        try:
            done = await process.run([program, *argv[1:]], assistant.project, variables)
        except AttemptError as error:
            return f"{describe(error)}\n", 1
        output = done.stdout + (done.stderr if done.exit_code else "")
        lines = (line for line in output.splitlines(keepends=True) if not self._tells(line))
        return self.redactor.text("".join(lines)), done.exit_code

    def _is_closed(self, word: str) -> bool:
        assistant = self._assistant
        named = os.path.expanduser(word.rpartition("=")[2])
        paths = (base / named for base in (assistant.vault, assistant.project))
        return any(os.path.exists(path) and assistant.visibility.why_closed(path) for path in paths)

    def _tells(self, line: str) -> bool:
        """Outside the sandbox the cases are there to be found, as by Obsidian's own search."""
        return files.TESTS.as_posix() in line or any(row in line for row in self._rows_of_cases)

    @cached_property
    def _rows_of_cases(self) -> list[str]:
        path = self._assistant.tests / "cases.md"
        lines = files.read_text(path).splitlines() if path.is_file() else []
        return [line.strip() for line in lines if "|" in line and any(map(str.isdigit, line))]

    async def _reply(self, argv: list[str], setup: CommandSetup, traffic: ModelTraffic) -> Reply:
        if answered := await self.answer(argv, traffic):
            setup.log(answered[0].outcome, *argv)
            return answered[1], answered[2], []
        name, *arguments = argv
        attempts = [arguments]
        if name == "date" and (now := self._assistant.settings.now):
            attempts = fake_clock.pinned_date(arguments, now)
        elif name == "date":
            attempts = fake_clock.date_on(traffic.timeline, arguments)
        elif name == "mktemp" and self._isolation is Isolation.SEATBELT:
            attempts = [seatbelt.temporary_file(arguments, setup.folder.parent)]
        return "", 0, [[name, *each] for each in attempts]
