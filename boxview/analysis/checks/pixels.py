"""The checks that decode every image: damaged files, and pictures that occur twice."""

from __future__ import annotations

from collections.abc import Generator, Iterable
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, cast

import numpy as np
import PIL

from boxview.analysis.checks.lookalikes import lookalikes
from boxview.files.cache import code_version, file_key
from boxview.files.workers import run_tasks
from boxview.imaging.likeness import SKETCH_CELLS, Comparer, fingerprints
from boxview.imaging.unreadable import UnreadableImage
from boxview.model.arrays import Ints
from boxview.model.images import ImageFlag, ImageTable
from boxview.model.problem import Problem
from boxview.model.progress import Progress

if TYPE_CHECKING:
    from boxview.files.store import Store

PIXELS_VERSION = 1  # of what is kept in the cache: a sketch and a digest, or a verdict on a pair
_BATCH = 32  # images per task; a cancel waits for one
_LOOKED_UP = 500  # images between two reports of progress


@dataclass(frozen=True, slots=True)
class RepeatedPicture(Problem):
    original: int = 0  # the id of the image that it repeats


class Pictures:
    """What is known of a table's pictures. Each is read once, when first asked about.

    What was found in a file stays in the cache until that file changes. A failure is never kept,
    as its cause may pass.
    """

    def __init__(self, table: ImageTable) -> None:
        self.damaged: dict[int, str] = {}  # why, by image
        self._table = table
        self._digests: dict[int, bytes] = {}
        self._sketches = np.zeros((len(table), SKETCH_CELLS), dtype=np.uint8)
        self._verdicts: dict[tuple[int, int], bool] = {}

    def repeats(self, images: Ints, progress: Progress) -> list[tuple[int, int]]:
        """Return (later, earlier) for images that hold the same picture, the closest first."""
        from boxview.files.store import Store  # sqlite3 would slow every launch

        with Store("pixels", PIXELS_VERSION, PIL.__version__, code_version()) as store:
            self._read(self._not_kept(images, store, progress), store, progress)
            first_with: dict[bytes, int] = {}
            pairs = [
                (image, first)
                for image in filter(self._digests.__contains__, images.tolist())
                if (first := first_with.setdefault(self._digests[image], image)) != image
            ]
            return pairs + self._alike(list(first_with.values()), store, progress)

    def _not_kept(self, images: Ints, store: Store, progress: Progress) -> dict[int, bytes]:
        """Take what the cache has. Return the other images' keys, as they are before reading."""
        present = images[~self._table.flagged(ImageFlag.NO_PICTURE)[images]].tolist()
        new = [each for each in present if each not in self._digests and each not in self.damaged]
        missing = {}
        for start in range(0, len(new), _LOOKED_UP):
            progress.report("Looking for changed images", start, len(new))
            keys = {each: file_key(*self._file(each)) for each in new[start : start + _LOOKED_UP]}
            kept = store.get_all(list(keys.values()))
            for image, key in keys.items():
                if key in kept:
                    self._take(image, kept[key])
                else:
                    missing[image] = key
        return missing

    def _read(self, keys: dict[int, bytes], store: Store, progress: Progress) -> None:
        new, done = list(keys), 0
        batches = [new[start : start + _BATCH] for start in range(0, len(new), _BATCH)]
        progress.report("Reading images", done, len(new))
        results = run_tasks(fingerprints, [list(map(self._file, batch)) for batch in batches])
        # Closing it ends the helper processes at once when the user cancels.
        with closing(cast(Generator[list[bytes | str], None, None], results)):
            for batch, found in zip(batches, results, strict=True):
                lasting = {}
                for image, result in zip(batch, found, strict=True):
                    if isinstance(result, str):
                        self.damaged[image] = result
                    else:
                        self._take(image, result)
                        lasting[keys[image]] = result
                store.put_all(lasting)
                progress.report("Reading images", done := done + len(batch), len(new))

    def _take(self, image: int, fingerprint: bytes) -> None:
        self._sketches[image] = np.frombuffer(fingerprint, np.uint8, SKETCH_CELLS)
        self._digests[image] = fingerprint[SKETCH_CELLS:]

    def _alike(self, images: list[int], store: Store, progress: Progress) -> list[tuple[int, int]]:
        likely = [(images[a], images[b]) for a, b in lookalikes(self._sketches[images], progress)]
        # The comparer holds on to what it decodes, so each key is taken once, before that.
        comparer, key_of = Comparer(), cache(file_key)
        for done, pair in enumerate(likely):
            progress.report("Comparing similar images", done, len(likely))
            if pair in self._verdicts:
                continue
            files = list(map(self._file, pair))
            first, second = (key_of(*file) for file in files)
            key = first and second and first + second
            if kept := store.get(key):
                self._verdicts[pair] = bool(kept[0])
                continue
            with suppress(UnreadableImage):
                self._verdicts[pair] = comparer.same(*files)
                store.put(key, bytes([self._verdicts[pair]]))
        return list(filter(self._verdicts.get, likely))

    def _file(self, image: int) -> tuple[str, int]:
        return self._table.paths[image], int(self._table.orientation[image])


def check_pixels(table: ImageTable, progress: Progress | None = None) -> list[Problem]:
    """Off the thread that edits, pass a copy. It raises Cancelled when told to stop."""
    pictures, original_of = Pictures(table), dict[int, int]()
    pairs = pictures.repeats(table.order, progress or Progress())
    for image, earlier in sorted(pairs, key=lambda pair: table.rank[pair[0]]):
        original_of.setdefault(image, original_of.get(earlier, earlier))
    problems = [_damaged(table, image, why) for image, why in pictures.damaged.items()]
    return problems + [_repeated(table, *pair) for pair in original_of.items()]


def copies_in(problems: Iterable[Problem]) -> list[list[int]]:
    """Return the images of each picture that some problems call repeated, the original first."""
    copies: dict[int, list[int]] = {}
    for problem in problems:
        if isinstance(problem, RepeatedPicture) and problem.image_index is not None:
            copies.setdefault(problem.original, [problem.original]).append(problem.image_index)
    return list(copies.values())


def restated(problems: Iterable[Problem], table: ImageTable) -> list[Problem]:
    """Pair the repeated pictures among some problems anew, after images have gone or moved."""
    problems = list(problems)
    if not table.rearranged and table.count == len(table):
        return problems
    others = [problem for problem in problems if not isinstance(problem, RepeatedPicture)]
    for images in copies_in(problems):
        left = sorted(filter(table.alive.__getitem__, images), key=table.rank.__getitem__)
        others += [_repeated(table, image, left[0]) for image in left[1:]]
    return others


def _damaged(table: ImageTable, image: int, reason: str) -> Problem:
    name = table.name(image)
    message = f"{name} cannot be decoded: {reason}. Trainers skip it, or crash on it."
    return Problem(
        "unreadable-image", "error", message, table.paths[image], image=name, image_index=image
    )


def _repeated(table: ImageTable, image: int, original: int) -> Problem:
    name, other = table.name(image), table.name(original)
    split, other_split = table.split_of(image), table.split_of(original)
    if split and other_split and split != other_split:
        kind = "split-leak"
        message = (
            f"{name} in {split} is the same picture as {other} in {other_split}, "
            "which flatters a model's scores."
        )
    else:
        kind = "duplicate-image"
        other = table.paths[original] if other == name else other
        message = f"{name} is the same picture as {other}."
    return RepeatedPicture(
        kind,
        "warning",
        message,
        table.paths[image],
        image=name,
        image_index=image,
        original=original,
    )
