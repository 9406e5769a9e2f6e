"""Ultralytics' data.yaml and Darknet's obj.data: where the splits are, and the names."""

from __future__ import annotations

import os
import posixpath
import re

from msgspec import Struct, field

from boxview.files.paths import descend, parts_of, shown, written_path
from boxview.files.survey import kind_of
from boxview.files.text import NotText, Text, read_text
from boxview.formats.carriers.base import BadFile
from boxview.formats.discovery import roles
from boxview.formats.discovery.split_lists import SplitSource, listed_lines
from boxview.formats.names.reading import read_names
from boxview.model import limits
from boxview.model.errors import BoxviewError, cause, some_of
from boxview.model.splits import split_order, split_role

_DARKNET_LINE = re.compile(r"""\s*(\w+)\s*=\s*["']?(.*?)["']?(?:\s+#.*)?\s*""")
_USUAL_NAMES = ("data", "dataset")
_LONGEST_LINE = 1000
_LEVELS_ABOVE = 3


class Config(Struct):
    path: str
    names_file: str | None = None
    keypoints: tuple[int, int] | None = None
    keypoint_names: dict[str, list[str]] = field(default_factory=dict)  # by class; "" for all
    flips: list[int] = field(default_factory=list)
    splits: list[SplitSource] = field(default_factory=list)
    image_folders: list[str] = field(default_factory=list)  # where the splits' images are
    absent: list[str] = field(default_factory=list)  # splits that seem to lie on an absent drive
    notices: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)  # remaining YAML entries, as written
    broken: str | None = None  # why it could not be read

    @property
    def folder(self) -> str:
        return os.path.dirname(self.path)

    def preference(self) -> tuple[bool, ...]:
        """Sort first the file that most likely describes its dataset."""
        name = os.path.basename(self.path)
        return bool(self.broken), not self.names_file, kind_of(name) != "yaml", not _is_usual(name)


def read_config(path: str, encoding: str | None, *, named: bool = False) -> Config | None:
    """Return None for a file that is not about a dataset. Named: the user chose this file."""
    try:
        config = _yaml(path, encoding) if kind_of(path) == "yaml" else _darknet(path, encoding)
    except BadFile as error:
        usual = _is_usual(os.path.basename(path))
        return Config(path, broken=str(error)) if named or usual else None
    if config is not None:
        # A folder listed under two keys is named after itself, if one key does that.
        config.splits.sort(key=lambda s: (_misnamed(s, config), split_order(s.name)))
    return config


def _is_usual(name: str) -> bool:
    return kind_of(name) == "yaml" and name.casefold().rpartition(".")[0] in _USUAL_NAMES


def _misnamed(source: SplitSource, config: Config) -> bool:
    own = roles.split_of_folder(source.path.removesuffix(".txt"), config.folder)
    twice = sum(other.path == source.path for other in config.splits) > 1
    return twice and own is not None and split_role(own) != split_role(source.name)


def _yaml(path: str, encoding: str | None) -> Config | None:
    from boxview.formats.names.yaml import YamlNames  # PyYAML is slow to import

    document = read_names(path, encoding)
    if not isinstance(document, YamlNames):
        return None
    written = {
        "val" if key == "validation" else key: values
        for key in document.members
        if (values := document.scalars(key))
        and _is_split(key, values[0])
        and key not in ("names", "download")
        and values[0].casefold() not in ("true", "false")
    }
    if not document.names and not written:
        return None
    config = Config(path, path if document.names or document.count else None)
    if document.names and document.count not in (None, len(document.names)):
        config.notices.append(
            f"{os.path.basename(path)} says nc: {document.count} but has {len(document.names)} "
            "names, which trainers refuse. The names were used."
        )
    shape = document.scalars("kpt_shape")
    if len(shape) == 2 and re.fullmatch(r"[1-9][0-9]{0,3} [23]", " ".join(shape)):
        config.keypoints = int(shape[0]), int(shape[1])
    config.keypoint_names = document.lists("kpt_names")
    config.flips = [int(n) for n in document.scalars("flip_idx") if re.fullmatch("[0-9]{1,4}", n)]
    # An export must not inherit a path or a script that would fetch the old dataset.
    rewritten = (*written, "validation", "path", "download", "names", "nc", "kpt_shape")
    kept = (key for key in document.members if key not in rewritten and not split_role(key))
    config.others = list(filter(None, map(document.entry_text, kept)))
    _resolve_splits(config, written, document.scalar("path") or "", encoding)
    return config


def _is_split(key: str, value: str) -> bool:
    """Beside the usual keys, any that points into an images folder is a split of its own."""
    return bool(split_role(key)) or (key != "path" and value.startswith(("images/", f"{key}/")))


def with_splits(config: Config, text: Text, places: dict[str, str]) -> str:
    """Return a configuration with the place of some splits, written in the manner of the others."""
    from boxview.formats.names.yaml import YamlNames

    is_yaml, source = kind_of(config.path) == "yaml", text.string
    if is_yaml:
        document = YamlNames(config.path, text)
        written = {key: next(iter(document.scalars(key)), "") for key in document.members}
    else:
        written = _darknet_values(source)
    root = os.path.join(config.folder, written.get("path", ""))
    start, entry = root if os.path.isdir(root) else config.folder, ""
    for each in config.splits[:1]:
        start, entry = each.path, written.get(each.name, "").replace("\\", "/")
    owners = {each.path: each.name for each in reversed(config.splits)}  # the rest repeat those
    for split, place in places.items():
        key = role = split_role(split) or split
        key = "valid" if role == "val" and not is_yaml else key
        if split in written or key in owners.values():
            key = split
        value = posixpath.normpath(posixpath.join(entry, written_path(place, start)))
        if not (_is_split(key, value) if is_yaml else split_role(key)):
            raise BoxviewError(
                f"{config.path} cannot name a split “{split}”. Nothing was saved. "
                "Call it train, val or test."
            )
        if written.get(key) == value:
            continue
        if is_yaml:
            source = YamlNames(config.path, Text(source.encode())).with_path(key, value)
        else:
            source = _with_line(source, key, value, text.line_end().decode())
    return source


def _with_line(source: str, key: str, value: str, line_end: str) -> str:
    if own := re.search(rf"(?m)^[ \t]*{re.escape(key)}[ \t]*=[ \t]*([^\r\n]*)", source):
        return source[: own.start(1)] + value + source[own.end(1) :]
    lead = "" if source.endswith("\n") else line_end
    return f"{source}{lead}{key} = {value}{line_end}"


def _darknet_values(text: str) -> dict[str, str]:
    lines = (_DARKNET_LINE.fullmatch(line[:_LONGEST_LINE]) for line in text.splitlines())
    return {match[1]: match[2] for match in lines if match}


def _darknet(path: str, encoding: str | None) -> Config | None:
    try:
        text = read_text(path, limits.YAML_FILE_BYTES, encoding).string
    except (OSError, NotText) as error:
        raise BadFile(cause(error)) from error
    values = _darknet_values(text)
    if "names" not in values and "train" not in values:
        return None
    config = Config(path)
    names = _near(config.folder, parts_of(values.get("names", "")))
    config.names_file = names if names and os.path.isfile(names) else None
    written = {key: [value] for key, value in values.items() if split_role(key) and value}
    # Darknet's paths start from wherever it is run, so looking nearby is no news.
    _resolve_splits(config, written, "", encoding)
    config.notices.clear()
    return config


def _resolve_splits(
    config: Config, written: dict[str, list[str]], root: str, encoding: str | None
) -> None:
    name, moved = os.path.basename(config.path), {}
    for split, entries in written.items():
        for entry in entries:
            found, as_written = _resolve(config.folder, root, entry)
            if found is None:
                place = os.path.join(root, entry)
                config.notices.append(f"{name} puts {split} in {place}, which does not exist.")
                config.absent += [place] * os.path.isabs(place)
                continue
            if not as_written:
                moved[os.path.join(root, entry)] = shown(found, config.folder)
            listed = () if os.path.isdir(found) else tuple(_listed_folders(found, encoding))
            config.splits.append(SplitSource(split, found, folders=listed))
            folders = [found] if os.path.isdir(found) else listed
            config.image_folders += [f for f in folders if f not in config.image_folders]
    if moved:
        config.notices.append(
            f"{name} points to {some_of(list(moved), 1)}. What lies near it was used instead: "
            f"{some_of(list(moved.values()))}."
        )


def _resolve(folder: str, root: str, entry: str) -> tuple[str | None, bool]:
    """Return where a split is, and whether that is what the file says."""
    joined = os.path.join(folder, root.replace("\\", "/"), entry.replace("\\", "/"))
    exact = os.path.normpath(joined) if "\0" not in joined else ""
    parts = parts_of(entry)
    if entry.startswith("../") and not root and (found := descend(folder, parts[1:])):
        return found, True  # Roboflow's ../train/images, which trainers retry without the dots
    near = _near(folder, [*parts_of(root), *parts], fewest=min(len(parts), 2))
    near = near or _near(folder, parts)
    # A copied dataset's absolute paths still lead to the original, which must not be edited.
    leaves = not exact.startswith(os.path.join(folder, "")) and exact != folder
    if os.path.exists(exact) and not (leaves and near and not os.path.samefile(near, exact)):
        return exact, True
    whole = [*parts_of(root), *parts]
    near = near or _near(os.path.dirname(folder), whole, fewest=3) or _from_above(folder, whole)
    return near, False


def _from_above(folder: str, parts: list[str]) -> str | None:
    """Trainers start from the project's folder, or from datasets beside it, not from the YAML."""
    parts = [part for part in parts if part != ".."]
    if len(parts) < 2 or roles.role_of(parts[0]) or roles.split_in_name(parts[0]):
        return None  # nothing in the path tells this dataset from another
    homes = roles.ancestors(folder)[: _LEVELS_ABOVE + 1]
    found = (descend(home, [*via, *parts]) for home in homes for via in ([], ["datasets"]))
    return next(filter(None, found), None)


def _near(folder: str, parts: list[str], fewest: int = 1) -> str | None:
    """Find the longest ending of a path that exists in a folder."""
    parts = [part for part in parts if part != ".."]
    for start in range(len(parts) - max(fewest, 1) + 1):
        if found := descend(folder, parts[start:]):
            return found
    return None


def _listed_folders(list_file: str, encoding: str | None) -> list[str]:
    try:
        lines = listed_lines(list_file, encoding)
    except (OSError, NotText):
        return []  # reported when the splits are assigned
    home = os.path.dirname(list_file)
    written = dict.fromkeys(line.replace("\\", "/").rpartition("/")[0] for line in lines)
    found = (_resolve(home, "", folder)[0] for folder in written)
    return [folder for folder in found if folder and os.path.isdir(folder)]
