"""The boxview command: finds the subcommand, and turns failures into messages."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

import click

from boxview.cli.terminal import warn
from boxview.model.errors import BoxviewError
from boxview.version import __version__

# Each is the click command of the same name in the module of the same name.
_COMMANDS = (
    "info",
    "convert",
    "check",
    "eval",
    "render",
)
_DEFAULT = "window"
_OWN_FLAGS = ("-h", "--help", "--version")

_EXAMPLES = """\b
Examples:
  boxview --demo                         try the window on a small dataset
  boxview path/to/dataset                open a folder, YAML, JSON, image or zip
  boxview path/to/dataset --screenshot window.png
  boxview info path/to/dataset --json
  boxview convert path/to/dataset out --to coco
  boxview eval path/to/dataset results.json

\b
"boxview window --help" lists the window's options.
Exit status: 0 done, 1 check found errors, 2 could not do it.
"""


class _Commands(click.Group):
    """Imports a command only when it runs, and opens the window when none is named."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [_DEFAULT, *_COMMANDS]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = getattr(import_module(f"boxview.cli.{cmd_name}"), cmd_name)
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        named = bool(args) and args[0] in (*self.list_commands(ctx), *_OWN_FLAGS)
        completing = ctx.resilient_parsing and not args
        return super().parse_args(ctx, args if named or completing else [_DEFAULT, *args])


@click.group(
    cls=_Commands,
    epilog=_EXAMPLES,
    subcommand_metavar="[PATH] | COMMAND [ARGS]...",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="boxview", message="%(prog)s %(version)s")
def boxview() -> None:
    """View, edit and convert YOLO, Pascal VOC and COCO bounding-box datasets."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line and return its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        status = boxview.main(arguments, prog_name="boxview", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        return 2
    except click.Abort:
        warn("Interrupted.")
        return 130
    except BoxviewError as error:
        warn(f"boxview: {error}")
        return 2
    except Exception as error:  # a fault of ours; the traceback goes to the log
        from boxview.files.crash_log import log_exception

        if os.environ.get("BOXVIEW_DEBUG"):
            raise
        warn(f"boxview: {log_exception(error)}")
        return 2
    return status if isinstance(status, int) else 0
