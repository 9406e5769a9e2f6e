"""The filter and the checks that read files, as several commands offer them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import click
from rich.cells import cell_len

from boxview.analysis.checks import check_pixels
from boxview.analysis.query import Matches, QueryError, parse
from boxview.cli.terminal import plain, progress_bar
from boxview.document.inspection import PIXELS, TRAINERS, Inspection
from boxview.document.repairs import audit
from boxview.model.errors import BoxviewError

# Kinds that only decoding the images finds.
_PIXEL_KINDS = ("duplicate-image", "split-leak", "unreadable-image")


def _readable(context: click.Context, parameter: click.Parameter, query: str) -> str:
    """Refuse a malformed query before a long load."""
    with _pointing_at(query):
        parse(query)
    return query


filter_option = click.option(
    "--filter",
    "query",
    metavar="QUERY",
    default="",
    callback=_readable,
    help='Keep only matching images and boxes, such as "class:car,bus size<32 -is:difficult".',
)
skip_pixels_option = click.option(
    "--skip-pixels",
    is_flag=True,
    help="Leave out the slow checks that decode every image (damaged and repeated pictures).",
)


def filtered(inspection: Inspection, query: str, *, pixels: bool = True) -> Matches:
    """Run a query, after the checks that read files if it asks about problems."""
    with _pointing_at(query):
        matches = inspection.filter(query)
    asked = {each for term in parse(query) for each in term.asked}
    broad = asked & {"has:problem", "has:error", "has:warning"}
    if not broad and not any(each.startswith("problem:") for each in asked):
        return matches
    decoding = bool(broad or asked & {f"problem:{kind}" for kind in _PIXEL_KINDS})
    add_file_problems(inspection, pixels=pixels and decoding)
    return inspection.filter(query)


def add_file_problems(inspection: Inspection, *, pixels: bool) -> None:
    problems = inspection.problems
    with progress_bar() as progress:
        if TRAINERS not in problems.sources:
            problems.put(TRAINERS, audit(inspection.document, progress))
        if (document := inspection.document).source.faults is None:
            inspection.take_shape_faults(document.source.shape_faults(progress))
        if pixels and PIXELS not in problems.sources:
            problems.put(PIXELS, check_pixels(inspection.document.data.images, progress))


@contextmanager
def _pointing_at(query: str) -> Iterator[None]:
    try:
        yield
    except QueryError as error:
        shown = [plain(" " if character.isspace() else character) for character in query]
        before, faulty = "".join(shown[: error.start]), "".join(shown[error.start : error.end])
        pointer = " " * cell_len(before) + "^" * max(cell_len(faulty), 1)
        raise BoxviewError(f"--filter: {error}\n  {''.join(shown)}\n  {pointer}") from None
