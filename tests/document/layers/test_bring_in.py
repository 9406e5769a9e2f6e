import pytest

import boxview
from boxview.document.layers.bring_in import bring_in, plan_incoming
from tests.samples import (
    MAKERS,
    SCENES,
    boxes_of,
    make_coco,
    make_voc,
    make_yolo,
    picture,
    voc_xml,
    write,
)


def bring(document, path, replace=False, **options):
    incoming = plan_incoming(document, boxview.open_dataset(path, **options))
    bring_in(document.editor, incoming, replace=replace)
    return " ".join(incoming.notes)


@pytest.fixture
def document(tmp_path):
    return boxview.open_dataset(make_voc(tmp_path / "set"))


@pytest.mark.parametrize("make", [make_yolo, make_coco])
def test_the_same_labels_change_nothing(document, tmp_path, make):
    bring(document, make(tmp_path / "other"), replace=True)
    assert not document.modified and not document.undo()


def test_bare_rows_take_our_sizes_and_class_names(document, tmp_path):
    write(tmp_path / "x/rows/A10.txt", "1 0.5 0.5 0.25 0.25 0.9\n7 0.5 0.5 1 1 0.8\n")
    write(tmp_path / "x/rows/unknown.txt", "0 0.5 0.5 0.25 0.25 0.9\n")
    notes = bring(document, tmp_path / "x/rows")
    assert boxes_of(document)["a10.jpg"] == [("bus", (240, 180, 400, 300)), ("7", (0, 0, 640, 480))]
    assert "Left out: 1 box" in notes and "unknown" in notes and "scores of 2 boxes" in notes


def test_classes_are_renamed_and_left_out_as_chosen(document, tmp_path):
    scenes = [("train", "a10.jpg", [(label, (10, 20, 30, 40 + 90 * label)) for label in range(4)])]
    other = boxview.open_dataset(make_voc(tmp_path / "other", scenes, ["Car", "van", "x", "y"]))
    incoming = plan_incoming(document, other, {"van": "bus", "x": None, "y": "tram"})
    assert incoming.mapping == {"Car": "car", "van": "bus", "x": None, "y": "tram"}
    assert incoming.their_classes == dict.fromkeys(incoming.mapping, 1)
    bring_in(document.editor, incoming, replace=False)
    assert [label for label, _ in boxes_of(document)["a10.jpg"]] == ["car", "bus", "tram"]
    assert document.classes == ["car", "bus", "person", "tram"]


def test_one_label_file_brings_only_its_own_boxes(document, tmp_path):
    scenes = [(split, name, [(1, (1, 2, 30, 40))]) for split, name, _ in SCENES]
    bring(document, make_yolo(tmp_path / "other", scenes) / "labels/train/a2.txt", replace=True)
    assert [len(boxes) for boxes in boxes_of(document).values()] == [2, 1, 0, 3]
    assert boxes_of(document)["a2.jpg"] == [("bus", (1, 2, 30, 40))]


def test_replacing_spares_images_whose_labels_are_absent_or_unreadable(document, tmp_path):
    other = make_yolo(tmp_path / "other")
    write(other / "labels/train/a1.txt", "0 oops\n")
    write(other / "labels/train/a2.txt", "")
    (other / "labels/val/b1.txt").unlink()
    bring(document, other, replace=True)
    assert [len(boxes) for boxes in boxes_of(document).values()] == [2, 0, 0, 3]


def test_boxes_are_scaled_to_our_image_and_keep_their_attributes(tmp_path):
    document = boxview.open_dataset(make_coco(tmp_path / "set"))
    xml = voc_xml("a10.png", [("bus", (11, 11, 20, 30))], (320, 240))
    write(tmp_path / "x/y/a10.xml", xml.replace("<difficult>0", "<difficult>1"))
    assert "Scaled: the boxes of 1 image" in bring(document, tmp_path / "x/y/a10.xml")
    assert boxes_of(document)["a10.jpg"] == [("bus", (20, 20, 40, 60))]
    assert document.images[2].annotations[0].attributes == {"difficult": True}


def test_shapes_come_along_where_the_files_hold_them(tmp_path):
    rows = write(tmp_path / "x/rows/a10.txt", "1 0.25 0.25 0.5 0.25 0.25 0.5\n")
    for make, shape in (
        (make_coco, boxview.Polygon([(160, 120), (320, 120), (160, 240)])),
        (make_yolo, boxview.Box(160, 120, 320, 240)),
    ):
        document = boxview.open_dataset(root := make(tmp_path / make.__name__))
        assert ("shapes" in bring(document, rows)) == (make is make_yolo)
        document.save()
        assert boxview.open_dataset(root).images[2].annotations[0].shape == shape


def test_images_of_one_name_are_told_apart_by_split(tmp_path):
    twins = [(split, "1.jpg", [(c, (5, 5, 50, 50))]) for c, split in enumerate(("train", "val"))]
    other = make_coco(tmp_path / "other", twins)
    both = boxview.open_dataset(make_yolo(tmp_path / "both", [(s, n, []) for s, n, _ in twins]))
    bring(both, other)
    assert [[a.label for a in image.annotations] for image in both.images] == [["car"], ["bus"]]
    one = boxview.open_dataset(make_yolo(tmp_path / "one", [("val", "1.jpg", [])]))
    assert "Left out: 1 box" in bring(one, other)
    assert [a.label for a in one.images[0].annotations] == ["bus"]


@pytest.mark.parametrize("name", MAKERS)
@pytest.mark.parametrize("bare", [False, True])
def test_a_class_without_a_name_keeps_its_number(tmp_path, name, bare):
    picture(tmp_path / "set/a10.jpg") if bare else MAKERS[name](tmp_path / "set")
    document = boxview.open_dataset(tmp_path / "set")
    bring(document, write(tmp_path / "x/rows/a10.txt", "7 0.5 0.5 1 1\n"))
    document.save(format=name)
    saved = boxes_of(boxview.open_dataset(tmp_path / "set"))
    assert saved["a10.jpg"] == [("7", (0, 0, 640, 480))]
    assert all(file.read_text()[0] == "7" for file in tmp_path.rglob("a10.txt"))


def test_bare_photos_get_labels(tmp_path):
    picture(tmp_path / "photos/a2.jpg")
    document = boxview.open_dataset(tmp_path / "photos")
    bring(document, make_coco(tmp_path / "other"))
    document.save(format="yolo")
    saved = boxes_of(boxview.open_dataset(tmp_path / "photos"))
    assert saved == {"a2.jpg": [("person", (40, 60, 120, 300))]}
    assert document.classes == ["car", "bus", "person"]


def test_labels_of_other_images_are_refused(document, tmp_path):
    with pytest.raises(boxview.BoxviewError, match="matched by name"):
        bring(document, make_yolo(tmp_path / "other", [("train", "z.jpg", [])]))


@pytest.mark.parametrize(("name", "crowds"), [("csv", [False, True]), ("yolo", [False])])
def test_a_crowd_stays_one_or_stays_out(tmp_path, name, crowds):
    root = tmp_path / "set"
    picture(root / "a.jpg")
    if name == "csv":
        write(root / "a.csv", "image,label,xmin,ymin,xmax,ymax,iscrowd\na.jpg,car,5,5,50,50,0\n")
    else:
        write(root / "a.txt", "0 0.1 0.1 0.1 0.1\n")
    scenes = [("train", "a.jpg", [(0, (100, 100, 300, 300))])]
    other = boxview.open_dataset(make_coco(tmp_path / "crowd", scenes))
    other.update(other.images[0].annotations[0], attributes={"iscrowd": True})
    other.save()
    document = boxview.open_dataset(root)
    assert ("1 crowd box" in bring(document, tmp_path / "crowd")) == (name == "yolo")
    document.save()
    saved = boxview.open_dataset(root).images[0].annotations
    assert [bool(each.attributes.get("iscrowd")) for each in saved] == crowds
