"""MOTChallenge's gt.txt, and the detections and tracks that are written like it."""

from __future__ import annotations

import math
from typing import Any

from boxview.formats.carriers.rows import CommaRowFile, Field, Row
from boxview.formats.codec import Annotation, Codec, Findings, Holds, Reading
from boxview.formats.shared.row_format import NumberedRows
from boxview.formats.shared.video_format import IN_A_VIDEO, VideoRows
from boxview.model.errors import BoxviewError
from boxview.model.notation import NOTATIONS

_CLASS = 7  # MOT15 has world coordinates from there on, or -1


class Mot(VideoRows, NumberedRows):
    name, title, carrier = "mot", "MOT", CommaRowFile
    looks_for, rows_kind = "gt/gt.txt beside img1/", "mot"
    box = ("left", "top", "width", "height")
    notation = NOTATIONS["coco"].called(title, *box)
    columns = {
        **IN_A_VIDEO,
        **dict.fromkeys(box, 0),
        **{"flag": 1, "class": 1, "visibility": 1, "z": -1},
    }
    fewest, usual = 6, 9
    class_names = (
        *("pedestrian", "person on vehicle", "car", "bicycle", "motorbike"),
        *("non-motorized vehicle", "static person", "distractor", "occluder"),
        *("occluder on the ground", "occluder full", "reflection", "crowd"),
    )
    holds = Holds(flags=("iscrowd",), by_name=False, values=("track_id",), fixed_numbers=True)

    def check(self, values: list[float]) -> None:
        if not _has_class(values[_CLASS:]):
            values[_CLASS] = 1.0
        super().check(values)

    def settle(self, found: Findings) -> Reading:
        """CVAT counts classes from 1, as the benchmark does; X-AnyLabeling and trackers from 0."""
        columns = found.columns
        from_zero = (columns.label == 0).any() or ("0", "") in columns.images
        self.first_class = 0 if from_zero and (found.listed or (columns.label != 1).any()) else 1
        columns.label -= self.first_class
        if not found.listed and self.first_class:
            found.listed.update(enumerate(self.class_names[: None if columns.label.any() else 1]))
        reading = super().settle(found)
        reading.reasons.append(f"Class numbers in the rows count from {self.first_class}.")
        return reading

    def stated(self, annotation: Annotation, like: Row | None) -> dict[str, Field]:
        fields = super().stated(annotation, like)
        rest = like.numbers(_CLASS) if like else []
        if len(rest) == 3:
            fields["visibility"] = -1
        if like is None or _has_class(rest):
            return fields
        if fields["class"] == 1:
            return fields | {"class": -1} if rest else fields
        if len(rest) == 3 and rest[1:] != [-1, -1] and not annotation.new:
            raise BoxviewError(
                "These MOT rows have world coordinates where a class would be, so all are of one "
                "class. Nothing was saved. Undo the change of class, or export your version."
            )
        return fields

    def unexported(self, target: Codec[Any]) -> str:
        return "visibilities and world coordinates"


def _has_class(rest: list[float]) -> bool:
    """Take a row's numbers after its flag. NaN stands for those that it lacks."""
    value, second, third = [*rest, *[math.nan] * 3][:3]
    return not math.isnan(value) and value != -1 and (math.isnan(third) or second == third == -1)
