"""CVAT for video: tracks, read as frames whose shapes have a track id."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from boxview.files.paths import stem_of
from boxview.formats.carriers.base import BadFile, number
from boxview.formats.carriers.xml import Element, XmlFile
from boxview.formats.codec import Annotation, Codec, Entry, Findings, Listed, Reading, declared_size
from boxview.formats.codecs.cvat import labels, shapes
from boxview.formats.codecs.cvat.scanner import subset_of
from boxview.formats.columns import Columns
from boxview.model import limits
from boxview.model.forms import Form
from boxview.model.shapes import OrientedBox, Size


class Moment(Struct):
    """An object in one frame."""

    members: list[Element]
    label: str | None
    track_id: int | None = None
    later: Element | None = None  # between key frames, the next one
    share: float = 0  # of the way there

    @property
    def line(self) -> int | None:
        return self.members[0].line


class CvatVideo(Codec[Any]):
    name, title, extension, carrier, per_image = "cvat", "CVAT video", "xml", XmlFile, False
    holds, notation = shapes.HOLDS, shapes.NOTATION

    def __init__(self) -> None:
        self._declared: list[str] = []
        self._interpolated = False

    def entries(self, root: Element) -> Iterator[Entry[Any]]:
        self._declared += labels.declared(root)
        about, tracks = labels.about(root), root.all("track")
        stated = [_frame(shape) for track in tracks for shape in track.children]
        every, step = _frames(about, [frame for frame in stated if frame is not None])
        frames: dict[tuple[str, int], list[Moment]] = {("", frame): [] for frame in every}
        sizes, room = {"": _size(root)}, limits.XML_ELEMENTS
        ids = [number(track.get("@id")) for track in tracks]
        unused = int(max(filter(None, ids), default=0)) + any(own is not None for own in ids)
        for place, (track, own) in enumerate(zip(tracks, ids, strict=True)):
            subset = subset_of(track.get("@subset"))
            sizes.setdefault(subset, _size(root, track.get("@task_id")))
            for shape in track.children:
                if _frame(shape) is None and shape.tag != "attribute":
                    yield Entry((), Listed(), record=shape, fault="The shape has no frame number.")
            for frame, moment in _moments(track, unused + place if own is None else int(own), step):
                frames.setdefault((subset, frame), []).append(moment)
                self._interpolated |= moment.later is not None
                if (room := room - 1) < 0:
                    raise BadFile(f"it has more than the limit of {limits.XML_ELEMENTS:,} shapes")
        for image in root.all("image"):
            moments = [
                Moment(s.members, s.members[0].get("@label")) for s in shapes.objects_of(image)
            ]
            moments += frames.pop(("", int(number(image.get("@id")) or 0)), [])
            size = declared_size(image.get("@width"), image.get("@height"))
            yield Entry[Any](moments, Listed(), image.get("@name") or "unnamed", size)
        for (subset, frame), moments in frames.items():
            yield Entry[Any](moments, Listed(), f"frame_{frame:06d}.png", sizes[subset], subset)

    def decode(self, record: Moment, entry: Entry[Any]) -> Annotation:
        found = shapes.decode(record.members, record.label, entry.size)
        if record.later is not None:
            later = shapes.decode([record.later], record.label, entry.size)
            found.form = _between(found.form, later.form, record.share)
        if record.track_id is not None:
            found.attributes = {**found.attributes, "track_id": record.track_id}
        return found

    def image_paths(self, layout: Any, file: str, split: str, columns: Columns) -> list[str | None]:
        """Every video's frames have the same names, so those of several need folders."""
        home, video = os.path.dirname(file), stem_of(os.path.basename(file))
        paths = super().image_paths(layout, file, split, columns)
        if sum(os.path.dirname(each) == home for each in layout.label_places) < 2:
            return paths
        folders = [f for f in layout.folders if video in f.path.split(os.sep)]
        folder = folders[0].path if folders else os.path.join(layout.root, "images", video)
        own = {stem_of(n): n for f in folders[:1] for n in f.names("image")}
        names = (path and os.path.basename(path) for path in paths)
        return [name and os.path.join(folder, own.get(stem_of(name), name)) for name in names]

    def settle(self, found: Findings) -> Reading:
        found.listed |= {} if found.listed else dict(enumerate(dict.fromkeys(self._declared)))
        if self._interpolated:
            found.layout.notices.append(
                "The file holds key frames only, so the boxes between them were interpolated."
            )
        return super().settle(found)


def _frame(shape: Element) -> int | None:
    frame = number(shape.get("@frame"))
    return None if frame is None else int(frame)


def _frames(about: Element | None, stated: list[int]) -> tuple[range, int]:
    """Return the frames that were labelled, if the file says, and the step between two."""
    first = min(stated, default=0)
    if about is None or about.tag == "project":
        return range(0), math.gcd(*(frame - first for frame in stated)) or 1
    match = re.search(r"step\s*=\s*([1-9]\d{0,8})", about.get("frame_filter") or "")
    step = int(match[1]) if match else 1
    start, stop = (number(about.get(tag)) for tag in ("start_frame", "stop_frame"))
    if start is None or stop is None or not 0 <= stop - start <= limits.XML_ELEMENTS:
        return range(0), step
    frames = range(int(start), int(stop) + 1, step)
    return frames if all(frame in frames for frame in stated) else range(0), step


def _size(root: Element, task_id: str | None = None) -> Size:
    meta = root.child("meta")
    found = [Element(root.file, node) for node in meta.node.iter("original_size")] if meta else []
    own = (each for each in found if next(each.node.iterancestors()).findtext("id") == task_id)
    size = next(own, found[0] if found else None)
    return declared_size(size.get("width"), size.get("height")) if size else (0, 0)


def _moments(track: Element, track_id: int, step: int) -> Iterator[tuple[int, Moment]]:
    """A shape that is outside ends a stretch, and is not there itself."""
    by_frame = {frame: each for each in track.children if (frame := _frame(each)) is not None}
    frames, label = sorted(by_frame), track.get("@label")
    for frame, following in zip_longest(frames, frames[1:]):
        shape = by_frame[frame]
        parts = shape.all("points") if shape.tag == "skeleton" else []
        if all(each.get("@outside") == "1" for each in parts or [shape]):
            continue
        yield frame, Moment([shape], label, track_id)
        for between in range(frame + step, following or frame, step):
            share = (between - frame) / (following - frame)
            yield between, Moment([shape], label, track_id, by_frame[following], share)


def _between(form: Form, later: Form, share: float) -> Form:
    if isinstance(form.shape, OrientedBox) or isinstance(later.shape, OrientedBox):
        a, b = (_numbers(each) for each in (form, later))
        b[4] = a[4] + (b[4] - a[4] + 180) % 360 - 180  # the shorter way round
        return Form.of(OrientedBox(*(a + (b - a) * share)))
    moved = form.at(form.edges + (later.edges - form.edges) * share)
    if form.keypoints is None or later.keypoints is None:
        return moved
    if form.keypoint_names != later.keypoint_names:
        return moved
    seen = (form.keypoints[:, 2:] > 0) & (later.keypoints[:, 2:] > 0)
    steps = (later.keypoints - form.keypoints) * [share, share, 0] * seen
    return replace(moved, keypoints=form.keypoints + steps)


def _numbers(form: Form) -> Any:
    if isinstance(box := form.shape, OrientedBox):
        return np.array([box.cx, box.cy, box.width, box.height, box.angle])
    low, high = form.edges.reshape(2, 2)
    return np.array([*(low + high) / 2, *np.abs(high - low), 0])
