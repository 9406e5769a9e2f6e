"""What users stored with 0.1.0 opens whole."""

import pytest

import boxview
from boxview.document.layers.suspicions import Suspicions
from boxview.document.review import Review
from boxview.document.saving.journal import recoveries
from boxview.document.saving.replay import Replay
from boxview.document.sharing import read_colours
from boxview.model.progress import Progress
from tests.document.layers.scene import loaded
from tests.samples import MAKERS, tree
from tests.stored.release import install


def texts(root):
    files = tree(root).items()
    return {k: v.decode() for k, v in files if v is not None and not k.endswith(".jpg")}


def assert_holds(document, expected):
    assert document.classes == expected["classes"]
    assert {
        image.name: [
            [a.label, [round(v, 1) for v in a.box.coords("xyxy")], dict(a.attributes)]
            for a in image.annotations
        ]
        for image in document.images
    } == expected["boxes"]


def test_a_save_cut_short_before_its_commit_is_rolled_back(tmp_path, home):
    root, expected = install("before-commit", tmp_path, home)
    assert texts(root)["labels/train/a1.txt"] != expected["old"]["labels/train/a1.txt"]
    assert boxview.open_dataset(root).storage.past_saves() == []
    assert texts(root) == expected["old"] and not (root / "labels/test").exists()
    assert not list(home.glob("pending/*"))


def test_a_save_cut_short_after_its_commit_stands_and_can_be_reverted(tmp_path, home):
    root, expected = install("after-commit", tmp_path, home)
    storage = boxview.open_dataset(root).storage
    assert texts(root) == expected["new"] and not list(home.glob("pending/*"))
    storage.revert_to_before(*storage.past_saves())
    assert texts(root) | {"labels/train.cache": "stale"} == expected["old"]


@pytest.mark.parametrize("name", MAKERS)
def test_a_journal_is_restored(name, tmp_path, home):
    root, expected = install(f"journal-{name}", tmp_path, home)
    document = boxview.open_dataset(root)
    (recovery,) = recoveries(document)
    assert Replay(document, recovery.pending).apply("restore").skipped == []
    assert_holds(document, expected)


@pytest.mark.parametrize("count", [1, 2])
def test_saves_are_reverted(count, tmp_path, home):
    root, expected = install("backups", tmp_path, home)
    storage = boxview.open_dataset(root).storage
    saves = storage.past_saves()
    assert [save.summary for save in saves] == ["1 box in a1.jpg", "8 boxes in 5 images, 4 classes"]
    storage.revert_to_before(saves[count - 1])
    assert texts(root) == expected["states"][-count]


@pytest.mark.parametrize("case", ["origin", "encoding", "choices"])
def test_a_dataset_is_read_as_was_settled_or_chosen(case, tmp_path, home):
    root, expected = install(case, tmp_path, home)
    assert_holds(boxview.open_dataset(root), expected)


def test_marks_colours_and_dismissed_suspects(tmp_path, home):
    root, _ = install("review", tmp_path, home)
    document = boxview.open_dataset(root)
    review = Review(str(root), document.data.images)
    assert [image.name for image in document.images] == ["a1.jpg", "a2.jpg", "a10.jpg", "b1.jpg"]
    assert review.reviewed.tolist() == [True, False, False, True]
    assert review.flagged.tolist() == [False, False, True, True]
    assert review.notes == {2: "blurred — ask again"}
    assert read_colours(str(root)) == {"car": "#112233", "person": "#ffaa00"}
    suspicions = Suspicions(loaded(document, tmp_path / "predictions"), Progress())
    assert (suspicions.dismissed_count, len(suspicions.found)) == (1, 2)
