"""An export writes all or nothing, and only where it was told to."""

import json
import os
import shutil
import sys
from itertools import count, product
from types import SimpleNamespace

import pytest

import boxview
from boxview import BoxviewError
from boxview.document import stored_options
from boxview.document.export import destination
from boxview.document.export.plan import plan_export
from boxview.formats.export.job import ExportOptions
from boxview.formats.options import Options
from boxview.model.errors import Cancelled
from boxview.model.progress import Progress
from tests.samples import MAKERS, boxes_of, changed_files, make_voc, make_yolo, picture, tree, write


@pytest.fixture
def document(tmp_path):
    return boxview.open_dataset(make_voc(tmp_path / "in"))


def test_images_are_copied_linked_or_left_out(document, tmp_path):
    original = tmp_path / "in/JPEGImages/a1.jpg"
    for media in ("copy", "link", "none"):
        document.export(tmp_path / media, "yolo", media)
        assert (tmp_path / media / "labels/train/a1.txt").is_file()
    copy, link = (tmp_path / media / "images/train/a1.jpg" for media in ("copy", "link"))
    assert copy.read_bytes() == original.read_bytes() and not copy.samefile(original)
    assert link.samefile(original)
    assert not list((tmp_path / "none").rglob("*.jpg"))


@pytest.mark.parametrize("media", ["copy", "link"])
def test_an_image_that_has_gone_is_reported(document, tmp_path, media):
    (tmp_path / "in/JPEGImages/a2.jpg").unlink()
    with pytest.raises(BoxviewError, match=r"a2\.jpg"):
        document.export(tmp_path / "out", "yolo", media)
    assert not (tmp_path / "out").exists()


def test_force_replaces_an_earlier_export_whole_and_nothing_else(document, tmp_path):
    out = tmp_path / "out"
    mine = {"notes.txt": "my notes", "my.cache": "", "runs/detect/args.yaml": "epochs: 3"}
    for root, (name, text) in product((out, tmp_path / "fresh"), mine.items()):
        write(root / name, text)
    document.export(out, "yolo")
    write(out / "labels/train.cache", "stale")
    before = tree(out)
    with pytest.raises(BoxviewError, match=r"earlier export.*--force"):
        document.export(out, "yolo")
    assert tree(out) == before
    for root in (out, tmp_path / "fresh"):
        document.export(root, "coco", resplit={"train": 0.5, "test": 0.5}, force=True)
    assert tree(out) == tree(tmp_path / "fresh")
    assert all((out / name).read_text() == text for name, text in mine.items())


@pytest.mark.parametrize("added", ["labels/train/mine.txt", "images/val/b1.npy", "photos/x.jpg"])
def test_files_added_to_an_earlier_export_keep_it_from_being_replaced(document, tmp_path, added):
    document.export(tmp_path / "out", "yolo")
    write(tmp_path / "out" / added, "mine")
    before = tree(tmp_path)
    with pytest.raises(BoxviewError, match=added.split("/")[0]):
        document.export(tmp_path / "out", "yolo", force=True)
    assert tree(tmp_path) == before


@pytest.mark.parametrize(("other", "target"), list(product(MAKERS, ("yolo", "coco"))))
def test_another_dataset_is_never_exported_into(document, tmp_path, other, target):
    before = tree(MAKERS[other](tmp_path / "other"))
    with pytest.raises(BoxviewError, match="two datasets would mix"):
        document.export(tmp_path / "other", target, force=True)
    assert tree(tmp_path / "other") == before


@pytest.mark.parametrize(
    "place", ["in", ".", "in/images/out", "in/images/val/out", "in/labels/train", "link/out"]
)
def test_the_open_dataset_is_never_exported_into(tmp_path, place):
    document = boxview.open_dataset(make_yolo(tmp_path / "in"))
    (tmp_path / "link").symlink_to(tmp_path / "in/images/train")
    before = tree(tmp_path)
    with pytest.raises(BoxviewError, match="open dataset"):
        document.export(tmp_path / place, "coco", force=True)
    assert tree(tmp_path) == before


def test_an_export_that_the_open_dataset_links_to_is_not_replaced(document, tmp_path):
    document.export(tmp_path / "first", "yolo")
    boxview.open_dataset(tmp_path / "first").export(tmp_path / "second", "voc", "link")
    with pytest.raises(BoxviewError, match="belongs to the open dataset"):
        boxview.open_dataset(tmp_path / "second").export(tmp_path / "first", "yolo", force=True)


@pytest.mark.parametrize(("source", "target"), list(product(MAKERS, MAKERS)))
@pytest.mark.parametrize("place", ["in/out", "in/exports/first", "out"])
def test_an_export_beside_the_images_changes_nothing_that_opens(tmp_path, source, target, place):
    root = MAKERS[source](tmp_path / "in")
    opened = tmp_path if place == "out" else root
    first = boxview.open_dataset(opened)
    for force in (False, True):
        first.export(tmp_path / place, target, force=force)
    again = boxview.open_dataset(opened)
    assert [i.path for i in again.images] == [i.path for i in first.images]
    assert (again.format, again.classes, again.notices) == (source, first.classes, first.notices)
    exported = boxview.open_dataset(tmp_path / place)
    assert (exported.format, boxes_of(exported)) == (target, boxes_of(first))


@pytest.mark.parametrize("renames", range(1, 14))
def test_a_killed_export_is_all_old_or_all_new(document, tmp_path, monkeypatch, renames):
    out, steps = tmp_path / "out", count(1)
    document.export(out, "yolo")
    old = tree(out)
    document.export(tmp_path / "new", "coco")

    def copying(rename):
        def step(*arguments):
            rename(*arguments)
            if next(steps) == renames:  # as the disk would be, had the process died here
                shutil.copytree(out, tmp_path / "killed")

        return step

    with monkeypatch.context() as patch:
        for name in ("rename", "replace"):
            patch.setattr(os, name, copying(getattr(os, name)))
        document.export(out, "coco", force=True)
    if renames < next(steps):
        boxview.open_dataset(tmp_path / "killed")
        assert tree(tmp_path / "killed") in (old, tree(tmp_path / "new"))
    else:
        assert renames > 8


def test_overwriting_a_link_spares_what_it_points_to(document, tmp_path):
    document.export(tmp_path / "out", "yolo", "link")
    before = tree(tmp_path / "in")
    other = boxview.open_dataset(make_yolo(tmp_path / "other"))
    picture(tmp_path / "other/images/train/a1.jpg", colour=(1, 2, 3))
    other.export(tmp_path / "out", "yolo", force=True)
    assert tree(tmp_path / "in") == before


def test_the_dataset_is_spared_under_another_spelling(document, tmp_path, monkeypatch):
    monkeypatch.setattr(destination, "sys", SimpleNamespace(platform="darwin"))
    with pytest.raises(BoxviewError, match="open dataset"):
        document.export(tmp_path / "IN/jpegimages/out", "yolo")


def test_exporting_beside_a_dataset_leaves_its_reading_settled(document, tmp_path):
    root = str(tmp_path / "in")
    stored_options.settle_reading(root, "voc", Options(voc_origin="0"))
    document.export(tmp_path / "in/out", "coco", "none")
    assert stored_options.settled_reading(root, "voc").voc_origin == "0"


@pytest.mark.parametrize("target", MAKERS)
def test_nothing_is_written_outside_the_destination(tmp_path, target):
    names = ["../up.jpg", str(tmp_path / "absolute.jpg"), "C:\\data\\..\\..\\drive.jpg", "a/.."]
    images = [{"id": n, "file_name": f, "width": 9, "height": 9} for n, f in enumerate(names)]
    boxes = [{"id": n + 1, "image_id": n, "category_id": 1, "bbox": [1, 1, 2, 2]} for n in range(4)]
    content = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "../x"}]}
    picture(tmp_path / "up.jpg"), picture(tmp_path / "absolute.jpg")
    document = boxview.open_dataset(write(tmp_path / "in/labels.json", json.dumps(content)))
    before = tree(tmp_path)
    document.export(tmp_path / "out", target, resplit={"../../train": 1})
    assert {name.split("/")[0] for name in changed_files(before, tree(tmp_path))} == {"out"}


def test_a_linked_folder_in_the_destination_is_not_followed(document, tmp_path):
    for name in ("out", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "out/labels").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(BoxviewError, match="leads outside"):
        document.export(tmp_path / "out", "yolo", force=True)
    assert tree(tmp_path / "elsewhere") == {}


def test_cancelling_at_any_step_leaves_nothing(document, tmp_path):
    before = tree(tmp_path)
    plan = plan_export(document.data, document.storage, str(tmp_path / "in"), ExportOptions("yolo"))
    for last in count():
        steps = count()
        progress = Progress(lambda *_: next(steps) == last and progress.cancel())  # noqa: B023
        try:
            plan.write(plan.destination(str(tmp_path / "new/out")), progress)
            break
        except Cancelled:
            assert tree(tmp_path) == before
    assert last > 8


@pytest.mark.parametrize("step", ["os.replace", "os.mkdir", "shutil.copyfile"])
def test_failing_at_any_step_leaves_the_old_files(document, tmp_path, monkeypatch, step):
    document.export(tmp_path / "out", "coco")
    module, name = step.split(".")
    before, real = tree(tmp_path), getattr(sys.modules[module], name)

    def failing(*arguments, **keywords):
        if next(calls) == last:
            raise OSError(28, os.strerror(28))
        return real(*arguments, **keywords)

    monkeypatch.setattr(step, failing)
    for last in count():
        calls = count()
        try:
            document.export(tmp_path / "out", "yolo", force=True)
            if next(calls) <= last:  # or else a folder was there, and the failure did not matter
                break
            before = tree(tmp_path)
        except BoxviewError as error:
            assert "Nothing was written" in str(error)
            assert tree(tmp_path) == before
    assert last > 2
