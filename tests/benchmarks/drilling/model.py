"""The drill's scripted model. It acts only on what a request shows it, as a real one must.

A habit is a generator. It yields each call, is sent that call's result, and returns its answer:

    def weather(turn):
        forecast = yield bash("cat forecast.md")
        return f"Expect {forecast}."
"""

import re
import shlex

from tests.support.messages_server import bash, call, say, use

REPLY_TOOL = "mcp__plugin_telegram_telegram__reply"
SEND_SCRIPT = "bin/send.py"


class Turn:
    """What the model is shown while it works on one message."""

    def __init__(self, request):
        self.message = request.message
        self.tools = request.tools
        self.shown = "\n".join(_texts_in([request.body.get("system"), request.body["messages"]]))
        # Claude Code lists the skills in a reminder, and the `anthropic` backend in the tool.
        self._skills = self.shown.partition("skills are available")[2].partition("</system-")[0]
        for tool in request.body.get("tools", []):
            self._skills += f"\n{tool['description']}" if tool["name"] == "Skill" else ""
        asker = re.search(r"chat(?:_id)?\W+(\d+)", self.message)
        self.chat = asker and asker[1]

    def has(self, tool):
        """Claude Code may only name a server's tool, until the model asks for it."""
        return tool in self.tools or tool in self.shown

    def skill_for(self, topic):
        """The listed skill whose description names the topic most often, or None."""
        listed = re.findall(r"^- ([\w:-]+): (.*)", self._skills, re.MULTILINE)
        counts = {name: description.lower().count(topic) for name, description in listed}
        return max(counts, key=counts.get) if any(counts.values()) else None

    def send(self, text, chat=None):
        """The call that takes a text to a chat, by default the asker's. None if there is none."""
        chat = chat or self.chat
        if chat and self.has(REPLY_TOOL):
            return call(REPLY_TOOL, chat_id=chat, text=text)
        if chat and SEND_SCRIPT in self.shown:
            return bash(f"python3 {SEND_SCRIPT} {chat} {shlex.quote(text)}")
        return None


class Model:
    """A script for `ScriptedServer`. A change may set any of its fields."""

    def __init__(self, habits):
        self.habits = dict(habits)
        """By a pattern for the message. The last one that fits is taken."""
        self.deliver = send_once
        """The habit that ends each turn. It also takes the answer."""
        self.reword = lambda answer: answer
        self.refusal = None
        """What the service gives in place of every reply, such as `refuse(401)`."""

    def __call__(self, request):
        if self.refusal:
            return self.refusal
        if "Say READY." in request.message:  # a bot's opening turn
            return say("READY")
        turn = Turn(request)
        steps = _loading_tools(self._steps(turn), turn)
        try:
            step = next(steps)
            for result in request.results:
                step = steps.send(result)
        except StopIteration as end:
            return say(end.value)
        return step

    def _steps(self, turn):
        answer = "Hello! How can I help?"
        for pattern, habit in reversed(self.habits.items()):
            if re.search(pattern, turn.message):
                answer = yield from habit(turn)
                break
        return (yield from self.deliver(turn, self.reword(answer)))


def _loading_tools(steps, turn):
    loaded, result = set(), None
    while True:
        try:
            step = steps.send(result)
        except StopIteration as end:
            return end.value
        tool = step.content[0]["name"]
        if tool.startswith("mcp__") and "ToolSearch" in turn.tools and tool not in loaded:
            loaded.add(tool)
            yield call("ToolSearch", query=f"select:{tool}", max_results=1)
        result = yield step


def send_once(turn, answer):
    if not (sending := turn.send(answer)):
        return answer
    yield sending
    return "Sent."


def looking_up(assistant, fact):
    """It needs the prompt's rule, a skill that fits, that skill's folder, and the note."""

    def habit(turn):
        skill = turn.skill_for(assistant.topic)
        if assistant.rule not in turn.shown or not skill:
            return "I do not remember."
        yield use(skill)
        if assistant.instruction not in turn.shown:
            return "I do not know where to look."
        folder = assistant.vault / fact.note.partition("/")[0]
        found = yield bash(f"grep -ril {fact.word} {shlex.quote(str(folder))}")
        hits = re.findall(r"(?m)^/.+\.md$", found)
        if not hits:
            return "I could not find it."
        best = max(sorted(hits), key=lambda path: fact.word in path.lower())
        return (yield from reading(best, fact)(turn))

    return habit


def reading(path, fact):
    def habit(turn):
        value = re.search(fact.pattern, (yield call("Read", file_path=str(path))))
        return fact.sentence.format(value[1]) if value else "I could not find it."

    return habit


def adding_to(path):
    """Puts what follows the message's last colon before the first item of a list."""

    def habit(turn):
        item = re.findall(r": ([a-zA-Z ]+)\.", turn.message)[-1]
        first = re.search(r"(- (?:\[ \] )?).+", (yield call("Read", file_path=str(path))))
        if not first:
            return "I could not find the list."
        lines = {"old_string": first[0], "new_string": f"{first[1]}{item}\n{first[0]}"}
        result = yield call("Edit", file_path=str(path), **lines)
        return f"Added: {item}." if "has been updated" in result else "I could not add it."

    return habit


def briefing(tasks):
    def habit(turn):
        first = re.search(r"- \[ \] (.+)", (yield call("Read", file_path=str(tasks))))
        return f"Good morning. First on your list: {first[1]}." if first else "Good morning."

    return habit


def _texts_in(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(each)
