"""Pictures whose only copy is inside their label file. They are shown from a copy in the cache."""

from __future__ import annotations

import base64
import os
import re
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from boxview.files.cache import copies_folder
from boxview.files.paths import is_inside, stem_of
from boxview.files.stamp import read_stamped
from boxview.files.state import cache_folder
from boxview.formats.discovery.paired import PairedLayout
from boxview.model import limits
from boxview.model.errors import counted
from boxview.model.progress import Progress

_VERSION = "embedded"
_IMAGE_DATA = re.compile(rb'"imageData"\s*:\s*"(?:data:[^",]*,)?([^"]+)"')
_EXTENSIONS = {b"\x89PNG": ".png", b"RIFF": ".webp", b"": ".jpg"}  # by how a file starts


def use_embedded_pictures(layout: PairedLayout, progress: Progress) -> None:
    """Put them in the place of the images that are missing."""
    listed = map(layout.survey.folder, layout.image_folders) if layout.survey else ()
    present = {path for folder in listed for path in folder.paths("image")}
    missing = [i for i, path in enumerate(layout.images) if path not in present]
    folders, count = dict[str, Path](), 0
    for done, image in enumerate(missing):
        progress.report("Unpacking pictures", done, len(missing))
        if (label := layout.labels[image]) is None or os.path.exists(layout.images[image]):
            continue
        if (home := os.path.dirname(label)) not in folders:
            folders[home] = copies_folder(home, _VERSION)
        with suppress(OSError, ValueError):  # it stays missing
            if copy := _copy(label, folders[home]):
                layout.images[image], count = str(copy), count + 1
    if count:
        layout.reasons.append(f"{counted(count, 'picture')} found inside the label files.")


def is_embedded(path: str) -> bool:
    """Tell whether a picture is such a copy."""
    return os.path.dirname(path).endswith(f"-{_VERSION}") and is_inside(path, str(cache_folder()))


def _copy(label: str, folder: Path) -> Path | None:
    """A copy has its label file's time, which tells whether it still holds."""
    stem, changed = stem_of(os.path.basename(label)), os.stat(label).st_mtime_ns
    for copy in (folder / (stem + extension) for extension in _EXTENSIONS.values()):
        if copy.exists() and copy.stat().st_mtime_ns == changed:
            return copy
    if (match := _IMAGE_DATA.search(read_stamped(label, limits.LABEL_FILE_BYTES)[0])) is None:
        return None
    picture = base64.b64decode(re.sub(rb"\\[nr]", b"", match[1]))
    copy = folder / (stem + next(v for k, v in _EXTENSIONS.items() if picture.startswith(k)))
    folder.mkdir(parents=True, exist_ok=True)
    with NamedTemporaryFile(dir=folder, delete=False) as file:
        file.write(picture)
    os.utime(file.name, ns=(changed, changed))
    os.replace(file.name, copy)
    return copy
