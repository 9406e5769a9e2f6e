import shutil
import subprocess

import pytest

import boxview
from boxview.document.inspection import Inspection
from boxview.document.review import Review
from boxview.document.sharing import read_colours
from boxview.model.errors import BoxviewError
from boxview.model.images import ImageTable
from tests.samples import make_yolo
from tests.stored.release import install


@pytest.fixture
def opened(tmp_path):
    (tmp_path / "set").mkdir()

    def review(*names):
        paths = [str(tmp_path / name) for name in names or ("set/a.jpg", "set/b.jpg", "far/猫.jpg")]
        return Review(str(tmp_path / "set"), ImageTable.of(paths, [(9, 9)] * len(paths)))

    return review


def test_marks_follow_their_images_when_others_come_and_go(opened, tmp_path):
    first = opened()
    first.set_reviewed([0, 1, 2])
    first.set_reviewed(1, False)
    first.flag(2, "two\nlines")
    later = opened("set/new.jpg", "far/猫.jpg", "set/b.jpg")
    assert later.reviewed.tolist() == later.flagged.tolist() == [False, True, False]
    assert (later.notes, later.progress()) == ({1: "two\nlines"}, (1, 3))
    later.unflag(1)
    again = opened()
    assert (again.reviewed.tolist(), again.flagged.any(), again.notes) == ([1, 0, 1], False, {})
    assert again.file == tmp_path / "set/.boxview/review.jsonl"


def test_two_windows_keep_each_other_s_marks(opened):
    one, two, heard = opened(), opened(), []
    one.subscribe(lambda images: heard.append(images.tolist()))
    one.set_reviewed(0)
    two.set_reviewed(1)
    one.refresh()
    assert one.reviewed.tolist() == two.reviewed.tolist() == [True, True, False]
    assert heard == [[0], [1]]


def test_damaged_lines_cost_no_other_mark(opened):
    review = opened()
    review.set_reviewed(0)
    with open(review.file, "ab") as file:
        file.write(b'[1]\n7\n\xff\n{"version": 1, "images": 3}\n{"version": 1, "revi')
    review.set_reviewed(1)
    assert opened().reviewed.tolist() == [True, True, False]


def test_a_newer_format_is_refused(opened):
    review = opened()
    review.set_reviewed(0)
    review.file.write_text('{"version": 3}\n')
    with pytest.raises(BoxviewError, match="newer boxview"):
        opened()


def test_a_mark_that_cannot_be_stored_is_not_shown(opened, home, tmp_path):
    (tmp_path / "set").chmod(0o555)
    (home / "datasets").write_text("")
    review = opened()
    with pytest.raises(BoxviewError, match="BOXVIEW_HOME"):
        review.set_reviewed(0)
    assert not review.reviewed.any()


def marks(root):
    images = boxview.open_dataset(root).images
    return {i.name: (i.reviewed, i.flagged, i.note) for i in images if i.reviewed or i.note}


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_two_people_s_reviews_merge_with_git_across_a_change_of_split(tmp_path, monkeypatch):
    def git(root, *words):
        who = "-c", "user.name=test", "-c", "user.email=test@example.com"
        subprocess.run(["git", *who, *words], cwd=root, check=True, capture_output=True)

    def commit(root):
        git(root, "add", "-A")
        git(root, "commit", "-m", "Review")

    ours, theirs = make_yolo(tmp_path / "ours"), tmp_path / "theirs"
    git(ours, "init")
    commit(ours)
    git(tmp_path, "clone", "ours", "theirs")
    document = boxview.open_dataset(ours)
    a1, a2, *_ = document.images
    document.mark([a1, a2], reviewed=True, note="first look")
    document.set_split(a1, "val")
    document.save()
    monkeypatch.setenv("BOXVIEW_HOME", str(tmp_path / "their home"))
    document = boxview.open_dataset(theirs)
    document.mark(document.images[0], flagged=True, note="Bus or van?")
    commit(ours)
    commit(theirs)
    git(theirs, "pull", "--no-rebase", "--no-edit")
    expected = {"a1.jpg": (True, True, "Bus or van?"), "a2.jpg": (True, False, "first look")}
    assert marks(theirs) == expected
    assert Inspection(boxview.open_dataset(theirs)).filter("note:VAN").images.sum() == 1


def test_the_first_mark_takes_those_of_the_release_along(tmp_path, home, monkeypatch):
    root, _ = install("review", tmp_path, home)
    before = marks(root)
    assert before and not (root / ".boxview").exists()
    document = boxview.open_dataset(root)
    document.mark(document.images[1], note="new")
    monkeypatch.setenv("BOXVIEW_HOME", str(tmp_path / "their home"))
    copy = shutil.copytree(root, tmp_path / "copy")
    assert marks(copy) == before | {"a2.jpg": (False, False, "new")}
    assert read_colours(str(copy)) == {"car": "#112233", "person": "#ffaa00"}
