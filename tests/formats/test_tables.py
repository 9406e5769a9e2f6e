"""CSV as its tools and spreadsheets write it, and EdgeFirst's Arrow."""

import csv
import re
import sys

import pyarrow as pa
import pyarrow.parquet
import pytest

import boxview
from boxview import Box, BoxviewError
from boxview.document.saving.changes import file_diff
from boxview.model import limits
from tests.samples import picture, tree, write

CLEAN = "filename,class,xmin,ymin,xmax,ymax\na.jpg,cat,20,10,100.5,50\nb.jpg,dog,1,2,30,40\n"
BOXES = [("a.jpg", "cat", (20, 10, 100.5, 50)), ("b.jpg", "dog", (1, 2, 30, 40))]


def opened(root, text, name="boxes.csv", **options):
    for image in ("a.jpg", "b.jpg", "c.jpg"):
        picture(root / image, (200, 100))
    write(root / name, text)
    return boxview.open_dataset(root, **options)


def annotations(document):
    return [each for image in document.images for each in image.annotations]


def boxes(document):
    return [
        (a.image.name, a.label, tuple(round(v, 2) for v in a.box.coords("xyxy")))
        for a in annotations(document)
    ]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffsep=;\r\nMy boxes;;;;;\r\n;;;;;\r\nFileName;CLASS;X Min;Y Min;X Max;Y Max\r\n"
        "a.jpg;cat;20;10;100,5;50\r\n;;;;;\r\n\r\nb.jpg;dog;1;2;30;40",
        CLEAN.replace(",", "\t") + "Drawn in May\t\t\t\t\t\n",
        CLEAN.replace(",", " , ").replace("\n", "\r"),
        CLEAN.replace("100.5", '"100,5"').replace("\nb", "\n# a note\n" + CLEAN[:35] + "b"),
        'image,note,label,x1,y1,x2,y2\na.jpg,"two\nlines, ""q""",cat,20,10,100.5,50\n'
        'b.jpg,5" nail,dog,1,2,30,40\n',
        ",image_id,label,x,y,w,h\n0,a,cat,20,10,80.5,40\n1,b,dog,1,2,29,38\n",
        "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name,width,height\n"
        "cat,20,10,80.5,40,a.jpg,200,100\ndog,1,2,29,38,b.jpg,200,100\n",
        "path,name,cx,cy,w,h\nC:\\d\\a.jpg,cat,.30125,.3,.4025,.4\nb.jpg,dog,.0775,.21,.145,.38\n",
        "/d/a.jpg,20,10,100.5,50,cat\n/d/c.jpg,,,,,\n/d/b.jpg,1,2,30,40,dog\n",
    ],
)
def test_a_table_reads_like_a_clean_one_and_an_edit_can_be_undone(text, tmp_path):
    document = opened(tmp_path, text)
    assert (document.format, boxes(document), document.problems) == ("csv", BOXES, [])
    before, (cat, dog) = tree(tmp_path), annotations(document)
    document.update(cat, box=Box(21.5, 10, 90, 50), label='a; "b", c')
    document.remove(dog)
    document.add(document.images[2], Box(5, 6, 70.25, 80), "dog")
    document.save()
    again = boxview.open_dataset(tmp_path)
    assert (boxes(again), again.problems) == (boxes(document), [])
    while document.undo():
        document.save()
    assert tree(tmp_path) == before


def test_a_save_keeps_the_style_of_a_spreadsheet(tmp_path):
    head = "Boxes;;;;;;\r\nFile;Label;X1;Y1;X2;Y2;Note\r\n"
    document = opened(tmp_path, head + 'a.jpg;"cat";20,50;10;100;50;=A1\r\nb.jpg;dog;1;2;3;4;\r\n')
    cat = annotations(document)[0]
    document.update(cat, box=Box(21.5, 10, 100, 50))
    document.add(cat.image, Box(1, 2.25, 30, 40), "fox")
    document.save()
    rows = (
        'a.jpg;"cat";21,50;10;100;50;=A1\r\na.jpg;"fox";1,00;2,25;30;40;\r\nb.jpg;dog;1;2;3;4;\r\n'
    )
    assert (tmp_path / "boxes.csv").read_bytes() == (head + rows).encode()


@pytest.mark.parametrize(
    ("row", "right"),
    [
        ('a.jpg,cat,20,10,"1,234",50', 1234),
        ("a.jpg;cat;20,5;10;1.234,5;50", 1234.5),
        ("a.jpg;cat;20;10;1.234;50", 1234),
        ("a.jpg;cat;20.5;10;31.234;50", 31.23),
        ("a.jpg;cat;20,500;10,000;31,234;50,000", 31.23),
    ],
)
def test_thousands_are_told_from_decimals(row, right, tmp_path):
    header = CLEAN.partition("\n")[0].replace(",", row[5])
    assert boxes(opened(tmp_path, f"{header}\n{row}\n"))[0][2][2] == right


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("a.jpg,cat,20,5,10,5,100,50", "has 8 cells, not 6"),
        ("a.jpg,cat,20,,100,50", "coordinate is missing"),
        ("a.jpg,cat,20,nan,100,50", "'nan' is not a coordinate"),
        ("a.jpg,,20,10,100,50", "no class"),
        (",cat,20,10,100,50", "names no image"),
        ('a.jpg,"cat,20,10,100,5,0', "cells"),
        ("Total,,2", "coordinate is missing"),
    ],
)
def test_a_bad_row_is_a_problem_with_its_line(row, words, tmp_path):
    document = opened(tmp_path, CLEAN.replace("\nb", f"\n{row}\nb"))
    [problem] = document.problems
    assert (problem.line, boxes(document), len(document.images)) == (3, BOXES, 3)
    assert words in problem.message


def test_limits(tmp_path, monkeypatch):
    document = opened(tmp_path, CLEAN + "a.jpg,cat,x,1,2,3\n" * 1500)
    assert len(document.problems) == 1001 and "500 more rows" in document.problems[-1].message
    monkeypatch.setattr(limits, "LIST_FILE_BYTES", 1000)
    with pytest.raises(BoxviewError, match=r"boxes\.csv.*limit"):
        boxview.open_dataset(tmp_path)


def test_unknown_columns_stop_until_they_are_named(tmp_path):
    text = "Foto,Art,L,O,B,H\na.jpg,cat,20,10,80.5,40\nb.jpg,dog,1,2,29,38\n"
    with pytest.raises(BoxviewError, match=r'perhaps "Foto,Art,L,O,B,H" \(--columns\)'):
        opened(tmp_path, text)
    for columns in ("foto, art, L, O, B, H", [1, 2, 3, 4, 5, 6]):
        assert boxes(boxview.open_dataset(tmp_path, columns=columns, notation="coco")) == BOXES
    with pytest.raises(BoxviewError, match="no column 'X'"):
        boxview.open_dataset(tmp_path, columns="Foto,Art,X,O,B,H")
    write(tmp_path / "a.txt", "0 0.5 0.5 0.1 0.1\n")
    assert boxview.open_dataset(tmp_path).format == "yolo"


def test_x_and_y_from_0_to_1_are_whichever_fits(tmp_path):
    def first(numbers, **options):
        return boxes(opened(tmp_path, f"image,class,x,y,w,h\na.jpg,cat,{numbers}\n", **options))[0]

    assert first("0.1,0.1,0.4,0.4")[2] == (20, 10, 100, 50)
    assert first("0.8,0.8,0.4,0.4")[2] == (120, 60, 200, 100)
    with pytest.raises(BoxviewError, match=r"coco-norm or yolo.*--notation"):
        first("0.3,0.3,0.4,0.4")
    assert first("0.3,0.3,0.4,0.4", notation="yolo")[2] == (20, 10, 100, 50)


def test_retinanet_keeps_its_empty_images_and_its_classes(tmp_path):
    write(tmp_path / "classes.csv", "dog,0\ncat,1\n")
    document = opened(tmp_path, "a.jpg,20,10,100,50,cat\nb.jpg,,,,,\n")
    assert document.classes == ["dog", "cat"]
    document.remove(annotations(document)[0])
    document.add(document.images[1], Box(1.2, 2, 30, 40), "fox")
    document.save()
    assert (tmp_path / "boxes.csv").read_text() == "a.jpg,,,,,\nb.jpg,1,2,30,40,fox\n"
    assert (tmp_path / "classes.csv").read_text() == "dog,0\ncat,1\nfox,2\n"


def test_open_images_codes_flags_and_absent_images(tmp_path):
    write(tmp_path / "class-descriptions-boxable.csv", "/m/01,Cat\n/m/02,Dog\n")
    text = "ImageID,Source,LabelName,Confidence,XMin,XMax,YMin,YMax,IsOccluded,IsGroupOf\n"
    text += "a,xclick,/m/01,1,0.1,0.5,0.2,0.4,-1,1\n"
    text += "".join(f"x{n},xclick,/m/01,1,0.1,0.5,0.2,0.4,0,0\n" for n in range(1001))
    document = opened(tmp_path, text, "validation-annotations-bbox.csv")
    [cat] = annotations(document)
    assert boxes(document) == [("a.jpg", "Cat", (20, 20, 100, 40))] and not document.problems
    assert (cat.attributes, cat.score, cat.image.split) == ({"iscrowd": True}, None, "validation")
    document.update(cat, label="Dog", attributes={"iscrowd": False})
    document.add(document.images[1], Box(0, 0, 100, 100), "Cat")
    document.save()
    wanted = text.replace("/m/01,1,0.1,0.5,0.2,0.4,-1,1", "/m/02,1,0.1,0.5,0.2,0.4,-1,0")
    wanted += "b,boxview,/m/01,1,0.0,0.5,0.0,1.0,0,0\n"
    assert (tmp_path / "validation-annotations-bbox.csv").read_text() == wanted


def test_class_numbers_stay_with_their_classes(tmp_path):
    text = "image,class_name,class_id,x1,y1,x2,y2\na.jpg,cat,7,1,2,3,4\nb.jpg,dog,3,1,2,3,4\n"
    document = opened(tmp_path / "both", text)
    document.rename_class("cat", "lion")
    document.update(annotations(document)[1], label="fox")
    document.save()
    wanted = text.replace("cat", "lion").replace("dog,3", "fox,8")
    assert (tmp_path / "both/boxes.csv").read_text() == wanted
    write(tmp_path / "classes.txt", "dog\ncat\n")
    numbered = CLEAN.replace("cat", "1").replace("dog", "0")
    assert boxes(opened(tmp_path / "one", numbered, names=tmp_path / "classes.txt")) == BOXES


@pytest.mark.parametrize("layout", ["tensorflow", "retinanet", "open-images", None])
def test_no_name_becomes_a_formula(layout, tmp_path):
    picture(tmp_path / "in/=1+1.jpg")
    document = opened(tmp_path / "in", CLEAN)
    for label in ("=cmd|'/c calc'!A0", "+x", "-x", "@x", "'=x", "a;=1"):
        document.add(document.images[0], Box(1, 2, 30, 40), label)
    document.update(document.images[1].annotations[0], box=Box(20, 10, 100, 50))
    root = tmp_path / (layout or "in")
    document.export(root, "csv", layout=layout) if layout else document.save()
    rows = (row for path in root.rglob("*.csv") for row in csv.reader(path.read_text().split("\n")))
    assert not [cell for row in rows for cell in row if re.match(r"(?!-1$)[-=+@]", cell)]
    assert sorted(boxes(boxview.open_dataset(root))) == sorted(boxes(document))


def test_a_scored_table_is_predictions_and_no_rival(tmp_path):
    scored = "image,label,score,x1,y1,x2,y2\na.jpg,cat,0.75,20,10,100,50\n"
    write(tmp_path / "found.csv", scored)
    assert boxes(opened(tmp_path, CLEAN)) == BOXES
    assert [a.score for a in annotations(boxview.open_dataset(tmp_path / "found.csv"))] == [0.75]


def video_table():
    nan = float("nan")
    return pa.table(
        {
            "name": ["seq", "seq", "still"],
            "frame": [1, 2, None],
            "object_id": ["deer-1", "deer-1", None],
            "label": pa.array(["deer", "deer", None]).dictionary_encode(),
            "label_index": [5, 5, None],
            "group": ["train", "train", "val"],
            "mask": [[0.1, 0.1, 0.5, 0.1, 0.3, 0.5, nan, 0.6, 0.6, 0.7, 0.6, 0.7, 0.7], None, None],
            "box2d": [None, [0.3, 0.3, 0.4, 0.4], None],
            "box3d": [[1.0] * 6, None, None],
            "location": [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]],
        }
    )


@pytest.mark.parametrize("extension", ["arrow", "parquet"])
def test_edgefirst_videos_old_polygons_and_other_columns(extension, tmp_path):
    for name in ("seq/seq_001.camera.jpeg", "seq/seq_002.camera.jpeg", "seq/seq_001.radar.png"):
        picture(tmp_path / "d" / name, (200, 100))
    picture(tmp_path / "d/still.png", (200, 100))
    path, table = tmp_path / f"d.{extension}", video_table()
    if extension == "parquet":
        pyarrow.parquet.write_table(table, path)
    else:
        with pa.ipc.new_file(path, table.schema) as writer:
            writer.write_table(table)
    document = boxview.open_dataset(tmp_path)
    outlined, boxed = annotations(document)
    assert [image.split for image in document.images] == ["train", "train", "val"]
    assert (len(outlined.shape.pieces), boxed.attributes) == (2, {"track_id": "deer-1"})
    assert boxes(document)[0] == ("seq_001.camera.jpeg", "deer", (20, 10, 140, 70))
    document.remove(boxed)
    document.rename_class("deer", "elk")
    document.add(document.images[2], Box(0, 0, 100, 50), "fox")
    assert "+name='still', label='fox'" in file_diff(document.storage, document.data, 2)
    document.save()
    read = pyarrow.parquet.read_table if extension == "parquet" else pa.ipc.open_file
    saved = pa.table(read(path) if extension == "parquet" else read(path).read_all())
    columns = ("name", "frame", "label", "label_index", "box3d", "location")
    assert list(zip(*saved.select(columns).to_pydict().values(), strict=True)) == [
        ("seq", 1, "elk", 5, [1.0] * 6, [1.0, 2.0]),
        ("still", None, "fox", 6, None, [5.0, 6.0]),
        ("seq", 2, None, None, None, [3.0, 4.0]),
    ]


def test_arrow_that_is_damaged_or_has_no_pyarrow(tmp_path, monkeypatch):
    write(tmp_path / "d.arrow", b"ARROW1\0\0name box2d")
    with pytest.raises(BoxviewError, match=r"d\.arrow.*no sound Arrow"):
        boxview.open_dataset(tmp_path)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(BoxviewError, match=r"extra “arrow”\. Install it with"):
        boxview.open_dataset(tmp_path)
