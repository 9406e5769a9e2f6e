"""Writing a fresh dataset with any codec."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from msgspec.structs import replace

from boxview.files.commit import Files
from boxview.files.paths import stem_of
from boxview.files.text import Text
from boxview.formats.codec import Annotation, Codec, Entry, Listed
from boxview.formats.export import losses
from boxview.formats.export.job import ExportJob, ImageFile, Output, encoded
from boxview.formats.sources.records import annotation_of
from boxview.model.classes import ClassTable
from boxview.model.forms import Form
from boxview.model.images import ImageFlag
from boxview.model.shapes import Kind, Size


def write_dataset(codec: Codec[Any], job: ExportJob) -> Output:
    losses.fit(job, codec.holds)
    together = "{split}" not in job.folders(codec).images
    writer = Writer(codec, job, job.file_names(across_splits=together))
    classes = job.data.classes
    names = classes.names if codec.holds.by_name else classes.names_by_number()
    files = dict(writer.files())
    if not codec.lists_classes:
        files["classes.txt"] = partial(encoded, losses.name_list(names))
    numbers = [
        (classes[i].name, None if codec.holds.by_name else classes[i].number) for i in classes.order
    ]
    return Output(files, writer.media, numbers, writer.preview)


class Writer:
    """Encodes a job's annotations into the blank files of a codec."""

    def __init__(self, codec: Codec[Any], job: ExportJob, names: Sequence[str]) -> None:
        self.codec, self.job = codec, job
        folders, pairs = job.folders(codec), list(zip(job.splits, names, strict=True))
        self.media = [f"{folders.images.format(split=split)}/{name}" for split, name in pairs]
        self.labels = [
            folders.labels.format(split=split)
            + f"/{stem_of(name)}.{codec.extension}" * codec.per_image
            for split, name in pairs
        ]

    def files(self) -> Files:
        if self.codec.per_image:
            content = self.image_file
            return {path: ImageFile(content, position) for position, path in enumerate(self.labels)}
        lists: dict[str, list[int]] = {}
        for position, path in enumerate(self.labels):
            lists.setdefault(path, []).append(position)
        return {path: partial(self._fresh, positions) for path, positions in lists.items()}

    def preview(self, position: int) -> str:
        parts = self.image_file(position) if self.codec.per_image else self._fresh([position])
        return self.codec.carrier.readable(b"".join(parts))

    def image_file(self, position: int) -> list[bytes]:
        """Start from the dataset's own file if it can, so that unknown fields come along."""
        codec, own = self.codec, self.own_file(position)
        if own is None:
            return self._fresh([position])
        file = codec.carrier(Text(own))
        file.change(
            codec.blank(next(iter(codec.entries(file.root)))), codec.blank(self.entry(position))
        )
        return [file.patched()]

    def own_file(self, position: int) -> bytes | None:
        job = self.job
        if type(job.origin.codec) is not type(self.codec) or job.moved[position]:
            return None
        rows = job.rows[job.span(position)].tolist()
        return job.origin.rewritten(int(job.images[position]), job.data, rows)

    def entry(self, position: int) -> Entry[Any]:
        job = self.job
        name = posixpath.relpath(
            self.media[position], posixpath.dirname(self.labels[position]) or "."
        )
        name = posixpath.basename(name) if job.folders(self.codec).bare_names else name
        unsized = job.data.images.has(int(job.images[position]), ImageFlag.NOMINAL_SIZE)
        width, height = job.sizes[position].tolist()
        size = (0, 0) if unsized and not self.codec.notation.normalized else (width, height)
        return Entry((), Listed(), name, size, job.splits[position])

    def _fresh(self, positions: Sequence[int]) -> list[bytes]:
        codec = self.codec
        file = codec.carrier(Text(codec.carrier.written(codec.blank(self.entry(positions[0])))))
        codec.restate_classes(file.root, ClassTable(()), self.job.data)
        for done, position in enumerate(positions):
            if done % 100 == 99:
                self.job.progress.report("Writing annotations", done, len(positions))
            entry = self.entry(position)
            own = next(iter(codec.entries(file.root))) if codec.per_image else None
            home = own.home if own else codec.add_entry(file.root, entry)
            for annotation in self.annotations(position, entry.size):
                home.append(codec.encode(annotation, entry, None))
        return [file.patched()]

    def held(self, form: Form, size: Size) -> Form:
        return losses.as_held(form, self.codec.holds.kinds, size)

    def annotations(self, position: int, size: Size) -> Iterator[Annotation]:
        job, holds = self.job, self.codec.holds
        span = job.span(position)
        plain = holds.kinds == (Kind.BOX,) or not job.data.boxes.kind[job.rows[span]].any()
        forms = map(Form, job.edges[span]) if plain else job.forms(range(span.start, span.stop))
        for row, form in zip(job.rows[span].tolist(), forms, strict=True):
            annotation = annotation_of(
                job.data, row, self.held(form, size), job.data.classes.numbers
            )
            kept = holds.kept(annotation.attributes)
            yield replace(
                annotation, attributes=kept, score=annotation.score if holds.scores else None
            )
