"""What Ultralytics discards, crashes on or fails to find, and how to mend it.

The rules are those of check_det_dataset, img2label_paths and verify_image_label in 8.4.190.
Coordinates and class numbers are left to the checks of boxes.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial

import numpy as np
from msgspec import Struct

from boxview.files import splicing
from boxview.files.paths import is_inside, shown, stem_of
from boxview.files.stamp import read_stamped
from boxview.files.survey import kind_of
from boxview.files.text import NotText, decode
from boxview.files.workers import run_tasks
from boxview.formats.carriers.base import BadRecord, Verbatim, number_text
from boxview.formats.carriers.rows import Row, RowFile
from boxview.formats.codecs.yolo.dialect import Dialect
from boxview.formats.codecs.yolo.find import YoloLayout
from boxview.formats.codecs.yolo.rows import PLAIN_BYTES, read_row
from boxview.formats.codecs.yolo.trainer_config import config_problems, label_path, same_file
from boxview.formats.discovery import roles
from boxview.formats.image_table import in_batches
from boxview.formats.repairs import Repair, Repairable, Rewrite, image_fault, with_lines
from boxview.model import limits
from boxview.model.dataset import Dataset
from boxview.model.images import ImageFlag
from boxview.model.problem import Problem
from boxview.model.progress import Progress
from boxview.model.shapes import Kind

_EXTENSIONS = "avif bmp dng heic heif jp2 jpeg jpg mpo png tif tiff webp"
_OTHER_PICTURES = re.compile(rb"GIF8|P[1-7fF]\s")  # Pillow opens them, and Ultralytics refuses
_SHORTEST_SIDE = 10
_LOWEST, _HIGHEST = -0.01, 1.01


def audit(
    layout: YoloLayout, data: Dataset, dialect: Dialect, encoding: str | None, progress: Progress
) -> list[Problem]:
    """Compare the files on disk with what Ultralytics makes of them."""
    config = layout.config
    problems = list(_file_problems(layout, data, dialect, encoding, progress))
    if config is None or kind_of(config.path) == "yaml":  # Darknet finds its files another way
        problems += _misplaced_labels(layout, data)
    if config is not None and kind_of(config.path) == "yaml" and config.broken is None:
        problems += config_problems(layout, config, data, dialect, encoding)
    return problems


def setting_aside(layout: YoloLayout, image: int) -> Repair:
    """Take an image and its labels out of the trainers' sight."""
    files = filter(None, (layout.images[image], layout.labels[image]))
    return Repair("Set aside", moves=tuple((file, None) for file in files))


def recounting(label: str, line: int, keypoints: tuple[int, int]) -> Repair:
    return Repair("Recount", (Rewrite(label, _recounted, {line: keypoints}),))


def _recounted(raw: bytes, lines: Mapping[int, tuple[int, int]], encoding: str | None) -> bytes:
    """Drop the last keypoints of some rows, or add unseen ones."""
    file = RowFile(decode(raw, encoding))
    for line, (count, width) in lines.items():
        if (row := file[line]) is not None:
            whole = 5 + (len(row.fields) - 5) // width * width
            fields = [*row.fields[:whole], *_UNSEEN[width] * count][: 5 + count * width]
            row.change(row.fields, list(map(Verbatim, fields)))
    return splicing.apply(raw, file.text.onto_file(file.splices()))


# Label files and pictures


class _Fault(Struct, frozen=True):
    why: str
    title: str
    certain: bool


# By the numbers to a keypoint. Without a visibility, one is unseen if it is negative.
_UNSEEN = {3: ["0", "0", "0"], 2: ["-0.001", "-0.001"]}
_ENCODING = _Fault("The file is not UTF-8.", "Save as UTF-8", True)
_SEPARATORS = _Fault("The row is not plain numbers between spaces.", "Tidy the rows", True)
_NAME = _Fault("The row gives its class's name, not its number.", "Write numbers", True)
_COMMENT = _Fault("The line holds a comment.", "Delete comments", False)
_EXTRA = _Fault("The row has a field too many, such as a score or an id.", "Drop it", False)
_MIXED = _Fault("The file mixes box rows with polygon rows.", "Make polygons", False)
_NO_POINTS = _Fault("The row has no keypoints, unlike the rest.", "Add unseen ones", True)
_UNSEEN_OUTSIDE = _Fault("An unseen keypoint lies outside the image.", "Tidy the rows", True)
_POINT_OUTSIDE = _Fault("A keypoint lies outside the image.", "Make it unseen", False)


class _Rules(Struct, frozen=True):
    dialect: Dialect
    keypoints: tuple[int, int] | None  # unless no row has any
    numbers: dict[str, int]  # of the classes, by name
    encoding: str | None


def _file_problems(
    layout: YoloLayout, data: Dataset, dialect: Dialect, encoding: str | None, progress: Progress
) -> Iterator[Problem]:
    table, classes = data.images, data.classes
    keypoints = dialect.keypoints if (data.boxes.kind == Kind.POSE).any() else None
    numbers = {classes[i].name: classes[i].number for i in reversed(classes.order)}
    rules = _Rules(dialect, keypoints, numbers, encoding)
    files = enumerate(zip(layout.images, layout.labels, strict=True))
    batches = in_batches([(image, path, label) for image, (path, label) in files])
    foreign = set()
    for done, (rows, pictures) in enumerate(run_tasks(partial(_examine, rules), batches)):
        progress.report("Checking label files", done, len(batches))
        foreign.update(pictures)
        for image, line, fault in rows:
            label = layout.labels[image] or ""
            rewrite = Rewrite(label, _tidied, {"rules": rules})
            yield Repairable(
                "bad-row" if line else "bad-file",
                "error",
                f"{fault.why} Ultralytics skips the image, or misreads it.",
                label,
                line,
                table.name(image),
                image_index=image,
                repair=Repair(fault.title, (rewrite,), certain=fault.certain),
            )
    known = tuple(f".{extension}" for extension in _EXTENSIONS.split())
    small = (table.stored_size.min(axis=1) < _SHORTEST_SIDE).tolist()
    for image in np.flatnonzero(
        ~table.flagged(ImageFlag.NO_PICTURE)[: len(layout.images)]
    ).tolist():
        path = layout.images[image]
        if small[image]:
            why, repair = f"a side under {_SHORTEST_SIDE} px", setting_aside(layout, image)
        elif image in foreign:
            moves = ((path, f"{stem_of(path)}.png"),) * (not path.endswith(".png"))
            why, repair = "GIF or PPM content", Repair("Make a PNG", (Rewrite(path, _png),), moves)
        elif not path.lower().endswith(known):
            why = f"the extension .{path.rpartition('.')[2]}"
            repair = Repair("Rename to .jpg", moves=((path, f"{stem_of(path)}.jpg"),))
        else:
            continue
        message = f"{table.name(image)} has {why}, so Ultralytics skips it."
        yield image_fault("refused-image", message, path, table, image, repair)


def _examine(
    rules: _Rules, files: list[tuple[int, str, str | None]]
) -> tuple[list[tuple[int, int | None, _Fault]], list[int]]:
    """Return each label file's worst fault with its line, and the pictures of a refused kind."""
    rows, pictures = [], []
    for image, picture, label in files:
        with suppress(OSError), open(picture, "rb", buffering=0, opener=_unblocked) as file:
            pictures += [image] * bool(_OTHER_PICTURES.match(file.read(4) or b""))
        with suppress(OSError, NotText):  # reading has reported these
            raw = read_stamped(label, limits.LABEL_FILE_BYTES)[0] if label else b""
            if not _is_plain(raw, rules) and (faults := _mend(raw, rules)[1]):
                rows.append((image, *min(faults, key=lambda each: each[1].certain)))
    return rows, pictures


def _unblocked(path: str, flags: int) -> int:
    """A named pipe among the images must not hang the check."""
    return os.open(path, flags | getattr(os, "O_NONBLOCK", 0))


def _is_plain(raw: bytes, rules: _Rules) -> bool:
    """Tell quickly that a file has no fault. False proves nothing."""
    if raw.translate(None, PLAIN_BYTES):
        return False
    counts = {len(line.split()) for line in raw.splitlines()} - {0}
    if rules.keypoints is None:
        polygons = not rules.dialect.tracked and all(n > 6 and n % 2 for n in counts)
        return polygons or counts <= {5}
    count, width = rules.keypoints
    if counts != {5 + count * width}:
        return not counts
    try:
        points = np.array(raw.split(), dtype=float).reshape(-1, 5 + count * width)[:, 5:]
    except ValueError:
        return False
    return bool(points.min() >= _LOWEST and points.reshape(-1, width)[:, :2].max() <= _HIGHEST)


def _tidied(raw: bytes, values: Mapping[str, _Rules], encoding: str | None) -> bytes:
    return _mend(raw, values["rules"])[0]


def _mend(raw: bytes, rules: _Rules) -> tuple[bytes, list[tuple[int | None, _Fault]]]:
    """Return the file as Ultralytics would take it, and what was wrong on which line."""
    text = decode(raw, rules.encoding)
    faults: list[tuple[int | None, _Fault]] = (
        [] if text.encoding == "utf-8" else [(None, _ENCODING)]
    )
    rows: dict[int, list[str]] = {}
    changed: dict[int, str | None] = {}
    unread = 0
    lines = map(bytes.decode, text.utf8.splitlines())
    for number, (line, row) in enumerate(zip(lines, RowFile(text), strict=True)):
        try:
            fields, found = ([], []) if row is None else _plain_fields(row, rules)
        except BadRecord:  # reading has reported it, and it stays
            if (unread := unread + 1) == limits.BAD_ROWS:
                break
            continue
        if "#" in (row.after(-1) if row else line):
            found.append(_COMMENT)
        elif not found and fields != line.split():
            found.append(_SEPARATORS)
        if found:
            changed[number] = " ".join(fields) or None
            faults += [(number + 1, fault) for fault in found]
        rows[number] = fields
    boxes = [number for number, fields in rows.items() if len(fields) == 5]
    polygons = [number for number, fields in rows.items() if len(fields) > 6]
    if rules.keypoints is None and boxes and polygons:
        fewer = min(boxes, polygons, key=lambda lines: (len(lines), -lines[0]))
        faults.append((fewer[0] + 1, _MIXED))
        for number in boxes:
            label, *box = rows[number]
            changed[number] = " ".join([label, *_corners(*map(float, box))])
    return with_lines(text.utf8, changed), faults


def _plain_fields(row: Row, rules: _Rules) -> tuple[list[str], list[_Fault]]:
    name, (label, *fields) = read_row(row)[0], (field.replace(",", ".") for field in row.fields)
    dialect, count, faults = rules.dialect, len(fields), []
    if isinstance(name, str) and not dialect.quoted_numbers:
        if name not in rules.numbers:
            raise BadRecord
        label = str(rules.numbers[name])
        faults.append(_NAME)
    if count <= 5 or (dialect.tracked and count == 6):
        fields = fields[dialect.box_start(count) :][:4]
    elif dialect.keypoints is not None:
        if not 0 <= count - (whole := 4 + dialect.keypoints[0] * dialect.keypoints[1]) <= 2:
            raise BadRecord
        fields = fields[:whole]
    elif count % 2:
        if not dialect.scored_polygons:
            raise BadRecord
        fields = fields[:-1]
    faults += [_EXTRA] * (len(fields) < count)
    if rules.keypoints is not None:
        points, width = rules.keypoints
        unseen = _UNSEEN[width]
        if len(fields) == 4:
            fields += unseen * points
            faults.append(_NO_POINTS)
        for at in range(4, len(fields), width):
            x, y, *visibility = map(float, fields[at : at + width])
            if min(x, y, *visibility) < _LOWEST or max(x, y) > _HIGHEST:
                fields[at : at + width] = unseen
                was_unseen = max(visibility or [x, y]) <= 0
                faults.append(_UNSEEN_OUTSIDE if was_unseen else _POINT_OUTSIDE)
    return [label, *fields], faults


def _corners(x: float, y: float, width: float, height: float) -> list[str]:
    left, top, right, bottom = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    return [number_text(value, 7) for value in (left, top, right, top, right, bottom, left, bottom)]


def _png(raw: bytes, _values: object, encoding: str | None) -> bytes:
    from boxview.imaging.decode import as_png  # Pillow takes a while to import

    return as_png(raw)


# Where the labels lie


def _misplaced_labels(layout: YoloLayout, data: Dataset) -> Iterator[Problem]:
    top, config = roles.climb(layout.root), layout.config
    splits = [s.path for s in config.splits if os.path.isdir(s.path)] if config else []

    @cache
    def label_folder(folder: str) -> str:
        """Ultralytics follows links as far as the split's folder."""
        split = next((each for each in splits if is_inside(folder, each)), top)
        real = (
            os.path.realpath(split) + folder[len(split) :] if is_inside(folder, split) else folder
        )
        found = os.path.dirname(label_path(os.path.join(real, "x")))
        real_top = os.path.realpath(top)
        return top + found[len(real_top) :] if is_inside(found, real_top) else found

    missing, has_boxes = data.images.flagged(ImageFlag.MISSING), data.boxes_per_image() > 0
    astray: dict[str, list[tuple[int, str, str]]] = {}  # by the folder that the labels are in
    for image, (path, label) in enumerate(zip(layout.images, layout.labels, strict=True)):
        folder, _, name = path.rpartition(os.sep)
        wanted = f"{label_folder(folder)}{os.sep}{stem_of(name)}.txt"
        if label and label != wanted and not missing[image] and not same_file(label, wanted):
            astray.setdefault(os.path.dirname(label), []).append((image, label, wanted))
    for folder, found in astray.items():
        # A folder's labels move together: half of them in each place would open as two sets.
        moves = tuple((label, wanted) for _, label, wanted in found if not os.path.lexists(wanted))
        repair = Repair(
            "Move it" if len(moves) == 1 else f"Move these {len(moves):,}",
            tuple(_names_beside(layout, folder, moves)),
            moves,
            certain=config is not None and all(is_inside(wanted, top) for _, wanted in moves),
        )
        movable = dict(moves)
        for image, label, wanted in found:
            if has_boxes[image]:
                renamed = not wanted.endswith(os.path.basename(label))
                place = shown(wanted if renamed else os.path.dirname(wanted), top)
                effect = "sees no boxes" if label in movable else "reads another file"
                message = f"Ultralytics looks in {place}, and so {effect}."
                own = repair if label in movable else None
                yield image_fault("misplaced-label", message, label, data.images, image, own)


def _names_beside(
    layout: YoloLayout, folder: str, moves: Sequence[tuple[str, str]]
) -> Iterator[Rewrite]:
    """A list of names is found from the labels' folder, so a copy goes with them."""
    names = layout.names_file
    if names is not None and layout.config is None and is_inside(folder, os.path.dirname(names)):
        for home in {os.path.dirname(wanted) for _, wanted in moves}:
            if not is_inside(home, os.path.dirname(names)):
                yield Rewrite(os.path.join(home, os.path.basename(names)), _copied, {"of": names})


def _copied(raw: bytes, values: Mapping[str, str], encoding: str | None) -> bytes:
    return raw or read_stamped(values["of"], limits.YAML_FILE_BYTES)[0]
