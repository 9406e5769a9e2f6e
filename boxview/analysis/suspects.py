"""Labels that a model's predictions put in doubt.

Each suspicion weighs two explanations of a disagreement: the label is wrong, or the model is.
Its score is the chance of the first, so the three kinds can be ranked together.

How far the model can be trusted is learnt from the labels, most of which are right. Scores mean
different things from model to model, and every model is worse on small and crowded objects. Two
small regressions capture that; with few labels they stay near a cautious default.
"""

from __future__ import annotations

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from boxview.analysis.matching import (
    by_confidence,
    groups_of,
    outranked,
    overlapping,
    overlapping_as_turned,
    ranks,
    rows_in,
    share_inside,
)
from boxview.analysis.shape_overlap import comparable_edges
from boxview.model import geometry
from boxview.model.arrays import NONE, Bools, Floats, Ints
from boxview.model.boxes import BoxTable
from boxview.model.dataset import Dataset
from boxview.model.shapes import Kind

KINDS = ("missing-box", "wrong-class", "misplaced-box")
MISSING, WRONG_CLASS, MISPLACED = range(3)

LEAST_SCORE = 0.08  # of a suspicion worth listing
_FAULTY = -2.5  # log-odds of any one label having a given fault
_AIMED = 3.0  # log-odds that lying on a label adds to a prediction being of a real object
_SLIP = 0.25  # how far a misplaced edge usually is off, in box sides
_SAME_OBJECT = 0.5  # IoU
_NEAR = 0.1
_AGREED = 0.85  # boxes this alike are never reported, however exact the model
_LESSON_IMAGES = 1000
_BEST_PER_IMAGE = 300  # predictions heard, besides two for each label
# Weights of: a constant, the score's log-odds, log size, rivalry, nesting and log company.
_USUAL_TRUST = np.array([0, 1.0, 0, -4, 0, 0])
_USUAL_SPREAD = np.array([-3.3, -0.1, 0, 0, 0, 0])
_FIRMNESS = np.diag([3.0, 30, 3, 3, 3, 3])  # of those defaults
_LEAST_SPREAD = 0.005


class Suspects(Struct, frozen=True):
    """Columns, the most suspect first."""

    kind: Ints  # index into KINDS
    score: Floats
    prediction: Ints
    row: Ints  # the label; NONE for a missing one

    def __len__(self) -> int:
        return len(self.kind)

    def __getitem__(self, chosen: Ints | Bools) -> Suspects:
        return Suspects(*(column[chosen] for column in astuple(self)))

    @classmethod
    def joined(cls, *parts: Suspects) -> Suspects:
        whole = cls(*map(np.concatenate, zip(*map(astuple, parts), strict=True)))
        return whole[np.argsort(-whole.score, kind="stable")]


class Reliability(Struct, frozen=True):
    trust_weights: Floats
    spread_weights: Floats

    def log_odds(self, traits: Floats) -> Floats:
        """Return the log-odds that a label of its class lies under each prediction."""
        return traits @ self.trust_weights

    def spread(self, traits: Floats) -> Floats:
        """Return how far each prediction's edges usually are from the label's, in box sides."""
        result: Floats = np.exp(traits @ self.spread_weights).clip(_LEAST_SPREAD, 0.3)
        return result


def _logistic(log_odds: Floats) -> Floats:
    result: Floats = 1 / (1 + np.exp(-log_odds.clip(-40, 40)))
    return result


def _traits_of(data: Dataset, predicted: BoxTable, rows: Ints) -> Floats:
    """Describe predictions, given all of their images', by what needs no label."""
    score, edges = predicted.score[rows].clip(1e-4, 1 - 1e-4), predicted.edges[rows]
    share = geometry.areas(edges) / data.images.size[predicted.image[rows]].prod(axis=1)
    rivalry, nesting = np.zeros((2, len(predicted)))
    pairs = overlapping(predicted, rows, predicted, rows, 0.01, same_class=True)
    pairs = outranked(pairs, predicted)
    np.maximum.at(rivalry, pairs.first, pairs.overlap)
    inside = share_inside(predicted.edges[pairs.first], predicted.edges[pairs.second])
    np.maximum.at(nesting, pairs.first, inside)
    kin = np.unique(groups_of(predicted, rows, by_class=True), return_inverse=True)[1]
    company = np.bincount(kin, score)[kin] - score
    return np.column_stack(
        [
            np.ones(len(rows)),
            np.log(score / (1 - score)),
            np.log(np.sqrt(share).clip(0.002, 1) / 0.2),
            rivalry[rows],
            nesting[rows],
            np.log1p(company),
        ]
    )


def _edge_offsets(predicted: Floats, labelled: Floats) -> Floats:
    """Return how far each edge of a label is from the prediction's, in the prediction's sides."""
    offsets: Floats = (labelled - predicted) / np.tile(geometry.extents(predicted).clip(1), 2)
    return offsets


def learn_reliability(data: Dataset, model: Dataset, images: Bools) -> Reliability:
    predicted = model.boxes
    chosen = np.flatnonzero(images & (data.boxes_per_image() > 0))  # the rest may be still to do
    lesson = np.zeros_like(images)
    lesson[chosen[:: len(chosen) // _LESSON_IMAGES + 1]] = True
    own, rows = _witnesses(data, predicted, lesson), rows_in(data.boxes, lesson)
    traits = np.zeros((len(predicted), len(_USUAL_TRUST)))
    traits[own] = _traits_of(data, predicted, own)
    pairs = overlapping_as_turned(model, own, data, rows, 0.5, same_class=True)
    pairs = by_confidence(pairs, predicted)
    found, seen = np.isin(own, pairs.first), traits[own]

    trust = _USUAL_TRUST
    for _ in range(25):  # Newton's method, in short steps
        chance = _logistic(seen @ trust)
        slope = seen.T @ (found - chance) - _FIRMNESS @ (trust - _USUAL_TRUST)
        step = np.linalg.solve((seen.T * (chance * (1 - chance))) @ seen + _FIRMNESS, slope)
        trust = trust + step / max(1, np.abs(step).max())

    # The median edge, since a single one is often far off for good reason.
    offsets = _edge_offsets(*comparable_edges(model, pairs.first, data, pairs.second))
    usual = np.log(np.median(np.abs(offsets), axis=1).clip(_LEAST_SPREAD))
    seen = traits[pairs.first]
    spread = np.linalg.solve(seen.T @ seen + _FIRMNESS, seen.T @ usual + _FIRMNESS @ _USUAL_SPREAD)
    return Reliability(trust, spread)


def find_suspects(
    data: Dataset, model: Dataset, images: Bools, reliability: Reliability
) -> Suspects:
    predicted = model.boxes
    labels, rows, own = data.boxes, rows_in(data.boxes, images), _witnesses(data, predicted, images)
    rows = rows[~data.having(rows, "iscrowd")]
    traits = _traits_of(data, predicted, own)
    odds, spread = np.zeros((2, len(predicted)))
    odds[own], spread[own] = reliability.log_odds(traits), reliability.spread(traits)
    trust = _logistic(odds)

    pairs = overlapping_as_turned(model, own, data, rows, _NEAR)
    alike = predicted.label[pairs.first] == labels.label[pairs.second]
    # Each label is explained by one prediction at most, and the other way round.
    weight = pairs.overlap**2 * trust[pairs.first] ** 0.25 * np.where(alike, 1, 0.6)
    possible = np.flatnonzero(alike | (pairs.overlap >= _SAME_OBJECT))
    couples = pairs[possible[np.argsort(-weight[possible], kind="stable")]].one_to_one()
    same = predicted.label[couples.first] == labels.label[couples.second]

    moved = couples[same & (couples.overlap < _AGREED)]
    edges = comparable_edges(model, moved.first, data, moved.second)
    apart = geometry.iou(*edges) < _AGREED
    moved, offsets = moved[apart], _edge_offsets(*edges)[apart]
    # A wrong angle swings the ends of a thin box by many times its width, and is still a slip.
    turned = predicted.kind[moved.first] == Kind.ORIENTED
    offsets[turned] = offsets[turned].clip(-2 * _SLIP, 2 * _SLIP)
    slipped = _slipped(offsets, spread[moved.first])
    # However well it fits a slip, the prediction may be of something else, or of nothing.
    misplaced = -np.logaddexp(-slipped, -odds[moved.first] - _AIMED)

    # A model that also sees the labelled class there is merely unsure.
    renamed, close = couples[~same], pairs[alike & (pairs.overlap >= _SAME_OBJECT)]
    backing = _largest(close.second, odds[close.first] + _AIMED, len(labels))
    wrong = odds[renamed.first] + _AIMED - backing[renamed.second]

    # One that lies partly on a label may be a poor second attempt at that object.
    alone = own[~np.isin(own, couples.first)]
    nearest = _largest(pairs.first, pairs.overlap * np.where(alike, 1, 0.8), len(predicted))
    missing = odds[alone] + 3 * np.log1p(-nearest[alone].clip(max=0.99))

    def of(kind: int, evidence: Floats, predictions: Ints, rows: Ints) -> Suspects:
        score = _logistic(evidence + _FAULTY)
        return Suspects(np.full(len(score), kind), score, predictions, rows)[score >= LEAST_SCORE]

    return Suspects.joined(
        of(MISSING, missing, alone, np.full(len(alone), NONE)),
        of(WRONG_CLASS, wrong, renamed.first, renamed.second),
        of(MISPLACED, misplaced, moved.first, moved.second),
    )


def _largest(rows: Ints, values: Floats, count: int) -> Floats:
    """Return each row's largest value, and at least 0."""
    largest = np.zeros(count)
    np.maximum.at(largest, rows, values)
    return largest


def _witnesses(data: Dataset, predicted: BoxTable, images: Bools) -> Ints:
    """Return the predictions that can speak against a label: none on a crowd."""
    own, rows = rows_in(predicted, images), rows_in(data.boxes, images)
    room = _BEST_PER_IMAGE + 2 * np.bincount(data.boxes.image[rows], minlength=len(images))
    own = own[ranks(predicted.image[own], predicted.score[own]) < room[predicted.image[own]]]
    crowds = rows[data.having(rows, "iscrowd")]
    inside = overlapping(
        predicted, own, data.boxes, crowds, _SAME_OBJECT, same_class=True, measure=share_inside
    )
    return own[~np.isin(own, inside.first)]


def _slipped(offsets: Floats, spread: Floats) -> Floats:
    """Return the log of how much better a slip explains the offsets than the model's noise.

    The noise has long tails, as one edge is often a matter of opinion where an object is hidden.
    A slip moves the edges of one axis or of both.
    """
    scale = spread[:, None]
    noise = -np.log(2 * np.sqrt(2) * scale) - 1.5 * np.log1p((offsets / scale) ** 2 / 2)
    wide = np.hypot(_SLIP, scale)
    slip = -np.log(np.sqrt(2 * np.pi) * wide) - (offsets / wide) ** 2 / 2
    gain = slip - noise
    across, down = gain[:, 0] + gain[:, 2], gain[:, 1] + gain[:, 3]
    result: Floats = np.logaddexp(np.logaddexp(across, down) - np.log(4), across + down - np.log(2))
    return result
