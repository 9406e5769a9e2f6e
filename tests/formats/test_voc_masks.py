"""VOC's segmentation pictures stay in step with the objects."""

import numpy as np
import pytest
from PIL import Image

import boxview
from boxview import Box, BoxviewError, Mask
from boxview.formats.codecs.voc.pictures import FOLDERS, usual_colours
from tests.formats.test_conformance import annotations, shifted
from tests.formats.test_shapes import bndbox
from tests.samples import changed_files, picture, tree, write

OBJECTS = np.zeros((100, 200), dtype=np.uint8)
for number, x in enumerate((10, 70, 130), 1):
    OBJECTS[10:50, x : x + 40] = 255
    OBJECTS[14:46, x + 4 : x + 36] = number
NAMES = ("dog", "chair", "dog")
LABELMAP = "# label:color_rgb\nbackground:0,0,0::\nchair:9,9,9::\ndog:1,2,3::\ncat:7,7,7::\n"


def recoded(*numbers):
    return np.array([0, *numbers, *[255] * 252], dtype=np.uint8)[OBJECTS]


def made(root, classes=(12, 9, 12), folders=FOLDERS, colours=None):
    picture(root / "JPEGImages/a.jpg", (200, 100))
    boxes = (bndbox(x + 1, 11, x + 40, 50) for x in (10, 70, 130))
    objects = (f"<object><name>{n}</name>{b}</object>" for n, b in zip(NAMES, boxes, strict=True))
    write(root / "Annotations/a.xml", f"<annotation>{''.join(objects)}</annotation>")
    for folder, numbers in zip(FOLDERS, (OBJECTS, recoded(*classes)), strict=True):
        image = Image.fromarray(numbers)
        image.putpalette(colours if colours and folder == FOLDERS[1] else usual_colours().tobytes())
        if folder in folders:
            (root / folder).mkdir()
            (image.convert("RGB") if colours else image).save(root / folder / "a.png")
    return boxview.open_dataset(root)


def read(root, folder):
    return np.asarray(Image.open(root / folder / "a.png"))


@pytest.mark.parametrize("folders", [FOLDERS, FOLDERS[:1], FOLDERS[1:]])
def test_they_are_read_as_masks(tmp_path, folders):
    found = annotations(made(tmp_path, folders=folders))
    assert [each.shape for each in found] == [Mask(number == OBJECTS) for number in (1, 2, 3)]


@pytest.mark.parametrize(
    ("edit", "objects", "classes"),
    [
        (lambda doc, a: doc.remove(a[0]), (0, 1, 2), (0, 9, 12)),
        (lambda doc, a: doc.update(a[2], label="cat"), (1, 2, 3), (12, 9, 8)),
        (lambda doc, a: doc.update(a[2], label="wolf"), (1, 2, 3), (12, 9, 21)),
        (lambda doc, a: doc.rename_class("dog", "wolf"), (1, 2, 3), (12, 9, 12)),
        (lambda doc, a: doc.rename_class("dog", "cat"), (1, 2, 3), (8, 9, 8)),
        (lambda doc, a: doc.rename_class("dog", "chair"), (1, 2, 3), (9, 9, 9)),
        (lambda doc, a: doc.update(a[1], shape=a[1].box), (1, 0, 3), (12, 0, 12)),
    ],
)
def test_they_follow_edits_and_undo(tmp_path, edit, objects, classes):
    document, before = made(tmp_path), tree(tmp_path)
    edit(document, annotations(document))
    document.save()
    assert (read(tmp_path, FOLDERS[0]) == recoded(*objects)).all()
    assert (read(tmp_path, FOLDERS[1]) == recoded(*classes)).all()
    assert (f"{FOLDERS[0]}/a.png" in changed_files(before, tree(tmp_path))) == (0 in objects)
    document.undo()
    document.save()
    assert tree(tmp_path) == before


def test_masks_are_moved_painted_and_added_over_several_saves(tmp_path):
    document, before = made(tmp_path), tree(tmp_path)
    dog, chair, last = annotations(document)
    new = np.zeros(OBJECTS.shape, dtype=bool)
    new[60:90, 100:150] = True
    for edit in (
        lambda: document.update(dog, box=shifted(dog.box, 0, 45)),
        lambda: document.add(dog.image, Mask(new), "cat"),
        lambda: document.remove(chair),
        lambda: document.update(last, shape=Mask(last.shape.array & np.tri(100, 200, 120, bool))),
    ):
        edit()
        document.save()
        again = annotations(boxview.open_dataset(tmp_path))
        assert [a.shape for a in again] == [a.shape for a in annotations(document)]
    assert again[0].shape.box == Box(14, 59, 46, 91)
    assert (read(tmp_path, FOLDERS[1])[new] == 8).all()
    assert ((read(tmp_path, FOLDERS[0]) == 255) == (OBJECTS == 255)).all()
    while document.undo():
        document.save()
    assert tree(tmp_path) == before


def test_numbers_follow_a_labelmap(tmp_path):
    write(tmp_path / "labelmap.txt", LABELMAP)
    document = made(tmp_path, classes=(2, 1, 2))
    document.rename_class("chair", "cat")
    document.save()
    assert (read(tmp_path, FOLDERS[1]) == recoded(1, 2, 1)).all()
    assert Image.open(tmp_path / FOLDERS[1] / "a.png").getpalette()[3:9] == [1, 2, 3, 7, 7, 7]


def test_coloured_pictures_stay_coloured(tmp_path):
    write(tmp_path / "labelmap.txt", LABELMAP)
    colours = [0, 0, 0, 9, 9, 9, 1, 2, 3, *[200] * 3 * 253]
    document = made(tmp_path, classes=(2, 1, 2), colours=colours)
    dog, chair, _ = annotations(document)
    assert chair.shape == Mask(OBJECTS == 2)
    document.update(dog, label="cat")
    document.save()
    expected = np.array([*colours[:9], 7, 7, 7, *colours[12:]]).reshape(-1, 3)[recoded(3, 1, 2)]
    assert (read(tmp_path, FOLDERS[1]) == expected).all()


def test_an_export_keeps_their_numbers_and_the_band(tmp_path):
    document = made(tmp_path / "in")
    document.remove(annotations(document)[0])
    document.export(tmp_path / "out", "voc")
    assert (read(tmp_path / "out", FOLDERS[0]) == recoded(0, 1, 2)).all()
    assert (read(tmp_path / "out", FOLDERS[1]) == recoded(0, 9, 12)).all()
    assert (tmp_path / "out/ImageSets/Segmentation/train.txt").read_text() == "a\n"


def test_a_broken_picture_stops_a_save_that_it_could_not_follow(tmp_path):
    made(tmp_path)
    write(tmp_path / FOLDERS[0] / "a.png", "no picture")
    document, before = boxview.open_dataset(tmp_path), tree(tmp_path)
    document.remove(first := annotations(document)[0])
    with pytest.raises(BoxviewError, match=r"a\.png: it is not a whole PNG"):
        document.save()
    assert first.shape == first.box and tree(tmp_path) == before


def lists_of_masks(root):
    folder = root / "ImageSets/Segmentation"
    return {path.stem: path.read_text().split() for path in folder.glob("*.txt")}


@pytest.mark.parametrize("first", [True, False])
def test_an_image_that_gets_masks_is_listed_in_its_own_split(tmp_path, first):
    made(tmp_path, folders=() if first else FOLDERS)
    for name in "bc":
        picture(tmp_path / f"JPEGImages/{name}.jpg", (200, 100))
        write(tmp_path / f"Annotations/{name}.xml", "<annotation></annotation>")
    lists = {"Main/train": "a\nc\n", "Main/val": "b\n"}
    lists |= {} if first else {"Segmentation/train": "a\n", "Segmentation/trainval": "a\n"}
    for name, text in lists.items():
        write(tmp_path / f"ImageSets/{name}.txt", text)
    document, before = boxview.open_dataset(tmp_path), tree(tmp_path)
    rest, masked = lists_of_masks(tmp_path), document.images[-1]
    rest |= {} if first else {"trainval": ["a", "b"]}
    document.add(masked, Mask(OBJECTS == 1), "dog")
    document.save()
    assert lists_of_masks(tmp_path) == rest | {"val": ["b"]}
    document.set_split(masked, "train")
    document.save()
    assert lists_of_masks(tmp_path) == rest | {"train": ["b"] if first else ["a", "b"]}
    while document.undo():
        document.save()
    assert tree(tmp_path) == before


def test_their_list_follows_the_first_splits(tmp_path):
    made(tmp_path)
    write(tmp_path / "ImageSets/Segmentation/train.txt", "a\n")
    document = boxview.open_dataset(tmp_path)
    document.set_split(document.images, "val")
    document.save()
    assert lists_of_masks(tmp_path) == {"train": [], "val": ["a"]}


@pytest.mark.parametrize("saves", ["once", "each time", "and reopens"])
def test_pictures_beside_the_images_follow_to_another_split_and_out(tmp_path, saves):
    for name in ("train/a", "train/b"):
        picture(tmp_path / f"{name}.jpg", (200, 100))
        write(tmp_path / f"{name}.xml", "<annotation></annotation>")
    document, before, mask = boxview.open_dataset(tmp_path), tree(tmp_path), Mask(OBJECTS == 1)
    document.add(document.images[0], mask, "wolf")
    if saves != "once":
        document.save()
    if saves == "and reopens":
        document, before = boxview.open_dataset(tmp_path), tree(tmp_path)
    document.set_split(document.images[0], "val")
    document.save()
    assert [each.shape for each in annotations(boxview.open_dataset(tmp_path))] == [mask]
    document.remove_images(document.images[-1])
    document.save()
    assert not [*tmp_path.glob("[tv]*/*/*.png")]
    assert len([*tmp_path.glob(".boxview/removed/val/*/a.png")]) == 2
    while document.undo():
        pass
    document.save()
    assert tree(tmp_path) == before
