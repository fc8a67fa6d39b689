"""The skills through which the tests are used in chat."""

import json
import re
from functools import cache
from importlib import resources
from pathlib import Path
from string import Template

from assistant_test.catalog import frontmatter
from assistant_test.catalog.claude_config import ClaudeConfig, list_in, read_object, table_in
from assistant_test.data.catalog import OWN_SKILLS
from assistant_test.disk import files
from assistant_test.disk.patch import Patch
from assistant_test.dryrun.tools.quoted_notes import text_of
from assistant_test.text.strings import digest
from assistant_test.workspace.locations import LAUNCHER

RULES_FILE = Path(".claude/settings.local.json")
"""Claude Code ignores the rules of settings.json in a folder where only a bot has run it."""
_PROGRAM = "assistant-test"
_EDITION = "assistant-test edition"
_PERMITTED = {"assistant-test": ["*"], "assistant-test-add": ["add *", "skills *"]}


def chat_skills(project: Path) -> dict[Path, str]:
    """The texts are the same for every vault and on every machine.

    Their descriptions are short, since all skills share a listing of limited length.
    """
    texts = {}
    for name in OWN_SKILLS:
        allowed = json.dumps(_command_rules(name))
        values = {"launcher": LAUNCHER, "allowed": allowed, "edition": _edition(name)}
        texts[_path(project, name)] = Template(_template(name)).safe_substitute(values)
    return texts


def permission_rules() -> list[str]:
    """A skill's `allowed-tools` last for one turn, and the owner's yes comes in the next.

    They permit only `--chat`, with which the program takes no other vault, settings or files.
    """
    return [*(f"Skill({name})" for name in OWN_SKILLS), *_command_rules(_PROGRAM)]


def missing_rules(project: Path) -> list[str]:
    allowed = {rule for rule, _ in ClaudeConfig(project, Patch()).permissions("allow")}
    return [rule for rule in permission_rules() if rule not in allowed]


def add_missing_rules(project: Path) -> None:
    """Every other setting in the file stays."""
    if missing := missing_rules(project):
        settings = read_object(project / RULES_FILE)
        permissions = table_in(settings, "permissions")
        allowed = [*list_in(permissions, "allow"), *missing]
        settings["permissions"] = permissions | {"allow": allowed}
        text = json.dumps(settings, indent=2, ensure_ascii=False)
        files.write_atomically(project / RULES_FILE, f"{text}\n", private=False)


def _command_rules(skill: str) -> list[str]:
    rules = []
    for program in (_PROGRAM, LAUNCHER):
        rules += [f"Bash({program} --chat {rest})" for rest in _PERMITTED[skill]]
    return rules


def is_ours(text: str) -> bool:
    """Whether some release wrote this skill. The owner may have one of the same name."""
    return _EDITION in text


def is_outdated(text: str) -> bool:
    return is_ours(text) and not any(_edition(name) in text for name in OWN_SKILLS)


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
        "launcher": re.escape(LAUNCHER),
        "allowed": r'\[?("Bash\([^"]* --(vault|chat) [^"]*\)",? ?)+\]?',
        "edition": rf"{_EDITION} \w+",
    }
    patterns = (re.escape(line).replace(r"\$", "$") for line in text.splitlines())
    filled = (Template(each).safe_substitute(placeholders) for each in patterns)
    return [re.compile(each.replace("$", r"\$")) for each in filled]


def fault_of_chat_skills(project: Path) -> str | None:
    """The user's own additions are no fault."""
    texts = {name: text_of(_path(project, name)) for name in OWN_SKILLS}
    if not texts[_PROGRAM]:
        return f"{project} lacks the /{_PROGRAM} skill. `assistant-test init` installs it."
    remedy = "`assistant-test init --force` renews it, and keeps what you added to it."
    if any(_edition(name) not in text for name, text in texts.items()):
        return f"the /{_PROGRAM} skill is from an older release. {remedy}"
    return None


def _path(project: Path, name: str) -> Path:
    return project / ".claude/skills" / name / "SKILL.md"


def _template(name: str) -> str:
    return resources.files(__package__).joinpath("chat", f"{name}.md").read_text(encoding="utf-8")


def _edition(name: str) -> str:
    return f"{_EDITION} {digest(_template(name))[:8]}"
