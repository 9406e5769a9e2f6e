"""Text as the window shows it: users' words as typed, numbers, and messages without flags."""

from __future__ import annotations

import html
import re
import time
from collections.abc import Iterable

from boxview.formats.options import Options
from boxview.model.notation import Notation

_LONGEST_NAME = 60

_NAMES = "|".join(name.replace("_", "-") for name in Options.__struct_fields__)
_FLAG = rf"--({_NAMES})(?: ([\w-]+))?"
_MARK = rf" \({_FLAG}(?:, {_FLAG})*\)"


def tooltip(text: str) -> str:
    if not text:
        return ""
    wrapping = "pre" if max(map(len, text.splitlines())) <= 80 else "pre-wrap"
    return f"<p style='white-space:{wrapping}'>{html.escape(text)}</p>"


def paragraphs(lines: Iterable[tuple[str, str]]) -> str:
    """Take each one's text and colour; "" is the usual colour."""
    return "".join(
        f"<p style='margin:0 0 5px 0;{colour and f'color:{colour}'}'>{html.escape(text)}</p>"
        for text, colour in lines
    )


def shortened(text: str, most: int = _LONGEST_NAME) -> str:
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def capitalised(text: str) -> str:
    """Unlike str.capitalize, this leaves names within the text alone."""
    return text[:1].upper() + text[1:]


def caption(text: str, most: int = _LONGEST_NAME) -> str:
    """For menus, buttons and check boxes, in which & would mark a shortcut."""
    return shortened(text, most).replace("&", "&&").replace("\t", " ")


def coordinate(number: float, notation: Notation) -> str:
    decimals = 7 - len(str(notation.whole))  # percent is as fine with two fewer
    return f"{number:.{decimals}f}" if notation.normalized else pixels(number)


def pixels(value: float) -> str:
    """Write a length with up to two decimals."""
    return f"{round(value, 2) + 0:.2f}".rstrip("0").rstrip(".")


def moment(since_epoch: float, *, seconds: bool = False) -> str:
    """Such as "today at 14:05" or "2026-03-01 at 14:05"."""
    then = time.localtime(since_epoch)
    day = "today" if then[:3] == time.localtime()[:3] else time.strftime("%Y-%m-%d", then)
    return f"{day} at {time.strftime('%H:%M:%S' if seconds else '%H:%M', then)}"


def without_flags(message: str) -> str:
    """Drop marks such as (--exif stored), by which a message names a reading option."""
    return re.sub(_MARK, "", message) if "(--" in message else message


def options_named(message: str) -> dict[str, str | None]:
    """Return the Options that a message's marks name, each with the value that it suggests."""
    marks = re.finditer(_MARK, message) if "(--" in message else ()
    flags = (flag for mark in marks for flag in re.findall(_FLAG, mark[0]))
    return {name.replace("-", "_"): value or None for name, value in flags}
