"""VisDrone's rows, for single images and for videos."""

from __future__ import annotations

from msgspec.structs import replace

from boxview.formats.carriers.base import rounded
from boxview.formats.carriers.rows import CommaRowFile, Field, Row
from boxview.formats.codec import Annotation, Findings, Holds, Reading
from boxview.formats.shared.row_format import NumberedRows, Table
from boxview.formats.shared.video_format import IN_A_VIDEO, VideoRows, WithVideos
from boxview.model.arrays import Bools
from boxview.model.notation import NOTATIONS

_IGNORED = "ignored regions"  # category 0


class _VisDroneRows(NumberedRows):
    name, title, carrier = "visdrone", "VisDrone", CommaRowFile
    box = ("left", "top", "width", "height")
    notation = NOTATIONS["coco"].called(title, *box)
    columns = {**dict.fromkeys(box, 0), "flag": 1, "class": 0, "truncation": 0, "occlusion": 0}
    fewest = usual = 8
    class_names = (
        *("pedestrian", "people", "bicycle", "car", "van", "truck", "tricycle"),
        *("awning-tricycle", "bus", "motor", "others"),
    )
    holds = Holds(
        flags=("iscrowd",),
        by_name=False,
        values=("truncation", "occlusion"),
        fixed_numbers=True,
        ignored_class=_IGNORED,
    )

    def ignored(self, table: Table, names: list[str]) -> Bools:
        result: Bools = (table["flag"] == 0) | (table["class"] == 0)
        return result

    def settle(self, found: Findings) -> Reading:
        """Classes are numbered as Ultralytics has them, from pedestrian; regions come last."""
        columns, listed = found.columns, found.listed
        if not listed:
            listed.update(enumerate(self.class_names))
        self.first_class = 0 if (listed.get(0) or "").lower().startswith("ignor") else 1
        columns.label -= self.first_class
        if (columns.label < 0).any():
            columns.names = [_IGNORED]
            if _IGNORED not in listed.values():
                listed[max(*listed, int(columns.label.max())) + 1] = _IGNORED
        return super().settle(found)

    def stated(self, annotation: Annotation, like: Row | None) -> dict[str, Field]:
        fields = super().stated(annotation, like)
        return fields | {"class": 0, "flag": 0} if annotation.label == _IGNORED else fields

    def numbers(self, annotation: Annotation) -> list[float]:
        """Its readers take whole pixels only, though a model's output may have others."""
        edges = annotation.form.edges
        edges = rounded(edges, 0) if annotation.score is None else edges
        values: list[float] = rounded(self.notation.from_edges(edges))
        return values


class _VisDroneVideo(VideoRows, _VisDroneRows):
    title, rows_kind, frame_name = "VisDrone video", "visdrone-video", "{:07}.jpg"
    columns = {**IN_A_VIDEO, **_VisDroneRows.columns}
    fewest = usual = 10
    holds = replace(_VisDroneRows.holds, values=("track_id", *_VisDroneRows.holds.values))


class VisDrone(WithVideos, _VisDroneRows):
    looks_for = "annotations/ with rows of 8 or 10 numbers"
    videos = _VisDroneVideo
