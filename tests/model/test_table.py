"""Copies of a table share their columns until one of them changes."""

import numpy as np
import pytest

from boxview.model.boxes import BoxTable


def relabel(table, row, label):
    state = table.state(rows := np.array([row]))
    state.label[:] = label
    table.assign(rows, state)


def test_an_edit_copies_only_the_column_that_it_changes():
    table = BoxTable([0, 0], np.ones((2, 4)), [1, 2])
    twin = table.copy()
    relabel(table, 0, 7)
    relabel(twin, 1, 8)
    assert (table.label.tolist(), twin.label.tolist()) == ([7, 2], [1, 8])
    assert table.edges is twin.edges
    with pytest.raises(ValueError, match="read-only"):
        table.edges[0] = 0


def test_appending_to_a_table_leaves_its_copy_alone():
    table, one = BoxTable([0], np.ones(4), 1), BoxTable([0], np.ones(4), 2)
    table.append(one)  # which leaves room for more
    twin = table.copy()
    table.append(one)
    relabel(table, 0, 7)
    assert (table.label.tolist(), twin.label.tolist()) == ([7, 2, 2], [1, 2])
