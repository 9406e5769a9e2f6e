"""boxview split"""

from __future__ import annotations

import click

from boxview.analysis.splitting import parse_shares
from boxview.cli.common import open_document, reading_options, save
from boxview.cli.terminal import progress_bar, say, say_table, warn
from boxview.document.images.resplitting import plan_resplit
from boxview.formats.options import Options
from boxview.model.errors import counted

_EXAMPLES = """\b
Examples:
  boxview split data.yaml train=0.8,val=0.2
  boxview split path/to/dataset train=0.7,val=0.2,test=0.1 --dry-run
"""


@click.command(epilog=_EXAMPLES)
@click.argument("path", type=click.Path())
@click.argument("shares")
@click.option("--seed", type=int, default=0, help="Decides which images move.")
@click.option("--dry-run", is_flag=True, help="Say what would move, and change nothing.")
@reading_options
def split(path: str, shares: str, seed: int, dry_run: bool, options: Options) -> None:
    """Split a dataset in place, moving as few images as reach the SHARES.

    Related images stay together, and every split gets every class. A test split that is not named
    keeps its images.
    """
    wanted, document = parse_shares(shares), open_document(path, options)
    with progress_bar() as progress:
        plan = plan_resplit(document.data, document.source, wanted, seed, progress)
    for note in plan.notes:
        warn(f"note: {note}")
    if not dry_run:
        plan.apply(document.editor)
        save(document)
    say(f"{'Would move' if dry_run else 'Moved'} {counted(plan.count, 'image')}: {plan.summary()}.")
    counts = zip(document.classes, *plan.boxes.values(), strict=True)
    rows = [[name, *map("{:,}".format, row)] for name, *row in counts]
    if rows:
        say_table([["class", *(name or "no split" for name in plan.boxes)], *rows])
