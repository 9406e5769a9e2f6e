import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import asdict

import boxview
from boxview import Box, BoxviewError
from boxview.formats.codecs.yolo.rows import parse_carefully, parse_rows
from boxview.formats.codecs.yolo.trainer_config import with_values
from boxview.model.notation import NOTATIONS
from tests.samples import boxes_of, make_yolo, picture, tree, write

SIZE = (200, 100)
BOTH = [("0", (50, 25, 150, 75)), ("1", (0, 0, 50, 50))]


def opened(root, rows, names=None, **options):
    picture(root / "images/a.jpg", SIZE)
    write(root / "labels/a.txt", rows)
    for name, content in (names or {}).items():
        write(root / name, content)
    return boxview.open_dataset(root, **options)


def saved(document, name="labels/a.txt"):
    document.save()
    return (document.images[0].path.parent.parent / name).read_bytes()


def first(document):
    return document.images[0].annotations[0]


@pytest.mark.parametrize(
    ("rows", "edited"),
    [
        (b"0 0.5 0.5 0.5 0.5\n1 .125 .25 .25 .5\n", b"0 0.55 0.5 0.5 0.5\n1 .125 .25 .25 .5\n"),
        (
            b"0 0.5 0.5 0.5 0.5\r\n\r\n1 .125 .25 .25 .5",
            b"0 0.55 0.5 0.5 0.5\r\n\r\n1 .125 .25 .25 .5",
        ),
        (b"0 0.5 0.5 0.5 0.5\r1 .125 .25 .25 .5\r", b"0 0.55 0.5 0.5 0.5\r1 .125 .25 .25 .5\r"),
        (
            b" 0.0\t5e-1\t0.5  0.5 0.5 \n1.0 .125 .25 .25 .5\n",
            b" 0.0\t0.55\t0.5  0.5 0.5 \n1.0 .125 .25 .25 .5\n",
        ),
        (
            b"0 0,5 0,5 0,5 0,5\n1 0,125 0,25 0,25 0,5\n",
            b"0 0,55 0,5 0,5 0,5\n1 0,125 0,25 0,25 0,5\n",
        ),
        (
            b"0,0.5,0.5,0.5,0.5\n1, .125, .25, .25, .5\n",
            b"0,0.55,0.5,0.5,0.5\n1, .125, .25, .25, .5\n",
        ),
        (b"0;0,5;0,5;0,5;0,5\n1;.125;.25;.25;.5\n", b"0;0,55;0,5;0,5;0,5\n1;.125;.25;.25;.5\n"),
        (
            b"# a\n0 0.5 0.5 0.5 0.5 # b\n1 .125 .25 .25 .5",
            b"# a\n0 0.55 0.5 0.5 0.5 # b\n1 .125 .25 .25 .5",
        ),
        (
            b"0 0.500000 0.500000 0.500000 0.500000\n1 .125 .25 .25 .5",
            b"0 0.550000 0.500000 0.500000 0.500000\n1 .125 .25 .25 .5",
        ),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_habits_are_read_and_kept(rows, edited, encoding, tmp_path):
    document = opened(tmp_path, rows.decode().encode(encoding))
    assert (boxes_of(document)["a.jpg"], document.problems) == (BOTH, [])
    document.update(first(document), box=Box(60, 25, 160, 75))
    assert saved(document) == edited.decode().encode(encoding)


@pytest.mark.parametrize(
    ("rows", "added"),
    [
        ("0 0.5 0.5 0.5 0.5", "\n0 0.25 0.25 0.5 0.5"),
        ("0\t0.5\t0.5\t0.5\t0.5\t0.9\r\n", "0\t0.25\t0.25\t0.5\t0.5\t1\r\n"),
        ("0 0.1 0.1 0.9 0.1 0.5 0.8\n", "0 0 0 0.5 0 0.5 0.5 0 0.5\n"),
        ("0 0.5 0.5 0.5 0.5 0.4 0.4 2 0 0 0\n", "0 0.25 0.25 0.5 0.5 0 0 0 0 0 0\n"),
        ("", "0 0.250000 0.250000 0.500000 0.500000\n"),
    ],
)
def test_a_new_row_is_of_its_neighbours_kind(rows, added, tmp_path):
    document = opened(tmp_path, rows, {"classes.txt": "0\n"})
    document.add(document.images[0], Box(0, 0, 100, 50), "0")
    assert saved(document).decode() == rows + added


def test_polygons_and_keypoints_follow_their_box(tmp_path):
    document = opened(tmp_path / "a", "0 0.1 0.1 0.5 0.1 0.3 0.5 0.2 0.4 0.1 0.3\n")
    assert first(document).box == Box(20, 10, 100, 50)
    document.update(first(document), box=Box(40, 10, 200, 50))
    assert saved(document) == b"0 0.2 0.1 1 0.1 0.6 0.5 0.4 0.4 0.2 0.3\n"
    document = opened(
        tmp_path / "b",
        "0 .5 .5 .5 .5 .4 .4 .6 .6\n",
        {"data.yaml": "kpt_shape: [2, 2]\nnames: [a]"},
    )
    document.update(first(document), box=Box(60, 25, 160, 75))
    assert saved(document) == b"0 0.55 .5 .5 .5 0.45 .4 0.65 .6\n"


@pytest.mark.parametrize(
    ("rows", "score"),
    [
        ("0 .5 .5 .5 .5 0.78\n", 0.78),
        ("0 .5 .5 .5 .5 17\n", None),
        ("0 .5 .5 .5 .5 0.78 17\n", 0.78),
        ("0 .25 .25 .75 .25 .75 .75 0.78\n", 0.78),
    ],
)
def test_scores_and_track_ids(rows, score, tmp_path):
    annotation = first(opened(tmp_path, rows))
    assert (annotation.box, annotation.score) == (Box(50, 25, 150, 75), score)


@pytest.mark.parametrize(
    "row",
    [
        "0 .5 .5 .5",
        "0 .5 x .5 .5",
        "0 nan .5 .5 .5",
        "-1 .5 .5 .5 .5",
        "1.5 .5 .5 .5 .5",
        "cat .5 .5 .5 .5",
        "0 1e999 0 0 0",
        "class x y w h",
    ],
)
def test_a_bad_row_is_named_and_left_alone(row, tmp_path):
    document = opened(tmp_path, f"0 .5 .5 .5 .5\n{row}\n1 .125 .25 .25 .5\n")
    [problem] = document.problems
    assert (problem.kind, problem.file, problem.line) == (
        "bad-row",
        str(tmp_path / "labels/a.txt"),
        2,
    )
    assert boxes_of(document)["a.jpg"] == BOTH
    document.remove(first(document))
    assert saved(document).decode() == f"{row}\n1 .125 .25 .25 .5\n"


def test_a_binary_file_is_never_overwritten(tmp_path):
    document = opened(tmp_path, b"\0\0\0\0\xff\xfe\1")
    assert [problem.kind for problem in document.problems] == ["bad-file"]
    with pytest.raises(BoxviewError, match=r"a\.txt cannot be read"):
        document.add(document.images[0], Box(0, 0, 9, 9), "new")
    assert (document.classes, document.modified) == ([], False)


@pytest.mark.parametrize("notation", NOTATIONS)
@pytest.mark.parametrize("label", ["1", "traffic light"])
def test_every_notation_is_read_saved_and_exported(notation, label, tmp_path):
    numbers = " ".join(f"{value:g}" for value in Box(50, 25, 150, 75).coords(notation, SIZE))
    names = {"labels.txt": "background\ntraffic light\n"}
    document = opened(tmp_path / "in", f"{label} {numbers}\n", names, notation=notation)
    assert boxes_of(document)["a.jpg"] == [("traffic light", (50, 25, 150, 75))]
    document.update(first(document), box=Box(10, 20, 31, 40), label="class 2")
    document.add(document.images[0], Box(1, 2, 3, 4), "traffic light")
    assert saved(document).startswith(b"2 " if label == "1" else b'"class 2" ')
    assert boxes_of(boxview.open_dataset(tmp_path / "in")) == boxes_of(document)  # remembered
    for target in NOTATIONS:
        document.export(tmp_path / target, "yolo", notation=target, class_names=label != "1")
        assert boxes_of(boxview.open_dataset(tmp_path / target, notation=target)) == boxes_of(
            document
        )


@pytest.mark.parametrize("notation", ["xyxy", "coco", "cxcywh", "xyxy-norm", "coco-norm"])
def test_rows_that_do_not_fit_yolo_name_their_notation(notation, tmp_path):
    random = np.random.default_rng(1)
    corners = np.sort(random.uniform(0, 1, (40, 2, 2)), axis=1).reshape(-1, 4) * (SIZE * 2)
    rows = "".join(
        "0 {:.4f} {:.4f} {:.4f} {:.4f}\n".format(*Box(*c).coords(notation, SIZE)) for c in corners
    )
    document = opened(tmp_path / "in", rows)
    assert f"(--notation {notation})" in document.problems[0].message
    with pytest.raises(BoxviewError, match=f"look like {notation},"):
        document.export(tmp_path / "out", "coco")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("nc: 2\nnames: ['no', 010] # x\nk: 1", "nc: 3\nnames: ['on', 010, \"1.10\"] # x\nk: 1"),
        (
            "names:\r\n- no # x\r\n- 010\r\nk: 1\r\n",
            'names:\r\n- "on" # x\r\n- 010\r\n- "1.10"\r\nk: 1\r\n',
        ),
        (
            "# 猫\nnames:\n  1: 010\n  '0': no\n",
            '# 猫\nnames:\n  1: 010\n  \'0\': "on"\n  2: "1.10"\n',
        ),
        ("names: {0: no, 1: 010}", 'names: {0: "on", 1: 010, 2: "1.10"}'),
    ],
)
def test_yaml_names_are_text_and_patched_in_place(before, after, tmp_path):
    document = opened(tmp_path, "0 .5 .5 .5 .5\n", {"data.yaml": before})
    assert document.classes == ["no", "010"]
    document.rename_class("no", "on")
    document.update(first(document), label="1.10")
    assert saved(document, "data.yaml").decode() == after
    assert saved(document) == b"2 .5 .5 .5 .5\n"


def test_numbers_past_the_names_never_shift(tmp_path):
    document = opened(tmp_path, "4 .5 .5 .5 .5\n", {"classes.txt": "a\r\nb"})
    assert document.classes == ["a", "b", "4"]
    document.add(document.images[0], Box(0, 0, 100, 50), "new")
    assert saved(document) == b"4 .5 .5 .5 .5\n5 0.25 0.25 0.5 0.5\n"
    assert saved(document, "classes.txt") == b"a\r\nb\r\n2\r\n3\r\n4\r\nnew"


def test_a_new_class_makes_a_list_of_names_and_says_so(tmp_path):
    document = opened(tmp_path, "1 .5 .5 .5 .5\n")
    document.update(first(document), label="cat")
    assert saved(document, "classes.txt") == b"0\n1\ncat\n"
    assert "had no list of class names" in document.notices[0]
    assert first(boxview.open_dataset(tmp_path)).label == "cat"


def test_merging_keeps_every_list_in_step(tmp_path):
    files = {
        "obj.names": "a\nb\nc\n",
        "labels/classes.txt": "a\nb\nc\n",
        "obj.data": "classes = 3\nnames = data/obj.names\n",
    }
    document = opened(tmp_path, "0 .5 .5 .5 .5\n2 .5 .5 .1 .1\n", files)
    document.rename_class("a", "b")
    assert saved(document) == b"0 .5 .5 .5 .5\n1 .5 .5 .1 .1\n"
    assert saved(document, "obj.names") == saved(document, "labels/classes.txt") == b"b\nc\n"
    assert saved(document, "obj.data").startswith(b"classes = 2\n")


def test_a_legacy_list_keeps_its_code_page_or_refuses(tmp_path):
    document = opened(tmp_path, "0 .5 .5 .5 .5\n", {"classes.txt": "vélo\n".encode("cp1252")})
    assert "classes.txt: Cannot read the file: it is not UTF-8" in str(document.problems[0])
    assert first(document).label == "0" and "(--encoding)" in document.problems[0].message
    with pytest.raises(BoxviewError, match=r"classes\.txt could not be read"):
        document.update(first(document), label="niño")
    document = boxview.open_dataset(tmp_path, encoding="cp1252")
    document.update(first(document), label="niño")
    assert saved(document, "classes.txt") == "vélo\nniño\n".encode("cp1252")
    before = tree(tmp_path)
    document.update(first(document), label="猫")
    with pytest.raises(BoxviewError, match="cannot hold the class name"):
        document.save()
    assert tree(tmp_path) == before


def test_only_the_changed_splits_cache_is_removed(tmp_path):
    root = make_yolo(tmp_path)
    caches = [write(root / f"labels/{split}.cache", b"pickle") for split in ("train", "val")]
    document = boxview.open_dataset(root)
    assert document.save() == []
    document.update(first(document), label="bus")
    document.save()
    assert [cache.exists() for cache in caches] == [False, True]


def test_boxes_of_a_missing_image_save_right_and_reach_no_pixel_format(tmp_path):
    root = make_yolo(tmp_path / "in")
    (root / "images/val/b1.jpg").unlink()
    document = boxview.open_dataset(root)
    document.update(document.images[3].annotations[0], box=Box(0, 0, 500, 250))
    document.save()
    assert (
        (root / "labels/val/b1.txt").read_text().startswith("0 0.250000 0.125000 0.500000 0.250000")
    )
    losses = document.export(tmp_path / "out", "coco")
    assert "unknown size (1): left out with their 3 boxes" in losses[0]


@pytest.mark.parametrize(
    ("yaml", "cause"),
    [
        ("names: [a, b\n", "not valid YAML"),
        ("x: " + "[" * 200, "nests deeper"),
        ("a: &a x\nb: [" + "*a, " * 2000 + "]", "aliases"),
        ("names: {999999999: a}", "not a class number"),
    ],
)
def test_a_bad_yaml_is_named_and_the_labels_open(yaml, cause, tmp_path):
    document = opened(tmp_path, "0 .5 .5 .5 .5\n", {"data.yaml": yaml})
    assert cause in document.problems[0].message
    assert first(document).label == "0"


fields = st.sampled_from(
    ["0", "1", "2", "0.5", ".25", "1e-3", "-0.1", "+1.", "1.2.3", "-", "e", "1-2", "1e99"]
)
decimals = st.from_regex(r"-?(0|[1-9][0-9]{0,9})(\.[0-9]{1,25})?([eE]-[0-9]{1,3})?", fullmatch=True)
sound_rows = st.lists(decimals, min_size=4, max_size=6).map(lambda each: " ".join(["3", *each]))
lines = st.lists(fields, max_size=9).map(" ".join) | st.just("1\t.5 .5  .2 .2 ") | sound_rows
files = st.tuples(st.lists(lines, max_size=3), st.sampled_from(["\n", "\r\n", "\r"]))


@given(st.lists(files.map(lambda each: each[1].join(each[0]).encode()), max_size=4))
def test_the_fast_path_equals_the_careful_one(texts):
    for chosen in [texts, *([text] for text in texts), [b"0 .5 .5 .1 .1\r\n\n", b"", *texts[:1]]]:
        np.testing.assert_equal(asdict(parse_rows(chosen)), asdict(parse_carefully(chosen)))


@pytest.mark.parametrize(
    ("part", "options"),
    [("", {"split": "train"}), ("images/train", {}), ("", {"labels": "labels/train"})],
)
def test_classes_are_not_renumbered_under_splits_that_are_not_open(part, options, tmp_path):
    before = tree(make_yolo(tmp_path))
    options = {k: tmp_path / v if k == "labels" else v for k, v in options.items()}
    document = boxview.open_dataset(tmp_path / part, **options)
    boxes = boxes_of(document)
    with pytest.raises(BoxviewError, match=r"Only a part.*b1\.txt"):
        document.rename_class("car", "bus")
    assert (boxes_of(document), document.classes) == (boxes, ["car", "bus", "person"])
    document.save()
    assert tree(tmp_path) == before
    document.rename_class("car", "auto")
    assert document.classes[0] == "auto"


@pytest.mark.parametrize("path", ["data.yaml", "images/train/a1.jpg"])
def test_classes_can_be_merged_when_a_file_stands_for_the_whole(path, tmp_path):
    document = boxview.open_dataset(make_yolo(tmp_path) / path)
    document.rename_class("car", "bus")
    document.save()
    assert boxes_of(boxview.open_dataset(tmp_path)) == boxes_of(document)


def test_a_new_pose_without_visibilities_has_negative_keypoints(tmp_path):
    config = {"data.yaml": "kpt_shape: [2, 2]\nnames: [a]"}
    document = opened(tmp_path, "0 .5 .5 .5 .5 .4 .4 .6 .6\n", config)
    document.add(document.images[0], Box(0, 0, 100, 50), "a")
    assert saved(document).endswith(b"\n0 0.25 0.25 0.5 0.5" + b" -0.001" * 4 + b"\n")


def test_photos_of_masks_are_no_masks_when_labels_mirror_them(tmp_path):
    for folder in ("mask", "nomask"):
        picture(tmp_path / f"images/train/{folder}/{folder}.png")
        write(tmp_path / f"labels/train/{folder}/{folder}.txt", "0 .5 .5 .1 .1\n")
    assert [len(image.annotations) for image in boxview.open_dataset(tmp_path).images] == [1, 1]


def test_a_yamls_block_of_keypoint_names_is_replaced_whole():
    raw = b"kpt_names:\n  0:\n    - a\n    - b\nnames: [cat]\n"
    values = {"kpt_names": "{0: [x]}"}
    assert with_values(raw, values, None) == b"kpt_names: {0: [x]}\nnames: [cat]\n"
