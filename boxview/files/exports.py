"""The commit of an export, which can only create, copy and remove inside its folder."""

from __future__ import annotations

import errno
import os
from collections.abc import Sequence
from functools import partial

from boxview.files.commit import (
    ANYTHING,
    Commit,
    Copy,
    Create,
    FileChange,
    Leftovers,
    Move,
    Operation,
    Remove,
    Write,
)
from boxview.files.paths import is_inside
from boxview.files.plan import (
    OWN_FOLDER,
    Plan,
)
from boxview.model.errors import cause
from boxview.model.progress import Progress


def commit_export(
    root: str, operations: Sequence[Operation], progress: Progress | None = None
) -> None:
    _Export(root, progress or Progress()).carry_out(operations, Leftovers(), lambda: None)


class _Export(Commit):
    """Stages each new folder whole, so that any number of files costs one rename."""

    is_export = True

    def __init__(self, root: str, progress: Progress) -> None:
        super().__init__(root, progress)
        self._removed: set[str] = set()
        self._places: dict[str, tuple[str, str | None]] = {}

    def failure(self, error: Exception) -> str:
        later = "The old files come back when it is next opened or exported to."
        return (
            f"Cannot export to {self.root}: {cause(error)}. "
            f"{'Nothing was written.' if self.rolled_back else later} "
            "Choose another folder, or mend the cause."
        )

    def changes(self, plan: Plan, operations: Sequence[Operation]) -> list[FileChange]:
        removals = {self.entry(each.path) for each in operations if isinstance(each, Remove)}
        self._removed = set(filter(os.path.lexists, removals))
        new: dict[str, dict[str, Create | Copy]] = {}  # by new file or folder, and path within it
        for each in operations:
            if isinstance(each, Write | Move):
                raise TypeError("an export only creates, copies and removes")
            if not isinstance(each, Remove):
                folder, _, name = each.path.replace("/", os.sep).rpartition(os.sep)
                folder, top = self._places.get(folder) or self._place(folder)
                path = f"{folder}{os.sep}{name}"
                if (
                    new.setdefault(top or path, {}).setdefault(path[len(top or path) :], each)
                    is not each
                ):
                    raise OSError(errno.EEXIST, f"two files would be {each.path}")
        gone = [path for path in self._removed if self._place(os.path.dirname(path))[1] is None]
        for path in (*gone, *new):
            if not is_inside(os.path.dirname(path), self.root):
                raise OSError(errno.EPERM, f"{path} lies outside it")
            if is_inside(os.path.join(self.root, OWN_FOLDER), path):
                raise OSError(errno.EPERM, f"{path} is boxview's own")
        self.total = sum(map(len, new.values()))
        changes = [FileChange(path, path, None, ANYTHING) for path in sorted(gone)]
        changes += [FileChange(top, None, top, None, partial(self._fill, new[top])) for top in new]
        self.check(changes)
        return changes

    def _place(self, folder: str) -> tuple[str, str | None]:
        """Return a folder's real path, and the topmost new folder in which it lies, if any."""
        if folder not in self._places:
            parent, name = os.path.split(os.path.normpath(folder or os.sep))
            above, top = self._place(parent) if name else (parent, None)
            real = os.path.join(above, name)
            if top is None and (real in self._removed or not os.path.isdir(real)):
                top = real
            self._places[folder] = (real if top else os.path.realpath(real)), top
        return self._places[folder]

    def _fill(self, files: dict[str, Create | Copy], staged: str) -> None:
        for folder in {within.rpartition(os.sep)[0] for within in files if within}:
            os.makedirs(staged + folder, exist_ok=True)
        for within, each in files.items():
            if within.endswith(os.sep):
                continue
            if isinstance(each, Create):
                self.advance("Writing labels")
                with open(staged + within, "xb", buffering=1 << 13) as file:
                    file.writelines(each.content())
            else:
                self.advance("Linking images" if each.links else "Copying images")
                self.copy(each, staged + within)
