"""boxview eval"""

from __future__ import annotations

import os

import click
from msgspec.structs import replace

from boxview.analysis.metrics import FIGURES, IOU_TYPES, METRICS, UNCAPPED, Scores, Scoring, score
from boxview.cli.common import open_document, reading_options
from boxview.cli.predicting import (
    open_predictions,
    prediction_options,
    require_readable,
    skip_bad_option,
)
from boxview.cli.terminal import say, say_json, warn
from boxview.document.document import Document
from boxview.document.layers.images import ImageMatcher
from boxview.document.layers.options import PredictionOptions
from boxview.document.layers.predictions import Predictions
from boxview.document.loading import load
from boxview.files.stamp import LARGE_BYTES
from boxview.files.workers import early_start
from boxview.formats.codecs.coco import columns
from boxview.formats.options import Options
from boxview.model.errors import BoxviewError, counted, some_of
from boxview.model.problem import unread_records
from boxview.model.shapes import Kind

_DIGITS = 14  # so that a perfect score is 1, not 0.9999999999999998
_COMPARED = {"mask": "masks", "oriented": "oriented boxes", "keypoints": "keypoints"}
_EXAMPLES = """\b
Examples:
  boxview eval instances_val.json results.json
  boxview eval data.yaml runs/detect/val/labels --split val --json
  boxview eval VOC2007 results/VOC2007/Main --split test --metric voc07
"""


@click.command(epilog=_EXAMPLES)
@click.argument("path", type=click.Path())
@click.argument("predictions_path", metavar="[PREDICTIONS]", type=click.Path(), required=False)
@click.option(
    "--metric",
    type=click.Choice(list(METRICS)),
    default="coco",
    help="COCO's twelve figures (usual), or VOC's AP at 11 points or by area.",
)
@click.option(
    "--iou",
    type=float,
    metavar="T",
    help="The overlap that counts as found. Usually 0.50 to 0.95 for COCO, and 0.5 for VOC.",
)
@click.option(
    "--iou-type",
    type=click.Choice(list(IOU_TYPES)),
    default="box",
    help="What to compare: boxes (usual), masks and polygons, oriented boxes or keypoints.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@skip_bad_option
@prediction_options
@reading_options
def eval(
    path: str,
    predictions_path: str | None,
    metric: str,
    iou: float | None,
    iou_type: str,
    as_json: bool,
    skip_bad_rows: bool,
    how: PredictionOptions,
    options: Options,
) -> None:
    """Score a model's predictions against a dataset's labels."""
    if predictions_path is None:
        raise click.UsageError("Give PREDICTIONS, or a --model to make them.")
    if iou is not None and not 0 < iou <= 1:
        raise click.BadParameter("Give a number above 0 and at most 1.", param_hint="--iou")
    if iou_type == "keypoints" and metric != "coco":
        raise click.UsageError("Keypoints are scored only as COCO does. Leave --metric out.")
    with early_start(columns.__name__) as start_helpers:
        if os.path.isfile(predictions_path) and os.path.getsize(predictions_path) > LARGE_BYTES:
            start_helpers()
        predictions = open_predictions(_labels(path, options), predictions_path, how)
    _require_known_images(predictions, path, options)
    require_readable(predictions, skip_bad_rows=skip_bad_rows)
    if not predictions.judged.any():
        raise BoxviewError(
            f"The images that {predictions.name} is about have no labels in {path}, so there is "
            "nothing to score against. Use a labelled split."
        )
    scores = score(_scoring(predictions, metric, iou_type), metric, iou)
    turned = "oriented" in predictions.iou_types()
    if turned and iou_type == "box":
        warn("note: These scores compare upright boxes. Add --iou-type oriented for turned ones.")
    if scores.uncapped is not None:
        warn(
            "note: COCO's figures count only 100 predictions per image and class, and some images "
            f"have more. {UNCAPPED} counts them all."
        )
    if as_json:
        uncapped = scores.uncapped and {"uncapped": _figures(predictions, scores.uncapped)}
        say_json({"metric": metric, **(uncapped or {}), **_figures(predictions, scores)})
    else:
        predictions.iou = iou or predictions.iou
        compared = f", {_COMPARED[iou_type]}" if iou_type in _COMPARED else ""
        _print(
            predictions,
            scores.uncapped_first(),
            METRICS[metric] + compared + (f", IoU {iou:g}" if iou else ""),
            as_matched=iou_type == ("oriented" if turned else "box"),
        )


def _labels(path: str, options: Options) -> Document:
    document = open_document(path, options, list_problems=False)  # scoring needs no pictures
    if unread := unread_records(document.problems):
        warn(f"warning: {counted(len(unread), 'unreadable record')} left out, as in {unread[0]}")
    if (likely := document.source.reading.likely_notation) is not None:
        raise BoxviewError(
            f"The rows in {path} look like {likely}, not yolo, so the scores would be wrong. "
            f"Use --notation {likely}, or --notation yolo to insist."
        )
    return document


def _scoring(predictions: Predictions, metric: str, iou_type: str) -> Scoring:
    document = predictions.document
    scoring = predictions.scoring(document.data, areas=metric == "coco", iou_type=iou_type)
    if iou_type == "box":
        return scoring
    for boxes, where in ((document.data.boxes, "labels"), (predictions.boxes, "predictions")):
        kinds = boxes.kind[boxes.alive]
        if len(kinds) and not (Kind.POSE in kinds if iou_type == "keypoints" else kinds.any()):
            raise BoxviewError(f"The {where} have no {_COMPARED[iou_type]}. Leave --iou-type out.")
    return scoring


def _require_known_images(predictions: Predictions, path: str, options: Options) -> None:
    """Predictions for another dataset or split would score as a bad model."""
    unknown = predictions.layer.unknown
    total = sum(unknown.values()) + len(predictions.boxes)
    if 2 * sum(unknown.values()) > total and predictions.document.request.options.split:
        whole = load(path, replace(options, split=None), remembered=False).data.images
        called = ImageMatcher(whole, []).called
        unknown = {name: count for name, count in unknown.items() if not called(name)}
    if 2 * (lost := sum(unknown.values())) > total:
        raise BoxviewError(
            f"{lost:,} of the {total:,} predictions are for images that {path} lacks, such as "
            f"{some_of([*unknown])}. Score them against the dataset that they were made for."
        )


def _figures(predictions: Predictions, scores: Scores) -> dict[str, object]:
    summary = {name: ap and round(ap, _DIGITS) for name, ap in scores.summary.items()}
    classes, named = predictions.data.classes, dict[str, float]()
    for class_id in (each for each in classes.order if each in scores.classes):
        entry = classes[class_id]
        name = f"{entry.name} ({entry.number})" if entry.name in named else entry.name
        named[name] = round(scores.classes[class_id], _DIGITS)
    return {"summary": summary, "classes": named}


def _print(predictions: Predictions, scores: Scores, title: str, *, as_matched: bool) -> None:
    from boxview.analysis.curves import curves

    covered = predictions.layer.covered
    say(f"{title}, on {counted(int(covered.sum()), 'image')}\n")
    for name, value in scores.summary.items():
        say(f"  {name:<6} {'    –' if value is None else f'{value:.3f}'}  {FIGURES[name]}")
    say("\n     AP  labels  class")
    classes = predictions.data.classes
    for class_id in (index for index in classes.order if index in scores.classes):
        labels = scores.labels[class_id]
        say(f"  {scores.classes[class_id]:.3f} {labels:>7,}  {classes[class_id].name}")
    if (
        as_matched
        and predictions.layer.scored
        and (best := curves(predictions.matching, covered)[0].best())
    ):
        say(
            f"\nBest confidence threshold at IoU {predictions.iou:g}: {best.threshold:.3f} "
            f"(F1 {best.f1:.3f}, precision {best.precision:.3f}, recall {best.recall:.3f})"
        )
