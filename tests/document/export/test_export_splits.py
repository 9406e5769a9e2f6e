"""No export leaks between its splits."""

import random
import shutil
from collections import Counter

import pytest
from PIL import Image

import boxview
from tests.samples import needs_real, real_copy, write

SHARES = {"train": 0.8, "val": 0.2}


def photo(root, name, seed, size=(160, 120)):
    write(root / "labels" / f"{name}.txt", "0 0.5 0.5 0.2 0.2\n")
    path = root / "images" / f"{name}.jpg"
    path.parent.mkdir(parents=True, exist_ok=True)
    noise = Image.frombytes("RGB", (8, 8), random.Random(seed).randbytes(192))
    noise.resize(size).save(path, quality=90)


def exported(root, out, **options):
    losses = boxview.open_dataset(root).export(out, "yolo", "link", **options)
    return {image.path.stem: image.split for image in boxview.open_dataset(out).images}, str(losses)


@pytest.mark.parametrize("seed", range(3))
def test_relatives_share_a_split(tmp_path, seed):
    root = tmp_path / "in"
    for n in range(10):  # a copy, a larger one, and a tile of a copy by Roboflow
        photo(root, f"{n}a", n), photo(root, f"{n}b", n), photo(root, f"{n}c", n, (320, 240))
        photo(root, f"{n}c__512__0___0_jpg.rf.{n:032}", n + 100)
    splits, _ = exported(root, tmp_path / "out", resplit=SHARES, seed=seed)
    assert len({(name[0], split) for name, split in splits.items()}) == 10
    assert Counter(splits.values()) == {"train": 32, "val": 8}


def test_a_split_that_relatives_leave_empty_is_named(tmp_path):
    for n in range(5):
        photo(tmp_path / "in", f"scene__512__{n}___0", n)
    splits, losses = exported(tmp_path / "in", tmp_path / "out", resplit=SHARES)
    assert set(splits.values()) == {"train"}
    assert "images in val (0): not 1" in losses and "classes missing from a split (1)" in losses


def test_a_split_without_labels_is_not_dealt_in_as_background(tmp_path):
    for seed, name in enumerate(["train/a", "train/b", "test/c"]):
        photo(tmp_path / "in", name, seed)
    shutil.rmtree(tmp_path / "in/labels/test")
    assert exported(tmp_path / "in", tmp_path / "kept")[0]["c"] == "test"
    splits, losses = exported(tmp_path / "in", tmp_path / "out", resplit=SHARES)
    assert splits.keys() == {"a", "b"} and "has no labels (1): left out" in losses


def test_an_image_in_two_of_the_datasets_splits_is_not_trained_on(tmp_path):
    for name, seed in {"train/a": 1, "train/b": 2, "val/copy": 1, "val/c": 3}.items():
        photo(tmp_path / "in", name, seed)
    splits, losses = exported(tmp_path / "in", tmp_path / "out")
    assert splits == {"b": "train", "copy": "val", "c": "val"}
    assert "later split (1): left out" in losses and "a.jpg" in losses


def test_lists_that_overlap_give_each_image_once(tmp_path):
    root = tmp_path / "in"
    for seed, name in enumerate("abc"):
        photo(root, name, seed)
    write(root / "train.txt", "./images/a.jpg\n./images/b.jpg\n")
    write(root / "val.txt", "./images/b.jpg\n./images/c.jpg\n")
    write(root / "data.yaml", "train: train.txt\nval: val.txt\nnames: [a]\n")
    splits, losses = exported(root, tmp_path / "out")
    assert splits == {"a": "train", "b": "train", "c": "val"} and "overlap (1)" in losses


@needs_real
def test_one_more_image_leaves_a_real_datasets_splits_alone(tmp_path):
    root = real_copy("bccd-voc", tmp_path)
    after, _ = exported(root, tmp_path / "after", resplit=SHARES)
    for path in list(root.rglob("BloodImage_00007.*")):
        shutil.move(path, tmp_path / path.name)
    before, _ = exported(root, tmp_path / "before", resplit=SHARES)
    assert len(before) == len(after) - 1
    assert sum(before[name] != after[name] for name in before) <= 1
