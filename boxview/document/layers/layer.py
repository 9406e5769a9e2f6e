"""Laying a listing of annotations over a dataset: its images, notation, scores and classes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct

from boxview.analysis.matching import Pairs, overlapping
from boxview.assist.names import is_model
from boxview.document.document import Document
from boxview.document.layers.classes import ClassMapping, ClassMatcher
from boxview.document.layers.images import ImageMatch, ImageMatcher
from boxview.document.layers.options import Candidate, Doubt, PredictionOptions, confirm_first
from boxview.document.loading import load
from boxview.files.paths import absolute
from boxview.formats.discovery.layout import UnknownColumns
from boxview.formats.names.reading import given_names
from boxview.formats.options import Options
from boxview.formats.predictions.listing import (
    UNIT,
    ClassKey,
    Context,
    Listing,
    Variant,
    Where,
    scaled,
)
from boxview.formats.predictions.registry import list_dataset, read_predictions
from boxview.model import geometry, limits
from boxview.model.arrays import NONE, Bools, Floats, Ints, unique
from boxview.model.boxes import BoxTable
from boxview.model.classes import ClassTable
from boxview.model.dataset import Dataset
from boxview.model.errors import BoxviewError, counted, some_of
from boxview.model.forms import Form
from boxview.model.images import ImageFlag
from boxview.model.notation import NOTATIONS
from boxview.model.problem import Problem
from boxview.model.progress import Progress

if TYPE_CHECKING:
    from boxview.assist.detecting import ModelRun

_MOST_LISTED = 1000  # problems of one cause
_LEAST_INSIDE = 0.6  # the share of boxes within their image, below which a notation is suspect
_WITNESSES = 3000  # the surest boxes, which are enough to judge a reading by


class Layer(Struct):
    """A second set of annotations over a Document's images."""

    path: str  # or a name, where there is no file
    options: PredictionOptions
    data: Dataset  # its labels are indices into the keys of classes
    classes: ClassMapping
    listed: Bools  # the images that the source speaks of, with or without boxes
    covered: Bools  # those that it is taken to have seen: most leave out images with no box
    unknown: dict[str, int]  # how many boxes were left out, by image that the dataset lacks
    scored: bool  # False for a second set of labels
    description: str  # how it was read
    notes: list[str]  # worth knowing
    problems: list[Problem]  # bad rows, and what did not match
    boxed: bool = True  # its source states boxes, and not only shapes


def read_layer(
    document: Document, path: str, options: PredictionOptions, progress: Progress
) -> Layer:
    """Read predictions or any dataset, or run a model. Any thread may, while no edit is made."""
    if is_model(path):
        run = model_run(document, path, options)
        run.predict(run.wanted.tolist(), progress)
        return model_layer(document, run.listing(), options)
    path, source, asked = absolute(path), document.source, document.request.options
    images = ImageMatcher(document.data.images, source.file_ids())
    context = Context(
        source, lambda name: bool(images.called(name)), options.notation, asked.encoding, progress
    )
    if (listing := read_predictions(path, context)) is None:
        origin = source.reading.settled.voc_origin or asked.voc_origin
        own = Options(notation=options.notation, voc_origin=origin, encoding=asked.encoding)
        own = Options(annotator=asked.annotator).over(own)
        try:
            other = load(path, own, progress)
        except UnknownColumns:  # the option may be meant for this table too, or for it alone
            other = load(path, Options(columns=asked.columns).over(own), progress)
        listing = list_dataset(path, other.source)
    progress.report("Matching the predictions")
    return place(document, listing, options, images)


def model_run(document: Document, name: str, options: PredictionOptions) -> ModelRun:
    from boxview.assist.detecting import ModelRun

    data, given = document.data, given_names(Options.checked(names=options.names))
    return ModelRun(name, data.images, data.classes, given)


def model_layer(document: Document, listing: Listing, options: PredictionOptions) -> Layer:
    """A model lists every image that it has seen, so the others do not count against it."""
    layer = place(document, listing, options)
    layer.covered = layer.listed
    return layer


def place(
    document: Document,
    listing: Listing,
    options: PredictionOptions,
    images: ImageMatcher | None = None,
) -> Layer:
    """Match a listing's images and classes with the Document's. Raises Doubt."""
    data, placer = document.data, _Placer(document, listing)
    own = [data.classes[each] for each in data.classes.order]
    if own and not any(entry.named for entry in own):  # no names to compare
        listing.class_keys = [
            k if k.number is None else ClassKey(k.number) for k in listing.class_keys
        ]
    images = images or ImageMatcher(data.images, document.source.file_ids())
    variants = [each for each in listing.variants if options.score in (None, each.score_at)]
    variants = variants or listing.variants
    match = images.match(
        listing.image_keys, options.images, lambda m: max(placer.hits(m, v) for v in variants)
    )
    match = placer.without_repeats(match, images)
    variant = placer.notation(match, variants, named=options.notation is not None)
    found, scale = placer.scales(match, variant)
    unknown = placer.report_images(match, variant, found, scale)
    scored = listing.needs_scores or not np.isnan(variant.score).all() or not len(listing.image)
    layer = placer.dataset(match, variant, scored)

    sure = _surest(layer.boxes.score)
    pairs = _on_labels(data.boxes, layer.boxes.image[sure], layer.boxes.edges[sure])
    labels = layer.boxes.label[sure[pairs.first]].tolist(), data.boxes.label[pairs.second].tolist()
    first = int(found.max(initial=NONE))
    ids = next((each for each in images.ids if first in each.images.values()), None)
    matcher = ClassMatcher(
        listing.class_keys,
        data.classes,
        (ids or images.ids[0]).classes if images.ids else {},
        given_names(Options.checked(names=options.names)) or listing.names,
        Counter(zip(*labels, strict=True)),
    )
    usual = listing.numberings
    if match.ids and usual[0] == "ids" and not options.names:  # as pycocotools would read them
        usual = usual[:1]
    classes = matcher.mapping(options, unique(layer.boxes.label).tolist(), usual)

    listed = np.isin(np.arange(len(data.images)), found)
    covered = placer.covered(match, listed)
    manner = [listing.title]
    if len(listing.variants) > 1 or variant.score_at:
        manner.append(_words(variant))
    description = ", ".join(manner) + f"; images matched {match.words}" * bool(listing.image_keys)
    problems = sorted(placer.problems, key=lambda p: (p.severity, p.file or "", p.line or 0))
    notes = [*listing.notes, *placer.notes, *classes.notes]
    return Layer(
        listing.path, options, layer, classes, listed, covered, unknown, scored, description,
        notes, problems, listing.boxed,
    )  # fmt: skip


class _Placer:
    def __init__(self, document: Document, listing: Listing) -> None:
        self.notes: list[str] = []
        self.problems = list(listing.problems)
        self._data, self._listing = document.data, listing
        self._readable: Bools = listing.image != NONE
        self._normalized = document.source.reading.normalized
        self._narrowed = bool(document.request.options.split)
        self._stated = np.array([key.size for key in listing.image_keys]).reshape(-1, 2)
        self._sure = _surest(listing.variants[0].score)

    def scales(self, match: ImageMatch, variant: Variant) -> tuple[Ints, Floats]:
        """Return each key's image, without those whose size it would take, and its scale."""
        table, normalized = self._data.images, variant.notation.normalized
        size = np.vstack([table.size, [1, 1]])[match.images]
        nominal = np.append(table.flagged(ImageFlag.NOMINAL_SIZE), False)[match.images]
        stated = (self._stated > 0).all(axis=1) & (match.images != NONE)
        # Sides that are merely swapped tell of a rotated photo, not of a resized one.
        stated &= (self._stated != size[:, ::-1]).any(axis=1) | nominal
        stated &= ~nominal | self._normalized
        scale = size / np.where(stated[:, None], self._stated, size)
        lost = nominal & (normalized != self._normalized) & ~stated
        return np.where(lost, NONE, match.images), size.astype(float) if normalized else scale

    def _on_images(
        self, match: ImageMatch, variant: Variant, rows: Ints | slice
    ) -> tuple[Ints, Floats]:
        """Return the rows' images, or NONE, and their edges in those images' pixels."""
        images, scale = self.scales(match, variant)
        keys, edges = self._listing.image[rows], variant.edges[rows]
        if (scale != 1).any():
            edges = edges * np.tile(scale, 2).take(keys, 0)
        return np.append(images, NONE)[keys], edges

    def hits(self, match: ImageMatch, variant: Variant) -> int:
        return len(_on_labels(self._data.boxes, *self._on_images(match, variant, self._sure)))

    def notation(self, match: ImageMatch, variants: Sequence[Variant], *, named: bool) -> Variant:
        """Take the first variant whose boxes lie within their images. Raises Doubt."""
        question, usual = "Cannot tell how the predictions write a box.", variants[0]
        if not match.placed or not len(self._sure):
            return usual
        if len(variants) > 1:
            fitting = self._fitting(match, variants)
            usual, candidates = fitting[0], [self._candidate(match, each) for each in fitting]
            confirm_first(question, candidates, conventional=usual.notation.key == "yolo")
        if self._share_inside(match, usual) >= _LEAST_INSIDE:
            return usual
        sign = (
            f"Read as {usual.notation.key} ({' '.join(usual.notation.fields)}), many boxes are "
            "inverted, tiny or outside their image."
        )
        if self._listing.needs_scores and not named:  # a format with a notation of its own
            numbers = usual.notation.from_edges(usual.edges, UNIT)
            every = [Variant(n, n.to_edges(numbers, UNIT), usual.score) for n in NOTATIONS.values()]
            if (
                self._share_inside(match, (fitting := self._fitting(match, every))[0])
                >= _LEAST_INSIDE
            ):
                raise Doubt(sign, [self._candidate(match, each) for each in (*fitting, usual)])
        self._warn(f"{sign} Choose another notation if that is wrong.")
        return usual

    def _fitting(self, match: ImageMatch, variants: Sequence[Variant]) -> list[Variant]:
        shares = [self._share_inside(match, each) for each in variants]
        return [v for v, share in zip(variants, shares, strict=True) if share >= max(shares) - 0.1]

    def _candidate(self, match: ImageMatch, variant: Variant) -> Candidate:
        options = {"notation": variant.notation.key, "score": variant.score_at}
        return Candidate(
            _words(variant), {k: v for k, v in options.items() if v}, self.hits(match, variant)
        )

    def _share_inside(self, match: ImageMatch, variant: Variant) -> float:
        image, edges = self._on_images(match, variant, self._sure)
        edges, sizes = edges[image != NONE], self._data.images.size[image[image != NONE]]
        inside = geometry.overshoot(edges, sizes) <= 0.05 * sizes.max(axis=1, initial=0)
        inside &= (geometry.extents(edges) > 0).all(axis=1) & (edges > 1.01).any(axis=1)
        return float(inside.mean()) if len(inside) else 1

    def without_repeats(self, match: ImageMatch, matcher: ImageMatcher) -> ImageMatch:
        """Two keys for one image are two splits or two runs, which must never be added up."""
        keys, images = self._listing.image_keys, match.images.copy()
        shared = (images != NONE) & (np.bincount(images + 1)[images + 1] > 1)
        claims: dict[int, list[int]] = {}
        for key in np.flatnonzero(shared).tolist():
            claims.setdefault(int(images[key]), []).append(key)
        repeats = []
        for image, rivals in claims.items():
            fits = {key: matcher.fit(str(keys[key]), keys[key].split, image)[:3] for key in rivals}
            first, *others = (key for key in rivals if fits[key] == max(fits.values()))
            if was := keys[first].where:
                other = was.file if was.line is None else f"line {was.line}"
                name = self._data.images.name(image)
                why = f"The image {name} is repeated: {other} has it too. Give one run at a time."
                self.problems += [(keys[key].where or was).fault(why) for key in others]
                repeats += others
            images[rivals] = NONE
            images[first] = image if was or not others else NONE
        if repeats:
            self._readable &= ~np.isin(self._listing.image, repeats)
        return ImageMatch(match.key, match.words, images, ids=match.ids)

    def dataset(self, match: ImageMatch, variant: Variant, scored: bool) -> Dataset:
        listing, (image, edges) = self._listing, self._on_images(match, variant, slice(None))
        score = self._scores(variant.score) if scored else np.ones(len(image))
        if not (sane := np.abs(edges) <= limits.COORDINATE).all():
            self._refuse(np.any(~sane, axis=1), "A number of the box is missing or far too large.")
        usable = (image != NONE) & self._readable
        kept: Bools | slice = slice(None) if usable.all() else usable
        boxes = BoxTable(
            image[kept],
            edges[kept],
            listing.label[kept],
            score=score[kept],
            kind=0 if listing.kind is None else listing.kind[kept],
            attributes=0 if listing.attributes is None else listing.attributes[kept],
            record=np.flatnonzero(usable),
        )
        layer = Dataset(self._data.images, boxes, ClassTable(), listing.pool)
        if (forms := listing.forms) is not None and boxes.kind.any():
            keys, scale = listing.image, self.scales(match, variant)[1]

            def read(rows: Sequence[int]) -> list[Form]:
                records = boxes.record[list(rows)]
                return [*map(scaled, forms(records.tolist()), scale[keys[records]])]

            layer.forms.read = read
        return layer

    def _scores(self, score: Floats) -> Floats:
        self._refuse(np.isnan(score), "The prediction has no score.")
        outside = (score < 0) | (score > 1)
        if not self._listing.strict and outside.sum() >= max(3, 0.5 * len(score)):
            percent = np.nanmin(score) >= 0 and np.nanmax(score) <= 100
            how = "read as percentages" if percent else "squeezed into that range, in their order"
            self.notes.append(f"Most scores are not between 0 and 1. They were {how}.")
            result: Floats = score / 100 if percent else 0.5 + np.arctan(score) / np.pi
            return result
        self._refuse(outside, "The score {:g} is outside 0 to 1.", score)
        return score

    def _refuse(self, faulty: Bools, why: str, values: Floats | None = None) -> None:
        rows = np.flatnonzero(faulty & self._readable)
        self._readable &= ~faulty
        for row in rows[:_MOST_LISTED].tolist():
            text = why if values is None else why.format(values[row])
            self.problems.append(self._listing.where(row).fault(text))
        if (more := len(rows) - _MOST_LISTED) > 0:
            self.problems.append(
                Where(self._listing.path).fault(f"{more:,} more rows have that fault.")
            )

    def report_images(
        self, match: ImageMatch, variant: Variant, found: Ints, scale: Floats
    ) -> dict[str, int]:
        """Tell of the images that are unknown, unsized or resized, and return the first."""
        listing, table, keys = self._listing, self._data.images, self._listing.image_keys
        counts = np.bincount(listing.image[self._readable], minlength=len(keys)).tolist()
        unknown = [
            k for k in np.flatnonzero(match.images == NONE).tolist() if counts[k] or listing.strict
        ]
        if unknown and not match.placed:
            ours = some_of([*map(table.name, table.order.tolist())]) or "no images"
            raise BoxviewError(
                f"Every image in {listing.path} is unknown. It is for "
                f"{some_of([str(keys[key]) for key in unknown])}, but the dataset has {ours}. "
                "Open the dataset and split that it was made for."
            )
        firsts = np.zeros(len(keys) + 1, dtype=np.int64)
        if unknown:
            firsts[listing.image[::-1]] = np.arange(len(listing.image))[::-1]
        place = "the chosen split" if self._narrowed else "the dataset"
        for key in unknown[:_MOST_LISTED]:
            lost = f", so its {counted(counts[key], 'prediction')} cannot be used" * bool(
                counts[key]
            )
            why = f"Unknown image “{keys[key]}”: {place} has none, or several, called that{lost}."
            self.problems.append((keys[key].where or listing.where(int(firsts[key]))).warning(why))
        if (more := len(unknown) - _MOST_LISTED) > 0:
            self._warn(f"{more:,} more images are unknown.")
        if unsized := [*map(table.name, match.images[found != match.images].tolist())]:
            why = (
                f"{counted(len(unsized), 'image')} left out, as pixels and normalized numbers "
                f"cannot be compared without the image's size: {some_of(unsized)}. "
                "Say where the images are (--images)."
            )
            if (found == NONE).all():
                raise BoxviewError(f"{listing.path}: {why}")
            self._warn(why)
        resized = (scale != 1).any(axis=1) & (found != NONE) & (not variant.notation.normalized)
        if count := int((resized & ~table.flagged(ImageFlag.NOMINAL_SIZE)[found]).sum()):
            self.notes.append(
                f"Scaled: the boxes of {counted(count, 'image')} with another size here."
            )
        return {str(keys[key]): counts[key] for key in unknown}

    def covered(self, match: ImageMatch, listed: Bools) -> Bools:
        """Return the splits that the listing touches, without the images that it cannot fit."""
        table = self._data.images
        named = np.isin(np.arange(len(table)), match.images)
        covered = np.isin(table.split, table.split[named]) | self._narrowed | (not named.any())
        covered &= table.alive
        if self._listing.strict and (absent := np.flatnonzero(covered & ~named).tolist()):
            names = some_of([*map(table.name, absent)], 10)
            self._warn(
                f"Missing ids: there is no row for {counted(len(absent), 'image')}: {names}."
            )
        result: Bools = covered & (listed | ~named)
        return result

    def _warn(self, message: str) -> None:
        self.problems.append(Where(self._listing.path).warning(message))


def _words(variant: Variant) -> str:
    return variant.notation.key + f", score {variant.score_at}" * bool(variant.score_at)


def _surest(score: Floats) -> Ints:
    thinned = np.arange(0, len(score), max(len(score) // (20 * _WITNESSES), 1))
    return np.sort(thinned[np.argsort(-score[thinned], kind="stable")[:_WITNESSES]])


def _on_labels(labels: BoxTable, image: Ints, edges: Floats) -> Pairs:
    """Pair positions in the arrays with the label that each lies on. Images may be NONE."""
    placed = np.flatnonzero(image != NONE)
    table = BoxTable(image[placed], edges[placed], 0, record=placed)
    rows = np.flatnonzero(labels.alive & np.isin(labels.image, table.image))
    pairs = overlapping(table, table.living(), labels, rows, 0.5).best_of_first()
    return Pairs(table.record[pairs.first], pairs.second, pairs.overlap)
