"""What the tables of boxes and of images share: columns, and rows that never move."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from copy import copy as shallow_copy
from functools import reduce
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike, DTypeLike, NDArray

from boxview.model.arrays import Bools, Ints


class Pool(Protocol):
    """Values too rich for a column, which holds their ids. It only grows, so ids outlast undo."""

    def pack(self, index: int, /) -> bytes:
        """Return a value in a form that means the same in any reading of the dataset."""

    def unpack(self, packed: bytes, /) -> int: ...

    def merge(self, before: bytes, after: bytes, theirs: int, /) -> int | None:
        """Make an edit again on a value that someone else may have changed; None if they clash."""


class Column(Struct, frozen=True):
    dtype: np.dtype[Any]  # with a shape, if a row holds several numbers
    default: float
    edit: str  # what a row is said to be after an edit of this column; "" if no edit changes it
    pool: str  # where a Dataset has the Pool that the values index, if they do


def column(dtype: DTypeLike, default: float = 0, *, edit: str = "", pool: str = "") -> Any:
    """Declare a table's column. With edit, it is undone, journalled, listed and carried over."""
    return Column(np.dtype(dtype), default, edit, pool)


class Values(dict[str, NDArray[Any]]):
    """Some columns of some rows, by name. They can be read as attributes too."""

    def __getattr__(self, name: str) -> NDArray[Any]:
        if name not in self:
            raise AttributeError(name)
        return self[name]

    @classmethod
    def joined(cls, parts: Sequence[Values]) -> Values:
        return cls({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})

    def take(self, chosen: Ints | Bools) -> Values:
        rows = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        return Values({name: values.take(rows, 0) for name, values in self.items()})

    def differs_in(self, name: str, other: Values) -> Bools:
        ours, theirs = self[name], other[name]
        if ours is theirs:
            return np.zeros(len(ours), dtype=bool)
        unequal: Bools = ours != theirs
        if ours.dtype.kind == "f":
            unequal &= ~(np.isnan(ours) & np.isnan(theirs))
        return unequal if unequal.ndim == 1 else reduce(np.logical_or, unequal.T)  # any is slow

    def differs(self, other: Values) -> Bools:
        """Tell which rows differ. Dead rows are all alike."""
        changed = reduce(np.logical_or, (self.differs_in(name, other) for name in self))
        result: Bools = changed & (self.alive | other.alive)
        return result


class Table:
    """A row's number is its identity: rows are appended or marked dead, never moved."""

    COLUMNS: ClassVar[dict[str, Column]]
    EDITABLE: ClassVar[dict[str, Column]]

    alive: Bools = column(bool, True, edit="removed")

    def __init_subclass__(cls) -> None:
        members = (member for base in cls.__mro__ for member in vars(base).items())
        cls.COLUMNS = {name: each for name, each in members if isinstance(each, Column)}
        cls.EDITABLE = {name: each for name, each in cls.COLUMNS.items() if each.edit}

    def __init__(self, count: int, given: dict[str, ArrayLike], *, copy: bool = True) -> None:
        """A single value stands for a whole column. With copy off, arrays may be kept."""
        if unknown := given.keys() - self.COLUMNS.keys():
            raise TypeError(f"{type(self).__name__} has no column {min(unknown)}")
        for name, each in self.COLUMNS.items():
            values = np.asarray(given.get(name, each.default), dtype=each.dtype.base)
            if copy or values.shape != (count, *each.dtype.shape) or not values.flags.writeable:
                whole = np.empty(count, dtype=each.dtype)
                whole[...] = values
                values = whole
            setattr(self, name, values)
        self._buffers: dict[str, NDArray[Any]] = {}

    def __len__(self) -> int:
        """The number of rows, dead ones included."""
        return len(self.alive)

    def living(self) -> Ints:
        return np.flatnonzero(self.alive)

    def values(self, rows: Ints, names: Iterable[str]) -> Values:
        """Return a copy of some columns of the rows."""
        return Values({name: getattr(self, name).take(rows, 0) for name in names})

    def state(self, rows: Ints) -> Values:
        """Return a copy of the rows' editable values. Rows past the end count as dead."""
        if not len(self):
            return Values({name: np.zeros(len(rows), c.dtype) for name, c in self.EDITABLE.items()})
        known = rows < len(self)
        state = self.values(rows * known, self.EDITABLE)
        state["alive"] &= known
        return state

    def differs(self, earlier: Self, rows: Ints) -> Bools:
        """Tell which of some rows differ from those of the table that this one grew from."""
        if 4 * len(rows) < (count := len(earlier)):
            return earlier.state(rows).differs(self.state(rows))
        # For so many, whole columns are compared sooner than the rows are copied.
        then, now = ({n: getattr(t, n)[:count] for n in self.EDITABLE} for t in (earlier, self))
        return np.append(Values(then).differs(Values(now)), self.alive[count:])[rows]

    def assign(self, rows: Ints, state: Values) -> None:
        for name, values in state.items():
            held = getattr(self, name)
            if held.flags.writeable or (held.take(rows, 0) != values).any():
                self.own(name)
                getattr(self, name)[rows] = values

    def own(self, *names: str) -> None:
        """Make columns writable that are shared with a copy."""
        for name in names:
            if not (held := getattr(self, name)).flags.writeable:
                setattr(self, name, held.copy())

    def append(self, other: Self) -> Ints:
        """Add another table's rows and return their numbers here."""
        start, end = len(self), len(self) + len(other)
        for name, each in self.COLUMNS.items():
            # Columns are views of larger buffers, so that drawing a box copies nothing.
            values, buffer = getattr(self, name), self._buffers.get(name)
            if buffer is None or values.base is not buffer or len(buffer) < end:
                buffer = self._buffers[name] = np.empty(end + 1024, dtype=each.dtype)
                buffer[:start] = values
            buffer[start:end] = getattr(other, name)
            setattr(self, name, buffer[:end])
        return np.arange(start, end)

    def truncate(self, count: int) -> None:
        """Take back the latest appends, of which nobody has heard yet."""
        for name in self.COLUMNS:
            setattr(self, name, getattr(self, name)[:count])

    def copy(self) -> Self:
        """Return an independent table. Both share each column, read-only, until one changes it."""
        for name in self.EDITABLE:
            getattr(self, name).flags.writeable = False
            self._buffers.pop(name, None)
        twin = shallow_copy(self)
        twin._buffers = {}
        return twin
