import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image, ImageOps

from boxview.imaging.header import upright_points
from boxview.model.box import Box
from boxview.model.errors import BoxviewError
from boxview.model.forms import Form, FormPool
from boxview.model.shapes import Figure, Kind, Mask, OrientedBox, Polygon

SIZE = (64, 48)
TRIANGLE = [(10, 10), (30, 10), (10, 40)]
masks = arrays(bool, (6, 9)).filter(np.any)


def block(x1, y1, x2, y2):
    pixels = np.zeros(SIZE[::-1], dtype=bool)
    pixels[y1:y2, x1:x2] = True
    return pixels


def edges(*numbers):
    return np.array(numbers, dtype=float)


SHAPES = {
    "oriented": OrientedBox(30, 24, 20, 10, 30),
    "polygon": Polygon(TRIANGLE, [(40, 20), (50, 20), (50, 30)]),
    "mask": Mask(block(10, 10, 30, 20) | block(10, 10, 14, 30)),
    "circle": Figure("circle", [(20, 20), (23, 24)]),
    "ellipse": Figure("ellipse", [(20, 20), (28, 20), (20, 23)]),
    "line": Figure("line", TRIANGLE),
}


@pytest.mark.parametrize(
    ("name", "area", "box"),
    [
        ("oriented", 200, (18.84, 14.67, 41.16, 33.33)),
        ("polygon", 350, (10, 10, 50, 40)),
        ("mask", 240, (10, 10, 30, 30)),
        ("circle", 25 * np.pi, (15, 15, 25, 25)),
        ("ellipse", 24 * np.pi, (12, 17, 28, 23)),
        ("line", 0, (10, 10, 30, 40)),
    ],
)
def test_area_and_box(name, area, box):
    assert SHAPES[name].area == pytest.approx(area)
    assert SHAPES[name].box.coords("xyxy") == pytest.approx(box, abs=0.01)


def test_a_positive_angle_turns_clockwise_on_screen():
    turned = OrientedBox(0, 0, 20, 10, 90)
    assert np.allclose(turned.corners, [(5, -10), (5, 10), (-5, 10), (-5, -10)])
    again = OrientedBox.from_corners(turned.corners)
    assert (again.width, again.height, again.angle) == pytest.approx((20, 10, 90))


@pytest.mark.parametrize("name", SHAPES)
def test_a_move_carries_the_shape_and_the_visible_keypoints(name):
    form = Form.of(SHAPES[name], edges([12, 13, 2], [0, 0, 0]))
    moved = form.at(form.edges + edges(5, 3, 5, 3))
    assert moved.shape.edges == pytest.approx(moved.edges)
    assert moved.shape.area == pytest.approx(form.shape.area)
    assert moved.keypoints == pytest.approx(edges([17, 16, 2], [0, 0, 0]))


@pytest.mark.parametrize("name", SHAPES)
def test_resizing_scales_the_shape_and_leaves_the_keypoints(name):
    form = Form.of(SHAPES[name], edges([12, 13, 2]))
    halved = form.at(form.edges / 2)
    assert halved.shape.area == pytest.approx(form.shape.area / 4)
    assert halved.keypoints.tolist() == [[12, 13, 2]]


def test_a_box_that_does_not_fit_its_shape_is_edited_alone():
    form = Form(edges(0, 0, 30, 40), Polygon(TRIANGLE))
    assert form.at(edges(5, 5, 35, 45)).shape.pieces == (tuple(TRIANGLE),)


def test_a_mask_is_cut_off_where_it_leaves_the_image():
    form = Form.of(Mask(block(0, 0, 10, 10)))
    assert (form.at(edges(-4, 42, 6, 52)).shape.array == block(0, 42, 6, 48)).all()
    assert not form.at(edges(100, 0, 110, 10)).shape.array.any()


@pytest.mark.parametrize("name", ["oriented", "polygon", "mask", "circle"])
@pytest.mark.parametrize("kind", [Kind.POLYGON, Kind.MASK])
def test_conversion_keeps_the_area(name, kind):
    converted = SHAPES[name].converted(kind, SIZE)
    assert converted.kind == kind
    assert converted.area == pytest.approx(SHAPES[name].area, rel=0.06)


def test_the_smallest_rectangle_around_an_oriented_outline_is_that_outline():
    outline = Polygon(SHAPES["oriented"].corners)
    assert outline.converted(Kind.ORIENTED, SIZE).area == pytest.approx(200)
    assert SHAPES["line"].converted(Kind.POLYGON, SIZE) is None
    assert Form(edges(1, 2, 5, 9)).converted(Kind.MASK, SIZE).shape.box == Box(1, 2, 5, 9)


@given(masks, st.integers(1, 8))
def test_a_mask_turns_as_its_photo_does(pixels, orientation):
    photo = Image.fromarray(pixels)
    photo.getexif()[0x0112] = orientation
    turned = Mask(pixels).turned(lambda points: upright_points(points, (9, 6), orientation))
    assert np.array_equal(turned.array, np.array(ImageOps.exif_transpose(photo)))


@given(masks)
def test_the_outlines_of_a_mask_hold_all_its_pixels(pixels):
    again = Mask.inside(Mask(pixels).outlines(), (9, 6))
    assert (again.array >= pixels).all() and again.box == Mask(pixels).box


@pytest.mark.parametrize("name", SHAPES)
def test_a_packed_form_comes_back_in_another_pool(name):
    first, second = FormPool(), FormPool()
    packed = first.pack(first.add(Form(edges(1, 2, 3, 4), SHAPES[name], edges([1, 2, 1]), ("a",))))
    form = second[second.unpack(packed)]
    assert form.shape == SHAPES[name] and form.shape.area == SHAPES[name].area
    assert (form.keypoints.tolist(), form.keypoint_names) == ([[1, 2, 1]], ("a",))


@pytest.mark.parametrize(
    "make",
    [
        lambda: Polygon(),
        lambda: Polygon([(0, 0), (1, 1)]),
        lambda: Polygon([0, 0, 1, 1, 2, 0]),
        lambda: OrientedBox(0, 0, -1, 1, 0),
        lambda: OrientedBox(0, 0, 1, 1, float("nan")),
        lambda: Mask(np.zeros((3, 3))),
        lambda: Mask("text"),
    ],
)
def test_what_is_no_shape_is_refused(make):
    with pytest.raises(BoxviewError):
        make()
