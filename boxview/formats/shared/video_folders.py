"""Finding videos: a folder of frames each, and one text file with the rows of all its frames."""

from __future__ import annotations

import os
import re
from collections.abc import Container, Iterator, Sequence

from msgspec import Struct, field

from boxview.files.paths import is_inside, shown, stem_of
from boxview.files.survey import Folder
from boxview.formats.codec import declared_size
from boxview.formats.discovery import roles
from boxview.formats.discovery.listed import ListLayout
from boxview.formats.discovery.place import Place, sample_of
from boxview.formats.discovery.row_kinds import kind_of_file, kind_of_folder
from boxview.formats.image_table import wanted_splits
from boxview.formats.names.reading import is_list_name, lists_in, names_in
from boxview.model.errors import counted, some_of
from boxview.model.names import natural_key
from boxview.model.splits import split_words

_SETTING = re.compile(r"^\s*(\w+)\s*[=:]\s*(.*?)\s*$", re.MULTILINE)
_LAST_NUMBER = re.compile(r"(\d{1,15})\D*$")
_FRAME_HOMES = ("sequences", "image_02", "images", "")
_OF_A_FOLDER = ("gt.txt", "det.txt")  # the others are named after their video


class Video(Struct, dict=True):
    home: str  # its own folder, or else that of its split
    frames: Folder  # which need not exist
    usual_name: str  # of a frame's file, to be formatted with its number
    size: tuple[int, int] = (0, 0)
    paths: dict[int, str] = field(default_factory=dict)  # by frame, once they are matched
    by_number: bool = True  # each file has its frame's number, whatever other files there are

    def match(self, used: Sequence[int], first: int | None) -> int:
        """Pair frames with files, and return by how much their numbers differ.

        First is the number of the format's first frame; None if rows go by the files' own.
        """
        paths = sorted(self.frames.paths("image"), key=natural_key)
        endings = (_LAST_NUMBER.search(stem_of(os.path.basename(path))) for path in paths)
        numbers = [int(ending[1]) for ending in endings if ending]
        start = 0 if 0 in used else first or 0
        if len(set(numbers)) < len(paths) or (first is not None and _apart(numbers, used)):
            numbers, self.by_number = list(range(start, start + len(paths))), False
        shift = 0 if first is None or not numbers else min(min(numbers), 1) - start
        self.paths = {number - shift: path for number, path in zip(numbers, paths, strict=True)}
        for frame in set(used) - self.paths.keys():
            name = self.usual_name.format(frame + shift)
            self.paths[frame] = os.path.join(self.frames.path, name)
        self.by_number = self.by_number and not shift
        return shift


def _apart(numbers: list[int], used: Sequence[int]) -> bool:
    """Tell whether files are numbered by something else than their frame, as a camera's are."""
    return bool(used and numbers) and max(used) <= len(numbers) and min(numbers) > max(used)


class VideoLayout(ListLayout):
    videos: dict[str, Video] = field(default_factory=dict)  # by label file, written or not

    def labelled_folders(self) -> set[str]:
        videos = map(self.videos.__getitem__, self.label_places)
        return {video.frames.path for video in videos if video.frames.files.get("image")}

    def unlisted_images(
        self, used: dict[str, int], listed: Container[str]
    ) -> Iterator[tuple[str, int]]:
        for file, path in enumerate([*self.label_places, *self.unwritten]):
            frames = self.videos[path].frames
            used[frames.path] = file
            yield from ((image, file) for image in frames.paths("image") if image not in listed)


def find_videos(place: Place, name: str, kind: str, usual_name: str) -> list[VideoLayout]:
    """Return each dataset whose rows are of a kind. Its videos agree on what class numbers mean."""
    groups: list[tuple[str, dict[int, str], dict[str, Video]]] = []
    for path in _label_files(place, kind):
        video, role = _video(place, path, usual_name), os.path.basename(os.path.dirname(path))
        lists = _lists(place, path)
        names = (
            names_in(lists[0], place.options.encoding)
            if lists and place.options.names is None
            else {}
        )
        role = role if os.path.basename(path).lower() not in _OF_A_FOLDER else ""
        for other_role, known, videos in groups:
            alike = all(known.get(n, each) == each for n, each in names.items())
            if role == other_role and alike and bool(known) == bool(names):
                known.update(names)
                videos[path] = video
                break
        else:
            groups.append((role, names, {path: video}))
    return [_layout(place, name, videos, usual_name, len(groups) == 1) for _, _, videos in groups]


def _label_files(place: Place, kind: str) -> list[str]:
    given = place.options.labels or (place.file if place.file_kind == "txt" else None)
    if given is not None and os.path.isfile(given):
        return [given] if kind_of_file(given) == kind else []
    found: list[str] = []
    for folder in place.label_folders("txt"):
        if kind_of_folder(place, folder) == kind:
            names = folder.names("txt")
            own = [name for usual in _OF_A_FOLDER for name in names if name.lower() == usual]
            paths = (os.path.join(folder.path, n) for n in own[:1] or names if not is_list_name(n))
            found += [path for path in paths if kind_of_file(path) == kind or not _has_text(path)]
    # The benchmarks come with a detector's output, which is no second set of labels.
    return [path for path in found if os.path.basename(path).lower() != "det.txt"] or found


def _has_text(path: str) -> bool:
    return (sample := sample_of(path)) is None or bool(sample.strip())


def _video(place: Place, path: str, usual_name: str) -> Video:
    folder, name = os.path.split(path)
    above, given = os.path.dirname(folder), place.options.images
    if name.lower() in _OF_A_FOLDER:
        home = above if os.path.basename(folder).lower() in ("gt", "det") else folder
        settings = _settings(home)
        title, own = os.path.basename(home), os.path.basename(settings.get("imdir", "img1"))
        tried = [os.path.join(home, each) for each in (own, "img1", "img", "images")]
        tried += [home, os.path.join(os.path.dirname(home), own)]
    else:
        home, settings, title = above, {}, stem_of(name)
        tried = [os.path.join(folder, title, "img1" if usual_name.startswith("{:06") else "")]
        tried += [os.path.join(up, each, title) for up in (above, folder) for each in _FRAME_HOMES]
        tried += [os.path.join(above, title, "img1")]
    if given is not None:
        tried = [os.path.join(given, title, "img1"), os.path.join(given, title), given]
    folders = (place.survey.folder(os.path.normpath(f)) for f in tried if os.path.isdir(f))
    absent = Folder(os.path.normpath(tried[0]))
    frames = next((each for each in folders if each.files.get("image")), absent)
    if re.fullmatch(r"\.\w+", extension := settings.get("imext", "")):
        usual_name = stem_of(usual_name) + extension
    size = declared_size(settings.get("imwidth"), settings.get("imheight"))
    return Video(home, frames, usual_name, size)


def _settings(home: str) -> dict[str, str]:
    text = sample_of(os.path.join(home, "seqinfo.ini")) or ""
    return {key.lower(): value for key, value in _SETTING.findall(text)}


def _lists(place: Place, path: str) -> list[str]:
    """Return the lists of class names in and above a label file's folder, nearest first."""
    folder = os.path.dirname(path)
    video = os.path.dirname(folder)
    top = roles.climb(os.path.dirname(video))
    top = top if top != os.path.dirname(video) else roles.climb(video)
    homes = roles.ancestors(folder, place.top if is_inside(top, place.top) else top)
    return [found for home in homes for found in lists_in(place.survey.folder(home))]


def _layout(
    place: Place, name: str, videos: dict[str, Video], usual_name: str, alone: bool
) -> VideoLayout:
    root = roles.climb(roles.common_folder(video.home for video in videos.values()))
    above = roles.climb(os.path.dirname(root))
    root = above if above != os.path.dirname(root) else root  # one video of a split
    whole = alone and place.file_kind != "txt" and place.options.labels is None
    bare = _unlabelled(place, videos, usual_name) if whole and not place.options.images else {}
    splits = {path: _split(video, root) for path, video in (videos | bare).items()}
    if place.options.split is not None and all(splits.values()):
        wanted = wanted_splits(place.options.split.split(","), list(set(splits.values())))
        if set(wanted) & {splits[path] for path in videos}:
            splits = {path: split for path, split in splits.items() if split in wanted}
    layout = VideoLayout(name, root, videos=videos | bare, unlisted=True)
    layout.label_places = [path for path in videos if path in splits]
    layout.unwritten = [path for path in bare if path in splits]
    layout.splits = [splits[path] for path in layout.label_places]
    layout.folders = [layout.videos[path].frames for path in splits]
    layout.image_folders = [folder.path for folder in layout.folders]
    nearest = dict.fromkeys(found for path in videos for found in _lists(place, path)[:1])
    lists = sorted(nearest, key=lambda path: -len(names_in(path, place.options.encoding)))
    given = place.options.names
    if isinstance(given, str):
        layout.names_file = given
    elif given is None and lists:
        layout.names_file, *layout.other_lists = lists
    files = some_of([shown(path, root) for path in layout.label_places])
    layout.reasons.append(f"{files}: the frames of {counted(len(layout.label_places), 'video')}.")
    return layout


def _split(video: Video, root: str) -> str:
    """VisDrone calls its folders VisDrone2019-VID-train and so on."""
    named = split_words(os.path.basename(video.home))[0]
    return roles.split_of_folder(video.home, root) or (named if video.home != root else "")


def _unlabelled(place: Place, videos: dict[str, Video], usual_name: str) -> dict[str, Video]:
    """Return the videos that have no label file, by the one that they would have."""
    beside = {os.path.dirname(video.frames.path): path for path, video in videos.items()}
    taken, found = {video.frames.path for video in videos.values()}, {}
    of_folders = any(os.path.basename(path).lower() in _OF_A_FOLDER for path in videos)
    for frames in (each for each in place.image_folders() if each.path not in taken):
        home, name = os.path.split(frames.path)
        if of_folders and name == "img1":
            path = os.path.join(home, "gt", "gt.txt")
        elif not of_folders and home in beside:
            path = os.path.join(os.path.dirname(beside[home]), f"{name}.txt")
        else:
            continue
        if not os.path.lexists(path) or not _has_text(path):
            found[path] = _video(place, path, usual_name)
    return found
