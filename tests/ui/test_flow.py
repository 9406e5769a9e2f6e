"""Long runs of labelling and reviewing: what each step costs, and what stays in place."""

import pytest
from PySide6.QtCore import QSize
from PySide6.QtWidgets import QApplication, QLineEdit, QScrollArea

from boxview.ui.features.classes.dialogs import names_in
from tests.samples import make_voc, make_yolo, picture
from tests.ui.test_problems import FAULTY


def names(user):
    return [line.split()[0] for line in user.listed("Images")]


def said(user):
    return user.window.status.message.text()


def test_labelling_under_a_filter_that_each_first_box_ends(launch, tmp_path):
    for name in "abc":
        picture(tmp_path / f"{name}.jpg")
    user = launch(tmp_path).actual_size()
    user.push("Add classes")
    QApplication.clipboard().setText("cat\ndog, small\n\ncat\nbird\n")
    user.keys("Ctrl+V", "Return", "/")
    assert user.state.data.classes.names == ["cat", "dog, small", "bird"]
    user.type("is:unlabelled")
    user.keys("Return", "W")
    user.drag((100, 100), (200, 200))
    user.pick("Classes", 2)
    user.drag((300, 100), (400, 200))
    first = [("cat", (100, 100, 200, 200)), ("bird", (300, 100, 400, 200))]
    assert user.boxes() == first and names(user) == ["a.jpg", "b.jpg", "c.jpg"]
    assert user.state.matches(user.state.rows_here()).all()
    user.keys("D")
    assert names(user) == ["b.jpg", "c.jpg"]
    user.keys("C", "2", "C")
    assert user.boxes() == first and "here already" in said(user)
    user.keys("D", "A", "A")
    assert user.image_name() == "a.jpg" and names(user) == ["a.jpg", "c.jpg"]
    assert user.state.image_mask.tolist() == [False, False, True]  # what an export would take


@pytest.mark.parametrize(
    "text",
    [
        "car, traffic light;bus,",
        "car\r\ntraffic light\r\nbus",
        "names: ['car', \"traffic light\", bus]",
        "names:\n  0: car\n  1: traffic light\n  2: 'bus'",
        "- car\n- traffic light\n- bus",
        "{0: 'car', 1: 'traffic light', 2: 'bus'}",
    ],
)
def test_lists_of_names(text):
    assert names_in(text) == ["car", "traffic light", "bus"]


def test_digits_start_on_the_commonest_and_go_to_any_class(launch, tmp_path):
    boxes = [(label, (10, 10, 50 + n * 20, 50)) for n, label in enumerate([11, 11, 10])]
    user = launch(make_yolo(tmp_path, [("train", "a.jpg", boxes)], list("abcdefghijkl")))
    user.keys("Tab", "2")
    assert user.boxes()[0][0] == "k"
    user.keys("1")
    assert user.boxes()[0][0] == "l"  # although k was the commoner just now
    user.pick("Classes", 0)
    user.keys("Shift+F2", "1", "3")
    assert user.boxes()[0][0] == "l"  # they have swapped
    user.keys("1")
    assert user.boxes()[0][0] == "a"


def test_a_box_is_typed_and_copied_as_text(launch, tmp_path):
    user = launch(make_yolo(tmp_path / "yolo"))
    user.keys("I")
    user.type("9 0.5 0.5 0.25 0.5")
    assert user.dialog().outcome.text() == "No class has the id 9."
    user.keys("Home", "Del", "2", "Return", "Ctrl+C")
    assert user.boxes()[-1] == ("person", (240, 120, 400, 360))
    assert QApplication.clipboard().text() == "2 0.500000 0.500000 0.250000 0.500000"
    user = launch(make_voc(tmp_path / "voc"))
    user.keys("I")
    user.type("11 21 50 60")
    user.keys("Return", "Ctrl+C")
    name, edges = user.boxes()[-1]
    assert edges == (10, 20, 50, 60) and QApplication.clipboard().text() == f"{name} 11 21 50 60"


def test_a_key_that_does_nothing_says_why(launch, tmp_path):
    user = launch(make_yolo(tmp_path))
    for key, cause in (("Ctrl+D", "a selected box"), ("7", "that digit"), ("Y", "predictions")):
        user.keys(key)
        assert cause in said(user)
    user.pick("Classes", 1)
    user.keys("T")
    assert "a selected polygon" in said(user)


def test_a_review_has_half_the_window_and_undo_goes_back_to_the_row(launch, tmp_path):
    user = launch(make_yolo(tmp_path, FAULTY))
    window, canvas, left = user.window, user.canvas, user.window.workspace.left
    user.keys("N")
    assert 2 * canvas.width() * canvas.height() >= window.width() * window.height()
    rows = user.listed("Problems")
    user.keys("X", "N", "N", "Ctrl+Z")
    assert user.listed("Problems") == rows and user.image_name() == "a.jpg"
    user.keys("X")
    assert user.boxes()[0] == ("car", (500, 100, 640, 200))
    assert not left.isVisible()
    user.keys("Ctrl+P")
    assert left.isVisible()


def test_a_small_object_is_zoomed_until_it_can_be_judged(launch, tmp_path):
    twice = [(0, (300, 300, 324, 324))] * 2
    user = launch(make_yolo(tmp_path, [("train", "a.jpg", twice), ("val", "b.jpg", [])]))
    user.keys("N")
    assert user.selected() and 24 * user.canvas.view.scale > user.canvas.height() / 4


def test_the_picture_stays_when_a_save_moves_its_file(launch, tmp_path):
    user = launch(make_yolo(tmp_path))
    user.keys("Ctrl+M", "Return", "Ctrl+S")
    assert (tmp_path / "images/val/a1.jpg").exists()
    assert user.window.pictures.current().levels


def test_folded_panels_stay_so(launch, tmp_path):
    user = launch(make_yolo(tmp_path))
    fields = user.window.findChildren(QLineEdit)
    shown = {each.accessibleName().split()[0] for each in fields if each.isVisible()}
    assert shown == {"Filter", "YOLO", "VOC", "COCO"}
    user.keys("F7", "F8")
    user.window.shut_down()
    user = launch(tmp_path)
    assert user.canvas.width() > user.window.width() - 50
    user.keys("F7")
    assert user.window.workspace.left.width() > 200


def test_all_fits_a_small_screen(launch, tmp_path):
    room = QSize(1016, 536)  # of 1280 × 720 at 125%
    user = launch(make_voc(tmp_path))
    user.window.resize(room)
    user.keys("Ctrl+P")
    assert user.window.size() == room and user.canvas.width() > 550
    for view in "123456":
        user.keys(f"Ctrl+{view}")
        assert user.window.minimumSizeHint().expandedTo(room) == room, view
    for key in ("Ctrl+Shift+E", "Ctrl+I", "Ctrl+Shift+I", "Ctrl+L", "F1"):
        user.keys(key)
        assert user.dialog().minimumSizeHint().expandedTo(room) == room, key
        for scroll in user.dialog().findChildren(QScrollArea):
            assert scroll.widget().width() <= scroll.viewport().width(), key
        user.keys("Esc")


def test_naming_the_next_class_points_at_no_box(launch, tmp_path):
    user = launch(make_yolo(tmp_path)).actual_size()
    user.keys("W")
    user.drag((20, 300), (90, 400))
    user.keys("Ctrl+E")
    assert not len(user.state.selection)
    user.keys("Esc")
