import re
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

import boxview
from boxview import Box
from boxview.imaging import header
from boxview.imaging.decode import decode
from boxview.imaging.header import read_header, upright_points
from boxview.imaging.unreadable import UnreadableImage
from tests.samples import picture, voc_xml, write

FORMATS = ["JPEG", "PNG", "WEBP", "BMP", "TIFF", "AVIF"]
NOISE = Image.fromarray(np.random.default_rng(0).integers(0, 255, (64, 96, 3), dtype=np.uint8))


def stored(tmp_path, image, kind, **options):
    """The extension is wrong for all but one kind."""
    image.save(tmp_path / "a.jpg", kind, **options)
    return str(tmp_path / "a.jpg")


def png(width, height, depth, rows):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [
        *((kind, mode, {}) for kind in FORMATS for mode in ("RGB", "L")),
        *((kind, "RGBA", {}) for kind in ("PNG", "WEBP", "TIFF", "AVIF")),
        *((kind, "P", {}) for kind in ("PNG", "BMP", "TIFF")),
        ("JPEG", "CMYK", {}),
        ("TIFF", "CMYK", {"compression": "tiff_lzw"}),
        ("JPEG", "RGB", {"progressive": True, "icc_profile": bytes(200_000)}),
        ("PNG", "LA", {}),
        ("WEBP", "RGB", {"lossless": True}),
        ("WEBP", "RGB", {"xmp": b"<x/>"}),
    ],
)
def test_the_content_decides_and_every_mode_becomes_rgb(kind, mode, options, tmp_path):
    path = stored(tmp_path, Image.new("RGB", (37, 21), (204,) * 3).convert(mode), kind, **options)
    assert read_header(path) == (37, 21, 1)
    shown = decode(path)
    assert (shown.mode, shown.size) == ("RGB", (37, 21))
    assert shown.getpixel((5, 5)) == pytest.approx((204,) * 3, abs=3)


def test_clear_pixels_lie_on_grey(tmp_path):
    path = stored(tmp_path, Image.new("RGBA", (4, 4), (255, 0, 0, 0)), "PNG")
    assert decode(path).getpixel((0, 0)) == (128, 128, 128)


@pytest.mark.parametrize(("kind", "dtype"), [("PNG", "u2"), ("TIFF", ">u2"), ("TIFF", "f4")])
def test_deep_grey_is_visible_despite_a_hot_pixel(kind, dtype, tmp_path):
    values = np.tile(np.linspace(7000, 7255, 100), (100, 1)).astype(dtype)
    values[0, 0] = 65535
    shown = np.asarray(decode(stored(tmp_path, Image.fromarray(values), kind)))
    assert shown[50, [0, 50, 99], 0].tolist() == pytest.approx([0, 128, 255], abs=2)


def test_deep_colour_from_a_12_bit_sensor_is_visible(tmp_path):
    row = b"\0" + struct.pack(">6H", 4095, 0, 0, 0, 0, 0)
    assert decode(str(write(tmp_path / "a.png", png(2, 1, 16, row)))).getpixel((0, 0)) == (
        255,
        0,
        0,
    )


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
def test_every_orientation_upright_and_stored(kind, tmp_path):
    source = Image.new("RGB", (40, 24))
    source.paste("white", (0, 0, 16, 8))
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        path = stored(tmp_path, source, kind, exif=exif)
        assert read_header(path) == (40, 24, orientation)
        with Image.open(path) as image:
            assert np.array_equal(decode(path, orientation), ImageOps.exif_transpose(image))
        for shown in (1, orientation):
            corners = np.sort(upright_points(np.array([[0, 0], [16, 8]]), (40, 24), shown), axis=0)
            white = decode(path, shown).convert("L").point(lambda value: value // 128)
            assert white.getbbox() == tuple(corners.ravel())


@pytest.mark.parametrize("mode", ["L", "I;16", "RGBA", "CMYK"])
def test_a_rotated_uncompressed_tiff_is_not_scrambled(mode, tmp_path):
    source, exif = NOISE.convert("L").convert(mode), Image.Exif()
    plain = decode(stored(tmp_path, source, "TIFF"))
    exif[0x0112] = 6
    path = stored(tmp_path, source, "TIFF", exif=exif)
    assert np.array_equal(decode(path), plain)
    assert np.array_equal(decode(path, 6), plain.transpose(Image.Transpose.ROTATE_270))


@pytest.mark.parametrize("name", ["a.jpg", "a.tif"])
@pytest.mark.parametrize(
    ("declared", "exif", "size", "notice"),
    [
        ((48, 64), None, (48, 64), "is applied"),
        ((0, 0), None, (48, 64), "is applied"),
        ((64, 48), None, (64, 48), "is ignored"),
        ((64, 48), "upright", (48, 64), "is applied"),
        ((48, 64), "stored", (64, 48), "is ignored"),
    ],
)
def test_a_declared_size_tells_the_frame(name, declared, exif, size, notice, tmp_path):
    picture(tmp_path / name, (64, 48), orientation=6)
    write(tmp_path / "a.xml", voc_xml(name, [("cat", (1, 1, 9, 9))], declared))
    document = boxview.open_dataset(tmp_path, exif=exif)
    assert (document.images[0].size, notice in document.notices[0]) == (size, True)
    assert document.images[0].annotations[0].box == Box(0, 0, 9, 9)


@pytest.mark.parametrize("kind", FORMATS)
def test_a_truncated_file_is_named_so(kind, tmp_path):
    path = stored(tmp_path, NOISE, kind)
    whole = (tmp_path / "a.jpg").read_bytes()
    write(tmp_path / "a.jpg", whole[: len(whole) // 2])
    with pytest.raises(UnreadableImage, match="damaged"):
        decode(path)


def test_a_jpeg_that_lacks_only_its_end_mark_is_whole(tmp_path):
    path = stored(tmp_path, NOISE, "JPEG")
    expected = decode(path)
    write(tmp_path / "a.jpg", (tmp_path / "a.jpg").read_bytes()[:-2])
    assert np.array_equal(decode(path), expected)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"<html>404</html>", "not a kind of image"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "HEIC"),
        (png(100_000, 100_000, 8, b""), "limit"),
        (b"P6 100000 100000 255\n", "limit"),
    ],
)
def test_an_unreadable_image_keeps_its_boxes(content, cause, tmp_path):
    path = write(tmp_path / "a.jpg", content)
    write(tmp_path / "a.txt", "0 .5 .5 .1 .1\n")
    document = boxview.open_dataset(tmp_path)
    [problem] = document.problems
    assert (problem.kind, cause in problem.message) == ("unreadable-image", True)
    assert len(document.images[0].annotations) == 1
    with pytest.raises(UnreadableImage):
        decode(str(path))


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.sampled_from(FORMATS[:5]), st.integers(0, 200), st.binary(min_size=1, max_size=2))
def test_a_damaged_header_gives_pillows_size_or_a_cause(tmp_path, kind, at, junk):
    path = stored(tmp_path, NOISE, kind)
    whole = (tmp_path / "a.jpg").read_bytes()
    write(tmp_path / "a.jpg", whole[:at] + junk + whole[at + len(junk) :])
    try:
        width, height, _ = read_header(path)
        assert width * height > 10**6 or decode(path).size == (width, height)
    except UnreadableImage as error:
        assert str(error)


@given(st.integers(2, 180), st.binary(max_size=2), st.integers(2, 1200), st.booleans())
def test_skipping_a_jpegs_usual_start_equals_walking_it(tmp_path, at, junk, length, with_exif):
    exif = Image.Exif()
    exif[0x0112] = 6
    path = stored(tmp_path, NOISE, "JPEG", **({"exif": exif} if with_exif else {}))
    whole = (tmp_path / "a.jpg").read_bytes()
    write(tmp_path / "a.jpg", (whole[:at] + junk + whole[at + len(junk) :])[:length])

    def outcome():
        try:
            return read_header(path)
        except UnreadableImage as error:
            return str(error)

    quick = outcome()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(header, "_USUAL_START", re.compile(rb".."))
        assert outcome() == quick


@pytest.mark.parametrize("side", [8, 400])  # one chunk of pixels, and several
@pytest.mark.parametrize("padding", [0, 70_000])
def test_exif_after_a_pngs_pixels_is_heeded(tmp_path, side, padding):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    path, exif = tmp_path / "a.png", Image.Exif()
    exif[0x0112] = 6
    Image.frombytes("RGB", (side, 300), np.random.default_rng(0).bytes(side * 900)).save(path)
    assert read_header(str(path)) == (side, 300, 1)
    late = chunk(b"eXIf" + exif.tobytes()[6:]) + chunk(b"tEXta\0" + b"x" * padding)
    write(path, path.read_bytes()[:-12] + late + path.read_bytes()[-12:])
    assert read_header(str(path)) == (side, 300, 6)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "BMP", "TIFF"])
def test_the_callers_limit_on_pixels_is_neither_heeded_nor_changed(tmp_path, monkeypatch, kind):
    NOISE.save(tmp_path / "a", kind)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert decode(str(tmp_path / "a")).size == NOISE.size and Image.MAX_IMAGE_PIXELS == 100
