"""Row formats with one file for a whole video, in which each row starts with frame and track."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, ClassVar

from boxview.formats.carriers.base import BadRecord, Home, number
from boxview.formats.carriers.rows import Field, Row, RowFile, Rows
from boxview.formats.codec import Annotation, Entry
from boxview.formats.columns import Columns
from boxview.formats.discovery.layout import Layout
from boxview.formats.discovery.place import Place
from boxview.formats.options import Options
from boxview.formats.shared.cells import factorized, rows_by_entry
from boxview.formats.shared.row_format import RowFormat
from boxview.formats.shared.video_folders import Video, VideoLayout, find_videos
from boxview.formats.sources.list_files import ListSource, read_lists
from boxview.formats.sources.source import Source
from boxview.model.arrays import Ints
from boxview.model.errors import BoxviewError
from boxview.model.progress import Progress

IN_A_VIDEO: dict[str, Field] = {"frame": 0, "track_id": -1}

_FIRST_FIELD = re.compile(rb'\s*"?([-+.\deE]*)')


class _Tracks:
    """The home of a file's new rows. Each gets a new id, as scoring refuses one that is shared."""

    def __init__(self, file: RowFile) -> None:
        self._file, self._given = file, 0

    @cached_property
    def _highest(self) -> int:
        seconds = (
            re.split(rb'[\s,;"]+', line.strip(b' \t"'), maxsplit=2)[1:2]
            for line in self._file.lines
        )
        ids = [number(field.decode()) for fields in seconds for field in fields]
        return int(max((each for each in ids if each is not None), default=0))

    def append(self, value: list[Field], like: Row | None = None) -> None:
        if value[1] == -1 and self._highest >= 0:
            self._given += 1
            value[1] = self._highest + self._given
        self._file.append(value, like)


class VideoRows(RowFormat):
    per_image, records_are_lines = False, False
    rows_kind: ClassVar[str]  # as discovery/row_kinds.py calls them
    frame_name: ClassVar[str] = "{:06}.jpg"
    first_frame: ClassVar[int | None] = 1  # None if rows always have their file's own number

    def find(self, place: Place) -> list[Layout]:
        return list(find_videos(place, self.name, self.rows_kind, self.frame_name))

    def read(self, layout: Layout, options: Options, progress: Progress) -> Source:
        assert isinstance(layout, VideoLayout)
        return read_lists(type(self)(), layout, options, progress, _VideoSource)

    def entries_of(self, lines: list[bytes]) -> tuple[list[str], Ints]:
        """An entry is called by its frame. The lines without one share an entry with no name."""
        matches = map(_FIRST_FIELD.match, lines)
        written, index = factorized([match[1] if match else b"" for match in matches])
        frames = (number(each.decode()) for each in written)
        names, same = factorized(
            [f"{n:.0f}" if n is not None and n >= 0 and n.is_integer() else "" for n in frames]
        )
        return names, same[index]

    def entries(self, root: RowFile) -> Iterator[Entry[Row]]:
        (names, entry), home = self.entries_of(root.lines), _Tracks(root)
        root.home = home
        for name, lines in zip(names, rows_by_entry(entry, len(names)), strict=True):
            yield Entry(Rows(root, lines), home, name)

    def add_entry(self, root: RowFile, entry: Entry[Row]) -> Home:
        return root.home

    def check(self, values: list[float]) -> None:
        if values[0] < 0 or not values[0].is_integer():
            raise BadRecord(f"The frame {values[0]:g} is not a whole number from 0.")
        super().check(values)

    def image_paths(self, layout: Any, file: str, split: str, columns: Columns) -> list[str | None]:
        video, names = layout.videos[file], [name for name, _ in columns.images]
        if shift := video.match([int(name) for name in names if name], self.first_frame):
            rows, files = (0, 1) if shift > 0 else (1, 0)
            layout.notices.append(
                f"The frames in {file} are taken to count from {rows}, and the files in "
                f"{os.path.basename(video.frames.path)} from {files}. Check that the boxes fit."
            )
        columns.sizes[:] = video.size
        return [video.paths[int(name)] if name else None for name in names]

    def encode(self, annotation: Annotation, entry: Entry[Row], like: Row | None) -> list[Field]:
        return [int(entry.name), *super().encode(annotation, entry, like)[1:]]


class _VideoSource(ListSource):
    layout: VideoLayout
    codec: VideoRows

    def _video(self, path: str) -> Video:
        if not (video := self.layout.videos[path]).paths:
            video.match([], self.codec.first_frame)
        return video

    def _name_in(self, path: str, image: int) -> str:
        frames, own = self._video(path).paths, self.dataset.images.paths[image]
        return next(str(frame) for frame, each in frames.items() if each == own)

    def _can_follow(self, image: int) -> bool:
        """A frame can go, and come back, if that does not shift the others."""
        read, images = self.dataset.images, self.images
        if (path := self.label_file(image)) is None:
            return False
        if not images.alive[image]:
            return self._video(path).by_number
        return read.split_of(image) == images.split_of(image) and not self._restates(image)

    def _assign_files(self, placed: Iterable[int]) -> None:
        for image in placed:
            if not self._can_follow(image):
                raise BoxviewError(
                    "A frame belongs to its video and its place there, so this change of images "
                    "cannot be saved. Nothing was saved. Undo it, or export your version."
                )
        super()._assign_files(placed)


class WithVideos(RowFormat):
    """A format with a file for each image, and a variant for videos."""

    videos: ClassVar[type[VideoRows]]

    def find(self, place: Place) -> list[Layout]:
        return [*super().find(place), *self.videos().find(place)]

    def read(self, layout: Layout, options: Options, progress: Progress) -> Source:
        if isinstance(layout, VideoLayout):
            return self.videos().read(layout, options, progress)
        return super().read(layout, options, progress)
