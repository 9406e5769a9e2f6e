"""What a dataset's rows mean. Field counts are ambiguous, so the whole dataset decides."""

from __future__ import annotations

import numpy as np
from msgspec import Struct

from boxview.formats.yolo.rows import Rows
from boxview.model import geometry
from boxview.model.arrays import Floats, Ints, Mask
from boxview.model.notation import NOTATIONS, Notation
from boxview.model.shape import Kind

_SAMPLED_ROWS = 20_000


class Dialect(Struct, frozen=True):
    notation: Notation
    by_name: bool = False  # rows start with a name
    some_by_name: bool = False  # at least one does
    score_second: bool = False  # class, score, box
    tracked: bool = False  # class, box, score, track id
    keypoints: tuple[int, int] | None = None  # points, and numbers for each
    oriented: bool = False  # rows of four points are rectangles
    scored_polygons: bool = False

    def box_fields(self, count: int) -> range:
        """Return where the box stands among the numbers of a row that is no polygon."""
        return range(1, 5) if self.score_second and count == 5 else range(4)


class Meaning(Struct):
    edges: Floats
    kind: Ints
    score: Floats
    unreadable: dict[int, str]  # why, by index of the row


def detect_dialect(
    rows: Rows, notation: Notation, sizes: Ints, keypoints: tuple[int, int] | None = None
) -> Dialect:
    """Sizes are those of each file's image."""
    counts = rows.count[rows.count > 5]
    if keypoints is None and len(counts):
        usual = int(np.bincount(counts).argmax())
        if (rows.posed & (counts == usual)).mean() >= 0.9:
            keypoints = (usual - 4) // 3, 3
    ids = rows.tail[:, 1]
    tracked = keypoints is None and bool(len(counts)) and bool((counts == 6).all())
    tracked = tracked and bool(((ids >= 1) & (ids % 1 == 0)).all() and (rows.tail[:, 0] <= 1).all())
    names = float((rows.label < 0).mean()) if len(rows.label) else 0.0
    return Dialect(
        notation,
        # A tie among a trainer's own rows is a slip, and elsewhere a class called by a digit.
        by_name=names > 0.5 or (names == 0.5 and notation.key != "yolo"),
        some_by_name=bool(rows.names),
        score_second=_score_is_second(rows, notation, sizes),
        tracked=tracked and bool((ids > 1).any() or len(ids) > 3),
        keypoints=keypoints,
        oriented=bool(len(counts)) and bool((counts // 2 == 4).all()),
        scored_polygons=bool(len(counts)) and bool((counts % 2).mean() > 0.5),
    )


def interpret(rows: Rows, dialect: Dialect, sizes: Ints) -> Meaning:
    size, numbers, score = sizes.take(rows.file, 0), rows.head[:, :4], rows.head[:, 4].copy()
    if dialect.score_second:
        second = rows.count == 5
        numbers = np.where(second[:, None], rows.head[:, 1:], numbers)
        score[second] = rows.head[second, 0]
    above = np.flatnonzero(score > 1)
    score[above[score[above] % 1 == 0]] = np.nan  # a track id
    edges = dialect.notation.to_edges(numbers, size)
    kind = np.zeros(len(edges), dtype=np.uint8)
    long = np.flatnonzero(rows.count > 5)
    count = rows.count[long]
    if dialect.keypoints is not None:
        extra = count - 4 - dialect.keypoints[0] * dialect.keypoints[1]
        kind[long] = Kind.POSE
        score[long] = np.select(
            [extra == 1, extra == 2], [rows.tail[:, 1], rows.tail[:, 0]], np.nan
        )
        wrong = (extra < 0) | (extra > 2)
        why = f"The row does not hold a box and {dialect.keypoints[0]} keypoints, as the rest do."
    else:
        outline = ~(dialect.tracked & (count == 6))
        points, odd = long[outline], count % 2 == 1
        scale = np.tile(size[points], 2) if dialect.notation.normalized else 1
        edges[points] = rows.bounds[outline] * scale
        rectangle = dialect.oriented & (count[outline] // 2 == 4)
        kind[points] = np.where(rectangle, Kind.ORIENTED, Kind.POLYGON)
        score[points] = np.where(odd, rows.tail[:, 1], np.nan)[outline]
        wrong = odd & (not dialect.scored_polygons)
        why = "The polygon has an odd number of coordinates."
    return Meaning(edges, kind, score, dict.fromkeys(long[wrong].tolist(), why))


def likely_notation(rows: Rows, dialect: Dialect, sizes: Ints, sized: Mask) -> str | None:
    """Name the notation that fits, if the rows plainly do not fit yolo.

    Sized tells for each file whether its image's size is really known.
    """
    boxed = dialect.tracked or dialect.keypoints is not None  # long rows start with a box too
    plain = _sample(np.flatnonzero((rows.count <= 5) | boxed))
    if not len(plain):
        pixels = len(rows.bounds) and (rows.bounds.max(axis=1) > 2).mean() > 0.5
        return "xyxy" if pixels else None
    second = (dialect.score_second & (rows.count[plain] == 5))[:, None]
    numbers = np.where(second, rows.head[plain, 1:], rows.head[plain, :4])
    pixels = (numbers.max(axis=1) > 2).mean() > 0.5
    known = sized[rows.file[plain], None] | ~pixels
    size = np.where(known, sizes[rows.file[plain]], 1 << 20)
    keys = ("xyxy", "coco", "cxcywh") if pixels else ("xyxy-norm", "coco-norm")
    fits = {key: _share_inside(NOTATIONS[key], numbers, size) for key in keys}
    best = max(keys, key=lambda key: fits[key])
    if pixels:
        return best
    outside = 1 - _share_inside(NOTATIONS["yolo"], numbers, size)
    plainly = outside > 0.5 if len(plain) < 20 else outside > 0.15
    return best if plainly and fits[best] >= 0.99 else None


def doubts(rows: Rows, dialect: Dialect, scores: Floats) -> list[str]:
    """Return the signs that rows mean something else than what they were read as."""
    found = []
    if ((scores < 0) | ((scores > 1) & dialect.notation.normalized)).any():
        found.append(
            "Some rows end in a number that is not a score from 0 to 1. If it is an angle, note "
            "that it is kept but not applied to the box."
        )
    long = _sample(np.flatnonzero(rows.count > 5))
    alike = len(long) > 2 and (rows.count[long] == rows.count[long[0]]).all()
    if alike and dialect.keypoints is None and not dialect.oriented and not dialect.tracked:
        # A polygon's second point lies near its first; a box's size is no point at all.
        centre, size, next_x = rows.head[long, :2], rows.head[long, 2:4], rows.head[long, 4]
        far = (np.abs(size - centre) > size / 2).any(axis=1)
        within = (np.abs(next_x - centre[:, 0]) <= size[:, 0] / 2) | (next_x == 0)
        if far.mean() > 0.5 and within.mean() > 0.9:
            found.append(
                "The rows were read as polygons, but look like boxes with keypoints. If they are, "
                "give kpt_shape in data.yaml."
            )
    return found


def _score_is_second(rows: Rows, notation: Notation, sizes: Ints) -> bool:
    six = _sample(np.flatnonzero(rows.count == 5))
    head, size = rows.head[six], sizes[rows.file[six]]
    if not len(six) or not ((head[:, 0] >= 0) & (head[:, 0] <= 1)).all():
        return False
    if (head[:, 1:4] > 2).any(axis=1).mean() > 0.5:  # pixels, among which a score stands out
        return bool((head[:, 4] > 1).any())
    last = _share_inside(notation, head[:, :4], size)
    return len(six) >= 5 and last < 0.8 and _share_inside(notation, head[:, 1:], size) > last + 0.15


def _sample(indices: Ints) -> Ints:
    return indices[:: max(len(indices) // _SAMPLED_ROWS, 1)]


def _share_inside(notation: Notation, numbers: Floats, sizes: Ints) -> float:
    edges = notation.to_edges(numbers, sizes)
    inside = geometry.overshoot(edges, sizes) <= 0.01 * sizes.min(axis=1) + 1
    return float((inside & (geometry.extents(edges) >= 0).all(axis=1)).mean())
