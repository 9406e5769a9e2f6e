"""Plant wrong labels in a fifth of a dataset's images, and see how well predictions find them.

    python tests/benchmarks/label_errors.py DATASET PREDICTIONS [--images FOLDER] [--seeds 100 150]

Each chosen image gets one box dropped, relabelled or moved. Images are ranked by their most
suspect label, and the figure is that ranking's average precision. cleanlab is scored too where it
is installed.
"""

import argparse
import importlib.util

import numpy as np
from msgspec.structs import replace

import boxview
from boxview.analysis.matching import overlapping
from boxview.analysis.suspects import find_suspects, learn_reliability
from boxview.document.layers.predictions import load_predictions

FAULTS = ("dropped", "relabelled", "moved")


def moved(edges, size, manner, amount, rng):
    sides = np.tile(edges[2:] - edges[:2], 2)
    signs = np.tile(rng.choice([-1, 1], 2), 2)
    angle = rng.uniform(0, 2 * np.pi)
    steps = {
        "diagonal": signs,
        "one-axis": signs * np.tile(rng.permutation([0, 1]), 2),
        "any-direction": np.tile([np.cos(angle), np.sin(angle)], 2),
        "each-edge": rng.uniform(-1, 1, 4) * 1.5,
    }[manner]
    return np.clip(edges + amount * steps * sides, 0, np.tile(size, 2))


def plant(original, seed, manner, amount):
    """Return a spoilt copy, and each image's fault as an index into FAULTS, or -1."""
    rng, data = np.random.default_rng(seed), original.snapshot()
    boxes, faults = data.boxes, np.full(len(data.images), -1)
    boxes.own("alive", "label", "edges")
    labelled = np.flatnonzero(data.boxes_per_image())
    for image in rng.choice(labelled, max(len(labelled) // 5, 1), replace=False):
        row, faults[image] = rng.choice(boxes.rows_of(image)), rng.integers(len(FAULTS))
        if FAULTS[faults[image]] == "dropped":
            boxes.alive[row] = False
        elif FAULTS[faults[image]] == "relabelled":
            boxes.label[row] = rng.choice([c for c in data.classes.order if c != boxes.label[row]])
        else:
            boxes.edges[row] = moved(boxes.edges[row], data.images.size[image], manner, amount, rng)
    return data, faults


def worst_of_each_image(data, images, scores):
    worst = np.zeros(len(data.images))
    np.maximum.at(worst, images, scores)
    return worst


def by_boxview(data, predicted):
    everywhere = np.ones(len(data.images), dtype=bool)
    model = replace(data, boxes=predicted)
    reliability = learn_reliability(data, model, everywhere)
    found = find_suspects(data, model, everywhere, reliability)
    return worst_of_each_image(data, predicted.image[found.prediction], found.score)


def by_one_line(data, predicted):
    """A very confident prediction times its lack of overlap with a label of its class."""
    sure = np.flatnonzero(predicted.alive & (predicted.score >= 0.99))
    pairs = overlapping(predicted, sure, data.boxes, data.boxes.living(), 0, same_class=True)
    overlap = np.zeros(len(predicted))
    np.maximum.at(overlap, pairs.first, pairs.overlap)
    return worst_of_each_image(data, predicted.image[sure], (predicted.score * (1 - overlap))[sure])


def by_cleanlab(data, predicted):
    from cleanlab.object_detection.rank import get_label_quality_scores

    labels, predictions = [], []
    for image in range(len(data.images)):
        rows, own = data.boxes.rows_of(image), predicted.rows_of(image)
        labels.append({"bboxes": data.boxes.edges[rows], "labels": data.boxes.label[rows]})
        scored = np.column_stack([predicted.edges[own], predicted.score[own]])
        each_class = np.empty(len(data.classes.entries), dtype=object)
        each_class[:] = [scored[predicted.label[own] == c] for c in range(len(each_class))]
        predictions.append(each_class)
    return 1 - get_label_quality_scores(labels, predictions, verbose=False)


def average_precision(suspicion, faulty):
    """Images of equal suspicion count together, so their order does not matter."""
    listed = suspicion[None, :] >= suspicion[faulty, None]
    return float(((listed & faulty).sum(axis=1) / listed.sum(axis=1)).mean())


def measure(data, predicted, method, seeds, manner="diagonal", amount=0.25):
    trials = (plant(data, seed, manner, amount) for seed in seeds)
    return np.array([average_precision(method(d, predicted), faults >= 0) for d, faults in trials])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("dataset")
    parser.add_argument("predictions")
    parser.add_argument("--images")
    parser.add_argument("--seeds", type=int, nargs=2, default=(100, 150), metavar=("FROM", "TO"))
    parser.add_argument("--amount", type=float, default=0.25, help="of a move, in box sides")
    arguments = parser.parse_args()
    document = boxview.open_dataset(arguments.dataset, images=arguments.images)
    predicted = load_predictions(document, arguments.predictions).boxes
    methods = {"boxview": by_boxview, "one-line rule": by_one_line}
    if importlib.util.find_spec("cleanlab"):
        methods["cleanlab"] = by_cleanlab
    for manner in ("diagonal", "one-axis", "any-direction", "each-edge"):
        for name, method in methods.items():
            seeds = range(*arguments.seeds)
            each = measure(document.data, predicted, method, seeds, manner, arguments.amount)
            print(f"{manner:<14} {name:<14} {each.mean():.3f}  (sd {each.std():.3f} by seed)")


if __name__ == "__main__":
    main()
