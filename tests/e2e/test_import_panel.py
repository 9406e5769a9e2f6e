import json
import re
import shutil
from pathlib import Path

import pytest
from PySide6.QtWidgets import QAbstractButton, QComboBox

import boxview
from boxview.formats.options import Options
from boxview.model.shapes import Kind
from boxview.ui.features.side_panels.coordinates import CoordinatePanel
from tests.e2e.test_export_panel import choose
from tests.formats.specimens import SPECIMENS
from tests.formats.test_trees import task, work
from tests.samples import (
    MAKERS,
    boxes_of,
    changed_files,
    make_coco,
    make_voc,
    make_yolo,
    picture,
    tree,
    write,
)

OTHER = [("train", "a1.jpg", [(0, (100, 100, 300, 220)), (2, (5, 6, 70, 80))])]


@pytest.fixture(autouse=True)
def no_pause_after_typing(monkeypatch):
    monkeypatch.setattr("boxview.ui.widgets.forms._PAUSE_MS", 0)


def looked(user):
    panel = user.dialog()
    user.until(lambda: not panel.busy)
    user.wait()
    return panel


def previewed(user, name):
    (sample,) = (each for each in looked(user).preview.samples if each.name == name)
    return [(each.name, tuple(each.edges.round(1).tolist())) for each in sample.outlines]


def pixel_rows(root):
    picture(root / "a.jpg")
    write(root / "a.txt", "0 400 300 500 420\n1 10 20 110 70\n")
    return root


def test_two_formats_are_a_choice_that_is_seen_and_remembered(launch, tmp_path):
    before = tree(make_coco(make_yolo(tmp_path), OTHER))
    user = launch(tmp_path)
    assert previewed(user, "a1.jpg")[1] == ("bus", (320, 240, 560, 420))
    assert [line.split(" in ")[0] for line in user.listed("Sets of labels")] == ["YOLO", "COCO"]
    assert "4 match an image" in looked(user).report.toPlainText()
    user.keys("Down")
    assert previewed(user, "a1.jpg")[1] == ("person", (5, 6, 70, 80))
    user.keys("Return")
    assert user.state.document.format == boxview.open_dataset(tmp_path).format == "coco"
    user.open(tmp_path)
    assert user.dialog() is None and tree(tmp_path) == before
    user.keys("Ctrl+I")
    assert len(user.listed("Sets of labels")) == 2  # in case the choice was wrong
    user.push("Reset")
    looked(user)
    user.push("Open")
    assert user.state.document.format == "yolo"


def test_a_second_folder_of_one_format_is_among_the_choices(launch, tmp_path):
    make_coco(make_voc(tmp_path), OTHER)
    write(tmp_path / "redone/a1.xml", (tmp_path / "Annotations/a1.xml").read_text())
    user = launch(tmp_path)
    looked(user)
    assert "Pascal VOC in redone" in user.listed("Sets of labels")


def test_the_preview_follows_each_choice_and_cancel_changes_nothing(launch, tmp_path):
    user = launch(pixel_rows(tmp_path))
    document = user.state.document
    user.push("Import panel…")
    assert "2 boxes outside" in looked(user).preview.samples[0].caption
    choose(user, "Notation", "coco")
    assert previewed(user, "a.jpg")[1] == ("1", (10, 20, 120, 90))
    user.fill("Class names", "cat, <b>dog</b>")
    assert previewed(user, "a.jpg")[1][0] == "<b>dog</b>"
    user.fill("Images", "nowhere")
    panel = looked(user)
    assert "nowhere does not exist" in panel.report.toPlainText()
    assert not user.find(QAbstractButton, "Open").isEnabled()
    user.keys("Escape")
    assert user.state.document is document
    assert boxview.open_dataset(tmp_path).classes == ["0", "1"]


def test_a_notice_switches_to_the_likely_notation(launch, tmp_path):
    user = launch(pixel_rows(tmp_path))
    assert "xyxy" in user.notices() and "--" not in user.notices()
    user.push("Read as xyxy")
    assert user.boxes()[0] == ("0", (400, 300, 500, 420)) and not user.notices()
    assert boxes_of(boxview.open_dataset(tmp_path))["a.jpg"] == user.boxes()


def test_labels_without_images_ask_where_they_are(launch, tmp_path):
    make_voc(tmp_path / "deep/set")
    shutil.move(tmp_path / "deep/set/JPEGImages", tmp_path / "photos")
    user = launch(tmp_path / "deep/set")
    assert len(user.boxes()) == 2 and "Where are the images?" in user.notices()
    user.push("Find the images…")
    assert looked(user).preview.samples[0].picture is None
    user.type(str(tmp_path / "photos"))
    assert looked(user).preview.samples[0].picture is not None
    user.keys("Return")
    assert not user.notices() and not user.state.document.problems


def test_rotated_photos_have_a_switch(launch, tmp_path):
    picture(tmp_path / "a.jpg", orientation=6)
    write(tmp_path / "a.txt", "0 0.5 0.5 0.5 0.5\n")
    user = launch(tmp_path)
    assert user.state.image_size == (480, 640)
    user.push("Use stored pixels")
    assert user.state.image_size == (640, 480)
    user.push("Turn upright")
    assert user.state.image_size == (480, 640)


def test_reading_again_asks_about_unsaved_edits(launch, tmp_path):
    user = launch(make_voc(tmp_path))
    user.keys("Tab", "Delete", "Ctrl+I")
    assert "From 1" in looked(user).form.rows["voc_origin"].currentText()
    assert not any(
        c.accessibleName() == "Notation" and c.isVisible()
        for c in user.dialog().findChildren(QComboBox)
    )
    choose(user, "VOC corners", "0")
    user.fill("Splits", "train")
    assert "3 boxes in 3 images" in looked(user).summary.text()
    user.keys("Return")
    user.push("Save")
    assert user.boxes() == [("bus", (321, 241, 560, 420))]
    assert len(user.state.data.images) == 3


def test_a_path_without_a_dataset_offers_the_panel(launch, tmp_path):
    make_voc(tmp_path / "set")
    (tmp_path / "empty").mkdir()
    user = launch(tmp_path / "empty")
    assert "looked for" in user.notices() and "--" not in user.notices()
    user.push("Import panel…")
    user.fill("Labels", "../set/Annotations")
    user.fill("Images", "../set/JPEGImages")
    looked(user)
    user.push("Open")
    assert len(user.boxes()) == 2


def test_a_zip_is_looked_at_or_unpacked(launch, tmp_path):
    folder = make_yolo(tmp_path / "set")
    user = launch(shutil.make_archive(folder, "zip", folder))
    user.push("Just look")
    assert len(user.boxes()) == 2 and "is an archive" in user.notices()
    user.push("Unpack…")
    user.push("Unpack")
    user.keys("Tab", "Delete", "Ctrl+S")
    assert changed_files(tree(folder), tree(tmp_path / "set-2")) == ["labels/train/a1.txt"]


@pytest.mark.parametrize("name", MAKERS)
def test_saving_in_a_zip_unpacks_it_with_the_edits(launch, tmp_path, name):
    user = launch(shutil.make_archive(tmp_path / "train", "zip", MAKERS[name](tmp_path / "set")))
    user.push("Just look")
    user.keys("Space", "A", "Tab", "Delete", "Ctrl+S")
    user.push("Unpack and save")
    assert user.state.inspection.review.progress() == (1, 4)
    assert len(user.boxes()) == 1 and not user.state.document.modified
    changed = changed_files(tree(tmp_path / "set"), tree(tmp_path / "train"))
    assert len([path for path in changed if not path.startswith(".boxview")]) == 1


@pytest.mark.parametrize(("ours", "theirs"), [("yolo", "coco"), ("voc", "yolo"), ("coco", "voc")])
def test_labels_are_brought_in_as_one_undo_step(launch, tmp_path, ours, theirs):
    before = tree(MAKERS[ours](tmp_path / "set"))
    MAKERS[theirs](tmp_path / "other", OTHER, ["car", "bus", "dog"])
    user = launch(tmp_path / "set")
    car, bus = user.boxes()
    dog = ("dog", (5, 6, 70, 80))
    for way, summary, boxes in (
        ("add", "1 box to add in 1 image; 1 already here", [car, bus, dog]),
        ("replace", "1 box to add, 1 to remove in 1 image; 1 already here", [car, dog]),
    ):
        user.keys("Ctrl+Shift+I")
        user.type("other")
        choose(user, "Way", way)
        assert previewed(user, "a1.jpg") == boxes
        assert looked(user).summary.text() == summary
        assert user.listed("Their classes")[-1].startswith("dog → dog new class")
        user.push("Bring in")
        user.keys("Ctrl+S")
        saved = boxes_of(boxview.open_dataset(tmp_path / "set"))
        assert saved["a1.jpg"] == boxes and len(saved["b1.jpg"]) == 3
        user.keys("Ctrl+Z", "Ctrl+S")
        assert tree(tmp_path / "set") == before


def test_a_large_dataset_is_tried_on_its_first_images(launch, tmp_path, monkeypatch):
    user = launch(make_yolo(tmp_path))
    monkeypatch.setattr("boxview.document.loading._PREVIEW_ABOVE", 3)
    monkeypatch.setattr("boxview.document.loading._PREVIEW_IMAGES", 2)
    user.keys("Ctrl+I")
    assert "3 boxes in the first 2 images" in looked(user).summary.text()
    user.push("Open")
    assert len(user.state.data.images) == 4


def in_cyrillic(root, pattern):
    for path in root.rglob(pattern):
        path.write_bytes(path.read_text().replace("person", "человек").encode("cp1251"))
    return root


@pytest.mark.parametrize(
    ("name", "files"), [("yolo", "*.yaml"), ("voc", "*.xml"), ("coco", "*.json")]
)
def test_a_file_that_is_not_utf8_leads_to_a_preview_of_its_names(launch, tmp_path, name, files):
    user = launch(in_cyrillic(MAKERS[name](tmp_path), files))
    assert "not UTF-8 text" in user.notices() and "--" not in user.notices()
    user.push("Choose the encoding…")
    assert looked(user).focusWidget().accessibleName() == "Encoding"
    for encoding, read in (("cp1252", "÷åëîâåê"), ("cp1251", "человек")):
        choose(user, "Encoding", encoding)
        assert looked(user).class_names.text().startswith(f"Classes: {read}, ")
    user.push("Open")
    assert "человек" in user.state.document.classes
    assert not user.notices()


def test_the_problem_of_a_file_that_is_not_utf8_leads_there_too(launch, tmp_path):
    user = launch(in_cyrillic(make_voc(tmp_path), "a2.xml"))
    user.keys("N", "X")
    assert looked(user).focusWidget().accessibleName() == "Encoding"


def test_no_message_names_a_flag_that_the_window_would_show():
    flag = re.compile(rf"[a-z] --({'|'.join(Options.__struct_fields__).replace('_', '-')})\b")
    package = Path(boxview.__file__).parent
    sources = [path for path in package.rglob("*.py") if path.parent.name != "cli"]
    assert not [path for path in sources if flag.search(path.read_text(encoding="utf-8"))]


def test_unknown_columns_are_assigned_over_a_preview_and_remembered(launch, tmp_path):
    picture(tmp_path / "a.jpg")
    write(tmp_path / "boxes.csv", "Foto;Wer;Art;L;O;R;U\na.jpg;ann;Katze;10;20;110,5;70\n")
    user = launch(tmp_path)
    assert previewed(user, "a.jpg") == [("ann", (10, 20, 110.5, 70))]
    choose(user, "Class column", "Art")
    choose(user, "Box 4 column", "R")
    assert "R is chosen twice" in looked(user).report.toPlainText()
    choose(user, "Box 3 column", "U")
    choose(user, "Notation", "coco")
    assert previewed(user, "a.jpg") == [("Katze", (10, 20, 80, 130.5))]
    user.push("Open")
    assert user.state.document.classes == boxview.open_dataset(tmp_path).classes == ["Katze"]


def test_two_peoples_labels_are_a_choice_that_is_seen_and_remembered(launch, tmp_path):
    picture(tmp_path / "a.jpg", (200, 100))
    write(tmp_path / "export.json", json.dumps([task("a.jpg", work(1, "cat"), work(2, "dog"))]))
    user = launch(tmp_path)
    assert previewed(user, "a.jpg") == [("cat", (20, 10, 100, 50))]
    user.keys("Down")
    assert previewed(user, "a.jpg") == [("dog", (20, 10, 100, 50))]
    user.push("Open")
    assert user.state.document.classes == boxview.open_dataset(tmp_path).classes == ["dog"]


def test_a_box_is_shown_in_the_datasets_own_notation(launch, tmp_path):
    picture(tmp_path / "a.jpg", (200, 100))
    write(tmp_path / "export.json", json.dumps([task("a.jpg", work(1, "cat"))]))
    user = launch(tmp_path)
    user.state.select([0])
    fields = user.window.findChild(CoordinatePanel).own_row.fields
    assert [field.text() for field in fields] == ["10.0000", "10.0000", "40.0000", "40.0000"]
    assert fields[0].isVisible() and fields[0].accessibleName() == "Label Studio x"


def test_a_format_that_is_not_saved_in_place_offers_export(launch, tmp_path):
    via = SPECIMENS["via"]
    picture(tmp_path / "in/a.jpg", (200, 100))
    write(tmp_path / "in" / via.path, via.file([via.records[Kind.BOX](0, "cat")]))
    user = launch(tmp_path / "in")
    user.push("Export…")
    assert user.dialog().windowTitle().startswith("Export")


def test_the_main_button_says_what_it_does(launch, tmp_path):
    user = launch(make_yolo(tmp_path))
    user.keys("Ctrl+I")
    (main,) = (b for b in looked(user).findChildren(QAbstractButton) if b.text() == "Open")
    assert "remember the choices" in main.toolTip()
