"""From whole columns of a table to Columns, which is much quicker than record by record."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from itertools import count
from typing import Any, TypeVar

import numpy as np

from boxview.formats.columns import Columns, Fault
from boxview.model import limits
from boxview.model.arrays import Floats, Ints
from boxview.model.attributes import FLAGS
from boxview.model.names import unpadded

Key = TypeVar("Key", bound=Hashable)


def factorized(values: Sequence[Key]) -> tuple[list[Key], Ints]:
    """Return the distinct values in their order, and each value's index among them."""
    index = dict(zip(dict.fromkeys(values), count()))
    return list(index), np.fromiter(map(index.__getitem__, values), np.int32, len(values))


def places_in(entry: Ints) -> Ints:
    """Return each row's place among those of its entry."""
    order, places = np.argsort(entry, kind="stable"), np.empty(len(entry), dtype=np.int32)
    places[order] = np.arange(len(entry)) - entry[order].searchsorted(entry[order])
    return places


def rows_by_entry(entry: Ints, entries: int) -> list[list[int]]:
    order = np.argsort(entry, kind="stable")
    ends, rows = entry[order].searchsorted(np.arange(entries + 1)).tolist(), order.tolist()
    return [rows[ends[index] : ends[index + 1]] for index in range(entries)]


def listed(values: Floats, present: Any) -> list[Any]:
    """Return a column of numbers as attribute values, with None where they are not present."""
    return [
        (int(value) if value.is_integer() else value) if wanted else None
        for value, wanted in zip(values.tolist(), present.tolist(), strict=True)
    ]


def capped(faults: list[Fault]) -> list[Fault]:
    """Count the bad rows of one file that are too many to list."""
    if len(faults) <= limits.BAD_ROWS:
        return faults
    (entry, line, _), more = faults[limits.BAD_ROWS], len(faults) - limits.BAD_ROWS
    return [*faults[: limits.BAD_ROWS], (entry, line, f"From here on, {more:,} more rows are bad.")]


def columns_of(
    entry: Ints,
    place: Ints,
    labels: Sequence[str] | Ints,
    edges: Floats,
    *,
    score: Floats,
    kind: Ints | int = 0,
    attributes: Mapping[str, Sequence[Any]],
    sizes: Ints | Floats,
    images: list[tuple[str, str]],
    faults: list[Fault],
) -> Columns:
    """Labels are names, or an array of numbers. An attribute is absent where None or False."""
    names: list[str] = []
    if not isinstance(labels, np.ndarray):
        written, index = factorized(labels)
        names, same = factorized([unpadded(name) for name in written])
        labels = -1 - same[index]
    attributes = {
        k: own for k, own in attributes.items() if own.count(False) < len(own) or k not in FLAGS
    }
    combinations, which = factorized(list(zip(*attributes.values(), strict=True)))
    sets = [
        {k: v for k, v in zip(attributes, each, strict=True) if v is not None and v is not False}
        for each in combinations
    ]
    return Columns(
        sizes=sizes.astype(np.int32),
        entry=entry.astype(np.int32),
        record=place.astype(np.int32),
        label=labels.astype(np.int32),
        edges=edges,
        score=score,
        kind=np.full(len(entry), kind, dtype=np.uint8),
        attributes=which if attributes else np.zeros(len(entry), dtype=np.int32),
        names=names,
        attribute_sets=sets or [{}],
        images=images,
        bad_records=faults,
    )
