"""An image's size and EXIF orientation, from as few bytes as possible."""

from __future__ import annotations

import os
import re
import struct

import numpy as np

from boxview.imaging.unreadable import UnreadableImage, check_pixels
from boxview.model.arrays import Floats
from boxview.model.errors import cause

_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)
_WINDOW = 1024
_PNG_END = 12  # bytes of the last chunk
_ORIENTATION_TAG = 0x0112
_WEBP_HAS_EXIF = 0x08
_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
# JFIF's segment and the quantization tables, at their usual lengths: skipped in one step.
_USUAL_START = re.compile(
    rb"..(?:\xff\xe0\0\x10.{14}|\xff\xdb\0(?:\x43.{65}|\x84.{130}))*", re.DOTALL
)

Header = tuple[int, int, int]  # stored width, stored height, orientation


def read_header(path: str, opened: dict[str, os.stat_result] | None = None) -> Header:
    """Raise FileNotFoundError or UnreadableImage. The content decides, not the extension.

    The file's status is noted in opened.
    """
    try:
        descriptor = os.open(path, _FLAGS)
        try:
            if opened is not None:
                opened[path] = os.fstat(descriptor)
            start = os.read(descriptor, _WINDOW)
            header = None
            if start.startswith(b"\xff\xd8"):
                header = _jpeg(descriptor, start)
            elif start.startswith(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"):
                header = _png(descriptor, start)
            elif start.startswith(b"RIFF") and start[8:12] == b"WEBP" and len(start) >= 30:
                header = _webp(start)
        finally:
            os.close(descriptor)
    except (FileNotFoundError, NotADirectoryError):
        raise FileNotFoundError(path) from None
    except (OSError, ValueError) as error:
        raise UnreadableImage(cause(error)) from error
    if not start:
        raise UnreadableImage("the file is empty")
    if header is None or not header[0] or not header[1]:
        header = _through_pillow(path)
    check_pixels(header[0], header[1])
    return header


def _read_at(descriptor: int, position: int, count: int) -> bytes:
    os.lseek(descriptor, position, os.SEEK_SET)
    return os.read(descriptor, count)


def _jpeg(descriptor: int, window: bytes) -> Header | None:
    usual = _USUAL_START.match(window)
    origin, at, orientation = 0, usual.end() if usual else 2, 0
    while True:
        if at + 10 > len(window):
            origin += at
            window, at = _read_at(descriptor, origin, _WINDOW), 0
            if len(window) < 10:
                return None
        marker = window[at + 1]
        length = window[at + 2] << 8 | window[at + 3]
        if window[at] != 0xFF or not 0xC0 <= marker < 0xFF or marker == 0xDA:
            return None
        if marker in _FRAME_MARKERS:
            height, width = struct.unpack_from(">HH", window, at + 5)
            return width, height, orientation or 1
        if marker == 0xE1 and not orientation and window[at + 4 : at + 10] == b"Exif\0\0":
            orientation = _orientation(_read_at(descriptor, origin + at + 10, max(length - 8, 0)))
        at += 2 + length


def _png(descriptor: int, start: bytes) -> Header | None:
    if len(start) < 33:
        return None
    width, height = struct.unpack_from(">II", start, 16)
    position, has_pixels = 33, False
    while len(chunk := start[position : position + 8]) == 8 or (
        len(chunk := _read_at(descriptor, position, 8)) == 8
    ):
        length, kind = struct.unpack(">I4s", chunk)
        if kind == b"eXIf":
            exif = _read_at(descriptor, position + 8, min(length, 1 << 16))
            return width, height, _orientation(exif.removeprefix(b"Exif\0\0"))
        if kind == b"IEND" or not kind.isalpha():
            break
        if kind == b"IDAT" and not has_pixels:
            # EXIF may follow the pixels. Their chunks are mostly of one length, so try the last.
            has_pixels, end = True, os.lseek(descriptor, 0, os.SEEK_END) - _PNG_END
            last = position + max(end - position - 12, 0) // (length + 12) * (length + 12)
            if last > position and (chunk := _read_at(descriptor, last, 8))[4:] == b"IDAT":
                position, length = last, int.from_bytes(chunk[:4])
            if position + length + 12 == end:
                break
        position += length + 12
    return (width, height, 1) if has_pixels else None


def _webp(start: bytes) -> Header | None:
    """Pillow would read the whole file. It is left the ones with EXIF, which comes last."""
    kind = start[12:16]
    if kind == b"VP8 " and start[23:26] == b"\x9d\x01\x2a":
        width, height = struct.unpack_from("<HH", start, 26)
        return width & 0x3FFF, height & 0x3FFF, 1
    if kind == b"VP8L" and start[20] == 0x2F:
        (bits,) = struct.unpack_from("<I", start, 21)
        return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1, 1
    if kind == b"VP8X" and not start[20] & _WEBP_HAS_EXIF:
        width, height = (int.from_bytes(start[at : at + 3], "little") for at in (24, 27))
        return width + 1, height + 1, 1
    return None


def _orientation(tiff: bytes) -> int:
    order = "<" if tiff.startswith(b"II") else ">"
    try:
        (directory,) = struct.unpack_from(order + "I", tiff, 4)
        (count,) = struct.unpack_from(order + "H", tiff, directory)
        for entry in range(directory + 2, directory + 2 + 12 * count, 12):
            tag, kind = struct.unpack_from(order + "HH", tiff, entry)
            if tag == _ORIENTATION_TAG:
                (value,) = struct.unpack_from(order + ("I" if kind == 4 else "H"), tiff, entry + 8)
                return int(value) if 1 <= value <= 8 else 1
    except struct.error:
        pass  # damaged EXIF means no rotation, as in other programs
    return 1


def _through_pillow(path: str) -> Header:
    from boxview.imaging.decode import opened, stated_orientation  # Pillow takes a while to import

    with opened(path) as image:
        orientation = stated_orientation(image)
        if image.format == "TIFF" and orientation > 4:  # Pillow reports TIFF's upright size
            return image.height, image.width, orientation
        return image.width, image.height, orientation


def upright_points(points: Floats, stored_size: tuple[int, int], orientation: int) -> Floats:
    """Take and return points of shape (..., 2)."""
    x, y = points[..., 0], points[..., 1]
    if orientation in (2, 3, 7, 8):
        x = stored_size[0] - x
    if orientation in (3, 4, 6, 7):
        y = stored_size[1] - y
    return np.stack([y, x] if orientation > 4 else [x, y], axis=-1)
