"""The effects of an attempt, and whose they are: the case's, a `Before` message's or a hook's."""

from collections.abc import Iterable, Iterator

from assistant_test.data.trace import Effect, ToolCall
from assistant_test.disk import files
from assistant_test.dryrun.dry_run import DryRun
from assistant_test.dryrun.files.effects import without_repeats


class EffectLog:
    """Until `take_stock`, nothing counts as earlier."""

    def __init__(self, dry_run: DryRun) -> None:
        self.noted: list[Effect] = []
        """Those that leave no mark on the dry run's files, such as a send."""
        self.earlier_texts: dict[str, str] = {}
        self._dry_run = dry_run
        self._changes: dict[Effect, str] = {}
        self._earlier_in_git: list[Effect] = []

    def take_stock(self) -> None:
        """The case's own message comes."""
        dry_run = self._dry_run
        self.noted[:] = [each.model_copy(update={"earlier": True}) for each in self.noted]
        self._changes, self._earlier_in_git = dry_run.changes(), dry_run.git_effects()
        for name, path in dry_run.changed_paths().items():
            stored = dry_run.fs.file(path)
            if stored and (text := files.text_or_none(stored)) is not None:
                self.earlier_texts[name] = text

    def so_far(self, calls: Iterable[ToolCall], *, ran_hooks: bool) -> list[Effect]:
        found = [*self._on_files(), *self._in_git()]
        if ran_hooks:
            own = set(self._dry_run.command_changes.targets_of_commands())
            for call in calls:
                if call.name != "Bash" and call.outcome == "ran":
                    own.update(call.to_write)
            found = [each.model_copy(update={"by_hook": each.target not in own}) for each in found]
        return without_repeats([*found, *self.noted])

    def _in_git(self) -> Iterator[Effect]:
        earlier = list(self._earlier_in_git)
        for effect in self._dry_run.git_effects():
            if effect in earlier:
                earlier.remove(effect)
                effect = effect.model_copy(update={"earlier": True})
            yield effect

    def _on_files(self) -> list[Effect]:
        """What is undone again leaves no mark, but is an effect."""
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
