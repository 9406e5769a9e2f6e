"""The failures that boxview expects."""

from collections.abc import Sequence


class BoxviewError(Exception):
    """An expected failure. The message names the file, the cause and the way out."""


class ConflictError(BoxviewError):
    """Files were changed by someone else since they were read."""

    def __init__(self, paths: Sequence[str]) -> None:
        self.paths = list(paths)
        super().__init__(
            f"{some_of(self.paths)} changed on disk after boxview read it, so nothing was written. "
            "Open the dataset again to see those changes, or export your version elsewhere."
        )


class Cancelled(BoxviewError):
    """The user stopped a long task."""

    def __init__(self) -> None:
        super().__init__("Cancelled.")


class WrittenByNewerVersion(BoxviewError):
    def __init__(self, path: object) -> None:
        super().__init__(f"{path} was written by a newer boxview. Upgrade boxview to use it.")


def cause(error: BaseException) -> str:
    """Word a low-level error for a message that already names the file."""
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


def some_of(names: Sequence[str], most: int = 3) -> str:
    """List the first few names and count the rest."""
    listed = ", ".join(names[:most])
    return listed if len(names) <= most else f"{listed} and {len(names) - most:,} more"


def counted(count: int, noun: str) -> str:
    """Return "1 box" or "1,200 boxes"."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun}{'es' if noun.endswith(('x', 's', 'ch')) else 's'}"
