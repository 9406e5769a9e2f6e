"""What many label files hold, as columns that any process can make and the cache can keep."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any, Self

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict

from boxview.model.arrays import Floats, Ints
from boxview.model.attributes import AttributePool
from boxview.model.boxes import BoxTable
from boxview.model.classes import ClassEntry, ClassTable
from boxview.model.names import natural_key

Fault = tuple[int, int | None, str]  # entry, line, why


class Columns(Struct, kw_only=True):
    """Annotations by entry: one image's part of a file, which is often the whole file."""

    sizes: Ints  # (entries, 2), as declared; 0 where absent
    entry: Ints
    record: Ints  # its place among its entry's records
    label: Ints  # a class number, or -1 - the index into names
    edges: Floats  # (n, 4)
    score: Floats
    kind: Ints
    attributes: Ints  # index into attribute_sets
    names: list[str]
    attribute_sets: list[dict[str, Any]]
    images: list[tuple[str, str]] = []  # name and split, in list files
    bad_records: list[Fault] = []
    bad_files: list[Fault] = []
    poses: list[tuple[str, tuple[str, ...]]] = []  # class, keypoint names

    @classmethod
    def joined(cls, parts: Sequence[Self], *, same_entries: bool = False) -> Self:
        """Join one or more. Entries count on from part to part, unless they are the same."""
        names = list(dict.fromkeys(name for part in parts for name in part.names))
        codes = {name: -1 - index for index, name in enumerate(names)}
        counts = (0 if same_entries else len(part.sizes) for part in parts)
        starts = list(accumulate(counts, initial=0))
        sets = accumulate((len(part.attribute_sets) for part in parts), initial=0)
        shifted = []
        for part, start, first_set in zip(parts, starts, sets, strict=False):
            label = part.label.copy() if part.names else part.label
            recoded = np.array([codes[name] for name in part.names], dtype=np.int32)
            label[part.label < 0] = recoded[-1 - part.label[part.label < 0]]
            values = asdict(part) | {"entry": part.entry + start, "label": label}
            values["attributes"] = part.attributes + first_set
            for key in ("bad_records", "bad_files"):
                values[key] = [(start + entry, line, why) for entry, line, why in values[key]]
            shifted.append(values)
        whole: dict[str, Any] = {
            key: np.concatenate([each[key] for each in shifted])
            if isinstance(value, np.ndarray)
            else [item for each in shifted for item in each[key]]
            for key, value in shifted[0].items()
        }
        if same_entries:
            whole["sizes"] = np.max([part.sizes for part in parts], axis=0)
        whole["names"] = names
        return cls(**whole)

    def class_table(self, listed: Mapping[int, str | None], names: Sequence[str]) -> ClassTable:
        """Return the listed classes, the numbers that only records know, and then more names."""
        used = np.flatnonzero(np.bincount(self.label[self.label >= 0])).tolist()
        entries = [
            ClassEntry(listed.get(n) or str(n), n, named=listed.get(n) is not None)
            for n in sorted({*listed, *used})
        ]
        unlisted = set(names) - {entry.name for entry in entries}
        for name in sorted(unlisted, key=lambda name: (natural_key(name), name)):
            entries.append(ClassEntry(name, entries[-1].number + 1 if entries else 0))
        return ClassTable(tuple(entries))

    def class_ids(self, classes: ClassTable) -> Ints:
        """Return each annotation's class id; -1 where the table has no such class."""
        highest = max(self.label.max(initial=0), classes.numbers.max(initial=0))
        by_number = np.full(highest + 1, -1)
        by_number[classes.numbers[classes.order]] = classes.order
        found = [classes.find(name) for name in reversed(self.names)]
        # Names have negative codes, which index from the end.
        ids = np.append(by_number, [-1 if each is None else each for each in found])
        return ids.astype(np.int32)[self.label]

    def boxes(self, image: Ints, label: Ints, pool: AttributePool) -> BoxTable:
        """Take each annotation's image and class id; one below 0 leaves the annotation out."""
        good = (image >= 0) & (label >= 0)
        chosen = slice(None) if good.all() else good
        ids = np.array([pool.intern(each) for each in self.attribute_sets], dtype=np.int32)
        return BoxTable(
            image[chosen],
            self.edges[chosen],
            label[chosen],
            attributes=ids[self.attributes[chosen]],
            score=self.score[chosen],
            kind=self.kind[chosen],
            record=self.record[chosen],
            copy=False,
        )
