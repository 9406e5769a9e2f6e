"""Predictions as text: a file of rows for each image, or the VOC devkit's file for each class."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from boxview.files.paths import shown, stem_of
from boxview.formats.predictions.file import (
    UNIT,
    ClassKey,
    ImageKey,
    PredictionFile,
    Variant,
    Where,
    read_utf8,
)
from boxview.formats.yolo.dialect import detect_dialect, interpret
from boxview.formats.yolo.rows import Rows, parse_rows
from boxview.model import limits
from boxview.model.notation import NOTATIONS, Notation
from boxview.model.progress import Progress

_DEVKIT = re.compile(r"comp\d*[^_]*(?:_[0-9a-f-]{8,})?_det_[^_]*_(.+)\.txt", re.IGNORECASE)
_DEVKIT_ROW = re.compile(rb'^[ \t]*("[^"]*"|[^\s#].*?)((?:[\s;]+[-+.,\deE]+){5})[\s;]*$')
_NORMALIZED = ("yolo", "xyxy-norm", "coco-norm")
_PIXELS = ("xyxy", "coco", "cxcywh")
_FILES_PER_STEP = 500


def devkit_class(path: str) -> str | None:
    """Return the class that a file such as comp4_det_test_car.txt is about."""
    match = _DEVKIT.fullmatch(os.path.basename(path))
    return match[1] if match else None


def read_text_rows(
    path: str,
    files: Sequence[str],
    notation: Notation | None,
    encoding: str | None,
    progress: Progress,
) -> PredictionFile:
    parts = []
    for start in range(0, len(files), _FILES_PER_STEP):
        progress.report("Reading predictions", start, len(files))
        batch = files[start : start + _FILES_PER_STEP]
        parts.append(parse_rows([read_utf8(f, encoding, limits.LABEL_FILE_BYTES) for f in batch]))
    rows = Rows.joined(parts)
    used, label = np.unique(rows.label, return_inverse=True)
    variants, odd = _variants(rows, notation)

    def where(row: int) -> Where:
        return Where(files[rows.file[row]], int(rows.line[row]) + 1)

    problems = [Where(files[file], line + 1).fault(why) for file, line, why in rows.bad]
    problems += [where(row).fault(why) for row, why in odd.items()]
    image = rows.file.copy()
    image[list(odd)] = -1
    return PredictionFile(
        path,
        "Text rows",
        [ImageKey(stem_of(shown(file, path)), where=Where(file)) for file in files],
        [ClassKey(n) if n >= 0 else ClassKey(None, rows.names[-1 - n]) for n in used.tolist()],
        image,
        label,
        variants,
        where,
        problems,
    )


def _variants(rows: Rows, given: Notation | None) -> tuple[list[Variant], dict[int, str]]:
    """Return the ways in which the rows could be meant, and those that fit none."""
    sizes, scored = np.ones((rows.files, 2), dtype=np.int32), rows.count == 5
    # The three numbers in the middle belong to the box wherever the score stands.
    pixels = len(rows.head) > 0 and (rows.head[:, 1:4] > 2).any(axis=1).mean() > 0.5
    notations = [given] if given else [NOTATIONS[k] for k in (_PIXELS if pixels else _NORMALIZED)]
    ends = rows.head[scored][:, [4, 0]]
    like_scores = ((ends >= 0) & (ends <= 1)).sum(axis=0)
    places = [0, 1] if scored.any() else [0]
    places = [place for place in places if like_scores[place] >= 0.6 * like_scores.max()]
    if not pixels and 2 * (ends[:, 0] > 2).sum() > len(ends):  # too large for a normalized height
        places = [0]
    dialect = detect_dialect(rows, notations[0], sizes)
    variants, odd = [], {}
    for notation in notations:
        for second in places:
            meaning = interpret(
                rows, replace(dialect, notation=notation, score_second=bool(second)), sizes
            )
            meaning.score[scored] = ends[:, second]
            words = ("score second" if second else "score last") if scored.any() else ""
            variants.append(Variant(notation, meaning.edges, meaning.score, words))
            odd = meaning.unreadable
    if 2 * scored.sum() > len(scored):
        why = "The row has more than a class, four numbers and a score."
        odd |= dict.fromkeys(np.flatnonzero(rows.count > 5).tolist(), why)
    return variants, odd


def read_devkit(
    path: str, files: Sequence[str], notation: Notation, encoding: str | None, progress: Progress
) -> PredictionFile:
    names: dict[bytes, int] = {}
    image, places, texts, problems = [], [], [], []
    for number, file in enumerate(files):
        for line, text in enumerate(read_utf8(file, encoding).splitlines(), 1):
            if not line % 10_000:
                progress.report("Reading predictions", number, len(files))
            if match := _DEVKIT_ROW.match(text):
                image.append(names.setdefault(match[1].strip(b'"'), len(names)))
                places.append((number, line))
                texts.append(b"0" + match[2])
            elif text.strip(b" \t\x1a") and not text.lstrip().startswith(b"#"):
                why = f"A row needs an image, a score and four numbers, not {text.decode()[:60]!r}."
                problems.append(Where(file, line).fault(why))
    # Ids such as 000123 are no numbers, so only the rest goes through the parser of rows.
    rows = parse_rows(texts)
    file_of, line_of = np.array(places, dtype=np.int64).reshape(-1, 2).T
    problems += [Where(files[file_of[i]], int(line_of[i])).fault(why) for i, _, why in rows.bad]
    firsts = np.unique(image, return_index=True)[1].tolist()
    classes = [devkit_class(file) or "" for file in files]
    distinct = list(dict.fromkeys(classes))
    return PredictionFile(
        path,
        "VOC devkit results",
        [
            ImageKey(name.decode(), where=Where(files[places[first][0]], places[first][1]))
            for name, first in zip(names, firsts, strict=True)
        ],
        [ClassKey(None, name) for name in distinct],
        np.array(image, dtype=np.int64)[rows.file],
        np.array([distinct.index(name) for name in classes])[file_of[rows.file]],
        [Variant(notation, notation.to_edges(rows.head[:, 1:], UNIT), rows.head[:, 0])],
        lambda row: Where(files[file_of[rows.file[row]]], int(line_of[rows.file[row]])),
        problems,
        needs_scores=True,
    )
