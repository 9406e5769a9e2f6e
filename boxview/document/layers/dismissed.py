"""The suspects of a dataset that the user has found to be right."""

from __future__ import annotations

import zlib
from collections.abc import Iterable

from boxview.document.sharing import DISMISSED, shared_dismissals
from boxview.model.arrays import Floats


class Dismissed:
    def __init__(self, root: str) -> None:
        self._log = shared_dismissals(root)
        self.keys = set(self._log.read())

    def add(self, keys: Iterable[str]) -> None:
        self._store(set(self._log.read()).union(keys))

    def remove(self, keys: Iterable[str]) -> None:
        self._store(set(self._log.read()).difference(keys))

    def _store(self, keys: set[str]) -> None:
        self._log.write(dict.fromkeys(sorted(keys), DISMISSED))
        self.keys = keys


def suspect_key(kind: str, edges: Floats, image_name: str) -> str:
    return f"{kind} {zlib.crc32(edges.round().astype('<i8').tobytes()):08x} {image_name}"
