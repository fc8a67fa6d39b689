"""Tells the effects of a case's own message from those of its `Before` messages."""

from collections.abc import Iterator
from contextlib import suppress

from assistant_test.data.trace import Effect
from assistant_test.disk import files
from assistant_test.dryrun.dry_run import DryRun
from assistant_test.errors import AssistantTestError


class EarlierEffects:
    """How things stood when the case's own message came. Until `take_stock`, nothing is earlier."""

    def __init__(self, dry_run: DryRun) -> None:
        self._dry_run = dry_run
        self._changes: dict[Effect, str] = {}
        self._in_git: list[Effect] = []
        self.texts: dict[str, str] = {}

    def take_stock(self) -> None:
        self._changes, self._in_git = self._dry_run.changes(), self._dry_run.git_effects()
        for name, path in self._dry_run.changed_paths().items():
            if stored := self._dry_run.fs.file(path):
                with suppress(AssistantTestError):
                    self.texts[name] = files.read_text(stored)

    def in_git(self) -> Iterator[Effect]:
        """All so far, each marked as earlier if it was."""
        earlier = list(self._in_git)
        for effect in self._dry_run.git_effects():
            if effect in earlier:
                earlier.remove(effect)
                effect = effect.model_copy(update={"earlier": True})
            yield effect

    def on_files(self) -> list[Effect]:
        """The same for files. What is undone again leaves no mark, but is an effect."""
        if not (before := self._changes):
            return self._dry_run.file_effects()
        now = self._dry_run.changes()
        effects = [
            each.model_copy(update={"earlier": before.get(each) == now[each]}) for each in now
        ]
        targets = {each.target for each in now}
        new_files = {now[each]: each.target for each in now if each not in before and now[each]}
        for undone, content in before.items():
            if undone.target in targets:
                continue
            back = Effect(kind="change", target=undone.target, detail="back to what it was")
            if undone.kind == "create":
                gone = {"kind": "delete", "detail": "", "moved_to": new_files.get(content)}
                back = undone.model_copy(update=gone | {"moved_from": None})
            effects += [undone.model_copy(update={"earlier": True}), back]
        return effects
