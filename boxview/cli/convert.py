"""boxview convert"""

from __future__ import annotations

from typing import Any

import click

from boxview.cli.common import NOTATION_CHOICE, open_document, reading_options
from boxview.cli.inspecting import filter_option, filtered
from boxview.cli.terminal import progress_bar, say, warn
from boxview.document.export import parse_shares, plan_export
from boxview.document.inspection import Inspection
from boxview.formats.options import Options
from boxview.formats.output import MEDIA, ExportOptions
from boxview.formats.registry import FORMATS
from boxview.model.errors import counted

_LAYOUTS = "; ".join(
    f"{name}: {', '.join(key for key, _ in each.capabilities.layouts)}"
    for name, each in FORMATS.items()
)
_EXAMPLES = """\b
Examples:
  boxview convert VOC2012 out --to yolo --resplit train=0.8,val=0.2
  boxview convert data.yaml out --to coco --media link
  boxview convert data.yaml cars --to yolo --filter "class:car size>=16"
"""


@click.command(epilog=_EXAMPLES)
@click.argument("path", type=click.Path())
@click.argument("dest", type=click.Path())
@click.option("--to", type=click.Choice(list(FORMATS)), required=True, help="The format to write.")
@click.option("--media", type=click.Choice(MEDIA), default="copy", help="What to do with images.")
@filter_option
@click.option("--layout", metavar="NAME", help=f"The folders; the first is usual. {_LAYOUTS}.")
@click.option("--resplit", metavar="SHARES", help="Make new splits, such as train=0.8,val=0.2.")
@click.option("--seed", type=int, default=0, help="Decides which images --resplit puts where.")
@click.option("--to-notation", "to_notation", type=NOTATION_CHOICE, help="Notation of text rows.")
@click.option("--class-names", is_flag=True, help="Start text rows with the class's name.")
@click.option("--polygons", is_flag=True, help="Write text rows as polygons.")
@click.option("--force", is_flag=True, help="Overwrite files in DEST.")
@click.option("--dry-run", is_flag=True, help="Say what would be written and lost; write nothing.")
@reading_options
def convert(
    path: str,
    dest: str,
    to: str,
    query: str,
    resplit: str | None,
    to_notation: str | None,
    dry_run: bool,
    options: Options,
    **plain: Any,
) -> None:
    """Write a dataset into the folder DEST in another format."""
    shares = None if resplit is None else parse_shares(resplit)
    export = ExportOptions(to, resplit=shares, notation=to_notation, **plain)
    document = open_document(path, options)
    kept = filtered(Inspection(document), query)
    with progress_bar() as progress:
        plan = plan_export(
            document.data, document.storage, export, progress, images=kept.images, rows=kept.boxes
        )
    for loss in (*plan.losses, *plan.leftovers(dest)):
        warn(f"warning: {loss}")
    if not dry_run:
        with progress_bar() as progress:
            plan.write(dest, progress)
    splits = ", ".join(f"{name} {count:,}" for name, count in plan.images_per_split.items())
    say(
        f"{'Would write' if dry_run else 'Wrote'} {counted(plan.output.boxes, 'box')} in "
        f"{counted(len(plan.job.images), 'image')} ({splits}) to {dest} as {FORMATS[to].title}."
    )
    if dry_run:
        for name, number in plan.output.class_ids:
            say(f"{'' if number is None else number:>6}  {name}")
