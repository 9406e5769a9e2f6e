"""Spreading work over helper processes.

multiprocessing would run the caller's script again in each helper, which breaks notebooks and
scripts without a __main__ guard. These helpers import boxview alone. loky needs no guard either,
but its processes import from the working folder, which may be a dataset.
"""

from __future__ import annotations

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from importlib import import_module
from itertools import repeat
from typing import Any, Generic, Self, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

WORKER_FLAG = "--serve-as-worker"  # how a frozen bundle, which has no python, starts a helper
_MOST_WORKERS = 8
FEWEST_TASKS = 4  # starting helpers costs more than it saves on less
_NICENESS = 5  # the window comes first
_REUSED_BYTES = 30 << 20

_Job = tuple[Future[Any], Callable[[Any], Any], Any]
_early: ContextVar[list[_Worker]] = ContextVar("helpers that wait for their first Helpers")


def run_tasks(function: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
    """Yield function(task) for each task, in order. Both must be picklable."""
    with Helpers() as helpers:
        results = helpers.start(function, tasks)
        yield from map(results.take, range(len(tasks)))


@contextmanager
def early_start(module: str) -> Iterator[Callable[[], None]]:
    """Give a function that has helpers start and import a module, for Helpers in the block."""
    workers: list[_Worker] = []

    def start() -> None:
        while len(workers) < _helper_count():
            workers.append(_Worker())
            workers[-1].prepare(module)

    token = _early.set(workers)
    try:
        yield start
    finally:
        _early.reset(token)
        for worker in workers:
            worker.stop()
            worker.close()


class Helpers:
    """One process for each core but the caller's, started when there is enough to do."""

    def __init__(self) -> None:
        self._count = _helper_count()
        self._workers: list[_Worker] = []
        self._jobs: list[deque[_Job]] = []
        self._lock = threading.Lock()
        self._idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
        self._threads = ThreadPoolExecutor(max(self._count, 1), "boxview-worker")

    def start(self, function: Callable[[Task], Result], tasks: Sequence[Task]) -> Results[Result]:
        """Begin the tasks in the background, ahead of those that wait from an earlier call."""
        futures: dict[int, Future[Result]] = {}
        if self._count and len(tasks) >= FEWEST_TASKS:
            early = _early.get([])
            while len(self._workers) < min(self._count, len(tasks) - 1):
                self._workers.append(early.pop() if early else _Worker())
                self._idle.put(self._workers[-1])
            futures = {index: Future() for index in range(len(tasks))}
            self._jobs.append(deque(zip(futures.values(), repeat(function), tasks, strict=False)))
            for _ in tasks:
                self._threads.submit(self._run_next)
        return Results(lambda index: function(tasks[index]), futures)

    def _run_next(self) -> None:
        worker = self._idle.get()
        with self._lock:
            future, function, task = next(filter(None, self._jobs[::-1])).popleft()
        if future.set_running_or_notify_cancel():
            _settle(future, partial(worker.call, function, task))
        self._idle.put(worker)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.stop()
        self._threads.shutdown()
        for worker in self._workers:
            worker.close()


class Results(Generic[Result]):
    def __init__(self, run: Callable[[int], Result], futures: dict[int, Future[Result]]) -> None:
        self._run = run
        self._futures = futures

    def take(self, index: int) -> Result:
        """Return a task's result, once. Instead of waiting, do a task that no helper has begun."""
        future = self._futures.pop(index, None)
        if future is None or future.cancel():
            return self._run(index)
        for other, pending in list(self._futures.items()):
            if future.done():
                break
            if other > index and pending.cancel():
                self._futures[other] = Future()
                _settle(self._futures[other], partial(self._run, other))
        return future.result()

    def abandon(self) -> None:
        """Drop the tasks whose results are not needed after all."""
        while self._futures:
            self._futures.popitem()[1].cancel()


def _settle(future: Future[Result], work: Callable[[], Result]) -> None:
    try:
        future.set_result(work())
    except Exception as error:  # raised when the result is taken
        future.set_exception(error)


class _Worker:
    def __init__(self) -> None:
        self._stopped = False
        self._process: subprocess.Popen[bytes] | None = None
        # -I keeps the working directory, which may be a dataset, off the import path.
        start = (
            "import sys; sys.path[:] = sys.argv[1:]; import boxview.files.workers as w; w.serve()"
        )
        paths = [path for path in sys.path if os.path.isabs(path)]
        with suppress(OSError):  # it may have been deleted
            paths = [path for path in paths if path != os.getcwd()]
        package_parent = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
        frozen = getattr(sys, "frozen", False)
        arguments = [WORKER_FLAG] if frozen else ["-I", "-c", start, *paths, package_parent]
        with suppress(OSError):
            self._process = subprocess.Popen(
                [sys.executable, *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                pipesize=1 << 20,  # a helper need not wait for its answer to be collected
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )

    def prepare(self, module: str) -> None:
        if self._process is not None and self._process.stdin is not None:
            with suppress(OSError):  # the first call finds out what went wrong
                self._process.stdin.write(pickle.dumps((None, module)))
                self._process.stdin.flush()

    def call(self, function: Callable[[Task], Result], task: Task) -> Result:
        """Run a task in the helper, or here if the helper could not start or has died."""
        process = self._process
        if process is None or process.stdin is None or process.stdout is None:
            return function(task)
        try:
            process.stdin.write(pickle.dumps((function, task), pickle.HIGHEST_PROTOCOL))
            process.stdin.flush()
            failure, value = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            if self._stopped:
                raise
            process.kill()
            return function(task)
        if failure is not None:
            raise failure
        result: Result = value
        return result

    def stop(self) -> None:
        self._stopped = True
        if self._process is not None:
            self._process.kill()

    def close(self) -> None:
        if self._process is not None:
            with suppress(OSError), self._process:
                pass  # leaving the block closes the pipes and reaps the process


def serve() -> None:
    """A helper's main loop: answer tasks from standard input until it closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl+C
    requests, answers = sys.stdin.buffer, sys.stdout.buffer
    sys.stdout = sys.stderr
    with suppress(AttributeError, OSError):
        os.nice(_NICENESS)
    reuse_memory()
    while True:
        try:
            function, task = pickle.load(requests)
        except EOFError:
            return
        if function is None:
            import_module(task)
            continue
        answer: tuple[Exception | None, Any]
        try:
            answer = None, function(task)
        except Exception as error:  # raised again in the parent
            answer = error, None
        answers.write(pickle.dumps(answer, pickle.HIGHEST_PROTOCOL))
        answers.flush()


def reuse_memory() -> None:
    """Once glibc has freed a block of some size, it keeps smaller ones instead of returning them.

    That spares asking for the same pages again: 3 to 5% of info and eval on the benchmark's sets.
    """
    bytes(_REUSED_BYTES)


def _helper_count() -> int:
    return min(_usable_cores() - 1, _MOST_WORKERS)


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
