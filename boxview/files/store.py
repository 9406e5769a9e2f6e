"""Small results by key, kept in the cache so that nothing is computed twice."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Self

import xxhash

from boxview.files.cache import ResultCache

STORE_VERSION = 1
_KEYS_PER_QUERY = 500


class Store:
    """Bytes by key, for one thread. A cache that cannot be used only costs time."""

    def __init__(self, *recipe: object) -> None:
        """The recipe is all that the results depend on, besides their keys."""
        folder = ResultCache.of(STORE_VERSION, *recipe).folder
        self._file = os.path.join(folder, "results.sqlite")
        self._database: sqlite3.Connection | None = None

    def __enter__(self) -> Self:
        with self._or_do_without():
            os.makedirs(os.path.dirname(self._file), exist_ok=True)
            self._database = sqlite3.connect(self._file)
            self._database.executescript(
                "PRAGMA synchronous = OFF;"
                "CREATE TABLE IF NOT EXISTS results (key PRIMARY KEY, value, checksum)"
            )
        return self

    def __exit__(self, *_: object) -> None:
        if self._database is not None:
            self._database.close()
            self._database = None

    def get(self, key: bytes) -> bytes | None:
        return self.get_all([key]).get(key)

    def put(self, key: bytes, value: bytes) -> None:
        self.put_all({key: value})

    def get_all(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        found: dict[bytes, bytes] = {}
        if self._database is None:
            return found
        with self._or_do_without():
            for start in range(0, len(keys), _KEYS_PER_QUERY):
                some = keys[start : start + _KEYS_PER_QUERY]
                query = f"SELECT * FROM results WHERE key IN ({','.join('?' * len(some))})"
                for key, value, checksum in self._database.execute(query, some).fetchall():
                    if type(key) is type(value) is bytes and _checksum(key, value) == checksum:
                        found[key] = value
        return found

    def put_all(self, values: Mapping[bytes, bytes]) -> None:
        """Nothing is kept under an empty key, which `file_key` gives where it cannot tell."""
        rows = [(key, value, _checksum(key, value)) for key, value in values.items() if key]
        if self._database is not None:
            with self._or_do_without(), self._database:
                self._database.executemany("REPLACE INTO results VALUES (?, ?, ?)", rows)

    @contextmanager
    def _or_do_without(self) -> Iterator[None]:
        """Leave the file alone after one failure: a locked one would make every call wait."""
        try:
            yield
        except (OSError, ValueError, sqlite3.Error) as error:
            self.__exit__()
            if getattr(error, "sqlite_errorcode", None) != sqlite3.SQLITE_BUSY:
                with suppress(OSError):
                    os.unlink(self._file)


def _checksum(key: bytes, value: bytes) -> bytes:
    return xxhash.xxh3_64_digest(key + value)
