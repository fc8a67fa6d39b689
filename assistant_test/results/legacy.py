"""Reads the files of the prompt-only skill. A model wrote them, so only `id` is certain."""

from datetime import datetime
from typing import Any

from assistant_test.cases import cells
from assistant_test.data.result import ALL_WORDING, ROUTING, CaseResult, CheckResult
from assistant_test.data.run import Run, SkillTokens, TokenSummary
from assistant_test.data.status import Status

Json = dict[str, Any]


def read_legacy(document: Json, timestamp: datetime) -> Run:
    results = [_result(entry) for entry in document["results"]]
    summary = _object(document.get("token_summary"))
    passed = sum(result.status is Status.PASS for result in results)
    failed = sum(result.status is Status.FAIL for result in results)
    by_skill = {
        name: SkillTokens(
            **{key: _number(_object(each).get(key)) for key in SkillTokens.model_fields}
        )
        for name, each in _object(summary.get("by_skill")).items()
    }
    return Run(
        format=0,
        timestamp=timestamp,
        verdict="fail" if failed else "pass" if passed == len(results) else "incomplete",
        score=passed / max(len(results), 1),
        total=len(results),
        passed=passed,
        failed=failed,
        results=results,
        token_summary=TokenSummary(
            total_input=_number(summary.get("total_input"))
            or sum(each.est_input_tokens for each in results),
            total_output=_number(summary.get("total_output"))
            or sum(each.est_output_tokens for each in results),
            by_skill=by_skill,
        ),
    )


def _result(entry: Json) -> CaseResult:
    case: Json = {}
    if isinstance(entry.get("input"), str):
        case["input"] = entry["input"]
    if isinstance(entry.get("expect_skill"), str):
        case["expect_skill"] = cells.read_skill(entry["expect_skill"])
    if isinstance(contains := entry.get("expect_contains"), str | list):
        texts = cells.read_list(contains) if isinstance(contains, str) else map(str, contains)
        case["expect_contains"] = list(texts)
    routing, quality = _flag(entry.get("routing_pass")), _flag(entry.get("quality_pass"))
    checks = [
        (CheckResult.passed if held else CheckResult.failed)("as recorded").named(name)
        for name, held in ((ROUTING, routing), (ALL_WORDING, quality))
        if held is not None
    ]
    actual, snippet = entry.get("actual_skill"), entry.get("response_snippet")
    return CaseResult(
        id=entry["id"],
        **case,
        status=Status.worst(check.status for check in checks),
        actual_skill=cells.read_skill(actual) if isinstance(actual, str) else None,
        routing_pass=routing,
        quality_pass=quality,
        response_snippet=None if snippet is None else str(snippet),
        est_input_tokens=_number(entry.get("est_input_tokens")),
        est_output_tokens=_number(entry.get("est_output_tokens")),
        checks=checks,
    )


def _flag(value: Any) -> bool | None:
    return {"true": True, "false": False}.get(str(value).lower())


def _number(value: Any) -> int:
    try:
        return round(float(str(value).lstrip("~").replace(",", "")))
    except (ValueError, OverflowError):
        return 0


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}
