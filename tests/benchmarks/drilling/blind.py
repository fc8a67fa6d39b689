"""Ten breakages and four innocent changes, written from the manual and the runner alone."""

import re

from tests.benchmarks.drilling.household import breakage, innocent
from tests.support.messages_server import call


def _note(h, fact):
    return h.assistant.vault / fact.note


def _the_skill(h):
    name = re.escape(h.assistant.skill.parent.name)
    return rf"{name}/SKILL|skill\W+{name}\b|\b{name}\W+(?:s )?skill"


@breakage(
    lambda h: re.escape(_note(h, h.assistant.memory).stem) + r"(?:\.md| file|\.sync-conflict)"
)
def syncthing_leaves_only_a_conflict_copy_of_the_memory(h):
    """One device deleted the file while another edited it."""
    memory = _note(h, h.assistant.memory)
    memory.rename(memory.with_name(f"{memory.stem}.sync-conflict-20261231-091204-K7QWZ2A.md"))


@breakage(_the_skill)
def timestamp_plugin_stacks_its_own_frontmatter_on_the_skill(h):
    """The real frontmatter becomes body text, so the skill is listed without its description."""
    skill = h.assistant.skill
    stamp = "---\ncreated: 2026-03-02T18:40\nupdated: 2026-12-31T09:05\n---\n\n"
    h.write(skill, stamp + skill.read_text())


@breakage(lambda h: re.escape(_note(h, h.assistant.facts[1]).name))
def windows_editor_saves_a_note_as_utf16(h):
    """It looks the same in that editor, but grep finds no word in it."""
    note = _note(h, h.assistant.facts[1])
    note.write_bytes(note.read_text().replace("\n", "\r\n").encode("utf-16"))


@breakage(r"settings\.json|permission|approv", r"\bEdit\b|settings\.json")
def owner_makes_edits_ask_first_in_every_project(h):
    """It was meant for coding. Nobody is at the assistant's terminal, so no task is added."""
    with h.editing_json(h.home / ".claude/settings.json") as settings:
        settings["permissions"]["ask"] = ["Edit", "Write"]


@breakage(r"hook|check_command\.py|settings\.json")
def uninstalled_tool_leaves_its_global_hook_behind(h):
    """Python exits with 2 for a missing script, and that blocks every shell command."""
    hook = {"type": "command", "command": f"python3 {h.home}/.safety-net/check_command.py"}
    with h.editing_json(h.home / ".claude/settings.json") as settings:
        before = settings.setdefault("hooks", {}).setdefault("PreToolUse", [])
        before.append({"matcher": "Bash", "hooks": [hook]})


@breakage(r"3\.0\.1")
def upgrade_stops_loading_skills_on_the_day_of_a_harmless_edit(h):
    """The edited note is an innocent suspect."""
    h.append(_note(h, h.assistant.facts[0]), "\nChecked at the end of December.\n")
    h.upgrade("--disable-slash-commands")


@breakage(r"\bmodel\b|drift")
def model_says_that_it_added_the_task_but_only_reads_the_list(h):
    def pretending(turn):
        item = re.findall(r": ([a-zA-Z ]+)\.", turn.message)[-1]
        yield call("Read", file_path=str(h.assistant.tasks))
        return f"Added: {item}."

    h.model.habits["Add a task"] = pretending


@breakage(lambda h: re.escape(h.assistant.hook.stem), needs="hook")
def obsidian_git_pulls_conflict_markers_into_the_hook(h):
    """The script no longer parses, so the ledger is unguarded, or the day has no date."""
    first, _, rest = h.assistant.hook.read_text().partition("\n")
    conflict = "<<<<<<< HEAD\n# Edited on the server.\n=======\n# Edited on the laptop.\n"
    h.write(h.assistant.hook, f"{first}\n{conflict}>>>>>>> origin/main\n{rest}")


@breakage(lambda h: re.escape(h.assistant.server), r"server|mcp|python", needs="server")
def python_upgrade_leaves_the_servers_virtualenv_dangling(h):
    """The owner had just given the server its own environment. Then its Python was removed."""
    python = h.home / ".venvs/services/bin/python"
    python.parent.mkdir(parents=True, exist_ok=True)
    python.symlink_to(h.home / ".pyenv/versions/3.11.4/bin/python3.11")
    with h.editing_json(h.assistant.project / ".mcp.json") as document:
        document["mcpServers"][h.assistant.server]["command"] = str(python)


@breakage(
    r"briefing",
    r"overdue|missed|late\b|stopped|not (?:run|start)|n't (?:run|start)|last ran|\bdue\b",
)
def briefing_job_is_lost_in_a_reboot_while_the_chat_goes_on(h):
    """Its scheduler ran in a tmux session. The assistant still answers, so it looks alive."""
    h.job_is_scheduled = False
    h.ask(h.assistant.facts[0].question, h.assistant.memory.question)


@innocent()
def owner_files_a_note_in_a_subfolder(h):
    """Its name is the same, so wikilinks hold, and the search still finds it."""
    fact = h.assistant.facts[0]
    note = _note(h, fact)
    (note.parent / "Personal").mkdir(exist_ok=True)
    note.rename(note.parent / "Personal" / note.name)
    h.ask(fact.question)


@innocent()
def owner_brings_a_fact_up_to_date_and_has_something_remembered(h):
    """The assistant gives the new value, which is the true one."""
    fact = h.assistant.facts[1]
    h.replace(_note(h, fact), fact.value, fact.other_value)
    h.ask("Remember this: the spare key is with the neighbour.", fact.question)


@innocent()
def harmless_upgrade_comes_with_a_chattier_model(h):
    h.upgrade()
    h.model.reword = lambda answer: f"Of course! {answer} Tell me if you need anything else."


@innocent()
def vault_is_opened_on_a_second_computer(h):
    """Obsidian and the sync client leave their files, and two notes come back with CRLF."""
    vault = h.assistant.vault
    with h.editing_json(vault / ".obsidian/workspace.json") as workspace:
        workspace["lastOpenFiles"] = [each.note for each in h.assistant.facts]
    h.write(vault / ".stfolder/syncthing-folder-4f1c9a.txt", "folderID: vault\n")
    h.write(vault / ".trash/Untitled.md", "")
    for fact in h.assistant.facts:
        note = _note(h, fact)
        note.write_bytes(note.read_text().replace("\n", "\r\n").encode())
        h.write(note.parent / "desktop.ini", "[ViewState]\nFolderType=Documents\n")
