"""Finding what trainers refuse in a dataset's files, and repairing it as a revertible save."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any
from weakref import WeakKeyDictionary

from boxview.document.document import Document
from boxview.files.commit import Leftovers, Move, Operation, Remove, Write, commit
from boxview.files.splicing import END, Splice
from boxview.files.stamp import read_stamped
from boxview.formats.repairs import Repair, Repairable, Rewriter, was_resized
from boxview.formats.sources.source import Source
from boxview.model import limits
from boxview.model.arrays import Bools
from boxview.model.errors import BoxviewError, ConflictError, cause, counted, some_of
from boxview.model.problem import Problem
from boxview.model.progress import Progress

_Steps = dict[Rewriter, dict[Any, Any]]
_RESIZED: WeakKeyDictionary[Source, Bools] = WeakKeyDictionary()


def audit(document: Document, progress: Progress | None = None) -> list[Problem]:
    """Return what trainers refuse in the files on disk. Any thread may call this."""
    return document.source.audit(document.storage.saved, progress or Progress())


def repair_of(document: Document, problem: Problem) -> Repair | None:
    return problem.repair if isinstance(problem, Repairable) else document.source.repair(problem)


def ways_to_repair(document: Document, problem: Problem) -> list[Repair]:
    """Return the likelier first: a wrong size is taken as an export would take it."""
    if (repair := repair_of(document, problem)) is None or repair.scaling is None:
        return [repair] if repair else []
    if (source := document.source) not in _RESIZED:
        _RESIZED[source] = was_resized(source.dataset)
    ways = [repair, repair.scaling]
    return ways[::-1] if _RESIZED[source][problem.image_index] else ways


def make_repairs(
    document: Document, repairs: Iterable[Repair], progress: Progress | None = None
) -> list[str]:
    """Make all the repairs or none, and return the files. The document has yet to read them."""
    if document.storage.archive is not None:
        raise BoxviewError(f"{document.storage.read_only} Unpack it first.")
    progress, source = progress or Progress(), document.source
    steps: dict[str, _Steps] = {}
    moves: dict[str, str | None] = {}
    for repair in {id(repair): repair for repair in repairs}.values():
        for each in repair.rewrites:
            steps.setdefault(each.path, {}).setdefault(each.function, {}).update(each.values)
        moves.update(repair.moves)
    paths, targets = list({**steps, **moves}), list(filter(None, moves.values()))
    if (taken := list(filter(os.path.lexists, targets))) or len(set(targets)) < len(targets):
        what = f"{taken[0]} exists already" if taken else "two files would get one name"
        raise BoxviewError(f"Nothing was moved, since {what}. Rename one of them.")
    try:
        if changed := source.files.changed_on_disk(p for p in paths if p in source.files.stamps):
            raise ConflictError(changed)
        operations: list[Operation] = [Move(p, to) if to else Remove(p) for p, to in moves.items()]
        for done, path in enumerate(steps):
            progress.report("Repairing", done, len(steps))
            operations.append(_rewritten(path, steps[path], source.reading.settled.encoding))
        leftovers = Leftovers(source.stale_caches([*paths, *targets]))
        what = os.path.basename(paths[0]) if len(paths) == 1 else counted(len(paths), "file")
        commit(document.storage.home, operations, f"Repaired {what}", leftovers, progress)
    except ConflictError as error:
        raise BoxviewError(
            f"{some_of(list(map(str, error.paths)))} changed on disk. Open the dataset again."
        ) from error
    return paths


def _rewritten(path: str, steps: _Steps, encoding: str | None) -> Write:
    try:
        exists = os.path.exists(path)
        raw, stamp = read_stamped(path, limits.JSON_FILE_BYTES) if exists else (b"", None)
        for function, values in steps.items():
            raw = function(raw, values, encoding)
    except (OSError, ValueError) as error:
        raise BoxviewError(f"Cannot repair {path}: {cause(error)}. Nothing was changed.") from error
    return Write(path, stamp, [Splice(0, END, raw)])
