"""boxview convert"""

from __future__ import annotations

from typing import Any

import click
from msgspec.structs import replace

from boxview.analysis.splitting import parse_shares
from boxview.cli.common import NOTATION_CHOICE, open_document, reading_options
from boxview.cli.inspecting import filter_option, filtered
from boxview.cli.predicting import (
    obtain,
    open_predictions,
    prediction_options,
    predictions_option,
    require_readable,
    skip_bad_option,
)
from boxview.cli.terminal import progress_bar, say, say_table, warn
from boxview.document.export.plan import ExportPlan, plan_export
from boxview.document.inspection import Inspection
from boxview.document.layers.comparison import Comparison
from boxview.document.layers.export import plan_prediction_export
from boxview.document.layers.options import PredictionOptions
from boxview.formats.export.job import MEDIA, SHAPE_OPTIONS, ExportOptions
from boxview.formats.options import Options
from boxview.formats.predictions.registry import TARGETS
from boxview.formats.registry import EXPORTED

_NAMED = 3
_FOR_DATASETS = ("layout", "resplit", "class_names", "used_classes", "outline", *SHAPE_OPTIONS)
_LAYOUTS = "; ".join(f"{name}: {', '.join(each.layouts)}" for name, each in EXPORTED.items())
_EXAMPLES = """\b
Examples:
  boxview convert VOC2012 out --to yolo --resplit train=0.8,val=0.2
  boxview convert data.yaml out --to coco --media link
  boxview convert data.yaml cars --to yolo --filter "class:car size>=16"
  boxview convert test/images submission.csv --predictions runs/predict/labels --to kaggle
"""


@click.command(epilog=_EXAMPLES)
@click.argument("path", type=click.Path())
@click.argument("dest", type=click.Path())
@click.option(
    "--to", type=click.Choice(list(EXPORTED | TARGETS)), required=True, help="The format to write."
)
@click.option("--media", type=click.Choice(MEDIA), default="copy", help="What to do with images.")
@filter_option
@click.option("--layout", metavar="NAME", help=f"The folders; the first is usual. {_LAYOUTS}.")
@click.option("--resplit", metavar="SHARES", help="Make new splits, such as train=0.8,val=0.2.")
@click.option("--seed", type=int, default=0, help="Decides which images --resplit puts where.")
@click.option("--to-notation", "to_notation", type=NOTATION_CHOICE, help="Notation of text rows.")
@click.option("--class-names", is_flag=True, help="Start text rows with the class's name.")
@click.option("--polygons", is_flag=True, help="Write shapes, and YOLO's boxes, as polygons.")
@click.option("--oriented", is_flag=True, help="Write them as the smallest turned rectangles.")
@click.option("--keypoints", is_flag=True, help="Write YOLO rows of a box and keypoints.")
@click.option("--used-classes", is_flag=True, help="Drop classes without boxes, and renumber.")
@click.option("--outline", is_flag=True, help="Have a model turn each box into an outline.")
@click.option("--force", is_flag=True, help="Replace an earlier export in DEST.")
@click.option("--dry-run", is_flag=True, help="Say what would be written, where, and lost.")
@predictions_option
@skip_bad_option
@prediction_options
@reading_options
def convert(
    path: str,
    dest: str,
    to: str,
    query: str,
    resplit: str | None,
    to_notation: str | None,
    dry_run: bool,
    predictions_path: str | None,
    skip_bad_rows: bool,
    how: PredictionOptions,
    options: Options,
    **others: Any,
) -> None:
    """Write a dataset into the folder DEST in another format.

    With --predictions, write those instead: coco gives COCO results, voc the devkit's files and
    yolo rows with scores. For kaggle and COCO results, DEST may name the file.
    """
    shares = None if resplit is None else parse_shares(resplit)
    export = ExportOptions(to, resplit=shares, notation=to_notation, **others)
    as_predictions = predictions_path is not None or to not in EXPORTED
    if as_predictions and to not in TARGETS:
        raise click.UsageError(
            f"Predictions cannot be written as {to}. Use one of: {', '.join(TARGETS)}."
        )
    for name in _FOR_DATASETS if as_predictions else ():
        if getattr(export, name):
            flag = name.replace("_", "-")
            raise click.UsageError(f"--{flag} does not apply to {TARGETS[to].title}.")
    document = open_document(path, options)
    if as_predictions:
        inspection = Inspection(document)
        if predictions_path is not None:
            predictions = open_predictions(document, predictions_path, how)
            require_readable(predictions, skip_bad_rows=skip_bad_rows)
            inspection.compare(Comparison(predictions))
        return _write_predictions(inspection, query, export, dest, dry_run)
    kept = filtered(Inspection(document), query)
    if export.outline:
        from boxview.assist.weights import SAM

        obtain(SAM)
    with progress_bar() as progress:
        plan = plan_export(
            document.data,
            document.storage,
            document.request.path,
            export,
            progress,
            images=kept.images,
            rows=kept.boxes,
        )
        destination = plan.destination(dest, progress)
    destination.require(force=export.force or dry_run)
    for loss in plan.losses:
        if len(loss.examples) > _NAMED and not dry_run:
            named = (*loss.examples[:_NAMED], "and more, which --dry-run lists")
            loss = replace(loss, examples=named)
        warn(f"warning: {loss}")
    if not dry_run:
        with progress_bar() as progress:
            plan.write(destination, progress)
    verb = "Would write" if dry_run else "Wrote"
    say(f"{verb} {plan.summary()} to {dest} as {EXPORTED[to].title}.")
    if dry_run:
        _say_classes(plan)


def _say_classes(plan: ExportPlan) -> None:
    rows = [["    id", "class", *plan.images_per_split]]
    for (name, number), counts in zip(plan.output.class_ids, plan.boxes_per_split(), strict=True):
        rows.append(["" if number is None else str(number), name, *map("{:,}".format, counts)])
    say_table(rows, names=1)


def _write_predictions(
    inspection: Inspection, query: str, export: ExportOptions, dest: str, dry_run: bool
) -> None:
    kept, target = filtered(inspection, query), TARGETS[export.format]
    predictions = inspection.comparison.predictions if inspection.comparison else None
    with progress_bar() as progress:
        plan = plan_prediction_export(
            inspection.document,
            predictions,
            target,
            progress,
            images=kept.searched,
            rows=kept.boxes if predictions is None else kept.predictions,
            notation=export.notation,
        )
        written = dest if dry_run else plan.write(dest, force=export.force)
    for warning in plan.warnings:
        warn(f"warning: {warning}")
    say(f"{'Would write' if dry_run else 'Wrote'} {plan.summary()} to {written} as {target.title}.")
