"""Which files a rendering makes, by the form of its destination."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterable
from functools import partial

from msgspec import Struct
from PIL import Image

from boxview.analysis.query import Matches
from boxview.document.export.destination import Destination, for_files
from boxview.document.inspection import Inspection
from boxview.document.rendering.painter import Painter, encoded, rows_by_class, sampled, spread
from boxview.document.rendering.report import report_html
from boxview.document.rendering.sheets import crop_sheet, image_sheet
from boxview.document.sharing import read_colours
from boxview.files.commit import Files
from boxview.files.paths import absolute, safe_name, stem_of
from boxview.model.arrays import Ints
from boxview.model.errors import BoxviewError, counted
from boxview.model.progress import Progress

_SHEET_KINDS = {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG", ".webp": "WEBP"}
_OTHER_FILE_KINDS = (".pdf", ".svg", ".gif", ".bmp", ".tif", ".tiff", ".zip", ".json", ".txt")
# Per sheet: the usual number, and the most that keeps it under WebP's 16,383 pixels a side.
_SHEET_IMAGES, _MOST_SHEET_IMAGES = 48, 228
_SHEET_CROPS, _MOST_SHEET_CROP_ROWS = 24, 84
_CROPS_PER_ROW, _CROPS_PER_PAGE = 12, 144
_LONGEST_SIDE = 16_000
_LONGEST_STEM = 200  # bytes; file systems allow 255


class RenderPlan(Struct):
    destination: Destination
    files: Files  # drawn only as they are written
    summary: str
    painter: Painter

    def write(self, progress: Progress) -> None:
        """Write it all, or nothing."""
        if len(self.files) == 1:
            self.painter.progress = progress
        drawing = Progress(lambda _, done, total: progress.report("Drawing", done, total))
        self.destination.write(self.files, drawing)


def is_report(destination: str) -> bool:
    return destination.lower().endswith((".html", ".htm"))


def plan_rendering(
    inspection: Inspection,
    destination: str,
    matches: Matches,
    *,
    query: str = "",
    crops: bool = False,
    limit: int | None = None,
) -> RenderPlan:
    document = inspection.document
    if not matches.images.any() or (crops and not matches.boxes.any()):
        what = "box" if crops else "image"
        why = f"No {what} matches the filter. Loosen it." if query else f"It has no {what}."
        raise BoxviewError(f"Nothing to render from {document.source.layout.root}. {why}")
    try:
        colours = read_colours(document.source.layout.root)
    except BoxviewError:
        colours = {}
    painter = Painter(document.data, matches.boxes, colours)
    images = document.data.images.among(matches.images)
    path = absolute(destination)
    folder, name = os.path.split(path)
    suffix = os.path.splitext(destination)[1].lower()
    files: Files
    if is_report(destination):
        page = partial(report_html, inspection, matches, query, painter, limit, not crops)
        files = {name: lambda: [page().encode(errors="backslashreplace")]}
        summary = f"a report on {counted(len(images), 'image')}"
    elif suffix in _SHEET_KINDS:
        sheet, what = (
            _one_crop_sheet(painter, limit) if crops else _one_sheet(painter, images, limit)
        )
        files, summary = {name: _file(sheet, _SHEET_KINDS[suffix])}, f"a sheet of {what}"
    elif suffix in _OTHER_FILE_KINDS:
        raise BoxviewError(
            f"Cannot render {suffix} files. End DEST in .html, .jpg, .png or .webp, "
            "or name a folder."
        )
    else:
        folder = path
        files = _crop_pages(painter, limit) if crops else _annotated(painter, spread(images, limit))
        summary = counted(len(files), "contact sheet" if crops else "annotated image")
    place = for_files(folder, files, document.source, document.request.path, Progress())
    return RenderPlan(place, files, summary, painter)


def _file(draw: Callable[[], Image.Image], kind: str = "JPEG") -> Callable[[], Iterable[bytes]]:
    return lambda: [encoded(draw(), kind)]


def _one_sheet(
    painter: Painter, images: Ints, limit: int | None
) -> tuple[Callable[[], Image.Image], str]:
    shown = spread(images, min(limit or _SHEET_IMAGES, _MOST_SHEET_IMAGES))
    what = sampled(len(shown), len(images), "image")
    return partial(image_sheet, painter, shown, what), what


def _one_crop_sheet(painter: Painter, limit: int | None) -> tuple[Callable[[], Image.Image], str]:
    classes = rows_by_class(painter.data, painter.boxes)
    if len(classes) > _MOST_SHEET_CROP_ROWS:
        raise BoxviewError(
            f"The crops of {len(classes):,} classes do not fit on one sheet. "
            "Name a folder as DEST, or choose some classes with --filter."
        )
    usual = max(_SHEET_CROPS, _CROPS_PER_PAGE // len(classes) // _CROPS_PER_ROW * _CROPS_PER_ROW)
    most = min(limit or usual, _MOST_SHEET_CROP_ROWS // len(classes) * _CROPS_PER_ROW)
    sections = [
        (class_id, spread(rows, most), sampled(min(most, len(rows)), len(rows), "box"))
        for class_id, rows in classes.items()
    ]
    shown = sum(len(rows) for _, rows, _ in sections)
    return partial(crop_sheet, painter, sections), sampled(shown, int(painter.boxes.sum()), "box")


def _annotated(painter: Painter, images: Ints) -> Files:
    table, names = painter.data.images, _Names()
    files = {}
    for image in images.tolist():
        name = names.unused(table.split_of(image), stem_of(table.name(image)))
        side = _LONGEST_SIDE if table.stored_size[image].max() > _LONGEST_SIDE else None
        files[name] = _file(partial(painter.image, image, side))
    return files


def _crop_pages(painter: Painter, limit: int | None) -> Files:
    files, names = {}, _Names()
    for class_id, every_row in rows_by_class(painter.data, painter.boxes).items():
        rows = spread(every_row, limit)
        pages = math.ceil(len(rows) / _CROPS_PER_PAGE)
        for page in range(pages):
            part = rows[page * _CROPS_PER_PAGE : (page + 1) * _CROPS_PER_PAGE]
            number = f"-{page + 1:0{len(str(pages))}}" if pages > 1 else ""
            name = names.unused("", painter.data.classes[class_id].name, number)
            section = class_id, part, sampled(len(part), len(every_row), "box")
            files[name] = _file(partial(crop_sheet, painter, [section]))
    return files


class _Names:
    """Makes file names from a dataset's text that stay below a folder and differ from another."""

    def __init__(self) -> None:
        self._taken: dict[str, int] = {}

    def unused(self, folder: str, text: str, ending: str = "") -> str:
        stem = (f"{_component(folder)}/" if folder else "") + _component(text) + ending
        name, key = stem, stem.casefold()  # some file systems ignore case
        while name.casefold() in self._taken:
            self._taken[key] += 1
            name = f"{stem}~{self._taken[key]}"
        self._taken[name.casefold()] = 1
        return f"{name}.jpg"


def _component(text: str) -> str:
    return safe_name(text.encode(errors="replace")[:_LONGEST_STEM].decode(errors="ignore"))
