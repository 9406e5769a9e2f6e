"""The Statistics view: counted in the background, and only while it is shown."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from boxview.analysis.statistics import Statistics, statistics
from boxview.model.errors import BoxviewError, counted
from boxview.model.progress import Progress
from boxview.ui.shell.controls import ElidedLabel, column, holding
from boxview.ui.shell.tasks import delayed
from boxview.ui.shell.window import MainWindow
from boxview.ui.widgets.views import EmptyView, view_bar

if TYPE_CHECKING:
    from boxview.ui.features.statistics.page import PlotPage

STATISTICS = "Statistics"

_HINT = "Click a bar to filter by it, and again to undo that · Ctrl+click adds a class or split"
_NO_MATCH = "Nothing matches the filter. Shift+Esc clears it."
_NO_BOXES = "There are no boxes yet. Press W to draw one."


class StatisticsView(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._state = window, window.state
        state = window.state
        self.page: PlotPage | None = None
        self.summary = ElidedLabel()
        self._stale, self._counting = True, False
        self._soon = delayed(self, self._count)
        self._empty = EmptyView()
        self._layout = column(view_bar(self.summary), self._empty, gap=0)
        self._view = holding(self._layout)
        window.add_view(STATISTICS, self._view, "Plots of classes, sizes and places", _HINT)
        state.document_changed.connect(self._start_over)
        for signal in (state.edited, state.filter_changed):
            signal.connect(self._outdate)
        state.view_changed.connect(self._soon.start)

    def _start_over(self) -> None:
        self.summary.setText("Counting…")
        self._outdate()

    def _outdate(self) -> None:
        self._stale = True
        if self._state.view == STATISTICS:
            self._soon.start()

    def _count(self) -> None:
        state, matches = self._state, self._window.inspector.matches
        if not self._stale or self._counting or state.view != STATISTICS or not state.document:
            return
        self._stale, self._counting = False, True
        data = state.data.snapshot()
        colours = {class_id: state.colour_of(class_id).name() for class_id in data.classes.order}

        def work(_progress: Progress) -> Statistics:
            self._window.tasks.import_charts("boxview.ui.features.statistics.page")
            return statistics(data, matches, colours)

        self._window.tasks.start("Counting", work, self._show, self._fail, quiet=True)

    def _fail(self, error: BoxviewError) -> None:
        self._counting = False
        self.summary.setText(str(error))

    def _show(self, figures: Statistics) -> None:
        if self.page is None:
            from boxview.ui.features.statistics.page import PlotPage

            self.page = PlotPage()
            self.page.chosen.connect(self._filter)
            self.page.hide()
            self._layout.addWidget(self.page, 1)
            self._window.tasks.post(partial(self._show, figures))  # two short waits, not one long
            return
        self._counting = False
        self.page.show_figures(figures)
        query = self._window.inspector.query
        nothing = not (figures.images if query else figures.boxes)
        self._empty.advice.setText(_NO_MATCH if query else _NO_BOXES)
        had_focus = self._view.isAncestorOf(self._window.focusWidget())
        coming, going = (self._empty, self.page) if nothing else (self.page, self._empty)
        self._view.setFocusProxy(coming)
        coming.show()
        if had_focus and going.isVisible():
            coming.setFocus()
        going.hide()
        parts = [f"{counted(figures.boxes, 'box')} in {counted(figures.images, 'image')}"]
        parts.append(counted(sum(bar.count > 0 for bar in figures.classes.bars), "class"))
        if figures.empty_images:
            parts.append(f"{counted(figures.empty_images, 'image')} without boxes")
        if query:
            parts.append("filtered; Shift+Esc shows all")
        self.summary.setText(" · ".join(parts))
        self._count()

    def _filter(self, terms: str, extend: bool) -> None:
        if not self._counting:  # or the bars may be those of classes that are gone
            self._window.inspector.write(terms, extend=extend)
