"""The problems of one kind and severity."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from msgspec import Struct

from boxview.analysis.checks.base import Check, Findings
from boxview.analysis.checks.registry import KINDS
from boxview.model.arrays import NONE
from boxview.model.dataset import Dataset
from boxview.model.problem import Problem, Severity


class ProblemGroup(Struct, frozen=True):
    """Makes each Problem on demand, as there may be a million. An edit outdates it."""

    kind: str
    severity: Severity
    findings: Findings  # a problem of no one image has NONE there
    _problem_at: Callable[[int], Problem]

    @property
    def title(self) -> str:
        return KINDS.get(self.kind, self.kind)

    def __len__(self) -> int:
        return len(self.findings)

    def __getitem__(self, position: int) -> Problem:
        return self._problem_at(position)

    def __iter__(self) -> Iterator[Problem]:
        return map(self._problem_at, range(len(self)))


def checked_group(check: Check, findings: Findings, data: Dataset) -> ProblemGroup:
    def problem_at(position: int) -> Problem:
        columns = findings.images, findings.rows, findings.others
        image, row, other = (int(column[position]) for column in columns)
        return Problem(
            check.kind,
            check.severity,
            check.describe(data, image, row, other),
            image=data.images.name(image),
            image_index=image,
            rows=tuple(each for each in (row, other) if each != NONE),
        )

    return ProblemGroup(check.kind, check.severity, findings, problem_at)


def listed_groups(problems: Iterable[Problem]) -> list[ProblemGroup]:
    """Group problems that exist as objects already, keeping their order."""
    lists: dict[tuple[str, Severity], list[Problem]] = {}
    for problem in problems:
        lists.setdefault((problem.kind, problem.severity), []).append(problem)
    return [ProblemGroup(*key, _columns(each), each.__getitem__) for key, each in lists.items()]


def _columns(problems: Sequence[Problem]) -> Findings:
    return Findings(
        np.array([NONE if each.image_index is None else each.image_index for each in problems]),
        np.array([each.rows[0] if each.rows else NONE for each in problems]),
        np.array([each.rows[1] if len(each.rows) > 1 else NONE for each in problems]),
    )
