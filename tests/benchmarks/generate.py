"""Seeded datasets with the proportions of COCO's training set, in all three formats."""

import io
import os
import shutil
from dataclasses import dataclass

import msgspec
import numpy as np
from PIL import Image

NAMES = [f"class_{number:02d}" for number in range(80)]
SIZES = np.array([(640, 480), (640, 427), (427, 640), (500, 375), (1280, 720), (1920, 1080)])
COCO_FILE = "coco/annotations/instances_train.json"
_LINKS_PER_FILE = 1000  # NTFS allows 1,023


@dataclass
class Scenes:
    sizes: np.ndarray  # by image
    image: np.ndarray  # by box, as are the rest
    label: np.ndarray
    xywh: np.ndarray

    @classmethod
    def drawn(cls, images, seed=0):
        random = np.random.default_rng(seed)
        sizes = SIZES[random.integers(len(SIZES), size=images)]
        image = np.repeat(np.arange(images), random.poisson(random.gamma(2, 3.65, images)))
        label = (random.zipf(1.2, len(image)) - 1) % len(NAMES)
        return cls(sizes, image, label, _boxes(random, sizes[image]))

    def by_image(self):
        """Yield each image's stem, size, classes and boxes."""
        ends = self.image.searchsorted(np.arange(len(self.sizes) + 1)).tolist()
        for index, size in enumerate(self.sizes.tolist()):
            own = slice(ends[index], ends[index + 1])
            yield _stem(index), size, self.label[own].tolist(), self.xywh[own].tolist()


def dataset(folder, images, formats=("yolo", "voc", "coco"), *, polygons=True, predictions=False):
    """Make the dataset in a folder, unless an earlier run has finished it."""
    if not (folder / "DONE").exists():
        scenes = Scenes.drawn(images)
        for name in formats:
            shutil.rmtree(folder / name, ignore_errors=True)
        if "yolo" in formats:
            _write_yolo(scenes, folder / "yolo")
        if "voc" in formats:
            _write_voc(scenes, folder / "voc")
        if "coco" in formats:
            _write_coco(scenes, folder, polygons)
        if predictions:
            _write_predictions(scenes, folder / "coco/predictions.json")
        (folder / "DONE").touch()
    return folder


def predictions(path, images):
    """Make a few predictions for each image of a dataset of that size."""
    if not path.exists():
        _write_predictions(Scenes.drawn(images), partial := path.with_suffix(".part"), per_image=8)
        partial.rename(path)
    return path


def restyled(source, folder, *, reorder=False, indent=0):
    """Make a copy of a COCO dataset that is pretty-printed, or has its lists and keys reversed."""
    if not (folder / "DONE").exists():
        text = (source / COCO_FILE).read_bytes()
        if reorder:
            lists = msgspec.json.decode(text, type=dict[str, msgspec.Raw])
            kind = list[dict[str, msgspec.Raw]]
            for key in ("images", "annotations"):
                records = msgspec.json.decode(lists[key], type=kind)
                order = np.random.default_rng(0).permutation(len(records)).tolist()
                lists[key] = [dict(reversed(records[index].items())) for index in order]
            text = msgspec.json.encode(dict(reversed(lists.items())))
        (folder / COCO_FILE).parent.mkdir(parents=True, exist_ok=True)
        (folder / COCO_FILE).write_bytes(msgspec.json.format(text, indent=indent))
        (folder / "coco/images").symlink_to(source / "coco/images")
        (folder / "DONE").touch()
    return folder


def _stem(index):
    return f"{index + 1:012d}"


def _boxes(random, sizes):
    extent = sizes * np.exp(random.normal(-2, 0.9, sizes.shape)).clip(0.01, 0.95)
    return np.hstack([random.random(sizes.shape) * (sizes - extent - 1), extent]).round(2)


def _noise(size):
    shape = size[1] // 16, size[0] // 16, 3
    return Image.fromarray(
        np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    ).resize(size)


def _write_images(scenes, folder):
    """Hard links keep the set small. boxview reads every one as a file of its own."""
    folder.mkdir(parents=True)
    for size in SIZES:
        _noise(size.tolist()).save(jpeg := io.BytesIO(), "JPEG", quality=85)
        for count, index in enumerate(np.flatnonzero((scenes.sizes == size).all(axis=1)).tolist()):
            path = folder / f"{_stem(index)}.jpg"
            if count % _LINKS_PER_FILE == 0:
                path.write_bytes(jpeg.getvalue())
                original = path
            else:
                os.link(original, path)


def _write_yolo(scenes, root):
    _write_images(scenes, root / "images/train")
    (root / "labels/train").mkdir(parents=True)
    names = "".join(f"  {number}: {name}\n" for number, name in enumerate(NAMES))
    (root / "data.yaml").write_text(f"train: images/train\nval: images/train\nnames:\n{names}")
    for stem, (width, height), labels, boxes in scenes.by_image():
        rows = (
            f"{label} {(x + w / 2) / width:.6f} {(y + h / 2) / height:.6f} "
            f"{w / width:.6f} {h / height:.6f}\n"
            for label, (x, y, w, h) in zip(labels, boxes, strict=True)
        )
        (root / f"labels/train/{stem}.txt").write_text("".join(rows))


def _write_voc(scenes, root):
    def element(tag, content, depth=0):
        indent = "\t" * depth
        if isinstance(content, list):
            content = "\n" + "".join(element(*child, depth + 1) for child in content) + indent
        return f"{indent}<{tag}>{content}</{tag}>\n"

    _write_images(scenes, root / "JPEGImages")
    (root / "Annotations").mkdir()
    (root / "ImageSets/Main").mkdir(parents=True)
    stems = "".join(f"{_stem(index)}\n" for index in range(len(scenes.sizes)))
    (root / "ImageSets/Main/train.txt").write_text(stems)
    for stem, (width, height), labels, boxes in scenes.by_image():
        size = [("width", width), ("height", height), ("depth", 3)]
        parts = [("folder", "JPEGImages"), ("filename", f"{stem}.jpg"), ("size", size)]
        for label, (x, y, w, h) in zip(labels, boxes, strict=True):
            corners = [("xmin", round(x) + 1), ("ymin", round(y) + 1)]
            corners += [("xmax", round(x + w)), ("ymax", round(y + h))]
            flags = [("pose", "Unspecified"), ("truncated", 0), ("difficult", 0)]
            parts.append(("object", [("name", NAMES[label]), *flags, ("bndbox", corners)]))
        (root / f"Annotations/{stem}.xml").write_text(element("annotation", parts))


def _write_coco(scenes, folder, polygons):
    def spaced(value):
        return msgspec.json.format(msgspec.json.encode(value), indent=0)

    random = np.random.default_rng(1)
    turns = [np.linspace(0, 2 * np.pi, count, endpoint=False) for count in range(8, 41)]
    rings = [np.stack([np.cos(turn), np.sin(turn)], axis=1) / 2 + 0.5 for turn in turns]

    def annotation(row):
        box, ring = scenes.xywh[row], rings[random.integers(len(rings))]
        return {
            "segmentation": [(box[:2] + ring * box[2:]).round(2).ravel().tolist()] * polygons,
            "area": round(float(box[2] * box[3]), 4),
            "iscrowd": 0,
            "image_id": int(scenes.image[row]) + 1,
            "bbox": box.tolist(),
            "category_id": int(scenes.label[row]) + 1,
            "id": row + 1,
        }

    _write_images(scenes, folder / "coco/images/train")
    (folder / COCO_FILE).parent.mkdir()
    images = [
        {"file_name": f"{_stem(index)}.jpg", "height": height, "width": width, "id": index + 1}
        for index, (width, height) in enumerate(scenes.sizes.tolist())
    ]
    with (folder / COCO_FILE).open("wb") as file:
        file.write(spaced({"info": {}, "images": images})[:-1] + b', "annotations": [')
        rows = range(len(scenes.image))
        for start in rows[::10_000]:
            some = [annotation(row) for row in rows[start : start + 10_000]]
            file.write(b", " * bool(start) + spaced(some)[1:-1])
        categories = [{"id": number + 1, "name": name} for number, name in enumerate(NAMES)]
        file.write(b'], "categories": ' + spaced(categories) + b"}")


def _write_predictions(scenes, path, per_image=100):
    """Most labels are found, a little off; the rest of each image's hundred are guesses."""
    random = np.random.default_rng(2)
    found = np.flatnonzero(random.random(len(scenes.image)) < 0.9)
    near = scenes.xywh[found]
    near = np.abs(near + np.tile(near[:, 2:], 2) * random.normal(0, 0.08, near.shape)).round(2)
    spare = per_image - np.bincount(scenes.image[found], minlength=len(scenes.sizes))
    guessed = np.repeat(np.arange(len(spare)), spare.clip(0))
    image = np.append(scenes.image[found], guessed)
    columns = (
        image + 1,
        np.append(scenes.label[found], random.integers(len(NAMES), size=len(guessed))) + 1,
        np.vstack([near, _boxes(random, scenes.sizes[guessed])]),
        np.append(random.beta(3, 2, len(found)), random.beta(1, 8, len(guessed))).round(5),
    )
    rows = zip(*(c[image.argsort(kind="stable")].tolist() for c in columns), strict=True)
    keys = ("image_id", "category_id", "bbox", "score")
    path.write_bytes(msgspec.json.encode([dict(zip(keys, row, strict=True)) for row in rows]))


def crowded(folder):
    """Make a YOLO dataset of two images: one with 10,000 boxes, one with 2,000."""
    folder.mkdir(exist_ok=True)
    random = np.random.default_rng(3)
    for stem, count in (("a", 10_000), ("b", 2000)):
        _noise((1920, 1080)).save(folder / f"{stem}.jpg")
        centres, sizes = (
            random.uniform(0.05, 0.95, (count, 2)),
            random.uniform(0.01, 0.04, (count, 2)),
        )
        rows = np.column_stack([random.integers(10, size=count), centres, sizes])
        np.savetxt(folder / f"{stem}.txt", rows, "%d" + " %.6f" * 4)
    return folder


def shaped(folder):
    """Make a COCO dataset of two images: one with 2,000 polygons, one with a 12-megapixel mask."""
    import boxview

    folder.mkdir(exist_ok=True)
    if not (folder / "a.jpg").exists():
        _noise((1920, 1080)).save(folder / "a.jpg")
        _noise((4000, 3000)).save(folder / "b.jpg")
        document, random = boxview.open_dataset(folder), np.random.default_rng(4)
        angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
        circle = np.column_stack([np.cos(angles), np.sin(angles)])
        for place, centre in enumerate(random.uniform((100, 100), (1820, 980), (2000, 2))):
            points = centre + circle * random.uniform(0.8, 1, (24, 1)) * (30 if place else 100)
            document.add(document.images[0], boxview.Polygon(points), f"class_{place % 10}")
        y, x = np.ogrid[-1:1:3000j, -1:1:4000j]
        document.add(document.images[1], boxview.Mask(x * x + y * y < 1), "class_0")
        document.save(format="coco")
    return folder


def huge_image(folder):
    """Make a YOLO dataset of one image of 100 megapixels."""
    if not (folder / "a.txt").exists():
        folder.mkdir(exist_ok=True)
        _noise((12_500, 8000)).save(folder / "a.jpg")
        (folder / "a.txt").write_text("0 0.5 0.5 0.1 0.1\n")
    return folder
