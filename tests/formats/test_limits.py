"""Past a limit comes a clear refusal. Each file here would take minutes or gigabytes otherwise."""

import os
import pickle
from pathlib import Path

import pytest

import boxview
from boxview import BoxviewError
from boxview.model import limits
from tests.samples import make_yolo, picture, voc_xml, write

ROW = "0 .5 .5 .1 .1\n"
ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
COCO = (
    '{"images": [{"id": 1, "file_name": "a.jpg"}], "annotations": '
    '[{"image_id": 1, "category_id": 1, "bbox": [1, 2, 3, 4], "attributes": %s}]}'
)
CAT = voc_xml("a.jpg", [("cat", (1, 1, 5, 5))])
CASES = [
    ("a.txt", ROW + "0 " + "1" * 500_000 + "x 1 1 1", "is not a number"),
    ("a.txt", ROW + "0" + " #" * 100_000 + '"', "is not a number"),
    ("a.txt", ROW + "1 2\n" * 500_000, "the rest of the file was not read"),
    ("classes.txt", "a" + " " * 500_000 + "b", "longer than the limit"),
    ("data.yaml", ALIASES + "names: {*a60 : a}", "not a class number"),
    ("data.yaml", ALIASES + "names: *a60", "not plain text"),
    ("data.yaml", "names: [" + "a," * 900_000 + "]", "lines and values"),
    ("a.xml", CAT.replace(">5<", f">{'1' * 500_000}x<"), "is not a number"),
    ("a.xml", '<!DOCTYPE annotation SYSTEM "x.dtd">' + CAT.replace("cat", "c&a;t"), "entities"),
    ("annotations.json", COCO % ("[" * 100_000 + "]" * 100_000), "nests too deeply"),
    ("annotations.json", COCO % ('{"a": ' + "[" * 500 + "]" * 500 + "}"), "nest deeper"),
    ("annotations.json", COCO % ("9" * 100_000), "far too long"),
]


def complaints(root, name):
    picture(root / "a.jpg")
    if name in ("classes.txt", "data.yaml"):
        write(root / "a.txt", ROW)
    try:
        return " ".join(map(str, boxview.open_dataset(root).problems))
    except BoxviewError as error:
        return str(error)


@pytest.mark.parametrize(("name", "content", "cause"), CASES, ids=range(len(CASES)))
def test_an_absurd_file_is_named_with_its_cause(name, content, cause, tmp_path):
    write(tmp_path / name, content)
    said = complaints(tmp_path, name)
    assert name in said and cause in said and len(said) < 10**6


@pytest.mark.parametrize(
    ("name", "content", "limit"),
    [
        ("a.txt", ROW, "LABEL_FILE_BYTES"),
        ("a.xml", CAT, "LABEL_FILE_BYTES"),
        ("a.xml", CAT.replace("cat", "c&amp;t"), "XML_ELEMENTS"),
        ("data.yaml", "names: [a]", "YAML_FILE_BYTES"),
        ("annotations.json", COCO % "{}", "JSON_FILE_BYTES"),
    ],
)
def test_a_size_limit_is_named(name, content, limit, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, limit, 5)
    write(tmp_path / name, content)
    said = complaints(tmp_path, name)
    assert name in said and "the limit of" in said


def test_nothing_in_a_dataset_is_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    root, ran = make_yolo(tmp_path / "set"), (tmp_path / "ran").as_posix()
    write(root / "labels/train.cache", pickle.dumps(Trap()))
    write(
        root / "data.yaml",
        f"train: images/train\nval: absent\nnames: [a, b, c]\ndownload: open('{ran}', 'w')\n"
        f"x: !!python/object/apply:os.mkdir ['{ran}']\n",
    )
    document = boxview.open_dataset(root)
    document.update(document.images[0].annotations[0], label="new")
    document.save()
    document.export(tmp_path / "out", "yolo")
    assert "download" in (root / "data.yaml").read_text()
    assert "download" not in (tmp_path / "out/data.yaml").read_text()
    assert not os.path.exists(ran)
