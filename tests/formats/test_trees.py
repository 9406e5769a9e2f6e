"""What the JSON and XML formats of other tools hold beyond the conformance suite."""

import base64
import json
import zipfile

import numpy as np
import pytest

import boxview
from boxview import Box, BoxviewError, OrientedBox, Polygon
from boxview.document.layers.layer import read_layer
from boxview.document.layers.options import PredictionOptions
from boxview.document.saving.outside import open_unpacked
from boxview.formats.carriers import long_xml
from boxview.formats.codec import Codec
from boxview.formats.codecs.cvat.codec import Cvat
from boxview.formats.codecs.cvat.scanner import scan
from boxview.formats.codecs.labelme import scanner as labelme_scanner
from boxview.formats.codecs.labelme.codec import LabelMe
from boxview.formats.options import AmbiguousDataset
from boxview.model.progress import Progress
from tests.samples import picture, tree, write


@pytest.fixture
def tmp_path(tmp_path):
    """Or another test's bare a.jpg would find the labels of an a.jpg in a folder beside its own."""
    (nested := tmp_path / "own").mkdir()
    return nested


def annotations(document):
    return [each for image in document.images for each in image.annotations]


def boxes(document):
    return [
        (a.image.name, a.label, *np.round(a.box.coords("xyxy"), 2).tolist())
        for a in annotations(document)
    ]


def lines(*values):
    return "".join(json.dumps(value) + "\n" for value in values)


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def as_rows(columns):
    names = [columns.names[-1 - label] for label in columns.label]
    sets = [columns.attribute_sets[index] for index in columns.attributes]
    arrays = (
        columns.entry,
        columns.record,
        columns.edges,
        columns.kind,
        np.nan_to_num(columns.score),
    )
    rows = list(zip(*(each.tolist() for each in arrays), names, sets, strict=True))
    return sorted(rows, key=lambda row: row[:2]), columns.sizes.tolist(), columns.images


# CVAT


def cvat(body, labels=("cat", "dog"), about=""):
    declared = "".join(
        f"\n      <label><name>{name}</name><color>#00000{len(name)}</color></label>"
        for name in labels
    )
    meta = f"<meta><task>{about}\n    <labels>{declared}\n    </labels>\n  </task></meta>"
    return f"<annotations>\n  <version>1.1</version>\n  {meta}{body}\n</annotations>\n"


def cvat_image(number, *shapes, more=""):
    inner = "".join(f"\n    {shape}" for shape in shapes)
    tag = f'<image id="{number}" name="{number}.jpg"{more} width="200" height="100">'
    return f"\n  {tag}{inner}\n  </image>"


def cvat_box(label="cat", x=20, more="", inner=""):
    corners = f'xtl="{x}.00" ytl="10.00" xbr="{x + 80}.00" ybr="50.00"'
    return f'<box label="{label}" occluded="0" {corners}{more}>{inner}\n    </box>'


def test_cvat_turns_a_box_clockwise_about_its_centre(tmp_path):
    write(tmp_path / "annotations.xml", cvat(cvat_image(0, cvat_box(more=' rotation="90"'))))
    [turned] = annotations(boxview.open_dataset(tmp_path))
    assert np.allclose(turned.shape.corners, [(80, -10), (80, 70), (40, 70), (40, -10)])


def test_cvat_declares_the_classes_as_they_are_now(tmp_path):
    path = write(tmp_path / "a.xml", cvat(cvat_image(0, cvat_box()), ("zebra", "cat", "ox")))
    before, document = tree(tmp_path), boxview.open_dataset(tmp_path)
    assert document.classes == ["zebra", "cat", "ox"]
    document.rename_class("zebra", "horse")
    document.save()
    document.rename_class("ox", "cat")
    document.add(document.images[0], Box(1, 2, 3, 4), "owl")
    document.save()
    assert boxview.open_dataset(tmp_path).classes == ["horse", "cat", "owl"]
    assert "<name>horse</name><color>#000005</color>" in path.read_text()
    while document.undo():
        document.save()
    assert tree(tmp_path) == before


def test_cvat_keeps_tags_cuboids_and_what_a_converted_shape_had(tmp_path):
    corners = [f"{c}{n}" for n in "12" for c in ("tl", "bl", "tr", "br")]
    cuboid = " ".join(f'x{c}="{i}" y{c}="{2 * i}"' for i, c in enumerate(corners))
    colour = '<attribute name="colour">red</attribute>'
    shapes = '<tag label="day"/>', cvat_box(more=' z_order="3"', inner=colour)
    image = cvat_image(0, *shapes, f'<cuboid label="dog" {cuboid}/>')
    path = write(tmp_path / "a.xml", cvat(image))
    document = boxview.open_dataset(tmp_path)
    cat, dog = annotations(document)
    document.update(cat, shape=Polygon([(1, 1), (9, 1), (9, 9)]))
    document.update(dog, box=Box(10, 0, 17, 14))
    document.save()
    text = path.read_text()
    assert '<tag label="day"/>' in text and 'xbr2="17" ybr2="14"' in text
    assert 'points="1.00,1.00;9.00,1.00;9.00,9.00" z_order="3"' in text and colour in text
    assert [each.label for each in annotations(boxview.open_dataset(tmp_path))] == ["cat", "dog"]


def test_a_cvat_skeleton_moves_without_gaining_a_box(tmp_path):
    points = [("a", 0, 0, "10,10"), ("b", 0, 1, "30,40"), ("c", 1, 0, "99,99")]
    inner = "".join(
        f'<points label="{n}" outside="{o}" occluded="{h}" points="{p}"/>' for n, o, h, p in points
    )
    skeleton = f'<skeleton label="cat">{inner}</skeleton>'
    path = write(tmp_path / "a.xml", cvat(cvat_image(0, skeleton)))
    before, document = path.read_text(), boxview.open_dataset(tmp_path)
    [cat] = annotations(document)
    assert list(cat.keypoints) == [(10, 10, 2), (30, 40, 1), (0, 0, 0)]
    document.update(cat, box=Box(15, 10, 35, 40))
    document.save()
    assert path.read_text() == before.replace("10,10", "15,10").replace("30,40", "35,40")


def test_a_cvat_project_has_its_subsets_as_splits(tmp_path):
    images = [cvat_image(0, cvat_box(), more=f' subset="{s}"') for s in ("Train", "Test")]
    write(tmp_path / "annotations.xml", cvat("".join(images)))
    pictures = [picture(tmp_path / "images" / s / "0.jpg", (200, 100)) for s in ("Train", "Test")]
    document = boxview.open_dataset(tmp_path)
    assert [(i.split, i.path) for i in document.images] == [(p.parent.name, p) for p in pictures]
    for each in pictures:
        each.unlink()
    assert len(annotations(boxview.open_dataset(tmp_path))) == 2


def test_one_image_opens_its_cvat_dataset(tmp_path):
    write(tmp_path / "annotations.xml", cvat(cvat_image(0, cvat_box())))
    assert boxview.open_dataset(picture(tmp_path / "images/0.jpg")).format == "cvat"


def test_one_cvat_split_has_the_classes_of_all(tmp_path):
    for n, (split, name) in enumerate((("train", "cat"), ("val", "dog"), ("test", "owl"))):
        write(tmp_path / f"{split}.xml", cvat(cvat_image(n, cvat_box(name)), [name]))
    assert boxview.open_dataset(tmp_path / "train.xml").classes == ["cat", "dog", "owl"]


def test_scanning_cvat_boxes_gives_what_parsing_does():
    colour = '<attribute name="c">a &amp; b</attribute><attribute name="score">0.5</attribute>'
    empty = '\n<image id="9" name="é.jpg" subset="val" width="3" height="4"/>'
    text = cvat(cvat_image(0, cvat_box(), cvat_box("dog", -7, inner=colour)) + empty).encode()
    assert as_rows(scan(text)) == as_rows(Codec.decode_many(Cvat(), [text]))
    for old, new in (
        (b"occluded", b'rotation="9" occluded'),
        (b"&amp;", b"&"),
        (b"</box>", b"</box><tag/>"),
        (b"</image>", b""),
        (b"20.00", b"2-0"),
        (b'"dog" ', b'"" '),
    ):
        assert scan(text.replace(old, new)) is None, new


@pytest.fixture
def long_file(tmp_path, monkeypatch):
    monkeypatch.setattr(long_xml, "PART_BYTES", 500)
    triangle = '<polygon label="dog" points="1,1;9,1;9,9"/>'
    images = [cvat_image(n, cvat_box(x=n), *[triangle] * (n == 20)) for n in range(40)]
    images[10] += '<!-- <image name="no.jpg"> -->'
    return write(tmp_path / "annotations.xml", cvat("".join(images)))


def test_a_long_cvat_file_is_saved_like_a_short_one(long_file, monkeypatch):
    original, results = long_file.read_bytes(), []
    picture(long_file.with_name("new.jpg"), (200, 100))
    for part_bytes in (500, 1 << 20):
        monkeypatch.setattr(long_xml, "PART_BYTES", part_bytes)
        document = boxview.open_dataset(long_file.parent)
        document.rename_class("cat", "lynx")
        document.remove(document.images[7].annotations[0])
        for index in (0, 20, 39, 40):
            document.add(document.images[index], Box(1, 2, 3, 4), "owl")
        document.save()
        assert boxes(boxview.open_dataset(long_file.parent)) == boxes(document)
        results.append(long_file.read_bytes())
        long_file.write_bytes(original)
    assert results[0] == results[1] != original


def test_one_image_of_a_long_cvat_file_is_shown_and_saved_from_its_part(long_file, monkeypatch):
    document, parsed, parse = boxview.open_dataset(long_file), [], long_xml.XmlFile.__init__
    monkeypatch.setattr(
        long_xml.XmlFile,
        "__init__",
        lambda f, text: parsed.append(len(text.utf8)) or parse(f, text),
    )
    dog = document.images[20].annotations[1]
    assert isinstance(dog.shape, Polygon)
    document.update(dog, box=Box(2, 2, 10, 10))
    document.save()
    assert 0 < sum(parsed) < long_file.stat().st_size / 2
    assert "2,2;10,2;10,10" in long_file.read_text()


def test_faults_in_a_long_cvat_file_have_their_lines(long_file):
    text = long_file.read_text()
    line = text[: text.index('xtl="33.00"')].count("\n") + 1
    long_file.write_text(text.replace('xtl="33.00"', 'xtl="x"'))
    problems = boxview.open_dataset(long_file).problems
    assert [(p.line, p.image) for p in problems if p.kind == "bad-row"] == [(line, "33.jpg")]
    long_file.write_text(text.replace('xtl="33.00"', "xtl=x"))
    with pytest.raises(BoxviewError, match=f"annotations.xml:{line}: .*not valid XML"):
        boxview.open_dataset(long_file)


def video(*keys, step=1):
    shapes = "".join(
        f'<box frame="{frame}" outside="{outside}" keyframe="1" xtl="{x}" ytl="0" xbr="{x + 10}" '
        'ybr="10"/>'
        for frame, x, outside in keys
    )
    size = "<original_size><width>200</width><height>100</height></original_size>"
    about = f"<frame_filter>step={step}</frame_filter>{size}"
    return cvat(f'<track id="7" label="dog">{shapes}</track>', about=about)


def test_cvat_tracks_are_frames_that_can_be_edited_and_exported(tmp_path):
    write(tmp_path / "in/annotations.xml", video((10, 0, 0), (16, 60, 0), (19, 60, 1), step=3))
    document = boxview.open_dataset(tmp_path / "in")
    assert boxes(document) == [
        (f"frame_0000{frame}.png", "dog", x, 0, x + 10, 10)
        for frame, x in ((10, 0), (13, 30), (16, 60))
    ]
    assert all(each.attributes == {"track_id": 7} for each in annotations(document))
    document.update(annotations(document)[0], label="cat")
    with pytest.raises(BoxviewError, match=r"does not change CVAT video files.*Export"):
        document.save()
    document.export(tmp_path / "out", "cvat")
    again = boxview.open_dataset(tmp_path / "out")
    assert boxes(again) == boxes(document) and annotations(again)[0].attributes == {"track_id": 7}


def test_the_frames_of_two_cvat_videos_stay_apart(tmp_path):
    for x, name in enumerate(("one", "two")):
        write(tmp_path / f"annotations/{name}.xml", video((0, x, 0)))
    frame = picture(tmp_path / "images/two/frame_000000.jpg", (200, 100))
    one, two = annotations(boxview.open_dataset(tmp_path))
    assert (one.image.path.exists(), two.image.path, two.box.x1) == (False, frame, 1)


def test_key_frames_that_are_too_far_apart_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("boxview.model.limits.XML_ELEMENTS", 1000)
    write(tmp_path / "a.xml", video((0, 0, 0), (10**12, 0, 0)))
    with pytest.raises(BoxviewError, match="limit of 1,000 shapes"):
        boxview.open_dataset(tmp_path)


# Label Studio


def result(name="r", kind="rectanglelabels", **value):
    place = {"x": 10, "y": 10, "width": 40, "height": 40, "rotation": 0}
    about = {"from_name": kind, "to_name": "i", "original_width": 200, "original_height": 100}
    return {"id": name, "type": kind, **about, "value": place | value}


def task(name, *done):
    return {"id": 1, "data": {"image": name}, "annotations": list(done)}


def work(person, label, **more):
    return {"completed_by": person, "result": [result(rectanglelabels=[label])], **more}


def test_label_studio_turns_a_box_clockwise_about_its_corner_in_pixels(tmp_path):
    turned = result(rotation=90, rectanglelabels=["cat"])
    write(tmp_path / "a.json", json.dumps([task("a.jpg", {"result": [turned]})]))
    [cat] = annotations(boxview.open_dataset(tmp_path))
    assert np.allclose(cat.shape.corners, [(20, 10), (20, 90), (-20, 90), (-20, 10)])


def test_two_peoples_work_on_a_task_is_never_mixed(tmp_path):
    tasks = [
        task("a.jpg", work(1, "cat"), work(2, "dog"), work(3, "ox", was_cancelled=True)),
        task("b.jpg", work(1, "owl")),
        task("c.jpg", work(1, "cat", ground_truth=True)),
    ]
    path = write(tmp_path / "export.json", json.dumps(tasks))
    with pytest.raises(AmbiguousDataset, match=r"(?s)--annotator 1.*--annotator 2") as raised:
        boxview.open_dataset(tmp_path)
    assert [choice.options.annotator for choice in raised.value.choices] == ["1", "2"]
    with pytest.raises(AmbiguousDataset):
        boxview.open_dataset(tmp_path, annotator="nobody")
    document = boxview.open_dataset(tmp_path, annotator=2)
    assert [each.label for each in annotations(document)] == ["dog", "owl", "cat"]
    document.export(tmp_path.parent / "out", "coco")
    truth = boxview.open_dataset(tmp_path.parent / "out", annotator=2)
    assert len(read_layer(truth, str(path), PredictionOptions(), Progress()).data.boxes) == 3
    document.update(annotations(document)[0], label="wolf")
    document.save()
    assert path.read_text() == json.dumps(tasks).replace("dog", "wolf")


def test_an_annotation_marked_as_ground_truth_settles_the_doubt(tmp_path):
    done = work(1, "cat", ground_truth=True), work(2, "dog")
    write(tmp_path / "export.json", json.dumps([task("a.jpg", *done)]))
    assert boxview.open_dataset(tmp_path).classes == ["cat"]


def test_results_that_share_an_id_are_one_region(tmp_path):
    results = [
        result(kind="rectangle"),
        result(kind="labels", labels=["cat"]),
        result(kind="choices", choices=["asleep"]),
        result("s", "rectangle"),
        result("s", "labels", labels=["dog"]),
        {"type": "relation", "from_id": "r", "to_id": "s"},
    ]
    tasks = [task("a.jpg", {"result": results}), task("b.jpg")]
    path = write(tmp_path / "export.json", json.dumps(tasks))
    picture(tmp_path / "b.jpg", (400, 400))
    document = boxview.open_dataset(tmp_path)
    cat, dog = annotations(document)
    assert cat.attributes == {"choices": "asleep"}
    document.update(cat, box=Box(40, 10, 120, 50), label="lynx")
    document.remove(dog)
    document.add(document.images[1], OrientedBox(200, 200, 80, 40, 30), "owl")
    document.save()
    first, second = (each["annotations"][0]["result"] for each in json.loads(path.read_text()))
    assert [each["value"]["x"] for each in first] == [20, 20, 20]
    assert [each["from_name"] for each in second] == ["rectangle", "labels"]
    assert boxes(boxview.open_dataset(tmp_path)) == boxes(document)


def test_no_label_studio_region_is_passed_over_in_silence(tmp_path):
    brush = {"id": "b", "type": "brushlabels", "value": {"rle": [0], "brushlabels": ["cat"]}}
    whole_image = {"id": "c", "type": "choices", "value": {"choices": ["day"]}}
    results = [result(kind="labels", labels=["cat"]), result("s", "future"), brush, whole_image]
    tasks = [task("/data/upload/1/0a1b2c3d-a.jpg", {"result": results})]
    write(tmp_path / "export.json", json.dumps(tasks))
    document = boxview.open_dataset(tmp_path)
    assert boxes(document) == [("a.jpg", "cat", 20, 10, 100, 50)]
    assert [problem.kind for problem in document.problems].count("bad-row") == 2


def test_a_lone_point_in_label_studio_takes_no_keypoints(tmp_path):
    point = result(kind="keypointlabels", keypointlabels=["cat"])
    write(tmp_path / "export.json", json.dumps([task("a.jpg", {"result": [point]})]))
    document = boxview.open_dataset(tmp_path)
    with pytest.raises(BoxviewError, match="lone point"):
        document.update(annotations(document)[0], keypoints=[(30, 20, 2)])


def test_an_added_pictures_name_is_escaped_in_an_address(tmp_path):
    picture(tmp_path / "in/pics/a.jpg", (200, 100))
    tasks = [task("/data/local-files/?d=pics/a.jpg", work(1, "cat"))]
    path = write(tmp_path / "in/export.json", json.dumps(tasks))
    document = boxview.open_dataset(tmp_path / "in")
    [added] = document.add_images(picture(tmp_path / "b%20&c.png", (20, 10)))
    document.add(added, boxview.Box(2, 2, 8, 8), "dog")
    document.save()
    assert "?d=pics/b%2520%26c.png" in path.read_text()
    assert boxes(boxview.open_dataset(tmp_path / "in"))[-1][:2] == ("b%20&c.png", "dog")


def test_a_signed_address_is_not_shown(tmp_path):
    address = "https://example.com/bucket/a%20b.jpg?key=secret/1"
    write(tmp_path / "export.json", json.dumps([task(address, work(1, "cat"))]))
    document = boxview.open_dataset(tmp_path)
    assert document.images[0].name == "a b.jpg" and "secret" not in str(document.problems)


# Create ML, VIA, Hugging Face and NDJSON


def test_createml_has_a_file_for_each_image_or_apples_keys(tmp_path):
    box = {"label": "cat", "coordinates": {"x": 60, "y": 30, "width": 80, "height": 40}}
    write(tmp_path / "each/a.json", json.dumps([{"image": "a.jpg", "annotations": [box]}]))
    write(tmp_path / "one/all.json", json.dumps([{"imagefilename": "a.jpg", "annotation": [box]}]))
    for root in (tmp_path / "each", tmp_path / "one"):
        picture(root / "a.jpg"), picture(root / "b.jpg")
        document = boxview.open_dataset(root)
        document.add(document.images[1], Box(20, 10, 100, 50), "cat")
        document.save()
        assert boxes(boxview.open_dataset(root)) == [
            (f"{n}.jpg", "cat", 20, 10, 100, 50) for n in "ab"
        ]
    assert json.loads((tmp_path / "each/b.json").read_text())[0]["image"] == "b.jpg"
    added = json.loads((tmp_path / "one/all.json").read_text())[1]
    assert added == {"imagefilename": "b.jpg", "annotation": [box]}


def test_via_projects_checkboxes_and_turned_ellipses(tmp_path):
    ellipse = {"name": "ellipse", "cx": 50, "cy": 50, "rx": 30, "ry": 10, "theta": np.pi / 2}
    about = {"note": "old", "Label": {"cat": True}}
    regions = {"0": {"shape_attributes": ellipse, "region_attributes": about}}
    images = {"a.jpg1": {"filename": "a.jpg", "regions": regions}}
    write(tmp_path / "project.json", json.dumps({"_via_settings": {}, "_via_img_metadata": images}))
    document = boxview.open_dataset(tmp_path)
    assert boxes(document) == [("a.jpg", "cat", 40, 20, 60, 80)]
    assert annotations(document)[0].attributes == {"note": "old"}
    assert any("“Label” was taken" in notice for notice in document.notices)


def test_hugging_faces_lists_stay_parallel(tmp_path):
    objects = {"id": [4, 9], "area": [1, 1], "bbox": [[5, 5, 1, 1]] * 2, "category": ["cat", "dog"]}
    path = write(tmp_path / "metadata.jsonl", lines({"file_name": "a.jpg", "objects": objects}))
    picture(tmp_path / "a.jpg"), picture(tmp_path / "b.jpg")
    document = boxview.open_dataset(tmp_path)
    document.remove(annotations(document)[0])
    for image in document.images:
        document.add(image, Box(1, 2, 11, 22), "owl")
    document.save()
    assert [line["objects"] for line in read_lines(path)] == [
        {"id": [9, 10], "area": [1, 200], "bbox": [[5, 5, 1, 1], [1, 2, 10, 20]]}
        | {"category": ["dog", "owl"]},
        {"id": [11], "area": [200], "bbox": [[1, 2, 10, 20]], "category": ["owl"]},
    ]


@pytest.mark.parametrize(
    "written", [[400, 300, 200, 120], [400, 300, 600, 420], [0.78125, 0.75, 0.3125, 0.25]]
)
def test_hugging_faces_notation_is_the_one_that_fits(written, tmp_path):
    line = {"file_name": "a.jpg", "objects": [{"bbox": written, "category": 1}]}
    write(tmp_path / "train/metadata.jsonl", lines(line))
    write(tmp_path / "README.md", "class_label:\n  names:\n    '0': cat\n    '1': dog\n")
    picture(tmp_path / "train/a.jpg")
    document = boxview.open_dataset(tmp_path)
    assert boxes(document) == [("a.jpg", "dog", 400, 300, 600, 420)]
    document.update(annotations(document)[0], box=Box(0, 0, 64, 48))
    document.save()
    assert boxes(boxview.open_dataset(tmp_path)) == [("a.jpg", "dog", 0, 0, 64, 48)]


def test_captions_are_no_boxes(tmp_path):
    write(tmp_path / "in/metadata.jsonl", lines({"file_name": "a.jpg", "text": "objects, a bbox"}))
    picture(tmp_path / "in/a.jpg")
    assert boxview.open_dataset(tmp_path / "in").format is None


def test_ndjson_keeps_its_classes_in_its_first_line_and_a_bad_line_where_it_is(tmp_path):
    image = {"type": "image", "file": "a.jpg", "url": "https://example.com/a?key=secret"}
    image |= {"width": 200, "height": 100}
    head = {"type": "dataset", "task": "segment", "class_names": {"0": "cat", "1": "dog"}}
    text = lines(head, image | {"split": "train"}) + "{oops\n" + lines(image | {"split": "val"})
    path = write(tmp_path / "pets.ndjson", text)
    document = boxview.open_dataset(tmp_path)
    assert [each.split for each in document.images] == ["train", "val"]
    assert [p.line for p in document.problems if p.kind == "bad-row"] == [3]
    assert "secret" not in str(document.problems)
    document.rename_class("cat", "ox")
    document.add(document.images[1], Box(20, 10, 100, 50), "owl")
    assert document.save() == [path]
    first, _, bad, last = path.read_text().splitlines()
    assert (json.loads(first)["class_names"], bad) == ({"0": "ox", "1": "dog", "2": "owl"}, "{oops")
    corners = [0.1, 0.1, 0.5, 0.1, 0.5, 0.5, 0.1, 0.5]
    assert json.loads(last)["annotations"] == {"segments": [[2, *corners]]}


# LabelMe


def shape(group=None, kind="rectangle", points=((20, 10), (100, 50)), **more):
    return {"label": "cat", "points": points, "shape_type": kind, "group_id": group, **more}


def test_an_embedded_picture_is_shown_and_exported(tmp_path):
    pixels = picture(tmp_path / "a.png", (200, 100)).read_bytes()
    file = {
        "shapes": [shape()],
        "imagePath": "a.png",
        "imageData": base64.b64encode(pixels).decode(),
    }
    write(tmp_path / "in/a.json", json.dumps(file))
    document = boxview.open_dataset(tmp_path / "in")
    assert not document.problems and document.images[0].path.read_bytes() == pixels
    document.update(annotations(document)[0], label="dog")
    document.save()
    assert tree(tmp_path / "in") == {"a.json": json.dumps(file).replace('"cat"', '"dog"').encode()}
    document.export(tmp_path / "out", "yolo", "link")
    [exported] = (tmp_path / "out").rglob("*.png")
    assert exported.read_bytes() == pixels and not exported.is_symlink()


def test_embedded_pictures_are_removed_moved_and_joined_by_others(tmp_path):
    root = tmp_path / "in"
    for name in "abcd":
        pixels = picture(
            tmp_path / f"{name}.png", (200, 100), colour=(ord(name), 0, 0)
        ).read_bytes()
        file = {"shapes": [shape()], "imagePath": f"../far/{name}.png"}
        if name != "d":
            file["imageData"] = base64.b64encode(pixels).decode()
            write(root / f"{name}.json", json.dumps(file))
    document, before = boxview.open_dataset(root), tree(root)
    a, b, c = document.images
    document.remove_images(a)
    document.set_split(b, "val")
    document.set_split(c, "train")
    document.add_images(tmp_path / "d.png")
    document.save()
    assert (root / ".boxview/removed/a.json").read_bytes() == before["a.json"]
    for each in (document, boxview.open_dataset(root)):
        assert {i.name: (i.split, i.path.read_bytes()) for i in each.images} == {
            name: (split, (tmp_path / name).read_bytes())
            for name, split in (("b.png", "val"), ("c.png", "train"), ("d.png", "train"))
        }
    while document.undo():
        pass
    document.save()
    assert tree(root) == before


def test_x_anylabelings_group_ids_are_track_ids_unless_they_join_shapes(tmp_path):
    point = shape(3, "point", [[30, 20]])
    files = {
        "a": [shape(3, difficult=False)],
        "b": [shape(3)],
        "c": [shape(3, difficult=False), point, shape(4, difficult=False)],
    }
    for name, shapes in files.items():
        write(tmp_path / f"in/{name}.json", json.dumps({"shapes": shapes}))
        picture(tmp_path / f"in/{name}.jpg")
    document = boxview.open_dataset(tmp_path / "in")
    assert [each.attributes.get("track_id") for each in annotations(document)] == [3, *[None] * 3]
    document.update(annotations(document)[0], attributes={"track_id": 8})
    document.save()
    saved = json.loads((tmp_path / "in/a.json").read_text())["shapes"]
    assert (saved[0]["group_id"], "attributes" in saved[0]) == (8, False)
    document.remove(annotations(document)[2])
    document.export(tmp_path / "cvat", "cvat")
    boxview.open_dataset(tmp_path / "cvat").export(tmp_path / "out", "labelme")
    assert json.loads((tmp_path / "out/train/a.json").read_text())["shapes"][0]["group_id"] == 8


@pytest.mark.parametrize("first", [shape(1), shape(None, "point", [[5, 5]])])
def test_keypoints_stay_with_a_shape_of_a_shared_group_and_with_a_point(first, tmp_path):
    write(tmp_path / "a.json", json.dumps({"shapes": [first, shape(1, label="face")]}))
    picture(tmp_path / "a.jpg")
    document = boxview.open_dataset(tmp_path)
    document.update(annotations(document)[0], keypoints=[(30, 20, 2)])
    document.save()
    again = annotations(boxview.open_dataset(tmp_path))
    assert [(a.label, a.keypoints) for a in again] == [("cat", ((30, 20, 2),)), ("face", ())]


def test_scanning_labelme_files_gives_what_parsing_does():
    triangle = [[1, 9], [5, 2], [7, 7]]
    files = [
        [shape(1, difficult=True, score=0.5, flags={"a": True}), shape(2, "polygon", triangle)],
        [],
        [shape(1, "polygon", triangle), shape(1, "polygon", triangle), shape(description="old")],
        [shape(kind="polygon"), shape(label=" "), shape(points=[[1e99, 1], [2, 2]]), shape()],
    ]
    texts = [json.dumps({"shapes": s, "imageWidth": 9, "imageHeight": 8}).encode() for s in files]
    codec = LabelMe()
    assert labelme_scanner.scan(texts, dict)[1] == {2, 3}
    assert as_rows(codec.decode_many(texts)) == as_rows(Codec.decode_many(codec, texts))


# Zips of splits


@pytest.mark.parametrize("inner", ["", "{split}/"])
def test_train_zip_and_test_zip_are_one_dataset(inner, tmp_path):
    pixels = picture(tmp_path / "a.jpg").read_bytes()
    write(tmp_path / "in/sample_submission.csv", "image_id,prediction_string\n")
    for split in ("train", "test"):
        with zipfile.ZipFile(tmp_path / f"in/{split}.zip", "w") as zipped:
            zipped.writestr(f"{inner}images/{split}1.jpg".format(split=split), pixels)
            if split == "train":
                zipped.writestr(f"{inner}labels/train1.txt".format(split=split), "0 .5 .5 .1 .1")
    document = boxview.open_dataset(tmp_path / "in")
    assert [(i.split, len(i.annotations)) for i in document.images] == [("train", 1), ("test", 0)]
    document.remove(annotations(document)[0])
    with pytest.raises(BoxviewError, match="Unpack"):
        document.save()
    fresh, _ = open_unpacked(document, str(tmp_path / "out"), Progress())
    assert fresh.save() == [tmp_path / "out/train/labels/train1.txt"]
    unpacked = picture(tmp_path / "in/train/b.jpg")
    assert [image.path for image in boxview.open_dataset(tmp_path / "in").images] == [unpacked]


def test_a_file_with_no_readable_entry_says_why(tmp_path):
    write(tmp_path / "metadata.jsonl", '{"file_name": "a.jpg", "objects": {"bbox": [[1 2]]}}\n')
    with pytest.raises(BoxviewError, match=r"metadata.jsonl:1: .*not valid JSON"):
        boxview.open_dataset(tmp_path)


def test_endless_bad_lines_and_entities_are_refused(tmp_path, long_file):
    long_file.write_text('<!DOCTYPE a [<!ENTITY e "x">]>' + long_file.read_text())
    with pytest.raises(BoxviewError, match="entities"):
        boxview.open_dataset(long_file)
    path = write(tmp_path / "a.ndjson", lines({"type": "dataset"}) + "x\n" * 5000)
    with pytest.raises(BoxviewError, match=r"a.ndjson:1002: .*over 1,000 entries"):
        boxview.open_dataset(path)
