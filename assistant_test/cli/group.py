"""Finds the command among the arguments, and loads only that one."""

import difflib
from importlib import import_module
from itertools import chain

import click

from assistant_test.cli import options

DEFAULT = "run"
_GROUPS = {
    "Everyday commands": {
        DEFAULT: ("run", "Run the cases, and say what flipped (the default)"),
        "explain": ("result", "Why a case failed; with --prove, which edit broke it"),
        "fix": ("result", "Undo the edit that broke a case, once that is proved"),
        "accept": ("result", "Today's behaviour is right: update the case"),
        "improve": ("experiment", "Propose a better description for a skill, and prove it"),
        "add": ("case", "Add a case, by interview or with --yes"),
        "stats": ("result", "The last flips, their causes, and tokens"),
    },
    "While you are away": {
        "guard": ("guard", "One unattended check, which alerts you; --install makes it daily"),
        "audit": ("guard", "Hold real conversations to your rules, and see what is used"),
    },
    "Other ways to run": {
        "routing": ("run", "Route every case; execute nothing"),
        "quality": ("run", "Route and execute only the cases with checks"),
        "try": ("run", "Dry-run one message: route, reply, effects"),
        "watch": ("run", "Rerun the affected cases on every save"),
        "compare": ("experiment", "Does a skill, an edit or another model help?"),
    },
    "Keeping cases": {
        "import": ("case", "Take cases from your chat history, or another tool's file"),
        "generate": ("case", "Draft cases with a model"),
        "coverage": ("experiment", "What the cases protect, and what each instruction costs"),
        "list": ("listing", "The cases, and whether each can run"),
        "lint": ("listing", "Problems in cases, skills and settings"),
        "exclude": ("case", "Keep cases out of runs"),
        "include": ("case", "Bring excluded cases back"),
        "delete": ("case", "Remove cases"),
        "assess": ("result", "Whether the saved results still hold"),
        "baseline": ("result", "Pin the run to compare with"),
    },
    "Setting up": {
        "init": ("setup", "Set up a vault and the chat skill"),
        "doctor": ("setup", "Check the set-up"),
        "skills": ("listing", "The catalog of routes"),
        "mcp": ("setup", "Serve the tests as MCP tools over stdio"),
        "completion": ("setup", "Print the script for shell completion"),
    },
}
COMMANDS = {name: about for group in _GROUPS.values() for name, about in group.items()}


class CommandLine(click.Group):
    """The command, which takes flags before the subcommand and runs cases when it has none."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        at = self._first_word(ctx, args)
        word = "" if at is None else args[at]
        if at is not None and word in COMMANDS:
            args = [word, *args[:at], *args[at + 1 :]]
        elif word and not word.lstrip("#")[:1].isdigit() and not ctx.resilient_parsing:
            [nearest] = difflib.get_close_matches(word, COMMANDS, n=1, cutoff=0)
            raise click.UsageError(
                f"'{word}' is not a command or a case ID. Did you mean '{nearest}'?"
            )
        elif not {"--help", "-h", "--version"} & set(args) and not ctx.resilient_parsing:
            args = [DEFAULT, *args]
        return super().parse_args(ctx, args)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, summary = COMMANDS[cmd_name]
        command: click.Command = getattr(
            import_module(f"{__package__}.{module}_commands"), f"{cmd_name}_command"
        )
        command.name, command.help = cmd_name, command.help or f"{summary}."
        return command

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """The commands come first, or a run's many options would push them off the screen."""
        width = max(map(len, COMMANDS))
        for title, group in _GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), what) for name, (_, what) in group.items()])
        click.Command.format_options(self, ctx, formatter)

    def _first_word(self, ctx: click.Context, args: list[str]) -> int | None:
        is_value = False
        for at, word in enumerate(args):
            if not is_value and not word.startswith("-"):
                return at
            is_value = not is_value and "=" not in word and self._needs_value(ctx, word)
        return None

    def _needs_value(self, ctx: click.Context, option: str) -> bool:
        """A command is loaded only if the option is none of those that runs take."""
        others = filter(None, (self.get_command(ctx, name) for name in COMMANDS))
        for command in chain([self], others):
            for each in command.get_params(ctx):
                if isinstance(each, click.Option) and option in each.opts:
                    return not (each.is_flag or each.flag_value == "")
        return True


@click.group(
    cls=CommandLine,
    params=[*options.EVERYWHERE, *options.FOR_RUNS],
    subcommand_metavar="[COMMAND | ID ...]",
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Exit codes: 0 passed, 1 failed, 2 bad input, 3 proof incomplete, 130 interrupted.",
)
@click.version_option(package_name="assistant-test")
def command_line(**_: object) -> None:
    """Tells you what an edit to your assistant's skills broke, and why.

    With no command, runs the cases in persona/tests/cases.md. Options go before or after a command.
    """
