"""What the user can say about how to read predictions."""

from __future__ import annotations

from msgspec import Struct

NUMBERINGS = {
    "0": "counted from 0",
    "1": "counted from 1",
    "ids": "the dataset's category ids",
    "ids+1": "the dataset's category ids plus 1",
    "ids-1": "the dataset's category ids minus 1",
    "coco91": "COCO's official ids, 1 to 90",
    "overlap": "matched with the labels that they overlap",
}


class PredictionOptions(Struct, frozen=True):
    """None means that boxview finds it out."""

    notation: str | None = None
    names: str | None = None  # a file that lists the model's classes
    numbering: str | None = None  # a key of NUMBERINGS
    # A class of the file, by name or number, and the name it should get; "" leaves it out.
    classes: tuple[tuple[str, str], ...] = ()
