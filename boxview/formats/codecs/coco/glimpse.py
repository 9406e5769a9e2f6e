"""The first image of a large COCO file, found by searching its bytes. It is only for showing."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from boxview.files.paths import parts_of
from boxview.files.splicing import Reader
from boxview.files.stamp import LARGE_BYTES, reader
from boxview.files.survey import Folder
from boxview.formats.carriers.json import DECODER
from boxview.formats.discovery.listed import ListLayout
from boxview.model.progress import Progress

_BLOCK = 1 << 20
_RECORD = 1 << 16  # bytes on either side of a key
_MOST_NAMES = 150_000
_NAME = re.compile(rb'"file_name"\s*:\s*("[^"]*")')
_OWNER = re.compile(rb'("image_id"\s*:\s*)(?:"[^"]*"|[\d.]+)(.)', re.S)
_CATEGORIES = re.compile(r'"categories"\s*:\s*(?=\[)')


def first_image(layout: ListLayout, progress: Progress) -> ListLayout | None:
    """Return a layout of one image with its annotations; None if the file is small, or unusual."""
    path = layout.label_places[0]
    with (
        suppress(OSError, ValueError, LookupError, TypeError, RecursionError),
        reader(path) as read,
    ):
        if (size := os.path.getsize(path)) > LARGE_BYTES:
            content = _excerpt(read, size, progress)
            name = parts_of(content["images"][0]["file_name"])[-1]
            homes = [f.path for f in layout.folders if os.path.isfile(os.path.join(f.path, name))]
            return replace(
                layout,
                label_places=[path],
                splits=layout.splits[:1],
                samples=layout.samples[:1],
                folders=[Folder(home, {"image": [name]}) for home in homes],
                unlisted=False,
                maybe_partial=False,
                excerpt=json.dumps(content).encode(),
            )
    return None


def _excerpt(read: Reader, size: int, progress: Progress) -> dict[str, list[Any]]:
    def places(text: bytes, start: int = 0) -> Iterator[int]:
        for at in range(start, size, _BLOCK):
            progress.report("Looking for the first image")
            block, found = read(at, at + _BLOCK + len(text) - 1), -1
            while (found := block.find(text, found + 1)) >= 0:
                yield at + found

    def first(text: bytes, start: int = 0) -> int:
        for place in places(text, start):
            return place
        raise LookupError

    name, near = _lowest_name(read, images := first(b'"file_name"'))
    image = _record(read, first(name, near), "file_name")
    start = first(b'"image_id"')
    if (owner := _OWNER.match(read(start, start + _RECORD))) is None:
        raise LookupError
    # One writer spells all records alike, and a plain search is much quicker than a pattern.
    spelling = owner[1] + json.dumps(image["id"], ensure_ascii=False).encode()
    owned = sorted(place for end in {owner[2], b","} for place in places(spelling + end, start))
    annotations = [_record(read, place, "image_id") for place in owned]
    for end in (size, start, images):  # the categories lie last, or just before another list
        text = read(max(end - _BLOCK - _RECORD, 0), end).decode(errors="replace")
        if key := _CATEGORIES.search(text):
            categories = DECODER.raw_decode(text, key.end())[0]
            return {"images": [image], "annotations": annotations, "categories": categories}
    raise LookupError


def _lowest_name(read: Reader, at: int) -> tuple[bytes, int]:
    """Return a name as it is written, and where its block starts."""
    lowest, count = [], 0
    while count < _MOST_NAMES and (names := _NAME.findall(read(at, at + _BLOCK + _RECORD))):
        lowest.append((min(names), at))
        at, count = at + _BLOCK, count + len(names)
    return min(lowest)


def _record(read: Reader, place: int, key: str) -> dict[str, Any]:
    """Return the innermost object around a place that has a key."""
    start = max(place - _RECORD, 0)
    before = read(start, place).decode(errors="replace")
    text, brace = before + read(place, place + _RECORD).decode(errors="replace"), len(before)
    while (brace := text.rfind("{", 0, brace)) >= 0:
        with suppress(ValueError):
            record, end = DECODER.raw_decode(text, brace)
            if end > len(before) and key in record:
                return dict(record)
    raise LookupError
