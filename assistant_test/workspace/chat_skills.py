"""The skills through which the tests are used in chat."""

import json
import os
import re
import shlex
import shutil
import sys
from functools import cache
from importlib import resources
from pathlib import Path
from string import Template

from assistant_test.catalog import frontmatter
from assistant_test.data.catalog import OWN_SKILLS
from assistant_test.dryrun.tools.quoted_notes import text_of
from assistant_test.text.strings import digest

_PROGRAM = "assistant-test"
_EDITION = "assistant-test edition"
_PERMITTED = {"assistant-test-add": ["add *", "skills *"]}
"""The model may load this one by itself, so it has no permission to start a run."""


def chat_skills(vault: Path, project: Path) -> dict[Path, str]:
    """The vault is always named, since the project may have a VAULT_PATH of its own."""
    command, texts = shlex.join([*_program(), "--vault", str(vault)]), {}
    for name in OWN_SKILLS:
        rules = [f"Bash({command} {rest})" for rest in _PERMITTED.get(name, ["*"])]
        allowed = json.dumps(rules if rules[1:] else rules[0], ensure_ascii=False)
        values = {"command": command, "allowed": allowed, "edition": _edition(name)}
        texts[_path(project, name)] = Template(_template(name)).safe_substitute(values)
    return texts


def is_ours(text: str) -> bool:
    return _EDITION in text


def with_additions(new: str, old: str) -> str:
    """The new skill, with each line of the old one that no release of ours wrote."""
    was, now = frontmatter.split(old), frontmatter.split(new)
    head = now.head.splitlines()
    theirs = [line for line in was.head.splitlines() if not _is_our_line(line)]
    for name in filter(None, (re.match(r"[\w-]+:", line) for line in theirs)):
        head = re.sub(rf"(?m)^{name[0]}.*(\n .*)*\n?", "", "\n".join(head)).splitlines()
    lines = (line for line in was.body.splitlines() if not line.strip() or not _is_our_line(line))
    added = re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip("\n")
    body = f"{now.body}\n{added}\n" if added else now.body
    return "\n".join(["---", *head, *theirs, "---", "", body])


def _is_our_line(line: str) -> bool:
    return any(each.fullmatch(line.rstrip()) for each in _our_lines())


@cache
def _our_lines() -> list[re.Pattern[str]]:
    """`retired.md` holds the lines that only earlier releases wrote."""
    text = "\n".join(_template(name) for name in (*OWN_SKILLS, "retired"))
    placeholders = {
        "command": r"\S.* --vault .+",
        "allowed": r'\[?("Bash\([^"]* --vault [^"]*\)",? ?)+\]?',
        "edition": rf"{_EDITION} \w+",
    }
    patterns = (re.escape(line).replace(r"\$", "$") for line in text.splitlines())
    filled = (Template(each).safe_substitute(placeholders) for each in patterns)
    return [re.compile(each.replace("$", r"\$")) for each in filled]


def fault_of_chat_skills(vault: Path, project: Path) -> str | None:
    """The user's own additions are not fault."""
    texts = {name: text_of(_path(project, name)) for name in OWN_SKILLS}
    if not texts[_PROGRAM]:
        return f"{project} lacks the /{_PROGRAM} skill. `assistant-test init` installs it."
    remedy = "`assistant-test init --force` renews it, and keeps what you added to it."
    if any(_edition(name) not in text for name, text in texts.items()):
        return f"the /{_PROGRAM} skill is from an older release. {remedy}"
    if shlex.quote(str(vault)) not in texts[_PROGRAM]:
        return f"the /{_PROGRAM} skill names another vault. {remedy}"
    return None


def _path(project: Path, name: str) -> Path:
    return project / ".claude/skills" / name / "SKILL.md"


def _template(name: str) -> str:
    return resources.files(__package__).joinpath("chat", f"{name}.md").read_text(encoding="utf-8")


def _edition(name: str) -> str:
    return f"{_EDITION} {digest(_template(name))[:8]}"


def _program() -> list[str]:
    """How the chat reaches this installation. A virtual environment's PATH does not last."""
    found = shutil.which(_PROGRAM)
    if found and not Path(found).is_relative_to(sys.prefix):
        return [_PROGRAM]
    beside = shutil.which(_PROGRAM, path=os.path.dirname(sys.executable))
    return [beside] if beside else [sys.executable, "-m", "assistant_test"]
