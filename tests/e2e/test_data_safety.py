"""The safety nets, as a user of the window meets them."""

import sys
import threading

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QLabel, QPlainTextEdit, QPushButton, QWidget

import boxview
from boxview import Box
from boxview.document.export import destination
from boxview.document.storage import Storage
from boxview.model.progress import Progress
from boxview.ui import app
from boxview.ui.shell import opener
from tests.document.saving.scenes import Saboteur, disk_full, first_box
from tests.document.saving.test_other_peoples_edits import BUS, CAR, THEIRS, they_move
from tests.samples import MAKERS, boxes_of, changed_files, make_coco, make_yolo, tree, write

NUDGED = ("car", (110, 100, 310, 220))


@pytest.fixture
def root(tmp_path):
    return make_yolo(tmp_path / "data")


def nudge(user):
    """Move the first image's car by ten pixels."""
    user.click((200, 160))
    user.keys("Shift+Right")
    return user


def crash(user):
    user.window.shut_down()


def come_back(user):
    QApplication.instance().applicationStateChanged.emit(Qt.ApplicationState.ApplicationActive)
    user.wait()


def choose(user, action):
    user.window.action_table[action].trigger()
    user.wait()


def on_disk(root, image="a1.jpg"):
    return boxes_of(boxview.open_dataset(root))[image]


def test_edits_come_back_after_a_crash_with_a_list_of_the_rest(launch, root):
    user = nudge(launch(root))
    user.click((400, 300))
    user.keys("Del")
    crash(user)
    they_move(root)
    user = launch(root)
    assert "2 unsaved changes" in user.notices()
    user.push("Restore")
    (left_out,) = user.listed("Edits that no longer apply")
    assert "The deleted “bus” box" in left_out
    user.keys("Esc")
    assert user.boxes() == [NUDGED, ("bus", THEIRS)]
    crash(user)
    user = launch(root)
    assert "1 unsaved change," in user.notices()
    user.push("Restore")
    user.keys("Ctrl+S")
    assert on_disk(root) == [NUDGED, ("bus", THEIRS)]
    assert launch(root).notices() == ""


def test_edits_that_a_part_of_the_dataset_cannot_take_stay_on_offer(launch, root):
    user = launch(root)
    user.state.edit("reorder", lambda editor: editor.reorder_classes([2, 1, 0]))
    crash(user)
    user = launch(root / "images" / "train")
    user.push("Restore")
    assert "not restored" in user.notices() and "Open the whole dataset" in user.notices()
    assert "2 unsaved changes" in user.notices() and not user.state.document.modified


def test_an_offer_stays_until_it_is_discarded(launch, root):
    crash(nudge(launch(root)))
    crash(launch(root))
    user = launch(root)
    user.push("Discard…")
    user.push("Discard")
    assert user.notices() == launch(root).notices() == ""


@pytest.mark.parametrize("opens", [True, False])
def test_discarded_edits_are_journalled_until_they_really_leave(opens, launch, root, tmp_path):
    user = nudge(launch(root))
    user.open(make_coco(tmp_path / "next") if opens else tmp_path / "nowhere")
    user.push("Discard")
    if not opens:
        user.click((400, 300))
        user.keys("Del")
    crash(user)
    assert ("2 unsaved changes" in launch(root).notices()) != opens


def test_a_failed_save_names_the_cause_and_offers_export(launch, root):
    user, before = nudge(launch(root)), tree(root)
    with Saboteur(lambda _: True, disk_full, calls=("link", "replace")).at_work():
        user.keys("Ctrl+S")
    assert "Not saved" in user.notices() and "No space left" in user.notices()
    assert tree(root) == before and user.boxes()[0] == NUDGED
    user.push("Export…")
    assert "Export" in user.dialog().windowTitle()
    user.keys("Esc", "Ctrl+S")
    assert on_disk(root)[0] == NUDGED


def test_a_read_only_dataset_says_so_until_a_save_succeeds(launch, root):
    for file in root.rglob("*.*"):
        file.chmod(0o444)
    user = launch(root)
    assert "are read-only" in user.notices()
    for file in root.rglob("*.*"):
        file.chmod(0o644)
    user.keys("Tab", "Right", "Ctrl+S")
    assert not user.notices()


@pytest.mark.parametrize("name", ["yolo", "coco"])
@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("Keep mine", [NUDGED, BUS]),
        ("Keep theirs", [CAR, ("bus", THEIRS)]),
        ("Keep both", [NUDGED, ("bus", THEIRS)]),
    ],
)
def test_a_conflict_on_saving(name, answer, expected, launch, tmp_path):
    user = nudge(launch(MAKERS[name](tmp_path)))
    they_move(tmp_path)
    theirs = tree(tmp_path)
    user.keys("Ctrl+S")
    assert tree(tmp_path) == theirs
    user.push(answer)
    assert on_disk(tmp_path) == user.boxes() == expected
    assert not user.state.document.modified and "unsaved" not in user.notices()


def test_edits_that_clash_are_dropped_only_on_request(launch, root):
    user = nudge(launch(root))
    they_move(root, place=0)
    come_back(user)
    assert "a1.txt changed on disk" in user.notices()
    user.push("Resolve…")
    user.push("Keep both")
    assert len(user.listed("Edits that no longer apply")) == 1
    user.keys("Esc")
    assert user.boxes()[0] == NUDGED
    user.push("Resolve…")
    user.push("Export…")
    assert "Export" in user.dialog().windowTitle()


@pytest.mark.parametrize("name", MAKERS)
def test_files_without_edits_of_ours_are_reloaded_on_focus(name, launch, tmp_path):
    user = nudge(launch(MAKERS[name](tmp_path)))
    come_back(user)
    assert user.notices() == ""
    they_move(tmp_path, "b1.jpg", 0)
    come_back(user)
    assert "Reloaded" in user.notices() and user.boxes()[0] == NUDGED
    assert boxes_of(user.state.document)["b1.jpg"][0] == ("car", THEIRS)
    user.keys("Ctrl+S")
    assert boxes_of(boxview.open_dataset(tmp_path)) == boxes_of(user.state.document)
    crash(user)
    assert launch(tmp_path).notices() == ""


def test_a_dataset_that_breaks_on_disk_stays_open(launch, tmp_path):
    user = launch(make_coco(tmp_path) / "annotations" / "instances_train.json")
    write(tmp_path / "annotations" / "instances_train.json", '{"images": [')
    come_back(user)
    assert "your version stays open" in user.notices() and user.boxes() == [CAR, BUS]


def test_the_changes_view_shows_and_reverts_each_change(launch, root):
    user = nudge(launch(root))
    document = user.state.document
    document.remove(first_box(document, "a2.jpg"))
    document.update(first_box(document, "b1.jpg"), label="<b>tram</b>")
    document.add(document.images[2], Box(1, 2, 30, 40), "bus")
    user.keys("Ctrl+Shift+D")
    user.keys("Up")
    assert user.listed("Unsaved changes") == [
        "Class “<b>tram</b>” added",
        "car moved a1.jpg",
        "person removed a2.jpg",
        "bus added a10.jpg",
        "car → <b>tram</b> b1.jpg",
    ]
    diff = user.find(QPlainTextEdit, "Diff")
    user.until(lambda: "+  3: " in diff.toPlainText())
    user.keys("Down")
    user.until(lambda: "\n-0 0.312500 0.333333" in diff.toPlainText())
    user.wait()
    assert "\n+0 0.328125 0.333333" in diff.toPlainText()
    before, after = (user.find(QWidget, f"{s} crop").grab().toImage() for s in ("Before", "After"))
    assert before != after
    assert before.pixelColor(60, 80).getRgb()[:3] == pytest.approx((60, 70, 80), abs=3)
    user.keys("Ctrl+R")
    assert user.boxes() == [CAR, BUS]
    user.pick("Unsaved changes", 1, x=-10)
    assert len(user.listed("Unsaved changes")) == 3 and first_box(document, "a2.jpg")
    user.push("Revert all")
    assert not document.modified
    shown = [each.text() for each in user.window.findChildren(QLabel) if each.isVisible()]
    assert any(text.startswith("Nothing to save. Boxes") for text in shown)
    user.keys("Ctrl+Z")
    assert len(user.listed("Unsaved changes")) == 3


def test_the_changes_view_can_be_painted_while_a_save_finishes(launch, root):
    user = nudge(launch(root))
    user.keys("Ctrl+Shift+D")
    user.state.document.storage.save()  # as its thread does, before the window hears of it
    user.window.grab()
    assert user.listed("Unsaved changes") == ["car moved a1.jpg"]


def test_changes_to_classes_are_reverted_where_nothing_depends_on_them(launch, root):
    user = launch(root)
    document = user.state.document
    document.rename_class("bus", "coach")
    document.add(document.images[2], Box(1, 2, 30, 40), "tram")
    user.keys("Ctrl+Shift+D", "Ctrl+R", "Ctrl+R")
    assert document.classes == ["car", "bus", "person", "tram"]
    assert "“tram” has 1 box" in user.notices()
    user.keys("Down", "Ctrl+R", "Ctrl+R")
    assert not document.modified


def test_autosave_is_off_until_asked_for(launch, root):
    before, user = tree(root), nudge(launch(root))
    user.keys("D", "A")
    assert tree(root) == before
    choose(user, "autosave")
    user.keys("D")
    assert changed_files(before, tree(root)) == ["labels/train/a1.txt"]
    assert launch().window.action_table["autosave"].isChecked()


def test_a_save_is_reverted_after_a_restart(launch, root):
    before, user = tree(root), launch(root)
    choose(user, "revert_save")
    assert "no save to revert" in user.notices()
    nudge(user).keys("Ctrl+S", "Shift+Down", "Ctrl+S", "Ctrl+Q")
    user = launch(root)
    choose(user, "revert_save")
    assert ["1 box in a1.jpg" in line for line in user.listed("Revert a save")] == [True, True]
    user.keys("Down")
    user.push("Revert")
    assert tree(root) == before and user.boxes() == [CAR, BUS]


def test_a_fault_of_ours_is_told_and_logged_and_the_work_stays(launch, root, home, monkeypatch):
    user = nudge(launch(root))
    with monkeypatch.context() as patch:
        patch.setattr(sys, "excepthook", app.fault_reporter(user.window))
        patch.setattr(user.state, "neighbour", lambda steps: 1 / 0)
        user.keys("D")
    assert "ZeroDivisionError" in user.notices() and "Traceback" not in user.notices()
    with monkeypatch.context() as patch:
        patch.setattr(Storage, "patch", lambda *_: {}["lost key"])
        user.keys("Ctrl+S")
    assert "KeyError" in user.window.notices.texts["save"]
    assert (home / "errors.log").read_text().count("Traceback") == 2
    (home / "errors.log").unlink()
    user.keys("Ctrl+S")
    assert on_disk(root)[0] == NUDGED


def held(monkeypatch, module, name):
    """Make a function wait, once it is reached, until it is let go."""
    reached, go, original = threading.Event(), threading.Event(), getattr(module, name)

    def wait_first(*arguments, **options):
        reached.set()
        assert go.wait(20)
        return original(*arguments, **options)

    monkeypatch.setattr(module, name, wait_first)
    return reached, go


def test_closing_during_a_load(launch, root, monkeypatch):
    user, before = launch(), tree(root)
    reached, go = held(monkeypatch, opener, "load")
    user.window.opener.open(str(root))
    assert reached.wait(20)
    user.window.closing.connect(go.set)
    assert user.window.close()
    user.wait()
    assert user.state.document is None and tree(root) == before


def test_closing_during_an_export_leaves_nothing_half_written(launch, root, monkeypatch):
    user, before = launch(root), tree(root.parent)
    reached, go = held(monkeypatch, destination, "commit_export")
    user.keys("Ctrl+Shift+E")
    export_button = user.find(QPushButton, "Export")
    user.until(export_button.isEnabled)
    export_button.click()
    user.until(reached.is_set)
    cancel = Progress.cancel
    monkeypatch.setattr(Progress, "cancel", lambda progress: (cancel(progress), go.set()))
    assert user.window.close()
    assert tree(root.parent) == before


@pytest.mark.parametrize("name", ["yolo", "coco"])
def test_a_conflict_s_notice_goes_and_returns_with_its_edits(name, launch, tmp_path):
    user = nudge(launch(MAKERS[name](tmp_path)))
    they_move(tmp_path)
    come_back(user)
    assert "you have unsaved edits there" in user.notices()
    user.keys("Ctrl+Z")
    assert user.notices() == ""
    user.keys("Ctrl+Shift+Z")
    assert "you have unsaved edits there" in user.notices() and user.boxes()[0] == NUDGED
    user.keys("Ctrl+Z")
    come_back(user)
    assert user.boxes() == [CAR, ("bus", THEIRS)] and "unsaved" not in user.notices()
