"""The third-party notices, gathered from whatever the bundled files came with."""

from __future__ import annotations

import json
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path

NAME = "THIRD-PARTY-NOTICES.txt"
TEXTS_VARIABLE = "BOXVIEW_LICENCE_TEXTS"

_DEBIAN_TEXTS = "/usr/share/common-licenses"
_LICENCE_FILE = re.compile(
    r"\.dist-info/(licenses/|(.*/)?(LICEN[CS]E|COPYING|NOTICE))"
    r"|/onnxruntime/(LICENSE|ThirdPartyNotices)",
    re.I,
)
_INTRODUCTION = """\
boxview's bundle holds the software below, each part under its own terms.
"""
# Facts about bundled files that their wheels carry no licence file for.
_REMARKS = {
    "pyside6_essentials": """\
Qt and Qt for Python (PySide6 and Shiboken) are copyright The Qt Company Ltd. and other
contributors. boxview uses them, unchanged, under the GNU Lesser General Public License,
version 3. It and the GNU General Public License, which it builds on, are at the end of this file.

They are shared libraries in the bundle's PySide6 and shiboken6 folders, and you may replace them
with your own builds. Their sources are at https://download.qt.io/official_releases/, under qt
and QtForPython. Qt includes code by others, such as ICU, which is under the Unicode licence;
https://doc.qt.io/qt-6/licenses-used-in-qt.html gives those notices.
""",
    "shiboken6": "Part of Qt for Python: see PySide6_Essentials.\n",
    "qtawesome": """\
Only its Phosphor icon font is bundled, which is by Tobias Fried and Helena Zhang
(https://phosphoricons.com) and under the MIT licence too.
""",
}


def for_files(sources: Iterable[str | None]) -> str:
    files = {os.path.realpath(each) for each in sources if each and os.path.isabs(each)}
    sections = [_python(), *_distributions(files), *_system_libraries(files)]
    cited = re.findall(rf"{_DEBIAN_TEXTS}/([\w.-]*\w)", "".join(text for _, text in sections))
    sections += [(name, _common_text(name)) for name in sorted({"LGPL-3", "GPL-3", *cited})]
    contents = "".join(f"  {title}\n" for title, _ in sections)
    rule = "=" * 79
    parts = (f"{rule}\n{title}\n{rule}\n\n{text.strip()}\n" for title, text in sections)
    return "\n".join((_INTRODUCTION, contents, *parts))


def _python() -> tuple[str, str]:
    places = (
        Path(sysconfig.get_path("stdlib"), "LICENSE.txt"),
        Path(sys.base_prefix, "LICENSE.txt"),
    )
    return f"Python {platform.python_version()}", _read(next(filter(Path.exists, places)))


def _distributions(files: set[str]) -> Iterator[tuple[str, str]]:
    for each in sorted(metadata.distributions(), key=lambda each: each.name.lower()):
        name, own = each.name.lower(), [Path(file.locate()) for file in each.files or ()]
        bundled = not files.isdisjoint(map(os.path.realpath, own))
        # PyInstaller's part is the program that starts the bundle.
        if name == "boxview" or not (bundled or name == "pyinstaller"):
            continue
        texts = [_REMARKS[name]] if name in _REMARKS else []
        texts += [_read(file) for file in own if _LICENCE_FILE.search(file.as_posix())]
        if not texts:
            raise SystemExit(f"{each.name} has no licence file. Add a remark in {__file__}.")
        if crates := [line for file in own for line in _crates(file)]:
            texts.append("\n".join(["Built with:", *sorted(set(crates))]))
        yield f"{each.name} {each.version}", "\n\n".join(texts)


def _crates(file: Path) -> Iterator[str]:
    """A wheel written in Rust lists what is compiled into it."""
    if file.name.endswith(".cyclonedx.json"):
        for part in json.loads(file.read_bytes()).get("components", ()):
            terms = ", ".join(filter(None, (x.get("expression") for x in part.get("licenses", ()))))
            yield f"  {part['name']} {part.get('version', '')} ({terms or 'see its source'})"


def _system_libraries(files: set[str]) -> Iterator[tuple[str, str]]:
    pythons = tuple(os.path.realpath(prefix) + os.sep for prefix in (sys.prefix, sys.base_prefix))
    for file in sorted(files):
        name = os.path.basename(file)
        of_python = name.startswith("libpython") or (
            file.startswith(pythons) and "-gnu/" not in file
        )
        if re.fullmatch(r"lib.*\.so[.\d]*", name) and not of_python:
            yield name, _debian_copyright(name)


def _debian_copyright(library: str) -> str:
    if shutil.which("dpkg-query"):
        query = ["dpkg-query", "--search", f"*/{library}"]
        package = subprocess.run(query, capture_output=True, text=True).stdout.partition(":")[0]
        if (file := Path("/usr/share/doc", package, "copyright")).is_file():
            return _read(file)
    print(f"warning: Found no licence for {library}. Add it to {NAME}.", file=sys.stderr)
    return "A library of the system that this bundle was built on."


def _common_text(name: str) -> str:
    for folder in filter(None, (os.environ.get(TEXTS_VARIABLE), _DEBIAN_TEXTS)):
        if (file := Path(folder, name)).is_file():
            return _read(file)
    raise SystemExit(
        f"The notices need the text of the {name} licence, which Qt's wheels lack. "
        f"Save it as a file called {name}, and set {TEXTS_VARIABLE} to its folder."
    )


def _read(file: Path) -> str:
    return file.read_text(encoding="utf-8", errors="replace")
