"""What the user can say about how to read a dataset."""

from __future__ import annotations

import codecs
import os
from collections.abc import Mapping, Set
from contextlib import suppress
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from boxview.files.paths import absolute
from boxview.model import limits
from boxview.model.classes import names_in_order
from boxview.model.errors import BoxviewError
from boxview.model.notation import VOC_ORIGINS, notation_named

EXIF_MODES = ("upright", "stored")


class Options(Struct, frozen=True):
    """None means that boxview finds it out."""

    format: str | None = None
    images: str | None = None  # a folder
    labels: str | None = None  # a folder, or the file of a one-file format
    names: str | tuple[str, ...] | None = None  # a file, or the names themselves
    notation: str | None = None  # of text rows
    voc_origin: str | None = None  # a key of VOC_ORIGINS
    encoding: str | None = None  # of files that are not Unicode
    exif: str | None = None  # which pixels of a rotated photo the boxes belong to
    split: str | None = None  # comma-separated; other splits are left unread
    columns: str | None = None  # of a table, comma-separated: image, class, box and perhaps score
    annotator: str | None = None  # whose work to show, where several people labelled one image

    @classmethod
    def checked(cls, **given: Any) -> Options:
        """Build options from a user's values, or raise BoxviewError."""
        values = {name: value for name, value in given.items() if value is not None}
        if not isinstance(values.get("names", ""), str | os.PathLike):
            values["names"] = _listed_names(values["names"])
        for name in ("images", "labels", "names"):
            if name in values and (name != "names" or not isinstance(values[name], tuple)):
                values[name] = absolute(path_text(values[name], name))
                if not os.path.exists(values[name]):
                    raise BoxviewError(f"{values[name]} does not exist. Check the path (--{name}).")
        if os.path.isfile(values.get("images", "")):
            raise BoxviewError(f"{values['images']} is a file. Give a folder (--images).")
        if isinstance(values.get("split"), list | tuple):
            values["split"] = ",".join(map(str, values["split"]))
        if "columns" in values:
            values["columns"] = _columns(values["columns"])
        if type(values.get("annotator")) is int:
            values["annotator"] = str(values["annotator"])
        for name in ("format", "encoding", "split", "annotator"):
            if not isinstance(values.get(name, ""), str):
                raise BoxviewError(f"{values[name]!r} cannot be the {name}. Give its name as text.")
        if "voc_origin" in values:
            values["voc_origin"] = _one_of("VOC origin", str(values["voc_origin"]), *VOC_ORIGINS)
        if "exif" in values:
            _one_of("EXIF mode", values["exif"], *EXIF_MODES)
        if "notation" in values:
            notation_named(values["notation"])
        if "encoding" in values:
            values["encoding"] = _text_codec(values["encoding"])
        return cls(**values)

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    def over(self, defaults: Options) -> Options:
        """Fill what is unset here from defaults."""
        return replace(defaults, **self.given())


class Choice(Struct, frozen=True):
    """One of several datasets in a place: opening path with options gives it alone."""

    title: str
    reasons: list[str]
    path: str
    options: Options


class AmbiguousDataset(BoxviewError):
    def __init__(self, message: str, choices: list[Choice]) -> None:
        super().__init__(message)
        self.choices = choices


def path_text(value: Any, what: str) -> str:
    if not isinstance(value, str | bytes | os.PathLike) or not os.fspath(value):
        raise BoxviewError(f"{value!r} is not a path. Give the {what} as text or as a Path.")
    return os.fsdecode(value)


def _listed_names(names: Any) -> tuple[str, ...]:
    with suppress(TypeError, ValueError):
        if isinstance(names, Mapping):
            known = {int(number): str(name) for number, name in names.items()}
            if all(0 <= number <= limits.CLASS_NUMBER for number in known):
                return tuple(names_in_order(known))
        elif not isinstance(names, Set):  # its order would be chance
            return tuple(map(str, names))
    raise BoxviewError("Give names as a file, as a list in order, or as {number: name}.")


def _columns(given: Any) -> str:
    listed = given.split(",") if isinstance(given, str) else given
    if isinstance(listed, list | tuple) and len(listed) in (6, 7):
        names = ["" if each is None else str(each).strip() for each in listed]
        filled = [name for name in names if name]
        needed = names[0] and all(names[2:6]) and len(set(filled)) == len(filled)
        if needed and "," not in "".join(names):
            return ",".join(names)
    raise BoxviewError(
        "Name six different columns, or count them from 1: the image, the class and the box's "
        "four numbers. A seventh is the score (--columns)."
    )


def _one_of(what: str, value: str, *allowed: str) -> str:
    if value not in allowed:
        raise BoxviewError(f"Unknown {what} {value!r}. Use one of: {', '.join(allowed)}.")
    return value


def _text_codec(name: str) -> str:
    try:
        "a".encode(name)
        return codecs.lookup(name).name
    except (LookupError, ValueError):
        raise BoxviewError(
            f"Unknown encoding {name!r}. Use a name such as utf-8, cp1252, gbk or shift_jis."
        ) from None
