"""The lists that put a VOC dataset's images into splits."""

from __future__ import annotations

import os
import re

from boxview.files.paths import descend, stem_of
from boxview.files.text import NotText
from boxview.formats.discovery import roles
from boxview.formats.discovery.paired import root_of
from boxview.formats.discovery.pairing import Match
from boxview.formats.discovery.place import Place
from boxview.formats.discovery.split_lists import SplitSource, listed_lines
from boxview.model.splits import split_order, split_role

_PER_CLASS_LINE = re.compile(r"\S+\s+(?:-1|0|1)")


def image_sets(place: Place, matches: list[Match]) -> list[SplitSource]:
    sources = []
    for root in dict.fromkeys(roles.climb(root_of([match])) for match in matches):
        home = descend(root, ["ImageSets", "Main"]) or descend(root, ["ImageSets"])
        folder = place.survey.folder(home or root)
        for path in folder.paths("txt"):
            stem = stem_of(os.path.basename(path))
            if split_role(stem) or (
                home is not None and not _is_per_class(path, stem, place.options.encoding)
            ):
                sources.append(SplitSource(stem, path))
    # Lists such as all.txt beside train.txt and val.txt are no splits of their own.
    usual = [source for source in sources if split_role(source.name)]
    others = [SplitSource(s.name, s.path, summary=bool(usual)) for s in sources if s not in usual]
    return sorted([*usual, *others], key=lambda source: split_order(source.name))


def _is_per_class(path: str, stem: str, encoding: str | None) -> bool:
    """CLASS_SPLIT.txt gives each image a flag, and is no split."""
    try:
        lines = listed_lines(path, encoding)
    except (OSError, NotText):
        return "_" in stem  # any other is reported as a split that cannot be read
    return not lines or ("_" in stem and all(map(_PER_CLASS_LINE.fullmatch, lines[:20])))
