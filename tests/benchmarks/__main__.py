"""python -m tests.benchmarks FOLDER [PART ...]: print the tables of docs/performance.md."""

import argparse
import os
import platform
import shutil
import tempfile
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

from tests.benchmarks import commands, generate, other_formats, pictures, window

PARTS = {
    "info": commands.info,
    "styles": commands.styles,
    "formats": other_formats.info,
    "convert": commands.convert,
    "polygons": commands.polygons,
    "eval": commands.evaluate,
    "pictures": pictures.checking,
    "save": commands.save,
    "moving": commands.moving,
    "growth": commands.growth,
    "launch": window.launch,
    "opening": window.opening,
    "working": window.working,
    "bulk": window.bulk,
    "slow-peers": commands.slow_peers,
}


class Bench:
    """The generated datasets, which are kept for the next run, and a folder that is not."""

    def __init__(self, folder, scratch):
        self.folder, self.scratch, self.home = folder, scratch, scratch / "home"

    def data(self, name, images, **manner):
        return generate.dataset(self.folder / name, images, **manner)

    @cached_property
    def large(self):
        return self.data("large", 118_287)

    @cached_property
    def scored(self):
        return self.data("scored", 5000, formats=("coco",), polygons=False, predictions=True)

    def editable_coco(self):
        root = Path(tempfile.mkdtemp(dir=self.scratch))
        shutil.copytree(self.large / "coco/annotations", root / "annotations")
        (root / "images").symlink_to(self.large / "coco/images")
        return root


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the datasets are generated (5 GB)")
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(PARTS)}; by default all")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"unknown parts: {', '.join(unknown)}")
    folder = arguments.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    packages = ("boxview", "hotcoco", "pycocotools", "supervision", "numpy", "PySide6-Essentials")
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    print(", ".join(f"{name} {version(name)}" for name in packages))
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        bench = Bench(folder, Path(scratch))
        os.environ["BOXVIEW_HOME"] = str(bench.home)
        for part in arguments.parts or PARTS:
            PARTS[part](bench)


if __name__ == "__main__":
    main()
