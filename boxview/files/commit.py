"""Changing many files at once, all or nothing. saves.py and exports.py add what is their own.

1. The plan is stored (plan.py), and each new file or folder is made beside its place.
2. Each old one gets a temporary name, and the new one takes its place.
3. The plan is renamed, which is the commit. Then the old ones are deleted.
"""

from __future__ import annotations

import errno
import os
import shutil
import stat
import sys
import time
import uuid
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from msgspec import Struct

from boxview.files import durable
from boxview.files.paths import split_path
from boxview.files.plan import (
    PLAN_VERSION,
    Plan,
    Record,
    Step,
    new_plan,
    recover,
)
from boxview.files.splicing import Splice
from boxview.files.stamp import Stamp, same_content, stamp_of
from boxview.model.errors import BoxviewError, ConflictError, cause
from boxview.model.progress import Progress

Link = Callable[[str, str], None]  # os.symlink or os.link
Files = dict[str, Callable[[], Iterable[bytes]]]  # by path with forward slashes; made on demand

ANYTHING: Stamp = (-1, 0, None)  # stands for an entry whose content does not matter


class Write(Struct, frozen=True):
    """Change a file, through any link. If it is also moved, this names it by its old path."""

    path: str
    expected: Stamp | None  # what must be on disk now; None for no file
    splices: list[Splice] | None  # on those bytes; None deletes the file


class Create(Struct, frozen=True, gc=False):
    """In an export, a path that ends in a slash makes an empty folder that is not there yet."""

    path: str
    content: Callable[[], Iterable[bytes]]


class Copy(Struct, frozen=True, gc=False):
    source: str
    path: str
    links: Sequence[Link] = ()  # tried in turn before copying: not every drive has them


class Move(Struct, frozen=True):
    source: str  # a file or a link
    path: str


class Remove(Struct, frozen=True):
    """A save parks the file in .boxview/removed/. An export deletes it, or a whole folder."""

    path: str


Operation = Write | Create | Copy | Move | Remove


class Leftovers(Struct, frozen=True):
    """What to delete once a commit stands."""

    files: Sequence[str] = ()
    folders: Sequence[str] = ()  # only if they are empty
    journal: Path | None = None


class Committed(Struct):
    stamps: dict[str, Stamp | None] = {}  # of what each Write gave, by its path
    folders: list[str] = []  # that a save made


def is_writable(path: str) -> bool:
    """Heed the permission bits too, since the system lets an administrator write anywhere."""
    if sys.platform == "win32":  # where folders such as Pictures are marked read-only, and are not
        return os.access(path, os.W_OK)
    return os.access(path, os.W_OK) and bool(os.stat(path).st_mode & 0o222)


class FileChange(Struct):
    """A file leaves source and arrives at path. Links are resolved in both."""

    named: str  # as the caller knows it
    source: str | None
    path: str | None
    old: Stamp | None = None
    make: Callable[[str], None] | None = None  # puts the new content at a path; None renames
    way_back: list[Splice] = []
    new: Stamp | None = None
    kind: type = Move
    is_link: bool = False


class Commit:
    """What saves and exports share."""

    is_export = False

    def __init__(self, root: str, progress: Progress) -> None:
        self.root, self.progress, self.result = os.path.realpath(root), progress, Committed()
        self.busy_with, self.rolled_back, self._as_named = self.root, True, root
        self.real_folder = cache(os.path.realpath)
        self.done = self.total = 0

    def carry_out(
        self, operations: Sequence[Operation], leftovers: Leftovers, verify: Callable[[], None]
    ) -> Committed:
        """Carry out all operations or none.

        They act at once, so their order is free, and they make the folders that they need. A path
        that is taken, and not freed by another of them, raises ConflictError.
        Verify may raise to stop it, and runs when no other commit can come between.
        """
        recover([self._as_named], self.progress)
        token = f"{time.time_ns():x}{uuid.uuid4().hex[:4]}"
        made = missing_folders(self.root)
        try:
            home = self.choose_home(operations)
            record = Record(PLAN_VERSION, token, b"", [], [], export=self.is_export)
            with new_plan(record, home, self.progress) as plan:
                verify()
                self._run(plan, operations, leftovers)
        except (OSError, UnicodeError) as error:
            raise BoxviewError(self.failure(error)) from error
        finally:
            for folder in reversed(made):
                with suppress(OSError):
                    os.rmdir(folder)
        return self.result

    def choose_home(self, operations: Sequence[Operation]) -> str:
        return self.root

    def changes(self, plan: Plan, operations: Sequence[Operation]) -> list[FileChange]:
        raise NotImplementedError

    def secure(self, plan: Plan, made: list[tuple[FileChange, Step, str]]) -> None:
        """Do what is due between making the new files and putting them in place."""

    def failure(self, error: Exception) -> str:
        raise NotImplementedError

    def advance(self, text: str) -> None:
        self.progress.report(text, self.done, self.total)
        self.done += 1

    def entry(self, path: str) -> str:
        """Moving or removing a link leaves what it points to alone."""
        folder, name = split_path(path)
        return f"{self.real_folder(folder).rstrip(os.sep)}{os.sep}{name}"

    def copy(self, copy: Copy, target: str) -> None:
        try:
            for link in copy.links:
                source = self.entry(copy.source)
                if stat.S_ISLNK(os.lstat(source).st_mode):
                    source = os.path.realpath(source, strict=True)
                try:
                    link(source, target)
                    return
                except FileExistsError:  # copying would write through the link that is there
                    raise
                except OSError:
                    continue
            shutil.copyfile(copy.source, target)
        except OSError as error:
            raise OSError(error.errno, f"{cause(error)} ({copy.source})") from error

    def _run(self, plan: Plan, operations: Sequence[Operation], leftovers: Leftovers) -> None:
        record = plan.record
        if not (changes := self.changes(plan, operations)):
            return
        made = _add_steps(plan, changes)
        record.root = plan.stored(self.root)
        record.stale_files = [plan.stored(self.entry(path)) for path in leftovers.files]
        record.stale_folders = [plan.stored(self.entry(path)) for path in leftovers.folders]
        record.journal = None if leftovers.journal is None else leftovers.journal.name
        try:
            self.busy_with = str(plan.folder)
            plan.begin()
            for folder in self.result.folders:
                self.busy_with = folder
                os.mkdir(folder)
            for change, _, staged in made:
                self.busy_with = change.named
                if not record.export:  # which counts the files in its folders
                    self.advance("Writing")
                assert change.make is not None
                change.make(staged)
            self.secure(plan, made)
            self.busy_with = str(plan.folder)
            plan.store("plan")
            self.check(changes)
            self._swap(plan)
            self.busy_with = str(plan.folder)
            plan.commit()
        finally:  # Ctrl+C may come at any point, so the plan's file says which way to go
            try:
                plan.end()
            except OSError:  # the next open ends it
                self.rolled_back = not os.path.exists(plan.folder / "plan")

    def check(self, changes: list[FileChange]) -> None:
        """Raise ConflictError unless every path is as the changes expect."""
        freed, wrong = {change.source for change in changes}, []
        for change in changes:
            self.busy_with = change.named
            if change.source is not None:
                if change.old in (None, ANYTHING):
                    wrong += [] if os.path.lexists(change.source) else [change.source]
                elif not same_content(stamp_of(change.source), change.old):
                    wrong.append(change.named)
            if (
                change.path is not None
                and change.path not in freed
                and os.path.lexists(change.path)
            ):
                wrong.append(change.named if change.source is None else change.path)
        if wrong:
            raise ConflictError(wrong)

    def _swap(self, plan: Plan) -> None:
        steps = [(step, plan.path(step.path)) for step in plan.record.targets]
        folders = {split_path(path)[0] for path in (*(p for _, p in steps), *self.result.folders)}
        for index, (step, self.busy_with) in enumerate(steps):
            if step.old is not None:
                keep_in_place = not (step.removed or plan.record.export)
                _set_aside(self.busy_with, plan.beside(self.busy_with, index, "old"), keep_in_place)
        durable.sync_folders(folders)
        for index, (step, self.busy_with) in enumerate(steps):
            if index % 256 == 0:
                self.progress.report("Putting files in place", index, len(steps))
            if step.source is not None:
                durable.rename(source := plan.path(step.source), self.busy_with)
                folders.add(split_path(source)[0])
            elif not step.removed:
                durable.rename(plan.beside(self.busy_with, index, "new"), self.busy_with)
        durable.sync_folders(folders)


def _add_steps(plan: Plan, changes: list[FileChange]) -> list[tuple[FileChange, Step, str]]:
    """Return the changes that have new content, each with its step and its temporary path."""
    steps: dict[str, Step] = {}
    arriving: dict[str, FileChange] = {}
    for change in changes:
        if change.path is not None and arriving.setdefault(change.path, change) is not change:
            raise OSError(errno.EEXIST, f"two files would be {change.path}")
        if change.source is not None and (change.make is not None or change.path is None):
            steps[change.source] = Step(plan.stored(change.source), change.old, removed=True)
    for path, change in arriving.items():
        step = steps.setdefault(path, Step(plan.stored(path), None))
        step.removed = False
        if change.make is None and change.source is not None:
            step.source = plan.stored(change.source)
    plan.record.targets = list(steps.values())
    return [
        (arriving[path], step, plan.beside(path, index, "new"))
        for index, (path, step) in enumerate(steps.items())
        if not step.removed and step.source is None
    ]


def missing_folders(folder: str) -> list[str]:
    """Return those that must be made for a folder to exist, parents first."""
    parent = os.path.dirname(folder)  # a drive that is absent is its own
    return [] if os.path.isdir(folder) or parent == folder else [*missing_folders(parent), folder]


def _set_aside(path: str, aside: str, keep_in_place: bool) -> None:
    """Give the old file another name, so that rolling back needs no free space."""
    if keep_in_place and not os.path.islink(path):
        with suppress(OSError):  # FAT and some network drives have no hard links
            os.link(path, aside)
            return
    durable.rename(path, aside)
