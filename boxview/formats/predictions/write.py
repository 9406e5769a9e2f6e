"""Writing predictions: a Kaggle submission, COCO results, devkit files or text rows."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from msgspec import Struct

from boxview.files.folder_writer import Files
from boxview.files.paths import safe_name, stem_of
from boxview.formats.base import Source
from boxview.formats.losses import listed_name
from boxview.formats.output import encoded
from boxview.formats.predictions.kaggle import HEADER
from boxview.formats.predictions.keys import id_spaces
from boxview.formats.predictions.read import devkit_notation
from boxview.formats.quoting import normalized_decimals, number_text
from boxview.model.arrays import Ints
from boxview.model.dataset import Dataset
from boxview.model.errors import BoxviewError, some_of
from boxview.model.notation import NOTATIONS, Notation
from boxview.model.progress import Progress

_PIXEL_DECIMALS = 4


class Job(Struct, frozen=True):
    source: Source
    data: Dataset  # whose boxes are written
    images: Ints
    rows: Ints  # grouped by image
    notation: Notation  # heeded by text rows
    progress: Progress

    def fields(self, rows: Ints, notation: Notation) -> Iterator[tuple[int, int, str, list[str]]]:
        """Yield each row's image, class id, score and four numbers. A label's score is 1."""
        boxes = self.data.boxes
        sizes = self.data.images.size[boxes.image[rows]]
        longest = int(sizes.max(initial=1))
        decimals = normalized_decimals(longest) if notation.normalized else _PIXEL_DECIMALS
        numbers = notation.from_edges(boxes.edges[rows], sizes).tolist()
        scores = np.nan_to_num(boxes.score[rows], nan=1).tolist()
        columns = boxes.image[rows].tolist(), boxes.label[rows].tolist(), scores, numbers
        for image, label, score, four in zip(*columns, strict=True):
            written = repr(score).removesuffix(".0")
            yield image, label, written, [number_text(each, decimals) for each in four]

    def each_image(self) -> Iterator[tuple[int, Ints]]:
        owners = self.data.boxes.image[self.rows]
        starts, ends = owners.searchsorted(self.images), owners.searchsorted(self.images, "right")
        for done, image in enumerate(self.images.tolist()):
            self.progress.report("Writing predictions", done, len(self.images))
            yield image, self.rows[starts[done] : ends[done]]

    def stems(self) -> dict[int, str]:
        """Return each image's stem, which has to tell it from the others."""
        stems = {image: stem_of(self.data.images.name(image)) for image in self.images.tolist()}
        if shared := [stem for stem, count in Counter(stems.values()).items() if count > 1]:
            raise BoxviewError(
                f"Several images in {self.source.layout.root} are called {some_of(shared)}, and "
                "this format knows an image by that alone. Write one split at a time (--split)."
            )
        return stems


class Target(Struct, frozen=True):
    title: str
    write: Callable[[Job], Files]
    notation: str  # the key of its usual notation
    file_name: str | None = None  # the usual name of a format that is one file
    any_notation: bool = False


def _kaggle(job: Job) -> Files:
    stems, classes = job.stems(), job.data.classes

    def lines() -> Iterator[bytes]:
        yield ",".join(HEADER).encode() + b"\n"
        for image, rows in job.each_image():
            listed = ", ".join(
                ", ".join([str(classes[label].number), score, *four])
                for _, label, score, four in job.fields(rows, NOTATIONS["yolo"])
            )
            yield from encoded(f"{_cell(stems[image])},{_cell(f'[{listed}]')}\n")

    return {"submission.csv": lines}


def _coco_results(job: Job) -> Files:
    """Use the dataset's ids, or those that exporting it to COCO gives."""
    data, spaces = job.data, id_spaces(job.source)
    own = {image: (text, space) for space in spaces for text, image in space.images.items()}
    codes = {space.file: {c: code for code, c in space.classes.items()} for space in spaces}
    highest = max((code for space in spaces for code in space.classes), default=0)

    def entries() -> Iterator[bytes]:
        gap = "[\n"
        for image, rows in job.each_image():
            name = data.images.name(image)
            text, space = own.get(image, (stem_of(name) if spaces else str(image + 1), None))
            image_id = text if text.isdecimal() and text == str(int(text)) else json.dumps(text)
            known = codes[(space or spaces[0]).file] if spaces else {}
            for _, label, score, four in job.fields(rows, NOTATIONS["coco"]):
                category = known.get(label, highest + data.classes[label].number + 1)
                yield (
                    f'{gap}{{"image_id": {image_id}, "file_name": {json.dumps(name)}, '
                    f'"category_id": {category}, "bbox": [{", ".join(four)}], "score": {score}}}'
                ).encode()
                gap = ",\n"
        yield b"[]\n" if gap == "[\n" else b"\n]\n"

    return {"predictions.json": entries}


def _devkit(job: Job) -> Files:
    stems, classes, images = job.stems(), job.data.classes, job.data.images
    splits = {images.split_of(image) for image in job.images.tolist()}
    split = safe_name(splits.pop() or "test").replace("_", "-") if len(splits) == 1 else "test"
    notation, labels = devkit_notation(job.source), job.data.boxes.label[job.rows]

    def lines(class_ids: list[int]) -> Iterator[bytes]:
        for image, _, score, four in job.fields(job.rows[np.isin(labels, class_ids)], notation):
            yield from encoded(" ".join([stems[image], score, *four]) + "\n")

    # The devkit wants a file for every class, found or not.
    by_name: dict[str, list[int]] = {}
    for class_id in classes.order:
        by_name.setdefault(classes[class_id].name, []).append(class_id)
    files: Files = {
        f"comp4_det_{split}_{safe_name(name)}.txt": partial(lines, class_ids)
        for name, class_ids in by_name.items()
    }
    if len({name.casefold() for name in files}) < len(by_name):
        raise BoxviewError(
            "The devkit has a file for each class, and two of these classes would get the same "
            "file name. Rename one, or choose another format."
        )
    return files


def _text_rows(job: Job) -> Files:
    stems, classes = job.stems(), job.data.classes

    def lines(rows: Ints) -> Iterator[bytes]:
        for _, label, score, four in job.fields(rows, job.notation):
            yield " ".join([str(classes[label].number), *four, score]).encode() + b"\n"

    files: Files = {f"{stems[image]}.txt": partial(lines, rows) for image, rows in job.each_image()}
    names = "".join(f"{listed_name(name)}\n" for name in classes.names_by_number())
    files.setdefault("classes.txt", partial(encoded, names))
    return files


def _cell(text: str) -> str:
    plain = text == text.strip() and not any(char in text for char in ',"\r\n')
    return text if plain else '"' + text.replace('"', '""') + '"'


# Keyed by the format whose labels they go with.
TARGETS = {
    "kaggle": Target("a Kaggle submission", _kaggle, "yolo", "submission.csv"),
    "coco": Target("COCO results", _coco_results, "coco", "predictions.json"),
    "voc": Target("VOC devkit files", _devkit, "voc"),
    "yolo": Target("text rows with scores", _text_rows, "yolo", any_notation=True),
}
