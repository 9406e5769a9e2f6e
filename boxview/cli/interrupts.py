"""Ctrl+C, and the other signals that ask a command to stop."""

from __future__ import annotations

import atexit
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

STATUS = 130
_SIGNALS = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]
_received: list[int] = []


def stop_at_once() -> None:
    """Let a signal end the process silently, for as long as there is nothing to tidy up."""
    _handle_with(signal.SIG_DFL)


def run_stoppably(command: Callable[[], int]) -> int:
    """Turn a signal into KeyboardInterrupt, so that the command takes half-done work back."""
    atexit.register(_pass_on)  # registered first, it runs last
    sys.unraisablehook = _raise_again_later
    try:
        _handle_with(_interrupt)
        status = command()
        stop_at_once()
    except KeyboardInterrupt:
        stop_at_once()
        return STATUS
    return status


@contextmanager
def stopping_at_once() -> Iterator[None]:
    """For loading libraries, some of which print or swallow a KeyboardInterrupt."""
    before = {number: signal.getsignal(number) for number in _SIGNALS}
    stop_at_once()
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def requested() -> bool:
    """A library that is interrupted while it loads may raise some other error instead."""
    return bool(_received)


def _handle_with(handler: Callable[[int, object], None] | signal.Handlers) -> None:
    for number in _SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, handler)


def _interrupt(number: int, _frame: object) -> None:
    _received.append(number)
    error = sys.exception()
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    if error is None:  # otherwise an impatient second press would cut the tidying short
        raise KeyboardInterrupt


def _raise_again_later(lost: sys.UnraisableHookArgs) -> None:
    """Python prints and drops an exception that lands in a finalizer."""
    if not isinstance(lost.exc_value, KeyboardInterrupt):
        sys.__unraisablehook__(lost)
    elif _received:
        from threading import Timer

        Timer(0.01, signal.raise_signal, _received[-1:]).start()


def _pass_on() -> None:
    """A shell leaves a loop over datasets only if the signal itself ended the command."""
    if _received and os.name == "posix":
        signal.signal(_received[0], signal.SIG_DFL)
        signal.raise_signal(_received[0])
