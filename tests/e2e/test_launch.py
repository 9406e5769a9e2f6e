"""The boxview command in a process of its own, with no display."""

import os
import subprocess
import sys
from importlib.util import find_spec

import pytest
from PIL import Image

from tests.document.layers.scene import text_rows
from tests.samples import make_coco, make_voc, tree, write

only_linux = pytest.mark.skipif(sys.platform != "linux", reason="about X11")


def run(*arguments, **variables):
    displays = ("DISPLAY", "WAYLAND_DISPLAY", "XDG_SESSION_TYPE", "QT_QPA_PLATFORM")
    environment = {name: value for name, value in os.environ.items() if name not in displays}
    command = [sys.executable, "-m", "boxview", *map(str, arguments)]
    return subprocess.run(
        command, env={**environment, **variables}, capture_output=True, text=True, timeout=60
    )


def run_script(script, dataset):
    command = [sys.executable, "-c", script, dataset]
    environment = {**os.environ, "QT_QPA_PLATFORM": "offscreen"}
    return subprocess.check_output(command, env=environment, text=True, timeout=60)


def test_a_screenshot_shows_the_picture_and_leaves_no_trace(tmp_path, home):
    before = tree(make_voc(tmp_path / "set"))
    result = run(tmp_path / "set", "--screenshot", tmp_path / "shot.png")
    assert (result.returncode, result.stderr) == (0, "")
    with Image.open(tmp_path / "shot.png") as shot:
        shown = shot.convert("RGB").getpixel((400, 600))
    with Image.open(tmp_path / "set/JPEGImages/a1.jpg") as original:
        assert shown == original.getpixel((5, 5))
    assert tree(tmp_path / "set") == before
    assert not (home / "window.json").exists()


def test_a_screenshot_of_no_dataset_fails(tmp_path):
    result = run(tmp_path, "--screenshot", tmp_path / "shot.png")
    assert result.returncode == 2
    assert str(tmp_path) in result.stderr
    assert not (tmp_path / "shot.png").exists()


@only_linux
@pytest.mark.parametrize("variables", [{}, {"QT_QPA_PLATFORM": "no-such-platform"}])
def test_no_display_names_the_cure(variables):
    result = run("--demo", **variables)
    assert result.returncode == 2
    assert "--screenshot" in result.stderr


@only_linux
@pytest.mark.parametrize(
    ("library", "package"), [("libxcb-cursor.so.0", "libxcb-cursor0"), ("libEGL.so.1", "libegl1")]
)
def test_a_missing_library_names_its_package(tmp_path, library, package):
    write(tmp_path / library, "")
    result = run("--demo", QT_QPA_PLATFORM="xcb", LD_LIBRARY_PATH=str(tmp_path))
    assert result.returncode == 2
    assert package in result.stderr


def test_the_first_picture_waits_for_nothing_that_it_does_not_need(tmp_path):
    script = """
import os, sys
from boxview.cli import launch
from boxview.ui import app
from boxview.ui.canvas import canvas
app._SMALL_DATASET_SECONDS = 30
canvas.paint_picture = lambda *_: (print(*sys.modules, flush=True), os._exit(0))
launch.run()
"""
    imported = set(run_script(script, make_voc(tmp_path)).split())
    assert "boxview.formats.codecs.voc.scanner" in imported
    unneeded = {
        "boxview.formats.codecs.coco.read",
        "boxview.formats.predictions.registry",
        "boxview.formats.codecs.voc.write",
        "boxview.ui.features.all",
        "boxview.ui.widgets.forms",
        "hotcoco",
        "numpy.random",
        "pyqtgraph",
        "rich",
        "shapely",
        "yaml",
    }
    assert all(map(find_spec, unneeded))
    assert not imported & unneeded


def test_the_panels_that_follow_the_first_picture_know_the_dataset(tmp_path):
    script = """
import os, sys
from boxview.cli import launch
from boxview.ui import app
from boxview.ui.features.image_view import ImageView
def note(window):
    state = window.state
    if state.inspection and state.inspection.comparison:
        menus = [each.text() for each in window.menuBar().actions()]
        print(menus.count("&View"), window.action_table["save"].isEnabled(), end=" ")
        canvas = window.feature(ImageView).canvas
        print(window.workspace.left.count(), window.focusWidget() is canvas)
        print(shown, window.pictures.current() is picture, flush=True)
        os._exit(0)
def complete(window, prepare, complete=app._complete):
    global shown, picture
    shown, picture = window.isVisible(), window.pictures.current()
    complete(window, prepare)
    window.inspector.problems_changed.connect(lambda: window.tasks.post(lambda: note(window)))
app._SMALL_DATASET_SECONDS, app._complete = 30, complete
sys.argv += ["--predictions", os.path.join(sys.argv[1], os.pardir, "found")]
launch.run()
"""
    text_rows(tmp_path / "found")
    said = run_script(script, make_voc(tmp_path / "set"))
    assert said.split() == ["1", "True", "1", "True", "True", "True"]


def test_a_question_at_launch_waits_for_the_window(tmp_path):
    script = """
import os
from boxview.cli import launch
from boxview.ui import app
from boxview.ui.shell.dialogs import Dialog
def note(dialog, _event):
    print(dialog.windowTitle(), dialog.parentWidget().isVisible(), flush=True)
    os._exit(0)
Dialog.showEvent = note
app._SMALL_DATASET_SECONDS = 30
launch.run()
"""
    make_voc(tmp_path / "one")
    make_coco(tmp_path / "other")
    assert run_script(script, tmp_path).split() == ["Import", "True"]
