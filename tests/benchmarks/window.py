"""The window's speed. Without a display it is drawn off screen, which leaves out only the copy."""

import json
import os
import shutil
import statistics
import sys
import tempfile
from functools import partial

from tests.benchmarks import generate
from tests.benchmarks.commands import TITLES
from tests.benchmarks.measure import in_turns, ratio_row, row, run, table, verdict

_FRAME = 16.7
_BARE_WINDOW = """
import os
from PySide6.QtWidgets import QApplication, QMainWindow
class Window(QMainWindow):
    def paintEvent(self, event):
        os._exit(0)
app, window = QApplication([]), Window()
window.resize(1366, 740)
window.show()
app.exec()
"""
_LIBRARIES = """
import gc
gc.disable()
import click, msgspec, numpy, platformdirs, yaml, PIL.Image
PIL.Image.preinit()
from PySide6.QtCore import Qt
Qt.AlignmentFlag  # PySide makes its enumerations on first use
"""
_FIRST_PICTURE = """
import os, sys
from boxview.cli import launch
class Hook:  # waits for the canvas, so that all is imported in its usual order
    def find_spec(self, name, *_):
        if name == "boxview.ui.canvas.canvas":
            from boxview.ui.canvas import backdrop, painting
            paint_picture, paint_labels = backdrop.paint_picture, painting.paint_labels
            def labels(painter, view, state, rows, width):
                paint_labels(painter, view, state, rows, width)
                if len(rows) and (state.editable or "ONCE_EDITABLE" not in os.environ):
                    os._exit(0)
            def picture(*arguments):
                paint_picture(*arguments)
                painting.paint_labels = labels
            backdrop.paint_picture = picture
sys.meta_path.insert(0, Hook())
launch.run()
"""


def _in_window(bench, name, *paths):
    """Return a scenario's figures, with nothing cached by boxview."""
    shutil.rmtree(bench.home, ignore_errors=True)
    given = [path() if callable(path) else path for path in paths]
    return json.loads(run("-m", "tests.benchmarks.in_window", name, *given).output)


def _scenario(bench, name, *paths, rounds=3):
    """Return the median of each figure."""
    runs = [_in_window(bench, name, *paths) for _ in range(rounds)]
    return {key: statistics.median(each[key] for each in runs) for key in runs[0]}


def _figure(work, value, most, unit="ms"):
    row(work, f"{value:,.0f} {unit}", verdict(value, most, unit))


def _use_any_display():
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys():
        os.environ["QT_QPA_PLATFORM"] = "offscreen"


def launch(bench):
    _use_any_display()
    demo = partial(run, "-c", _FIRST_PICTURE, "--demo", TMPDIR=bench.scratch)
    bare, ours, ready, least = in_turns(
        partial(run, "-c", _BARE_WINDOW),
        demo,
        partial(demo, ONCE_EDITABLE=1),
        partial(run, "-c", _LIBRARIES + _BARE_WINDOW, OPENBLAS_NUM_THREADS=1),
        rounds=21,
    )
    table("Work", "boxview", "Bare PySide6 window", "Ratio", "Target")
    ratio_row("Launch to the demo's picture", ours.seconds, bare.seconds, 3)
    for work, timed in (
        ("Launch until it can be edited, with all panels", ready),
        ("A bare window with boxview's libraries", least),
    ):
        times = f"{timed.seconds:.2f} s", f"{bare.seconds:.2f} s"
        row(work, *times, f"{timed.seconds / bare.seconds:.2f} ×", "")

    huge = bench.data("bare-1180000", 1_180_000, formats=("coco",), polygons=False)
    shutil.rmtree(bench.home, ignore_errors=True)  # no launch lasts until the cache is filled
    launches = (partial(run, "-c", _FIRST_PICTURE, each / "coco") for each in (bench.large, huge))
    ours, large, largest = in_turns(demo, *launches, rounds=7)
    table("Launch to the first picture with its boxes", "Time", "The demo", "Ratio", "Target")
    ratio_row("COCO, 118,287 images", large.seconds, ours.seconds, 2)
    ratio_row("COCO, 1,180,000 images", largest.seconds, ours.seconds, 3)


def opening(bench):
    _use_any_display()
    table("Opening", "First image", "Whole dataset", "Longest freeze", "Memory once open")
    for name, title in TITLES.items():
        got = _scenario(bench, "loading", bench.large / name)
        times = (f"{got[key] / 1000:.1f} s" for key in ("first image", "whole"))
        freeze = f"{got['freeze']:.0f} ms ({verdict(got['freeze'], 100, 'ms')})"
        row(title, *times, freeze, f"{got['MB']:.0f} MB ({verdict(got['MB'], 400, 'MB')})")


def working(bench):
    _use_any_display()
    table("In the window", "Time", "Target")
    got = _scenario(bench, "crowded", generate.crowded(bench.scratch / "crowded"))
    _figure("Dragging among 10,000 boxes, each frame", got["drag"], _FRAME)
    _figure("Panning 2,000 boxes, each frame", got["pan"], _FRAME)
    got = _scenario(bench, "shaped", generate.shaped(bench.scratch / "shaped"))
    _figure("Dragging a vertex among 2,000 polygons, each frame", got["vertex"], 16)
    _figure("A brush stroke on a 12-megapixel mask, each frame", got["brush"], 16)
    row("Beginning and ending that stroke", f"{got['stroke']:,.0f} ms", "")
    row("Panning 2,000 polygons, each frame", f"{got['pan']:,.0f} ms", "")
    got = _scenario(bench, "working", bench.editable_coco)
    for work, key, most in (
        ("Next image", "next image", _FRAME),
        ("Scrolling Gallery, each frame", "Gallery", _FRAME),
        ("Scrolling Crops, each frame", "Crops", _FRAME),
        ("Filtering, slowest of five queries", "filter", 50),
        ("An edit reaching every panel", "edit", 50),
        ("Longest freeze: opening Crops", "Crops freeze", 100),
        ("Longest freeze: saving", "save freeze", 100),
    ):
        _figure(work, got[key], most)
    _figure("Memory after browsing, saving and scrolling both grids", got["MB"], 400, "MB")
    fresh_folder = partial(tempfile.mkdtemp, dir=bench.scratch)
    scored = bench.scored / "coco"
    for work, *scenario in (
        ("checking every picture", "checking", bench.large / "coco"),
        ("exporting COCO to YOLO", "exporting", bench.large / "coco", fresh_folder),
        ("loading and scoring 500,000 predictions", "scoring", scored, scored / "predictions.json"),
    ):
        _figure(f"Longest freeze: {work}", _scenario(bench, *scenario, rounds=1)["freeze"], 100)
    got = _scenario(bench, "huge", generate.huge_image(bench.folder / "huge"))
    row("100 megapixels: preview", f"{got['first image']:,.0f} ms", "")
    row("100 megapixels: full detail after zooming", f"{got['detail']:,.0f} ms", "")
    _figure("100 megapixels: longest freeze", got["freeze"], 100)


def bulk(bench):
    _use_any_display()
    table("Bulk edit", "Takes", "Longest freeze, with its undo and redo", "Target")
    predictions = generate.predictions(bench.folder / "large-predictions.json", 118_287)
    for scenario in (("bulk", bench.large / "voc", predictions), ("converting",)):
        got = _in_window(bench, scenario[0], bench.large / "coco", *scenario[1:])
        for work, (freeze, seconds) in got.items():
            row(work, f"{seconds:.1f} s", f"{freeze:.0f} ms", verdict(freeze, 100, "ms"))
