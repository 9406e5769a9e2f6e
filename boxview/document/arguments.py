"""Checking what a script passes to a Document, and turning it into the model's terms."""

from __future__ import annotations

import json
import operator
from collections.abc import Iterable, Mapping, Sequence, Sized
from typing import Any

import numpy as np
from msgspec.structs import replace

from boxview.document.items import Annotation, Image
from boxview.formats.registry import FORMATS
from boxview.formats.sources.source import Source
from boxview.model import limits
from boxview.model.arrays import Ints, unique
from boxview.model.attributes import FLAGS
from boxview.model.box import Box, coordinates
from boxview.model.dataset import Dataset
from boxview.model.errors import BoxviewError, some_of
from boxview.model.forms import Form
from boxview.model.shapes import Shape

Keypoints = Sequence[Sequence[float]]


def image_id(data: Dataset, image: Image) -> int:
    if not isinstance(image, Image) or image._data is not data:
        raise BoxviewError(f"{image!r} is not an image of this dataset. Take it from .images.")
    if not data.images.alive[image._index]:
        raise BoxviewError(f"{image.name} was removed. Undo that first.")
    return image._index


def image_ids(data: Dataset, images: Image | Iterable[Image]) -> Ints:
    several = images if isinstance(images, Iterable) and not isinstance(images, str) else [images]
    return unique(np.array([image_id(data, image) for image in several], dtype=np.int64))


def row_of(data: Dataset, annotation: Annotation) -> int:
    if not isinstance(annotation, Annotation) or annotation.image._data is not data:
        raise BoxviewError(f"{annotation!r} is not an annotation of this dataset.")
    if not data.boxes.alive[annotation._row]:
        raise BoxviewError(
            f"That box of {annotation.image.name} was removed. Undo that, or add it again."
        )
    return annotation._row


def edges_of(box: Box) -> tuple[float, float, float, float]:
    if not isinstance(box, Box):
        raise BoxviewError(f"{box!r} is not a Box. Make one with Box.from_coords.")
    edges = box.x1, box.y1, box.x2, box.y2
    if max(map(abs, edges)) > limits.COORDINATE / 4:
        raise BoxviewError(f"{box!r} is far too large to be read again. Give pixel edges.")
    return edges


def form_with(form: Form, shape: Box | Shape | None, keypoints: Keypoints | None) -> Form:
    """Return a form with what is given."""
    if isinstance(shape, Shape):
        form = replace(form, edges=np.array(edges_of(shape.box)), shape=shape)
    elif shape is not None:
        form = replace(form, edges=np.array(edges_of(shape)), shape=None)
    if keypoints is not None:
        points = coordinates(keypoints)
        none = isinstance(keypoints, Sized) and not len(keypoints)
        if not none and (points.shape[1:] != (3,) or not np.isin(points[:, 2], (0, 1, 2)).all()):
            raise BoxviewError("Give each keypoint as (x, y, visibility), the last 0, 1 or 2.")
        form = replace(form, keypoints=points if len(points) else None)
    return form


def plain_attributes(attributes: Mapping[str, Any], source: Source) -> dict[str, Any]:
    """Refuse what a save would have to drop."""
    if not isinstance(attributes, Mapping):
        raise BoxviewError('Give attributes as a dict, such as {"difficult": True}.')
    if (name := source.layout.format) is not None and not (holds := source.codec.holds).attributes:
        held = holds.kept(attributes)
        if lost := [k for k, value in attributes.items() if value and k not in held]:
            raise BoxviewError(
                f"{FORMATS[name].title} files cannot hold {some_of(lost)}. "
                "Export the dataset to a format with attributes first."
            )
        attributes = {k: bool(v) if k in holds.flags else v for k, v in held.items()}
    try:
        given = attributes.items()
        plain = {k: v.tolist() if isinstance(v, np.generic) else v for k, v in given}
        values: dict[str, Any] = json.loads(json.dumps(plain, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise BoxviewError(f"Attributes must be plain JSON values: {error}.") from error
    return {k: bool(v) if k in FLAGS and v is not None else v for k, v in values.items()}


def shares_and_seed(
    shares: Mapping[str, float], seed: int
) -> tuple[tuple[tuple[str, float], ...], int]:
    try:
        return tuple((name, float(share)) for name, share in shares.items()), operator.index(seed)
    except (AttributeError, TypeError, ValueError):
        raise BoxviewError(
            'Give resplit as {"train": 0.8, "val": 0.2}, and seed as a whole number.'
        ) from None
