"""How a table's four numbers give a box, where its header leaves that open."""

from __future__ import annotations

import numpy as np

from boxview.formats.codec import Findings
from boxview.formats.codecs.csv.header import BOX, Header
from boxview.formats.discovery.layout import UnknownColumns
from boxview.model import geometry
from boxview.model.images import ImageFlag
from boxview.model.notation import NOTATIONS, Notation

_MOSTLY = 0.95
_SAMPLED_ROWS = 20_000


def notation_of(header: Header, found: Findings) -> tuple[Notation, str]:
    """Return the notation and the reason for it, or raise UnknownColumns."""
    names = ", ".join(header.titles[header.columns[each]] for each in BOX)
    if (key := found.options.notation) is not None:
        return NOTATIONS[key], f"The columns {names} are read as {key}, as set."
    step = len(found.columns.edges) // _SAMPLED_ROWS + 1
    numbers = found.columns.edges[::step]
    images = found.entry_images[found.columns.entry[::step]]
    fractions = (np.abs(numbers) <= 1.5).all(axis=1).mean() > 0.5 if len(numbers) else None
    normalized = bool(header.open_images if fractions is None else fractions)
    by_anchor: dict[str, Notation] = {
        each.anchor: each
        for each in NOTATIONS.values()
        if each.normalized == normalized and not any(each.offset)
    }
    if header.anchor is not None:
        notation = by_anchor[header.anchor]
        return notation, f"The columns {names} are read as {notation.key}."
    unsized = found.images.flagged(ImageFlag.NOMINAL_SIZE)[images] & (not normalized)
    sizes = np.where(unsized[:, None], np.iinfo(np.int32).max, found.images.size[images])

    def fits(notation: Notation) -> bool:
        edges = notation.to_edges(numbers, sizes)
        inside = (geometry.overshoot(edges, sizes) <= 2) & (geometry.extents(edges) >= 0).all(1)
        return not len(inside) or inside.mean() >= _MOSTLY

    # In pixels, x and y are nearly always COCO's corner; from 0 to 1, as often YOLO's centre.
    order = ("origin", "centre") if header.sized else ("corners", "origin", "centre")
    fitting = [by_anchor[anchor] for anchor in order if fits(by_anchor[anchor])]
    if not fitting:
        key = (notation := by_anchor[order[0]]).key
        found.layout.notices.append(
            f"The columns {names} fit the images in no notation, and are read as {key}. "
            "Check them (--columns, --notation)."
        )
        return notation, f"The columns {names} are read as {key}."
    notation = fitting[0]
    if len(fitting) == 1 or notation.anchor == "corners" or (header.sized and not normalized):
        return notation, f"The columns {names} are read as {notation.key}, which fits the images."
    keys = " or ".join(each.key for each in fitting)
    assert found.layout.table is not None
    raise UnknownColumns(
        f"In {found.layout.label_places[-1]}, the columns {names} may be {keys}. "
        "Choose the notation (--notation).",
        found.layout.table,
    )
