"""What can be told about a shell command line without running it."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import PurePosixPath

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from assistant_test.actions.send_words import LAUNCHER

HERE = PurePosixPath()
BUILT_IN = frozenset(
    """. : [ alias bg break builtin cd command continue echo eval exec exit export false getopts
    hash kill let local mapfile popd printf pushd pwd read readarray return set shift shopt source
    test trap true type ulimit umask unset wait""".split()  # noqa: SIM905
)
SHELLS = {"sh", "bash", "dash", "zsh"}
_WRAPPERS = {"command", "env", "exec", "nice", "nohup", "stdbuf", "time", "timeout", "xargs"}
_WRAPPER_ARGUMENT = re.compile(r"-.*|\d[\d.]*[smhd]?|\w+=.*", re.DOTALL)
_QUOTING = re.compile(r"[\\'\"\s]")
_BRANCHES = {"if_statement", "case_item", "do_group", "function_definition"}
_EXPANSIONS = {"simple_expansion", "expansion", "command_substitution", "process_substitution"}


@dataclass(frozen=True)
class SimpleCommand:
    """One program with its arguments, as far as quoting alone decides them."""

    words: tuple[str, ...]
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    """The files of its redirections."""
    appends: bool = False
    """It adds to the end of its `outputs`."""
    is_literal: bool = True
    """The shell has nothing to expand or feed in."""
    fed_text: str = ""
    """Its here-document."""
    is_piped_to: bool = False
    is_conditional: bool = False
    """Whether it starts depends on other commands, as after `&&` or inside an `if`."""
    is_in_doubt: bool = False
    """It may not have started, even if the line ends with 0."""
    is_captured: bool = False
    """What it prints goes to a file or to another command."""
    is_in_a_loop: bool = False

    @property
    def may_repeat(self) -> bool:
        return self.is_in_a_loop or self.words[0] == "xargs"

    @property
    def program(self) -> str:
        return self.words[0].rstrip("/").rpartition("/")[2]

    @property
    def unwrapped(self) -> tuple[str, ...]:
        """Its words without a leading `timeout 5`, `env A=1` and the like."""
        words = self.words
        while len(words) > 1 and words[0] in _WRAPPERS:
            words = words[1:]
            while len(words) > 1 and _WRAPPER_ARGUMENT.fullmatch(words[0]):
                words = words[1:]
        return words

    @property
    def plain(self) -> tuple[str, ...]:
        """Also without `sudo`, which Claude Code's rules do not see through."""
        words = self.unwrapped
        while words[1:] and words[0] == "sudo":
            words = SimpleCommand(("env", *words[1:])).unwrapped
        return words

    def inside(self, outer: "SimpleCommand") -> "SimpleCommand":
        """As a part of the script that `outer` runs, whose exit code and output are not seen."""
        return replace(self, is_in_doubt=self.is_conditional or outer.is_in_doubt, is_captured=True)


@lru_cache(maxsize=1_024)
def simple_commands(line: str) -> tuple[SimpleCommand, ...]:
    """Every command of a line: in lists, pipelines, loops and substitutions."""
    commands = (_simple(node) for node in _nodes(_parse(line)) if node.type == "command")
    return tuple(command for command in commands if command.words and command.words[0])


def invocations(line: str) -> Iterator[tuple[str, ...]]:
    """What a line starts, each as typed and in its plainest form: `sudo /bin/rm x` is `rm x`."""
    for command in simple_commands(line):
        words = command.plain
        program, rest = PurePosixPath(words[0]).name, words[1:]
        yield from (command.words, (words[0].removeprefix("./"), *rest), (program, *rest))
        if program == "git":
            while rest and rest[0].startswith("-"):
                rest = rest[2 if rest[0] in ("-C", "-c") else 1 :]
            yield program, *rest
        if script := script_in(words):
            yield from invocations(script)
        for at, flag in enumerate(rest, start=1):
            if program == "find" and flag in ("-exec", "-execdir"):
                yield from invocations(shlex.join(rest[at:]))
        if program in SHELLS and rest and not rest[0].startswith("-"):
            yield rest[0].removeprefix("./"), *rest[1:]


def place_of_script(words: Sequence[str]) -> int | None:
    """Which word is the path of the script that runs, as in `python3 -u bin/a.py`."""
    for at, word in enumerate(words):
        if not (LAUNCHER.fullmatch(word) or word in (".", "source", "sudo")):
            return at if "/" in word or (at and "." in word) else None
    return None


def script_in(words: tuple[str, ...]) -> str | None:
    """The line that `eval` or `bash -c` is given."""
    if words[0] == "eval":
        return " ".join(words[1:])
    for flag, script in pairwise(words) if words[0].rpartition("/")[2] in SHELLS else ():
        if re.fullmatch(r"-\w*c", flag):
            return script
    return None


def programs_in(script: str) -> list[str]:
    """The programs that a script calls by name, less the shell's own and its own functions."""
    definitions = (node for node in _nodes(_parse(script)) if node.type == "function_definition")
    functions = {_text(node.child_by_field_name("name")) for node in definitions}
    names = dict.fromkeys(command.unwrapped[0] for command in simple_commands(script))
    named = (name for name in names if re.fullmatch(r"[a-z][\w.+-]*", name))
    return [name for name in named if name not in BUILT_IN and name not in functions]


def named_files(
    line: str, folder: PurePosixPath = HERE
) -> Iterator[tuple[SimpleCommand, PurePosixPath]]:
    """Each command, with the folder that the `cd`s before it lead to."""
    for command in simple_commands(line):
        if command.words[0] == "cd" and len(command.words) > 1:
            folder = PurePosixPath(within(folder, command.words[1]))
        else:
            yield command, folder


def within(folder: PurePosixPath, word: str) -> str:
    return word if word[:1] in "$~" or not folder.parts else str(folder / word)


@cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_bash.language()))


def _parse(line: str) -> Node:
    return _parser().parse(line.encode(errors="replace")).root_node


def _nodes(root: Node) -> Iterator[Node]:
    pending = [root]
    while pending:
        yield (node := pending.pop())
        pending += reversed(node.children)


def _simple(node: Node) -> SimpleCommand:
    words = [node.child_by_field_name("name"), *node.children_by_field_name("argument")]
    redirections, upwards = node.children_by_field_name("redirect"), list(_upwards(node))
    # A redirection is attached to the whole list or pipeline, but belongs to its last command.
    for inner, outer in upwards:
        if outer.type == "redirected_statement":
            redirections += outer.children_by_field_name("redirect")
        if outer.type not in ("list", "pipeline") or inner.next_sibling:
            break
    inputs, outputs, is_fed, fed_text, appends = [], [], False, "", False
    for each in (each for redirection in redirections for each in _nodes(redirection)):
        is_fed |= each.type in ("heredoc_redirect", "herestring_redirect")
        if each.type == "heredoc_body":
            fed_text = _text(each).strip()
        elif each.type == "herestring_redirect":
            fed_text = _unquoted(each.children[-1])
        if targets := each.children_by_field_name("destination"):
            operator = _text(targets[0].prev_sibling)
            words += targets[1:]
            if operator == "<":
                inputs.append(_unquoted(targets[0]))
            elif not operator.endswith("&"):
                outputs.append(_unquoted(targets[0]))
                appends |= operator.endswith(">>")
    may_expand = re.search(r"[$`(]", _text(node))
    expands = may_expand and any(each.type in _EXPANSIONS for each in _nodes(node))
    is_conditional, decides_the_exit_code = False, True
    is_captured = any(not each.startswith("/dev/") for each in outputs)
    for inner, outer in upwards:
        is_conditional |= outer.type in _BRANCHES or _follows(inner, "&&", "||")
        decides_the_exit_code &= _passes_its_exit_code(inner, outer)
        is_piped = outer.type == "pipeline" and inner.next_sibling is not None
        is_captured |= is_piped or outer.type in _EXPANSIONS
    return SimpleCommand(
        tuple(_unquoted(word) for word in words if word),
        tuple(inputs),
        tuple(outputs),
        appends,
        is_literal=not (expands or is_fed or inputs or node.has_error),
        fed_text=fed_text,
        is_piped_to=_follows(node, "|", "|&"),
        is_conditional=is_conditional,
        is_in_doubt=is_conditional and not decides_the_exit_code,
        is_captured=is_captured,
        is_in_a_loop=any(outer.type == "do_group" for _, outer in upwards),
    )


def _upwards(node: Node) -> Iterator[tuple[Node, Node]]:
    """It and all that hold it, each with its parent."""
    while parent := node.parent:
        yield node, parent
        node = parent


def _follows(node: Node, *operators: str) -> bool:
    return node.prev_sibling is not None and node.prev_sibling.type in operators


def _passes_its_exit_code(inner: Node, outer: Node) -> bool:
    """As a link in a chain of `&&` does, and what ends the line."""
    is_a_chain = outer.type == "list" and outer.children[1].type == "&&"
    is_last = outer.type == "program" and not inner.next_named_sibling
    return is_a_chain or is_last or outer.type in ("redirected_statement", "pipeline")


def _text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def _unquoted(node: Node) -> str:
    if not _QUOTING.search(text := _text(node)):
        return text
    try:
        return " ".join(shlex.split(text))
    except ValueError:  # an apostrophe in a here-document inside it
        return text
