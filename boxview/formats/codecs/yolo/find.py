"""Finding datasets of text rows, with their names and splits."""

from __future__ import annotations

import os
from collections.abc import Sequence

from boxview.files.paths import is_inside, shown, stem_of
from boxview.files.survey import kind_of
from boxview.files.text import Text
from boxview.formats.codecs.yolo.config import Config, read_config, with_splits
from boxview.formats.codecs.yolo.rows import sniff_rows
from boxview.formats.discovery import roles
from boxview.formats.discovery.paired import PairedLayout, root_of
from boxview.formats.discovery.pairing import LabelKind, Match, pair, with_equal_rivals
from boxview.formats.discovery.place import Place
from boxview.formats.discovery.row_kinds import PLAIN, kind_of_folder
from boxview.formats.discovery.split_lists import SplitSource
from boxview.formats.names.reading import is_list_name, lists_in, names_in
from boxview.model.errors import BoxviewError
from boxview.model.splits import split_order, split_role, split_words

_MOST_CONFIGS = 100
_LEVELS_ABOVE = 2
_STRAY_STEMS = ("readme", "license", "licence", "requirements", "results", "notes", "bad")


class YoloLayout(PairedLayout):
    config: Config | None = None

    @property
    def top(self) -> str:
        top = super().top
        return self.config.folder if self.config and is_inside(top, self.config.folder) else top

    def config_file(self) -> str | None:
        return self.config.path if self.config and not self.config.broken else None

    def with_splits(self, text: Text, places: dict[str, str]) -> str:
        assert self.config is not None
        return with_splits(self.config, text, places)


def _is_stray(name: str) -> bool:
    stem = name.casefold().partition(".")[0]
    return is_list_name(name) or stem in _STRAY_STEMS or stem in ("train", "val", "valid", "test")


_ROWS = LabelKind("txt", sniff_rows, _is_stray)


def find_yolo(place: Place) -> list[YoloLayout]:
    configs, regions = _configs(place)
    image_folders = place.image_folders(regions)
    # Other formats' rows would pass for polygons, with nonsense for boxes.
    folders = place.label_folders("txt", regions)
    label_folders = [f for f in folders if kind_of_folder(place, f) in (None, PLAIN)]
    matches, rivals = pair(_ROWS, label_folders, image_folders, place.top)
    groups = _groups(place, matches, configs)
    groups, rivals = with_equal_rivals(groups, rivals, place.top)
    if not groups and image_folders and any(not config.broken for config in configs):
        groups = [[]]
    if not groups and place.file_kind in ("yaml", "data") and configs:
        if why := configs[0].broken:
            raise BoxviewError(f"Cannot read {place.file}: {why}. Mend it and try again.")
        raise BoxviewError(
            " ".join([f"{place.file} leads to no images or labels.", *configs[0].notices[:1]])
            + " Mend its paths, or name the folders (--images, --labels)."
        )
    layouts = []
    for group in groups:
        own = [c for c in configs if not group or any(_governs(c, match) for match in group)]
        root = root_of(group) if group else roles.climb(_home(own[0]))
        layout = YoloLayout("yolo", root, config=own[0] if own else None)
        _describe(layout, place, group, own)
        splits = own[0].splits if own and own[0].splits else _split_lists(place, root)
        layout.fill(place, group, image_folders, splits, alone=len(groups) == 1)
        layout.note_rivals(rivals)
        layouts.append(layout)
    return layouts


def stale_caches(layout: YoloLayout, label_files: Sequence[str]) -> list[str]:
    """Ultralytics names its cache after the first label's folder, which may be any of them."""
    top = roles.climb(layout.root)
    touched = {os.path.dirname(path) for path in label_files}
    folders = {up for folder in touched for up in roles.ancestors(folder, top)}
    splits = {roles.split_of_folder(folder, top) for folder in touched}
    folders.update(f for f in layout.label_places if roles.split_of_folder(f, top) in splits)
    caches = {name for f in folders for name in (f + ".cache", os.path.splitext(f)[0] + ".cache")}
    if layout.config is not None:  # YOLOv5 names it after the split's list
        lists = [s.path for s in layout.config.splits if os.path.isfile(s.path)]
        caches.update(os.path.splitext(path)[0] + ".cache" for path in lists)
    own = touched | {f for f in folders if f != top}
    return sorted(
        path
        for path in caches
        if os.path.isfile(path) and (is_inside(path, top) or path.removesuffix(".cache") in own)
    )


def _home(config: Config) -> str:
    return roles.common_folder(config.image_folders or [config.folder])


def _configs(place: Place) -> tuple[list[Config], list[str]]:
    """Return the configurations that concern the place, best first, and where to search."""
    encoding = place.options.encoding
    if place.file is not None and place.file_kind in ("yaml", "data"):
        config = read_config(place.file, encoding, named=True)
        if config is None:
            return [], [place.file]  # a file holds no folders, so nothing is found
        if not config.image_folders:
            return [config], place.regions
        homes = [roles.climb(folder) for folder in config.image_folders]
        siblings = [
            os.path.join(home, name)
            for home in dict.fromkeys(homes)
            for name in place.survey.folder(home).children
            if roles.role_of(name) or roles.split_in_name(name)
        ]
        return [config], [*_with_labels(place, config), *siblings]
    inside = [f for f in place.walk(place.regions) if roles.holds_photos(f.path, place.top)]
    above = roles.ancestors(place.folder)
    reach = len(roles.ancestors(place.folder, place.top)) + _LEVELS_ABOVE
    folders = [*inside, *map(place.survey.folder, above[:reach])]
    paths = list(dict.fromkeys(path for f in folders for path in f.paths("yaml", "data")))
    configs, regions = [], list(place.regions)
    for path in paths[:_MOST_CONFIGS]:
        config = read_config(path, encoding)
        if config is None:
            continue
        nested = [
            f for f in config.image_folders if is_inside(f, place.top) or is_inside(place.top, f)
        ]
        own = is_inside(path, place.top)
        if own or nested:
            configs.append(config)
        if is_inside(path, place.folder) or (place.file and (own or nested)):
            regions += [r for r in _with_labels(place, config) if not is_inside(r, place.folder)]
    return sorted(configs, key=Config.preference), regions


def _with_labels(place: Place, config: Config) -> list[str]:
    """Return a configuration's image folders and the label folders that mirror them."""
    places = (Place(folder, place.options, place.survey) for folder in config.image_folders)
    return [region for each in places for region in each.regions]


def _governs(config: Config, match: Match) -> bool:
    if not config.image_folders:
        return is_inside(match.folder, config.folder)
    homes = {roles.climb(folder) for folder in config.image_folders}
    places = [match.folder, *match.image_folders]
    return any(
        is_inside(place, folder) or roles.climb(place) in homes
        for place in places
        for folder in config.image_folders
    )


def _nearest_lists(place: Place, match: Match) -> list[str]:
    """Return the lists of names in or above a label folder, nearest first."""
    top = place.top if is_inside(match.folder, place.top) else roles.climb(match.folder)
    folders = [*roles.ancestors(match.folder, top), *match.image_folders[:1]]
    found = [path for f in dict.fromkeys(folders) for path in lists_in(place.survey.folder(f))]
    if not found and match.beside and match.folder == top:  # as in data/a.jpg beside obj.names
        above = lists_in(place.survey.folder(os.path.dirname(top)))
        found = [path for path in above if kind_of(path) == "names"]
    labels = set(match.labels.values()) if found else set()
    return [path for path in found if path not in labels]


def _groups(place: Place, matches: Sequence[Match], configs: Sequence[Config]) -> list[list[Match]]:
    """Sort label folders into datasets: a class number must mean one thing in each."""
    groups: dict[str, list[tuple[dict[int, str], list[Match]]]] = {}
    for match in matches:
        config = next((c for c in configs if _governs(c, match)), None)
        lists = [] if config and config.names_file else _nearest_lists(place, match)
        root = root_of([match])
        nested = (up for up in roles.ancestors(root, place.top) if roles.climb(up) != up)
        root = roles.climb(next(nested, root))
        names = (
            names_in(lists[0], place.options.encoding) if lists and not place.options.names else {}
        )
        if config is not None:
            key = config.path
        elif lists and not is_inside(lists[0], root):
            key = lists[0]
        elif match.beside or place.options.names:
            key = ""
        else:  # cars_train and cars_val are one dataset; so are folders with equal lists
            own = "" if names else split_words(os.path.basename(root))[1]
            key = os.path.join(os.path.dirname(root), own)
        for known, group in groups.setdefault(key, []):
            if all(known.get(number, name) == name for number, name in names.items()):
                known.update(names)
                group.append(match)
                break
        else:
            groups[key].append((names, [match]))
    return [group for kinds in groups.values() for _, group in kinds]


def _describe(
    layout: YoloLayout, place: Place, matches: Sequence[Match], configs: Sequence[Config]
) -> None:
    """Choose the list of names, and note the others that must stay in step with it."""
    top = roles.climb(layout.root)
    for config in configs[:1]:
        layout.notices += config.notices
        if config.broken is None:
            layout.reasons.append(f"{shown(config.path, top)} describes it.")
    layout.out_of_reach = [path for config in configs for path in config.absent]
    stated = [config.names_file for config in configs if config.names_file]
    loose = list(dict.fromkeys(path for m in matches for path in _nearest_lists(place, m)))
    names = {path: names_in(path, place.options.encoding) for path in (*stated, *loose)}
    own = next(iter(names), None)
    # labelImg rewrites classes.txt in each folder, so one may be the start of another.
    fuller = [p for p in loose if own and names[own].items() < names[p].items()]
    if own and fuller and (not stated or not names[own]):
        own = max(fuller, key=lambda path: len(names[path]))
    given = place.options.names
    layout.names_file = own if given is None else given if isinstance(given, str) else None
    agreeing = [
        p
        for p in loose
        if p == own or (own and names[p] and names[p].items() <= names[own].items())
    ]
    notes = (
        p
        for f in dict.fromkeys(map(os.path.dirname, agreeing))
        for p in place.survey.folder(f).paths("json")
    )
    notes = (
        p
        for p in notes
        if os.path.basename(p) == "notes.json" and names_in(p, place.options.encoding)
    )
    others = (c.path for c in configs if c.broken or kind_of(c.path) == "data")
    lists = dict.fromkeys([*stated, *agreeing, *notes, *others])
    layout.other_lists = [path for path in lists if path != layout.names_file]
    if layout.names_file is not None:
        layout.reasons.append(f"The class names come from {shown(layout.names_file, top)}.")
    if (
        own
        and not given
        and (rivals := [p for p in names if not names[p].items() <= names[own].items()])
    ):
        layout.notices.append(
            f"The class names come from {shown(own, top)}, but {shown(rivals[0], top)} lists "
            "others. If those are right, choose that file (--names)."
        )


def _split_lists(place: Place, root: str) -> list[SplitSource]:
    """Return train.txt and its like, where no configuration names them."""
    homes = [root] if roles.climb(root) != root or root == place.top else [root, place.top]
    for home in (*homes, roles.climb(root)):
        folder = place.survey.folder(home)
        images = set(map(stem_of, folder.names("image")))
        sources = [
            SplitSource(split, os.path.join(home, name))
            for name in folder.names("txt")
            if name[0] in "tTvVa" and stem_of(name) not in images
            if split_role(split := stem_of(name).removeprefix("autosplit_"))
        ]
        if sources := [source for source in sources if _ROWS.recognise(source.path) is False]:
            return sorted(sources, key=lambda source: split_order(source.name))
    return []
