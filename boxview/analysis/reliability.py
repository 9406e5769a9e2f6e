"""How far a model's predictions can be trusted, learnt from the labels, most of which are right.

Scores mean different things from model to model, and every model is worse on small and crowded
objects. Two small regressions capture that; with few labels they stay near a cautious default.
"""

from __future__ import annotations

import numpy as np
from msgspec import Struct

from boxview.analysis.matching import by_confidence, overlapping, share_inside
from boxview.model import geometry
from boxview.model.arrays import Floats, Ints
from boxview.model.boxes import BoxTable
from boxview.model.dataset import Dataset

# Weights of: a constant, the score's log-odds, log size, rivalry, nesting and log company.
_USUAL_TRUST = np.array([0, 1.0, 0, -4, 0, 0])
_USUAL_SPREAD = np.array([-3.3, -0.1, 0, 0, 0, 0])
_FIRMNESS = np.diag([3.0, 30, 3, 3, 3, 3])  # of those defaults
_LEAST_SPREAD = 0.005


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


def logistic(log_odds: Floats) -> Floats:
    result: Floats = 1 / (1 + np.exp(-log_odds.clip(-40, 40)))
    return result


def traits_of(data: Dataset, predicted: BoxTable, rows: Ints) -> Floats:
    """Describe predictions, given all of their images', by what needs no label."""
    score, edges = predicted.score[rows].clip(1e-4, 1 - 1e-4), predicted.edges[rows]
    share = geometry.areas(edges) / data.images.size[predicted.image[rows]].prod(axis=1)
    rivalry, nesting = np.zeros((2, len(predicted)))
    pairs = overlapping(predicted, rows, predicted, rows, 0.01, same_class=True)
    mine, theirs = predicted.score[pairs.first], predicted.score[pairs.second]
    pairs = pairs[(theirs > mine) | ((theirs == mine) & (pairs.second < pairs.first))]
    np.maximum.at(rivalry, pairs.first, pairs.overlap)
    inside = share_inside(predicted.edges[pairs.first], predicted.edges[pairs.second])
    np.maximum.at(nesting, pairs.first, inside)
    kin = np.unique(
        (predicted.image[rows].astype(np.int64) << 32) + predicted.label[rows], return_inverse=True
    )[1]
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


def edge_offsets(labelled: Floats, predicted: Floats) -> Floats:
    """Return how far each edge of a label is from the prediction's, in the prediction's sides."""
    offsets: Floats = (labelled - predicted) / np.tile(geometry.extents(predicted).clip(1), 2)
    return offsets


def learn(data: Dataset, predicted: BoxTable, own: Ints, rows: Ints) -> Reliability:
    """Learn from the predictions and label rows of the same images."""
    traits = np.zeros((len(predicted), len(_USUAL_TRUST)))
    traits[own] = traits_of(data, predicted, own)
    pairs = overlapping(predicted, own, data.boxes, rows, 0.5, same_class=True)
    pairs = by_confidence(pairs, predicted)
    found, seen = np.isin(own, pairs.first), traits[own]

    trust = _USUAL_TRUST
    for _ in range(25):  # Newton's method, in short steps
        chance = logistic(seen @ trust)
        slope = seen.T @ (found - chance) - _FIRMNESS @ (trust - _USUAL_TRUST)
        step = np.linalg.solve((seen.T * (chance * (1 - chance))) @ seen + _FIRMNESS, slope)
        trust = trust + step / max(1, np.abs(step).max())

    # The median edge, since a single one is often far off for good reason.
    offsets = edge_offsets(data.boxes.edges[pairs.second], predicted.edges[pairs.first])
    usual = np.log(np.median(np.abs(offsets), axis=1).clip(_LEAST_SPREAD))
    seen = traits[pairs.first]
    spread = np.linalg.solve(seen.T @ seen + _FIRMNESS, seen.T @ usual + _FIRMNESS @ _USUAL_SPREAD)
    return Reliability(trust, spread)
