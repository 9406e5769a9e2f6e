"""Per-user folders, and the small versioned JSON files kept in them."""

from __future__ import annotations

import hashlib
import json
import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import platformdirs

from boxview.model.errors import BoxviewError, WrittenByNewerVersion, cause


def state_folder() -> Path:
    """Holds settings, journals and the originals of saves. It may not exist yet."""
    home = os.environ.get("BOXVIEW_HOME")
    return Path(home).absolute() if home else platformdirs.user_state_path("boxview", False)


def cache_folder() -> Path:
    """Holds only what can be made again."""
    if os.environ.get("BOXVIEW_HOME"):
        return state_folder() / "cache"
    return platformdirs.user_cache_path("boxview", False)


def path_key(path: str) -> str:
    """Return a file name that stands for a path, however the path is spelled."""
    return hashlib.sha256(os.fsencode(os.path.normcase(os.path.realpath(path)))).hexdigest()[:24]


def dataset_folder(root: str) -> Path:
    """Holds what is remembered about one dataset."""
    return state_folder() / "datasets" / path_key(root)


def read_record(path: Path, version: int) -> dict[str, Any]:
    """Return a stored record; an empty one if the file is absent or damaged."""
    try:
        record = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    if not isinstance(record, dict) or not isinstance(record.get("version"), int):
        return {}
    if record.pop("version") > version:
        raise WrittenByNewerVersion(path)
    return record


def write_record(path: Path, version: int, record: dict[str, Any]) -> None:
    """Store a record by atomic replace."""
    temporary = None
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor, temporary = tempfile.mkstemp(dir=path.parent, suffix=".tmp")
        with os.fdopen(descriptor, "w", encoding="ascii") as file:
            json.dump({"version": version, **record}, file)
            file.flush()
            os.fsync(descriptor)
        os.replace(temporary, path)
    except OSError as error:
        if temporary is not None:
            with suppress(OSError):
                os.unlink(temporary)
        raise BoxviewError(
            f"Cannot write {path}: {cause(error)}. Set BOXVIEW_HOME to a writable folder."
        ) from error
