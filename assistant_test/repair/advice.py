"""What `fix` tells the owner: whose fault it is, and what they can do where no edit is guilty."""

from collections.abc import Iterator

from assistant_test.data.experiments import Proof
from assistant_test.data.run import Run
from assistant_test.data.status import Status
from assistant_test.diagnosis.explain import Explanation
from assistant_test.experiments.changes import Change


def blame(case_id: int, revert: list[Change]) -> str:
    names = " and ".join(dict.fromkeys(map(str, revert)))
    return f"#{case_id} was broken by a change to {names}. In trials, undoing it fixed the case."


def if_it_was_meant(found: Explanation, *, can_accept: bool) -> list[str]:
    """A passport is renewed, and then it is the case that is wrong."""
    if can_accept:
        return [f"If you meant that change, update the case instead: accept {found.id}"]
    if found.result.status is Status.ERROR:
        return [f"If you meant that change, take the case out instead: exclude {found.id}"]
    return []


def for_a_rename(found: Explanation) -> str | None:
    """Nobody renames a skill by accident, so it is the row that is out of date."""
    for cause in found.causes:
        is_named = cause.kind == "skill" and cause.name.casefold() in found.result.routes
        if is_named and cause.change == "moved":
            return f"#{found.id} is out of date, because {cause}."
    return None


def instead_of_a_fix(
    found: Explanation, proof: Proof, revert: list[Change], then: Run | None, *, can_accept: bool
) -> tuple[list[str], str | None]:
    """What the owner can do, and the command to give next."""
    result = found.result
    if proof.stopped_because:
        return [], f"fix {found.id}"
    if proof.finding in ("passes now", "flaky"):
        return [], str(found.id)
    if not result.status.observed:
        return [each.evidence for each in result.missed[:1]], None
    is_open = proof.finding == "cannot tell"
    ways = list(_ways_back(found, revert, then, is_open=is_open)) if then else []
    if not any(each.path or each.kind == "date" for each in revert):
        ways.append(_make_it_plainer(found))
    if not can_accept:
        return ways, None
    return [*ways, "If today's behaviour is right, accept it."], f"accept {found.id}"


def _ways_back(
    found: Explanation, revert: list[Change], then: Run, *, is_open: bool
) -> Iterator[str]:
    """For what is proved guilty; or else for all that has changed."""
    kinds = {each.kind for each in revert} or {each.kind for each in found.causes}
    if "agent" in kinds and then.agent:
        yield (
            f"It last passed on Claude Code {then.agent}. To go back, run `claude install "
            f"{then.agent}` where the assistant lives, and set DISABLE_AUTOUPDATER=1."
        )
    if "model" in kinds and then.model:
        yield (
            f"It last passed on the model {then.model}. To go back, choose that model for your "
            "assistant, and in the tests' settings.md if that names one."
        )
    for change in revert:
        if change.kind == "date":
            yield "It depends on the date. Write {today} in its row, or give the row a `now:`."
        elif change.path and change.earlier is None:
            yield f"No earlier text of {change.file} is kept. Correct or remove it yourself."
        elif change.path:
            yield f"The change to {change} has to be undone too."
    for cause in [] if revert else found.causes:
        if cause.change == "failing":
            yield f"First see to this: {cause}. `doctor` may say why."
        elif cause.diff and cause.kind != "seen" and not cause.is_unlikely and is_open:
            yield f"Not proved, but likely: {cause}. `explain {found.id}` shows how."


def _make_it_plainer(found: Explanation) -> str:
    if found.result.routing_pass is False and found.result.wanted_routes:
        skill = found.result.wanted_routes[0]
        return f"A clearer description may win the message back: `improve {skill}` looks for one."
    return "You can spell out what you expect, in the skill or in CLAUDE.md."
