import json
from pathlib import Path

import pytest

import boxview
from boxview import BoxviewError
from boxview.document.layers.layer import place
from boxview.document.layers.options import Doubt, PredictionOptions
from boxview.document.layers.predictions import Predictions
from boxview.formats.carriers import json_blocks
from boxview.formats.predictions.listing import Listing
from boxview.formats.registry import EXPORTED
from boxview.model.boxes import BoxTable
from boxview.model.classes import ClassTable
from boxview.model.dataset import Dataset
from boxview.model.forms import Form
from boxview.model.shapes import Polygon
from tests.document.layers.scene import (
    COCO_IDS,
    EXPECTED,
    FOUND,
    faults,
    listed,
    loaded,
    numbers,
    results,
    submission,
    text_rows,
)
from tests.samples import (
    CLASSES,
    MAKERS,
    REAL,
    SCENES,
    make_coco,
    make_voc,
    make_yolo,
    needs_real,
    picture,
    write,
)


def stem(name):
    return Path(name).stem


def choices(dataset, path):
    with pytest.raises(Doubt) as raised:
        loaded(dataset, path)
    return [each.flags for each in raised.value.candidates]


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    return {name: make(tmp_path_factory.mktemp(name)) for name, make in MAKERS.items()}


@pytest.mark.parametrize("second", [False, True])
@pytest.mark.parametrize("notation", ["yolo", "coco", "xyxy", "cxcywh", "xyxy-norm", "coco-norm"])
def test_the_notation_and_the_place_of_the_score_are_found(sets, tmp_path, notation, second):
    assert listed(loaded(sets["yolo"], text_rows(tmp_path, notation, second))) == EXPECTED


@pytest.mark.parametrize("kind", MAKERS)
def test_rows_name_their_class_by_number_or_name(sets, tmp_path, kind):
    assert listed(loaded(sets[kind], text_rows(tmp_path / "a"))) == EXPECTED
    by_name = text_rows(tmp_path / "b", "voc", label=lambda c: CLASSES[c].upper())
    assert listed(loaded(sets[kind], by_name, notation="voc")) == EXPECTED


@pytest.mark.parametrize(
    "spelled",
    [
        lambda fields: ",".join(fields) + ",",
        lambda fields: " ".join(fields) + ",",
        lambda fields: '"' + '","'.join(fields) + '"',
        lambda fields: '"' + '" "'.join(fields) + '"',
        lambda fields: "\xa0".join(fields),
        lambda fields: f'"\xa0{CLASSES[int(fields[0])]}\xa0" ' + " ".join(fields[1:]),
    ],
)
def test_rows_as_spreadsheets_save_them(sets, tmp_path, spelled):
    for file in text_rows(tmp_path).iterdir():
        write(file, "".join(spelled(row.split()) + "\n" for row in file.read_text().splitlines()))
    assert listed(loaded(sets["yolo"], tmp_path)) == EXPECTED


def ultralytics_row(task, edges):
    """The numbers between the class and the score, as save_txt lays them out."""
    x1, y1, x2, y2 = numbers(edges, "xyxy-norm")
    box, middle = numbers(edges, "yolo"), [(x1 + x2) / 2, (y1 + y2) / 2]
    return {
        "detect": box,
        "obb": [x1, y2, x2, y2, x2, y1, x1, y1],
        "segment": [x1, y1, x1, y2, x2, y2, x2, y1, *middle * (edges[0] % 3)],
        "pose": [*box, x1, y1, 0.98, *middle, 0.6, x2, y2, 0.03],
        "flat pose": [*box, x1, y1, *middle, x2, y2],
    }[task]


@pytest.mark.parametrize("scored", [False, True])
@pytest.mark.parametrize("tracked", [False, True])
@pytest.mark.parametrize("task", ["detect", "obb", "segment", "pose", "flat pose"])
def test_ultralytics_rows_of_every_task(sets, tmp_path, task, tracked, scored):
    for track, (name, label, score, edges) in enumerate(FOUND, 1):
        ends = [score] * scored + [track] * (tracked and name != "a2.jpg")
        with (tmp_path / f"{stem(name)}.txt").open("a") as file:
            print(*(f"{n:g}" for n in [label, *ultralytics_row(task, edges), *ends]), file=file)
    predictions = loaded(sets["yolo"], tmp_path)
    assert listed(predictions) == [(n, c, s if scored else 1, e) for n, c, s, e in EXPECTED]
    (form,) = predictions.data.forms_of([0])
    kinds = {"detect": "BOX", "obb": "ORIENTED", "segment": "POLYGON"}
    assert form.kind.name == kinds.get(task, "POSE")
    assert form.keypoints is None or form.keypoints[2, :2] == pytest.approx([300, 222], abs=0.01)


@pytest.mark.parametrize("normalized", [False, True])
def test_ultralytics_lists_of_objects(sets, tmp_path, normalized):
    lists = {"a10.jpg": []}
    for name, label, score, edges in FOUND:
        x1, y1, x2, y2 = numbers(edges, "xyxy-norm" if normalized else "xyxy")
        entry = {"name": CLASSES[label], "class": 0, "confidence": score, "track_id": 4}
        entry["box"] = {"x1": x1, "y1": y1, "x2": x2, "y2": y2}
        lists.setdefault(name, []).append(entry | {"keypoints": {"x": [x2], "y": [y1]}})
    for name, entries in lists.items():
        write(tmp_path / f"{stem(name)}.json", json.dumps(entries))
    predictions = loaded(sets["voc"], tmp_path)
    assert listed(predictions) == EXPECTED
    assert predictions.data.forms_of([0])[0].keypoints[0] == pytest.approx([300, 100, 2])


def test_oriented_results_as_json_and_for_dota(sets, tmp_path):
    entries = []
    for name, label, score, (x1, y1, x2, y2) in FOUND:
        poly = [x1, y2, x2, y2, x2, y1, x1, y1]
        ids = {"image_id": stem(name), "file_name": name, "category_id": label + 1}
        entries.append(ids | {"score": score, "rbox": [0, 0, 1, 1, 0], "poly": poly})
        with (tmp_path / f"Task1_{CLASSES[label]}.txt").open("a") as file:
            print(stem(name), score, *poly, file=file)
    assert listed(loaded(sets["yolo"], tmp_path)) == EXPECTED
    write(tmp_path / "predictions.json", json.dumps(entries))
    assert listed(loaded(sets["yolo"], tmp_path)) == EXPECTED


def test_a_bare_list_goes_by_the_datasets_ids(sets, tmp_path):
    assert listed(loaded(sets["coco"], results(tmp_path / "r.json"))) == EXPECTED
    assert listed(loaded(sets["coco"], write(tmp_path / "none.json", " [ ]\n"))) == []


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("kind", MAKERS)
def test_ultralytics_json_counts_classes_from_0_or_1(sets, tmp_path, kind, first):
    results(tmp_path / "predictions.json", stem, lambda c: c + first)
    predictions = loaded(sets[kind], tmp_path)
    assert listed(predictions) == EXPECTED
    assert predictions.layer.classes.numbering == str(first)


def test_names_outrank_ids(sets, tmp_path):
    names = ["b1.png", "x/A2.jpg", "C:\\data\\a1.jpg"]
    ids = {"b1.jpg": 7, "a2.jpg": 10, "a1.jpg": 8}
    entries = json.loads(results(tmp_path / "r.json", ids.get, lambda c: 30 - 10 * c).read_text())
    whole = {
        "images": [{"id": i, "file_name": n} for i, n in zip(ids.values(), names, strict=True)],
        "categories": [{"id": 30 - 10 * c, "name": name} for c, name in enumerate(CLASSES)],
        "annotations": entries,
    }
    assert listed(loaded(sets["coco"], write(tmp_path / "w.json", json.dumps(whole)))) == EXPECTED


def test_splits_that_share_ids_or_names_are_never_chosen_by_score(tmp_path):
    scenes = [("train", name, []) for _, name, _ in SCENES] + [("val", *s[1:]) for s in SCENES]
    yolo, coco = make_yolo(tmp_path / "y", scenes), make_coco(tmp_path / "c", scenes)
    val = coco / "annotations" / "instances_val.json"
    whole = json.loads(val.read_text())
    for entry in whole["images"] + whole["annotations"]:
        entry["image_id" if "bbox" in entry else "id"] -= len(SCENES)
    val.write_text(json.dumps(whole))
    for found in (loaded(yolo, text_rows(tmp_path / "t")), loaded(coco, results(tmp_path / "r"))):
        assert listed(found) == EXPECTED
        assert found.layer.covered.tolist() == [False] * 4 + [True] * 4
    scenes = [({"train": "val", "val": "train"}[split], *rest) for split, *rest in scenes]
    swapped = make_yolo(tmp_path / "s", scenes)
    assert choices(swapped, tmp_path / "t") == [
        "--pred-images names:val",
        "--pred-images names:train",
    ]
    assert listed(loaded(swapped, tmp_path / "t", images="names:train")) == EXPECTED


def test_positions_have_to_be_asked_for(sets, tmp_path):
    position = {"a1.jpg": 1, "a2.jpg": 2, "b1.jpg": 4}
    file = results(tmp_path / "a", position.get, int)
    assert choices(sets["yolo"], file) == ["--pred-images position1"]
    assert listed(loaded(sets["yolo"], file, images="position1")) == EXPECTED
    wrong = results(tmp_path / "b", {"a1.jpg": 70, "a2.jpg": 71, "b1.jpg": 72}.get)
    with pytest.raises(BoxviewError, match=r"for 70, 71, 72, but the dataset has a1\.jpg"):
        loaded(sets["yolo"], wrong)


def test_numeric_stems_lose_their_zeros(tmp_path):
    root = make_yolo(tmp_path / "d", [("val", "000042.jpg", []), ("val", "000001.jpg", [])])
    found = [("000042.jpg", 0, 0.5, (1, 2, 30, 40))]
    file = results(tmp_path / "r.json", lambda name: int(stem(name)), int, found)
    assert listed(loaded(root, file)) == [("000042.jpg", "car", 0.5, (1, 2, 30, 40))]


def test_numbering_off_by_one_is_found_told_and_can_be_changed(sets, tmp_path):
    folder = text_rows(tmp_path, label=lambda c: str(c + 1))
    predictions = loaded(sets["yolo"], folder)
    assert listed(predictions) == EXPECTED
    assert "as counted from 1, not as counted from 0" in predictions.notes()[0]
    forced = loaded(sets["yolo"], folder, numbering="0", classes=(("2", "tram"), ("3", "")))
    assert [label for _, label, _, _ in listed(forced)] == ["bus", "tram", "bus", "tram"]
    assert forced.notes()[0] == "The dataset has no class tram (2 predictions)."


@pytest.fixture
def cars(tmp_path):
    """Thirty cars, and a model that calls each a bus, which would be right if it counted from 1."""
    box = (100, 100, 300, 220)
    root = make_yolo(tmp_path / "d", [("val", f"c{n}.jpg", [(0, box)]) for n in range(30)])
    return root, [(f"c{n}.jpg", 1, 0.9, box) for n in range(30)]


def test_a_bad_model_is_not_shifted_to_score_better(cars, tmp_path):
    root, found = cars
    rows = "".join(f'{stem(n)},"{[c, s, *numbers(e, "yolo")]}"\n' for n, c, s, e in found)
    newer = json.loads(results(tmp_path / "r", stem, lambda c: c + 1, found).read_text())
    for path in (
        text_rows(tmp_path / "p", found=found),
        write(tmp_path / "s.csv", f"id,predictions\n{rows}"),
        write(tmp_path / "r", json.dumps([e | {"file_name": e["image_id"]} for e in newer])),
    ):
        assert {label for _, label, _, _ in listed(loaded(root, path))} == {"bus"}


def test_numbers_that_could_count_either_way_stop_with_the_choices(cars, sets, tmp_path):
    root, found = cars
    buses = results(tmp_path / "a", stem, lambda c: 2, found)
    assert {label for _, label, _, _ in listed(loaded(root, buses))} == {"bus"}
    either = ["--pred-numbering 1", "--pred-numbering 0"]
    persons = make_yolo(tmp_path / "e", [("val", n, [(2, e)]) for n, _, _, e in found])
    assert choices(persons, buses) == either
    assert choices(sets["coco"], results(tmp_path / "b", category_id=lambda c: 1)) == either[::-1]


def test_a_notation_is_not_chosen_because_it_scores_better(cars, tmp_path):
    root, found = cars
    folder = text_rows(tmp_path / "p", "coco-norm", found=found)
    assert choices(root, folder)[0] == "--pred-notation yolo --pred-score last"
    assert listed(loaded(root, folder, notation="coco-norm", score="last"))[0][3] == found[0][3]


def test_results_that_cannot_be_in_their_formats_notation_stop(sets, tmp_path):
    entries = json.loads(results(tmp_path / "r.json").read_text())
    for entry, (*_, edges) in zip(entries, FOUND, strict=True):
        entry["bbox"] = numbers(edges, "coco-norm")
    file = write(tmp_path / "r.json", json.dumps(entries))
    assert choices(sets["coco"], file)[-2:] == ["--pred-notation coco-norm", "--pred-notation coco"]
    assert listed(loaded(sets["coco"], file, notation="coco-norm")) == EXPECTED


def test_a_layer_needs_no_file(sets):
    document, triangle = (
        boxview.open_dataset(sets["voc"]),
        Polygon([(0, 0), (9, 0), (0, 9)]),
    )
    boxes = BoxTable([3], triangle.edges, 0, score=0.5, kind=triangle.kind, record=0)
    made = Dataset(document.data.images, boxes, ClassTable.of(["Bus"]))
    made.forms.read = lambda rows: [Form.of(triangle)]
    layer = place(document, Listing.of("model", made, made.images.alive), PredictionOptions())
    predictions = Predictions(document, layer)
    assert listed(predictions) == [("b1.jpg", "bus", 0.5, (0, 0, 9, 9))]
    assert predictions.data.forms_of([0])[0].shape == triangle


def test_the_models_own_list_of_names(sets, tmp_path):
    folder = text_rows(tmp_path / "p", label=lambda c: str(2 - c))
    names = write(tmp_path / "model.names", "Person\nbus\ncar\n")
    assert listed(loaded(sets["voc"], folder, names=str(names))) == EXPECTED
    assert listed(loaded(sets["voc"], folder, numbering="overlap")) == EXPECTED


def test_two_runs_are_never_added_up(sets, tmp_path):
    for run in ("predict", "predict2"):
        text_rows(tmp_path / "runs" / run / "labels")
        write(tmp_path / "devkit" / run / "comp4_det_test_car.txt", "a1 0.5 1 1 9 9\n")
    predictions = loaded(sets["yolo"], tmp_path / "runs")
    assert listed(predictions) == EXPECTED
    assert "The image a1.jpg is repeated" in faults(predictions)[0][2]
    with pytest.raises(BoxviewError, match="several runs"):
        loaded(sets["yolo"], tmp_path / "devkit")


def test_devkit_files(sets, tmp_path):
    for label, name in enumerate(CLASSES):
        rows = [(stem(i), s, *numbers(e, "voc")) for i, c, s, e in FOUND if c == label]
        text = "".join(" ".join(map(str, row)) + "\r\n" for row in rows)
        write(tmp_path / "Main" / f"comp4_det_test_{name}.txt", text)
    assert listed(loaded(sets["voc"], tmp_path)) == EXPECTED
    for file in (tmp_path / "Main").iterdir():
        rows = [line.split() for line in file.read_text().splitlines()]
        write(file, "".join('"' + '","'.join(row) + '",\n' for row in rows))
    assert listed(loaded(sets["voc"], tmp_path)) == EXPECTED
    write(tmp_path / "Main" / "comp4_det_test_fire_engine.txt", "a1 0.5 1 1 9 9\na1 0.5 1 x 9 9\n")
    predictions = loaded(sets["voc"], tmp_path)
    assert ("a1.jpg", "fire_engine", 0.5, (0, 0, 9, 9)) in listed(predictions)
    assert [fault[:2] for fault in faults(predictions)] == [("error", 2)]


SPELLINGS = {
    "as given": lambda text: text,
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "semicolons": lambda t: t.replace(',"', ';"').replace(",[", ";[").replace("id,", "id;"),
    "title and gaps": lambda text: "My run\n\n" + text.replace("\n", "\n,\n"),
    "no header": lambda text: text.partition("\n")[2],
    "no quotes": lambda text: text.replace('"', ""),
    "index column": lambda text: "".join(f",{line}\n" for line in text.splitlines()),
    "pasted from a page": lambda text: f"```csv\n{text}```\n",
    "numpy": lambda text: text.replace("0.9,", "np.float32(0.9),"),
    "file names": lambda text: text.replace("a1,", "a1.jpg,").replace("a10,[]", "a10,"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_kaggle_submissions(sets, tmp_path, spelling):
    predictions = loaded(sets["yolo"], write(tmp_path / "s.csv", SPELLINGS[spelling](submission())))
    assert (listed(predictions), faults(predictions)) == (EXPECTED, [])


def test_kaggle_faults_are_reported_by_row(sets, tmp_path):
    text = (
        'id,predictions\na1,"[0, 0.5, 0.5, 0.5, 0.2, 0.2, 0, 1.5, 0.5, 0.5, 0.2, 0.2]"\n'
        'a2,"[0, 0.5, 0.5]"\nzz,[]\na1,[]\nb1,"[0, nan, 0.5, 0.5, 0.2, 0.2]"\n'
    )
    predictions = loaded(sets["yolo"], write(tmp_path / "s.csv", text))
    assert len(listed(predictions)) == 1
    wanted = [
        ("error", 2, "box 2: The score 1.5 is outside 0 to 1"),
        ("error", 3, "3 numbers, which is no multiple of six"),
        ("error", 5, "“a1” is repeated: line 2"),
        ("error", 6, "'nan' is not a number"),
        ("warning", None, "no row for 1 image: a10.jpg"),
        ("warning", 4, "Unknown image “zz”"),
    ]
    for found, (severity, line, words) in zip(faults(predictions), wanted, strict=True):
        assert found[:2] == (severity, line) and words in found[2]


@pytest.mark.parametrize("manner", ["plain", "marked", "named"])
def test_a_large_list_is_read_by_helpers_to_the_same_result(sets, tmp_path, monkeypatch, manner):
    file = results(tmp_path / "r.json", found=FOUND * 40)
    text = file.read_text().replace("0.55,", '"bad",', 1)
    for name, number in COCO_IDS.items() if manner == "named" else ():  # names outrank ids
        text = text.replace(f'"image_id": {number},', f'"image_id": 1, "file_name": "{name}",')
    file.write_text(text, encoding="utf-8-sig" if manner == "marked" else "utf-8")
    alone = loaded(sets["coco"], file)
    monkeypatch.setattr(json_blocks, "BLOCK_BYTES", 400)
    monkeypatch.setattr(json_blocks, "_FIRST_BYTES", 50)
    monkeypatch.setattr("boxview.formats.codecs.coco.columns.BLOCKS_PER_TASK", 5)
    monkeypatch.setattr("boxview.formats.predictions.results.LARGE_BYTES", 100)
    helped = loaded(sets["coco"], file)
    assert len(listed(alone)) == 239
    assert (listed(helped), faults(helped)) == (listed(alone), faults(alone))


def test_bad_entries_and_rows_are_named(sets, tmp_path):
    file = results(tmp_path / "r.json")
    text = file.read_text().replace('"score": 0.8,', "").replace("[40.0, ", "[")
    file.write_text(text.replace("0.6,", '"0.6",').replace("0.25,", "-2,"))
    predictions = loaded(sets["coco"], file)
    assert [score for _, _, score, _ in listed(predictions)] == [0.9, 0.6, 0.55]
    assert [(line, text[:22]) for _, line, text in faults(predictions)] == [
        (3, "Entry 2: The predictio"),
        (4, 'Entry 3: "bbox" is [60'),
        (7, "Entry 6: The score -2 "),
    ]
    folder = text_rows(tmp_path / "rows")
    write(folder / "a10.txt", "0 0.5 0.5 0.1 0.1\n0 0.5 oops 0.1 0.1 0.5\n")
    assert [fault[1] for fault in faults(loaded(sets["yolo"], folder))] == [1, 2]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("r.json", '[\n{"image_id": 1,\n', r"r\.json:3: it is not valid JSON \(the file ends"),
        ("r.json", '{"boxes": []}', 'has no "annotations"'),
        ("r.json", "", "it is empty"),
        ("r.json", '[{"a": 1},\n]', "a comma follows the last entry"),
        ("s.csv", "image,boxes\n1,2\n", "header id,predictions, but it starts with 'image,boxes'"),
        ("s.csv", b"\0\1\2\0\0\3\0\0", "not UTF-8"),
        ("notes.txt", "hello", "named after no image"),
    ],
)
def test_unusable_files_are_refused(sets, tmp_path, name, content, words):
    with pytest.raises(BoxviewError, match=words):
        loaded(sets["yolo"], write(tmp_path / name, content))


def test_percentages_are_scores_too(sets, tmp_path):
    found = [(name, label, round(100 * score), edges) for name, label, score, edges in FOUND]
    for path in (results(tmp_path / "r.json", found=found), text_rows(tmp_path / "t", found=found)):
        assert listed(loaded(sets["coco"], path)) == EXPECTED


@pytest.mark.parametrize("kind", MAKERS)
def test_a_second_set_of_labels(sets, kind):
    predictions = loaded(sets["voc"], sets[kind])
    labels = [(name, CLASSES[c], 1, edges) for _, name, boxes in SCENES for c, edges in boxes]
    assert listed(predictions) == labels and not predictions.layer.scored


@pytest.mark.parametrize("media", ["copy", "none"])
@pytest.mark.parametrize("kind", EXPORTED)
def test_any_format_is_a_source(sets, tmp_path, kind, media):
    boxview.open_dataset(sets["voc"]).export(tmp_path / "out", kind, media=media)
    labels = [(name, CLASSES[c], 1, edges) for _, name, boxes in SCENES for c, edges in boxes]
    assert sorted(listed(loaded(sets["yolo"], tmp_path / "out"))) == sorted(labels)


def test_a_file_for_resized_images_is_scaled(sets, tmp_path):
    smaller = make_voc(tmp_path, [("val", "a1.jpg", [(0, (10, 10, 20, 30))])])
    xml = smaller / "Annotations" / "a1.xml"
    xml.write_text(xml.read_text().replace("640", "320").replace("480", "240"))
    picture(smaller / "JPEGImages" / "a1.jpg", (320, 240))
    assert listed(loaded(sets["yolo"], smaller)) == [("a1.jpg", "car", 1, (20, 20, 40, 60))]


@needs_real
def test_the_same_real_detections_in_four_notations():
    root = REAL / "voc100-many-formats"
    document = boxview.open_dataset(root / "gts" / "yolo_format", images=root / "images")

    def rough(path, **options):
        found = listed(loaded(document, root / "dets" / path, **options))
        return sorted((n, c, round(s, 4), *map(round, edges)) for n, c, s, edges in found)

    expected = rough("coco_format/coco_dets.json")
    for folder in ("abs_xywh", "abs_xyx2y2", "rel_xywh"):
        assert rough(folder, names=str(root / "voc.names")) == expected
    with pytest.raises(Doubt, match="another list"):
        loaded(document, root / "dets" / "abs_xywh")
