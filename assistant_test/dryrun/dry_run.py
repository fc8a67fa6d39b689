"""One attempt's dry run: its view of the files, and the commands that run in it."""

import os
import re
from pathlib import Path

from assistant_test.assistant import Assistant
from assistant_test.dryrun import bubblewrap, process, seatbelt, shell
from assistant_test.dryrun.effects import file_effects
from assistant_test.dryrun.isolation import NO_SANDBOX, Isolation
from assistant_test.dryrun.process import Finished
from assistant_test.dryrun.view import View
from assistant_test.errors import INSIDE_DRY_RUN, AttemptError
from assistant_test.model.trace import Effect
from assistant_test.text import excerpt

_HARMLESS = re.compile(r"PATH|LANG|LC_\w+|TZ|TERM|USER|LOGNAME|SYSTEMROOT|PYENV_(ROOT|VERSION)")
_HIT_THE_FENCE = re.compile(
    r"Read-only file system|Network is unreachable|Could not resolve host|name resolution"
    r"|Name or service not known|getaddrinfo|not a git repository|\bbwrap(?=: )",
    re.IGNORECASE,
)
UNSANDBOXED_ADVICE = (
    f"{NO_SANDBOX}. Or set `unsandboxed: true` on it, if it writes only through HOME, "
    "VAULT_PATH and relative paths, and sends nothing"
)


class DryRun:
    def __init__(self, assistant: Assistant, view: View) -> None:
        self.assistant = assistant
        self.view = view
        self._shell_setup = view.survey.temp / ".dry-run.bash"
        self._outbox = view.survey.temp / ".dry-run.outbox"

    @property
    def sandboxed(self) -> bool:
        return self.view.isolation.sandboxed

    def start(self) -> None:
        self.view.start()
        script = shell.capture_script(self.assistant.settings.send, self.view.inside(self._outbox))
        self.view.plant(self._shell_setup, script)

    def environment(self) -> dict[str, str]:
        """All that a command gets. It is built from a list, so no key or token slips in."""
        survey, inside, now = self.view.survey, self.view.inside, self.assistant.settings.now
        return {
            **{name: value for name, value in os.environ.items() if _HARMLESS.fullmatch(name)},
            **({"ASSISTANT_TEST_NOW": now.isoformat()} if now else {}),
            INSIDE_DRY_RUN: "1",
            "HOME": str(inside(survey.home)),
            "TMPDIR": str(inside(survey.temp)),
            "VAULT_PATH": str(inside(survey.vault)),
            "CLAUDE_PROJECT_DIR": str(inside(survey.workdir)),
            "BASH_ENV": str(inside(self._shell_setup)),
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTHONUTF8": "1",
        }

    def sandbox(self) -> list[str]:
        """What goes before a command to confine it."""
        if self.view.isolation.at_real_paths:
            return bubblewrap.for_command(self.view)
        return seatbelt.for_command(self.view) if self.view.isolation is Isolation.SEATBELT else []

    async def run(self, argv: list[str]) -> Finished:
        """Run a program. With no sandbox, the caller must have the user's word for it."""
        self.start()
        cwd = self.view.inside(self.view.survey.workdir)
        finished = await process.run([*self.sandbox(), *argv], cwd, self.environment())
        if finished.exit_code and finished.stderr.startswith(("bwrap: ", "sandbox-exec: ")):
            raise AttemptError(f"the program could not start: {excerpt(finished.stderr, 200)}")
        return finished

    def declared(self, argv: list[str]) -> list[str]:
        """A command from the settings, with its paths pointing into the dry run."""
        return [self.view.translate(os.path.expanduser(word)) for word in argv]

    def file_effects(self) -> list[Effect]:
        return file_effects(self.view, self.label)

    def take_sent(self) -> list[str]:
        """What commands have tried to send since this was last asked."""
        stored = self.view.file(self._outbox)
        if stored is None:
            return []
        texts = stored.read_text(encoding="utf-8", errors="replace").split("\0")[:-1]
        stored.unlink()
        return texts

    def label(self, path: Path) -> str:
        """A resolved path as the user knows it, which may be through a link in the vault."""
        if not path.is_relative_to(self.assistant.vault):
            for link, target in self.view.survey.vault_links.items():
                if path.is_relative_to(target):
                    return self.assistant.label(link / path.relative_to(target))
        return self.assistant.label(path)

    def note_name(self, path: Path) -> str:
        """Relative for what is in the vault, and absolute for anything else."""
        label = self.label(path)
        return label if self.view.resolve(label, self.assistant.vault) == path else str(path)


def fence_doubt(output: str) -> str | None:
    """Why a command's failure may be the dry run's doing, if its output suggests that it is."""
    found = _HIT_THE_FENCE.search(output)
    return found and (
        f"a command met the dry run's fence ('{found[0]}'): it has no network and no git history, "
        "and writes only in the vault, the project and `folders`"
    )
