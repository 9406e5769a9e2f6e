"""Paths that come out of datasets, where they may be foreign, stale or hostile."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Container, Iterator, Sequence
from itertools import count

from boxview.model.names import folded

_PATHS_AT_ONCE = 500
_SEPARATORS = re.compile(r"[\\/]+")
_PLAIN_NAME = re.compile(r"\w[\w .-]*")
_DRIVE = re.compile(r"[A-Za-z]:")
_FORBIDDEN = re.compile(r"[\0-\x1f]")
_FORBIDDEN_ON_WINDOWS = re.compile(r'[\0-\x1f<>:"|?*]|[. ]\Z')
_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[1-9¹²³])(?= *(\.|\Z))", re.I)


def absolute(typed: str) -> str:
    """Return the whole path that a user means, who may have written ~ for their home."""
    return os.path.abspath(os.path.expanduser(typed))


def parts_of(written: str) -> list[str]:
    """Split a path written on any system, without its drive, "." and empty parts."""
    parts = [part for part in _SEPARATORS.split(written) if part not in ("", ".")]
    return parts[1:] if parts and _DRIVE.fullmatch(parts[0]) else parts


def safe_parts(written: str) -> list[str]:
    """Return parts that stay below whatever folder they are joined to."""
    return [_allowed(part) for part in parts_of(written) if part.strip(". ")]


def safe_name(written: str) -> str:
    """Return one path component that stands for a name of any kind."""
    if _PLAIN_NAME.fullmatch(written) and sys.platform != "win32":
        return written
    return "_".join(safe_parts(written)).lstrip(".") or "_"


def _allowed(name: str) -> str:
    """Windows takes nul.jpg for a device, and drops a last dot or space."""
    if sys.platform != "win32":
        return _FORBIDDEN.sub("_", name)
    name = _FORBIDDEN_ON_WINDOWS.sub("_", name)
    device = _DEVICE.match(name)
    return f"{device[0]}_{name[device.end() :]}" if device else name


def stem_of(name: str) -> str:
    return name.rpartition(".")[0] or name


def split_path(path: str) -> tuple[str, str]:
    """Return a normalized path's folder and name, several times as fast as os.path.split."""
    folder, _, name = path.rpartition(os.sep)
    return (folder, name) if os.sep in folder else os.path.split(path)


def folders_of(paths: Sequence[str]) -> list[str]:
    """Return each path's folder; quickly where neighbours share theirs."""
    folders: list[str] = []
    for some, prefix, joined in _runs(paths):
        shared = joined is not None
        folders += [prefix[:-1]] * len(some) if shared else [p.rpartition(os.sep)[0] for p in some]
    return folders


def names_of(paths: Sequence[str]) -> list[str]:
    """Return each path's last part; quickly where neighbours share their folder."""
    names: list[str] = []
    for some, _, joined in _runs(paths):
        names += joined.split("\1")[1:] if joined else [p.rpartition(os.sep)[2] for p in some]
    return names


def _runs(paths: Sequence[str]) -> Iterator[tuple[Sequence[str], str, str | None]]:
    """Yield some paths, the first one's folder and, if all lie there, their joined names."""
    for start in range(0, len(paths), _PATHS_AT_ONCE):
        some = paths[start : start + _PATHS_AT_ONCE]
        prefix = some[0][: some[0].rfind(os.sep) + 1]
        joined = "\0".join(["", *some]).replace("\0" + prefix, "\1")
        shared = "\0" not in joined and os.sep not in joined and joined.count("\1") == len(some)
        yield some, prefix, joined if shared else None


def stems_of(names: list[str]) -> list[str]:
    """Return what comes before each name's last dot; quickly where they share the extension."""
    ending = f".{names[0].rpartition('.')[2]}/" if names else "/"
    stems = "/".join([*names, ""]).split(ending)[:-1]
    return stems if len(stems) == len(names) else [name.rpartition(".")[0] for name in names]


def shared_start(a: Sequence[object], b: Sequence[object]) -> int:
    """Count the leading items that two sequences have in common."""
    pairs = enumerate(zip(a, b, strict=False))
    return next((index for index, (x, y) in pairs if x != y), min(len(a), len(b)))


def is_inside(path: str, folder: str) -> bool:
    """Compare absolute, normalized paths as text. A folder is inside itself."""
    return path == folder or path.startswith(folder if folder[-1:] == os.sep else folder + os.sep)


def shown(path: str, root: str) -> str:
    """Shorten a path for a message about the dataset in root."""
    if path == root:
        return os.path.basename(root) or root
    return os.path.relpath(path, root) if is_inside(path, root) else path


def relative(path: str, folder: str) -> str:
    """Return the way from a folder to a path; the path itself if it is on another drive."""
    if path.startswith(folder + os.sep):
        return path[len(folder) + 1 :]
    try:
        return os.path.relpath(path, folder)
    except ValueError:
        return path


def written_path(path: str, folder: str) -> str:
    """Return the way from a folder to a path as files write it, with forward slashes."""
    return relative(path, folder).replace(os.sep, "/")


def free_path(wanted: str, extension: str = "", taken: Container[str] = ()) -> str:
    """Return the path, with -2, -3 and so on added if something is there already."""
    paths = (f"{wanted}{f'-{n}' if n > 1 else ''}{extension}" for n in count(1))
    return next(path for path in paths if path not in taken and not os.path.lexists(path))


def descend(folder: str, parts: list[str]) -> str | None:
    """Follow parts from a folder in any letter case; None if they lead nowhere."""
    for part in parts:
        step = os.path.normpath(os.path.join(folder, part))
        if not os.path.exists(step):
            try:
                names = [name for name in os.listdir(folder) if folded(name) == folded(part)]
            except (OSError, ValueError):
                return None
            if not names:
                return None
            step = os.path.join(folder, min(names))
        folder = step
    return folder
