"""The splits of an export: new ones, and keeping those of the dataset apart."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
from itertools import compress

import numpy as np

from boxview.analysis.checks.pixels import Pictures
from boxview.analysis.relatives import copies_across, group_relatives, scenes, tracks_in
from boxview.analysis.splitting import deal
from boxview.files.paths import safe_name
from boxview.formats.export.job import ExportJob, Loss
from boxview.model.arrays import Ints
from boxview.model.splits import split_order, split_role


def resplit(
    job: ExportJob, shares: Sequence[tuple[str, float]], pictures: Pictures, keep_test: bool
) -> None:
    tracks = tracks_in(job.data)
    group, keys = group_relatives(job.data.images, job.images, pictures, job.progress, tracks)
    pairs = zip(group.tolist(), job.splits, strict=True)
    held = {each: split for each, split in pairs if keep_test and split_role(split) == "test"}
    dealt = ~np.isin(group, list(held))
    objects = dealt[job.positions] & ~job.having("iscrowd")
    labels = job.data.boxes.label[job.rows[objects]]
    wanted = {safe_name(name): share for name, share in shares if share}
    splits = held | deal(
        group[dealt], keys, group[job.positions[objects]], labels, wanted, job.options.seed
    )
    job.splits = [splits[each] for each in group.tolist()]
    counts, total = Counter(compress(job.splits, dealt)), sum(wanted.values())
    for name, share in wanted.items():
        aim = share / total * dealt.sum()
        if abs(counts[name] - aim) > max(aim / 4, 1) or not counts[name]:
            action = f"not {aim:,.0f}, to keep related images together and classes in every split"
            job.losses.append(Loss(counts[name], f"images in {name}", action))
    present = class_counts(job, list(wanted)) > 0
    classes = job.data.classes.names
    if rare := [name for name, row in zip(classes, present, strict=True) if 0 < row.mean() < 1]:
        action = "too few unrelated images show them"
        job.losses.append(Loss(len(rare), "classes missing from a split", action, tuple(rare[:3])))


def class_counts(job: ExportJob, splits: list[str]) -> Ints:
    """Count the boxes of each class, in order, in each of the splits."""
    classes, columns = job.data.classes, {name: index for index, name in enumerate(splits)}
    column = np.array([columns.get(split, len(splits)) for split in job.splits])
    counts = np.zeros((len(classes.entries), len(splits) + 1), dtype=np.int64)
    np.add.at(counts, (job.data.boxes.label[job.rows], column[job.positions]), 1)
    return counts[classes.order, :-1]


def keep_splits_apart(job: ExportJob) -> None:
    """Of a picture that the dataset has in two splits, the copy that is trained on stays out."""
    if lists := [
        os.path.basename(p.file or "") for p in job.data.problems if p.kind == "split-leak"
    ]:
        action = "each image is written to the first split that names it"
        job.losses.append(Loss(len(lists), "splits that overlap", action, tuple(lists[:3])))
    role_of = {split: role for role, splits in job.by_role().items() for split in splits}
    roles, earlier = [role_of[split] for split in job.splits], np.zeros(len(job.images), dtype=bool)
    paths = [job.data.images.paths[image] for image in job.images.tolist()]
    for same in copies_across(paths, roles, job.progress):
        last = max(same, key=lambda position: split_order(job.splits[position]))
        earlier[[position for position in same if roles[position] != roles[last]]] = True
    names, shared = scenes(paths) if len(set(roles)) > 1 else ([], set())
    homes: dict[str, str] = {}
    apart = np.zeros_like(earlier)
    for position, name in enumerate(names if shared else ()):
        if name in shared and not earlier[position]:
            apart[position] = homes.setdefault(name, roles[position]) != roles[position]
    action = "if they show one scene, make new splits (--resplit train=0.8,val=0.2)"
    job.note_images(apart, "images named like copies or tiles in another split", action)
    job.leave_out_images(earlier, "copies of images in a later split", "as they flatter scores")


def leave_out_unlabelled_splits(job: ExportJob, keep_test: bool) -> None:
    """A split that came with no labels may stay one, but must not mix with labelled images."""
    table = job.data.images
    labelled = ~job.data.still_to_label()
    bare = ~np.isin(table.split[job.images], table.split[labelled & table.alive])
    stays = [
        bool(name) if job.options.resplit is None else keep_test and split_role(name) == "test"
        for name in table.split_names
    ]
    if not bare.all():
        mixed = bare & ~np.array(stays)[table.split[job.images]]
        why = "as trainers would take them for background"
        job.leave_out_images(mixed, "images of a split that has no labels", why)
        if job.options.only_labelled:
            waiting = ~labelled[job.images] & ~bare[~mixed]
            job.leave_out_images(waiting, "images still to label", why)
