"""How long tasks report progress and learn that they should stop."""

from collections.abc import Callable

from boxview.model.errors import Cancelled


class Progress:
    """Shared between a task and whoever waits for it, on any thread."""

    def __init__(self, listener: Callable[[str, int, int], None] | None = None) -> None:
        self._listener = listener
        self.cancelled = False

    def cancel(self) -> None:
        self.cancelled = True

    def report(self, text: str, done: int = 0, total: int = 0) -> None:
        """Announce a step (a total of 0 means unknown), or raise Cancelled."""
        if self.cancelled:
            raise Cancelled
        if self._listener is not None:
            self._listener(text, done, total)
