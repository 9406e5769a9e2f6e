"""Finding VOC datasets, with their splits and list of names."""

from __future__ import annotations

import os
import re

from boxview.files.paths import descend, is_inside, parts_of, shown, stem_of
from boxview.files.stamp import read_stamped
from boxview.files.text import NotText, decode_alone
from boxview.formats.discovery import roles
from boxview.formats.discovery.pairing import LabelKind, Match, pair, with_equal_rivals
from boxview.formats.discovery.place import Place
from boxview.formats.discovery.split_lists import SplitSource, listed_lines
from boxview.formats.name_lists import lists_in
from boxview.formats.per_image import PairedLayout, root_of
from boxview.model import limits
from boxview.model.splits import split_order, split_role

_VOC_TAG = re.compile(r"<(?:\w+:)?(?:annotation[\s>/]|bndbox>)", re.IGNORECASE)
_FILENAME = re.compile(r"<filename>\s*([^<]*?)\s*</filename>")
_PER_CLASS_LINE = re.compile(r"\S+\s+(?:-1|0|1)")


def _text(path: str) -> str | None:
    try:
        return decode_alone(read_stamped(path, limits.LABEL_FILE_BYTES)[0]).string
    except (OSError, NotText):
        return None


def _recognise(path: str) -> bool | None:
    text = _text(path)
    return None if not text or not text.strip() else _VOC_TAG.search(text) is not None


def _named_image(path: str) -> str | None:
    match = _FILENAME.search(_text(path) or "")
    return parts_of(match[1])[-1] if match and parts_of(match[1]) else None


_XML = LabelKind("xml", _recognise, named_image=_named_image)


def find_voc(place: Place) -> list[PairedLayout]:
    if not (label_folders := place.label_folders("xml")):
        return []
    image_folders = place.image_folders()
    matches, rivals = pair(_XML, label_folders, image_folders, place.top)
    groups, rivals = with_equal_rivals([matches] if matches else [], rivals, place.top)
    layouts = []
    for group in groups:
        layout = PairedLayout("voc", root_of(group))
        layout.fill(place, group, image_folders, _split_lists(place, group), alone=len(groups) == 1)
        layout.note_rivals(rivals)
        layout.names_file = _names_file(place, group)
        if layout.names_file is not None:
            where = shown(layout.names_file, layout.root)
            layout.reasons.append(f"The order of the classes comes from {where}.")
        layouts.append(layout)
    return layouts


def _names_file(place: Place, matches: list[Match]) -> str | None:
    if place.options.names is not None:
        return place.options.names if isinstance(place.options.names, str) else None
    root = roles.climb(root_of(matches))
    folders = roles.ancestors(matches[0].folder, root) if is_inside(matches[0].folder, root) else []
    found = [path for folder in folders for path in lists_in(place.survey.folder(folder))]
    # A labelmap is VOC's own; other lists beside YOLO labels belong to those.
    found.sort(key=lambda path: os.path.basename(path).casefold() != "labelmap.txt")
    return found[0] if found else None


def _split_lists(place: Place, matches: list[Match]) -> list[SplitSource]:
    sources = []
    for root in dict.fromkeys(roles.climb(root_of([match])) for match in matches):
        home = descend(root, ["ImageSets", "Main"]) or descend(root, ["ImageSets"])
        folder = place.survey.folder(home or root)
        for path in folder.paths("txt"):
            stem = stem_of(os.path.basename(path))
            if split_role(stem) or (home is not None and not _is_per_class(path, stem)):
                sources.append(SplitSource(stem, path))
    # Lists such as all.txt beside train.txt and val.txt are no splits of their own.
    usual = [source for source in sources if split_role(source.name)]
    others = [SplitSource(s.name, s.path, summary=bool(usual)) for s in sources if s not in usual]
    return sorted([*usual, *others], key=lambda source: split_order(source.name))


def _is_per_class(path: str, stem: str) -> bool:
    """CLASS_SPLIT.txt gives each image a flag, and is no split."""
    try:
        lines = listed_lines(path)
    except (OSError, NotText):
        return True
    return not lines or ("_" in stem and all(map(_PER_CLASS_LINE.fullmatch, lines[:20])))
