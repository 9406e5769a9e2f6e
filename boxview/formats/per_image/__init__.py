"""What formats with one label file per image share."""

from boxview.formats.per_image.layout import PairedLayout, root_of
from boxview.formats.per_image.reading import (
    bad_row,
    lock_bad_file,
    lock_shared_stems,
    read_batches,
)
from boxview.formats.per_image.source import PerImageSource

__all__ = [
    "PairedLayout",
    "PerImageSource",
    "bad_row",
    "lock_bad_file",
    "lock_shared_stems",
    "read_batches",
    "root_of",
]
