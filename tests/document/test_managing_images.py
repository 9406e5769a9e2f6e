"""Removing, adding, moving and marking images, in every layout that can be saved."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image
from pycocotools.coco import COCO

import boxview
from boxview import Box, BoxviewError
from boxview.cli.main import main
from boxview.document.inspection import Inspection
from boxview.document.loading import load
from boxview.formats.registry import EXPORTED
from tests.samples import (
    MAKERS,
    SCENES,
    boxes_of,
    changed_files,
    make_coco,
    make_voc,
    make_yolo,
    photo,
    state_of,
    tree,
    write,
)

UNSPLIT = [("", name, boxes) for _, name, boxes in SCENES]


def listed_yolo(root):
    make_yolo(root, UNSPLIT)
    write(root / "train.txt", "./images/a1.jpg\r\n./images/a2.jpg\r\n./images/a10.jpg")
    write(root / "val.txt", "./images/b1.jpg\n")
    write(root / "data.yaml", "train: train.txt # all\nval: val.txt\nnames: [car, bus, person]\n")


def one_folder_yolo(root):
    make_yolo(root, UNSPLIT)
    write(root / "data.yaml", "path: .\ntrain: images\nval: images\nnames: [car, bus, person]\n")


def roboflow_yolo(root):
    boxview.open_dataset(make_yolo(root.with_name("in"))).export(root, "yolo", layout="split-first")
    (root / "val").rename(root / "valid")
    text = "train: ../train/images\nval: ../valid/images\ntest: ../test/images\n"
    write(root / "data.yaml", text + "names: [car, bus, person]\n")


def flat_voc(root):
    shutil.rmtree(make_voc(root) / "ImageSets")


def flat_coco(root):
    make_coco(root, UNSPLIT)
    (root / "annotations/instances_.json").rename(root / "_annotations.coco.json")
    (root / "annotations").rmdir()


def shared_folder_coco(root):
    (make_coco(root) / "train").rename(root / "images")
    (root / "val/b1.jpg").rename(root / "images/b1.jpg")
    (root / "val").rmdir()


def exported(name, layout):
    return lambda root: boxview.open_dataset(make_yolo(root.with_name("in"))).export(
        root, name, layout=layout
    )


LAYOUTS = {
    **MAKERS,
    **{each.__name__: each for each in (listed_yolo, one_folder_yolo, roboflow_yolo)},
    **{each.__name__: each for each in (flat_voc, flat_coco, shared_folder_coco)},
    **{
        f"{name}-{layout}": exported(name, layout)
        for name, codec in EXPORTED.items()
        for layout in codec.layouts
        if codec.writable
    },
}


def named(document, *names):
    return [image for name in names for image in document.images if image.name == name]


def add(document, outside):
    photos = [photo(outside / "a1.jpg", 1), photo(outside / "sub" / "new.png", 2)]
    first, _ = document.add_images(photos, "val")
    document.add(first, Box(10, 20, 110, 220), "bus")


def move_and_edit(document, outside):
    (image,) = named(document, "a1.jpg")
    document.set_split([image], "val")
    document.update(image.annotations[0], box=Box(1, 2, 30, 40), label="tram")
    document.remove(image.annotations[1])
    document.add(image, Box(5, 6, 70, 80), "person")


def merge(document, outside):
    make_voc(outside, [("val", "a1.jpg", [(0, (5, 5, 50, 50))])], ["Auto"])
    photo(outside / "JPEGImages/a1.jpg", 3, (640, 480))
    document.merge(outside, classes={"Auto": "car"})


EDITS = {
    "remove": lambda doc, _: doc.remove_images(named(doc, "a1.jpg", "a10.jpg")),
    "add": add,
    "move": move_and_edit,
    "new split": lambda doc, _: doc.set_split(named(doc, "a2.jpg", "b1.jpg"), "test"),
    "resplit": lambda doc, _: doc.resplit({"train": 0.5, "val": 0.5}),
    "merge": merge,
}


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_it_is_saved_and_undoing_it_gives_the_original_tree(layout, edit, tmp_path):
    LAYOUTS[layout](root := tmp_path / "set")
    document, before = boxview.open_dataset(root), tree(root)
    was = state_of(document)
    EDITS[edit](document, tmp_path / "outside")
    wanted = state_of(document)
    document.save()
    again = boxview.open_dataset(root)
    assert was != wanted == state_of(document) == state_of(again)
    assert {each.path for each in again.images} == {each.path for each in document.images}
    assert {each.kind for each in again.problems} <= {each.kind for each in document.problems}
    after = tree(root)
    while document.undo():
        pass
    document.save()
    assert changed_files(before, tree(root)) == []
    while document.redo():
        pass
    document.save()
    assert changed_files(after, tree(root)) == []
    document.storage.revert_to_before(document.storage.past_saves()[-1])
    assert all(name.startswith(".boxview") for name in changed_files(before, tree(root)))


def test_a_removed_image_is_parked_with_its_labels_and_masks(tmp_path):
    root = make_voc(tmp_path / "set")
    Image.new("P", (640, 480)).save(write(root / "SegmentationClass/a1.png", b""))
    sets = root / "ImageSets"
    write(sets / "Main/trainval.txt", "a1\na2\na10\nb1\n")
    write(sets / "Main/car_train.txt", "a1  1\na2 -1\na10 -1\n")
    write(sets / "Main/car_val.txt", "b1  1\n")
    write(sets / "Segmentation/train.txt", "a1\na2\n")
    before, document = tree(root), boxview.open_dataset(root)
    document.remove_images(named(document, "a1.jpg"))
    document.set_split(named(document, "a2.jpg"), "val")
    document.add_images(photo(tmp_path / "c.jpg", 1), "val")
    document.save()
    after = tree(root)
    for path in ("JPEGImages/a1.jpg", "Annotations/a1.xml", "SegmentationClass/a1.png"):
        assert path not in after and after[f".boxview/removed/{path}"] == before[path]
    assert {k[10:]: v.decode() for k, v in after.items() if k.startswith("ImageSets") and v} == {
        "Main/train.txt": "a10\n",
        "Main/val.txt": "b1\na2\nc\n",
        "Main/trainval.txt": "a2\na10\nb1\nc\n",
        "Main/car_train.txt": "a10 -1\n",
        "Main/car_val.txt": "b1  1\na2 -1\nc -1\n",
        "Segmentation/val.txt": "a2\n",
    }
    assert "Annotations/c.xml" in after  # trainers open one for each line


def test_a_new_split_is_one_more_line_in_the_yaml(tmp_path):
    listed_yolo(tmp_path)
    document = boxview.open_dataset(tmp_path)
    document.set_split(named(document, "a10.jpg"), "test")
    document.rename_class("bus", "coach")
    document.save()
    assert (tmp_path / "train.txt").read_bytes() == b"./images/a1.jpg\r\n./images/a2.jpg"
    assert (tmp_path / "test.txt").read_text() == "./images/a10.jpg\n"
    assert (tmp_path / "data.yaml").read_text() == (
        'train: train.txt # all\nval: val.txt\ntest: test.txt\nnames: [car, "coach", person]\n'
    )


def test_a_split_that_repeats_another_s_list_gets_its_own(tmp_path):
    make_yolo(tmp_path, UNSPLIT)
    (tmp_path / "data.yaml").unlink()
    write(tmp_path / "train.txt", "".join(f"images/{name}\n" for _, name, _ in SCENES))
    write(tmp_path / "obj.data", "train = train.txt\nvalid = train.txt\n")
    before, document = tree(tmp_path), boxview.open_dataset(tmp_path)
    document.set_split(named(document, "b1.jpg"), "val")
    document.save()
    assert (tmp_path / "obj.data").read_text() == "train = train.txt\nvalid = val.txt\n"
    assert state_of(boxview.open_dataset(tmp_path)) == state_of(document)
    document.undo()
    document.save()
    assert tree(tmp_path) == before


def test_no_split_ends_up_inside_another(tmp_path):
    one_folder_yolo(tmp_path)
    document = boxview.open_dataset(tmp_path)
    document.set_split(named(document, "b1.jpg"), "val")
    document.save()
    config = yaml.safe_load((tmp_path / "data.yaml").read_text())
    assert (config["train"], config["val"]) == ("images/train", "images/val")
    assert os.listdir(tmp_path / "labels/val") == ["b1.txt"]


def test_coco_records_move_whole_and_get_ids_that_are_free(tmp_path):
    train, val = (make_coco(tmp_path) / f"annotations/instances_{s}.json" for s in ("train", "val"))
    ours, theirs = json.loads(train.read_text()), json.loads(val.read_text())
    ours["images"][0]["camera"], ours["annotations"][0]["by"] = 5, "me"
    theirs["images"][0]["id"], theirs["annotations"][0]["id"] = 7, 100
    for each in theirs["annotations"]:
        each["image_id"], each["category_id"] = 7, each["category_id"] + 1
    for each in theirs["categories"]:
        each["id"] += 1
    write(train, json.dumps(ours)), write(val, json.dumps(theirs))
    document = boxview.open_dataset(tmp_path)
    document.set_split(named(document, "a1.jpg"), "val")
    document.save()
    coco = COCO(val)
    (image,) = (each for each in coco.imgs.values() if each["file_name"] == "a1.jpg")
    first, _ = coco.imgToAnns[image["id"]]
    assert (len(coco.imgs), len(coco.anns), image["camera"]) == (2, 5, 5)
    ids = {key: first[key] for key in ("id", "image_id", "category_id")}
    assert (
        first == ours["annotations"][0] | ids and coco.cats[first["category_id"]]["name"] == "car"
    )
    assert (len(COCO(train).imgs), len(COCO(train).anns)) == (2, 1)


def test_an_image_that_two_files_list_leaves_both(tmp_path):
    shared_folder_coco(tmp_path)
    train, val = (tmp_path / f"annotations/instances_{s}.json" for s in ("train", "val"))
    ours, theirs = json.loads(train.read_text()), json.loads(val.read_text())
    both = {key: theirs[key] + ours[key][:1] for key in ("images", "annotations")}
    write(val, json.dumps(theirs | both))
    document = boxview.open_dataset(tmp_path)
    document.remove_images(named(document, "a1.jpg"))
    document.save()
    assert json.loads(val.read_text()) == theirs


@pytest.mark.parametrize("layout", ["yolo", "voc-beside", "labelme-beside", "coco"])
def test_a_name_that_is_taken_gets_a_number_and_the_marks_follow(layout, tmp_path):
    LAYOUTS[layout](root := tmp_path / "set")
    document = boxview.open_dataset(root)
    (twin,) = document.add_images(photo(tmp_path / "b1.png", 1), "train")
    document.add(twin, Box(1, 2, 30, 40), "car")
    document.save()
    document = boxview.open_dataset(root)
    document.mark(named(document, "b1.png"), note="the other one")
    document.set_split(named(document, "b1.png"), "val")
    document.save()
    again = boxview.open_dataset(root)
    assert boxes_of(again)["b1-2.png"] == [("car", (1, 2, 30, 40))] and not again.problems
    assert [each.name for each in again.images if each.note] == ["b1-2.png"]
    assert not any(b"b1.png" in (v or b"") for k, v in tree(root).items() if k[0] != ".")


def test_known_and_unreadable_pictures_are_skipped_and_named(tmp_path):
    document = boxview.open_dataset(make_yolo(tmp_path / "set"))
    shutil.copy(document.images[0].path, photo(tmp_path / "new/fresh.jpg", 1).with_name("old.jpg"))
    shutil.copy(tmp_path / "new/fresh.jpg", tmp_path / "new/twice.jpg")
    write(tmp_path / "new/torn.jpg", "no picture")
    assert [(i.name, i.split) for i in document.add_images(tmp_path / "new")] == [
        ("fresh.jpg", "train")
    ]
    assert all(word in " ".join(document.notices) for word in ("old.jpg = a1.jpg", "twice", "torn"))


def test_undoing_an_addition_never_destroys_the_last_copy(tmp_path):
    document = boxview.open_dataset(make_yolo(tmp_path / "set"))
    content = photo(tmp_path / "new.jpg", 1).read_bytes()
    document.add_images(tmp_path / "new.jpg")
    document.save()
    (tmp_path / "new.jpg").unlink()
    document.undo()
    document.save()
    assert (tmp_path / "set/.boxview/removed/images/train/new.jpg").read_bytes() == content


@pytest.mark.parametrize("name", MAKERS)
def test_background_is_saved_as_the_format_says(name, tmp_path):
    root = MAKERS[name](tmp_path)
    photo(boxview.open_dataset(root).images[0].path.with_name("sky.jpg"), 1)

    def to_label():
        document = boxview.open_dataset(root)
        waiting = Inspection(document).filter("is:unlabelled").images
        return document, [each.name for each in document.images if waiting[each._index]]

    before, (document, waiting) = tree(root), to_label()
    assert waiting == ["sky.jpg"]
    document.mark(named(document, "sky.jpg", "a2.jpg"), background=True)
    document.mark(named(document, "a10.jpg", "a1.jpg"), background=False)
    document.save()
    again, waiting = to_label()
    assert waiting == ["a10.jpg"] and boxes_of(again)["a2.jpg"] == [] != boxes_of(again)["a1.jpg"]
    while document.undo():
        document.save()
    assert tree(root) == before
    document.mark(named(document, "sky.jpg"), reviewed=True)
    document.save()
    assert to_label()[1] == []


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_added_picture_stays_to_label_until_it_is_marked(layout, tmp_path, monkeypatch):
    def opened(root):
        document = boxview.open_dataset(root)
        waiting = Inspection(document).filter("is:unlabelled").images
        return document, {x.name: x.split for x in document.images if waiting[x._index]}

    LAYOUTS[layout](root := tmp_path / "set")
    document, others = opened(root)
    (image,) = document.add_images([photo(tmp_path / "new.jpg", 1)], "val")
    wanted = others | {"new.jpg": image.split}
    document.save()
    assert not (root / ".boxview/to-label.jsonl").exists()
    document, waiting = opened(root)
    assert waiting == wanted

    before = tree(root)  # its entry outlasts other edits, and a box that is taken back
    document.remove(named(document, "a1.jpg")[0].annotations[0])
    document.add(named(document, "new.jpg")[0], Box(1, 2, 30, 40), "car")
    document.save()
    assert "new.jpg" not in opened(root)[1]
    while document.undo():
        document.save()
    assert changed_files(before, tree(root)) == [] and opened(root)[1] == wanted

    document.mark(named(document, "a1.jpg"), flagged=True)
    monkeypatch.setenv("BOXVIEW_HOME", str(tmp_path / "a colleague"))
    document, waiting = opened(shutil.copytree(root, copy := tmp_path / "copy"))
    assert waiting == wanted
    document.mark(named(document, "new.jpg"), background=True)
    document.save()
    assert opened(copy)[1] == others
    document.mark(named(document, "new.jpg"), background=False)
    document.save()
    assert opened(copy)[1] == wanted


def test_splitting_one_label_file_says_where_the_rest_is(tmp_path):
    flat_coco(tmp_path)
    document = boxview.open_dataset(tmp_path / "_annotations.coco.json")
    document.set_split(named(document, "b1.jpg"), "val")
    document.save()
    assert document.notices[-1].endswith(f"open the folder {tmp_path}.")
    assert state_of(boxview.open_dataset(tmp_path)) == state_of(document)
    document.add(named(document, "b1.jpg")[0], Box(1, 2, 30, 40), "car")
    again = load(document.request.path, document.request.options)  # as F5 and Recent do
    assert {each.split for each in again.images} == {each.split for each in document.images}


def test_the_one_file_that_cvat_calls_default_gives_way_to_those_of_the_splits(tmp_path):
    make_coco(tmp_path, [("default", name, boxes) for _, name, boxes in SCENES])
    before, document = tree(tmp_path), boxview.open_dataset(tmp_path)
    document.resplit({"train": 0.5, "val": 0.5})
    document.save()
    assert sorted(os.listdir(tmp_path / "annotations")) == [
        "instances_train.json",
        "instances_val.json",
    ]
    document.undo(), document.save()
    assert tree(tmp_path) == before


def test_a_part_gets_no_second_validation_split_and_is_not_dealt_blindly(tmp_path):
    LAYOUTS["coco-beside"](root := tmp_path / "set")
    before, document = tree(root), boxview.open_dataset(root / "train/_annotations.coco.json")
    with pytest.raises(BoxviewError, match="relatives"):
        document.resplit({"train": 0.5, "test": 0.5})
    document.set_split(document.images[0], "val")
    with pytest.raises(BoxviewError, match=r"belongs in .*valid"):
        document.save()
    assert tree(root) == before


@pytest.mark.parametrize("layout", ["csv-retinanet", "label-studio-tasks", "createml-beside"])
def test_an_emptied_split_can_be_filled_again_but_the_last_image_stays(layout, tmp_path):
    LAYOUTS[layout](root := tmp_path / "set")
    document = boxview.open_dataset(root)
    document.remove_images(named(document, "b1.jpg"))
    document.save()
    document = boxview.open_dataset(root)
    document.set_split(named(document, "a1.jpg"), "val")
    document.save()
    assert state_of(boxview.open_dataset(root)) == state_of(document)
    document.remove_images(list(document.images))
    with pytest.raises(BoxviewError, match="no image would be left"):
        document.save()


@pytest.mark.parametrize("layout", ["voc", "csv-tensorflow", "csv-open-images"])
def test_quotes_and_spaces_around_a_name_keep_its_split_and_boxes(layout, tmp_path):
    LAYOUTS[layout](root := tmp_path / "set")
    names = [" a .jpg", "b.png.jpg", *['"c.jpg', 'd".jpg', '"e".jpg'] * (os.name != "nt")]
    document = boxview.open_dataset(root)
    photos = [photo(tmp_path / "new" / name, seed) for seed, name in enumerate(names)]
    for image in document.add_images(photos, "val"):
        document.add(image, Box(1, 2, 30, 40), "car")
    for _ in range(2):
        document.save()
        saved, document = state_of(document), boxview.open_dataset(root)
        assert state_of(document) == saved
        document.set_split(named(document, *names), "train")


def test_bare_pictures_are_sorted_without_a_format_and_labelled_later(tmp_path):
    for number in range(4):
        photo(tmp_path / "images" / f"{number}.jpg", number)
    document = boxview.open_dataset(tmp_path)
    document.remove_images(document.images[0])
    document.resplit({"train": 0.67, "val": 0.33})
    document.save()
    document.add(document.images[-1], Box(1, 2, 30, 40), "cat")
    document.save(format="yolo")
    assert state_of(boxview.open_dataset(tmp_path)) == state_of(document)
    assert yaml.safe_load((tmp_path / "data.yaml").read_text())["val"] == "images/val"


# Links, and what is refused


def test_a_relative_link_still_leads_to_its_picture(tmp_path):
    root = make_yolo(tmp_path / "set")
    link, real = root / "images/train/a1.jpg", tmp_path / "a1.jpg"
    link.rename(real), link.symlink_to("../../../a1.jpg")
    os.link(root / "images/train/a2.jpg", tmp_path / "hard.jpg")
    document = boxview.open_dataset(root)
    document.remove_images(named(document, "a1.jpg", "a2.jpg"))
    document.save()
    assert (root / ".boxview/removed/images/train/a1.jpg").resolve() == real
    assert real.exists() and (tmp_path / "hard.jpg").exists()
    document.storage.revert_to_before(*document.storage.past_saves())
    assert os.readlink(link) == "../../../a1.jpg"


def test_other_labels_on_the_same_pictures_are_named(tmp_path):
    document = boxview.open_dataset(make_yolo(tmp_path / "set"))
    document.export(tmp_path / "coco", "coco", media="none")
    (tmp_path / "coco/annotations").rename(tmp_path / "set/annotations")
    document.remove_images(named(document, "a1.jpg"))
    document.save()
    assert "also have COCO labels" in " ".join(document.notices)


def test_so_is_another_file_of_the_same_format(tmp_path):
    labels = make_coco(tmp_path) / "annotations"
    document = boxview.open_dataset(labels / "instances_train.json")
    document.remove_images(named(document, "a1.jpg"))
    document.save()
    assert "did not follow" not in " ".join(document.notices)
    shutil.copy(labels / "instances_train.json", labels / "person_keypoints_train.json")
    document = boxview.open_dataset(tmp_path)
    document.remove_images(named(document, "a2.jpg"))
    document.save()
    assert "person_keypoints_train.json, which did not follow" in document.notices[-1]


def test_keypoints_that_gain_a_split_do_not_open_again_as_the_boxes_beside_them(tmp_path):
    labels = make_coco(tmp_path) / "annotations"
    (labels / "instances_val.json").unlink()
    own = shutil.copy(labels / "instances_train.json", labels / "person_keypoints_train.json")
    document = boxview.open_dataset(own)
    document.add_images([photo(tmp_path / "new/n.jpg", 1)], "test")
    document.save()
    assert document.request.path == str(own)


@pytest.mark.parametrize("format", ["coco", "voc", "yolo"])
def test_labels_apart_from_their_pictures_add_to_them_and_take_none_away(format, tmp_path):
    pool, labels = tmp_path / "pool", tmp_path / "sets/one"
    for seed, name in enumerate("ab"):
        photo(labels / f"{name}.jpg", seed)
    document = boxview.open_dataset(labels)
    for image in document.images:
        document.add(image, Box(1, 2, 30, 40), "car")
    document.save(format=format)
    pool.mkdir()
    for each in labels.glob("*.jpg"):
        each.rename(pool / each.name)
    before, document = tree(tmp_path), boxview.open_dataset(labels, images=pool)
    document.remove_images(named(document, "a.jpg"))
    document.add(document.add_images([photo(tmp_path / "c.jpg", 5)])[0], Box(1, 2, 9, 9), "car")
    document.save()
    assert sorted(os.listdir(pool)) == ["a.jpg", "b.jpg", "c.jpg"]
    assert any("Only the labels were removed" in each for each in document.notices)
    again = boxview.open_dataset(labels, images=pool)
    assert sorted(os.path.basename(i.name) for i in again.images if i.annotations) == [
        "b.jpg",
        "c.jpg",
    ]
    while document.undo():
        pass
    document.save()
    (tmp_path / "c.jpg").unlink()
    assert tree(tmp_path) == before


def link_to_a_picture(root):
    (root / "images/val/twin.jpg").symlink_to("../train/a1.jpg")


def shared_pictures(root):
    (root / "images").rename(root.with_name("pool"))
    (root / "images").symlink_to(root.with_name("pool"))


@pytest.mark.parametrize(
    ("prepare", "words"),
    [
        (link_to_a_picture, "twin.jpg is a link"),
        (shared_pictures, "other datasets may use them"),
        (lambda root: (root / "images/train").chmod(0o555), "read-only"),
    ],
)
def test_what_would_do_harm_is_refused_whole(prepare, words, tmp_path):
    prepare(root := make_yolo(tmp_path / "set"))
    before, document = tree(tmp_path), boxview.open_dataset(root)
    document.remove_images(named(document, "a1.jpg"))
    with pytest.raises(BoxviewError, match=words):
        document.save()
    assert tree(tmp_path) == before and document.modified


def test_a_full_disk_loses_nothing_and_the_save_can_be_repeated(tmp_path, monkeypatch):
    def full(source, target):
        Path(target).write_bytes(b"half")
        raise OSError(28, "No space left on device")

    document = boxview.open_dataset(root := make_coco(tmp_path / "set"))
    before = tree(root)
    for edit in ("add", "remove"):
        EDITS[edit](document, tmp_path / "outside")
    with monkeypatch.context() as patch, pytest.raises(BoxviewError, match="No space left"):
        patch.setattr(shutil, "copyfile", full)
        document.save()
    assert tree(root) == before
    document.save()
    assert state_of(boxview.open_dataset(root)) == state_of(document)


@pytest.mark.parametrize("name", ["", "../up", "holdout", None])
def test_a_split_that_would_not_be_found_again_is_refused(name, tmp_path):
    LAYOUTS["labelme-beside"](tmp_path / "set")
    document = boxview.open_dataset(tmp_path / "set")
    with pytest.raises(BoxviewError, match="split"):
        document.set_split(document.images[0], name)


# Splitting and merging


def many(root, count=40):
    """A tenth of the images show a bus, and each of the first four has a variant."""
    scenes = [
        ("train", f"p{n}_jpg.rf.abcdef{n}.jpg", [(int(n % 10 == 0), (9, 9, 90, 90))])
        for n in range(count - 4)
    ]
    scenes += [("val", f"p{n}_jpg.rf.123456{n}.jpg", scenes[n][2]) for n in range(4)]
    make_yolo(root, scenes)
    for number, path in enumerate(sorted(root.glob("images/*/*"))):
        photo(path, number)
    return root


def test_splitting_moves_few_images_and_none_the_second_time(tmp_path, capsys):
    root = many(tmp_path)
    before = tree(root)
    assert main(["split", str(root), "train=0.7,val=0.2,test=0.1", "--dry-run"]) == 0
    assert "Would move" in capsys.readouterr().out and tree(root) == before
    assert main(["split", str(root), "train=0.7,val=0.2,test=0.1"]) == 0
    assert "train 28, val 8, test 4." in capsys.readouterr().out
    images, after = boxview.open_dataset(root).images, tree(root)
    assert len({(each.name.partition("_")[0], each.split) for each in images}) == 36
    assert len({(each.split, each.annotations[0].label) for each in images}) == 6
    assert sum(name.endswith(".jpg") for name in after.keys() - before.keys()) <= 10
    assert main(["split", str(root), "train=0.7,val=0.2,test=0.1", "--seed", "5"]) == 0
    assert "Moved 0 images" in capsys.readouterr().out and tree(root) == after
    assert main(["split", str(root), "train=0.5,val=0.5"]) == 0
    assert "train 18, val 18, test 4." in capsys.readouterr().out


def test_a_class_that_one_image_shows_goes_to_training(tmp_path):
    document = boxview.open_dataset(many(tmp_path))
    document.resplit({"train": 0.8, "val": 0.2})
    document.add(image := document.images[-1], Box(1, 2, 30, 40), "tram")
    assert image.split == "val" and "tram" in " ".join(document.resplit({"train": 80, "val": 20}))
    assert image.split == "train"


def test_merging_keeps_splits_maps_classes_and_makes_no_leak(tmp_path, capsys):
    ours = many(tmp_path / "ours", 10)
    box = (100, 100, 300, 220)
    scenes = [("val", "new.jpg", [(0, box), (1, box), (2, box), (3, box)])]
    scenes += [("val", "copy.jpg", [(1, box)]), ("val", "smaller.jpg", [])]
    theirs = make_coco(tmp_path / "theirs", scenes, ["auto", "BUS", "tram", "sign"])
    known = photo(ours / "images/train/known.jpg", 50, (640, 480))
    photo(theirs / "val/new.jpg", 51, (640, 480)), shutil.copy(known, theirs / "val/copy.jpg")
    Image.open(known).save(theirs / "val/smaller.jpg", quality=60)
    before = tree(theirs)
    assert main(["merge", str(ours), str(theirs), "--class", "auto=car", "--class", "sign="]) == 0
    said, document = capsys.readouterr(), boxview.open_dataset(ours)
    assert document.classes == ["car", "bus", "person", "tram"] and tree(theirs) == before
    splits, boxes = {each.name: each.split for each in document.images}, boxes_of(document)
    assert (splits["new.jpg"], splits["smaller.jpg"], "copy.jpg" in splits) == (
        "val",
        "train",
        False,
    )
    assert boxes["new.jpg"] == [("car", box), ("bus", box), ("tram", box)]
    assert boxes["known.jpg"] == [("bus", box)]
    assert "shapes" in said.err and "sign" in said.err and "tram → tram (new)" in said.out
    document.merge(theirs, {"auto": "car", "sign": None})
    assert not document.modified


def test_the_splits_are_checked(tmp_path):
    photo(make_voc(tmp_path) / "JPEGImages/late.jpg", 1)
    inspection = Inspection(document := boxview.open_dataset(tmp_path))

    def found():
        kinds = ("no-split", "no-validation", "absent-class")
        return {each.kind: each.message for each in inspection.problems if each.kind in kinds}

    assert "late.jpg" in found()["no-split"] and "“bus”" in found()["absent-class"]
    document.set_split(document.images, "train")
    assert list(found()) == ["no-validation"]


@pytest.mark.parametrize("name", MAKERS)
@pytest.mark.parametrize("origin", MAKERS)
def test_an_export_can_drop_unused_classes(origin, name, tmp_path):
    document = boxview.open_dataset(MAKERS[origin](tmp_path / "in"))
    document.remove(document.images[0].annotations[1])
    document.mark(document.images[0], reviewed=True)
    document.export(tmp_path / "out", name, used_classes=True)
    again = boxview.open_dataset(tmp_path / "out")
    assert again.classes == ["car", "person"] and not (tmp_path / "out/.boxview").exists()
    assert boxes_of(again) == boxes_of(document)
    assert np.array_equal(again.data.classes.numbers, [0, 1])
