"""Where an export may go, and what it may replace there."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache

import msgspec
from msgspec import Struct

from boxview.files.commit import Copy, Create, Files, Link, Operation, Remove
from boxview.files.exports import commit_export
from boxview.files.paths import folders_of, is_inside, safe_parts, stem_of
from boxview.files.plan import recover
from boxview.files.state import cache_folder
from boxview.files.survey import NESTED_MARK, Survey
from boxview.formats.discovery import roles
from boxview.formats.options import AmbiguousDataset, Options
from boxview.formats.registry import find_layout
from boxview.formats.sources.source import Source
from boxview.model.errors import BoxviewError, Cancelled, cause, some_of
from boxview.model.names import folded
from boxview.model.progress import Progress

MANIFEST = ".boxview-export.json"
_MANIFEST_VERSION = 1
_LITTER = (".cache", ".ds_store", "thumbs.db")  # by trainers and file managers
_ELSEWHERE = "Export to another folder."


class _Manifest(Struct):
    version: int
    files: list[str]


class Destination(Struct, frozen=True):
    """A folder that has passed the checks."""

    folder: str
    replaced: list[str]  # what has to go first, relative to it
    nested: bool  # it lies within the open dataset, whose opening must pass it by
    whole: bool = False  # it holds one export, which the next replaces

    def require(self, *, force: bool) -> None:
        if self.replaced and not force:
            what = "an earlier export" if self.whole else some_of(self.replaced)
            raise BoxviewError(
                f"{self.folder} already holds {what}. Name another, or replace it (--force)."
            )

    def write(
        self,
        contents: Files,
        progress: Progress,
        copies: Mapping[str, str] | None = None,
        links: Sequence[Link] = (),
        folders: Iterable[str] = (),
    ) -> None:
        """Write all or nothing. Copies gives each original, linked in the first way that works."""
        contents, copies, start = dict(contents), copies or {}, os.path.join(self.folder, "")
        empty = sorted({f"{folder}/" for folder in folders})
        if self.whole:
            record = {"version": _MANIFEST_VERSION, "files": [*contents, *copies, *empty]}
            contents[MANIFEST] = lambda: [json.dumps(record).encode()]
        if self.nested and not os.path.lexists(start + NESTED_MARK):
            contents[NESTED_MARK] = list
        operations: list[Operation] = [Remove(start + name) for name in self.replaced]
        operations += [Create(start + name, content) for name, content in contents.items()]
        new = (n for n in empty if n.split("/")[0] in self.replaced or not os.path.isdir(start + n))
        operations += [Create(start + name, list) for name in new]
        cache = os.path.join(cache_folder(), "")  # what is unpacked there does not stay
        for name, path in copies.items():
            operations.append(Copy(path, start + name, () if path.startswith(cache) else links))
        commit_export(self.folder, operations, progress)


def for_dataset(
    folder: str, names: Collection[str], source: Source, opened: str, progress: Progress
) -> Destination:
    """Check a folder that is to hold these files and no other dataset's."""
    nested = _keep_clear_of(folder, source, opened)
    try:
        _check_names(folder, names, progress)
        entries = os.listdir(folder) if os.path.isdir(folder) else []
        earlier = _earlier_export(folder) if MANIFEST in entries else []
    except (OSError, ValueError) as error:
        raise BoxviewError(f"Cannot look into {folder}: {cause(error)}. {_ELSEWHERE}") from error
    others = [name for name in entries if name not in earlier and not name.startswith(".")]
    if others and _holds_dataset(folder, earlier, progress):
        raise BoxviewError(
            f"{folder} holds images or labels that this boxview did not export "
            f"({some_of(sorted(others))}), and two datasets would mix. {_ELSEWHERE}"
        )
    tops = {name.casefold() for name in others}
    near = (name for name in names if name.partition("/")[0].casefold() in tops) if tops else ()
    if taken := [name for name in near if os.path.lexists(os.path.join(folder, name))]:
        raise BoxviewError(
            f"{folder} already holds {some_of(taken)}, which no export put there. {_ELSEWHERE}"
        )
    _spare(folder, earlier, source)
    return Destination(folder, earlier, nested, whole=True)


def for_files(
    folder: str, names: Collection[str], source: Source, opened: str, progress: Progress
) -> Destination:
    """Check a folder that gets some files among whatever it holds, as reports and pictures do."""
    nested = any("/" in name for name in names) or len(names) > 1
    nested = nested and _keep_clear_of(folder, source, opened)
    _check_names(folder, names, progress)
    taken = [name for name in names if os.path.lexists(os.path.join(folder, name))]
    for path in (os.path.join(folder, name) for name in taken):
        if os.path.isdir(path) and not os.path.islink(path):
            raise BoxviewError(f"{path} is a folder, where a file must go. {_ELSEWHERE}")
    _spare(folder, taken, source)
    return Destination(folder, taken, nested)


def _check_names(folder: str, names: Iterable[str], progress: Progress) -> None:
    if os.path.lexists(folder) and not os.path.isdir(folder):
        raise BoxviewError(f"{folder} is a file. Export to a folder.")
    recover([folder], progress)
    real = os.path.realpath(folder)
    for part in {name.rpartition("/")[0] for name in names}:
        path = os.path.join(folder, part)
        if not is_inside(os.path.realpath(path), real) or "/".join(safe_parts(part)) != part:
            raise BoxviewError(f"{path} leads outside {folder}. {_ELSEWHERE}")


def _real(path: str) -> str:
    return _spelled(os.path.realpath(path))


def _spelled(path: str) -> str:
    """On Windows and macOS, other spellings of a path lead to the same file."""
    return path if sys.platform == "linux" else folded(path)


def _keep_clear_of(folder: str, source: Source, opened: str) -> bool:
    """Refuse a folder among or around the dataset's files. Tell whether it lies beside them."""
    layout, table, real = source.layout, source.dataset.images, _real(folder)
    top = _real(roles.climb(layout.root))
    by_split: dict[int, set[str]] = {}
    for split, place in set(zip(table.split.tolist(), folders_of(table.paths), strict=True)):
        by_split.setdefault(split, set()).update([_real(place)] * os.path.isdir(place))
    places = {place for held in by_split.values() for place in held}
    places.update(_real(place) for place in layout.label_places if os.path.isdir(place))
    # Trainers search a split's folder to any depth.
    shared = (roles.common_folder(held) for held in by_split.values() if held)
    places.update(place for place in shared if place != top and is_inside(place, top))
    above = roles.ancestors(real, top)[:-1] if is_inside(real, top) else []
    places.update(place for place in above if roles.role_of(os.path.basename(place)))
    places -= set(roles.ancestors(top)[1:])  # a stray image above the dataset claims no folder
    if among := sorted(place for place in places if is_inside(real, place)):
        raise BoxviewError(
            f"{folder} lies in {among[0]}, a folder of the open dataset's images or labels, so "
            f"trainers would take the export for a part of it. {_ELSEWHERE}"
        )
    if any(is_inside(place, real) for place in (top, *places, *map(_real, layout.label_places))):
        raise BoxviewError(f"{folder} holds the open dataset. {_ELSEWHERE}")
    return is_inside(real, top) or is_inside(real, _real(opened))


def _earlier_export(folder: str) -> list[str]:
    """Return the entries of the folder that its last export made, if they hold nothing else."""
    with open(os.path.join(folder, MANIFEST), "rb") as file:
        # Unlike msgspec, json carries names that are not Unicode.
        manifest = msgspec.convert(json.load(file), _Manifest)
    if manifest.version > _MANIFEST_VERSION:
        raise ValueError("a newer boxview exported to it")
    written = set(manifest.files)
    tops = {name.partition("/")[0] for name in written}
    tops |= {f"{stem_of(name)}.cache" for name in tops}
    entries = [name for name in os.listdir(folder) if name in tops]
    added = []
    for entry in entries:
        for parent, links, files in os.walk(os.path.join(folder, entry)):
            start = os.path.relpath(parent, folder).replace(os.sep, "/")
            files += [name for name in links if os.path.islink(os.path.join(parent, name))]
            names = (f"{start}/{name}" for name in files)
            added += [n for n in names if n not in written and not n.lower().endswith(_LITTER)]
    if added:
        raise BoxviewError(
            f"{some_of(sorted(added))} came into {folder} after the earlier export, and replacing "
            "that would destroy them. Move them away, or export to another folder."
        )
    return [*entries, MANIFEST]


def _holds_dataset(folder: str, earlier: list[str], progress: Progress) -> bool:
    """Tell whether boxview would find anything to open there, once the earlier export has gone."""
    survey = Survey(progress)
    listing = survey.folder(folder)
    for names in (listing.children, *listing.files.values()):
        names[:] = [name for name in names if name not in earlier]
    try:
        find_layout(folder, Options(), survey)
    except Cancelled:
        raise
    except BoxviewError as error:
        return isinstance(error, AmbiguousDataset)
    return True


def _spare(folder: str, entries: list[str], source: Source) -> None:
    """Refuse to remove the open dataset's files, or those that its links lead to."""
    if not entries:
        return
    doomed = {_real_entry(os.path.join(folder, name), _real) for name in entries}
    real_folder, start = cache(_real), _real(folder)
    for path in (*source.files.stamps, *source.dataset.images.paths):
        forms = [_real_entry(path, real_folder)] + ([_real(path)] if os.path.islink(path) else [])
        for form in forms:
            if is_inside(form, start) and not doomed.isdisjoint(roles.ancestors(form, start)):
                raise BoxviewError(f"{form} belongs to the open dataset. {_ELSEWHERE}")


def _real_entry(path: str, real_folder: Callable[[str], str]) -> str:
    """Replacing a link leaves what it points to alone, so only its folder is resolved."""
    folder, name = os.path.split(path)
    return os.path.join(real_folder(folder), _spelled(name))
