"""KITTI's rows: a class and a 2D box among 3D fields, which are kept as they are."""

from __future__ import annotations

import os
import re
from typing import Any

import numpy as np
from msgspec.structs import replace

from boxview.files.survey import Folder
from boxview.formats.carriers.rows import Field, Row
from boxview.formats.codec import Annotation, Codec, Folders, Holds
from boxview.formats.shared.row_format import RowFormat, Table
from boxview.formats.shared.video_format import IN_A_VIDEO, VideoRows, WithVideos
from boxview.model.arrays import Bools
from boxview.model.notation import NOTATIONS

_IGNORED = "DontCare"
_OTHER_PICTURES = re.compile(r"image_0?[013]|(?:prev|semantic|instance|disp|flow|obj_map|viz)\w*")


class _KittiRows(RowFormat):
    name, title = "kitti", "KITTI"
    box = ("left", "top", "right", "bottom")
    notation = NOTATIONS["xyxy"].called(title, *box)
    # The devkit's marks for an unknown value are -1, -10 and -1000.
    columns = {
        **{"class": "", "truncation": 0, "occlusion": 0, "alpha": -10},
        **dict.fromkeys(box, 0),
        **dict.fromkeys(("height", "width", "length"), -1),
        **dict.fromkeys(("x", "y", "z"), -1000),
        **{"rotation_y": -10, "score": 1},
    }
    fewest, usual = 8, 15
    holds = Holds(
        flags=("iscrowd",), scores=True, values=("truncation", "occlusion"), ignored_class=_IGNORED
    )

    def ignored(self, table: Table, names: list[str]) -> Bools:
        marked = np.array([name.lower() == _IGNORED.lower() for name in names], dtype=bool)
        return marked[table["class"].astype(np.int64)]

    def stated(self, annotation: Annotation, like: Row | None) -> dict[str, Field]:
        """To be ignored is a class here, so a region that gets another class is an object."""
        fields, at = super().stated(annotation, like), list(self.columns).index("class")
        region = like and not annotation.new and like.fields[at].lower() == _IGNORED.lower()
        if annotation.attributes.get("iscrowd") and not region:
            fields["class"] = _IGNORED
        return fields

    def unexported(self, target: Codec[Any]) -> str:
        return "" if type(target) is type(self) else "3D fields"


class _KittiTracking(VideoRows, _KittiRows):
    title, rows_kind = "KITTI tracking", "kitti-tracking"
    frame_name, first_frame = "{:06}.png", None
    columns = {**IN_A_VIDEO, **_KittiRows.columns}
    fewest, usual = 10, 17
    holds = replace(_KittiRows.holds, values=("track_id", *_KittiRows.holds.values))


class Kitti(WithVideos, _KittiRows):
    described = "A text file per image, with class names. NVIDIA's TAO and KITTI's devkit read it."
    looks_for = "label_2/ with rows of 15 fields"
    layouts = {
        "official": Folders("train/image_2 and train/label_2", "{split}/image_2", "{split}/label_2")
    }
    label_folder_name, videos = "label_2", _KittiTracking

    def shows_objects(self, folder: Folder) -> bool:
        """The labels are for the left colour camera alone."""
        return not _OTHER_PICTURES.fullmatch(os.path.basename(folder.path))
