"""boxview [PATH], and saying why the window cannot open where Qt would abort."""

from __future__ import annotations

import builtins
import ctypes
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, NoReturn

import click

from boxview.cli.common import reading_options
from boxview.cli.predicting import prediction_options, predictions_option
from boxview.cli.terminal import warn
from boxview.document.layers.options import PredictionOptions
from boxview.formats.options import Options
from boxview.model.errors import BoxviewError

if TYPE_CHECKING:
    from boxview.ui.shell.window import MainWindow

_EXAMPLES = """\b
Examples:
  boxview --demo
  boxview path/to/dataset
  boxview data.yaml --predictions runs/detect/val/predictions.json
  boxview annotations.json --images photos --screenshot window.png
"""
# Each library, and its package on Debian and Ubuntu.
_ALWAYS_NEEDED = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libX11.so.6": "libx11-6",
    "libdbus-1.so.3": "libdbus-1-3",
    "libfontconfig.so.1": "libfontconfig1",
    "libfreetype.so.6": "libfreetype6",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libxkbcommon.so.0": "libxkbcommon0",
}
_NEEDED_FOR_X11 = {
    "libX11-xcb.so.1": "libx11-xcb1",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-image.so.0": "libxcb-image0",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-randr.so.0": "libxcb-randr0",
    "libxcb-render-util.so.0": "libxcb-render-util0",
    "libxcb-render.so.0": "libxcb-render0",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxcb-shm.so.0": "libxcb-shm0",
    "libxcb-sync.so.1": "libxcb-sync1",
    "libxcb-util.so.1": "libxcb-util1",
    "libxcb-xfixes.so.0": "libxcb-xfixes0",
    "libxcb-xkb.so.1": "libxcb-xkb1",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
}
_WITHOUT_DISPLAY = (
    "Without a display, --screenshot FILE saves a picture of the window, "
    "and commands such as info and convert work as usual."
)


@click.command(epilog=_EXAMPLES)
@click.argument("path", type=click.Path(), required=False)
@click.option("--demo", is_flag=True, help="Open a scratch copy of a small dataset.")
@click.option(
    "--screenshot",
    type=click.Path(dir_okay=False),
    help="Save a picture of the window once it has loaded, then exit. Needs no display.",
)
@predictions_option
@prediction_options
@reading_options
def window(
    path: str | None,
    demo: bool,
    screenshot: str | None,
    predictions_path: str | None,
    how: PredictionOptions,
    options: Options,
) -> None:
    """Open the window, as boxview does when no command is named."""
    if demo and path is not None:
        raise click.UsageError("Give either PATH or --demo, not both.")
    if predictions_path is not None and path is None and not demo:
        raise click.UsageError("Predictions need the PATH of a dataset, or of its images.")
    if screenshot is None:
        _require_display()
    with explaining_missing_libraries():
        _import_qt()
        from boxview.ui import app

    def prepare(main: MainWindow) -> None:
        from boxview.ui.features.predictions import PredictionsFeature

        if predictions_path is not None:
            main.feature(PredictionsFeature).loader.load_once_opened(predictions_path, how)

    def start(main: MainWindow) -> None:
        if demo:
            main.opener.open_demo()
        elif path is not None:
            main.opener.open(path, options)

    app.start_qt(give_up, None if screenshot is None else "offscreen")
    if screenshot is None:
        app.run_window(start, prepare)
    else:
        app.take_screenshot(screenshot, start, prepare)


def _require_display() -> None:
    ways = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    if sys.platform == "linux" and not any(map(os.environ.get, ways)):
        raise BoxviewError(
            "There is no display to open the window on: DISPLAY is not set. "
            f"Run boxview on a desktop, or through ssh -X. {_WITHOUT_DISPLAY}"
        )


@contextmanager
def explaining_missing_libraries() -> Iterator[None]:
    """Wrap the first import of Qt."""
    try:
        yield
    except ImportError as error:
        # The X11 libraries are named too, or mending this would only lead to the next failure.
        advice = _missing({**_ALWAYS_NEEDED, **_NEEDED_FOR_X11})
        raise BoxviewError(advice or f"Cannot load Qt: {error}. Install boxview again.") from error


def _import_qt() -> None:
    """Leave out PySide's import hook, which reads each later module's source: 35 ms of 700."""
    plain = builtins.__import__
    import_module("PySide6.QtWidgets")
    builtins.__import__ = plain


def give_up(complaints: list[str]) -> NoReturn:
    """Exit from inside Qt's start-up, which no exception can leave."""
    if (advice := _missing(_NEEDED_FOR_X11)) is None:
        # Qt blames the cursor library for every failure, and it has just been found.
        causes = [line for line in complaints if "xcb-cursor" not in line] or complaints
        advice = (
            f"Cannot open a window: {causes[0].splitlines()[0].strip(' .')}. "
            "Check DISPLAY and QT_QPA_PLATFORM."
        )
    warn(f"boxview: {advice}\n{_WITHOUT_DISPLAY}")
    sys.stderr.flush()
    os._exit(2)


def _missing(packages: Mapping[str, str]) -> str | None:
    missing = [name for name in packages if sys.platform == "linux" and not _loads(name)]
    if not missing:
        return None
    return (
        f"The window needs {', '.join(missing)}, which this system lacks. On Debian and Ubuntu: "
        f"sudo apt install {' '.join(packages[name] for name in missing)}"
    )


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True
