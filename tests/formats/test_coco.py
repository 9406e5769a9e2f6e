import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import boxview
from boxview import Box, BoxviewError
from boxview.files import stamp, tracked, workers
from boxview.formats.carriers import json_blocks
from boxview.formats.codecs.coco import columns, file, records
from tests.samples import boxes_of, make_coco, picture, tree, write

STYLES = [{}, {"indent": 2}, {"indent": "\t"}, {"separators": (",", ":")}]


def annotation(number, **fields):
    return {
        "id": number,
        "image_id": 5,
        "category_id": 7,
        "bbox": [10, 20, 30, 40],
        "area": 1200,
        "iscrowd": 0,
        **fields,
    }


def dataset(*annotations, **others):
    return {
        "info": {"note": "}, {"},
        "images": [{"id": 5, "file_name": "a.jpg", "width": 640, "height": 480}],
        "annotations": list(annotations),
        "categories": [{"id": 7, "name": "cat"}, {"id": 3, "name": "dog"}],
        **others,
    }


def opened(root, data, encoding=None, **style):
    picture(root / "a.jpg")
    text = data if isinstance(data, str | bytes) else json.dumps(data, **style)
    return boxview.open_dataset(write(root / "labels.json", text), encoding=encoding)


def saved(document):
    document.save()
    return (document.images[0].path.parent / "labels.json").read_text()


def first(document):
    return document.images[0].annotations[0]


@pytest.mark.parametrize("style", STYLES)
def test_edits_are_written_as_the_file_itself_would_be(style, tmp_path):
    document = opened(
        tmp_path, dataset(annotation(1), annotation(9, extra=[1]), annotation(4)), **style
    )
    a, b, c = document.images[0].annotations
    document.remove(a)
    document.update(
        b, box=Box(11.5, 20, 41.5, 70), label="dog", attributes={"iscrowd": True, "hard": 1}
    )
    document.remove(c)
    document.add(document.images[0], Box(1, 2, 4, 6), "猫")
    expected = dataset(
        annotation(
            9,
            category_id=3,
            bbox=[11.5, 20, 30, 50],
            area=1500,
            iscrowd=1,
            extra=[1],
            attributes={"hard": 1},
        ),
        annotation(10, category_id=8, bbox=[1, 2, 3, 4], area=12),
    )
    expected["categories"].append({"id": 8, "name": "猫"})
    assert saved(document) == json.dumps(expected, **style)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            {"segmentation": [[10, 20, 40, 20, 10, 60]], "area": 600},
            {"segmentation": [[10, 20, 50, 20, 10, 60]], "area": 800},
        ),
        ({"segmentation": [[10, 20, 25, 20, 10, 60]], "area": 300}, {}),
        ({"area": 700}, {}),
        ({"segmentation": {"size": [480, 640], "counts": "abc"}, "area": 700, "iscrowd": 1}, {}),
        ({"keypoints": [15, 25, 2], "num_keypoints": 1}, {"area": 1600}),
        (
            {"segmentation": [[10, 20, 10, 60, 40, 60, 40, 20]]},
            {"segmentation": [[10, 20, 10, 60, 50, 60, 50, 20]], "area": 1600},
        ),
    ],
)
def test_area_and_outline_follow_a_box_that_fitted_them(before, after, tmp_path):
    document = opened(tmp_path, dataset(annotation(1, **before)))
    document.update(first(document), box=Box(10, 20, 50, 60))
    assert saved(document) == json.dumps(
        dataset(annotation(1, **{**before, **after}, bbox=[10, 20, 40, 40]))
    )


def test_quoted_numbers_and_string_ids(tmp_path):
    data = dataset(
        annotation(
            "a", image_id="x1", category_id="7", bbox=["10", "20,5", "30", "40"], iscrowd="0"
        )
    )
    data["images"][0].update(id="x1", width="640")
    document = opened(tmp_path, data)
    assert (boxes_of(document), document.problems) == (
        {"a.jpg": [("cat", (10, 20.5, 40, 60.5))]},
        [],
    )
    document.update(first(document), box=Box(11, 20.5, 41, 60.5), label="dog")
    document.add(document.images[0], Box(1, 2, 3, 4), "cat")
    edited, added = json.loads(saved(document))["annotations"]
    assert (edited["bbox"], edited["category_id"]) == (["11", "20,5", "30", "40"], "3")
    assert (added["id"], added["image_id"], added["category_id"]) == ("1", "x1", "7")


def test_duplicate_ids_keep_both_boxes(tmp_path):
    document = opened(tmp_path, dataset(annotation(0), annotation(0, category_id=3)))
    assert [(p.kind, p.line, p.image) for p in document.problems] == [
        ("duplicate-id", 1, "a.jpg")
    ] * 2
    document.remove(document.images[0].annotations[1])
    assert saved(document) == json.dumps(dataset(annotation(0)))


def test_unknown_images_and_categories_keep_their_boxes(tmp_path):
    outline = {"bbox": [], "segmentation": [[1, 2, 9, 2, 5, 8]]}
    document = opened(
        tmp_path, dataset(annotation(1, category_id=99, **outline), annotation(2, image_id=6))
    )
    assert sorted(boxes_of(document).values()) == [
        [("99", (1, 2, 9, 8))],
        [("cat", (10, 20, 40, 60))],
    ]
    assert document.classes == ["dog", "cat", "99"]


@pytest.mark.parametrize(
    "bad",
    [annotation(2, bbox=[1, 2, 3]), annotation(2, bbox=[1, 2, float("nan"), 4]), {"id": 2}, None],
)
def test_a_bad_record_is_named_and_left_alone(bad, tmp_path):
    document = opened(tmp_path, dataset(annotation(1), bad, annotation(3)), indent=1)
    [problem] = document.problems
    assert (problem.kind, problem.line) == ("bad-row", 27)
    for each in document.images[0].annotations:
        document.remove(each)
    assert saved(document) == json.dumps(dataset(bad), indent=1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (json.dumps(dataset(annotation(1)))[:-40], "the file ends"),
        ("[]", "bare list"),
        ('{"images": [], "x": ' + "[" * 100_000, "nests too deeply"),
        ('{"images": 3}', "not a list"),
    ],
    ids=range(4),
)
def test_a_bad_file_names_its_cause(text, cause, tmp_path):
    with pytest.raises(BoxviewError, match=rf"labels\.json.*{cause}"):
        opened(tmp_path, text)


def test_one_bad_split_leaves_the_others_open(tmp_path):
    write(make_coco(tmp_path) / "annotations/instances_train.json", '{"images": [')
    document = boxview.open_dataset(tmp_path)
    assert list(boxes_of(document)) == ["b1.jpg"]
    assert [problem.kind for problem in document.problems] == ["bad-file"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk", "shift_jis"])
def test_encodings_are_kept(encoding, tmp_path):
    data = dataset(
        annotation(1), categories=[{"id": 7, "name": "表示の人" if "jis" in encoding else "汽车"}]
    )
    text = json.dumps(data, ensure_ascii=False)
    document = opened(tmp_path, text.encode(encoding), None if "utf" in encoding else encoding)
    assert document.classes == [data["categories"][0]["name"]]
    document.update(first(document), box=Box(11, 20, 41, 60))
    document.save()
    assert (tmp_path / "labels.json").read_bytes() == text.replace("[10,", "[11,").encode(encoding)


def test_roboflows_parent_is_kept_but_is_no_class(tmp_path):
    categories = [
        {"id": 0, "name": "cat", "supercategory": "none"},
        {"id": 7, "name": "cat", "supercategory": "cat"},
    ]
    document = opened(tmp_path, dataset(annotation(1), categories=categories))
    assert document.classes == ["cat"]
    document.update(first(document), label="dog")
    assert json.loads(saved(document))["categories"] == [
        *categories,
        {"id": 8, "name": "dog", "supercategory": "cat"},
    ]


def test_splits_that_number_their_classes_differently(tmp_path):
    root = make_coco(tmp_path)
    path = root / "annotations/instances_val.json"
    data = json.loads(path.read_text())
    data["categories"] = [{"id": 30, "name": "car"}, {"id": 20, "name": "person"}]
    for each in data["annotations"]:
        each["category_id"] = {10: 30, 30: 20}[each["category_id"]]
    write(path, json.dumps(data))
    document = boxview.open_dataset(root)
    assert [a.label for a in document.images[3].annotations] == ["car", "car", "person"]
    document.update(document.images[3].annotations[0], label="bus")
    document.save()
    assert boxes_of(boxview.open_dataset(root)) == boxes_of(document)


def test_a_box_on_an_unlisted_image_lists_it(tmp_path):
    root = make_coco(tmp_path)
    picture(root / "val/new.jpg", (30, 20))
    document = boxview.open_dataset(root)
    document.add(document.images[-1], Box(1, 1, 5, 5), "bus")
    document.save()
    data = json.loads((root / "annotations/instances_val.json").read_text())
    assert data["images"][-1] == {"id": 11, "file_name": "new.jpg", "width": 30, "height": 20}
    assert data["annotations"][-1]["segmentation"] == [[1, 1, 5, 1, 5, 5, 1, 5]]


@pytest.fixture
def tiny_blocks(monkeypatch):
    """Treat a few kilobytes as a file too large to hold, read in many blocks."""
    monkeypatch.setattr(json_blocks, "BLOCK_BYTES", 400)
    monkeypatch.setattr(json_blocks, "_FIRST_BYTES", 50)
    monkeypatch.setattr(columns, "BLOCKS_PER_TASK", 2)
    monkeypatch.setattr(workers, "_usable_cores", lambda: 1)
    for module in (file, stamp, tracked):
        monkeypatch.setattr(module, "LARGE_BYTES", 100)


@pytest.mark.parametrize("style", STYLES)
def test_a_large_file_is_patched_from_disk_across_saves(style, tmp_path, tiny_blocks):
    outline = [[10, 20, 40, 20, 10, 60]]
    data = dataset(*(annotation(n, segmentation=outline) for n in range(1, 60)))
    document = opened(tmp_path, data, **style)
    before = tree(tmp_path)
    annotations = document.images[0].annotations
    for index in (40, 3, 41):
        document.remove(annotations[index])
        document.update(annotations[index + 5], label="dog")
        document.save()
    for index in (45, 8, 46):
        data["annotations"][index]["category_id"] = 3
    data["annotations"] = [a for i, a in enumerate(data["annotations"]) if i not in (40, 3, 41)]
    assert saved(document) == json.dumps(data, **style)
    while document.undo():
        pass
    document.save()
    assert tree(tmp_path) == before


oddities = st.sampled_from(
    [
        {},
        {},
        {"note": '}, {"id": 3'},
        {"parts": [{"id": 1}, {"id": 2}]},
        {"bbox": ["1", 2, 3, 4]},
        {"bbox": None},
        {"score": 0.5, "iscrowd": 2},
        {"attributes": {"occluded": 1}},
        {"segmentation": [[]], "keypoints": []},
        {"segmentation": {"counts": "a"}},
        {"image_id": 10**30},
        {"image_id": 2**63 - 1, "id": 2**53 + 1},
        {"image_id": -(2**63) + 3},
        {"image_id": 1.0, "category_id": 1e3},
        {"image_id": 1.5, "id": 2.5},
        {"iscrowd": -1, "score": 1e300},
        {"iscrowd": 1e300},
        {"iscrowd": 0.5, "keypoints": [1, 2, 2], "segmentation": [[1, 2, 3, 4, 5, 6]]},
        {"attributes": 0, "segmentation": None},
    ]
)


@given(st.lists(oddities, max_size=25), st.sampled_from(STYLES), st.booleans())
def test_the_fast_path_equals_the_careful_one(tmp_path, tiny_blocks, odd, style, sort_keys):
    data = dataset(*(annotation(n + 1, **fields) for n, fields in enumerate(odd)))

    def summary():
        document = opened(tmp_path, data, sort_keys=sort_keys, **style)
        found = [
            (i.name, a.box, a.label, a.score, a.attributes)
            for i in document.images
            for a in i.annotations
        ]
        ids = [
            document.source.keys.ids.text(code) for code in document.source.keys.annotation.tolist()
        ]
        return found, ids, document.problems, document.data.boxes.kind.tolist()

    fast = summary()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(records.CocoRecords, "take_block", lambda *_: None)
        patch.setattr(records.CocoRecords, "take_prepared", lambda *_: [])
        assert summary() == fast
    assert len(fast[0]) == sum(fields != {"bbox": None} for fields in odd)


@pytest.mark.parametrize("style", STYLES)
def test_helper_processes_decode_most_of_a_large_file(style, tmp_path, tiny_blocks, monkeypatch):
    monkeypatch.setattr(workers, "_usable_cores", lambda: 3)
    notes = [annotation(n, bbox=[n, 1, 2, 3], iscrowd=n % 2) for n in range(1, 400)]
    notes[200]["bbox"] = ["201", 1, 2, 3]
    by_scan, take = [], records.CocoRecords.take_block
    monkeypatch.setattr(
        records.CocoRecords, "take_block", lambda *a: by_scan.append(a[2]) or take(*a)
    )
    found = opened(tmp_path, dataset(*notes), **style).images[0].annotations
    assert [(a.box.coords("coco")[0], a.attributes["iscrowd"]) for a in found] == [
        (n, bool(n % 2)) for n in range(1, 400)
    ]
    assert b"".join(by_scan).count(b"bbox") < 100
