"""One scenario in the real window: python -m tests.benchmarks.in_window NAME PATH [PATH].

It prints its figures as JSON, in milliseconds unless the name says otherwise.
"""

import gc
import json
import statistics
import sys
import time
from functools import partial

import numpy as np
import psutil
from PySide6.QtCore import QEvent, QEventLoop, QObject, QPoint, QPointF, Qt, QTimer
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QAbstractScrollArea, QApplication, QDialog

from boxview.cli import launch
from boxview.document.images.resplitting import Resplit
from boxview.document.layers.bring_in import plan_incoming
from boxview.document.layers.options import PredictionOptions
from boxview.document.loading import load
from boxview.ui import app
from boxview.ui.features.all import FEATURES
from boxview.ui.features.classes import dialogs as class_dialogs
from boxview.ui.features.editing import edits
from boxview.ui.features.image_view import ImageView
from boxview.ui.features.importing import Importing
from boxview.ui.features.predictions import PredictionsFeature
from boxview.ui.features.problems import ProblemList
from boxview.ui.shell.settings import Settings
from boxview.ui.shell.window import MainWindow

LEFT, MIDDLE = Qt.MouseButton.LeftButton, Qt.MouseButton.MiddleButton


class PaintWatcher(QObject):
    painted = False

    def eventFilter(self, watched, event):
        self.painted |= event.type() == QEvent.Type.Paint
        return False


class Driver:
    def __init__(self):
        app.start_qt(sys.exit)
        self.window = MainWindow(FEATURES, Settings(persistent=False))
        self.state = self.window.state
        gc.freeze()  # as app.run_window does
        self.window.resize(1366, 740)
        self.window.show()
        self.window.activateWindow()
        self.longest_freeze(lambda: None)

    def longest_freeze(self, act, until=lambda: True):
        """Act, and return the longest time without an event turn until all work has ended."""
        loop, beats, idle = QEventLoop(), [], []

        def beat():
            beats.append(time.perf_counter())
            if len(beats) == 1:
                act()
            elif self.window.tasks.running or self.window.pictures.busy or not until():
                idle.clear()
            elif idle.append(1) or len(idle) > 20:
                loop.quit()

        timer = QTimer(interval=2, timerType=Qt.TimerType.PreciseTimer, timeout=beat)
        timer.start()
        loop.exec()
        timer.stop()
        self.seconds = beats[-len(idle)] - beats[0]
        return 1000 * np.diff(beats).max()

    def open(self, path):
        freeze = self.longest_freeze(lambda: self.window.opener.open(path))
        assert self.state.document is not None, self.window.notices.texts
        return freeze

    def frame(self, act):
        """Return how long an act takes, with all the painting that it sets off."""
        started = time.perf_counter()
        act()
        for _ in range(2):
            QApplication.processEvents()
        return 1000 * (time.perf_counter() - started)

    def frames(self, act, count=60, pause=0.016):
        """Return the median of acts that come at a person's pace."""
        times = []
        for step in range(count):
            times.append(self.frame(lambda step=step: act(step)))
            loop = QEventLoop()
            QTimer.singleShot(int(1000 * pause), loop.quit)
            loop.exec()
        watcher = PaintWatcher()
        QApplication.instance().installEventFilter(watcher)  # too slow to be there while timing
        self.frame(lambda: act(count))
        QApplication.instance().removeEventFilter(watcher)
        assert watcher.painted, "an act that paints nothing is no frame"
        return statistics.median(times)

    def key(self, text):
        combination = QKeySequence(text)[0]
        target = QApplication.focusWidget() or self.window
        QTest.keyClick(target, combination.key(), combination.keyboardModifiers())

    def on_canvas(self, point):
        canvas = self.window.feature(ImageView).canvas
        position = QPointF(*canvas.view.to_screen(np.array(point, dtype=float))).toPoint()
        return canvas.mapTo(self.window, position)

    def dragging(self, start, button):
        handle = self.window.windowHandle()
        QTest.mouseMove(handle, start)
        QTest.mousePress(handle, button, pos=start)
        median = self.frames(lambda step: QTest.mouseMove(handle, start + QPoint(8 + step, step)))
        QTest.mouseRelease(handle, button, pos=start + QPoint(70, 60))
        return median


def loading(driver, path):
    started, shown = time.perf_counter(), []
    driver.window.pictures.changed.connect(lambda: shown.append(time.perf_counter()))
    driver.window.opener.opened.connect(lambda: shown.insert(0, -time.perf_counter()))
    return {
        "freeze": driver.open(path),
        "first image": 1000 * (min(each for each in shown if each > 0) - started),
        "whole": 1000 * (-shown[0] - started),
        "MB": psutil.Process().memory_info().rss / 1e6,
    }


def working(driver, path):
    window, state = driver.window, driver.state
    driver.open(path)
    figures = {"next image": driver.frames(lambda _: driver.key("D"), pause=0.15, count=20)}
    assert state.image >= 20
    queries = ("class:class_03 size<32", "boxes>20", "name:*77*", "has:problem", "")
    times = [driver.frame(lambda q=query: window.inspector.set_query(q)) for query in queries]
    figures["filter"] = max(times)
    state.go_to(int(state.data.boxes.image[5000]), [5000])
    figures["edit"] = driver.frames(lambda _: driver.key("Right"), count=20)
    assert state.document.modified
    figures["save freeze"] = driver.longest_freeze(lambda: driver.key("Ctrl+S"))
    assert not state.document.modified
    for view in ("Gallery", "Crops"):
        figures[f"{view} freeze"] = driver.longest_freeze(lambda view=view: state.show_view(view))
        area = window.workspace.views.currentWidget().findChild(QAbstractScrollArea)
        bar = area.verticalScrollBar()
        figures[view] = driver.frames(lambda _, bar=bar: bar.setValue(bar.value() + 40), count=120)
        assert bar.value() > 0
    figures["MB"] = psutil.Process().memory_info().rss / 1e6
    return figures


class BulkEdits:
    """Each figure is the longest freeze of an edit, its undo and its redo, and the edit's time."""

    def __init__(self, driver, path):
        self.driver, self.table, self.figures = driver, driver.window.action_table, {}
        driver.open(path)

    def prepare(self, *acts):
        for act in acts:
            self.driver.longest_freeze(act)

    def measure(self, name, act, *, keep=False):
        driver, history = self.driver, self.driver.state.document.editor.history
        undo, redo = self.table["undo"].trigger, self.table["redo"].trigger
        steps, runs = len(history.done), []
        for each, done in ((act, 1), (undo, 0), (redo, 1)):
            runs.append((driver.longest_freeze(each), driver.seconds))
            assert len(history.done) == steps + done, (name, driver.window.notices.texts)
        self.figures[name] = max(runs)[0], runs[0][1]
        if not keep:
            self.prepare(undo)


def _answer():
    QTest.keyClick(QApplication.activeModalWidget(), Qt.Key.Key_Return)


def bulk(driver, path, other_labels, predictions):
    window, state, bench = driver.window, driver.state, BulkEdits(driver, path)
    table, prepare, measure = bench.table, bench.prepare, bench.measure
    prepare(partial(class_dialogs.NameDialog, window, state, 0))
    QTest.keyClicks(QApplication.activeModalWidget().focusWidget(), "renamed")
    measure("Renaming the commonest class", _answer)
    prepare(partial(class_dialogs.MergeDialog, window, state, 0))
    measure("Merging it", _answer)
    prepare(partial(class_dialogs.ask_to_delete, window, state, 0))
    measure("Deleting it", _button(QApplication.activeModalWidget(), "Delete").click)
    prepare(partial(class_dialogs.OrderDialog, window, state))
    _button(QApplication.activeModalWidget(), "Down").click()
    measure("Reordering classes", _answer)

    prepare(partial(window.inspector.set_query, "size<64"), table["select_matching"].trigger)
    measure("Relabelling what a filter matches", partial(edits.set_class, state, 1))
    prepare(partial(window.inspector.set_query, "boxes>5"))
    measure("Removing half of the images", table["remove_matching"].trigger)
    prepare(partial(window.inspector.set_query, ""), table["select_matching"].trigger)
    measure("Deleting every box", table["delete"].trigger)
    prepare(partial(state.show_view, "Crops"), table["select_matching"].trigger)
    measure("Relabelling every box in Crops", partial(edits.set_class, state, 1))
    prepare(partial(state.select, []), partial(state.show_view, "Image"))

    # The pictures are links to a few files, which the dialog would keep in one split.
    plan = Resplit({"val": state.data.images.order[::5]}, {}, {}, [])
    measure("Splitting anew", partial(state.edit_many, plan.count, "split", plan.apply))

    incoming = plan_incoming(state.document, load(other_labels))
    gc.collect()  # what reading has left is no part of the edit
    assert len(incoming.replaced) > 0.99 * len(state.data.boxes)
    bring = partial(window.feature(Importing)._bring, state.document, incoming)
    measure("Replacing every box", partial(bring, True), keep=True)
    prepare(partial(state.show_view, "Changes"))
    measure("Reverting all of that", _button(window, "Revert all").click)
    prepare(partial(state.show_view, "Image"), table["undo"].trigger)

    prepare(partial(bring, False), window.feature(ProblemList).show_panel)
    twice = next(each for each in window.inspector.problems.groups if each.kind == "duplicate-box")
    assert len(twice) > 100_000
    remedy = window.feature(ProblemList).remedies[twice.kind][0]
    measure("Fixing all duplicates", partial(remedy.run, twice, np.arange(len(twice))))
    prepare(table["undo"].trigger)

    feature = window.feature(PredictionsFeature)
    prepare(partial(feature.loader.load, predictions, PredictionOptions(), threshold=0))
    prepare(table["accept_all"].trigger)
    measure("Accepting all predictions", _answer)
    return bench.figures


def converting(driver, path):
    bench = BulkEdits(driver, path)
    bench.measure("Converting every polygon to a box", bench.table["convert_to_box"].trigger)
    return bench.figures


def _button(window, text):
    return next(each for each in window.findChildren(QAbstractButton) if text in each.text())


def checking(driver, path):
    driver.open(path)
    return {"freeze": driver.longest_freeze(driver.window.action_table["check_pixels"].trigger)}


def exporting(driver, path, destination):
    driver.open(path)
    window = driver.window

    def panel():
        return next(each for each in window.findChildren(QDialog) if each.isVisible())

    def choose():
        panel().form.media.setCurrentIndex(panel().form.media.findData("none"))
        panel().destination.setText(destination)

    def ready():
        return panel().report.isEnabled()

    freezes = [
        driver.longest_freeze(window.action_table["export"].trigger, ready),
        driver.longest_freeze(choose, ready),
        driver.longest_freeze(
            lambda: QTest.keyClick(panel(), Qt.Key.Key_Return),
            lambda: "export" in window.notices.texts,
        ),
    ]
    return {"freeze": max(freezes)}


def scoring(driver, path, predictions):
    driver.open(path)
    feature = driver.window.feature(PredictionsFeature)
    freezes = [
        driver.longest_freeze(lambda: feature.loader.load(predictions, PredictionOptions())),
        driver.longest_freeze(driver.window.action_table["view_evaluation"].trigger),
    ]
    assert driver.state.view == "Evaluation"
    return {"freeze": max(freezes)}


def crowded(driver, path):
    """The dataset's first image has 10,000 boxes and its second 2,000."""
    driver.open(path)
    edges = driver.state.data.boxes.edges[5050]
    figures = {"drag": driver.dragging(driver.on_canvas((edges[:2] + edges[2:]) / 2), LEFT)}
    assert driver.state.document.modified
    driver.longest_freeze(lambda: driver.key("D"))
    view = driver.window.feature(ImageView).canvas.view
    before = view.offset.copy()
    figures["pan"] = driver.dragging(driver.on_canvas(view.image_size / 2), MIDDLE)
    assert (view.offset != before).all()
    return figures


def shaped(driver, path):
    """The dataset's first image has 2,000 polygons, and its second a 12-megapixel mask."""
    driver.open(path)
    state, history = driver.state, driver.state.document.editor.history
    driver.longest_freeze(lambda: driver.key("Tab"))
    figures = {
        "vertex": driver.dragging(driver.on_canvas(state.shown_form(0).outlines()[0][0]), LEFT)
    }
    assert history.done[-1].text == "move a vertex"
    figures["pan"] = driver.dragging(driver.on_canvas((900, 500)), MIDDLE)
    for key in ("Ctrl+F", "D", "Tab", "M"):
        driver.longest_freeze(lambda key=key: driver.key(key))
    figures["brush"] = driver.dragging(driver.on_canvas((200, 200)), LEFT)
    assert history.done[-1].text == "a brush stroke"
    click = partial(QTest.mouseClick, driver.window.windowHandle(), LEFT)
    figures["stroke"] = driver.frame(lambda: click(pos=driver.on_canvas((3800, 200))))
    assert len(history.done) == 3
    return figures


def huge(driver, path):
    figures, started = loading(driver, path), time.perf_counter()
    assert driver.window.pictures.current().reduced
    freeze = driver.longest_freeze(lambda: driver.key("Ctrl+0"))
    assert not driver.window.pictures.current().reduced
    detail = 1000 * (time.perf_counter() - started)
    return {**figures, "freeze": max(figures["freeze"], freeze), "detail": detail}


if __name__ == "__main__":
    gc.set_threshold(launch.YOUNG_OBJECTS)
    sys.setswitchinterval(launch.TURN_SECONDS)
    running = Driver()
    print(json.dumps(globals()[sys.argv[1]](running, *sys.argv[2:])))
    running.window.shut_down()
