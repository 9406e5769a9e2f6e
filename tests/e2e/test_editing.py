"""From opening a dataset to the bytes on disk."""

import pytest
from PySide6.QtWidgets import QLineEdit

import boxview
from boxview.files.state import resource
from boxview.formats.registry import FORMATS
from tests.samples import MAKERS, boxes_of, changed_files, picture, tree, write

FIRST_LABEL_FILE = {
    "yolo": "labels/train/a1.txt",
    "voc": "Annotations/a1.xml",
    "coco": "annotations/instances_train.json",
}


@pytest.mark.parametrize("name", MAKERS)
def test_edit_save_undo_save(launch, tmp_path, name):
    before = tree(MAKERS[name](tmp_path))
    user = launch(tmp_path).actual_size()
    user.keys("Ctrl+S")
    assert tree(tmp_path) == before

    user.drag((200, 150), (232, 150))
    user.push("Save")
    assert changed_files(before, tree(tmp_path)) == [FIRST_LABEL_FILE[name]]

    user.keys("Tab", "Del", "D", "2", "W")
    user.drag((300, 100), (400, 200))
    user.keys("Ctrl+S")
    assert not user.window.isWindowModified()
    saved = boxes_of(boxview.open_dataset(tmp_path))
    assert saved["a1.jpg"] == [("car", (132, 100, 332, 220))]
    assert saved["a2.jpg"][1] == ("bus", (300, 100, 400, 200))

    user.keys("Ctrl+Z", "Ctrl+Z", "Ctrl+Z", "Ctrl+S")
    assert tree(tmp_path) == before


def test_a_box_is_reached_from_the_list_and_typed_over(launch, tmp_path):
    user = launch(MAKERS["yolo"](tmp_path / "set"))
    user.pick("Images", 0)
    user.keys("Tab")
    user.press_on(user.find(QLineEdit, "YOLO cx"))
    user.type("0.5")
    user.keys("Return", "Ctrl+E")
    user.type("us")  # which lies within "bus"
    user.keys("Return")
    assert user.boxes()[0] == ("us", (220, 100, 420, 220))


def test_moving_a_box_changes_only_its_numbers(launch, tmp_path):
    before = tree(MAKERS["voc"](tmp_path))
    user = launch(tmp_path)
    user.keys("Tab", "Shift+Right", "Ctrl+S")
    moved = before["Annotations/a1.xml"].replace(b"xmin>101", b"xmin>111").replace(b">300", b">310")
    assert tree(tmp_path) == {**before, "Annotations/a1.xml": moved}


@pytest.mark.parametrize("name", MAKERS)
def test_labelling_bare_images_asks_for_a_class_and_a_format(launch, tmp_path, name):
    picture(tmp_path / "photo.jpg")
    user = launch(tmp_path).actual_size()
    user.keys("W")
    user.drag((10, 20), (110, 220))
    user.type("red panda")
    user.keys("Return", "Ctrl+S")
    user.pick(
        "Save in which format?", user.listed("Save in which format?").index(FORMATS[name].title)
    )
    user.push("Save")
    reopened = boxview.open_dataset(tmp_path)
    assert reopened.format == name
    assert boxes_of(reopened) == {"photo.jpg": [("red panda", (10, 20, 110, 220))]}


def test_polygons_are_drawn_and_can_be_switched_off(launch, tmp_path):
    user = launch(MAKERS["coco"](tmp_path))
    inside, outside = (130, 130), (280, 200)
    assert user.colour_at(inside) != user.colour_at(outside)
    user.window.action_table["show_shapes"].trigger()
    assert user.colour_at(inside) == user.colour_at(outside)


def test_the_demo_is_a_scratch_copy(launch):
    before = tree(resource("demo"))
    user = launch()
    user.push("Try the demo")
    user.keys("Tab", "Del", "Ctrl+S")
    assert user.window.status.message.text().startswith("Saved")
    assert tree(resource("demo")) == before


def test_a_duplicate_keeps_the_flags_that_a_table_has_columns_for(launch, tmp_path):
    picture(tmp_path / "a.jpg")
    write(tmp_path / "a.csv", "image,label,xmin,ymin,xmax,ymax,iscrowd\na.jpg,car,5,5,50,50,1\n")
    user = launch(tmp_path)
    user.keys("Tab", "Ctrl+D", "Ctrl+S")
    user.wait()
    saved = boxview.open_dataset(tmp_path).images[0].annotations
    assert [each.attributes.get("iscrowd") for each in saved] == [True, True]
