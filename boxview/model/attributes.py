"""Box attributes. Few combinations occur, so each is stored once and boxes hold its id."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from boxview.model.arrays import Bools

Attributes = Mapping[str, Any]

FLAGS = ("difficult", "truncated", "occluded", "iscrowd")  # held as bool


class AttributePool:
    """Only grows, so that ids stay valid through undo. Id 0 is no attributes."""

    def __init__(self) -> None:
        self._sets: list[Attributes] = [{}]
        self._ids = {"{}": 0}

    def __len__(self) -> int:
        return len(self._sets)

    def __getitem__(self, attribute_id: int) -> Attributes:
        return self._sets[attribute_id]

    def intern(self, attributes: Attributes) -> int:
        key = json.dumps(dict(attributes), sort_keys=True)
        if key not in self._ids:
            self._ids[key] = len(self._sets)
            self._sets.append(dict(attributes))
        return self._ids[key]

    def pack(self, attribute_id: int) -> bytes:
        return json.dumps(dict(self._sets[attribute_id])).encode()

    def unpack(self, packed: bytes) -> int:
        return self.intern(json.loads(packed))

    def merge(self, before: bytes, after: bytes, theirs: int) -> int:
        """Set or remove the attributes that the edit did, and leave the others as they are."""
        old, new = json.loads(before), json.loads(after)
        kept = {k: v for k, v in self[theirs].items() if k in new or k not in old}
        return self.intern(kept | {k: v for k, v in new.items() if k not in old or old[k] != v})

    def having(self, name: str) -> Bools:
        """Tell for each id whether the attribute is set; index it with the boxes' column."""
        return np.array([bool(attributes.get(name)) for attributes in self._sets])
