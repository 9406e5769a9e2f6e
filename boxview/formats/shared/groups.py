"""Annotations that a file holds as several records: the pieces of a shape, and keypoints."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import Any, Generic, TypeVar

from msgspec import Struct

from boxview.formats.carriers.base import Home
from boxview.formats.codec import R
from boxview.model.forms import Form
from boxview.model.skeleton import NameKey, name_keys

Point = TypeVar("Point")


class Group(Struct, Generic[R]):
    """Its value is a list, with a value for each member. Without members, it is only a home."""

    home: Home
    pieces: list[R] = []
    points: list[R] = []

    @property
    def members(self) -> list[R]:
        return self.pieces + self.points

    @property
    def line(self) -> int | None:
        return self.members[0].line

    def arranged(self, pieces: list[Any], points: list[Any]) -> list[Any]:
        """Return its value. Values pair with members by position, so further pieces go last."""
        count = len(self.pieces) if self.members else len(pieces)
        return [*pieces[:count], *[None] * (count - len(pieces)), *points, *pieces[count:]]

    def change(self, old: list[Any], new: list[Any]) -> None:
        """None stands for a member that is absent."""
        for member, before, after in zip_longest(self.members, old, new):
            if member is None:
                self.append([after], self)
            elif after is not None:
                self.change_member(member, before, after)
            elif before is not None:
                member.remove()

    def change_member(self, member: R, old: Any, new: Any) -> None:
        member.change(old, new)

    def remove(self) -> None:
        for member in self.members:
            member.remove()

    def append(self, value: list[Any], like: Group[R] | None = None) -> None:
        for each in filter(None, value):
            self.home.append(each, like and like.members[0])


def keypoint_values(
    form: Form,
    points: Sequence[Point],
    name_of: Callable[[Point], str],
    value_of: Callable[[NameKey, list[float], Point | None], Any],
) -> list[Any]:
    """Return a value for each point that a file has, by its name, and then for the form's others.

    Value of takes a keypoint's name, its x, y and visibility, and the file's point if it has one.
    """
    own = dict(zip(name_keys(map(name_of, points)), points, strict=True))
    values = {key: value_of(key, each, own.get(key)) for key, each in form.named_keypoints()}
    return [values.get(key) for key in {**own, **values}]
