"""A dataset is moved, copied, downloaded or shared, with a save or unsaved edits in it."""

import os
import shutil

import msgspec
import pytest

import boxview
from boxview import BoxviewError
from boxview.document import stored_options
from boxview.document.saving.journal import Journal, recoveries
from boxview.document.sharing import read_colours, write_colours
from boxview.files import dataset_state
from boxview.files.stamp import LARGE_BYTES, stamp_of
from boxview.formats import registry
from boxview.formats.options import Options
from boxview.model.errors import ConflictError
from tests.document.saving.scenes import Saboteur, build, disk_full, edited, first_box
from tests.samples import boxes_of, make_coco, make_voc, make_yolo, tree, write
from tests.stored.release import install

posix = pytest.mark.skipif(os.name != "posix", reason="needs links and modes")


def cut_short(document, swaps=3):
    def due(_):
        return sum(s[0] == "replace" and str(s[1]).endswith(".new") for s in saboteur.log) > swaps

    with (saboteur := Saboteur(due, disk_full)).at_work(), pytest.raises(BoxviewError):
        document.save()


@pytest.fixture
def colleague(tmp_path_factory, monkeypatch):
    return lambda: monkeypatch.setenv("BOXVIEW_HOME", str(tmp_path_factory.mktemp("colleague")))


@pytest.mark.parametrize(
    "part",
    ["", "..", "data.yaml", "images", "labels/val", "images/val/b1.jpg", "labels/val/b1.txt"],
)
def test_whoever_opens_any_part_of_a_copy_recovers(part, tmp_path, colleague):
    old = tree(root := build(tmp_path / "here/data", "yolo"))
    cut_short(edited(root))
    mixed = tree(root)
    copy = shutil.copytree(root, tmp_path / "there/copy", copy_function=shutil.copyfile)
    assert os.fsencode(tmp_path) not in b"".join(filter(None, mixed.values()))
    colleague()
    boxview.open_dataset(copy / part)
    assert tree(copy) == old and tree(root) == mixed != old


def test_an_archive_of_a_half_saved_dataset_opens_as_it_was(tmp_path):
    old = boxes_of(boxview.open_dataset(root := make_yolo(tmp_path / "data")))
    cut_short(edited(root))
    assert boxes_of(boxview.open_dataset(shutil.make_archive(root, "zip", root))) == old


def test_a_dataset_that_is_not_recognised_half_saved_is_recovered_from_above(tmp_path, monkeypatch):
    old = tree(root := make_coco(tmp_path / "data"))
    monkeypatch.setattr(os, "link", lambda *_: disk_full())  # so the files are moved aside
    for picture in list(root.rglob("*.jpg")):
        del old[picture.relative_to(root).as_posix()]
        picture.unlink()
    cut_short(edited(root), swaps=0)
    assert boxview.open_dataset(tmp_path).format == "coco" and tree(root) == old


@posix
@pytest.mark.parametrize("way", ["dataset moved", "both moved", "through another dataset"])
def test_labels_that_lie_outside_are_recovered_too(way, tmp_path, colleague):
    top = tmp_path / "top"
    root, other = make_yolo(top / "data"), make_yolo(top / "other")
    (root / "labels").rename(top / "store")
    shutil.rmtree(other / "labels")
    for each in (root, other):
        (each / "labels").symlink_to(top / "store" if way == "dataset moved" else "../store")
    old = tree(top / "store")
    cut_short(edited(root))
    colleague()
    if way == "both moved":
        root = (top := top.rename(tmp_path / "renamed")) / "data"
    elif way == "dataset moved":
        root = root.rename(tmp_path / "data")
    boxview.open_dataset(other if way == "through another dataset" else root)
    assert tree(top / "store") == old and not (root / ".boxview").exists()


@posix
def test_labels_are_saved_and_recovered_below_a_read_only_root(tmp_path):
    root = make_voc(tmp_path / "data")
    root.chmod(0o555)
    old, document = tree(root), boxview.open_dataset(root)
    for name in ("a1.jpg", "b1.jpg"):
        document.remove(first_box(document, name))
    cut_short(document, swaps=1)
    boxview.open_dataset(root)
    assert tree(root) == old
    assert len(document.save()) == 2 and tree(root).keys() == old.keys()
    document.storage.revert_to_before(*document.storage.past_saves())
    assert tree(root) == old
    root.chmod(0o755)


@posix
@pytest.mark.parametrize("stage", ["staging", "plan", "commit"])
@pytest.mark.parametrize("way", ["../mine", "link", "{}/mine"])
def test_a_downloaded_plan_touches_nothing_outside(way, stage, tmp_path):
    root, mine = make_yolo(tmp_path / "download"), write(tmp_path / "mine/file", "mine").parent
    (mine / "empty").mkdir()
    write(mine / ".boxview-ab-0.old", "mine too")
    (root / "link").symlink_to(mine)
    before, place = tree(mine), os.fsencode(way.format(tmp_path))
    file, stamp = place + b"/file", stamp_of(str(mine / "file"))
    steps = [
        {"path": file, "old": None, "new": stamp},
        {"path": file, "old": stamp, "new": stamp},
        {"path": file, "old": None, "source": b"stolen"},
        {"path": b"data.yaml", "old": None, "source": place + b"/planted"},
    ]
    for step in steps:
        plan = {"version": 2, "token": "ab", "root": place, "targets": [step], "outside": [place]}
        plan |= {"folders": [place + b"/empty"], "stale_folders": [place + b"/empty"]}
        plan |= {"stale_files": [file], "first_home": os.fsencode(root)}
        write(root / ".boxview/save-ab" / stage, msgspec.msgpack.encode(plan))
        if stage == "plan":
            with pytest.raises(BoxviewError, match=r"outside the dataset.*delete .*save-ab"):
                boxview.open_dataset(root)
        else:
            assert boxview.open_dataset(root).storage.past_saves() == []
        assert tree(mine) == before


@pytest.mark.parametrize("content", [b"", b"\x81", msgspec.msgpack.encode({"version": 9})])
def test_a_plan_that_cannot_be_read_is_named(content, tmp_path):
    write(make_yolo(tmp_path) / ".boxview/save-ab/plan", content)
    with pytest.raises(BoxviewError, match=r"cut short.*save-ab"):
        boxview.open_dataset(tmp_path)


def test_a_save_during_reading_is_not_half_seen(tmp_path, monkeypatch):
    root, read = make_yolo(tmp_path), registry.read
    os.utime(root, (0, 0))
    saving = [other := edited(root)]

    def read_and_save(*arguments):
        source = read(*arguments)
        while saving:
            saving.pop().save()
        return source

    monkeypatch.setattr(registry, "read", read_and_save)
    assert boxes_of(boxview.open_dataset(root)) == boxes_of(other)


def rewrite_unnoticed(file, old, new):
    status = file.stat()
    write(file, file.read_bytes().replace(old, new))
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))


def test_a_large_file_conflicts_by_its_content_and_not_by_its_time(tmp_path):
    file = make_coco(tmp_path) / "annotations/instances_train.json"
    write(file, file.read_bytes() + b" " * LARGE_BYTES)
    document = boxview.open_dataset(tmp_path)
    document.remove(first_box(document))
    os.utime(file, (1e9, 1e9))
    assert document.save() == [file]
    document.remove(first_box(document))
    rewrite_unnoticed(file, b'"person"', b'"people"')
    with pytest.raises(ConflictError):
        document.save()


def test_names_that_changed_with_their_size_and_time_kept_are_a_conflict(tmp_path):
    document = boxview.open_dataset(make_yolo(tmp_path))
    document.update(first_box(document), label="bus")
    rewrite_unnoticed(tmp_path / "data.yaml", b'"bus"', b'"van"')
    with pytest.raises(ConflictError):
        document.save()


@pytest.fixture
def used(tmp_path):
    """A dataset with a save, unsaved edits, a colour and choices."""
    root = make_yolo(tmp_path / "top/data")
    if not dataset_state._is_unique(dataset_state._identity(str(root))):
        pytest.skip("this drive does not tell when a folder was made")
    names = Options.checked(names=write(root / "mine.lst", "one\ntwo\nthree\n"))
    stored_options.remember_choices(str(root), names, boxview.open_dataset(root).source.layout)
    document = boxview.open_dataset(root)
    document.remove(first_box(document))
    document.save()
    journal = Journal(document, pytest.fail)
    document.remove(first_box(document))
    journal.close(keep=True)
    write_colours(str(root), {"one": "#112233"})
    return root


def remembered(root):
    document = boxview.open_dataset(root)
    saves = [save.paths for save in document.storage.past_saves()]
    return [
        len(recoveries(document)) == 1,
        saves == [[str(root.resolve() / "labels/train/a1.txt")]],
        read_colours(str(root)) == {"one": "#112233"},
        document.classes == ["one", "two", "three"],
    ]


def test_state_follows_a_renamed_folder_but_not_a_copy(used, tmp_path):
    assert not any(remembered(shutil.copytree(used, tmp_path / "copy"))[:2])
    renamed = used.rename(used.with_name("DATA-2"))
    assert all(remembered(renamed))
    moved = renamed.parent.rename(tmp_path / "elsewhere") / renamed.name
    assert all(remembered(moved))


@pytest.mark.parametrize("copy_first", [True, False])
def test_state_stays_with_a_folder_whose_name_a_copy_took(copy_first, used):
    shutil.copytree(renamed := used.rename(used.with_name("old")), used)
    for root in (used, renamed) if copy_first else (renamed, used):
        assert all(remembered(root)) if root == renamed else not any(remembered(root)[:2])


def test_state_stays_with_a_dataset_that_is_restored_in_place(used, tmp_path):
    shutil.copytree(used, tmp_path / "spare")
    shutil.rmtree(used)
    assert all(remembered(shutil.copytree(tmp_path / "spare", used)))


def test_a_new_folder_that_gets_the_old_inode_starts_afresh(used):
    shutil.rmtree(used)
    assert not any(remembered(make_yolo(used.with_name("new"))))


@posix
def test_state_is_found_by_another_letter_case(used, monkeypatch):
    """As on macOS, where the other spelling leads there and is no link."""
    known, spelled = dataset_state.dataset_folder(str(used)), used.with_name("DATA")
    if not spelled.exists():
        spelled.symlink_to(used)
    monkeypatch.setattr(os.path, "realpath", os.path.abspath)
    assert (
        dataset_state.dataset_folder(str(spelled))
        == known
        == dataset_state.dataset_folder(str(used))
    )


def test_a_backup_of_the_first_release_follows_a_renamed_folder(tmp_path, home, used):
    root, expected = install("backups", tmp_path / "case", home)
    boxview.open_dataset(root)
    shutil.copytree(renamed := root.rename(root.with_name("renamed")), root)
    storage = boxview.open_dataset(renamed).storage
    storage.revert_to_before(storage.past_saves()[-1])
    assert (renamed / "data.yaml").read_text() == expected["states"][0]["data.yaml"]
    assert (root / "data.yaml").read_text() != expected["states"][0]["data.yaml"]
