"""Finding COCO files, and telling splits from rival versions of the same labels."""

from __future__ import annotations

import json
import os
import re

from msgspec import Struct, field

from boxview.files.paths import is_inside, shown, stem_of
from boxview.files.stamp import check_readable, reader
from boxview.files.survey import Folder
from boxview.formats.base import Layout
from boxview.formats.coco.image_paths import ImageFinder
from boxview.formats.discovery import roles
from boxview.formats.discovery.place import Place
from boxview.formats.image_table import wanted_splits
from boxview.model.errors import some_of
from boxview.model.splits import split_order, split_role, split_words

_SNIFFED_BYTES = 1 << 17
_MOST_FILES = 200  # a folder with more holds one JSON per image, of some other tool
_USUAL_NAME = re.compile(r"instances(?:_(.+))?|_annotations\.coco|labels|annotations?", re.I)
_FILE_NAME = re.compile(rb'"(?:file_?name|coco_url)"\s*:\s*"([^"]*)"')


class CocoLayout(Layout):
    splits: list[str] = field(default_factory=list)  # of each file in label_places
    folders: list[Folder] = field(default_factory=list)  # where images may be
    unlisted: bool = False  # also load the images that no file lists
    samples: list[set[bytes]] = field(default_factory=list)  # of each file's file_name values

    def labelled_folders(self) -> set[str]:
        finder = ImageFinder(self.folders, self.root)
        found: set[str] = set()
        for path, split, sample in zip(self.label_places, self.splits, self.samples, strict=True):
            names = [_unescaped(name) for name in sample]
            found.update(filter(os.path.isfile, finder.paths(names, path, split)))
        return set(map(os.path.dirname, found))


def _unescaped(written: bytes) -> str:
    try:
        return str(json.loads(b'"%s"' % written, strict=False))
    except ValueError:
        return ""


class _Candidate(Struct):
    path: str
    split: str
    usual: bool
    boxes: bool
    scored: bool
    names: set[bytes]  # a sample of its images

    def preference(self) -> tuple[bool, bool, bool, bool]:
        role = split_role(self.split)
        return self.scored, not self.boxes, role in (None, "trainval"), not self.usual


def find_coco(place: Place) -> list[CocoLayout]:
    given = place.options.labels or (place.file if place.file_kind == "json" else None)
    if given is not None and os.path.isfile(given):
        candidate = _sniff(given, place.top, named=True)
        return [_layout(place, [candidate], [], whole=False)] if candidate else []
    by_root: dict[str, list[_Candidate]] = {}
    for folder in place.label_folders("json"):
        paths = folder.paths("json") if roles.holds_photos(folder.path, place.top) else []
        for path in paths if len(paths) <= _MOST_FILES else filter(_has_usual_name, paths):
            if candidate := _sniff(path, place.top):
                roboflow = os.path.basename(path).startswith("_annotations")
                root = roles.climb(folder.path)
                plain = roboflow and root == folder.path and is_inside(root, place.top)
                by_root.setdefault(place.top if plain else root, []).append(candidate)
    if any(not each.scored for group in by_root.values() for each in group):
        by_root = {r: group for r, group in by_root.items() if not all(c.scored for c in group)}
    return [layout for group in by_root.values() for layout in _layouts(place, group)]


def _has_usual_name(path: str) -> bool:
    return _USUAL_NAME.fullmatch(stem_of(os.path.basename(path))) is not None


def _sniff(path: str, top: str, *, named: bool = False) -> _Candidate | None:
    sample = b""
    try:
        status = os.stat(path)
        check_readable(status, status.st_size)  # reading names the limit
        size = status.st_size
        with reader(path) as read:
            starts = range(0, size, max(size // 8, _SNIFFED_BYTES))
            sample = b"".join(
                read(at, at + _SNIFFED_BYTES) for at in (*starts, max(size - 4096, 0))
            )
    except OSError:
        pass  # reading names the cause, if the name says that this is a COCO file
    sample = sample.replace(b"\0", b"")
    boxes = b'"bbox"' in sample or b'"segmentation"' in sample
    listed = b'"images"' in sample and (
        boxes or b'"categories"' in sample or b'"file_name"' in sample
    )
    other = b'"segments_info"' in sample or (b'"caption"' in sample and not boxes)
    stem = stem_of(os.path.basename(path))
    usual = _USUAL_NAME.fullmatch(stem)
    surely = usual is not None and stem.casefold().startswith(("instances", "_"))
    if not named and (other or not (listed or surely)):
        return None
    in_name = split_words(stem)[0]
    folder = os.path.dirname(path)
    by_folder = roles.split_of_folder(
        folder, top if is_inside(folder, top) else roles.climb(folder)
    )
    split = (usual and usual[1]) or by_folder or in_name
    if in_name and not split_role(split):
        split = in_name
    names = set(_FILE_NAME.findall(sample))
    return _Candidate(path, split, bool(usual), boxes or not listed, b'"score"' in sample, names)


def _layouts(place: Place, candidates: list[_Candidate]) -> list[CocoLayout]:
    chosen: list[_Candidate] = []
    passed: list[_Candidate] = []
    tied: list[_Candidate] = []
    for each in sorted(candidates, key=_Candidate.preference):
        rival = next((other for other in chosen if _same_labels(each, other)), None)
        if rival is None:
            chosen.append(each)
        elif rival.preference() == each.preference() and each.boxes:
            tied.append(each)
        else:
            passed.append(each)
    if tied and len(chosen) == 1:
        return [_layout(place, [each], [], whole=False) for each in (*chosen, *tied)]
    for each in chosen if len(chosen) > 1 else ():
        own = os.path.dirname(each.path) if each.usual else stem_of(each.path)
        each.split = each.split or os.path.basename(own)
    chosen.sort(key=lambda each: split_order(each.split))
    return [_layout(place, chosen, [*tied, *passed], whole=True)]


def _same_labels(a: _Candidate, b: _Candidate) -> bool:
    if a.scored != b.scored or (a.split == b.split != "" and a.usual != b.usual):
        return True
    roles_of = {split_role(a.split), split_role(b.split)}
    different_splits = a.split != b.split and not roles_of & {None, "trainval"}
    elsewhere = os.path.dirname(a.path) != os.path.dirname(b.path)
    return not different_splits and not elsewhere and bool(a.names & b.names)


def _layout(
    place: Place, chosen: list[_Candidate], passed: list[_Candidate], *, whole: bool
) -> CocoLayout:
    home = roles.common_folder(os.path.dirname(each.path) for each in chosen)
    root = roles.climb(home, ("labels",))
    if place.options.split is not None and all(each.split for each in chosen):
        wanted = wanted_splits(place.options.split.split(","), [each.split for each in chosen])
        chosen = [each for each in chosen if each.split in wanted]
    layout = CocoLayout("coco", root, label_places=[each.path for each in chosen])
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
    layout.reasons.append(f"{files}: JSON with images and annotations.")
    if passed:
        others = some_of([shown(each.path, root) for each in passed])
        layout.notices.append(
            f"Not read: {others}, about the same images. Open it by itself to see it."
        )
    return layout
