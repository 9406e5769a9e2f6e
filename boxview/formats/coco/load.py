"""A dataset's COCO files, each decoded into columns."""

from __future__ import annotations

import numpy as np
from msgspec import Struct, field

from boxview.files.text import NotText
from boxview.files.tracked import TrackedFiles
from boxview.files.workers import Helpers
from boxview.formats.coco.file import CocoFile
from boxview.formats.coco.find import CocoLayout
from boxview.formats.coco.records import Annotations, Ids, Records
from boxview.formats.coco.scan import BadJson
from boxview.model.arrays import Ints
from boxview.model.attributes import AttributePool
from boxview.model.errors import BoxviewError, cause
from boxview.model.problem import Problem
from boxview.model.progress import Progress


class Part(Struct):
    file: CocoFile
    records: Records
    annotations: Annotations
    image: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # of each annotation


class Loaded(Struct):
    parts: list[Part] = field(default_factory=list)
    failures: list[Problem] = field(default_factory=list)  # files that could not be read
    files: TrackedFiles = field(default_factory=TrackedFiles)
    ids: Ids = field(default_factory=Ids)
    pool: AttributePool = field(default_factory=AttributePool)


def load_files(
    layout: CocoLayout, encoding: str | None, helpers: Helpers, progress: Progress
) -> Loaded:
    loaded = Loaded()
    parts, failures = loaded.parts, loaded.failures
    for path, split in zip(layout.label_places, layout.splits, strict=True):
        file = CocoFile(path, split, loaded.files)
        try:
            records = file.load(loaded.ids, loaded.pool, encoding, helpers, progress)
            parts.append(Part(file, records, records.annotations()))
        except (OSError, NotText, BadJson) as error:
            offset, why = getattr(error, "offset", None), cause(error)
            if offset is not None:
                why = f"it is not valid JSON ({why}, at byte {offset:,})"
            message = f"Cannot read the file: {why}. Trainers fail on it: mend it, or use a backup."
            failures.append(Problem("bad-file", "error", message, path, file.line_of(offset)))
    if not parts:
        raise BoxviewError(str(failures[0]))
    if len(layout.label_places) == 1 and not len(parts[0].annotations.id):
        bad = [why for key, _, why in parts[0].records.bad if key == "annotations"]
        if len(bad) > 20 or (bad and not parts[0].file.categories):
            raise BoxviewError(
                f"{parts[0].file.path} holds no boxes. {bad[0]} Open an instances file."
            )
    return loaded
