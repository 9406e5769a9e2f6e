"""What an export holds, as boxview and two other readers see it."""

import json
import re
from itertools import product
from pathlib import Path

import pytest
import yaml
from lxml import etree
from PIL import Image
from pycocotools.coco import COCO

import boxview
from boxview import Box
from boxview.cli.main import main
from boxview.formats.registry import FORMATS
from boxview.model.notation import NOTATIONS
from tests.samples import (
    CLASSES,
    MAKERS,
    SCENES,
    boxes_of,
    make_coco,
    make_voc,
    make_yolo,
    needs_real,
    picture,
    real_copy,
    tree,
    voc_xml,
    write,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*(OpenCV|mask_rasterizer)")

WANTED = {name: [(CLASSES[c], edges) for c, edges in boxes] for _, name, boxes in SCENES}
LAYOUTS = [(name, key) for name, each in FORMATS.items() for key in each.layouts]
AWKWARD = ["no", "010", "猫", "<b>a & b</b>", 'say "hi"', "a: b # c", "traffic light", "x" * 200]


def by_supervision(root, kind):
    from supervision import DetectionDataset  # slow to import

    load = DetectionDataset
    if kind == "yolo":
        sets = [
            load.from_yolo(str(each), str(root / "labels" / each.name), str(root / "data.yaml"))
            for each in (root / "images").iterdir()
        ]
    elif kind == "voc":
        sets = [load.from_pascal_voc(str(root / "JPEGImages"), str(root / "Annotations"))]
    else:
        sets = [
            load.from_coco(str(root / file.stem.removeprefix("instances_")), str(file))
            for file in (root / "annotations").iterdir()
        ]
    return {
        Path(path).name: [
            (each.classes[c], tuple(round(v, 1) for v in edges))
            for c, edges in zip(found.class_id, found.xyxy.tolist(), strict=True)
        ]
        for each in sets
        for path, found in each.annotations.items()
    }


def by_pycocotools(root):
    found = {}
    for coco in map(COCO, (root / "annotations").iterdir()):
        assert "info" in coco.dataset and 0 not in coco.anns
        assert len(coco.anns) == len(coco.dataset["annotations"])
        for number, image in coco.imgs.items():
            found[image["file_name"]] = [
                (
                    coco.cats[each["category_id"]]["name"],
                    tuple(
                        round(v, 1) for v in Box.from_coords(each["bbox"], "coco").coords("xyxy")
                    ),
                )
                for each in coco.imgToAnns[number]
                if {"area", "iscrowd"} <= each.keys()
            ]
    return found


def coco_with(root, *records, categories=({"id": 1, "name": "car"},), **top):
    picture(root / "a.jpg")
    base = {"image_id": 1, "category_id": 1, "bbox": [10, 20, 100, 50], "area": 5000, "iscrowd": 0}
    content = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 640, "height": 480}],
        "annotations": [{"id": n, **base, **each} for n, each in enumerate(records, 1)],
        "categories": list(categories),
        **top,
    }
    return boxview.open_dataset(write(root / "labels.json", json.dumps(content)))


def written_coco(root):
    return json.loads((root / "annotations" / "instances_train.json").read_text("ascii"))


@pytest.mark.parametrize(("source", "target"), list(product(MAKERS, MAKERS)))
def test_other_readers_get_the_same_boxes(tmp_path, source, target):
    before, out = tree(MAKERS[source](tmp_path / "in")), tmp_path / "out"
    boxview.open_dataset(tmp_path / "in").export(out, target)
    assert by_supervision(out, target) == WANTED
    assert target != "coco" or by_pycocotools(out) == WANTED
    assert tree(tmp_path / "in") == before


@needs_real
@pytest.mark.parametrize("target", MAKERS)
def test_other_readers_agree_on_a_real_dataset(tmp_path, target):
    document = boxview.open_dataset(real_copy("roboflow-yolov8-apricot", tmp_path))
    document.export(tmp_path / "out", target, "link")
    found = by_supervision(tmp_path / "out", target)
    for name, boxes in boxes_of(document).items():
        assert found[name] == [(label, pytest.approx(edges, abs=0.51)) for label, edges in boxes]


@pytest.mark.parametrize(("target", "layout"), LAYOUTS)
def test_every_layout_opens_again_with_awkward_names(tmp_path, target, layout):
    names = ["a b.jpg", "猫.v1.2.JPG", "x&<y>.png", "=1+1.jpg"]
    scenes = [
        (("train", "val")[n % 2], name, [(2 * n, (5, 6, 70, 80)), (2 * n + 1, (1, 2, 30, 40))])
        for n, name in enumerate(names)
    ]
    document = boxview.open_dataset(make_coco(tmp_path / "in", scenes, AWKWARD))
    document.export(tmp_path / "out", target, layout=layout)
    again = boxview.open_dataset(tmp_path / "out")
    for name in AWKWARD if target in ("kitti", "dota") else ():  # their readers split at spaces
        document.rename_class(name, re.sub(r'[ "#]+', "_", name))
    assert (again.format, again.classes, again.problems) == (target, document.classes, [])
    wanted = boxes_of(document)
    if layout in ("devkit", "segmentation"):
        wanted = {Path(n.replace(" ", "_")).stem + ".jpg": boxes for n, boxes in wanted.items()}
    assert boxes_of(again) == wanted
    assert [image.split[:3] for image in again.images] == ["tra", "tra", "val", "val"]
    if layout == "ultralytics":
        settings = yaml.safe_load((tmp_path / "out" / "data.yaml").read_bytes())
        assert list(settings["names"].values()) == AWKWARD and "path" not in settings


@pytest.mark.parametrize("by_name", [False, True])
@pytest.mark.parametrize("notation", NOTATIONS)
def test_rows_in_every_notation(tmp_path, notation, by_name):
    scenes = [("train", "a.jpg", [(c, (160, 120, 480, 240)) for c in range(len(AWKWARD))])]
    document = boxview.open_dataset(make_yolo(tmp_path / "in", scenes, AWKWARD))
    document.export(tmp_path / "out", "yolo", notation=notation, class_names=by_name)
    label, *numbers = (tmp_path / "out/labels/train/a.txt").read_bytes().splitlines()[0].split()
    assert label == (b"no" if by_name else b"0")
    assert tuple(map(float, numbers)) == Box(160, 120, 480, 240).coords(notation, (640, 480))
    assert boxes_of(boxview.open_dataset(tmp_path / "out", notation=notation)) == boxes_of(document)


def test_attributes_travel_between_voc_and_coco(tmp_path):
    voc = boxview.open_dataset(make_voc(tmp_path / "in"))
    marks = {"difficult": True, "occluded": True, "pose": "Left", "colour": "red", "iscrowd": True}
    voc.update(voc.images[0].annotations[0], attributes=marks)
    assert voc.export(tmp_path / "coco", "coco") == []
    assert written_coco(tmp_path / "coco")["annotations"][0]["iscrowd"] == 1
    boxview.open_dataset(tmp_path / "coco").export(tmp_path / "voc", "voc")
    for folder in ("coco", "voc"):
        first, second = boxview.open_dataset(tmp_path / folder).images[0].annotations
        assert marks.items() <= first.attributes.items()
        assert not second.attributes.get("difficult")
    thing = etree.parse(tmp_path / "voc/Annotations/a1.xml").find("object")
    texts = [thing.findtext(tag) for tag in ("pose", "truncated", "difficult", "bndbox/xmin")]
    assert texts == ["Left", "0", "1", "101"]


def test_polygons_go_into_coco(tmp_path):
    make_yolo(tmp_path / "yolo")
    write(tmp_path / "yolo/labels/train/a1.txt", "0 0.25 0.25 0.5 0.25 0.25 0.5\n")
    corners = "<x1>161</x1><y1>121</y1><x2>321</x2><y2>121</y2><x3>161</x3><y3>241</y3>"
    xml = voc_xml("a1.jpg", [("car", (161, 121, 320, 240))])
    make_voc(tmp_path / "voc")
    outlined = xml.replace("</object>", f"<polygon>{corners}</polygon></object>")
    write(tmp_path / "voc/Annotations/a1.xml", outlined)
    for source in ("yolo", "voc"):
        assert boxview.open_dataset(tmp_path / source).export(tmp_path / source / "o", "coco") == []
        record = written_coco(tmp_path / source / "o")["annotations"][0]
        assert record["segmentation"] == [[160, 120, 320, 120, 160, 240]]
        assert (record["bbox"], record["area"]) == ([160, 120, 160, 120], 9600)


def test_coco_keeps_everything(tmp_path):
    records = (
        {"id": 70, "segmentation": {"size": [480, 640], "counts": "a1"}, "iscrowd": 1, "x": [1]},
        {"id": 90, "keypoints": [12, 22, 2], "num_keypoints": 1, "area": 12.5},
    )
    category = {"id": 1, "name": "car", "supercategory": "vehicle", "keypoints": ["nose"]}
    extras = {"info": {"year": 2020}, "licenses": [{"id": 1}], "mine": "é"}
    document = coco_with(tmp_path / "in", *records, categories=[category], **extras)
    assert document.export(tmp_path / "out", "coco") == []
    assert written_coco(tmp_path / "out") == json.loads((tmp_path / "in/labels.json").read_text())


def test_coco_ids_that_break_evaluation_are_renumbered(tmp_path):
    document = coco_with(tmp_path / "in", {"id": 0}, {"id": 5}, {"id": 5})
    (loss,) = document.export(tmp_path / "out", "coco")
    assert "annotation ids (2)" in loss
    assert len(by_pycocotools(tmp_path / "out")["a.jpg"]) == 3


def test_voc_keeps_parts_and_unknown_elements(tmp_path):
    part = (
        "<part><name>wheel</name><bndbox><xmin>0</xmin><ymin>3</ymin><xmax>4</xmax><ymax>5</ymax>"
        "</bndbox></part><mine>1</mine></object><owner>me</owner>"
    )
    picture(tmp_path / "in/a.jpg")
    xml = voc_xml("stale.jpg", [("car", (0, 2, 30, 40))]).replace("</object>", part)
    write(tmp_path / "in/a.xml", xml)
    assert boxview.open_dataset(tmp_path / "in").export(tmp_path / "out", "voc") == []
    root = etree.parse(tmp_path / "out/Annotations/a.xml")
    paths = ("filename", "owner", "object/mine", "object/bndbox/xmin", "object/part/bndbox/xmin")
    assert [root.findtext(path) for path in paths] == ["a.jpg", "me", "1", "1", "1"]


@pytest.mark.parametrize(
    ("row", "settings"),
    [
        ("1 0.1 0.1 0.5 0.15 0.3 0.61234567\n", ""),
        ("0 0.5 0.1 0.9 0.5 0.5 0.9 0.1 0.5\n", ""),
        ("0 0.5 0.5 0.2 0.2 0.45 0.45 2 0 0 0\n", "kpt_shape: [2, 3]\nflip_idx: [1, 0]\n"),
    ],
)
def test_yolo_keeps_its_rows_and_settings(tmp_path, row, settings):
    root = make_yolo(tmp_path / "in", [SCENES[0], ("val", "b.jpg", [])])
    write(root / "labels/train/a1.txt", row)
    write(root / "data.yaml", (root / "data.yaml").read_text() + settings + "download: fetch.sh\n")
    assert boxview.open_dataset(root).export(tmp_path / "out", "yolo") == []
    assert (tmp_path / "out/labels/train/a1.txt").read_text() == row
    written = yaml.safe_load((tmp_path / "out/data.yaml").read_text())
    assert all(written[key] == value for key, value in (yaml.safe_load(settings) or {}).items())
    assert "download" not in written


@pytest.mark.parametrize(
    ("target", "record", "said", "edges"),
    [
        ("yolo", {"segmentation": [[10, 20, 110, 20, 10, 70]]}, "polygons (1)", None),
        ("yolo", {"segmentation": {"size": [480, 640], "counts": "a"}}, "masks (1)", None),
        ("yolo", {"keypoints": [12, 22, 2]}, "keypoints (1)", None),
        ("yolo", {"attributes": {"difficult": True}}, "“difficult” (1)", None),
        ("yolo", {"score": 0.5}, "scores (1)", None),
        ("voc", {"bbox": [10.4, 20.6, 10, 10]}, "between pixels (1): rounded", (10, 21, 20, 31)),
        ("voc", {"bbox": [10, 20, 0, 5]}, "empty boxes (1): widened", (10, 20, 11, 25)),
        ("yolo", {"bbox": [10, 20, 0, 5]}, "empty boxes (1): written", (10, 20, 10, 25)),
        ("yolo", {"bbox": [600, -5, 90, 25]}, "bounds boxes (1): clipped", (600, 0, 640, 20)),
        ("coco", {"bbox": [600, -5, 90, 25]}, "bounds boxes (1): written", (600, -5, 690, 20)),
        ("coco", {"bbox": [50, 50, -10, -20]}, "inverted boxes (1)", (40, 30, 50, 50)),
    ],
)
def test_each_loss_is_listed_and_no_box_is_dropped(tmp_path, target, record, said, edges):
    losses = coco_with(tmp_path / "in", {}, record).export(tmp_path / "out", target)
    assert any(said in loss and "a.jpg" in loss for loss in losses), losses
    plain = (10, 20, 110, 70)
    found = boxes_of(boxview.open_dataset(tmp_path / "out"))
    assert found == {"a.jpg": [("car", plain), ("car", edges or plain)]}


@pytest.mark.parametrize("target", ["yolo", "voc"])
@pytest.mark.parametrize(
    ("record", "said"),
    [
        ({"iscrowd": 1}, "crowd boxes (1): left out"),
        ({"bbox": [700, 5, 10, 10]}, "wholly outside their image (1): left out"),
    ],
)
def test_boxes_that_would_mislead_a_trainer_are_left_out(tmp_path, target, record, said):
    assert said in str(coco_with(tmp_path / "in", record, {}).export(tmp_path / "out", target))
    found = boxes_of(boxview.open_dataset(tmp_path / "out"))
    assert found == {"a.jpg": [("car", (10, 20, 110, 70))]}


@pytest.mark.parametrize(
    ("rows", "settings", "written"),
    [
        (["0 0.5 0.5 0.2 0.4 7", "1 .5 .5 .2 .4 0.9"], "", ["0 0.5 0.5 0.2 0.4", "1 .5 .5 .2 .4"]),
        (
            ["0 1.1 0.5 0.4 0.2", "0 0.9 0.5 0.4 0.2"],
            "",
            ["0 0.95 0.5 0.1 0.2", "0 0.9 0.5 0.4 0.2"],
        ),
        (
            ["0 0.5 0.5 0.2 0.4", "1 .1 .1 .3 .1 .3 .3"],
            "",
            ["0 0.4 0.3 0.6 0.3 0.6 0.7 0.4 0.7", "1 .1 .1 .3 .1 .3 .3"],
        ),
        (
            ["0 0.5 0.5 0.2 0.4", "0 0.5 0.5 0.2 0.4 1.2 0.5 2 0.5 0.5 1"],
            "kpt_shape: [2, 3]\n",
            ["0 0.5 0.5 0.2 0.4 0 0 0 0 0 0", "0 0.5 0.5 0.2 0.4 0 0 0 0.5 0.5 1"],
        ),
        (
            ["0 0.5 0.5 0.2 0.4 -1 -1 0.5 0.5"],
            "kpt_shape: [2, 2]\n",
            ["0 0.5 0.5 0.2 0.4 -0.001 -0.001 0.5 0.5"],
        ),
    ],
)
def test_rows_that_trainers_refuse_are_mended(tmp_path, rows, settings, written):
    root = make_yolo(tmp_path / "in", [SCENES[0], ("val", "b.jpg", [])])
    write(root / "labels/train/a1.txt", "\n".join(rows))
    write(root / "data.yaml", (root / "data.yaml").read_text() + settings)
    losses = boxview.open_dataset(root).export(tmp_path / "out", "yolo")
    assert (tmp_path / "out/labels/train/a1.txt").read_text().splitlines() == written
    assert ("keypoints outside the image (1)" in str(losses)) == ("1.2" in rows[-1])


@pytest.mark.parametrize("media", ["copy", "link"])
def test_images_reach_trainers_in_a_kind_that_they_read(tmp_path, media):
    kinds = {"a.jfif": "JPEG", "b.gif": "GIF", "c.ppm": "PPM", "d.jpg": "GIF", "tiny.png": "PNG"}
    for name, kind in kinds.items():
        write(tmp_path / f"in/{Path(name).stem}.txt", "0 0.5 0.5 0.2 0.4\n")
        size = (100, 9 if name == "tiny.png" else 80)
        Image.new("RGB", size, "red").save(tmp_path / "in" / name, kind)
    losses = boxview.open_dataset(tmp_path / "in").export(tmp_path / "out", "yolo", media)
    assert "would not find (3)" in str(losses) and "10 pixels wide or high (1)" in str(losses)
    found = {}
    for path in (tmp_path / "out/images/train").iterdir():
        with Image.open(path) as image:
            found[path.name] = image.format
    assert found == {"a.jpg": "JPEG", "b.png": "PNG", "c.png": "PNG", "d.jpg": "PNG"} | {
        "tiny.png": "PNG"
    }
    tiny = boxview.open_dataset(tmp_path / "out").images[-1]
    assert tiny.size == (100, 10)
    assert tiny.annotations[0].box.coords("xyxy") == pytest.approx((40, 2.7, 60, 6.3))


@pytest.mark.parametrize("target", MAKERS)
def test_images_that_would_stop_or_mislead_a_trainer_are_left_out(tmp_path, target):
    root = make_voc(tmp_path / "in")
    (root / "JPEGImages/a2.jpg").unlink()
    write(root / "Annotations/a10.xml", "<annotation><object>")
    losses = boxview.open_dataset(root).export(tmp_path / "out", target)
    assert "unreadable images (1): left out with their 1 box" in str(losses)
    assert "label file cannot be read (1): left out" in str(losses)
    assert by_supervision(tmp_path / "out", target) == {n: WANTED[n] for n in ("a1.jpg", "b1.jpg")}


@pytest.mark.parametrize("target", MAKERS)
@pytest.mark.parametrize(
    ("declared", "labelled", "written"),
    [
        ((1280, 960), (800, 400, 1200, 800), (400, 200, 600, 400)),  # shrunk after labelling
        ((320, 240), (10, 20, 110, 70), (20, 40, 220, 140)),
        ((100, 100), (200, 200, 600, 400), (200, 200, 600, 400)),  # the declared size is wrong
        ((480, 640), (10, 20, 110, 70), (10, 20, 110, 70)),
    ],
)
def test_the_size_that_is_written_is_the_images(tmp_path, target, declared, labelled, written):
    picture(tmp_path / "in/a.jpg")
    box = (labelled[0] + 1, labelled[1] + 1, *labelled[2:])
    write(tmp_path / "in/a.xml", voc_xml("a.jpg", [("car", box)], declared))
    losses = boxview.open_dataset(tmp_path / "in").export(tmp_path / "out", target)
    assert "not the declared one (1)" in str(losses)
    assert by_supervision(tmp_path / "out", target) == {"a.jpg": [("car", written)]}
    assert boxview.open_dataset(tmp_path / "out").images[0].size == (640, 480)


def test_coco_shapes_follow_a_resized_image(tmp_path):
    record = {
        "segmentation": [[10, 20, 110, 20, 10, 70]],
        "keypoints": [12, 22, 2, 0, 0, 0],
        "x": 1,
    }
    coco_with(tmp_path / "in", record)
    picture(tmp_path / "in/a.jpg", (320, 240))
    boxview.open_dataset(tmp_path / "in").export(tmp_path / "out", "coco")
    (found,) = written_coco(tmp_path / "out")["annotations"]
    assert (found["bbox"], found["area"], found["x"]) == ([5, 10, 50, 25], 625, 1)
    assert found["segmentation"] == [[5, 10, 55, 10, 5, 35]]
    assert found["keypoints"] == [6, 11, 2, 0, 0, 0]


def test_coco_records_that_stop_detectron2_are_mended(tmp_path):
    flat = [10, 20, 110, 20, 10, 70]
    records = {"segmentation": flat}, {"segmentation": [[1, 2]], "area": -1}, {"ignore": 1}
    assert "“ignore” (1)" in str(
        coco_with(tmp_path / "in", *records).export(tmp_path / "out", "coco")
    )
    first, second, third = written_coco(tmp_path / "out")["annotations"]
    assert (first["segmentation"], second["segmentation"], second["area"]) == ([flat], [], 5000)
    assert (third["iscrowd"], third["ignore"]) == (1, 0)


def test_a_box_marked_ignore_goes_into_coco_as_a_crowd(tmp_path):
    voc = boxview.open_dataset(make_voc(tmp_path / "in"))
    voc.update(voc.images[0].annotations[0], attributes={"ignore": True})
    voc.export(tmp_path / "out", "coco")
    record = written_coco(tmp_path / "out")["annotations"][0]
    assert (record["iscrowd"], record["ignore"]) == (1, 0)


def test_untidy_xml_is_written_as_the_devkit_reads_it(tmp_path):
    picture(tmp_path / "in/a.jpg")
    corners = "<XMin>1.0</XMin><ymin>2</ymin><xmax>30</xmax><ymax>40</ymax>"
    write(
        tmp_path / "in/a.xml",
        '<Annotation xmlns="urn:x"><size><depth/></size><objects><Object><Name> car </Name>'
        f"<difficult>true</difficult><truncated>Unspecified</truncated><bndbox>{corners}</bndbox>"
        "</Object></objects></Annotation>",
    )
    boxview.open_dataset(tmp_path / "in").export(tmp_path / "out", "voc")
    root = etree.parse(tmp_path / "out/Annotations/a.xml")
    tags = ("name", "pose", "difficult", "truncated", "bndbox/xmin")
    assert [root.findtext(f"object/{tag}") for tag in tags] == ["car", "Unspecified", "1", "0", "1"]
    assert [root.findtext(f"size/{tag}") for tag in ("width", "depth")] == ["640", "3"]


@pytest.mark.parametrize(("split", "missing"), [("train", ["val"]), ("test", ["train", "val"])])
def test_a_missing_split_is_an_empty_one_of_its_own(tmp_path, split, missing):
    document = boxview.open_dataset(make_coco(tmp_path / "in", [(split, "a.jpg", [])]))
    losses = document.export(tmp_path / "out", "yolo")
    assert len(losses) == len(missing) and "--resplit train=0.8,val=0.2" in losses[0]
    settings = yaml.safe_load((tmp_path / "out/data.yaml").read_text())
    for role in missing:
        assert list((tmp_path / "out" / settings[role]).iterdir()) == []
    document.export(tmp_path / "darknet", "yolo", layout="darknet")
    assert (tmp_path / "darknet/valid.txt").read_text() == ""
    document.export(tmp_path / "beside", "coco", layout="beside")
    assert COCO(tmp_path / "beside/valid/_annotations.coco.json").imgs == {}
    for folder in ("out", "darknet", "beside"):
        again = boxview.open_dataset(tmp_path / folder)
        assert ([image.split for image in again.images], again.problems) == ([split], [])


def test_darknet_gets_no_rows_that_it_would_misread(tmp_path):
    document = boxview.open_dataset(make_yolo(tmp_path / "in"))
    with pytest.raises(boxview.BoxviewError, match="Darknet would misread"):
        document.export(tmp_path / "out", "yolo", layout="darknet", notation="xyxy")


def test_roboflows_layout_has_its_folder_names(tmp_path):
    scenes = [(f"{split}2017", name, boxes) for split, name, boxes in SCENES]
    document = boxview.open_dataset(make_coco(tmp_path / "in", scenes))
    document.export(tmp_path / "out", "coco", layout="beside")
    assert sorted(path.parent.name for path in tmp_path.glob("out/*/*.json")) == ["train", "valid"]


def test_what_is_amiss_with_files_is_listed(tmp_path):
    root = make_yolo(tmp_path / "in")
    write(root / "labels/train/a2.txt", "0 0.5 0.5 0.1 0.1\n0 0.5 oops\n")
    picture(root / "images/train/bare.png")
    (root / "images/val/b1.jpg").unlink()
    said = "\n".join(boxview.open_dataset(root).export(tmp_path / "out", "voc"))
    assert "images of unknown size (1): left out with their 3 boxes" in said
    for words in ("unreadable rows and files (1)", "unlabelled images (1)", "would not find (1)"):
        assert words in said


def test_class_names_that_merge_or_do_not_fit_are_listed(tmp_path):
    names = ["car", "car", "two\nlines", "# 1", "bus"]
    categories = [{"id": n, "name": name} for n, name in enumerate(names, 1)]
    document = coco_with(tmp_path / "in", {"category_id": 5}, categories=categories)
    assert "shared by classes (1)" in str(document.export(tmp_path / "voc", "voc"))
    assert "cannot hold (2)" in str(document.export(tmp_path / "out", "yolo", layout="darknet"))
    assert boxview.open_dataset(tmp_path / "out").images[0].annotations[0].label == "bus"


def test_polygon_rows_are_never_mixed_with_box_rows(tmp_path):
    records = (
        {},
        {"segmentation": [[10, 20, 60, 20, 10, 70]]},
        {"segmentation": [[10, 20, 30, 20, 10, 40], [90, 70, 110, 70, 110, 50]]},
    )
    losses = coco_with(tmp_path / "in", *records).export(tmp_path / "out", "yolo", polygons=True)
    for words in ("without a polygon (1)", "several pieces (1)", "over a pixel (1)", "a.jpg box 2"):
        assert words in str(losses)
    rows = (tmp_path / "out/labels/train/a.txt").read_text().splitlines()
    assert [len(row.split()) for row in rows] == [9, 7, 17]
    assert boxes_of(boxview.open_dataset(tmp_path / "out"))["a.jpg"][2][1] == (10, 20, 110, 70)


def test_only_a_dry_run_names_many_boxes_that_disagree(tmp_path, capsys):
    coco_with(tmp_path / "in", *[{"segmentation": [[10, 20, 60, 20, 10, 70]]}] * 9)
    command = ["convert", str(tmp_path / "in"), str(tmp_path / "out"), "--to=yolo", "--polygons"]
    for flags, named in (["--dry-run"], 9), ([], 3):
        main(command + flags)
        assert capsys.readouterr().err.count("a.jpg box") == named


def test_pixel_rows_are_clipped_on_their_way_to_trainers(tmp_path):
    picture(tmp_path / "in/a.jpg")
    write(tmp_path / "in/a.txt", "0 320 240 700 480\n")
    with pytest.raises(boxview.BoxviewError, match="--notation xyxy"):
        boxview.open_dataset(tmp_path / "in").export(tmp_path / "out", "yolo")
    boxview.open_dataset(tmp_path / "in", notation="xyxy").export(tmp_path / "out", "yolo")
    assert (tmp_path / "out/labels/train/a.txt").read_text() == "0 0.75 0.75 0.5 0.5\n"


def test_boxes_on_stored_pixels_are_turned_for_trainers(tmp_path):
    picture(tmp_path / "in/a.jpg", orientation=6)
    write(tmp_path / "in/a.xml", voc_xml("a.jpg", [("car", (11, 21, 110, 70))]))
    losses = boxview.open_dataset(tmp_path / "in").export(tmp_path / "out", "yolo")
    assert "rotated photos (1)" in str(losses)
    assert boxes_of(boxview.open_dataset(tmp_path / "out"))["a.jpg"][0][1] == (410, 10, 460, 110)


@pytest.mark.parametrize("target", MAKERS)
def test_images_of_one_name_both_arrive(tmp_path, target):
    scenes = [(split, "a.jpg", [(c, (5, 5, 50, 50))]) for c, split in enumerate(("train", "val"))]
    document = boxview.open_dataset(make_yolo(tmp_path / "in", scenes))
    losses = document.export(tmp_path / "out", target, resplit={"train": 1})
    assert "name collisions (1)" in str(losses)
    again = boxview.open_dataset(tmp_path / "out")
    assert [i.annotations[0].label for i in again.images] == ["car", "bus"]
    assert [i.path.read_bytes() for i in again.images] == [
        i.path.read_bytes() for i in document.images
    ]


def test_chosen_and_new_splits(tmp_path):
    scenes = [("train", f"{n}.jpg", [(2, (5, 5, 50, 50))]) for n in range(10)]
    document = boxview.open_dataset(make_yolo(tmp_path / "in", [*scenes, SCENES[3]]))

    def dealt(folder, seed):
        shares = {"train": 0.7, "val": 0.2, "test": 0.1}
        document.export(tmp_path / folder, "coco", splits=["train"], resplit=shares, seed=seed)
        return {image.name: image.split for image in boxview.open_dataset(tmp_path / folder).images}

    first = dealt("a", 1)
    assert sorted(first.values()) == ["test", *["train"] * 7, "val", "val"]
    assert first == dealt("b", 1) != dealt("c", 2)
    tables = [json.loads(f.read_text())["categories"] for f in tmp_path.glob("a/annotations/*")]
    assert tables == [tables[0]] * 3 and len(tables[0]) == 3
    for shares in ({"train": 0.5}, {"a": 1.5, "b": -0.5}, {"": 1}, {"a": 0.5, "A": 0.5}):
        with pytest.raises(boxview.BoxviewError, match="add up to 1"):
            document.export(tmp_path / "d", "coco", resplit=shares)
