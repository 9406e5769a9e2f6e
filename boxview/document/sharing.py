"""What travels with a dataset besides its review marks: colours, dismissals, images to label.

Each is a shared log. What 0.1.0 kept per user counts as the log's first values.
"""

from __future__ import annotations

import os
import re
import zlib
from collections.abc import Iterable

import numpy as np

from boxview.files.dataset_state import dataset_folder
from boxview.files.paths import relative
from boxview.files.shared_log import SharedLog, SharedValues
from boxview.files.state import read_record
from boxview.formats.discovery import roles
from boxview.formats.sources.source import Source
from boxview.model.arrays import Floats, Ints
from boxview.model.dataset import Dataset

_DISMISSED = "dismissed"

_COLOUR = re.compile(r"#[0-9a-f]{6}")

_TO_LABEL, _BACKGROUND = "to label", "background"


def shared_log(root: str, name: str) -> SharedLog:
    """Return one of a dataset's logs, whichever part of it was opened."""
    return SharedLog(roles.climb(root), root, name)


def _shared_colours(root: str) -> SharedValues:
    older = read_record(dataset_folder(root) / "colours.json", 1).get("colours")
    pairs = older.items() if isinstance(older, dict) else ()
    return SharedValues(shared_log(root, "colours.jsonl"), {k: str(v) for k, v in pairs})


def _shared_dismissals(root: str) -> SharedValues:
    listed = read_record(dataset_folder(root) / "dismissed.json", 1).get(_DISMISSED)
    older = dict.fromkeys(map(str, listed if isinstance(listed, list) else ()), _DISMISSED)
    return SharedValues(shared_log(root, "dismissed.jsonl"), older)


def _shared_to_label(root: str) -> SharedValues:
    """What label files cannot say of an image without boxes.

    A COCO file or a list of ImageSets names every picture, and an empty one is background. Most
    tables have no row for background.
    """
    return SharedValues(_to_label_log(root), {})


def _to_label_log(root: str) -> SharedLog:
    return shared_log(roles.climb(root), "to-label.jsonl")


def share_older_values(root: str) -> None:
    if (log := _to_label_log(root)).read():
        log.append([])
    for values in (_shared_colours(root), _shared_dismissals(root)):
        values.write(values.read())


def read_colours(root: str) -> dict[str, str]:
    """Return them by class name. A newer version's file raises BoxviewError."""
    found = _shared_colours(root).read()
    return {name: text for name, text in found.items() if _COLOUR.fullmatch(text)}


def write_colours(root: str, colours: dict[str, str], *, chosen: bool = True) -> None:
    """Colours that nobody chose, but that only follow their classes, start no .boxview folder."""
    _shared_colours(root).write(colours, share=chosen)


def recall_to_label(source: Source) -> None:
    """Take the remembered entries for what they are, in a dataset that has just been read."""
    root, data = source.layout.root, source.dataset
    if (keys := _shared_to_label(root).read()) and source.lists_every_image:
        empty = np.flatnonzero(data.boxes_per_image() == 0)
        noted = np.array([keys.get(key, "") for key in _keys(root, data, empty)], dtype=str)
        data.images.own("labelled")
        data.images.labelled[empty[noted == _TO_LABEL]] = False
        data.images.labelled[empty[noted == _BACKGROUND]] = True


def remember_to_label(source: Source, saved: Dataset, images: Ints) -> None:
    """Note what some images are after a save. One with boxes keeps its line, for a revert."""
    images = images[(saved.images.alive & (saved.boxes_per_image() == 0))[images]]
    if not len(images) or not source.lists_every_image:
        return
    root = source.layout.root
    log, labelled = _shared_to_label(root), saved.images.labelled[images].tolist()
    now = dict(zip(_keys(root, saved, images), labelled, strict=True))
    background = "" if source.codec.lists_background else _BACKGROUND
    values = log.read() | {key: background if done else _TO_LABEL for key, done in now.items()}
    reviewed = shared_log(root, "review.jsonl").shared.exists()
    log.write({key: value for key, value in values.items() if value}, share=reviewed)


def _keys(root: str, data: Dataset, images: Ints) -> list[str]:
    home, paths = roles.climb(root), data.images.paths
    return [relative(paths[image], home).replace(os.sep, "/") for image in images.tolist()]


class Dismissed:
    """The suspects that the user has found to be right."""

    def __init__(self, root: str) -> None:
        self._log = _shared_dismissals(root)
        self.keys = set(self._log.read())

    def add(self, keys: Iterable[str]) -> None:
        self._store(set(self._log.read()).union(keys))

    def remove(self, keys: Iterable[str]) -> None:
        self._store(set(self._log.read()).difference(keys))

    def _store(self, keys: set[str]) -> None:
        self._log.write(dict.fromkeys(sorted(keys), _DISMISSED))
        self.keys = keys


def suspect_key(kind: str, edges: Floats, image_name: str) -> str:
    return f"{kind} {zlib.crc32(edges.round().astype('<i8').tobytes()):08x} {image_name}"
