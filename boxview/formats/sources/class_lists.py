"""Keeping every file that lists a dataset's classes in step with them."""

from __future__ import annotations

import os
from collections.abc import Collection
from functools import cached_property

from boxview.files.paths import is_inside
from boxview.files.splicing import Splice
from boxview.files.text import Text
from boxview.files.tracked import TrackedFiles
from boxview.formats.carriers.base import BadFile
from boxview.formats.discovery import roles
from boxview.formats.discovery.layout import Layout
from boxview.formats.names.lists import LineList, NameList, Wanted
from boxview.formats.names.reading import read_names, unusable_names
from boxview.formats.options import Options
from boxview.model.classes import ClassTable
from boxview.model.problem import Problem, Severity

_BACKGROUND = ("background", "__background__", "_background_", "__ignore__")


class ClassLists:
    """The list that the names come from, and those that describe the same labels.

    Where records know their class by number, each list's lines follow the numbers, whatever
    that list calls them. Where they know it by name, the one list gives only the order.
    """

    def __init__(
        self, layout: Layout, options: Options, files: TrackedFiles, by_name: bool
    ) -> None:
        self._layout, self._options, self._files, self._by_name = layout, options, files, by_name
        self.unreadable: list[Problem] = []
        self._read = {path: self._load(path) for path in layout.list_files()}
        self._main = self._read.get(layout.names_file or "")
        layout.notices += self._main.notices if self._main else []

    def _load(self, path: str) -> NameList | None:
        try:
            return read_names(path, self._options.encoding, self._files)
        except BadFile as error:
            if path == self._options.names:
                raise unusable_names(path, error) from error
            severity: Severity = "warning" if self._by_name else "error"  # trainers go by name too
            message = f"Cannot read the file: {error}. The classes may lack their names or order."
            self.unreadable.append(Problem("bad-file", severity, message, path))
            return None

    def listed(self, used: Collection[str]) -> dict[int, str | None]:
        """Return the listed names by number, given the names that records use."""
        given, main = self._options.names, self._main
        names = dict(enumerate(given)) if isinstance(given, tuple) else main.names if main else {}
        if not self._by_name:
            counts = (each.count or 0 for each in self._read.values() if each and not names)
            return {**dict.fromkeys(range(next(counts, 0))), **names}
        if main and given is None and used and not set(used) & set(names.values()):
            self._files.forget(main.path)  # it is about some other dataset
            self._layout.names_file, self._main, self._read, names = None, None, {}, {}
        kept = (n for n in dict.fromkeys(names.values()) if n in used or n not in _BACKGROUND)
        return dict(enumerate(kept))

    def paths(self) -> list[str]:
        return [path for path, each in self._read.items() if each is not None]

    @cached_property
    def all(self) -> list[NameList]:
        """Opening one YAML does not look for the others, so the first change of classes does."""
        for whole in () if self._by_name else self._layout.wholes:
            self._read |= {p: self._load(p) for p in whole.list_files() if p not in self._read}
        return [each for each in self._read.values() if each is not None]

    def patch(self, classes: ClassTable, original: ClassTable) -> dict[str, list[Splice]]:
        """Return the splices on each list's original."""
        if self._by_name:
            if self._main is None:
                return {}
            wanted = _in_order(self._main, classes, original)
            return {self._main.path: [] if classes == original else self._main.patch(wanted)}
        wanted = _by_number(classes, original)
        same = wanted == _by_number(original, original)
        return {
            each.path: [] if same else each.patch(self._spelled(each, wanted, original))
            for each in self.all
        }

    def lines(self, classes: ClassTable, original: ClassTable) -> list[tuple[str, str]]:
        """Return each line of a list that only gives the order: its name, and what follows that."""
        if not isinstance(main := self._main, LineList):
            return []
        return [(name, main.tail(was)) for name, was in _in_order(main, classes, original)]

    def first_list(
        self, classes: ClassTable, original: ClassTable, labels: str
    ) -> dict[str, list[Splice]]:
        """Return classes.txt for numbered records that have no list, whose folder is labels."""
        layout, wanted = self._layout, _by_number(classes, original)
        beside = layout.has_labels or is_inside(labels, layout.root)
        path = os.path.join(layout.root if beside else roles.climb(layout.root), "classes.txt")
        # Names that came from the caller are new to the disk, if the dataset is new too.
        same = layout.has_labels and wanted == _by_number(original, original)
        return {path: [] if same else LineList(path, Text(b"")).patch(wanted)}

    def _spelled(self, own: NameList, wanted: list[Wanted], original: ClassTable) -> list[Wanted]:
        """A list keeps its own words for a class, and its lines past the known classes."""
        read = original.names_by_number()
        lines = []
        for name, was in wanted:
            word = own.names.get(-1 if was is None else was)
            renamed = was is not None and name != read[was]
            keeps = word and was is not None and word != read[was] and (self._main or not renamed)
            lines.append(Wanted(word if word and keeps else name, was))
        return lines + [Wanted(own.names[n], n) for n in sorted(own.names) if n >= len(read)]


def _by_number(classes: ClassTable, original: ClassTable) -> list[Wanted]:
    """Return the lines that the classes need; unnamed ones at the end need none."""
    named = [index for index in classes.order if classes[index].named]
    known = (index for index in classes.order if index < len(original.entries))
    was = {classes[index].number: original[index].number for index in known}
    count = classes[named[-1]].number + 1 if named else 0
    if named and not any(entry.named for entry in original.entries):
        count = len(classes.names_by_number())  # a first list names them all
    return [Wanted(name, was.get(n)) for n, name in enumerate(classes.names_by_number()[:count])]


def _in_order(own: NameList, classes: ClassTable, original: ClassTable) -> list[Wanted]:
    """Lines that are no class, such as background or a repeat, keep their place among the rest."""
    first_line = {name: line for line, name in reversed(own.names.items())}
    known = len(original.entries)
    coming = (
        Wanted(classes[i].name, first_line.get(original[i].name) if i < known else None)
        for i in classes.order
    )
    wanted = []
    for line, name in own.names.items():
        class_id = original.find(name)
        if class_id is None:
            wanted += [Wanted(name, line)] if classes.find(name) is None else []
        elif classes[class_id].alive:
            repeat = line != first_line[name]
            wanted.append(Wanted(classes[class_id].name, line) if repeat else next(coming))
    return [*wanted, *coming]
