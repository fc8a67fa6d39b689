"""Which calls of an attempt were look-ups. What it said before the last may be a guess."""

from assistant_test.data.trace import Effect, ToolCall


class LookUpCalls:
    """Gathers the calls that reported something. Only the end shows which of them did no more."""

    def __init__(self) -> None:
        self._notes: dict[str, list[str]] = {}
        """By call, the notes that it read. Empty for a search or a server's answer."""
        self._scripts: list[str] = []

    def read(self, call_id: str, notes: list[str]) -> None:
        self._notes[call_id] = notes

    def reported(self, call_id: str, call: ToolCall, notes: list[str]) -> None:
        """As far as its words tell. What was observed comes first."""
        if call_id not in self._notes:
            self._notes[call_id] = notes
            if call.scripts and not notes:
                self._scripts.append(call_id)

    def marked(self, calls: dict[str, ToolCall], effects: list[Effect]) -> list[ToolCall]:
        """Reading a note in order to change it is no look-up, nor is a script that keeps a log."""
        own = [each for each in effects if each.on_file and not each.earlier]
        changed = {each.target for each in own}
        found = {key for key, notes in self._notes.items() if not notes or set(notes) - changed}
        named = {name for call in calls.values() for name in call.to_write}
        if any(not each.by_hook and each.target not in named for each in own):
            found -= set(self._scripts[-1:])  # one of them wrote, and a log comes last
        return [
            call.model_copy(update={"looks_up": True}) if key in found else call
            for key, call in calls.items()
        ]
