import contextlib
import io
import json

import numpy as np
import pytest
from msgspec.structs import astuple

import boxview
from boxview.analysis.curves import confusion, curves
from boxview.analysis.matching import overlapping
from boxview.analysis.metrics import score
from boxview.cli.main import main
from boxview.model.boxes import BoxTable
from boxview.model.geometry import iou
from tests.document.layers.scene import FOUND, loaded, results, text_rows
from tests.samples import REAL, make_coco, make_voc, make_yolo, needs_real, tree, voc_xml, write

CASES = json.loads((REAL / "cases.json").read_text())["eval"] if REAL.is_dir() else []


def evaluate(capsys, *arguments):
    assert main(["eval", *map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@needs_real
@pytest.mark.parametrize("case", CASES)
def test_published_scores(case, capsys, monkeypatch):
    monkeypatch.chdir(REAL)
    summary = evaluate(capsys, *case["args"])["summary"]
    assert summary == pytest.approx(case["summary"], abs=case["tolerance"])


def random_case(seed):
    """Boxes on a coarse grid and few scores, so that overlaps, areas and scores all tie."""
    rng = np.random.default_rng(seed)
    ids = rng.choice(120, 9, replace=False).tolist()
    ids = [str(each) for each in ids] if seed % 4 == 3 else ids
    step = 16 if seed % 2 else 10.1

    def box(near=None):
        fresh = np.array([*rng.integers(0, 6, 2), *rng.integers(1, 12, 2)]) * step
        moved = fresh if near is None else near + rng.choice([0, 0, 0, step], 4)
        return moved.round(2).tolist()

    labels, found = [], []
    for image in ids[1:]:
        for _ in range(rng.integers(0, 7)):
            bbox, category = box(), int(rng.choice([0, 2, 5]))
            area = bbox[2] * bbox[3] * rng.choice([1, 0.4])
            entry = {"image_id": image, "category_id": category, "bbox": bbox}
            labels.append(entry | {"area": area, "iscrowd": int(rng.random() < 0.15)})
            found += [entry | {"bbox": box(bbox)} for _ in range(rng.integers(0, 4))]
    for image in [*rng.choice(ids, 20).tolist(), *[ids[1]] * 330]:
        found.append({"image_id": image, "category_id": int(rng.choice([0, 2, 9])), "bbox": box()})
    found = [found[i] | {"score": int(rng.integers(11)) / 10} for i in rng.permutation(len(found))]
    truth = {
        "info": {},
        "images": [
            {"id": each, "file_name": f"p{n}.jpg", "width": 300, "height": 300}
            for n, each in enumerate(ids)
        ],
        "categories": [{"id": each, "name": f"c{each}"} for each in (5, 0, 9, 2)],
        "annotations": [label | {"id": n + 1} for n, label in enumerate(labels)],
    }
    return truth, found


@pytest.mark.parametrize("seed", range(12))
def test_random_cases_agree_with_pycocotools(seed, tmp_path, capsys):
    coco, cocoeval = (pytest.importorskip(f"pycocotools.{name}") for name in ("coco", "cocoeval"))
    truth, found = random_case(seed)
    paths = (
        write(tmp_path / "d/t.json", json.dumps(truth)),
        write(tmp_path / "r", json.dumps(found)),
    )
    with contextlib.redirect_stdout(io.StringIO()):
        reference = coco.COCO(paths[0])
        run = cocoeval.COCOeval(reference, reference.loadRes(found), "bbox")
        run.evaluate(), run.accumulate(), run.summarize()
    for annotation in truth["annotations"]:  # which pycocotools would trip over
        annotation["id"] %= 3
    write(paths[0], json.dumps(truth))
    result = evaluate(capsys, *paths)
    assert [-1 if v is None else v for v in result["summary"].values()] == pytest.approx(run.stats)
    each = run.eval["precision"][..., 0, -1].mean(axis=(0, 1))
    expected = {f"c{c}": ap for c, ap in zip((0, 2, 5, 9), each, strict=True) if ap >= 0}
    assert result["classes"] == pytest.approx(expected)
    if not seed % 2:  # there pycocotools' rounding decides the overlaps that equal a threshold
        return
    with contextlib.redirect_stdout(io.StringIO()):
        run.params.maxDets = [1, 10, 1000]
        run.evaluate(), run.accumulate()
    each = run.eval["precision"][..., 0, -1].mean(axis=(0, 1))
    expected = {f"c{c}": ap for c, ap in zip((0, 2, 5, 9), each, strict=True) if ap >= 0}
    assert result["uncapped"]["classes"] == pytest.approx(expected)


def test_a_dense_image_shows_its_uncapped_ap_first(tmp_path, capsys):
    boxes = [(x, y, x + 20, y + 20) for x in range(0, 600, 30) for y in range(0, 450, 30)]
    root = make_yolo(tmp_path / "d", [("val", "a.jpg", [(0, box) for box in boxes])])
    folder = text_rows(tmp_path / "p", found=[("a.jpg", 0, 0.9, box) for box in boxes])
    result = evaluate(capsys, root, folder)
    assert result["uncapped"]["summary"] == {"AP_all": 1}
    assert result["summary"]["AP"] == pytest.approx(34 / 101) and len(result["summary"]) == 12
    assert main(["eval", str(root), str(folder)]) == 0
    assert capsys.readouterr().out.splitlines()[2].split()[:2] == ["AP_all", "1.000"]


@pytest.mark.parametrize("least", [0.01, 0.5, 0.9])
def test_a_crowded_image_gives_the_pairs_that_trying_all_would(least):
    rng = np.random.default_rng(0)
    corners = rng.integers(0, 12, (700, 2))
    edges = np.hstack([corners, corners + rng.integers(-1, 7, (700, 2))]).astype(float)
    table = BoxTable([0] * 500 + [1] * 50 + [2] * 150, edges, 0)
    pairs = overlapping(table, table.living(), table, table.living(), least)
    every = (iou(edges[:, None], edges) >= least) & (table.image[:, None] == table.image)
    assert sorted(zip(pairs.first, pairs.second, strict=True)) == [*map(tuple, np.argwhere(every))]
    free, kept = (set(range(700)), set(range(700))), set()
    for a, b in zip(pairs.first, pairs.second, strict=True):
        if a in free[0] and b in free[1]:
            free[0].remove(a), free[1].remove(b), kept.add((a, b))
    assert {*zip(*astuple(pairs.one_to_one())[:2], strict=True)} == kept


def test_a_heap_past_the_limit_is_refused():
    table = BoxTable([0] * 2100, [(0, 0, 9, 9)] * 2100, 0)
    with pytest.raises(boxview.BoxviewError, match="4,000,000 pairs"):
        overlapping(table, table.living(), table, table.living(), 0.5)


@pytest.mark.parametrize("origin", ["0", "1", "shifted"])
def test_voc_counts_both_end_pixels_whatever_the_origin(tmp_path, capsys, origin):
    write(tmp_path / "d/Annotations/a.xml", voc_xml("a.jpg", [("car", (51, 5, 54, 14))]))
    found = write(tmp_path / "comp4_det_test_car.txt", "a 0.9 52 5 55 15\n")  # 30 of 54 pixels
    asked = tmp_path / "d", found, "--metric=voc12", "--voc-origin", origin, "--iou"
    assert [evaluate(capsys, *asked, t)["summary"]["mAP"] for t in (0.55, 0.56)] == [1, 0]


def test_no_predictions_score_nothing_and_one_threshold_can_be_asked(tmp_path, capsys):
    root = make_coco(tmp_path / "d")
    empty = evaluate(capsys, root, write(tmp_path / "none.json", "[]"))
    assert empty["summary"]["AP"] == 0 and empty["classes"] == {"car": 0, "bus": 0, "person": 0}
    loose = evaluate(capsys, root, results(tmp_path / "r.json"), "--iou", 0.3)
    assert loose["classes"] == pytest.approx({"car": 67 / 101, "bus": 1, "person": 1})
    assert loose["summary"]["AP75"] is None


def test_voc_gives_no_second_choice_and_ignores_difficult_objects(tmp_path):
    boxes = [(0, 0, 100, 100), (0, 20, 100, 120), (300, 0, 400, 100), (500, 0, 600, 100)]
    document = boxview.open_dataset(
        make_voc(tmp_path / "d", [("val", "a.jpg", [(0, b) for b in boxes])])
    )
    document.update(document.images[0].annotations[2], attributes={"difficult": True})
    edges = [boxes[2], boxes[0], (0, 5, 100, 105), boxes[3]]
    found = [("a.jpg", 0, 0.9 - n / 10, each) for n, each in enumerate(edges)]
    trial = loaded(document, text_rows(tmp_path / "p", found=found)).scoring(
        document.data, areas=False
    )
    # Ignored, true, false, true, of three labels.
    assert score(trial, "voc12").summary["mAP"] == pytest.approx((1 + 2 / 3) / 3)
    assert score(trial, "voc07").summary["mAP"] == pytest.approx((4 + 3 * 2 / 3) / 11)


def test_only_the_splits_with_predictions_count(tmp_path, capsys):
    root, folder = make_yolo(tmp_path / "d"), text_rows(tmp_path / "p", found=FOUND[:3])
    assert evaluate(capsys, root, folder, "--metric", "voc12")["summary"] == {"mAP": 1}
    both = evaluate(capsys, root, folder, "--metric", "voc12", "--split", "train,val")
    assert both["classes"] == pytest.approx({"car": 1 / 3, "bus": 1, "person": 1 / 2})


def test_predictions_for_other_images_are_refused(tmp_path, capsys):
    root, folder = make_yolo(tmp_path / "d"), text_rows(tmp_path / "p", found=FOUND[1:])
    assert evaluate(capsys, root, folder, "--split=train", "--metric=voc12")["classes"]["bus"] == 1
    (folder / "b1.txt").rename(folder / "z1.txt")
    for split in ([], ["--split=train"]):
        assert main(["eval", str(root), str(folder), *split]) == 2
        assert "3 of the 5 predictions are for images that" in capsys.readouterr().err


def test_a_malformed_row_stops_the_score_unless_skipped(tmp_path, capsys):
    root, folder = make_yolo(tmp_path / "d"), text_rows(tmp_path / "p")
    write(folder / "a10.txt", "\n0 0.5 0.5\n")
    before = tree(tmp_path)
    assert main(["eval", str(root), str(folder)]) == 2
    out, err = capsys.readouterr()
    assert not out and "a10.txt:2: A row needs a class and four numbers" in err
    assert main(["eval", str(root), str(folder), "--skip-bad-rows"]) == 0
    assert "Best confidence threshold at IoU 0.5: 0.550 (F1 0.909" in capsys.readouterr().out
    assert tree(tmp_path) == before


def test_curves_and_confusion(tmp_path):
    found = [*FOUND, ("b1.jpg", 1, 0.5, (50, 50, 90, 90))]
    predictions = loaded(make_yolo(tmp_path / "d"), text_rows(tmp_path / "p", found=found))
    matching, images = predictions.matching, predictions.judged
    whole, each = curves(matching, images)
    assert whole.precision.tolist() == [1, 1, 1, 1, 1, 5 / 6, 5 / 7]
    assert (each[0].at(0.7).recall, each[1].at(0.3).precision) == (1 / 3, 1 / 2)
    right = {(0, 0): 2, (1, 1): 1}
    assert confusion(matching, images, 0).counts() == right | {(2, 2): 2, (0, 1): 1, (-1, 1): 1}
    assert confusion(matching, images, 0.6).counts() == right | {(2, 2): 1, (0, -1): 1, (2, -1): 1}
