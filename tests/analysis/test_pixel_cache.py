import os
import random
import shutil
import sqlite3
import time
from contextlib import closing

import pytest
from PIL import Image

from boxview.analysis.checks import check_pixels, pixels
from boxview.files import cache
from boxview.imaging import likeness
from boxview.imaging.unreadable import UnreadableImage
from boxview.model.progress import Progress
from tests.analysis.test_pixel_checks import SCENES, found, table_of

REPEAT = [("duplicate-image", "small.bmp")]


@pytest.fixture
def paths(tmp_path):
    """Three bitmaps, of which the last is a small copy of the first."""
    made = [tmp_path / name for name in ("a.bmp", "b.bmp", "small.bmp")]
    for path, scene, width in zip(made, (0, 1, 0), (200, 200, 160), strict=True):
        Image.open(SCENES[scene]).resize((width, 120)).save(path)
    return made


@pytest.fixture(autouse=True)
def decoded(monkeypatch):
    """Treat any file as old, and note each that is decoded."""
    monkeypatch.setattr(cache, "SETTLING_SECONDS", -60)
    seen, real = [], likeness.decode
    monkeypatch.setattr(likeness, "decode", lambda *a: seen.append(a[0]) or real(*a))
    return seen


def test_only_new_pictures_are_decoded(paths, decoded):
    assert found(paths) == REPEAT
    decoded.clear()
    assert found(paths) == found([SCENES[2], *paths]) == REPEAT
    assert decoded == [str(SCENES[2])]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda a, b: a.write_bytes(b.read_bytes()), [("duplicate-image", "b.bmp")]),
        (lambda a, b: os.replace(shutil.copy(b, f"{b}~"), a), [("duplicate-image", "b.bmp")]),
        (lambda a, b: os.truncate(a, 5000), [("unreadable-image", "a.bmp")]),
    ],
    ids=["rewritten", "replaced", "truncated"],
)
@pytest.mark.skipif(os.name != "posix", reason="Windows has no change time")
def test_a_change_is_seen_though_the_date_is_put_back(paths, change, expected):
    assert found(paths) == REPEAT
    before = paths[0].stat()
    time.sleep(0.02)  # a tick of the file system's clock
    change(*paths[:2])
    os.utime(paths[0], ns=(before.st_atime_ns, before.st_mtime_ns))
    assert found(paths) == expected


def test_a_verdict_on_a_pair_ends_with_either_picture(paths):
    assert found(paths) == REPEAT
    time.sleep(0.02)
    marked = Image.open(paths[2]).convert("RGB")
    marked.paste("magenta", (70, 50, 78, 58))  # too small to show in the sketch
    marked.save(paths[2])
    assert found(paths) == []


def test_a_picture_is_read_again_when_it_is_turned(paths):
    assert found(paths) == REPEAT
    (table := table_of(paths)).orientation[2] = 3
    assert check_pixels(table) == []


@pytest.mark.parametrize("owner, name", [(cache, "SETTLING_SECONDS"), (pixels, "PIXELS_VERSION")])
def test_young_files_and_other_versions_are_read_again(paths, decoded, monkeypatch, owner, name):
    for value in (600, 601):
        monkeypatch.setattr(owner, name, value)
        assert found(paths) == REPEAT
    assert len(decoded) == 2 * 5


@pytest.mark.parametrize("step", ["decode", "_study"])
def test_a_passing_failure_is_not_kept(paths, monkeypatch, step):
    def fail(*_):
        raise UnreadableImage("Input/output error")

    with monkeypatch.context() as patch:
        patch.setattr(likeness, step, fail)
        assert found(paths) != REPEAT
    assert found(paths) == REPEAT


def test_a_damaged_cache_only_costs_time(paths, decoded, home):
    found(paths)
    (file,) = home.rglob("*.sqlite")
    whole, dice = file.read_bytes(), random.Random(0)
    spoilt = [whole[:5000], whole[:4096].ljust(len(whole), b"\xff")]
    for place in dice.sample([i for i, byte in enumerate(whole) if byte], 12):
        spoilt.append(whole[:place] + dice.randbytes(8) + whole[place + 8 :])
    for content in spoilt:
        file.write_bytes(content)
        assert found(paths) == found(paths) == REPEAT
        decoded.clear()
        assert (found(paths), decoded) == (REPEAT, [])
    for value in ("zeroblob(288)", "NULL"):
        with closing(sqlite3.connect(file)) as database, database:
            database.execute(f"UPDATE results SET value = {value}")
        assert found(paths) == REPEAT


def test_a_cache_that_cannot_be_written_only_costs_time(paths, home):
    (home / "cache").write_text("a file in the folder's place")
    assert found(paths) == found(paths) == REPEAT


def test_a_picture_that_changes_between_two_comparisons_leaves_no_verdict(paths, monkeypatch):
    Image.open(paths[0]).resize((180, 120)).save(paths[1])
    real = likeness.Comparer.same

    def compare_and_mark(comparer, *files):
        verdict = real(comparer, *files)
        monkeypatch.setattr(likeness.Comparer, "same", real)
        time.sleep(0.02)
        marked = Image.open(paths[0]).convert("RGB")
        marked.paste("magenta", (90, 50, 100, 58))
        marked.save(paths[0])
        return verdict

    monkeypatch.setattr(likeness.Comparer, "same", compare_and_mark)
    found(paths)
    table = table_of(paths)
    assert pixels.Pictures(table).repeats(table.order, Progress()) == [(2, 1)]
