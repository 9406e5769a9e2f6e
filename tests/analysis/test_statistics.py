import numpy as np
import pytest

from boxview.analysis.query import Filter
from boxview.analysis.statistics import cell_terms, statistics
from tests.analysis.building import dataset, random_dataset


@pytest.mark.parametrize("query", ["", "class:car,bus width>9"])
def test_every_bar_counts_what_its_filter_selects(query):
    data = random_dataset(1)
    data.boxes.alive[::7] = False
    filter_ = Filter(data)
    kept = filter_.run(query)
    figures = statistics(data, kept)
    charts = (
        *(figures.classes, figures.splits, figures.sizes, figures.aspects),
        *(figures.boxes_per_image, figures.image_sizes),
    )
    for chart in charts:
        assert chart.bars
        for bar in chart.bars:
            matches = filter_.run(bar.terms)
            both = (
                matches.boxes & kept.boxes
                if chart.counts == "box"
                else matches.images & kept.images
            )
            assert both.sum() == bar.count, bar
    for (row, column), count in np.ndenumerate(figures.centres):
        assert (filter_.run(cell_terms(row, column)).boxes & kept.boxes).sum() == count
    assert sum(bar.count for bar in figures.sizes.bars) == figures.boxes == kept.boxes.sum()


def test_classes_by_split_follow_the_order_of_classes():
    box = (0, 0, 9, 9)
    data = dataset({"train/a.jpg": [(0, box), (0, box)], "val/b.jpg": [(2, box)], "val/c.jpg": []})
    data.classes = data.classes.reordered([2, 0, 1])
    figures = statistics(data)
    assert [bar.label for bar in figures.classes.bars] == ["person", "car", "bus"]
    assert figures.class_by_split.tolist() == [[0, 1], [2, 0], [0, 0]]
    assert (figures.images, figures.boxes, figures.empty_images) == (3, 3, 1)


def test_no_boxes_and_no_classes():
    figures = statistics(dataset({"a.jpg": []}, classes=()))
    assert figures.sizes.bars == figures.classes.bars == []
    assert [(bar.label, bar.count) for bar in figures.boxes_per_image.bars] == [("0", 1)]
