"""Decoding any supported image into 8-bit RGB. Pillow releases the GIL, so use threads."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import Image, UnidentifiedImageError

from boxview.imaging.header import UnreadableImage, check_pixels
from boxview.model import limits
from boxview.model.errors import cause

# Others, such as EPS, would hand a dataset's file to an outside program.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "AVIF", "GIF", "JPEG2000", "PPM")
_BACKDROP = (128, 128, 128)
_TRANSPOSES = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, limits.IMAGE_PIXELS)
warnings.filterwarnings("ignore", module=r"PIL\.(Tiff|Jpeg)ImagePlugin")  # about damaged metadata


@contextmanager
def opened(path: str) -> Iterator[Image.Image]:
    """Open an image lazily. Any failure in the block becomes an UnreadableImage."""
    try:
        with Image.open(path, formats=_FORMATS) as image:
            check_pixels(*image.size)
            yield image
    except UnreadableImage:
        raise
    except UnidentifiedImageError:
        raise UnreadableImage("it is damaged, or not a kind of image that boxview reads") from None
    except Exception as error:  # decoders raise nearly every kind on damaged files
        raise UnreadableImage(cause(error)) from error


def decode(path: str, orientation: int = 1, longest_side: int | None = None) -> Image.Image:
    """Return the picture in RGB, turned by an EXIF orientation, or raise UnreadableImage.

    With longest_side the picture is shrunk to fit, which is much quicker for JPEG.
    """
    with opened(path) as image:
        if longest_side is not None and (scale := longest_side / max(image.size)) < 1:
            image.draft("RGB", (math.ceil(image.width * scale), math.ceil(image.height * scale)))
        image.load()
        picture = _to_rgb(image)
        if longest_side is not None:
            picture.thumbnail((longest_side, longest_side), Image.Resampling.BILINEAR)
        return picture.transpose(_TRANSPOSES[orientation]) if orientation > 1 else picture


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        image = _stretched(image)
    if image.has_transparency_data:
        layer = image.convert("RGBA")
        picture = Image.new("RGB", image.size, _BACKDROP)
        picture.paste(layer, mask=layer)
        return picture
    return image if image.mode == "RGB" else image.convert("RGB")


def _stretched(image: Image.Image) -> Image.Image:
    """Spread deep grey over 8 bits; sensors often use only a sliver of the range."""
    values = np.nan_to_num(np.asarray(image, dtype=np.float32), posinf=0, neginf=0)
    low, high = float(values.min()), float(values.max())
    if high == low:
        return Image.new("L", image.size, 128 if high else 0)
    return Image.fromarray(((values - low) * (255 / (high - low))).round().astype(np.uint8))
