"""The plan of a commit under way, and what becomes of it when that is cut short.

As with SQLite's journal, it lies beside the data, so whoever opens the dataset next recovers. The
name of its file in .boxview/save-TOKEN/ says how far the commit has come:

staging   New content is being written under temporary names. The dataset is old.
plan      Files are being swapped. The dataset is mixed, and recovery rolls back.
commit    The dataset is new, and recovery only tidies up.

A folder outside the dataset gets .boxview/TOKEN.part, which leads to the plan. Since no download
can put one there, it also proves that the plan may touch that folder.
"""

from __future__ import annotations

import errno
import os
import shutil
import stat
import sys
import time
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from boxview.files import backups, durable
from boxview.files.dataset_state import dataset_folder
from boxview.files.paths import free_path, is_inside, relative, written_path
from boxview.files.stamp import Stamp, read_stamped, same_content, stamp_of
from boxview.files.state import state_folder
from boxview.model import limits
from boxview.model.errors import BoxviewError, cause
from boxview.model.progress import Progress

PLAN_VERSION = 2  # 1 lay in the state folder, and had absolute paths
OWN_FOLDER = ".boxview"

_LOCK = "save.lock"
_MOST_SECONDS = 600
_TRY_SECONDS = 0.1


class Step(Struct, omit_defaults=True):
    """What happens at one path. No path is in two steps."""

    path: bytes  # from the plan's home, with links resolved
    old: Stamp | None  # None if nothing is there
    new: Stamp | None = None
    removed: bool = False
    source: bytes | None = None  # the file that is renamed to path


class Record(Struct, omit_defaults=True):
    version: int
    token: Annotated[str, Meta(pattern=r"\A[0-9a-f]{1,40}\Z")]
    root: bytes  # the dataset, which is the plan's home unless that is read-only
    targets: list[Step]
    folders: list[bytes]  # made for new files, parents first
    stale_files: list[bytes] = []
    stale_folders: list[bytes] = []
    journal: Annotated[str, Meta(pattern=r"\A\w+\.journal\Z")] | None = None
    export: bool = False  # its steps may be whole folders, and have no stamps
    outside: list[bytes] = []  # the folders that have a TOKEN.part
    first_home: bytes = b""  # finds those after the dataset has moved away from them


class Plan:
    def __init__(self, record: Record, folder: Path, home: str) -> None:
        self.record, self.folder, self.home = record, folder, home
        self._outside_from = home
        self._allowed: list[str] | None = None  # None trusts it anywhere

    def stored(self, path: str) -> bytes:
        return os.fsencode(written_path(path, self.home))

    def path(self, stored: bytes) -> str:
        text = os.fsdecode(stored)
        start = self._outside_from if text.startswith(os.pardir) else self.home
        return os.path.normpath(os.path.join(start, text))

    def beside(self, path: str, index: int, role: str) -> str:
        return f"{path.rpartition(os.sep)[0]}{os.sep}.boxview-{self.record.token}-{index}.{role}"

    def begin(self) -> None:
        """Make every temporary file known before it exists."""
        make_shared(self.folder)
        self.store("staging")
        durable.sync_folders([self.folder.parent, self.home])
        for part in self._parts():
            make_shared(part.parent)
            durable.write(part, [os.fsencode(self.folder)])
            durable.sync_folders([part.parent, part.parent.parent])

    def store(self, stage: str) -> None:
        durable.write(self.folder / "next", [msgspec.msgpack.encode(self.record)])
        with suppress(OSError):
            os.chmod(self.folder / "next", self.folder.stat().st_mode & 0o666)
        durable.rename(self.folder / "next", self.folder / stage)
        durable.sync_folders([self.folder])

    def commit(self) -> None:
        durable.rename(self.folder / "plan", self.folder / "commit")

    def confine(self) -> None:
        """Keep a plan that was found to its dataset, and to the folders that vouch for it."""
        self._allowed = [self.home]
        if not all(map(os.path.isfile, self._parts())):
            self._outside_from = os.fsdecode(self.record.first_home)
        vouching = filter(os.path.isfile, self._parts())
        self._allowed += [os.path.realpath(part.parent.parent) for part in vouching]

    def end(self) -> None:
        """Roll back or tidy up, as far as the commit has come. It can be cut short in turn."""
        record, stage = self.record, _stage_of(self.folder)
        root = self.path(record.root)
        if stage == "plan":
            self._roll_back()
            durable.rename(self.folder / "plan", self.folder / "staging")
        if stage is not None:
            durable.sync_folders([self.folder])  # files may go only once the stage cannot be lost
            for index, step in enumerate(record.targets):
                if step.source is None and self._may_touch(path := self.path(step.path)):
                    if stage != "commit":
                        _remove(self.beside(path, index, "new"))
                    if step.old is not None:
                        _remove(self.beside(path, index, "old"))
        if stage == "commit":
            self._remove_stale(root)
        if not record.export:
            first = record.version == 1
            backup = self.folder / "backup" if first else backups.staged(root, record.token)
            if stage == "commit":
                backups.keep(backup, root, record.token)
            else:
                _remove(str(backup))
        for folder in reversed(
            self._paths(record.stale_folders if stage == "commit" else record.folders)
        ):
            _remove_if_empty(folder)
        parts = [part for part in self._parts() if self._may_touch(str(part))]
        for name in ("next", "staging", "commit", ""):
            _remove(str(self.folder / name))
        for part in parts:
            _remove(str(part))
            _remove_if_empty(str(part.parent))

    def _roll_back(self) -> None:
        folders = set()
        for index, step in enumerate(self.record.targets):
            path = self.path(step.path)
            source = path if step.source is None else self.path(step.source)
            for each in {path, source}:
                if not self._may_touch(each):
                    raise OSError(errno.EPERM, f"it names {each}, which is outside the dataset")
                folders.add(os.path.dirname(each))
            if step.source is None:
                self._put_back(path, index, step)
            elif os.path.lexists(path) and not os.path.lexists(source):
                durable.rename(path, source)
        durable.sync_folders(filter(os.path.isdir, folders))

    def _put_back(self, path: str, index: int, step: Step) -> None:
        """Whatever someone put there after the crash is not lost."""
        staged, aside = self.beside(path, index, "new"), self.beside(path, index, "old")
        if step.old is not None and not os.path.lexists(aside):
            return
        if os.path.lexists(path):
            if step.removed or os.path.lexists(staged):
                return
            if not self.record.export:
                if not same_content(stamp_of(path), step.new):
                    return
            elif _has_changed_since(path, (self.folder / "plan").stat().st_mtime_ns):
                staged = parking_place(self.home, path)
                if not self._may_touch(staged):
                    return
                os.makedirs(os.path.dirname(staged), exist_ok=True)
            if self.record.export or step.old is None:
                durable.rename(path, staged)
        if step.old is not None:
            durable.rename(aside, path)

    def _remove_stale(self, root: str) -> None:
        stale = self._paths(self.record.stale_files)
        if self.record.journal is not None:
            stale.append(str(dataset_folder(root) / "journals" / self.record.journal))
        for path in stale:
            with suppress(
                PermissionError, FileNotFoundError, NotADirectoryError, IsADirectoryError
            ):
                os.unlink(path)

    def _paths(self, stored: list[bytes]) -> list[str]:
        return sorted(filter(self._may_touch, map(self.path, stored)))

    def _parts(self) -> list[Path]:
        name = f"{self.record.token}.part"
        return [Path(self.path(folder), OWN_FOLDER, name) for folder in self.record.outside]

    def _may_touch(self, path: str) -> bool:
        """Ask anew each time, since an earlier step may have put a link on the way."""
        if self._allowed is None:
            return True
        folder = os.path.realpath(os.path.dirname(path))
        return any(is_inside(folder, allowed) for allowed in self._allowed)


def parking_place(root: str, path: str, taken: Container[str] = ()) -> str:
    """Return a free path for a removed file, where no trainer looks."""
    parts = [part.strip(":") for part in relative(path, root).split(os.sep) if part != os.pardir]
    stem, extension = os.path.splitext(os.path.join(root, OWN_FOLDER, "removed", *parts))
    return free_path(stem, extension, taken)


def recover(places: Iterable[str], progress: Progress | None = None) -> bool:
    """End the commits that were cut short in or above the places, and wait out any live swap.

    Return whether files were mixed, so that what was read from them is void.
    """
    progress, places, mixed = progress or Progress(), list(places), False
    pending = state_folder() / "pending"
    if os.path.isdir(pending):
        mixed = _recover_in(pending, pending.with_name("write.lock"), places, progress)
    for own in _own_folders(places):
        mixed |= _recover_in(own, own / _LOCK, places, progress)
    return mixed


def last_commit(root: str) -> list[int]:
    """Return something that changes with every commit in a dataset, and may at other times."""
    times = []
    for folder in (root, os.path.join(root, OWN_FOLDER)):
        with suppress(OSError):
            times.append(os.stat(folder).st_mtime_ns)
    return times


@contextmanager
def new_plan(record: Record, home: str, progress: Progress) -> Iterator[Plan]:
    """Wait until no other commit runs in a folder, and let none begin."""
    own = Path(home, OWN_FOLDER)
    if own.is_symlink():
        raise OSError(errno.EINVAL, f"{own} is a link, where a folder must be")
    with _locked(own / _LOCK, progress, lambda: True):
        _end_all(own, [home])
        yield Plan(record, own / f"save-{record.token}", home)


def _own_folders(places: list[str]) -> list[Path]:
    above: set[str] = set()
    for path in (form(place) for place in places for form in (os.path.abspath, os.path.realpath)):
        while path not in above:
            above.add(path)
            path = os.path.dirname(path)
    found = set()
    for folder in above:
        if _is_own_folder(own := os.path.join(folder, OWN_FOLDER)):
            found.add(Path(os.path.realpath(own)))
            found.update(filter(None, map(_led_to, Path(own).glob("*.part"))))
    return sorted(found)


def _led_to(part: Path) -> Path | None:
    with suppress(OSError, ValueError):
        plan = Path(os.fsdecode(read_stamped(str(part), limits.MB)[0]))
        named = plan.parts[-2:] == (OWN_FOLDER, f"save-{part.stem}")
        if named and _is_own_folder(str(plan.parent)) and os.path.isdir(plan):
            return Path(os.path.realpath(plan.parent))
    return None


def _is_own_folder(path: str) -> bool:
    """In a folder such as /tmp anyone could leave a plan for other people's files."""
    try:
        status, parent = os.lstat(path), os.stat(os.path.dirname(path))
    except (OSError, ValueError):
        return False
    public = parent.st_mode & stat.S_ISVTX and parent.st_mode & stat.S_IWOTH
    foreign = sys.platform != "win32" and status.st_uid != os.getuid()
    return stat.S_ISDIR(status.st_mode) and not (public and foreign)


def _recover_in(own: Path, lock: Path, places: list[str], progress: Progress) -> bool:
    def mixed() -> list[Path]:
        return [each for each in _plan_folders(own) if _is_mixing(each, places)]

    was_mixed = bool(mixed())
    try:
        litter = own.name == OWN_FOLDER and (os.path.lexists(lock) or not any(own.iterdir()))
        if litter or _plan_folders(own):
            with _locked(lock, progress, lambda: bool(mixed())) as held:
                if held:
                    _end_all(own, places)
    except OSError as error:
        if folders := mixed():
            raise _stuck(folders[0], error) from error
    return was_mixed


def _end_all(own: Path, places: list[str]) -> None:
    for folder in _plan_folders(own):
        try:
            if (plan := _read(folder)) is None:
                _remove(str(folder))
            elif plan.record.version > 1 or os.path.isdir(plan.home):  # or else its drive is away
                plan.end()
        except (OSError, ValueError) as error:
            if _is_mixing(folder, places):  # in the other stages the dataset is whole
                raise _stuck(folder, error) from error


def _plan_folders(own: Path) -> list[Path]:
    try:
        with os.scandir(own) as entries:
            folders = [Path(each) for each in entries if each.is_dir(follow_symlinks=False)]
    except OSError:
        return []
    return sorted(f for f in folders if own.name != OWN_FOLDER or f.name.startswith("save-"))


def _stage_of(folder: Path) -> str | None:
    return next((s for s in ("commit", "plan", "staging") if os.path.lexists(folder / s)), None)


def _read(folder: Path) -> Plan | None:
    if (stage := _stage_of(folder)) is None:
        return None
    data = read_stamped(str(folder / stage), limits.JSON_FILE_BYTES)[0]
    record = msgspec.msgpack.decode(data, type=Record)
    if record.version > PLAN_VERSION:
        raise OSError(errno.EINVAL, "a newer boxview began it")
    if folder.parent.name != OWN_FOLDER:
        return Plan(record, folder, os.fsdecode(record.root))
    record.version = PLAN_VERSION  # so that it cannot pass a backup of its own to Revert a save
    plan = Plan(record, folder, str(folder.parent.parent))
    plan.confine()
    return plan


def _is_mixing(folder: Path, places: list[str]) -> bool:
    if _stage_of(folder) != "plan":
        return False
    if folder.parent.name != OWN_FOLDER:  # the state folder has those of all datasets
        with suppress(OSError, ValueError):
            if (plan := _read(folder)) is not None:
                near = map(os.path.realpath, places)
                return any(is_inside(p, plan.home) or is_inside(plan.home, p) for p in near)
    return True


def _stuck(folder: Path, error: Exception) -> BoxviewError:
    return BoxviewError(
        f"A save was cut short and cannot be put right: {cause(error)}. Open the dataset as "
        f"someone who can write to all its folders. To take the files as they are, which may be "
        f"half old and half new, delete {folder}."
    )


@contextmanager
def _locked(path: Path, progress: Progress, worth_waiting: Callable[[], bool]) -> Iterator[bool]:
    """Yield whether the lock is held. The system frees it when its holder dies."""
    from filelock import FileLock, Timeout  # slow to import, and rarely needed

    lock = FileLock(path, timeout=_TRY_SECONDS, mode=0o666)
    deadline, leave_nothing = time.monotonic() + _MOST_SECONDS, path.name == _LOCK
    try:
        while not lock.is_locked:
            with suppress(FileExistsError):
                make_shared(path.parent)
            try:
                lock.acquire()
            except (Timeout, FileNotFoundError):  # the last holder takes its folder away
                if not worth_waiting():
                    break
                progress.report("Waiting for another boxview to finish saving")
                if time.monotonic() > deadline:
                    raise BoxviewError(
                        f"Another boxview is still saving ({path}). Try again later."
                    ) from None
        yield lock.is_locked
    finally:
        if lock.is_locked and leave_nothing:
            with suppress(OSError):  # while held, so that whoever waits on it starts afresh
                os.unlink(path)
        lock.release()
        if leave_nothing:
            with suppress(OSError):
                os.rmdir(path.parent)


def make_shared(folder: Path) -> None:
    """Give it its parent's group and rights, so that a colleague can recover."""
    if not os.path.isdir(folder):
        os.makedirs(folder)
        with suppress(OSError):
            parent = os.stat(folder.parent)
            os.chmod(folder, parent.st_mode & (0o777 | stat.S_ISGID))
            if sys.platform != "win32":
                os.chown(folder, -1, parent.st_gid)


def _has_changed_since(path: str, time_ns: int) -> bool:
    files = (os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names)
    return any(
        os.lstat(f).st_mtime_ns > time_ns for f in (files if os.path.isdir(path) else [path])
    )


def _remove(path: str) -> None:
    with suppress(FileNotFoundError, NotADirectoryError):
        is_folder = stat.S_ISDIR(os.lstat(path).st_mode)
        durable.patiently(shutil.rmtree if is_folder else os.unlink, path)


def _remove_if_empty(folder: str) -> None:
    try:
        os.rmdir(folder)
    except OSError:
        if os.path.isdir(folder) and not os.path.islink(folder) and not os.listdir(folder):
            raise
