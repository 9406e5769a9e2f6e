import numpy as np
import pytest

import boxview
from boxview.document.inspection import Inspection
from tests.samples import make_voc


def test_a_refused_step_leaves_no_rows_that_listeners_never_heard_of(tmp_path):
    document = boxview.open_dataset(make_voc(tmp_path))
    editor, boxes = document.editor, document.data.boxes
    editor.add(0, (1, 1, 9, 9), 0)
    matches, rows = Inspection(document).filter("size>1"), boxes.rows_of(0)
    with pytest.raises(boxview.BoxviewError), editor.step("add"):
        editor.add([0, 1], [(2, 2, 8, 8), (3, 3, 7, 7)], 0)
        editor.class_named("")
    assert len(boxes) == len(matches.boxes)
    assert np.array_equal(boxes.rows_of(0, dead_too=True), rows)
    (row,) = editor.add(1, (4, 4, 6, 6), 0)
    assert (boxes.rows_of(1)[-1], boxes.edges[row].tolist()) == (len(boxes) - 1, [4, 4, 6, 6])
