"""Finding files that list many images, and telling splits from rival labels."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Container, Iterator
from functools import cache, cached_property
from itertools import filterfalse

from msgspec import Struct, field

from boxview.files.paths import is_inside, shown, stem_of
from boxview.files.survey import Folder
from boxview.formats.discovery import roles
from boxview.formats.discovery.image_paths import ImageFinder
from boxview.formats.discovery.layout import Layout
from boxview.formats.discovery.place import Place, sample_of
from boxview.formats.image_table import wanted_splits
from boxview.model.errors import some_of
from boxview.model.splits import split_order, split_role, split_words

_MOST_FILES = 200  # a folder with more mostly holds one file per image, of some other format
_FILE_NAME = re.compile(
    r'[" ](?:file|(?:image)?file_?name|coco_url|image|name)"?\s*[:=]\s*"([^"]*\.\w{3,4})"'
    r'|"file_name"\s*:\s*"([^"]*)"'
)
_NEVER = re.compile("(?!)")


def _names_in(sample: str) -> set[str]:
    return {_unescaped("".join(groups)) for groups in _FILE_NAME.findall(sample)}


class ListKind(Struct, frozen=True):
    """How a format recognises its files."""

    format: str
    extension: str
    sniff: Callable[[str], bool | None]  # of a file's text; None when that cannot tell
    usual_name: re.Pattern[str] = re.compile(r"_?annotations?(?:\.\w+)?|labels|metadata", re.I)
    sure_name: re.Pattern[str] = _NEVER  # such a file is this format's, however damaged
    boxes: re.Pattern[str] = re.compile("")  # a file without this only lists images
    claims_named: bool = False  # a file that the user names is read, to say what is wrong with it
    names: Callable[[str], set[str]] = _names_in  # some of the images in a file's text
    scored: Callable[[str], bool] = lambda sample: '"score"' in sample  # it is a model's output


class ListLayout(Layout):
    splits: list[str] = field(default_factory=list)  # of each file in label_places
    folders: list[Folder] = field(default_factory=list)  # where images may be
    unlisted: bool = False  # also load the images that no file lists
    samples: list[Callable[[], set[str]]] = field(default_factory=list)  # each file's image names
    unwritten: list[str] = field(default_factory=list)  # files that unlisted images would start
    passed: list[str] = field(default_factory=list)  # unread files about the same images
    excerpt: bytes | None = None  # is read in the place of the one file

    def add_file(self, path: str, split: str) -> None:
        """Take in the file that a save has made for a new split."""
        self.label_places.append(path)
        self.splits.append(split)
        self.samples.append(set)

    @cached_property
    def finder(self) -> ImageFinder:
        return ImageFinder(self.folders, self.root)

    def labelled_folders(self) -> set[str]:
        found: set[str] = set()
        for path, split, sample in zip(self.label_places, self.splits, self.samples, strict=True):
            found.update(filter(os.path.isfile, self.finder.paths([*sample()], path, split)))
        return set(map(os.path.dirname, found))

    def unopened_splits(self) -> dict[str, str]:
        """Return the split of each file of the dataset that is left out."""
        wholes = (each for each in self.wholes if isinstance(each, ListLayout))
        splits = {
            p: s for each in wholes for p, s in zip(each.label_places, each.splits, strict=True)
        }
        return {path: splits[path] for path in self.unopened}

    def unlisted_images(
        self, used: dict[str, int], listed: Container[str]
    ) -> Iterator[tuple[str, int]]:
        """Yield the images that no file lists, each with the file that would.

        Used has a file for each folder of listed images, and gains the others.
        """
        top = self.top
        tidy = bool(used) and top not in used and all(roles.climb(folder) == top for folder in used)
        for folder in self.folders if self.unlisted else ():
            own = is_inside(folder.path, top) and (not tidy or roles.climb(folder.path) == top)
            if folder.path in used or own:
                file = used.setdefault(folder.path, 0)
                yield from (
                    (path, file) for path in filterfalse(listed.__contains__, folder.paths("image"))
                )


def _unescaped(written: str) -> str:
    try:
        return str(json.loads(f'"{written}"', strict=False))
    except ValueError:
        return ""


class _Candidate(Struct):
    path: str
    split: str
    usual: bool
    boxes: bool
    scored: bool
    names: Callable[[], set[str]]  # a sample of its images, which is seldom needed

    def preference(self) -> tuple[bool, bool, bool, bool]:
        role = split_role(self.split)
        return self.scored, not self.boxes, role in (None, "trainval"), not self.usual


def find_lists(place: Place, kind: ListKind) -> list[ListLayout]:
    given = place.options.labels or (place.file if place.file_kind == kind.extension else None)
    if given is not None and os.path.isfile(given):
        candidate = _sniff(
            kind, given, place.top, named=place.options.format == kind.format or kind.claims_named
        )
        return [_layout(place, kind, [candidate], [], whole=False)] if candidate else []
    by_root: dict[str, list[_Candidate]] = {}
    for folder in place.label_folders(kind.extension):
        for path in (
            _files_to_sniff(kind, folder) if roles.holds_photos(folder.path, place.top) else ()
        ):
            if candidate := _sniff(kind, path, place.top):
                roboflow = os.path.basename(path).startswith("_annotations")
                root = roles.climb(folder.path)
                plain = roboflow and root == folder.path and is_inside(root, place.top)
                by_root.setdefault(place.top if plain else root, []).append(candidate)
    if any(not each.scored for group in by_root.values() for each in group):
        by_root = {r: group for r, group in by_root.items() if not all(c.scored for c in group)}
    return [layout for group in by_root.values() for layout in _layouts(place, kind, group)]


def _files_to_sniff(kind: ListKind, folder: Folder) -> list[str]:
    names = folder.files[kind.extension]
    if len(names) > _MOST_FILES and not kind.sniff(
        sample_of(os.path.join(folder.path, names[0])) or ""
    ):
        names = [
            n for n in filter(kind.usual_name.match, names) if kind.usual_name.fullmatch(stem_of(n))
        ]
    return [os.path.join(folder.path, name) for name in names]


def _sniff(kind: ListKind, path: str, top: str, *, named: bool = False) -> _Candidate | None:
    sample, stem = sample_of(path) or "", stem_of(os.path.basename(path))  # reading names a cause
    verdict, usual = kind.sniff(sample), kind.usual_name.fullmatch(stem)
    if not (named or verdict or (verdict is None and kind.sure_name.fullmatch(stem))):
        return None
    in_name = split_words(stem)[0]
    folder = os.path.dirname(path)
    by_folder = roles.split_of_folder(
        folder, top if is_inside(folder, top) else roles.climb(folder)
    )
    split = (usual and usual.lastindex and usual[1]) or by_folder or in_name
    if in_name and not split_role(split):
        split = in_name
    boxes = not verdict or kind.boxes.search(sample) is not None
    names = cache(lambda: kind.names(sample_of(path) or ""))
    return _Candidate(path, split, bool(usual), boxes, kind.scored(sample), names)


def _layouts(place: Place, kind: ListKind, candidates: list[_Candidate]) -> list[ListLayout]:
    chosen: list[_Candidate] = []
    passed: list[_Candidate] = []
    tied: list[_Candidate] = []
    by_split: dict[str, list[_Candidate]] = {}
    for each in sorted(candidates, key=_Candidate.preference):
        # Files of different splits are no rivals, and there may be thousands of those.
        apart = split_role(each.split) not in (None, "trainval") and not each.scored
        others = [*by_split.get(each.split, ()), *by_split.get("", ())] if apart else chosen
        rival = next((other for other in others if _same_labels(each, other)), None)
        if rival is None:
            chosen.append(each)
            by_split.setdefault(each.split if apart else "", []).append(each)
        elif rival.preference() == each.preference() and each.boxes:
            tied.append(each)
        else:
            passed.append(each)
    if tied and len(chosen) == 1:
        return [_layout(place, kind, [each], [], whole=False) for each in (*chosen, *tied)]
    # The one file that is left beside those of the splits has the images that are in none.
    rest = [each for each in chosen if not split_role(each.split)]
    for each in rest if len(rest) > 1 else ():
        own = os.path.dirname(each.path) if each.usual else stem_of(each.path)
        each.split = each.split or os.path.basename(own)
    chosen.sort(key=lambda each: split_order(each.split))
    return [_layout(place, kind, chosen, [*tied, *passed], whole=True)]


def _same_labels(a: _Candidate, b: _Candidate) -> bool:
    if a.scored != b.scored or (a.split == b.split != "" and a.usual != b.usual):
        return True
    roles_of = {split_role(a.split), split_role(b.split)}
    different_splits = a.split != b.split and not roles_of & {None, "trainval"}
    elsewhere = os.path.dirname(a.path) != os.path.dirname(b.path)
    return not different_splits and not elsewhere and bool(a.names() & b.names())


def _layout(
    place: Place, kind: ListKind, chosen: list[_Candidate], passed: list[_Candidate], *, whole: bool
) -> ListLayout:
    home = roles.common_folder(os.path.dirname(each.path) for each in chosen)
    root = roles.climb(home, ("labels",))
    if place.options.split is not None and all(each.split for each in chosen):
        wanted = wanted_splits(place.options.split.split(","), [each.split for each in chosen])
        chosen = [each for each in chosen if each.split in wanted]
    layout = ListLayout(kind.format, root, label_places=[each.path for each in chosen])
    part = not whole or place.options.split is not None or place.folder != place.top
    layout.maybe_partial = part and all(split_role(each.split) for each in chosen)
    layout.splits = [each.split for each in chosen]
    layout.samples = [each.names for each in chosen]
    layout.has_labels = any(each.boxes for each in chosen) or not whole
    beside_root = roles.role_of(os.path.basename(home)) == "labels"
    near = [root] if beside_root else place.regions if whole else [home]
    layout.folders = place.image_folders([*near, *(place.regions if place.options.labels else ())])
    if not layout.folders and not whole and place.options.images is None:
        above = os.path.dirname(home)
        splits = [n for n in place.survey.folder(above).children if roles.split_in_name(n)]
        layout.folders = place.image_folders([os.path.join(above, n) for n in splits] or [home])
    layout.unlisted = whole and (is_inside(root, place.folder) or home == place.folder)
    layout.image_folders = [folder.path for folder in layout.folders]
    files = some_of([shown(each.path, root) for each in chosen])
    layout.reasons.append(f"{files}: {kind.extension.upper()} with images and annotations.")
    layout.passed = [each.path for each in passed]
    if passed:
        others = some_of([shown(path, root) for path in layout.passed])
        layout.notices.append(
            f"Not read: {others}, about the same images. Open it by itself to see it."
        )
    return layout


def with_folder_splits(paths: list[str], splits: list[str], top: str) -> list[str]:
    """Images that no file puts in a split may still lie in a split's folder."""
    by_folder: dict[str, str] = {}
    result = list(splits)
    for index in [index for index, split in enumerate(splits) if not split]:
        folder = paths[index].rpartition(os.sep)[0]
        if folder not in by_folder:
            by_folder[folder] = roles.split_of_folder(folder, top) or ""
        result[index] = by_folder[folder]
    return result
