"""The keys of the filter language. A new key is one entry in FIELDS."""

from __future__ import annotations

import difflib
import json
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any

import numpy as np
from msgspec import Struct, field

from boxview.analysis import measures
from boxview.analysis.query.marks import ImageNames, Marks, Selection, matcher
from boxview.analysis.query.syntax import QueryError, Term, Value, quoted
from boxview.model.arrays import Bools, Floats, Ints
from boxview.model.boxes import BoxTable
from boxview.model.dataset import Dataset
from boxview.model.errors import some_of
from boxview.model.splits import matching_splits

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_MOST_LISTED = 12


class Scope(Struct):
    """What one run of a query looks at."""

    data: Dataset
    boxes: BoxTable  # the dataset's own, or others on the same images and classes
    marks: Marks
    image_names: ImageNames
    _measured: dict[measures.BoxMeasure, Floats] = field(default_factory=dict)

    def measured(self, measure: measures.BoxMeasure) -> Floats:
        if measure not in self._measured:
            self._measured[measure] = measure(self.boxes, self.data.images)
        return self._measured[measure]


class Field(Struct, frozen=True):
    help: str
    select: Callable[[Scope, Term], Selection]
    choices: Callable[[Scope], dict[str, str]] = lambda scope: {}  # values, each with its help
    numeric: bool = False
    exclusive: bool = False  # nothing has two values, so repeating the key offers alternatives


def closest(text: str, known: Iterable[str]) -> str | None:
    """Return the known word that text most likely stands for."""
    folded = {word.casefold(): word for word in known}
    text = text.casefold()
    found = [word for word in folded if text and word.startswith(text)]
    found = found or difflib.get_close_matches(text, folded, 1, 0.6)
    return folded[found[0]] if found else None


def _unknown(value: Value, what: str, known: Sequence[str]) -> QueryError:
    message = f"There is no {what} “{value.text}”."
    if (guess := closest(value.text, known)) is not None:
        return value.error(message, quoted(guess))
    listed = some_of([quoted(word) for word in known], _MOST_LISTED)
    return value.error(
        f"{message} Use one of: {listed}." if known else f"{message} There are none."
    )


def _is_pattern(value: Value) -> bool:
    return not value.literal and ("*" in value.text or "?" in value.text)


def _named(value: Value, names: Sequence[str]) -> list[int]:
    """Return the positions of the names that a value means: the most exact reading wins."""
    found = [index for index, name in enumerate(names) if name == value.text]
    folded = value.text.casefold()
    matches = matcher(folded) if _is_pattern(value) else folded.__eq__
    return found or [index for index, name in enumerate(names) if matches(name.casefold())]


def _of_classes(scope: Scope, term: Term, boxes: BoxTable) -> Bools:
    classes = scope.data.classes
    names, wanted = classes.names, np.zeros(len(classes.entries), dtype=bool)
    for value in term.values:
        ids = [classes.order[index] for index in _named(value, names)]
        ids = ids or [i for i in classes.order if str(classes[i].number) == value.text]
        if not ids:
            raise _unknown(value, "class", names)
        wanted[ids] = True
    return wanted.take(boxes.label)


def _class(scope: Scope, term: Term) -> Selection:
    return Selection(boxes=_of_classes(scope, term, scope.boxes))


def _contains(scope: Scope, term: Term) -> Selection:
    labels, images = scope.data.boxes, np.zeros(len(scope.data.images), dtype=bool)
    images[labels.image[_of_classes(scope, term, labels) & labels.alive]] = True
    return Selection(images)


def _class_choices(scope: Scope) -> dict[str, str]:
    return dict.fromkeys(scope.data.classes.names, "")


def _split(scope: Scope, term: Term) -> Selection:
    names = scope.data.images.split_names
    wanted = np.zeros(len(names), dtype=bool)
    for value in term.values:
        found = _named(value, names) or [names.index(n) for n in matching_splits(value.text, names)]
        if not found and value.text:
            raise _unknown(value, "split", [name for name in names if name])
        wanted[found] = True
    return Selection(wanted.take(scope.data.images.split))


def _split_choices(scope: Scope) -> dict[str, str]:
    return {name: "" if name else "images in no split" for name in scope.data.images.splits()}


def _name(scope: Scope, term: Term) -> Selection:
    found = (scope.image_names.matching(value.text, _is_pattern(value)) for value in term.values)
    return Selection(_either(found))


def _note(scope: Scope, term: Term) -> Selection:
    images = scope.data.images
    images.read_marks()
    found = np.zeros(len(images), dtype=bool)
    for value in term.values:
        text = value.text.casefold()
        holds = (
            matcher(f"*{text}*")
            if _is_pattern(value)
            else operator.methodcaller("__contains__", text)
        )
        found[[image for image, note in images.notes.items() if holds(note.casefold())]] = True
    return Selection(found)


def _attribute_text(value: Any) -> str:
    return (value if isinstance(value, str) else json.dumps(value)).casefold()


def _attribute(scope: Scope, term: Term) -> Selection:
    pool = scope.data.attributes
    sets = [pool[index] for index in range(len(pool))]
    wanted = np.zeros(len(pool), dtype=bool)
    for value in term.values:
        name, equals, text = value.text.partition("=")
        if not any(name in each for each in sets):
            raise _unknown(value, "attribute", list(_attribute_choices(scope)))
        if equals:
            wanted |= [name in s and _attribute_text(s[name]) == text.casefold() for s in sets]
        else:
            wanted |= pool.having(name)
    return Selection(boxes=wanted.take(scope.boxes.attributes))


def _attribute_choices(scope: Scope) -> dict[str, str]:
    pool = scope.data.attributes
    return {name: "" for index in range(len(pool)) for name in pool[index]}


def _number(value: Value, text: str) -> float:
    top, slash, bottom = text.removesuffix("px").partition("/")
    try:
        number = round(float(top) / float(bottom), 3) if slash else float(top)
    except (ValueError, ZeroDivisionError):
        number = math.nan
    if not math.isfinite(number):
        raise value.error(f"“{value.text}” is not a number. Write 32, 0.5, 16/9 or 16..32.")
    return number


def _compared(numbers: Floats | Ints, term: Term) -> Bools:
    if term.operator != ":":
        if len(term.values) > 1:
            first, last = term.values[0], term.values[-1]
            raise QueryError(
                f"{term.key}{term.operator} takes one number, with a decimal point.",
                first.start,
                last.end,
                f"{first.text}.{last.text}" if (first.text + last.text).isdigit() else None,
            )
        limit = _number(term.values[0], term.values[0].text)
        result: Bools = _COMPARISONS[term.operator](numbers, limit)
        return result
    result = np.zeros(len(numbers), dtype=bool)
    for value in term.values:
        first_text, dots, last_text = value.text.partition("..")
        if not dots:
            result |= numbers == _number(value, value.text)
            continue
        low = _number(value, first_text) if first_text else -math.inf
        high = _number(value, last_text) if last_text else math.inf
        if low > high:
            raise value.error("A range goes from low to high.", f"{last_text}..{first_text}")
        result |= (numbers >= low) & (numbers <= high)
    return result


def _box_number(text: str, measure: measures.BoxMeasure) -> Field:
    def select(scope: Scope, term: Term) -> Selection:
        return Selection(boxes=_compared(scope.measured(measure), term))

    return Field(text, select, numeric=True)


def _image_number(text: str, measure: Callable[[Dataset], Ints]) -> Field:
    def select(scope: Scope, term: Term) -> Selection:
        return Selection(_compared(measure(scope.data), term))

    return Field(text, select, numeric=True)


def _either(masks: Iterable[Bools | None]) -> Bools | None:
    given = [mask for mask in masks if mask is not None]
    return reduce(operator.or_, given) if given else None


def _marked(key: str, text: str) -> Field:
    def choices(scope: Scope) -> dict[str, str]:
        terms = ((term.partition(":"), mark) for term, mark in scope.marks.items())
        return {word: mark.help for (head, _, word), mark in terms if head == key}

    def one(scope: Scope, term: Term, value: Value) -> Selection:
        word = value.text.lower()
        if mark := scope.marks.get(f"{key}:{word}"):
            return mark.select()
        elsewhere = [name for name in scope.marks if name.partition(":")[2] == word]
        if elsewhere and len(term.values) == 1:
            raise QueryError(f"There is no {key}:{word}.", term.key_span[0], term.end, elsewhere[0])
        raise _unknown(value, f"{key}: word", list(choices(scope)))

    def select(scope: Scope, term: Term) -> Selection:
        parts = [one(scope, term, value) for value in term.values]
        return Selection(_either(p.images for p in parts), _either(p.boxes for p in parts))

    return Field(text, select, choices)


FIELDS = {
    "class": Field("boxes of a class", _class, _class_choices, exclusive=True),
    "split": Field("images in a split", _split, _split_choices, exclusive=True),
    "name": Field("images by file name, with * and ?", _name),
    "note": Field("images whose note holds some words", _note),
    "is": _marked("is", "images or boxes in some state"),
    "has": _marked("has", "images or boxes that have something"),
    "problem": _marked("problem", "images or boxes with one kind of problem"),
    "labelled": _marked("labelled", "labels and predictions, by the label's class or nothing"),
    "predicted": _marked("predicted", "labels and predictions, by the predicted class or nothing"),
    "contains": Field("images that hold a class, with all their boxes", _contains, _class_choices),
    "size": _box_number("the square root of a box's area, in pixels", measures.size),
    "width": _box_number("a box's width in pixels", measures.width),
    "height": _box_number("a box's height in pixels", measures.height),
    "area": _box_number("a box's area in square pixels", measures.area),
    "aspect": _box_number("a box's width over its height", measures.aspect),
    "x": _box_number("a box's centre, from 0 (left) to 1", measures.centre_x),
    "y": _box_number("a box's centre, from 0 (top) to 1", measures.centre_y),
    "score": _box_number("a box's confidence", measures.score),
    "attribute": Field("boxes with an attribute, or name=value", _attribute, _attribute_choices),
    "boxes": _image_number("how many labels an image has", Dataset.boxes_per_image),
    "image-width": _image_number("an image's width", lambda data: data.images.size[:, 0]),
    "image-height": _image_number("an image's height", lambda data: data.images.size[:, 1]),
}
