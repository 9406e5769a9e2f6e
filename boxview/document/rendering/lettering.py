"""Text on pictures."""

from __future__ import annotations

from contextlib import suppress
from functools import cache

from PIL import ImageFont

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont

# Pillow's own font has little beyond ASCII. It looks these up among the system's.
_ALPHABETS = ("DejaVuSans.ttf", "NotoSans-Regular.ttf", "segoeui.ttf", "Arial Unicode.ttf")
_EAST_ASIAN = ("NotoSansCJK-Regular.ttc", "msyh.ttc", "Arial Unicode.ttf", "wqy-zenhei.ttc")
_FIRST_EAST_ASIAN = "\u2e80"
_MOST_CHARACTERS = 300


def fitted(text: str, size: int, width: float) -> tuple[str, Font]:
    """Return the text on one line, cut short to a width in pixels, and a font that can show it."""
    text = "".join(c if c.isprintable() else " " for c in text[:_MOST_CHARACTERS])
    east_asian = any(character >= _FIRST_EAST_ASIAN for character in text)
    font = _font(() if text.isascii() else _EAST_ASIAN if east_asian else _ALPHABETS, size)
    length = font.getlength(text)
    if length <= width:
        return text, font
    text = text[: int(len(text) * width / length) + 1]
    while len(text) > 1 and font.getlength(text + "...") > width:
        text = text[:-1]
    return text + "...", font


@cache
def _font(files: tuple[str, ...], size: int) -> Font:
    for file in files:
        with suppress(OSError):
            return ImageFont.truetype(file, size)
    return ImageFont.load_default(size)
