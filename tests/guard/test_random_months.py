"""In a random month, the owner is told of each open problem exactly once, and of nothing else."""

import os
import random
import re
import shutil

import pytest

from tests.support.messages_server import refuse, say
from tests.support.vault import CASES, row

LETTERS = "abc"
SETTINGS = "persona/tests/settings.md"
SIGNS = {
    "login": r"cannot run your tests: .*(401|key|login)",
    "settings": r"settings\.md is gone",
    "row": r"cannot run all your tests: cases\.md",
} | {letter: rf'(?m)^(Not confirmed.*)?#\d "Question {letter}": ' for letter in LETTERS}
SEEDS = range(int(os.environ.get("ASSISTANT_TEST_MONTHS", "2")))


class Month:
    """`wrong` is the truth. Each night turns some of it on or off."""

    def __init__(self, vault, server, seed):
        self.vault, self.rng, self.wrong = vault, random.Random(seed), set()
        vault.add_settings(backend="anthropic", canary=len(LETTERS))
        self.settings, self.script = vault.read(SETTINGS), vault.read("../alert.sh")
        server.script = self.answer
        self.lay_out()

    def answer(self, request):
        if "login" in self.wrong:
            return refuse(401)
        return say("No idea." if request.message[-1] in self.wrong else "4471")

    def day(self):
        for each in [*SIGNS, "delivery", "cap"]:
            ends = 0.25 if each in LETTERS else 0.45
            if self.rng.random() < (ends if each in self.wrong else 0.12):
                self.wrong ^= {each}
        if self.rng.random() < 0.08:
            for path in self.vault.saved:
                path.unlink()
        if self.rng.random() < 0.08:
            for folder in (self.vault.path.parent / ".cache/assistant-test/recordings").iterdir():
                if folder.name != "guard":
                    shutil.rmtree(folder)
        self.lay_out()

    def lay_out(self):
        vault = self.vault
        vault.cases(*(row(f"Question {letter}", contains="4471") for letter in LETTERS))
        damaged = "| 9 | a | b | c | d | e | f | g | h |\n" * ("row" in self.wrong)
        vault.write(CASES, "\n" * self.rng.randrange(3) + vault.read(CASES) + damaged)
        vault.write("../alert.sh", "#!/bin/sh\nexit 1" if "delivery" in self.wrong else self.script)
        vault.write(SETTINGS, self.settings)
        if "settings" in self.wrong:
            (vault.path / SETTINGS).unlink()

    def night(self):
        self.vault.cli("guard", *["--token-budget", 1] * ("cap" in self.wrong))

    def can_show(self, problem):
        """Whether tonight's check must find out if that is wrong."""
        hidden_by = {"settings": set(), "row": {"settings"}, "login": {"settings"}}
        return not self.wrong & hidden_by.get(problem, {"settings", "login", "cap"})


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_each_open_problem_is_told_exactly_once(vault, server, inbox, seed):
    month = Month(vault, server, seed)
    month.night()
    assert inbox() == ""
    # What the owner was told, what may since have been found well, and what may be found wrong.
    told, maybe_over, maybe_open, count = set(), set(), set(), 0
    for night in range(30):
        month.day()
        month.night()
        text, wrong, story = inbox(), month.wrong & SIGNS.keys(), f"night {night}: {month.wrong}"
        over = {each for each in SIGNS if each not in wrong and month.can_show(each)}
        maybe_open = (maybe_open | wrong) - over
        maybe_over |= told - wrong
        named = {each for each, sign in SIGNS.items() if re.search(sign, text)}
        fixed = set(re.findall(r'Fixed: #\d "Question (\w)"', text))
        assert named <= maybe_open and not named & told - maybe_over, f"{story}\n{text}"
        assert fixed <= told & maybe_over, f"{story}\n{text}"
        assert named or fixed or not text or "no room" in text, f"{story}\n{text}"
        if "delivery" not in month.wrong:
            assert over & told & set(LETTERS) <= fixed, f"{story}\n{text}"
        told = (told - fixed - (over - set(LETTERS))) | named
        maybe_over -= named
        if "delivery" not in month.wrong:
            assert set(filter(month.can_show, wrong)) <= told, f"{story}\n{text}"
        count += len(named)
    assert count >= 3
