"""Finding what trainers refuse in a dataset's files, and repairing or retyping it as a save."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from typing import Any
from weakref import WeakKeyDictionary

from msgspec import Struct

from boxview.document.document import Document
from boxview.files.commit import Leftovers, Move, Operation, Remove, Write
from boxview.files.saves import commit_save
from boxview.files.splicing import END, Splice
from boxview.files.stamp import Stamp, read_stamped
from boxview.files.text import NotText, Text, decode
from boxview.formats.repairs import Repair, Repairable, Rewriter, was_resized
from boxview.formats.sources.source import Source
from boxview.model import limits
from boxview.model.arrays import Bools
from boxview.model.errors import BoxviewError, ConflictError, cause, counted, some_of
from boxview.model.problem import Problem
from boxview.model.progress import Progress

_Steps = dict[Rewriter, dict[Any, Any]]
_RESIZED: WeakKeyDictionary[Source, Bools] = WeakKeyDictionary()
_MOST_BYTES = 256 * 1024
_LONGEST_LINE = 10_000  # a text field crawls on longer ones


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
    _refuse_archive(document)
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
        commit_save(document.storage.home, operations, f"Repaired {what}", leftovers, progress)
    except ConflictError as error:
        raise BoxviewError(
            f"{some_of(list(map(str, error.paths)))} changed on disk. Open the dataset again."
        ) from error
    return paths


def _refuse_archive(document: Document) -> None:
    if document.storage.archive is not None:
        raise BoxviewError(f"{document.storage.read_only} Unpack it first.")


def _rewritten(path: str, steps: _Steps, encoding: str | None) -> Write:
    try:
        exists = os.path.exists(path)
        raw, stamp = read_stamped(path, limits.JSON_FILE_BYTES) if exists else (b"", None)
        for function, values in steps.items():
            raw = function(raw, values, encoding)
    except (OSError, ValueError) as error:
        raise BoxviewError(f"Cannot repair {path}: {cause(error)}. Nothing was changed.") from error
    return Write(path, stamp, [Splice(0, END, raw)])


class TextFile(Struct, frozen=True):
    path: str
    text: Text
    stamp: Stamp

    @property
    def lines(self) -> list[str]:
        """Without their line ends."""
        return [line.decode() for line in self.text.utf8.splitlines()]


def read_for_mending(document: Document, path: str) -> TextFile:
    way_out = "Mend it in another program."
    try:
        raw, stamp = read_stamped(path, _MOST_BYTES)
        file = TextFile(path, decode(raw, document.source.reading.settled.encoding), stamp)
    except (OSError, NotText) as error:
        raise BoxviewError(f"Cannot show {path} here: {cause(error)}. {way_out}") from error
    if max(map(len, file.lines), default=0) > _LONGEST_LINE:
        raise BoxviewError(f"Cannot show {path} here: its lines are too long. {way_out}")
    return file


def write_mended(
    document: Document, file: TextFile, lines: Sequence[str], progress: Progress | None = None
) -> None:
    """Write the lines as a save that can be reverted. The document has yet to read them."""
    _refuse_archive(document)
    if not file.text.can_hold("".join(lines)):
        raise BoxviewError(f"{file.path} is in {file.text.encoding}, which lacks a typed letter.")
    write = Write(file.path, file.stamp, file.text.become(_joined(file, lines)))
    leftovers = Leftovers(document.source.stale_caches([file.path]))
    summary = f"Mended {os.path.basename(file.path)}"
    try:
        commit_save(document.storage.home, [write], summary, leftovers, progress)
    except ConflictError as error:
        raise BoxviewError(f"{file.path} changed on disk meanwhile. Open it again.") from error


def _joined(file: TextFile, lines: Sequence[str]) -> bytes:
    """Lines that stay keep their own ends, and so does the file as a whole."""
    old, end = file.text.utf8.splitlines(keepends=True), file.text.line_end()
    unterminated = bool(old) and not old[-1].endswith((b"\n", b"\r"))
    if unterminated:
        old[-1] += end
    new = [line.encode() + end for line in lines]
    for was, now, count in SequenceMatcher(None, file.lines, lines).get_matching_blocks():
        new[now : now + count] = old[was : was + count]
    body = b"".join(new)
    return body.removesuffix(end) if unterminated else body
