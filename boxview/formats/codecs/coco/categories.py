"""Between the dataset's classes and each file's categories."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import zip_longest

import numpy as np

from boxview.formats.carriers.base import points_in
from boxview.formats.carriers.json import Node
from boxview.formats.codecs.coco.fields import Fields, category_fields
from boxview.formats.codecs.coco.file import CocoFile
from boxview.formats.codecs.coco.records import Category, Ids
from boxview.model.arrays import Ints, unique_inverse
from boxview.model.classes import ClassEntry, ClassTable
from boxview.model.skeleton import Skeleton


def class_table(
    files: Sequence[CocoFile], category_ids: Sequence[Ints], ids: Ids
) -> tuple[ClassTable, list[Ints]]:
    """Return the classes, and each file's annotations' class ids. Fills in class_codes.

    Files may number one name differently, so they are joined by name; within a file, two
    categories with one name stay two classes, unless only a no-break space tells them apart.
    """
    keys: dict[tuple[str, int], int] = {}  # name and repetition (-1 when unnamed): lowest code
    file_keys = []
    used = [unique_inverse(codes) for codes in category_ids]
    for file, (codes, _) in zip(files, used, strict=True):
        listed = {category.code: category for category in file.categories}
        seen: Counter[str] = Counter()
        own = {}
        twins = _padded_twins(file)
        for code in sorted(listed):
            if code in twins:
                own[code] = listed[code].name, 0
            elif not _is_parent(listed[code], file.categories) or code in codes:
                own[code] = listed[code].name, seen[listed[code].name]
                seen[listed[code].name] += 1
        own.update({code: (ids.text(code), -1) for code in codes.tolist() if code not in listed})
        for code, key in own.items():
            keys.setdefault(key, code)
        file_keys.append(own)
    consistent = len(set(keys.values())) == len(keys)
    ordered = sorted(keys, key=lambda key: (key[1] < 0, keys[key] if consistent else 0))
    class_ids = {key: index for index, key in enumerate(ordered)}
    labels: list[Ints] = []
    for file, own, (codes, positions) in zip(files, file_keys, used, strict=True):
        file.twins = {code: class_ids[own[code]] for code in _padded_twins(file)}
        file.class_codes = {class_ids[key]: c for c, key in own.items() if c not in file.twins}
        labels.append(np.array([class_ids[own[c]] for c in codes.tolist()], np.int32)[positions])
    entries = (ClassEntry(name, n, named=repeat >= 0) for n, (name, repeat) in enumerate(ordered))
    return ClassTable(tuple(entries)), labels


def _padded_twins(file: CocoFile) -> set[int]:
    plain = {each.name for each in file.categories if each.name == each.fields.get("name")}
    padded = (each for each in file.categories if each.name != each.fields.get("name"))
    return {each.code for each in padded if each.name in plain}


def skeletons_in(files: Sequence[CocoFile]) -> dict[int, Skeleton]:
    """Return the categories' skeletons by class id; the first file's, where files differ."""
    found = {}
    for file in reversed(files):
        listed = {category.code: category.fields for category in file.categories}
        for class_id, code in file.class_codes.items():
            if skeleton := _skeleton(listed.get(code, {})):
                found[class_id] = skeleton
    return found


def _skeleton(fields: Fields) -> Skeleton | None:
    names, given = fields.get("keypoints"), points_in(fields.get("skeleton"))
    if not names or not isinstance(names, list):
        return None
    # COCO counts from 1, but some tools from 0.
    links = [] if given is None else (given.astype(int) - int(given.min() > 0)).tolist()
    return Skeleton.of([str(name) for name in names], links)


def _is_parent(category: Category, all_categories: Sequence[Category]) -> bool:
    """Roboflow adds a category 0 above the real ones. Counting it would shift every class."""
    if category.code != 0 or category.fields.get("supercategory") != "none":
        return False
    parents = [other.fields.get("supercategory") for other in all_categories if other.code != 0]
    return bool(parents) and all(parent == category.name for parent in parents)


def wanted_codes(
    file: CocoFile,
    files: Sequence[CocoFile],
    classes: ClassTable,
    read_classes: int,
    used: Collection[int],
) -> dict[int, int]:
    """Return the category id that each class should have in a file.

    Ids stay as they are unless the classes were reordered, since trainers go by sorted ids.
    """
    taken = {category.code for category in file.categories} | set(file.class_codes.values())
    everywhere = [
        c for f in files for c in (*f.class_codes.values(), *(e.code for e in f.categories))
    ]
    fresh = max([0, *everywhere]) + 1
    codes = {}
    for class_id in classes.order:
        if class_id in file.class_codes:
            codes[class_id] = file.class_codes[class_id]
        elif class_id >= read_classes:
            codes[class_id] = fresh + class_id - read_classes
        elif class_id in used:
            code = next((f.class_codes[class_id] for f in files if class_id in f.class_codes), None)
            if code is None or code in taken:
                code = fresh + len(classes.entries) - read_classes + class_id
            codes[class_id] = code
            taken.add(code)
    if reordered(classes):
        return dict(zip(codes, sorted(codes.values()), strict=True))
    return codes


def reordered(classes: ClassTable) -> bool:
    return classes.order != sorted(classes.order)


def write_categories(
    listed: Node,
    file: CocoFile,
    codes: dict[int, int],
    classes: ClassTable,
    original: ClassTable,
    ids: Ids,
    skeletons: dict[int, Skeleton],
) -> None:
    """A category that has no keypoints yet gets those of its class's skeleton."""
    by_code = {category.code: category for category in file.categories}
    own = {c: by_code[code] for c, code in file.class_codes.items() if code in by_code}
    like = file.categories[-1].fields if file.categories else {}
    wanted = {}
    for class_id, code in codes.items():
        entry, category = classes[class_id], own.get(class_id)
        if category is not None:
            fields = wanted[class_id] = dict(category.fields)
            fields |= {"name": entry.name} if entry.name != original[class_id].name else {}
            fields |= {"id": ids.value(code, fields["id"])} if code != category.code else {}
        elif entry.named or class_id >= len(original.entries):
            wanted[class_id] = _new_category(
                file, like, ids.value(code, like.get("id")), entry.name
            )
        if class_id in skeletons and class_id in wanted and not wanted[class_id].get("keypoints"):
            wanted[class_id] |= category_fields(skeletons[class_id])
    slots = sorted(own[class_id].index for class_id in wanted if class_id in own)
    order = list(wanted)
    if not reordered(classes):  # each record keeps its place, and new ones follow
        order.sort(key=lambda class_id: own[class_id].index if class_id in own else len(listed))
    read = {category.index: category.fields for category in file.categories}
    for slot, class_id in zip_longest(slots, order):
        if slot is None:
            listed.append(wanted[class_id])
        elif read[slot] != wanted[class_id]:
            listed[slot].change(read[slot], wanted[class_id])
    for class_id in own.keys() - codes.keys():
        listed[own[class_id].index].remove()
    for code, class_id in file.twins.items():
        twin, name = by_code[code], classes[class_id].name
        if class_id not in codes:
            listed[twin.index].remove()
        elif name != twin.name:
            listed[twin.index].set("name", twin.fields["name"].replace(twin.name, name))


def _new_category(
    file: CocoFile, like: dict[str, object], code: object, name: str
) -> dict[str, object]:
    parents = {str(c.fields.get("supercategory")) for c in file.categories if c.code != 0}
    values = {"id": code, "name": name}
    if "supercategory" in like:
        values["supercategory"] = like["supercategory"] if len(parents) == 1 else ""
    return {key: values[key] for key in (*like, *values) if key in values}
