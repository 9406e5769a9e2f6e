"""boxview [PATH]"""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from boxview.cli import display, interrupts
from boxview.cli.common import reading_options
from boxview.formats.options import Options

if TYPE_CHECKING:
    from boxview.ui.window import MainWindow

_EXAMPLES = """\b
Examples:
  boxview --demo
  boxview path/to/dataset
  boxview annotations.json --images photos --screenshot window.png
"""


@click.command(epilog=_EXAMPLES)
@click.argument("path", type=click.Path(), required=False)
@click.option("--demo", is_flag=True, help="Open a scratch copy of a small dataset.")
@click.option(
    "--screenshot",
    type=click.Path(dir_okay=False),
    help="Save a picture of the window once it has loaded, then exit. Needs no display.",
)
@reading_options
@interrupts.stopping_at_once()  # until the window takes over Ctrl+C
def window(path: str | None, demo: bool, screenshot: str | None, options: Options) -> None:
    """Open the window, as boxview does when no command is named."""
    if demo and path is not None:
        raise click.UsageError("Give either PATH or --demo, not both.")
    if screenshot is None:
        display.require_display()
    with display.explaining_missing_libraries():
        from boxview.ui import app

    def start(main: MainWindow) -> None:
        if demo:
            main.opener.open_demo()
        elif path is not None:
            main.opener.open(path, options)

    app.start_qt(display.give_up, None if screenshot is None else "offscreen")
    if screenshot is None:
        app.run_window(start)
    else:
        app.take_screenshot(screenshot, start)
