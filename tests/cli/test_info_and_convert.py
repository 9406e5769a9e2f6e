import json
import shutil

import pytest

import boxview
from boxview.cli.main import main
from tests.samples import MAKERS, boxes_of, make_coco, make_voc, make_yolo, tree, write


@pytest.fixture
def run(capsys):
    return lambda *arguments: (main(list(map(str, arguments))), *capsys.readouterr())


@pytest.mark.parametrize("name", MAKERS)
def test_info(run, tmp_path, name):
    status, out, err = run("info", MAKERS[name](tmp_path), "--json")
    assert (status, err) == (0, "")
    assert json.loads(out) == {
        "format": name,
        "images": 4,
        "boxes": 6,
        "classes": {"car": 3, "bus": 1, "person": 2},
        "splits": {"train": 3, "val": 1},
        "problems": 0,
    }
    assert json.loads(run("info", tmp_path, "--json", "--split", "val")[1])["boxes"] == 3


def test_info_shows_names_as_typed_and_warns_on_stderr(run, tmp_path):
    make_yolo(tmp_path, classes=["[red]", "猫", "no"])
    write(tmp_path / "labels/train/a10.txt", "0 0.5 oops\n")
    status, out, err = run("info", tmp_path)
    assert status == 0 and "3  [red]" in out and "1  猫" in out
    assert "a10.txt:1" in err and "a10.txt" not in out


def test_info_says_what_it_cannot_do(run, tmp_path):
    for path, words in ((tmp_path / "absent", "does not exist"), (tmp_path, "looked for")):
        status, out, err = run("info", path, "--json")
        assert (status, out) == (2, "") and words in err
    status, _, err = run("info", make_coco(make_yolo(tmp_path)))
    assert status == 2 and "--format coco" in err and "--format yolo" in err
    assert run("info", tmp_path, "--format", "coco")[0] == 0


def test_convert_lists_losses_and_writes(run, tmp_path):
    source, out = make_coco(tmp_path / "in"), tmp_path / "out"
    status, said, err = run("convert", source, out, "--to", "yolo", "--dry-run")
    assert status == 0 and "polygons (6)" in err and not out.exists()
    assert [line.split() for line in said.splitlines()[1:]] == [
        ["id", "class", "train", "val"],
        *(row.split() for row in ("0 car 1 2", "1 bus 1 0", "2 person 1 1")),
    ]
    status, said, err = run("convert", source, out, "--to", "yolo")
    assert status == 0 and "polygons (6)" in err
    assert "Wrote 6 boxes in 4 images (train 3, val 1)" in said
    assert boxes_of(boxview.open_dataset(out)) == boxes_of(boxview.open_dataset(source))
    status, _, err = run("convert", source, out, "--to", "yolo", "--polygons")
    assert status == 2 and "--force" in err
    assert run("convert", source, out, "--to", "yolo", "--polygons", "--force")[0] == 0
    assert len((out / "labels/train/a2.txt").read_text().split()) == 7


def test_convert_heeds_its_options_and_reads_a_zip(run, tmp_path):
    archive = shutil.make_archive(tmp_path / "in", "zip", make_voc(tmp_path / "in"))
    options = "--to yolo --split train --filter class:bus --media none --resplit test=1 --seed 3"
    rows = "--layout split-first --to-notation xyxy --class-names"
    assert run("convert", archive, tmp_path / "out", *options.split(), *rows.split())[0] == 0
    assert {
        name: text for name, text in tree(tmp_path / "out").items() if text and name[0] != "."
    } == {
        "labels.txt": b"car\nbus\nperson\n",
        "test/labels/a1.txt": b"bus 320 240 560 420\n",
    }


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--to tfrecord", "tfrecord"),
        ("--to voc --keypoints", "does not apply"),
        ("--to coco --layout darknet", "official, beside"),
        ("--to coco --resplit half", "train=0.8,val=0.2"),
        ("--to coco --resplit train=nan", "add up to 1"),
        ("--to coco --split test", "train, val"),
        ("--to coco --filter size>9000", "Nothing to export"),
    ],
)
def test_convert_refuses_and_writes_nothing(run, tmp_path, options, words):
    status, out, err = run("convert", make_yolo(tmp_path / "in"), tmp_path / "o", *options.split())
    assert (status, out) == (2, "") and words in err
    assert not (tmp_path / "o").exists()


def test_labels_as_a_submission_say_what_they_lose(tmp_path, capsys):
    source = make_coco(tmp_path / "set")
    assert main(["convert", str(source), str(tmp_path / "out.csv"), "--to", "kaggle"]) == 0
    assert "6 boxes with a polygon" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--to labelme", "Use one of: kaggle, coco, voc, yolo"),
        ("--to yolo --used-classes", "--used-classes does not apply"),
    ],
)
def test_predictions_are_refused_what_only_datasets_have(run, tmp_path, options, words):
    source = make_yolo(tmp_path / "in")
    arguments = source, tmp_path / "o", "--predictions", source, *options.split()
    status, _, err = run("convert", *arguments)
    assert status == 2 and words in err
    assert not (tmp_path / "o").exists()
