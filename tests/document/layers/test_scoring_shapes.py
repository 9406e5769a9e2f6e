"""Predicted shapes: their scores against pycocotools, and accepting and writing them."""

import json

import numpy as np
import pytest
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import boxview
from boxview import Mask, OrientedBox, Polygon
from boxview.analysis.matching import Verdict
from boxview.cli.main import main
from boxview.document.layers.accept import Proposal, accept, propose, unlabelled
from boxview.document.layers.predictions import load_predictions
from boxview.document.layers.suspicions import Suspicions
from boxview.model.progress import Progress
from boxview.model.shapes import Kind
from tests.document.layers.test_scoring import evaluate
from tests.formats.specimens import PIXELS, SPECIMENS
from tests.formats.test_conformance import annotations, opened
from tests.formats.test_shapes import dataset
from tests.samples import write

WIDTH, HEIGHT = 320, 240


def runs(outline):
    [coded] = coco_mask.frPyObjects([outline.ravel().tolist()], HEIGHT, WIDTH)
    return coded | {"counts": coded["counts"].decode()}


def random_case(seed, iou_type, boxed):
    random, labels, results = np.random.default_rng(seed), [], []
    for number in range(1, 41):
        centre, radius = random.uniform(20, 220, 2), random.choice([12, 35, 80])
        angles = np.sort(random.uniform(0, 2 * np.pi, 17))
        outline = (centre + radius * np.column_stack([np.cos(angles), np.sin(angles)])).round(2)
        seen = random.integers(0, 3, (17, 1)) * (number % 9 > 0)
        owners = {"image_id": int(random.integers(1, 6)), "category_id": int(random.integers(1, 3))}
        coded, crowd = runs(outline), int(number % 7 == 0)
        label = {"id": number, **owners, "iscrowd": crowd, "area": int(coco_mask.area(coded))}
        label["bbox"] = coco_mask.toBbox(coded).tolist()
        label["segmentation"] = coded if crowd else [outline.ravel().tolist()]
        label["keypoints"] = (np.hstack([outline, seen]) * (seen > 0)).ravel().tolist()
        labels.append(label | {"num_keypoints": int((seen > 0).sum())})
        for _ in range(random.integers(0, 4)):
            guess = (outline + random.normal(0, radius * random.uniform(0, 0.25), (17, 2))).round(2)
            result = owners | {"score": round(random.random(), 1)}
            result |= {"bbox": coco_mask.toBbox(runs(guess)).tolist()} if boxed else {}
            if iou_type == "keypoints":
                result["keypoints"] = np.hstack([guess, random.random((17, 1))]).ravel().tolist()
            else:
                result["segmentation"] = runs(guess * (number != 5))
            results.append(result)
    images = [
        {"id": i, "file_name": f"{i}.jpg", "width": WIDTH, "height": HEIGHT} for i in range(1, 6)
    ]
    categories = [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}]
    return {"info": {}, "images": images, "annotations": labels, "categories": categories}, results


@pytest.mark.parametrize("boxed", [True, False])
@pytest.mark.parametrize("iou_type", ["mask", "keypoints"])
@pytest.mark.parametrize("seed", range(3))
def test_scores_equal_those_of_pycocotools(tmp_path, capsys, seed, iou_type, boxed):
    truth, results = random_case(seed, iou_type, boxed)
    paths = [str(tmp_path / name) for name in ("set/labels.json", "results.json")]
    write(tmp_path / "set/labels.json", json.dumps(truth))
    write(tmp_path / "results.json", json.dumps(results))
    labels = COCO(paths[0])
    run = COCOeval(labels, labels.loadRes(paths[1]), iou_type.replace("mask", "segm"))
    run.evaluate(), run.accumulate(), run.summarize()
    capsys.readouterr()
    ours = evaluate(capsys, *paths, "--iou-type", iou_type)["summary"]
    assert 0.02 < ours["AP"] < 0.98
    assert [-1 if n is None else n for n in ours.values()] == pytest.approx(run.stats, abs=1e-6)


@pytest.mark.parametrize("metric", ["coco", "voc12"])
@pytest.mark.parametrize(("angle", "expected"), [(45, 1), (-45, 0)])
def test_oriented_boxes_are_compared_as_they_lie(tmp_path, capsys, metric, angle, expected):
    def row(degrees):
        corners = np.divide(OrientedBox(100, 50, 90, 12, degrees).corners, (200, 100))
        return "0 " + " ".join(f"{n:.6f}" for n in corners.ravel())

    dataset(tmp_path / "set", {"a.txt": row(45)})
    write(tmp_path / "run/a.txt", row(angle) + " 0.9")
    paths = str(tmp_path / "set"), str(tmp_path / "run"), "--metric", metric
    assert evaluate(capsys, *paths)["classes"] == {"0": 1}
    assert evaluate(capsys, *paths, "--iou-type", "oriented")["classes"] == {"0": expected}


def mask_results(root):
    record = SPECIMENS["coco"].records[Kind.MASK](0, "")
    result = {key: record[key] for key in ("bbox", "segmentation")}
    named = {"file_name": "a.jpg", "image_id": "a", "category_id": 1, "score": 0.9}
    write(root / "results.json", json.dumps([result | named]))
    return str(root / "results.json")


def test_shapes_that_are_absent_are_not_scored(tmp_path, capsys):
    opened(tmp_path / "set", "yolo", Kind.BOX)
    assert main(["eval", str(tmp_path / "set"), mask_results(tmp_path), "--iou-type", "mask"]) == 2
    assert "The labels have no masks" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "kind", "taken"),
    [
        ("coco", Kind.BOX, Mask),
        ("yolo", Kind.POLYGON, Polygon),
        ("yolo", Kind.ORIENTED, OrientedBox),
        ("yolo", Kind.BOX, boxview.Box),
    ],
)
def test_a_mask_is_accepted_as_the_nearest_shape_that_can_be_saved(tmp_path, name, kind, taken):
    document = opened(tmp_path / "set", name, kind)
    if kind != Kind.BOX or name == "yolo":
        document.remove(annotations(document)[0])
        document.update(dog := annotations(document)[0], box=boxview.Box(150, 60, 190, 90))
        assert dog.label == "dog"
    predictions = load_predictions(document, mask_results(tmp_path))
    accept(predictions, propose(predictions, 0))
    document.save()
    [cat] = (a for a in annotations(boxview.open_dataset(tmp_path / "set")) if a.label == "cat")
    assert isinstance(cat.shape, taken)
    assert taken not in (Mask, Polygon) or cat.shape.area == pytest.approx(PIXELS.sum())


def test_predicted_shapes_are_written_as_rows(tmp_path):
    opened(tmp_path / "set", "yolo", Kind.POLYGON)
    arguments = [tmp_path / "set", tmp_path / "out", "--to", "yolo", "--predictions"]
    assert not main(["convert", *map(str, arguments), mask_results(tmp_path)])
    again = load_predictions(boxview.open_dataset(tmp_path / "set"), str(tmp_path / "out"))
    assert (again.data.forms_of([0])[0].area, again.boxes.score[0]) == (pytest.approx(2400), 0.9)


def test_a_label_keeps_its_keypoints_when_it_takes_a_predicted_mask(tmp_path):
    document = opened(tmp_path / "set", "coco", Kind.POSE)
    before = annotations(document)[0].keypoints
    predictions = load_predictions(document, mask_results(tmp_path))
    accept(predictions, Proposal(0, "box", 0))
    cat = annotations(document)[0]
    assert (cat.shape, cat.keypoints) == (Mask(PIXELS), before)


def turned_row(cx, cy, angle, width=90, height=8):
    corners = np.divide(OrientedBox(cx, cy, width, height, angle).corners, (200, 100))
    return "0 " + " ".join(f"{n:.6f}" for n in corners.ravel())


def judged(tmp_path, labels, predicted):
    dataset(tmp_path / "set", {"a.txt": "\n".join(labels)})
    write(tmp_path / "run/a.txt", "".join(f"{row} 0.98\n" for row in predicted))
    predictions = load_predictions(boxview.open_dataset(tmp_path / "set"), str(tmp_path / "run"))
    return predictions, [each.kind for each in Suspicions(predictions, Progress()).group()]


@pytest.mark.parametrize(("x", "kinds"), [(0.5, []), (0.6, ["misplaced-box"])])
def test_an_upright_box_may_lie_well_inside_a_turned_one(tmp_path, x, kinds):
    # Both are the boxes of one disc, 60 pixels across.
    boxes = [turned_row(100, 50, 20, 60, 60)], [f"0 {x} .5 .3 .6"]
    assert judged(tmp_path, *boxes)[1] == kinds


def test_a_wrong_angle_is_false_and_suspect_though_the_upright_boxes_are_equal(tmp_path):
    predictions, kinds = judged(
        tmp_path, [turned_row(100, 50, 15, 90, 20)], [turned_row(100, 50, -15, 90, 20)]
    )
    assert (kinds, predictions.matching.verdicts.tolist()) == (["misplaced-box"], [Verdict.FALSE])
    assert propose(predictions, 0) == Proposal(0, "box", 0)
    best = predictions.iou_types()[0]
    assert predictions.evaluator(None, "coco", None, best)(Progress()).scores.summary["AP"] == 0
    predictions.document.editor.subscribe(predictions.follow)
    accept(predictions, Proposal(0, "box", 0))
    assert predictions.matching.verdicts.tolist() == [Verdict.TRUE]


def test_ships_side_by_side_are_not_taken_for_one(tmp_path):
    ships = [turned_row(100 + 5 * n, 50 - 5 * n, 45, 90, 7) for n in (-1, 0, 1)]
    predictions, kinds = judged(tmp_path, ships[:1], ships)
    assert "misplaced-box" not in kinds
    assert unlabelled(predictions, np.arange(3)).tolist() == [1, 2]
    assert [propose(predictions, own) for own in range(3)] == [None, Proposal(1), Proposal(2)]
