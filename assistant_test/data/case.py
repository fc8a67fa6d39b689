from assistant_test.data.base import Record

EXCLUDED = "excluded"


class Case(Record):
    """One row of cases.md."""

    id: int
    section: str = ""
    input: str = ""
    expect_skill: str = ""
    """One route, several (`kb, memory`), `not kb`, or empty for no routing check."""
    expect_contains: list[str] = []
    tags: list[str] = []
    before: list[str] = []
    """Earlier messages of the same conversation."""
    checks_text: list[str] = []
    """The entries of the Checks cell, as written."""
    line: int | None = None

    @property
    def negated(self) -> bool:
        return self.expect_skill.startswith("not ")

    @property
    def routes(self) -> list[str]:
        """The routes that the Skill cell names, whether wanted or ruled out."""
        return [name for name in self.expect_skill.removeprefix("not ").split(", ") if name]

    @property
    def wanted_routes(self) -> list[str]:
        return [] if self.negated else self.routes
