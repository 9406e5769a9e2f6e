"""Drawing and editing each shape with the mouse, and what then lies in the files."""

import json

import numpy as np
import pytest
from PIL import Image, ImageDraw
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication

import boxview
from boxview import Box, Mask, OrientedBox, Polygon
from boxview.document.layers.options import PredictionOptions
from boxview.model.colours import SIDE_COLOURS
from boxview.model.forms import Form
from boxview.model.shapes import Figure
from boxview.ui.canvas.points import reshaped
from boxview.ui.features.grids import Grids
from boxview.ui.features.predictions import PredictionsFeature
from tests.samples import make_coco, make_yolo, picture, write
from tests.ui.driver import LEFT, PLAIN, RIGHT, SHIFT

TRIANGLE = [(100, 100), (300, 100), (100, 300)]
SHIP = OrientedBox(300, 200, 200, 40, 30)
POSE = [(200 + 10 * place, 100 + 15 * place, 2) for place in range(17)]


def block(x1, y1, x2, y2):
    pixels = np.zeros((480, 640), dtype=bool)
    pixels[y1:y2, x1:x2] = True
    return pixels


@pytest.fixture
def holding(launch, tmp_path):
    """Open two black photos, the first with these shapes saved in a format."""

    def start(*shapes, format="labelme", **more):
        for name in ("a.jpg", "b.jpg"):
            picture(tmp_path / name, colour=(0, 0, 0))
        document = boxview.open_dataset(tmp_path)
        for shape in shapes or [Box(600, 440, 630, 470)]:
            document.add(document.images[0], shape, "thing", **more)
        document.save(format=format)
        return launch(tmp_path).actual_size()

    return start


def now(user, place=-1):
    return user.state.document.images[user.state.image].annotations[place]


def saved(user, place=-1):
    user.keys("Ctrl+S")
    assert not user.state.document.modified, user.notices()
    fresh = boxview.open_dataset(user.state.document.request.path)
    return fresh.images[user.state.image].annotations[place]


def numbers(box):
    return pytest.approx((box.cx, box.cy, box.width, box.height, box.angle), abs=0.05)


def stroke(user, *path, modifiers=PLAIN):
    user.hold(path[0], LEFT, modifiers)
    for point in path[1:]:
        user.hover(point)
    user.let_go(path[-1], LEFT, modifiers)


def run(user, name):
    user.window.action_table[name].trigger()
    user.wait()


# Oriented boxes


def test_an_oriented_box_is_drawn_by_an_edge_and_a_width(holding):
    user = holding()
    user.keys("O")
    user.drag((100, 100), (180, 160))
    user.hover((150, 200))
    assert user.numbers("Oriented")[:5] == ["125", "150", "100", "50", "36.87"]
    user.click((150, 200))
    assert np.round(saved(user).shape.corners).tolist() == [
        [100, 100],
        [180, 160],
        [150, 200],
        [70, 140],
    ]
    for point, modifiers in (((300, 300), PLAIN), ((400, 304), SHIFT), ((350, 280), PLAIN)):
        user.click(point, modifiers=modifiers)
    assert numbers(now(user).shape) == (350.04, 290, 100.08, 20, 0)


def test_an_oriented_box_is_picked_by_its_shape_and_resized_on_its_axes(holding):
    user = holding(SHIP)
    user.click((380, 150))  # in its upright box
    assert user.selected() == []
    user.click((300, 200))
    user.drag((290, 217), (321, 223))
    assert numbers(now(user).shape) == (302.5, 195.67, 200, 30, 30)
    user.keys("Alt+Shift+Right")
    assert numbers(saved(user).shape) == (306.83, 198.17, 210, 30, 30)


def test_an_oriented_box_turns_by_its_handle_and_by_keys(holding):
    user = holding(SHIP)
    user.click((300, 200))
    user.drag(SHIP.from_own(np.array([0, -44])), (500, 204))
    assert numbers(now(user).shape) == (300, 200, 200, 40, 90)  # it snaps when nearly upright
    user.drag((344, 200), (400, 290), SHIFT)
    assert now(user).shape.angle == pytest.approx(135)
    for key, angle in (("[", 134), ("{", 120), ("{", 105), ("]", 106), ("}", 120)):
        user.keys(key)
        assert numbers(now(user).shape) == (300, 200, 200, 40, angle)
    assert now(user).box == now(user).shape.box


def test_an_oriented_box_is_typed(holding):
    user = holding(SHIP)
    user.keys("Tab")
    for name, text in (("angle", "90"), ("w", "100"), ("cy", "220,5"), ("h", "-3"), ("cx", "9e4")):
        user.fill(f"Oriented {name}", text)
        user.keys("Return")
    assert numbers(now(user).shape) == (300, 220.5, 100, 40, 90)
    user.fill("Oriented y1", "150.5")
    user.keys("Return")
    assert user.numbers("Oriented")[:7] == ["300", "210.5", "120", "40", "90", "320", "150.5"]


# Polygons


def test_a_polygon_is_drawn_by_clicks_and_survives_other_keys(holding):
    user = holding()
    user.keys("G")
    for point in [*TRIANGLE[:2], (400, 400)]:
        user.click(point)
    user.keys("Ctrl+Z", "1")
    user.click(TRIANGLE[2])
    user.click((102, 101))
    assert saved(user).shape == Polygon(TRIANGLE)
    for point in ((10, 10), (50, 10), (90, 10)):
        user.click(point)
    user.keys("Return")  # they lie on one line
    user.click((50, 60))
    user.keys("Return")
    assert now(user).shape == Polygon([(10, 10), (50, 10), (90, 10), (50, 60)])


def test_a_polygon_is_traced_and_simplified(holding):
    user = holding()
    user.keys("G")
    angles = np.radians(np.arange(0, 358, 3))
    stroke(user, *np.stack([np.cos(angles), np.sin(angles)], 1) * 100 + 200)
    traced = now(user).shape
    assert traced.area == pytest.approx(np.pi * 100**2, rel=0.02)
    user.keys("T")
    assert 3 < len(now(user).shape.pieces[0]) <= 0.9 * len(traced.pieces[0]) < 60
    assert now(user).shape.area == pytest.approx(traced.area, rel=0.05)


def test_vertices_are_moved_inserted_and_deleted(holding):
    user = holding(Polygon(TRIANGLE), format="coco")
    user.click((280, 280))
    assert user.selected() == []
    user.click((150, 150))
    user.drag((300, 100), (700, 80))
    user.keys("Left")
    user.drag((100, 150), (60, 150))
    assert now(user).shape == Polygon([(100, 100), (639, 80), (100, 300), (60, 150)])
    user.click((100, 100))
    user.keys("Del")
    edited = saved(user)
    assert edited.shape == Polygon([(639, 80), (100, 300), (60, 150)])
    assert edited.box == Box(60, 80, 639, 300)
    user.click((60, 150))
    user.keys("Del")
    assert now(user).shape == edited.shape and "three points" in user.notices()
    at = user.canvas.mapTo(user.window, user.position((80, 225)))
    QTest.mouseDClick(user.window.windowHandle(), LEFT, PLAIN, at)
    assert now(user).shape.pieces[0][2] == (80, 225)


def test_pieces_are_added_and_removed(holding):
    user, other = holding(Polygon(TRIANGLE), format="coco"), [(400, 300), (500, 300), (450, 400)]
    user.keys("Tab", "Shift+G")
    for point in other:
        user.click(point)
    user.keys("Return", "Esc")
    assert saved(user).shape == Polygon(TRIANGLE, other)
    user.click((300, 100), RIGHT)
    menu = QApplication.activePopupWidget()
    user.press_on(menu, menu.actionGeometry(user.window.action_table["remove_piece"]).center())
    assert (now(user).shape, now(user).box) == (Polygon(other), Box(400, 300, 500, 400))


# Keypoints


def test_keypoints_are_named_placed_in_order_and_completed(holding):
    user = holding()
    user.keys("K")
    user.type("nose, left paw, right paw")
    user.keys("Return")
    user.drag((100, 100), (300, 300))
    user.click((200, 120))
    user.click((10, 10))
    user.keys("Backspace", "Space")
    assert user.canvas.mouse.tool.note == "right paw · 3 of 3"
    user.click((250, 250), modifiers=SHIFT)
    assert now(user).keypoints == ((200, 120, 2), (0, 0, 0), (250, 250, 1))
    user.keys("Esc", "K")
    user.click((150, 250))
    assert now(user).keypoints == ((200, 120, 2), (150, 250, 2), (250, 250, 1))
    assert now(user).box == Box(100, 100, 300, 300)
    user.click((400, 100))
    user.click((500, 200))
    user.keys("Return")
    assert now(user).box == Box(390, 90, 510, 210)


def test_keypoints_are_dragged_and_their_visibility_cycles(holding):
    user = holding(Box(150, 50, 400, 400), keypoints=POSE, format="coco")
    left, right = (user.colour_at(POSE[place][:2]) for place in (5, 6))
    assert ["#{:02x}{:02x}{:02x}".format(*each) for each in (left, right)] == [
        SIDE_COLOURS["left"],
        SIDE_COLOURS["right"],
    ]
    user.keys("Tab")
    user.drag(POSE[5][:2], (180, 300))
    for expected in ((180, 300, 1), (0, 0, 0), (180, 300, 2), (180, 300, 1)):
        user.keys("V")
        assert now(user).keypoints[5] == expected
    edited = saved(user)
    assert edited.keypoints == (*POSE[:5], (180, 300, 1), *POSE[6:])
    assert edited.box == Box(150, 50, 400, 400)


# Masks


def test_the_brush_paints_erases_and_is_sized_by_the_wheel(holding):
    user = holding(format="coco")
    user.keys("M")
    stroke(user, (100, 100), (200, 100))
    assert now(user).box == Box(88, 88, 212, 112)
    user.wheel((100, 100), -4)
    assert user.canvas.view.scale == 1
    stroke(user, (150, 100), (150, 200))
    stroke(user, (120, 50), (120, 150), modifiers=SHIFT)
    pixels = saved(user).shape.array
    assert pixels[190].sum() == 12 and not pixels[:, 114:126].any() and pixels[100, 100]
    user.keys("Return")
    stroke(user, (400, 400))
    assert len(user.boxes()) == 3
    user.keys("Shift+M")
    stroke(user, (400, 400))
    assert len(user.boxes()) == 2


def test_a_mask_is_tinted_outlined_and_picked_by_its_pixels(holding):
    user = holding(Mask(block(100, 100, 300, 300) & ~block(150, 150, 250, 250)), format="coco")
    hole, tint, rim = (max(user.colour_at((x, 200))) for x in (200, 120, 148))
    assert hole < 10 < tint < 120 < rim
    user.click((200, 200))
    assert user.selected() == []
    user.drag((120, 200), (130, 220))
    assert (now(user).shape.array == block(110, 120, 310, 320) & ~block(160, 170, 260, 270)).all()


def test_escape_drops_a_stroke(holding):
    user = holding(Mask(block(100, 100, 300, 300)), format="coco")
    user.keys("Tab", "M")
    user.hold((200, 200))
    user.hover((400, 200))
    assert max(user.colour_at((380, 200))) > 10
    user.keys("Esc")
    user.let_go((400, 200))
    assert not user.state.document.modified


# All shapes


def test_a_tool_that_the_format_cannot_hold_is_disabled_and_says_why(launch, tmp_path):
    user = launch(make_yolo(tmp_path))
    button = user.find(QAbstractButton, "Paint masks")
    assert not button.isEnabled() and "cannot hold masks" in button.toolTip()
    user.keys("G")
    assert user.canvas.mouse.tool is None and "refuse polygons" in user.notices()


def test_the_selection_or_all_that_match_are_converted(launch, tmp_path):
    user = launch(make_coco(tmp_path))

    def kinds():
        images = user.state.document.images
        return [(each.label, type(each.shape)) for image in images for each in image.annotations]

    before = kinds()
    user.window.inspector.set_query("class:bus")
    run(user, "convert_to_mask")
    assert kinds() == [(name, Mask if name == "bus" else kind) for name, kind in before] != before
    user.keys("Ctrl+Z")
    assert kinds() == before
    user.state.go_to(0, [0])
    run(user, "convert_to_mask")
    assert kinds() == [("car", Mask), *before[1:]]


def test_a_format_of_one_kind_is_converted_whole_or_not_at_all(launch, tmp_path):
    user = launch(make_yolo(tmp_path))
    user.keys("Tab", "]")
    run(user, "convert_to_oriented")
    assert not user.state.document.modified and "Convert all" in user.notices()
    user.keys("Esc")
    run(user, "convert_to_oriented")
    user.keys("Tab", "}")
    assert numbers(saved(user, 0).shape) == (200, 160, 200, 120, 15)


def test_shapes_are_pasted_into_other_images_and_datasets(holding, tmp_path_factory):
    user = holding(Polygon(TRIANGLE), Mask(block(400, 100, 450, 200)), format="coco")
    user.keys("Ctrl+A", "Ctrl+C", "Ctrl+D")
    assert now(user, 2).shape == Polygon(np.add(TRIANGLE, 10))
    user.keys("D", "Ctrl+V")
    assert [saved(user, 0).shape, saved(user, 1).shape.area] == [Polygon(TRIANGLE), 5000]
    user.open(make_yolo(tmp_path_factory.mktemp("boxes"))).keys("Ctrl+V")
    assert saved(user).shape.x2 == pytest.approx(450, abs=0.01)


def test_figures_are_picked_and_moved_but_not_resized(holding):
    user = holding(Figure("circle", [(200, 200), (250, 200)]), Figure("line", TRIANGLE[1:]))
    user.click((155, 155))
    assert user.selected() == []
    user.drag((280, 120), (290, 120))
    assert now(user).shape.points == ((310, 100), (110, 300))
    user.click((190, 170))
    user.drag((200, 150), (200, 140))
    user.keys("Alt+Right")
    assert now(user, 0).box == Box(150, 140, 250, 240)
    for name, text in (("COCO w", "300"), ("COCO x", "100")):
        user.fill(name, text)
        user.keys("Return")
    assert now(user, 0).box == now(user, 0).shape.box == Box(100, 140, 200, 240)


def test_the_upright_box_shows_only_when_selected(holding):
    user = holding(Polygon(TRIANGLE))
    assert max(user.colour_at((300, 250))) < 10 < 100 < max(user.colour_at((199, 200)))
    user.keys("Tab")
    assert max(user.colour_at((300, 250))) > 100


def test_tags_hide_no_object_and_a_crowd_has_only_the_hovered(holding):
    row = [Box(20 + 24 * place, 400, 40 + 24 * place, 460) for place in range(22)]
    user = holding(Box(100, 100, 200, 200), Box(300, 100, 400, 200), Box(300, 80, 320, 98), *row)
    tag = (102, 85)
    assert max(user.colour_at(tag)) < 10
    user.hover((150, 150))
    assert max(user.colour_at(tag)) > 100
    user.click((30, 430))
    user.keys("Del")
    assert max(user.colour_at(tag)) > 100 > 10 > max(user.colour_at((330, 85)))


def test_difficult_and_ignored_annotations_look_different(holding):
    user, looks = holding(Box(100, 100, 200, 200), format="coco"), set()
    for attributes in ({}, {"difficult": True}, {"difficult": None, "iscrowd": True}):
        user.state.document.update(now(user), attributes=attributes)
        shown, corner = user.on_screen(user.canvas), user.position((90, 150))
        looks.add(bytes(shown.copy(corner.x(), corner.y(), 40, 40).constBits()))
    assert len(looks) == 3


def test_predictions_are_drawn_and_chosen_as_their_shapes(holding, tmp_path_factory):
    user = holding(format="coco")
    found = {"image_id": 1, "category_id": 1, "score": 0.9, "bbox": [100, 100, 200, 200]}
    found["segmentation"] = [np.ravel(TRIANGLE).tolist()]
    file = tmp_path_factory.mktemp("model") / "results.json"
    write(file, json.dumps([found]))
    feature = user.window.feature(PredictionsFeature)
    feature.loader.load(str(file), PredictionOptions())
    user.wait()
    assert max(max(user.colour_at((200 + n, 199 - n))) for n in range(8)) > 100
    assert max(max(user.colour_at((300, 250 + n))) for n in range(8)) < 10
    user.click((280, 280))
    assert feature.shown.chosen is None
    user.click((150, 150))
    assert feature.shown.chosen == 0


def test_crops_turn_oriented_boxes_upright(launch, tmp_path):
    image = Image.new("RGB", (640, 480))
    ImageDraw.Draw(image).polygon(SHIP.corners, "red")
    image.save(tmp_path / "a.png")
    document = boxview.open_dataset(tmp_path)
    document.add(document.images[0], SHIP, "ship")
    document.save(format="labelme")
    user = launch(tmp_path)
    user.keys("Ctrl+3")
    view = user.window.feature(Grids).views["Crops"]
    user.until(lambda: _red(user.on_screen(view)).any())
    red = _red(user.on_screen(view))
    assert red.any(axis=0).sum() / red.any(axis=1).sum() == pytest.approx(5, abs=1)


@pytest.mark.parametrize("view", ["Gallery", "Crops", "Changes"])
def test_other_views_show_a_change_of_shape_alone(holding, view):
    user = holding(Polygon(TRIANGLE))

    def shown(shape):
        user.state.document.update(now(user), shape=shape)
        user.state.show_view(view)
        user.qtbot.wait(100)  # Changes waits for held keys
        user.wait()
        image = user.on_screen(user.window.workspace.views.currentWidget())
        return image.copy(0, 0, image.width(), 250)  # above the text of the diff

    one, other = ([(100, 100), (300, 100), (x, 300)] for x in (150, 250))
    assert shown(Polygon(one)) != shown(Polygon(other))


def test_a_stroke_leaves_the_sides_of_a_box_that_lie_on_the_void_band():
    form = Form(np.array([96.0, 97, 303, 304]), Mask(block(100, 100, 300, 300)), margin=5)
    assert reshaped(form, Mask(block(100, 100, 350, 200))).edges.tolist() == [96, 97, 350, 200]


def _red(image):
    pixels = np.array(image.constBits()).reshape(image.height(), -1, 4)
    return (pixels[..., 2] > 200) & (pixels[..., 1] < 40)


@pytest.mark.parametrize(
    ("shape", "more", "text"),
    [
        (Polygon(TRIANGLE), {}, "thing 100 100 300 100 100 300"),
        (Box(10, 20, 50, 60), {"keypoints": [(30, 40, 2)]}, "thing 10 20 50 60 30 40 2"),
        (
            Polygon([(160, 120), (320, 120), (160, 360)]),
            {"format": "yolo"},
            "0 0.250000 0.250000 0.500000 0.250000 0.250000 0.750000",
        ),
    ],
)
def test_a_shape_is_copied_as_text_with_its_points(holding, shape, more, text):
    user = holding(shape, **more)
    user.keys("Ctrl+A", "Ctrl+C")
    assert QApplication.clipboard().text() == text
