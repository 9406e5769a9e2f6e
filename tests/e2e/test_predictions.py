"""Predictions in the real window."""

import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QAbstractButton, QComboBox, QTextEdit

from boxview.ui.features.evaluation import EvaluationView
from boxview.ui.features.grids import Grids
from boxview.ui.features.image_view import ImageView
from boxview.ui.features.predictions import PredictionsFeature
from tests.document.layers.scene import DOUBTING, FOUND, results, submission, text_rows
from tests.document.layers.test_scoring_shapes import turned_row
from tests.e2e.test_launch import run
from tests.formats.test_shapes import dataset
from tests.samples import SCENES, make_voc, make_yolo, picture, tree, write
from tests.ui.driver import LEFT, PLAIN


def settle(user):
    user.until(lambda: not getattr(user.dialog(), "busy", False))
    user.wait()
    user.wait()  # for work that the last result began


def offer(user, path):
    user.keys("Ctrl+L")
    user.fill("Predictions", str(path))
    settle(user)


def counts(user):
    return [user.find(QAbstractButton, name).text() for name in ("True", "False", "Missed")]


def shown(user):
    return user.window.feature(PredictionsFeature).shown


@pytest.fixture
def comparing(launch, tmp_path):
    def start(found, make=make_yolo):
        user = launch(make(tmp_path / "d"))
        offer(user, text_rows(tmp_path / "p", found=found))
        user.keys("Return")
        return user

    return start


def test_a_doubtful_file_loads_once_a_reading_is_chosen(launch, tmp_path):
    user, position = launch(make_yolo(tmp_path / "d")), {"a1.jpg": 1, "a2.jpg": 2, "b1.jpg": 4}
    offer(user, results(tmp_path / "r.json", position.get, int))
    assert not user.find(QAbstractButton, "Load").isEnabled()
    user.find(QComboBox, "Reading").setFocus()
    user.keys("Down")
    settle(user)
    user.keys("Return")
    assert counts(user) == ["5 true", "0 false", "1 missed"]


def test_accepting_by_key_and_click_updates_the_verdicts(comparing):
    user = comparing(DOUBTING, make_voc)
    assert shown(user).predictions.threshold == 0.95  # where F1 is highest
    assert counts(user) == ["4 true", "3 false", "2 missed"]
    user.keys("E", "Y", "E", "Y")
    assert user.boxes() == [("car", DOUBTING[0][3]), ("person", DOUBTING[1][3])]
    user.keys("D", "D")
    plain = user.colour_at((250, 200))
    user.click((250, 200))
    assert user.colour_at((250, 200)) != plain
    user.keys("Y", "Y")
    assert user.boxes() == [("bus", DOUBTING[2][3])]
    assert counts(user) == ["7 true", "0 false", "0 missed"]
    user.keys("Ctrl+Z", "Ctrl+Z", "Ctrl+Z")
    assert counts(user) == ["4 true", "3 false", "2 missed"] and not user.state.document.modified


def test_the_threshold_moves_the_filter_and_the_crops(comparing):
    user = comparing(FOUND)
    user.keys("/")
    user.type("is:fp")
    user.keys("Return", "Ctrl+3")
    crops = user.window.feature(Grids).crops
    assert (len(user.state.shown_images), len(crops.items)) == (0, 0)
    user.keys(*",,,,,,")
    assert (len(user.state.shown_images), len(crops.items)) == (1, 1)
    user.keys("Home", "Y")
    assert ("bus", FOUND[-1][3]) in user.boxes() and len(crops.items) == 0


@pytest.mark.parametrize("at_once", [10_000, 0])  # or else searched again in the background
def test_suspects_follow_edits(comparing, monkeypatch, at_once):
    monkeypatch.setattr("boxview.document.layers.suspicions._AT_ONCE", at_once)
    user = comparing(DOUBTING)
    user.keys("Tab", "Tab", "3")
    assert len(user.window.inspector.problems) == 2
    user.keys("Ctrl+Z")
    assert len(user.window.inspector.problems) == 3


def test_each_suspect_takes_one_key(comparing):
    user = comparing(DOUBTING)
    user.keys("S")
    assert len(user.listed("Problems")) == 4
    first = user.image_name()
    user.keys("S", "S")
    assert user.image_name() != first
    user.keys("S", "X", "Shift+X", "X")
    assert len(user.window.inspector.problems) == 0
    assert len(user.state.document.editor.history.done) == 2
    user.window.action_table["restore_suspects"].trigger()
    assert len(user.window.inspector.problems) == 1


def test_a_fix_stays_in_view_and_undo_goes_back_to_its_suspect(comparing):
    user = comparing(DOUBTING)
    inset = user.window.feature(ImageView).inset
    user.keys("S")
    first = user.image_name(), shown(user).chosen, user.listed("Problems")
    user.keys("X")
    assert inset.isVisible() and shown(user).chosen != first[1]
    user.keys("Ctrl+Z")
    assert (user.image_name(), shown(user).chosen, user.listed("Problems")) == first
    assert not inset.isVisible() and shown(user).singled_out


def test_crops_show_a_matched_object_once(comparing):
    user = comparing(DOUBTING)
    user.keys("Ctrl+3")
    items = user.window.feature(Grids).crops.items
    assert counts(user)[:2] == ["4 true", "3 false"]
    assert ((items >= 0).sum(), (items < 0).sum()) == (6, 3)


def test_evaluation_follows_edits_and_opens_crops(comparing):
    user = comparing(DOUBTING)
    user.keys("Ctrl+5")
    settle(user)
    page = user.window.feature(EvaluationView).page
    before = float(page.figures["AP50"].text())
    page.ensureWidgetVisible(page.matrix)
    user.press_on(page.matrix, page.matrix.rect_of(1, 2).center())
    assert user.window.inspector.query == "labelled:bus predicted:person"
    assert (user.state.view, len(user.window.feature(Grids).crops.items)) == ("Crops", 2)
    user.keys("Home", "3", "Ctrl+5")
    settle(user)
    assert float(page.figures["AP50"].text()) > before
    user.push("Close the predictions")
    assert page.isHidden() and not user.window.inspector.query


def test_the_mapping_is_shown_and_can_be_changed(launch, tmp_path):
    user = launch(make_yolo(tmp_path / "d"))
    folder = text_rows(tmp_path / "p", label=lambda c: str(c + 1))
    write(folder / "zz.txt", "1 0.5 0.5 0.1 0.1 0.9\n")
    offer(user, folder)
    assert user.listed("Predicted classes")[0].startswith("1  →  car")
    findings = user.find(QTextEdit, "Findings").toPlainText()
    assert "counted from 1" in findings and "zz.txt: Unknown image" in findings
    user.pick("Predicted classes", 0)
    user.keys("Return")
    user.type("<b>van</b>")
    user.keys("Return")
    settle(user)
    user.push("Load")
    user.keys("Ctrl+3")
    assert "<b>van</b>" in [group.title for group in user.window.feature(Grids).crops.groups]


def test_a_malformed_file_changes_nothing(launch, tmp_path):
    user = launch(make_yolo(tmp_path / "d"))
    offer(user, write(tmp_path / "r.json", '[\n{"image_id": oops}]'))
    assert "r.json:2: it is not valid JSON" in user.find(QTextEdit, "Findings").toPlainText()
    user.keys("Return", "Esc")
    assert shown(user).predictions is None and not user.state.document.modified


def test_a_dropped_submission_prelabels_bare_images_and_is_exported(launch, tmp_path):
    for _, name, _ in SCENES:
        picture(tmp_path / "test" / name)
    user, dropped = launch(tmp_path / "test"), QMimeData()
    dropped.setUrls([QUrl.fromLocalFile(str(write(tmp_path / "in.csv", submission())))])
    before = tree(tmp_path)
    user.window.dropEvent(QDropEvent(QPointF(), Qt.DropAction.CopyAction, dropped, LEFT, PLAIN))
    settle(user)
    user.keys("Return", ".", "Ctrl+Shift+Y", "Return")
    assert user.boxes() == [("0", FOUND[0][3]), ("1", FOUND[1][3])]
    assert len(user.state.data.boxes.living()) == 5
    user.keys("Ctrl+Z")
    assert not user.state.document.modified and tree(tmp_path) == before
    user.window.action_table["export_predictions"].trigger()
    user.wait()
    user.keys("Return")
    lines = (tmp_path / "submission.csv").read_text().splitlines()
    assert (len(lines), lines[3]) == (5, "a10,[]") and "Wrote 6 boxes" in user.notices()


def test_loading_goes_to_the_split_that_has_predictions(launch, tmp_path):
    user = launch(make_yolo(tmp_path / "d"))
    offer(user, write(tmp_path / "s.csv", 'id,predictions\nb1,"[0, 0.9, 0.5, 0.5, 0.2, 0.2]"\n'))
    user.keys("Return")
    assert user.image_name() == "b1.jpg"


def test_the_command_line_loads_them_or_says_why_not(tmp_path):
    root, shot = make_yolo(tmp_path / "d"), tmp_path / "shot.png"
    failed = run(root, "--predictions", write(tmp_path / "r.json", "[{"), "--screenshot", shot)
    assert failed.returncode == 2 and "r.json:1" in failed.stderr and not shot.exists()
    loaded = run(root, "--predictions", text_rows(tmp_path / "p"), "--screenshot", shot)
    assert (loaded.returncode, loaded.stderr) == (0, "") and shot.exists()


def test_predictions_outlast_opening_the_dataset_again(comparing, tmp_path):
    user = comparing(FOUND)
    user.keys("E")
    user.open(tmp_path / "d")
    settle(user)
    assert counts(user) == ["5 true", "0 false", "1 missed"]
    user.open(make_voc(tmp_path / "other"))
    assert shown(user).predictions is None


def test_the_bar_cuts_no_count_in_a_narrow_window(launch, tmp_path):
    user = launch(make_yolo(tmp_path / "d"))
    offer(user, text_rows(tmp_path / "a-long-name-for-some-predictions"))
    user.keys("Return")
    user.window.resize(1200, 700)
    user.wait()
    for name in ("True", "False", "Missed"):
        control = user.find(QAbstractButton, name)
        assert control.width() >= control.sizeHint().width()


def test_oriented_boxes_are_scored_as_they_lie_unless_boxes_are_chosen(launch, tmp_path):
    dataset(tmp_path / "set", {"a.txt": turned_row(100, 50, 45)})
    write(tmp_path / "run/a.txt", turned_row(100, 50, -45) + " 0.9")
    user = launch(tmp_path / "set")
    offer(user, tmp_path / "run")
    user.keys("Return", "Ctrl+5")
    view = user.window.feature(EvaluationView)
    user.until(lambda: view.page is not None and view.page.figures["AP"].text() == "0.000")
    user.find(QComboBox, "Compared").setFocus()
    user.keys("Down")
    user.until(lambda: view.page.figures["AP"].text() == "1.000")
