"""Which images show the same thing, and so must share a split."""

from __future__ import annotations

import hashlib
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import count
from typing import TypeVar

import numpy as np

from boxview.analysis.checks.pixels import Pictures
from boxview.files.paths import names_of, stem_of
from boxview.imaging.likeness import SKETCH_CELLS, fingerprints
from boxview.model.arrays import Ints
from boxview.model.dataset import Dataset
from boxview.model.images import ImageTable
from boxview.model.progress import Progress

Key = TypeVar("Key")

_ROBOFLOW = re.compile(r"(?:_(?:jpe?g|png|bmp|webp|tiff?))?[.-]rf[.-][0-9a-z]{6,}.*", re.IGNORECASE)
# How tools that cut up a scene end their tiles' names.
_TILE = re.compile(
    r"(?:__[\d.]+__\d+___\d+"  # DOTA's and Ultralytics' splitters
    r"|[-_](?:tile[-_]?)?(?:r|row|x|y)[-_]?\d+[-_]?(?:c|col|x|y)[-_]?\d+"
    r"|[-_](?:tile|patch|slice|chip|crop)[-_]?\d+[-_x]\d+(?:[-_]\d+)*)$",
    re.IGNORECASE,
)
# Endings that other names have too: one number after such a word, SAHI's four, or row and column.
_PERHAPS_TILES = (
    re.compile(r"[-_](?:tile|patch|slice|chip)[-_]?\d+$", re.IGNORECASE),
    re.compile(r"(?:_\d+){4}$"),
    re.compile(r"(?:[-_]\d+){2}$"),
)
_FIRST_TILE = re.compile(r"[-_](?:0+[-_]0+(?:_\d+_\d+)?|1[-_]1|\D+\d+)")
_BLANK_LEVELS = 4
_MOST_COPIES = 8  # a picture that occurs more often is a placeholder

Track = tuple[int, str]  # an image, and the id of a track in it

# Where MOT, KITTI and VisDrone keep frames, and how EdgeFirst names them.
_FRAME = re.compile(r"/(?:img1|(?:image_0\d|sequences)/[^/]+)/[^/]+$|_\d+\.camera\.\w+$")
_NUMBER_AND_ENDING = re.compile(r"\d*[^\d/]*\.\w+$")


def scenes(paths: Sequence[str]) -> tuple[list[str], set[str]]:
    """Return the name of the photo that each image was made from, and those with offspring."""
    stems = [stem_of(name) for name in names_of(paths)]
    found = [_TILE.sub("", _ROBOFLOW.sub("", stem)) or stem for stem in stems]
    for pattern in _PERHAPS_TILES:
        matches = {i: match for i, name in enumerate(found) if (match := pattern.search(name))}
        endings: dict[str, set[str]] = {}
        for index, match in matches.items():
            endings.setdefault(match[0], set()).add(found[index][: match.start()])
        # Unlike dates and frame numbers, the place of a first tile recurs in other scenes.
        if any(len(held) > 1 and _FIRST_TILE.fullmatch(end) for end, held in endings.items()):
            tiled = {scene for held in endings.values() if len(held) > 1 for scene in held}
            for index, match in matches.items():
                if (scene := found[index][: match.start()]) in tiled:
                    found[index] = scene
    return found, {scene for scene, stem in zip(found, stems, strict=True) if scene != stem}


def group_relatives(
    table: ImageTable,
    images: Ints,
    pictures: Pictures,
    progress: Progress,
    tracks: Iterable[Track] = (),
) -> tuple[Ints, list[str]]:
    """Return each image's group, and for each group a key that other images leave alone."""
    position = dict(zip(images.tolist(), count()))
    paths = [table.paths[image] for image in position]
    pairs = [(position[a], position[b]) for a, b in pictures.repeats(images, progress)]
    names, shared = scenes(paths)
    parent = list(range(len(paths)))

    def root(image: int) -> int:
        while parent[image] != image:
            parent[image] = parent[parent[image]]
            image = parent[image]
        return image

    first: dict[str, int] = {}
    by_name = [(i, first.setdefault(name, i)) for i, name in enumerate(names) if name in shared]
    starts: dict[str, int] = {}
    for image, video in videos(dict(zip(position, paths, strict=True)), tracks).items():
        pairs.append((position[image], starts.setdefault(video, position[image])))
        names[position[image]] = "/".join(video.split("/")[-3:])  # wherever the dataset lies
    for pair in (*by_name, *pairs):
        kept, joined = sorted(map(root, pair), key=names.__getitem__)
        parent[joined] = kept
    roots, group = np.unique([root(image) for image in range(len(paths))], return_inverse=True)
    return group, [names[image] for image in roots.tolist()]


def copies_across(
    paths: Sequence[str], splits: Sequence[str], progress: Progress
) -> list[list[int]]:
    """Return the positions of files with the same bytes in several splits. It reads few files."""

    def alike(positions: Sequence[int], key: Callable[[str], Key]) -> Iterator[list[int]]:
        found: dict[Key, list[int]] = {}
        for position in positions:
            progress.report("Looking for images in two splits", position, len(paths))
            with suppress(OSError):
                found.setdefault(key(paths[position]), []).append(position)
        return (some for some in found.values() if len({splits[p] for p in some}) > 1)

    sized = alike(range(len(paths)), os.path.getsize) if len(set(splits)) > 1 else ()
    ending = (same for some in sized for same in alike(some, _end) if len(same) <= _MOST_COPIES)
    found = (same for some in ending for same in alike(some, _digest))
    return [same for same in found if _shows_something(paths[same[0]])]


def first_copies(new: Sequence[str], known: Sequence[str], progress: Progress) -> dict[str, str]:
    """Return, for each new file that has the bytes of a known or an earlier one, that one."""
    by_size: dict[int, list[str]] = {}
    paths, copies = [*known, *new], {}
    for position, path in enumerate(paths):
        progress.report("Looking for pictures that are there already", position, len(paths))
        with suppress(OSError):
            by_size.setdefault(os.path.getsize(path), []).append(path)
    end, digest, wanted = cache(_end), cache(_digest), set(new)
    for same_size in (some for some in by_size.values() if some[1:] and some[-1] in wanted):
        by_end: dict[bytes, list[str]] = {}
        for path in same_size:
            with suppress(OSError):
                earlier = by_end.setdefault(end(path), [])
                twins = (
                    each for each in earlier if path in wanted and digest(each) == digest(path)
                )
                if (twin := next(twins, None)) is None:
                    earlier.append(path)
                else:
                    copies[path] = twin
    return copies


def _shows_something(path: str) -> bool:
    (found,) = fingerprints([(path, 1)])
    sketch = found[:SKETCH_CELLS]
    return not isinstance(sketch, str) and max(sketch) - min(sketch) > _BLANK_LEVELS


def _end(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        file.seek(max(file.seek(0, os.SEEK_END) - 256, 0))
        return file.read()


def _digest(path: str) -> bytes:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def tracks_in(data: Dataset) -> Iterator[Track]:
    boxes, pool = data.boxes, data.attributes
    ids = [pool[index].get("track_id") for index in range(len(pool))]
    tracked = np.array([each not in (None, -1) for each in ids])[boxes.attributes] & boxes.alive
    pairs = zip(boxes.image[tracked].tolist(), boxes.attributes[tracked].tolist(), strict=True)
    return ((image, str(ids[attributes])) for image, attributes in pairs)


def videos(paths: Mapping[int, str], tracks: Iterable[Track]) -> dict[int, str]:
    """Return a path for the video of each image that is a frame.

    Files whose names differ in their last number alone are a video, if a track recurs in them.
    """
    own = {image: path.replace(os.sep, "/") for image, path in paths.items()}
    series = {image: _series(path) for image, path in own.items()}
    known = {series[image] for image, path in own.items() if _FRAME.search(path)}
    boxes = Counter(each for each in tracks if each[0] in series)
    frames = Counter((series[image], track) for image, track in boxes)
    # An id that one image has twice is a tool's filler.
    fillers = {(series[image], track) for (image, track), count in boxes.items() if count > 1}
    known.update(key[0] for key, count in frames.items() if count > 1 and key not in fillers)
    return {image: name for image, name in series.items() if name in known}


def _series(path: str) -> str:
    folder, _, name = path.rpartition("/")
    return f"{folder}/{_NUMBER_AND_ENDING.sub('', name)}"
