"""boxview check"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import click

from boxview.cli.common import open_document, reading_options
from boxview.cli.inspecting import add_file_problems, skip_pixels_option
from boxview.cli.predicting import obtain, open_predictions, prediction_options, predictions_option
from boxview.cli.terminal import progress_bar, say, say_json, warn
from boxview.document.document import Document
from boxview.document.fixes import apply_certain_fixes, reason_not_to_fix
from boxview.document.inspection import Inspection
from boxview.document.layers.comparison import Comparison
from boxview.document.layers.options import PredictionOptions
from boxview.document.layers.predictions import load_predictions
from boxview.document.layers.suspicions import Suspicions
from boxview.document.loading import load
from boxview.document.repairs import audit, make_repairs, repair_of
from boxview.files.paths import shown
from boxview.formats.options import Options
from boxview.model.errors import counted
from boxview.model.problem import Problem

_ROUNDS = 3  # a repair may bring the next fault to light, as in a YAML that could not be read
_JSON_KEYS = ("kind", "severity", "message", "file", "line", "image", "score")
_EXAMPLES = """\b
Examples:
  boxview check path/to/dataset
  boxview check data.yaml --json > problems.json
  boxview check data.yaml --fix
  boxview check data.yaml --predictions runs/detect/val/predictions.json
"""


@click.command(epilog=_EXAMPLES)
@click.argument("path", type=click.Path())
@click.option("--fix", is_flag=True, help="First apply and save the fixes that cannot be wrong.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option(
    "--appearance", is_flag=True, help="Rank the annotations that look unlike their class."
)
@skip_pixels_option
@predictions_option
@prediction_options
@reading_options
def check(
    path: str,
    fix: bool,
    as_json: bool,
    appearance: bool,
    skip_pixels: bool,
    predictions_path: str | None,
    how: PredictionOptions,
    options: Options,
) -> int:
    """List what is wrong with a dataset. Exit 1 if any of it is an error."""
    document = open_document(path, options, list_problems=False)
    if appearance:
        from boxview.assist.weights import DINOV2

        obtain(DINOV2)
    # Read first, so that a file which cannot be read stops --fix as well.
    predictions = open_predictions(document, predictions_path, how) if predictions_path else None
    if fix and (done := _fix_and_save(document, partial(load, path, options))):
        for line in done:
            (warn if as_json else say)(line)
        document = load(path, options)  # deleting records has moved the lines below them
        predictions = (
            load_predictions(document, predictions_path, how) if predictions_path else None
        )
    inspection = Inspection(document)
    if predictions is not None:
        with progress_bar() as progress:
            suspicions = Suspicions(predictions, progress)
        inspection.compare(Comparison(predictions, suspicions))
        if count := suspicions.dismissed_count:
            warn(f"note: Left out: {counted(count, 'suspect')} dismissed in the window.")
    if appearance:
        _add_unlike(inspection)
    add_file_problems(inspection, pixels=not skip_pixels)
    if as_json:
        located = (inspection.located(problem)[0] for problem in inspection.problems)
        say_json({"problems": [{k: getattr(each, k) for k in _JSON_KEYS} for each in located]})
    else:
        _print_problems(inspection)
    return int(inspection.problems.count("error") > 0)


def _add_unlike(inspection: Inspection) -> None:
    from boxview.assist.looks import Looks
    from boxview.document.layers.unlike import Unlike

    document, looks = inspection.document, Looks()
    with progress_bar() as progress:
        looks.update(document.data, progress)
        unlike = inspection.unlike = Unlike(document, looks, document.data, progress)
    inspection.list_suspects()
    if unjudged := len(document.data.boxes.living()) - unlike.judged_count:
        why = "That takes a picture, a box that is neither empty nor a crowd, and two classes."
        warn(f"note: Not judged by looks: {counted(unjudged, 'box')}. {why}")
    if count := unlike.dismissed_count:
        warn(f"note: Left out: {counted(count, 'unlike box')} dismissed in the window.")


def _fix_and_save(document: Document, reopen: Callable[[], Document]) -> list[str]:
    """Return lines that tell what was done."""
    if (reason := reason_not_to_fix(document)) is not None:
        warn(f"note: Nothing was fixed, as {reason}.")
        return []
    lines: list[str] = []
    files: set[str] = set()
    for _ in range(_ROUNDS):
        with progress_bar() as progress:
            problems = [*document.problems, *audit(document, progress)]
            offered = [(problem, repair_of(document, problem)) for problem in problems]
            if not (certain := [(p, repair) for p, repair in offered if repair and repair.certain]):
                break
            files.update(make_repairs(document, [repair for _, repair in certain], progress))
        lines += _lines(Inspection(document), [problem for problem, _ in certain])
        document = reopen()
    lines += _lines(Inspection(document), apply_certain_fixes(document))
    files.update(map(str, document.save()))
    if not lines:
        warn("note: Nothing can be fixed with certainty; no file was changed.")
        return []
    summary = f"Fixed {counted(len(lines), 'problem')} in {counted(len(files), 'file')}."
    return [*(f"fixed: {line}" for line in lines), summary, ""]


def _lines(inspection: Inspection, problems: Iterable[Problem]) -> Iterable[str]:
    root = inspection.document.source.layout.root
    for problem in problems:
        problem, words = inspection.located(problem)
        file = problem.file and shown(problem.file, root)
        # A file of many images says little by itself.
        about_box = problem.rows or problem.score is not None
        if problem.image and about_box and problem.image.rpartition(".")[0] not in (file or ""):
            words = ", ".join(filter(None, (problem.image, words)))
        elif problem.line is not None:
            words = ""
        line = str(replace(problem, file=file)).replace("\n", "\\n")
        if problem.score is not None:
            line = f"{problem.score:.2f}  {problem.kind:<13}  {line}"
        yield f"{line} ({words})" if words else line


def _print_problems(inspection: Inspection) -> None:
    problems, data = inspection.problems, inspection.document.data
    for group in problems.groups:
        say(f"{group.severity}: {group.title} ({group.kind})")
        for line in _lines(inspection, group):
            say(f"  {line}")
        say()
    for group in problems.groups:
        say(f"{len(group):>9,}  {group.severity:<7}  {group.kind}")
    errors, warnings = problems.count("error"), problems.count("warning")
    found = f"{counted(errors, 'error')} and {counted(warnings, 'warning')}"
    boxes = counted(len(data.boxes.living()), "box")
    say(
        f"{found if problems.groups else 'No problems'} in "
        f"{counted(data.images.count, 'image')} with {boxes}."
    )
