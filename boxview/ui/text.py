"""Showing a user's text as typed, where Qt would read markup into it."""

import html

_LONGEST_NAME = 60


def tooltip(text: str) -> str:
    if not text:
        return ""
    wrapping = "pre" if max(map(len, text.splitlines())) <= 80 else "pre-wrap"
    return f"<p style='white-space:{wrapping}'>{html.escape(text)}</p>"


def shortened(text: str, most: int = _LONGEST_NAME) -> str:
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def caption(text: str, most: int = _LONGEST_NAME) -> str:
    """For menus, buttons and check boxes, in which & would mark a shortcut."""
    return shortened(text, most).replace("&", "&&").replace("\t", " ")


def pixels(value: float) -> str:
    """Write a length with up to two decimals."""
    return f"{round(value, 2) + 0:.2f}".rstrip("0").rstrip(".")
