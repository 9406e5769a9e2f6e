"""Fixes that rewrite or move whole files, for what no edit of a box can mend."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from dataclasses import field as dataclass_field
from typing import Any

import numpy as np
from msgspec import Struct, field

from boxview.files.text import decode
from boxview.model import geometry
from boxview.model.arrays import Bools
from boxview.model.dataset import Dataset
from boxview.model.images import ImageTable
from boxview.model.problem import Problem

# Takes the bytes, or b"" for a file that is absent; the values; and the encoding that was named.
Rewriter = Callable[[bytes, Mapping[Any, Any], str | None], bytes]


class Rewrite(Struct, frozen=True):
    """Rewrites of one file by one function are made in one call, with all their values."""

    path: str
    function: Rewriter
    values: Mapping[Any, Any] = field(default_factory=dict)


class Repair(Struct, frozen=True):
    title: str  # for a button
    rewrites: tuple[Rewrite, ...] = ()
    moves: tuple[tuple[str, str | None], ...] = ()  # from and to; None sets the file aside
    certain: bool = False  # it loses nothing and guesses nothing, so check --fix makes it
    scaling: Repair | None = None  # for a wrong size: the other way, which scales the boxes too


@dataclass(frozen=True, slots=True)
class Repairable(Problem):
    """Several problems may share one Repair, which then mends them all."""

    repair: Repair | None = dataclass_field(default=None, repr=False, compare=False)


def image_fault(
    kind: str, message: str, file: str, table: ImageTable, image: int, repair: Repair | None
) -> Problem:
    """Return an error that concerns one image."""
    name = table.name(image)
    return Repairable(kind, "error", message, file, image=name, image_index=image, repair=repair)


def true_size(table: ImageTable, image: int) -> tuple[int, int]:
    """Return the size of an image's file, turned as it is shown."""
    width, height = table.stored_size[image].tolist()
    return (height, width) if table.shown_orientation(image) > 4 else (width, height)


def was_resized(data: Dataset) -> Bools:
    """Tell which images were resized after labelling; for the rest, the declared size is wrong.

    Boxes that fit only one of the sizes decide. Other images follow most of those, and failing
    that, an image that kept its proportions was resized.
    """
    declared, boxes = data.images.size, data.boxes
    real = np.where(data.images.stored_size > 0, data.images.shown_size(), declared)
    misdeclared: Bools = np.asarray((real != declared).any(axis=1))
    if not misdeclared.any():
        return misdeclared
    reach = np.zeros(real.shape)
    np.maximum.at(
        reach, boxes.image[boxes.alive], geometry.upright(boxes.edges[boxes.alive])[:, 2:]
    )
    fits_declared, fits_real = ((reach <= size * 1.02 + 1).all(axis=1) for size in (declared, real))
    proven = misdeclared & (fits_declared != fits_real)
    scale = real / declared
    guess = np.abs(scale[:, 0] / scale[:, 1] - 1) < 0.02
    if proven.any():
        guess[:] = np.extract(proven, fits_declared).mean() >= 0.5
    result: Bools = misdeclared & np.where(proven, fits_declared, guess)
    return result


def with_lines(raw: bytes, lines: Mapping[int, str | None]) -> bytes:
    """Replace some lines of UTF-8, counted from 0, or drop them for None."""
    old = raw.splitlines(keepends=True)
    for number, line in lines.items():
        ending = old[number][len(old[number].rstrip(b"\r\n")) :]
        old[number] = b"" if line is None else line.encode() + ending
    return b"".join(old)


def relisted(raw: bytes, entries: Mapping[str, str | None], encoding: str | None) -> bytes:
    """Return a list of images as UTF-8, with some of its lines replaced or dropped."""
    utf8 = decode(raw, encoding).utf8
    lines = enumerate(map(bytes.decode, utf8.splitlines()))
    return with_lines(utf8, {number: entries[line] for number, line in lines if line in entries})
