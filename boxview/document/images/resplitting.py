"""Giving a dataset's own splits new shares."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from boxview.analysis.checks.pixels import Pictures
from boxview.analysis.relatives import group_relatives, tracks_in
from boxview.analysis.splitting import check_shares, deal, rebalance
from boxview.document.editor import Editor
from boxview.document.images.adding import split_named
from boxview.formats.sources.source import Source
from boxview.model.arrays import Ints
from boxview.model.dataset import Dataset
from boxview.model.errors import BoxviewError, counted, some_of
from boxview.model.progress import Progress
from boxview.model.splits import split_order, split_role


class Resplit(Struct):
    moves: dict[str, Ints]  # the images that go to each split
    images: dict[str, int]  # how many each split has afterwards
    boxes: dict[str, list[int]]  # and of each class, in order
    notes: list[str]

    @property
    def count(self) -> int:
        return sum(map(len, self.moves.values()))

    def summary(self) -> str:
        return ", ".join(f"{name or 'no split'} {count:,}" for name, count in self.images.items())

    def apply(self, editor: Editor) -> None:
        with editor.step(f"move {counted(self.count, 'image')} between splits"):
            for split, images in self.moves.items():
                editor.set_split(images, split)


def plan_resplit(
    data: Dataset,
    source: Source,
    shares: Sequence[tuple[str, float]],
    seed: int,
    progress: Progress,
    pictures: Pictures | None = None,
) -> Resplit:
    """Off the thread that edits, pass a snapshot. Pictures saves reading them for each plan."""
    if source.layout.unopened:
        raise BoxviewError(
            "Only a part of this dataset is open, and its images may have relatives in the rest. "
            f"Open all of {source.layout.top}, and split it there."
        )
    table, boxes, images = data.images, data.boxes, data.images.order
    named = [(split_named(table, source, name), share) for name, share in shares]
    check_shares(named, seed)
    wanted = {name: share for name, share in named if share}
    was = list(map(table.split_of_each().__getitem__, images.tolist()))
    untouched, notes = _untouched(data, dict(named))
    pictures = pictures or Pictures(table)
    group, keys = group_relatives(table, images, pictures, progress, tracks_in(data))
    # The relatives of a test image join it.
    held = {g: s for g, s in zip(group.tolist(), was, strict=True) if untouched.get(s)}
    stays = np.array([split in untouched for split in was], dtype=bool)
    dealt = ~stays & ~np.isin(group, list(held))
    if not dealt.any():
        raise BoxviewError(f"There are no images to split. {' '.join(notes)}".strip())
    group_of = np.full(len(table), -1)
    group_of[images[dealt]] = group[dealt]
    crowds = data.attributes.having("iscrowd")[boxes.attributes]
    rows = np.flatnonzero(boxes.alive & ~crowds & (group_of[boxes.image] >= 0))
    holders, labels = group_of[boxes.image[rows]], boxes.label[rows]
    afresh = deal(group[dealt], keys, holders, labels, wanted, seed)
    present = [split for split, own in zip(was, dealt, strict=True) if own]
    split_of = held | rebalance(group[dealt], present, holders, labels, wanted, afresh, keys, seed)
    triples = zip(was, stays.tolist(), group.tolist(), strict=True)
    now = np.array([own if stay else split_of[each] for own, stay, each in triples], dtype=object)

    plan = Resplit({}, {}, {}, notes)
    for split in sorted({*now, *wanted}, key=split_order):
        members = now == split
        plan.moves[split] = images[members & (now != np.array(was, dtype=object))]
        plan.images[split] = int(members.sum())
        own = boxes.label[boxes.alive & np.isin(boxes.image, images[members])]
        counts = np.bincount(own, minlength=len(data.classes.entries))
        plan.boxes[split] = counts[data.classes.order].tolist()
    plan.notes += _shortfalls(plan, wanted, int(dealt.sum()), data.classes.names)
    return plan


def _untouched(data: Dataset, named: dict[str, float]) -> tuple[dict[str, bool], list[str]]:
    """Return the splits that stay as they are, each with whether it is a test set, and why."""
    table, untouched, notes = data.images, {}, []
    labelled = table.alive & ~data.still_to_label()
    with_labels = {table.split_names[each] for each in np.unique(table.split[labelled]).tolist()}
    for split, count in table.splits().items():
        if split in named:
            continue
        if split_role(split) == "test":
            untouched[split] = True
            notes.append(f"{split} keeps its images. To deal those too, give it a share, or 0.")
        elif with_labels and split not in with_labels:
            untouched[split] = False
            notes.append(f"Left in {split or 'no split'}: {counted(count, 'unlabelled image')}.")
    return untouched, notes


def _shortfalls(plan: Resplit, wanted: dict[str, float], total: int, names: list[str]) -> list[str]:
    notes = []
    for split, share in wanted.items():
        aim, count = share / sum(wanted.values()) * total, plan.images[split]
        if abs(count - aim) > max(aim / 4, 1) or not count:
            notes.append(
                f"{split} gets {counted(count, 'image')}, not {aim:,.0f}, to keep related images "
                "together and classes in every split."
            )
    columns = zip(names, *(plan.boxes[split] for split in wanted), strict=True)
    if rare := [name for name, *counts in columns if any(counts) and not all(counts)]:
        notes.append(f"Too few unrelated images show {some_of(rare)} for every split to have one.")
    return notes
