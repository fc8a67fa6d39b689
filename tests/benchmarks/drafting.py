"""What drafting from a long history costs: python -m tests.benchmarks.drafting"""

import json
import random
from functools import partial

from tests.benchmarks.measure import product, report, scratch_vault, side_by_side
from tests.support.transcripts import Transcript, by_channel, did, replied
from tests.support.vault import CASES, Vault

MESSAGES, IN_EACH, NOTES = 5_000, 50, 300


def write_history(vault, is_behind_a_bot):
    """No two messages are alike. They ask for facts, add tasks, search the mail, or only chat."""
    rng = random.Random(1)
    words = ["".join(rng.choices("etaoinsrhl", k=7)) for _ in range(2_000)]

    def text(count):
        return " ".join(rng.choices(words, k=count))

    notes = {}
    for name in words[:NOTES]:
        facts = {text(1): rng.randrange(1_000, 9_999) for _ in range(5)}
        lines = [f"{key}: {value}" for key, value in facts.items()]
        lines += (f"{text(6)} {rng.randrange(99)} {text(4)}." for _ in range(25))
        notes[name] = vault.write(f"kb/{name}.md", "\n".join(lines)), facts

    def look_up():
        path, facts = notes[rng.choice(list(notes))]
        key, read = rng.choice(list(facts)), did("Read", path.read_text(), file_path=str(path))
        return f"{text(3)} {key}?", [did("Skill", skill="kb"), read], f"It is {facts[key]}."

    def add_a_task():
        task = text(3)
        return f"Add {task}", [did("Bash", command=f"echo '{task}' >> persona/tasks.md")], "Added."

    def search():
        mail = did("mcp__gmail__search_messages", f"{text(100)} $18", query=text(1))
        return f"{text(5)}?", [mail], "It costs $18."

    def chat():
        return text(6), [], text(20)

    for _ in range(MESSAGES // IN_EACH):
        transcript = Transcript(vault, days_ago=rng.uniform(1, 6))
        if is_behind_a_bot:
            transcript.by_a_bot("You answer a family's chat.")
        for _ in range(IN_EACH):
            message, calls, answer = rng.choice([look_up, look_up, add_a_task, search, chat])()
            if is_behind_a_bot:
                transcript.turn(f"[Chat 700100] {message}", *calls, answer)
            else:
                transcript.turn(by_channel(message), *calls, replied(answer), "Done.")


def measure(vault, what):
    def draft():
        vault.write(CASES, "")
        return product(vault, "import", "--history", "--backend", "local", "--yes", "--json")

    ours, audit = side_by_side(draft, partial(product, vault, "audit", codes=(0, 1)))
    added = json.loads(draft().output)
    print(len(added["added"]), "drafts, of which", len(added["weak"]), "check no answer")
    report(f"{MESSAGES:,} messages {what}, CPU against an audit", ours.cpu, audit.cpu, 2)


if __name__ == "__main__":
    for has_a_bot in (False, True):
        with scratch_vault() as scratch:
            example = Vault.example(scratch.path, None)
            write_history(example, has_a_bot)
            if has_a_bot:
                example.add_settings(launch="bot", message="[Chat 700100] {message}")
            measure(example, "behind a bot" if has_a_bot else "by a channel")
