"""Reading a COCO dataset into the model: from the cache, where it is large and unchanged."""

from __future__ import annotations

import os
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from boxview.files.cache import ResultCache
from boxview.files.text import Text
from boxview.files.workers import Helpers
from boxview.formats.codec import Codec, Reading
from boxview.formats.codecs.coco.categories import skeletons_in
from boxview.formats.codecs.coco.columns import NO_ID
from boxview.formats.codecs.coco.file import CocoFile, categories_in
from boxview.formats.codecs.coco.link import Linked, link
from boxview.formats.codecs.coco.records import CocoRecords, Ids
from boxview.formats.codecs.coco.source import CocoSource, Keys
from boxview.formats.discovery.image_paths import ImageFinder
from boxview.formats.discovery.listed import ListLayout
from boxview.formats.image_table import HeaderReader, build_images
from boxview.formats.options import Options
from boxview.formats.sources.class_lists import ClassLists
from boxview.formats.sources.list_files import ImageIndex
from boxview.formats.sources.source import Source
from boxview.model import limits
from boxview.model.dataset import Dataset
from boxview.model.errors import counted
from boxview.model.progress import Progress

CACHED_ABOVE = 32 * limits.MB
_BLANK = b'{"info": {}, "licenses": [],\n"categories": [],\n"images": [],\n"annotations": []}\n'


def read_coco(
    codec: Codec[Any], layout: ListLayout, options: Options, progress: Progress
) -> Source:
    likely = ImageFinder(layout.folders, layout.root).likely(layout.label_places, layout.splits)
    with Helpers() as helpers:
        reader = HeaderReader(helpers, likely)
        linked = _linked(layout, options, helpers, progress)
        headers = reader.read(linked.paths, progress)
    listed = linked.keys.image != NO_ID
    images, image_problems, notices = build_images(
        linked.paths, linked.splits, headers, listed, options, linked.sizes
    )
    images.locked = linked.locked
    layout.image_folders = linked.image_folders
    layout.notices += [*linked.notices, *notices]
    found = int((images.stored_size[listed, 0] > 0).sum())
    layout.reasons.append(f"{found:,} of {counted(int(listed.sum()), 'listed image')} were found.")
    problems = [*layout.problems, *linked.problems, *image_problems]
    dataset = Dataset(images, linked.boxes, linked.classes, linked.pool, problems)
    dataset.skeletons = skeletons_in(linked.keys.parts)
    reading = Reading(
        codec.title, codec.notation, Options(encoding=options.encoding, exif=options.exif)
    )
    lists = ClassLists(layout, Options(), linked.files, by_name=True)
    return CocoSource(
        linked.keys, linked.listing, codec, layout, dataset, reading, linked.files, lists
    )


def _linked(layout: ListLayout, options: Options, helpers: Helpers, progress: Progress) -> Linked:
    # Classes get the numbers that they have in the whole dataset.
    others = {
        path: (split, categories_in(path, options.encoding))
        for path, split in layout.unopened_splits().items()
    }
    paths, size = layout.label_places, 0
    compute = partial(link, layout, others, options, helpers, progress)
    with suppress(OSError):
        size = sum(map(os.path.getsize, paths))
    if size <= CACHED_ABOVE or layout.excerpt is not None:
        return compute()
    manner = layout.root, layout.splits, layout.unlisted, options.encoding, options.split, others
    listings = ("/".join([folder.path, "", *folder.names("image")]) for folder in layout.folders)
    cached = ResultCache.of(layout.format, paths, manner)
    return cached.fetch(0, paths, compute, lambda linked: linked.repeatable, "\0".join(listings))


def adopt_as_coco(codec: Codec[Any], bare: Source) -> Source:
    """Give a folder of bare images a COCO file, which the first save creates."""
    layout, data, ids = replace(bare.layout, format=codec.name), bare.dataset, Ids()
    path, count = os.path.join(layout.root, "_annotations.coco.json"), len(data.images)
    file = CocoFile(path, "", bare.files, Text(_BLANK))
    file.scan(
        lambda start, end: _BLANK[start:end], 0, CocoRecords(ids, data.attributes), Progress()
    )
    keys = Keys(ids, [file], [], np.full(count, NO_ID), np.empty(0, np.int64))
    reading = Reading(codec.title, codec.notation, bare.reading.settled)
    return CocoSource(
        keys, ImageIndex.blank(path, count), codec, layout, data, reading, bare.files, bare.lists
    )
