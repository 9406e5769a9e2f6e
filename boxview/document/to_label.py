"""Which images are still to label, in a dataset whose files cannot say so.

A COCO file or a list of ImageSets needs an entry for each picture of a split, and an empty one
reads as background.
"""

from __future__ import annotations

import os

import numpy as np

from boxview.document.sharing import shared_log, shared_to_label
from boxview.files.paths import relative
from boxview.formats.discovery import roles
from boxview.formats.sources.source import Source
from boxview.model.arrays import Ints
from boxview.model.dataset import Dataset

_TO_LABEL = "to label"


def recall_to_label(source: Source) -> None:
    """Take the remembered entries for what they are, in a dataset that has just been read."""
    root, data = source.layout.root, source.dataset
    if (keys := shared_to_label(root).read()) and source.lists_every_image:
        empty = np.flatnonzero(data.boxes_per_image() == 0)
        data.images.labelled[empty] &= [key not in keys for key in _keys(root, data, empty)]


def remember_to_label(source: Source, saved: Dataset, images: Ints) -> None:
    """Note what some images are after a save. One with boxes keeps its line, for a revert."""
    images = images[(saved.images.alive & (saved.boxes_per_image() == 0))[images]]
    if not len(images) or not source.lists_every_image:
        return
    root = source.layout.root
    log, labelled = shared_to_label(root), saved.images.labelled[images].tolist()
    now = dict(zip(_keys(root, saved, images), labelled, strict=True))
    values = log.read() | {key: "" if done else _TO_LABEL for key, done in now.items()}
    reviewed = shared_log(root, "review.jsonl").shared.exists()
    log.write({key: value for key, value in values.items() if value}, share=reviewed)


def _keys(root: str, data: Dataset, images: Ints) -> list[str]:
    home, paths = roles.climb(root), data.images.paths
    return [relative(paths[image], home).replace(os.sep, "/") for image in images.tolist()]
