"""A Delta with all that it takes to make it again on another reading of the dataset.

Crash recovery, conflicts with other people's edits and reading afresh all go this way.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from itertools import repeat

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from boxview.document.document import Document
from boxview.model.arrays import NONE, Bools, Floats, Ints, unique
from boxview.model.boxes import BoxTable
from boxview.model.delta import Delta, TableDelta
from boxview.model.errors import BoxviewError
from boxview.model.table import Values

_FEW_BOXES = 200  # up to here, looking each one up beats a pass over all boxes
_MIXERS = np.array([pow(0x9E3779B97F4A7C15, n, 1 << 62) for n in range(1, 7)], dtype=np.int64)


class Pending(Struct):
    """Rows and ids mean something in one reading only, so this adds what they stand for.

    The fixed columns of the delta's images are those that no edit changes. Those of its boxes are
    image and alike: how many boxes on disk looked just like it, itself included. Without that
    count, deleting one of two duplicates could not be told from a deletion made already.
    """

    delta: Delta
    paths: dict[int, str]  # by image, relative to the dataset's home
    pools: dict[str, dict[int, bytes]]  # by pool and id; NONE is a value that could not be had

    @classmethod
    def of(
        cls,
        document: Document,
        rows: Ints,
        images: Ints,
        *,
        whole: Bools | bool = False,
        most_shapes: int | None = None,
    ) -> Pending:
        """Describe some boxes and images, as saved and as edited.

        Whole marks the rows that are to overrule someone else's, and so need all their values.
        """
        data, saved = document.data, document.storage.saved
        delta = Delta.between(saved, data, rows, images)
        boxes, owners = delta.boxes, data.boxes.image[rows]
        before, after = boxes.before, boxes.after
        alike = count_alike(saved.boxes, owners, before, after)
        boxes.fixed.update(image=owners, alike=alike)
        fixed = data.images.COLUMNS.keys() - data.images.EDITABLE.keys()
        delta.images.fixed.update(data.images.values(images, fixed))
        # A shape that is still in its record must be spelled out where that record may be gone.
        needed = (
            before.differs_in("form", after) | (after.alive > before.alive) | (alike > 1) | whole
        )
        for side in (before, after):
            unread = np.flatnonzero(needed & side.alive & data.in_records(rows, side))
            side.form[unread] = NONE
            with suppress(BoxviewError):
                side.form[unread[:most_shapes]] = data.read_forms(rows[unread[:most_shapes]])
        pools: dict[str, dict[int, bytes]] = {}
        for table, part in ((data.boxes, boxes), (data.images, delta.images)):
            for name, column in table.EDITABLE.items():
                if column.pool and len(part):
                    ids = unique(part.before[name], part.after[name]).tolist()
                    pack = data.pool(column).pack
                    pools[column.pool] = {each: pack(each) for each in ids if each != NONE}
        named = unique(owners, images)
        return cls(
            delta, dict(zip(named.tolist(), image_keys(document, named), strict=True)), pools
        )

    @classmethod
    def latest(cls, parts: Sequence[Pending]) -> Pending:
        """Join descriptions made one after the other, and keep the edits that are left."""
        delta = Delta.joined([part.delta for part in parts], chained=False)
        boxes, images = delta.boxes.changed(), delta.images
        # The boxes of a removed image go with it.
        boxes = boxes.take(~np.isin(boxes.fixed.image, images.rows[~images.after.alive]))
        joined = cls(replace(delta, boxes=boxes, images=images.changed()), {}, {})
        for part in parts:
            joined.paths |= part.paths
            for pool, values in part.pools.items():
                joined.pools.setdefault(pool, {}).update(values)
        return joined

    def box_sentence(self, position: int, why: str) -> str:
        delta, boxes = self.delta, self.delta.boxes
        now = boxes.after.alive[position]
        state = boxes.after if now else boxes.before
        name = (delta.classes_after if now else delta.classes_before)[state.label[position]].name
        edges = ", ".join(f"{value:.0f}" for value in state.edges[position])
        image = os.path.basename(self.paths[boxes.fixed.image[position]])
        return f"The {_verb(boxes, position)} “{name}” box at ({edges}): {why} ({image})."

    def image_sentence(self, position: int, why: str) -> str:
        images = self.delta.images
        name = os.path.basename(self.paths[images.rows[position]])
        return f"The {_verb(images, position)} image {name}: {why}."


def _verb(delta: TableDelta, position: int) -> str:
    was, now = delta.before.alive[position], delta.after.alive[position]
    return "changed" if was and now else "added" if now else "deleted"


def key_folder(document: Document) -> str:
    """Return the folder from which images are named, so that names outlast its moving."""
    storage = document.storage
    return os.path.join(storage.source.layout.root if storage.archive else storage.home, "")


def image_keys(document: Document, images: Ints) -> list[str]:
    paths = map(document.data.images.paths.__getitem__, images.tolist())
    return list(map(str.removeprefix, paths, repeat(key_folder(document))))


def count_alike(boxes: BoxTable, images: Ints, before: Values, after: Values) -> Ints:
    """Count, for each added or deleted box, the living ones of its image that look the same."""
    counts = np.zeros(len(images), dtype=np.int64)
    wanted = np.flatnonzero(before.alive != after.alive)
    if not len(wanted):
        return counts
    if len(wanted) <= _FEW_BOXES:
        rows = np.concatenate(list(map(boxes.rows_of, set(images[wanted].tolist()))))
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
