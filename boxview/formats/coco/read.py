"""Reading a COCO dataset into the model: from the cache, where it is large and unchanged."""

from __future__ import annotations

import os
from contextlib import suppress
from functools import partial

from boxview.files.cache import Shelf
from boxview.files.workers import Helpers
from boxview.formats.base import Reading
from boxview.formats.coco.columns import NO_ID
from boxview.formats.coco.find import CocoLayout
from boxview.formats.coco.image_paths import ImageFinder
from boxview.formats.coco.link import Linked, link
from boxview.formats.coco.source import CocoSource
from boxview.formats.image_table import HeaderReader, build_images
from boxview.formats.options import Options
from boxview.model import limits
from boxview.model.dataset import Dataset
from boxview.model.errors import counted
from boxview.model.notation import NOTATIONS
from boxview.model.progress import Progress

CACHED_ABOVE = 32 * limits.MB


def read_coco(layout: CocoLayout, options: Options, progress: Progress) -> CocoSource:
    likely = ImageFinder(layout.folders, layout.root).likely(layout.label_places, layout.splits)
    with Helpers() as helpers:
        reader = HeaderReader(helpers, likely)
        linked = _linked(layout, options, helpers, progress)
        headers = reader.read(linked.paths, progress)
    listed = linked.links.code != NO_ID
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
    source = CocoSource(
        layout, dataset, coco_reading(options), linked.files, linked.parts, linked.ids, linked.links
    )
    source.annotation_ids = linked.annotation_ids
    source.highest_image_id = linked.highest_image_id
    source.highest_annotation_id = linked.highest_annotation_id
    return source


def coco_reading(options: Options) -> Reading:
    return Reading("COCO", NOTATIONS["coco"], Options(encoding=options.encoding, exif=options.exif))


def _linked(layout: CocoLayout, options: Options, helpers: Helpers, progress: Progress) -> Linked:
    paths, compute, size = layout.label_places, partial(link, layout, options, helpers, progress), 0
    with suppress(OSError):
        size = sum(map(os.path.getsize, paths))
    if size <= CACHED_ABOVE:
        return compute()
    manner = layout.root, layout.splits, layout.unlisted, options.encoding, options.split
    listings = ("/".join([folder.path, "", *folder.names("image")]) for folder in layout.folders)
    shelf = Shelf.of(layout.format, paths, manner)
    return shelf.fetch(0, paths, compute, lambda linked: linked.repeatable, "\0".join(listings))
