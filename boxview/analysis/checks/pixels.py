"""The checks that decode every image: damaged files, and pictures that occur twice."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from typing import cast

import numpy as np

from boxview.analysis.checks.lookalikes import lookalikes
from boxview.files.workers import run_tasks
from boxview.imaging.likeness import SKETCH_CELLS, Comparer, Fingerprint, fingerprints
from boxview.model.images import ImageFlag, ImageTable
from boxview.model.problem import Problem
from boxview.model.progress import Progress

_BATCH = 32  # images per task; a cancel waits for one


@dataclass(frozen=True, slots=True)
class RepeatedPicture(Problem):
    original: int = 0  # the index of the image that it repeats


def check_pixels(table: ImageTable, progress: Progress | None = None) -> list[Problem]:
    """Any thread may call this, also during edits. It raises Cancelled when told to stop."""
    progress = progress or Progress()
    problems: list[Problem] = []
    first_with: dict[bytes, int] = {}
    original_of: dict[int, int] = {}
    sketches = np.empty((len(table), SKETCH_CELLS), dtype=np.uint8)
    with closing(_fingerprints(table, progress)) as results:
        for image, result in results:
            if isinstance(result, str):
                problems.append(_damaged(table, image, result))
            elif (first := first_with.setdefault(result.digest, image)) != image:
                original_of[image] = first
            else:
                sketches[len(first_with) - 1] = np.frombuffer(result.sketch, dtype=np.uint8)
    distinct = list(first_with.values())
    pairs = lookalikes(sketches[: len(distinct)], progress)
    comparer = Comparer()
    for done, (later, earlier) in enumerate(pairs):
        progress.report("Comparing similar images", done, len(pairs))
        image, original = distinct[later], original_of.get(distinct[earlier], distinct[earlier])
        if image not in original_of and comparer.same(_file(table, image), _file(table, original)):
            original_of[image] = original
    for image, original in sorted(original_of.items()):
        problems.append(_repeated(table, image, original_of.get(original, original)))
    return problems


def _file(table: ImageTable, image: int) -> tuple[str, int]:
    return table.paths[image], int(table.orientation[image])


def _fingerprints(
    table: ImageTable, progress: Progress
) -> Generator[tuple[int, Fingerprint | str], None, None]:
    images = np.flatnonzero(~table.flagged(ImageFlag.NO_PICTURE)).tolist()
    batches = [images[start : start + _BATCH] for start in range(0, len(images), _BATCH)]
    progress.report("Reading images", 0, len(images))
    results = run_tasks(fingerprints, [[_file(table, each) for each in batch] for batch in batches])
    # Closing it ends the helper processes at once when the user cancels.
    with closing(cast(Generator[list[Fingerprint | str], None, None], results)):
        for done, (batch, found) in enumerate(zip(batches, results, strict=True)):
            progress.report("Reading images", done * _BATCH + len(batch), len(images))
            yield from zip(batch, found, strict=True)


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
