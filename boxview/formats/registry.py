"""The formats, and choosing among what they find."""

from __future__ import annotations

import os
from functools import partial
from itertools import product
from typing import Any

from msgspec.structs import replace

from boxview.files.paths import is_inside, shown
from boxview.files.survey import Glance, Survey, kind_of
from boxview.formats.codec import Codec
from boxview.formats.codecs.coco.codec import Coco
from boxview.formats.codecs.createml import CreateMl
from boxview.formats.codecs.csv.codec import Csv
from boxview.formats.codecs.cvat.codec import Cvat
from boxview.formats.codecs.dota import Dota
from boxview.formats.codecs.edgefirst import EdgeFirst
from boxview.formats.codecs.huggingface import HuggingFace
from boxview.formats.codecs.kitti import Kitti
from boxview.formats.codecs.label_studio.codec import LabelStudio
from boxview.formats.codecs.labelme.codec import LabelMe
from boxview.formats.codecs.mot import Mot
from boxview.formats.codecs.ndjson import Ndjson
from boxview.formats.codecs.via import Via
from boxview.formats.codecs.visdrone import VisDrone
from boxview.formats.codecs.voc.codec import Voc
from boxview.formats.codecs.yolo.codec import Yolo
from boxview.formats.discovery import roles
from boxview.formats.discovery.layout import Layout
from boxview.formats.discovery.listed import ListLayout
from boxview.formats.discovery.paired import PairedLayout, find_unlabelled
from boxview.formats.discovery.place import LABEL_KINDS, Place, places_above
from boxview.formats.format import Format
from boxview.formats.names.reading import is_list_name
from boxview.formats.options import AmbiguousDataset, Choice, Options
from boxview.formats.sources.per_image import read_per_image
from boxview.formats.sources.reading import doubts
from boxview.formats.sources.source import Source
from boxview.model.errors import BoxviewError, Cancelled, some_of
from boxview.model.problem import Problem
from boxview.model.progress import Progress

_ALL: tuple[Format[Any], ...] = (
    Yolo(),
    Voc(),
    Coco(),
    LabelMe(),
    Cvat(),
    LabelStudio(),
    CreateMl(),
    Kitti(),
    Dota(),
    VisDrone(),
    Mot(),
    Csv(),
    HuggingFace(),
    Ndjson(),
    Via(),
    EdgeFirst(),
)
FORMATS = {each.name: each for each in _ALL}
EXPORTED = {name: each for name, each in FORMATS.items() if each.layouts}


def format_named(name: str) -> Format[Any]:
    if not isinstance(name, str) or name not in FORMATS:
        raise BoxviewError(f"Unknown format {name!r}. Use one of: {', '.join(FORMATS)}.")
    return FORMATS[name]


def find_layout(path: str, options: Options, survey: Survey) -> Layout:
    """Return the one dataset at a path, or raise AmbiguousDataset or BoxviewError."""
    place = Place(path, options, survey)
    formats = list(FORMATS.values()) if options.format is None else [format_named(options.format)]
    if place.file is not None and place.file_kind is None:
        raise BoxviewError(
            f"{path} is not an image, a label file or a zip. Give the dataset's folder, "
            "and unpack other kinds of archive first."
        )
    found = _found_in(place, formats) or _found_above(place, formats)
    if len(found) > 1:
        raise _ambiguous(path, found)
    layout = found[0] if found else _without_labels(place, formats, path)
    if found:
        layout.find_around, layout.survey = partial(_around, place, layout), survey
    links = (link for link in survey.dead_links if _may_hold_labels(link, layout.top))
    for folder, why in (survey.refused | dict.fromkeys(links, "its link leads nowhere")).items():
        if is_inside(folder, layout.top):
            message = f"Cannot look into this folder: {why}. What it holds is left out."
            layout.problems.append(Problem("bad-file", "error", message, folder))
    return layout


def glimpse(path: str, options: Options, progress: Progress) -> Layout | None:
    """Return a layout of a large dataset's first image, if that takes no full survey."""
    from boxview.formats.codecs.coco.glimpse import first_image

    glance = Glance(progress)
    # Other formats take long to pair the parts of folders that a glance sees.
    if not FORMATS[Coco.name].find(Place(path, options, glance)):
        return None
    layout = find_layout(path, options, glance)
    if isinstance(layout, ListLayout) and layout.format == Coco.name:
        return first_image(layout, progress)
    return None


def _may_hold_labels(path: str, top: str) -> bool:
    named = roles.has_role(path, top, "labels") or roles.split_of_folder(path, top) is not None
    return named and is_inside(path, top)


def _around(place: Place, layout: Layout) -> list[Layout]:
    """Find a layout's format again, with no split left out."""
    places = [place.whole(layout.top)]
    if place.options.split is not None:
        places.append(
            Place(place.file or place.folder, replace(place.options, split=None), place.survey)
        )
    return [found for each in places for found in _quietly(FORMATS[layout.format or ""], each)]


def _found_in(place: Place, formats: list[Format[Any]]) -> list[Layout]:
    # A named label file decides the format by itself, but any format may have lists in text.
    labels = place.options.labels
    named = labels if labels and os.path.isfile(labels) else place.file
    owners = [each for each in formats if named and each.owns(kind_of(named))]
    found = [layout for each in owners or formats for layout in each.find(place)]
    if not found and owners and place.file_kind in ("txt", "names"):
        found = [layout for each in formats if each not in owners for layout in each.find(place)]
    found = [layout for layout in found if layout.has_labels] or found
    if place.file is not None:
        found = [layout for layout in found if layout.holds(place.file)] or found
    found = _for_trainers(place, found)
    if len(found) > 1 and len(matched := [x for x in found if x.labelled_folders()]) == 1:
        others = [path for x in found if x is not matched[0] for path in x.label_places]
        where = some_of([shown(path, place.top) for path in others])
        matched[0].notices.append(
            f"The labels in {where} match no image and were not read. Choose them (--labels)."
        )
        return matched
    return found


def _for_trainers(place: Place, found: list[Layout]) -> list[Layout]:
    """An editor's own files often lie beside the labels that were made from them."""
    final = [x for x in found if FORMATS[x.format or ""].for_trainers]
    others = [x for x in found if not FORMATS[x.format or ""].for_trainers]
    if others and place.file_kind == "json":  # COCO claims any file, to say what is wrong with it
        return others
    if not others or not any(x.labelled_folders() for x in final):
        return found
    for layout, other in product(final, others):
        where = some_of([shown(path, place.top) for path in other.label_places])
        title = FORMATS[other.format or ""].title
        layout.notices.append(
            f"The {title} labels in {where} were not read (--format {other.format})."
        )
    return final


def _found_above(place: Place, formats: list[Format[Any]]) -> list[Layout]:
    """Images that look bare may be part of a dataset whose labels lie further up."""
    given = place.options.labels or place.options.images
    if given or place.file_kind not in (None, "image"):
        return []
    own = {place.folder} if place.file else {folder.path for folder in place.image_folders()}
    for above in places_above(place) if own else ():
        layouts = (layout for each in formats for layout in _quietly(each, above))
        if found := [x for x in layouts if x.has_labels and own & x.labelled_folders()]:
            for layout in found if place.file is None else ():
                layout.notices.append(
                    f"The labels of {place.folder} lie outside it, so {above.folder} was opened."
                )
            return found
    return []


def _quietly(reader: Format[Any], place: Place) -> list[Layout]:
    """What is wrong with a neighbour must not keep the user's own folder from opening."""
    try:
        return reader.find(place)
    except Cancelled:
        raise
    except BoxviewError:
        return []


def read(layout: Layout, options: Options, progress: Progress) -> Source:
    if not layout.has_labels and type(layout) is PairedLayout:
        source = read_per_image(Codec(), replace(layout, format=None), options, progress)
        source = source if layout.format is None else FORMATS[layout.format].adopt(source)
    else:
        source = format_named(layout.format or "").read(layout, options, progress)
    if layout.survey is not None:
        layout.survey.release()
    if not len(source.dataset.images):
        where = some_of(layout.label_places or [layout.root])
        raise BoxviewError(f"{where} lists no images. Open a file or folder that has some.")
    source.layout.notices += doubts(source)
    return source


def _without_labels(place: Place, formats: list[Format[Any]], path: str) -> Layout:
    options = place.options
    expects_labels = options.labels is not None or (place.file and place.file_kind != "image")
    layout = None if expects_labels else find_unlabelled(place)
    others = [] if options.format is None else [f for f in FORMATS.values() if f not in formats]
    present = [each for each in others if any(found.has_labels for found in each.find(place))]
    if layout is not None and not present:
        layout.format = options.format
        if unknown := _unknown_label_files(place):
            layout.notices.append(
                f"No labels were found. {unknown} is not in a format that boxview reads."
            )
        return layout
    if why := place.survey.refused.get(place.folder):
        raise BoxviewError(f"Cannot look into {place.folder}: {why}. Check its permissions.")
    looked_for = "; ".join(f"{each.title} ({each.looks_for})" for each in formats)
    way_out = (
        f"It holds {present[0].title} labels: choose that (--format {present[0].name})."
        if present
        else "Give the folder that holds them, or name the labels and images (--labels, --images)."
    )
    if archives := place.survey.folder(place.folder).paths("zip") if not present else []:
        way_out += f" If the dataset is in {shown(archives[0], place.folder)}, open that file."
    images = "" if expects_labels or present else "; and plain images"
    raise BoxviewError(
        f"No dataset in {options.labels or path}. "
        f"boxview looked for {looked_for}{images}. {way_out}"
    )


def _unknown_label_files(place: Place) -> str | None:
    """Name a file that the user may have taken for the labels."""
    files = (path for f in place.walk(place.regions) for path in f.paths(*LABEL_KINDS, "table"))
    names = ((path, os.path.basename(path).lower()) for path in files)
    likely = (
        p for p, n in names if not n.startswith(("readme", "license")) and not is_list_name(n)
    )
    return next((shown(path, place.folder) for path in likely), None)


def _ambiguous(path: str, layouts: list[Layout]) -> AmbiguousDataset:
    def is_output(layout: Layout) -> bool:
        return any(roles.named_as_output(place, path) for place in layout.label_places[:1])

    rivals = {
        folder: Layout(each.format, each.root, ["Other label files for the same images."], [folder])
        for each in layouts
        for folder in each.rivals
    }
    layouts, choices, lines = [*layouts, *rivals.values()], [], []
    for layout in sorted(layouts, key=is_output):
        name = layout.format or ""
        place = roles.common_folder(layout.label_places or [layout.root])
        labels = place if sum(other.format == name for other in layouts) > 1 else None
        title = FORMATS[name].title + f" in {shown(place, path)}" * (place != path)
        if is_output(layout):
            title += " (predictions?)"
        choices.append(Choice(title, layout.reasons, path, Options(format=name, labels=labels)))
        flags = f"--format {name}" + (f' --labels "{labels}"' if labels else "")
        lines.append(f"  {flags}\n      {' '.join(layout.reasons)}")
    heading = f"{path} holds more than one set of labels. Choose one:"
    return AmbiguousDataset("\n".join([heading, *lines]), choices)
