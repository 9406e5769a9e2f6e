"""One save at a time per user. The system frees the lock when its holder dies."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from boxview.files.state import state_folder
from boxview.model.errors import BoxviewError, cause
from boxview.model.progress import Progress

_MOST_SECONDS = 600
_TRY_SECONDS = 0.1


@contextmanager
def write_lock(
    progress: Progress, worth_waiting: Callable[[], bool] = lambda: True
) -> Iterator[bool]:
    """Yield whether the lock is held; it is not if it was busy and not worth waiting for."""
    from filelock import FileLock, Timeout  # slow to import, and rarely needed

    path = state_folder() / "write.lock"
    lock, deadline = FileLock(path, timeout=_TRY_SECONDS), time.monotonic() + _MOST_SECONDS
    while not lock.is_locked:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            if not worth_waiting():
                break
            progress.report("Waiting for another boxview to finish saving")
            if time.monotonic() > deadline:
                raise BoxviewError(
                    f"Another boxview is still saving ({path}). Try again later."
                ) from None
        except OSError as error:
            raise BoxviewError(
                f"Cannot write {path}: {cause(error)}. Set BOXVIEW_HOME to a writable folder."
            ) from error
    try:
        yield lock.is_locked
    finally:
        lock.release()
