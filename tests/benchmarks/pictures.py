"""Checking the pictures twice. Each check has a process of its own."""

import json
import sys
import time
from functools import partial

import numpy as np
from PIL import Image

import boxview
from boxview.analysis.checks import check_pixels
from boxview.files.cache import SETTLING_SECONDS
from tests.benchmarks.commands import command
from tests.benchmarks.measure import in_turns, ratio_row, row, run, table

COUNT, COPIES = 5000, 100


def _dataset(folder):
    """Every picture is its own, unlike in the other sets, but for some smaller copies."""
    if not (folder / "DONE").exists():
        for name in ("images", "labels"):
            (folder / name).mkdir(parents=True, exist_ok=True)
        (folder / "classes.txt").write_text("thing\n")
        for index in range(COUNT):
            random = np.random.default_rng(index % (COUNT - COPIES))
            noise = Image.fromarray(random.integers(256, size=(30, 40, 3), dtype=np.uint8))
            size = (640, 480) if index < COUNT - COPIES else (480, 360)
            noise.resize(size).save(folder / f"images/{index}.jpg", quality=85)
            (folder / f"labels/{index}.txt").write_text("0 0.5 0.5 0.2 0.2\n")
        time.sleep(SETTLING_SECONDS)
        (folder / "DONE").touch()
    return folder


def checking(bench):
    root = _dataset(bench.folder / "distinct")

    def step(cached):
        command(bench, "info", root, cached=cached)
        seconds, found = json.loads(run("-m", __name__, root).output)
        assert found == COPIES
        return seconds

    whole = partial(command, bench, "check", root, "--json")
    first, second = in_turns(partial(step, False), partial(step, True), rounds=3)
    fresh, cached = in_turns(whole, partial(whole, cached=True), rounds=3)
    assert fresh.output == cached.output
    table("Work", "Second time", "First time", "Ratio", "Target")
    ratio_row(f"Checking {COUNT:,} pictures", second, first, 0.05)
    times = f"{cached.seconds:.2f} s", f"{fresh.seconds:.2f} s"
    row("All of `check`, with its launch", *times, f"{cached.seconds / fresh.seconds:.2f} ×", "")


if __name__ == "__main__":
    images = boxview.open_dataset(sys.argv[1]).data.images
    started = time.perf_counter()
    problems = check_pixels(images)
    print(json.dumps([time.perf_counter() - started, len(problems)]))
