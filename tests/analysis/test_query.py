import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boxview.analysis.query import Filter, Mark, QueryError, Selection, class_term, with_terms
from boxview.model.boxes import BoxTable
from tests.analysis.building import dataset


@pytest.fixture
def data():
    data = dataset(
        {
            "train/day1.jpg": [(0, (0, 0, 20, 20)), (1, (100, 100, 300, 200))],
            "train/Night[2].jpg": [(0, (0, 0, 31.9997, 32)), (2, (600, 400, 620, 480))],
            "train/empty.jpg": [],
            "valid/night3.png": [(1, (0, 0, 10, 10))],
        },
        classes=("car", "bus", "traffic light"),
    )
    data.boxes.attributes[4] = data.attributes.intern({"difficult": True, "pose": "Left"})
    data.boxes.score[:2] = 0.9, 0.2
    return data


def found(data, query, *arguments):
    matches = Filter(data).run(query, *arguments)
    return np.flatnonzero(matches.images).tolist(), np.flatnonzero(matches.boxes).tolist()


@pytest.mark.parametrize(
    ("query", "images", "rows"),
    [
        ("", [0, 1, 2, 3], [0, 1, 2, 3, 4]),
        ("class:car", [0, 1], [0, 2]),
        ("class:CAR,1", [0, 1, 3], [0, 1, 2, 4]),
        ("class:car class:bus", [0, 1, 3], [0, 1, 2, 4]),
        ("class:'traffic light'", [1], [3]),
        ("class:tr*", [1], [3]),
        ("class:bus size<32", [3], [4]),
        ("size < 32", [0, 3], [0, 4]),
        ("size:>=32", [0, 1], [1, 2, 3]),
        ("width=32", [1], [2]),
        ("height:10..20,80", [0, 1, 3], [0, 3, 4]),
        ("area>10000", [0], [1]),
        ("aspect:1/4", [1], [3]),
        ("x>0.9 y>0.9", [1], [3]),
        ("score>0.5", [0], [0]),
        ("split:val", [3], [4]),
        ("-split:train", [3], [4]),
        ("name:night*", [1, 3], [2, 3, 4]),
        ("name:*[2].jpg", [1], [2, 3]),
        ("name:valid/*.png", [3], [4]),
        ("day", [0], [0, 1]),
        ("data", [], []),
        ("boxes>1", [0, 1], [0, 1, 2, 3]),
        ("boxes>1 class:bus", [0], [1]),
        ("is:empty", [2], []),
        ("image-width:640 image_height<400", [], []),
        ("attribute:pose=left", [3], [4]),
        ("is:difficult", [3], [4]),
        ("-is:difficult", [0, 1, 2], [0, 1, 2, 3]),
        ("class!=bus", [0, 1, 2], [0, 2, 3]),
        ("-class:bus size>0", [0, 1], [0, 2, 3]),
        ("contains:bus", [0, 3], [0, 1, 4]),
        ("contains:bus class:car", [0], [0]),
        ("-contains:bus", [1, 2], [2, 3]),
        ("is:empty,difficult", [2, 3], [4]),
        ("-is:empty,difficult", [0, 1], [0, 1, 2, 3]),
    ],
)
def test_queries(data, query, images, rows):
    assert found(data, query) == (images, rows)


def test_deleted_boxes_match_nothing(data):
    data.boxes.alive[4] = False
    assert found(data, "class:bus") == ([0], [1])
    assert found(data, "is:empty") == ([2, 3], [])


def test_predictions_take_the_same_terms_and_marks_of_their_own(data):
    predictions = BoxTable([0, 2, 2], [(0, 0, 9, 9)] * 3, [0, 0, 1], score=[0.9, 0.8, 0.7])
    marks = {"is:fp": Mark("", lambda: Selection(boxes=np.array([False, True, True])))}
    assert found(data, "is:fp class:car score>0.5", marks, predictions) == ([2], [1])
    assert found(data, "boxes:0", marks, predictions) == ([2], [1, 2])


@pytest.mark.parametrize(
    ("query", "faulty", "mended"),
    [
        ("size<9 clas:car", "clas", "size<9 class:car"),
        ("label:car", "label", "class:car"),
        ("class:car,buss", "buss", "class:car,bus"),
        ("class:traffic light", "traffic", 'class:"traffic light" light'),
        ("split:trian", "trian", "split:train"),
        ("is:dificult", "dificult", "is:difficult"),
        ("-has:difficult", "has:difficult", "-is:difficult"),
        ("class>car", "class>", "class:car"),
        ("score>0,5", "0,5", "score>0.5"),
        ("size:9..3", "9..3", "size:3..9"),
        ('class:"car', '"car', 'class:"car"'),
        ("size<big", "big", None),
        ("size<nan", "nan", None),
        ("class: car", "class:", None),
        ("class:car OR class:bus", "OR", None),
        ("(class:car)", "(class:car)", None),
        ("zzz:1", "zzz", None),
    ],
)
def test_errors_point_at_the_fault_and_suggest_a_cure(data, query, faulty, mended):
    with pytest.raises(QueryError) as caught:
        found(data, query)
    error = caught.value
    assert query[error.start : error.end] == faulty
    cured = error.suggestion and query[: error.start] + error.suggestion + query[error.end :]
    assert cured == mended


@given(st.lists(st.text("aA1 ,*?\"'\\-:<猫", max_size=5), min_size=1, max_size=4, unique=True))
def test_any_class_name_can_be_written(names):
    data = dataset({"a.jpg": [(number, (0, 0, 5, 5)) for number in range(len(names))]}, names)
    query = ""
    for number, name in enumerate(names):
        assert found(data, class_term(name))[1] == [number]
        query = with_terms(query, class_term(name), extend=True)
        assert found(data, query)[1] == list(range(number + 1))


PIECES = ["class", "size", "is", "name", "car", "3", "..", *":<>=!-,\"'\\ *"]


@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_whatever_is_typed_gives_matches_or_a_placed_error(query):
    filter_ = Filter(dataset({"a.jpg": [(0, (0, 0, 5, 5))]}))
    for cursor in range(len(query) + 1):
        assert all(
            c.start <= cursor and c.end <= len(query) for c in filter_.complete(query, cursor)
        )
    try:
        assert len(filter_.run(query).images) == 1
    except QueryError as error:
        assert 0 <= error.start < error.end <= len(query)


@pytest.mark.parametrize(
    ("typed", "first"),
    [
        ("cl|", "class:|"),
        ("-si|", "-size>|"),
        ("class:car,b| size<3", "class:car,bus| size<3"),
        ("class:car,|", "class:car,bus|"),
        ('class:"traffic l|', 'class:"traffic light"|'),
        ("diff|", "is:difficult|"),
        ("spl|x:val", "split|:val"),
    ],
)
def test_completion(data, typed, first):
    query = typed.replace("|", "")
    text, cursor = Filter(data).complete(query, typed.index("|"))[0].applied(query)
    assert f"{text[:cursor]}|{text[cursor:]}" == first


@pytest.mark.parametrize(
    ("query", "terms", "extend", "result"),
    [
        ("", "class:car", False, "class:car"),
        ("class:bus split:val", "class:car", False, "class:car split:val"),
        ("class:car split:val", "class:car", False, "split:val"),
        ("size>3 night size<9", "size>=16 size<32", False, "size>=16 size<32 night"),
        ("is:difficult", "is:empty", False, "is:difficult is:empty"),
        ("class:bus", "class:car", True, "class:bus,car"),
        ("class:bus,car", "class:bus", True, "class:car"),
        ("class:bus", "class:bus", True, ""),
        ('name:"a b', "split:val", False, 'name:"a b" split:val'),
    ],
)
def test_clicks_write_terms(query, terms, extend, result):
    assert with_terms(query, terms, extend=extend) == result
