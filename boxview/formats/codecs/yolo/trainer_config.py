"""A data.yaml and its lists as Ultralytics needs them: their faults, repairs, and a first one."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import yaml

from boxview.files import splicing
from boxview.files.paths import is_inside, parts_of, shared_start, stem_of, written_path
from boxview.files.stamp import read_stamped
from boxview.files.text import NotText, decode, read_text
from boxview.formats.carriers.base import BadFile
from boxview.formats.codecs.yolo.config import Config
from boxview.formats.codecs.yolo.dialect import Dialect
from boxview.formats.codecs.yolo.find import YoloLayout
from boxview.formats.discovery import roles
from boxview.formats.names.lists import Wanted
from boxview.formats.names.yaml import YamlNames, bad_yaml, yaml_quoted
from boxview.formats.repairs import Repair, Repairable, Rewrite, relisted
from boxview.model import limits
from boxview.model.classes import names_in_order
from boxview.model.dataset import Dataset
from boxview.model.errors import BoxviewError, counted
from boxview.model.names import folded
from boxview.model.problem import Problem, Severity
from boxview.model.splits import split_role

_UNPRINTABLE = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f]")
_SPLITS = ("train", "val", "test", "minival")


def label_path(image: str) -> str:
    """Return the one place in which Ultralytics looks for an image's labels."""
    images, labels = (f"{os.sep}{name}{os.sep}" for name in ("images", "labels"))
    return labels.join(image.rsplit(images, 1)).rsplit(".", 1)[0] + ".txt"


def same_file(first: str, second: str) -> bool:
    try:
        return os.path.samefile(first, second)
    except (OSError, ValueError):
        return False


def first_files(layout: YoloLayout, names: Sequence[str]) -> dict[str, bytes]:
    """Return a data.yaml for images that had no labels, with any list of images that it needs."""
    home, files, lines = roles.climb(layout.root), {}, []
    places = {split: _folders_of(layout, split) for split in ("train", "val", "test")}
    for split, folders in places.items():
        others = [f for key, each in places.items() if key != split for f in each]
        if any(is_inside(other, folder) for other in others for folder in folders):
            # A folder stands for all below it, which would put one image in two splits.
            folders = [os.path.join(home, f"{split}.txt")]
            listed = (f"./{written_path(image, home)}\n" for image in _images_of(layout, split))
            files[folders[0]] = "".join(listed).encode(errors="surrogateescape")
        if folders:
            lines.append(f"{split}: {_entry(folders, home)}")
        elif split != "test":
            lines.append(f"{split}:  # a folder of images, which training needs")
    lines += ["names:", *(f"  {number}: {yaml_quoted(name)}" for number, name in enumerate(names))]
    files[os.path.join(home, "data.yaml")] = "\n".join([*lines, ""]).encode()
    return files


def config_problems(
    layout: YoloLayout, config: Config, data: Dataset, dialect: Dialect, encoding: str | None
) -> Iterator[Problem]:
    def problem(message: str, repair: Repair | None, severity: Severity = "error") -> Problem:
        return Repairable("bad-config", severity, message, config.path, repair=repair)

    def setting(title: str, values: dict[str, str], certain: bool) -> Repair:
        return Repair(title, (Rewrite(config.path, with_values, values),), certain=certain)

    try:
        raw = read_stamped(config.path, limits.YAML_FILE_BYTES)[0]
        document = YamlNames(config.path, decode(raw, encoding))
    except (OSError, NotText, BadFile):
        return  # it has changed since it was read
    try:
        values = _loaded(raw)
    except ValueError as error:
        repair = None
        with suppress(ValueError):
            _loaded(_without_tabs(raw, {}, None))
            repair = Repair("Replace tabs", (Rewrite(config.path, _without_tabs),), certain=True)
        yield problem(f"Ultralytics cannot read the file: {error}.", repair)
        return

    names, count = document.names, values.get("nc")
    used = data.classes.numbers[np.flatnonzero(data.boxes_per_class())]
    needed = int(used.max(initial=-1)) + 1
    if names and max(names) >= len(names):
        gap = min(set(range(len(names))) - set(names))
        rewrite = Rewrite(config.path, _with_names, names)
        yield problem(
            f"The names have no class {gap}, and Ultralytics refuses gaps.",
            Repair("Fill the gaps", (rewrite,)),
        )
    elif not names and (values.get("names") is not None or not _whole(count)):
        known = dict(enumerate(data.classes.names_by_number()))
        repair = Repair("Add the names", (Rewrite(config.path, _with_names, known),), certain=True)
        yield problem("Ultralytics refuses a file without names.", repair if known else None)
    elif names and "nc" in values and _whole(count) != len(names):
        yield problem(
            f"It says nc: {document.scalar('nc')} but has {counted(len(names), 'name')}, "
            "which Ultralytics refuses.",
            setting(f"Set nc to {len(names)}", {"nc": str(len(names))}, needed <= len(names)),
        )
    elif not names and (_whole(count) or 0) < needed:
        yield problem(
            f"It says nc: {count}, so Ultralytics skips the images with class {needed - 1}.",
            setting(f"Set nc to {needed}", {"nc": str(needed)}, False),
        )

    if dialect.keypoints is not None and config.keypoints is None:
        yield problem(
            "The rows hold keypoints. Without kpt_shape, Ultralytics skips or misreads them.",
            setting("Add kpt_shape", {"kpt_shape": str(list(dialect.keypoints))}, False),
        )
    flips, points = values.get("flip_idx"), (config.keypoints or [0])[0]
    if flips and points and (not isinstance(flips, list) or len(flips) != points):
        yield problem(
            f"flip_idx does not list {points} keypoints, which stops Ultralytics.",
            setting("Empty flip_idx", {"flip_idx": "[]"}, False),
        )

    if "val" not in values and "validation" in values:
        values["val"] = values["validation"]
    faults, entries, certain = _path_faults(layout, config, values)
    repair = setting("Set the paths", entries, certain)
    for severity, message in faults:
        yield problem(message, repair, severity)
    for split in ("train", "val"):
        images = [s.path for s in config.splits if s.name == split]
        if not faults and not any(map(_holds_anything, images)):
            yield problem(
                f"The split {split} has no images, and training needs some.", None, "warning"
            )
    if unused := sum(bool(f) and not s for f, s in zip(layout.labels, layout.splits, strict=True)):
        message = f"The splits leave out {counted(unused, 'labelled image')}."
        yield problem(message, None, "warning")
    train = _images_of(layout, "train")
    labels = (layout.labels[image] or label_path(path) for path, image in train.items())
    if train and not any(map(os.path.exists, labels)):
        yield problem("No image in train has a label file, which stops Ultralytics.", None)
    for source in config.splits:
        if source.name in _SPLITS and os.path.isfile(source.path):
            yield from _list_problems(layout, source.path, encoding)


def _holds_anything(place: str) -> bool:
    with suppress(OSError):
        return bool(os.listdir(place) if os.path.isdir(place) else os.path.getsize(place))
    return False


def _loaded(raw: bytes) -> dict[Any, Any]:
    """Read YAML as Ultralytics does, or raise ValueError. Reading has ruled out a huge one."""
    source = _UNPRINTABLE.sub("", raw.decode(errors="ignore"))
    try:
        values = yaml.load(source, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    except yaml.YAMLError as error:
        raise bad_yaml(error) from error
    if not isinstance(values, dict):
        raise ValueError("it holds no keys")
    return {key: None if value == "None" else value for key, value in values.items()}


def _whole(count: object) -> int | None:
    with suppress(ValueError, OverflowError):
        if isinstance(count, int | float | str) and float(count).is_integer():
            return int(float(count))
    return None


def _path_faults(
    layout: YoloLayout, config: Config, values: Mapping[Any, Any]
) -> tuple[list[tuple[Severity, str]], dict[str, str], bool]:
    """Return what is wrong with the paths, the right entries, and whether those are sure."""
    root = values.get("path") or ""
    faults: list[tuple[Severity, str]] = []
    entries, certain = {"path": ""} if root else {}, True
    for split in _SPLITS:
        written = values.get(split) or []
        places = [source.path for source in config.splits if source.name == split]
        needed = split in ("train", "val")
        if needed and split not in values:
            faults.append(("error", f"It has no “{split}”, which Ultralytics requires."))
        elif not _leads_to(config.folder, root, written, places) and (needed or places):
            where = f"{split} {'under “path”' if root else 'where the file says'}"
            faults.append(("error", f"Ultralytics does not find the images of {where}."))
        elif not places:
            continue
        if written and _leads_to(config.folder, "", written, places):
            continue  # it is right once "path" has gone
        certain &= 0 < len(places) == (len(written) if isinstance(written, list) else 1)
        places = places or [s.path for s in config.splits if split_role(s.name) == split]
        entries[split] = _entry(places or _folders_of(layout, split), config.folder)
    if isinstance(root, str) and os.path.isabs(root):
        certain &= not os.path.exists(root)  # or else the user may mean that other copy
    elif root and not faults:
        message = "Ultralytics takes “path” from where it is run or from its datasets folder"
        faults.append(("warning", f"{message}, not from this file."))
        certain = False
    return faults, entries, certain


def _leads_to(home: str, root: object, written: object, places: Sequence[str]) -> bool:
    """Tell whether Ultralytics can get from a split's entries to the places that were opened."""

    def leads(entry: str) -> bool:
        joined = os.path.normpath(os.path.join(str(root) or home, entry))
        if os.path.isabs(joined):
            return any(same_file(joined, place) for place in places)
        # It starts from a folder that only the user knows.
        tail = os.sep + joined.replace(os.pardir + os.sep, "")
        return joined == os.curdir or any(place.endswith(tail) for place in places)

    if not isinstance(root, str):
        return False
    if isinstance(written, str):
        return leads(written) or (written.startswith("../") and leads(written[3:]))
    return isinstance(written, list) and all(isinstance(e, str) and leads(e) for e in written)


def _images_of(layout: YoloLayout, split: str) -> dict[str, int]:
    """Return the images of train, val or test. Those in no such split are for training."""
    apart = {name: role for name in set(layout.splits) if (role := split_role(name)) in _SPLITS}
    own = {name for name in set(layout.splits) if apart.get(name, "train") == split}
    return {path: image for image, path in enumerate(layout.images) if layout.splits[image] in own}


def _folders_of(layout: YoloLayout, split: str) -> list[str]:
    folders = {os.path.dirname(path) for path in _images_of(layout, split)}
    return sorted(f for f in folders if folders.isdisjoint(roles.ancestors(f)[1:]))


def _entry(places: Sequence[str], home: str) -> str:
    quoted = [json.dumps(written_path(place, home), ensure_ascii=False) for place in places]
    return "".join(quoted) if len(quoted) < 2 else f"[{', '.join(quoted)}]"


def _without_tabs(raw: bytes, _values: object, encoding: str | None) -> bytes:
    return re.sub(rb"(?m)^[ \t]+|(?<=-)\t+", lambda lead: lead[0].replace(b"\t", b"  "), raw)


def _with_names(raw: bytes, names: Mapping[int, str], encoding: str | None) -> bytes:
    document = YamlNames("data.yaml", decode(raw, encoding))
    return splicing.apply(raw, document.patch(list(map(Wanted, names_in_order(names)))))


def with_values(raw: bytes, values: Mapping[str, str], encoding: str | None) -> bytes:
    """Set top-level keys to values that are written as YAML."""
    for key, value in values.items():
        text = decode(raw, encoding)
        source = YamlNames("data.yaml", text).with_value(key, value)
        raw = splicing.apply(raw, text.become(source.encode()))
        with suppress(ValueError):
            if _loaded(raw).get(key) == yaml.safe_load(value):
                continue
        raise BoxviewError(f"Cannot set “{key}” without harming the rest of the file. Mend it.")
    return raw


def _list_problems(layout: YoloLayout, path: str, encoding: str | None) -> Iterator[Problem]:
    """Only ./ lines start from the list. Other relative ones start from wherever it is run."""
    try:
        text = read_text(path, limits.LIST_FILE_BYTES, encoding)
    except (OSError, NotText):
        return
    home, images = os.path.dirname(path), set(layout.images)
    by_stem: dict[str, list[str]] = {}
    lines: dict[int, str] = {}
    written, lost = list(map(bytes.decode, text.utf8.splitlines())), []
    for number, line in enumerate(written):
        place = os.path.normpath(os.path.join(home, line) if line.startswith("./") else line)
        if place in images or not (parts := parts_of(line.strip().strip('"'))):
            continue
        for image in () if by_stem else layout.images:
            by_stem.setdefault(folded(stem_of(os.path.basename(image))), []).append(image)
        if alike := by_stem.get(folded(stem_of(parts[-1]))):
            meant = max(alike, key=lambda each: shared_start(parts_of(each)[-2::-1], parts[-2::-1]))
            if os.path.isabs(place) and same_file(place, meant):
                continue
            lines[number] = f"./{written_path(meant, home)}"
            if not all(f(meant).endswith(os.sep + f(place)) for f in (str, label_path)):
                lost.append(number)
    if text.encoding != "utf-8":
        message = "The list is not UTF-8, which stops Ultralytics."
    elif lost:
        message = f"Ultralytics does not find {counted(len(lost), 'image')} as the list names them."
    elif lines:
        message = "Ultralytics takes lines without ./ from where it is run, not from this file."
    else:
        return
    failing = bool(lost) or text.encoding != "utf-8"
    # Where images share a name, the line's folders are all that tells them apart.
    certain = failing and all(len(alike) == 1 for alike in by_stem.values())
    rewrite = Rewrite(path, relisted, {written[number]: line for number, line in lines.items()})
    yield Repairable(
        "bad-config",
        "error" if failing else "warning",
        message,
        path,
        min(lost or lines, default=0) + 1,
        repair=Repair("Set the paths", (rewrite,), certain=certain),
    )
