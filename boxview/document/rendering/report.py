"""The HTML report: one file with no scripts, which asks the network for nothing."""

from __future__ import annotations

import base64
import os
from collections.abc import Iterable, Iterator
from html import escape

from msgspec.structs import replace
from PIL import Image

from boxview.analysis.checks import ProblemGroup, RepeatedPicture
from boxview.analysis.query import Matches
from boxview.analysis.statistics import Statistics, statistics
from boxview.document.inspection import PIXELS, Inspection
from boxview.document.rendering import plots
from boxview.document.rendering.painter import Painter, encoded, rows_by_class, sampled, spread
from boxview.files.paths import shown
from boxview.files.state import resource
from boxview.model.arrays import Ints
from boxview.version import __version__

_LISTED_PROBLEMS = 50  # of each kind
_PICTURED_PROBLEMS, _PICTURED_PAIRS = 10, 4
_CHARTED_CLASSES = 20
_SAMPLE_IMAGES, _IMAGE_SIDE = 12, 400
_SAMPLE_CROPS, _ALL_CROPS, _CROP_SIDE = 20, 1600, 112
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def report_html(
    inspection: Inspection,
    matches: Matches,
    query: str,
    painter: Painter,
    limit: int | None,
    whole_images: bool,
) -> str:
    source, problems = inspection.document.source, inspection.problems
    colours = {class_id: painter.colour(class_id) for class_id in painter.data.classes.order}
    figures = statistics(painter.data, matches, colours)
    kept = [(group, problems.matching(group, matches)) for group in problems.groups]
    kept = [(group, positions) for group, positions in kept if len(positions)]
    title = escape(os.path.basename(inspection.document.request.path))
    if os.path.isfile(inspection.document.request.path):
        title = escape(os.path.basename(source.layout.root)) + " / " + title
    filtered = f" · filter <code>{escape(query)}</code>" if query else ""
    parts = [
        '<!doctype html><html lang="en"><head><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{title} · boxview report</title>",
        f"<style>{resource('report.css').read_text(encoding='utf-8')}</style></head><body>",
        f'<h1>{title}</h1><p class="faint">{escape(source.reading.description)}{filtered}</p>',
        *(f'<p class="notice">{escape(notice)}</p>' for notice in source.layout.notices),
        _totals(figures, kept),
        *_problems(inspection, painter, kept),
        *_statistics(figures),
        *(
            _images(painter, painter.data.images.among(matches.images), limit)
            if whole_images
            else ()
        ),
        *_crops(painter, limit),
        f'<footer class="faint">Made by boxview {__version__}</footer></body></html>\n',
    ]
    return "\n".join(parts)


def _totals(figures: Statistics, kept: list[tuple[ProblemGroup, Ints]]) -> str:
    totals = {
        "Images": figures.images,
        "Boxes": figures.boxes,
        "Classes in use": sum(bar.count > 0 for bar in figures.classes.bars),
        "Images with no box": figures.empty_images,
        "Errors": sum(len(each) for group, each in kept if group.severity == "error"),
        "Warnings": sum(len(each) for group, each in kept if group.severity == "warning"),
    }
    cells = "".join(f"<div>{name}<b>{count:,}</b></div>" for name, count in totals.items())
    return f'<div class="totals">{cells}</div>'


def _problems(
    inspection: Inspection, painter: Painter, kept: list[tuple[ProblemGroup, Ints]]
) -> Iterator[str]:
    yield "<h2>Problems</h2>"
    if PIXELS not in inspection.problems.sources:
        yield '<p class="faint">The images were not searched for damage or repeats.</p>'
    if not kept:
        yield "<p>None found.</p>"
    root = inspection.document.source.layout.root
    for group, positions in kept:
        yield (
            f"<details{' open' * (len(positions) <= _PICTURED_PROBLEMS)}><summary>"
            f'<span class="{group.severity}">{group.severity}</span> {escape(group.title)} '
            f'<span class="faint">{len(positions):,} · {escape(group.kind)}</span></summary>'
        )
        rows = group.findings.rows[positions[:_PICTURED_PROBLEMS]]
        if (rows >= 0).all():
            yield from _crop_grid(painter, rows)
        elif pairs := _repeated_pictures(group, positions[:_PICTURED_PAIRS]):
            pictures = (painter.image(image, _IMAGE_SIDE) for image in pairs)
            yield from _grid(painter, "images", pictures, pairs)
        yield "<table>"
        for position in positions[:_LISTED_PROBLEMS].tolist():
            problem, words = inspection.located(group[position])
            place = shown(problem.file, root) if problem.file else ""
            place += f":{problem.line}" if problem.line else f" · {words}" if words else ""
            yield f'<tr><td>{escape(problem.message)}<td class="faint">{escape(place)}'
        yield "</table>"
        if (more := len(positions) - _LISTED_PROBLEMS) > 0:
            yield f'<p class="faint">… and {more:,} more; <code>boxview check</code> lists all.</p>'
        yield "</details>"


def _repeated_pictures(group: ProblemGroup, positions: Ints) -> list[int]:
    """Return each original followed by its copy."""
    return [
        image
        for problem in map(group.__getitem__, positions.tolist())
        if isinstance(problem, RepeatedPicture) and problem.image_index is not None
        for image in (problem.original, problem.image_index)
    ]


def _statistics(figures: Statistics) -> Iterator[str]:
    commonest = sorted(figures.classes.bars, key=lambda bar: -bar.count)[:_CHARTED_CLASSES]
    classes = replace(figures.classes, bars=commonest)
    if len(commonest) < len(figures.classes.bars):
        classes = replace(classes, title=f"{classes.title}, the {len(commonest)} commonest")
    histograms = figures.sizes, figures.aspects, figures.boxes_per_image
    cards = [
        (classes.title, plots.bar_chart(classes)),
        ("Boxes per class and split", _class_table(figures)),
        *((chart.title, plots.histogram(chart)) for chart in histograms),
        ("Box centres", plots.heat_map("Box centres", figures.centres)),
        *((chart.title, plots.bar_chart(chart)) for chart in (figures.splits, figures.image_sizes)),
    ]
    yield '<h2>Statistics</h2><div class="cards">'
    yield from (f"<section><h3>{title}</h3>{body}</section>" for title, body in cards)
    yield "</div>"


def _class_table(figures: Statistics) -> str:
    heads = "".join(f"<th>{escape(bar.label)}" for bar in figures.splits.bars)
    rows = "".join(
        f"<tr><td>{_swatch(bar.colour or '')}{escape(bar.label)}"
        + "".join(f"<td>{count:,}" for count in (*counts, bar.count))
        for bar, counts in zip(figures.classes.bars, figures.class_by_split.tolist(), strict=True)
    )
    return f'<div class="counts"><table><tr><th>class{heads}<th>all{rows}</table></div>'


def _images(painter: Painter, images: Ints, limit: int | None) -> Iterator[str]:
    sample = spread(images, limit or _SAMPLE_IMAGES).tolist()
    yield f"<h2>Images {_share(len(sample), len(images), 'image')}</h2>"
    pictures = (painter.image(image, _IMAGE_SIDE) for image in sample)
    yield from _grid(painter, "images", pictures, sample)


def _crops(painter: Painter, limit: int | None) -> Iterator[str]:
    classes = rows_by_class(painter.data, painter.boxes)
    if classes:
        yield "<h2>Crops</h2>"
    for class_id, rows in classes.items():
        sample = spread(rows, limit or max(min(_SAMPLE_CROPS, _ALL_CROPS // len(classes)), 2))
        name = _swatch(painter.colour(class_id)) + escape(painter.data.classes[class_id].name)
        yield f"<h3>{name} {_share(len(sample), len(rows), 'box')}</h3>"
        yield from _crop_grid(painter, sample)


def _crop_grid(painter: Painter, rows: Ints) -> Iterator[str]:
    images = painter.data.boxes.image[rows].tolist()
    return _grid(painter, "crops", painter.crops(rows, _CROP_SIDE), images)


def _grid(
    painter: Painter, style: str, pictures: Iterable[Image.Image], images: list[int]
) -> Iterator[str]:
    yield f'<div class="{style}">'
    for picture, image in zip(pictures, images, strict=True):
        painter.progress.report("Drawing")
        name = escape(painter.data.images.name(image))
        content = base64.b64encode(encoded(picture, quality=75)).decode()
        yield (
            f'<figure title="{name}"><img alt="{name}" src="data:image/jpeg;base64,{content}">'
            f"<figcaption>{name}</figcaption></figure>"
        )
    yield "</div>"


def _share(shown_count: int, total: int, noun: str) -> str:
    return f'<span class="faint">{sampled(shown_count, total, noun)}</span>'


def _swatch(colour: str) -> str:
    return f'<i style="background:{colour}"></i>'
