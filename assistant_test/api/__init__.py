"""The public Python API: one function for each thing that a user does.

    workspace = api.Workspace.open("vault_example")
    run = asyncio.run(api.run(workspace, api.RunOptions(mode="routing")))

The names in `__all__` keep working from one release to the next. All other modules are private.
"""

from assistant_test.api.cases import (
    add,
    delete,
    draft_from_finding,
    exclude,
    generate,
    include,
    lint,
    list_cases,
    list_skills,
    plan_generation,
    read_history,
    read_import,
    try_drafts,
    write_drafts,
)
from assistant_test.api.experiments import (
    apply_improvement,
    compare,
    coverage,
    improve,
    plan_comparison,
    plan_coverage,
    plan_improvement,
    plan_proof,
    prove,
)
from assistant_test.api.protection import (
    audit,
    doctor,
    guard,
    init,
    plan_guard,
    plan_protection,
    protect,
)
from assistant_test.api.repairs import accept, fix
from assistant_test.api.runs import assess, baseline, explain, plan, run, stats, try_message
from assistant_test.audit.findings import AuditOptions
from assistant_test.authoring.drafting.history import HistoryOptions
from assistant_test.authoring.generator import GenerateOptions
from assistant_test.data.case import Case
from assistant_test.data.result import CaseResult
from assistant_test.data.run import Run
from assistant_test.data.status import Status
from assistant_test.errors import AssistantTestError
from assistant_test.experiments.coverage import CoverageOptions
from assistant_test.runner.selection import RunOptions
from assistant_test.workspace.workspace import Workspace

__all__ = [
    "AssistantTestError",
    "AuditOptions",
    "Case",
    "CaseResult",
    "CoverageOptions",
    "GenerateOptions",
    "HistoryOptions",
    "Run",
    "RunOptions",
    "Status",
    "Workspace",
    "accept",
    "add",
    "apply_improvement",
    "assess",
    "audit",
    "baseline",
    "compare",
    "coverage",
    "delete",
    "doctor",
    "draft_from_finding",
    "exclude",
    "explain",
    "fix",
    "generate",
    "guard",
    "improve",
    "include",
    "init",
    "lint",
    "list_cases",
    "list_skills",
    "plan",
    "plan_comparison",
    "plan_coverage",
    "plan_generation",
    "plan_guard",
    "plan_improvement",
    "plan_proof",
    "plan_protection",
    "protect",
    "prove",
    "read_history",
    "read_import",
    "run",
    "stats",
    "try_drafts",
    "try_message",
    "write_drafts",
]
