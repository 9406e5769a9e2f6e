"""Adding pictures from elsewhere. A save copies them into the dataset."""

from __future__ import annotations

import os
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from boxview.analysis.relatives import first_copies
from boxview.document.editor import Editor
from boxview.files.survey import Survey, kind_of
from boxview.files.workers import Helpers
from boxview.formats.image_table import HeaderReader, build_images
from boxview.formats.options import Options
from boxview.formats.sources.source import Source
from boxview.model.arrays import Ints
from boxview.model.errors import BoxviewError, counted, some_of
from boxview.model.images import ImageFlag, ImageTable
from boxview.model.names import natural_key
from boxview.model.progress import Progress
from boxview.model.splits import matching_splits, split_role


class Additions(Struct):
    images: ImageTable  # in no split yet
    notes: list[str]  # on what is skipped


def split_named(images: ImageTable, source: Source, name: object) -> str:
    """Return the split that a typed name means, which may be a new one, or raise BoxviewError."""
    text = name.strip() if isinstance(name, str) else ""
    if not text or text[0] == "." or not all(c.isalnum() or c in "_-." for c in text):
        raise BoxviewError(f"{name!r} cannot name a split. Use one word, such as val.")
    if known := matching_splits(text, [*images.splits(), *source.dataset.images.splits()]):
        return known[0]
    source.check_split(text)
    return text


def training_split(images: ImageTable) -> str:
    """Return where images go if nobody says: to training, if the dataset has splits."""
    named = [name for name in images.splits() if name]
    training = (name for name in named if split_role(name) not in ("val", "test"))
    return next(training, "train" if named else "")


def plan_additions(
    images: ImageTable, paths: Sequence[str], options: Options, progress: Progress
) -> Additions:
    """Paths are pictures or folders. Off the thread that edits, pass a copy of the images."""
    files = list(dict.fromkeys(file for path in paths for file in _pictures_in(path, progress)))
    known = [images.paths[image] for image in images.order.tolist()]
    copies = first_copies(files, known, progress)
    new = [file for file in files if file not in copies]
    with Helpers() as helpers:
        headers = HeaderReader(helpers, new).read(new, progress)
    unlabelled = np.zeros(len(new), dtype=bool)
    table = build_images(new, [""] * len(new), headers, unlabelled, Options(exif=options.exif))[0]
    unreadable = table.flagged(ImageFlag.NO_PICTURE)
    notes = []
    if copies:
        pairs = [" = ".join(dict.fromkeys(map(os.path.basename, pair))) for pair in copies.items()]
        notes.append(
            f"Skipped {counted(len(pairs), 'picture')} that the dataset has: {some_of(pairs)}."
        )
    if names := [table.name(image) for image in np.flatnonzero(unreadable).tolist()]:
        notes.append(f"Skipped {counted(len(names), 'unreadable picture')}: {some_of(names)}.")
    return Additions(table.taken(np.flatnonzero(~unreadable)), notes)


def add(editor: Editor, additions: Additions, split: str) -> Ints:
    additions.images.split[:] = additions.images.split_names.intern(split)
    return editor.add_images(additions.images)


def _pictures_in(path: str, progress: Progress) -> list[str]:
    if os.path.isdir(path):
        files = [file for each in Survey(progress).walk(path) for file in each.paths("image")]
        if not files:
            raise BoxviewError(f"{path} holds no pictures. Choose another folder.")
        return sorted(files, key=natural_key)
    if not os.path.isfile(path):
        raise BoxviewError(f"{path} does not exist. Give pictures, or folders of them.")
    if kind_of(path) != "image":
        raise BoxviewError(f"{path} is not a picture. To add labels too, merge their dataset.")
    return [path]
