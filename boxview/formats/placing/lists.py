"""Keeping the text files that list a split's images in step with them."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Sequence

from msgspec import Struct, field

from boxview.files.paths import stem_of
from boxview.files.splicing import Splice
from boxview.files.survey import kind_of
from boxview.files.text import NotText, Text, decode
from boxview.files.tracked import TrackedFiles
from boxview.formats.discovery.paired import PairedLayout
from boxview.formats.discovery.split_lists import LineFinder, SplitSource, unquoted
from boxview.model import limits
from boxview.model.dataset import Dataset
from boxview.model.errors import BoxviewError, cause
from boxview.model.splits import split_role

_NAME_AND_REST = re.compile(r"""(\s*"?)(.*?)("?(?:\s+(?:-?1|0|\d+))*\s*)""", re.DOTALL)
_IMAGE_SETS = "imagesets"

Speller = Callable[[str, int, int], str]  # a name as written, its image, and the image to name


class _List(Struct):
    path: str
    split: str
    summary: bool = False  # of all images, whatever their split
    text: Text = Text(b"")
    lines: list[tuple[str, int | None]] = field(default_factory=list)  # each with its image

    def by_image(self) -> dict[int, list[str]]:
        found: dict[int, list[str]] = {}
        for line, image in self.lines:
            if image is not None:
                found.setdefault(image, []).append(line)
        return found

    def takes(self, split: str) -> bool:
        both = split_role(self.split) == "trainval" and split_role(split) in ("train", "val")
        return self.summary or both or self.split == split


class SplitLists:
    """The lists of the splits, and those beside VOC's, such as car_train.txt or Layout/val.txt."""

    def __init__(
        self,
        layout: PairedLayout,
        files: TrackedFiles,
        encoding: str | None,
        first_folder: str | None,
    ) -> None:
        """First folder is where the lists go in a dataset that has none, if it is to have them."""
        self._files, self._encoding, self._first_folder = files, encoding, first_folder
        self._finder = LineFinder(layout.images, layout.labels)
        sources = [each for each in layout.split_sources if os.path.isfile(each.path)]
        self._by_folder = {*layout.splits, *(each.name for each in layout.split_sources)}
        self._by_folder -= {each.name for each in sources}
        # A split that only repeats another's list, as valid often does train's, has none yet.
        owners = {each.path: each for each in reversed(sources)}
        sources = [each for each in sources if owners[each.path] is each]
        self._main = [self._read(each.path, each.name, each.summary) for each in sources]
        self._others: dict[tuple[str, str], list[_List]] = {}  # by folder and class
        folders = {os.path.dirname(each.path) for each in sources} | {*filter(None, [first_folder])}
        for path in _beside(folders, sources):
            name, _, split = stem_of(os.path.basename(path)).rpartition("_")
            family = self._others.setdefault((os.path.dirname(path), name), [])
            family.append(self._read(path, split, not split_role(split)))

    def paths(self) -> dict[str, str]:
        return {each.split: each.path for each in reversed(self._main)}

    def patch(
        self, current: Dataset, images: Collection[int], spelled: Speller
    ) -> dict[str, list[Splice]]:
        """Return the splices on each list's original, given the images that may have changed."""
        table = current.images
        wanted = {image: table.split_of(image) for image in images if table.alive[image]}
        splits = [split for split in dict.fromkeys(wanted.values()) if split]
        for split in splits:
            if split not in self._by_folder:
                self._extend(self._main, split)
        patch = self._patched(self._main, images, wanted, spelled, lambda image: "")
        changed = _in_splits_or_gone(current, images)
        for (_, name), family in self._others.items():
            listed = {image for each in family for _, image in each.lines}

            def flag(image: int, name: str = name) -> str:
                held = map(current.label_of, current.boxes.rows_of(image).tolist())
                return "  1" if name in held else " -1"

            # A class's lists have every image; those of another task only have their own.
            is_class = current.classes.find(name) is not None
            own = {k: split for k, split in wanted.items() if k in listed or is_class}
            for split in filter(set(own.values()).__contains__, splits):
                self._extend(family, split)
            patch |= self._patched(family, changed, own, spelled, flag)
        return patch

    def patch_task(
        self,
        folder: str,
        current: Dataset,
        images: Collection[int],
        joining: Collection[int],
        spelled: Speller,
    ) -> dict[str, list[Splice]]:
        """Like patch, for the lists in the folder of a task that some images join."""
        table, family = current.images, self._others.setdefault((folder, ""), [])
        listed = {image for each in family for _, image in each.lines}
        fallback = "" if any(table.splits()) else "train"
        changed = _in_splits_or_gone(current, images)
        own = {k: table.split_of(k) for k in changed if k in listed and table.alive[k]}
        own |= {k: table.split_of(k) or fallback for k in sorted({*joining} - listed)}
        for split in dict.fromkeys(filter(None, own.values())):
            if not any(each.split == split for each in family):
                family.append(_List(os.path.join(folder, f"{split}.txt"), split))
        return self._patched(family, changed, own, spelled, lambda image: "")

    def _read(self, path: str, split: str, summary: bool) -> _List:
        try:
            text = decode(self._files.load(path, limits.LIST_FILE_BYTES), self._encoding)
        except (OSError, NotText) as error:
            raise BoxviewError(
                f"Cannot keep {path} in step with the images: {cause(error)}. Nothing was saved."
            ) from error
        lines = [line.decode() for line in text.utf8.splitlines()]
        found = (self._finder.find(unquoted(line.strip()), path) for line in lines)
        return _List(path, split, summary, text, list(zip(lines, found, strict=True)))

    def _extend(self, family: list[_List], split: str) -> None:
        """Give a split a list beside the others, if it has none."""
        if any(each.split == split for each in family):
            return
        like = next((each for each in family if not each.summary), None)
        if like is not None:
            folder, name = os.path.split(like.path)
            before, found, after = name.rpartition(like.split)
            name = before + split + after if found else f"{split}.txt"
            family.append(_List(os.path.join(folder, name), split))
        elif family is self._main and self._first_folder is not None:
            family.append(_List(os.path.join(self._first_folder, f"{split}.txt"), split))

    def _patched(
        self,
        family: list[_List],
        images: Collection[int],
        wanted: dict[int, str],
        spelled: Speller,
        flag: Callable[[int], str],
    ) -> dict[str, list[Splice]]:
        own_lines: dict[int, list[str]] = {}  # from the first list that has the image
        for each in reversed(family):
            own_lines |= each.by_image()
        patch = {}
        for each in family:
            lines = [
                _respelled(line, image, spelled) if image in wanted else line
                for line, image in each.lines
                if image not in images or (image in wanted and each.takes(wanted[image]))
            ]
            listed = each.by_image()
            example = next(iter(listed or own_lines), None)
            for image, split in wanted.items():
                if image in listed or not each.takes(split):
                    continue
                if image in own_lines and not each.summary:
                    lines += [_respelled(line, image, spelled) for line in own_lines[image]]
                elif image not in own_lines:
                    written = "" if example is None else _parts(own_lines[example][0])[1]
                    lines.append(spelled(written, example or 0, image) + flag(image))
            patch[each.path] = _with_lines(each, lines)
        return patch


def _in_splits_or_gone(current: Dataset, images: Collection[int]) -> set[int]:
    """An image in no split stays in whichever list of another task has it."""
    table = current.images
    return {image for image in images if table.split_of(image) or not table.alive[image]}


def _parts(line: str) -> tuple[str, ...]:
    """Return what precedes a line's name, the name, and what follows, such as a flag."""
    match = _NAME_AND_REST.fullmatch(line)
    assert match is not None
    return match.groups()


def _respelled(line: str, image: int, spelled: Speller) -> str:
    before, name, after = _parts(line)
    return before + spelled(name, image, image) + after


def _with_lines(own: _List, lines: list[str]) -> list[Splice]:
    if lines == [line for line, _ in own.lines]:
        return []
    text, end = own.text, own.text.line_end()
    as_read = dict(zip(text.utf8.splitlines(), text.utf8.splitlines(keepends=True), strict=True))
    ended = {line: whole for line, whole in as_read.items() if line != whole}
    encoded = (line.encode(errors="surrogateescape") for line in lines)
    body = b"".join(ended.get(line, line + end) for line in encoded)
    unterminated = text.utf8 and not text.utf8.endswith((b"\n", b"\r"))
    return text.become(body.removesuffix(b"\n").removesuffix(b"\r") if unterminated else body)


def _beside(folders: Collection[str], sources: Sequence[SplitSource]) -> list[str]:
    """Return the other lists in the ImageSets that some folders belong to."""
    tops = set()
    for folder in folders:
        tops |= {f for f in (folder, os.path.dirname(folder)) if f.casefold().endswith(_IMAGE_SETS)}
    own = {source.path for source in sources}
    paths = (
        os.path.join(f, name) for top in tops for f, _, names in os.walk(top) for name in names
    )
    return sorted(path for path in paths if kind_of(path) == "txt" and path not in own)
