import json

import pytest
import yaml
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QComboBox

import boxview
from boxview.document.inspection import Inspection
from boxview.document.rendering.plan import plan_rendering
from tests.samples import MAKERS, make_voc, make_yolo, tree, write


def begin(user, action, place):
    user.pick("Classes", place, x=18)
    user.window.action_table[f"{action}_class"].trigger()
    user.wait()


def add(user):
    begin(user, "add", 0)
    user.type("van")
    user.keys("Return")


def rename(user):
    begin(user, "rename", 1)
    assert user.dialog().outcome.text() == "It has 1 box in 1 image."
    user.type("coach: a&b")
    user.keys("Return")


def merge(user):
    begin(user, "merge", 0)
    assert user.find(QComboBox, "Into").currentText() == "bus  (1)"
    assert "3 boxes in 2 images" in user.dialog().outcome.text()
    user.keys("Return")


def delete(user):
    begin(user, "delete", 0)
    user.push("Delete 3 boxes")


def reorder(user):
    begin(user, "reorder", 2)
    user.push("To the top")
    assert "3 classes changes (6 boxes in 3 images)" in user.dialog().outcome.text()
    user.keys("Return")


def names_on_disk(root, name):
    if name == "yolo":
        return list(yaml.safe_load((root / "data.yaml").read_text())["names"].values())
    if name == "voc":
        return [
            line.removesuffix(":::") for line in (root / "labelmap.txt").read_text().splitlines()
        ]
    train, val = (json.loads(f.read_text())["categories"] for f in sorted(root.glob("*/*.json")))
    assert train == val
    return [each["name"] for each in sorted(train, key=lambda each: each["id"])]


@pytest.mark.parametrize("name", MAKERS)
def test_the_files_stay_in_step_and_one_undo_restores_their_bytes(launch, tmp_path, name):
    before = tree(MAKERS[name](tmp_path))
    user = launch(tmp_path)
    for change, names, labels in (
        (add, "car bus person van", "car bus person car car person"),
        (rename, "car coach:_a&b person", "car coach:_a&b person car car person"),
        (merge, "bus person", "bus bus person bus bus person"),
        (delete, "bus person", "bus person person"),
        (reorder, "person car bus", "car bus person car car person"),
    ):
        names, labels = ([w.replace("_", " ") for w in each.split()] for each in (names, labels))
        change(user)
        user.keys("Ctrl+S")
        again = boxview.open_dataset(tmp_path)
        assert again.classes == names_on_disk(tmp_path, name) == names, user.notices()
        assert [a.label for image in again.images for a in image.annotations] == labels
        user.keys("Ctrl+Z", "Ctrl+S")
        assert tree(tmp_path) == before


def test_colours_outlast_merging_and_restarts_and_can_be_undone(launch, tmp_path):
    user = launch(make_yolo(tmp_path))
    person = user.state.colour_of(2)
    begin(user, "recolour", 1)
    user.dialog().setCurrentColor(QColor("#123456"))
    user.keys("Return")
    assert user.state.colour_of(1).name() == "#123456" and not user.state.document.modified
    user.keys("Ctrl+Z")
    assert user.state.colour_of(1).name() != "#123456"
    user.keys("Ctrl+Y")
    merge(user)
    user.keys("Ctrl+S")
    state = launch(tmp_path).state
    assert (state.colour_of(0).name(), state.colour_of(1)) == ("#123456", person)
    inspection = Inspection(state.document)
    plan = plan_rendering(inspection, str(tmp_path / "r.html"), inspection.filter(""))
    assert plan.painter.colour(0) == "#123456"


def test_the_problems_panel_merges_similar_names_and_names_unknown_classes(launch, tmp_path):
    user = launch(make_voc(tmp_path / "voc", classes=["car", "Cars", "person"]))
    user.keys("N", "X", "Return")
    assert user.listed("Classes") == ["car 4", "person 2"]
    write(make_yolo(tmp_path / "yolo") / "labels/train/a2.txt", "3 0.5 0.5 0.2 0.2\n")
    user = launch(tmp_path / "yolo")
    user.keys("N", "X")
    user.type("van")
    user.keys("Return", "Ctrl+S")
    assert names_on_disk(tmp_path / "yolo", "yolo") == ["car", "bus", "person", "van"]
    assert user.listed("Problems") == []


def test_an_order_that_the_files_cannot_hold_is_said_to_be_so(launch, tmp_path):
    (make_voc(tmp_path) / "labelmap.txt").unlink()
    user = launch(tmp_path)
    begin(user, "reorder", 0)
    user.keys("Alt+Down")
    assert "the order is not saved" in user.dialog().outcome.text()
    user.keys("Return")
    assert user.state.document.classes == ["car", "bus", "person"]
