"""Score and time the published models.

    python tests/benchmarks/models.py classes DATASET [--images FOLDER] [--seeds 1000 1050]
    python tests/benchmarks/models.py outlines DATASET
    python tests/benchmarks/models.py scale [--count 860000]

classes gives 5% of the boxes another class at random, and prints the average precision of what
check --appearance lists; a flip that it does not list counts as never found. outlines compares
the polygons found in a dataset's boxes with its own, crowds aside. scale ranks made-up vectors.
Times are CPU times; set OMP_NUM_THREADS=1 and an empty BOXVIEW_HOME to measure one core.
"""

import argparse
import resource
import time

import numpy as np

import boxview
from boxview.analysis.suspects import LEAST_SCORE
from boxview.assist import ranking, weights
from boxview.assist.looks import LENGTH, Looks
from boxview.assist.outlining import Outliner
from boxview.model.boxes import BoxTable
from boxview.model.classes import ClassTable
from boxview.model.dataset import Dataset
from boxview.model.images import ImageFlag, ImageTable
from boxview.model.progress import Progress
from boxview.model.shapes import Kind


def timed(work, *arguments):
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def flip_and_rank(vectors, original, rows, seed):
    """Return the average precision, and how often the likelier class is the true one."""
    rng, data, true = np.random.default_rng(seed), original.snapshot(), original.boxes.label
    used, flipped = np.unique(true[rows]), rng.choice(rows, round(len(rows) / 20), replace=False)
    places = used.searchsorted(true[flipped]) + rng.integers(1, len(used), len(flipped))
    data.boxes.own("label")
    data.boxes.label[flipped] = used[places % len(used)]
    found = ranking.rank(vectors, data, rows, Progress())
    found = found[found.score >= LEAST_SCORE]
    hits = np.isin(found.row, flipped)
    precision = hits.cumsum() / np.arange(1, len(hits) + 1)
    return precision[hits].sum() / len(flipped), (found.likelier == true[found.row])[hits].mean()


def classes(data, seeds):
    weights.fetch(weights.DINOV2, Progress())
    looks = Looks()
    seconds, rows = timed(looks.update, data, Progress())[1], np.flatnonzero(looks.known(data))
    print(f"{len(rows)} boxes, {seconds / len(rows):.3f} s each")
    scores = np.array([flip_and_rank(looks.vectors, data, rows, seed) for seed in range(*seeds)])
    print(f"average precision {scores[:, 0].mean():.3f}, at worst {scores[:, 0].min():.3f}")
    print(f"the likelier class is right for {scores[:, 1].mean():.3f}")
    listed = ranking.rank(looks.vectors, data, rows, Progress()).score >= LEAST_SCORE
    print(f"with no flips, {listed.sum()} are listed")
    offers = [(data.boxes.label[row], ranking.suggest(looks, data, row)) for row in rows]
    first, among = np.mean([(true == some[0], true in some) for true, some in offers], axis=0)
    print(f"suggestions: first {first:.3f}, among three {among:.3f}")


def outlines(data):
    weights.fetch(weights.SAM, Progress())
    boxes, outliner, overlaps, times = data.boxes, Outliner(), [], []
    wanted = ~data.attributes.having("iscrowd")[boxes.attributes] & (boxes.kind != Kind.BOX)
    rows = np.flatnonzero(wanted & ~data.images.flagged(ImageFlag.NO_PICTURE)[boxes.image])
    for row, true in zip(rows, data.forms_of(rows), strict=True):
        image, size = int(boxes.image[row]), data.images.size_of(boxes.image[row])
        found, seconds = timed(outliner.outline, data.images, image, true.edges, Kind.POLYGON)
        masks = [form and form.converted(Kind.MASK, size).shape for form in (found, true)]
        a, b = (mask.array if mask else np.zeros(size[::-1], bool) for mask in masks)
        overlaps.append((a & b).sum() / max((a | b).sum(), 1))
        times.append(seconds)
    first, times = np.diff(boxes.image[rows], prepend=-1) != 0, np.array(times)
    print(f"{len(rows)} objects, mean IoU {np.mean(overlaps):.3f}")
    print(f"{np.median(times[first]):.1f} s for an image's first box")
    usual, slow = np.percentile(times[~first], [50, 95]) * 1000
    print(f"then {usual:.0f} ms for a box or a click; 95% within {slow:.0f} ms")


def scale(count):
    rng = np.random.default_rng(0)
    centres, labels = rng.normal(0, 15, (80, LENGTH)), rng.integers(80, size=count)
    vectors = np.zeros((count, LENGTH), np.int8)
    for part in np.array_split(np.arange(count), 100):
        vectors[part] = rng.normal(centres[labels[part]], 25).clip(-127, 127)
    boxes = BoxTable(np.arange(count) // 7, np.zeros((count, 4)), labels)
    data = Dataset(ImageTable.of([], []), boxes, ClassTable())
    (precision, _), seconds = timed(flip_and_rank, vectors, data, np.arange(count), 0)
    print(f"{count:,} ranked in {seconds:.0f} s, average precision {precision:.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["classes", "outlines", "scale"])
    parser.add_argument("dataset", nargs="?")
    parser.add_argument("--images")
    parser.add_argument("--seeds", nargs=2, type=int, default=(1000, 1050))
    parser.add_argument("--count", type=int, default=860_000)
    given = parser.parse_args()
    if given.what == "scale":
        scale(given.count)
    else:
        data = boxview.open_dataset(given.dataset, images=given.images).data
        classes(data, given.seeds) if given.what == "classes" else outlines(data)
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB")


if __name__ == "__main__":
    main()
