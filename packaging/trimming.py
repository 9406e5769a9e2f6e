"""What PyInstaller would collect, but the bundle does not need."""

from __future__ import annotations

import re
import sys
from pathlib import Path

from PyInstaller.depend.bindepend import get_imports

Entry = tuple[str, str, str]  # the place in the bundle, the source, and the kind

UNUSED_MODULES = [
    *(f"PySide6.Qt{name}" for name in ("DBus", "Network", "PrintSupport", "Test", "UiTools")),
    *(f"pyqtgraph.{name}" for name in ("examples", "flowchart", "jupyter", "opengl")),
    *("PIL.ImageQt", "PIL.ImageTk", "PIL._imagingtk", "tkinter"),
    *("curses", "readline", "setuptools"),
]

# Pillow decodes the datasets' images. Qt only reads its icons and writes screenshots.
_USED_PLUGINS = re.compile(
    r"platforms/(lib)?q(xcb|wayland.*|windows|cocoa|offscreen)\."
    r"|imageformats/(lib)?q(jpeg|svg|webp)\."
    r"|platforminputcontexts/lib(compose|ibus)"
    r"|wayland-shell-integration/libxdg"
    r"|(iconengines|platformthemes|styles|wayland-decoration-client)/"
)
_UNUSED_DATA = re.compile(r"PySide6/(Qt/)?translations/")
_LOADED_BY_NAME = re.compile(r"^libpython|/plugins/|/libonnxruntime_providers")
_ON_EVERY_LINUX = ("libz.so", "libgcc_s.so", "libstdc++.so", "libexpat.so", "libuuid.so")


def trimmed(binaries: list[Entry], data: list[Entry]) -> tuple[list[Entry], list[Entry]]:
    binaries = [entry for entry in binaries if _is_used(entry)]
    if sys.platform == "linux":
        binaries = _linked(binaries)
    data = [entry for entry in data if _is_used(entry)]
    if sys.platform == "linux":
        places = {place for place, _, _ in binaries}
        data = [entry for entry in data if entry[2] != "SYMLINK" or entry[1] in places]
    return binaries, data


def _is_used(entry: Entry) -> bool:
    place = Path(entry[0]).as_posix()
    if plugin := re.match(r"PySide6/(?:Qt/)?plugins/(.*)", place):
        return _USED_PLUGINS.match(plugin[1]) is not None
    return _UNUSED_DATA.match(place) is None


def _linked(binaries: list[Entry]) -> list[Entry]:
    """Keep the libraries that something loads, and of the system's only those Python needs.

    X11, fontconfig, GLib and the like must match the user's desktop, so they come from there.
    """

    def in_wheel(source: str) -> bool:
        return "site-packages" in Path(source).parts

    by_name = {Path(entry[0]).name: entry for entry in binaries}
    kept = [
        (place, source, kind)
        for place, source, kind in binaries
        if kind == "EXTENSION" or _LOADED_BY_NAME.search(place)
    ]
    for _, source, _ in kept:  # it grows meanwhile
        for name, _ in get_imports(source):
            entry = by_name.get(name)
            if entry is None or entry in kept or name.startswith(_ON_EVERY_LINUX):
                continue
            if in_wheel(entry[1]) or not in_wheel(source):
                kept.append(entry)
    return kept
