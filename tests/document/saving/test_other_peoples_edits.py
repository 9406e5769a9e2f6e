"""Files that change on disk while a dataset is open."""

import os

import pytest
from click.testing import CliRunner

import boxview
from boxview import Box, BoxviewError
from boxview.cli import check as check_command
from boxview.document import storage
from boxview.document.saving.outside import look_for_changes, reload_files, reopen
from boxview.files.saves import commit_save
from boxview.files.stamp import LARGE_BYTES
from boxview.model.errors import ConflictError
from tests.document.saving.scenes import first_box, image_named
from tests.samples import MAKERS, boxes_of, make_coco, make_voc, make_yolo, picture, tree, write

each_format = pytest.mark.parametrize("name", MAKERS)
per_image = pytest.mark.parametrize("name", ["yolo", "voc"])
MINE, THEIRS = (110, 110, 310, 230), (330, 250, 570, 430)
CAR, BUS = ("car", (100, 100, 300, 220)), ("bus", (320, 240, 560, 420))


def they_move(root, image="a1.jpg", place=1, edges=THEIRS):
    other = boxview.open_dataset(root)
    other.update(image_named(other, image).annotations[place], box=Box(*edges))
    (file,) = other.save()
    return str(file)


def with_my_edits(root):
    document = boxview.open_dataset(root)
    document.update(first_box(document), box=Box(*MINE))
    document.remove(first_box(document, "b1.jpg"))
    return document


@each_format
def test_a_save_names_the_changed_file_and_writes_nothing(name, tmp_path):
    document = with_my_edits(MAKERS[name](tmp_path))
    file = they_move(tmp_path)
    before = tree(tmp_path)
    with pytest.raises(ConflictError) as caught:
        document.save()
    assert caught.value.paths == [file] and file in str(caught.value)
    assert tree(tmp_path) == before and document.modified


@pytest.mark.parametrize("deed", ["same size and time", "removed", "created"])
def test_quiet_changes_are_caught(deed, tmp_path):
    file = make_yolo(tmp_path) / "labels/train/a1.txt"
    status, text = file.stat(), file.read_bytes()
    if deed == "created":
        file.unlink()
    document = boxview.open_dataset(tmp_path)
    document.add(image_named(document, "a1.jpg"), Box(*MINE), "car")
    if deed == "removed":
        file.unlink()
    else:
        file.write_bytes(b"2" + text[1:])
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    before = tree(tmp_path)
    with pytest.raises(ConflictError, match=r"a1\.txt"):
        document.save()
    assert tree(tmp_path) == before


@per_image
def test_changes_elsewhere_and_mere_touches_are_no_obstacle(name, tmp_path):
    document = with_my_edits(MAKERS[name](tmp_path))
    they_move(tmp_path, "a2.jpg", 0)
    os.utime(document.source.label_file(0), ns=(1, 1))
    document.save()
    boxes = boxes_of(boxview.open_dataset(tmp_path))
    assert boxes["a2.jpg"] == [("person", THEIRS)] and boxes["a1.jpg"][0] == ("car", MINE)


def test_a_command_refuses_too(tmp_path, monkeypatch):
    file = write(make_yolo(tmp_path) / "labels/train/a2.txt", "2 .5 .5 .2 .2\n" * 2)
    fix = check_command.apply_certain_fixes

    def fix_while_a_script_writes(document):
        fixed = fix(document)
        write(file, "1 .5 .5 .2 .2\n")
        return fixed

    monkeypatch.setattr(check_command, "apply_certain_fixes", fix_while_a_script_writes)
    result = CliRunner().invoke(check_command.check, [str(tmp_path), "--fix"])
    assert isinstance(result.exception, ConflictError) and result.exception.paths == [str(file)]
    assert file.read_text() == "1 .5 .5 .2 .2\n"


def test_a_class_number_is_never_written_under_an_outdated_list(tmp_path):
    document, other = (boxview.open_dataset(make_yolo(tmp_path)) for _ in range(2))
    other.editor.reorder_classes([2, 1, 0])
    other.save()
    document.add(image_named(document, "a10.jpg"), Box(*MINE), "car")
    with pytest.raises(ConflictError, match=r"data\.yaml"):
        document.save()
    reopen(document)[0].save()
    assert boxes_of(boxview.open_dataset(tmp_path))["a10.jpg"] == [("car", MINE)]


def test_renumbering_notices_rows_that_it_has_not_seen(tmp_path):
    document = boxview.open_dataset(make_yolo(tmp_path))
    document.rename_class("car", "bus")
    write(tmp_path / "labels/train/a10.txt", "2 .5 .5 .25 .25\n")
    with pytest.raises(ConflictError, match=r"a10\.txt"):
        document.save()
    reopen(document)[0].save()
    assert boxes_of(boxview.open_dataset(tmp_path))["a10.jpg"][0][0] == "person"


@each_format
@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ("keep_mine", [("car", MINE), BUS]),
        ("keep_theirs", [CAR, ("bus", THEIRS)]),
        (None, [("car", MINE), ("bus", THEIRS)]),
    ],
)
def test_reopening_settles_a_conflict(name, choice, expected, tmp_path):
    document = with_my_edits(MAKERS[name](tmp_path))
    file = they_move(tmp_path)
    assert look_for_changes(document).conflicting(document) == [file]
    fresh, outcome = reopen(document, **({choice: [file]} if choice else {}))
    fresh.save()
    boxes = boxes_of(boxview.open_dataset(tmp_path))
    assert boxes["a1.jpg"] == expected and len(boxes["b1.jpg"]) == 2
    assert outcome.skipped == []


def test_a_file_too_large_to_hold_in_memory(tmp_path):
    file = make_coco(tmp_path) / "annotations" / "instances_train.json"
    write(file, file.read_bytes() + b" " * LARGE_BYTES)
    document = with_my_edits(tmp_path)
    they_move(tmp_path)
    they_move(tmp_path, "a2.jpg", 0)
    theirs = file.read_bytes()
    with pytest.raises(ConflictError):
        document.save()
    assert not look_for_changes(document).can_overwrite(document)
    fresh, _ = reopen(document, keep_mine=[str(file)])
    fresh.save()
    boxes = boxes_of(boxview.open_dataset(tmp_path))
    assert boxes["a1.jpg"] == [("car", MINE), BUS] and boxes["a2.jpg"] == [("person", THEIRS)]
    fresh.storage.revert_to_before(fresh.storage.past_saves()[0])
    assert file.read_bytes() == theirs


def test_keeping_their_list_of_names_keeps_my_boxes(tmp_path):
    document = boxview.open_dataset(make_yolo(tmp_path))
    document.rename_class("bus", "coach")
    document.add(image_named(document, "a10.jpg"), Box(*MINE), "tram")
    names = tmp_path / "data.yaml"
    write(names, names.read_text().replace("car", "auto"))
    document.update(first_box(document), box=Box(*MINE))
    assert look_for_changes(document).conflicting(document) == [str(names)]
    fresh, _ = reopen(document, keep_theirs=[str(names)])
    assert fresh.classes == ["auto", "bus", "person", "tram"]
    assert boxes_of(fresh)["a1.jpg"][0] == ("auto", MINE)


@per_image
def test_overwriting_is_exact_and_can_be_reverted(name, tmp_path):
    document = with_my_edits(MAKERS[name](tmp_path))
    original, file = tree(tmp_path), they_move(tmp_path)
    theirs = tree(tmp_path)
    assert look_for_changes(document).can_overwrite(document)
    document.storage.save(overwrite=[file])
    assert boxes_of(boxview.open_dataset(tmp_path)) == boxes_of(document)
    while document.undo():
        pass
    document.save()
    assert tree(tmp_path) == original
    document.storage.revert_to_before(document.storage.past_saves()[1])
    assert tree(tmp_path) == theirs


@per_image
def test_reloading_one_file_keeps_the_other_edits_and_their_history(name, tmp_path):
    root = MAKERS[name](tmp_path)
    document = with_my_edits(root)
    document.add(image_named(document, "a2.jpg"), Box(*MINE), "car")
    document.undo()
    they_move(root, "a2.jpg", 0)
    theirs, changes = tree(root), look_for_changes(document)
    assert changes.conflicting(document) == []
    read, first = document.source.dataset, document.source.dataset.boxes.record.tolist()
    assert reload_files(document, changes, changes.files)
    assert read.boxes.alive.all() and read.boxes.record.tolist() == first
    assert boxes_of(document)["a2.jpg"] == [("person", THEIRS)]
    assert look_for_changes(document).files == [] and not document.redo()
    document.update(first_box(document, "a2.jpg"), label="bus")
    document.save()
    assert boxes_of(boxview.open_dataset(root)) == boxes_of(document)
    while document.undo():
        pass
    document.save()
    assert tree(root) == theirs


def test_a_new_label_file_is_noticed(tmp_path):
    picture(make_yolo(tmp_path) / "images/val/b2.jpg")
    document = boxview.open_dataset(tmp_path)
    write(tmp_path / "labels/val/b2.txt", "1 .5 .5 .5 .5\n")
    changes = look_for_changes(document)
    assert reload_files(document, changes, changes.files)
    assert boxes_of(document)["b2.jpg"] == [("bus", (160, 120, 480, 360))]


def test_a_reload_that_fails_leaves_the_file_guarded(tmp_path):
    document = with_my_edits(make_voc(tmp_path))
    file = tmp_path / "Annotations/a1.xml"
    write(file, file.read_text().replace("bus", "a class of their own"))
    changes = look_for_changes(document)
    assert not reload_files(document, changes, changes.files)
    with pytest.raises(BoxviewError, match=r"a1\.xml"):
        document.save()


def test_undo_never_takes_a_class_from_under_reloaded_boxes(tmp_path):
    document = boxview.open_dataset(make_yolo(tmp_path))
    document.add(image_named(document, "a10.jpg"), Box(*MINE), "tram")
    document.save()
    write(tmp_path / "labels/train/a2.txt", "3 .5 .5 .5 .5\n")
    changes = look_for_changes(document)
    assert reload_files(document, changes, changes.files)
    while document.undo():
        pass
    assert first_box(document, "a2.jpg").label == "tram"


def merge_the_first_class(root):
    document = boxview.open_dataset(root)
    document.rename_class("car", "bus")
    document.save()


def test_a_renumbering_that_wins_the_race_to_save_is_a_conflict(tmp_path, monkeypatch):
    document = boxview.open_dataset(make_yolo(tmp_path))
    document.add(image_named(document, "a10.jpg"), Box(1, 2, 30, 40), "bus")

    def overtaken(*arguments, **options):
        monkeypatch.setattr(storage, "commit_save", commit_save)
        merge_the_first_class(tmp_path)
        return commit_save(*arguments, **options)

    monkeypatch.setattr(storage, "commit_save", overtaken)
    with pytest.raises(ConflictError, match=r"data\.yaml"):
        document.save()


@pytest.mark.parametrize("saved_since", [False, True])
def test_a_renumbering_is_not_reverted_under_labels_written_since(saved_since, tmp_path):
    merge_the_first_class(make_yolo(tmp_path))
    os.utime(write(tmp_path / "labels/train/a10.txt", "1 .5 .5 .1 .1\n" * 2), (4e9, 4e9))
    document = boxview.open_dataset(tmp_path)
    if saved_since:
        document.remove(first_box(document, "a10.jpg"))
        document.save()
    before = tree(tmp_path)
    with pytest.raises(BoxviewError, match=r"a10\.txt was changed outside"):
        document.storage.revert_to_before(document.storage.past_saves()[-1])
    assert tree(tmp_path) == before


def test_a_box_does_not_come_back_under_a_colleagues_numbering(tmp_path, monkeypatch):
    document = boxview.open_dataset(root := make_yolo(tmp_path / "data"))
    document.remove(first_box(document, "a2.jpg"))
    document.save()
    with monkeypatch.context() as patch:
        patch.setenv("BOXVIEW_HOME", str(tmp_path / "colleague"))
        merge_the_first_class(root)
    fresh = boxview.open_dataset(root).storage
    with pytest.raises(BoxviewError, match="renumbered elsewhere"):
        fresh.revert_to_before(*fresh.past_saves())
