"""Joining COCO records to their images. Ids are keys: nothing depends on a record's place."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import PureWindowsPath

import numpy as np
from msgspec import Struct, field

from boxview.files.paths import folders_of, safe_name
from boxview.files.tracked import TrackedFiles
from boxview.files.workers import Helpers
from boxview.formats.codecs.coco.categories import class_table
from boxview.formats.codecs.coco.columns import NO_ID
from boxview.formats.codecs.coco.fields import LISTS, ORIENTED, without_geometry
from boxview.formats.codecs.coco.file import CocoFile, Part, load_files
from boxview.formats.codecs.coco.records import CocoRecords, Ids
from boxview.formats.codecs.coco.source import Keys
from boxview.formats.discovery.image_paths import ImageFinder
from boxview.formats.discovery.listed import ListLayout, with_folder_splits
from boxview.formats.discovery.split_lists import overlap
from boxview.formats.image_table import image_order, picked
from boxview.formats.options import Options
from boxview.formats.shared.rotation import rotation_in
from boxview.formats.sources.list_files import ImageIndex
from boxview.model.arrays import Ints, ascending, stable_order, unique, unique_inverse
from boxview.model.attributes import AttributePool
from boxview.model.boxes import BoxTable
from boxview.model.classes import ClassTable
from boxview.model.errors import counted, some_of
from boxview.model.problem import Problem, Severity
from boxview.model.progress import Progress
from boxview.model.shapes import Kind
from boxview.model.splits import split_order, split_role

_MOST_LOCATED = 2000  # bad records whose line is worked out


class _Images(Struct):
    """Every image, in the order met."""

    index: dict[str, int] = field(default_factory=dict)
    splits: list[str] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    files: list[int] = field(default_factory=list)
    records: list[int] = field(default_factory=list)
    codes: list[int] = field(default_factory=list)
    locked: dict[int, str] = field(default_factory=dict)
    repeats: list[tuple[int, int, int]] = field(default_factory=list)  # image, file and entry

    def extend(self, paths: list[str], split: str, file: int, records: CocoRecords) -> list[int]:
        """Add a file's entries, but for those met before. Return each entry's image."""
        start = len(self.index)
        owners = list(range(start, start + len(paths)))
        new = dict(zip(paths, owners, strict=True))
        sizes, places, codes = records.image_sizes, records.image_records, records.image_ids
        if len(new) == len(paths) and self.index.keys().isdisjoint(new.keys()):
            self.index.update(new)
        else:
            owners = [self.index.setdefault(path, len(self.index)) for path in paths]
            images, firsts = np.unique(owners, return_index=True)
            entries = firsts[images >= start].tolist()
            again = set(range(len(paths))).difference(entries)
            self.repeats += [(owners[entry], file, places[entry]) for entry in sorted(again)]
            sizes = [side for entry in entries for side in sizes[2 * entry : 2 * entry + 2]]
            places, codes = [places[e] for e in entries], [codes[e] for e in entries]
        self.splits += [split] * len(codes)
        self.files += [file] * len(codes)
        self.sizes += sizes
        self.records += places
        self.codes += codes
        return owners

    def add(self, path: str, split: str, file: int, code: int) -> int:
        """Add an image that has no entry in the file."""
        if path in self.index:
            return self.index[path]
        self.splits.append(split)
        self.sizes += 0, 0
        self.files.append(file)
        self.records.append(-1)
        self.codes.append(code)
        return self.index.setdefault(path, len(self.index))


class Linked(Struct):
    """All that the files and the folders' listings say, before any image has been opened."""

    files: TrackedFiles
    keys: Keys
    paths: list[str]  # in their final order, as are the next three
    splits: list[str]
    sizes: Ints
    listing: ImageIndex
    locked: dict[int, str]
    image_folders: list[str]
    boxes: BoxTable
    classes: ClassTable
    pool: AttributePool
    problems: list[Problem]
    notices: list[str]
    repeatable: bool  # the same files and listings would give the same again


def link(
    layout: ListLayout,
    others: dict[str, tuple[str, list[object]]],
    options: Options,
    helpers: Helpers,
    progress: Progress,
) -> Linked:
    """Others has the split and the categories of each file of the dataset that is not opened."""
    met, finder = _Images(), ImageFinder(layout.folders, layout.root)
    loaded = load_files(layout, options.encoding, helpers, progress)
    parts, ids, problems = loaded.parts, loaded.ids, list(loaded.failures)
    for number, part in enumerate(parts):
        problems += _bad_records(part)
        problems += _id_problems(part, ids)
        problems += _link_images(part, number, parts, met, finder, ids)
    used = dict(zip(folders_of(list(met.index)), met.files, strict=True))
    # The images of an unreadable file would look unlabelled, and edits to them would go astray.
    for path, file in () if loaded.failures else layout.unlisted_images(used, met.index):
        met.add(path, "", file, NO_ID)
    unopened = [CocoFile(path, split, loaded.files) for path, (split, _) in others.items()]
    for other in unopened:
        records = CocoRecords(ids, loaded.pool)
        records.take_records("categories", [json.dumps(c).encode() for c in others[other.path][1]])
        other.categories = records.categories

    paths = list(met.index)
    splits = with_folder_splits(paths, met.splits, layout.top)
    order = image_order(paths, splits, options.split)
    rows = np.array(order, dtype=np.int64)
    files, entries, codes = (
        np.array(c, np.int64)[rows] for c in (met.files, met.records, met.codes)
    )
    position = np.full(len(met.index) + 1, -1)  # the last stands for boxes that are left out
    position[rows] = np.arange(len(order))
    boxes, classes, annotation_ids = _boxes(parts, unopened, ids, position)
    _orient(boxes, loaded.pool)
    skipped = max(part.records.highest_skipped_id for part in parts)
    listed_ids = (max(part.records.image_ids, default=0) for part in parts)
    keys = Keys(ids, [part.file for part in parts], unopened, codes, annotation_ids)
    keys.highest_image = max(skipped, *listed_ids, int(codes.max(initial=0)))
    keys.highest_annotation = max(skipped, *(int(p.annotations.id.max(initial=0)) for p in parts))
    listing = ImageIndex([part.file.path for part in parts], files, entries)
    for image, file, entry in (each for each in met.repeats if position[each[0]] >= 0):
        listing.repeats.setdefault(int(position[image]), []).append((listing.paths[file], entry))
    return Linked(
        loaded.files,
        keys,
        picked(paths, order),
        picked(splits, order),
        np.array(met.sizes, dtype=np.int32).reshape(-1, 2)[rows],
        listing,
        {int(position[i]): why for i, why in met.locked.items() if position[i] >= 0},
        [folder.path for folder in layout.folders if folder.path in used],
        boxes,
        classes,
        loaded.pool,
        problems,
        [notice for part in parts for notice in _misnamed_lists(part)],
        not loaded.failures and not finder.probed,
    )


def _boxes(
    parts: list[Part], unopened: list[CocoFile], ids: Ids, position: Ints
) -> tuple[BoxTable, ClassTable, Ints]:
    """Return the boxes, their classes and their ids. Position gives each image's final place."""
    used = {part.file.path: part.annotations.category_id for part in parts}
    files = sorted([*(part.file for part in parts), *unopened], key=lambda f: split_order(f.split))
    classes, found = class_table(
        files, [used.get(f.path, np.empty(0, np.int64)) for f in files], ids
    )
    labels = dict(zip((file.path for file in files), found, strict=True))
    image = position[np.concatenate([part.image for part in parts])]
    left_out = np.count_nonzero(image < 0)
    order = stable_order(image)[left_out:] if left_out or not ascending(image) else None

    def arranged(columns: Sequence[np.ndarray]) -> np.ndarray:
        whole = columns[0] if len(columns) == 1 else np.concatenate(columns)
        return whole if order is None else whole.take(order, 0)

    def column(name: str) -> np.ndarray:
        return arranged([getattr(part.annotations, name) for part in parts])

    edges = column("bbox")  # turned into edges in place: at this size a copy takes a while
    edges[:, 2] += edges[:, 0]
    edges[:, 3] += edges[:, 1]
    boxes = BoxTable(
        arranged([image]),
        edges,
        arranged([labels[path] for path in used]),
        copy=False,
        **{name: column(name) for name in ("attributes", "score", "kind", "record")},
    )
    return boxes, classes, column("id")


def _orient(boxes: BoxTable, pool: AttributePool) -> None:
    """Find the oriented boxes, which only their attributes tell from boxes and polygons."""
    sets = [pool[index] for index in range(len(pool))]
    degrees = np.array(list(map(rotation_in, sets)))
    marked = np.array([each.get(ORIENTED) is True for each in sets])
    if not degrees.any() and not marked.any():
        return
    turned = (degrees != 0)[boxes.attributes] & (boxes.kind == Kind.BOX)
    edges, angles = boxes.edges[turned], np.radians(degrees[boxes.attributes[turned]])[:, None]
    centre, half = (edges[:, :2] + edges[:, 2:]) / 2, np.abs(edges[:, 2:] - edges[:, :2]) / 2
    reach = half * np.abs(np.cos(angles)) + half[:, ::-1] * np.abs(np.sin(angles))
    boxes.edges[turned] = np.hstack([centre - reach, centre + reach]).round(9)
    oriented = turned | (marked[boxes.attributes] & (boxes.kind == Kind.POLYGON))
    stated = oriented | (marked[boxes.attributes] & (boxes.kind == Kind.POSE))
    plain = np.array([pool.intern(without_geometry(each)) for each in sets])
    boxes.kind[oriented], boxes.attributes[stated] = Kind.ORIENTED, plain[boxes.attributes[stated]]


def _misnamed_lists(part: Part) -> list[str]:
    members = part.file.outline.members
    others = [key for key in members if key not in (*LISTS, "info", "licenses", "type")]
    return [
        f'{os.path.basename(part.file.path)} has no "{key}". If they stand under another key '
        f"({some_of(others)}), rename it."
        for key in LISTS
        if others and key not in members
    ]


def _bad_records(part: Part) -> list[Problem]:
    problems = []
    for count, (key, index, why) in enumerate(part.records.bad):
        line = part.file.line_of(key, index) if count < _MOST_LOCATED else None
        message = (
            f'Entry {index + 1:,} of "{key}": {why} Trainers crash on it or skip it. '
            "boxview leaves it as it is: mend it there."
        )
        problems.append(Problem("bad-row", "error", message, part.file.path, line))
    return problems


def _id_problems(part: Part, ids: Ids) -> list[Problem]:
    problems = []
    annotations, records, categories = part.annotations, part.records, part.file.categories

    def report(severity: Severity, message: str, key: str, position: int) -> None:
        """Point at one entry of a list, and at its image."""
        if key == "categories":
            record, code = categories[position].index, None
        elif key == "images":
            record, code = records.image_records[position], records.image_ids[position]
        else:
            record, code = int(annotations.record[position]), int(annotations.image_id[position])
        line = part.file.line_of(key, record)
        entries = zip(records.image_ids, records.image_names, strict=True)
        image = next((PureWindowsPath(name).name for own, name in entries if own == code), None)
        problems.append(Problem("duplicate-id", severity, message, part.file.path, line, image))

    for noun, key, codes, effect in (
        ("annotation", "annotations", annotations.id, "keep only one box for each"),
        (
            "image",
            "images",
            np.array(records.image_ids),
            "give all its boxes to the last such image",
        ),
        ("category", "categories", np.array([c.code for c in categories]), "use the last name"),
    ):
        if (codes[1:] > codes[:-1]).all():
            continue
        given = codes[codes != NO_ID]
        if len(unique(given)) < len(given):
            values, counts = np.unique(given, return_counts=True)
            repeated = values[counts > 1]
            listed = some_of([ids.text(code) for code in repeated.tolist()], 5)
            report(
                "error",
                f"{counted(len(repeated), f'{noun} id')} used more than once ({listed}). Trainers "
                f"silently {effect}. Exporting to COCO numbers them afresh.",
                key,
                int(np.flatnonzero(codes == repeated[0])[1]),
            )
    if len(zeros := np.flatnonzero(annotations.id == 0)):
        report(
            "warning",
            "An annotation has id 0, which COCO's evaluation counts as never found. Exporting to "
            "COCO numbers them from 1.",
            "annotations",
            int(zeros[0]),
        )
    return problems


def _link_images(
    part: Part, number: int, parts: list[Part], met: _Images, finder: ImageFinder, ids: Ids
) -> list[Problem]:
    """Add a file's images, and note for each annotation which one it is on."""
    file, records = part.file, part.records
    names = records.image_names
    if not all(names):
        names = [n or f"image {ids.text(c)}" for n, c in zip(names, records.image_ids, strict=True)]
    start = len(met.index)
    owners = met.extend(finder.paths(names, file.path, file.split), file.split, number, records)
    listed = np.array(records.image_ids, dtype=np.int64)
    codes, positions = unique_inverse(np.concatenate([listed, part.annotations.image_id]))
    last_entry = np.full(len(codes), -1)  # with each code, as trainers take it
    np.maximum.at(last_entry, positions[: len(listed)], np.arange(len(listed)))
    owner_of = np.append(np.array(owners, dtype=np.int64), -1)[last_entry]
    if np.count_nonzero(last_entry >= 0) < len(listed):
        heirs = owner_of[codes.searchsorted(met.codes[start:])]
        for owner in np.flatnonzero(heirs != np.arange(start, len(met.index))).tolist():
            met.locked[start + owner] = (
                f"This image shares its id with another in {file.path}, so its boxes would land "
                "on that one. Export the dataset to COCO, which numbers them afresh."
            )
    for place in np.flatnonzero(last_entry < 0).tolist():
        code = int(codes[place])
        name = safe_name(f"image {ids.text(code)} of {os.path.basename(file.path)}")
        owner_of[place] = met.add(
            os.path.join(os.path.dirname(file.path), name), file.split, number, code
        )
    image = owner_of[positions[len(listed) :]]
    part.image = np.where(image < start, -1, image) if start else image
    earlier = Counter(met.files[owner] for owner in owners if owner < start) if start else {}
    # COCO's test-dev is part of its test split by design.
    others = [(parts[f].file.split, n) for f, n in earlier.items()]
    within = split_role(file.split) == "test" and not len(image)
    problems = [
        overlap(count, split, file.split, file.path)
        for split, count in others
        if not within or split_role(split) != "test"
    ]
    if hidden := int((image < start).sum()):
        message = (
            f"{counted(hidden, 'box')} on images that an earlier file lists too: not shown and "
            "not exported, but kept in this file. Open it by itself to see them."
        )
        problems.append(Problem("split-leak", "warning", message, file.path))
    return problems
