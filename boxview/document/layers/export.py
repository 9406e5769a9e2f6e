"""Writing predictions, or labels in the form of predictions."""

from __future__ import annotations

import os

import numpy as np
from msgspec import Struct

from boxview.document.document import Document
from boxview.document.export.destination import MANIFEST, Destination, for_dataset, for_files
from boxview.document.layers.predictions import Predictions
from boxview.files.commit import Files
from boxview.files.paths import absolute
from boxview.formats.predictions.listing import Job
from boxview.formats.predictions.registry import Target
from boxview.model.arrays import Bools, unique
from boxview.model.attributes import FLAGS
from boxview.model.dataset import Dataset
from boxview.model.errors import BoxviewError, counted
from boxview.model.images import ImageFlag
from boxview.model.notation import notation_named
from boxview.model.progress import Progress
from boxview.model.shapes import Kind


class PredictionExport(Struct):
    target: Target
    job: Job
    files: Files
    opened: str  # the path by which the dataset was opened

    @property
    def warnings(self) -> list[str]:
        return self.job.warnings

    def summary(self) -> str:
        return f"{counted(len(self.job.rows), 'box')} in {counted(len(self.job.images), 'image')}"

    def collisions(self, destination: str) -> list[str]:
        """Return what writing would replace."""
        return [name for name in self._placed(destination)[0].replaced if name != MANIFEST]

    def write(self, destination: str, *, force: bool = False) -> str:
        """Write all or nothing, and return the file or folder. Any thread may call this."""
        place, files = self._placed(destination)
        place.require(force=force)
        place.write(files, self.job.progress)
        return os.path.join(place.folder, *files) if self.target.file_name else place.folder

    def _placed(self, destination: str) -> tuple[Destination, Files]:
        """A format that is one file takes the destination as that, unless it is like a folder."""
        folder, files, name = absolute(destination), self.files, self.target.file_name
        if name is not None and not os.path.isdir(folder) and os.path.splitext(folder)[1]:
            folder, files = os.path.dirname(folder), {os.path.basename(folder): files[name]}
        check = for_dataset if name is None else for_files
        return check(folder, files, self.job.source, self.opened, self.job.progress), files


def plan_prediction_export(
    document: Document,
    predictions: Predictions | None,
    target: Target,
    progress: Progress,
    *,
    images: Bools | None = None,
    rows: Bools | None = None,
    notation: str | None = None,
) -> PredictionExport:
    """Plan to write the predictions that the masks keep; without any, the labels."""
    source = document.source
    data: Dataset = document.data.snapshot() if predictions is None else predictions.data
    if notation is not None and not target.any_notation:
        raise BoxviewError(f"A notation does not apply to {target.title}. Leave it out.")
    if predictions is None and (likely := source.reading.likely_notation) is not None:
        raise BoxviewError(
            f"The rows in {source.layout.root} look like {likely}, not yolo. "
            f"Say which notation they are in (--notation {likely})."
        )
    chosen = data.images.alive & (True if images is None else images)
    if not chosen.any():
        raise BoxviewError(f"Nothing to export from {source.layout.root}. No image is chosen.")
    kept = data.boxes.alive & chosen[data.boxes.image] & (True if rows is None else rows)
    written = notation_named(notation or target.notation)
    warnings = []
    if written.normalized != source.reading.normalized:
        unsized = kept & data.images.flagged(ImageFlag.NOMINAL_SIZE)[data.boxes.image]
        kept &= ~unsized
        if count := int(unsized.sum()):
            warnings.append(f"{counted(count, 'box')} left out: the image's size is unknown.")
    if predictions is not None and (unseen := int((chosen & ~predictions.layer.covered).sum())):
        warnings.append(f"{counted(unseen, 'image')} in splits without predictions got no boxes.")
    if predictions is None:
        warnings += _lost_from_labels(data, kept)
    order = np.flatnonzero(kept)
    order = order[np.argsort(data.boxes.image[order], kind="stable")]
    job = Job(
        source,
        data,
        data.images.order[chosen[data.images.order]],
        order,
        written,
        progress,
        warnings,
    )
    return PredictionExport(target, job, target.write(job), document.request.path)


def _lost_from_labels(data: Dataset, kept: Bools) -> list[str]:
    """A prediction is a class, a score and a box, and nothing else."""
    boxes = data.boxes
    used = unique(boxes.attributes[kept]).tolist()
    flagged = [index for index in used if any(map(data.attributes[index].get, FLAGS))]
    losses = {
        "a polygon, mask, keypoints or parts": boxes.kind != Kind.BOX,
        "a flag, such as crowd or difficult": np.isin(boxes.attributes, flagged),
    }
    return [
        f"{counted(count, 'box')} with {what}: written as plain boxes."
        for what, affected in losses.items()
        if (count := int((affected & kept).sum()))
    ]
