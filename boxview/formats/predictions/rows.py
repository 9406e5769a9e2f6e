"""Predictions as a file of text rows for each image.

The rows are YOLO's. No data.yaml says what they hold, and Ultralytics adds a score, a track id,
both or neither to a row of any kind, so a sample of them has to tell.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import islice, product

import numpy as np
from msgspec.structs import replace

from boxview.files.commit import Files
from boxview.files.paths import shown, stem_of
from boxview.files.text import Text
from boxview.formats.carriers.base import BadRecord
from boxview.formats.carriers.rows import Row, RowFile
from boxview.formats.codec import Annotation, Entry, Listed
from boxview.formats.codecs.yolo.codec import Yolo
from boxview.formats.codecs.yolo.dialect import Dialect
from boxview.formats.codecs.yolo.rows import Rows, read_row
from boxview.formats.export.job import encoded
from boxview.formats.export.losses import as_held, name_list
from boxview.formats.predictions.listing import (
    UNIT,
    ClassKey,
    Context,
    ImageKey,
    Job,
    Listing,
    Variant,
    Where,
)
from boxview.model import limits
from boxview.model.arrays import NONE, Ints, unique_inverse
from boxview.model.dataset import Dataset
from boxview.model.forms import Form
from boxview.model.notation import NOTATIONS, Notation
from boxview.model.shapes import Kind

_NORMALIZED = ("yolo", "xyxy-norm", "coco-norm")
_PIXELS = ("xyxy", "coco", "cxcywh")
_SAMPLED_FILES = 100
_SAMPLED_ROWS = 20  # of each
_TRACK_ID = re.compile(rb'[ \t,;"]+[1-9][0-9]*[ \t,;"]*(?=\r?$)', re.MULTILINE)


def read_rows(path: str, files: Sequence[str], context: Context) -> Listing:
    texts = []
    for done, file in enumerate(files):
        context.progress.report("Reading predictions", done, len(files))
        texts.append(context.text(file, limits.LABEL_FILE_BYTES))
    if tracked := _are_tracked(_sample(texts)):
        texts = [_TRACK_ID.sub(b"", text) for text in texts]
    codec, sample = Yolo(), [row for file in _sample(texts) for row in file]
    rows = codec.decode_many(texts)
    dialect = replace(
        Dialect.of_outlines(rows, NOTATIONS["yolo"]),
        quoted_numbers=all(name.isdecimal() and len(name) < 6 for name in rows.names),
        keypoints=_keypoints(sample, context.source.dataset),
    )
    variants, scored = [], rows.count == 5
    for notation, second in _ways(rows, context.notation):
        columns = ("label", "edges", "score", "kind")
        read = replace(rows, **{name: getattr(rows, name).copy() for name in columns})
        codec.use_dialect(replace(dialect, notation=notation, score_second=second))
        odd = codec.to_pixels(read, np.ones((len(files), 2), dtype=np.int32))
        read.score[scored] = (rows.edges[:, 0] if second else rows.score)[scored]  # not track ids
        place = ("second" if second else "last") * bool(scored.any())
        variants.append(Variant(notation, read.edges, read.score, place))
    if 2 * scored.sum() > len(scored):
        why = "The row has more than a class, four numbers and a score."
        odd |= dict.fromkeys(np.flatnonzero(rows.count > 5).tolist(), why)
    (used, label), image, lines = unique_inverse(read.label), rows.entry.copy(), rows.record
    image[list(odd)], entries = NONE, rows.entry

    def where(row: int) -> Where:
        return Where(files[entries[row]], int(lines[row]) + 1)

    def forms(wanted: Sequence[int]) -> list[Form]:
        parsed = cache(lambda file: RowFile(Text(texts[file])))
        records = (parsed(entries[row])[lines[row]] for row in wanted)
        return [codec.decode(each, Entry([], Listed(), size=UNIT)).form for each in records if each]

    return Listing(
        path=path,
        title="Text rows" + " with keypoints" * bool(dialect.keypoints) + ", tracked" * tracked,
        image_keys=[ImageKey(stem_of(shown(file, path)), where=Where(file)) for file in files],
        class_keys=[
            ClassKey(n) if n >= 0 else ClassKey(None, read.names[-1 - n]) for n in used.tolist()
        ],
        image=image,
        label=label,
        variants=variants,
        where=where,
        kind=read.kind,
        forms=forms,
        problems=[Where(files[file], line).fault(why) for file, line, why in rows.bad_records]
        + [where(row).fault(why) for row, why in odd.items()],
    )


def _ways(rows: Rows, given: Notation | None) -> list[tuple[Notation, bool]]:
    """Return the notations that the rows could be in, each with whether the score is second."""
    # The three numbers in the middle belong to the box wherever the score stands.
    pixels = 2 * (rows.edges[:, 1:] > 2).any(axis=1).sum() > len(rows.edges)
    notations = [given] if given else [NOTATIONS[k] for k in (_PIXELS if pixels else _NORMALIZED)]
    ends = np.column_stack([rows.score, rows.edges[:, 0]])[rows.count == 5]
    like_scores = ((ends >= 0) & (ends <= 1)).sum(axis=0)
    places = [second for second in (False, True) if like_scores[+second] >= 0.6 * like_scores.max()]
    if not len(ends) or (not pixels and 2 * (ends[:, 0] > 2).sum() > len(ends)):  # no height, that
        places = [False]
    ways = list(product(notations, places))
    shaped = 2 * (rows.count > 5).sum() > len(rows.count)  # only trainers write shapes
    return ways[:1] if shaped else ways


def _sample(texts: Sequence[bytes]) -> list[list[list[float]]]:
    """Return the numbers of the first rows of some files."""
    files: list[list[list[float]]] = []
    for text in texts[:: len(texts) // _SAMPLED_FILES + 1]:
        files.append([])
        for row in islice(filter(None, RowFile(Text(text))), _SAMPLED_ROWS):
            with suppress(BadRecord):
                files[-1].append(read_row(row)[1])
    return files


def _are_tracked(files: list[list[list[float]]]) -> bool:
    """Track ids are whole numbers from 1, which no image repeats. Some frames have none."""
    rows = [row for file in files for row in file]
    by_file = [
        [r[-1] for r in file if r[-1] >= 1 and r[-1] % 1 == 0 and r[-2] < 2] for file in files
    ]
    ids = [each for file in by_file for each in file]
    if any(len({*file}) < len(file) for file in by_file):
        return False
    lengths = Counter(map(len, rows))
    if lengths.keys() == {5, 6} and lengths[6] == len(ids):  # only those with an id are longer
        return True
    if 2 * len(ids) <= len(rows):
        return False
    if max(map(len, rows)) <= 5:  # or are they percentages?
        return max(ids) > 1 and (min(ids) < 10 or max(ids) > 100)
    visibilities = all(len(row) % 3 == 1 and {*row[6::3]} <= {0, 1, 2} for row in rows)
    return not visibilities and (max(ids) > 1 or len(ids) == len(rows))


def _keypoints(rows: list[list[float]], data: Dataset) -> tuple[int, int] | None:
    """Return how many keypoints follow the box, and the numbers of each; None for polygons."""
    count, often = (Counter(map(len, rows)).most_common(1) or [(0, 0)])[0]
    if count < 7 or often < 0.9 * len(rows):
        return None
    table = np.array([row for row in rows if len(row) == count])
    centre, size = table[:, None, :2], table[:, None, 2:4]
    if count // 2 == 4 and np.allclose(
        table[:, :2] + table[:, 4:6], table[:, 2:4] + table[:, 6:8], atol=1e-4
    ):
        return None  # an oriented box
    posed = np.flatnonzero(data.boxes.kind == Kind.POSE)[:1]
    labelled = [len(form.keypoints) for form in data.forms_of(posed) if form.keypoints is not None]
    inside, points = {}, {}
    for width in (2, 3):
        shape = (count - 4) // width, width
        if shape[0] * width + 5 >= count:
            points[shape] = table[:, 4 : 4 + shape[0] * width].reshape(-1, *shape)[..., :2]
            near = (np.abs(points[shape] - centre) <= 0.6 * size).all(axis=2)
            inside[shape] = (near | (points[shape] == 0).all(axis=2)).mean()
    known = [shape for shape in inside if shape[0] in labelled and inside[shape] > 0.5]
    best = max(known or inside, key=inside.__getitem__)
    # Taken as a box, a polygon's first two points often hold the rest too. But its second point
    # lies near the others, whereas a box's size is no point at all.
    others = np.concatenate([centre, points[best]], axis=1)
    far = (np.abs(size - centre) > 1.5 * np.ptp(others, axis=1, keepdims=True)).any(axis=2).mean()
    return best if known or (inside[best] > 0.7 and (best[1] == 3 or far > 0.2)) else None


def write_rows(job: Job) -> Files:
    """A model's shapes are written as Ultralytics would, if the notation is its own."""
    data, stems, numbers = job.data, job.stems(), job.data.classes.numbers.tolist()
    kind = Kind(data.boxes.kind[job.rows].max(initial=0))
    kind = kind if kind in (Kind.BOX, Kind.ORIENTED, Kind.POSE) else Kind.POLYGON
    if job.notation.key != "yolo" or np.isnan(data.boxes.score[job.rows]).any():
        kind = Kind.BOX
    counts = [len(each.names) for each in data.skeletons_of(job.rows).values()] if kind else []
    codec = Yolo().converting(
        Dialect(job.notation, kind, keypoints=(max(counts), 3) if counts else None)
    )

    def lines(rows: Ints) -> Iterator[bytes]:
        fields = job.fields(rows, job.notation)
        written = [[numbers[label], *four, score] for _, label, score, four in fields]
        for row, form in zip(written, data.forms_of(rows) if kind else (), strict=False):
            entry = Entry[Row](
                (), Listed(), size=data.images.size_of(int(data.boxes.image[rows[0]]))
            )
            held = as_held(form, (kind,), entry.size)
            row[1:-1] = codec.encode(Annotation(0, held), entry, None)[1:]
        yield RowFile.written(written)

    files: Files = {f"{stems[image]}.txt": partial(lines, rows) for image, rows in job.each_image()}
    names = name_list(data.classes.names_by_number())
    files.setdefault("classes.txt", partial(encoded, names))
    return files
