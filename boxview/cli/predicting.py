"""The options of the commands that take predictions or a model, and getting those."""

from __future__ import annotations

import functools
import sys
from typing import TYPE_CHECKING, Any

import click

from boxview.assist.names import is_model, is_owlvit
from boxview.cli.common import NOTATION_CHOICE, Command, warn_of, with_each
from boxview.cli.terminal import progress_bar, warn
from boxview.document.document import Document
from boxview.document.layers.options import NUMBERINGS, PredictionOptions
from boxview.files.paths import absolute
from boxview.model.errors import BoxviewError, counted

if TYPE_CHECKING:
    from boxview.assist.weights import Weights
    from boxview.document.layers.predictions import Predictions

_MOST_PROBLEMS = 20  # of each severity

predictions_option = click.option(
    "--predictions",
    "predictions_path",
    type=click.Path(),
    help="A model's output (COCO results, Kaggle CSV, text rows, devkit files), or other labels.",
)
skip_bad_option = click.option(
    "--skip-bad-rows", is_flag=True, help="Go on without the predictions that cannot be read."
)


def _choose_weights(context: click.Context, parameter: click.Parameter, folder: str | None) -> None:
    if folder is not None:
        from boxview.assist.weights import choose_folder

        choose_folder(folder)


_OPTIONS = (
    click.option(
        "--model",
        metavar="FILE.onnx|owlvit",
        help="Make the predictions with your detector, or with owlvit, which looks for the "
        'class names or for a list: "owlvit:cat,dog".',
    ),
    click.option(
        "--weights",
        type=click.Path(exists=True, file_okay=False),
        callback=_choose_weights,
        expose_value=False,
        help="Take published models from this folder from now on, instead of downloading them.",
    ),
    click.option("--pred-notation", type=NOTATION_CHOICE, help="How the predictions write a box."),
    click.option(
        "--pred-score",
        type=click.Choice(["last", "second"]),
        help="Where a text row has its score.",
    ),
    click.option(
        "--pred-images",
        metavar="WAY",
        help="How the predictions refer to images, such as names:test or position1.",
    ),
    click.option(
        "--pred-names",
        type=click.Path(exists=True, dir_okay=False),
        help="A YAML or text file of the model's class names.",
    ),
    click.option(
        "--pred-numbering",
        type=click.Choice(list(NUMBERINGS)),
        help="What the predictions' class numbers count from, or stand for.",
    ),
    click.option(
        "--pred-class",
        metavar="FROM=TO",
        multiple=True,
        help="Read a predicted class as another; FROM= leaves it out. May be repeated.",
    ),
)


def prediction_options(command: Command) -> Command:
    """Add --model and the --pred options.

    The command gets a model as its predictions_path, and the options as one argument, how.
    """

    @functools.wraps(command)
    def with_options(model: str | None, pred_class: tuple[str, ...], **values: Any) -> Any:
        values["predictions_path"] = _source(values["predictions_path"], model)
        if wrong := [each for each in pred_class if "=" not in each]:
            raise click.UsageError(f"Write --pred-class {wrong[0]}=NAME, as in 7=cat.")
        classes = tuple((a.strip(), b.strip()) for a, b in (c.split("=", 1) for c in pred_class))
        given = {k.removeprefix("pred_"): values.pop(k) for k in [*values] if k.startswith("pred_")}
        how = PredictionOptions(**given, classes=classes)
        if how != PredictionOptions() and not values["predictions_path"]:
            raise click.UsageError("The --pred options apply only with --predictions or --model.")
        return command(how=how, **values)

    return with_each(_OPTIONS, with_options)


def _source(predictions: str | None, model: str | None) -> str | None:
    if model is None:  # a folder of predictions may well be called owlvit
        return absolute(predictions) if predictions and is_owlvit(predictions) else predictions
    if predictions is not None:
        raise click.UsageError("Give either predictions or --model, not both.")
    if not is_model(model):
        raise click.BadParameter("Give an .onnx file, or owlvit.", param_hint="--model")
    return model


def open_predictions(document: Document, path: str, how: PredictionOptions) -> Predictions:
    """Read predictions, and tell stderr how."""
    from boxview.document.layers.predictions import load_predictions

    if is_owlvit(path):
        from boxview.assist.weights import OWLVIT

        obtain(OWLVIT)
    with progress_bar() as progress:
        predictions = load_predictions(document, path, how, progress)
    layer = predictions.layer
    count = counted(len(predictions.boxes.living()), "prediction" if layer.scored else "label")
    warn(f"note: Read {count} from {predictions.name} ({layer.description}).")
    if layer.classes.numbering is not None and (mapping := predictions.mapping_text()):
        warn(f"note: Classes, {NUMBERINGS[layer.classes.numbering]}: {mapping}.")
    for note in predictions.notes():
        warn(f"note: {note}")
    return predictions


def require_readable(predictions: Predictions, *, skip_bad_rows: bool) -> None:
    """List what did not match. A result without some rows would mislead, so bad ones stop it."""
    problems = predictions.layer.problems
    for severity in ("warning", "error"):
        listed = [problem for problem in problems if problem.severity == severity]
        warn_of(listed, _MOST_PROBLEMS, "boxview check --predictions lists them")
    if listed and not skip_bad_rows:
        raise BoxviewError(
            f"{predictions.name} has {counted(len(listed), 'malformed row')}. "
            "Mend what is listed above, or go on without it: --skip-bad-rows."
        )


def obtain(weights: Weights) -> None:
    """Download a model on first use. A person is asked first; a script has asked by its option."""
    from boxview.assist.weights import fetch, is_here

    if not is_here(weights):
        warn(f"note: {weights.offer}")
        attended = sys.stdin.isatty() and sys.stderr.isatty()
        if attended and not click.confirm("Download it?", default=True, err=True):
            raise BoxviewError("Nothing was downloaded. --weights takes a folder with its files.")
        with progress_bar() as progress:
            fetch(weights, progress)
