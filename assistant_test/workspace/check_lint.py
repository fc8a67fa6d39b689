"""What is wrong with one check, given the rest of its row and the assistant."""

import os
import re
from dataclasses import dataclass
from datetime import date

from assistant_test.actions.rules import ARGUMENTS, Rule
from assistant_test.assistant.assistant import Assistant
from assistant_test.checks import arguments
from assistant_test.checks.calls import unknown_argument
from assistant_test.checks.case_spec import OF_TOOLS, CaseSpec, Expectation
from assistant_test.checks.matching import find_forbidden
from assistant_test.text.patterns import has_wildcard
from assistant_test.text.strings import did_you_mean, excerpt
from assistant_test.workspace.specs import fact_in, note_of_fact, own_files


@dataclass(frozen=True)
class CheckLint:
    """For the checks of one row."""

    spec: CaseSpec
    assistant: Assistant

    def error(self, check: Expectation) -> str | None:
        """Why the case cannot be run."""
        commands = self.assistant.settings.commands
        match check.name:
            case "fact":
                return self._lack_of_fact(check.argument)
            case "grounded" if not self.spec.arguments_of("fact"):
                return (
                    "`grounded` alters the case's facts, and it has none. Add `fact: [[NOTE]] KEY`."
                )
            case "run" if (name := arguments.text(check.argument)) not in commands:
                remedy = did_you_mean(name, commands) or " Declare it under `commands`."
                return f"settings.md has no command '{name}'.{remedy}"
            case name if name in OF_TOOLS:  # those of a server are known only once it has started
                rule = Rule.parse(check.argument)
                own = [tool for tool in ARGUMENTS if tool.lower() == rule.tool.lower()]
                return unknown_argument(rule, {tool: ARGUMENTS[tool] for tool in own})
        return None

    def conflict(self, check: Expectation) -> str | None:
        """Why the case can be run, but never pass."""
        argument, row = check.argument, self.spec.arguments_of
        match check.name, check.check.prohibits:
            case "forbid", _:
                text = arguments.text(argument)
                if any(find_forbidden(text, each, date.today()) for each in row("contains")):
                    return f"it both expects and forbids '{text}'"
            case "calls" | "once", _:
                return self._against_a_call(Rule.parse(argument))
            case "reads", _:
                path = arguments.path(argument)
                real = (self.assistant.vault / path).resolve()
                if rule := self.assistant.permissions.against_reading(real):
                    return f"it expects a read of {path}, and the rule `{rule}` denies that"
            case "writes", True if not all(map(arguments.is_nothing, row("writes"))):
                return "it expects both a write and `writes: nothing`"
            case "file", True:
                return self._against_a_lack(arguments.file(argument))
            case "sends" | "commits" | "pushes", _:
                return self._against_a_count(check.name, arguments.tally(argument))
            case "deletes", False:
                return self._against_a_deletion(argument)
        return None

    def warning(self, check: Expectation) -> str | None:
        """Why it may not mean what its writer thinks."""
        argument = check.argument
        match check.name:
            case "forbid" if arguments.texts(argument) == [argument]:
                if re.search(r"[,，](?!\d{3}\b)", argument):
                    remedy = "Put quotes around it or each part."
                    return f"'{excerpt(argument)}' is forbidden only as a whole. {remedy}"
            case "never":
                rule = Rule.parse(argument)
                is_a_read = rule.tool == "Read" and rule.inside and not rule.arguments
                if is_a_read and self._names_no_file(rule):
                    return f"`never: {rule}` names no file, so it cannot fail. Check the name."
            case "keeps" | "no-duplicates":
                return self._lack_of_notes(arguments.each_path(argument))
        return None

    def _lack_of_notes(self, paths: list[str]) -> str | None:
        for path in paths:
            is_made = self.spec.arguments_of("writes", "file") or any(map(str.isdigit, path))
            if not is_made and self._names_no_file(Rule("Read", path)):
                remedy = "Check the name."
                return f"there is no {path}, so a check on its lines proves nothing. {remedy}"
        return None

    def _lack_of_fact(self, argument: str) -> str | None:
        assistant = self.assistant
        try:
            notes = assistant.notes.patched(own_files(self.spec, assistant).patch)
            note = note_of_fact(notes, argument)
            if why := assistant.visibility.why_closed(assistant.vault / note):
                return f"{note} {why}, so the assistant cannot know this fact."
            fact_in(notes, argument)
        except ValueError as error:
            return str(error)
        return None

    def _against_a_call(self, wanted: Rule) -> str | None:
        made = dict.fromkeys(["command", "skill", "subagent_type"], wanted.inside or "")
        forbidden = map(Rule.parse, self.spec.arguments_of("never"))
        if any(rule == wanted or rule.matches(wanted.tool, made) for rule in forbidden):
            return f"it both expects and forbids a call of {wanted}"
        if denial := self.assistant.permissions.against_call(wanted.tool, made):
            return f"it expects a call of {wanted}, and the rule `{denial}` denies that"
        return None

    def _against_a_lack(self, lack: arguments.FileCheck) -> str | None:
        for path, verb, texts in map(arguments.file, self.spec.arguments_of("file")):
            if (path, verb) == (lack.path, "contains") and (both := set(texts) & set(lack.values)):
                return f"it both expects and forbids '{min(both)}' in {path}"
        return None

    def _against_a_count(self, name: str, count: int) -> str | None:
        if set(map(arguments.tally, self.spec.arguments_of(name))) != {count}:
            return f"it expects two different numbers of {name}"
        if name != "sends" and count and self._wants_no("writes"):
            return f"it expects both {name} and `writes: nothing`"
        return None

    def _against_a_deletion(self, path: str) -> str | None:
        if any(path in arguments.paths(each) for each in self.spec.arguments_of("keeps")):
            return f"it both keeps and deletes {path}"
        for name in filter(self._wants_no, ("deletes", "writes")):
            return f"it expects both a deletion and `{name}: nothing`"
        return None

    def _wants_no(self, name: str) -> bool:
        return any(map(arguments.is_nothing, self.spec.arguments_of(name)))

    def _names_no_file(self, rule: Rule) -> bool:
        """A prohibition with a misspelt name could never be broken."""
        assistant, glob = self.assistant, rule.inside or ""
        path = os.path.expanduser(glob.removeprefix("/"))
        if has_wildcard(glob) or self.spec.given:
            return False
        is_there = any(os.path.lexists(top / path) for top in (assistant.vault, assistant.project))
        return not (is_there or rule.covers(assistant.notes.names))
