"""Putting files back as they were before a save."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

from msgspec import Struct

from boxview.files import backups, splicing
from boxview.files.backups import Backup, File, PastSave
from boxview.files.commit import Leftovers, Move, Operation, Remove, Write
from boxview.files.saves import commit_save
from boxview.files.splicing import Splice
from boxview.files.stamp import Stamp, same_content, stamp_of
from boxview.model.errors import BoxviewError, ConflictError, some_of
from boxview.model.progress import Progress


class _History(Struct):
    """One file, followed back through the saves."""

    now: str | None  # where it is; None if it was deleted
    stamp: Stamp | None = None  # of what is there; None if no save wrote it
    then: str | None = None  # where it was; None if a save made it
    old: Stamp | None = None
    way_back: list[Splice] | None = None
    copied: bool = False


def revert_to_before(
    root: str,
    save: PastSave,
    stale_caches: Callable[[Sequence[str]], list[str]],
    progress: Progress | None = None,
    *,
    names: list[str] | None = None,
    label_files: Iterable[str] = (),
) -> None:
    """Undo a save and all later ones. This is a save too, so it can be reverted in turn.

    Names are the dataset's classes by number, where its label files hold those numbers.
    """
    undone = backups.since(root, save)
    try:
        histories = _histories(undone)
        operations = [each for history in histories for each in _undoing(history)]
        paths = [each.path for each in operations]
        paths += [each.source for each in operations if isinstance(each, Move)]
        folders = [os.fsdecode(folder) for backup in undone for folder in backup.folders]
        moment = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(save.time))
        leftovers = Leftovers(stale_caches(paths), folders)
        first = next((each.numbering[0] for each in reversed(undone) if each.numbering), None)
        commit_save(
            root,
            operations,
            f"Went back to before {moment}",
            leftovers,
            progress,
            verify=lambda: _check_numbering(undone, histories, names, label_files),
            numbering=(names, first) if names and first else None,
        )
    except ConflictError as conflict:
        raise BoxviewError(
            f"{some_of(conflict.paths)} was changed outside boxview after that save, so nothing "
            "was reverted. Choose a later save, or put that file back first."
        ) from conflict


def _check_numbering(
    undone: list[Backup],
    histories: list[_History],
    names: list[str] | None,
    label_files: Iterable[str],
) -> None:
    """Files that a revert does not touch can still give its class numbers another meaning."""
    renumbered_at = None
    for backup in undone:
        if names is None or backup.numbering is None:
            continue
        if _shifted(backup.numbering[1], names):
            raise BoxviewError(
                "The classes were renumbered elsewhere after that save, so its labels would come "
                "back as other classes. Nothing was reverted. Choose a later save."
            )
        names = backup.numbering[0]
        renumbered_at = backup.time if _shifted(*backup.numbering) else renumbered_at
    if renumbered_at is None:
        return
    # Of each file as it would be afterwards: its size, and when it was written.
    after = {each.now: each.old for each in histories if each.way_back is not None}
    for path in set(map(os.path.realpath, label_files)) - after.keys():
        with suppress(FileNotFoundError):
            after[path] = (status := os.stat(path)).st_size, status.st_mtime_ns, None
    if later := [p for p, s in after.items() if p and s and s[0] and s[1] > renumbered_at * 1e9]:
        raise ConflictError(sorted(later))


def _shifted(before: list[str], after: list[str]) -> bool:
    """Tell whether a class has another number."""
    known = set(after)
    return any(name in known and after[n : n + 1] != [name] for n, name in enumerate(before))


def _histories(undone: list[Backup]) -> list[_History]:
    histories, by_place = [], dict[str, _History]()
    for backup in undone:
        earlier = {}
        for file in backup.files:
            path, deleted = os.fsdecode(file.path), file.new is None and file.source is None
            history = None if deleted else by_place.pop(path, None)
            if history is None:
                histories.append(history := _History(None if deleted else path))
            _go_back(history, file, path)
            if history.then is not None:
                earlier[history.then] = history
        if clashes := sorted(earlier.keys() & by_place.keys()):
            raise ConflictError(clashes)
        by_place |= earlier
    return histories


def _go_back(history: _History, file: File, path: str) -> None:
    history.then = os.fsdecode(file.source) if file.source else path if file.old else None
    history.copied = file.copied
    if file.old is None and file.new is None:
        return
    if history.way_back is None:
        history.stamp, history.way_back = file.new, file.way_back
    elif same_content(history.old, file.new):
        history.way_back = splicing.compose(history.way_back, file.way_back)
    else:
        raise ConflictError([path])
    history.old = file.old


def _undoing(history: _History) -> Iterator[Operation]:
    now, then = history.now, history.then
    if now is None:
        if then is not None:
            yield Write(then, None, history.way_back)
    elif history.copied:  # it may be the only copy of a picture by now
        if not same_content(stamp_of(now), history.stamp):
            raise ConflictError([now])
        yield Remove(now)
    else:
        if history.way_back is not None:
            yield Write(now, history.stamp, None if then is None else history.way_back)
        if then not in (None, now):
            yield Move(now, then or "")
