"""Laying a file of predictions onto a dataset: its images, notation, scores and classes."""

from __future__ import annotations

from collections import Counter

import numpy as np
from msgspec import Struct, field

from boxview.document.document import Document
from boxview.document.loading import load
from boxview.document.predictions.classes import ClassMapping, ClassMatcher
from boxview.document.predictions.evidence import choose, on_labels, witnesses
from boxview.document.predictions.images import ImageIndex, ImageMatch
from boxview.document.predictions.options import PredictionOptions
from boxview.files.paths import absolute
from boxview.formats.base import Source
from boxview.formats.name_lists import given_names
from boxview.formats.options import Options
from boxview.formats.predictions.file import UNMATCHED_PREDICTION, PredictionFile, Variant, Where
from boxview.formats.predictions.keys import id_spaces
from boxview.formats.predictions.read import Context, from_dataset, read_predictions
from boxview.model import geometry, limits
from boxview.model.arrays import Floats, Ints, Mask, different
from boxview.model.boxes import BoxTable
from boxview.model.dataset import Dataset
from boxview.model.errors import BoxviewError, counted, some_of
from boxview.model.images import ImageFlag
from boxview.model.notation import notation_named
from boxview.model.problem import Problem
from boxview.model.progress import Progress

_MOST_LISTED = 1000  # problems of one cause


class Placement(Struct):
    file: PredictionFile
    options: PredictionOptions
    boxes: BoxTable  # its labels are indices into the file's class keys
    classes: ClassMapping
    covered: Mask  # the images that the model is taken to have seen
    scored: bool  # False for a second set of labels
    description: str  # how the file was read
    notes: list[str] = field(default_factory=list)  # guesses worth knowing
    problems: list[Problem] = field(default_factory=list)  # bad rows, and what did not match


def read_and_place(
    document: Document, data: Dataset, path: str, options: PredictionOptions, progress: Progress
) -> Placement:
    """Off the thread that edits, pass a snapshot as data."""
    path = absolute(path)
    index, asked = ImageIndex(data.images), document.request.options
    notation = None if options.notation is None else notation_named(options.notation)
    context = Context(document.source, lambda n: bool(index.called(n)), notation, asked.encoding)
    file = read_predictions(path, context, progress)
    if file is None:
        origin = document.source.reading.settled.voc_origin or asked.voc_origin
        own = Options(notation=options.notation, voc_origin=origin, encoding=asked.encoding)
        other = load(path, own, progress).source
        if not other.layout.has_labels:
            raise BoxviewError(f"{path} holds images, but no predictions or labels. Use another.")
        file = from_dataset(path, other)
    progress.report("Matching the predictions")
    return place(document, data, file, options, index)


def place(
    document: Document,
    data: Dataset,
    file: PredictionFile,
    options: PredictionOptions,
    index: ImageIndex | None = None,
) -> Placement:
    placer = _Placer(document.source, data, file)
    spaces = id_spaces(document.source)
    match, variant = placer.choose(
        (index or ImageIndex(data.images)).matches(file.image_keys, spaces)
    )
    image, edges = placer.on_images(match, variant, slice(None))
    placer.report_images(match, variant, image, narrowed=bool(document.request.options.split))
    placer.refuse_repeats(match)
    scored = file.needs_scores or not np.isnan(variant.score).all() or not len(image)
    score = placer.scores(variant) if scored else np.ones(len(image))
    if max(edges.max(initial=0), -edges.min(initial=0)) > limits.COORDINATE:
        placer.refuse(np.abs(edges).max(axis=1) > limits.COORDINATE, "A number is far too large.")
    usable = (image >= 0) & placer.readable
    kept: Mask | slice = slice(None) if usable.all() else usable
    boxes = BoxTable(image[kept], edges[kept], file.label[kept], score=score[kept])
    placer.report_fit(boxes, variant)

    sure = witnesses(boxes.score)
    pairs = on_labels(data.boxes, boxes.image[sure], boxes.edges[sure]).best_of_first()
    labels = boxes.label[sure[pairs.first]].tolist(), data.boxes.label[pairs.second].tolist()
    names = given_names(Options.checked(names=options.names)) or file.names
    homes = [s for s in spaces if len(boxes) and boxes.image[0] in s.images.values()]
    space = match.space or next(iter(homes or spaces), None)
    matcher = ClassMatcher(file, data.classes, space, names, Counter(zip(*labels, strict=True)))
    used = np.bincount(boxes.label, minlength=len(file.class_keys)) > 0
    classes = matcher.mapping(options, used.tolist())
    covered = placer.covered(match, variant, every=bool(document.request.options.split))
    manner = ", ".join(filter(None, [file.title, variant.notation.key, variant.words]))
    description = manner if len(file.variants) > 1 or variant.words else file.title
    return Placement(
        file,
        options,
        boxes,
        classes,
        covered,
        scored,
        f"{description}; images matched {match.words}" if file.image_keys else description,
        [*file.notes, *placer.notes, *classes.notes],
        sorted(placer.problems, key=lambda p: (p.severity, p.file or "", p.line or 0)),
    )


class _Placer:
    def __init__(self, source: Source, data: Dataset, file: PredictionFile) -> None:
        self.data, self.file = data, file
        self.notes: list[str] = []
        self.problems = list(file.problems)
        self.readable: Mask = file.image >= 0
        self._normalized = source.reading.normalized
        self._stated = np.array([key.size for key in file.image_keys]).reshape(-1, 2)

    def choose(self, matches: list[ImageMatch]) -> tuple[ImageMatch, Variant]:
        variants = self.file.variants
        if len(matches) == len(variants) == 1:
            return matches[0], variants[0]
        rows = witnesses(variants[0].score)

        def hits(match: ImageMatch, variant: Variant) -> int:
            image, edges = self.on_images(match, variant, rows)
            return len(different(on_labels(self.data.boxes, image, edges).first))

        found = [max(hits(match, variant) for variant in variants) for match in matches]
        placed = [0 if match.guess else int((match.images >= 0).sum()) for match in matches]
        # A guess needs more than chance gives, unless the labels leave nothing to judge by.
        for place, match in enumerate(matches):
            if match.guess and found[place] < max(min(3, len(rows)), 0.1 * len(rows)):
                found[place] = 0
        firm = not any(match.space for match in matches[1:]) and "," not in matches[0].words
        chosen = choose(placed, found, firm=firm and placed[0] > 0)
        if not placed[0] and any(found):
            chosen = int(np.argmax(found))
        match = matches[chosen]
        fits = [self._share_inside(*self.on_images(match, each, rows)) for each in variants]
        found = [hits(match, variant) for variant in variants]
        plausible = [i for i, fit in enumerate(fits) if fit >= max(fits) - 0.1]
        if max(found) >= max(3, 2 * max(found[i] for i in plausible)):
            plausible = [int(np.argmax(found))]
        best = max(plausible, key=lambda i: (found[i], round(fits[i], 2)))
        if len(plausible) > 1 and not found[best] and (best or not variants[0].notation.normalized):
            keys = " or ".join(dict.fromkeys(variants[i].notation.key for i in plausible))
            self.notes.append(
                f"The rows could be {keys}, and no label tells which. They were read as "
                f"{variants[best].notation.key}; choose the notation if the boxes look wrong."
            )
        return match, variants[best]

    def on_images(
        self, match: ImageMatch, variant: Variant, rows: Ints | slice
    ) -> tuple[Ints, Floats]:
        """Return the rows' images, -1 for none, and their edges in those images' pixels."""
        images, scale = self._scales(match, variant)
        keys, edges = self.file.image[rows], variant.edges[rows]
        if (scale != 1).any():
            edges = edges * np.tile(scale, 2).take(keys, 0)
        return np.append(images, -1)[keys], edges

    def _scales(self, match: ImageMatch, variant: Variant) -> tuple[Ints, Floats]:
        """Return each key's image, without those whose size it would take, and its scale."""
        table, normalized = self.data.images, variant.notation.normalized
        size = np.vstack([table.size, [1, 1]])[match.images]
        nominal = np.append(table.flagged(ImageFlag.NOMINAL_SIZE), False)[match.images]
        stated = (self._stated > 0).all(axis=1) & (match.images >= 0)
        # Sides that are merely swapped tell of a rotated photo, not of a resized one.
        stated &= (self._stated != size[:, ::-1]).any(axis=1) | nominal
        stated &= ~nominal | self._normalized
        scale = size / np.where(stated[:, None], self._stated, size)
        lost = nominal & (normalized != self._normalized) & ~stated
        return np.where(lost, -1, match.images), size.astype(float) if normalized else scale

    def _share_inside(self, image: Ints, edges: Floats) -> float:
        edges, sizes = edges[image >= 0], self.data.images.size[image[image >= 0]]
        inside = geometry.overshoot(edges, sizes) <= 0.05 * sizes.max(axis=1, initial=0)
        inside &= (geometry.extents(edges) > 0).all(axis=1)
        return float(inside.mean()) if len(inside) else 1

    def scores(self, variant: Variant) -> Floats:
        score = variant.score
        self.refuse(np.isnan(score), "The prediction has no score.")
        outside = (score < 0) | (score > 1)
        if self.file.any_scale and outside.sum() >= max(3, 0.5 * len(score)):
            percent = np.nanmin(score) >= 0 and np.nanmax(score) <= 100
            how = "read as percentages" if percent else "squeezed into that range, in their order"
            self.notes.append(f"Most scores are not between 0 and 1. They were {how}.")
            result: Floats = score / 100 if percent else 0.5 + np.arctan(score) / np.pi
            return result
        self.refuse(outside, "The score {score:g} is outside 0 to 1.", score)
        return score

    def refuse(self, faulty: Mask, why: str, score: Floats | None = None) -> None:
        rows = np.flatnonzero(faulty & self.readable)
        self.readable = self.readable & ~faulty
        for row in rows[:_MOST_LISTED].tolist():
            text = why if score is None else why.format(score=score[row])
            self.problems.append(self.file.where(row).fault(text))
        if len(rows) > _MOST_LISTED:
            more = f"{len(rows) - _MOST_LISTED:,} more rows have the same fault."
            self.problems.append(Where(self.file.path).fault(more))

    def refuse_repeats(self, match: ImageMatch) -> None:
        """Two files or rows for one image are two runs, which must not be added up."""
        keys, first = self.file.image_keys, dict[int, Where]()
        repeated = np.zeros(len(keys) + 1, dtype=bool)
        for index, (key, image) in enumerate(zip(keys, match.images.tolist(), strict=True)):
            if (
                key.where
                and image >= 0
                and (was := first.setdefault(image, key.where)) != key.where
            ):
                repeated[index] = True
                other = was.file if was.line is None else f"line {was.line}"
                name = self.data.images.name(image)
                why = f"The image {name} is repeated: {other} has it too. Give one run at a time."
                self.problems.append(key.where.fault(why))
        if repeated.any():
            self.readable = self.readable & ~repeated[self.file.image]

    def report_images(
        self, match: ImageMatch, variant: Variant, image: Ints, *, narrowed: bool
    ) -> None:
        file, table = self.file, self.data.images
        keys, (images, scale) = file.image_keys, self._scales(match, variant)
        counts = np.bincount(file.image[self.readable], minlength=len(keys))
        unknown = np.flatnonzero((match.images < 0) & ((counts > 0) | file.lists_every_image))
        if len(unknown) and (match.images < 0).all():
            raise BoxviewError(self._nothing_matches(unknown))
        firsts = np.zeros(len(keys) + 1, dtype=np.int64)
        firsts[file.image[::-1]] = np.arange(len(file.image))[::-1]
        for key in unknown[:_MOST_LISTED].tolist():
            where = keys[key].where or file.where(int(firsts[key]))
            lost = f", so its {counted(counts[key], 'prediction')} cannot be used" * bool(
                counts[key]
            )
            place = "the chosen split" if narrowed else "the dataset"
            self._warn(
                where,
                f"Unknown image “{keys[key]}”: {place} has none, or several, called that{lost}.",
            )
        if len(unknown) > _MOST_LISTED:
            self._warn(
                Where(file.path), f"{len(unknown) - _MOST_LISTED:,} more images are unknown."
            )
        if len(unsized := np.flatnonzero((images < 0) & (match.images >= 0))):
            names = some_of([table.name(each) for each in match.images[unsized].tolist()])
            why = (
                f"{counted(len(unsized), 'image')} left out, as pixels and normalized numbers "
                f"cannot be compared without the image's size: {names}. Say where the images are."
            )
            if (images < 0).all():
                raise BoxviewError(f"{file.path}: {why.removesuffix('.')} (--images).")
            self._warn(Where(file.path), why)
        resized = (scale != 1).any(axis=1) & (images >= 0) & (not variant.notation.normalized)
        if count := int((resized & ~table.flagged(ImageFlag.NOMINAL_SIZE)[images]).sum()):
            self.notes.append(
                f"The file gives {counted(count, 'image')} another size; the boxes were scaled."
            )

    def _nothing_matches(self, unknown: Ints) -> str:
        table = self.data.images
        theirs = some_of([str(self.file.image_keys[key]) for key in unknown.tolist()])
        ours = some_of([table.name(image) for image in range(len(table))])
        where = self.file.image_keys[unknown[0]].where
        place = f"{where.file}:{where.line}" if where and where.line else self.file.path
        return (
            f"{place}: Every image is unknown. The predictions are for {theirs}, but the dataset "
            f"has {ours or 'no images'}. Open the dataset and split that they were made for."
        )

    def report_fit(self, boxes: BoxTable, variant: Variant) -> None:
        rows = witnesses(boxes.score)
        image, edges = boxes.image[rows], boxes.edges[rows]
        if len(rows) and (edges <= 1.01).all() and not variant.notation.normalized:
            sign = "All boxes lie within one pixel, as if they were normalized"
        elif self._share_inside(image, edges) < 0.6:
            sign = "Many boxes are inverted or leave their image"
        else:
            return
        self._warn(
            Where(self.file.path),
            f"{sign}. They were read as {variant.notation.key} "
            f"({' '.join(variant.notation.fields)}); choose another notation if that is wrong.",
        )

    def covered(self, match: ImageMatch, variant: Variant, *, every: bool) -> Mask:
        """Return the splits that the file touches: most files leave out images with no box."""
        table, images = self.data.images, self._scales(match, variant)[0]
        named = np.zeros(len(table), dtype=bool)
        named[match.images[match.images >= 0]] = True
        covered = np.isin(table.split, table.split[named]) | every | (not named.any())
        if not covered.all():
            splits = [table.split_names[s] or "no split" for s in different(table.split[named])]
            self.notes.append(f"Only the images of {', '.join(splits)} have predictions and count.")
        if self.file.lists_every_image and len(absent := np.flatnonzero(covered & ~named)):
            names = some_of([table.name(image) for image in absent.tolist()], 10)
            why = f"Missing ids: there is no row for {counted(len(absent), 'image')}: {names}."
            self._warn(Where(self.file.path), why)
        covered[match.images[(images < 0) & (match.images >= 0)]] = False
        return covered

    def _warn(self, where: Where, message: str) -> None:
        message = f"{where.words}: {message}" if where.words else message
        self.problems.append(
            Problem(UNMATCHED_PREDICTION, "warning", message, where.file, where.line)
        )
