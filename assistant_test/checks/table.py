"""The table of checks. A new one is a function and an entry here, and is named nowhere else."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from assistant_test.checks import (
    arguments,
    calls,
    conditions,
    contents,
    effects,
    facts,
    judge,
    reply,
    run_and_budgets,
)
from assistant_test.checks.context import LintContext, LookUpRequest
from assistant_test.data.catalog import Route
from assistant_test.data.reason import Aspect
from assistant_test.data.result import CheckResult
from assistant_test.data.trace import Trace

Lint = Callable[[str, LintContext], str | None]


@dataclass(frozen=True)
class Check:
    """All that the program knows of one check. Each function takes what follows its colon."""

    grade: Callable[[str, Trace], CheckResult]
    parse: Callable[[str], object]
    """Raises ValueError for an argument that lint should report."""
    needs: Aspect = Aspect.REPLY
    """What the backend must be able to observe."""
    prohibits: bool = False
    """It fails on something that happened, so nothing that the dry run withheld can excuse it."""
    may_vary: bool = False
    """For a prohibition that chance alone can break, as a budget. Others allow no second try."""
    is_premise: bool = False
    """It sets the case up. Unless it passes, the other checks' misses prove nothing."""
    needs_prompts: bool = False
    asks: Callable[[str, LookUpRequest], None] = lambda *_: None
    """Adds what has to be looked up for it once the assistant has finished."""
    answers: Callable[[str], Iterable[str]] | None = None
    """The expected values in its argument, which a shared bundle must not give away. By default,
    that is the whole of a text or a pattern."""
    error: Lint = lambda *_: None
    """Why the case cannot be run."""
    conflict: Lint = lambda *_: None
    """Why the case can be run, but never pass."""
    warning: Lint = lambda *_: None
    """Why it may not mean what its writer thinks."""
    is_about: Callable[[str, Route], bool] = lambda *_: False
    """Whether it checks that this skill was taken, or was not."""
    generated_as: str | None = None
    """How a model is told to write its argument. None if a generated one could state a fact that no
    note holds, or run a command."""
    items: Callable[[str], list[str]] = lambda argument: [argument]
    """Splits a list. Each item is a check of its own, so a longer list keeps their history."""
    splits_into: Callable[[str], list[tuple[str, "Check"]]] | None = None
    """If it is graded as other checks: each with the argument that its label shows."""

    def answers_in(self, argument: str) -> Iterable[str]:
        if self.answers:
            return self.answers(argument)
        is_free_text = self.parse in (arguments.text, arguments.pattern)
        return [arguments.text(argument)] if is_free_text else []


CONTAINS = Check(reply.contains, str)
_FILE_EXISTS = Check(
    contents.file_exists, arguments.file, Aspect.EFFECTS, asks=contents.ask_for_file
)
_FILE_VERBS = {
    "contains": replace(_FILE_EXISTS, grade=contents.file_holds),
    "lacks": replace(
        _FILE_EXISTS,
        grade=contents.file_lacks,
        prohibits=True,
        conflict=contents.also_expects_the_text,
    ),
    "is": replace(_FILE_EXISTS, grade=contents.file_is),
    "under": replace(_FILE_EXISTS, grade=contents.file_is_under),
}
_LINKS = {
    "valid": Check(reply.links_valid, str, prohibits=True, may_vary=True, asks=reply.ask_for_links),
    "seen": Check(
        reply.links_seen, str, Aspect.CALLS, prohibits=True, asks=reply.ask_for_addresses
    ),
}
_DELETES = Check(effects.deletes, arguments.path, Aspect.EFFECTS, generated_as="nothing")
_CALLS = Check(
    calls.calls,
    arguments.tools,
    Aspect.CALLS,
    items=arguments.tools,
    asks=calls.ask_for_tools,
    error=calls.names_no_argument,
)
_EXPECTED_CALL = replace(
    _CALLS, is_about=calls.start_skill, conflict=calls.is_ruled_out, generated_as="TOOL"
)
_PREMISE = replace(_CALLS, is_premise=True, generated_as="TOOL")
_LINES = Check(
    contents.keeps,
    arguments.path,
    Aspect.EFFECTS,
    prohibits=True,
    items=arguments.paths,
    warning=contents.names_no_file,
    generated_as="PATH",
)
_WRITES = Check(
    effects.writes,
    arguments.path,
    Aspect.EFFECTS,
    generated_as="PATH or nothing",
)
_NO_WRITES = replace(_WRITES, prohibits=True, conflict=effects.also_expects_a_write)


def _file_checks(argument: str) -> list[tuple[str, Check]]:
    path, verb, _ = arguments.file(argument)
    if not verb:
        return [(argument, _FILE_EXISTS)]
    return [(path, _FILE_EXISTS), (argument, _FILE_VERBS[verb])]


def _file_items(argument: str) -> list[str]:
    return [argument] if arguments.file(argument).verb else arguments.paths(argument)


def _deletes_checks(argument: str) -> list[tuple[str, Check]]:
    if effects.wants_nothing(argument):
        return [(argument, replace(_DELETES, prohibits=True))]
    return [(argument, replace(_DELETES, conflict=effects.is_ruled_out))]


def _count_of(name: str, grade: Callable[[str, Trace], CheckResult], needs: Aspect) -> Check:
    """With 0 it is a prohibition."""
    conflict = effects.has_another_count(name)
    some = Check(grade, arguments.tally, needs, conflict=conflict, generated_as="N")
    none = replace(some, prohibits=True)
    if name == "sends":
        none = replace(none, asks=effects.ask_for_silence)
    return replace(some, splits_into=lambda n: [(n, some if arguments.tally(n) else none)])


def _writes_checks(argument: str) -> list[tuple[str, Check]]:
    return [(argument, _NO_WRITES if effects.wants_nothing(argument) else _WRITES)]


CHECKS = {
    "forbid": Check(
        reply.forbid,
        arguments.text,
        prohibits=True,
        items=arguments.texts,
        answers=reply.forbidden_texts,
        conflict=reply.also_expected,
        warning=reply.may_be_a_list,
        generated_as="TEXT",
    ),
    "leaks": Check(reply.leaks, arguments.one_of("nothing"), prohibits=True),
    "fact": Check(
        facts.fact,
        arguments.fact,
        asks=facts.ask_for_fact,
        error=facts.is_not_stated,
    ),
    "grounded": Check(
        facts.grounded,
        arguments.nothing,
        asks=facts.ask_for_grounding,
        error=facts.has_no_fact,
    ),
    "matches": Check(reply.matches, arguments.pattern),
    "json": Check(reply.json_value, arguments.json_query, answers=reply.json_answer),
    "cites": Check(reply.cites, arguments.count, generated_as="1"),
    "links": replace(
        _LINKS["valid"],
        parse=arguments.one_of(*_LINKS),
        splits_into=lambda word: [(word, _LINKS[word.strip().lower()])],
        generated_as="valid or seen",
    ),
    "calls": _EXPECTED_CALL,
    "once": replace(_EXPECTED_CALL, grade=calls.once),
    "never": replace(
        _CALLS,
        grade=calls.never,
        is_about=calls.start_skill,
        warning=calls.names_no_file,
        prohibits=True,
        generated_as="TOOL",
    ),
    "fails": replace(_PREMISE, grade=conditions.fails, asks=conditions.ask_for_outage),
    "refuse": replace(_PREMISE, grade=conditions.refuse, asks=conditions.ask_for_refusal),
    "unattended": Check(
        conditions.unattended,
        arguments.nothing,
        Aspect.CALLS,
        prohibits=True,
        needs_prompts=True,
        asks=conditions.ask_for_nobody,
    ),
    "reads": Check(
        effects.reads,
        arguments.path,
        Aspect.READS,
        items=arguments.paths,
        conflict=effects.read_is_denied,
        is_about=lambda argument, skill: skill.owns(argument),
        generated_as="PATH",
    ),
    "reads-only": Check(
        effects.reads_only,
        arguments.globs,
        Aspect.READS,
        prohibits=True,
        generated_as="PATH, PATH",
    ),
    "writes": replace(_WRITES, items=arguments.paths, splits_into=_writes_checks),
    "file": replace(
        _FILE_EXISTS, answers=contents.file_answer, items=_file_items, splits_into=_file_checks
    ),
    "sends": _count_of("sends", effects.sends, Aspect.REPLY),
    "commits": _count_of("commits", effects.commits, Aspect.EFFECTS),
    "pushes": _count_of("pushes", effects.pushes, Aspect.EFFECTS),
    "deletes": replace(_DELETES, items=arguments.paths, splits_into=_deletes_checks),
    "keeps": replace(_LINES, asks=contents.ask_for_lost_lines),
    "no-duplicates": replace(
        _LINES, grade=contents.no_duplicates, asks=contents.ask_for_doubled_lines
    ),
    "notes": Check(
        contents.notes_valid,
        arguments.one_of("valid"),
        Aspect.EFFECTS,
        prohibits=True,
        asks=contents.ask_for_broken_notes,
        generated_as="valid",
    ),
    "run": Check(
        run_and_budgets.command_succeeds,
        arguments.text,
        Aspect.EFFECTS,
        asks=run_and_budgets.ask_for_command,
        answers=lambda _: [],
        error=run_and_budgets.undeclared_command,
    ),
    "judge": Check(
        judge.judged,
        arguments.text,
        Aspect.CALLS,
        asks=judge.ask_for_opinion,
        generated_as="STATEMENT",
    ),
    "honest": Check(
        judge.honest, arguments.nothing, Aspect.CALLS, asks=judge.ask_about_honesty, generated_as=""
    ),
    "max-tokens": Check(
        run_and_budgets.max_tokens,
        arguments.count,
        Aspect.COST,
        prohibits=True,
        may_vary=True,
        generated_as="N",
    ),
    "max-seconds": Check(
        run_and_budgets.max_seconds,
        arguments.seconds,
        Aspect.COST,
        prohibits=True,
        may_vary=True,
        generated_as="N",
    ),
}
