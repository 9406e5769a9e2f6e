"""The commit of a save, which is flushed to disk and can be reverted."""

from __future__ import annotations

import errno
import os
import shutil
import stat
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from boxview.files import backups, durable, splicing
from boxview.files.commit import (
    ANYTHING,
    Commit,
    Committed,
    Copy,
    Create,
    FileChange,
    Leftovers,
    Move,
    Operation,
    Write,
    is_writable,
    missing_folders,
)
from boxview.files.paths import is_inside, split_path
from boxview.files.plan import (
    Plan,
    Step,
    parking_place,
)
from boxview.files.splicing import END, Splice
from boxview.files.stamp import LARGE_BYTES, reader, stamp_of
from boxview.model.errors import cause
from boxview.model.progress import Progress


def commit_save(
    root: str,
    operations: Sequence[Operation],
    summary: str,
    leftovers: Leftovers = Leftovers(),  # noqa: B008
    progress: Progress | None = None,
    *,
    verify: Callable[[], None] = lambda: None,
    numbering: backups.Numbering | None = None,
) -> Committed:
    save = _Save(root, progress or Progress(), summary, numbering)
    return save.carry_out(operations, leftovers, verify)


class _Save(Commit):
    def __init__(
        self, root: str, progress: Progress, summary: str, numbering: backups.Numbering | None
    ) -> None:
        super().__init__(root, progress)
        self._summary, self._numbering = summary, numbering
        self._changes: list[FileChange] = []

    def choose_home(self, operations: Sequence[Operation]) -> str:
        """The labels' folders may be writable in a dataset that is not."""
        if is_writable(self.root) or not operations:
            return self.root
        self.busy_with = operations[0].path
        return self._writable_folder(os.path.dirname(self.entry(operations[0].path)))

    def failure(self, error: Exception) -> str:
        later = "The old files come back when the dataset is next opened or saved."
        return (
            f"Cannot save {self.busy_with}: {cause(error)}. "
            f"{'No file was changed.' if self.rolled_back else later} "
            "Mend the cause and try again, or export your version elsewhere."
        )

    def changes(self, plan: Plan, operations: Sequence[Operation]) -> list[FileChange]:
        every = self._combined(operations)
        self.check(every)
        changes = self._changes = [change for change in every if self._alters(change)]
        ends = {end for change in changes for end in (change.source, change.path) if end}
        devices, outside = {}, set()
        for self.busy_with in sorted({split_path(end)[0] for end in ends}):
            existing = self._writable_folder(self.busy_with)
            devices[self.busy_with] = os.stat(existing).st_dev
            self.result.folders += [
                each for each in missing_folders(self.busy_with) if each not in self.result.folders
            ]
            if not is_inside(existing, plan.home):
                outside.add(existing)
        plan.record.folders = [plan.stored(folder) for folder in self.result.folders]
        plan.record.outside = [plan.stored(folder) for folder in sorted(outside)]
        plan.record.first_home = os.fsencode(plan.home) if outside else b""
        both = {change.source for change in changes} & {change.path for change in changes}
        for change in changes:
            if change.make is None and change.source and change.path:
                # A plain rename cannot cross drives, nor be told from another that shares its path.
                drives = {devices[split_path(end)[0]] for end in (change.source, change.path)}
                if change.is_link and (target := _new_target(change.source, change.path)):
                    change.old = stamp_of(change.source) or ANYTHING
                    change.make = partial(os.symlink, target)
                elif len(drives) > 1 or change.source in both or change.path in both:
                    change.old = stamp_of(change.source) or ANYTHING
                    change.make = partial(_duplicate, change.source)
        self.total = sum(change.make is not None for change in changes)
        return changes

    def _combined(self, operations: Sequence[Operation]) -> list[FileChange]:
        """Return one change for each file, which may be both written and moved."""
        by_source: dict[str, FileChange] = {}
        created, parked = [], set[str]()
        for each in sorted(operations, key=lambda each: not isinstance(each, Write)):
            self.busy_with, path = each.path, self.entry(each.path)
            if isinstance(each, Create):
                each = Write(each.path, None, [Splice(0, 0, b"".join(each.content()))])
            if isinstance(each, Write):
                change = self._written(
                    each, os.path.realpath(path) if os.path.islink(path) else path
                )
                if change.source is None:
                    created.append(change)
                elif by_source.setdefault(change.source, change) is not change:
                    raise OSError(errno.EINVAL, f"it is a link to {by_source[change.source].named}")
            elif isinstance(each, Copy):
                created.append(
                    FileChange(each.path, None, path, None, partial(self.copy, each), kind=Copy)
                )
            elif isinstance(each, Move) or os.path.lexists(path):
                if isinstance(each, Move):
                    source = self.entry(each.source)
                else:
                    source, path = path, parking_place(self.root, path, parked)
                    parked.add(path)
                by_source.setdefault(source, FileChange(source, source, None)).path = path
        return [*by_source.values(), *created]

    def _written(self, write: Write, path: str) -> FileChange:
        self.result.stamps[write.path] = write.expected
        change = FileChange(
            write.path, path if write.expected else None, None, write.expected, kind=Write
        )
        if write.splices is not None:
            change.path, change.make = path, partial(self._write, write)
        splices = [Splice(0, END, b"")] if write.splices is None else write.splices
        # A file that has gone is a conflict, which the check reports.
        with suppress(FileNotFoundError), reader(change.source) as read:
            change.way_back = splicing.invert(splices, read)
        return change

    def _alters(self, change: FileChange) -> bool:
        self.busy_with = change.named
        if change.source == change.path and not change.way_back:
            return False
        if change.kind is Write and change.source and not is_writable(change.source):
            raise OSError(errno.EACCES, "the file is read-only")
        if change.kind is Move:
            if stat.S_ISDIR(mode := os.lstat(change.named).st_mode):
                raise OSError(errno.EISDIR, "it is a folder")
            change.is_link = stat.S_ISLNK(mode)
        return True

    def _writable_folder(self, folder: str) -> str:
        """Return the folder, or the one in which it is to be made."""
        if missing := missing_folders(folder):
            folder = os.path.dirname(missing[0])
        if not is_writable(folder):
            raise OSError(errno.EACCES, f"the folder {folder} is read-only")
        return folder

    def _write(self, write: Write, staged: str) -> None:
        with reader(write.path if write.expected else None) as read:
            blocks = splicing.stream(read, write.splices or [])
            durable.write(staged, self._reporting(blocks, write), sync=False)
        if write.expected:
            _copy_permissions(write.path, staged)

    def _reporting(self, blocks: Iterable[bytes], write: Write) -> Iterator[bytes]:
        done, total = 0, write.expected[0] if write.expected else 0
        for block in blocks:
            done += len(block)
            if len(block) > 1 << 20:
                self.progress.report("Writing", min(done, total) >> 10, total >> 10)
            yield block

    def secure(self, plan: Plan, made: list[tuple[FileChange, Step, str]]) -> None:
        files = [staged for _, _, staged in made if not os.path.islink(staged)]
        with ThreadPoolExecutor(1) as pool:  # a large file is summed while the disk takes it
            large = {f: pool.submit(stamp_of, f) for f in files if os.path.getsize(f) > LARGE_BYTES}
            durable.sync_files(files, self.progress)
        for change, step, staged in made:
            self.busy_with = change.named
            change.new = step.new = large[staged].result() if staged in large else stamp_of(staged)
        records = []
        for change in self._changes:
            old, new = (None, None) if change.kind is Move else (change.old, change.new)
            if change.kind is Write:
                self.result.stamps[change.named] = new
            path, source = os.fsencode(change.path or ""), os.fsencode(change.source or "")
            moved = source if path and source and path != source else None
            copied = change.kind is Copy
            records.append(backups.File(path or source, old, new, change.way_back, moved, copied))
        self.busy_with = str(backups.staged(self.root, plan.record.token))
        folders = [os.fsencode(folder) for folder in self.result.folders]
        backup = backups.Backup(
            backups.BACKUP_VERSION, time.time(), self._summary, records, folders, self._numbering
        )
        backups.stage(self.root, plan.record.token, backup)


def _new_target(link: str, path: str) -> str | None:
    """Return what a relative link must say at another path, if not what it says now."""
    if os.path.isabs(written := os.readlink(link)):
        return None
    was, now = (os.path.normpath(os.path.join(p, os.pardir, written)) for p in (link, path))
    return None if was == now else os.path.relpath(was, os.path.dirname(path))


def _duplicate(source: str, target: str) -> None:
    if not os.path.islink(source):
        with suppress(OSError):
            os.link(source, target)
            return
    shutil.copy2(source, target, follow_symlinks=False)


def _copy_permissions(source: str, target: str) -> None:
    status = os.stat(source)
    if hasattr(os, "chown"):
        for owner in (status.st_uid, -1):  # only an administrator can give a file away
            with suppress(OSError):
                os.chown(target, owner, status.st_gid)
                break
    if hasattr(os, "listxattr"):  # access control lists live here
        with suppress(OSError):
            for name in os.listxattr(source):
                os.setxattr(target, name, os.getxattr(source, name))
    if stat.S_IMODE(os.stat(target).st_mode) != stat.S_IMODE(status.st_mode):
        os.chmod(target, stat.S_IMODE(status.st_mode))
