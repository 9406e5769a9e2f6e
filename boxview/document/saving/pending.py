"""Unsaved edits, described by content so that they can be made again on a fresh reading.

Crash recovery, conflicts with other people's edits and reloading all go this way.
"""

from __future__ import annotations

import os
from itertools import repeat
from typing import Any

import numpy as np
from msgspec import Struct

from boxview.document.document import Document
from boxview.model.arrays import Floats, Ints
from boxview.model.boxes import BoxState, BoxTable
from boxview.model.classes import ClassTable

_FEW_BOXES = 200  # up to here, looking each one up beats a pass over all boxes
_MIXERS = np.array([pow(0x9E3779B97F4A7C15, n, 1 << 62) for n in range(1, 7)], dtype=np.int64)


class Pending(Struct):
    """Columns of boxes, each with its state on disk and its edited state."""

    images: list[str]  # each box's image, relative to the dataset's home
    before: BoxState
    after: BoxState
    # How many boxes on disk looked just like it, itself included. Without this count, deleting
    # one of two duplicates could not be told from a deletion that has been made already.
    alike: Ints
    classes_before: ClassTable
    classes_after: ClassTable
    attributes: list[dict[str, Any]]  # by the ids in before and after

    @property
    def count(self) -> int:
        edited = int(self.before.differs(self.after).sum())
        return edited + len(self.classes_after.changes_since(self.classes_before))

    def sentence(self, position: int, why: str) -> str:
        was, now = self.before.alive[position], self.after.alive[position]
        state = self.after if now else self.before
        classes = self.classes_after if now else self.classes_before
        edges = ", ".join(f"{value:.0f}" for value in state.edges[position])
        verb = "changed" if was and now else "added" if now else "deleted"
        name = classes[int(state.label[position])].name
        image = os.path.basename(self.images[position])
        return f"The {verb} “{name}” box at ({edges}): {why} ({image})."


def image_keys(document: Document, images: Ints) -> list[str]:
    storage, paths = document.storage, document.data.images.paths
    prefix = os.path.join(storage.source.layout.root if storage.archive else storage.home, "")
    return list(map(str.removeprefix, map(paths.__getitem__, images.tolist()), repeat(prefix)))


def pending_edits(document: Document, rows: Ints | None = None) -> Pending:
    """Describe the unsaved edits, or some rows whether edited or not."""
    data, saved = document.data, document.storage.saved
    rows = document.storage.unsaved_rows() if rows is None else rows
    before, after = saved.boxes.state(rows), data.boxes.state(rows)
    images = data.boxes.image[rows]
    return Pending(
        image_keys(document, images),
        before,
        after,
        count_alike(saved.boxes, images, before, after),
        saved.classes,
        data.classes,
        [dict(data.attributes[index]) for index in range(len(data.attributes))],
    )


def count_alike(boxes: BoxTable, images: Ints, before: BoxState, after: BoxState) -> Ints:
    """Count, for each added or deleted box, the living ones of its image that look the same."""
    counts = np.zeros(len(images), dtype=np.int64)
    wanted = np.flatnonzero(before.alive != after.alive)
    if len(wanted) <= _FEW_BOXES:
        distinct = set(images[wanted].tolist())
        rows = np.concatenate([np.empty(0, np.int64), *map(boxes.rows_of, distinct)])
    else:
        rows = np.flatnonzero(boxes.alive & np.isin(boxes.image, images[wanted], kind="table"))
    known = np.sort(_digests(boxes.image[rows], boxes.edges.take(rows, 0), boxes.label[rows]))
    edges = np.where(before.alive[:, None], before.edges, after.edges)
    labels = np.where(before.alive, before.label, after.label)
    sought = _digests(images[wanted], edges[wanted], labels[wanted])
    sought, places = np.unique(sought, return_inverse=True)  # in order they are found far sooner
    counts[wanted] = (known.searchsorted(sought, side="right") - known.searchsorted(sought))[places]
    return counts


def _digests(images: Ints, edges: Floats, labels: Ints) -> Ints:
    # Off the half, where rounding in a file would tip real boxes either way.
    digests: Ints = images * _MIXERS[4] + labels * _MIXERS[5]
    for side, mixer in zip(edges.T, _MIXERS, strict=False):
        digests += np.floor(side.clip(-1e15, 1e15) + 0.4871).astype(np.int64) * mixer
    return digests
