"""Results worked out from files, kept for as long as every one of those files stays the same.

A file counts as the same while its size, inode, modification time and change time are. No
program can set the change time, so restoring a file's old date does not fool the cache.
"""

from __future__ import annotations

import hashlib
import io
import marshal
import os
import pickle
import shutil
import struct
import sys
import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache, reduce
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import xxhash
from msgspec import Struct

from boxview.files.state import cache_folder, path_key
from boxview.version import __version__

Result = TypeVar("Result")

CACHE_VERSION = 1
MOST_BYTES = 2 << 30
# A file this young could change again within one tick of its file system's clock.
SETTLING_SECONDS = 2.0
_UNUSED_SECONDS = 7 * 24 * 3600
_MOST_PARTS = 10_000
# What the pickles of arrays and of records with keyword fields call, by library.
_BUILDERS = {
    "numpy": ("dtype", "ndarray", "_frombuffer", "_reconstruct", "scalar"),
    "msgspec": ("rebuild",),
}

_Facts = tuple[int, int, int, int]
_OF_STATUS: Callable[[os.stat_result], _Facts] = attrgetter(
    "st_mtime_ns", "st_ctime_ns", "st_size", "st_ino"
)
_ABSENT, _REFUSED = (0, 0, -1, 0), (0, 0, -2, 0)


class ResultCache(Struct, frozen=True):
    """Numbered results of one kind of work on one dataset. Helper processes can be given it."""

    folder: str
    recipe: bytes  # all that a result depends on, besides its files
    settled_before: int  # ns

    @classmethod
    def of(cls, *recipe: object) -> ResultCache:
        text = ascii(recipe).encode()
        folder = os.path.join(cache_folder(), "labels", hashlib.sha256(text).hexdigest()[:24])
        with suppress(OSError):
            os.utime(folder)
        _make_room(keep=folder)
        return cls(folder, text + code_version(), _settled_before())

    def fetch(
        self,
        slot: int,
        paths: Sequence[str],
        compute: Callable[[], Result],
        lasting: Callable[[Result], bool],
        context: str = "",
        opened: Mapping[str, os.stat_result] | None = None,
    ) -> Result:
        """Return the result kept for these files and this context, or compute it.

        Lasting is false for a result that rests on more than those, as a read error does.
        If compute notes in opened each file's status before reading it, that spares a look.
        """

        def key(facts: list[_Facts]) -> bytes:
            known = self.recipe, context, "\0".join(paths), facts
            return hashlib.sha256(marshal.dumps(known, 2)).digest()

        file = os.path.join(self.folder, str(slot))
        result: Result
        if opened is None or os.path.exists(file):
            facts = [_facts(path) for path in paths]  # before reading, so no change slips between
            with suppress(Exception):  # whatever is wrong with an entry, the files have the truth
                result = _read(file, key(facts))
                return result
            result = compute()
        else:
            result = compute()
            # A file that was not there to be opened counts as absent, whatever is there by now.
            facts = [_OF_STATUS(s) if s else _ABSENT for s in map(opened.get, paths)]
        newest = max(max(map(itemgetter(each), facts), default=0) for each in (0, 1))
        if newest < self.settled_before and lasting(result):
            _write(file, key(facts), result)
        return result


def file_key(path: str, detail: int) -> bytes:
    """Return a key that changes with a file; an empty one if it is absent or too young to tell."""
    modified, changed, size, _ = facts = _facts(path)
    if size < 0 or max(modified, changed) >= _settled_before():
        return b""
    return xxhash.xxh3_128_digest(marshal.dumps((path, facts, detail), 2))


def copies_folder(path: str, version: str) -> Path:
    """Return where to unpack what a file or folder holds. Outdated and unused copies go."""
    cache, key = cache_folder() / "archives", path_key(path)
    folder = cache / f"{key}-{version}"
    with suppress(OSError):
        if folder.is_dir():
            os.utime(folder)
            return folder
        for old in cache.iterdir():
            outdated = old != folder and old.name.startswith(key)
            if outdated or time.time() - old.stat().st_mtime > _UNUSED_SECONDS:
                shutil.rmtree(old, ignore_errors=True)
    return folder


def _settled_before() -> int:
    return time.time_ns() - int(SETTLING_SECONDS * 1e9)


def _facts(path: str) -> _Facts:
    try:
        return _OF_STATUS(os.stat(path))
    except (FileNotFoundError, NotADirectoryError):
        return _ABSENT
    except (OSError, ValueError):
        return _REFUSED


def _read(file: str, key: bytes) -> Any:
    """An entry is its key, a checksum, the lengths of its parts, a pickle, and its arrays."""
    with open(file, "rb") as stream:
        if stream.read(len(key)) != key:
            raise LookupError(file)
        checksum, count = struct.unpack("<II", stream.read(8))
        lengths = np.fromfile(stream, "<u8", min(count, _MOST_PARTS)).tolist()
        if sum(lengths) != os.fstat(stream.fileno()).st_size - stream.tell():
            raise LookupError(file)
        parts = [np.fromfile(stream, np.uint8, length).data for length in lengths]
    if _checksum(parts) != checksum:
        raise LookupError(file)
    return _DataOnly(io.BytesIO(parts[0]), buffers=parts[1:]).load()


def _write(file: str, key: bytes, result: object) -> None:
    arrays: list[pickle.PickleBuffer] = []
    body = pickle.dumps(result, 5, buffer_callback=arrays.append)
    parts = [memoryview(body), *(array.raw() for array in arrays)]
    head = struct.pack(f"<II{len(parts)}Q", _checksum(parts), len(parts), *map(len, parts))
    temporary = f"{file}.{os.urandom(4).hex()}"
    try:
        os.makedirs(os.path.dirname(file), exist_ok=True)
        with open(temporary, "wb") as stream:
            stream.writelines([key, head, *parts])
        os.replace(temporary, file)
    except OSError:
        with suppress(OSError):
            os.unlink(temporary)


def _checksum(parts: Sequence[memoryview]) -> int:
    return reduce(lambda so_far, part: zlib.crc32(part, so_far), parts, 0)


class _DataOnly(pickle.Unpickler):
    """Builds arrays and boxview's own records, and nothing that could run a program."""

    def find_class(self, module: str, name: str) -> Any:
        if module.startswith("boxview.") and "." not in name:
            found = super().find_class(module, name)
            if isinstance(found, type) and found.__module__ == module:
                return found
        elif name in _BUILDERS.get(module.partition(".")[0], ()):
            return super().find_class(module, name)
        raise pickle.UnpicklingError(f"{module}.{name}")


@cache
def code_version() -> bytes:
    """Changes with the readers' code, so that a mended reader never meets old results."""
    package = os.path.dirname(os.path.dirname(__file__))
    sources = [
        os.path.join(folder, name)
        for part in ("files", "formats", "imaging", "model")
        for folder, _, names in os.walk(os.path.join(package, part))
        for name in names
        if name.endswith(".py")
    ]
    facts = [_facts(path) for path in (sys.executable, *sorted(sources))]
    return hashlib.sha256(repr((CACHE_VERSION, __version__, facts)).encode()).digest()


def _make_room(keep: str) -> None:
    """Drop the folders that were used longest ago, down to the size limit."""
    with suppress(OSError):
        with os.scandir(os.path.dirname(keep)) as entries:
            folders = sorted(((e.stat().st_mtime, e.path) for e in entries), reverse=True)
        total = 0
        for _, folder in folders:
            with os.scandir(folder) as entries:
                total += sum(entry.stat().st_size for entry in entries)
            if total > MOST_BYTES and folder != keep:
                shutil.rmtree(folder, ignore_errors=True)
