import numpy as np
import pytest
from msgspec.structs import replace

from boxview.analysis.checks import Problems, Subject
from boxview.analysis.checks.class_names import similar_class_names
from boxview.analysis.checks.overlaps import near_twins
from boxview.analysis.query import Filter
from boxview.model import geometry
from boxview.model.boxes import BoxTable
from boxview.model.classes import ClassTable
from boxview.model.images import ImageFlag
from boxview.model.problem import Problem
from tests.analysis.building import dataset, random_dataset


def kinds(data, **facts):
    return [(problem.kind, problem.severity) for problem in Problems(Subject(data, **facts))]


@pytest.mark.parametrize(
    ("edges", "expected"),
    [
        ((-0.004, 0, 640.0003, 481), []),
        ((0, 0, 4, 4), []),
        ((600, 0, 654, 50), [("out-of-bounds", "warning")]),
        ((-9, 0, 650, 50), [("out-of-bounds", "error")]),
        ((-90, -90, -10, -10), [("out-of-bounds", "error")]),
        ((5, 5, 5, 50), [("empty-box", "error")]),
        ((50, 5, 5, 50), [("inverted-box", "error")]),
        ((5, 5, 6, 50), [("tiny-box", "warning")]),
        ((5, 5, 8, 8), [("tiny-box", "warning")]),
    ],
)
def test_single_boxes(edges, expected):
    assert kinds(dataset({"a.jpg": [(0, edges)]})) == expected


def test_twins_are_reported_once_against_the_first():
    box, near, far = (0, 0, 100, 100), (0, 0, 100, 95), (0, 0, 100, 89)
    data = dataset(
        {"a.jpg": [(0, box), (0, near), (0, box), (0, far)], "b.jpg": [(0, box), (1, box)]}
    )
    assert [(problem.kind, problem.rows) for problem in Problems(Subject(data))] == [
        ("conflicting-box", (5, 4)),
        ("duplicate-box", (1, 0)),
        ("duplicate-box", (2, 0)),
    ]


@pytest.mark.parametrize("seed", range(5))
def test_the_sweep_finds_what_comparing_all_pairs_does(seed):
    boxes = random_dataset(seed).boxes
    close = geometry.iou(boxes.edges[:, None], boxes.edges[None]) >= 0.95
    expected = np.argwhere(np.triu(close & (boxes.image[:, None] == boxes.image), 1)).tolist()
    pairs = np.column_stack(near_twins(boxes.image, boxes.edges))
    assert expected
    assert sorted(np.sort(pairs).tolist()) == expected


@pytest.mark.parametrize("spread", [0, 300])
def test_a_crowd_costs_no_square_and_loses_no_pair(monkeypatch, spread):
    random, compared, iou = np.random.default_rng(0), [], geometry.iou
    corners = random.uniform(0, spread, (8000, 2))
    edges = np.hstack([corners, corners + np.exp(random.uniform(0, 8, (8000, 2)))])
    edges[1::2] = edges[::2] + random.uniform(-0.02, 0.02, (4000, 4)) * np.tile(
        geometry.extents(edges[::2]), 2
    )
    monkeypatch.setattr(geometry, "iou", lambda a, b: compared.append(len(a)) or iou(a, b))
    pairs = np.sort(np.column_stack(near_twins(np.zeros(8000, int), edges)))
    assert sum(compared) < 100 * len(edges)
    found = set(map(tuple, pairs[pairs[:, 0] < 400].tolist()))
    close = np.triu(iou(edges[:400, None], edges[None]) >= 0.95, 1)
    assert len(found) > 50 and found == set(map(tuple, np.argwhere(close).tolist()))


def test_a_heap_of_equal_boxes_leaves_one():
    data = dataset({"a.jpg": [(0, (0, 0, 50, 50))] * 3000})
    (group,) = Problems(Subject(data)).groups
    assert group.findings.rows.tolist() == list(range(1, 3000))


def test_a_number_is_unknown_only_where_classes_have_names():
    data = dataset({"a.jpg": [(1, (0, 0, 50, 50))]})
    car, bus, _ = data.classes.entries
    data.classes = ClassTable((car, replace(bus, name="7", number=7, named=False)))
    assert kinds(data, lists_classes=False) == []
    problems = Problems(Subject(data))
    assert [problem.kind for problem in problems] == ["unknown-class"]
    data.classes = data.classes.renamed(1, "Car")
    problems.update(np.array([], dtype=int))
    assert [problem.kind for problem in problems] == ["similar-class-names"]


def test_a_made_up_size_raises_no_false_alarm():
    data = dataset({"a.jpg": [(0, (0, 0, 2000, 50)), (0, (0, 0, 1, 1))]})
    data.images.flags[0] = ImageFlag.NOMINAL_SIZE
    assert kinds(data) == [("tiny-box", "warning")]
    assert kinds(data, normalized=True) == [("out-of-bounds", "error")]


def test_sizes_and_rotation():
    data = dataset({name: [] for name in ("resized.jpg", "turned.jpg", "stored.jpg", "gone.jpg")})
    data.images.stored_size[:] = (320, 240), (480, 640), (640, 480), (0, 0)
    data.images.orientation[:] = 1, 6, 6, 1
    data.images.flags[2:] = ImageFlag.STORED_FRAME, ImageFlag.MISSING
    assert [(p.kind, p.severity, p.image) for p in Problems(Subject(data))] == [
        ("size-mismatch", "error", "resized.jpg"),
        ("exif-rotation", "error", "stored.jpg"),
        ("exif-rotation", "warning", "turned.jpg"),
    ]


def test_an_unlabelled_split_is_one_problem():
    data = dataset({"train/a.jpg": [], "train/b.jpg": []} | {f"test/{i}.jpg": [] for i in range(9)})
    data.images.labelled[1:] = False
    single, split = Problems(Subject(data))
    assert single.image == "b.jpg"
    assert "9 images in test" in split.message


@pytest.mark.parametrize(
    "names",
    [
        "car|Car",
        "stop sign|stop_sign",
        "bus|buses",
        "person|persn",
        "person|preson",
        "a|a",
        "t1|T_1",
    ],
)
def test_similar_names(names):
    assert len(similar_class_names(ClassTable.of(names.split("|")))) == 1


def test_different_names():
    names = "car cat cart horse house mouse a A class_1 class_11 1 -1 1.0 10 c c++ ship sheep 猫 狗"
    assert similar_class_names(ClassTable.of(names.split())) == []


@pytest.mark.parametrize("images", [30, 600])
def test_updating_gives_what_checking_afresh_does(images):
    data, random = random_dataset(3, images, 900), np.random.default_rng(0)
    problems = Problems(Subject(data))
    for count in (1, 5, 600):
        rows = random.choice(len(data.boxes), count, replace=False)
        data.boxes.edges[rows[::2]] += random.integers(-300, 300, 4)
        data.boxes.alive[rows[1::2]] ^= True
        copies = data.boxes.append(BoxTable(data.boxes.image[rows], data.boxes.edges[rows], 0))
        problems.update(data.boxes.image[copies])
        fresh = Problems(Subject(data))
        assert [(p, p.rows) for p in problems] == [(p, p.rows) for p in fresh]


def test_problems_from_elsewhere_join_the_groups_and_follow_a_filter():
    data = dataset({"a.jpg": [(0, (0, 0, 900, 9)), (1, (0, 0, 9, 900))], "b.jpg": []})
    data.problems = [Problem("bad-file", "error", "x"), Problem("split-leak", "warning", "y")]
    problems = Problems(Subject(data))
    for _ in range(2):
        problems.put("pixels", [Problem("split-leak", "warning", "z", image_index=1)])
    matches = Filter(data).run("class:bus")
    assert [(g.kind, len(g), problems.matching(g, matches).tolist()) for g in problems.groups] == [
        ("bad-file", 1, [0]),
        ("out-of-bounds", 2, [1]),
        ("split-leak", 2, [0]),
    ]
    errors = [group for group in problems.groups if group.severity == "error"]
    assert np.any([problems.images_in(each) for each in errors], axis=0).tolist() == [True, False]
    assert [problem.message for problem in problems if problem.image_index == 1] == ["z"]
