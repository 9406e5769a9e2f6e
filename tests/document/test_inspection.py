import numpy as np

from boxview import Box, open_dataset
from boxview.document.inspection import Inspection
from tests.samples import make_yolo


def test_the_filter_sees_review_marks_edits_and_problems(tmp_path):
    document = open_dataset(make_yolo(tmp_path))
    inspection = Inspection(document)

    def images(query):
        return np.flatnonzero(inspection.filter(query).images).tolist()

    assert images("has:problem") == []
    inspection.review.set_reviewed([0, 1])
    inspection.review.flag(1)
    inspection.review.flag(2, "empty?")
    document.add(document.images[3], Box(600, 9, 700, 99), "car")
    assert images("is:unreviewed") == [2, 3]
    assert (images("is:flagged"), images("has:note")) == ([1, 2], [2])
    assert images("has:error") == images("is:edited") == [3]
    assert inspection.filter("has:error").boxes.sum() == 1
    assert images("has:warning") == []

    (problem,) = inspection.problems
    located, words = inspection.located(problem)
    assert (located.file, located.line, words) == (
        str(tmp_path / "labels/val/b1.txt"),
        None,
        "new box",
    )
    document.undo()
    assert images("has:problem") == images("is:edited") == []
