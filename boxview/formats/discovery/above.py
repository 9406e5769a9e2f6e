"""Looking above a folder of bare images for their labels, without searching the whole disk."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from boxview.files.paths import is_inside
from boxview.formats.discovery import roles
from boxview.formats.discovery.place import Place

_LEVELS = 2
_MOST_NEIGHBOURS = 100
_MODEL_OUTPUT = re.compile(r"pred|^det(?:s|ections?)\b|result|infer", re.IGNORECASE)


def places_above(place: Place) -> Iterator[Place]:
    """Yield the folders around a place, nearest first. Unrelated neighbours are not searched."""
    survey = place.survey
    folders = roles.ancestors(place.folder)
    for path in folders[1 : len(roles.ancestors(place.folder, place.top)) + _LEVELS]:
        above = survey.folder(path)
        seen, few = [above], path == folders[1] and len(above.children) <= _MOST_NEIGHBOURS
        for name in above.children:
            child = os.path.join(path, name)
            if is_inside(place.folder, child) or roles.role_of(name) or roles.split_in_name(name):
                seen += survey.walk(child)
            elif few and not _MODEL_OUTPUT.search(name):
                seen.append(survey.folder(child))
        survey.confine(path, seen)
        if any(folder.names("txt", "xml", "json") for folder in seen):
            yield Place(path, place.options, survey)
