"""Whether Claude Code loads all of its automatic memory. If not, it tells only the model."""

from assistant_test.assistant.assistant import Assistant
from assistant_test.disk import files
from assistant_test.errors import AssistantTestError
from assistant_test.text.strings import plural

_MOST_LINES, _MOST_CHARACTERS = 200, 25_000


def unloaded_memory(assistant: Assistant) -> str | None:
    """A warning, if the end of MEMORY.md is left out. A file that CLAUDE.md imports is whole."""
    path = assistant.config.memory_folder / "MEMORY.md"
    is_imported = path.resolve() in {each.resolve() for each in assistant.instructions}
    if is_imported or assistant.config.value("autoMemoryEnabled") is False:
        return None
    try:
        text = files.read_text(path).strip()
    except AssistantTestError:
        return None
    lines = text.split("\n")
    if len(lines) <= _MOST_LINES and len(text) <= _MOST_CHARACTERS:
        return None
    loaded = min(_MOST_LINES, text.count("\n", 0, _MOST_CHARACTERS + 1))
    return (
        f"Claude Code loads only {_MOST_LINES} lines or {_MOST_CHARACTERS:,} characters of "
        f"{assistant.label(path)}, so the assistant does not see its last "
        f"{plural(len(lines) - loaded, 'line')}. Shorten it, or move details to other files in "
        "that folder."
    )
