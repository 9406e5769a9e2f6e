"""Building the table of images: their order, sizes, rotation and problems."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import partial
from itertools import chain, count
from typing import TypeVar

import numpy as np
from msgspec import Struct, field

from boxview.files.cache import ResultCache
from boxview.files.paths import names_of
from boxview.files.workers import FEWEST_TASKS, Helpers
from boxview.formats.options import Options
from boxview.imaging.header import read_header
from boxview.imaging.unreadable import HEIC, UnreadableImage
from boxview.model.arrays import Bools, Ints
from boxview.model.errors import BoxviewError, counted
from boxview.model.images import NOMINAL_SIZE, ImageFlag, ImageTable
from boxview.model.names import natural_keys
from boxview.model.problem import Problem, Severity
from boxview.model.progress import Progress
from boxview.model.splits import matching_splits, split_order

Item = TypeVar("Item")

FILES_PER_TASK = 2000


class Headers(Struct):
    values: Ints  # (n, 3): stored width, stored height, orientation; zeros where there is none
    unreadable: dict[int, str] = field(default_factory=dict)  # the cause, by index

    @classmethod
    def joined(cls, parts: Sequence[Headers]) -> Headers:
        whole = cls(np.concatenate([np.empty((0, 3), np.int32), *(p.values for p in parts)]))
        start = 0
        for part in parts:
            whole.unreadable.update({start + i: why for i, why in part.unreadable.items()})
            start += len(part.values)
        return whole


def read_headers(paths: Sequence[str], opened: dict[str, os.stat_result] | None = None) -> Headers:
    values, unreadable = [], {}
    for index, path in enumerate(paths):
        try:
            values.append(read_header(path, opened))
            continue
        except UnreadableImage as error:
            unreadable[index] = str(error)
        except FileNotFoundError:
            pass
        values.append((0, 0, 0))
    return Headers(np.fromiter(chain.from_iterable(values), np.int32).reshape(-1, 3), unreadable)


def in_batches(items: list[Item]) -> list[list[Item]]:
    return [items[i : i + FILES_PER_TASK] for i in range(0, len(items), FILES_PER_TASK)]


def cache_for(paths: list[str], *recipe: object) -> ResultCache | None:
    """Return where to keep the batches of a dataset that is large enough to gain by it."""
    if len(paths) < FEWEST_TASKS * FILES_PER_TASK:
        return None
    return ResultCache.of(os.path.dirname(paths[0]), os.path.dirname(paths[-1]), *recipe)


class HeaderReader:
    """Starts on the images that are likely to be wanted, while their labels are still read."""

    def __init__(self, helpers: Helpers, likely: list[str]) -> None:
        self._helpers, self._likely = helpers, likely
        self._batches = in_batches(likely)
        read = partial(_batch_headers, cache_for(likely, "headers"))
        self._results = helpers.start(read, list(enumerate(self._batches)))

    def read(self, paths: list[str], progress: Progress) -> Headers:
        """Return the headers of the images that are wanted. Call it once."""
        if paths == self._likely:
            return self._joined(progress)
        place = dict(zip(self._likely, count()))
        others = [path for path in paths if path not in place]
        if 2 * (len(paths) - len(others)) < len(place):  # mostly the wrong guess
            self._results.abandon()
            return HeaderReader(self._helpers, paths).read(paths, progress)
        rest = HeaderReader(self._helpers, others)
        known = Headers.joined([self._joined(progress), rest.read(others, progress)])
        place.update(zip(others, count(len(self._likely))))
        rows = list(map(place.__getitem__, paths))
        causes = known.unreadable
        unreadable = {index: causes[row] for index, row in enumerate(rows) if row in causes}
        return Headers(known.values[rows], unreadable)

    def _joined(self, progress: Progress) -> Headers:
        parts = []
        for index in range(len(self._batches)):
            progress.report("Reading image sizes", index, len(self._batches))
            parts.append(self._results.take(index))
        return Headers.joined(parts)


def _batch_headers(cached: ResultCache | None, task: tuple[int, list[str]]) -> Headers:
    slot, paths = task
    if cached is None:
        return read_headers(paths)
    opened: dict[str, os.stat_result] = {}
    read = partial(read_headers, paths, opened)
    return cached.fetch(slot, paths, read, lambda headers: not headers.unreadable, opened=opened)


def image_order(paths: Sequence[str], splits: Sequence[str], wanted: str | None) -> list[int]:
    """Return the indices of the images in the wanted splits, by split and name."""
    names = sorted(set(splits), key=split_order)
    kept = names if wanted is None else wanted_splits(wanted.split(","), names)
    keys = natural_keys(names_of(paths))
    ranks = {name: rank for rank, name in enumerate(names) if name in kept}
    order = sorted(range(len(paths)), key=keys.__getitem__)
    if len(ranks) < len(names):
        order = [index for index in order if splits[index] in ranks]
    return sorted(order, key=lambda index: ranks[splits[index]]) if len(ranks) > 1 else order


def picked(items: list[Item], order: list[int]) -> list[Item]:
    return list(map(items.__getitem__, order))


def wanted_splits(typed: Sequence[str], names: list[str]) -> list[str]:
    wanted = []
    for split in typed:
        if not (found := matching_splits(split.strip(), names)):
            known = ", ".join(filter(None, names)) or "none"
            raise BoxviewError(f"There is no split {split!r}. The dataset has: {known}.")
        wanted += found
    return wanted


def build_images(
    paths: list[str],
    splits: Sequence[str],
    headers: Headers,
    labelled: Bools,
    options: Options,
    declared: Ints | None = None,
) -> tuple[ImageTable, list[Problem], list[str]]:
    """Return the table, its problems and its notices. Declared sizes are 0 where absent."""
    stored, orientation = headers.values[:, :2], np.maximum(headers.values[:, 2], 1)
    declared = np.zeros_like(stored) if declared is None else declared
    has_file, has_declared = stored[:, 0] > 0, (declared > 0).all(axis=1)
    upright = np.where((orientation > 4)[:, None], stored[:, ::-1], stored)
    by_size = (declared == stored).all(axis=1) & (stored != upright).any(axis=1)
    on_stored = {"stored": np.True_, "upright": np.False_, None: by_size}[options.exif]
    on_stored = on_stored & (orientation > 1)
    from_file = np.where(on_stored[:, None], stored, upright)
    # Where the user names the frame, a declared size that is just the other frame's gives way.
    other_frame = (orientation > 4) & (declared == from_file[:, ::-1]).all(axis=1)
    size = np.where((has_declared & ~other_frame)[:, None], declared, from_file).astype(np.int32)
    size[~has_file & ~has_declared] = NOMINAL_SIZE
    unreadable = np.zeros(len(paths), dtype=bool)
    unreadable[list(headers.unreadable)] = True
    flags = np.zeros(len(paths), dtype=np.uint8)
    for flag, mask in (
        (ImageFlag.MISSING, ~has_file & ~unreadable),
        (ImageFlag.UNREADABLE, unreadable),
        (ImageFlag.NOMINAL_SIZE, ~has_file & ~has_declared),
        (ImageFlag.STORED_FRAME, on_stored),
        (ImageFlag.NO_LABEL_FILE, ~labelled),
    ):
        flags[mask] |= int(flag)
    names = list(dict.fromkeys(splits)) or [""]
    numbers = {name: number for number, name in enumerate(names)}
    split = np.fromiter(map(numbers.__getitem__, splits), np.int32, len(splits))
    table = ImageTable(paths, split, names, size, stored, orientation.astype(np.uint8), flags)
    return table, _problems(table, headers), _notices(table, labelled)


def _problems(table: ImageTable, headers: Headers) -> list[Problem]:
    problems = []
    for image in np.flatnonzero(table.flagged(ImageFlag.NO_PICTURE)).tolist():
        severity: Severity = "error"
        if headers.unreadable.get(image) == HEIC:  # Ultralytics reads it
            kind, severity, message = "unreadable-image", "warning", f"Not shown: {HEIC}."
        elif image in headers.unreadable:
            kind = "unreadable-image"
            message = f"Cannot read the image: {headers.unreadable[image]}. Trainers skip it"
            message += " or crash. Replace the file; its boxes are kept."
        else:
            kind = "missing-image"
            message = "The image is missing, so trainers skip its labels or crash. Put it back, "
            message += "or name the images' folder (--images)."
        path, name = table.paths[image], table.name(image)
        problems.append(Problem(kind, severity, message, path, image=name, image_index=image))
    return problems


def _notices(table: ImageTable, labelled: Bools) -> list[str]:
    notices = []
    if labelled.any() and table.flagged(ImageFlag.MISSING)[labelled].all():
        notices.append(
            "No label matches an image, so the boxes stand on blank pictures. Where are the "
            "images? Name their folder (--images)."
        )
    stored = int(table.flagged(ImageFlag.STORED_FRAME).sum())
    if upright := int((table.orientation > 1).sum()) - stored:
        notices.append(
            f"EXIF rotation is applied to {counted(upright, 'photo')}, as trainers do. If the "
            "boxes look turned, switch to the stored pixels (--exif stored)."
        )
    if stored:
        notices.append(
            f"EXIF rotation is ignored for {counted(stored, 'photo')} whose boxes belong to the "
            "stored pixels. If they look turned, switch to upright (--exif upright)."
        )
    return notices
