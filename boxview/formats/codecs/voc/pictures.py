"""VOC's segmentation pictures: a number for each pixel, which tells its object or its class."""

from __future__ import annotations

import io
import zlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from boxview.formats.carriers.base import BadFile
from boxview.model.forms import Form
from boxview.model.shapes import Kind, Mask, Size

Numbers = NDArray[np.uint8]

FOLDERS = ("SegmentationObject", "SegmentationClass")
VOID = 255  # the band around objects, which trainers ignore
BACKGROUND = "background"
CLASSES = (
    *(BACKGROUND, "aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair"),
    *("cow", "diningtable", "dog", "horse", "motorbike", "person", "pottedplant", "sheep", "sofa"),
    *("train", "tvmonitor"),
)


def usual_colours() -> Numbers:
    """Return VOC's colour for each number: its bits are dealt to red, green and blue in turn."""
    bits = np.arange(256)[:, None] >> np.arange(9) & 1
    colours: Numbers = (bits.reshape(256, 3, 3) << [[7], [6], [5]]).sum(axis=1).astype(np.uint8)
    return colours


def labelmap(names: Iterable[str]) -> str:
    """Return CVAT's list of what each number and colour means."""
    lines = (
        f"{name}:{red},{green},{blue}::\n"
        for name, (red, green, blue) in zip(names, usual_colours().tolist(), strict=False)
    )
    return "".join(["# label:color_rgb:parts:actions\n", *lines])


class Picture:
    """One file's numbers, which it stores as palette indices, as greys or as colours."""

    def __init__(self, raw: bytes, colours: Numbers) -> None:
        """Raises BadFile. A colour that is not among the given ones counts as void."""
        from PIL import Image

        try:
            image: Image.Image = Image.open(io.BytesIO(raw), formats=["PNG"])
            image.load()
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
            raise BadFile("it is not a whole PNG picture") from None
        self._image = image.convert("L") if image.mode == "LA" else image
        self._colours, pixels = colours, np.asarray(self._image)
        if pixels.ndim == 2:
            self.numbers: Numbers = np.minimum(pixels, np.uint8(VOID)).astype(np.uint8)
            return
        by_colour = np.full(1 << 24, VOID, dtype=np.uint8)
        by_colour[_packed(colours)[::-1]] = np.arange(256)[::-1]
        self.numbers = by_colour[_packed(pixels)]

    def rewritten(self, numbers: Numbers, colours: Numbers) -> bytes | None:
        """Return the file with other numbers, in its own manner; None if nothing would change."""
        old = np.asarray(self._image)
        pixels = old.astype(np.uint8) if old.dtype == bool else old.copy()
        if pixels.ndim == 2:
            changed = numbers != self.numbers
            pixels[changed] = numbers[changed]
        else:
            changed = _packed(colours)[numbers] != _packed(self._colours)[self.numbers]
            pixels[changed, :3] = colours[numbers[changed]]
        if not changed.any():
            return None
        own = self._image.getpalette() if self._image.mode == "P" else None
        if own is None:
            return written(pixels, None)
        palette = colours.copy()
        if (colours == self._colours).all():
            palette.flat[: len(own)] = own
        return written(pixels, palette)


def written(pixels: Numbers, palette: Numbers | None) -> bytes:
    from PIL import Image

    image = Image.fromarray(pixels)
    if palette is not None:
        image.putpalette(palette.tobytes())
    image.save(file := io.BytesIO(), "PNG", compress_type=zlib.Z_RLE)  # thrice as fast
    return file.getvalue()


def pixels_of(form: Form, size: Size) -> Mask | None:
    """Return what an annotation covers in the pictures. Boxes, upright or not, have no part."""
    if form.shape is None or form.shape.kind == Kind.ORIENTED:
        return None
    mask = form.shape.converted(Kind.MASK, size)
    return mask if isinstance(mask, Mask) else None


def paint(objects: Numbers, classes: Numbers, masks: Iterable[tuple[Mask, int, int]]) -> bool:
    """Paint masks with their two numbers, the smaller on top. Tell whether any covered another."""
    covered, (height, width) = False, objects.shape
    for mask, number, class_number in sorted(masks, key=lambda each: -each[0].area):
        left, top, right, bottom = np.clip(mask.edges, 0, [width, height] * 2).astype(int)
        window = np.s_[top:bottom, left:right]
        own = mask.sample(np.arange(left, right), np.arange(top, bottom))
        covered = covered or bool((own & (objects[window] > 0) & (objects[window] < VOID)).any())
        objects[window][own], classes[window][own] = number, class_number
    return covered


def _packed(colours: Numbers) -> NDArray[np.int32]:
    red, green, blue = (colours[..., channel].astype(np.int32) for channel in range(3))
    return red << 16 | green << 8 | blue
