"""What can be done about a problem."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
from msgspec import Struct
from PySide6.QtGui import QGuiApplication
from shiboken6 import isValid

from boxview.analysis.checks import ProblemGroup
from boxview.document.fixes import FIXES, fix, fixable
from boxview.document.repairs import make_repairs, read_for_mending, ways_to_repair, write_mended
from boxview.formats.repairs import Repair
from boxview.model import geometry
from boxview.model.arrays import Ints
from boxview.model.errors import BoxviewError, counted
from boxview.model.progress import Progress
from boxview.ui.features.editing.edits import delete_boxes
from boxview.ui.features.files.unpacking import offer_to_unpack
from boxview.ui.features.importing import WAYS_IN, Importing, names_encoding
from boxview.ui.features.saving.outside_changes import OutsideWatch
from boxview.ui.shell.state import State
from boxview.ui.shell.text import shortened
from boxview.ui.shell.window import ExclusiveWork, MainWindow

_IN_TEXT = ("bad-row", "bad-file", "bad-config")
_IN_FILES = (
    *_IN_TEXT,
    "misplaced-label",
    "duplicate-id",
    "size-mismatch",
    "refused-image",
)


class Remedy(Struct, frozen=True):
    """Its functions take a group and positions in it."""

    title: str | Callable[[ProblemGroup, int], str]
    run: Callable[[ProblemGroup, Ints], object]
    allowed: Callable[[ProblemGroup, Ints], Ints] = lambda group, positions: positions
    for_all: str = ""  # its title on the group's heading, if it is safe to run on many at once


def usual_remedies(window: MainWindow) -> dict[str, list[Remedy]]:
    """Return the remedies by kind of problem."""
    state = window.state
    remedies = {
        kind: [
            Remedy(each.title, partial(_fix, state), partial(_fixable, state), f"{each.bulk} all")
        ]
        for kind, each in FIXES.items()
    }
    delete = partial(_delete, state, False)
    remedies["out-of-bounds"].append(Remedy("Delete", delete, partial(_unclippable, state)))
    remedies["conflicting-box"] = [
        Remedy(partial(_keeping, state, later), partial(_delete, state, later))
        for later in (False, True)
    ]
    find = WAYS_IN["images"]
    remedies["missing-image"] = [
        Remedy(find, lambda *_: window.feature(Importing).review("images"), for_all=find)
    ]
    remedies["wrong-notation"] = [
        Remedy("Choose it…", lambda *_: window.feature(Importing).review("notation"))
    ]
    work = ExclusiveWork(window)
    repairs = [
        Remedy(
            partial(_repair_title, state, way),
            partial(_repair, window, work, way),
            partial(_repairable, state, way),
            for_all,
        )
        for way, for_all in enumerate(("Repair all", ""))
    ]
    copy = Remedy("Copy path", partial(_copy_path, window), partial(_unrepairable, state))
    recode = Remedy(
        WAYS_IN["encoding"], lambda *_: window.feature(Importing).review("encoding"), _not_decoded
    )
    remedies["unreadable-image"] = [Remedy("Copy path", partial(_copy_path, window))]
    for kind in _IN_FILES:
        mend = [recode, Remedy("Mend…", partial(_mend, window))] * (kind in _IN_TEXT)
        remedies[kind] = [*repairs, *mend, copy]
    return remedies


def _not_decoded(group: ProblemGroup, positions: Ints) -> Ints:
    return positions[[names_encoding(group[position]) for position in positions.tolist()]]


def _copy_path(window: MainWindow, group: ProblemGroup, positions: Ints) -> None:
    problem, inspection = group[int(positions[0])], window.state.inspection
    if inspection is not None and (file := inspection.located(problem)[0].file) is not None:
        QGuiApplication.clipboard().setText(file)
        window.status.say(f"Copied {file} · mend it elsewhere, then F5 reloads")


def _fixable(state: State, group: ProblemGroup, positions: Ints) -> Ints:
    return fixable(state.document, group, positions) if state.document else positions[:0]


def _fix(state: State, group: ProblemGroup, positions: Ints) -> None:
    if (document := state.document) is not None:
        text = f"{FIXES[group.kind].verb} {counted(len(positions), 'box')}"
        state.edit_many(len(positions), text, lambda _: fix(document, group, positions))


def _unclippable(state: State, group: ProblemGroup, positions: Ints) -> Ints:
    """Deleting is for a box that lies outside, and for an error that has no other fix."""
    found, data = group.findings, state.data
    edges = data.boxes.edges[found.rows[positions]]
    left = geometry.extents(geometry.clipped(edges, data.images.size[found.images[positions]]))
    stuck = ~np.isin(positions, _fixable(state, group, positions)) & (group.severity == "error")
    result: Ints = positions[stuck | (np.abs(left).min(axis=1) < 1)]
    return result


def _repairs(state: State, way: int, group: ProblemGroup, position: int) -> list[Repair]:
    """Return a problem's first or second repair, if it has that."""
    return ways_to_repair(state.document, group[position])[way : way + 1] if state.document else []


def _repair_title(state: State, way: int, group: ProblemGroup, position: int) -> str:
    return _repairs(state, way, group, position)[0].title


def _repairable(state: State, way: int, group: ProblemGroup, positions: Ints) -> Ints:
    able: Ints = positions[[bool(_repairs(state, way, group, p)) for p in positions.tolist()]]
    return able


def _unrepairable(state: State, group: ProblemGroup, positions: Ints) -> Ints:
    return np.setdiff1d(positions, _repairable(state, 0, group, positions))


def _repair(
    window: MainWindow, work: ExclusiveWork, way: int, group: ProblemGroup, positions: Ints
) -> None:
    state, document = window.state, window.state.document
    if document is None or state.blocked:
        state.refused.emit(state.blocked)
        return
    if document.storage.archive is not None:
        offer_to_unpack(window, document)
        return
    edited = np.isin(group.findings.images[positions], document.storage.unsaved_images())
    if group.kind == "size-mismatch" and edited.any():
        state.refused.emit("Save first: unsaved boxes could not follow a change of size.")
        return
    repairs = [each for p in positions.tolist() for each in _repairs(state, way, group, p)]

    def succeed(files: list[str]) -> None:
        moved = any(repair.moves for repair in repairs)
        window.feature(OutsideWatch).take_in_repaired(files, moved=moved)

    def fail(error: BoxviewError) -> None:
        window.notices.post("mend", f"Not repaired. {error}", "error")

    work.start("Repairing", partial(make_repairs, document, repairs), succeed, fail)


def _keeping(state: State, later: bool, group: ProblemGroup, position: int) -> str:
    rows = group.findings.rows if later else group.findings.others
    return f"Keep “{shortened(state.data.label_of(int(rows[position])), 14)}”"


def _delete(state: State, earlier: bool, group: ProblemGroup, positions: Ints) -> None:
    """Delete the box at fault, or else the earlier one that it clashes with."""
    rows = (group.findings.others if earlier else group.findings.rows)[positions]
    delete_boxes(state, rows)


def _mend(window: MainWindow, group: ProblemGroup, positions: Ints) -> None:
    from boxview.ui.features.problems.mending import MendDialog

    problem = group[int(positions[0])]
    state, document = window.state, window.state.document
    if document is None or problem.file is None or state.blocked:
        state.refused.emit(state.blocked or "This problem lies in no one file.")
        return
    if document.storage.archive is not None:
        offer_to_unpack(window, document)
        return
    try:
        file = read_for_mending(document, problem.file)
    except BoxviewError as error:
        window.notices.post("mend", str(error), "warning")
        return

    def write(lines: list[str], progress: Progress) -> None:
        write_mended(document, file, lines, progress)

    def save(lines: list[str]) -> None:
        window.tasks.start("Saving", partial(write, lines), succeed, fail)

    def succeed(_: None) -> None:
        if isValid(dialog):
            dialog.accept()
        window.feature(OutsideWatch).take_in_mended(file.path)

    def fail(error: BoxviewError) -> None:
        if isValid(dialog):
            dialog.fail(str(error))
        else:
            window.notices.post("mend", f"Not saved. {error}", "error")

    dialog = MendDialog(window, file, problem, save)
    dialog.open()
