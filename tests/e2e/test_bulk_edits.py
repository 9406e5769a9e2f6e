"""A large edit runs on a thread. Whatever the user does meanwhile, it is neither lost nor mixed."""

import json
import sys
import threading
from contextlib import contextmanager

import pytest
from PySide6.QtWidgets import QApplication

from boxview.document.editor import Editor
from boxview.document.layers.options import PredictionOptions
from boxview.ui.features.predictions import PredictionsFeature
from tests.document.layers.scene import DOUBTING, text_rows
from tests.e2e.test_data_safety import choose, crash, on_disk
from tests.samples import make_coco, make_yolo, tree


@pytest.fixture
def root(tmp_path):
    return make_yolo(tmp_path / "data")


@pytest.fixture
def user(launch, root, monkeypatch):
    monkeypatch.setattr("boxview.ui.shell.state.BULK", 1)
    return launch(root)


@contextmanager
def deleting_all(user):
    """Hold the edit's thread when it has changed the boxes, and nobody has heard of it yet."""
    changed, gate, remove = threading.Event(), threading.Event(), Editor.remove

    def held(editor, rows):
        remove(editor, rows)
        changed.set()
        assert gate.wait(60)

    choose(user, "select_matching")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Editor, "remove", held)
        patch.setattr(user, "wait", QApplication.processEvents)
        user.keys("Del")
        assert changed.wait(60) and user.state.editing
        try:
            yield gate
        finally:
            gate.set()
    user.wait()
    user.wait()  # for what waited


def test_the_window_shows_the_old_boxes_meanwhile_and_refuses_other_edits(user, root):
    before, boxes = tree(root), user.boxes()
    with deleting_all(user):
        assert user.boxes() == boxes
        assert not user.state.edit("move", lambda editor: editor.move(0, (1, 2, 3, 4)))
        user.state.edit_many(9, "relabel", lambda editor: editor.relabel([0, 1], 2))
        assert "under way" in user.notices()
        for key in ("Ctrl+Z", "Ctrl+3", "Del"):
            user.window.status.say("")
            user.keys(key)
            assert ("under way" in user.window.status.message.text()) == (key != "Ctrl+3")
    assert user.boxes() == [] and len(user.state.document.editor.history.done) == 1
    user.keys("Ctrl+Z", "Ctrl+S")
    assert user.boxes() == boxes and tree(root) == before


def test_a_save_asked_for_meanwhile_holds_the_edit(user, root):
    with deleting_all(user):
        user.keys("Ctrl+S")
        assert not user.window.saver.saving
    assert on_disk(root) == [] and not user.state.document.modified


def test_autosave_waits_for_the_edit(user, root):
    choose(user, "autosave")
    with deleting_all(user):
        user.keys("D")
    assert on_disk(root) == []


@pytest.mark.parametrize("way", ["quit", "close", "open"])
def test_leaving_meanwhile_asks_about_the_edit(way, user, root, tmp_path):
    window, other = user.window, str(make_coco(tmp_path / "next"))
    ways = {"quit": window.close, "close": window.opener.close_dataset}
    with deleting_all(user):
        ways.get(way, lambda: window.opener.open(other))()
        assert window.isVisible() and user.dialog() is None
    user.push("Save")
    assert on_disk(root) == []


@pytest.mark.parametrize("way", ["crash", "load"])
def test_an_end_without_a_question_journals_the_edit(way, user, launch, root, tmp_path):
    other = make_coco(tmp_path / "next")
    with deleting_all(user) as gate:
        (opening := threading.Timer(0.05, gate.set)).start()
        crash(user) if way == "crash" else user.window.opener.load(str(other))
        opening.join()
        assert not user.state.editing
    assert way == "crash" or (user.boxes() and not user.state.document.modified)
    user = launch(root)
    user.push("Restore")
    user.keys("Ctrl+S")
    assert on_disk(root) == []


def test_a_cancelled_edit_changes_nothing(user):
    boxes = user.boxes()
    with deleting_all(user):
        for task in user.window.tasks.running:
            task.cancel()
    assert user.boxes() == boxes and user.state.editable
    assert not user.state.document.modified and not user.state.document.editor.history.done


def test_other_results_and_a_new_filter_come_after_the_edit(user):
    seen = []
    with deleting_all(user):
        tasks = user.window.tasks
        task = tasks.start("Other", lambda _: None, lambda _: seen.append(user.boxes()))
        tasks.running[task].join()
        user.window.inspector.set_query("boxes>0")
        user.wait()
    assert seen == [[]] and not len(user.window.inspector.matches.images.nonzero()[0])


def test_looking_around_meanwhile_leaves_the_document_alone(user, tmp_path):
    table, calls = user.window.action_table, set()
    path = str(text_rows(tmp_path / "p", found=DOUBTING))
    user.window.feature(PredictionsFeature).loader.load(path, PredictionOptions())
    user.wait()
    assert user.state.inspection.comparison is not None

    def note(frame, event, _):
        if event == "call" and frame.f_globals["__name__"].startswith("boxview.document"):
            calls.add(frame.f_code.co_qualname)

    with deleting_all(user):
        usable = [name for name in table._entries if table[name].isEnabled()]
        assert {"next_image", "view_changes", "view_evaluation", "problems"} <= set(usable)
        sys.setprofile(note)
        try:
            for name in usable:
                if name not in ("save", "quit") and not name.startswith("scheme"):
                    choose(user, name)
                    for top in filter(None, (QApplication.activePopupWidget(), user.dialog())):
                        top.close()
        finally:
            sys.setprofile(None)
    assert calls <= {"Document.source", "Document.holds"}  # which no edit changes
    assert user.boxes() == []


def test_many_faulty_shapes_join_the_other_problems(launch, tmp_path, monkeypatch):
    monkeypatch.setattr("boxview.ui.shell.inspector.BULK", 0)
    root = make_coco(tmp_path / "data")
    for file in root.rglob("*.json"):
        content = json.loads(file.read_text())
        for record in content["annotations"]:
            record["segmentation"] = [[1, 1, 9, 1, 5, 9]]
        file.write_text(json.dumps(content))
    user = launch(root)
    problems = user.window.inspector.problems
    loose = [each for each in problems if each.kind == "loose-box"]
    assert len(loose) == len(user.state.data.boxes) and "trainers" in problems.sources
    user.state.edit("delete", lambda editor: editor.remove(loose[0].rows))
    assert sum(each.kind == "loose-box" for each in problems) == len(loose) - 1
