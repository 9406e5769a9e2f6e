import threading

import numpy as np
import pytest
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QTextDocumentFragment
from PySide6.QtWidgets import QAbstractButton, QApplication, QLabel

from boxview.document import loading
from boxview.document.layers.options import PredictionOptions
from boxview.ui.features.all import FEATURES
from boxview.ui.features.image_view import ImageView
from boxview.ui.features.predictions import PredictionsFeature
from boxview.ui.shell import opener, theme
from boxview.ui.shell.actions import Action
from boxview.ui.shell.messages import TaskMeter
from boxview.ui.widgets import rows
from tests.document.layers.scene import text_rows
from tests.samples import make_voc, make_yolo, picture, tree, write
from tests.ui.driver import LEFT, PLAIN, SHIFT


def preview(user, path, monkeypatch):
    """Start a load that shows its first images and never ends."""

    def endless(path, options, progress, on_preview, **_):
        on_preview(loading.load(path))
        while True:
            progress.report("Reading", 1, 2)
            threading.Event().wait(0.005)

    before = user.state.document
    monkeypatch.setattr(opener, "load", endless)
    user.window.opener.open(str(path))
    user.until(lambda: user.state.document is not before)


def cancel_task(user):
    cancel = user.window.status.findChild(TaskMeter).findChild(QAbstractButton)
    user.until(cancel.isVisible)
    user.press_on(cancel)


def test_the_lists_show_the_dataset_and_lead_to_it(launch, tmp_path):
    user = launch(make_yolo(tmp_path))
    assert user.listed("Images") == [
        "a1.jpg train 2",
        "a2.jpg train 1",
        "a10.jpg train 0",
        "b1.jpg val 3",
    ]
    user.pick("Images", 3)
    assert user.listed("Boxes") == ["car 200 × 120", "car 40 × 40", "person 60 × 180"]
    user.pick("Boxes", 0)
    user.pick("Boxes", 1, modifiers=SHIFT)
    user.keys("2")
    assert user.listed("Classes") == ["car 1", "bus 3", "person 2"]
    assert user.listed("Images")[3] == "b1.jpg • val 3"


def test_a_filter_narrows_the_list_and_navigation_and_dims_boxes(launch, tmp_path):
    user = launch(make_yolo(tmp_path)).actual_size()
    bright = user.colour_at((100, 150))
    user.state.set_filter(np.array([True, False, False, True]), user.state.data.boxes.label == 1)
    assert user.colour_at((100, 150)) != bright
    user.keys("D", "Ctrl+A", "Ctrl+D")
    assert (user.image_name(), len(user.listed("Images"))) == ("b1.jpg", 2)
    assert user.state.matches(user.state.selection).all()
    user.window.inspector.set_query("class:bus split:train")
    assert user.listed("Images") == ["a1.jpg 2"]


def test_leaving_unsaved_work_asks_first(launch, tmp_path):
    before = tree(make_yolo(tmp_path))
    user = launch(tmp_path)
    user.keys("Tab", "Del", "Ctrl+Q", "Esc")
    assert user.window.isVisible() and user.state.document.modified
    user.keys("Ctrl+W")
    user.push("Discard")
    assert (user.state.document, tree(tmp_path)) == (None, before)
    user.pick("Recent datasets", 0)
    user.keys("Tab", "Del", "Ctrl+Q", "Return")
    assert not user.window.isVisible()
    assert (tmp_path / "labels/train/a1.txt").read_text().count("\n") == 1


def test_a_failed_save_keeps_the_window_and_the_edits(launch, tmp_path):
    user = launch(make_yolo(tmp_path))
    user.keys("Tab", "Del")
    theirs = write(tmp_path / "labels/train/a1.txt", "2 0.5 0.5 0.1 0.1\n")
    user.keys("Ctrl+Q", "Return")
    assert user.window.isVisible() and user.state.document.modified and user.state.editable
    assert "a1.txt" in user.notices()
    assert theirs.read_text() == "2 0.5 0.5 0.1 0.1\n"


def test_a_save_blocks_edits_and_closing_waits_for_it(launch, tmp_path, monkeypatch):
    user = launch(make_yolo(tmp_path))
    user.keys("Tab", "Del")
    storage, gate = user.state.document.storage, threading.Event()
    save = storage.save
    monkeypatch.setattr(storage, "save", lambda *a, **k: gate.wait(10) and save(*a, **k))
    user.window.saver.save()
    assert not user.state.edit("delete", lambda editor: editor.remove(1))
    assert not user.window.close()
    gate.set()
    user.wait()
    assert not user.window.isVisible()
    assert (tmp_path / "labels/train/a1.txt").read_text().count("\n") == 1


def test_a_failed_load_keeps_what_was_open(launch, tmp_path):
    user = launch(make_yolo(tmp_path / "good"))
    document = user.state.document
    (tmp_path / "empty").mkdir()
    user.open(tmp_path / "empty")
    assert user.state.document is document and user.state.editable
    assert "empty" in user.notices()


def test_a_preview_is_not_editable_and_cancelling_goes_back(launch, tmp_path, monkeypatch):
    user = launch(make_voc(tmp_path / "first"))
    first = user.state.document
    preview(user, make_yolo(tmp_path / "big"), monkeypatch)
    assert len(user.boxes()) == 2 and not user.state.editable
    user.until(lambda: user.window.inspector.problems is not None)
    assert "Checking" in user.find(QAbstractButton, "Problems").text()
    cancel_task(user)
    user.wait()
    assert user.state.document is first and user.state.editable
    assert "problem" in user.find(QAbstractButton, "Problems").text()
    user.window.opener.open(str(tmp_path / "big"))
    assert user.window.close()


def test_cancelling_a_preview_brings_back_all_that_was_shown(launch, tmp_path, monkeypatch):
    user = launch(make_yolo(tmp_path / "first"))
    user.state.document.source.layout.notices.append("A doubt about the reading.")
    predictions = user.window.feature(PredictionsFeature)
    predictions.loader.load(str(text_rows(tmp_path / "p")), PredictionOptions())
    user.wait()
    user.window.inspector.set_query("split:train")
    user.keys("Tab")
    user.state.hide_classes([2])
    before = user.listed("Images"), user.selected(), user.listed("Classes")
    assert len(before[0]) < 4 and before[1]
    preview(user, make_voc(tmp_path / "big"), monkeypatch)
    cancel_task(user)
    user.wait()
    assert (user.listed("Images"), user.selected(), user.listed("Classes")) == before
    assert user.state.hidden_classes == {2}
    assert predictions.shown.predictions.document is user.state.document
    assert "A doubt about the reading." in user.notices()


def test_a_message_does_not_outlast_its_dataset(launch, tmp_path):
    user = launch(make_yolo(tmp_path))
    user.keys("Tab", "Delete", "Ctrl+S")
    assert "Saved" in user.window.status.message.text()
    user.keys("Ctrl+W")
    assert user.window.status.message.text() == ""


def test_closing_and_opening_keep_the_window_its_size(launch, tmp_path):
    user = launch(make_yolo(tmp_path))
    user.window.resize(1366, 640)
    user.wait()
    size = user.window.size()
    user.keys("Ctrl+W")
    assert user.window.size() == size
    user.pick("Recent datasets", 0)
    assert user.state.document is not None and user.window.size() == size


def test_the_image_list_scrolls_by_painting_only_what_changed(launch, tmp_path, monkeypatch):
    for number in range(60):
        picture(tmp_path / f"{number:02}.jpg")
    user = launch(tmp_path)
    images = user.find(rows.RowList, "Images")
    user.keys(*"D" * 45)
    painted, paint = [], rows._paint_row

    def count(painter, line, row, **manner):
        painted.append(row.text)
        paint(painter, line, row, **manner)

    monkeypatch.setattr(rows, "_paint_row", count)
    user.keys("D")
    assert "46.jpg" in painted and "40.jpg" not in painted

    for keys in ("D", "A" * 40, "D"):
        user.keys(*keys)
        assert user.is_up_to_date(images)


def test_bad_rows_and_broken_images_are_listed_and_keep_their_boxes(launch, tmp_path):
    make_yolo(tmp_path)
    write(tmp_path / "labels/val/b1.txt", "0 0.5 0.5 0.2 0.2\n0 oops\n")
    write(tmp_path / "images/train/a2.jpg", b"no picture")
    user = launch(tmp_path)
    (place,) = (i for i, text in enumerate(user.listed("Problems")) if "b1.txt · line 2" in text)
    user.pick("Problems", place)
    assert (user.image_name(), len(user.boxes())) == ("b1.jpg", 1)
    user.keys("F7")
    user.pick("Images", 1)
    assert "damaged" in user.window.pictures.current().failure
    assert len(user.boxes()) == 1


def test_layout_scheme_and_last_image_are_remembered(launch, tmp_path):
    user = launch(make_yolo(tmp_path))
    user.window.workspace.moveSplitter(180, 1)
    user.window.action_table["scheme_dark"].trigger()
    user.keys("D", "Ctrl+Q")
    theme.apply("light")
    user = launch()
    user.pick("Recent datasets", 0)
    assert (user.image_name(), theme.current()) == ("a2.jpg", theme.DARK)
    assert user.window.workspace.sizes()[0] < 220


def test_damaged_settings_are_ignored_and_newer_ones_kept(launch, home, tmp_path):
    write(home / "window.json", '{"version": 1, "recent": [3, {}], "panel_sizes": {"across": 1}}')
    user = launch(make_yolo(tmp_path))
    newer = write(home / "window.json", '{"version": 99}')
    user.keys("Ctrl+Q")
    assert newer.read_text() == '{"version": 99}'


@pytest.mark.filterwarnings("ignore:.*QDragEnterEvent")  # Qt 6.8 takes no QPointF there
def test_dropping_a_file_opens_its_dataset_there(launch, tmp_path):
    user, data = launch(), QMimeData()
    data.setUrls([QUrl.fromLocalFile(make_yolo(tmp_path) / "images/val/b1.jpg")])
    rest = Qt.DropAction.CopyAction, data, LEFT, PLAIN
    QApplication.sendEvent(user.window, QDragEnterEvent(QPoint(9, 9), *rest))
    QApplication.sendEvent(user.window, QDropEvent(QPointF(9, 9), *rest))
    user.wait()
    assert user.image_name() == "b1.jpg"


def test_odd_class_names_show_as_typed_and_never_widen_the_window(launch, tmp_path):
    user = launch(make_voc(tmp_path, classes=["&lt;b&gt;x&lt;/b&gt;", "a&amp;b", "猫" * 200]))
    button = user.find(QAbstractButton, "Class")
    for key, name, shown in (("D", "猫" * 200, "猫"), ("A", "<b>x</b>", "<b>x</b>")):
        user.keys(key, "Tab")
        assert button.text().startswith(shown)
        assert QTextDocumentFragment.fromHtml(button.toolTip()).toPlainText().startswith(name)
        least = user.window.minimumSizeHint()
        assert least.width() < 1200 and least.height() < 700
    user.keys("Tab")
    assert button.text() == "a&&b ▾"


def test_a_fault_while_painting_is_reported_and_survived(launch, tmp_path, qtbot):
    user = launch(make_yolo(tmp_path))
    user.state.image_markers.append(lambda image: 1 / 0)
    user.canvas.add_layer(lambda painter, view: [][0])
    with qtbot.captureExceptions() as faults:
        user.keys("Tab", "Del", "Ctrl+S")
    assert {kind for kind, _, _ in faults} == {ZeroDivisionError, IndexError}
    assert (tmp_path / "labels/train/a1.txt").read_text().count("\n") == 1


def test_a_feature_adds_a_view_an_action_and_a_layer(launch, tmp_path):
    wall = QLabel("wall")

    def feature(window):
        window.add_view("Wall", wall, "A second view", "Esc goes back")
        window.feature(ImageView).canvas.add_layer(
            lambda painter, _: painter.fillRect(painter.viewport(), "#ff0000")
        )
        show = Action("wall", "Wall", lambda: window.state.show_view("Wall"), "View", keys=("F12",))
        window.action_table.add(show)

    user = launch(make_yolo(tmp_path), features=(*FEATURES, feature))
    user.keys("F12")
    assert wall.isVisible() and user.window.status.message.text() == "Esc goes back"
    user.push("Image view")
    assert user.colour_at((20, 20)) == (255, 0, 0)


@pytest.mark.parametrize("view", "12346")
def test_each_view_repaints_by_itself(launch, tmp_path, view):
    user = launch(make_voc(tmp_path))
    user.keys("Tab", "Del", f"Ctrl+{view}")
    shown = user.window.workspace.views.currentWidget()
    for key in ("Ctrl+Z", "Ctrl+Y"):
        before = user.on_screen(shown)
        user.keys(key)
        user.wait()
        assert user.on_screen(shown) != before
        assert user.is_up_to_date(shown)
