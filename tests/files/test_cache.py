"""The cache of large datasets gives what the files hold now, or is not used."""

import os
import pickle
import struct
import zlib
from pathlib import Path

import pytest

import boxview
from boxview.files import cache, workers
from boxview.formats import image_table
from boxview.formats.codecs.coco import read
from boxview.formats.sources import reading
from tests.samples import MAKERS, boxes_of, picture


@pytest.fixture
def reads(monkeypatch):
    """Treat any dataset as large and old, and note each label or image file that is read."""
    monkeypatch.setattr(image_table, "FILES_PER_TASK", 1)
    monkeypatch.setattr(image_table, "FEWEST_TASKS", 1)
    monkeypatch.setattr(read, "CACHED_ABOVE", 0)
    monkeypatch.setattr(cache, "SETTLING_SECONDS", -60)
    monkeypatch.setattr(workers, "_usable_cores", lambda: 1)
    seen = []
    for owner, name in (
        (image_table, "read_header"),
        (reading, "read_stamped"),
        (read, "link"),
    ):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, real=real: seen.append(a[0]) or real(*a))
    return seen


def contents(root):
    document = boxview.open_dataset(root)
    return boxes_of(document), [image.size for image in document.images], document.problems


def without_cache(root, tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BOXVIEW_HOME", str(tmp_path / "other home"))
        return contents(root)


def rewrite_keeping_size_and_date(path, data):
    before = path.stat()
    assert len(data) == before.st_size
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        path.write_bytes(data)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("name", MAKERS)
def test_a_second_opening_reads_no_file_and_can_still_save(name, tmp_path, reads):
    root = MAKERS[name](tmp_path / "set")
    first = contents(root)
    assert reads
    reads.clear()
    assert contents(root) == first
    document = boxview.open_dataset(root)
    assert not reads
    document.remove(document.images[0].annotations[0])
    document.save()
    assert boxes_of(boxview.open_dataset(root)) == boxes_of(document) != first[0]


@pytest.mark.parametrize("name", MAKERS)
def test_a_label_changed_behind_its_old_size_and_date_is_read_again(name, tmp_path, reads):
    root = MAKERS[name](tmp_path / "set")
    first = contents(root)
    document = boxview.open_dataset(root)
    path = type(root)(document.source.label_file(0))
    text = path.read_bytes()
    at = max(text.find(b"<xmin>"), text.find(b'"bbox"'), text.find(b"0.") + 2)
    if name == "coco":
        at = text.find(b'"bbox"')
    at = next(i for i in range(at, len(text)) if text[i : i + 1].isdigit())
    digit = b"3" if text[at : at + 1] != b"3" else b"4"
    rewrite_keeping_size_and_date(path, text[:at] + digit + text[at + 1 :])
    assert first != contents(root) == without_cache(root, tmp_path)


@pytest.mark.parametrize("name", MAKERS)
@pytest.mark.parametrize("change", ["resized", "removed", "added"])
def test_changed_images_are_noticed(name, change, tmp_path, reads):
    root = MAKERS[name](tmp_path / "set")
    contents(root)
    path = boxview.open_dataset(root).images[0].path
    if change == "removed":
        path.unlink()
    else:
        picture(path if change == "resized" else path.with_name("a0.jpg"), (33, 77))
    images = boxview.open_dataset(root).data.images
    assert ([0, 0] if change == "removed" else [33, 77]) in images.stored_size.tolist()
    assert contents(root) == without_cache(root, tmp_path)


@pytest.mark.parametrize("name", ["yolo", "voc"])
def test_a_label_changed_just_after_its_reading_is_read_again(name, tmp_path, reads, monkeypatch):
    root = MAKERS[name](tmp_path / "set")
    read_stamped = reading.read_stamped

    def read_then_change(path, *rest):
        text, stamp = read_stamped(path, *rest)
        if text:
            rewrite_keeping_size_and_date(Path(path), text.replace(b"5", b"4"))
        return text, stamp

    with monkeypatch.context() as patch:
        patch.setattr(reading, "read_stamped", read_then_change)
        first = contents(root)
    assert first != contents(root) == without_cache(root, tmp_path)


def test_files_that_have_only_just_changed_are_not_kept(tmp_path, reads, monkeypatch, home):
    monkeypatch.setattr(cache, "SETTLING_SECONDS", 600)
    contents(MAKERS["yolo"](tmp_path))
    assert not list(home.glob("cache/labels/*/*"))


@pytest.mark.parametrize("damage", ["cut", "flipped", "program"])
def test_a_damaged_entry_is_ignored(damage, tmp_path, reads, home):
    root = MAKERS["voc"](tmp_path / "set")
    first = contents(root)

    class Program:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    entries = list(home.glob("cache/labels/*/*"))
    for entry in entries:
        data, body = entry.read_bytes(), pickle.dumps(Program())
        damaged = {
            "cut": data[:-9],
            "flipped": data.replace(b"car", b"cab"),
            "program": data[:32] + struct.pack("<IIQ", zlib.crc32(body), 1, len(body)) + body,
        }
        entry.write_bytes(damaged[damage])
    assert entries
    assert contents(root) == first
    assert not (tmp_path / "ran").exists()


def test_the_oldest_datasets_leave_a_full_cache(tmp_path, reads, monkeypatch, home):
    contents(MAKERS["yolo"](tmp_path / "old"))
    old = set(home.glob("cache/labels/*"))
    monkeypatch.setattr(cache, "MOST_BYTES", 1)
    contents(MAKERS["yolo"](tmp_path / "new"))
    assert old
    assert not old & set(home.glob("cache/labels/*"))
