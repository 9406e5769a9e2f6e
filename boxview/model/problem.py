"""Something wrong with a dataset."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

Severity = Literal["error", "warning"]


@dataclass(frozen=True, slots=True)
class Problem:
    """An error would make a trainer skip, crash on or misread data; the rest are warnings."""

    kind: str
    severity: Severity
    message: str
    file: str | None = None
    line: int | None = None
    image: str | None = None  # the image's file name
    score: float | None = None  # how suspect a label is, from 0 to 1
    # Internal: where the window goes to show it.
    image_index: int | None = field(default=None, repr=False, compare=False)
    rows: tuple[int, ...] = field(default=(), repr=False, compare=False)

    def __dir__(self) -> list[str]:
        return [name for name in object.__dir__(self) if name not in ("image_index", "rows")]

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part is not None)
        return f"{place}: {self.message}" if place else self.message


def unread_records(problems: Iterable[Problem]) -> list[Problem]:
    """Return those that tell of a record or a file whose boxes could not be read."""
    return [problem for problem in problems if problem.kind in ("bad-row", "bad-file")]
