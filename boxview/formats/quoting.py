"""Writing numbers and users' text into label files."""

from __future__ import annotations

import math
import re

_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def number_text(value: float, decimals: int = 2) -> str:
    """Write at most so many decimals, and none for a whole number."""
    text = f"{value:.{decimals}f}"
    text = text.rstrip("0").rstrip(".") if "." in text else text
    return "0" if text == "-0" else text


def number_like(value: float, sample: str, decimals: int = 2) -> str:
    """Write a number in the manner of another: 12.0, 12.50 or 12,5."""
    text = number_text(value, decimals)
    if match := re.fullmatch(r"[-+]?\d*([.,])(\d+)", sample.strip()):
        whole, _, fraction = text.partition(".")
        padding = len(match[2]) if match[2].endswith("0") else 1
        return f"{whole}{match[1]}{fraction.ljust(padding, '0')}"
    return text


def normalized_decimals(longest_side: int) -> int:
    """Return the decimals that place a normalized number within 0.01 px; at least the usual 6."""
    return max(6, math.ceil(math.log10(max(longest_side, 1) * 100)))


def xml_text(text: str, *, ascii_only: bool = False) -> str:
    escaped = _NOT_XML.sub("\ufffd", text).replace("&", "&amp;")
    escaped = escaped.replace("<", "&lt;").replace(">", "&gt;")
    return escaped.encode("ascii", "xmlcharrefreplace").decode() if ascii_only else escaped


def yaml_quoted(text: str, *, ascii_only: bool = False) -> str:
    """Always quote, or a class called no would be read as False."""

    def escaped(char: str) -> str:
        if char in '"\\':
            return "\\" + char
        if char.isprintable() and (char.isascii() or not ascii_only):
            return char
        return f"\\u{ord(char):04x}" if ord(char) <= 0xFFFF else f"\\U{ord(char):08x}"

    return f'"{"".join(map(escaped, text))}"'
