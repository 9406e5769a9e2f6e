"""One small label file for each format and each shape that it holds, as its own tools write it.

Each is about a.jpg, of 200 × 100 pixels, and holds a cat of that shape and a dog of the same.
"""

import base64
import io
import json
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from PIL import Image
from pycocotools import mask as coco_mask

from boxview import Box, Mask, OrientedBox, Polygon
from boxview.model.shapes import Figure, Kind

SIZE = (200, 100)
PIXELS = np.zeros(SIZE[::-1], dtype=bool)
PIXELS[10:50, 20:60] = PIXELS[30:50, 60:100] = True
TRIANGLE = [[20, 10], [100, 10], [60, 50]]
CORNERS = [[40, 10], [100, 40], [90, 60], [30, 30]]
KEYPOINTS = ((30, 20, 2), (90, 40, 2))
SHAPES = {
    Kind.BOX: Box(20, 10, 100, 50),
    Kind.POSE: Box(20, 10, 100, 50),
    Kind.POLYGON: Polygon(TRIANGLE),
    Kind.ORIENTED: OrientedBox.from_corners(CORNERS),
    Kind.MASK: Mask(PIXELS),
    Kind.FIGURE: Figure("circle", [(60, 30), (80, 30)]),
}


class Specimen(NamedTuple):
    path: str  # of the label file
    records: dict  # by kind: a function from a class's number and name to a record
    file: object  # from a list of records to the text
    bad: object  # a record that cannot be read
    others: dict = {}  # further files


def _png():
    Image.fromarray(PIXELS[10:50, 20:100]).save(file := io.BytesIO(), "PNG")
    return base64.b64encode(file.getvalue()).decode()


def _runs():
    counts = coco_mask.encode(np.asfortranarray(PIXELS, dtype=np.uint8))["counts"]
    return {"size": [100, 200], "counts": counts.decode()}


def _voc(more=""):
    box = "<xmin>21</xmin><ymin>11</ymin><xmax>100</xmax><ymax>50</ymax>"
    return lambda _, name: f"<object><name>{name}</name><bndbox>{box}</bndbox>{more}</object>"


def _coco(area, **more):
    box = {"bbox": [20, 10, 80, 40], "area": area, "iscrowd": 0}
    return lambda n, _: {"id": n + 1, "image_id": 9, "category_id": n + 4, **box, **more}


def _labelme(kind, points, *parts, **more):
    def shapes(number, name):
        group = {"group_id": number if parts else None, "flags": {}}
        own = {"label": name, "points": points, "shape_type": kind, **group, **more}
        return [
            own,
            *({"label": n, "points": [p], "shape_type": "point", **group} for n, p in parts),
        ]

    return shapes


def _edgefirst(**more):
    box = {"box2d": [0.3, 0.3, 0.4, 0.4], "polygon": None, "mask": None, "degradation": "low"}
    return lambda n, name: {"name": "a", "label": name, "label_index": n + 4, **box, **more}


def _arrow(rows):
    floats, word = pa.float32(), pa.dictionary(pa.uint8(), pa.string())
    types = {"name": pa.string_view(), "label": word, "label_index": pa.uint64()}
    types |= {"box2d": pa.list_(floats, 4), "polygon": pa.large_list(pa.large_list(floats))}
    types |= {"mask": pa.binary_view(), "degradation": word}
    # Older pyarrow builds only signed indices.
    signed = dict.fromkeys(("label", "degradation"), pa.dictionary(pa.int8(), pa.string()))
    table = pa.Table.from_pylist(rows, pa.schema(types | signed)).cast(pa.schema(types))
    with pa.ipc.new_file(file := io.BytesIO(), table.schema) as writer:
        writer.write_table(table)
    return file.getvalue()


def _whole_png():
    Image.fromarray(PIXELS).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def _cvat(tag, numbers, more=""):
    return lambda n, name: (
        f'<{tag} label="{name}" occluded="0" {numbers}/>'.format(n=n + 1)
        + (more.format(n=n + 1, name=name))
    )


def _result(kind, value, *points):
    def results(number, name):
        about = {"from_name": "f", "to_name": "i", "original_width": 200, "original_height": 100}
        own = {"id": f"r{number}", "type": f"{kind}labels", **about}
        return [
            {**own, "value": {**value, f"{kind}labels": [name]}},
            *(
                own
                | {"id": f"r{number}{n}", "type": "keypointlabels", "parentID": own["id"]}
                | {"value": {"x": x, "y": y, "width": 0.3, "keypointlabels": [n]}}
                for n, x, y in points
            ),
        ]

    return results


def _region(**shape):
    return lambda _, name: {"shape_attributes": shape, "region_attributes": {"kind": name}}


def _lines(*values):
    return "".join(json.dumps(value) + "\n" for value in values)


def _ndjson(rows):
    key = {5: "boxes", 7: "segments", 9: "obb", 11: "pose"}[len(rows[0]) if rows[1:] else 5]
    task = {"boxes": "detect", "segments": "segment"}.get(key, key)
    image = {"file": "a.jpg", "url": "https://example.com/a?key=1", "width": 200, "height": 100}
    return _lines(
        {"type": "dataset", "task": task, "class_names": {"0": "cat", "1": "dog"}},
        {"type": "image", **image, "split": "train", "annotations": {key: rows}},
    )


_CVAT_BOX = 'xtl="20.00" ytl="10.00" xbr="100.00" ybr="50.00"'
_PERCENT = {"x": 10, "y": 10, "width": 40, "height": 40, "rotation": 0}
_TURN, _LONG, _SHORT = 26.565051, 67.082039, 22.36068  # the angle and sides of CORNERS

SPECIMENS = {
    "kitti": Specimen(
        "label_2/a.txt",
        {
            Kind.BOX: lambda _, name: (
                f"{name} 0.00 0 1.66 20.00 10.00 100.00 50.00 1.82 0.80 0.86 -1.22 1.32 22.65 1.60"
            )
        },
        "\n".join,
        "cat 0.00 0 1.66 20.00 x 100.00 50.00 1.82 0.80 0.86 -1.22 1.32 22.65 1.60",
    ),
    "dota": Specimen(
        "labelTxt/a.txt",
        {Kind.ORIENTED: lambda _, name: f"40 10 100 40 90 60 30 30 {name} 0"},
        lambda rows: "\r\n".join(["imagesource:GoogleEarth", "gsd:0.14", *rows, ""]),
        "40 10 100 40 90 60 30 cat 0",
    ),
    "visdrone": Specimen(
        "annotations/a.txt",
        {Kind.BOX: lambda n, _: f"20,10,80,40,1,{n + 1},0,1,"},
        "\n".join,
        "20,10,80,40,1,1.5,0,0",
        {"classes.txt": "cat\ndog\n"},
    ),
    "mot": Specimen(
        "gt/gt.txt",
        {Kind.BOX: lambda n, _: f"1,{n + 1},20,10,80,40,1,{n + 1},0.86"},
        "\n".join,
        "1,3,20,x,80,40,1,1,1",
        {"gt/labels.txt": "cat\ndog\n"},
    ),
    "csv": Specimen(
        "_annotations.csv",
        {Kind.BOX: lambda _, name: f"a.jpg,200,100,{name},20,10,100,50"},
        lambda rows: "\n".join(["filename,width,height,class,xmin,ymin,xmax,ymax", *rows]),
        "a.jpg,200,100,cat,20,x,100,50",
    ),
    "edgefirst": Specimen(
        "a.arrow",
        {
            Kind.BOX: _edgefirst(),
            Kind.POLYGON: _edgefirst(polygon=[[0.1, 0.1, 0.5, 0.1, 0.3, 0.5]]),
            Kind.MASK: _edgefirst(mask=_whole_png()),
        },
        _arrow,
        {"name": "a", "box2d": [0.3, 0.3, 0.4, 0.4]},
    ),
    "yolo": Specimen(
        "a.txt",
        {
            Kind.BOX: lambda n, _: f"{n} 0.3 0.3 0.4 0.4",
            Kind.POLYGON: lambda n, _: f"{n} 0.1 0.1 0.5 0.1 0.3 0.5",
            Kind.ORIENTED: lambda n, _: f"{n} 0.2 0.1 0.5 0.4 0.45 0.6 0.15 0.3",
            Kind.POSE: lambda n, _: f"{n} 0.3 0.3 0.4 0.4 0.15 0.2 2 0.45 0.4 2",
        },
        "\n".join,
        "0 0.5 x 0.1 0.1",
        {"classes.txt": "cat\ndog\n"},
    ),
    "voc": Specimen(
        "a.xml",
        {
            Kind.BOX: _voc(),
            Kind.POLYGON: _voc(
                "<polygon><x1>21</x1><y1>11</y1><x2>101</x2><y2>11</y2>"
                "<x3>61</x3><y3>51</y3></polygon>"
            ),
            Kind.ORIENTED: lambda _, name: (
                f"<object><type>robndbox</type><name>{name}</name><robndbox><cx>65.0</cx>"
                "<cy>35.0</cy><w>67.082</w><h>22.3607</h><angle>0.463648</angle></robndbox></object>"
            ),
        },
        lambda records: "<annotation>\n  " + "\n  ".join(records) + "\n</annotation>",
        "<object><name>cat</name></object>",
    ),
    "coco": Specimen(
        "labels.json",
        {
            Kind.BOX: _coco(3200),
            Kind.POLYGON: _coco(1600, segmentation=[[20, 10, 100, 10, 60, 50]]),
            Kind.ORIENTED: _coco(
                1500,
                bbox=[30, 10, 70, 50],
                segmentation=[np.ravel(CORNERS).tolist()],
                attributes={"oriented": True},
            ),
            Kind.POSE: _coco(3200, keypoints=[30, 20, 2, 90, 40, 2], num_keypoints=2),
            Kind.MASK: _coco(2400, segmentation=_runs()),
        },
        lambda records: json.dumps(
            {
                "images": [{"id": 9, "file_name": "a.jpg", "width": 200, "height": 100}],
                "annotations": records,
                "categories": [{"id": 4, "name": "cat"}, {"id": 5, "name": "dog"}],
            }
        ),
        {"id": 7, "image_id": 9, "category_id": 4, "bbox": [1, 2]},
    ),
    "labelme": Specimen(
        "a.json",
        {
            Kind.BOX: _labelme("rectangle", [[100.0, 10.0], [20.0, 50.0]]),
            Kind.POLYGON: _labelme("polygon", TRIANGLE),
            Kind.ORIENTED: _labelme("oriented_rectangle", CORNERS),
            Kind.POSE: _labelme(
                "rectangle", [[20, 10], [100, 50]], ("eye", [30, 20]), ("tail", [90, 40])
            ),
            Kind.MASK: _labelme("mask", [[20, 10], [99, 49]], mask=_png()),
            Kind.FIGURE: _labelme("circle", [[60, 30], [80, 30]]),
        },
        lambda records: json.dumps(
            {
                "version": "5.2.1",
                "shapes": [shape for shapes in records for shape in shapes],
                "imagePath": "a.jpg",
                "imageHeight": 100,
                "imageWidth": 200,
            },
            indent=2,
        ),
        [{"label": "cat", "points": [[1, "x"]], "shape_type": "rectangle"}],
    ),
    "cvat": Specimen(
        "annotations.xml",
        {
            Kind.BOX: _cvat("box", _CVAT_BOX),
            Kind.POLYGON: _cvat("polygon", 'points="20.00,10.00;100.00,10.00;60.00,50.00"'),
            Kind.ORIENTED: _cvat(
                "box", 'xtl="31.459" ytl="23.82" xbr="98.541" ybr="46.18" rotation="26.565"'
            ),
            Kind.POSE: _cvat(
                "box",
                _CVAT_BOX + ' group_id="{n}"',
                '<skeleton label="{name}" group_id="{n}">'
                '<points label="eye" outside="0" occluded="0" points="30.00,20.00"/>'
                '<points label="tail" outside="0" occluded="0" points="90.00,40.00"/></skeleton>',
            ),
            Kind.MASK: _cvat(
                "mask", f'rle="0, {"40, " * 40}1600" left="20" top="10" width="80" height="40"'
            ),
            Kind.FIGURE: _cvat("ellipse", 'cx="60.00" cy="30.00" rx="20.00" ry="20.00"'),
        },
        lambda records: (
            "<annotations>\n  <version>1.1</version>\n"
            '  <image id="0" name="a.jpg" width="200" height="100">\n    '
            + "\n    ".join(records)
            + "\n  </image>\n</annotations>"
        ),
        '<box label="cat" xtl="1"/>',
    ),
    "label-studio": Specimen(
        "export.json",
        {
            Kind.BOX: _result("rectangle", _PERCENT),
            Kind.POLYGON: _result("polygon", {"points": [[10, 10], [50, 10], [30, 50]]}),
            Kind.ORIENTED: _result(
                "rectangle",
                {"x": 20, "y": 10, "width": _LONG / 2, "height": _SHORT, "rotation": _TURN},
            ),
            Kind.POSE: _result("rectangle", _PERCENT, ("eye", 15, 20), ("tail", 45, 40)),
            Kind.FIGURE: _result("ellipse", {"x": 30, "y": 30, "radiusX": 10, "radiusY": 20}),
        },
        lambda records: json.dumps(
            [
                {
                    "id": 1,
                    "data": {"photo": "/data/upload/3/0a1b2c3d-a.jpg"},
                    "annotations": [{"result": [each for own in records for each in own]}],
                }
            ]
        ),
        [{"id": "x", "type": "rectanglelabels", "value": {"rectanglelabels": ["cat"]}}],
    ),
    "createml": Specimen(
        "_annotations.createml.json",
        {
            Kind.BOX: lambda _, name: {
                "label": name,
                "coordinates": {"x": 60, "y": 30, "width": 80, "height": 40},
            }
        },
        lambda records: json.dumps([{"image": "a.jpg", "annotations": records}]),
        {"label": "cat", "coordinates": {"x": 1}},
    ),
    "huggingface": Specimen(
        "metadata.jsonl",
        {Kind.BOX: lambda n, _: ([20, 10, 80, 40], n)},
        lambda records: _lines(
            {
                "file_name": "a.jpg",
                "objects": {"bbox": [r[0] for r in records], "category": [r[1] for r in records]},
            }
        ),
        ([1, 2], 0),
        {"classes.txt": "cat\ndog\n"},
    ),
    "ndjson": Specimen(
        "pets.ndjson",
        {
            Kind.BOX: lambda n, _: [n, 0.3, 0.3, 0.4, 0.4],
            Kind.POLYGON: lambda n, _: [n, 0.1, 0.1, 0.5, 0.1, 0.3, 0.5],
            Kind.ORIENTED: lambda n, _: [n, 0.2, 0.1, 0.5, 0.4, 0.45, 0.6, 0.15, 0.3],
            Kind.POSE: lambda n, _: [n, 0.3, 0.3, 0.4, 0.4, 0.15, 0.2, 2, 0.45, 0.4, 2],
        },
        _ndjson,
        [0, 0.5, "x", 0.1, 0.1],
    ),
    "via": Specimen(
        "via_region_data.json",
        {
            Kind.BOX: _region(name="rect", x=20, y=10, width=80, height=40),
            Kind.POLYGON: _region(
                name="polygon", all_points_x=[20, 100, 60], all_points_y=[10, 10, 50]
            ),
            Kind.FIGURE: _region(name="circle", cx=60, cy=30, r=20),
        },
        lambda records: json.dumps({"a.jpg9": {"filename": "a.jpg", "regions": records}}),
        {"shape_attributes": {"name": "rect"}},
    ),
}
