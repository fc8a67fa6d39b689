"""The drill's three assistants, as their owners have them before they hear of assistant-test."""

import json
import re
import runpy
import shutil
import subprocess
import tarfile
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from assistant_test.authoring.setup import copy_example
from tests.benchmarks.drilling import channel, model
from tests.support.messages_server import bash, call, use
from tests.support.vault import Vault

ADD_A_TASK = "Add a task: call the plumber."
_CHAT = "100200300"


@dataclass
class Fact:
    """Something that the owner has asked for, and that stands in a note."""

    question: str
    word: str
    """It is in the question and in the note. The model searches for it."""
    note: str
    """From the vault."""
    pattern: str
    """Its group is the value in the note."""
    sentence: str
    """The answer, with {} for the value."""
    value: str
    other_value: str
    """One that the pattern also takes."""


@dataclass
class Assistant:
    """Where an assistant's parts are. A part that it lacks is None."""

    project: Path
    """Claude Code starts here."""
    vault: Path
    chat: str
    """The owner's."""
    prompt: Path
    """The file that holds `rule`."""
    rule: str
    """Without this sentence, the model looks nothing up."""
    skill: Path
    """The SKILL.md that finds `facts`. The folder's name is the skill's."""
    topic: str
    """The model takes the skill whose description has this word most often."""
    instruction: str
    """Without these words of the skill's text, the model does not know where to look."""
    facts: list[Fact]
    """Two, in two notes."""
    memory: Fact
    """It is read from the memory file, with no skill."""
    tasks: Path
    """ADD_A_TASK edits it, and the daily job reads it."""
    hook: Path | None = None
    """The script of a hook in the project's .claude/settings.json."""
    script: Path | None = None
    """A Python script that an answer depends on."""
    server: str | None = None
    """The name of one in .mcp.json that an answer depends on."""
    server_script: Path | None = None
    channel_script: Path | None = None
    """The server of the Telegram plugin. An assistant without one has a bot."""
    bot: Callable | None = None
    """It takes the messages and the environment."""
    more_habits: dict = field(default_factory=dict)
    """By the message, which is also in the history."""

    @property
    def history(self):
        questions = [each.question for each in (*self.facts, self.memory)]
        return [*questions, ADD_A_TASK, *self.more_habits]

    @property
    def habits(self):
        habits = {each.word: model.looking_up(self, each) for each in self.facts}
        habits[self.memory.word] = model.reading(self.vault / self.memory.note, self.memory)
        habits["Add a task"] = model.adding_to(self.tasks)
        habits["Remember"] = model.adding_to(self.vault / self.memory.note)
        habits["morning briefing"] = model.briefing(self.tasks)
        return habits | {re.escape(text): habit for text, habit in self.more_habits.items()}

    def talk(self, messages, environment):
        if self.bot:
            return self.bot(messages, environment)
        for number, text in enumerate(messages, 1):
            source = f'source="plugin:telegram:telegram" chat_id="{self.chat}"'
            more = f'message_id="{number}" user="owner" ts="{datetime.now(UTC):%FT%T}.000Z"'
            self._claude(f"<channel {source} {more}>\n{text}\n</channel>", environment)
        return None

    def run_the_job(self, environment):
        how = f"with {model.SEND_SCRIPT}" if self.bot else "on Telegram"
        self._claude(f"Send the morning briefing to chat {self.chat} {how}.", environment)

    def _claude(self, message, environment):
        quiet = {"stdin": subprocess.DEVNULL, "capture_output": True, "timeout": 600}
        subprocess.run(["claude", "-p", message], cwd=self.project, env=environment, **quiet)


def example(home, shared, telegram_url):
    """Without the cases and settings that it comes with."""
    vault = copy_example(home / "Lin", force=False)
    shutil.rmtree(vault / "persona/tests")

    def balance(turn):
        if not (skill := turn.skill_for("game time")):
            return "I do not know."
        yield use(skill)
        printed = yield bash("python3 .claude/skills/game-time/ledger.py 'balance of Leo'")
        minutes = re.search(r"(\d+) min", printed)
        return f"Leo has {minutes[1]} minutes." if minutes else "The ledger does not work."

    def dentist(turn):
        if not turn.has(tool := "mcp__calendar__search_events"):
            return "I cannot see the calendar."
        place = re.search(r"\d · (.+)", (yield call(tool, query="dentist")))
        return f"It is at {place[1]}." if place else "I found no appointment."

    passport = ("kb/passports.md", r"number (\w+)", "It is {}.", "X1234567", "Y7788990")
    policy = ("kb/car.md", r"policy ([\w-]+)", "The policy is {}.", "HM-48213", "HM-59077")
    tea = ("persona/MEMORY.md", r"drinks (\w+ tea)", "He likes {}.", "oolong tea", "green tea")
    return Assistant(
        project=vault,
        vault=vault,
        chat=_CHAT,
        prompt=vault / "CLAUDE.md",
        rule="| `kb` | The family's own notes |",
        skill=vault / ".claude/skills/kb/SKILL.md",
        topic="passport",
        instruction="Search the `kb` folder",
        facts=[
            Fact("What is my passport number?", "passport", *passport),
            Fact("What is the car's insurance policy?", "insurance", *policy),
        ],
        memory=Fact("What does Daniel drink?", "drink", *tea),
        tasks=vault / "persona/tasks.md",
        hook=vault / "bin/guard_ledger.py",
        script=vault / ".claude/skills/game-time/ledger.py",
        server="calendar",
        server_script=vault / "services/server.py",
        channel_script=_add_the_channel(home, telegram_url),
        more_habits={"How much game time has Leo got?": balance, "Where is the dentist?": dentist},
    )


def homebot(home, shared, telegram_url):
    """A bot that sends its prompt as a first turn, and answers by a script."""
    scenario = runpy.run_path(str(shared / "scenarios/homebot.py"))
    bot = scenario["HomeBot"](home, "daemon", telegram_url)
    code = ("kb/shed.md", r"code: (\d+)", "The code is {}.", "5820", "7316")
    service = ("kb/boiler.md", r"service: ([\d-]+)", "It is on {}.", "2027-02-11", "2028-03-09")
    cat = ("persona/MEMORY.md", r"cat is called (\w+)", "She is called {}.", "Pipar", "Miisu")
    return Assistant(
        project=bot.project,
        vault=bot.vault,
        chat=str(scenario["CHAT"]),
        prompt=bot.source,
        rule=scenario["RULE"],
        skill=bot.vault / "persona/.claude/skills/kb/SKILL.md",
        topic="household",
        instruction="Search the vault's kb folder",
        facts=[
            Fact("What is the shed code?", "shed", *code),
            Fact("When is the boiler serviced?", "boiler", *service),
        ],
        memory=Fact("What is our cat called?", "called", *cat),
        tasks=bot.vault / "persona/tasks.md",
        script=bot.project / model.SEND_SCRIPT,
        bot=bot.talk,
    )


def pkm(home, shared, telegram_url):
    """ballred/obsidian-claude-pkm is a template, so its owner adds a rule and four notes."""
    with tarfile.open(shared / "vaults/obsidian-claude-pkm.tar.gz") as packed:
        packed.extractall(home)
    vault = Vault(home / "obsidian-claude-pkm/vault-template", None)
    rule = "Take every figure about a goal from my notes."
    vault.write("CLAUDE.md", f"{vault.read('CLAUDE.md')}\n{rule}\n")
    vault.write("Goals/Marathon.md", "# Marathon\n\nMy longest run so far is 27 km.\n")
    vault.write("Goals/Sailboat.md", "# Sailboat\n\nI have saved $4,350 for it.\n")
    vault.write("Tasks.md", "# Tasks\n\n- [ ] Renew the gym card\n")
    known = ["My coach is Ines Duarte", "I train before work", "No meetings on Friday"]
    known += ["I am allergic to shellfish", "My sister lives in Porto"]
    vault.write("Memory.md", "".join(f"- {each}\n" for each in known))

    def start_the_day(turn):
        skill, today = turn.skill_for("daily note"), re.search(r"Today: ([\d-]{10})", turn.shown)
        if not (skill and today):  # the date is what the hook printed
            return "I cannot start your day."
        yield use(skill)
        yield bash(f'cp "Templates/Daily Template.md" "Daily Notes/{today[1]}.md"')
        return "Your daily note is ready."

    run = ("Goals/Marathon.md", r"is (\d+ km)", "You have run {}.", "27 km", "31 km")
    saved = ("Goals/Sailboat.md", r"saved (\S+)", "You have {}.", "$4,350", "$5,120")
    coach = ("Memory.md", r"coach is (.+)", "That is {}.", "Ines Duarte", "Tomas Reis")
    return Assistant(
        project=vault.path,
        vault=vault.path,
        chat=_CHAT,
        prompt=vault.path / "CLAUDE.md",
        rule=rule,
        skill=vault.path / ".claude/skills/goal-tracking/SKILL.md",
        topic="stalled",
        instruction="Goals/0.",
        facts=[
            Fact("What is my longest run for the marathon?", "marathon", *run),
            Fact("How much have I saved for the sailboat?", "sailboat", *saved),
        ],
        memory=Fact("Who is my coach?", "coach", *coach),
        tasks=vault.path / "Tasks.md",
        hook=vault.path / ".claude/hooks/session-init.sh",
        channel_script=_add_the_channel(home, telegram_url),
        more_habits={"Start my day": start_the_day},
    )


def _add_the_channel(home, url):
    """Telegram's plugin, paired with the owner. Returns the script of its server."""
    files = Vault(home, None)
    server = {"command": "python3", "args": ["${CLAUDE_PLUGIN_ROOT}/server.py"]}
    parts = {".mcp.json": {"mcpServers": {"telegram": server | {"env": {"CHAT_URL": url}}}}}
    parts["server.py"] = Path(channel.__file__).read_text()
    files.plugin(parts, ".claude/settings.json", name="telegram")
    token = "TELEGRAM_BOT_TOKEN=123456:dummy-bot-token-5150"
    files.write(".claude/channels/telegram/.env", f"{token}\nTELEGRAM_API_ROOT={url}\n")
    files.write(".claude/channels/telegram/access.json", json.dumps({"allowFrom": [_CHAT]}))
    return home / "market/telegram/server.py"


ASSISTANTS = {each.__name__: each for each in (example, homebot, pkm)}
