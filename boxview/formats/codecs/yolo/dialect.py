"""What a dataset's rows mean. Field counts are ambiguous, so the whole dataset decides."""

from __future__ import annotations

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from boxview.formats.codec import Findings, Reading
from boxview.formats.codecs.yolo.rows import Rows
from boxview.formats.options import Options
from boxview.model import geometry
from boxview.model.arrays import Bools, Floats, Ints
from boxview.model.images import ImageFlag
from boxview.model.notation import NOTATIONS, Notation
from boxview.model.problem import Problem
from boxview.model.shapes import Kind

OUTLINES = (Kind.POLYGON, Kind.ORIENTED)
_SAMPLED_ROWS = 20_000


class Dialect(Struct, frozen=True):
    notation: Notation
    kind: Kind = Kind.BOX  # of most rows
    by_name: bool = False  # rows start with a name
    quoted_numbers: bool = False  # what look like names are class numbers in quotes
    score_second: bool = False  # class, score, box
    tracked: bool = False  # class, box, score, track id
    keypoints: tuple[int, int] | None = None  # points, and numbers for each
    oriented: bool = False  # rows of four points are rectangles
    scored_polygons: bool = False

    @classmethod
    def of(cls, found: Findings, notation: Notation, keypoints: tuple[int, int] | None) -> Dialect:
        rows: Rows = found.columns
        counts = rows.count[rows.count > 5]
        if keypoints is None and len(counts):
            usual = int(np.bincount(counts).argmax())
            if (rows.posed & (counts == usual)).mean() >= 0.9:
                keypoints = (usual - 4) // 3, 3
        ids = rows.tail[:, 1]
        tracked = keypoints is None and bool(len(counts)) and bool((counts == 6).all())
        tracked = tracked and bool(((ids >= 1) & (ids % 1 == 0) & (rows.tail[:, 0] <= 1)).all())
        digits = all(name.isascii() and name.isdigit() and len(name) < 6 for name in rows.names)
        quoted = digits and not set(rows.names) <= set(found.listed.values())
        names = float((rows.label < 0).mean()) if len(rows.label) and not quoted else 0.0
        dialect = replace(
            cls.of_outlines(rows, notation),
            # A tie among a trainer's own rows is a slip, and elsewhere a class called by a digit.
            by_name=names > 0.5 or (names == 0.5 and notation.key != "yolo"),
            quoted_numbers=quoted,
            score_second=_score_is_second(rows, notation, found.images.size),
            tracked=tracked and bool((ids > 1).any() or len(ids) > 3),
            keypoints=keypoints,
        )
        long = 2 * len(counts) > len(rows.count) or keypoints is not None
        return replace(dialect, kind=dialect.kind_of(int(counts.max(initial=7)) if long else 4))

    @classmethod
    def of_outlines(cls, rows: Rows, notation: Notation) -> Dialect:
        """Take all long rows for polygons or oriented boxes."""
        counts = rows.count[rows.count > 5]
        oriented = bool(len(counts)) and bool((counts // 2 == 4).all())
        return cls(
            notation, oriented=oriented, scored_polygons=2 * int((counts % 2).sum()) > len(counts)
        )

    def kind_of(self, count: int) -> Kind:
        """Tell what a row is, by the count of its numbers."""
        if count <= 5 or (self.tracked and count == 6):
            return Kind.BOX
        if self.keypoints is not None:
            return Kind.POSE
        return Kind.ORIENTED if self.oriented and count // 2 == 4 else Kind.POLYGON

    @property
    def miscounted(self) -> str:
        """What is said of a row with too few or too many keypoints."""
        count = self.keypoints[0] if self.keypoints else 0
        return f"The row does not hold a box and {count} keypoints, as the rest do."

    def box_start(self, count: int) -> int:
        """Return where the box stands among the numbers of a row that is no polygon."""
        return int(self.score_second and count == 5)

    def to_pixels(self, rows: Rows, sizes: Ints) -> dict[int, str]:
        """Give rows their edges, kinds and scores. Return why some cannot be read, by index."""
        if self.quoted_numbers and all(map(str.isdecimal, rows.names)):
            numbers = np.array([int(name) for name in reversed(rows.names)], dtype=np.int32)
            rows.label[rows.label < 0], rows.names = numbers[rows.label[rows.label < 0]], []
        size, score = sizes.take(rows.entry, 0), rows.score
        if self.score_second:
            second = np.flatnonzero(rows.count == 5)
            rows.edges[second], score[second] = _after_score(rows, second), rows.edges[second, 0]
        above = np.flatnonzero(score > 1)
        score[above[score[above] % 1 == 0]] = np.nan  # a track id
        rows.edges = self.notation.to_edges(rows.edges, size)
        long = np.flatnonzero(rows.count > 5)
        count = rows.count[long]
        rows.kind[long] = np.array(list(map(self.kind_of, range(11))))[np.minimum(count, 10)]
        if self.keypoints is not None:
            extra = count - 4 - self.keypoints[0] * self.keypoints[1]
            score[long] = np.select([extra == 1, extra == 2], rows.tail.T[::-1], np.nan)
            wrong = (extra < 0) | (extra > 2)
            why = self.miscounted
        else:
            outline = rows.kind[long] != Kind.BOX
            points, odd = long[outline], count % 2 == 1
            scale = np.tile(size[points], 2) if self.notation.normalized else 1
            rows.edges[points] = rows.bounds[outline] * scale
            score[points] = np.where(odd, rows.tail[:, 1], np.nan)[outline]
            wrong = odd & (not self.scored_polygons)
            why = "The polygon has an odd number of coordinates."
        return dict.fromkeys(long[wrong].tolist(), why)


def reading_of(found: Findings, dialect: Dialect) -> Reading:
    """Describe how rows are read, and tell the layout where that is in doubt."""
    rows, layout, notation = found.columns, found.layout, dialect.notation
    facts = {
        "Rows start with the class's name.": dialect.by_name,
        "The second field of each row is a score.": dialect.score_second,
        "Rows end with a score and a track id.": dialect.tracked,
        "Rows hold a box and keypoints.": dialect.keypoints is not None,
        "Rows of four points are oriented boxes.": dialect.oriented and not dialect.keypoints,
    }
    title = "YOLO" if notation.key == "yolo" else f"Text rows, {notation.key}"
    reasons = [fact for fact, holds in facts.items() if holds]
    reading = Reading(title, notation, Options(notation=notation.key), reasons)
    in_corners = not notation.normalized and notation.anchor != "centre"
    reading.whole_pixels = in_corners and bool(len(rows.edges)) and not np.any(rows.edges % 1)
    sized = ~found.images.flagged(ImageFlag.NOMINAL_SIZE)
    likely = not found.options.notation and likely_notation(rows, dialect, found.images.size, sized)
    if likely:
        sign = (
            "many boxes leave the image"
            if NOTATIONS[likely].normalized
            else "they hold pixel values"
        )
        message = (
            f"The rows do not fit the yolo notation, which trainers expect: {sign}. They look like "
            f"{likely} ({' '.join(NOTATIONS[likely].fields)}). "
            f"If so, choose that (--notation {likely})."
        )
        layout.notices.append(message)
        if NOTATIONS[likely].normalized and len(rows.label) == 1:
            # One box that leaves its image may simply be wrong, so it blocks no export. Any box
            # over the left or top edge fits as a corner and a size; fitting as two corners is rare.
            reading.possible_notation = likely if likely == "xyxy-norm" else None
        else:
            reading.likely_notation, reading.settled = likely, Options()
            layout.problems.insert(
                0, Problem("wrong-notation", "error", message, layout.label_places[0])
            )
    if reading.likely_notation is None:
        layout.notices += _doubts(rows, dialect)
    return reading


def _after_score(rows: Rows, chosen: Ints) -> Floats:
    """Return the second to fifth numbers."""
    return np.column_stack([rows.edges[chosen, 1:], rows.score[chosen]])


def likely_notation(rows: Rows, dialect: Dialect, sizes: Ints, sized: Bools) -> str | None:
    """Name the notation that fits, if the rows plainly do not fit yolo.

    Sized tells for each file whether its image's size is really known.
    """
    boxed = dialect.tracked or dialect.keypoints is not None  # long rows start with a box too
    plain = _sample(np.flatnonzero((rows.count <= 5) | boxed))
    if not len(plain):
        pixels = len(rows.bounds) and (rows.bounds.max(axis=1) > 2).mean() > 0.5
        return "xyxy" if pixels else None
    second = (dialect.score_second & (rows.count[plain] == 5))[:, None]
    numbers = np.where(second, _after_score(rows, plain), rows.edges[plain])
    pixels = (numbers.max(axis=1) > 2).mean() > 0.5
    known = sized[rows.entry[plain], None] | ~pixels
    size = np.where(known, sizes[rows.entry[plain]], 1 << 20)
    keys = ("xyxy", "coco", "cxcywh") if pixels else ("xyxy-norm", "coco-norm")
    fits = {key: _share_inside(NOTATIONS[key], numbers, size) for key in keys}
    best = max(keys, key=lambda key: fits[key])
    if pixels:
        return best
    outside = 1 - _share_inside(NOTATIONS["yolo"], numbers, size)
    plainly = outside > 0.5 if len(plain) < 20 else outside > 0.15
    return best if plainly and fits[best] >= 0.99 else None


def _doubts(rows: Rows, dialect: Dialect) -> list[str]:
    """Return the signs that rows mean something else than what they were read as."""
    found, last = [], rows.score[(rows.count == 5) & (not dialect.score_second)]
    if ((last < 0) | ((last > 1) & (last % 1 > 0) & dialect.notation.normalized)).any():
        found.append(
            "Some rows end in a number that is not a score from 0 to 1. If it is an angle, note "
            "that it is kept but not applied to the box."
        )
    long = _sample(np.flatnonzero(rows.count > 5))
    alike = len(long) > 2 and (rows.count[long] == rows.count[long[0]]).all()
    if alike and dialect.keypoints is None and not dialect.oriented and not dialect.tracked:
        # A polygon's second point lies near its first; a box's size is no point at all.
        centre, size, next_x = rows.edges[long, :2], rows.edges[long, 2:], rows.score[long]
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
    head, size = np.column_stack([rows.edges[six], rows.score[six]]), sizes[rows.entry[six]]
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
