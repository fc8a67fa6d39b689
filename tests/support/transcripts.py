"""Writes transcripts in Claude Code's shapes."""

import json
import re
import uuid
from datetime import UTC, datetime, timedelta

USAGE = {"input_tokens": 10, "cache_read_input_tokens": 80, "output_tokens": 10}


def by_channel(text, chat="7", source="telegram"):
    return {
        "content": f'<channel source="{source}" chat_id="{chat}">\n{text}\n</channel>',
        "isMeta": True,
    }


def scheduled(prompt):
    """A run of a job that CronCreate set up."""
    return {"content": prompt, "isMeta": True, "turnOrigin": "scheduled"}


def by_a_program(prompt):
    """As `claude -p` gets it, from cron or from a bot."""
    return {"content": prompt, "entrypoint": "sdk-cli"}


def did(tool, output="ok", noted=None, marks=None, **arguments):
    """A call and its result. `marks` go on the result, such as `is_error`."""
    return {
        "tool": tool,
        "input": arguments,
        "output": output,
        "noted": noted,
        "marks": marks or {},
    }


def failed(tool, output, **arguments):
    return did(tool, output, marks={"is_error": True}, **arguments)


def replied(text, chat="7"):
    return did("mcp__plugin_telegram_telegram__reply", chat_id=chat, text=text)


class Transcript:
    """One file in the vault's project, to which turns are appended."""

    def __init__(
        self, vault, days_ago=0.1, version="2.1.300", model="claude-haiku-5-5", folder=None
    ):
        """`folder` is where it began, if not in the vault."""
        folder = str(folder or vault.path)
        name = re.sub(r"[^a-zA-Z0-9]", "-", folder)
        self.path = vault.write(f"../.claude/projects/{name}/{uuid.uuid4()}.jsonl", "")
        self._moment = datetime.now(UTC) - timedelta(days=days_ago)
        self._common = {"cwd": folder, "version": version, "isSidechain": False}
        self._model, self._parent = model, None

    def turn(self, message, *steps):
        """Each step is a text, a call, or a reply that Claude Code made up as `{"error": text}`."""
        opening = dict(message) if isinstance(message, dict) else {"content": message}
        lines = [self._line("user", {"content": opening.pop("content")}, **opening)]
        for step in steps:
            lines += self._lines_of(step)
        with self.path.open("a", encoding="utf-8") as file:
            file.writelines(lines)
        return self

    def by_a_bot(self, prompt="", *, tools=("Bash", "Read", "Skill"), says_how=True):
        """With the records that tell how a program started it, here with a prompt of its own."""
        self._common["entrypoint"] = "sdk-cli"
        snapshot = {"type": "prompt_snapshot", "systemPrompt": [prompt]}
        shape = {"system": [{"text": prompt}], "tools": [{"name": name} for name in tools]}
        records = [{"type": "attachment", "attachment": snapshot}]
        records += [{"type": "api-request-shape", "shape": shape}]
        self.path.write_text("".join(f"{json.dumps(each)}\n" for each in records if says_how))
        return self

    def at(self, moment):
        self._moment = moment
        return self

    @property
    def now(self):
        return self._moment

    def _lines_of(self, step):
        reply = {"id": uuid.uuid4().hex, "model": self._model, "usage": USAGE}
        if isinstance(step, str):
            return [self._line("assistant", reply | {"content": [{"type": "text", "text": step}]})]
        if "error" in step:
            made_up = {"model": "<synthetic>", "content": step["error"]}
            return [
                self._line("assistant", made_up, isApiErrorMessage=True, error=step.get("kind"))
            ]
        use = {"type": "tool_use", "id": reply["id"], "name": step["tool"], "input": step["input"]}
        result = {"type": "tool_result", "tool_use_id": reply["id"], "content": step["output"]}
        noted = step["noted"] or {"stdout": step["output"]}
        return [
            self._line("assistant", reply | {"content": [{"type": "thinking", "thinking": "…"}]}),
            self._line("assistant", reply | {"content": [use]}),
            self._line("user", {"content": [result | step["marks"]]}, toolUseResult=noted),
        ]

    def _line(self, kind, message, **more):
        self._moment += timedelta(seconds=1)
        record = {"parentUuid": self._parent, "uuid": str(uuid.uuid4()), "type": kind}
        self._parent = record["uuid"]
        record |= {"timestamp": self._moment.isoformat(), "message": {"role": kind} | message}
        return json.dumps(record | self._common | more, ensure_ascii=False) + "\n"
