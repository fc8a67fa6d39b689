from typing import Literal, Self, TypeVar

from assistant_test.data.base import Record

R = TypeVar("R", bound=Record)


class Problem(Record):
    """Something wrong in one of the user's files."""

    file: str
    line: int | None = None
    severity: Literal["error", "warning"]
    message: str

    @classmethod
    def error(cls, file: str, line: int | None, message: str) -> Self:
        return cls(file=file, line=line, severity="error", message=message)

    @classmethod
    def warning(cls, file: str, line: int | None, message: str) -> Self:
        return cls(file=file, line=line, severity="warning", message=message)

    @property
    def is_error(self) -> bool:
        return self.severity == "error"

    def __str__(self) -> str:
        if self.line is None and self.file in self.message:
            return self.message
        return f"{self.file}{f':{self.line}' if self.line else ''}: {self.message}"


def with_problems(report: R, problems: list[Problem]) -> R:
    """A run or another report, with these after its own problems."""
    return report.model_copy(update={"problems": [*dict(report)["problems"], *problems]})
