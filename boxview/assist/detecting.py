"""Running a detector over a dataset's images, into a Listing."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Struct

from boxview.assist import detr, weights
from boxview.assist.detections import Detections, Detector
from boxview.assist.exported import Exported
from boxview.assist.names import is_checkpoint, is_owlvit, typed_names
from boxview.assist.owlvit import OwlVit
from boxview.assist.store import model_store, picture_key, picture_of
from boxview.assist.yolo import Yolo
from boxview.files.store import Store
from boxview.formats.predictions.listing import ClassKey, ImageKey, Listing, Variant, Where
from boxview.imaging.unreadable import UnreadableImage
from boxview.model import geometry
from boxview.model.classes import ClassTable
from boxview.model.errors import BoxviewError, counted, some_of
from boxview.model.forms import Form, FormPool
from boxview.model.images import ImageFlag, ImageTable
from boxview.model.notation import NOTATIONS
from boxview.model.progress import Progress

_ROW = np.dtype([("edges", "<f4", 4), ("score", "<f4"), ("label", "<i4"), ("kind", "u1")])


class _Result(Struct, array_like=True):
    """One picture's detections, small enough to hold for a whole dataset."""

    rows: bytes
    forms: list[bytes]  # packed


class _About(Struct):
    title: str
    names: list[str]
    classes: int


class ModelRun:
    """One model on one dataset. It gathers results, and one thread at a time may use it."""

    def __init__(
        self, name: str, images: ImageTable, classes: ClassTable, given: list[str]
    ) -> None:
        """Given are the model's class names, if the user has a list of them."""
        self.name, self._images, self._given = name, images.copy(), given
        self._results: dict[int, _Result] = {}
        self._unreadable: list[int] = []
        self._sought = _sought(name, classes, given) if is_owlvit(name) else []
        if is_checkpoint(name):
            raise BoxviewError(
                f"{name} is a PyTorch checkpoint, which could run any code, so boxview never loads "
                f'one. Export it and use the .onnx file: yolo export model="{name}" format=onnx'
            )
        if not is_owlvit(name) and not os.path.isfile(name):
            raise BoxviewError(f"{name} does not exist. Give an .onnx file, or owlvit.")
        self.wanted = images.among(~images.flagged(ImageFlag.NO_PICTURE))
        if not len(self.wanted):
            raise BoxviewError("A model needs the pictures. Say where they are (--images).")

    @property
    def done(self) -> int:
        return len(self._results) + len(self._unreadable)

    def has(self, image: int) -> bool:
        return image in self._results or image in self._unreadable

    def predict(self, images: Iterable[int], progress: Progress, seconds: float = math.inf) -> None:
        """Gather the results of wanted images, cached or not, until they or the time run out."""
        title, deadline = f"Running {os.path.basename(self.name)}", time.monotonic() + seconds
        with model_store(*self._recipe) as store:
            for image in images:
                progress.report(title, self.done, len(self.wanted))
                if not self.has(image):
                    self._gather(image, store)
                if time.monotonic() > deadline:
                    break

    def _gather(self, image: int, store: Store) -> None:
        key = picture_key(self._images, image)
        if (stored := store.get(key)) is None:
            try:
                picture = picture_of(self._images, image)
            except UnreadableImage:
                self._unreadable.append(image)
                return
            stored = _packed(self._detector.detect(picture))
            store.put(key, stored)
        self._results[image] = msgspec.msgpack.decode(stored, type=_Result)

    def listing(self) -> Listing:
        """List the images that are done."""
        done, about, where = sorted(self._results), self._about, Where(self.name)
        table = self._images
        parts = [np.frombuffer(self._results[image].rows, _ROW) for image in done]
        rows = np.concatenate([np.empty(0, _ROW), *parts])
        packed = [form for image in done for form in self._results[image].forms]
        names = self._sought or self._given or about.names
        count = max(about.classes, len(names), int(rows["label"].max(initial=-1)) + 1)
        # Without a name, a class goes by its number, which the user's list may then explain.
        own = dict(enumerate([] if self._given and not self._sought else about.names))
        edges, score = (rows[column].astype(np.float64) for column in ("edges", "score"))
        listing = Listing(
            path=self.name,
            title=about.title,
            image_keys=[ImageKey(table.paths[i], split=table.split_of(i)) for i in done],
            class_keys=[ClassKey(number, own.get(number)) for number in range(count)],
            image=np.repeat(np.arange(len(done)), list(map(len, parts))),
            label=rows["label"].copy(),
            variants=[Variant(NOTATIONS["xyxy"], edges.round(3), score.round(6))],
            where=lambda row: where,
            kind=rows["kind"].copy(),
            forms=lambda chosen: [_unpacked(packed[row]) for row in chosen],
            names=names,
            numberings=("0", "coco91"),
        )
        absent = table.among(table.flagged(ImageFlag.NO_PICTURE)).tolist()
        if lost := [*map(table.name, absent + self._unreadable)]:
            why = f"{counted(len(lost), 'image')} left out, with no picture to read"
            listing.problems.append(where.warning(f"{why}: {some_of(lost)}."))
        return listing

    @cached_property
    def _recipe(self) -> tuple[object, ...]:
        if self._sought:
            return weights.OWLVIT.revision, self._sought
        path = Path(self.name)
        # Large models keep their weights in a second file.
        others = f"{path.name}.data", f"{path.name}_data", *detr.SETTINGS
        files = [path, *filter(Path.is_file, map(path.with_name, others))]
        return tuple(map(weights.checksum, files))

    @cached_property
    def _detector(self) -> Detector:
        if self._sought:
            return OwlVit(self._sought)
        model = Exported(self.name)
        return detr.Detr(model) if model.outputs.keys() >= detr.OUTPUTS else Yolo(model)

    @cached_property
    def _about(self) -> _About:
        """Kept too, so that cached results need no model to be loaded."""
        with model_store(*self._recipe) as store:
            if (stored := store.get(b"about")) is None:
                found = self._detector
                stored = msgspec.msgpack.encode(_About(found.title, found.names, found.classes))
                store.put(b"about", stored)
        return msgspec.msgpack.decode(stored, type=_About)


def _sought(name: str, classes: ClassTable, given: list[str]) -> list[str]:
    named = [classes[each].name for each in classes.order if classes[each].named]
    if not (names := typed_names(name) or given or named):
        raise BoxviewError(
            "OWL-ViT looks for the dataset's class names, and it has none. "
            "List what to find, as in owlvit:cat,dog."
        )
    return names


def _packed(found: Detections) -> bytes:
    """Boxes that lay in the padding around the picture are left out."""
    rows, pool = np.zeros(len(found.score), _ROW), FormPool()
    rows["edges"], rows["score"], rows["label"] = found.edges, found.score, found.label
    rows["kind"] = [form.kind for form in found.forms] or 0
    kept = np.flatnonzero((geometry.areas(found.edges) > 0) & (found.label >= 0)).tolist()
    forms = [pool.pack(pool.add(found.forms[at])) for at in kept] if found.forms else []
    return msgspec.msgpack.encode(_Result(rows[kept].tobytes(), forms))


def _unpacked(packed: bytes) -> Form:
    pool = FormPool()
    return pool[pool.unpack(packed)]
