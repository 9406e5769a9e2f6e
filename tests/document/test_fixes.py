import json
from pathlib import Path

import pytest

from boxview import open_dataset
from boxview.document.fixes import apply_certain_fixes, fix, fixable, reason_not_to_fix
from boxview.document.inspection import Inspection
from boxview.formats.registry import EXPORTED
from tests.samples import boxes_of, make_coco, make_voc, make_yolo, picture, tree, voc_xml, write

GOOD = (0, (100, 100, 200, 200))
FAULTY = [
    GOOD,
    (0, (600, 100, 660, 200)),  # mostly inside
    (0, (620, 300, 720, 400)),  # mostly outside
    (0, (700, 100, 800, 200)),  # wholly outside
    (1, (300, 100, 300, 200)),
    (1, (400, 300, 340, 360)),
    GOOD,
    (0, (100, 100, 200, 202)),
]
SOUND = [(2, (20 * i, 400, 20 * i + 15, 450)) for i in range(20)]
SCENES = [("train", "a.jpg", FAULTY), ("val", "b.jpg", SOUND)]


def group(inspection, kind):
    return next((each for each in inspection.problems.groups if each.kind == kind), None)


def test_fixing_one_or_all_is_one_undo_step_that_the_problems_follow(tmp_path):
    document = open_dataset(make_yolo(tmp_path, SCENES))
    inspection, before = Inspection(document), boxes_of(document)
    outside = group(inspection, "out-of-bounds")
    assert fixable(document, outside).tolist() == [0]
    assert fix(document, outside, 0) == 1
    assert boxes_of(document)["a.jpg"][2] == ("car", (620, 300, 640, 400))
    assert fix(document, group(inspection, "duplicate-box")) == 2
    assert group(inspection, "duplicate-box") is None
    assert inspection.filter("problem:out-of-bounds is:edited").boxes.sum() == 2
    assert document.undo() and document.undo() and not document.undo()
    assert boxes_of(document) == before
    assert len(group(inspection, "out-of-bounds")) == 2


def test_an_outdated_group_never_deletes_the_last_duplicate(tmp_path):
    document = open_dataset(make_yolo(tmp_path, [("train", "a.jpg", [GOOD, GOOD]), SCENES[1]]))
    duplicates = group(Inspection(document), "duplicate-box")
    document.remove(document.images[0].annotations[0])
    assert fix(document, duplicates) == 0


def test_certain_fixes_leave_what_needs_a_person(tmp_path):
    document = open_dataset(make_yolo(tmp_path, SCENES))
    assert [(done.kind, done.rows) for done in apply_certain_fixes(document)] == [
        ("empty-box", (4,)),
        ("inverted-box", (5,)),
        ("out-of-bounds", (1,)),
        ("duplicate-box", (6,)),
    ]
    assert [edges for _, edges in boxes_of(document)["a.jpg"]] == [
        (100, 100, 200, 200),
        (600, 100, 640, 200),
        (620, 300, 720, 400),
        (700, 100, 800, 200),
        (340, 300, 400, 360),
        (100, 100, 200, 202),
    ]
    assert apply_certain_fixes(document) == []
    assert document.undo() and not document.modified


def test_inverted_voc_corners_are_swapped_as_written(tmp_path):
    make_voc(tmp_path, [("train", "a.jpg", [])])
    file = write(tmp_path / "Annotations/a.xml", voc_xml("a.jpg", [("car", (100, 20, 50, 60))]))
    document = open_dataset(tmp_path)
    apply_certain_fixes(document)
    document.save()
    assert file.read_text() == voc_xml("a.jpg", [("car", (50, 20, 100, 60))])


def rotated(root):
    picture(make_yolo(root, SCENES) / "images/train/a.jpg", orientation=3)


def resized(root):
    picture(make_voc(root, SCENES) / "JPEGImages/a.jpg", size=(1280, 960))


def missing(root):
    (make_voc(root, SCENES) / "JPEGImages/a.jpg").unlink()


def polygons(root):
    make_coco(root, SCENES)


def in_pixels(root):
    make_yolo(root, [("train", "a.jpg", []), ("val", "b.jpg", [])])
    write(root / "labels/train/a.txt", "0 10 10 90 90\n" * 9)


@pytest.mark.parametrize("doubt", [rotated, resized, missing, polygons, in_pixels])
def test_nothing_is_certain_when_something_is_in_doubt(tmp_path, doubt):
    doubt(tmp_path)
    document, before = open_dataset(tmp_path), tree(tmp_path)
    assert group(Inspection(document), "duplicate-box")
    assert apply_certain_fixes(document) == []
    assert document.save() == []
    assert tree(tmp_path) == before


def test_a_fault_in_most_boxes_is_taken_for_another_notation(tmp_path):
    boxes = [(0, (300 + i, 200, 100, 50 + i)) for i in range(25)]  # x, y, width, height
    document = open_dataset(make_voc(tmp_path, [("train", "a.jpg", boxes)]))
    assert "25 of 25 boxes" in reason_not_to_fix(document)
    assert apply_certain_fixes(document) == []


def test_boxes_that_differ_in_an_attribute_are_no_exact_duplicates(tmp_path):
    document = open_dataset(make_voc(tmp_path, [("train", "a.jpg", [GOOD, GOOD])]))
    document.update(document.images[0].annotations[1], attributes={"difficult": True})
    assert apply_certain_fixes(document) == []


def test_corners_in_the_place_of_sizes_are_noticed_in_a_few_boxes(tmp_path):
    corners = [(300, 200, 500, 400), (350, 100, 600, 300), (100, 250, 200, 450), (10, 10, 90, 90)]
    boxes = [(0, (x, y, x + right, y + bottom)) for x, y, right, bottom in corners]
    document = open_dataset(make_voc(tmp_path, [("train", "a.jpg", boxes)]))
    assert "3 of 4 boxes" in reason_not_to_fix(document)


def test_many_slight_overshoots_and_any_inverted_box_are_fixed(tmp_path):
    boxes = [(0, (500, 15 * i, 645, 15 * i + 12)) for i in range(25)] + [(1, (900, 400, 600, 450))]
    document = open_dataset(make_yolo(tmp_path, [("train", "a.jpg", boxes)]))
    kinds = [problem.kind for problem in apply_certain_fixes(document)]
    assert kinds == ["inverted-box", *["out-of-bounds"] * 25]


UNSOUND = [(0, (50, 50, 50, 50)), (0, (600, 100, 660, 200)), GOOD, GOOD]


@pytest.mark.parametrize(
    ("more", "fixed"),
    [
        ({"attributes": {"occluded": True, "rotation": 0.0}, "ignore": 0}, 3),
        ({"point": [50, 50]}, 0),
        ({"attributes": {"rotation": 90}}, 0),
        ({"attributes": ["red"]}, 0),
    ],
)
def test_coco_records_that_hold_more_are_not_deleted_or_clipped(tmp_path, more, fixed):
    file = make_coco(tmp_path, [("train", "a.jpg", UNSOUND)]) / "annotations/instances_train.json"
    content = json.loads(file.read_text())
    for annotation in content["annotations"]:
        annotation.update(more, segmentation=[])
    assert len(apply_certain_fixes(open_dataset(write(file, json.dumps(content))))) == fixed


@pytest.mark.parametrize(
    ("make", "old", "new"),
    [
        (make_voc, "<pose>", "<angle>30</angle><pose>"),
        (make_voc, "<xmin>", "<angle>30</angle><xmin>"),
        (make_voc, "<object>", '<object id="4">'),
        (make_yolo, "\n", " 0.9\n"),
        (make_yolo, "\n", " # a point\n"),
    ],
)
def test_nor_are_objects_and_rows(tmp_path, make, old, new):
    make(tmp_path, [("train", "a.jpg", UNSOUND), SCENES[1]])
    assert len(apply_certain_fixes(open_dataset(tmp_path))) == 3
    (file,) = tmp_path.rglob("a.[tx]??")
    write(file, file.read_text().replace(old, new))
    assert apply_certain_fixes(open_dataset(tmp_path)) == []


def exported_twins(tmp_path, name):
    """Return the label file of a dataset whose first box is there twice."""
    source = make_yolo(tmp_path / "in", [("train", "a.jpg", [GOOD, GOOD, *SOUND])])
    open_dataset(source).export(tmp_path / "out", name)
    return Path(open_dataset(tmp_path / "out").source.label_file(0))


@pytest.mark.parametrize("name", sorted(EXPORTED.keys() - {"dota"}))  # which has no plain boxes
def test_an_exact_duplicate_is_deleted_in_every_format(name, tmp_path):
    if name == "edgefirst":
        pytest.importorskip("pyarrow")
    exported_twins(tmp_path, name)
    assert len(apply_certain_fixes(document := open_dataset(tmp_path / "out"))) == 1
    assert len(document.images[0].annotations) == len(SOUND) + 1


@pytest.mark.parametrize(
    ("name", "before", "more"),
    [
        ("labelme", '"label"', '"depth": 0, '),
        ("createml", '"label"', '"owner": "b", '),
        ("createml", '"x"', '"z": 3, '),
        ("cvat", 'xtl="', 'group_id="4" '),
        ("label-studio", '"from_name"', '"meta": {"text": ["blurred"]}, '),
        ("huggingface", '"bbox"', f'"depth": {[1] * 22}, '),
    ],
)
def test_a_duplicate_that_holds_more_than_is_read_stays(name, before, more, tmp_path):
    file = exported_twins(tmp_path, name)
    file.write_text(file.read_text().replace(before, more + before, 1))
    document = open_dataset(tmp_path / "out")
    assert group(Inspection(document), "duplicate-box") and not apply_certain_fixes(document)
