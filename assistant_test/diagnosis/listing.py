"""What `list`, `skills` and `lint` return."""

from assistant_test.data.base import Record
from assistant_test.data.case import Case
from assistant_test.data.problem import Problem
from assistant_test.runner.plan import why_it_cannot_pass
from assistant_test.runner.selection import RunOptions, Selection
from assistant_test.workspace import lint
from assistant_test.workspace.drafted_versions import changed_since_drafted
from assistant_test.workspace.settings_lint import fixture_problems
from assistant_test.workspace.specs import spec_of
from assistant_test.workspace.workspace import Workspace


class ListedCase(Case):
    """A case, and whether it can run on this backend."""

    runnable: bool
    reason: str | None
    """Why it cannot pass on this backend, or is left out."""


class CaseList(Record):
    """What `list` returns."""

    backend: str
    cases: list[ListedCase]
    problems: list[Problem]


class ListedSkill(Record):
    """A route of the catalog, as users see it."""

    name: str
    description: str
    source: str
    kind: str
    alias: str | None
    offered: bool
    """False if the model is not told of it, or this assistant shows no sign of having it."""


class SkillList(Record):
    """What `skills` returns."""

    skills: list[ListedSkill]
    problems: list[Problem]


class Problems(Record):
    """What `lint` returns."""

    problems: list[Problem]

    @property
    def errors(self) -> int:
        return sum(problem.is_error for problem in self.problems)


def list_cases(workspace: Workspace, options: RunOptions) -> CaseList:
    assistant = workspace.assistant
    selection = Selection(workspace, options)
    cases = []
    for case in selection.matching:
        reason = why_it_cannot_pass(spec_of(case, assistant, selection.suite.checks), assistant)
        if tags := sorted(selection.unwanted_tags & set(case.tags)):
            reason = "; ".join(filter(None, [f"left out by the tag {tags[0]}", reason]))
        cases.append(ListedCase(**dict(case), runnable=reason is None, reason=reason))
    return CaseList(backend=assistant.settings.backend, cases=cases, problems=workspace.problems)


def list_skills(workspace: Workspace) -> SkillList:
    catalog = workspace.assistant.catalog
    skills = [ListedSkill.model_validate(route, from_attributes=True) for route in catalog]
    return SkillList(skills=skills, problems=catalog.problems)


def find_problems(workspace: Workspace) -> Problems:
    assistant = workspace.assistant
    problems = [*workspace.problems, *lint.uncovered_skills(workspace.cases, assistant)]
    for name in changed_since_drafted(workspace.cases, assistant):
        message = f"{name} changed since its generated cases were drafted. Review them."
        problems.append(Problem.warning("cases.md", None, message))
    return Problems(problems=[*fixture_problems(assistant), *problems])
