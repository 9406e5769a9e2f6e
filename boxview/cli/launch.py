"""The first code that runs in a boxview process. It imports next to nothing."""

import gc
import os
import signal
import sys
import warnings
from collections.abc import Callable
from functools import partial
from typing import NoReturn

YOUNG_OBJECTS = 20_000  # loading makes many objects, and next to no garbage; COCO gains 15%
# How long a thread waits for a busy one: a repaint does so a hundred times, and so do helpers.
TURN_SECONDS = 0.0003
_SIGNALS = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]


def run() -> NoReturn:
    _handle_signals(signal.SIG_DFL)  # while there is nothing to take back, end silently
    # boxview multiplies no large matrices, so numpy would start these threads for nothing.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(YOUNG_OBJECTS)
    sys.setswitchinterval(TURN_SECONDS)
    warnings.filterwarnings("ignore", module=r"PIL\.")  # about damaged metadata
    if getattr(sys, "frozen", False):
        from boxview.files import workers

        if sys.argv[1:] == [workers.WORKER_FLAG]:
            workers.serve()
            sys.exit()
    gc.disable()  # collections while importing cost the window's launch 30 ms
    from boxview.cli.main import main

    received: list[int] = []
    status = main(loaded=partial(_begin, received))
    _handle_signals(signal.SIG_DFL)
    if received and os.name == "posix":  # a shell leaves its loop only if the signal ends us
        signal.raise_signal(received[0])
    gc.freeze()  # a last search for garbage would only delay the exit
    sys.exit(status)


def _begin(received: list[int]) -> None:
    """The window is left out: it collects garbage and handles Ctrl+C by itself."""
    from boxview.files.workers import reuse_memory

    reuse_memory()
    gc.freeze()
    gc.enable()
    _handle_signals(partial(_interrupt, received))


def _handle_signals(handler: Callable[[int, object], None] | signal.Handlers) -> None:
    for number in _SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, handler)


def _interrupt(received: list[int], number: int, _frame: object) -> None:
    """Make the command take half-done work back, which a second signal must not cut short."""
    received.append(number)
    error = sys.exception()
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    if error is None:
        raise KeyboardInterrupt
