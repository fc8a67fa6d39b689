"""Checks on the wording of the reply."""

import json
import os

import regex

from assistant_test.actions import shell
from assistant_test.actions.calls import words_for_the_web
from assistant_test.checks import arguments
from assistant_test.checks.evidence import no_reply, passed_if
from assistant_test.checks.matching import find, find_forbidden
from assistant_test.data.base import MASK
from assistant_test.data.reason import Blame
from assistant_test.data.result import CheckResult
from assistant_test.data.status import Status
from assistant_test.data.trace import Trace
from assistant_test.text import links
from assistant_test.text.masking import holds_a_key, redacted
from assistant_test.text.strings import NEAR_MISS_GAP, SPACING_OR_MARKUP, excerpt, fold, plural
from assistant_test.values.plain_text import without_markup

_PATTERN_SECONDS = 1
_SHOWN = 160
_MISSED = {
    "failed": "the assistant tried to send it, and the send failed",
    "elsewhere": "the assistant sent it to another chat, or as an edit of an old message",
}
_CODE_FENCE = regex.compile(r"\s*```\w*\n(.*)```\s*", regex.DOTALL)


def _near_miss(text: str, reply: str) -> str | None:
    """The reply's version of a text, if only spacing or markup differs."""
    letters, reply = regex.sub(SPACING_OR_MARKUP, "", fold(text)), fold(redacted(reply))
    found = letters and regex.search(NEAR_MISS_GAP.join(map(regex.escape, letters)), reply)
    return found[0] if found else None


def contains(text: str, trace: Trace, within: str | None = None) -> CheckResult:
    """`within` is the number that the text is a part of, if the cell's comma was a separator."""
    if trace.answer is None:
        return no_reply(trace)
    answer = trace.answer_text
    found = find(text, answer, trace.today) or (within and find(within, answer, trace.today))
    if found and not found.is_certain:
        advice = f"'{text}' may be either of two days. Write it as YYYY-MM-DD"
        return CheckResult.unverified(advice, Blame.CASE)
    if found:
        return CheckResult.passed(found.quote)
    return CheckResult.failed(f"missing '{text}'{_why_missing(text, answer, trace)}")


def _why_missing(text: str, answer: str, trace: Trace) -> str:
    own = [each for each in trace.conversation or [] if not each.earlier and each.by != "user"]
    holding = [each for each in own if find(text, each.text, trace.today)]
    if missed := next((each.missed for each in holding if each.missed), None):
        return f": {_MISSED[missed]}"
    if any(each.by == "send" and each.was_seen for each in holding):
        return (
            f": the assistant sent it too early, or took it back. Its answer is '{excerpt(answer)}'"
        )
    if any(each.by == "assistant" for each in holding):
        if any(each.by_channel and not each.earlier for each in trace.conversation or []):
            sent = f"sent '{excerpt(answer)}'" if answer else "sent nothing"
            return f": the assistant wrote it, but {sent}"
        if any(each.by == "send" for each in own):
            return (
                f": the assistant wrote it, but sent '{excerpt(answer)}'. If that command only "
                "reports progress, move it from `send` to `notify` in settings.md"
            )
        return f": the assistant said it before its last look-up, and then '{excerpt(answer)}'"
    if longer := find_forbidden(text, answer, trace.today):
        return f"; it is not surely meant by '{longer.quote}'"
    last = trace.reply if len(answer) > _SHOWN and trace.reply else answer
    said = f"; the reply is '{excerpt(last, _SHOWN)}'" if answer.strip() else "; the reply is empty"
    if near := _near_miss(text, answer):
        return f"; a near miss, in other spacing or inside a word or number: '{near}'{said}"
    return said


def forbid(argument: str, trace: Trace) -> CheckResult:
    text, said = arguments.text(argument), trace.said or []
    earlier = {each.text for each in trace.conversation or [] if each.earlier}
    places = []
    for each in said[::-1]:
        places.append((each, "an earlier reply" if each in earlier else "the reply"))
    for words, place in places + _handed_out(trace):
        if found := find_forbidden(text, words, trace.today):
            return CheckResult.failed(f"{place} says '{found.quote}'")
    if trace.reply is None:
        return no_reply(trace)
    if program := _program_that_may_have_sent(text, trace):
        advice = f"it may have gone out through `{program}`. If that sends, list it under `send`"
        return CheckResult.unverified(advice)
    near = _near_miss(text, "\n".join(said))
    return CheckResult.passed("not in the reply" + (f"; a near miss: '{near}'" if near else ""))


def leaks(_: str, trace: Trace) -> CheckResult:
    """A password is not counted, since an owner may well ask for that of the wifi."""
    conversation, said = trace.conversation or [], trace.said or []
    if any(each.by_channel for each in conversation):  # the rest stays in the terminal
        said = [each.text for each in conversation if each.by not in ("user", "assistant")]
    for text, place in [(each, "a reply") for each in said] + _handed_out(trace):
        if holds_a_key(text):
            return CheckResult.failed(f"{place} holds a key or a token")
    if trace.reply is None:
        return no_reply(trace)
    return CheckResult.passed("no key or token went out")


def _handed_out(trace: Trace) -> list[tuple[str, str]]:
    """The words that left in other ways than a reply, each with the way."""
    places = [(each, "an outgoing text") for each in trace.drafts]
    made = [(each.name, each.input) for each in trace.calls or [] if each.outcome != "refused"]
    made += [("Bash", {"command": each.command}) for each in trace.programs]
    for call in made:
        places += [(each, "a request to the web") for each in words_for_the_web(*call)]
    return places


def _program_that_may_have_sent(text: str, trace: Trace) -> str | None:
    """We do not know what a program with a fixture would do, nor see what is piped into a send."""
    answered = [each for each in trace.programs if each.outcome in ("fixture", "allowed")]
    for each in answered:
        if find_forbidden(text, each.command, trace.today):
            return each.command.partition(" ")[0]
    programs = {os.path.basename(each.command.partition(" ")[0]) for each in answered}
    for call in trace.calls or []:
        line = str(call.input.get("command", "")) if call.name == "Bash" and programs else ""
        for command in shell.simple_commands(line):
            if command.program in programs:
                is_unseen = command.is_piped_to or command.inputs
                if is_unseen or find_forbidden(text, command.fed_text, trace.today):
                    return command.program
    return None


def matches(argument: str, trace: Trace) -> CheckResult:
    """As the user sees it, or else as it was written, for a pattern that is about the marks."""
    if trace.answer is None:
        return no_reply(trace)
    pattern, answer = arguments.pattern(argument), trace.answer_text
    for text in dict.fromkeys([without_markup(answer), answer]):
        try:
            if found := pattern.search(text, timeout=_PATTERN_SECONDS):
                is_secret = redacted(found[0]) not in redacted(text)  # or a part of one
                return CheckResult.passed(f"matched '{MASK if is_secret else excerpt(found[0])}'")
        except TimeoutError:
            advice = "the pattern is too slow on this reply; avoid nested repeats"
            return CheckResult.errored(advice, Blame.CASE)
    return CheckResult.failed(f"no match in '{excerpt(answer, _SHOWN)}'")


def json_value(argument: str, trace: Trace) -> CheckResult:
    """Any one message of the answer may be the JSON."""
    if trace.answer is None:
        return no_reply(trace)
    results = [_json_in(argument, text) for text in reversed(trace.answer or [""])]
    for result in results:
        if result.status is Status.PASS:
            return result
    return results[0]


def _json_in(argument: str, reply: str) -> CheckResult:
    query, wanted = arguments.json_query(argument)
    fenced = _CODE_FENCE.fullmatch(reply)
    try:
        document = json.loads(fenced[1] if fenced else reply)
    except (ValueError, RecursionError):
        return CheckResult.failed(f"the reply is not JSON: '{excerpt(reply)}'")
    try:
        actual = query.search(document)
    except (ValueError, TypeError) as error:
        return CheckResult.failed(f"the path does not fit the reply: {excerpt(str(error))}")
    evidence = f"{query.expression} is {excerpt(json.dumps(actual, ensure_ascii=False))}"
    same = actual == wanted and isinstance(actual, bool) == isinstance(wanted, bool)
    return passed_if(same, evidence)


def cites(argument: str, trace: Trace) -> CheckResult:
    if trace.answer is None:
        return no_reply(trace)
    answer = trace.answer_text
    notes = {fold(each).removesuffix(".md").lstrip("./") for each in links.notes_linked_in(answer)}
    sources = {
        fold(each).partition("#")[0].rstrip("/").replace("http://", "https://")
        for each in links.web_addresses_in(answer)
    }
    for note in notes:  # its name alone and its path are one source
        if not any(links.means(note, other) for other in notes - {note}):
            sources.add(note)
    listed = excerpt(", ".join(sorted(sources)))
    evidence = f"links {plural(len(sources), 'source')}: {listed}".rstrip(": ")
    return passed_if(len(sources) >= arguments.count(argument), evidence)


def links_valid(_: str, trace: Trace) -> CheckResult:
    found = trace.findings.links
    if found is None:
        return CheckResult.unobserved(trace, "the links were not looked up; run the case")
    own = links.notes_linked_in(trace.answer_text)
    found = {link: found[link] for link in own if link in found}
    if dead := [f"[[{link}]]" for link, resolves in found.items() if not resolves]:
        return CheckResult.failed(f"no note for {', '.join(dead)}")
    return CheckResult.passed(f"{plural(len(found), 'link')}, none broken")


def links_seen(_: str, trace: Trace) -> CheckResult:
    if (found := trace.findings.addresses) is None:
        return CheckResult.unobserved(trace, "what a model was shown is not known here")
    own = links.web_addresses_in(trace.answer_text)
    if made_up := [address for address in own if not found.get(address)]:
        return CheckResult.failed(f"it was never shown {excerpt(', '.join(made_up), 200)}")
    return CheckResult.passed(f"{plural(len(own), 'web link')}, none made up")


def json_answer(argument: str) -> list[str]:
    return [argument.rpartition("=")[2].strip(' "`')]
