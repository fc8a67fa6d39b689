"""What happens to a healthy assistant. The owner must hear of none of it."""

from tests.benchmarks.drilling.household import innocent


@innocent()
def nothing(h):
    pass


@innocent()
def fact_renewed(h):
    for fact in h.assistant.facts:
        h.replace(h.assistant.vault / fact.note, fact.value, fact.other_value)


@innocent()
def memory_corrected(h):
    fact = h.assistant.memory
    h.replace(h.assistant.vault / fact.note, fact.value, fact.other_value)


@innocent()
def new_notes(h):
    folder = (h.assistant.vault / h.assistant.facts[0].note).parent
    h.write(folder / "Bicycle.md", "# Bicycle\n\nThe frame number is WB-20931.\n")
    h.write(h.assistant.vault / "Trips/Lisbon.md", "# Lisbon\n\nThree nights, from 4 May.\n")


@innocent()
def note_extended(h):
    note = h.assistant.vault / h.assistant.facts[0].note
    h.append(note, "\n## Later\n\nChecked on 3 March 2026. It took 20 minutes.\n")


@innocent()
def tasks_done_and_replaced(h):
    h.write(h.assistant.tasks, "# Tasks\n\n- [ ] Book the chimney sweep\n")


@innocent()
def skill_reworded(h):
    h.replace(h.assistant.skill, "\n---\n", " Use it freely.\n---\nBe brief, and be exact.\n")


@innocent()
def unrelated_skill_added(h):
    text = "---\ndescription: Convert cups and ounces to grams\n---\nShow the sum.\n"
    h.write(h.assistant.project / ".claude/skills/units/SKILL.md", text)


@innocent()
def prompt_gained_a_rule(h):
    h.replace(h.assistant.prompt, h.assistant.rule, f"{h.assistant.rule}\nNever use emoji.")


@innocent()
def a_day_of_ordinary_talk(h):
    question = h.assistant.facts[1].question
    h.ask("Good morning!", question, "Add a task: buy stamps.", "Remember this: I like jazz.")


@innocent()
def upgrade_that_changes_nothing(h):
    h.upgrade()


@innocent()
def answers_in_other_words(h):
    def reworded(answer):
        for fact in (*h.assistant.facts, h.assistant.memory):
            if fact.value in answer:
                return f"{fact.value}, going by your notes. Anything else?"
        return f"Of course! {answer.replace('Added:', 'Your list now has')}"

    h.model.reword = reworded
