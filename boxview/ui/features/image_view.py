"""The Image view: the canvas, its zoom, and what is shown on it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from PySide6.QtCore import QObject, QPoint, QSize, Qt
from PySide6.QtGui import QAction, QPixmap
from PySide6.QtWidgets import QFrame, QSlider, QToolButton, QWidget

from boxview.model import geometry
from boxview.model.shapes import OrientedBox, Polygon
from boxview.ui.canvas.backdrop import Tone
from boxview.ui.canvas.canvas import ZOOM_STEP, Canvas
from boxview.ui.shell.actions import Action
from boxview.ui.shell.controls import Grow, below, button, column, holding, label, row, slider
from boxview.ui.shell.state import IMAGE_VIEW
from boxview.ui.shell.window import MainWindow

_IDLE_HINT = "W draw · A, D previous and next image · Wheel zooms · Right drag pans · ? all keys"
_SELECTED_HINT = "Drag to move · Alt+arrows resize · 1–9 class · Del delete"
_ORIENTED_HINT = "[ ] rotate by 1°, { } to the next 15° · Alt+arrows resize · Del delete"
_POLYGON_HINT = "Drag a vertex, or an edge for a new one · T simplify · Shift+G add a piece"
_POSE_HINT = "Drag a keypoint · V over one: visible, hidden, absent · K place the absent"
_POINT_HINTS = {
    "vertex": "Arrows move the vertex · Del deletes it, Ctrl+Del its piece · Esc lets go",
    "keypoint": "Arrows move the keypoint · V visible, hidden, absent · Esc lets go",
}
_SMALLEST_SEEN = 1 / 6  # of the canvas
_SURROUNDINGS = 10  # pixels of the image, at least
_INSET = QSize(300, 225)


class ImageView(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._state = window, window.state
        state, table = window.state, window.action_table
        self.canvas = canvas = Canvas(state, window.pictures)
        self._revealed: float | None = None  # the zoom that reveal chose
        state.image_changed.connect(self._end_reveal)
        state.shapes_failed.connect(self._warn)
        self.inset = Inset(canvas)
        for signal in (state.edited, canvas.viewport_changed):
            signal.connect(self.inset.hide)
        self._apply_switches()
        self._tools = column(gap=4)
        strip = holding(column(self._tools, None, margins=(4, 6, 4, 6)))
        strip.setFixedWidth(38)  # also before the tools are there
        page = holding(row(strip, Grow(canvas), gap=0), "backdrop")
        page.setFocusProxy(canvas)
        window.add_view(IMAGE_VIEW, page, "One image with its annotations")
        table.add(*self._zoom_actions(), *self._display_actions())
        window.toolbar.add_button("zoom", table["fit"])
        self._tone_button = window.toolbar.add_button("zoom", table["tone"])
        canvas.mouse.menu_requested.connect(self._open_menu)
        canvas.pointer_moved.connect(self._show_pointer)
        for signal in (
            canvas.viewport_changed,
            canvas.mouse.mode_changed,
            state.appearance_changed,
            state.view_changed,
        ):
            signal.connect(self._show_status)

    def add_tool(self, action: QAction) -> None:
        """Add a button to the strip beside the picture."""
        made = QToolButton()
        made.setDefaultAction(action)
        made.setAccessibleName(action.text())
        made.setProperty("look", "tool")
        made.setIconSize(QSize(18, 18))
        made.setFixedSize(30, 30)
        made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._tools.addWidget(made)

    def show_shapes(self) -> None:
        if not self._is_on("show_shapes"):
            self._flip("show_shapes")

    def reveal(self, image: int, rows: ArrayLike = (), beside: ArrayLike = ()) -> None:
        """Show an image with these boxes selected, zoomed in only if they are hard to see.

        Beside holds the edges of whatever else should be seen, such as a prediction.
        """
        state, view = self._state, self.canvas.view
        rows = np.asarray(rows, dtype=np.int64)
        state.hide_boxes(False)
        state.show_classes_of(rows)
        state.show_view(IMAGE_VIEW, visit=True)
        state.go_to(image, rows)
        view.fit()
        edges = geometry.upright(
            np.vstack([state.data.boxes.edges[rows], np.reshape(beside, (-1, 4))])
        )
        side = np.ptp(edges.reshape(-1, 2), axis=0).max() if len(edges) else np.inf
        if side * view.scale < _SMALLEST_SEEN * view.size.min():
            view.zoom_to(edges + np.array([-1, -1, 1, 1]) * max(side / 2, _SURROUNDINGS))
            self._revealed = view.scale
        elif not view.in_sight(edges).all():  # it lies beyond the image
            view.zoom_to(np.vstack([edges, (0, 0, *state.image_size)]))
            self._revealed = view.scale
        self.canvas.show_viewport()

    def snapshot(self) -> QPixmap:
        """Return a small picture of the selected boxes and their surroundings, for the inset."""
        canvas, state = self.canvas, self._state
        area = canvas.rect()
        if rects := canvas.view.rects(state.data.boxes.edges[state.selected_here()]):
            area &= rects[0].toRect().adjusted(-60, -45, 60, 45)
        self.inset.hide()
        picture = canvas.grab(area)
        return picture.scaled(
            _INSET * picture.devicePixelRatio(),
            Qt.AspectRatioMode.KeepAspectRatio,
            Qt.TransformationMode.SmoothTransformation,
        )

    def _end_reveal(self) -> None:
        """A zoom that the user did not choose is not kept for other images."""
        if self._revealed == self.canvas.view.scale:
            self._fit()
        self._revealed = None

    def _showing(self) -> bool:
        return self._state.image is not None and self._state.view == IMAGE_VIEW

    def _zoom_actions(self) -> Iterator[Action]:
        closer, further = partial(self._zoom_by, ZOOM_STEP), partial(self._zoom_by, 1 / ZOOM_STEP)
        for name, text, run, keys, icon in (
            ("zoom_in", "Zoom in", closer, ("+", "=", "Ctrl++"), "magnifying-glass-plus"),
            ("zoom_out", "Zoom out", further, ("-", "Ctrl+-"), "magnifying-glass-minus"),
            ("fit", "Fit the image", self._fit, ("Ctrl+F",), "corners-out"),
            ("actual_size", "Zoom to 100%", self._actual_size, ("Ctrl+0",), None),
        ):
            contexts = ("canvas",) if name == "fit" else ()
            yield Action(
                name,
                text,
                run,
                "View",
                10,
                keys,
                icon,
                enabled=self._showing,
                needs="the Image view",
                contexts=contexts,
            )
        yield Action(
            "zoom_to_selection",
            "Zoom to selection",
            self._zoom_to_selection,
            "View",
            10,
            keys=("Z",),
            icon="crosshair-simple",
            enabled=lambda: self._showing() and len(self._state.selected_here()) > 0,
            needs="a selected box in the Image view",
            contexts=("box",),
        )

    def _display_actions(self) -> Iterator[Action]:
        state = self._state
        action = partial(Action, menu="View", enabled=self._showing)
        for name, text, group in (
            ("keep_zoom", "Keep the zoom between images", 10),
            ("show_names", "Show class names", 20),
            ("show_shapes", "Show shapes and keypoints", 20),
        ):
            yield action(
                name,
                text,
                partial(self._flip, name),
                group=group,
                checked=partial(self._is_on, name),
            )
        yield action(
            "hide_boxes",
            "Hide boxes",
            lambda: state.hide_boxes(not state.boxes_hidden),
            group=20,
            keys=("H", "Ctrl+H"),
            needs="the Image view",
            checked=lambda: state.boxes_hidden,
        )
        yield action(
            "tone",
            "Brightness and contrast…",
            lambda: TonePopup(self._tone_button, self.canvas),
            group=30,
            keys=("B",),
            icon="sun",
            needs="the Image view",
        )

    def _is_on(self, name: str) -> bool:
        return self._window.settings.get(name, True)

    def _flip(self, name: str) -> None:
        self._window.settings.set(name, not self._is_on(name))
        self._apply_switches()

    def _apply_switches(self) -> None:
        self.canvas.keeps_zoom = self._is_on("keep_zoom")
        self.canvas.shows_tags = self._is_on("show_names")
        self._state.forms.shown = self._is_on("show_shapes")
        self.canvas.mouse.choose_point(None)
        self._state.appearance_changed.emit()

    def _zoom_by(self, factor: float) -> None:
        self.canvas.zoom(self.canvas.view.scale * factor)

    def _actual_size(self) -> None:
        self.canvas.zoom(1 / self.canvas.devicePixelRatioF())

    def _fit(self) -> None:
        self.canvas.view.fit()
        self.canvas.show_viewport()

    def _zoom_to_selection(self) -> None:
        self.canvas.view.zoom_to(self._state.data.boxes.edges[self._state.selected_here()])
        self.canvas.show_viewport()

    def _warn(self, text: str) -> None:
        # Asked for in the middle of painting, when the layout must not change.
        self._window.tasks.post(partial(self._window.notices.post, "shapes", text, "warning"))

    def _open_menu(self, position: QPoint) -> None:
        state, point, row = self._state, self.canvas.mouse.point, self._state.only_selected()
        also = ["keypoint"] if point is not None and point.part == "keypoint" else []
        if row is not None and isinstance(state.shown_form(row).shape, Polygon):
            also.append("polygon")
        self._window.action_table.popup("box" if len(state.selection) else "canvas", position, also)

    def _show_pointer(self) -> None:
        point = self.canvas.pointer
        inside = point is not None and ((point >= 0) & (point < self._state.image_size)).all()
        text = "x {}  y {}".format(*point.astype(int)) if inside and point is not None else ""
        self._window.status.pointer.setText(text)

    def _show_status(self) -> None:
        state, canvas, status = self._state, self.canvas, self._window.status
        zoom = canvas.view.scale * canvas.devicePixelRatioF()
        status.zoom.setText(f"{zoom:.0%}" if self._showing() else "")
        if not self._showing():
            return
        if (tool := canvas.mouse.tool) is not None:
            rest = "" if tool.underway else " · 1–9 class · Esc leaves"
            status.set_hint(tool.hint + rest)
        elif canvas.mouse.point is not None:
            status.set_hint(_POINT_HINTS[canvas.mouse.point.part])
        elif state.boxes_hidden:
            status.set_hint("Boxes are hidden · H shows them")
        elif state.came_from is not None:
            status.set_hint(
                f"Drag to move · 1–9 class · Del delete · Esc back to {state.came_from}"
            )
        else:
            status.set_hint(self._selection_hint() if len(state.selection) else _IDLE_HINT)

    def _selection_hint(self) -> str:
        if (row := self._state.only_selected()) is None:
            return _SELECTED_HINT
        form = self._state.shown_form(row)
        if form.keypoints is not None:
            return _POSE_HINT
        if isinstance(form.shape, OrientedBox):
            return _ORIENTED_HINT
        return _POLYGON_HINT if isinstance(form.shape, Polygon) else _SELECTED_HINT


class Inset(QFrame):
    """Keeps the result of a fix in a corner of the canvas, which has gone on to the next."""

    def __init__(self, canvas: Canvas) -> None:
        super().__init__(canvas)
        self._picture, self._caption = label(), label(look="muted")
        self.setLayout(column(self._picture, self._caption, margins=(4, 4, 4, 4), gap=2))
        self.setProperty("look", "popup")
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.move(6, 6)
        self.hide()

    def present(self, picture: QPixmap, text: str) -> None:
        self._picture.setPixmap(picture)
        self._caption.setText(text)
        self.adjustSize()
        self.show()


class TonePopup(QFrame):
    def __init__(self, control: QWidget, canvas: Canvas) -> None:
        super().__init__(control, Qt.WindowType.Popup)
        self._canvas = canvas
        self._sliders: list[QSlider] = []
        layout = column(margins=(14, 12, 14, 8))
        tone = canvas.tone
        for name, value in (("Brightness", tone.brightness), ("Contrast", tone.contrast)):
            made = slider(name, f"{name} (arrow keys)", -100, 100, 5)
            made.setValue(value)
            made.setFixedWidth(190)
            made.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
            made.valueChanged.connect(self._apply)
            self._sliders.append(made)
            layout.addLayout(row(label(name), None, made, gap=12))
        reset = button("Reset", self._reset, "Show the picture as it is", "link")
        layout.addLayout(row(label("The image files never change.", "muted"), None, reset))
        self.setLayout(layout)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setProperty("look", "popup")
        self.move(below(control) + QPoint(0, 4))
        self.show()
        self._sliders[0].setFocus()

    def _apply(self) -> None:
        self._canvas.tone = Tone(*(each.value() for each in self._sliders))
        self._canvas.refresh()

    def _reset(self) -> None:
        for each in self._sliders:
            each.setValue(0)
