"""Telling what kind of predictions a file or folder holds, and the kinds that can be written."""

from __future__ import annotations

import os
from collections.abc import Callable

import numpy as np
from msgspec import Struct

from boxview.files.commit import Files
from boxview.files.paths import stem_of
from boxview.files.survey import Folder, Survey, kind_of
from boxview.formats.codecs.csv.find import EXTENSIONS as TABLES
from boxview.formats.codecs.csv.find import Head
from boxview.formats.discovery.place import sample_of
from boxview.formats.discovery.row_kinds import FOREIGN, PLAIN, kind_of_file
from boxview.formats.names.reading import is_list_name, lists_in, names_in
from boxview.formats.predictions.devkit import devkit_name, read_devkit, write_devkit
from boxview.formats.predictions.kaggle import read_kaggle, write_kaggle
from boxview.formats.predictions.listing import Context, Job, Listing, Where
from boxview.formats.predictions.results import read_results, write_results
from boxview.formats.predictions.rows import read_rows, write_rows
from boxview.formats.predictions.summaries import read_summaries
from boxview.formats.registry import FORMATS
from boxview.formats.sources.source import Source
from boxview.model.classes import names_in_order
from boxview.model.errors import BoxviewError, some_of
from boxview.model.images import ImageFlag
from boxview.model.notation import NOTATIONS
from boxview.model.problem import unread_records
from boxview.model.progress import Progress
from boxview.model.splits import split_role

KINDS_READ = (
    "COCO results (JSON), a Kaggle submission (CSV), a folder of text rows or of devkit files, "
    "or another dataset"
)
_SNIFFED_BYTES = 1 << 16
_SNIFFED_FILES = 3


class Target(Struct, frozen=True):
    title: str
    write: Callable[[Job], Files]
    notation: str  # the key of its usual notation
    file_name: str | None = None  # the usual name of a format that is one file
    any_notation: bool = False


# Keyed by the format whose labels they go with.
TARGETS = {
    "kaggle": Target("a Kaggle submission", write_kaggle, "yolo", "submission.csv"),
    "coco": Target("COCO results", write_results, "coco", "predictions.json"),
    "voc": Target("VOC devkit files", write_devkit, "voc"),
    "yolo": Target("text rows with scores", write_rows, "yolo", any_notation=True),
}


def read_predictions(path: str, context: Context) -> Listing | None:
    """Return None if the path has to be opened as a dataset."""
    if not os.path.exists(path):
        raise BoxviewError(f"{path} does not exist. Give {KINDS_READ}.")
    if os.path.isdir(path):
        return _read_folder(path, context)
    if kind_of(path) in ("yaml", "xml", "data", "image") or path.lower().endswith(".zip"):
        return None
    if devkit_name(path):
        return read_devkit(path, [path], context)
    if _is_labels(path):
        return None
    if kind_of(path) == "txt" and context.is_image(stem_of(os.path.basename(path))):
        return read_rows(path, [path], context)
    if kind_of(path) == "json" and _is_summary(path, context):
        return read_summaries(path, [path], context)
    text = context.text(path)
    if kind_of(path) == "json" or text[:_SNIFFED_BYTES].lstrip()[:1] in (b"[", b"{"):
        return read_results(path, text, context)
    if not path.lower().endswith((".csv", ".tsv")) and b"[" not in text[:_SNIFFED_BYTES]:
        raise BoxviewError(
            f"{path} is no JSON or CSV, no devkit file (comp4_det_test_CLASS.txt), and named after "
            f"no image of the dataset. Give {KINDS_READ}."
        )
    return read_kaggle(path, text.decode(), context)


def looks_like_predictions(path: str) -> bool:
    """Tell from a glance whether a path holds a model's output rather than a dataset."""
    try:
        if os.path.isdir(path):
            folder = Survey(Progress()).folder(path)
            files = [*folder.paths("txt")[:3], os.path.join(path, "predictions.json")]
            return not folder.names("image") and any(map(looks_like_predictions, files))
        if path.lower().endswith(".csv"):
            table = Head(sample_of(path) or "")
            return table.scored() or not table.may_hold_boxes()
        if devkit_name(path):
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


def list_dataset(path: str, source: Source, only: int | None = None) -> Listing:
    """List the labels of a dataset in any format, or those of only one of its images."""
    if not source.layout.has_labels:
        raise BoxviewError(f"{path} holds images, but no predictions or labels. Use another.")
    data, faults = source.dataset, unread_records(source.dataset.problems)
    every = np.arange(len(data.images))
    # A label file that is absent or cannot be read must not pass for an empty one.
    unread = np.isin(every, [each.image_index for each in faults if each.image_index is not None])
    silent = data.images.flagged(ImageFlag.NO_LABEL_FILE) | unread
    images = (~silent | (data.boxes_per_image() > 0)) & (only is None or every == only)
    listing = Listing.of(path, data, images, source.reading.notation or NOTATIONS["xyxy"])
    listing.title, owner = source.reading.description, data.boxes.image
    listing.where = lambda row: Where(
        source.label_file(int(owner[row])) or path, *source.locate(row)
    )
    listing.problems = [Where(each.file or path, each.line).fault(each.message) for each in faults]
    return listing


def _read_folder(path: str, context: Context) -> Listing | None:
    survey = Survey(context.progress)
    folders = survey.walk(path)
    top = folders[0]
    if "predictions.json" in top.names("json"):  # a run of Ultralytics
        return read_predictions(os.path.join(path, "predictions.json"), context)
    texts = [file for folder in folders for file in folder.paths("txt")]
    if devkit := [file for file in texts if devkit_name(file)]:
        return read_devkit(path, devkit, context)
    kinds = {each.extension for each in FORMATS.values()}
    firsts = (file for f in folders for kind in kinds for file in f.paths(kind)[:_SNIFFED_FILES])
    if any(map(_is_labels, firsts)):
        return None
    rows = [file for folder in folders for file in _row_files(folder, context)]
    if rows:
        read = read_rows(path, rows, context)
        _take_names(read, survey, context.encoding)
        return read
    jsons = [file for folder in folders for file in folder.paths("json")]
    if any(_is_summary(file, context) for file in jsons[:_SNIFFED_FILES]):
        return read_summaries(path, [file for file in jsons if _is_summary(file, context)], context)
    if any(folder.names("xml", "image") for folder in folders) or "annotations" in top.children:
        return None
    tables = [os.path.join(path, n) for n in os.listdir(path) if n.lower().endswith(".csv")]
    single = [*top.paths("json"), *tables]
    if len(single) > 1:
        names = some_of(sorted(map(os.path.basename, single)))
        raise BoxviewError(f"{path} holds {names}. Give the one file that has the predictions.")
    if single:
        return read_predictions(single[0], context)
    if texts:
        raise BoxviewError(
            f"No text file in {path} is named after an image of the dataset: it has "
            f"{some_of([os.path.basename(file) for file in texts])}. Check the dataset and split."
        )
    if any(folder.files for folder in folders):
        return None
    return read_rows(path, [], context)


def _is_labels(file: str) -> bool:
    """Tell whether a file is of a format other than those that models write themselves."""
    if kind_of(file) == "txt":
        return kind_of_file(file) not in (None, PLAIN, FOREIGN)
    if kind_of(file) in TABLES:  # also one whose columns are in doubt, but not Kaggle's lists
        table = Head(sample := sample_of(file) or "")
        return table.fits or ("[" not in sample and table.may_hold_boxes())
    others = [f for f in FORMATS.values() if f.name not in TARGETS and f.owns(kind_of(file))]
    return any(each.sniff(sample_of(file) or "") for each in others)


def _is_summary(file: str, context: Context) -> bool:
    """Tell whether a JSON file is Ultralytics' list of the objects in one image."""
    text = (sample_of(file) or "").strip()
    named = context.is_image(stem_of(os.path.basename(file)))
    return text[:1] == "[" and (
        ('"box"' in text and '"image_id"' not in text) or (named and not text[1:-1].strip())
    )


def _row_files(folder: Folder, context: Context) -> list[str]:
    """Return the text files of a folder in which some are named after images."""
    known = {name: context.is_image(stem_of(name)) for name in folder.names("txt")}

    def is_aside(name: str) -> bool:
        about = name.casefold().startswith(("readme", "license"))
        return about or is_list_name(name) or split_role(stem_of(name)) is not None

    names = [name for name in known if known[name] or not is_aside(name)]
    return [os.path.join(folder.path, name) for name in names] if any(known.values()) else []


def _take_names(read: Listing, survey: Survey, encoding: str | None) -> None:
    """Use a list of classes that lies in the folder, or above its labels folder."""
    places, (parent, name) = [read.path], os.path.split(read.path)
    if "labels" in (name, os.path.basename(parent)):
        places.append(parent if name == "labels" else os.path.dirname(parent))
    for folder in map(survey.folder, places):
        for file in (*folder.paths("yaml"), *lists_in(folder)):
            if names := names_in(file, encoding):
                read.names = names_in_order(names)
                read.notes.append(f"Class names were taken from {file}.")
                return
