"""Each unsaved change in words, and taking it back."""

from __future__ import annotations

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from boxview.document.document import Document
from boxview.model.classes import ClassTable
from boxview.model.dataset import Dataset
from boxview.model.errors import BoxviewError, counted


class Side(Struct, frozen=True):
    label: str
    edges: tuple[float, ...]


class BoxChange(Struct, frozen=True):
    row: int
    image: int
    verbs: tuple[str, ...]  # added or removed; or any of moved, relabelled, attributes changed
    before: Side | None
    after: Side | None

    @property
    def summary(self) -> str:
        """Such as "car moved" or "car → bus"."""
        labels = [side.label for side in (self.before, self.after) if side is not None]
        subject = " → ".join(labels) if "relabelled" in self.verbs else labels[-1]
        rest = ", ".join(verb for verb in self.verbs if verb != "relabelled")
        return f"{subject} {rest}".rstrip()


def box_change(saved: Dataset, current: Dataset, row: int) -> BoxChange:
    """Describe one of storage.unsaved_rows(). Editor.revert takes it back."""
    sides = [(data, data.boxes.state(np.array([row]))) for data in (saved, current)]
    before, after = (
        Side(data.classes[int(state.label[0])].name, tuple(state.edges[0].tolist()))
        if state.alive[0]
        else None
        for data, state in sides
    )
    old, new = sides[0][1], sides[1][1]
    happened = {
        "moved": (old.edges != new.edges).any(),
        "relabelled": old.label[0] != new.label[0],
        "attributes changed": old.attributes[0] != new.attributes[0],
    }
    verbs = (
        ("added",)
        if before is None
        else ("removed",)
        if after is None
        else tuple(verb for verb, did in happened.items() if did)
    )
    return BoxChange(row, int(current.boxes.image[row]), verbs, before, after)


def class_change(old: ClassTable, new: ClassTable, class_id: int) -> str:
    """Describe one of storage.unsaved_classes()."""
    if class_id not in old.order:
        return f"Class “{new[class_id].name}” added"
    was = old[class_id]
    if class_id not in new.order:
        return f"Class “{was.name}” removed"
    if was.name != new[class_id].name:
        return f"Class “{was.name}” renamed to “{new[class_id].name}”"
    return f"Class “{was.name}” renumbered from {was.number} to {new[class_id].number}"


def revert_class(document: Document, class_id: int) -> None:
    """Take back the renaming or the adding of a class, or raise BoxviewError."""
    old, new, editor = document.storage.saved.classes, document.data.classes, document.editor
    if class_id not in old.order:
        if count := int(document.data.boxes_per_class()[class_id]):
            name = new[class_id].name
            raise BoxviewError(f"“{name}” has {counted(count, 'box')}. Revert those first.")
        editor.delete_class(class_id)
        return
    was = old[class_id]
    if class_id not in new.order or new.find(was.name) is not None:
        raise BoxviewError("Other changes depend on this one. Use Undo or Revert all.")
    entries = list(new.entries)
    entries[class_id] = replace(was, number=new[class_id].number)
    with editor.step(f"revert the name of “{was.name}”"):
        document.data.classes = ClassTable(tuple(entries))


def revert_all(document: Document) -> None:
    """Go back to what the files hold, as one undo step."""
    saved, editor = document.storage.saved, document.editor
    with editor.step("revert all changes"):
        document.data.classes = saved.classes
        editor.revert(document.storage.unsaved_rows(), saved)
