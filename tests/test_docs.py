"""The manual's examples run, its links lead somewhere, and its tables agree with the program."""

import json
import re
import shlex
import shutil
from pathlib import Path

import click
import pytest

import boxview
from boxview.analysis import suspects
from boxview.analysis.checks.base import KINDS
from boxview.analysis.query import parse
from boxview.analysis.query.fields import FIELDS
from boxview.cli.main import main
from boxview.cli.window import window
from boxview.document.inspection import Inspection
from boxview.document.layers.suspicions import SUSPECTED
from boxview.formats.registry import FORMATS
from boxview.model import limits
from boxview.model.notation import NOTATIONS
from boxview.model.shapes import Kind
from tests.formats.specimens import SPECIMENS
from tests.manual import FENCED, PAGES, ROOT, blocks, code_in, rows, section
from tests.samples import SCENES, make_coco, make_voc, make_yolo, picture, write
from tests.test_interface import COMMANDS, MEMBERS


def example_lines():
    texts = [block for text in PAGES.values() for block in blocks(text, "sh")]
    texts += [command.epilog for name, command in COMMANDS.items() if name != "completion"]
    lines = (line.strip() for text in texts for line in text.splitlines())
    return sorted({line for line in lines if line.split()[:1] == ["boxview"]})


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    """A small dataset or file under each name that the examples use."""
    root = tmp_path_factory.mktemp("examples")
    make_yolo(root / "path/to/dataset")
    crowded = [(0, (30 * i, 9, 30 * i + 99, 90)) for i in range(21)]  # the last leaves the image
    make_yolo(root / "yolo", [*SCENES, ("val", "b2.jpg", crowded)])
    splits = "train: yolo/images/train\nval: yolo/images/val\n"
    write(root / "data.yaml", splits + "names: [car, bus, person]\n")
    (root / "yolo/data.yaml").unlink()
    make_voc(root / "VOC2012")
    lists = make_voc(root / "VOC2007") / "ImageSets/Main"
    (lists / "val.txt").rename(lists / "test.txt")
    write(root / "results/VOC2007/Main/comp4_det_test_car.txt", "b1 0.9 11 21 210 140\n")
    make_coco(root / "coco")
    for name in ("instances_val.json", "annotations.json"):
        shutil.copyfile(root / "coco/annotations/instances_val.json", root / name)
    shutil.copytree(root / "coco/val", root / "photos")
    picture(root / "test/images/b1.jpg")
    found = {"bbox": [10, 20, 200, 120], "score": 0.9}
    write(root / "results.json", json.dumps([{"image_id": 10, "category_id": 10, **found}]))
    by_stem = json.dumps([{"image_id": "b1", "category_id": 1, **found}])
    write(root / "runs/detect/val/predictions.json", by_stem)
    for run in ("detect/predict", "detect/val", "predict"):
        write(root / "runs" / run / "labels/b1.txt", "0 0.17 0.17 0.31 0.25 0.9\n")
    for folder, make in (("batch2", make_voc), ("other/dataset", make_coco), ("batch3", make_yolo)):
        make(root / folder)
    shutil.make_archive(root / "batch3", "zip", root / "batch3")
    other = root / "other/dataset/annotations/instances_train.json"
    signs = other.read_text().replace('"car"', '"auto"').replace('"bus"', '"sign"')
    write(root / "other/instances_train.json", signs)
    shutil.copytree(root / "other/dataset/train", root / "other/train")
    return root


@pytest.fixture
def workspace(template, tmp_path, monkeypatch):
    shutil.copytree(template, tmp_path / "work")
    monkeypatch.chdir(tmp_path / "work")


@pytest.mark.parametrize("line", example_lines())
def test_a_command_line_runs(line, workspace, capsys):
    words = shlex.split(line.partition(" > ")[0], comments=True)[1:]
    if words and words[0] in COMMANDS:
        assert main(words) in (0, 1 if words[0] == "check" else 0), capsys.readouterr().err
    else:  # the end-to-end tests open the window; here its arguments must parse and lead to data
        given = window.make_context("boxview", words).params
        assert given["path"] is None or len(boxview.open_dataset(given["path"]).images)
        assert Path(given["predictions_path"] or ".").exists()


def test_the_python_examples_run_in_order(workspace):
    examples, names = blocks(PAGES["api"], "python"), {}
    for example in examples:
        exec(example, names)
    assert boxview.open_dataset("as-coco").classes == ["car", "person", "tram"]


def test_info_prints_what_the_manual_shows(workspace, capsys):
    main(["info", "path/to/dataset", "--json"])
    (shown,) = blocks(PAGES["commands"], "json")
    assert json.loads(capsys.readouterr().out) == json.loads(shown)


def test_the_filter_terms_are_those_of_the_program(workspace):
    cells = [row[0] for row in rows(PAGES["filters"], "Term", "Syntax")]
    terms = code_in(*cells)
    assert all(map(parse, [*blocks(PAGES["filters"], ""), *code_in(*cells[:6])]))
    keys = {re.match(r"-?([\w-]+)", term)[1] for term in shlex.split(" ".join(terms))}
    assert keys - {"night"} == set(FIELDS)
    complete = Inspection(boxview.open_dataset("data.yaml")).complete
    marks = {f"{key}{each.text}" for key in ("is:", "has:") for each in complete(key, len(key))}
    marks |= {"is:prediction", "is:tp", "is:fp", "is:fn"}  # offered only beside predictions
    assert {term for term in terms if term.startswith(("is:", "has:"))} == marks


def test_the_table_of_formats_and_shapes_is_true():
    words = {
        Kind.BOX: "boxes",
        Kind.ORIENTED: "oriented boxes",
        Kind.POLYGON: "polygons",
        Kind.POSE: "keypoints",
        Kind.MASK: "masks",
    }
    real = {}
    for name, each in FORMATS.items():
        kinds = {*each.holds.kinds, *SPECIMENS[name].records}  # some depend on the file
        shapes = ", ".join(word for kind, word in words.items() if kind in kinds)
        real[each.title] = [shapes, *("yes" if x else "no" for x in (each.writable, each.layouts))]
    table = rows(PAGES["README"], "Format")
    assert {title: rest for titles, *rest in table for title in titles.split(", ")} == real
    assert code_in(*(row[0] for row in rows(PAGES["formats"], "Name"))) == list(FORMATS)


def test_each_layout_writes_the_files_that_its_row_names(tmp_path):
    document, listed = boxview.open_dataset(make_yolo(tmp_path / "in")), []
    for name, layout, writes in rows(PAGES["exporting"].partition("\n## ")[0], "Format"):
        name, layout = name.strip("`") or listed[-1][0], layout.strip("`")
        listed.append((name, layout))
        document.export(out := tmp_path / name / layout, name, layout=layout)
        assert [path for path in code_in(writes) if not (out / path).exists()] == []
    assert listed == [(name, layout) for name, each in FORMATS.items() for layout in each.layouts]


def test_the_table_of_notations_shows_one_box():
    table = {row[0].strip("`"): row[2].split() for row in rows(PAGES["formats"], "Notation")}
    assert set(table) == set(NOTATIONS)
    for name, numbers in table.items():
        real = boxview.Box(552, 174, 740, 634).coords(name, (1280, 720))
        assert list(map(float, numbers)) == pytest.approx(real, abs=1e-4)


def test_the_limits_are_stated():
    stated = section("formats", "Limits")
    for name in ("LABEL_FILE", "LIST_FILE", "YAML_FILE", "JSON_FILE", "JSON_VALUE", "ARCHIVE"):
        assert f" {limits.size_text(getattr(limits, f'{name}_BYTES'))}" in stated
    for name in ("XML_ELEMENTS", "IMAGE_PIXELS", "SURVEYED_FILES", "ARCHIVE_ENTRIES", "BAD_ROWS"):
        assert f" {getattr(limits, name):,} " in stated


def test_the_tables_of_problems_have_every_kind():
    listed = code_in(*(row[0] for row in rows(PAGES["problems"], "Kind")))
    assert sorted(listed) == sorted({*KINDS, *suspects.KINDS} - {SUSPECTED})


def flags_in(text):
    return set(re.findall(r"--[a-z]+(?:-[a-z]+)*(?![\w-])", text))


@pytest.mark.parametrize("name", sorted(set(COMMANDS) - {"completion"}))
def test_a_command_has_the_flags_that_the_manual_gives_it(name):
    options = [each for each in COMMANDS[name].params if isinstance(each, click.Option)]
    real = {flag for each in options for flag in each.opts}
    own = section("commands", "split and merge" if name in ("split", "merge") else name)
    shared = section("commands", "Reading options")
    if "--model" in real:
        shared += section("commands", "Prediction options")
    assert real <= flags_in(own + shared)
    if name not in ("split", "merge"):
        assert flags_in(own) <= real


def test_the_manual_names_no_flag_that_is_gone():
    real = {flag for each in COMMANDS.values() for option in each.params for flag in option.opts}
    named = flags_in("\n".join(PAGES.values()))
    assert named - real == {"--help", "--version", "--no-deps", "--strict"}  # pip's and mypy's


def test_the_architecture_shows_every_folder():
    (tree,), shown = blocks(PAGES["architecture"], "tree"), set()
    for line in tree.splitlines():
        if not line.startswith(" "):
            top = line.split()[0]
        shown.add(Path(top, line.split()[0] if line.startswith(" ") else ""))
    package = ROOT / "boxview"
    files = [*package.glob("*/__init__.py"), *package.glob("*/*/__init__.py")]
    assert shown == {file.parent.relative_to(package) for file in files}


def test_the_modules_that_the_manual_names_exist():
    folders = ("boxview", "packaging", "tests")
    real = [file.as_posix() for folder in folders for file in (ROOT / folder).rglob("*.py")]
    named = set(re.findall(r"[\w/]+\.py\b", "\n".join(PAGES.values())))
    assert [name for name in named if not any(file.endswith(f"/{name}") for file in real)] == []


def anchors(text):
    headings = re.findall(r"^#+ (.+)$", FENCED.sub("", text), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_relative_links_resolve(page):
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", FENCED.sub("", PAGES[page])):
        file, _, anchor = link.partition("#")
        target = (ROOT if page.isupper() else ROOT / "docs") / (file or f"{page}.md")
        assert target.exists(), link
        assert not anchor or anchor in anchors(target.read_text(encoding="utf-8")), link


def test_every_member_of_the_api_is_in_the_manual():
    members = {member.partition("(")[0] for listed in MEMBERS.values() for member in listed}
    assert members <= set(re.findall(r"[`.](\w+)[`(]", PAGES["api"]))


def test_the_example_of_a_format_is_a_whole_one(tmp_path, monkeypatch):
    names = {}
    exec(*blocks(section("extending", "Adding a format"), "python"), names)
    monkeypatch.setitem(FORMATS, "things", names["Things"]())
    boxview.open_dataset(make_voc(tmp_path / "in")).export(tmp_path / "out", "things")
    document = boxview.open_dataset(tmp_path / "out")
    document.update(document.images[1].annotations[0], label="bus")
    (file,) = document.save()
    thing = {"what": "bus", "at": [40, 60, 120, 300]}
    assert json.loads(file.read_text()) == {"photo": "a2.jpg", "things": [thing]}
