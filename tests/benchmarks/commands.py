"""The commands and the API beside their peers, each as a whole process."""

import json
import os
import shutil
import time
from functools import partial
from pathlib import Path

import boxview
from tests.benchmarks import generate
from tests.benchmarks.measure import in_turns, ratio_row, row, run, table, verdict

PEERS = Path(__file__).with_name("peers.py")
TITLES = {"yolo": "YOLO", "voc": "VOC", "coco": "COCO"}
RATIOS = ("Work", "boxview", "hotcoco", "Ratio", "Target")


def command(bench, *arguments, cached=False, memory=False):
    if not cached:
        shutil.rmtree(bench.home / "cache", ignore_errors=True)
    return run("-m", "boxview", *arguments, memory=memory)


def _last_number(result):
    return float(result.output.split()[-1])


def _info_rows(bench, title, folder, name, most):
    info = partial(command, bench, "info", folder / name, "--json")
    peer = partial(run, PEERS, "hotcoco", name, folder)
    fresh, cached, theirs = in_turns(info, partial(info, cached=True), peer)
    assert fresh.output == cached.output
    assert json.loads(fresh.output)["boxes"] == _last_number(theirs)
    ratio_row(f"`info`, {title}", fresh.seconds, theirs.seconds, most)
    ratio_row(f"`info`, {title}, cached", cached.seconds, theirs.seconds, 0.6)


def info(bench):
    table(*RATIOS)
    for name, most in (("yolo", 0.25), ("voc", 0.9), ("coco", 0.9)):
        _info_rows(bench, TITLES[name], bench.large, name, most)


def styles(bench):
    table(*RATIOS)
    for title, style in (("pretty-printed", {"indent": 2}), ("reordered", {"reorder": True})):
        folder = generate.restyled(bench.large, bench.folder / title, **style)
        _info_rows(bench, f"COCO {title}", folder, "coco", 0.9)


def convert(bench):
    out = bench.scratch / "out"

    def into_empty(work):
        shutil.rmtree(out, ignore_errors=True)
        if hasattr(os, "sync"):  # or the last run's writes would slow this one
            os.sync()
        return work()

    table(*RATIOS)
    for source, target in (("yolo", "coco"), ("coco", "yolo")):
        flags = ("--to", target, "--media", "none")
        ours = partial(command, bench, "convert", bench.large / source, out, *flags)
        theirs = partial(run, PEERS, "hotcoco", f"{source}-to-{target}", bench.large, out)
        runs = in_turns(partial(into_empty, ours), partial(into_empty, theirs))
        title = f"`convert --media none`, {TITLES[source]} to {TITLES[target]}"
        ratio_row(title, runs[0].seconds, runs[1].seconds, 1)


def polygons(bench):
    source = bench.data("small", 12_000) / "coco"
    table("`convert --media none`, 12,000 COCO images, one run", "Time")
    for flags in ("yolo", "yolo --polygons", "voc", "labelme", "cvat"):
        out = bench.scratch / flags
        result = command(bench, "convert", source, out, "--media", "none", "--to", *flags.split())
        row(f"`--to {flags}`", f"{result.seconds:.0f} s")


def evaluate(bench):
    files = bench.scored / "coco", bench.scored / "coco/predictions.json"
    ours, theirs = in_turns(
        partial(command, bench, "eval", *files, "--json"),
        partial(run, PEERS, "hotcoco", "eval", bench.scored),
    )
    assert abs(json.loads(ours.output)["summary"]["AP"] - _last_number(theirs)) < 1e-9
    table(*RATIOS)
    ratio_row("`eval`, 5,000 images, 500,000 predictions", ours.seconds, theirs.seconds, 1.25)


def save(bench):
    root = bench.editable_coco()
    path = root / generate.COCO_FILE.removeprefix("coco/")
    document = boxview.open_dataset(root)

    def copy():
        started = time.perf_counter()
        with path.open("rb") as source, (bench.scratch / "copy").open("wb") as target:
            shutil.copyfileobj(source, target, 4 << 20)
            target.flush()
            os.fsync(target.fileno())
        seconds = time.perf_counter() - started
        (bench.scratch / "copy").unlink()
        return seconds

    def save_one_box():
        image = next(each for each in document.images[1000:] if each.annotations)
        x1, y1, x2, y2 = image.annotations[0].box.coords("xyxy")
        document.update(image.annotations[0], box=boxview.Box(x1 + 0.25, y1, x2, y2))
        started = time.perf_counter()
        document.save()
        return time.perf_counter() - started

    table("Work", "boxview", "Copy with fsync", "Ratio", "Target")
    title = f"Saving one box into {path.stat().st_size / 1e6:,.0f} MB of JSON"
    ratio_row(title, *in_turns(save_one_box, copy, rounds=5), 1.5)


def moving(bench):
    root, count = bench.scratch / "moving", 10_000
    shutil.copytree(bench.data("small", 12_000) / "yolo", root, copy_function=os.link)
    document = boxview.open_dataset(root)
    images = document.images[:count]

    def save_moves():
        started = time.perf_counter()
        document.set_split(images, "val" if images[0].split == "train" else "train")
        document.save()
        return time.perf_counter() - started

    def rename():
        paths = [str(image.path) for image in images]
        paths += map(document.source.label_file, range(count))
        started = time.perf_counter()
        for path in paths:
            os.rename(path, f"{path}~")
        seconds = time.perf_counter() - started
        for path in paths:
            os.rename(f"{path}~", path)
        return seconds

    table("Work", "boxview", "Renaming the files", "Ratio", "Target")
    ratio_row(f"Moving {count:,} YOLO images to another split", *in_turns(save_moves, rename), 2)


def growth(bench):
    """Time and the peak memory of all processes, with nothing cached."""
    small, bare = bench.data("small", 12_000), {"formats": ("coco",), "polygons": False}
    sets = [(TITLES[n], folder / n) for n in TITLES for folder in (small, bench.large)]
    for images in (12_000, 118_287, 1_180_000):
        sets.append(("COCO, no polygons", bench.data(f"bare-{images}", images, **bare) / "coco"))
    table("Format", "Images", "`info`", "µs per image", "Peak memory", "Target")
    for title, root in sets:
        (timed,) = in_turns(partial(command, bench, "info", root, "--json"))
        peak = command(bench, "info", root, "--json", memory=True).peak_mb
        images = json.loads(timed.output)["images"]
        target = verdict(peak, 1000, "MB") if 100_000 < images < 200_000 else ""
        figures = f"{timed.seconds:.2f} s", f"{timed.seconds / images * 1e6:.0f}", f"{peak:,.0f} MB"
        row(title, f"{images:,}", *figures, target)


def slow_peers(bench):
    table("Loading, one run", "Time", "Peak memory")
    # supervision makes a mask of every COCO polygon (3 GB for 300 images), and for VOC it
    # decodes every image.
    for peer, name in (("pycocotools", "coco"), ("supervision", "yolo")):
        command(bench, "info", bench.large / name)  # warms the disk
        result = run(PEERS, peer, name, bench.large, memory=True)
        row(f"{peer}, {TITLES[name]}", f"{result.seconds:.0f} s", f"{result.peak_mb:,.0f} MB")
