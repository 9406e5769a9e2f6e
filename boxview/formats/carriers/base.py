"""What the carriers have in common: their interface, and numbers as files write them."""

from __future__ import annotations

import math
import re
from abc import ABC, abstractmethod
from contextlib import suppress
from itertools import chain
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import ArrayLike

from boxview.files import splicing
from boxview.files.splicing import Splice
from boxview.files.text import Text, decode
from boxview.model import limits
from boxview.model.arrays import Floats

NUMBER = re.compile(r"[-+]?(?:[0-9]++[.,]?[0-9]*|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?")
_DECIMAL = re.compile(r"[-+]?\d*([.,])(\d+)")
_MOST_DECIMALS = 10


class BadRecord(ValueError):
    """The message is a sentence about the record."""


class BadFile(ValueError):
    """The message is the cause alone, without the file's name."""

    def __init__(self, why: str, line: int | None = None) -> None:
        super().__init__(why)
        self.line = line


class Verbatim(str):
    """Text that is written as it is, such as a number with chosen digits."""


class Record(Protocol):
    @property
    def line(self) -> int | None: ...

    def change(self, old: Any, new: Any) -> None:
        """Write the values in which new differs from old, and leave every other byte."""

    def remove(self) -> None: ...


class Home(Protocol):
    """Where new records go."""

    def append(self, value: Any, like: Any = None) -> None:
        """Add a record in the manner of another, which may lie in another file."""


class Carrier(ABC):
    """A parsed label file that collects changes. Making one raises BadFile."""

    root: Any
    may_be_empty: ClassVar[bool] = False
    binary: ClassVar[bool] = False

    def __init__(self, text: Text) -> None:
        self.text = text

    @staticmethod
    def decoded(raw: bytes, encoding: str | None) -> Text:
        """Return what a file's bytes are parsed as, or raise NotText."""
        return decode(raw, encoding)

    @classmethod
    def readable(cls, raw: bytes) -> str:
        """Return a file as text to show."""
        return raw.decode()

    @staticmethod
    @abstractmethod
    def written(value: Any) -> bytes:
        """Return a whole file, as UTF-8."""

    @abstractmethod
    def change(self, old: Any, new: Any) -> None:
        """Write what differs between two values of the whole file."""

    @abstractmethod
    def splices(self) -> list[Splice]:
        """Return the changes, on the text's UTF-8."""

    def patched(self) -> bytes:
        """Return the file with the changes, as UTF-8."""
        return splicing.apply(self.text.utf8, self.splices())


def number(value: object) -> float | None:
    """Read a number, also as text or with a decimal comma; None for anything else."""
    if isinstance(value, str):
        value = value.replace(",", ".") if NUMBER.fullmatch(value := value.strip()) else None
    if isinstance(value, int | float | str) and not isinstance(value, bool):
        with suppress(OverflowError):
            return result if abs(result := float(value)) <= limits.COORDINATE else None
    return None


def points_in(values: object, width: int = 2) -> Floats | None:
    """Read a flat or nested list of numbers as points; None if it is anything else."""
    if not isinstance(values, list) or not values:
        return None
    flat = list(chain.from_iterable(values)) if set(map(type, values)) == {list} else values
    numbers = flat if set(map(type, flat)) <= {float, int} else list(map(number, flat))
    with suppress(OverflowError):
        array = np.array(numbers, dtype=np.float64)
        if len(array) and not len(array) % width and np.abs(array).max() <= limits.COORDINATE:
            return array.reshape(-1, width)
    return None


def truth(value: object) -> bool:
    return str(value).lower() in ("true", "yes") or bool(number(value))


def rounded(values: ArrayLike, decimals: int = 2) -> Any:
    """Return floats to write. Noise goes first, or it could tip a value that has not changed."""
    return (np.asarray(values, dtype=np.float64).round(decimals + 5).round(decimals) + 0).tolist()


def normalized_decimals(longest_side: int) -> int:
    """Return the decimals that place a normalized number within 0.01 px; at least the usual 6."""
    return max(6, math.ceil(math.log10(max(longest_side, 1) * 100)))


def number_text(value: float, decimals: int = _MOST_DECIMALS) -> str:
    """Write at most so many decimals, and none for a whole number."""
    if isinstance(value, int):
        return str(value)
    text = repr(float(value) + 0)  # the shortest that gives the same number
    if len(text) > decimals + 2 or "e" in text:  # rounding is slow
        text = repr(round(float(value), decimals) + 0)
    if "e" in text:
        return f"{value:.{decimals}f}".rstrip("0").rstrip(".")
    return text.removesuffix(".0")


def number_like(value: float, sample: str) -> str:
    """Write a number in the manner of another: 12.0, 12.50 or 12,5."""
    text = number_text(value)
    match = sample and _DECIMAL.fullmatch(sample.strip())
    if match and not (isinstance(value, int) and match[2].strip("0")):
        whole, _, fraction = text.partition(".")
        padding = len(match[2]) if match[2].endswith("0") else 1
        return f"{whole}{match[1]}{fraction.ljust(padding, '0')}"
    return text
