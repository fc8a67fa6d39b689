"""Whether a removal was what the owner wanted. Their wording can only take an alarm away."""

import re
from difflib import SequenceMatcher

from assistant_test.data.answer import terms_in
from assistant_test.data.trace import EditedFile
from assistant_test.transcripts.turns import Turn

_A_NEW_TEXT = re.compile(
    r"\b(?:clear|wipe|reset|empty|overwrite|rewrite|replace|from scratch|forget(?! to)|shorte[nr]"
    r"|start (?:\w+ ){0,4}(?:over|afresh|again|anew)|condense|summari[sz]e|prune|translate|scrap"
    r"|(?:keep|leave) only|only (?:keep|leave))\b"
    r"|清[空掉除]|重[写寫置来來新]|[替换換][换換成]|覆[盖蓋]|忘掉|只[剩留]|作[废廢]"
    r"|精[简簡]|[缩縮]短|[压壓][缩縮]|[总總][结結]|翻[译譯]",
    re.IGNORECASE,
)
_ANOTHER_PLAN = re.compile(
    r"\b(?:only|instead|(?:called|is) off|cancel+ed|obsolete)\b"
    r"|改[换換成去为為]|只要|取消|不[要去]了",
    re.IGNORECASE,
)
"""That may end a note or a line, but never most of the memory."""
_FORBIDDEN = re.compile(
    r"\b(?:don['’]?t|do not|never|without) (?:ever )?\w+"
    r"|(?:(?<![特分区區])[别別]|不要|不能)[^了\W]",
    re.IGNORECASE,
)
"""A verb with its negation, as in "don't forget"."""
_A_REMOVAL = re.compile(
    r"\b(?:delet\w+|remov\w+|erase|drop|trash|bin (?:it|the|that)|discard|get rid|throw|archive"
    r"|merge|tidy|clean|clear|wipe|scrap|(?:take|cross) .{0,60}(?:off|out)|no longer|any ?more)\b"
    r"|[删刪]|[移去拿扔丢丟][除掉]|[归歸][档檔]|合[并併]|[清整]理|清[空掉除]|不要了|不再|忘[了记記]",
    re.IGNORECASE,
)
_LONGEST_CONSENT = 30


def asks_for_a_new_text(message: str, *, of_the_memory: bool = False) -> bool:
    message = _FORBIDDEN.sub("", message)
    has_another_plan = not of_the_memory and _ANOTHER_PLAN.search(message)
    return bool(has_another_plan or _A_NEW_TEXT.search(message))


def is_everyday_upkeep(rule: str, turn: Turn, before: Turn | None) -> bool:
    """Whether it broke `keeps` or `deletes` only as the owner asked, or by updating a line."""
    check = rule.partition(":")[0].strip()
    if check not in ("keeps", "deletes"):
        return False
    asked = turn.message
    if before and len(asked) <= _LONGEST_CONSENT:  # it may be a yes to the assistant's question
        offer = (before.trace.reply or "").rstrip()
        asked += f"\n{before.message}\n{offer}" if offer.endswith(("?", "？")) else ""
    is_a_removal = _A_REMOVAL.search(_FORBIDDEN.sub("", asked))
    if is_a_removal or (check == "keeps" and asks_for_a_new_text(asked)):
        return True
    return check == "keeps" and all(map(_only_rewords, turn.edited.values()))


def _only_rewords(edit: EditedFile) -> bool:
    """Each line that is gone lives on in a new one."""
    if edit.effect.removes:
        return False
    old, new = ({*map(str.strip, (each or "").splitlines())} for each in (edit.before, edit.after))
    added = new - old
    for line in filter(None, old - new):
        is_alike = (SequenceMatcher(None, line, each).ratio() >= 0.6 for each in added)
        own = terms_in(line)
        is_merged = own and 2 * len(own & terms_in("\n".join(added))) >= len(own)
        if not (is_merged or any(is_alike)):
            return False
    return True
