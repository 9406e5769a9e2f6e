"""Reading a VOC dataset into the model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np

from boxview.files.tracked import TrackedFiles
from boxview.formats.base import Reading
from boxview.formats.image_table import build_images
from boxview.formats.name_lists import BadNames, NameList, load_names, unusable_names
from boxview.formats.options import Options
from boxview.formats.per_image import (
    PairedLayout,
    bad_row,
    lock_bad_file,
    lock_shared_stems,
    read_batches,
)
from boxview.formats.voc.records import Records, parse_records
from boxview.formats.voc.source import BACKGROUND, VocSource, boxes_from_records
from boxview.formats.voc.tree import decode_xml
from boxview.model.arrays import distinct
from boxview.model.attributes import AttributePool
from boxview.model.classes import ClassTable
from boxview.model.dataset import Dataset
from boxview.model.names import natural_key
from boxview.model.notation import VOC_ORIGINS
from boxview.model.progress import Progress

_ORIGIN_WORDS = {
    "1": "corners from 1",
    "0": "corners from 0",
    "shifted": "all corners shifted by 1",
}


def read_voc(layout: PairedLayout, options: Options, progress: Progress) -> VocSource:
    files = TrackedFiles()
    headers, unreadable, parts = read_batches(
        layout, decode_xml, parse_records, options.encoding, files, progress
    )
    declared = np.concatenate([np.empty((0, 2), np.int32), *(part.sizes for part in parts)])
    images, image_problems, notices = build_images(
        layout.images, layout.splits, headers, layout.labelled, options, declared
    )
    layout.notices += notices
    used = {part.names[label] for part in parts for label in distinct(part.label)[0].tolist()}
    names = _name_list(layout, options, files, used)
    listed = (
        options.names if isinstance(options.names, tuple) else names.names.values() if names else ()
    )
    first = [name for name in dict.fromkeys(listed) if name in used or name not in BACKGROUND]
    classes = ClassTable.of([*first, *sorted(used - set(first), key=lambda n: (natural_key(n), n))])
    origin, why = _origin(layout, options, parts)
    pool = AttributePool()
    boxes = boxes_from_records(parts, VOC_ORIGINS[origin], classes, pool)

    problems = list(layout.problems)
    empty = {path for path, stamp in files.stamps.items() if not stamp[0]}
    for image, label in enumerate(layout.labels) if empty else ():
        if label in empty:
            unreadable.setdefault(image, "it is empty")
    problems += [lock_bad_file(images, i, layout.labels[i], why) for i, why in unreadable.items()]
    for start, part in _placed(parts):
        for file, line, fault in part.bad_files:
            problems.append(
                lock_bad_file(images, start + file, layout.labels[start + file], fault, line)
            )
        for file, line, fault in part.bad_objects:
            problems.append(bad_row(images, start + file, layout.labels[start + file], line, fault))
    problems += [*image_problems, *lock_shared_stems(layout, images)]

    reading = voc_reading(origin, options)
    reading.reasons.append(why)
    reading.whole_pixels = all((part.corners == np.floor(part.corners)).all() for part in parts)
    past = boxes.edges[:, 2:] == (images.size + 1).take(boxes.image, axis=0)
    past_by_one = np.count_nonzero(past[:, 0] | past[:, 1])
    if options.voc_origin is None and origin == "1" and past_by_one > 1:
        layout.notices.append(
            f"{past_by_one:,} boxes end one pixel past their image, as in Roboflow's exports, "
            "whose corners are all shifted by 1. If that is the source, use --voc-origin shifted."
        )
    dataset = Dataset(images, boxes, classes, pool, problems)
    return VocSource(layout, dataset, reading, files, VOC_ORIGINS[origin], names)


def _placed(parts: Sequence[Records]) -> Iterator[tuple[int, Records]]:
    """Pair each part with the number of its first image."""
    return zip(accumulate((len(part.sizes) for part in parts), initial=0), parts, strict=False)


def voc_reading(origin: str, options: Options) -> Reading:
    settled = Options(voc_origin=origin, encoding=options.encoding, exif=options.exif)
    description = f"Pascal VOC, {_ORIGIN_WORDS[origin]}"
    return Reading(description, VOC_ORIGINS[origin], settled, whole_pixels=True)


def _origin(layout: PairedLayout, options: Options, parts: Sequence[Records]) -> tuple[str, str]:
    if options.voc_origin is not None:
        return options.voc_origin, f"Read with {_ORIGIN_WORDS[options.voc_origin]}, as set."
    for start, part in _placed(parts):
        low = (part.corners >= 0) & (part.corners < 1)
        for index in np.flatnonzero(low[:, 0] | low[:, 1])[:1].tolist():
            file = layout.labels[start + int(part.file[index])]
            return "0", f"Corners count from 0, since {file} has a minimum below 1."
    return "1", "Corners count from 1, as the devkit says; no file has a minimum of 0."


def _name_list(
    layout: PairedLayout, options: Options, files: TrackedFiles, used: set[str]
) -> NameList | None:
    """Return the list of names, unless it is about some other dataset."""
    if layout.names_file is None:
        return None
    try:
        names = load_names(layout.names_file, options.encoding, files)
    except BadNames as error:
        if options.names is not None:
            raise unusable_names(layout.names_file, error) from error
        layout.notices.append(f"{layout.names_file} was not used: {error}.")
        return None
    if options.names is None and used and not used & set(names.names.values()):
        files.forget(layout.names_file)
        layout.names_file = None
        return None
    return names
