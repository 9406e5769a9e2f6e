import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

import boxview
from boxview import Box, BoxviewError
from boxview.formats.codec import Codec
from boxview.formats.codecs.voc.codec import Voc
from tests.samples import boxes_of, make_voc, picture, tree, voc_xml, write

CAT = voc_xml("a.jpg", [("cat", (9, 21, 40, 44))])
RICH = """<?xml version="1.0"?>
<annotation verified='yes'>
  <!-- checked -->
  <object>
    <part><name>head</name><bndbox><xmin>2</xmin><ymin>2</ymin><xmax>3</xmax><ymax>3</ymax></bndbox></part>
    <name> R&amp;D </name>
    <bndbox>
      <xmin>9.0</xmin>
      <xmax>40.0</xmax>
      <ymin>21.5</ymin>
      <ymax>44.0</ymax>
    </bndbox>
    <difficult/>
    <attributes><attribute><name>colour</name><value>red</value></attribute></attributes>
  </object>
</annotation>"""


def opened(root, xml, **options):
    picture(root / "a.jpg")
    write(root / "a.xml", xml)
    return boxview.open_dataset(root, **options)


def saved(document):
    document.save()
    return document.images[0].path.with_suffix(".xml").read_bytes()


def first(document):
    return document.images[0].annotations[0]


@pytest.mark.parametrize(
    ("origin", "edges"),
    [(None, (8, 20, 40, 44)), (0, (9, 21, 40, 44)), ("shifted", (8, 20, 39, 43))],
)
def test_origins_are_read_and_written_back(origin, edges, tmp_path):
    document = opened(tmp_path, CAT, voc_origin=origin)
    assert first(document).box == Box(*edges)
    document.update(first(document), box=Box(edges[0] + 2.2, *edges[1:]))
    assert saved(document).decode() == CAT.replace(">9<", ">11<")


def test_a_minimum_of_0_shows_the_origin_and_no_edit_flips_it(tmp_path):
    document = opened(tmp_path, CAT.replace(">9<", ">0<"))
    assert document.source.reading.description == "Pascal VOC, corners from 0"
    document.update(first(document), box=Box(5, 21, 40, 44))
    document.save()
    assert first(boxview.open_dataset(tmp_path)).box == Box(5, 21, 40, 44)


def test_parts_comments_and_order_stay(tmp_path):
    document = opened(tmp_path, RICH)
    annotation = first(document)
    assert boxes_of(document) == {"a.jpg": [("R&D", (8, 20.5, 40, 44))]}
    assert annotation.attributes == {"difficult": False, "colour": "red"}
    changes = {"difficult": True, "occluded": True, "colour": "<blue>"}
    document.update(annotation, box=Box(8, 20.5, 50, 44), label="a<b", attributes=changes)
    assert saved(document).decode() == (
        RICH.replace("R&amp;D", "a&lt;b")
        .replace("40.0", "50.0")
        .replace("<difficult/>", "<difficult>1</difficult>")
        .replace(">red<", ">&lt;blue&gt;<")
        .replace("</attributes>", "</attributes>\n    <occluded>1</occluded>")
    )
    assert first(boxview.open_dataset(tmp_path)).attributes == changes


@pytest.mark.parametrize(
    "style",
    [
        lambda x: x,
        lambda x: x.replace("\n", "\r\n").replace("\t", "  "),
        lambda x: x.replace("\n", "").replace("\t", ""),
    ],
)
def test_a_new_object_looks_like_its_neighbour(style, tmp_path):
    document = opened(tmp_path, style(CAT))
    document.add(document.images[0], Box(0, 0, 5, 6), "dog")
    dog = ("dog", (1, 1, 5, 6))
    assert saved(document).decode() == style(voc_xml("a.jpg", [("cat", (9, 21, 40, 44)), dog]))
    document.remove(first(document))
    assert saved(document).decode() == style(voc_xml("a.jpg", [dog]))


@pytest.mark.parametrize(
    ("name", "declared", "encoding"),
    [
        ("汽车", "GBK", "gbk"),
        ("汽车", None, "gbk"),
        ("vélo", "ISO-8859-1", "latin-1"),
        ("猫", "UTF-16", "utf-16"),
        ("cat", "Shift_JIS", "ascii"),
        ("vélo", "UTF-8", "cp1252"),
    ],
)
def test_encodings_are_kept(name, declared, encoding, tmp_path):
    head = f'<?xml version="1.0" encoding="{declared}"?>\n' if declared else ""
    xml = head + CAT.replace(">cat<", f">{name}<")
    named = encoding if declared in (None, "UTF-8") else None
    document = opened(tmp_path, xml.encode(encoding), encoding=named)
    assert document.classes == [name]
    document.update(first(document), box=Box(9, 20, 40, 44))
    assert saved(document) == xml.replace(">9<", ">10<").encode(encoding)
    document.update(first(document), label="🐈 Ж")
    if declared not in (None, "UTF-8"):
        assert etree.fromstring(saved(document)).findtext("object/name") == "🐈 Ж"
    saved(document)
    assert first(boxview.open_dataset(tmp_path)).label == "🐈 Ж"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (">9<", ">x<", "<xmin> holds 'x'"),
        ("<ymax>44</ymax>", "", "no <ymax>"),
        (">cat<", "><", "<name> is empty"),
    ],
)
def test_a_bad_object_is_named_and_left_alone(old, new, cause, tmp_path):
    xml = voc_xml("a.jpg", [("cat", (9, 21, 40, 44)), ("dog", (2, 2, 5, 5))]).replace(old, new)
    document = opened(tmp_path, xml)
    [problem] = document.problems
    assert (problem.kind, problem.line, cause in problem.message) == ("bad-row", 8, True)
    document.update(first(document), label="pup")
    assert saved(document).decode() == xml.replace("dog", "pup")


@pytest.mark.parametrize(
    ("xml", "cause"),
    [
        (CAT[:-30], "not valid XML"),
        ("", "empty"),
        ('<!DOCTYPE a [<!ENTITY e SYSTEM "secret.txt">]>' + CAT.replace("cat", "&e;"), "entities"),
        ("<annotation>" + "<a>" * 500, "Excessive depth"),
        ("<svg/>", "its root is <svg>"),
    ],
)
def test_a_bad_file_is_named_locked_and_the_rest_opens(xml, cause, tmp_path):
    write(make_voc(tmp_path) / "Annotations/a1.xml", xml)
    document = boxview.open_dataset(tmp_path)
    [problem] = document.problems
    assert (problem.kind, problem.image, cause in problem.message) == ("bad-file", "a1.jpg", True)
    assert [len(image.annotations) for image in document.images] == [0, 1, 0, 3]
    with pytest.raises(BoxviewError, match="cannot be edited"):
        document.add(document.images[0], Box(1, 1, 5, 5), "car")


def test_background_keeps_its_place_in_the_list_of_names(tmp_path):
    path = write(make_voc(tmp_path) / "labelmap.txt", "car\nbus\nbackground\nperson\n")
    document = boxview.open_dataset(tmp_path)
    document.rename_class("bus", "coach")
    document.add(document.images[0], Box(1, 1, 5, 5), "tram")
    document.save()
    assert path.read_text() == "car\ncoach\nbackground\nperson\ntram\n"


def test_the_labelmap_stays_in_step_and_keeps_its_colours(tmp_path):
    root = make_voc(tmp_path)
    path = write(
        root / "labelmap.txt", "# c\nbackground:0,0,0::\ncar:1,1,1::\nbus:2,2,2::\nperson:3,3,3::\n"
    )
    document = boxview.open_dataset(root)
    document.rename_class("car", "bus")
    document.rename_class("person", "walker")
    document.save()
    assert path.read_text() == "# c\nbackground:0,0,0::\nbus:2,2,2::\nwalker:3,3,3::\n"


def meaning(columns):
    numbers = (columns.entry, columns.record, columns.edges, columns.kind)
    names = [columns.names[-1 - label] for label in columns.label]
    attributes = [columns.attribute_sets[index] for index in columns.attributes]
    rows = sorted(zip(*(each.tolist() for each in numbers), names, attributes, strict=True))
    return rows, columns.sizes.tolist(), columns.bad_records, columns.bad_files


pieces = st.sampled_from(
    [
        "<",
        ">",
        "&",
        "&amp;",
        " ",
        "x",
        "\r\n",
        "]]>",
        "\x01",
        "é",
        "<!-- -->",
        "<a/>",
        "1,5",
        "\uffff",
    ]
)


@given(st.lists(st.tuples(st.integers(0, len(CAT)), pieces), max_size=6), st.booleans())
def test_the_fast_path_equals_the_careful_one(insertions, declared):
    head = '<?xml version="1.0"?>\n' * declared
    texts = [
        (head + CAT).encode(),
        *((head + CAT[:at] + new + CAT[at:]).encode() for at, new in insertions),
    ]
    assert meaning(Voc().decode_many(texts)) == meaning(Codec.decode_many(Voc(), texts))


def test_a_stray_decimal_corner_does_not_make_a_dataset_decimal(tmp_path):
    write(tmp_path / "b.xml", CAT.replace(">21<", ">21.700001<"))
    picture(tmp_path / "b.jpg")
    document = opened(tmp_path, CAT)
    document.add(document.images[0], Box(0.4, 0.2, 5.3, 5.6), "dog")
    assert saved(document).decode() == voc_xml(
        "a.jpg", [("cat", (9, 21, 40, 44)), ("dog", (1, 1, 5, 6))]
    )


def test_a_list_of_images_keeps_the_end_of_each_line(tmp_path):
    path = write(make_voc(tmp_path) / "ImageSets/Main/train.txt", "a1\r\na2\na10\n")
    document = boxview.open_dataset(tmp_path)
    document.set_split(document.images[-1], "train")
    document.save()
    assert path.read_bytes() == b"a1\r\na2\na10\nb1\r\n"


def test_a_name_that_a_lists_code_page_lacks_is_refused(tmp_path):
    root = make_voc(tmp_path / "in")
    write(root / "ImageSets/Main/train.txt", "a1\ncafé\n".encode("cp1252"))
    before, document = tree(root), boxview.open_dataset(root, encoding="cp1252")
    document.add_images(picture(tmp_path / "猫.jpg"), "train")
    with pytest.raises(BoxviewError, match="cp1252, which cannot hold “猫”"):
        document.save()
    assert tree(root) == before
