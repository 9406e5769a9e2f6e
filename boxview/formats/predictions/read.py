"""Telling what kind of predictions a file or folder holds, and reading them."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from msgspec import Struct

from boxview.files.paths import stem_of
from boxview.files.survey import Folder, Survey, kind_of
from boxview.formats.base import Source
from boxview.formats.name_lists import BadNames, is_list_name, lists_in, peek_names
from boxview.formats.predictions.file import (
    ClassKey,
    ImageKey,
    PredictionFile,
    Variant,
    Where,
    read_utf8,
)
from boxview.formats.predictions.kaggle import read_kaggle
from boxview.formats.predictions.results import read_results
from boxview.formats.predictions.text_rows import devkit_class, read_devkit, read_text_rows
from boxview.model.classes import names_in_order
from boxview.model.errors import BoxviewError, some_of
from boxview.model.images import ImageFlag
from boxview.model.notation import NOTATIONS, VOC_ORIGINS, Notation
from boxview.model.problem import unread_records
from boxview.model.progress import Progress
from boxview.model.splits import split_role

KINDS_READ = (
    "COCO results (JSON), a Kaggle submission (CSV), a folder of text rows or of devkit files, "
    "or another dataset"
)
_SNIFFED_BYTES = 1 << 16


class Context(Struct, frozen=True):
    """What the readers need to know about the dataset and the user's wishes."""

    source: Source
    is_image: Callable[[str], bool]  # whether the dataset has an image of this name or stem
    notation: Notation | None = None
    encoding: str | None = None


def devkit_notation(source: Source) -> Notation:
    """The devkit compares numbers as written, so results count from where the XML files do."""
    own = source.reading.notation
    return own if own is not None and own in VOC_ORIGINS.values() else NOTATIONS["voc"]


def read_predictions(path: str, context: Context, progress: Progress) -> PredictionFile | None:
    """Return None if the path has to be opened as a dataset."""
    if not os.path.exists(path):
        raise BoxviewError(f"{path} does not exist. Give {KINDS_READ}.")
    if os.path.isdir(path):
        return _read_folder(path, context, progress)
    if kind_of(path) in ("yaml", "xml", "data", "image") or path.lower().endswith(".zip"):
        return None
    if devkit_class(path) is not None:
        return _read_devkit(path, [path], context, progress)
    if kind_of(path) == "txt" and context.is_image(stem_of(os.path.basename(path))):
        return read_text_rows(path, [path], context.notation, context.encoding, progress)
    text = read_utf8(path, context.encoding)
    if kind_of(path) == "json" or text[:_SNIFFED_BYTES].lstrip()[:1] in (b"[", b"{"):
        return read_results(path, text, context.notation, progress)
    if not path.lower().endswith((".csv", ".tsv")) and b"[" not in text[:_SNIFFED_BYTES]:
        raise BoxviewError(
            f"{path} is no JSON or CSV, no devkit file (comp4_det_test_CLASS.txt), and named after "
            f"no image of the dataset. Give {KINDS_READ}."
        )
    return read_kaggle(path, text.decode(), context.notation, progress)


def looks_like_predictions(path: str) -> bool:
    """Tell from a glance whether a path holds a model's output rather than a dataset."""
    try:
        if os.path.isdir(path):
            folder = Survey(Progress()).folder(path)
            files = [*folder.paths("txt")[:3], os.path.join(path, "predictions.json")]
            return not folder.names("image") and any(map(looks_like_predictions, files))
        if path.lower().endswith(".csv") or devkit_class(path) is not None:
            return True
        if kind_of(path) not in ("json", "txt") or not os.path.isfile(path):
            return False
        with open(path, "rb") as file:
            head = file.read(_SNIFFED_BYTES)
            file.seek(max(os.fstat(file.fileno()).st_size - _SNIFFED_BYTES, 0))
            tail = file.read(_SNIFFED_BYTES)
    except OSError:
        return False
    if kind_of(path) == "txt":
        return len(head.partition(b"\n")[0].split()) == 6 and not is_list_name(path)
    return head.lstrip(b"\xef\xbb\xbf \t\r\n")[:1] == b"[" or b'"score"' in head + tail


def from_dataset(path: str, source: Source) -> PredictionFile:
    """Take a second set of labels as predictions."""
    data, notation = source.dataset, source.reading.notation or NOTATIONS["xyxy"]
    images, boxes = data.images, data.boxes
    edges, sizes = boxes.edges, np.where(images.flagged(ImageFlag.NOMINAL_SIZE), 0, images.size.T)
    if notation.normalized:
        edges = edges / np.tile(images.size[boxes.image], 2)
    faults = unread_records(data.problems)
    return PredictionFile(
        path,
        source.reading.description,
        [ImageKey(p, size=(w, h)) for p, w, h in zip(images.paths, *sizes.tolist(), strict=True)],
        [ClassKey(e.number, e.name if e.named else None) for e in data.classes.entries],
        boxes.image,
        boxes.label,
        [Variant(notation, edges, boxes.score)],
        lambda row: Where(source.label_file(int(boxes.image[row])) or path, *source.locate(row)),
        [Where(p.file or path, p.line).fault(p.message) for p in faults],
    )


def _read_devkit(
    path: str, files: list[str], context: Context, progress: Progress
) -> PredictionFile:
    runs = sorted(
        {
            os.path.join(
                os.path.dirname(file), os.path.basename(file).lower().partition("_det_")[0]
            )
            for file in files
        }
    )
    if len(runs) > 1:
        names = some_of([f"{os.path.relpath(run, path)}_det_*" for run in runs])
        raise BoxviewError(f"{path} holds several runs: {names}. Give a folder with only one.")
    notation = context.notation or devkit_notation(context.source)
    return read_devkit(path, files, notation, context.encoding, progress)


def _read_folder(path: str, context: Context, progress: Progress) -> PredictionFile | None:
    survey = Survey(progress)
    folders = survey.walk(path)
    top = folders[0]
    if "predictions.json" in top.names("json"):  # a run of Ultralytics
        return read_predictions(os.path.join(path, "predictions.json"), context, progress)
    texts = [file for folder in folders for file in folder.paths("txt")]
    if devkit := [file for file in texts if devkit_class(file) is not None]:
        return _read_devkit(path, devkit, context, progress)
    rows = [file for folder in folders for file in _row_files(folder, context)]
    if rows:
        read = read_text_rows(path, rows, context.notation, context.encoding, progress)
        _take_names(read, survey, context.encoding)
        return read
    if any(folder.names("xml", "image") for folder in folders) or "annotations" in top.children:
        return None
    tables = [os.path.join(path, n) for n in os.listdir(path) if n.lower().endswith(".csv")]
    single = [*top.paths("json"), *tables]
    if len(single) > 1:
        names = some_of(sorted(map(os.path.basename, single)))
        raise BoxviewError(f"{path} holds {names}. Give the one file that has the predictions.")
    if single:
        return read_predictions(single[0], context, progress)
    if texts:
        raise BoxviewError(
            f"No text file in {path} is named after an image of the dataset: it has "
            f"{some_of([os.path.basename(file) for file in texts])}. Check the dataset and split."
        )
    if any(folder.files for folder in folders):
        return None
    return read_text_rows(path, [], context.notation, context.encoding, progress)


def _row_files(folder: Folder, context: Context) -> list[str]:
    """Return the text files of a folder in which some are named after images."""
    known = {name: context.is_image(stem_of(name)) for name in folder.names("txt")}

    def is_aside(name: str) -> bool:
        about = name.casefold().startswith(("readme", "license"))
        return about or is_list_name(name) or split_role(stem_of(name)) is not None

    names = [name for name in known if known[name] or not is_aside(name)]
    return [os.path.join(folder.path, name) for name in names] if any(known.values()) else []


def _take_names(read: PredictionFile, survey: Survey, encoding: str | None) -> None:
    """Use a list of classes that lies in the folder, or above its labels folder."""
    places, (parent, name) = [read.path], os.path.split(read.path)
    if "labels" in (name, os.path.basename(parent)):
        places.append(parent if name == "labels" else os.path.dirname(parent))
    for folder in map(survey.folder, places):
        for file in (*folder.paths("yaml"), *lists_in(folder)):
            with suppress(BadNames):
                if names := peek_names(file, encoding).names:
                    read.names = names_in_order(names)
                    read.notes.append(f"Class names were taken from {file}.")
                    return
