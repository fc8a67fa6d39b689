"""Which route, if any, a tool call gives away."""

from collections.abc import Collection, Mapping
from typing import Any

from assistant_test.model.catalog import Catalog
from assistant_test.patterns import matches_call, matches_path


def recognise(
    catalog: Catalog,
    call: tuple[str, Mapping[str, Any]] | None = None,
    reads: Collection[str] = (),
    writes: Collection[str] = (),
) -> str | None:
    """The user's own routes come before the built-in ones, whose globs are wider."""
    for route in sorted(catalog, key=lambda route: route.kind == "built-in"):
        if (
            (call and any(matches_call(pattern, *call) for pattern in route.calls))
            or any(matches_path(route.reads, path) for path in reads)
            or any(matches_path(route.writes, path) for path in writes)
        ):
            return route.name
    return None
