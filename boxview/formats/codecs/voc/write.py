"""Writing a fresh VOC dataset, with whole corners counted from 1."""

from __future__ import annotations

import re
from collections.abc import Sequence
from copy import deepcopy
from functools import lru_cache, partial
from typing import Any

import numpy as np
from lxml import etree
from msgspec.structs import replace

from boxview.files.commit import Files
from boxview.files.paths import stem_of
from boxview.formats.carriers.base import number, number_text, truth
from boxview.formats.carriers.xml import xml_safe
from boxview.formats.codec import Codec
from boxview.formats.codecs.voc import pictures
from boxview.formats.codecs.voc.objects import CORNERS, OWN_ELEMENTS
from boxview.formats.codecs.voc.source import VocSource
from boxview.formats.export import losses
from boxview.formats.export.job import ExportJob, Output, encoded
from boxview.formats.export.writing import Writer
from boxview.model.forms import ROUNDING_PIXELS, Form
from boxview.model.shapes import Kind, OrientedBox, Size
from boxview.model.splits import split_role

_KNOWN = {
    *("filename", "size", "width", "height", "depth", "objects", "object", "name", "bndbox"),
    *OWN_ELEMENTS,
    *CORNERS,
}
_PAINTED = (Kind.MASK, Kind.POLYGON, Kind.FIGURE)
_BREAKS_LISTS = re.compile(r"[\s#]")  # readers of ImageSets split at spaces, and skip comments


def write_voc(codec: Codec[Any], job: ExportJob) -> Output:
    devkit = job.options.layout != "beside"
    why = "NAME.jpg without spaces, the content unchanged"
    names = job.file_names(across_splits=devkit, respell=_devkit_name if devkit else str, why=why)
    _fit(job)
    # Only pictures can hold masks. Painting takes long, so polygons alone stay in the XML.
    wanted = job.options.layout == "segmentation" or (job.kinds == Kind.MASK).any()
    painted = wanted and devkit and job.options.kind is None
    outline = Kind.MASK if painted else Kind.POLYGON
    codec.holds = replace(codec.holds, kinds=(Kind.BOX, Kind.ORIENTED, outline))
    writer = _XmlWriter(codec, job, names)
    own = np.array([writer.copies(position) for position in range(len(names))])[job.positions]
    losses.note_conversions(job, codec.holds.kinds, ~own | (job.kinds == Kind.MASK))
    files = writer.files()
    groups = job.by_split() if devkit else {}
    both = [p for s, held in groups.items() if split_role(s) in ("train", "val") for p in held]
    if {"train", "val"} <= groups.keys():
        groups["trainval"] = both + groups.get("trainval", [])
    for split, positions in groups.items():
        listed = "".join(f"{stem_of(names[position])}\n" for position in positions)
        files[f"ImageSets/Main/{split}.txt"] = partial(encoded, listed)
    classes = job.data.classes.names
    labelmap = "# label:color_rgb:parts:actions\n" + "".join(
        f"{losses.listed_name(name)}:::\n" for name in classes
    )
    if writer.segmented:
        table = _class_table(job)
        labelmap = pictures.labelmap(map(losses.listed_name, table))
        files |= _picture_files(job, writer, names, table, groups)
    files["labelmap.txt"] = partial(encoded, labelmap)
    class_ids: list[tuple[str, int | None]] = [(name, None) for name in classes]
    losses.note_names(job, lambda name: xml_safe(name).strip(), by_name=True)
    return Output(files, writer.media, class_ids, writer.preview)


def _devkit_name(name: str) -> str:
    """Its readers look for ID.jpg, and tell the kind of image by the content."""
    return _BREAKS_LISTS.sub("_", stem_of(name)) + ".jpg"


def _fit(job: ExportJob) -> None:
    losses.leave_out_crowds(job, marked=job.having("difficult"))
    losses.swap_inverted(job)
    losses.clip(job)
    edges = np.floor(job.edges + 0.5)
    rounded = np.abs(edges - job.edges).max(axis=1, initial=0) > losses.NOISE_PIXELS
    job.note(rounded, "boxes between pixels", "rounded to whole pixels")
    job.note(losses.empty(edges), "empty boxes", "widened to one pixel")
    last = job.sizes[job.positions] - 1
    edges[:, :2] = np.where(
        edges[:, 2:] > edges[:, :2], edges[:, :2], np.minimum(edges[:, :2], last)
    )
    edges[:, 2:] = np.maximum(edges[:, 2:], edges[:, :2] + 1)
    job.edges = edges
    askew = np.zeros(len(job.rows), dtype=bool)
    for index, form in job.each_form(np.flatnonzero(job.kinds == Kind.ORIENTED), "Squaring boxes"):
        if isinstance(box := form.shape, OrientedBox):
            square = OrientedBox(box.cx, box.cy, box.width, box.height, box.angle)
            askew[index] = np.abs(box.edges - square.edges).max() > ROUNDING_PIXELS
    job.note(askew, "oriented boxes that are no rectangles", "squared, as <robndbox> must be")


def _class_table(job: ExportJob) -> list[str]:
    """Return the classes by their number in the pictures. A VOC dataset keeps its numbers."""
    classes = job.data.classes
    origin = job.origin
    own = origin.class_table(classes) if isinstance(origin, VocSource) and origin.pictured else []
    usable = set(classes.names) <= set(own[1 : pictures.VOID])
    return own if usable else [pictures.BACKGROUND, *classes.names]


def _picture_files(
    job: ExportJob,
    writer: _XmlWriter,
    names: list[str],
    table: list[str],
    groups: dict[str, list[int]],
) -> Files:
    numbers = {name: number for number, name in reversed(list(enumerate(table)))}

    @lru_cache(maxsize=1)
    def both(position: int) -> list[bytes]:
        span, (width, height) = job.span(position), job.sizes[position].tolist()
        objects = np.zeros((height, width), dtype=np.uint8)
        if isinstance(job.origin, VocSource) and not job.moved[position]:
            read = job.origin.object_numbers(int(job.images[position]))
            if read is not None and read.shape == objects.shape:
                objects[read == pictures.VOID] = pictures.VOID
        pairs = zip(job.rows[span].tolist(), job.forms(range(span.start, span.stop)), strict=True)
        masks = [
            (mask, number, numbers[job.data.label_of(row)])
            for number, (row, form) in enumerate(pairs, 1)
            if (mask := pictures.pixels_of(form, (width, height))) is not None
        ]
        pictures.paint(objects, classes := objects.copy(), masks)
        return [pictures.written(each, pictures.usual_colours()) for each in (objects, classes)]

    files: Files = {}
    for position in sorted(writer.segmented):
        for index, folder in enumerate(pictures.FOLDERS):
            content = partial(lambda p, i: [both(p)[i]], position, index)
            files[f"{folder}/{stem_of(names[position])}.png"] = content
    for split, positions in groups.items():
        listed = "".join(f"{stem_of(names[p])}\n" for p in positions if p in writer.segmented)
        files[f"ImageSets/Segmentation/{split}.txt"] = partial(encoded, listed)
    return files


def _segmented(job: ExportJob) -> set[int]:
    """Return the positions of the images that get pictures, and list what those cannot hold."""
    painted = np.isin(job.kinds, _PAINTED)
    for index, form in job.each_form(np.flatnonzero(job.kinds == Kind.POSE), "Looking at shapes"):
        painted[index] = form.shape is not None
    crowded = np.bincount(job.positions, minlength=1)[job.positions] >= pictures.VOID
    beyond = painted & (crowded | (len(job.data.classes.order) >= pictures.VOID))
    what = f"shapes among over {pictures.VOID - 1} objects or classes"
    job.note(beyond, what, "only their boxes are written, since a picture has no more numbers")
    painted &= ~beyond
    several = np.bincount(job.positions[painted], minlength=len(job.images))[job.positions] > 1
    apart = isinstance(job.origin, VocSource) & (job.kinds == Kind.MASK) & ~job.reshaped()
    action = "where they overlap, the smaller gets the pixels"
    job.note(painted & several & ~apart, "masks that share a picture", action)
    return set(job.positions[painted].tolist())


class _XmlWriter(Writer):
    def __init__(self, codec: Codec[Any], job: ExportJob, names: Sequence[str]) -> None:
        super().__init__(codec, job, names)
        self.segmented = _segmented(job) if Kind.MASK in codec.holds.kinds else set()
        # Their corners are not what <bndbox> holds, or their shapes have to be written anew.
        outline = () if Kind.MASK in codec.holds.kinds else (Kind.MASK,)
        self._afresh = set(job.positions[np.isin(job.kinds, (Kind.ORIENTED, *outline))].tolist())

    def copies(self, position: int) -> bool:
        """Tell whether an image's file starts from the dataset's own."""
        job = self.job
        own = isinstance(job.origin, VocSource) and not job.moved[position]
        return own and position not in self._afresh

    def own_file(self, position: int) -> bytes | None:
        return super().own_file(position) if self.copies(position) else None

    def held(self, form: Form, size: Size) -> Form:
        """What the pictures take stays out of the XML."""
        painted = Kind.MASK in self.codec.holds.kinds and form.kind != Kind.ORIENTED
        return Form(form.edges) if painted else super().held(form, size)

    def image_file(self, position: int) -> list[bytes]:
        codec, job, entry = self.codec, self.job, self.entry(position)
        value = codec.blank(entry)
        value["annotation"]["segmented"] = int(position in self.segmented)
        if (own := self.own_file(position)) is None:
            objects = (
                codec.encode(each, entry, None) for each in self.annotations(position, entry.size)
            )
            value["annotation"]["object"] = [each["object"] for each in objects]
            return [codec.carrier.written(value)]
        root = _tidied(own, value["annotation"]["filename"], entry.size)
        steps = np.subtract(codec.notation.offset, job.origin.codec.notation.offset).tolist()
        boxes = codec.notation.from_edges(job.edges[job.span(position)]).astype(int).tolist()
        for node, corners in zip(root.findall("object"), boxes, strict=True):
            _place(node, corners, steps)
        etree.indent(root, "\t")
        return [etree.tostring(root, encoding="utf-8"), b"\n"]


def _place(node: etree._Element, corners: Sequence[int], steps: Sequence[int]) -> None:
    """Set an object's corners, and count those of its parts and polygons from 1 too."""
    for tag, value in zip(CORNERS, corners, strict=True):
        _child(_child(node, "bndbox"), tag).text = str(value)
    shifts = dict(zip(CORNERS, steps, strict=True))
    leaves = [(leaf, shifts.get(leaf.tag, 0)) for leaf in node.iterfind("part/bndbox/*")]
    for leaf, step in [*leaves, *((leaf, steps[0]) for leaf in node.iterfind("polygon/*"))]:
        if step and (written := number(leaf.text)) is not None:
            leaf.text = number_text(written + step, 6)


def _tidied(utf8: bytes, name: str, size: tuple[int, int]) -> etree._Element:
    """Correct stale facts, and write what boxview tolerates in the one way that trainers read."""
    root = etree.fromstring(
        utf8.lstrip(), etree.XMLParser(encoding="utf-8", resolve_entities=False)
    )
    for node in root.iter(etree.Element):
        if (tag := re.split("[}:]", str(node.tag))[-1].lower()) in _KNOWN:
            node.tag = tag
    root.tag = "annotation"
    etree.cleanup_namespaces(root)
    for wrapper in root.findall("objects"):
        index = root.index(wrapper)
        root[index : index + 1] = list(wrapper)
    for node in root.findall("object"):
        boxes = node.findall("bndbox")
        for index in reversed(range(1, len(boxes))):  # each gets an object of its own
            node.addnext(twin := deepcopy(node))
            for other in twin.findall("bndbox")[:index]:
                twin.remove(other)
            node.remove(boxes[index])
    _child(root, "filename").text = xml_safe(name)
    declared = _child(root, "size")
    depth = (declared.findtext("depth") or "").strip()
    for tag, value in zip(("width", "height", "depth"), (*size, depth), strict=True):
        _child(declared, tag).text = str(value) if str(value).isdigit() else "3"
    for node in root.findall("object"):
        _child(node, "name").text = (node.findtext("name") or "").strip()
        _child(node, "pose").text = (node.findtext("pose") or "").strip() or "Unspecified"
        flags = ["truncated", "difficult", *["occluded"] * (node.find("occluded") is not None)]
        for tag in flags:
            _child(node, tag).text = str(int(truth((node.findtext(tag) or "").strip())))
    return root


def _child(parent: etree._Element, tag: str) -> etree._Element:
    found = parent.find(tag)
    return etree.SubElement(parent, tag) if found is None else found
