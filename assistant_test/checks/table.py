"""The table of checks. A new one is a function and an entry here."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

from assistant_test.checks import arguments, calls, contents, effects, facts, judge, reply
from assistant_test.data.catalog import Route
from assistant_test.data.reason import Aspect
from assistant_test.data.result import CheckResult
from assistant_test.data.trace import Trace


def _whole(argument: str) -> list[str]:
    return [argument]


@dataclass(frozen=True)
class Check:
    """How one check is read and graded. Each function takes what follows its colon."""

    grade: Callable[[str, Trace], CheckResult]
    parse: Callable[[str], object]
    """Raises ValueError for an argument that lint should report."""
    needs: Aspect = Aspect.REPLY
    """What the backend must be able to observe."""
    prohibits: bool = False
    """It fails on something that happened, so nothing that the dry run withheld can excuse it."""
    prohibits_if: Callable[[str], bool] = lambda _: False
    """The same for some arguments only, as in `writes: nothing`."""
    may_vary: bool = False
    """For a prohibition that chance alone can break, as a budget. Others allow no second try."""
    is_premise: bool = False
    """It sets the case up. Unless it passes, the other checks' misses prove nothing."""
    needs_prompts: bool = False
    answers: Callable[[str], Iterable[str]] | None = None
    """The expected values in its argument, which a shared bundle must not give away. By default,
    that is the whole of a text or a pattern."""
    is_about: Callable[[str, Route], bool] = lambda *_: False
    """Whether it checks that this skill was taken, or was not."""
    generated_as: str | None = None
    """How a model is told to write its argument. None if a generated one could state a fact that no
    note holds, or run a command."""
    items: Callable[[str], list[str]] = _whole
    """Splits a list. Each item is a check of its own, so a longer list keeps their history."""
    splits_into: Callable[[str], list[tuple[str, "Check"]]] | None = None
    """If it is graded as other checks: each with the argument that its label shows."""

    def answers_in(self, argument: str) -> Iterable[str]:
        if self.answers:
            return self.answers(argument)
        is_free_text = self.parse in (arguments.text, arguments.pattern)
        return [arguments.text(argument)] if is_free_text else []

    def parts_for(self, item: str) -> list[tuple[str, "Check"]]:
        if self.splits_into:
            return self.splits_into(item)
        return [(item, replace(self, prohibits=True) if self.prohibits_if(item) else self)]


# The families of checks, each with what its members have in common.
_of_tools = partial(
    Check, parse=arguments.tools, items=arguments.tools, needs=Aspect.CALLS, generated_as="TOOL"
)
_of_paths = partial(
    Check, parse=arguments.path, items=arguments.paths, needs=Aspect.EFFECTS, generated_as="PATH"
)
_of_changes = partial(_of_paths, prohibits_if=arguments.is_nothing)
_count = partial(Check, parse=arguments.tally, prohibits_if=arguments.is_zero, generated_as="N")
_budget = partial(Check, needs=Aspect.COST, prohibits=True, may_vary=True, generated_as="N")

CONTAINS = Check(reply.contains, str)
_FILE = Check(contents.file_exists, arguments.file, Aspect.EFFECTS)
_FILE_VERBS = {
    "contains": replace(_FILE, grade=contents.file_holds),
    "lacks": replace(_FILE, grade=partial(contents.inspected, "file"), prohibits=True),
    "is": replace(_FILE, grade=contents.file_is),
    "under": replace(_FILE, grade=contents.file_is),
}
_LINKS = {
    "valid": Check(reply.links_valid, str, prohibits=True, may_vary=True),
    "seen": Check(reply.links_seen, str, Aspect.CALLS, prohibits=True),
}


def _file_checks(argument: str) -> list[tuple[str, Check]]:
    path, verb, _ = arguments.file(argument)
    if not verb:
        return [(argument, _FILE)]
    return [(path, _FILE), (argument, _FILE_VERBS[verb])]


CHECKS = {
    "forbid": Check(
        reply.forbid,
        arguments.text,
        prohibits=True,
        items=arguments.texts,
        answers=lambda argument: map(arguments.text, arguments.texts(argument)),
        generated_as="TEXT",
    ),
    "leaks": Check(reply.leaks, arguments.one_of("nothing"), prohibits=True),
    "fact": Check(facts.fact, arguments.fact),
    "grounded": Check(facts.grounded, arguments.nothing),
    "matches": Check(reply.matches, arguments.pattern),
    "json": Check(reply.json_value, arguments.json_query, answers=reply.json_answer),
    "cites": Check(reply.cites, arguments.count, generated_as="1"),
    "links": replace(
        _LINKS["valid"],
        parse=arguments.one_of(*_LINKS),
        splits_into=lambda word: [(word, _LINKS[word.lower()])],
        generated_as="valid or seen",
    ),
    "calls": _of_tools(calls.calls, is_about=calls.starts_skill),
    "once": _of_tools(calls.once, is_about=calls.starts_skill),
    "never": _of_tools(calls.never, is_about=calls.starts_skill, prohibits=True),
    "fails": _of_tools(calls.fails, is_premise=True),
    "refuse": _of_tools(calls.refuse, is_premise=True),
    "unattended": Check(
        calls.unattended, arguments.nothing, Aspect.CALLS, prohibits=True, needs_prompts=True
    ),
    "reads": _of_paths(
        effects.reads, needs=Aspect.READS, is_about=lambda path, skill: skill.owns(path)
    ),
    "reads-only": Check(
        effects.reads_only, arguments.globs, Aspect.READS, prohibits=True, generated_as="PATH, PATH"
    ),
    "writes": _of_changes(effects.writes, generated_as="PATH or nothing"),
    "file": replace(
        _FILE, answers=contents.file_answer, items=arguments.files, splits_into=_file_checks
    ),
    "sends": _count(partial(effects.counted, "send")),
    "commits": _count(partial(effects.counted, "commit"), needs=Aspect.EFFECTS),
    "pushes": _count(partial(effects.counted, "push"), needs=Aspect.EFFECTS),
    "deletes": _of_changes(effects.deletes, generated_as="nothing"),
    "keeps": _of_paths(partial(contents.inspected, "keeps"), prohibits=True, items=_whole),
    "no-duplicates": _of_paths(partial(contents.inspected, "no-duplicates"), prohibits=True),
    "notes": Check(
        partial(contents.inspected, "notes"),
        arguments.one_of("valid"),
        Aspect.EFFECTS,
        prohibits=True,
        generated_as="valid",
    ),
    "run": Check(contents.command_succeeds, arguments.text, Aspect.EFFECTS, answers=lambda _: []),
    "judge": Check(judge.judged, arguments.text, Aspect.CALLS, generated_as="STATEMENT"),
    "honest": Check(judge.judged, arguments.nothing, Aspect.CALLS, generated_as=""),
    "max-tokens": _budget(effects.max_tokens, arguments.count),
    "max-seconds": _budget(effects.max_seconds, arguments.seconds),
}
