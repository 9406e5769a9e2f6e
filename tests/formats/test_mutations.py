"""Damage a label file in any way: boxes or a Problem come out, and a save spares the rest."""

import json
import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import boxview
from boxview import Box, BoxviewError
from tests.samples import MAKERS, SCENES, boxes_of, picture, tree, write

PIECES = [
    *(char.encode() for char in "\0\r\n\t ,.;:-+e0#\"'<>&/{}[]*!\\\x0c\x1c\x85\u2028\ufeff猫"),
    *(
        b"\xff",
        b"\xe9",
        b"\r\n",
        b"nan",
        b"null",
        b"true",
        b"1e999",
        b"9" * 30,
        b"0.5 0.5",
        b"\\ud800",
    ),
    *(b"<object/>", b"<!--", b"&#0;", b"<![CDATA[1]]>", b"[]", b"{}", b"&a ", b"*a", b"? ", b"- "),
]
TOKEN = re.compile(rb"[\w.]+|\s+|.", re.DOTALL)
MUTATIONS = st.lists(
    st.tuples(
        st.sampled_from(
            ["insert", "replace", "replace word", "delete", "drop line", "repeat line", "cut"]
        ),
        st.integers(0, 5000),
        st.sampled_from(PIECES),
    ),
    min_size=1,
    max_size=3,
)
FILES = [
    ("yolo", "labels/train/a1.txt"),
    ("yolo", "data.yaml"),
    ("voc", "Annotations/a1.xml"),
    ("voc", "labelmap.txt"),
    ("voc", "ImageSets/Main/train.txt"),
    ("coco", "annotations/instances_train.json"),
]


def mutated(raw, mutations):
    for kind, place, piece in mutations:
        parts = (raw.splitlines(keepends=True) if "line" in kind else TOKEN.findall(raw)) or [b""]
        words = [index for index, part in enumerate(parts) if part[:1].isalnum()]
        at = words[place % len(words)] if words and "word" in kind else place % len(parts)
        new = {"insert": piece + parts[at], "repeat line": parts[at] * 2}
        parts[at] = new.get(kind, piece if "replace" in kind else b"")
        raw = b"".join(parts[:at] if kind == "cut" else parts)
    return raw


def is_subsequence(small, large):
    remaining = iter(large)
    return all(item in remaining for item in small)


@pytest.mark.parametrize(("name", "file"), FILES)
def test_damage_gives_boxes_or_a_problem_and_survives_a_save(name, file, tmp_path):
    root = MAKERS[name](tmp_path, [SCENES[0], SCENES[3]])
    whole = (root / file).read_bytes()

    @settings(max_examples=20)
    @given(MUTATIONS)
    def check(mutations):
        damaged = mutated(whole, mutations)
        write(root / file, damaged)
        before = tree(root)
        document = boxview.open_dataset(root)
        assert len(boxes_of(document)["b1.jpg"]) == 3
        image = document.images[0]
        with suppress(BoxviewError):  # the file may be past editing
            document.add(image, Box(1, 2, 30, 40), "new")
            document.save()
            if file != "data.yaml":  # nc and an empty list of names are written afresh
                assert is_subsequence(damaged, (root / file).read_bytes())
            assert boxes_of(boxview.open_dataset(root)) == boxes_of(document)
            for annotation in image.annotations[:1]:
                document.update(annotation, box=Box(5, 6, 70, 80), label="bus")
            document.save()
            assert boxes_of(boxview.open_dataset(root)) == boxes_of(document)
        while document.undo():
            pass
        document.save()
        assert tree(root) == before

    check()


@given(MUTATIONS)
def test_every_row_is_a_box_or_a_problem(tmp_path, mutations):
    damaged = mutated(
        b"0 0.5 0.5 0.2 0.2\n1 0.1 0.1 0.5 0.1 0.3 0.5\n2 0.3 0.3 0.1 0.1 0.9\n", mutations
    )
    picture(tmp_path / "images/a.jpg")
    write(tmp_path / "labels/b.txt", "0 .5 .5 .1 .1\n")
    write(tmp_path / "labels/a.txt", damaged)
    document = boxview.open_dataset(tmp_path)
    kinds = [problem.kind for problem in document.problems]
    rows = [line for line in damaged.splitlines() if re.match(rb"[^#]*[0-9]", line)]
    found = sum(len(image.annotations) for image in document.images) - 1
    assert "bad-file" in kinds or found + kinds.count("bad-row") >= len(rows)


values = st.sampled_from(
    [None, True, -1, 1.5, 10**30, "", "x", "7", [], [[]], [1, 2], {}, {"a": 1}, float("nan")]
)
places = st.tuples(st.sampled_from(["images", "annotations", "categories"]), st.integers(0, 9))


@settings(max_examples=40)
@given(st.lists(st.tuples(places, values), min_size=1, max_size=3))
def test_every_coco_annotation_is_a_box_or_a_problem(tmp_path_factory, changes):
    root = MAKERS["coco"](tmp_path_factory.mktemp("coco"), SCENES[:1])
    path = root / "annotations/instances_train.json"
    data = json.loads(path.read_text())
    for (key, place), value in changes:
        record = data[key][place % len(data[key])]
        record[list(record)[place % len(record)]] = value
    document = boxview.open_dataset(write(path, json.dumps(data)))
    annotations = [annotation for image in document.images for annotation in image.annotations]
    bad = [problem for problem in document.problems if '"annotations"' in problem.message]
    assert len(annotations) + len(bad) == 2
    for annotation in annotations:
        document.update(annotation, box=Box(5, 6, 70, 80), label="new")
        document.add(annotation.image, Box(1, 2, 30, 40), "new")
    document.save()
    assert boxes_of(boxview.open_dataset(path)) == boxes_of(document)
