"""What the VOC devkit and its Python ports misread, crash on or fail to find, and the repairs.

They take elements by their exact names, and know an image by its ID alone: a line of
ImageSets/Main/SPLIT.txt stands for JPEGImages/ID.jpg and Annotations/ID.xml.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from boxview.files import splicing
from boxview.files.paths import parts_of, shown, stem_of
from boxview.files.splicing import Splice
from boxview.files.stamp import read_stamped
from boxview.files.survey import kind_of
from boxview.files.text import NotText, Text, declared_encoding, decode, read_text
from boxview.files.workers import run_tasks
from boxview.formats.carriers.base import BadFile, BadRecord, number, truth
from boxview.formats.carriers.xml import Element, XmlFile
from boxview.formats.codecs.voc.objects import CORNERS, objects_of, robndbox_in, robndbox_of
from boxview.formats.codecs.voc.several import apart
from boxview.formats.discovery.paired import PairedLayout
from boxview.formats.image_table import in_batches
from boxview.formats.repairs import Repair, Repairable, Rewrite, image_fault, relisted
from boxview.imaging.header import read_header
from boxview.imaging.unreadable import UnreadableImage
from boxview.model import limits
from boxview.model.dataset import Dataset
from boxview.model.errors import counted, some_of
from boxview.model.images import ImageFlag, ImageTable
from boxview.model.names import folded
from boxview.model.problem import Problem
from boxview.model.progress import Progress
from boxview.model.splits import split_role

_SIDES = ("width", "height")
_READ_TAGS = {"size", *_SIDES, "object", "name", "difficult", "bndbox", *CORNERS}
# A file that starts and has a size as usual, and has nothing unusual, needs no closer look.
_USUAL = re.compile(
    rb"(?:<\?xml[^>]*>\s*)?<annotation(?: verified=\"\w+\")?>.*?"
    rb"<width>[1-9]\d*</width>\s*<height>[1-9]\d*<",
    re.DOTALL,
)
_UNUSUAL = re.compile(
    rb"<(?:[a-z]*+[A-Z:]|objects|difficult(?!>[01]<)|[xy]m..>[^<,]*+,|/bndbox>\s*<bndbox)"
)
_COORDINATE = re.compile(r"([xy])(min|max|\d*)")
_TAG_NAME = re.compile(rb"</?([^\s/>]+)")
_NAMESPACE = re.compile(rb"""\s+xmlns\s*=\s*(?:"[^"]*"|'[^']*')""")
_DECLARATION = re.compile(rb"\s*(?:<\?xml[^>]*>\s*)?")

_Fault = tuple[int, str, list[Splice]]  # its line, a sentence, and what mends it


def audit(
    layout: PairedLayout, data: Dataset, encoding: str | None, progress: Progress
) -> list[Problem]:
    """Compare the files on disk with what the devkit makes of them."""
    table, problems = data.images, list[Problem]()
    files = [(i, label) for i, label in enumerate(layout.labels) if label and i not in table.locked]
    batches = in_batches(files)
    for done, found in enumerate(run_tasks(partial(_examine, encoding), batches)):
        progress.report("Checking label files", done, len(batches))
        for image, line, why in found:
            label, name = layout.labels[image] or "", table.name(image)
            if why:
                kind, message = "bad-file", f"{why} VOC's readers crash on it, or misread it."
                rewrite = Rewrite(label, _tidied)
                repair = Repair("Tidy the file", (rewrite,), certain=True)
            elif not table.has(image, ImageFlag.NO_PICTURE):
                kind, message = "size-mismatch", f"The labels of {name} give no size."
                message += " VOC's readers crash on that."
                certain = bool(table.orientation[image] == 1)
                rewrite = Rewrite(label, _with_size, {"size": table.size_of(image)})
                repair = Repair("Add the size", (rewrite,), certain=certain)
            else:
                continue
            problems.append(
                Repairable(
                    kind, "error", message, label, line, name, image_index=image, repair=repair
                )
            )
    for home, images in _devkit_folders(layout).items():
        problems += _misnamed(layout, data, home, images)
        problems += _list_problems(layout, home, images, encoding)
    return problems


def resizing(label: str, size: tuple[int, int], offset: Sequence[float]) -> Repair:
    """The offset is what the dataset's origin adds to each corner."""
    sizing = Rewrite(label, _with_size, {"size": size})
    scaling = Rewrite(label, _scaled, {"size": size, "offset": offset})
    return Repair("Take its size", (sizing,), scaling=Repair("Scale to it", (scaling, sizing)))


def first_files(layout: PairedLayout, labelled: Sequence[int]) -> dict[str, bytes]:
    """Return the list by which the devkit finds the first labels of a JPEGImages folder."""
    files = {}
    for home, images in _devkit_folders(layout).items():
        ids = (_id(layout.images[image], home) for image in sorted({*images} & {*labelled}))
        listed = "".join(f"{each}\n" for each in ids).encode(errors="surrogateescape")
        files[os.path.join(home, "ImageSets", "Main", "train.txt")] = listed
    return files


def picture_problems(pictures: Mapping[int, Sequence[str]], table: ImageTable) -> list[Problem]:
    """Take each image's segmentation pictures, and return those that cannot be its masks."""
    problems = []
    for image, paths in pictures.items():
        for path in paths:
            try:
                width, height, _ = read_header(path)
                why = f"It has {width} × {height} pixels, unlike its image"
                if (width, height) == table.size_of(image):
                    continue
            except (OSError, UnreadableImage):
                why = "It cannot be read"
            message = f"{why}, so its masks are not shown. Trainers fail on it."
            name = table.name(image)
            problems.append(
                Problem("bad-file", "error", message, path, None, name, image_index=image)
            )
    return problems


# Label files


def _examine(
    encoding: str | None, files: list[tuple[int, str]]
) -> list[tuple[int, int | None, str]]:
    """Return each file's first fault with its line. One without words is a missing size."""
    found: list[tuple[int, int | None, str]] = []
    for image, label in files:
        with suppress(OSError, NotText, BadFile):  # reading has reported these
            raw = read_stamped(label, limits.LABEL_FILE_BYTES)[0]
            if raw.isascii() and _USUAL.match(raw) and not _UNUSUAL.search(raw):
                continue
            text = decode(raw, encoding)
            root = XmlFile(text).root
            found += [(image, *fault[:2]) for fault in list(_faults(text, root))[:1]]
            size = root.child("size")
            sides = [size.child(side) if size else None for side in _SIDES]
            if not all(side and (number(side.text) or 0) >= 1 for side in sides):
                found.append((image, size.line if size else None, ""))
    return found


def _faults(text: Text, root: Element) -> Iterator[_Fault]:
    utf8 = text.utf8
    head = _DECLARATION.match(utf8)
    heading = [Splice(0, head.end() if head else 0, b"")]
    # Python's parser knows only code pages of one byte a letter, and only when they are declared.
    narrow = len(bytes(range(256)).decode(text.encoding, "replace")) == 256
    if text.encoding != "utf-8" and not (narrow and declared_encoding(utf8)):
        yield 1, "The file is not UTF-8.", heading
    elif utf8[:1].isspace() and utf8.lstrip().startswith(b"<?xml"):
        yield 1, "White space stands before <?xml.", heading
    if namespace := _NAMESPACE.search(utf8, *root.place[:2]):
        yield root.line, "The elements are in a namespace.", [Splice(*namespace.span(), b"")]
    yield from _misspelt(utf8, root, "annotation")
    for wrapper in (node for node in root.all("objects") if node.child("object")):
        tags = wrapper.place[:2], wrapper.place[2:]
        yield wrapper.line, "The objects stand in <objects>.", [Splice(*t, b"") for t in tags]
    for node in (each for each in objects_of(root) if len(each.all("bndbox")) > 1):
        yield node.line, "An object has several <bndbox>.", [apart(node)]
    nodes = [*root.all("size"), *objects_of(root)]
    for node in nodes:  # it grows by the children that are read
        nodes += [child for child in node.children if child.tag in _READ_TAGS]
        yield from _misspelt(utf8, node, node.tag)
        written = node.text
        if node.tag in (*CORNERS, *_SIDES) and "," in written and number(written) is not None:
            value = written.replace(",", ".")
        elif node.tag == "difficult" and written not in ("0", "1"):
            value = str(int(truth(written)))
        else:
            continue
        yield node.line, f"<{node.tag}> holds {written[:30]!r}.", [node.filled(value.encode())]


def _misspelt(utf8: bytes, node: Element, tag: str) -> Iterator[_Fault]:
    starts = [node.place.start, *[node.place.inner_end] * (node.place.inner_end < node.place.end)]
    names = [name for start in starts if (name := _TAG_NAME.match(utf8, start))]
    if (written := names[0][1].decode()) != tag:
        splices = [Splice(*name.span(1), tag.encode()) for name in names]
        yield node.line, f"<{written[:30]}> should be <{tag}>.", splices


def _tidied(raw: bytes, _values: object, encoding: str | None) -> bytes:
    text = decode(raw, encoding)
    faults = _faults(text, XmlFile(text).root)
    splices: list[Splice] = []
    for splice in splicing.in_order(splice for fault in faults for splice in fault[2]):
        if not splices or splices[-1].end <= splice.start:  # the next check finds any other again
            splices.append(splice)
    if splices and splices[0].start == 0:  # without its declaration, XML is UTF-8
        return splicing.apply(text.utf8, splices)
    return splicing.apply(raw, text.onto_file(splices))


def _with_size(raw: bytes, values: Mapping[str, Sequence[int]], encoding: str | None) -> bytes:
    file, sides = XmlFile(decode(raw, encoding)), dict(zip(_SIDES, values["size"], strict=True))
    file.root.change({}, {"size": {**sides, **({} if file.root.child("size") else {"depth": 3})}})
    return splicing.apply(raw, file.text.onto_file(file.splices()))


def _scaled(raw: bytes, values: Mapping[str, Sequence[float]], encoding: str | None) -> bytes:
    """Scale boxes, parts and outlines from the declared size. Whole numbers stay whole."""
    file = XmlFile(decode(raw, encoding))
    declared = [side for size in file.root.all("size") for side in size.numbers(*_SIDES)]
    elements = file.root.children
    for element in elements:  # it grows by each one's children
        elements += element.children
        if (name := _COORDINATE.fullmatch(element.tag)) and (old := number(element.text)):
            axis = "xy".index(name[1])
            offset = values["offset"][axis + 2 * (name[2] == "max")]
            new = (old - offset) * values["size"][axis] / declared[axis] + offset
            element.change(element.text, round(new) if old.is_integer() else round(new, 2))
        elif element.tag == "robndbox":
            with suppress(BadRecord):
                box, factors = robndbox_in(element), np.divide(values["size"], declared)
                scaled = box.following(box.edges, box.edges * np.tile(factors, 2))
                element.change(robndbox_of(box), robndbox_of(scaled))
    return splicing.apply(raw, file.text.onto_file(file.splices()))


# IDs


def _devkit_folders(layout: PairedLayout) -> dict[str, list[int]]:
    """Return the images that lie in a JPEGImages folder, by the folder that holds it."""
    homes: dict[str, list[int]] = {}
    for image, path in enumerate(layout.images):
        if home := path.rpartition(f"{os.sep}JPEGImages{os.sep}")[0]:
            homes.setdefault(home, []).append(image)
    return homes


def _id(path: str, home: str) -> str:
    return stem_of(path[len(home) + len("/JPEGImages/") :]).replace(os.sep, "/")


def _misnamed(
    layout: PairedLayout, data: Dataset, home: str, images: list[int]
) -> Iterator[Problem]:
    missing, astray = data.images.flagged(ImageFlag.MISSING), []
    for image in images:
        path, label = layout.images[image], layout.labels[image]
        if label is None or missing[image]:
            continue
        wanted = f"{home}{os.sep}Annotations{os.sep}{_id(path, home).replace('/', os.sep)}.xml"
        if label != wanted and not os.path.exists(wanted):
            astray.append((image, label, wanted))
        if not path.endswith(".jpg") and not os.path.exists(jpg := f"{stem_of(path)}.jpg"):
            sought, name = os.path.basename(jpg), os.path.basename(path)
            message = f"VOC's readers look for {sought}, and do not find {name}."
            renaming = Repair("Rename to .jpg", moves=((path, jpg),))
            yield image_fault("refused-image", message, path, data.images, image, renaming)
    # They move together: half of the labels in each place would open as two sets.
    moves = tuple((label, wanted) for _, label, wanted in astray)
    repair = Repair("Move it" if len(moves) == 1 else f"Move these {len(moves):,}", moves=moves)
    for image, label, wanted in astray:
        message = f"VOC's readers look for {shown(wanted, home)}, and fail."
        yield image_fault("misplaced-label", message, label, data.images, image, repair)


def _list_problems(
    layout: PairedLayout, home: str, images: list[int], encoding: str | None
) -> Iterator[Problem]:
    ids = {_id(layout.images[image], home): image for image in images}
    loose: dict[str, str] = {}
    for split in ("train", "val", "trainval", "test"):
        path = os.path.join(home, "ImageSets", "Main", f"{split}.txt")
        try:
            text = read_text(path, limits.LIST_FILE_BYTES, encoding)
        except (OSError, NotText):
            continue
        respelt: dict[str, str] = {}
        bare: dict[str, str] = {}
        lines = list(map(bytes.decode, text.utf8.splitlines()))
        for line in lines:
            if (own := line.strip()) and own not in ids:
                loose = loose or _loose_ids(layout, ids)
                name = "".join(parts_of(re.sub(r"\s+(?:-1|0|1)$", "", own).strip('"'))[-1:])
                if own := loose.get(folded(stem_of(name) if kind_of(name) else name), ""):
                    respelt[line] = own
            # A test split is published without its labels.
            if own and layout.labels[ids[own]] is None and split_role(split) != "test":
                label = os.path.join(home, "Annotations", f"{own}.xml")
                bare.update({} if os.path.exists(label) else {line: own})
        if respelt or text.bom or text.encoding != "utf-8":
            why = "has lines that are not an image's plain ID" if respelt else "is not plain UTF-8"
            repair = Repair("Write plain IDs", (Rewrite(path, relisted, respelt),), certain=True)
            message = f"The list {why}, so VOC's readers fail on it."
        elif bare:
            repair = Repair("Unlist them", (Rewrite(path, relisted, dict.fromkeys(bare)),))
            message = (
                f"The list names {counted(len(bare), 'image')} without a label file "
                f"({some_of(list(bare.values()))}), which stops VOC's readers."
            )
        else:
            continue
        first = next((n for n, line in enumerate(lines, 1) if line in (respelt or bare)), None)
        yield Repairable("bad-config", "error", message, path, first, repair=repair)


def _loose_ids(layout: PairedLayout, ids: Mapping[str, int]) -> dict[str, str]:
    """Return the IDs by the names of their images and labels; none for a name that two have."""
    loose: dict[str, str] = {}
    for own, image in ids.items():
        for file in filter(None, (layout.images[image], layout.labels[image])):
            name = folded(stem_of(os.path.basename(file)))
            loose[name] = own if loose.get(name, own) == own else ""
    return loose
