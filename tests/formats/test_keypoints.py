"""Keypoints' names, links and sides, as each format states them."""

import json

import pytest

import boxview
from boxview.model.skeleton import Skeleton
from tests.samples import make_coco, picture, tree, write


def skeleton_in(root, files):
    picture(root / "a.jpg", (200, 100))
    for name, content in files.items():
        write(root / name, content if isinstance(content, str) else json.dumps(content))
    return boxview.open_dataset(root).data.skeleton_of(0)


def test_seventeen_nameless_keypoints_are_a_person(tmp_path):
    skeleton = skeleton_in(tmp_path, {"a.txt": "0 0.5 0.5 0.2 0.2" + " 0.5 0.5 2" * 17})
    assert skeleton.names[:3] == ("nose", "left_eye", "right_eye") and len(skeleton.links) == 19
    assert skeleton.flips == (0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9, 12, 11, 14, 13, 16, 15)


@pytest.mark.parametrize("names", ["{0: [a, b, c]}", "{cat: [a, b, c]}", "[a, b, c]"])
def test_a_yaml_names_and_pairs_them(tmp_path, names):
    yaml = f"names: [cat]\nkpt_shape: [3, 2]\nflip_idx: [2, 1, 0]\nkpt_names: {names}\n"
    skeleton = skeleton_in(tmp_path, {"data.yaml": yaml, "a.txt": ""})
    assert skeleton == Skeleton(("a", "b", "c"), (), (2, 1, 0))
    assert list(map(skeleton.side, range(3))) == ["left", "", "right"]


@pytest.mark.parametrize("links", [[[1, 2], [2, 3], [3, 9]], [[0, 1], [1, 2]]])
def test_a_coco_category_names_and_joins_them(tmp_path, links):
    category = {"id": 3, "name": "cat", "keypoints": ["R_paw", "tail", "L_paw"], "skeleton": links}
    file = {
        "images": [{"id": 1, "file_name": "a.jpg"}],
        "annotations": [],
        "categories": [category],
    }
    skeleton = skeleton_in(tmp_path, {"labels.json": file})
    assert skeleton == Skeleton(("R_paw", "tail", "L_paw"), ((0, 1), (1, 2)), (2, 1, 0))
    assert skeleton.side(0) == "right"


def test_points_that_records_name_are_aligned_and_saved_by_name(tmp_path):
    def cat(group, **points):
        box = {"label": "cat", "points": [[0, 0], [90, 90]], "shape_type": "rectangle"}
        own = [{"label": k, "points": [p], "shape_type": "point"} for k, p in points.items()]
        return [each | {"group_id": group} for each in (box, *own)]

    shapes = [*cat(1, tail=[1, 2], eye=[3, 4]), *cat(2, eye=[5, 6], paw=[7, 8], tail=[9, 9])]
    skeleton = skeleton_in(tmp_path, {"a.json": {"shapes": shapes, "imagePath": "a.jpg"}})
    assert skeleton.names == ("eye", "paw", "tail")
    before, document = tree(tmp_path), boxview.open_dataset(tmp_path)
    first = document.images[0].annotations[0]
    assert first.keypoints == ((3, 4, 2), (0, 0, 0), (1, 2, 2))
    document.update(first, keypoints=(edited := ((0, 0, 0), (20, 30, 1), (1, 2, 2))))
    document.save()
    assert boxview.open_dataset(tmp_path).images[0].annotations[0].keypoints == edited
    document.undo()
    document.save()
    assert tree(tmp_path) == before


@pytest.mark.parametrize(
    ("poses", "names"),
    [
        ([("head", "tail"), ("fin", "tail")], ("head", "fin", "tail")),
        ([("0", "10"), ("2",), ("0", "1")], ("0", "1", "2", "10")),
        ([("left_ear", "left_hip"), ("nose",)], ("nose", "left_ear", "left_hip")),
    ],
)
def test_poses_that_each_lack_some_points_keep_their_order(poses, names):
    assert Skeleton.covering(poses).names == names


def test_an_oriented_box_with_keypoints_has_no_attribute_for_its_shape(tmp_path):
    document = boxview.open_dataset(make_coco(tmp_path / "set"))
    turned = boxview.OrientedBox(100, 50, 80, 20, 30)
    document.add(document.images[0], turned, "car", keypoints=[(90, 50, 2)])
    document.save()
    document = boxview.open_dataset(tmp_path / "set")
    document.export(tmp_path / "cvat", "cvat")
    assert not any(b"oriented" in (raw or b"") for raw in tree(tmp_path / "cvat").values())
    document.export(tmp_path / "coco", "coco")
    for each in (document, boxview.open_dataset(tmp_path / "coco")):
        annotation = each.images[0].annotations[-1]
        assert "oriented" not in annotation.attributes
        assert annotation.shape.angle == pytest.approx(30, abs=0.05)
