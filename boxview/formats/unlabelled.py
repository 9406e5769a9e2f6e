"""A folder of images that has no labels, and so no format, yet."""

from __future__ import annotations

from msgspec.structs import replace

from boxview.files.tracked import TrackedFiles
from boxview.formats.base import Edits, Patch, Reading, Source
from boxview.formats.discovery import roles
from boxview.formats.discovery.place import Place
from boxview.formats.image_table import build_images, read_all_headers
from boxview.formats.name_lists import BadNames, given_names, lists_in, peek_names
from boxview.formats.options import Options
from boxview.formats.per_image import PairedLayout, lock_shared_stems
from boxview.model.boxes import BoxTable
from boxview.model.classes import ClassTable
from boxview.model.dataset import Dataset
from boxview.model.errors import BoxviewError, counted
from boxview.model.progress import Progress


class UnlabelledSource(Source):
    layout: PairedLayout

    def patch(self, edits: Edits, progress: Progress) -> Patch:
        raise BoxviewError(f"{self.layout.root} has no format yet. Choose one to save in.")

    def label_file(self, image: int) -> None:
        return None


def find_unlabelled(place: Place) -> PairedLayout | None:
    if not (folders := place.image_folders()):
        return None
    layout = PairedLayout(None, place.top if place.file else place.folder)
    layout.fill(place, [], folders, [], alone=True)
    homes = roles.ancestors(place.folder, place.top)
    lists = [path for home in homes for path in lists_in(place.survey.folder(home))]
    if lists and place.options.names is None:
        try:
            layout.notices += peek_names(lists[0], place.options.encoding).notices
            layout.names_file = lists[0]
        except BadNames as error:
            layout.notices.append(f"{lists[0]} was not used: {error}.")
    layout.reasons.append(f"{counted(len(layout.images), 'image')} and no labels.")
    return layout


def read_unlabelled(layout: PairedLayout, options: Options, progress: Progress) -> Source:
    headers = read_all_headers(layout.images, progress)
    images, problems, notices = build_images(
        layout.images, layout.splits, headers, layout.labelled, options
    )
    layout.notices += notices
    problems += lock_shared_stems(layout, images)
    classes = ClassTable.of(given_names(replace(options, names=layout.names_file or options.names)))
    dataset = Dataset(images, BoxTable(), classes, problems=[*layout.problems, *problems])
    reading = Reading("Images without labels", None, Options(exif=options.exif))
    return UnlabelledSource(layout, dataset, reading, TrackedFiles())
