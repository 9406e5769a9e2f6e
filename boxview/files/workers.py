"""Spreading work over helper processes.

multiprocessing would run the caller's script again in each helper, which breaks notebooks and
scripts without a __main__ guard. These helpers import boxview alone.
"""

from __future__ import annotations

import os
import pickle
import queue
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Generic, Self, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

WORKER_FLAG = "--serve-as-worker"  # how a frozen bundle, which has no python, starts a helper
_MOST_WORKERS = 8
FEWEST_TASKS = 4  # starting helpers costs more than it saves on less


def run_tasks(function: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
    """Yield function(task) for each task, in order. Both must be picklable."""
    with Helpers() as helpers:
        results = helpers.start(function, tasks)
        yield from map(results.take, range(len(tasks)))


class Helpers:
    """One process for each core but the caller's, started when there is enough to do."""

    def __init__(self) -> None:
        self._count = min(_usable_cores() - 1, _MOST_WORKERS)
        self._workers: list[_Worker] = []
        self._idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
        self._threads = ThreadPoolExecutor(max(self._count, 1), "boxview-worker")

    def start(self, function: Callable[[Task], Result], tasks: Sequence[Task]) -> Results[Result]:
        """Begin the tasks in the background, after those begun earlier."""
        futures: dict[int, Future[Result]] = {}
        if self._count and len(tasks) >= FEWEST_TASKS:
            while len(self._workers) < min(self._count, len(tasks) - 1):
                self._workers.append(_Worker())
                self._idle.put(self._workers[-1])
            futures = {i: self._threads.submit(self._run, function, t) for i, t in enumerate(tasks)}
        return Results(lambda index: function(tasks[index]), futures)

    def _run(self, function: Callable[[Task], Result], task: Task) -> Result:
        worker = self._idle.get()
        try:
            return worker.call(function, task)
        finally:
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
                done: Future[Result] = Future()
                self._futures[other] = done
                try:
                    done.set_result(self._run(other))
                except Exception as error:  # raised when that result is taken
                    done.set_exception(error)
        return future.result()

    def abandon(self) -> None:
        """Drop the tasks whose results are not needed after all."""
        while self._futures:
            self._futures.popitem()[1].cancel()


class _Worker:
    def __init__(self) -> None:
        self._stopped = False
        self._process: subprocess.Popen[bytes] | None = None
        # -I keeps the working directory, which may be a dataset, off the import path.
        start = (
            "import sys; sys.path[:] = sys.argv[1:]; import boxview.files.workers as w; w.serve()"
        )
        paths = [path for path in sys.path if os.path.isabs(path) and path != os.getcwd()]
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
    while True:
        try:
            function, task = pickle.load(requests)
        except EOFError:
            return
        answer: tuple[Exception | None, Any]
        try:
            answer = None, function(task)
        except Exception as error:  # raised again in the parent
            answer = error, None
        answers.write(pickle.dumps(answer, pickle.HIGHEST_PROTOCOL))
        answers.flush()


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
