"""Work off the window's thread, with progress and cancel."""

from __future__ import annotations

import inspect
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import TypeVar

from PySide6 import QtCore, QtGui, QtWidgets
from PySide6.QtCore import QObject, Qt, QTimer, Signal

from boxview.files.state import log_exception
from boxview.model.errors import BoxviewError, Cancelled
from boxview.model.progress import Progress
from boxview.ui.shell.safeguards import return_freed_memory

Result = TypeVar("Result")

_HEAVY_SECONDS = 0.1
_PAINT_SECONDS = 0.5
_PAINT_MS = 6  # the timer fires after whatever painting is due by then


class Task:
    def __init__(self, title: str, quiet: bool) -> None:
        self.quiet = quiet  # kept out of the status bar
        self.step = (title, 0, 0)  # the latest text, done and total; whoever shows it polls
        self.progress = Progress(self._note)
        self.abandoned = False
        self.outcome: list[Callable[[], object]] = []  # what follows its end, until that is called

    def cancel(self) -> None:
        """Ask the work to stop. If it finishes all the same, its result is still delivered."""
        self.progress.cancel()

    def abandon(self) -> None:
        """Cancel, and deliver nothing."""
        self.abandoned = True
        self.cancel()

    def _note(self, text: str, done: int, total: int) -> None:
        self.step = (text, done, total)


class Tasks(QObject):
    """Callbacks run on the window's thread, and never once it has closed."""

    changed = Signal()  # a task started or ended
    failed = Signal(str)  # for tasks that handle no failure themselves
    _posted = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.running: dict[Task, threading.Thread] = {}
        self.ready_to_paint: Callable[[], bool] = lambda: True
        self._closed = False
        self._alone: Task | None = None
        self._waiting: list[Callable[[], object]] = []  # for that one to end
        self._posted.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def start(
        self,
        title: str,
        work: Callable[[Progress], Result],
        done: Callable[[Result], object],
        failed: Callable[[BoxviewError], object] | None = None,
        *,
        quiet: bool = False,
        alone: bool = False,
    ) -> Task:
        """Run work on a thread, then call done or failed. A cancelled task fails with Cancelled.

        While one runs alone, the results of the others wait.
        """
        task = Task(title, quiet)
        if alone:
            self._alone = task

        def run() -> None:
            outcome: Callable[[], object]
            if quiet:  # nobody is waiting, so let the window first paint what led to this
                self.let_window_paint()
            try:
                outcome = partial(done, work(task.progress))
            except BoxviewError as error:
                outcome = partial(failed or self.report, error)
            except Exception as error:  # a fault of ours must not take the user's work with it
                outcome = partial(failed or self.report, BoxviewError(log_exception(error)))
            if time.thread_time() > _HEAVY_SECONDS:
                return_freed_memory()
            task.outcome.append(outcome)
            self.post(partial(self._finish, task))

        self.running[task] = threading.Thread(target=run, name=f"boxview: {title}")
        self.running[task].start()
        self.changed.emit()
        return task

    def post(self, call: Callable[[], object]) -> None:
        """Run something on the window's thread; any thread may ask."""
        self._posted.emit(call)

    def when_free(self, call: Callable[[], object]) -> None:
        """Run something now, or once the task that runs alone has ended."""
        if self._alone is None:
            call()
        else:
            self._waiting.append(call)

    @contextmanager
    def holding_results(self) -> Iterator[None]:
        self._alone = Task("", quiet=True)
        yield
        self._alone = None
        self._resume()

    def wait_until_free(self, seconds: float | None = None) -> None:
        """Hold up the window for the task that runs alone, and take its result if it ends."""
        if self._alone is not None:
            self.running[self._alone].join(seconds)
            if not self.running[self._alone].is_alive():
                self._finish(self._alone)

    def let_window_paint(self) -> None:
        """Pause a task until the window has caught up, which beside it would take twice as long."""
        painted = threading.Event()
        # No bound method as the slot: PySide would disconnect it on this thread, and crash.
        deadline = time.monotonic() + _PAINT_SECONDS

        def look(was_ready: bool) -> None:
            if was_ready or time.monotonic() > deadline:
                painted.set()
            else:
                ready = self.ready_to_paint()
                QTimer.singleShot(_PAINT_MS, self, lambda: look(ready))

        self.post(lambda: look(False))
        while not (self._closed or painted.wait(0.02) or time.monotonic() > deadline):
            pass

    def import_charts(self, module: str) -> None:
        """Import, in a task, what uses pyqtgraph. That is slow, and asks for every class of Qt.

        PySide makes a class on first use, and crashes if the window runs into a half-made one.
        """
        for qt in () if module in sys.modules else (QtCore, QtGui, QtWidgets):
            made = threading.Event()
            self.post(partial(inspect.getmembers, qt))
            self.post(made.set)
            while not made.wait(0.02):
                if self._closed:
                    raise Cancelled
        import_module(module)

    def close(self) -> None:
        """Cancel everything and wait for it to end."""
        self._closed = True
        for task in self.running:
            task.abandon()
        for thread in self.running.values():
            thread.join()
        self.running.clear()

    def _deliver(self, call: Callable[[], object]) -> None:
        if not self._closed:
            call()

    def _finish(self, task: Task) -> None:
        if not task.outcome:
            return
        if task is self._alone:
            self._alone = None
        if self._alone is not None:
            self._waiting.append(partial(self._finish, task))
            return
        outcome = task.outcome.pop()
        self.running.pop(task).join()
        self.changed.emit()
        try:
            if not task.abandoned:
                outcome()
        finally:
            self._resume()

    def _resume(self) -> None:
        while self._waiting and self._alone is None and not self._closed:
            self._waiting.pop(0)()

    def report(self, error: BoxviewError) -> None:
        if not isinstance(error, Cancelled):
            self.failed.emit(str(error))


class Job:
    """A place for one task at a time: starting another abandons the one before."""

    def __init__(self, tasks: Tasks, watch: Callable[[Task | None], object] | None = None) -> None:
        """Watch hears of each task that starts, and gets None when it is over."""
        self.task: Task | None = None
        self._tasks, self._watch = tasks, watch

    def start(
        self,
        title: str,
        work: Callable[[Progress], Result],
        done: Callable[[Result], object],
        failed: Callable[[BoxviewError], object] | None = None,
        *,
        quiet: bool = False,
    ) -> None:
        self.stop()
        fail = partial(self._end, failed or self._tasks.report)
        self._hold(self._tasks.start(title, work, partial(self._end, done), fail, quiet=quiet))

    def stop(self) -> None:
        if self.task is not None:
            self.task.abandon()
            self._hold(None)

    def _end(self, then: Callable[[Result], object], outcome: Result) -> None:
        self._hold(None)
        then(outcome)

    def _hold(self, task: Task | None) -> None:
        self.task = task
        if self._watch is not None:
            self._watch(task)


def delayed(owner: QObject, run: Callable[[], object], milliseconds: int = 0) -> QTimer:
    """Return a timer that runs something once, however often it was started meanwhile."""
    timer = QTimer(owner, singleShot=True, interval=milliseconds)
    timer.timeout.connect(run)
    return timer
