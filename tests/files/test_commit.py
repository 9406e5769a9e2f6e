"""Writes, moves, copies and removals: all or nothing, and taken back by a revert."""

import itertools
import os
import random
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from boxview import BoxviewError
from boxview.files import backups
from boxview.files.commit import Copy, Create, Move, Remove, Write
from boxview.files.exports import commit_export
from boxview.files.plan import recover
from boxview.files.revert import revert_to_before
from boxview.files.saves import commit_save
from boxview.files.splicing import Splice
from boxview.files.stamp import stamp_of
from boxview.model.errors import ConflictError
from tests.document.saving.scenes import Saboteur, disk_full
from tests.samples import tree, write

posix = pytest.mark.skipif(os.name != "posix", reason="needs links")
NAMES = [f"{folder}/{name}" for folder in ("a", "b", "c/d") for name in "xyz"]


def files(root, hidden=False):
    found = tree(root).items()
    return {k: v for k, v in found if v is not None and (hidden or ".boxview/removed" not in k)}


def filled(root, names=NAMES[:5]):
    for name in names:
        write(root / name, name)
    return root


def random_save(root, original, chance):
    """Return some operations, and the files as they must then be."""
    now = files(root)
    leaving = chance.sample(sorted(now), chance.randint(min(1, len(now)), len(now)))
    after = {name: data for name, data in now.items() if name not in leaving}
    free, operations = [name for name in NAMES if name not in after], []
    chance.shuffle(free)
    for name in leaving:
        path, data, way = str(root / name), now[name], chance.random()
        if way < 0.3:
            operations.append(Remove(path) if way < 0.15 else Write(path, stamp_of(path), None))
            continue
        if way < 0.6:
            operations.append(Write(path, stamp_of(path), [Splice(1, 1, b"+")]))
            data = data[:1] + b"+" + data[1:]
        target = name if way < 0.45 and name in free else free[0]
        free.remove(target)
        after[target] = data
        operations += [] if target == name else [Move(path, str(root / target))]
    for name in free[: chance.randint(1, 2)]:
        copied = chance.random() < 0.5
        path, after[name] = str(root / name), b"picture" if copied else b"new"
        operations.append(Copy(str(original), path) if copied else Create(path, lambda: [b"new"]))
    chance.shuffle(operations)
    return operations, after


def commit(root, operations, summary):
    return commit_save(root, operations, summary) if summary else commit_export(root, operations)


def revert(root, count):
    revert_to_before(str(root), backups.past_saves(str(root))[count - 1], lambda _: [])


@pytest.mark.parametrize("seed", range(25))
def test_random_saves_do_what_they_say_and_are_reverted(seed, tmp_path):
    root, original = filled(tmp_path / "data"), write(tmp_path / "original", "picture")
    chance, states = random.Random(seed), [files(root)]
    for _ in range(3):
        operations, after = random_save(root, original, chance)
        commit_save(str(root), operations, "save")
        assert files(root) == after
        states.append(after)
    for _ in range(3):
        count = chance.randint(1, len(backups.past_saves(str(root))))
        revert(root, count)
        assert files(root) == states[-1 - count]
        if len(backups.past_saves(str(root))) == len(states):  # or else it changed nothing
            states.append(files(root))


def forced_export(root, original, _):
    operations = [Remove(str(root / name)) for name in ("a", "a/x", "b/y", "absent")]
    operations += [Copy(str(original), str(root / name)) for name in ("a/z", "c/d/x", "b/z")]
    operations += [Create(str(root / name), lambda: [b"new"]) for name in ("a/x", "b/y", "top")]
    copies = dict.fromkeys(("a/z", "c/d/x", "b/z"), b"picture")
    return operations, {"b/x": b"b/x", **copies, **dict.fromkeys(("a/x", "b/y", "top"), b"new")}


@pytest.mark.parametrize("seed", [None, 1, 2])
def test_cut_short_at_each_step_and_recovered_by_another_user(seed, tmp_path, monkeypatch):
    original, outcomes = write(tmp_path / "original", "picture"), []
    for step in itertools.count():
        root = filled(tmp_path / str(step))
        old = tree(root)
        plan = forced_export if seed is None else random_save
        operations, new = plan(root, original, random.Random(seed))
        with Saboteur(step.__le__, disk_full).at_work() as saboteur, suppress(BoxviewError):
            commit(str(root), operations, seed and "save")
        root = root.rename(tmp_path / f"moved-{step}")
        with monkeypatch.context() as patch:
            patch.setenv("BOXVIEW_HOME", str(tmp_path / "colleague"))
            with Saboteur((step % 9).__le__, disk_full).at_work(), suppress(BoxviewError):
                recover([str(root)])
            recover([str(root / "b")])
        outcomes.append(tree(root) == old)
        assert outcomes[-1] or files(root) == new, saboteur.log[step]
        if len(saboteur.log) <= step:
            break
    assert outcomes == sorted(outcomes, reverse=True) and set(outcomes) == {True, False}


def test_a_picture_is_never_destroyed_by_a_save(tmp_path):
    root, original = filled(tmp_path / "data", ["a.jpg"]), write(tmp_path / "b.jpg", "added")
    picture, parked = str(root / "a.jpg"), root / ".boxview/removed"
    commit_save(str(root), [Remove(picture), Copy(str(original), picture)], "swap")
    assert (parked / "a.jpg").read_bytes() == b"a.jpg"
    revert(root, 1)
    assert files(root, hidden=True) == {"a.jpg": b"a.jpg", ".boxview/removed/a-2.jpg": b"added"}


def test_reverting_a_removal_leaves_nothing_behind(tmp_path):
    before = tree(filled(tmp_path))
    commit_save(str(tmp_path), [Remove(str(tmp_path / "a/x"))], "remove")
    revert(tmp_path, 1)
    assert tree(tmp_path) == before


@pytest.mark.parametrize("summary", ["save", None])
def test_a_path_that_is_taken_stops_all(summary, tmp_path):
    before, taken = tree(filled(tmp_path)), str(tmp_path / "b/x")
    intruders = [Create(taken, list), Copy(str(tmp_path / "a/x"), taken)]
    for operation in intruders + [Move(str(tmp_path / "a/x"), taken)] * bool(summary):
        with pytest.raises(ConflictError) as caught:
            commit(str(tmp_path), [Create(str(tmp_path / "n/ew"), list), operation], summary)
        assert caught.value.paths == [taken] and tree(tmp_path) == before


@pytest.mark.parametrize("links", [(), (os.symlink, os.link)])
def test_a_failed_export_leaves_not_even_its_folder(links, tmp_path):
    with pytest.raises(BoxviewError, match=r"No such file.*gone\.jpg.*Nothing was written"):
        out = tmp_path / "new/out"
        commit_export(str(out), [Copy(str(tmp_path / "gone.jpg"), str(out / "a/b.jpg"), links)])
    assert tree(tmp_path) == {}


@posix
def test_an_export_stays_in_its_folder(tmp_path):
    out, other = filled(tmp_path / "out"), filled(tmp_path / "other")
    (out / "link").symlink_to(other)
    before = tree(other)
    for name in ("link/new", "fresh/../../other/new"):
        with pytest.raises(BoxviewError, match="outside"):
            commit_export(str(out), [Create(f"{out}/{name}", list)])
    commit_export(str(out), [Remove(str(out / "link")), Create(str(out / "link/new"), list)])
    assert tree(other) == before and tree(out / "link") == {"new": b""}


def test_work_done_on_a_killed_export_is_kept(tmp_path):
    old = files(filled(tmp_path))
    operations = [Remove(str(tmp_path / "a")), Create(str(tmp_path / "a/new"), list)]
    saboteur = Saboteur(lambda _: any("commit'" in str(s) for s in saboteur.log), disk_full)
    with saboteur.at_work(), pytest.raises(BoxviewError, match="come back"):
        commit_export(str(tmp_path), operations)
    os.utime(write(tmp_path / "a/mine", "work"), (4e9, 4e9))
    recover([str(tmp_path)])
    assert files(tmp_path) == old and (tmp_path / ".boxview/removed/a/mine").exists()


@pytest.mark.skipif(not os.access("/dev/shm", os.W_OK), reason="needs a second drive")
def test_a_move_to_another_drive(tmp_path):
    other = Path(tempfile.mkdtemp(dir="/dev/shm"))
    try:
        before = tree(filled(tmp_path))
        commit_save(str(tmp_path), [Move(str(tmp_path / "a/x"), str(other / "x"))], "move")
        assert tree(other) == {"x": b"a/x"} and not (tmp_path / "a/x").exists()
        revert(tmp_path, 1)
        assert (tree(tmp_path), tree(other)) == (before, {})
    finally:
        shutil.rmtree(other)


def test_parked_files_never_share_a_name(tmp_path):
    filled(tmp_path, ["a.jpg", "a-2.jpg", ".boxview/removed/a.jpg"])
    contents = sorted(files(tmp_path, hidden=True).values())
    commit_save(
        str(tmp_path), [Remove(str(tmp_path / name)) for name in ("a.jpg", "a-2.jpg")], "remove"
    )
    assert sorted(tree(tmp_path / ".boxview/removed").values()) == contents
