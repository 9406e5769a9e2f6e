"""What is remembered about how to read a dataset. It lives in the state folder."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any

from boxview.files.state import dataset_folder, read_record, write_record
from boxview.formats.options import Options
from boxview.model.errors import BoxviewError

MEMORY_VERSION = 1


def remembered_choices(path: str) -> Options:
    """Return what was chosen in the Import panel for this path."""
    return _options(read_record(_choices_file(path), MEMORY_VERSION))


def remember_choices(path: str, options: Options) -> None:
    write_record(_choices_file(path), MEMORY_VERSION, options.given())


def settled_reading(root: str, format_name: str) -> Options:
    """Return how the dataset was read when it was saved."""
    return _options(read_record(_reading_file(root), MEMORY_VERSION).get(format_name, {}))


def settle_reading(root: str, format_name: str, reading: Options) -> None:
    record = read_record(_reading_file(root), MEMORY_VERSION)
    if record.get(format_name, {}) != reading.given():
        write_record(_reading_file(root), MEMORY_VERSION, {**record, format_name: reading.given()})


def forget_reading(root: str, format_name: str) -> None:
    """Call when a new dataset takes the place of an old one. Other formats there keep theirs."""
    with suppress(OSError, BoxviewError):
        settle_reading(root, format_name, Options())
        if remembered_choices(root).format in (None, format_name):
            _choices_file(root).unlink()


def _choices_file(path: str) -> Path:
    return dataset_folder(path) / "choices.json"


def _reading_file(root: str) -> Path:
    return dataset_folder(root) / "reading.json"


def _options(record: dict[str, Any]) -> Options:
    """Keep the values that still hold; a folder may have moved since."""
    options = Options()
    for name, value in record.items():
        with suppress(BoxviewError, TypeError):
            options = Options.checked(**{name: value}).over(options)
    return options
