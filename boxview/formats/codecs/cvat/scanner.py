"""Reading many plain boxes without parsing each.

Apart from their corners, a file's boxes are written in few different ways. Each of those is
parsed properly once.
"""

from __future__ import annotations

import re
from collections import defaultdict
from functools import lru_cache
from itertools import count

import msgspec
import numpy as np

from boxview.files.text import Text
from boxview.formats.carriers.base import BadFile, BadRecord
from boxview.formats.carriers.xml import XmlFile
from boxview.formats.codec import Annotation
from boxview.formats.codecs.cvat import shapes
from boxview.formats.columns import Columns
from boxview.formats.shared.cells import places_in
from boxview.model import limits
from boxview.model.names import unpadded

_CORNERS = re.compile(rb' xtl="([-.\d]++" ytl="[-.\d]++" xbr="[-.\d]++" ybr="[-.\d]++)"')
_MARK, _MARKED = b"\1", b' xtl="1" ytl="2" xbr="4" ybr="8"'
_COMMAS = bytes.maketrans(b" ", b",")
_FLOATS = msgspec.json.Decoder(list[float])


def scan(part: bytes) -> Columns | None:
    """Return what a file holds; None if it has anything but upright boxes, or any fault."""
    start, end = part.find(b"<image "), part.rfind(b"</annotations>")
    if not 0 <= start < end or _MARK in part:
        return None
    pieces = _CORNERS.split(part[start:end])
    tags, ways, counts = [], list[bytes](), []
    for image in _MARK.join(pieces[::2]).split(b"<image ")[1:]:
        tag, _, inner = image.rstrip().partition(b">")
        closed = tag.endswith(b"/")
        lead, *boxes = inner.removesuffix(b"</image>").split(b"<box ")
        if inner if closed else lead.strip() or not inner.endswith(b"</image>"):
            return None
        tags.append(b"<image %s/>" % tag.removesuffix(b"/"))
        ways += boxes
        counts.append(len(boxes))
    known: dict[bytes, int] = defaultdict(count().__next__)
    way = np.fromiter(map(known.__getitem__, ways), np.int32, len(ways))
    numbers = b" ".join(pieces[1::2]).translate(_COMMAS, b'"=ytlxbr')
    try:
        read = list(map(_decoded, known))
        root = XmlFile(Text(b"".join([part[:start], *tags, part[end:]]))).root
        images = root.node.findall("image")
        sizes = np.array([(each.get("width"), each.get("height")) for each in images], np.int32)
        edges = np.array(_FLOATS.decode(b"[%s]" % numbers)).reshape(len(ways), 4)
    except (BadFile, BadRecord, TypeError, ValueError, OverflowError):
        return None
    listed = [(each.get("name") or "", subset_of(each.get("subset"))) for each in images]
    sound = np.abs(edges).max(initial=0) <= limits.COORDINATE and (sizes > 0).all()
    if not sound or len(images) != len(tags) or root.all("track") or not min(listed)[0]:
        return None
    entry = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    names = list(dict.fromkeys(str(each.label) for each in read))
    return Columns(
        sizes=sizes,
        entry=entry,
        record=places_in(entry),
        label=np.array([-1 - names.index(str(each.label)) for each in read], np.int32)[way],
        edges=edges,
        score=np.array([each.score for each in read], dtype=np.float64)[way],
        kind=np.zeros(len(entry), dtype=np.uint8),
        attributes=way,
        names=names,
        attribute_sets=[dict(each.attributes) for each in read],
        images=listed,
    )


def subset_of(written: str | None) -> str:
    return "" if written in (None, "default") else written or ""


@lru_cache(maxsize=4096)
def _decoded(way: bytes) -> Annotation:
    """Raise BadFile or BadRecord for anything but one upright box."""
    box = XmlFile(Text(b"<box " + way.replace(_MARK, _MARKED, 1))).root
    found = shapes.decode([box], box.get("@label"), (1, 1))
    label = str(found.label)
    if found.form.edges.tolist() != [1, 2, 4, 8] or _MARK not in way or found.form.shape:
        raise BadRecord
    if not label.strip() or unpadded(label) != label:
        raise BadRecord
    return found
