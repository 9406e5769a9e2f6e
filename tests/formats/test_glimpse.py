"""A large COCO dataset shows its first image, with all of its boxes, before it is read."""

import json

import pytest

from boxview.document.loading import load
from tests.samples import picture, write

MASK = {"size": [50, 100], "counts": [510, 20, 4470]}


@pytest.fixture(autouse=True)
def all_is_large(monkeypatch):
    monkeypatch.setattr("boxview.files.survey._LARGE", 1)
    monkeypatch.setattr("boxview.formats.codecs.coco.glimpse.LARGE_BYTES", 0)
    monkeypatch.setattr("boxview.formats.codecs.coco.glimpse._BLOCK", 200)


def content(spell=int):
    images = [{"id": spell(n), "file_name": f"{name}.jpg"} for n, name in ((12, "b"), (1, "a"))]
    annotations = [
        {"segmentation": MASK, "attributes": {"note": "} {"}} if n == 3 else {} for n in range(40)
    ]
    for n, record in enumerate(annotations):
        owner = spell(12 if n % 3 else 1)
        record |= {"image_id": owner, "category_id": n % 2, "bbox": [n, 10, 1, 20], "id": n}
    categories = [{"id": 0, "name": "cat"}, {"id": 1, "name": "dog"}]
    return {"images": images, "annotations": annotations, "categories": categories}


def opened(root, text):
    for name in "ab":
        picture(root / "images" / "train" / f"{name}.jpg", (100, 50))
    write(root / "annotations" / "instances_train.json", text)
    seen = []
    return load(str(root), on_glimpse=seen.append), seen


def first_image(document):
    image = document.images[0]
    return image.path, image.split, [(a.label, a.box, a.shape) for a in image.annotations]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(content()),
        json.dumps(content(str), separators=(",", ":")),
        json.dumps(content(), indent=1, sort_keys=True),
        json.dumps(dict(reversed(content().items()))),
    ],
    ids=["usual", "compact", "pretty", "reversed"],
)
def test_it_is_the_first_image_of_the_whole_reading(text, tmp_path):
    whole, (glimpse,) = opened(tmp_path, text)
    assert len(glimpse.images) == 1 and len(whole.images) == 2
    assert first_image(glimpse) == first_image(whole) and len(first_image(whole)[2]) == 14


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(content() | {"annotations": []}),
        json.dumps(content()).replace('"file_name"', '"filename"'),
        json.dumps(content()).replace('"id": 1, "file', '"file'),
    ],
    ids=["no annotations", "other keys", "no id"],
)
def test_an_unusual_file_opens_without_one(text, tmp_path):
    whole, seen = opened(tmp_path, text)
    assert len(whole.images) >= 2 and seen == []
