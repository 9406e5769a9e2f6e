"""From a path to a Document."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache

from msgspec.structs import replace

from boxview.document import stored_options
from boxview.document.document import AnyPath, Document, Request
from boxview.document.sharing import recall_to_label
from boxview.files.paths import absolute
from boxview.files.plan import last_commit, recover
from boxview.files.survey import Survey, split_zips
from boxview.files.workers import early_start
from boxview.formats import registry
from boxview.formats.discovery import roles
from boxview.formats.discovery.layout import Layout
from boxview.formats.options import Options, path_text
from boxview.formats.sources.source import Source
from boxview.model.errors import BoxviewError, cause
from boxview.model.progress import Progress

_PREVIEW_IMAGES = 200
_PREVIEW_ABOVE = 5000  # smaller datasets load before a preview would help


def open_dataset(
    path: AnyPath,
    *,
    format: str | None = None,
    images: AnyPath | None = None,
    labels: AnyPath | None = None,
    names: AnyPath | Sequence[str] | Mapping[int, str] | None = None,
    notation: str | None = None,
    voc_origin: int | str | None = None,
    encoding: str | None = None,
    exif: str | None = None,
    split: str | Sequence[str] | None = None,
    columns: str | Sequence[str | int | None] | None = None,
    annotator: str | int | None = None,
) -> Document:
    """Open a dataset's folder, a folder above it, one of its files, or a zip archive.

    Whatever is left as None is found out from the files.
    """
    options = Options.checked(
        format=format,
        images=images,
        labels=labels,
        names=names,
        notation=notation,
        voc_origin=voc_origin,
        encoding=encoding,
        exif=exif,
        split=split,
        columns=columns,
        annotator=annotator,
    )
    return load(path_text(path, "dataset"), options)


def load(
    path: str,
    options: Options | None = None,
    progress: Progress | None = None,
    *,
    on_preview: Callable[[Document], None] | None = None,
    on_glimpse: Callable[[Document], None] | None = None,
    remembered: bool = True,
) -> Document:
    """Read a dataset; any thread may call this.

    For a large one, on_preview first gets a Document of its first images, for display only.
    Where that would be slow, on_glimpse may get one of the first image alone.
    With remembered off, earlier choices in the Import panel are ignored.
    """
    progress = progress or Progress()
    request = _request(path, options or Options(), remembered)
    archive = None
    try:
        place, archive = _place(request.path, progress)
        with early_start(registry.__name__) as start_helpers:

            @cache
            def on_large() -> None:
                start_helpers()
                if on_glimpse is not None and (first := _glimpse(place, request.options, progress)):
                    on_glimpse(Document(first, request, archive, load))

            layout = _find(place, request.options, Survey(progress, on_large), progress)
            shared = stored_options.shared_choices(layout) if remembered else Options()
            if (chosen := request.options.over(shared)) != request.options:
                request = Request(request.path, chosen)
                layout = _find(place, chosen, Survey(progress), progress)
            if chosen.split is not None and (options is None or options.split is None):
                layout.notices.append(
                    f"Only {chosen.split} was read, as chosen in the Import panel (--split)."
                )
            before = last_commit(home := roles.climb(layout.root))
            if on_preview is not None and layout.head(_PREVIEW_ABOVE) is not None:
                head = layout.head(_PREVIEW_IMAGES) or layout
                on_preview(Document(_read(head, chosen, progress), request, archive, load))
            document = Document(_read(layout, chosen, progress), request, archive, load)
        files = document.source.files
        if recover([home, *layout.label_places], progress) or (
            last_commit(home) != before and files.changed_on_disk(list(files.stamps))
        ):  # another boxview saved meanwhile, so some of what was read is old and some new
            return load(path, options, progress, remembered=remembered)
    except BoxviewError as error:
        if archive is not None:  # the user knows the archive, not its copy in the cache
            error.args = (str(error).replace(place, archive, 1),)
        raise
    except OSError as error:
        raise BoxviewError(
            f"Cannot read {error.filename or request.path}: {cause(error)}. "
            "Check the file and try again."
        ) from error
    if archive is None and os.path.isfile(place):
        document.start_image = _image_of(document, place)
    return document


def is_archive(path: str) -> bool:
    """Tell whether a path is a zip, or a folder whose splits are all still in zips."""
    return bool(split_zips(path)) if os.path.isdir(path) else path.lower().endswith(".zip")


def _request(path: str, options: Options, remembered: bool) -> Request:
    path = absolute(path)
    if not os.path.exists(path):
        raise BoxviewError(f"{path} does not exist. Give a dataset's folder, or one of its files.")
    choices = stored_options.remembered_choices(path) if remembered else Options()
    if options.format in (None, choices.format) or choices.format is None:
        options = options.over(choices)
    return Request(path, options)


def _place(path: str, progress: Progress) -> tuple[str, str | None]:
    if not is_archive(path):
        return path, None
    from boxview.files.archive import unpacked_copy  # zipfile is slow to import

    return unpacked_copy(path, progress), path


def _find(place: str, options: Options, survey: Survey, progress: Progress) -> Layout:
    """Find the dataset, once no save is half done in it. Its plan may lie above or below."""
    recover([place], progress)
    try:
        layout = registry.find_layout(place, options, survey)
    except BoxviewError:
        if not recover([folder.path for folder in survey.walk(place)], progress):
            raise
    else:
        if not recover([layout.root, *layout.label_places], progress):
            return layout
    return registry.find_layout(place, options, Survey(progress))


def _glimpse(place: str, options: Options, progress: Progress) -> Source | None:
    with suppress(BoxviewError):  # the whole reading tells what is wrong, or that it was cancelled
        if (layout := registry.glimpse(place, options, progress)) is not None:
            return _read(layout, options.over(stored_options.shared_choices(layout)), progress)
    return None


def _read(layout: Layout, options: Options, progress: Progress) -> Source:
    settled = (
        stored_options.settled_reading(layout.root, layout.format) if layout.format else Options()
    )
    source = registry.read(layout, options.over(settled), progress)
    recall_to_label(source)
    if kept := replace(settled, **dict.fromkeys(options.given())).given():
        values = ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in kept.items())
        source.reading.reasons.append(f"Read as when it was last saved: {values}.")
    return source


def _image_of(document: Document, file: str) -> int | None:
    paths = document.data.images.paths
    if file in paths:
        return paths.index(file)
    owners = [image for image in range(len(paths)) if document.source.label_file(image) == file]
    return owners[0] if len(owners) == 1 else None
