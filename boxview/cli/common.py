"""The options that every command takes, and opening a dataset with them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import click

from boxview.cli.terminal import progress_bar, warn
from boxview.document.document import Document
from boxview.document.loading import load
from boxview.formats.options import EXIF_MODES, Options
from boxview.formats.registry import FORMATS
from boxview.model.notation import NOTATIONS, VOC_ORIGINS
from boxview.model.problem import Problem

Command = Callable[..., Any]
NOTATION_CHOICE = click.Choice(list(NOTATIONS))
_MOST_PROBLEMS = 10

_READING_OPTIONS = (
    click.option("--format", type=click.Choice(list(FORMATS)), help="Read this format only."),
    click.option("--images", type=click.Path(), help="The folder of the images."),
    click.option("--labels", type=click.Path(), help="The folder or file of the labels."),
    click.option("--names", type=click.Path(), help="A YAML or text file of class names."),
    click.option("--notation", type=NOTATION_CHOICE, help="How text rows write a box."),
    click.option(
        "--columns",
        metavar="NAMES",
        help="A CSV's columns for image, class and box, such as file,kind,x1,y1,x2,y2.",
    ),
    click.option("--annotator", metavar="WHO", help="Whose labels, where several people's exist."),
    click.option("--encoding", metavar="NAME", help="The encoding of non-UTF-8 files."),
    click.option("--split", metavar="NAMES", help="Only these splits, such as train,val."),
    click.option(
        "--voc-origin",
        type=click.Choice(list(VOC_ORIGINS)),
        help="VOC corners count from 1 (inclusive), from 0, or are all shifted by 1.",
    ),
    click.option(
        "--exif",
        type=click.Choice(EXIF_MODES),
        help="Which pixels of a rotated photo the boxes belong to.",
    ),
)


def with_each(options: Sequence[Callable[[Command], Command]], command: Command) -> Command:
    return functools.reduce(lambda decorated, option: option(decorated), options[::-1], command)


def reading_options(command: Command) -> Command:
    """Add the shared options, and pass them to the command as one argument, options."""

    @functools.wraps(command)
    def with_options(**values: Any) -> Any:
        given = {name: values.pop(name) for name in Options.__struct_fields__}
        return command(options=Options.checked(**given), **values)

    return with_each(_READING_OPTIONS, with_options)


def open_document(path: str, options: Options, *, list_problems: bool = True) -> Document:
    """Open a dataset, and tell stderr how it was read and what could not be."""
    with progress_bar() as progress:
        document = load(path, options, progress)
    for notice in document.source.layout.notices:
        warn(f"note: {notice}")
    if list_problems:
        # A missing image loses no label, so the rest come first.
        problems = sorted(document.problems, key=lambda problem: problem.kind == "missing-image")
        warn_of(problems, _MOST_PROBLEMS, "boxview check lists them all")
    return document


def warn_of(problems: Sequence[Problem], most: int, rest: str) -> None:
    for problem in problems[:most]:
        warn(f"{problem.severity}: {problem}")
    if len(problems) > most:
        warn(f"… and {len(problems) - most:,} more; {rest}.")


def save(document: Document) -> None:
    with progress_bar() as progress:
        report = document.storage.save(progress)
    for note in report.notes:
        warn(f"note: {note}")
