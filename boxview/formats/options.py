"""What the user can say about how to read a dataset."""

from __future__ import annotations

import codecs
import os
from dataclasses import asdict, dataclass, replace
from typing import Any

from boxview.model.errors import BoxviewError
from boxview.model.notation import VOC_ORIGINS, notation_named

EXIF_MODES = ("upright", "stored")


@dataclass(frozen=True)
class Options:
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

    @classmethod
    def checked(cls, **given: Any) -> Options:
        """Build options from a user's values, or raise BoxviewError."""
        values = {name: value for name, value in given.items() if value is not None}
        if not isinstance(values.get("names", ""), str | os.PathLike):
            names = values["names"]
            if isinstance(names, dict):
                count = max(map(int, names), default=-1) + 1
                names = [names.get(n, names.get(str(n), n)) for n in range(count)]
            values["names"] = tuple(map(str, names))
        for name in ("images", "labels", "names"):
            if isinstance(values.get(name), str | os.PathLike):
                values[name] = os.path.abspath(os.path.expanduser(values[name]))
                if not os.path.exists(values[name]):
                    raise BoxviewError(f"{values[name]} does not exist. Check --{name}.")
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
