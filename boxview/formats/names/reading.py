"""Finding the files that list class names, and reading whichever kind each is."""

from __future__ import annotations

import os
import re

from boxview.files.stamp import read_stamped
from boxview.files.survey import Folder, kind_of
from boxview.files.text import NotText, decode
from boxview.files.tracked import TrackedFiles
from boxview.formats.carriers.base import BadFile
from boxview.formats.names.lists import (
    DarknetCount,
    LabelStudioNotes,
    LineList,
    NameList,
    NamesAndIds,
)
from boxview.formats.options import Options
from boxview.model import limits
from boxview.model.classes import names_in_order
from boxview.model.errors import BoxviewError, cause

_USUAL_LISTS = ("obj.names", "classes.txt", "labels.txt", "labelmap.txt")
_LIST_NAME = re.compile(
    r"(?:(?:class|classes|labels?)(?:[-_ ]?(?:names?|list|map))?|names|categories"
    r"|.*[-_]classes|.*\.names)\.txt",
    re.IGNORECASE,
)
# Other files go by the same names: lists of images, and rows of numbers.
_NO_NAMES = re.compile(rb"\.(?:jpe?g|png|bmp|tiff?|webp)\b|(?:[ \t,][-\d.]+){4}\s*$", re.I | re.M)


def is_list_name(name: str) -> bool:
    return kind_of(name) == "names" or _LIST_NAME.fullmatch(name) is not None


def lists_in(folder: Folder) -> list[str]:
    """Return a folder's line lists, the most usual name first."""
    # The last letter is a quick test among a hundred thousand label files.
    texts = [n for n in folder.names("txt") if n[-5] in "sSlLtTpPE" or n[-7:-4] == "ame"]
    names = [*folder.names("names"), *filter(is_list_name, texts)]
    ranks = {name: rank for rank, name in enumerate(_USUAL_LISTS)}
    names.sort(key=lambda name: (kind_of(name) == "txt", ranks.get(name.casefold(), len(ranks))))
    return [path for name in names if _may_hold_names(path := os.path.join(folder.path, name))]


def _may_hold_names(path: str) -> bool:
    try:
        return not _NO_NAMES.search(read_stamped(path, limits.YAML_FILE_BYTES)[0][:4096])
    except OSError:
        return True  # reading names the cause


def read_names(path: str, encoding: str | None, files: TrackedFiles | None = None) -> NameList:
    """Read a list, or raise BadFile. Files tracks one that saves will keep in step."""
    try:
        text = decode((files or TrackedFiles()).load(path, limits.YAML_FILE_BYTES), encoding)
    except (OSError, NotText) as error:
        raise BadFile(cause(error)) from error
    if kind_of(path) == "yaml":
        from boxview.formats.names.yaml import YamlNames  # PyYAML is slow to import

        return YamlNames(path, text)
    if kind_of(path) == "csv" and b"," in text.utf8.replace(b";", b","):
        return NamesAndIds(path, text)
    if kind_of(path) == "xml":
        raise BadFile("it is neither a list with one name a line, nor YAML")
    kinds: dict[str | None, type[NameList]] = {"json": LabelStudioNotes, "data": DarknetCount}
    return kinds.get(kind_of(path), LineList)(path, text)


def names_in(path: str, encoding: str | None) -> dict[int, str]:
    """Return a list's names by number; none if it cannot be read."""
    try:
        return read_names(path, encoding).names
    except BadFile:
        return {}


def unusable_names(path: str, error: BadFile) -> BoxviewError:
    return BoxviewError(f"Cannot read class names from {path}: {error}. Mend it, or use another.")


def given_names(options: Options) -> list[str]:
    """Return the names that the user gave, in order."""
    if not isinstance(options.names, str):
        return list(options.names or ())
    try:
        names = read_names(options.names, options.encoding).names
    except BadFile as error:
        raise unusable_names(options.names, error) from error
    return names_in_order(names)
