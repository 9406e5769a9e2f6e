"""Samples as other tools wrote them, against answers that were worked out without boxview."""

import json
import shutil
from collections import Counter

import pytest

import boxview
from boxview import Box
from boxview.formats.options import AmbiguousDataset
from boxview.model.shapes import Figure
from tests.samples import REAL, tree

SAMPLES = REAL.parent / "formats"
CASES = json.loads((SAMPLES / "cases.json").read_bytes()) if SAMPLES.is_dir() else []
SETTLED = [case for case in CASES if case["annotations"] is not None]


def over(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case["name"])


def annotations(document):
    return [each for image in document.images for each in image.annotations]


def kind_of(shape):
    if isinstance(shape, Figure):
        return "point" if shape.name == "point" else "other"
    return type(shape).__name__.lower().replace("orientedbox", "oriented")


@over(SETTLED)
def test_it_is_read_right(case):
    document = boxview.open_dataset(SAMPLES / case["path"])
    found = annotations(document)
    assert (document.format, len(document.images)) == (case["format"], case["images"])
    assert Counter(each.label for each in found) == case["classes"]
    assert Counter(kind_of(each.shape) for each in found) == case["kinds"]
    area = sum(each.box.width * each.box.height for each in found)
    assert area == pytest.approx(case["area"], rel=0.001)
    assert {problem.kind for problem in document.problems} <= {"missing-image", "duplicate-id"}


@over([case for case in CASES if case not in SETTLED])
def test_two_peoples_labels_are_a_choice(case):
    with pytest.raises(AmbiguousDataset) as raised:
        boxview.open_dataset(SAMPLES / case["path"])
    found = []
    for choice in raised.value.choices:
        document = boxview.open_dataset(SAMPLES / case["path"], **choice.options.given())
        assert [len(image.annotations) for image in document.images] == [2] * case["images"]
        found.append(document.images[0].annotations[0].box)
    assert len(set(found)) == 2


@over(SETTLED)
def test_every_annotation_can_be_moved_and_undoing_gives_the_original_bytes(case, tmp_path):
    shutil.copytree(SAMPLES / case["path"].split("/")[0], tmp_path / case["path"].split("/")[0])
    for path in tmp_path.rglob("*"):
        path.chmod(0o755)
    before, document = tree(tmp_path), boxview.open_dataset(tmp_path / case["path"])
    if not document.source.codec.writable:
        assert case["format"] == "via" or "video" in case["name"]
        return
    for each in annotations(document)[:60]:
        box = each.box
        document.update(each, box=Box(box.x1, box.y1 + 1, box.x2, box.y2 + 1))
    document.save()
    again = annotations(boxview.open_dataset(tmp_path / case["path"]))
    for ours, theirs in zip(annotations(document), again, strict=True):
        assert theirs.box.coords("xyxy") == pytest.approx(ours.box.coords("xyxy"), abs=0.51)
    while document.undo():
        pass
    document.save()
    assert tree(tmp_path) == before
